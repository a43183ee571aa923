"""Persist one record per commit, so that a run computes only the records of new commits.

Commits are ordered by the date on which they landed, so new commits extend the order and leave
its prefix unchanged. A commit's record depends only on the commits that had landed by then. It is
therefore valid in every history that has the same prefix: a later one, an earlier revision, or one
whose last commits were rewritten. The prefix is identified by a hash, which is stored with the
record.
"""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from itertools import groupby, takewhile
from operator import attrgetter, eq
from typing import Any, Generic, TypeVar

from msgspec import Struct

from dormant.git.objects import ObjectStore, RawCommit
from dormant.history.cache import Cache, compute_digest
from dormant.history.graph import Commit

Record = TypeVar("Record")

MAX_CACHED_SETTINGS = 8  # Records of each type are retained for this many different settings.
PREFIX_HASH_BYTES = 8
_RECORDS_PER_CHUNK = 512
# With fewer new commits, listing them again in the next run is faster than rewriting the entry.
_MIN_NEW_COMMITS_TO_STORE = 100
_MAX_CACHED_LOGS = 4  # Each mailmap and each window has a log of its own.


def compute_prefix_hashes(commits: Sequence[Commit], roles: Mapping[Commit, str]) -> list[bytes]:
    """Return for each commit a hash of the id, date and role of all that had landed by its time.

    A role is a text that records whether a commit is on the main line and which tags it has.
    Commits with the same `landed_at` have the same hash.
    """
    hasher = blake2b(digest_size=PREFIX_HASH_BYTES)
    prefix_hashes = []
    for _, group in groupby(commits, attrgetter("landed_at")):
        descriptions = [f"{commit.id}{commit.date}{roles.get(commit, '')}" for commit in group]
        hasher.update(" ".join(descriptions).encode())
        prefix_hashes += [hasher.digest()] * len(descriptions)
    return prefix_hashes


class _Chunk(Struct, Generic[Record], array_like=True):
    """One cache entry: the records of consecutive commits, each with its prefix hash."""

    prefix_hashes: list[bytes]
    records: list[Record]


class CommitRecordStore(Generic[Record]):
    """An append-only sequence of records in the cache, with one record for each commit.

    After construction, `records` has the stored records that are valid for `prefix_hashes`. They
    belong to the first `loaded_count` commits. The caller computes the others and passes them to
    `extend`. `cache_key` is a digest of all other inputs of the records, such as the settings.
    """

    def __init__(
        self, cache: Cache, record_type: type[Record], cache_key: str, prefix_hashes: list[bytes]
    ) -> None:
        self._cache = cache
        self._kind = f"{record_type.__module__}.{record_type.__name__}"
        self._prefix_hashes = prefix_hashes
        self._start_indexes_by_key = {
            f"{cache_key}{start}": start
            for start in range(0, len(prefix_hashes), _RECORDS_PER_CHUNK)
        }
        self.records = self._load_valid_records(record_type)
        self.loaded_count = len(self.records)

    def extend(self, new_records: Sequence[Record]) -> None:
        """Append and store `new_records`, which must cover all commits after the loaded ones."""
        self.records += new_records
        assert len(self.records) == len(self._prefix_hashes)
        changed_chunks = {
            key: _Chunk(self._prefix_hashes[start:stop], self.records[start:stop])
            for key, start in self._start_indexes_by_key.items()
            if new_records and (stop := start + _RECORDS_PER_CHUNK) > self.loaded_count
        }
        self._cache.put_many(self._kind, changed_chunks, max_digests=MAX_CACHED_SETTINGS)

    def _load_valid_records(self, record_type: type[Record]) -> list[Record]:
        """Return the stored records up to the first whose prefix hash is missing or differs."""
        prefix_hashes = self._prefix_hashes
        generic_chunk_type: Any = _Chunk  # mypy cannot subscript a class with a variable.
        chunks = self._cache.get_many(
            self._kind, self._start_indexes_by_key, generic_chunk_type[record_type]
        )
        records: list[Record] = []
        for key, start in self._start_indexes_by_key.items():
            if len(records) < start or not (chunk := chunks.get(key)):
                break
            expected_hashes = prefix_hashes[start : start + _RECORDS_PER_CHUNK]
            matching_count = sum(takewhile(bool, map(eq, chunk.prefix_hashes, expected_hashes)))
            records += chunk.records[:matching_count]
        if len(records) < len(prefix_hashes):
            # Commits that landed together are computed together, so a partial group is discarded.
            group_start = prefix_hashes.index(prefix_hashes[len(records)])
            del records[group_start:]
        return records


class _CommitLog(Struct):
    """The cached output of `git log`: the tips and all their ancestors, children first."""

    tip_ids: set[str]
    commits: list[RawCommit]


def load_commit_log(
    objects: ObjectStore, cache: Cache, tip_ids: list[str], boundary_id: str | None = None
) -> list[RawCommit]:
    """Return `tip_ids` and their ancestors, children first, asking git only for uncached commits.

    The result can also contain unrelated commits that an earlier run has read. Authors are mapped
    with the `.mailmap` of the first tip. `boundary_id` and its ancestors are omitted.
    """
    mailmap_ids = objects.resolve_names([f"{tip_ids[0]}:.mailmap"])
    key = compute_digest(mailmap_ids, boundary_id, sorted(objects.shallow_ids))
    empty_log = _CommitLog({boundary_id} if boundary_id else set(), [])
    cached_log = cache.get_many("commits", [key], _CommitLog).get(key) or empty_log
    cached_ids = {commit.id for commit in cached_log.commits}
    if (cached_ids | cached_log.tip_ids).issuperset(tip_ids):
        return cached_log.commits
    exclusions = (f"^{tip_id}" for tip_id in cached_log.tip_ids)
    revisions = [tip_ids[0], *set(tip_ids) - cached_ids, *exclusions]
    new_commits = [commit for commit in objects.read_log(revisions) if commit.id not in cached_ids]
    updated_log = _CommitLog(cached_log.tip_ids.union(tip_ids), new_commits + cached_log.commits)
    if len(new_commits) >= _MIN_NEW_COMMITS_TO_STORE:
        cache.put_many("commits", {key: updated_log}, max_digests=_MAX_CACHED_LOGS)
    return updated_log.commits
