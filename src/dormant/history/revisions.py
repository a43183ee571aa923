"""Every revision of every file, linked to the revisions that it was derived from."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from operator import attrgetter
from typing import TypeVar

from msgspec import Struct

from dormant.common.text import abbreviate_id
from dormant.history.graph import Commit, get_chronological_key
from dormant.history.patches import Edit, Hunk


class TrackedFile(Struct, eq=False):
    """The identity of a file, which is preserved when the file is renamed."""

    index: int  # The position in `RevisionIndex.files`.
    paths: list[str]  # Every path that the file has had.
    creation_commits: list[Commit]  # There are several if more than one branch added the file.
    revisions: list["FileRevision"]

    @property
    def id(self) -> str:
        """Return an id that is stable between runs: the file's first commit and its path there."""
        commit = min(self.creation_commits, key=get_chronological_key)
        path = next(revision.path for revision in self.revisions if revision.commit is commit)
        return f"{commit.id[:12]}:{path}"

    @classmethod
    def create_untracked(cls) -> "TrackedFile":
        """Return a placeholder for a file that is not part of any history."""
        return cls(-1, [], [], [])

    def __repr__(self) -> str:
        return f"TrackedFile({self.paths})"


class RevisionDraft(Struct, eq=False):
    """The state of a file after a change, which need not be a commit of the history."""

    file: TrackedFile
    path: str
    blob: str | None  # The blob id, or None if the change deletes the file.
    parents: tuple["FileRevision", ...]  # A new file has none, and a merge can have several.
    edit: Edit | None  # It is None if the file is not diffed: excluded, missing or too large.

    def iter_parent_hunks(self) -> Iterator[tuple["FileRevision", list[Hunk]]]:
        """Yield each readable parent, with the hunks that turn it into this revision."""
        hunks_by_parent = self.edit.line_mapping.hunks_by_parent if self.edit else ()
        for parent, hunks in zip(self.parents, hunks_by_parent, strict=False):
            if hunks is not None:
                yield parent, hunks


class FileRevision(RevisionDraft, eq=False):
    """The state of a file after one commit that changed it."""

    commit: Commit
    index: int  # The position in `RevisionIndex.revisions`. A parent has a lower index.

    def __repr__(self) -> str:
        return f"FileRevision({self.path} in {abbreviate_id(self.commit.id)})"


# A function with this type variable returns revisions of the same class that it receives.
AnyRevision = TypeVar("AnyRevision", bound=RevisionDraft)


