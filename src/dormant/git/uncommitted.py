"""Read the index and the work tree, without writing to them or running the user's programs.

git reads both through a temporary repository that has a copy of the index. No filter, file system
monitor or hook is configured there.
"""

import logging
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from dormant.common.errors import DormantError
from dormant.git.objects import ObjectStore, PathChange
from dormant.git.process import decode_output, encode_path, get_git_version
from dormant.git.repository import Repository

log = logging.getLogger(__name__)

# These keys determine which files git lists, and cannot name a program to run.
_INHERITED_CONFIG_KEYS = (
    *("core.excludesfile", "core.attributesfile", "core.ignorecase", "core.precomposeunicode"),
    *("core.filemode", "core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse"),
)
_MIN_SPARSE_OPTION_VERSION = (2, 35)  # The first version of git that has `ls-files --sparse`.
_MAX_PATHS_PER_COMMAND = 200  # The operating system limits the length of a command line.


class _WorkTreeReader(Struct, frozen=True):
    """Runs git on the user's work tree, from a temporary repository with a copy of the index."""

    root: Path
    user_config: Mapping[str, str]
    temporary_objects: ObjectStore
    temporary_directory: Path

    def list_files(self, *args: str | bytes) -> list[str]:
        """Return the records that `git ls-files` prints with `args`."""
        # To expand a sparse index, git would write its trees. That would update the modification
        # time of the user's copies of those objects.
        if "index.sparse" in self.user_config and get_git_version() >= _MIN_SPARSE_OPTION_VERSION:
            args = ("--sparse", *args)
        return self._run_git("ls-files", "-z", *args)

    def find_filtered_paths(self, paths: Sequence[str]) -> set[str]:
        """Return those of `paths` that a clean filter converts before git stores them."""
        filtered_paths = set()
        for start in range(0, len(paths), _MAX_PATHS_PER_COMMAND):
            batch = map(encode_path, paths[start : start + _MAX_PATHS_PER_COMMAND])
            # An index file that does not exist keeps git from expanding a sparse index.
            fields = self._run_git("check-attr", "-z", "filter", "--", *batch, index_name="none")
            for path, driver in zip(fields[::3], fields[2::3], strict=True):
                command_keys = f"filter.{driver}.clean", f"filter.{driver}.process"
                if any(map(self.user_config.get, command_keys)):
                    filtered_paths.add(path)
        return filtered_paths

    def read_file(self, path: str, max_bytes: int) -> bytes | None:
        """Return the first `max_bytes` of the file, or None if `path` is not a regular file."""
        file_path = self.root / os.fsdecode(encode_path(path))
        if file_path.is_symlink() or not file_path.is_file():
            return None
        if not max_bytes:
            return b""
        with file_path.open("rb") as stream:
            return stream.read(max_bytes)

    def _run_git(self, *args: str | bytes, index_name: str = "index") -> list[str]:
        """Return the NUL-terminated fields of git's output."""
        config_options: list[str] = []
        for key in _INHERITED_CONFIG_KEYS:
            if key in self.user_config:
                config_options += "-c", f"{key}={self.user_config[key]}"
        output = self.temporary_objects.run_git(
            *("-C", bytes(self.root), *config_options, *args),
            GIT_WORK_TREE=str(self.root),
            GIT_INDEX_FILE=f"{self.temporary_directory}/{index_name}",
        )
        return decode_output(output).split("\0")[:-1]


def read_uncommitted_changes(
    objects: ObjectStore,
    head_id: str,
    *,
    staged: bool,
    is_selected: Callable[[str], bool],
    max_file_bytes: int,
) -> list[PathChange]:
    """Return the changes from the commit `head_id` to the work tree, sorted by path.

    If `staged` is true, return the changes to the index instead. The new blobs can be read from
    `objects`, and are added to its `uncommitted_ids`. A work tree file is truncated to
    `max_file_bytes`. An untracked file is read as empty unless `is_selected(path)` is true.
    """
    with _open_work_tree(objects.repository) as reader:
        head_blobs = _list_file_blobs(objects, head_id)
        index_blobs = _read_index_blobs(objects, reader)
        new_blobs: dict[str, str | None] = dict(index_blobs)
        if not staged:
            contents = _read_dirty_files(reader, index_blobs, is_selected, max_file_bytes)
            contents = _normalize_line_endings(objects, contents, head_blobs | index_blobs)
            for path, content in contents.items():
                new_blobs[path] = None if content is None else objects.write_object("blob", content)
    changes = [
        PathChange(path, head_blobs.get(path), new_blobs.get(path))
        for path in sorted(head_blobs.keys() | new_blobs.keys())
        if head_blobs.get(path) != new_blobs.get(path)
    ]
    objects.uncommitted_ids.update(change.new_blob for change in changes if change.new_blob)
    return changes


def is_tracked(repository: Repository, path: str) -> bool:
    """Return whether the index has an entry for `path`."""
    with _open_work_tree(repository) as reader:
        return bool(reader.list_files("--", encode_path(path)))


def is_branch_unborn(repository: Repository) -> bool:
    """Return whether the checked-out branch has no commit. Raise for a bare repository."""
    _require_work_tree(repository)
    return not repository.run_git("rev-list", "-1", "--ignore-missing", "HEAD", "--")


