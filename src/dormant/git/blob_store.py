"""Fetch the blobs that a partial clone lacks into the cache directory.

git fetches them in an empty temporary repository, so no option of `git fetch` can write to the
user's repository. That repository receives the part of the clone's configuration that concerns the
transport.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dormant.common.cache_directory import create_cache_subdirectory, get_cache_directory
from dormant.common.errors import DormantError, create_disk_error
from dormant.common.files import acquire_file_lock
from dormant.common.progress import track_progress
from dormant.common.temporary import create_temporary_directory
from dormant.common.text import format_count
from dormant.common.urls import strip_credentials
from dormant.git.process import (
    GitError,
    create_isolated_environment,
    run_git,
    run_git_with_user_config,
)
from dormant.git.repository import Repository
from dormant.git.transport import ConfigEntry, Transport, create_transport

MAX_BLOBS_PER_FETCH = 50_000  # This is also the batch size of `git backfill`.
MAX_PACK_COUNT = 50  # Each fetch adds a pack, and each pack makes every git process slower.
_TRANSPORT_KEY_PATTERN = re.compile(
    r"(credential|http|protocol|ssh|transfer|url)\..+|core\.(askpass|gitproxy|sshcommand)"
)
# Of the keys under `remote.NAME`, these concern the transport.
_REMOTE_KEYS = ("proxy", "proxyauthmethod", "serveroption", "uploadpack", "vcs")
_TEMPORARY_REMOTE = "dormant-promisor"
_PLACEHOLDER_URL = "dormant-placeholder-url"
_FETCH_OPTIONS = (
    *("--quiet", "--stdin", "--filter=blob:none", "--no-tags", "--no-prune"),
    *("--no-write-fetch-head", "--no-auto-gc", "--no-write-commit-graph"),
    "--recurse-submodules=no",
)


@dataclass(frozen=True)
class BlobStore:
    """A git object directory with the blobs that were fetched for `repository`.

    All clones of one URL share a directory. Create an instance with `find_blob_store`.
    """

    repository: Repository
    remotes: tuple[str, ...]  # The names of the promisor remotes, in the order of their use.
    directory: Path

    def create_directory(self) -> None:
        """Create `directory` if it is missing, and update its last-use time."""
        name = self.directory.relative_to(get_cache_directory())
        try:
            for subdirectory in name.parent, name, name / "pack":
                create_cache_subdirectory(str(subdirectory))
            os.utime(self.directory)
        except OSError as error:
            raise create_disk_error(error, f"Cannot store blobs in {self.directory}") from None

    def fetch_blobs(self, blob_ids: Sequence[str]) -> None:
        """Add `blob_ids` to the store, or raise `DormantError` if no remote provides them."""
        self.create_directory()
        batches = [
            blob_ids[start : start + MAX_BLOBS_PER_FETCH]
            for start in range(0, len(blob_ids), MAX_BLOBS_PER_FETCH)
        ]
        with acquire_file_lock(self.directory / ".lock"), self._open_empty_repository() as env:
            # While the lock is held, a temporary file can only be left from a killed process.
            for path in self.directory.glob("pack/tmp_*"):
                path.unlink()
            for batch in track_progress(batches, "Fetching blobs", len(batches)):
                self._fetch_batch(batch, env)
            self._merge_packs(env)

    @contextmanager
    def _open_empty_repository(self) -> Iterator[dict[str, str]]:
        """Yield the environment variables of a repository whose objects are those of the store."""
        with create_temporary_directory() as git_dir:
            options = "--quiet", "--bare", f"--object-format={self.repository.hash_name}"
            run_git("-C", git_dir, "init", *options, env=create_isolated_environment())
            yield {"GIT_DIR": str(git_dir), "GIT_OBJECT_DIRECTORY": str(self.directory)}

    def _fetch_batch(self, blob_ids: Sequence[str], env: dict[str, str]) -> None:
        """Fetch `blob_ids` from the first remote that has all of them."""
        failures = []
        for remote in self.remotes:
            transport = self._create_transport(remote, env)
            try:
                self._run_git(
                    *("fetch", *_FETCH_OPTIONS, _TEMPORARY_REMOTE),
                    stdin="\n".join(blob_ids),
                    env=env | transport.env,
                )
                return
            except GitError as error:
                failures.append(f"For the remote {remote} ({transport.url}), git reported: {error}")
        raise DormantError(
            f"Cannot fetch {format_count(len(blob_ids), 'blob')} that {self.repository.name} lacks."
            f" Check that `git fetch` works in that clone. {' '.join(failures)}",
            code="git-failed",
        )

    def _create_transport(self, remote: str, env: dict[str, str]) -> Transport:
        """Return the transport with which the empty repository of `env` fetches from `remote`."""
        # What remains is the clone's own configuration, and the files that it includes or that
        # `includeIf` includes for it. An `http.extraHeader` must not be sent twice.
        clone_entries = self._read_config({})
        for entry in self._read_config(env):
            if entry in clone_entries:
                clone_entries.remove(entry)
        remote_keys = {
            f"remote.{remote}.{key}": f"remote.{_TEMPORARY_REMOTE}.{key}" for key in _REMOTE_KEYS
        }
        entries = [
            (remote_keys.get(key, key), value)
            for key, value in clone_entries
            if key in remote_keys or _TRANSPORT_KEY_PATTERN.fullmatch(key)
        ]
        url = _read_remote_url(self.repository, remote)
        # git applies one rewriting rule. With this one, no other can put a token back into the URL.
        entries += [
            (f"remote.{_TEMPORARY_REMOTE}.url", _PLACEHOLDER_URL),
            (f"url.{create_transport(url).url}.insteadOf", _PLACEHOLDER_URL),
        ]
        return create_transport(url, entries)

    def _read_config(self, env: dict[str, str]) -> list[ConfigEntry]:
        """Return the configuration that git reads with `env`. A key without a value is true."""
        records = os.fsdecode(self._run_git("config", "-z", "--list", env=env)).split("\0")[:-1]
        return [
            (key, value if separator else "true")
            for key, separator, value in (record.partition("\n") for record in records)
        ]

    def _merge_packs(self, env: dict[str, str]) -> None:
        """Replace the packs with a single one if there are more than `MAX_PACK_COUNT`."""
        old_packs = {path.stem for path in self.directory.glob("pack/*.pack")}
        if len(old_packs) <= MAX_PACK_COUNT:
            return
        list_command = "cat-file", "--batch-all-objects", "--batch-check=%(objectname)"
        blob_ids = self._run_git(*list_command, env=env).decode()
        pack_command = "pack-objects", "--quiet", "--window=0", str(self.directory / "pack/pack")
        pack_hashes = self._run_git(*pack_command, stdin=blob_ids, env=env).decode().split()
        for name in old_packs - {f"pack-{pack_hash}" for pack_hash in pack_hashes}:
            for path in self.directory.glob(f"pack/{name}.*"):
                path.unlink()

    def _run_git(self, *args: str, stdin: str = "", env: dict[str, str]) -> bytes:
        """Run git in the root of the clone, against which relative paths are configured."""
        root = self.repository.work_tree or self.repository.git_dir
        return run_git_with_user_config(root, *args, stdin=stdin, **env)


def find_blob_store(repository: Repository) -> BlobStore | None:
    """Return the store of `repository`, or None unless it is a partial clone with a remote."""
    if not repository.list_promisor_packs() or not (remotes := list_promisor_remotes(repository)):
        return None
    public_url = strip_credentials(_read_remote_url(repository, remotes[0]))
    name = hashlib.sha256(os.fsencode(f"{repository.hash_name} {public_url}")).hexdigest()[:16]
    return BlobStore(repository, tuple(remotes), get_cache_directory() / "blobs" / name)


def list_promisor_remotes(repository: Repository) -> list[str]:
    """Return the names of the remotes from which git would fetch a missing object."""
    try:
        output = repository.run_git("config", "--bool", "--get-regexp", r"^remote\..*\.promisor$")
    except GitError:  # git exits with status 1 if no key matches.
        output = b""
    remotes = re.findall(r"(?m)^remote\.(.+)\.promisor true$", os.fsdecode(output))
    # A clone that was made with git 2.23 or earlier names its remote only in this key.
    remotes += repository.read_config_values(r"^extensions\.partialclone$")
    return list(dict.fromkeys(remotes))


def _read_remote_url(repository: Repository, remote: str) -> str:
    """Return the URL of `remote` after git's rewriting rules. It can contain credentials."""
    return os.fsdecode(repository.run_git("ls-remote", "--get-url", "--", remote)).rstrip("\n")
