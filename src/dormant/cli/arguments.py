"""Arguments and options that have the same meaning in every command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dormant.common.files import StrPath
from dormant.config.options import is_repository_list


class TableFormat(StrEnum):
    """The output formats of a command whose result is a list of rows."""

    TABLE = "table"
    JSON = "json"
    CSV = "csv"


_REPO_HELP = "A git URL, or the path of a work tree, one of its subdirectories or a bare clone."
_REPO_LIST_HELP = f"{_REPO_HELP} Several repositories, or a file that lists them, give one ranking."
_OUTPUT_HELP = "Write to this file instead of standard output."

RepoArgument = Annotated[str, Argument(metavar="[REPO]", help=_REPO_HELP)]
RepoListArgument = Annotated[list[str] | None, Argument(metavar="[REPO]...", help=_REPO_LIST_HELP)]
RepoOption = Annotated[str, Option("--repo", metavar="REPO", help=_REPO_HELP)]
FormatOption = Annotated[
    TableFormat, Option("--format", case_sensitive=False, help="The output format.")
]
DownloadFormatOption = Annotated[
    TableFormat | None,
    Option(
        "--format",
        case_sensitive=False,
        help="The output format. Default: table, or json with -o (csv if FILE ends in .csv).",
    ),
]
SeedOption = Annotated[int, Option("--seed", min=0, help="The random seed.")]
OutputOption = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help=_OUTPUT_HELP)]


def parse_repo_arguments(repos: list[str] | None) -> str | list[StrPath]:
    """Return a list if `repos` names several repositories or a list file, else the repository."""
    first_repo, *other_repos = repos or ["."]
    if other_repos or is_repository_list(first_repo):
        return [first_repo, *other_repos]
    return first_repo
