"""Track file identity: find the earlier revision that each changed path continues."""

from array import array
from collections import Counter
from collections.abc import Mapping, Sequence

from dormant.git.objects import PathChange
from dormant.history.ancestry_index import AncestryIndex
from dormant.history.graph import Commit
from dormant.history.revisions import FileRevision, RevisionIndex, TrackedFile
from dormant.history.subtree_merges import SubtreeMerges, find_subtree_prefix

_Tree = dict[str, FileRevision]  # The revision at each path of one commit.


class RenameTracker:
    """Replays commits on a tree of revisions for each branch, and fills `revision_index`."""

    def __init__(
        self,
        revision_index: RevisionIndex,
        subtree_merges: SubtreeMerges,
        ancestry_index: AncestryIndex,
    ) -> None:
        self._revision_index = revision_index
        self._subtree_merges = subtree_merges
        self._ancestry_index = ancestry_index

    def add_commits(
        self,
        commits: Sequence[Commit],
        changes_by_commit: Sequence[list[PathChange]],
        renames_by_commit_id: Mapping[str, Mapping[str, str]],
    ) -> None:
        """Add the revisions of `commits`, which must directly follow those that the index has.

        The changes and renames are the results of `load_path_changes` and `load_renames`.
        """
        revision_index = self._revision_index
        remaining_child_counts = Counter(parent for commit in commits for parent in commit.parents)
        trees_by_commit = self._restore_trees(list(remaining_child_counts))
        for commit, changes in zip(commits, changes_by_commit, strict=True):
            parent_trees = [trees_by_commit[parent] for parent in commit.parents]
            for parent in commit.parents:
                remaining_child_counts[parent] -= 1
                if not remaining_child_counts[parent]:
                    del trees_by_commit[parent]
            # The last child reuses its parent's tree, so a linear history copies nothing.
            tree = parent_trees[0] if parent_trees else {}
            if parent_trees and commit.parents[0] in trees_by_commit:
                tree = tree.copy()
            removed_indexes = [tree[path].index for path, _, _ in changes if path in tree]
            if len(parent_trees) > 1:
                revisions = self._apply_merge(commit, tree, parent_trees[1:], changes)
            else:
                renames = renames_by_commit_id.get(commit.id, {})
                revisions = self._apply_commit(commit, tree, changes, renames)
            added_indexes = [tree[path].index for path, _, new_blob in changes if new_blob]
            revision_index.revisions_by_commit.append(revisions)
            tree_difference = array("I", removed_indexes + added_indexes)
            revision_index.tree_differences.append(tree_difference.tobytes())
            if commit in remaining_child_counts:
                trees_by_commit[commit] = tree

    def _restore_trees(self, commits: Sequence[Commit]) -> dict[Commit, _Tree]:
        """Return the trees of those `commits` that are already in the index."""
        indexed_count = len(self._revision_index.revisions_by_commit)
        indexed_commits = [commit for commit in commits if commit.index < indexed_count]
        trees = self._revision_index.build_trees(indexed_commits)
        return {
            commit: {revision.path: revision for revision in revisions}
            for commit, revisions in zip(indexed_commits, trees, strict=True)
        }

    def _apply_commit(
        self,
        commit: Commit,
        tree: _Tree,
        changes: list[PathChange],
        old_paths_by_new_path: Mapping[str, str],
    ) -> list[FileRevision]:
        """Update `tree` for a `commit` that is not a merge, and return the new revisions."""
        add_revision = self._revision_index.add_revision
        renamed_parents = {
            new_path: tree.pop(old_path)
            for new_path, old_path in old_paths_by_new_path.items()
            if old_path in tree
        }
        revisions = []
        for path, _, blob in changes:
            if parent := renamed_parents.get(path) or tree.pop(path, None):
                revision = add_revision(parent.file, path, blob, (parent,), commit)
            elif blob:
                revision = add_revision(
                    self._find_parallel_file(path, commit), path, blob, (), commit
                )
            else:  # This is the old path of a renamed file.
                continue
            if blob:
                tree[path] = revision
            revisions.append(revision)
        return revisions

    def _apply_merge(
        self, commit: Commit, tree: _Tree, merged_trees: list[_Tree], changes: list[PathChange]
    ) -> list[FileRevision]:
        """Update `tree`, which is the first parent's, for a merge, and return the new revisions.

        A file that is identical in a merged parent keeps that parent's revision, as in `git blame`.
        """
        add_revision = self._revision_index.add_revision
        merged_trees = [
            _move_into_subtree(merged_tree, changes)
            if self._subtree_merges.is_from_other_repository(commit, parent)
            else merged_tree
            for parent, merged_tree in zip(commit.parents[1:], merged_trees, strict=True)
        ]
        replaced_revisions = {path: tree.pop(path) for path, _, _ in changes if path in tree}
        parent_trees = [replaced_revisions, *merged_trees]
        deleted_revisions_by_blob: dict[str | None, FileRevision] | None = None
        revisions = []
        for path, _, blob in changes:
            if not blob:
                continue
            candidates = [merged_tree[path] for merged_tree in merged_trees if path in merged_tree]
            identical_revision = next(
                (candidate for candidate in candidates if candidate.blob == blob), None
            )
            source = (
                identical_revision or replaced_revisions.get(path) or next(iter(candidates), None)
            )
            if not source:
                # No parent has this path, so the merge itself added or renamed the file.
                if deleted_revisions_by_blob is None:
                    deleted_revisions_by_blob = _index_deleted_revisions(
                        tree, parent_trees, changes
                    )
                source = deleted_revisions_by_blob.get(blob)

            if not source or _find_revision(source.file, tree):
                # The file is new, or two branches gave it two names and the merge keeps both.
                file = self._find_parallel_file(path, commit)
                revision = add_revision(file, path, blob, (source,) if source else (), commit)
            elif identical_revision and identical_revision.path == path:
                tree[path] = identical_revision
                continue
            else:
                parents = _select_merge_parents(source.file, path, blob, parent_trees)
                revision = add_revision(source.file, path, blob, parents, commit)
            tree[path] = revision
            revisions.append(revision)
        return revisions

    def _find_parallel_file(self, path: str, commit: Commit) -> TrackedFile | None:
        """Return the file that another branch has added at `path`, which `commit` now adds too.

        Both additions are then one file, as after a backport. A file that an ancestor of `commit`
        created, or that belongs to another repository, is a different file.
        """
        for file in self._revision_index.files_by_path.get(path, ()):
            if not any(
                creation_commit is commit
                or self._subtree_merges.is_from_other_repository(commit, creation_commit)
                # This search comes last, because it is slow for commits of two repositories.
                or self._ancestry_index.is_ancestor(creation_commit, commit)
                for creation_commit in file.creation_commits
            ):
                return file
        return None


