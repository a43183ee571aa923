"""Select the branches that `affected` reports on."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from math import inf
from typing import NamedTuple

from dormant.common.errors import DormantError
from dormant.git.branches import Branch, list_branches, list_project_remotes
from dormant.git.repository import Repository

_SERIES = r"v?\d+(?:[._-](?:\d+|x))*"
_KEYWORD = r"(?:stable|rel|releases?|maint|maintenance|support|lts|series|branch|version)"
_DEVELOPMENT_NAMES = ("main", "master", "trunk", "dev", "develop")
_MAINTENANCE_NAME = re.compile(
    rf"(?i){'|'.join(_DEVELOPMENT_NAMES)}|{_SERIES}(?:[-_.]{_KEYWORD})?"
    rf"|(?:[a-z]+-)?{_KEYWORD}[-_/]?{_SERIES}(?:[-_]stable)?"
    r"|(?:[a-z]+-)?(?:stable|lts|maint|maintenance)|rel|releases?|support"
    r"|(?:stable|support|lts|maint)/[\w.-]+"
)
# A timestamp such as 2024-05-01-12 has the form of a series, but marks a generated branch.
_TIMESTAMP = re.compile(r"\d{4}(?:-\d\d){3,}")
_MAX_SUGGESTED_BRANCHES = 5


class BranchSelection(NamedTuple):
    """The branches of a repository, divided into the selected and the skipped ones."""

    tip_ids: dict[str, str]  # The commit id of each selected branch, by its display name.
    skipped_names: set[str]  # The display names of the other branches.
    topic_names: set[str]  # The names of the skipped branches that are not release branches.


def select_branches(repository: Repository, patterns: Sequence[str] = ()) -> BranchSelection:
    """Select the branches that match any glob of `patterns`, or by default the maintained ones.

    A fork's branch is selected only by a pattern that starts with the name of its remote. Raise
    `DormantError` if a pattern matches no branch.
    """
    branches = list_branches(repository)
    all_remotes = {branch.remote for branch in branches if branch.remote}
    project_remotes = list_project_remotes(repository, all_remotes)
    named_branches = _assign_display_names(repository, branches, project_remotes)

    def is_selected(branch: Branch, pattern: str | None) -> bool:
        is_fork = branch.remote not in (None, *project_remotes)
        if pattern is None:
            return not is_fork and is_maintenance_name(branch.name)
        if branch.remote and pattern.startswith(f"{branch.remote}/"):
            return fnmatchcase(branch.qualified_name, pattern)
        return not is_fork and fnmatchcase(branch.name, pattern)

    tip_ids: dict[str, str] = {}
    for pattern in [*patterns] or (None,):
        matching_tip_ids = {
            name: branch.commit_id
            for name, branch in named_branches
            if is_selected(branch, pattern)
        }
        if pattern is not None and not matching_tip_ids:
            raise _create_no_match_error(pattern, branches)
        tip_ids |= matching_tip_ids
    skipped_branches = [(name, branch) for name, branch in named_branches if name not in tip_ids]
    return BranchSelection(
        tip_ids,
        skipped_names={name for name, _ in skipped_branches},
        topic_names={
            name
            for _, branch in skipped_branches
            if not is_maintenance_name(branch.name)
            for name in (branch.name, branch.qualified_name)
        },
    )


def is_maintenance_name(branch_name: str) -> bool:
    """Return whether `branch_name` denotes a long-lived branch, such as main, 2.x or stable/3.1."""
    return bool(_MAINTENANCE_NAME.fullmatch(branch_name)) and not _TIMESTAMP.search(branch_name)


def is_newer_series(branch_name: str, other_name: str) -> bool:
    """Return whether the names show that `branch_name` is a later series than `other_name`."""
    version, other_version = _parse_series(branch_name), _parse_series(other_name)
    if version == (inf,):
        return other_version != version
    # The branch 2.x continues after 2.1.x, so only the numbers that both names have are compared.
    length = min(len(version), len(other_version))
    return version[:length] > other_version[:length]


def _parse_series(branch_name: str) -> tuple[float, ...]:
    """Return the numbers in `branch_name`, or infinity for a development branch."""
    name = branch_name.rpartition("/")[2].lower()
    return (inf,) if name in _DEVELOPMENT_NAMES else tuple(map(int, re.findall(r"\d+", name)))


def _assign_display_names(
    repository: Repository, branches: Sequence[Branch], project_remotes: Sequence[str]
) -> list[tuple[str, Branch]]:
    """Return each branch with its display name. Branches that share a name share a commit.

    The primary remote's branch has the unqualified name, and replaces a local branch that is behind
    it. If the local branch has unpushed commits, it keeps that name. Other names include the
    remote.
    """
    preferred_branches = {branch.name: branch for branch in branches if branch.remote is None}
    for branch in branches:
        if branch.remote in project_remotes[:1]:
            local_id = preferred_branches.setdefault(branch.name, branch).commit_id
            remote_id = branch.commit_id
            if local_id != remote_id and repository.is_reachable_from([remote_id], local_id):
                preferred_branches[branch.name] = branch
    named_branches = []
    for branch in branches:
        preferred_branch = preferred_branches.get(branch.name)
        if preferred_branch and preferred_branch.commit_id == branch.commit_id:
            named_branches.append((branch.name, branch))
        elif branch.remote:
            named_branches.append((branch.qualified_name, branch))
    return named_branches


def _create_no_match_error(pattern: str, branches: Sequence[Branch]) -> DormantError:
    newest_branches = sorted(branches, key=lambda branch: branch.date)[-_MAX_SUGGESTED_BRANCHES:]
    newest_names = ", ".join(branch.qualified_name for branch in newest_branches)
    return DormantError(
        f"No branch matches the pattern '{pattern}'. The most recently updated branches are"
        f" {newest_names}. If the branch exists only on the remote, fetch it first.",
        code="not-found",
        about=pattern,
    )