def _require_work_tree(repository: Repository) -> Path:
    """Return the root of the work tree, or raise `DormantError` if the repository is bare."""
    if repository.work_tree is None:
        raise DormantError(
            f"The repository {repository.name} has no work tree, so it has no uncommitted work."
            " Pass a range, such as main..topic.",
            code="no-repository",
        )
    return repository.work_tree


def _read_user_config(repository: Repository) -> dict[str, str]:
    """Return the effective git configuration. A key without a value is true, and maps to "1"."""
    config = {}
    for entry in decode_output(repository.run_git("config", "-z", "--list")).split("\0"):
        key, separator, value = entry.partition("\n")
        config[key] = value if separator else "1"
    return config


@contextmanager
def _open_work_tree(repository: Repository) -> Iterator[_WorkTreeReader]:
    """Yield a reader for the work tree. Its temporary repository is deleted on exit."""
    root = _require_work_tree(repository)
    user_config = _read_user_config(repository)
    source_paths = _list_index_state_files(repository)
    temporary_objects = ObjectStore(repository)
    with temporary_objects.open_temporary_repository() as directory:
        (directory / "info").mkdir()
        for name, source_path in source_paths.items():
            if source_path.is_file():
                # git compares the files' modification times with that of the index, which `copy2`
                # preserves.
                shutil.copy2(source_path, directory / name)
        yield _WorkTreeReader(root, user_config, temporary_objects, directory)


def _list_index_state_files(repository: Repository) -> dict[str, Path]:
    """Return the index and the files that affect it, by their path within a git directory."""
    worktree_git_dir = repository.get_worktree_git_dir()
    # `git commit -a` gives its hooks a temporary index, which has the content to be committed.
    hook_index = Path(os.environ.get("GIT_INDEX_FILE", "")).resolve()
    has_hook_index = hook_index.parent == worktree_git_dir and hook_index.is_file()
    return {
        **{path.name: path for path in worktree_git_dir.glob("sharedindex.*")},
        "index": hook_index if has_hook_index else worktree_git_dir / "index",
        "info/exclude": repository.git_dir / "info/exclude",
        "info/attributes": repository.git_dir / "info/attributes",
        "info/sparse-checkout": worktree_git_dir / "info/sparse-checkout",
    }


def _read_index_blobs(objects: ObjectStore, reader: _WorkTreeReader) -> dict[str, str]:
    """Return the blob id of each regular file in the index. A conflict has that of HEAD."""
    blobs_by_path: dict[str, str] = {}
    for record in reader.list_files("--stage"):
        metadata, _, path = record.partition("\t")
        mode, object_id, stage = metadata.split()
        if path.endswith("/"):  # A sparse index has one entry for a whole directory.
            for relative_path, blob in _list_file_blobs(objects, object_id).items():
                blobs_by_path[path + relative_path] = blob
        elif mode.startswith("100") and stage in ("0", "2"):  # Merged, or HEAD's side.
            blobs_by_path[path] = object_id
    return blobs_by_path


def _list_file_blobs(objects: ObjectStore, tree_ish: str) -> dict[str, str]:
    """Return the blob id of each regular file in a commit or tree, by path."""
    entries = objects.list_tree_entries(tree_ish)
    return {entry.path: entry.id for entry in entries if entry.mode.startswith("100")}


def _read_dirty_files(
    reader: _WorkTreeReader,
    index_blobs: Mapping[str, str],
    is_selected: Callable[[str], bool],
    max_file_bytes: int,
) -> dict[str, bytes | None]:
    """Return the content of each file that differs from the index, or None if it is deleted.

    A file with a clean filter is omitted, because only the user's program could convert it.
    """
    dirty_paths = reader.list_files("--modified", "--others", "--exclude-standard")
    filtered_paths = reader.find_filtered_paths(
        [path for path in dirty_paths if path in index_blobs]
    )
    contents = {
        path: reader.read_file(
            path, max_file_bytes if path in index_blobs or is_selected(path) else 0
        )
        for path in dirty_paths
    }
    for path in filter(is_selected, sorted(filtered_paths)):
        if contents[path] is not None:
            log.warning(
                "%s passes through a git filter, so its unstaged edits are not reviewed. Stage the"
                " file to include them.",
                path,
            )
    return {
        path: content
        for path, content in contents.items()
        if content is None or path not in filtered_paths
    }


def _normalize_line_endings(
    objects: ObjectStore, contents: dict[str, bytes | None], stored_blobs: Mapping[str, str]
) -> dict[str, bytes | None]:
    """Convert CRLF to LF in each text file, unless its version in `stored_blobs` contains CRLF.

    This approximates what git would store, whatever `core.autocrlf` and the `eol` attribute are.
    """
    crlf_contents = {
        path: content
        for path, content in contents.items()
        if content and b"\r\n" in content and b"\0" not in content
    }
    stored_paths = [path for path in crlf_contents if path in stored_blobs]
    stored_texts = objects.read_blobs([stored_blobs[path] for path in stored_paths])
    stored_contents = dict(zip(stored_paths, stored_texts, strict=True))
    return contents | {
        path: content.replace(b"\r\n", b"\n")
        for path, content in crlf_contents.items()
        if b"\r\n" not in (stored_contents.get(path) or b"")
    }
