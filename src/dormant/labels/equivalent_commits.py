"""Find equivalent commits: those that made the same change to a file on different branches.

Whether two commits are equivalent never depends on a commit that landed after both of them.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, TypeVar

from dormant.common.dates import Timestamp
from dormant.common.memoize import memoize
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.revisions import TrackedFile

Item = TypeVar("Item")

# The number of candidates that are compared on each side of a commit. This bounds the cost of a
# change that hundreds of commits share, which does not indicate a backport anyway.
MAX_NEIGHBOURS = 20

_ID_PREFIX_LENGTH = 12
_CHERRY_PICK_PATTERN = re.compile(r"cherry[- ]picked from commit ([0-9a-f]{7,64})")
_CHANGE_ID_PATTERN = re.compile(r"\nChange-Id: (I[0-9a-f]{40})")
_get_commit_index = attrgetter("index")


class _TrailerIndex(NamedTuple):
    """The ids in cherry-pick and Change-Id trailers, including those of a cherry-pick's source."""

    ids_by_commit: dict[Commit, list[str]]
    commits_by_id_prefix: dict[str, list[Commit]]


class EquivalentCommits:
    """An index of the commits that have the same patch, or are connected by trailers."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._revisions_by_commit = history.load_edited_revisions()
        self._ancestry = history.get_ancestry_index()

    @memoize
    def find_for_file(self, commit: Commit, file: TrackedFile) -> set[Commit]:
        """Return `commit` and the commits on other branches that repeat its change to `file`."""
        same_patch_commits = self._group_by_patch(file).get(commit, ())
        candidates: list[Commit] = []
        for group in (same_patch_commits, self._list_trailer_matches(commit)):
            position = bisect_left(group, commit.index, key=_get_commit_index)
            candidates += get_neighbours(group, position)
        return self.select_parallel(commit, candidates)

    def find_originals(self, commit: Commit, date: Timestamp) -> list[Commit]:
        """Return the earlier commits that the backport `commit` repeats in every file.

        An original was on the main line at `date`. A commit that was itself there has none.
        """
        revisions, is_merged = self._revisions_by_commit[commit.index], self._ancestry.is_merged
        if is_merged(commit, date) or not revisions:
            return []
        equivalents_by_file = (self.find_for_file(commit, revision.file) for revision in revisions)
        return [
            candidate
            for candidate in set.intersection(*equivalents_by_file)
            if is_merged(candidate, date) and candidate.date <= commit.date
            if len(self._revisions_by_commit[candidate.index]) == len(revisions)
        ]

    def select_parallel(self, commit: Commit, candidates: Iterable[Commit]) -> set[Commit]:
        """Return `commit` and the `candidates` that are neither its ancestors nor its descendants.

        A change that is repeated on the same branch, for example after a revert, is not a backport.
        """
        is_ancestor = self._ancestry.is_ancestor
        return {
            candidate
            for candidate in {commit, *candidates}
            if not (is_ancestor(candidate, commit) or is_ancestor(commit, candidate))
        }

    @memoize
    def _group_by_patch(self, file: TrackedFile) -> dict[Commit, list[Commit]]:
        """Return, for each commit that edited `file`, the non-merge commits with the same patch."""
        self._history.diff_commits(revision.commit for revision in file.revisions)
        groups_by_fingerprint: dict[int, list[Commit]] = defaultdict(list)
        groups_by_commit = {}
        for revision in file.revisions:
            if edit := revision.edit:
                group = groups_by_commit[revision.commit] = groups_by_fingerprint[edit.fingerprint]
                if (edit.added_count or edit.deleted_count) and len(revision.commit.parents) < 2:
                    group.append(revision.commit)
        return groups_by_commit

    def _list_trailer_matches(self, commit: Commit) -> list[Commit]:
        """Return the commits that trailers connect to `commit`, in landing order."""
        ids_by_commit, commits_by_id_prefix = self._trailer_index
        trailer_ids = ids_by_commit.get(commit, ())
        matches = {
            match
            for commit_id in (commit.id, *trailer_ids)
            for match in commits_by_id_prefix[commit_id[:_ID_PREFIX_LENGTH]]
        }
        matches.update(filter(None, map(self._history.get_commits_by_id().get, trailer_ids)))
        return sorted(matches, key=_get_commit_index)

    @cached_property
    def _trailer_index(self) -> _TrailerIndex:
        commits, commits_by_id = self._history.get_commits(), self._history.get_commits_by_id()
        ids_by_commit: dict[Commit, list[str]] = {}
        # Two cherry-picks share an id, so they match even if their source is not in this history.
        commits_by_id_prefix = defaultdict(list)
        for commit, revisions in zip(commits, self._revisions_by_commit, strict=True):
            if not revisions or len(commit.parents) > 1:
                continue
            trailer_ids = _CHERRY_PICK_PATTERN.findall(commit.message)
            trailer_ids += _CHANGE_ID_PATTERN.findall(commit.message)
            if not trailer_ids:
                continue
            for source_commit in [*filter(None, map(commits_by_id.get, trailer_ids))]:
                trailer_ids += ids_by_commit.get(source_commit, ())
            ids_by_commit[commit] = [*dict.fromkeys(trailer_ids)][: 2 * MAX_NEIGHBOURS]
            for trailer_id in ids_by_commit[commit]:
                commits_by_id_prefix[trailer_id[:_ID_PREFIX_LENGTH]].append(commit)
        return _TrailerIndex(ids_by_commit, commits_by_id_prefix)


def get_neighbours(items: Sequence[Item], index: int) -> Sequence[Item]:
    """Return the item at `index`, with up to `MAX_NEIGHBOURS` of the `items` on each side."""
    return items[max(index - MAX_NEIGHBOURS, 0) : index + MAX_NEIGHBOURS + 1]
