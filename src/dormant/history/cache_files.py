"""Name the cache file of a clone, and find the files of other clones of the same repository.

Each clone writes only to its own file, so clones with different tags, branches or settings never
evict each other's entries. The file is named for the clone's path, which costs no git process. A
clone without a file starts with a copy of the entries of a related one.

Two clones are related if they have a commit in common. Neither a root commit nor a remote would do
as an identifier: finding the root takes a walk, a shallow clone has none, and remotes differ
between clones. Instead, each file has a *manifest* with a sample of the commits that it covers.
A shallow clone may have none of those, so it is also related to the clones of the same remote.
"""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from msgspec import DecodeError, Struct, msgpack

from dormant.common.cache_directory import get_cache_directory
from dormant.common.dates import Timestamp
from dormant.common.errors import DormantError
from dormant.common.files import replace_atomically
from dormant.common.source_hash import get_source_hash
from dormant.git.objects import ObjectStore
from dormant.git.process import get_git_version
from dormant.git.repository import Repository
from dormant.history.graph import Commit

# The limit keeps the search in constant time when the cache holds a corpus of repositories.
MAX_SEARCHED_MANIFESTS = 100
_HASH_LENGTH = 16  # Hexadecimal characters, for each half of a file name.
_DATABASE_SUFFIXES = ("", "-wal", "-shm")  # SQLite's database, journal and journal index.
_MANIFEST_SUFFIX = ".manifest"
# The distributions whose presence or version can change a cached value.
_DISTRIBUTION_PREFIXES = ("tree_sitter", "numpy-", "pathspec-", "pyyaml-")


class Manifest(Struct):
    """The description of a cache file, by which other clones find it."""

    location: bytes  # The clone's git directory. It is relative if it is in the cache directory.
    dates_by_commit_id: dict[str, Timestamp]  # A sample of the main line that was last diffed.
    remote_hash: str | None  # The hash of the URL of the remote `origin`, without credentials.

    def has_existing_clone(self) -> bool:
        """Return whether anything is still at `location`."""
        return os.path.lexists(get_cache_directory() / os.fsdecode(self.location))


class RelatedFile(NamedTuple):
    """The cache file of another clone of the same repository."""

    path: Path
    manifest: Manifest


