"""The persistent cache: one SQLite file per clone, with values computed from git objects.

An entry has a kind, a string key that is built from object ids or digests, and a msgpack value.
No entry may depend on the clone's path or name, because other clones copy the entries; see
`dormant.history.cache_files`. An upgrade changes the file name, so it never reads a stale value.
If the cache is corrupt, locked or not writable, values are recomputed and results do not change.
"""

import hashlib
import logging
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import msgpack

from dormant.common.cache_directory import create_cache_subdirectory
from dormant.common.log_messages import TRANSIENT
from dormant.common.parallel.batches import (
    can_fork_workers,
    get_worker_count,
    parallel_map,
    split_into_batches,
)
from dormant.common.progress import track_progress
from dormant.git.objects import ObjectStore
from dormant.history.cache_files import (
    delete_cache_file,
    find_related_files,
    get_cache_path,
    make_writable,
    sample_commits,
    write_manifest,
)
from dormant.history.graph import Commit

if TYPE_CHECKING:
    from dormant.history.prefetch import CacheEntry, Prefetch

log = logging.getLogger(__name__)
Job = TypeVar("Job")
Value = TypeVar("Value")

DIGEST_LENGTH = 32  # Hexadecimal characters.
_MISSING_BLOBS_KIND = "absent"
# The table `packs` has the promisor packs of the clone that last used the file, or else this name.
_COMPLETE_CLONE = "complete"
_MAX_KEYS_PER_QUERY = 900  # Older versions of SQLite allow 999 parameters in a statement.
_LOCK_TIMEOUT_SECONDS = 30
# SQLite's error message can quote the corrupt bytes, which Python may then fail to decode.
_CORRUPTION_ERROR_NAMES = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "UnicodeDecodeError")
_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS entries (
    kind TEXT, key TEXT, checksum INTEGER, value BLOB, PRIMARY KEY (kind, key)
);
CREATE TABLE IF NOT EXISTS packs (name TEXT);
"""
_EVICT_OLD_DIGESTS = f"""
DELETE FROM entries WHERE kind = ?1 AND substr(key, 1, {DIGEST_LENGTH}) IN (
    SELECT substr(key, 1, {DIGEST_LENGTH}) FROM entries WHERE kind = ?1
    GROUP BY 1 ORDER BY max(rowid) DESC LIMIT -1 OFFSET ?2
)
"""


def compute_digest(*parts: object) -> str:
    """Return a hash of the `repr` of `parts`, as `DIGEST_LENGTH` hexadecimal characters."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=DIGEST_LENGTH // 2).hexdigest()


def _compute_checksum(kind: str, key: str, encoded_value: bytes) -> int:
    """Return a checksum that also covers the key, as a corrupt index can point to another row."""
    return zlib.crc32(encoded_value, zlib.crc32(f"{kind} {key}".encode()))


