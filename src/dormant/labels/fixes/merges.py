"""The commits that a merge brings in, and which of them are the fix that the merge describes."""

import re
from collections.abc import Collection, Mapping, Sequence
from heapq import heappop, heappush
from itertools import chain

from dormant.common.patterns import compile_lazily
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.patches import list_added_line_indexes, map_to_old_line
from dormant.history.revisions import FileRevision
from dormant.labels.file_fixes import FileFix, load_file_fixes
from dormant.labels.fixes.classification import classify_message
from dormant.labels.fixes.keywords import is_cleanup
from dormant.labels.fixes.messages import parse_message
from dormant.labels.fixes.model import FixModel

_MAIN_BRANCH = r"(?:[\w.-]+/)*(?:master|main|trunk|head|dev(?:elop(?:ment)?)?(?=.* into ))"
_MERGE_FROM_MAIN_PATTERN = compile_lazily(
    r"""merg\w+ (?:remote[- ])?(?:tracking )?(?:branch |with |in |from |latest )*['"]?"""
    rf"""{_MAIN_BRANCH}(?![\w/-])(?!.* into ['"]?{_MAIN_BRANCH}['"]?$)""",
    re.IGNORECASE,
)


def is_merge_from_main_line(merge: Commit, main_line: set[Commit]) -> bool:
    """Return whether `merge` merges the main line, and thus unrelated work, into a branch."""
    if merge not in main_line and not main_line.isdisjoint(merge.parents[1:]):
        return True
    # After a fast-forward, such a merge is on the main line, and only its subject identifies it.
    return bool(_MERGE_FROM_MAIN_PATTERN.match(merge.subject))


def list_merged_commits(merge: Commit, max_commits: int) -> list[Commit] | None:
    """Return the non-merge ancestors of `merge` that its first parent lacks, newest first.

    Return None if there are more than `max_commits`.
    """
    # Commits are visited newest first, so each one's value is final when it leaves the queue.
    is_in_first_parent = dict.fromkeys(merge.parents[1:], False) | {merge.parents[0]: True}
    queue = sorted((-commit.index, commit) for commit in is_in_first_parent)
    pending_count = len(is_in_first_parent) - 1  # The queued commits that the first parent lacks.
    merged_commits = []
    while pending_count:
        _, commit = heappop(queue)
        is_shared = is_in_first_parent[commit]
        if not is_shared:
            pending_count -= 1
            if len(commit.parents) < 2 and not commit.is_boundary:
                merged_commits.append(commit)
            if len(merged_commits) > max_commits:
                return None
        for parent in commit.parents:
            if parent not in is_in_first_parent:
                is_in_first_parent[parent] = is_shared
                pending_count += not is_shared
                heappush(queue, (-parent.index, parent))
            elif is_shared and not is_in_first_parent[parent]:
                is_in_first_parent[parent] = True
                pending_count -= 1
    return merged_commits


def find_merges_of(history: History, commits: Collection[Commit]) -> list[Commit]:
    """Return the merges that contain one of `commits` which their first parent lacks."""
    # By commit index, a mask with one bit for each of `commits` that the commit contains.
    masks = [0] * len(history.get_commits())
    for position, commit in enumerate(commits):
        masks[commit.index] = 1 << position
    merges = []
    for commit in history.get_commits():
        inherited_mask = 0
        for parent in commit.parents:
            inherited_mask |= masks[parent.index]
        masks[commit.index] |= inherited_mask
        if len(commit.parents) > 1 and inherited_mask != masks[commit.parents[0].index]:
            merges.append(commit)
    return merges


