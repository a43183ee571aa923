"""The `dormant report` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from dormant.cli.arguments import RepoListArgument, parse_repo_arguments
from dormant.cli.flag_groups import LABEL_FLAGS, REVISION_FLAGS, WINDOW_FLAGS, expand_flag_groups
from dormant.cli.terminal import print_notes
from dormant.config.options import RepositoryOptions

PageOption = Annotated[
    Path, Option("--output", "-o", metavar="FILE.html", help="The HTML file to write.")
]
CodeOption = Annotated[
    bool, Option("--code", help="Include the source code of the plan's passages.")
]


@expand_flag_groups
def report(
    output: PageOption,
    repo: RepoListArgument = None,
    code: CodeOption = False,
    *,
    options: Annotated[RepositoryOptions, REVISION_FLAGS, WINDOW_FLAGS, LABEL_FLAGS],
) -> None:
    """Write an HTML page with the plan, a treemap, the trend and the backtests."""
    from dormant.formats.report import format_report_summary
    from dormant.reports.report import ReportRequest, run_joint_report, run_report

    source = parse_repo_arguments(repo)
    request = ReportRequest(output=output, include_code=code, options=options)
    if isinstance(source, list):
        summaries = list(run_joint_report(source, request).summary.repositories)
    else:
        summaries = [run_report(source, request).summary]
        for note in summaries[0].notes:
            print_notes(note)
    print_notes(format_report_summary(summaries, output))
