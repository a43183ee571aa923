"""The `affected` command: validate the request, resolve the fix that it names, and run a query."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from dormant.analysis.affected.branches import BranchSelection, select_branches
from dormant.analysis.affected.queries import UNMERGED_FIX_BRANCH, report_bugs, report_missing_fixes
from dormant.analysis.affected.result import Affected
from dormant.analysis.workspace import RepositorySource, Workspace, open_workspace
from dormant.common.errors import DormantError
from dormant.common.text import format_count
from dormant.config.options import RepositoryOptions, validate_positive_integer
from dormant.git.repository import Repository
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.labels.fixes.merges import list_merged_commits
from dormant.labels.ledger import Ledger, build_ledger

DEFAULT_LOOKBACK_DAYS = 90
# A shorter number is an issue, even if it is also the prefix of a commit id.
_MIN_NUMERIC_COMMIT_ID_LENGTH = 7


@dataclass(frozen=True, kw_only=True)
class AffectedRequest:
    """The options of `affected`."""

    fix: str | None = None  # A commit, a topic branch or an issue. None asks for the missing fixes.
    branch_patterns: Sequence[str] = ()  # Globs. By default, the maintained branches are selected.
    days: int = DEFAULT_LOOKBACK_DAYS  # The maximum age of a missing fix.
    options: RepositoryOptions = field(default_factory=RepositoryOptions)

    def __post_init__(self) -> None:
        if rev := self.options.get("rev"):
            raise DormantError(
                f"`rev=` is not supported, got '{rev}': this command reads the branches in their"
                " current state."
            )
        validate_positive_integer("days", self.days)

    @property
    def includes_idle_branches(self) -> bool:
        """Return whether branches without a recent commit are reported, as with any pattern."""
        return bool(self.branch_patterns)


def run_affected(repo: RepositorySource, request: AffectedRequest) -> Affected:
    """Return the status of each ref for `request.fix` or, without one, the missing fixes."""
    with open_workspace(repo) as workspace:
        branches = select_branches(workspace.get_repository(), request.branch_patterns)
        if request.fix is not None:
            result = _report_fix(workspace, request.fix.strip(), branches, request)
        else:
            with workspace.open_history(request.options, branches=branches.tip_ids) as history:
                result = report_missing_fixes(
                    history,
                    build_ledger(history),
                    request.days,
                    include_idle_branches=request.includes_idle_branches,
                )
    if request.branch_patterns or not branches.skipped_names:
        return result
    note = (
        f"Skipped {format_count(len(branches.skipped_names), 'branch', 'branches')}, such as"
        f" {min(branches.skipped_names)}. A branch is skipped if it belongs to a fork, or if its"
        " name does not denote a release series. Select any branch with `branch=`."
    )
    return replace(result, notes=(*result.notes, note))


def _report_fix(
    workspace: Workspace, fix_name: str, branches: BranchSelection, request: AffectedRequest
) -> Affected:
    """Return the status of each release and branch for the commit, branch or issue `fix_name`."""
    repository = workspace.get_repository()
    commit_id = _find_commit_id(repository, fix_name)
    tip_ids = branches.tip_ids
    reported_tip_ids = [repository.resolve_commit(), *tip_ids.values()]
    if commit_id and not repository.is_reachable_from(reported_tip_ids, commit_id):
        tip_ids = tip_ids | {UNMERGED_FIX_BRANCH: commit_id}
    include_idle_branches = request.includes_idle_branches

    with workspace.open_history(request.options, branches=tip_ids) as history:
        commit_ids = [commit_id] if commit_id else []
        if commit_id and branches.tip_ids and fix_name in branches.topic_names:
            exclusions = [f"^{tip_id}" for tip_id in reported_tip_ids if tip_id != commit_id]
            topic_commits = history.objects.read_log([commit_id, *exclusions])
            commit_ids = [commit.id for commit in topic_commits] or commit_ids
        ledger = build_ledger(history)
        commits = _find_fix_commits(history, ledger, commit_ids, fix_name)
        detected_fix_commits = {fix.commit for fix in ledger.fixes}
        undetected_ids = [commit.id for commit in commits if commit not in detected_fix_commits]
        result = report_bugs(history, ledger, commits, include_idle_branches=include_idle_branches)
        declared_fix_ids = (*history.settings.fixes, *undetected_ids)

    if undetected_ids:
        # By naming these commits, the user states that they are fixes. The ledger is rebuilt with
        # them, in a new history that has its own `Commit` objects.
        options: RepositoryOptions = {**request.options, "fixes": declared_fix_ids}
        with workspace.open_history(options, branches=tip_ids) as history:
            commits = [history.get_commits_by_id()[commit.id] for commit in commits]
            result = report_bugs(
                history, build_ledger(history), commits, include_idle_branches=include_idle_branches
            )
    if not result.bugs:
        raise DormantError(
            f"{fix_name} changes no existing code in any selected file, so there is no faulty"
            " code to search for. Select more files with `add=`.",
            code="too-little-data",
            about=fix_name,
        )
    return result


def _find_commit_id(repository: Repository, fix_name: str) -> str | None:
    """Return the id of the commit that `fix_name` names, or None if it must be an issue."""
    if fix_name.isdigit() and len(fix_name) < _MIN_NUMERIC_COMMIT_ID_LENGTH:
        return None
    try:
        return repository.resolve_commit(fix_name)
    except DormantError:
        return None


def _find_fix_commits(
    history: History, ledger: Ledger, commit_ids: Sequence[str], fix_name: str
) -> list[Commit]:
    """Return the commits that `fix_name` stands for, whether or not `ledger` has them as fixes.

    `commit_ids` has the one commit or the commits of the topic branch that `fix_name` names, and is
    empty for an issue. Raise `DormantError` if no commit is found.
    """
    named_commits = [history.get_commits_by_id()[commit_id] for commit_id in commit_ids]
    if len(named_commits) > 1:
        commits = _select_topic_fixes(ledger, named_commits)
    elif named_commits:
        commits = _expand_merge(ledger, named_commits[0])
    else:
        commits = _find_issue_fixes(history, ledger, fix_name)
    if not (fix_name and commits):
        raise DormantError(
            f"'{fix_name}' is not a commit, and no fix names it as its issue. Pass a commit id, or"
            " an issue as commit messages write it. To use a tracker's links, pass `bugs=`.",
            code="not-found",
            about=fix_name,
        )
    return commits


def _select_topic_fixes(ledger: Ledger, topic_commits: Sequence[Commit]) -> list[Commit]:
    """Return the detected fixes among `topic_commits`, or else all of them except merges."""
    non_merge_commits = [commit for commit in topic_commits if len(commit.parents) < 2]
    detected_commits = [fix.commit for fix in ledger.fixes if fix.commit in non_merge_commits]
    return detected_commits or non_merge_commits


def _expand_merge(ledger: Ledger, commit: Commit) -> list[Commit]:
    """Return `commit` or, for a merge, the fixes that it marks, or else all that it merges."""
    if len(commit.parents) < 2:
        return [commit]
    marked_commits = [fix.commit for fix in ledger.fixes if fix.evidence_commit is commit]
    return marked_commits or list_merged_commits(commit, commit.index) or []


def _find_issue_fixes(history: History, ledger: Ledger, issue: str) -> list[Commit]:
    """Return the fixes that are linked to `issue`, such as PROJ-12, #12 or 12.

    If there are none, return the fixes whose message mentions it, or else the other commits whose
    subject mentions it.
    """
    issue_key = _normalize_issue(issue)
    if linked_commits := [
        fix.commit for fix in ledger.fixes if issue_key in map(_normalize_issue, fix.issues)
    ]:
        return linked_commits
    prefix = "#" if issue_key.isdigit() else ""
    mention_pattern = re.compile(rf"(?i)(?<![\w-]){prefix}{re.escape(issue_key)}(?![\w-])")
    if mentioning_commits := [
        fix.commit
        for fix in ledger.fixes
        if mention_pattern.search(f"{fix.commit.message}\n{fix.evidence_commit.message}")
    ]:
        return mentioning_commits
    return [
        commit
        for commit in history.get_commits()
        if len(commit.parents) == 1 and mention_pattern.search(commit.subject)
    ]


def _normalize_issue(issue: str) -> str:
    return issue.removeprefix("#").casefold()
