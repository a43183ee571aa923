"""Find the commit that wrote each line, by applying each revision's hunks to its parent's blame.

The blame of a revision is a `BlameArray`, with one 64-bit *entry* for each line. The low 32 bits of
an entry are the index of the *origin commit*, which wrote the line. If the line was later moved
here from another file, the high 32 bits are the index of the *arrival commit*, which moved it.
Otherwise they are 0.
"""

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import TypeAlias

from dormant.history.cache import DIGEST_LENGTH, Cache
from dormant.history.commit_store import MAX_CACHED_SETTINGS, PREFIX_HASH_BYTES
from dormant.history.graph import Commit
from dormant.history.patches import SAME_FILE, Edit, Hunk
from dormant.history.revisions import FileRevision

BlameArray: TypeAlias = "array[int]"  # The type code is "Q".

_ARRIVAL_SHIFT = 32
ORIGIN_INDEX_MASK = (1 << _ARRIVAL_SHIFT) - 1
_CACHE_KIND = "blame"
_REVISION_INDEX_OFFSET = DIGEST_LENGTH + 2 * PREFIX_HASH_BYTES  # Its position in a cache key.


class BlameStore:
    """Persists the blame of `head_revisions`, so that a later run can continue from there.

    `cache_key` is a digest of the settings, and `prefix_hashes` identifies the history.
    """

    def __init__(
        self,
        cache: Cache,
        cache_key: str,
        prefix_hashes: list[bytes],
        head_revisions: Iterable[FileRevision],
    ) -> None:
        self._cache = cache
        self._cache_key = cache_key
        self._prefix_hashes = prefix_hashes
        self._head_revisions = set(head_revisions)
        self._stored_indexes = {
            int(key[_REVISION_INDEX_OFFSET:]) for key in cache.list_keys(_CACHE_KIND, cache_key)
        }

    @property
    def has_entries(self) -> bool:
        """Return whether an earlier run has stored any blame with the same settings."""
        return bool(self._stored_indexes)

    def load_blame(self, revisions: Iterable[FileRevision]) -> dict[FileRevision, BlameArray]:
        """Return the blame of those `revisions` that were at the head in an earlier run."""
        revisions_by_key = {
            self._build_key(revision): revision
            for revision in revisions
            if revision.index in self._stored_indexes
        }
        if not revisions_by_key:
            return {}
        packed_arrays = self._cache.get_many(_CACHE_KIND, revisions_by_key, bytes)
        return {revisions_by_key[key]: array("Q", data) for key, data in packed_arrays.items()}

    def save_blame(self, blame_by_revision: Mapping[FileRevision, BlameArray]) -> None:
        """Store the blame of those revisions that are at the head, and ignore the others."""
        packed_arrays = {
            self._build_key(revision): memoryview(blame).cast("B")
            for revision, blame in blame_by_revision.items()
            if revision in self._head_revisions
        }
        self._cache.put_many(_CACHE_KIND, packed_arrays, max_digests=MAX_CACHED_SETTINGS)

    def _build_key(self, revision: FileRevision) -> str:
        prefix_hash = self._prefix_hashes[revision.commit.index]
        return f"{self._cache_key}{prefix_hash.hex()}{revision.index}"


