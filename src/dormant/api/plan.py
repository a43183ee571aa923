"""The public function of the `plan` command."""

from typing import TYPE_CHECKING, Unpack, overload

from dormant.analysis.plan.command import run_plan
from dormant.analysis.plan.request import DEFAULT_BUDGET_LINES, Budget, PlanRequest
from dormant.analysis.plan.result import Plan
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.common.files import StrPath
from dormant.config.options import PathOrPaths, RepositoryOptions, StringOrStrings, to_string_list

if TYPE_CHECKING:
    from dormant.analysis.batch.plan import JointPlan


@overload
def plan(
    repo: RepositorySource = ".",
    *,
    budget: int | str | None = DEFAULT_BUDGET_LINES,
    since: str | None = None,
    under: PathOrPaths = None,
    owner: StringOrStrings = None,
    coverage: PathOrPaths = None,
    **options: Unpack[RepositoryOptions],
) -> Plan: ...
@overload
def plan(
    repo: list[StrPath],
    *,
    budget: int | str | None = DEFAULT_BUDGET_LINES,
    since: str | None = None,
    under: PathOrPaths = None,
    owner: StringOrStrings = None,
    coverage: PathOrPaths = None,
    **options: Unpack[RepositoryOptions],
) -> "JointPlan": ...
@validate_keywords
def plan(
    repo: RepositorySource | list[StrPath] = ".",
    *,
    budget: int | str | None = DEFAULT_BUDGET_LINES,
    since: str | None = None,
    under: PathOrPaths = None,
    owner: StringOrStrings = None,
    coverage: PathOrPaths = None,
    **options: Unpack[RepositoryOptions],
) -> "Plan | JointPlan":
    """Return the passages with the most expected bugs for their length, within a reading budget.

    `budget` is a number of lines, or a percentage of the code such as "5%". `since` (a revision),
    `under` (directories or files) and `owner` (names in CODEOWNERS) restrict the plan without
    changing any risk. If `repo` names a subdirectory other than the current directory, `under`
    defaults to it. With `coverage` reports, the lines that no test runs come first.

    If `repo` is a list of repositories, or of files that list some, the result is one joint plan.
    """
    request = PlanRequest(
        budget=Budget.parse(budget),
        since=since,
        under=None if under is None else to_string_list(under),
        owners=to_string_list(owner),
        coverage_paths=to_string_list(coverage),
        options=options,
    )
    if isinstance(repo, list | tuple):
        from dormant.analysis.batch.plan import run_joint_plan

        return run_joint_plan(repo, request)
    return run_plan(repo, request)