def select_fix_commits(
    history: History, commits_by_evidence: Mapping[Commit, list[Commit]], model: FixModel
) -> dict[Commit, list[Commit]]:
    """Return the commits of each fix branch without its cleanups and follow-ups.

    The keys are the commits whose evidence marks the branches. All branches are read together,
    because each read starts git.
    """
    branches = [commits for commits in commits_by_evidence.values() if len(commits) > 1]
    file_fixes_by_commit = _load_file_fixes_by_commit(history, set(chain(*branches)))
    fix_commits_by_evidence = dict(commits_by_evidence)
    for evidence_commit, commits in commits_by_evidence.items():
        if len(commits) > 1:
            accompanying_commits = _find_accompanying_commits(commits, file_fixes_by_commit, model)
            fix_commits_by_evidence[evidence_commit] = [
                commit for commit in commits if commit not in accompanying_commits
            ]
    return fix_commits_by_evidence


def _load_file_fixes_by_commit(
    history: History, commits: Collection[Commit]
) -> dict[Commit, list[FileFix]]:
    """Return the file fixes of each of `commits` that changes code."""
    if not commits:
        return {}
    history.diff_commits(commits)
    revisions_by_commit = history.load_edited_revisions()
    revisions = [revision for commit in commits for revision in revisions_by_commit[commit.index]]
    file_fixes_by_commit: dict[Commit, list[FileFix]] = {}
    for revision, file_fix in load_file_fixes(history, revisions).items():
        file_fixes_by_commit.setdefault(revision.commit, []).append(file_fix)
    return file_fixes_by_commit


def _find_accompanying_commits(
    branch_commits: Sequence[Commit],
    file_fixes_by_commit: Mapping[Commit, list[FileFix]],
    model: FixModel,
) -> set[Commit]:
    """Return those of `branch_commits` that are cleanups, or that only revise the branch's fix.

    At least one commit that changes code is not returned, because the branch is known to be a fix.
    """
    code_commits = sorted(
        file_fixes_by_commit.keys() & branch_commits, key=lambda commit: commit.index
    )
    candidates = [commit for commit in code_commits if not _is_cleanup_commit(commit, model)]
    fix_commits: set[Commit] = set()
    for commit in candidates or code_commits:
        file_fixes = file_fixes_by_commit[commit]
        if not all(_is_follow_up(file_fix, fix_commits, branch_commits) for file_fix in file_fixes):
            fix_commits.add(commit)
    return set(code_commits) - fix_commits


def _is_cleanup_commit(commit: Commit, model: FixModel) -> bool:
    message = parse_message(commit.message)
    if classification := classify_message(message, model):
        return not classification.is_fix
    return is_cleanup(message.subject)


def _is_follow_up(
    file_fix: FileFix, fix_commits: set[Commit], branch_commits: Collection[Commit]
) -> bool:
    """Return whether every hunk of `file_fix` rewrites or extends lines from `fix_commits`."""
    changed_lines = file_fix.removed_lines + file_fix.adjacent_lines
    written_lines = _find_written_lines(
        file_fix.parent_revision, changed_lines, fix_commits, branch_commits
    )
    return all(
        written_lines.issuperset(rewrite.removed_lines)
        if rewrite.removed_lines
        else not written_lines.isdisjoint(rewrite.adjacent_lines)
        for rewrite in file_fix.rewrites
    )


def _find_written_lines(
    revision: FileRevision,
    lines: list[int],
    fix_commits: set[Commit],
    branch_commits: Collection[Commit],
) -> set[int]:
    """Return those `lines` of `revision` that `fix_commits` wrote, within `branch_commits`."""
    written_lines = set[int]()
    positions = {line: line for line in lines}  # Each line's index in the current `revision`.
    while revision.commit in branch_commits and (diff := next(revision.iter_parent_hunks(), None)):
        parent_revision, hunks = diff
        if revision.commit in fix_commits:
            added_lines = set(list_added_line_indexes(hunks))
            written_lines.update(line for line in positions if positions[line] in added_lines)
        positions = {
            line: old_position
            for line, position in positions.items()
            if (old_position := map_to_old_line(hunks, position)) is not None
        }
        revision = parent_revision
    return written_lines
