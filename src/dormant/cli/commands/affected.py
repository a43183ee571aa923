"""The `dormant affected` command."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from dormant.cli.arguments import FormatOption, OutputOption, RepoOption, TableFormat
from dormant.cli.flag_groups import LABEL_FLAGS, expand_flag_groups
from dormant.cli.flags import convert_options_to_flags
from dormant.cli.output import get_output_width, write_output, write_rows
from dormant.cli.terminal import print_notes
from dormant.config.options import RepositoryOptions
from dormant.formats.tables import format_json

_FIX_HELP = (
    "A fix commit, or an issue such as PROJ-12 or 12. If it is omitted, the recent fixes that are"
    " missing from a branch are listed."
)
_BRANCH_HELP = "Check the branches that match GLOB instead of the maintained ones. Repeatable."
_DAYS_HELP = "Without FIX, check the fixes of the last N days. Default: 90."


@expand_flag_groups
def affected(
    fix: Annotated[str | None, Argument(metavar="[FIX|ISSUE]", help=_FIX_HELP)] = None,
    repo: RepoOption = ".",
    branch: Annotated[list[str] | None, Option(metavar="GLOB", help=_BRANCH_HELP)] = None,
    days: Annotated[int | None, Option(metavar="N", help=_DAYS_HELP)] = None,
    output_format: FormatOption = TableFormat.TABLE,
    output: OutputOption = None,
    *,
    options: Annotated[RepositoryOptions, LABEL_FLAGS],
) -> None:
    """Show which releases and branches have a bug, and which have its fix."""
    from dormant.analysis.affected.command import (
        DEFAULT_LOOKBACK_DAYS,
        AffectedRequest,
        run_affected,
    )
    from dormant.formats.affected import CSV_COLUMNS, format_affected_table, iter_csv_rows

    request = AffectedRequest(
        fix=fix,
        branch_patterns=branch or (),
        days=DEFAULT_LOOKBACK_DAYS if days is None else days,
        options=options,
    )
    result = run_affected(repo, request)
    result = replace(result, notes=tuple(map(convert_options_to_flags, result.notes)))
    if output_format is TableFormat.TABLE:
        text = format_affected_table(result, get_output_width(), is_single_fix=fix is not None)
        write_output(text, output)
    elif output_format is TableFormat.JSON:
        write_output(format_json(result), output)
    else:
        write_rows(iter_csv_rows(result), CSV_COLUMNS, output_format, output)
        for message in result.headline, *result.notes:
            print_notes(message)
