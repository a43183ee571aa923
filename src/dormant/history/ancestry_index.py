"""Answer ancestry queries quickly, from the position of each commit relative to the main line."""

from collections.abc import Sequence

from dormant.history.graph import Commit
from dormant.history.releases import ReleaseMask


class AncestryIndex:
    """The fork point and the merge point of each of `commits`.

    The *fork point* of a commit is the last commit of `main_line` among its ancestors. Its *merge
    point* is the first commit of `main_line` that contains it. A main-line commit is its own fork
    point and merge point. `release_masks` has the releases that contain each commit, by commit
    index, and only serves to shorten searches.
    """

    def __init__(
        self,
        commits: Sequence[Commit],
        main_line: Sequence[Commit],
        release_masks: Sequence[ReleaseMask],
    ) -> None:
        self._commits = commits
        self._release_masks = release_masks
        # Both lists map a commit index to a commit index. Their initial values mean "none".
        self._fork_indexes = fork_indexes = [-1] * len(commits)
        self._merge_indexes = merge_indexes = [len(commits)] * len(commits)
        for commit in main_line:
            fork_indexes[commit.index] = merge_indexes[commit.index] = commit.index
        for commit in commits:
            for parent in commit.parents:
                if fork_indexes[parent.index] > fork_indexes[commit.index]:
                    fork_indexes[commit.index] = fork_indexes[parent.index]
        for commit in reversed(commits):
            for parent in commit.parents:
                if merge_indexes[commit.index] < merge_indexes[parent.index]:
                    merge_indexes[parent.index] = merge_indexes[commit.index]

    def get_fork_point(self, commit: Commit) -> Commit:
        """Return the last main-line ancestor of `commit`, or `commit` itself if it has none."""
        fork_index = self._fork_indexes[commit.index]
        return self._commits[fork_index] if fork_index >= 0 else commit

    def is_merged(self, commit: Commit, date: float) -> bool:
        """Return whether the main line contained `commit` at the timestamp `date`."""
        merge_index = self._merge_indexes[commit.index]
        return merge_index < len(self._commits) and self._commits[merge_index].date <= date

    def is_ancestor(self, ancestor: Commit, descendant: Commit) -> bool:
        """Return whether `ancestor` is reachable from `descendant`, and is a different commit."""
        ancestor_merge_index = self._merge_indexes[ancestor.index]
        if ancestor_merge_index <= self._fork_indexes[descendant.index]:
            return ancestor is not descendant
        releases_without_ancestor = ~self._release_masks[ancestor.index]
        pending_commits = [descendant]
        visited_commits: set[Commit] = set()
        while pending_commits:
            commit = pending_commits.pop()
            # A commit cannot descend from `ancestor` if it landed or was merged earlier, or if it
            # is in a release that lacks `ancestor`.
            if (
                commit.index <= ancestor.index
                or self._release_masks[commit.index] & releases_without_ancestor
                or self._merge_indexes[commit.index] < ancestor_merge_index
            ):
                continue
            if ancestor in commit.parents:
                return True
            pending_commits += (
                parent for parent in commit.parents if parent not in visited_commits
            )
            visited_commits.update(commit.parents)
        return False