class Cache:
    """The cache of the repository of `objects`. Outside `connect`, it behaves as if it were empty.

    Most callers need only `get_or_compute` or its batch form, `get_or_compute_many`.
    """

    def __init__(self, objects: ObjectStore) -> None:
        self.path = get_cache_path(objects.repository, fetches_blobs=bool(objects.blob_store))
        self._objects = objects
        self._connection: sqlite3.Connection | None = None
        self._uncommitted_ids = objects.uncommitted_ids
        self._prefetch: Prefetch | None = None
        self._prefetch_stack = ExitStack()

    @contextmanager
    def connect(self) -> Iterator[None]:
        """Open the database, which is created if it is missing, until the context exits.

        The temporary repository of the object store must be open. An entry is not stored if one
        of the store's `uncommitted_ids` is the first or second id of its key.
        """
        try:
            with self._handle_database_errors():
                create_cache_subdirectory(self.path.parent.name)
                make_writable(self.path)
                self.path.touch(mode=0o600)  # SQLite copies the mode to its journal files.
                self._connection = sqlite3.connect(
                    self.path, timeout=_LOCK_TIMEOUT_SECONDS, check_same_thread=False
                )
                self._connection.executescript(_SCHEMA)
                self._initialize_entries(self._connection)
            yield
        finally:
            self._stop_prefetch()
            self.close()

    def close(self) -> None:
        """Close the database if it is open. Later reads find nothing, and writes are ignored."""
        if self._connection:
            self._connection.close()
            self._connection = None

    def get_or_compute(
        self,
        kind: str,
        key: str,
        value_type: type[Value],
        compute: Callable[[], Value],
        *,
        max_digests: int,
    ) -> Value:
        """Return the value that is stored under `kind` and `key`, or store and return `compute()`.

        `put_many` explains `max_digests`.
        """
        values = self.get_many(kind, [key], value_type)
        if not values:
            values = {key: compute()}
            self.put_many(kind, values, max_digests=max_digests)
        return values[key]

    def get_or_compute_many(
        self,
        kind: str,
        value_type: type[Value],
        jobs: Mapping[str, Job],
        compute: Callable[[list[Job]], Sequence[Value]],
        progress_label: str,
        *,
        get_weight: Callable[[Job], int] = lambda _: 1,
        max_batch_weight: int = 2000,
        list_blobs: Callable[[Job], Iterable[str]] = lambda _: (),
        list_missing_blobs: Callable[[Job, Value], Sequence[str]] = lambda *_: (),
        is_picklable: bool = False,
    ) -> dict[str, Value]:
        """Return the value for each key of `jobs`, and compute and store those that are not cached.

        `compute` receives a batch of jobs whose `get_weight` adds up to about `max_batch_weight`,
        and returns a value for each. The batches run in `parallel_map`, which explains
        `is_picklable`. `list_missing_blobs` returns the blobs that a value needed but that a
        partial clone lacks. Such a value is not stored, because the blobs may be fetched later.
        `list_blobs` returns the blobs that a job reads, so that they can be fetched together.
        """
        values = self.get_many(kind, jobs, value_type)
        uncached_weights = {key: get_weight(job) for key, job in jobs.items() if key not in values}
        if not uncached_weights:
            return values
        self._objects.fetch_missing_blobs(
            blob for key in uncached_weights for blob in list_blobs(jobs[key])
        )
        key_batches = list(
            split_into_batches(uncached_weights, max_batch_weight, get_worker_count())
        )
        job_batches = [[jobs[key] for key in keys] for keys in key_batches]
        results = parallel_map(compute, job_batches, is_picklable)
        for batch_index, batch_values in track_progress(results, progress_label, len(key_batches)):
            new_values = dict(zip(key_batches[batch_index], batch_values, strict=True))
            missing_blobs_by_key = {
                key: blobs
                for key, value in new_values.items()
                if (blobs := list_missing_blobs(jobs[key], value))
            }
            self.record_missing_blobs(
                blob for blobs in missing_blobs_by_key.values() for blob in blobs
            )
            complete_values = {
                key: value for key, value in new_values.items() if key not in missing_blobs_by_key
            }
            self.put_many(kind, complete_values)
            values |= new_values
        return values

    def has_entries(self, kind: str) -> bool:
        """Return whether any entry of `kind` is stored."""
        with self._handle_database_errors():
            if self._connection:
                query = "SELECT 1 FROM entries WHERE kind = ? LIMIT 1"
                return bool(self._connection.execute(query, (kind,)).fetchall())
        return False

    def can_prefetch(self) -> bool:
        """Return whether `start_prefetch` can be used.

        A prefetch would fetch a partial clone's blobs in many small requests.
        """
        return bool(self._connection) and not self._objects.blob_store and can_fork_workers()

    def start_prefetch(
        self,
        job_groups: Iterable[Mapping[str, Job]],
        compute_entries: Callable[[list[Job]], Iterable["CacheEntry"]],
    ) -> None:
        """Start to compute the entries of `job_groups`; see `dormant.history.prefetch`."""
        from dormant.history.prefetch import run_prefetch

        self._stop_prefetch()
        prefetch_context = run_prefetch(job_groups, compute_entries)
        self._prefetch = self._prefetch_stack.enter_context(prefetch_context)

    def complete_prefetch(self, keys: Iterable[str]) -> None:
        """Store the entries of those jobs of the latest `start_prefetch` that have `keys`."""
        for entries in self._prefetch.iter_entries(keys) if self._prefetch else ():
            for kind, values in entries.items():
                self.put_many(kind, values)

    def list_keys(self, kind: str, prefix: str = "") -> list[str]:
        """Return the stored keys of `kind` that start with `prefix`."""
        with self._handle_database_errors():
            if self._connection:
                query = "SELECT key FROM entries WHERE kind = ? AND key >= ? AND key < ?"
                rows = self._connection.execute(query, (kind, prefix, f"{prefix}~"))
                return [key for (key,) in rows]
        return []

    def get_many(self, kind: str, keys: Iterable[str], value_type: type[Value]) -> dict[str, Value]:
        """Return the stored values of `keys`. A missing or corrupt entry is omitted."""
        values = {}
        remaining_keys = iter(keys)
        decode_value = msgpack.Decoder(value_type).decode
        with self._handle_database_errors():
            while self._connection and (batch := list(islice(remaining_keys, _MAX_KEYS_PER_QUERY))):
                rows = self._connection.execute(
                    "SELECT key, checksum, value FROM entries"
                    f" WHERE kind = ? AND key IN ({','.join('?' * len(batch))})",
                    [kind, *batch],
                )
                for key, checksum, encoded_value in rows:
                    if not isinstance(encoded_value, bytes):
                        continue
                    if checksum == _compute_checksum(kind, key, encoded_value):
                        values[key] = decode_value(encoded_value)
        return values

    def put_many(self, kind: str, values: Mapping[str, object], *, max_digests: int = 0) -> None:
        """Store `values` under their keys, in one transaction.

        If `max_digests` is positive, every key of `kind` must start with a `compute_digest`. Only
        the entries of the `max_digests` most recently written digests are then retained.
        """
        if self._uncommitted_ids:
            values = {key: value for key, value in values.items() if not self._is_uncommitted(key)}
        encoded_values = ((key, msgpack.encode(value)) for key, value in values.items())
        with self._handle_database_errors():
            if not (self._connection and values):
                return
            with self._connection as transaction:
                transaction.executemany(
                    "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)",
                    (
                        (kind, key, _compute_checksum(kind, key, value), value)
                        for key, value in encoded_values
                    ),
                )
                if max_digests:
                    transaction.execute(_EVICT_OLD_DIGESTS, (kind, max_digests))

    def record_missing_blobs(self, blobs: Iterable[str]) -> None:
        """Record that a computation needed `blobs`, which are missing from this partial clone."""
        self.put_many(_MISSING_BLOBS_KIND, dict.fromkeys(blobs))

    def list_recorded_missing_blobs(self) -> list[str]:
        """Return the blobs that any run recorded as missing. They may have been fetched since."""
        return self.list_keys(_MISSING_BLOBS_KIND)

    def record_main_line(self, main_line: Sequence[Commit]) -> None:
        """Record that the diffs of `main_line` are cached, so that other clones can find them."""
        if self._connection:
            write_manifest(self.path, self._objects.repository, sample_commits(main_line))

    def _stop_prefetch(self) -> None:
        self._prefetch = None
        self._prefetch_stack.close()

    def _initialize_entries(self, connection: sqlite3.Connection) -> None:
        """Delete the entries if they are invalid for this clone, and fill a file that has none.

        An entry is invalid if it may derive from an object that this clone lacks. The opposite
        case, an object that only this clone has, is covered by `record_missing_blobs`.
        """
        repository = self._objects.repository
        packs = set(self._objects.list_promisor_packs()) or {_COMPLETE_CLONE}
        stored_packs = _read_packs(connection, "main")
        if stored_packs == packs:
            return
        has_missing_objects = cache(repository.has_missing_objects)

        def can_reuse(other_packs: set[str]) -> bool:
            if other_packs == packs or self._objects.blob_store:
                return True
            return not has_missing_objects()

        if not stored_packs:
            self._copy_related_entries(connection, can_reuse)
        # A fetch only adds packs. Otherwise the clone was repacked, or replaced by another one.
        is_valid = stored_packs < packs or can_reuse(stored_packs)
        with connection:
            if not is_valid:
                connection.execute("DELETE FROM entries")
            connection.execute("DELETE FROM packs")
            connection.executemany("INSERT INTO packs VALUES (?)", [(name,) for name in packs])

    def _copy_related_entries(
        self, connection: sqlite3.Connection, can_reuse: Callable[[set[str]], bool]
    ) -> None:
        """Copy the entries of the first related file that is readable and whose packs `can_reuse`.

        The copy is one transaction, so both files may be in use by other processes.
        """
        for path, manifest in find_related_files(self._objects, self.path):
            with suppress(sqlite3.Error, OSError, UnicodeError), _attach_source(connection, path):
                if not can_reuse(_read_packs(connection, "source")):
                    continue
                with connection:
                    # The order of the rows is the order of eviction.
                    connection.execute(
                        "INSERT OR IGNORE INTO entries SELECT * FROM source.entries ORDER BY rowid"
                    )
                write_manifest(self.path, self._objects.repository, manifest.dates_by_commit_id)
                break
        else:
            return
        # Otherwise a cache that is restored for a new path in each CI job would grow in each job.
        if not manifest.has_existing_clone():
            delete_cache_file(path)

    def _is_uncommitted(self, key: str) -> bool:
        """Return whether the first or second object id in `key` belongs to uncommitted work."""
        id_length = len(next(iter(self._uncommitted_ids)))
        leading_ids = key[:id_length], key[id_length : 2 * id_length]
        return any(object_id in self._uncommitted_ids for object_id in leading_ids)

    @contextmanager
    def _handle_database_errors(self) -> Iterator[None]:
        """Suppress a database or disk error, and continue without the cache.

        A corrupt file is deleted. A file that another process keeps locked causes no warning.
        """
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            self.close()
            error_name = getattr(error, "sqlite_errorname", type(error).__name__)
            if error_name in _CORRUPTION_ERROR_NAMES:
                log.warning(
                    "The cache file was damaged and has been deleted. Its content is recomputed, so"
                    " no data is lost.",
                    extra=TRANSIENT,
                )
                delete_cache_file(self.path)
            elif error_name != "SQLITE_BUSY":
                log.warning(
                    "Continuing without the cache (%s). Free some space, or set DORMANT_CACHE_DIR"
                    " to a writable directory that you own.",
                    error,
                    extra=TRANSIENT,
                )


@contextmanager
def _attach_source(connection: sqlite3.Connection, path: Path) -> Iterator[None]:
    """Make the database `path` available under the schema name `source` until the context exits."""
    make_writable(path)  # A reader also writes the journal index.
    connection.execute("ATTACH DATABASE CAST(? AS TEXT) AS source", (bytes(path),))
    try:
        yield
    finally:
        connection.execute("DETACH DATABASE source")


def _read_packs(connection: sqlite3.Connection, schema_name: str) -> set[str]:
    """Return the names in the table `packs`, which is empty only in a new file."""
    return {name for (name,) in connection.execute(f"SELECT name FROM {schema_name}.packs")}
