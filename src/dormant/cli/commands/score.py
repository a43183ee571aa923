"""The `dormant score` command, and the options that `dormant corpus` shares with it."""

from typing import Annotated

from typer import Option

from dormant.cli.arguments import FormatOption, OutputOption, RepoArgument, TableFormat
from dormant.cli.flag_groups import (
    RELEASE_FLAGS,
    REVISION_FLAGS,
    SETTINGS_FLAGS,
    expand_flag_groups,
)
from dormant.cli.output import get_output_width, write_output, write_rows
from dormant.cli.terminal import print_notes
from dormant.common.errors import DormantError
from dormant.config.options import RepositoryOptions
from dormant.formats.tables import format_json

ThresholdOption = Annotated[
    list[str] | None,
    Option(
        "--threshold",
        metavar="NAME=VALUE",
        help="Change a criterion's threshold, as in releases=5 or license=off. Repeatable.",
    ),
]
OfflineOption = Annotated[
    bool, Option("--offline", help="Do not request the number of issues from GitHub.")
]


def parse_threshold_flags(assignments: list[str] | None) -> dict[str, str]:
    """Return the value of each --threshold NAME=VALUE by its name."""
    values_by_name = {}
    for assignment in assignments or ():
        name, separator, value = assignment.partition("=")
        if not separator:
            raise DormantError(
                f"--threshold must be NAME=VALUE, such as releases=5, got '{assignment}'."
            )
        values_by_name[name] = value
    return values_by_name


@expand_flag_groups
def score(
    repo: RepoArgument = ".",
    thresholds: ThresholdOption = None,
    offline: OfflineOption = False,
    output_format: FormatOption = TableFormat.TABLE,
    output: OutputOption = None,
    *,
    options: Annotated[RepositoryOptions, REVISION_FLAGS, RELEASE_FLAGS, SETTINGS_FLAGS],
) -> None:
    """Check a repository against ten criteria of an engineered project."""
    from dormant.formats.score import COLUMNS, format_score_table, list_score_notes
    from dormant.research.corpus.criteria import resolve_thresholds
    from dormant.research.corpus.score import ScoreRequest, run_score

    request = ScoreRequest(
        thresholds=resolve_thresholds(parse_threshold_flags(thresholds)),
        offline=offline,
        options=options,
    )
    result = run_score(repo, request)
    if output_format is TableFormat.JSON:
        write_output(format_json(result), output)
    elif output_format is TableFormat.CSV:
        write_rows(result.criteria, COLUMNS, output_format, output)
    else:
        write_output(format_score_table(result, get_output_width()), output)
        print_notes(*list_score_notes(result))
