"""Temporary files, which may contain uncommitted source code and must not outlive the process.

They are deleted when their context exits, or by the handler of a termination signal. A directory
that outlives its process, as after SIGKILL, is recognized by its released lock and deleted later.
"""

import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DIRECTORY_PREFIX = "dormant-"
_LOCK_NAME = ".dormant-lock"

_registered_paths: set[Path] = set()
if hasattr(os, "register_at_fork"):  # A forked worker must not delete its parent's files.
    os.register_at_fork(after_in_child=_registered_paths.clear)


def get_temporary_root() -> Path:
    """Return the system's temporary directory, or the next candidate if it has been deleted."""
    if not Path(tempfile.gettempdir()).is_dir():
        tempfile.tempdir = None
    return Path(tempfile.gettempdir())


@contextmanager
def delete_on_exit(path: Path) -> Iterator[Path]:
    """Yield `path`, and delete it when the context exits or a termination signal arrives."""
    _registered_paths.add(path)
    try:
        yield path
    finally:
        _delete_path(path)
        _registered_paths.discard(path)


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    """Yield a new directory that only the current user can access."""
    path = get_temporary_root() / f"{DIRECTORY_PREFIX}{os.urandom(8).hex()}"
    with delete_on_exit(path) as directory:
        directory.mkdir(mode=0o700)
        # The lock file gets its name once it is locked, so no other process finds it unlocked.
        new_lock_path = directory / f"{_LOCK_NAME}.new"
        with new_lock_path.open("wb") as lock_file:
            if _try_lock(lock_file.fileno()):
                new_lock_path.rename(directory / _LOCK_NAME)
            yield directory


def delete_abandoned_directories() -> None:
    """Delete the current user's temporary directories whose process has ended."""
    for directory in get_temporary_root().glob(f"{DIRECTORY_PREFIX}*"):
        with suppress(OSError), (directory / _LOCK_NAME).open("r+b", buffering=0) as lock_file:
            if _try_lock(lock_file.fileno()) and directory.lstat().st_uid == os.getuid():
                _delete_path(directory)


def install_termination_handlers() -> None:
    """Delete the temporary files on SIGTERM and SIGHUP, unless the signal is ignored (nohup)."""
    for name in "SIGTERM", "SIGHUP":
        signal_number = getattr(signal, name, None)
        if signal_number and signal.getsignal(signal_number) == signal.SIG_DFL:
            signal.signal(signal_number, _handle_termination)


def _handle_termination(signal_number: int, _frame: object) -> None:
    """End the process without unwinding, which would wait for the other threads."""
    for path in list(_registered_paths):
        with suppress(OSError):
            # After the rename, other threads and child processes cannot add files to it.
            _delete_path(path.rename(path.with_name(f"{path.name}.deleted")))
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
    os._exit(128 + signal_number)  # Process 1 of a container ignores the default action.


def _try_lock(descriptor: int) -> bool:
    """Return whether an exclusive lock was acquired. Closing `descriptor` releases it."""
    try:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (ImportError, OSError):
        return False
    return True


def _delete_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
