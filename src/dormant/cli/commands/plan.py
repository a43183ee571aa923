"""The `dormant plan` command."""

from dataclasses import replace
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from dormant.cli.arguments import OutputOption, RepoListArgument, parse_repo_arguments
from dormant.cli.flag_groups import LABEL_FLAGS, REVISION_FLAGS, WINDOW_FLAGS, expand_flag_groups
from dormant.cli.flags import convert_options_to_flags
from dormant.cli.output import check_output_paths, get_output_width, write_output
from dormant.cli.terminal import print_notes
from dormant.common.errors import DormantError
from dormant.common.files import StrPath
from dormant.config.options import RepositoryOptions, to_string_list
from dormant.formats.tables import format_json

if TYPE_CHECKING:
    from dormant.analysis.batch.plan import JointPlan
    from dormant.analysis.plan.request import PlanRequest
    from dormant.analysis.plan.result import Plan


class PlanFormat(StrEnum):
    """The output formats of a plan."""

    TABLE = "table"
    MARKDOWN = "markdown"
    JSON = "json"
    CSV = "csv"
    SARIF = "sarif"
    LINES = "lines"


_BUDGET_HELP = (
    "The number of lines to read, or a percentage of the code such as 5%. Default: 400, which takes"
    " about an hour."
)
_SINCE_HELP = "Select only the code that was written after this revision."
_UNDER_HELP = "Select only this directory or file. Repeatable."
_OWNER_HELP = "Select only the files that CODEOWNERS assigns to this person or team. Repeatable."
_BY_OWNER_HELP = "Group the passages by their owners in CODEOWNERS."
_COVERAGE_HELP = (
    "List untested lines first, using this coverage report, such as LCOV or Cobertura. Repeatable."
)
_FORMAT_HELP = "The output format. markdown is a checklist, and lines is path:line for editors."


@expand_flag_groups
def plan(
    repo: RepoListArgument = None,
    budget: Annotated[str | None, Option(metavar="LINES|N%", help=_BUDGET_HELP)] = None,
    since: Annotated[str | None, Option(metavar="REV", help=_SINCE_HELP)] = None,
    under: Annotated[list[str] | None, Option(metavar="DIRECTORY", help=_UNDER_HELP)] = None,
    owner: Annotated[list[str] | None, Option(metavar="NAME", help=_OWNER_HELP)] = None,
    by_owner: Annotated[bool, Option("--by-owner", help=_BY_OWNER_HELP)] = False,
    coverage: Annotated[list[Path] | None, Option(metavar="FILE", help=_COVERAGE_HELP)] = None,
    output_format: Annotated[
        PlanFormat, Option("--format", case_sensitive=False, help=_FORMAT_HELP)
    ] = PlanFormat.TABLE,
    output: OutputOption = None,
    *,
    options: Annotated[RepositoryOptions, REVISION_FLAGS, WINDOW_FLAGS, LABEL_FLAGS],
) -> None:
    """List the passages to read or test first, within a budget.

    A passage is a function or task, a part of a long one, or several short ones.
    """
    from dormant.analysis.plan.request import Budget, PlanRequest

    check_output_paths([output], coverage or ())
    repos = parse_repo_arguments(repo)
    if output_format is PlanFormat.SARIF and isinstance(repos, list):
        raise DormantError(
            "SARIF describes only one repository. Plan each repository separately, or choose JSON."
        )
    request = PlanRequest(
        budget=Budget.parse(budget),
        since=since,
        under=under,
        owners=owner or (),
        coverage_paths=to_string_list(coverage),
        options=options,
    )
    result = _run_request(repos, request)
    write_output(_format_plan(result, repos, output_format, by_owner, output), output)

    summary = result.summary
    if output_format is PlanFormat.JSON:
        notes = list(summary.notes)
    elif output or output_format not in (PlanFormat.TABLE, PlanFormat.MARKDOWN):
        notes = [summary.headline, *summary.list_footnotes()]
    else:  # The text on standard output already includes the summary.
        notes = []
    if by_owner and result.passages and not any(passage.owners for passage in result.passages):
        notes.append("No CODEOWNERS file of this commit names an owner for any of these passages.")
    if notes:
        print_notes(*notes)


def _run_request(repos: str | list[StrPath], request: "PlanRequest") -> "Plan | JointPlan":
    """Plan one repository or several. The messages in the result name flags instead of options."""
    if isinstance(repos, list):
        from dormant.analysis.batch.plan import run_joint_plan

        joint_plan = run_joint_plan(repos, request)
        return replace(
            joint_plan, summary=joint_plan.summary.map_messages(convert_options_to_flags)
        )

    from dormant.analysis.plan.command import run_plan

    result = run_plan(repos, request)
    return replace(result, summary=result.summary.map_messages(convert_options_to_flags))


def _format_plan(
    result: "Plan | JointPlan",
    repos: str | list[StrPath],
    output_format: PlanFormat,
    by_owner: bool,
    output: Path | None,
) -> str:
    from dormant.formats.plan import (
        build_plan_sarif,
        format_editor_lines,
        format_plan_csv,
        format_plan_table,
        group_passages,
    )

    if output_format is PlanFormat.TABLE:
        return format_plan_table(result, get_output_width(), by_owner)
    if output_format is PlanFormat.MARKDOWN:
        from dormant.formats.checklist import format_checklist

        previous_checklist = ""
        if output and output.is_file():
            previous_checklist = output.read_text("utf-8-sig", "replace")
        return format_checklist(result, by_owner, previous_checklist)

    # The other formats have no headings, so grouping only reorders the passages.
    passages = tuple(chain.from_iterable(group_passages(result.passages, by_owner).values()))
    if output_format is PlanFormat.LINES:
        from dormant.analysis.editor_paths import make_paths_relative

        return format_editor_lines(make_paths_relative(passages, repos))
    if output_format is PlanFormat.SARIF:
        return format_json(build_plan_sarif(passages))
    result = replace(result, passages=passages)
    return format_plan_csv(result) if output_format is PlanFormat.CSV else format_json(result)
