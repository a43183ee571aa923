"""Maintain a bare clone in the cache directory for each repository URL that is analysed."""

import hashlib
import re
import shutil
from pathlib import Path

from dormant.common.cache_directory import create_cache_subdirectory, mark_entry_used
from dormant.common.errors import DormantError
from dormant.common.files import acquire_file_lock
from dormant.common.progress import track_progress
from dormant.common.urls import strip_credentials
from dormant.git.process import GitError, decode_output, run_git_with_user_config
from dormant.git.transport import create_transport

_REFSPECS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


def clone_or_fetch(url: str) -> Path:
    """Return the path of an up-to-date bare clone of `url`, which is created if it is missing.

    Credentials in `url` are used for this call only, and are never written to the clone.
    """
    transport = create_transport(url)
    public_url = strip_credentials(url)
    last_component = re.split("[/:]", public_url.removesuffix("/.git").rstrip("/"))[-1]
    name = re.sub(r"[^\w.-]", "", last_component)
    url_hash = hashlib.sha256(public_url.encode()).hexdigest()[:16]
    entry_directory = create_cache_subdirectory("clones") / url_hash
    clone_path = entry_directory / (name.strip(".") or "clone")
    entry_directory.mkdir(exist_ok=True)
    mark_entry_used(entry_directory)
    try:
        for _ in track_progress([url], f"Fetching {name}"):
            with acquire_file_lock(entry_directory / ".lock"):
                update = _fetch_updates if clone_path.exists() else _create_clone
                update(clone_path, transport.url, transport.env)
    except GitError as error:
        raise DormantError(
            f"Cannot fetch {public_url}. Check the URL and your access to it."
            f" git reported: {error}",
            code="git-failed",
            about=public_url,
        ) from None
    return clone_path


def _create_clone(clone_path: Path, url: str, env: dict[str, str]) -> None:
    """Clone `url` to a temporary path and rename it, so that `clone_path` is never incomplete."""
    temporary_path = clone_path.with_name(".new")
    shutil.rmtree(temporary_path, ignore_errors=True)  # A killed process may have left one.
    try:
        run_git_with_user_config(
            clone_path.parent, "clone", "-q", "--bare", "--", url, temporary_path.name, **env
        )
        temporary_path.rename(clone_path)
    finally:
        shutil.rmtree(temporary_path, ignore_errors=True)


def _fetch_updates(clone_path: Path, url: str, env: dict[str, str]) -> None:
    """Update the branches, tags and HEAD of the clone to those of `url`."""
    # The caller holds the clone's lock, so any lock file of git is left from a killed process.
    for stale_lock in clone_path.rglob("*.lock"):
        stale_lock.unlink()
    # By default, git's maintenance would continue in the background after the lock is released.
    foreground_options = "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false"
    fetch_command = "fetch", "-q", "--no-write-fetch-head"
    run_git_with_user_config(
        clone_path, *foreground_options, *fetch_command, "--prune", url, *_REFSPECS, **env
    )
    remote_head = decode_output(
        run_git_with_user_config(clone_path, "ls-remote", "--symref", url, "HEAD", **env)
    )
    if branch_match := re.search(r"(?m)^ref: (refs/heads/\S+)\tHEAD$", remote_head):
        run_git_with_user_config(clone_path, "symbolic-ref", "HEAD", branch_match[1])
    elif detached_match := re.search(r"(?m)^([0-9a-f]+)\tHEAD$", remote_head):
        run_git_with_user_config(clone_path, *fetch_command, url, "HEAD", **env)
        run_git_with_user_config(clone_path, "update-ref", "--no-deref", "HEAD", detached_match[1])
