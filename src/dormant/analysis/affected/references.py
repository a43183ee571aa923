"""Find the commits that revert or cherry-pick a fix, and those that it names as its cause."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from dormant.common.memoize import memoize
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.line_history import iter_line_checksums
from dormant.history.revisions import FileRevision
from dormant.labels.fixes.merges import list_merged_commits

_REVERT_TRAILER = re.compile(r"This reverts commit ([0-9a-f]{7,64})")
_CHERRY_PICK_TRAILER = re.compile(r"cherry[- ]picked from commit ([0-9a-f]{7,64})")
_PULL_REQUEST_IN_SUBJECT = re.compile(r"(?:\(|^Merge pull request )#(\d+)")
_PULL_REQUEST = r"(?:(?<![\w/])#|/pull/)(\d+)"
# This matches "introduced in #12" and "#12 broke". Exactly one of its two groups has the number.
_CAUSE_STATEMENT = re.compile(
    r"(?i)\b(?:(?:introduced|regress\w+|caused|broken?) (?:in|by|from|with)|since|side.effect of)"
    rf"\s+(?:PR\s+)?\S*?{_PULL_REQUEST}"
    rf"|{_PULL_REQUEST}\)?\s+(?:has\s+)?(?:introduced|caused|broke)\b"
)


class CommitReferences:
    """The references between the commits of `history`. Each index is built when first needed."""

    def __init__(self, history: History) -> None:
        self._history = history

    def is_revert(self, commit: Commit) -> bool:
        """Return whether the message of `commit` has the line that `git revert` writes."""
        return bool(_REVERT_TRAILER.search(commit.message))

    @memoize
    def find_reverts(self, commit: Commit) -> list[Commit]:
        """Return the commits that revert `commit`, by their message or by an inverse patch."""
        revisions = self._history.load_edited_revisions()[commit.index]
        inverses_by_file = [set(_iter_inverse_commits(revision)) for revision in revisions]
        inverse_commits = set.intersection(*inverses_by_file) if inverses_by_file else set()
        ancestry_index = self._history.get_ancestry_index()
        reverts_by_patch = [
            inverse_commit
            for inverse_commit in sorted(inverse_commits, key=lambda inverse: inverse.index)
            if ancestry_index.is_ancestor(commit, inverse_commit)
        ]
        reverts_by_message = self._index_referrers(_REVERT_TRAILER).get(commit, [])
        return list(dict.fromkeys(reverts_by_message + reverts_by_patch))

    def find_cherry_picks(self, commit: Commit) -> list[Commit]:
        """Return the commits whose trailer names `commit`, or a merge that contains it."""
        return self._index_referrers(_CHERRY_PICK_TRAILER).get(commit, [])

    def find_causes(self, fix_commit: Commit) -> dict[str, list[Commit]]:
        """Return the commits and backports of each pull request that `fix_commit` blames.

        The keys are pull request numbers. A pull request that does not precede the fix is omitted.
        """
        ancestry_index = self._history.get_ancestry_index()
        commits_by_number = {}
        for number in map("".join, _CAUSE_STATEMENT.findall(fix_commit.message)):
            commits = self._index_pull_requests().get(number, [])
            if any(ancestry_index.is_ancestor(commit, fix_commit) for commit in commits):
                backports = [pick for commit in commits for pick in self.find_cherry_picks(commit)]
                commits_by_number[number] = commits + backports
        return commits_by_number

    @memoize
    def _index_pull_requests(self) -> dict[str, list[Commit]]:
        """Return the commits of each pull request that a subject names, by its number."""
        commits_by_number: dict[str, list[Commit]] = defaultdict(list)
        for commit in self._history.get_commits():
            for number in _PULL_REQUEST_IN_SUBJECT.findall(commit.subject):
                commits_by_number[number] += [commit, *_list_branch_commits(commit)]
        return dict(commits_by_number)

    @memoize
    def _index_referrers(self, trailer_pattern: re.Pattern[str]) -> dict[Commit, list[Commit]]:
        """Return for each commit the commits whose trailer names it or its merge."""
        history = self._history
        references = [
            (commit, target_id)
            for commit in history.get_commits()
            for target_id in trailer_pattern.findall(commit.message)
        ]
        commits_by_id = history.get_commits_by_id()
        commits_by_short_id = history.find_commits(
            {target_id for _, target_id in references if len(target_id) < len(history.head_id)}
        )
        referrers_by_commit = defaultdict(list)
        for commit, target_id in references:
            if target := commits_by_id.get(target_id) or commits_by_short_id.get(target_id):
                for referenced_commit in _list_branch_commits(target) or [target]:
                    referrers_by_commit[referenced_commit].append(commit)
        return dict(referrers_by_commit)


def _list_branch_commits(commit: Commit) -> list[Commit]:
    """Return the commits that `commit` merges, or an empty list if it is not a merge."""
    if len(commit.parents) < 2:
        return []
    return list_merged_commits(commit, commit.index) or []


def _iter_inverse_commits(revision: FileRevision) -> Iterator[Commit]:
    """Yield the later commits that undo `revision`: they swap its added and its deleted lines."""
    if not revision.edit or len(revision.parents) != 1:
        return
    inverse_counts = revision.edit.deleted_count, revision.edit.added_count
    candidates = [
        candidate
        for candidate in revision.file.revisions
        if candidate.index > revision.index
        and len(candidate.parents) == 1
        and candidate.edit
        and (candidate.edit.added_count, candidate.edit.deleted_count) == inverse_counts
    ]
    if not candidates:
        return
    children = [revision, *candidates]
    checksums_by_revision = dict(
        iter_line_checksums({*children, *(child.parents[0] for child in children)})
    )

    def count_line_changes(old_revision: FileRevision, new_revision: FileRevision) -> Counter[int]:
        """Return the change in the number of lines of code with each checksum."""
        line_changes = Counter(filter(None, checksums_by_revision.get(new_revision, ())))
        line_changes.subtract(filter(None, checksums_by_revision.get(old_revision, ())))
        return line_changes

    line_changes = count_line_changes(revision.parents[0], revision)
    if any(line_changes.values()):
        for candidate in candidates:
            if count_line_changes(candidate, candidate.parents[0]) == line_changes:
                yield candidate.commit
