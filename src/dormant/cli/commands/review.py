"""The `dormant review` command."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Argument, Exit, Option

from dormant.cli.arguments import OutputOption, RepoOption
from dormant.cli.flag_groups import LABEL_FLAGS, WINDOW_FLAGS, expand_flag_groups
from dormant.cli.output import check_output_paths, get_output_width, write_output
from dormant.cli.terminal import print_notes
from dormant.common.errors import DormantError, create_unknown_name_error
from dormant.config.options import RepositoryOptions, to_string_list
from dormant.formats.tables import format_json

if TYPE_CHECKING:
    from dormant.analysis.review.result import Ranking, Review

EXIT_FAILED_GATE = 1


class ReviewFormat(StrEnum):
    """The values of --format and --also."""

    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"
    SARIF = "sarif"
    CODEQUALITY = "codequality"


class _Output(NamedTuple):
    output_format: ReviewFormat
    path: Path | None  # None for standard output


RevisionsArgument = Annotated[
    str | None,
    Argument(
        metavar="[BASE..HEAD]",
        help="Review what HEAD changed since its merge base with BASE. The default is the"
        " uncommitted work.",
    ),
]
StagedOption = Annotated[bool, Option("--staged", help="Review only the staged changes.")]
EachOption = Annotated[
    bool, Option("--each", help="Rank the commits of the range by their individual risks.")
]
FailOnOption = Annotated[
    list[str] | None,
    Option(
        metavar="RULE|RISK",
        help="Exit with code 1 if this rule (or 'any') has a finding, or if the risk reaches this"
        " threshold, such as 80%. Repeatable.",
    ),
]
AckOption = Annotated[
    list[str] | None,
    Option(
        metavar="'RULE: REASON'",
        help="Acknowledge a finding, as in 'no-test: only logging'. Repeatable.",
    ),
]
DisableOption = Annotated[
    list[str] | None, Option(metavar="RULE", help="Disable this rule. Repeatable.")
]
CoverageOption = Annotated[
    list[Path] | None,
    Option(
        metavar="FILE",
        help="A coverage report of the changed code, used to find new lines that no test executes."
        " Repeatable.",
    ),
]
AllOption = Annotated[
    bool, Option("--all", help="Include the minor findings, and do not truncate the output.")
]
ReviewFormatOption = Annotated[
    ReviewFormat, Option("--format", case_sensitive=False, help="The output format.")
]
AlsoOption = Annotated[
    list[str] | None,
    Option(
        metavar="FORMAT=FILE",
        help="Write an additional format to a file, as in sarif=out.sarif. Repeatable.",
    ),
]


@expand_flag_groups
def review(
    revisions: RevisionsArgument = None,
    repo: RepoOption = ".",
    staged: StagedOption = False,
    each: EachOption = False,
    fail_on: FailOnOption = None,
    ack: AckOption = None,
    disable: DisableOption = None,
    coverage: CoverageOption = None,
    show_all: AllOption = False,
    output_format: ReviewFormatOption = ReviewFormat.TABLE,
    output: OutputOption = None,
    also: AlsoOption = None,
    *,
    options: Annotated[RepositoryOptions, WINDOW_FLAGS, LABEL_FLAGS],
) -> None:
    """Report what to check in a branch or in the uncommitted work.

    The rules are missed-copy, fixed-lines, deleted-test, not-run, no-test and missing-partner.
    """
    from dormant.analysis.review.command import run_commit_ranking, run_review
    from dormant.analysis.review.gate import Gate
    from dormant.analysis.review.request import ReviewRequest

    outputs = [*map(_parse_also_option, also or ()), _Output(output_format, output)]
    check_output_paths([path for _, path in outputs], coverage or ())
    formats = {target.output_format for target in outputs}
    if each and formats & {ReviewFormat.SARIF, ReviewFormat.CODEQUALITY}:
        raise DormantError(
            "--each ranks commits and annotates no lines. Use the format table, markdown or json."
        )
    request = ReviewRequest(
        revisions=revisions,
        staged=staged,
        each=each,
        gate=Gate.parse(fail_on),
        acknowledgements=to_string_list(ack),
        coverage_paths=to_string_list(coverage),
        include_minor=show_all,
        include_details=ReviewFormat.JSON in formats,
        options=options | {"disable": disable},
    )
    if each:
        ranking = run_commit_ranking(repo, request)
        for target in outputs:
            write_output(_format_ranking(ranking, target.output_format, show_all), target.path)
        return
    result = run_review(repo, request)
    for target in outputs:
        write_output(_format_review(result, target.output_format, show_all), target.path)
    if result.notes and output_format in (ReviewFormat.SARIF, ReviewFormat.CODEQUALITY):
        print_notes(*result.notes)  # These formats have only findings.
    if result.failed:
        # The terminal must show why the gate failed, even if the review was not printed there.
        if output or output_format is not ReviewFormat.TABLE:
            print_notes(result.headline)
        raise Exit(EXIT_FAILED_GATE)


def _parse_also_option(value: str) -> _Output:
    format_name, _, path = value.partition("=")
    if not path:
        raise DormantError(
            f"--also takes FORMAT=FILE, such as sarif=out.sarif, got '{value}'.", about=value
        )
    if format_name.lower() not in list(ReviewFormat):
        raise create_unknown_name_error("format", format_name, ReviewFormat)
    return _Output(ReviewFormat(format_name.lower()), Path(path).expanduser())


def _format_review(result: "Review", output_format: ReviewFormat, show_all: bool) -> str:
    if output_format is ReviewFormat.JSON:
        return format_json(result)
    if output_format is ReviewFormat.SARIF:
        from dormant.formats.review_annotations import build_review_sarif

        return format_json(build_review_sarif(result))
    if output_format is ReviewFormat.CODEQUALITY:
        from dormant.formats.review_annotations import build_code_quality_report

        return format_json(build_code_quality_report(result))
    from dormant.formats.review import format_review_markdown, format_review_table

    if output_format is ReviewFormat.MARKDOWN:
        return format_review_markdown(result, show_all)
    return format_review_table(result, get_output_width(), show_all)


def _format_ranking(ranking: "Ranking", output_format: ReviewFormat, show_all: bool) -> str:
    from dormant.formats.review import format_ranking_markdown, format_ranking_table

    if output_format is ReviewFormat.JSON:
        return format_json(ranking)
    if output_format is ReviewFormat.MARKDOWN:
        return format_ranking_markdown(ranking, show_all)
    return format_ranking_table(ranking, get_output_width(), show_all)
