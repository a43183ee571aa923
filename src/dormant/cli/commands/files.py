"""The `dormant files` command."""

from typing import Annotated

from typer import Option

from dormant.cli.arguments import FormatOption, OutputOption, RepoArgument, TableFormat
from dormant.cli.flag_groups import FILE_FLAGS, REVISION_FLAGS, SETTINGS_FLAGS, expand_flag_groups
from dormant.cli.output import write_rows
from dormant.cli.terminal import print_notes
from dormant.config.options import RepositoryOptions


@expand_flag_groups
def files(
    repo: RepoArgument = ".",
    excluded_only: Annotated[
        bool, Option("--left-out", help="List only the excluded files.")
    ] = False,
    output_format: FormatOption = TableFormat.TABLE,
    output: OutputOption = None,
    *,
    options: Annotated[RepositoryOptions, REVISION_FLAGS, FILE_FLAGS, SETTINGS_FLAGS],
) -> None:
    """List every file, with the reason why it is selected or excluded."""
    from dormant.analysis.files import FilesRequest, run_files
    from dormant.formats.files import COLUMNS, list_files_notes

    all_files = run_files(repo, FilesRequest(options=options))
    shown_files = [file for file in all_files if not (excluded_only and file.selected)]
    write_rows(shown_files, COLUMNS, output_format, output)
    print_notes(*list_files_notes(all_files))