def _move_into_subtree(tree: _Tree, changes: list[PathChange]) -> _Tree:
    """Return the `tree` of another repository, with the paths that the merge gives its files."""
    prefix = find_subtree_prefix(changes, {path: revision.blob for path, revision in tree.items()})
    return {prefix + path: revision for path, revision in tree.items()} if prefix else tree


def _index_deleted_revisions(
    tree: _Tree, parent_trees: Sequence[_Tree], changes: list[PathChange]
) -> dict[str | None, FileRevision]:
    """Return the revisions of `parent_trees` whose paths the merge deletes, by blob id."""
    surviving_paths = tree.keys() | {path for path, _, new_blob in changes if new_blob}
    return {
        parent_tree[path].blob: parent_tree[path]
        for parent_tree in parent_trees
        for path in sorted(parent_tree.keys() - surviving_paths)
    }


def _select_merge_parents(
    file: TrackedFile, path: str, blob: str, parent_trees: Sequence[_Tree]
) -> tuple[FileRevision, ...]:
    """Return the parents of a merge's revision. One with the same `blob` is the only parent."""
    candidates = (tree.get(path) or _find_revision(file, tree) for tree in parent_trees)
    parents = tuple(dict.fromkeys(filter(None, candidates)))
    return next(((parent,) for parent in parents if parent.blob == blob), parents)


def _find_revision(file: TrackedFile, tree: _Tree) -> FileRevision | None:
    """Return the revision of `file` in `tree`, at any of the file's paths."""
    for path in file.paths:
        if (revision := tree.get(path)) and revision.file is file:
            return revision
    return None
