"""Run git as a subprocess, and convert its failures to `DormantError`."""

import errno
import os
import re
import signal
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from shutil import disk_usage
from tempfile import TemporaryFile

from dormant.common.cache_directory import get_cache_directory
from dormant.common.errors import DormantError, create_disk_error
from dormant.common.temporary import get_temporary_root

MIN_GIT_VERSION = (2, 31)
# git exports these variables to hooks. They would override the path that the user passed.
_REPOSITORY_LOCATION_VARIABLES = {
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_INDEX_FILE",
}


class GitError(DormantError):
    """git exited with a non-zero status. The message is its standard error, on one line."""


def run_git(
    *args: str | bytes | os.PathLike[str], env: Mapping[str, str], stdin: str = ""
) -> bytes:
    """Run git with `args` in the environment `env`, and return its standard output.

    Raise `GitError` for a non-zero exit status, and `DormantError` if git is not installed, is
    killed, or runs out of disk space.
    """
    # The streams are files. With pipes, git could block on a thread that is waiting for the GIL.
    temporary_root = get_temporary_root()
    with ExitStack() as stack:
        input_file, output_file, error_file = (
            stack.enter_context(TemporaryFile(dir=temporary_root)) for _ in range(3)
        )
        input_file.write(stdin.encode())
        input_file.seek(0)
        try:
            process = subprocess.run(
                ["git", *args], stdin=input_file, stdout=output_file, stderr=error_file, env=env
            )
        except FileNotFoundError:
            raise DormantError(
                "The git executable was not found. Install git, and add its directory to PATH.",
                code="git-failed",
            ) from None
        if process.returncode < 0:
            raise _create_signal_error(-process.returncode)
        if process.returncode:
            error_file.seek(0)
            message = " ".join(decode_output(error_file.read()).split())
            # On a full disk, git cannot write its error message either.
            is_silent_on_full_disk = not message and not disk_usage(temporary_root).free
            if os.strerror(errno.ENOSPC) in message or is_silent_on_full_disk:
                raise _create_write_error(errno.ENOSPC)
            raise GitError(message, code="git-failed")
        output_file.seek(0)
        return output_file.read()


def run_git_with_user_config(
    directory: Path, *args: str, stdin: str = "", **extra_env: str
) -> bytes:
    """Run git in `directory` with the user's configuration, and return its standard output.

    Locating a repository and authenticating to a remote need that configuration. Lazy fetches,
    optional locks, replace refs and the file system monitor are disabled.
    """
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in _REPOSITORY_LOCATION_VARIABLES
    }
    env |= {"GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    global_options = ["--no-replace-objects", "-c", "core.fsmonitor=false"]
    if directory.is_relative_to(get_cache_directory() / "clones"):
        global_options += "-c", "safe.bareRepository=all"
    return run_git("-C", directory, *global_options, *args, env=env | extra_env, stdin=stdin)


def create_isolated_environment() -> dict[str, str]:
    """Return an environment in which git reads no user or system configuration or attributes."""
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {
        **dict.fromkeys(("GIT_CONFIG_GLOBAL", "HOME", "XDG_CONFIG_HOME"), os.devnull),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        "LC_ALL": "C",
    }


@cache
def get_git_version() -> tuple[int, ...]:
    """Return the major and minor version of the installed git."""
    return tuple(map(int, re.findall(rb"\d+", run_git("--version", env=os.environ))[:2]))


def require_git() -> None:
    """Raise `DormantError` unless git is installed in at least `MIN_GIT_VERSION`."""
    if get_git_version() < MIN_GIT_VERSION:
        required_version = ".".join(map(str, MIN_GIT_VERSION))
        installed_version = ".".join(map(str, get_git_version()))
        raise DormantError(
            f"Dormant needs git {required_version} or later, but git version {installed_version}"
            " is installed. Upgrade git.",
            code="git-failed",
        )


def decode_output(output: bytes) -> str:
    r"""Decode git's `output` as UTF-8, with each invalid byte as an escape sequence such as \xe9.

    Distinct file names therefore stay distinct, and can be printed.
    """
    return output.decode(errors="backslashreplace")


def encode_path(path: str) -> bytes:
    """Return the original bytes of a `path` that `decode_output` returned."""
    return re.sub(
        rb"\\x([89a-f][0-9a-f])", lambda escape: bytes([int(escape[1], 16)]), path.encode()
    )


def _create_signal_error(signal_number: int) -> BaseException:
    """Return the exception to raise when `signal_number` terminated git."""
    if signal_number == signal.SIGINT:
        return KeyboardInterrupt()
    if signal_number == signal.SIGXFSZ:
        return _create_write_error(errno.EFBIG)
    return DormantError(
        f"git was terminated by a signal ({signal.strsignal(signal_number)}). If the system ran out"
        " of memory, free some memory or select fewer files with `include=`.",
        code="git-failed",
    )


def _create_write_error(error_number: int) -> DormantError:
    error = OSError(error_number, os.strerror(error_number))
    return create_disk_error(error, "git cannot write its files")