class BlameTracker:
    """Computes the blame of revisions. `revisions_by_commit` is `load_edited_revisions()`.

    A line keeps its origin when it is moved or only reformatted, and when one of `ignored_commits`
    changes it. If `follow_carried_lines` is false and no commit is ignored, the result is that of
    `git blame`. The blame of `checkpoint_revisions` is retained, and later calls start from there.
    """

    def __init__(
        self,
        commits: Sequence[Commit],
        revisions_by_commit: Sequence[list[FileRevision]],
        checkpoint_revisions: Collection[FileRevision] = (),
        ignored_commits: Collection[Commit] = (),
        store: BlameStore | None = None,
        *,
        follow_carried_lines: bool = True,
    ) -> None:
        self._commits = commits
        self._revisions_by_commit = revisions_by_commit
        self._checkpoint_revisions = checkpoint_revisions
        self._ignored_commits = ignored_commits
        self._store = store
        self._follows_carried_lines = follow_carried_lines
        self._retained_blame: dict[FileRevision, BlameArray] = {}

    def get_origin_commit(self, entry: int) -> Commit:
        """Return the commit that wrote the line with the blame `entry`."""
        return self._commits[entry & ORIGIN_INDEX_MASK]

    def get_arrival_commit(self, entry: int) -> Commit:
        """Return the commit that put the line into its file. It is the origin unless it moved."""
        return self._commits[entry >> _ARRIVAL_SHIFT or entry]

    def iter_blame(
        self, revisions: Iterable[FileRevision]
    ) -> Iterator[tuple[FileRevision, BlameArray]]:
        """Yield each of `revisions` with its blame, parents first.

        A revision that is a deletion or has no edit is skipped. Pass all revisions in one call,
        because each call traverses their files' history once. Do not modify the arrays.
        """
        requested_revisions = {
            revision for revision in revisions if revision.edit and revision.blob
        }
        target_revisions = set(requested_revisions)
        if not (self._store and self._store.has_entries):
            # These files are traversed from their creation, so their checkpoints cost little more.
            files = {
                revision.file for revision in requested_revisions - self._retained_blame.keys()
            }
            target_revisions.update(
                revision
                for revision in self._checkpoint_revisions
                if revision.file in files and revision.edit
            )
        dependencies = self._collect_dependencies(target_revisions)
        remaining_use_counts = Counter(
            source for sources in dependencies.values() for source in sources
        )
        source_blame: dict[FileRevision, BlameArray] = {}
        new_checkpoints = {}
        for revision in sorted(dependencies, key=lambda revision: revision.index):
            if (blame := self._retained_blame.get(revision)) is None:
                assert revision.edit
                blame = self._compute_blame(revision, revision.edit, source_blame)
                if revision in self._checkpoint_revisions:
                    self._retained_blame[revision] = new_checkpoints[revision] = blame
            if revision in remaining_use_counts:
                source_blame[revision] = blame
            for source in dependencies[revision]:
                remaining_use_counts[source] -= 1
                if not remaining_use_counts[source]:
                    del source_blame[source]
            if revision in requested_revisions:
                yield revision, blame
        if self._store:
            self._store.save_blame(new_checkpoints)

    def _collect_dependencies(
        self, revisions: set[FileRevision]
    ) -> dict[FileRevision, list[FileRevision]]:
        """Map `revisions`, and all that they take lines from, to the direct sources of each.

        The search ends at a revision whose blame is retained or stored, which has no sources.
        """
        retained_blame = self._retained_blame
        dependencies: dict[FileRevision, list[FileRevision]] = {}
        pending_revisions = revisions
        while pending_revisions:
            if self._store and self._store.has_entries:
                retained_blame |= self._store.load_blame(
                    revision for revision in pending_revisions if revision not in retained_blame
                )
            new_dependencies = {
                revision: []
                if revision in retained_blame
                else list_source_revisions(revision, self._revisions_by_commit)
                for revision in pending_revisions
            }
            dependencies |= new_dependencies
            pending_revisions = {
                source
                for sources in new_dependencies.values()
                for source in sources
                if source not in dependencies
            }
        return dependencies

    def _compute_blame(
        self, revision: FileRevision, edit: Edit, source_blame: Mapping[FileRevision, BlameArray]
    ) -> BlameArray:
        """Return the blame of `revision`. `source_blame` must have that of all its sources.

        Every line starts as new. Each step overwrites the entries of the steps before it, so the
        strongest evidence comes last: that a line is unchanged since the first parent.
        """
        commit_index = revision.commit.index
        parents = [(source_blame[parent], hunks) for parent, hunks in revision.iter_parent_hunks()]
        old_line_count = len(parents[0][0]) if parents else 0
        blame = self._create_entries(
            revision, old_line_count + edit.added_count - edit.deleted_count
        )
        if parents and revision.commit in self._ignored_commits:
            _copy_replaced_entries(blame, *parents[0])
        if self._follows_carried_lines:
            for new_start, source_index, old_start, line_count in edit.line_mapping.carried_lines:
                source = revision
                if source_index != SAME_FILE:
                    source = self._revisions_by_commit[commit_index][source_index]
                entries = source_blame[source.parents[0]][old_start : old_start + line_count]
                if source is not revision:
                    arrival_bits = commit_index << _ARRIVAL_SHIFT
                    entries = array(
                        "Q", [arrival_bits | entry & ORIGIN_INDEX_MASK for entry in entries]
                    )
                blame[new_start : new_start + line_count] = entries
        for parent_blame, hunks in reversed(parents):
            old_offset = new_offset = 0
            for old_start, removed_count, new_start, added_count in hunks:
                blame[new_offset:new_start] = parent_blame[old_offset:old_start]
                old_offset, new_offset = old_start + removed_count, new_start + added_count
            blame[new_offset:] = parent_blame[old_offset:]
        # Commenting a line in or out changes it, although it is in no hunk.
        toggled_lines = edit.line_mapping.toggled_checksums
        if toggled_lines and self._follows_carried_lines and len(revision.parents) == 1:
            new_entries = self._create_entries(revision, len(blame))
            for line in toggled_lines:
                blame[line] = new_entries[line]
        return blame

    def _create_entries(self, revision: FileRevision, line_count: int) -> BlameArray:
        """Return the entries for `line_count` lines that the commit of `revision` writes."""
        return array("Q", [revision.commit.index]) * line_count


