"""The `dormant szz` command."""

from typing import Annotated

from typer import Argument, Option

from dormant.cli.arguments import FormatOption, OutputOption, TableFormat
from dormant.cli.flag_groups import BUG_FLAGS, FILE_FLAGS, SETTINGS_FLAGS, expand_flag_groups
from dormant.cli.output import get_output_width, write_output
from dormant.config.options import RepositoryOptions
from dormant.formats.tables import format_json

RequiredRepoArgument = Annotated[str, Argument(metavar="REPO", help="A path or a git URL.")]
CommitsArgument = Annotated[
    list[str], Argument(metavar="COMMIT...", help="The fixes, as commit ids, tags or branches.")
]
VariantOption = Annotated[
    str | None,
    Option(
        "--variant",
        metavar="NAME",
        help="The variant of SZZ: default, basic, oldest, most-recent or largest.",
    ),
]
IgnoreMessageOption = Annotated[
    bool | None, Option("--ignore-message", help="Ignore origins that the commit message cites.")
]
ReportedAtOption = Annotated[
    str | None,
    Option(
        "--reported-at",
        metavar="DATE",
        help="The date of the bug report. Earlier commits are preferred as origins.",
    ),
]
RevisionOption = Annotated[
    str | None,
    Option("--rev", metavar="REV", help="Read .git-blame-ignore-revs from this revision."),
]


@expand_flag_groups
def szz(
    repo: RequiredRepoArgument,
    commits: CommitsArgument,
    variant: VariantOption = None,
    ignore_message: IgnoreMessageOption = None,
    reported_at: ReportedAtOption = None,
    rev: RevisionOption = None,
    output_format: FormatOption = TableFormat.TABLE,
    output: OutputOption = None,
    *,
    options: Annotated[RepositoryOptions, FILE_FLAGS, BUG_FLAGS, SETTINGS_FLAGS],
) -> None:
    """Find the commits that introduced the bugs that the given commits fixed."""
    from dormant.analysis.szz import SzzRequest, parse_report_date, run_szz
    from dormant.formats.szz import format_szz_csv, format_szz_table

    request = SzzRequest(
        commits=commits,
        variant=variant,
        reported_at=parse_report_date(reported_at),
        options={**options, "rev": rev, "ignore_message": ignore_message},
    )
    fixes = run_szz(repo, request)
    if output_format is TableFormat.JSON:
        text = format_json(fixes)
    elif output_format is TableFormat.CSV:
        text = format_szz_csv(fixes)
    else:
        text = format_szz_table(fixes, get_output_width())
    write_output(text, output)
