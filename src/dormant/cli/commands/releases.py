"""The `dormant releases` command."""

from typing import Annotated

from dormant.cli.arguments import FormatOption, OutputOption, RepoArgument, TableFormat
from dormant.cli.flag_groups import (
    RELEASE_FLAGS,
    REVISION_FLAGS,
    SETTINGS_FLAGS,
    expand_flag_groups,
)
from dormant.cli.output import get_output_width, write_output, write_rows
from dormant.config.options import RepositoryOptions


@expand_flag_groups
def releases(
    repo: RepoArgument = ".",
    output_format: FormatOption = TableFormat.TABLE,
    output: OutputOption = None,
    *,
    options: Annotated[RepositoryOptions, REVISION_FLAGS, RELEASE_FLAGS, SETTINGS_FLAGS],
) -> None:
    """List the releases of a repository, oldest first."""
    from dormant.analysis.releases import ReleasesRequest, run_releases
    from dormant.formats.releases import COLUMNS, format_releases_table

    result = run_releases(repo, ReleasesRequest(options=options))
    if output_format is TableFormat.TABLE:
        write_output(format_releases_table(result, get_output_width()), output)
    else:
        write_rows(result, COLUMNS, output_format, output)
