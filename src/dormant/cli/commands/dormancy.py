"""The `dormant dormancy` command."""

from typing import Annotated

from typer import Option

from dormant.cli.arguments import FormatOption, OutputOption, RepoArgument, TableFormat
from dormant.cli.flag_groups import LABEL_FLAGS, REVISION_FLAGS, expand_flag_groups
from dormant.cli.output import get_output_width, write_output, write_rows
from dormant.common.text import parse_fraction
from dormant.config.options import RepositoryOptions
from dormant.formats.tables import format_json

_MAX_SHARE_HELP = (
    "A release is safe as test data if less than this fraction of its defective files is estimated"
    " to be snoring, which means that no fix has revealed their bugs yet."
)


@expand_flag_groups
def dormancy(
    repo: RepoArgument = ".",
    max_share: Annotated[
        str, Option("--max-share", metavar="FRACTION", help=_MAX_SHARE_HELP)
    ] = "1%",
    output_format: FormatOption = TableFormat.TABLE,
    output: OutputOption = None,
    *,
    options: Annotated[RepositoryOptions, REVISION_FLAGS, LABEL_FLAGS],
) -> None:
    """Estimate how long bugs stay dormant, and which releases are safe as test data."""
    from dormant.analysis.dormancy import DormancyRequest, run_dormancy
    from dormant.formats.dormancy import CSV_COLUMNS, format_dormancy_table

    max_fraction = parse_fraction(max_share, "`max_share=`")
    result = run_dormancy(repo, DormancyRequest(max_snoring_fraction=max_fraction, options=options))
    if output_format is TableFormat.TABLE:
        write_output(format_dormancy_table(result, get_output_width()), output)
    elif output_format is TableFormat.JSON:
        write_output(format_json(result), output)
    else:
        write_rows(result.releases, CSV_COLUMNS, output_format, output)
