"""The `dormant explain` command."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from dormant.cli.arguments import OutputOption
from dormant.cli.flag_groups import LABEL_FLAGS, REVISION_FLAGS, WINDOW_FLAGS, expand_flag_groups
from dormant.cli.output import get_output_width, write_output
from dormant.config.options import RepositoryOptions
from dormant.formats.tables import format_json


class ExplainFormat(StrEnum):
    """The output formats of an explanation."""

    TABLE = "table"
    JSON = "json"


_PATH_HELP = (
    "FILE, FILE:LINE or FILE:FIRST-LAST, relative to the current directory or to the repository's"
    " root."
)
_REPO_HELP = "A path or a git URL. Default: the repository that contains the first file."
_ALL_HELP = "List every passage, unit and bug in the table. JSON always includes all of them."


@expand_flag_groups
def explain(
    paths: Annotated[list[str], Argument(metavar="PATH...", help=_PATH_HELP)],
    repo: Annotated[str | None, Option("--repo", metavar="REPO", help=_REPO_HELP)] = None,
    show_all: Annotated[bool, Option("--all", help=_ALL_HELP)] = False,
    output_format: Annotated[
        ExplainFormat, Option("--format", case_sensitive=False, help="The output format.")
    ] = ExplainFormat.TABLE,
    output: OutputOption = None,
    *,
    options: Annotated[RepositoryOptions, REVISION_FLAGS, WINDOW_FLAGS, LABEL_FLAGS],
) -> None:
    """Show a file's risk and reasons, its riskiest passages and its past bugs."""
    from dormant.analysis.explain.command import ExplainRequest, run_explain
    from dormant.formats.explain import DEFAULT_SECTION_ITEMS, format_explanation_table

    is_json = output_format is ExplainFormat.JSON
    # Requesting one item more than the table shows reveals whether a section is truncated.
    top = None if show_all or is_json else DEFAULT_SECTION_ITEMS + 1
    explanations = run_explain(repo, ExplainRequest(paths=paths, top=top, options=options))
    if is_json:
        text = format_json(explanations if len(paths) > 1 else explanations[0])
    else:
        width = get_output_width()
        text = "\n".join(
            format_explanation_table(explanation, width, show_all) for explanation in explanations
        )
    write_output(text, output)
