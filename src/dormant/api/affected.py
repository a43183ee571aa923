"""The public function of the `affected` command."""

from typing import Unpack

from dormant.analysis.affected.command import DEFAULT_LOOKBACK_DAYS, AffectedRequest, run_affected
from dormant.analysis.affected.result import Affected
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.config.options import RepositoryOptions, StringOrStrings, to_string_list


@validate_keywords
def affected(
    fix: str | None = None,
    repo: RepositorySource = ".",
    *,
    branch: StringOrStrings = None,
    days: int = DEFAULT_LOOKBACK_DAYS,
    **options: Unpack[RepositoryOptions],
) -> Affected:
    """Return which releases and branches have the bug that `fix` corrects, and which have the fix.

    `fix` is a commit, a topic branch, or an issue such as PROJ-12. Without `fix`, return the fixes
    of the last `days` days that are missing from a branch which has the faulty code. `branch` is
    one or more glob patterns that select the branches. By default, the branches whose names show
    that they are maintained are selected.
    """
    request = AffectedRequest(
        fix=fix, branch_patterns=to_string_list(branch), days=days, options=options
    )
    return run_affected(repo, request)
