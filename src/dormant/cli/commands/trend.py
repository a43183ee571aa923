"""The `dormant trend` command."""

from dataclasses import replace
from typing import Annotated

from dormant.cli.arguments import FormatOption, OutputOption, RepoArgument, TableFormat
from dormant.cli.flag_groups import LABEL_FLAGS, REVISION_FLAGS, expand_flag_groups
from dormant.cli.flags import convert_options_to_flags
from dormant.cli.output import get_output_width, write_output, write_rows
from dormant.cli.terminal import print_notes
from dormant.config.options import RepositoryOptions
from dormant.formats.tables import format_json


@expand_flag_groups
def trend(
    repo: RepoArgument = ".",
    output_format: FormatOption = TableFormat.TABLE,
    output: OutputOption = None,
    *,
    options: Annotated[RepositoryOptions, REVISION_FLAGS, LABEL_FLAGS],
) -> None:
    """Show each release's bugs and fixes, and which directories got better or worse."""
    from dormant.analysis.trend.command import TrendRequest, run_trend
    from dormant.formats.trend import CSV_COLUMNS, format_trend_table

    result = run_trend(repo, TrendRequest(options=options))
    result = replace(result, notes=tuple(map(convert_options_to_flags, result.notes)))
    if output_format is TableFormat.TABLE:
        write_output(format_trend_table(result, get_output_width()), output)
    elif output_format is TableFormat.JSON:
        write_output(format_json(result), output)
    else:
        write_rows(result.releases, CSV_COLUMNS, output_format, output)
    for note in result.notes:
        print_notes(note)
