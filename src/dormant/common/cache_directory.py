"""The cache directory: its location, its permissions, and the eviction of unused entries."""

import math
import os
import shutil
import stat
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_dir

from dormant.common.dates import SECONDS_PER_DAY
from dormant.common.errors import DormantError

MAX_IDLE_DAYS = 60
DEFAULT_MAX_GIGABYTES = 10
# The modification time of this file is the time of the last pruning.
PRUNE_MARKER_NAME = "pruned"

_SUBDIRECTORY_NAMES = ("histories", "clones", "blobs", "downloads", "parse-failures")
# DORMANT_CACHE_DIR may name a directory with other content, so only these names are ever deleted.
_HASH_GLOB = "[0-9a-f]" * 16
_ENTRY_GLOBS = (
    f"histories/{_HASH_GLOB}*.sqlite",
    f"clones/{_HASH_GLOB}*",
    f"blobs/{_HASH_GLOB}*",
    f"downloads/{_HASH_GLOB}*",
    f"parse-failures/{_HASH_GLOB}*",
)


def get_cache_directory() -> Path:
    """Return the absolute path of the cache, which may not exist yet."""
    directory = os.environ.get("DORMANT_CACHE_DIR") or user_cache_dir("dormant")
    return Path(directory).expanduser().absolute()


def create_cache_subdirectory(name: str) -> Path:
    """Return the cache's subdirectory `name`, which exists and only the current user can access."""
    directory = get_cache_directory() / name
    get_cache_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
    _restrict_existing_cache()
    directory.mkdir(mode=0o700, exist_ok=True)
    _restrict_to_owner(directory)
    return directory


def mark_entry_used(path: Path) -> None:
    """Update the last-use time of the cache entry that contains `path`, if there is one."""
    root = get_cache_directory().resolve()
    with suppress(OSError, ValueError):
        os.utime(root.joinpath(*path.resolve().relative_to(root).parts[:2]))


def prune_cache() -> None:
    """Evict the entries past `MAX_IDLE_DAYS`, and the least recently used ones past the size limit.

    This runs at most once a day. An entry that was used within the last day is never evicted,
    because another process may still be using it. `MAX_IDLE_DAYS` counts only up to the previous
    pruning, so a cache that was restored with old modification times survives its first use.
    """
    root, now, remaining_bytes = get_cache_directory(), time.time(), _get_max_bytes()
    marker = root / PRUNE_MARKER_NAME
    with suppress(OSError):  # Another process may be pruning at the same time.
        # A marker from the future was restored from a machine with another clock.
        seconds_since_pruning = now - marker.stat().st_mtime if marker.exists() else math.inf
        if abs(seconds_since_pruning) < SECONDS_PER_DAY:
            return
        max_idle_seconds = MAX_IDLE_DAYS * SECONDS_PER_DAY + max(seconds_since_pruning, 0)
        marker.touch()
        entries = (entry for pattern in _ENTRY_GLOBS for entry in root.glob(pattern))
        idle_seconds = {entry: now - entry.stat().st_mtime for entry in entries}
        for entry in sorted(idle_seconds, key=idle_seconds.__getitem__):
            remaining_bytes -= sum(path.lstat().st_size for path in (entry, *entry.rglob("*")))
            if idle_seconds[entry] > (SECONDS_PER_DAY if remaining_bytes < 0 else max_idle_seconds):
                _delete_entry(entry)


def _restrict_existing_cache() -> None:
    """Revoke other users' access to a cache that was created with the default permissions.

    A root with other content keeps its permissions, since DORMANT_CACHE_DIR may name any directory.
    """
    root = get_cache_directory()
    for name in _SUBDIRECTORY_NAMES:
        with suppress(OSError):
            _restrict_to_owner(root / name)
    with suppress(OSError):
        if all(path.name in (*_SUBDIRECTORY_NAMES, PRUNE_MARKER_NAME) for path in root.iterdir()):
            _restrict_to_owner(root)


def _restrict_to_owner(path: Path) -> None:
    """Set the mode of the directory `path` to 0700, also if it was restored read-only."""
    mode = path.stat().st_mode
    # The sticky bit marks a directory that is shared on purpose, such as /tmp.
    if mode & 0o777 != stat.S_IRWXU and not mode & stat.S_ISVTX:
        path.chmod(stat.S_IRWXU)


def _get_max_bytes() -> float:
    raw_value = os.environ.get("DORMANT_CACHE_GB") or DEFAULT_MAX_GIGABYTES
    with suppress(ValueError):
        if (gigabytes := float(raw_value)) >= 0:
            return gigabytes * 1e9
    raise DormantError(
        f"DORMANT_CACHE_GB must be a number of gigabytes, such as 50, got '{raw_value}'."
    )


def _delete_entry(entry: Path) -> None:
    if entry.is_dir():
        # Rename it first, so that a partly deleted clone is never mistaken for a complete one.
        shutil.rmtree(entry.rename(entry.with_suffix(".deleted")))
    else:
        for path in entry.parent.glob(f"{entry.name}*"):  # This includes SQLite's journal.
            path.unlink()
