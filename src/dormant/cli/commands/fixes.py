"""The `dormant fixes` command."""

from typing import Annotated

from typer import Option

from dormant.cli.arguments import FormatOption, OutputOption, RepoArgument, TableFormat
from dormant.cli.flag_groups import LABEL_FLAGS, REVISION_FLAGS, expand_flag_groups
from dormant.cli.output import get_output_width, write_output
from dormant.cli.terminal import print_notes
from dormant.config.options import RepositoryOptions
from dormant.formats.tables import format_json

RejectedOption = Annotated[
    bool,
    Option("--rejected", help="List the commits that resemble fixes, and why each is rejected."),
]


@expand_flag_groups
def fixes(
    repo: RepoArgument = ".",
    rejected: RejectedOption = False,
    output_format: FormatOption = TableFormat.TABLE,
    output: OutputOption = None,
    *,
    options: Annotated[RepositoryOptions, REVISION_FLAGS, LABEL_FLAGS],
) -> None:
    """List the commits that fixed a bug, with the evidence for each."""
    from dormant.analysis.fixes import FixesRequest, run_fixes, run_rejected_fixes
    from dormant.formats.fixes import (
        format_fixes_csv,
        format_fixes_table,
        format_rejections_csv,
        format_rejections_table,
    )

    request = FixesRequest(options=options)
    if rejected:
        rejections = run_rejected_fixes(repo, request)
        if not rejections:
            print_notes("No commit that resembles a fix was rejected.")
        if output_format is TableFormat.JSON:
            text = format_json(rejections)
        elif output_format is TableFormat.CSV:
            text = format_rejections_csv(rejections)
        else:
            text = format_rejections_table(rejections, get_output_width())
    else:
        accepted_fixes = run_fixes(repo, request)
        if output_format is TableFormat.JSON:
            text = format_json(accepted_fixes)
        elif output_format is TableFormat.CSV:
            text = format_fixes_csv(accepted_fixes)
        else:
            text = format_fixes_table(accepted_fixes, get_output_width())
    write_output(text, output)
