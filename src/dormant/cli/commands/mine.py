"""The `dormant mine` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from dormant.cli.arguments import RepoArgument
from dormant.cli.flag_groups import LABEL_FLAGS, METRIC_FLAGS, REVISION_FLAGS, expand_flag_groups
from dormant.cli.terminal import print_notes
from dormant.config.options import RepositoryOptions


@expand_flag_groups
def mine(
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help="The .parquet, .csv or .arff file to write."),
    ],
    repo: RepoArgument = ".",
    as_of: Annotated[
        str | None,
        Option(
            "--as-of",
            metavar="WHEN",
            help="Write only the rows and labels that were known at this date or release.",
        ),
    ] = None,
    ledger: Annotated[
        Path | None,
        Option(
            "--ledger",
            metavar="FILE",
            help="Also write the fix, origin and evidence of each defect to this file.",
        ),
    ] = None,
    grain: Annotated[
        str,
        Option(
            "--grain",
            metavar="NAME",
            help="What each row represents: file, commit, function or line.",
        ),
    ] = "file",
    *,
    options: Annotated[RepositoryOptions, REVISION_FLAGS, METRIC_FLAGS, LABEL_FLAGS],
) -> None:
    """Write a data set of files, commits, functions or lines, with metrics and dated labels."""
    from dormant.analysis.mine import MineRequest, run_mine_to_file
    from dormant.formats.mine import format_mining_summary

    request = MineRequest(grain=grain, as_of=as_of, options=options)
    summary = run_mine_to_file(repo, request, output, ledger)
    print_notes(format_mining_summary(summary, output))
