"""The `Defect` record, and its cached form, in which indexes replace object references."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Self

from msgspec import Struct

from dormant.common.dates import Timestamp
from dormant.history.cache import compute_digest
from dormant.history.graph import Commit, list_set_bits
from dormant.history.history import History
from dormant.history.releases import Release, ReleaseMask
from dormant.history.revisions import TrackedFile
from dormant.labels.file_fixes import FileFix
from dormant.labels.fixes.search import Fix


class DefectDraft(Struct, eq=False):
    """One bug in one file, as far as the fixes describe it: without its origins and releases."""

    fix: Fix
    file_fix: FileFix
    # That of the fix, or later if a bug that was resolved later adds affected versions.
    known_at: Timestamp
    # The first entry of this bug in this file, if this entry is a backport or a follow-up.
    first_defect: Self | None

    @property
    def id(self) -> str:
        """Return an id that backports and follow-ups share, and that no later commit changes."""
        first_defect = self.first_defect or self
        return compute_digest(first_defect.fix.commit.id, first_defect.file_fix.revision.path)[:12]

    @property
    def file(self) -> TrackedFile:
        """Return the file that contained the bug."""
        return self.file_fix.revision.file

    @property
    def is_repeat(self) -> bool:
        """Return whether an earlier entry records the same bug in the same file."""
        return self.first_defect is not None


class Defect(DefectDraft, eq=False):
    """One bug in one file: an entry of the ledger."""

    origins: tuple[Commit, ...]  # By SZZ. Empty if corrections reject every candidate.
    # The commits that put the origins' code in this file. They differ only if the code was moved.
    arrival_commits: tuple[Commit, ...]
    # By the tracker or by Proportion. If there are any, they override the origins.
    affected_releases: tuple[Release, ...]
    evidence: str  # The source of the affected releases, or else of the origins.
    introduced_at: Timestamp  # The date of the first defective release, or when the code landed.
    # The releases that contain an origin and the faulty code, but no equivalent of the fix.
    release_mask: ReleaseMask


class _StoredDefect(Struct, array_like=True, gc=False):
    fix_commit_index: int
    file_fix_index: int  # In `Fix.file_fixes`.
    origin_indexes: tuple[int, ...]
    arrival_indexes: tuple[int, ...]
    affected_release_indexes: tuple[int, ...]
    evidence: str
    introduced_at: Timestamp
    packed_release_mask: bytes  # Only the releases that existed at `known_at`.
    known_at: Timestamp
    first_defect_index: int | None


class StoredDefects(Struct, array_like=True, gc=False):
    """The cache entry of one commit. It depends only on what was known when that commit landed."""

    new_defects: tuple[_StoredDefect, ...]  # What became known since the previous commit landed.
    # If the commit is a release: the defects that it contains and that were known before its date.
    contained_defect_indexes: tuple[int, ...]


def deserialize_defects(
    history: History, fixes: Sequence[Fix], entries: Sequence[StoredDefects]
) -> list[Defect]:
    """Return the defects in `entries`, which belong to the first commits of `history`."""
    fixes_by_commit_index = {fix.commit.index: fix for fix in fixes}
    releases = history.get_releases()
    get_commit, get_release = history.get_commits().__getitem__, releases.__getitem__
    defects: list[Defect] = []
    for record in [record for entry in entries for record in entry.new_defects]:
        fix = fixes_by_commit_index[record.fix_commit_index]
        origins = arrival_commits = tuple(map(get_commit, record.origin_indexes))
        if record.arrival_indexes != record.origin_indexes:
            arrival_commits = tuple(map(get_commit, record.arrival_indexes))
        release_indexes, first_index = record.affected_release_indexes, record.first_defect_index
        defects.append(
            Defect(
                fix,
                fix.file_fixes[record.file_fix_index],
                record.known_at,
                None if first_index is None else defects[first_index],
                origins,
                arrival_commits,
                tuple(map(get_release, release_indexes)) if release_indexes else (),
                record.evidence,
                record.introduced_at,
                int.from_bytes(record.packed_release_mask),
            )
        )
    for release in releases:
        if release.commit.index < len(entries):
            release_bit = 1 << release.index
            for defect_index in entries[release.commit.index].contained_defect_indexes:
                defects[defect_index].release_mask |= release_bit
    return defects


def serialize_defects(
    history: History, start_index: int, defects: Sequence[Defect]
) -> list[StoredDefects]:
    """Return the cache entries of the commits from `start_index` on. `defects` is the ledger."""
    commits, releases = history.get_commits(), history.get_releases()
    if start_index == len(commits):
        return []
    defect_indexes = {defect: index for index, defect in enumerate(defects)}
    cached_until = commits[start_index - 1].landed_at if start_index else -1
    cached_releases_mask = history.get_release_mask_until(cached_until)
    # Both dictionaries are keyed by commit index.
    new_defects, contained_defect_indexes = defaultdict(list), defaultdict(list)
    for defect, defect_index in defect_indexes.items():
        # The releases up to a date are recorded already, or with the defect if it is new.
        recorded_mask = cached_releases_mask
        if defect.known_at > cached_until:
            recorded_mask = history.get_release_mask_until(defect.known_at)
            first_index = defect_indexes[defect.first_defect] if defect.first_defect else None
            commit_index = history.count_commits_landed_before(defect.known_at)
            new_defects[commit_index].append(_serialize_defect(defect, recorded_mask, first_index))
        # Each later release records the defect in its own entry.
        if later_releases_mask := defect.release_mask & ~recorded_mask:
            for release_index in list_set_bits(later_releases_mask):
                contained_defect_indexes[releases[release_index].commit.index].append(defect_index)
    return [
        StoredDefects(
            tuple(new_defects.get(index, ())), tuple(contained_defect_indexes.get(index, ()))
        )
        for index in range(start_index, len(commits))
    ]


def _serialize_defect(
    defect: Defect, existing_releases_mask: ReleaseMask, first_defect_index: int | None
) -> _StoredDefect:
    release_mask = defect.release_mask & existing_releases_mask
    return _StoredDefect(
        defect.fix.commit.index,
        defect.fix.file_fixes.index(defect.file_fix),
        tuple(commit.index for commit in defect.origins),
        tuple(commit.index for commit in defect.arrival_commits),
        tuple(release.index for release in defect.affected_releases),
        defect.evidence,
        defect.introduced_at,
        release_mask.to_bytes(existing_releases_mask.bit_length() // 8 + 1),
        defect.known_at,
        first_defect_index,
    )