class LineIdTracker(BlameTracker):
    """Tracks lines like its base class, but gives each new line a unique id as its origin index.

    Two revisions contain the same line if `entry & ORIGIN_INDEX_MASK` is equal in both.
    """

    _next_line_id = 0

    def _create_entries(self, revision: FileRevision, line_count: int) -> BlameArray:
        from numpy import arange  # A command with a cached result must not import numpy.

        first_id = self._next_line_id
        self._next_line_id += line_count
        return array("Q", arange(first_id, self._next_line_id, dtype="Q").tobytes())


class LineLocationTracker(LineIdTracker):
    """Also finds the revision that wrote a line, and the index that the line had there."""

    @cached_property
    def _id_ranges(self) -> list[tuple[int, FileRevision]]:
        """The first id of each call of `_create_entries` with its revision, in ascending order."""
        return []

    def get_origin_location(self, entry: int) -> tuple[FileRevision, int]:
        """Return the revision and the line index at which the line with `entry` was written."""
        line_id = entry & ORIGIN_INDEX_MASK
        position = bisect_right(self._id_ranges, line_id, key=itemgetter(0)) - 1
        first_id, revision = self._id_ranges[position]
        return revision, line_id - first_id

    def _create_entries(self, revision: FileRevision, line_count: int) -> BlameArray:
        self._id_ranges.append((self._next_line_id, revision))
        return super()._create_entries(revision, line_count)


def list_source_revisions(
    revision: FileRevision, revisions_by_commit: Sequence[list[FileRevision]]
) -> list[FileRevision]:
    """Return the readable parents of `revision`, and the revisions that it moved lines from."""
    assert revision.edit
    sources = [parent for parent, _ in revision.iter_parent_hunks()]
    carried_lines = revision.edit.line_mapping.carried_lines
    if source_indexes := {carried.source_index for carried in carried_lines} - {SAME_FILE}:
        commit_revisions = revisions_by_commit[revision.commit.index]
        sources += (commit_revisions[index].parents[0] for index in source_indexes)
    return sources


def _copy_replaced_entries(blame: BlameArray, parent_blame: BlameArray, hunks: list[Hunk]) -> None:
    """Give each added line the entry of the removed line at the same position in its hunk."""
    for old_start, removed_count, new_start, added_count in hunks:
        for offset in range(added_count if removed_count else 0):
            old_line = old_start + offset * removed_count // added_count
            blame[new_start + offset] = parent_blame[old_line]