class RevisionIndex:
    """The files and revisions of `commits`. `RenameTracker` fills it, one commit after another."""

    def __init__(self, commits: Sequence[Commit]) -> None:
        self._commits = commits
        self.revisions: list[FileRevision] = []
        self.files: list[TrackedFile] = []
        # Each path maps to every file that has ever had it.
        self.files_by_path: dict[str, list[TrackedFile]] = defaultdict(list)
        # The revisions that each commit created, by commit index.
        self.revisions_by_commit: list[list[FileRevision]] = []
        # By commit index, a packed array("I") with the indexes of the revisions that are in either
        # the commit's tree or its first parent's tree, but not in both.
        self.tree_differences: list[bytes] = []

    def add_revision(
        self,
        file: TrackedFile | None,
        path: str,
        blob: str | None,
        parents: tuple[FileRevision, ...],
        commit: Commit,
    ) -> FileRevision:
        """Create and return a revision of `file`, or of a new file if `file` is None."""
        if file is None:
            file = TrackedFile(len(self.files), [], [], [])
            self.files.append(file)
        if path not in file.paths:
            file.paths.append(path)
            self.files_by_path[path].append(file)
        for parent in parents:
            if parent.file is file:
                break
        else:
            file.creation_commits.append(commit)
        revision = FileRevision(file, path, blob, parents, None, commit, len(self.revisions))
        self.revisions.append(revision)
        file.revisions.append(revision)
        return revision

    def add_successor(self, parent: FileRevision, blob: str | None, commit: Commit) -> None:
        """Create a revision with the file and path of its only `parent`.

        This is a faster `add_revision` for the most common case.
        """
        index = len(self.revisions)
        revision = FileRevision(parent.file, parent.path, blob, (parent,), None, commit, index)
        self.revisions.append(revision)
        parent.file.revisions.append(revision)

    def compute_tree_masks(self, commits: Sequence[Commit]) -> dict[FileRevision, int]:
        """Return a mask for each revision, with bit i set if it is in the tree of `commits[i]`.

        The revisions are sorted by path. One that is in none of the trees is omitted.
        """
        # By commit index, the mask of those `commits` that have it on their first-parent chain.
        descendant_masks = [0] * len(self.tree_differences)
        for position, commit in enumerate(commits):
            descendant_masks[commit.index] |= 1 << position
        # Along a first-parent chain, a revision alternately enters and leaves the tree. It is
        # therefore in a tree if it occurs in an odd number of the differences that lead there.
        tree_masks = [0] * len(self.revisions)
        for commit_index in reversed(range(len(descendant_masks))):
            if descendant_mask := descendant_masks[commit_index]:
                for revision_index in array("I", self.tree_differences[commit_index]):
                    tree_masks[revision_index] ^= descendant_mask
                if parents := self._commits[commit_index].parents:
                    descendant_masks[parents[0].index] |= descendant_mask
        revisions = sorted(compress(self.revisions, tree_masks), key=attrgetter("path"))
        return {revision: tree_masks[revision.index] for revision in revisions}

    def build_trees(self, commits: Sequence[Commit]) -> list[list[FileRevision]]:
        """Return the revisions in the tree of each of `commits`, sorted by path."""
        tree_masks = self.compute_tree_masks(commits) if commits else {}
        return [
            [revision for revision, tree_mask in tree_masks.items() if tree_mask >> position & 1]
            for position in range(len(commits))
        ]


class _StoredRevision(Struct, array_like=True, omit_defaults=True, gc=False):
    blob: str | None
    parent_indexes: tuple[int, ...]
    # The last two fields have their defaults if they equal those of the only parent.
    file_index: int | None = None
    path: str = ""


class StoredRevisions(Struct, array_like=True, gc=False):
    """The cache record of one commit's revisions, with indexes in place of object references."""

    revisions: list[_StoredRevision]
    tree_difference: bytes  # The commit's element of `RevisionIndex.tree_differences`.


def serialize_revisions(revision_index: RevisionIndex, start_index: int) -> list[StoredRevisions]:
    """Return a record for each commit from the commit index `start_index` on."""
    return [
        StoredRevisions(list(map(_serialize_revision, revisions)), tree_difference)
        for revisions, tree_difference in zip(
            revision_index.revisions_by_commit[start_index:],
            revision_index.tree_differences[start_index:],
            strict=True,
        )
    ]


def deserialize_revisions(
    commits: Sequence[Commit], records: Sequence[StoredRevisions]
) -> RevisionIndex:
    """Return an index for `commits` that is filled with the `records` of the first of them."""
    revision_index = RevisionIndex(commits)
    files, revisions = revision_index.files, revision_index.revisions
    for commit, record in zip(commits, records, strict=False):
        start_index = len(revisions)
        for stored_revision in record.revisions:
            blob, parent_indexes = stored_revision.blob, stored_revision.parent_indexes
            if (file_index := stored_revision.file_index) is None:
                revision_index.add_successor(revisions[parent_indexes[0]], blob, commit)
            else:
                file = files[file_index] if file_index < len(files) else None
                parents = tuple(map(revisions.__getitem__, parent_indexes))
                revision_index.add_revision(file, stored_revision.path, blob, parents, commit)
        revision_index.revisions_by_commit.append(revisions[start_index:])
    revision_index.tree_differences += [record.tree_difference for record in records]
    return revision_index


def _serialize_revision(revision: FileRevision) -> _StoredRevision:
    match revision.parents:
        case [parent] if parent.path == revision.path and parent.file is revision.file:
            return _StoredRevision(revision.blob, (parent.index,))
    parent_indexes = tuple([parent.index for parent in revision.parents])
    return _StoredRevision(revision.blob, parent_indexes, revision.file.index, revision.path)