def get_cache_path(repository: Repository, *, fetches_blobs: bool = False) -> Path:
    """Return the path of the cache file of `repository`, which all its work trees share.

    The first half of the name is equal for all files that may exchange entries. Runs that
    fetch blobs have their own file, so that they do not change the results of other runs.
    """
    location = _get_location(repository) + (b"\0fetch" if fetches_blobs else b"")
    environment = repr((_describe_software(), repository.hash_name)).encode()
    file_stem = "".join(
        blake2b(content, digest_size=_HASH_LENGTH // 2).hexdigest()
        for content in (environment, location)
    )
    return get_cache_directory() / "histories" / f"{file_stem}.sqlite"


def sample_commits(main_line: Sequence[Commit]) -> dict[str, Timestamp]:
    """Return the dates, by id, of the root and of the commits 0, 1, 3, 7, ... before the head.

    The recent commits identify a shallow clone, and the old ones a fork that diverged long ago.
    """
    commits = [main_line[-(2**exponent)] for exponent in range(len(main_line).bit_length())]
    return {commit.id: commit.date for commit in (*commits, main_line[0])}


def write_manifest(
    path: Path, repository: Repository, dates_by_commit_id: dict[str, Timestamp]
) -> None:
    """Write the manifest of the cache file `path`. A failure only keeps other clones cold."""
    manifest = Manifest(_get_location(repository), dates_by_commit_id, _hash_remote(repository))
    if manifest == _read_manifest(path):
        return
    with suppress(DormantError), replace_atomically(f"{path}{_MANIFEST_SUFFIX}") as temporary_path:
        temporary_path.write_bytes(msgpack.encode(manifest))


def find_related_files(objects: ObjectStore, cache_path: Path) -> list[RelatedFile]:
    """Return the files other than `cache_path` whose manifest has a commit that `objects` has.

    They are sorted by the date of the newest such commit and then by last use, both descending.
    For a shallow clone, the other files of the same remote follow.
    """
    last_use_times = {}
    for path in cache_path.parent.glob(f"{cache_path.name[:_HASH_LENGTH]}*.sqlite"):
        with suppress(OSError):  # Another process may have deleted the file.
            last_use_times[path] = path.stat().st_mtime
    last_use_times.pop(cache_path, None)
    recent_paths = sorted(last_use_times, key=last_use_times.__getitem__, reverse=True)
    files = [
        RelatedFile(path, manifest)
        for path in recent_paths[:MAX_SEARCHED_MANIFESTS]
        if (manifest := _read_manifest(path))
    ]
    existing_ids = objects.expand_commit_ids(
        {commit_id for file in files for commit_id in file.manifest.dates_by_commit_id}
    ).keys()

    def list_common_dates(file: RelatedFile) -> list[Timestamp]:
        dates_by_id = file.manifest.dates_by_commit_id
        return [dates_by_id[commit_id] for commit_id in dates_by_id.keys() & existing_ids]

    related_files = filter(list_common_dates, files)
    sorted_files = sorted(
        related_files, key=lambda file: max(list_common_dates(file)), reverse=True
    )
    if objects.shallow_ids and (remote_hash := _hash_remote(objects.repository)):
        sorted_files += (
            file
            for file in files
            if file.manifest.remote_hash == remote_hash and not list_common_dates(file)
        )
    return sorted_files


def make_writable(path: Path) -> None:
    """Replace the database `path` with a copy if it was restored read-only or for another user."""
    for suffix in _DATABASE_SUFFIXES:
        file_path = Path(f"{path}{suffix}")
        if not os.access(file_path, os.W_OK) and os.access(file_path, os.R_OK):
            copy_path = file_path.with_name(f"{file_path.name}.{os.urandom(4).hex()}")
            copy_path.touch(mode=0o600)
            shutil.copyfile(file_path, copy_path)
            copy_path.replace(file_path)


def delete_cache_file(path: Path) -> None:
    """Delete the database `path` with its journal and its manifest, as far as that is possible."""
    for suffix in (*_DATABASE_SUFFIXES, _MANIFEST_SUFFIX):
        with suppress(OSError):
            Path(f"{path}{suffix}").unlink()


def _read_manifest(path: Path) -> Manifest | None:
    """Return the manifest of the cache file `path`, or None if it is missing or corrupt."""
    try:
        return msgpack.decode(Path(f"{path}{_MANIFEST_SUFFIX}").read_bytes(), type=Manifest)
    except (OSError, DecodeError, UnicodeError):
        return None


def _hash_remote(repository: Repository) -> str | None:
    url = repository.read_remote_url()
    return blake2b(url.encode(), digest_size=_HASH_LENGTH // 2).hexdigest() if url else None


def _get_location(repository: Repository) -> bytes:
    """Return the git directory. That of a URL's clone is relative, as it moves with the cache."""
    with suppress(ValueError):
        return bytes(repository.git_dir.relative_to(get_cache_directory().resolve()))
    return bytes(repository.git_dir)


@cache
def _describe_software() -> tuple[object, ...]:
    """Return the versions that cached values depend on, without details of the machine or build.

    A cache may be restored into another installation. The names of the `.dist-info` directories
    have the libraries' versions, and are much faster to read than `importlib.metadata`.
    """
    file_names = set()
    for directory in sys.path:
        with suppress(OSError):
            file_names |= {name.lower() for name in os.listdir(directory)}  # noqa: PTH208
    distributions = sorted(
        name
        for name in file_names
        if name.startswith(_DISTRIBUTION_PREFIXES) and name.endswith(".dist-info")
    )
    python_version = sys.implementation.name, sys.version_info[:2], sys.byteorder
    return get_source_hash(), python_version, get_git_version(), distributions
