"""Write and lock files safely. After a crash or a full disk, the previous file is intact."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dormant.common.errors import create_disk_error
from dormant.common.temporary import delete_on_exit

StrPath = str | os.PathLike[str]


@contextmanager
def replace_atomically(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the context exits without an error.

    Missing parent directories are created. A device or a pipe, such as /dev/stdout, cannot be
    replaced, so its own path is yielded.
    """
    target = Path(path)
    try:
        if target.exists() and not target.is_file() and not target.is_dir():
            yield target
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = target.with_name(f".{os.urandom(4).hex()}.{target.name}")
        with delete_on_exit(temporary_path):
            yield temporary_path
            if target.is_file():
                temporary_path.chmod(target.stat().st_mode)  # A private file must stay private.
            temporary_path.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise create_disk_error(error, f"Cannot write {path}") from error


def write_text(path: StrPath, text: str) -> None:
    """Replace the file `path` atomically with `text` in UTF-8, keeping its line endings."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


@contextmanager
def acquire_file_lock(path: Path, *, blocking: bool = True) -> Iterator[None]:
    """Hold an exclusive lock on the file `path` until the context exits or the process ends.

    If another process holds the lock and `blocking` is false, raise `TimeoutError`.
    """
    from filelock import FileLock

    with FileLock(path, blocking=blocking):
        yield
