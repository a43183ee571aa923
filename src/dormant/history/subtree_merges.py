"""Detect merges that join separate repositories, as `git subtree add` does.

The files of two joined repositories are distinct, even if they once had the same path.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from dormant.git.objects import PathChange
from dormant.history.graph import Commit, get_chronological_key

# In the vote for a subtree's directory, an identical file outweighs a file with an equal name.
_IDENTICAL_FILE_VOTES = 3
_SAME_PATH_VOTES = 1


class SubtreeMerges:
    """The repository that each of `commits` comes from, and the merges that joined repositories.

    A commit's repository is identified by its *root*: the index of the commit at which its chain of
    first parents ends.
    """

    def __init__(self, commits: Sequence[Commit]) -> None:
        self._commits = commits
        self._roots_by_commit: list[int] = []
        # Each root that takes part in a merge maps to all roots that are joined with it.
        self._joined_roots: dict[int, set[int]] = {}
        self.merges: list[Commit] = []  # The merges that joined two roots for the first time.
        for commit in commits:
            parents = commit.parents
            root = self._roots_by_commit[parents[0].index] if parents else commit.index
            self._roots_by_commit.append(root)
            if len(parents) < 2:
                continue
            parent_roots = {self._roots_by_commit[parent.index] for parent in parents}
            if not parent_roots <= self._joined_roots.get(root, {root}):
                group = parent_roots.union(
                    *(self._joined_roots.get(parent_root, ()) for parent_root in parent_roots)
                )
                self._joined_roots |= dict.fromkeys(group, group)
                self.merges.append(commit)

    def merge_roots(self, originals_by_duplicate: Mapping[int, int]) -> None:
        """Treat each root that `find_duplicate_roots` has returned as the root that it copies."""
        self._roots_by_commit = [
            originals_by_duplicate.get(root, root) for root in self._roots_by_commit
        ]

    def is_from_other_repository(self, commit: Commit, other_commit: Commit) -> bool:
        """Return whether the two commits come from different repositories that a merge has joined.

        Two roots that no merge joins are assumed to be one repository that was imported twice.
        """
        root = self._roots_by_commit[commit.index]
        other_root = self._roots_by_commit[other_commit.index]
        return root != other_root and other_root in self._joined_roots.get(root, ())

    def find_duplicate_roots(
        self, load_path_changes: Callable[[Sequence[Commit]], list[list[PathChange]]]
    ) -> dict[int, int]:
        """Map each root that is a copy of another, as after a rewrite or a second import, to that.

        A root is a copy if more than half of the files of its first non-empty commit were created
        earlier under one other root, with the same path and content. A root that is no copy maps to
        itself or is omitted. `merges` must not be empty.
        """
        commits = sorted(self._commits[: self.merges[-1].index + 1], key=get_chronological_key)
        roots = [self._roots_by_commit[commit.index] for commit in commits]
        changes_with_roots = list(zip(load_path_changes(commits), roots, strict=True))
        initial_changes_by_root: dict[int, list[PathChange]] = {}
        for changes, root in changes_with_roots:
            if changes and root in self._joined_roots:
                initial_changes_by_root.setdefault(root, changes)
        initial_files = {
            (path, blob)
            for changes in initial_changes_by_root.values()
            for path, _, blob in changes
        }
        first_roots_by_file: dict[tuple[str, str | None], int] = {}
        for changes, root in changes_with_roots:
            for path, _, blob in changes:
                if (path, blob) in initial_files:
                    first_roots_by_file.setdefault((path, blob), root)
        originals_by_duplicate: dict[int, int] = {}
        for root, changes in initial_changes_by_root.items():
            file_counts = Counter(first_roots_by_file[path, blob] for path, _, blob in changes)
            [(source_root, file_count)] = file_counts.most_common(1)
            if 2 * file_count > len(changes):
                originals_by_duplicate[root] = originals_by_duplicate.get(source_root, source_root)
        return originals_by_duplicate


def find_subtree_prefix(
    changes: Sequence[PathChange], merged_blobs_by_path: Mapping[str, str | None]
) -> str:
    """Return the directory, with a final slash, in which a merge put the merged parent's files.

    `changes` are those of the merge. Each changed path votes for every prefix whose removal gives a
    path of the merged parent. On a tie, the shorter prefix wins. The root directory is "".
    """
    votes: Counter[str] = Counter()
    for path, _, blob in changes:
        if not blob:
            continue
        components = path.split("/")
        for depth in range(len(components)):
            relative_path = "/".join(components[depth:])
            if relative_path in merged_blobs_by_path:
                is_identical = merged_blobs_by_path[relative_path] == blob
                prefix = path.removesuffix(relative_path)
                votes[prefix] += _IDENTICAL_FILE_VOTES if is_identical else _SAME_PATH_VOTES
    return max(votes, key=lambda prefix: (votes[prefix], -len(prefix)), default="")
