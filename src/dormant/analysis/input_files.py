"""Read the files that configure a run, so that a change under review cannot edit them."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dormant.common.errors import DormantError
from dormant.common.memoize import memoize
from dormant.common.temporary import create_temporary_directory
from dormant.common.text import abbreviate_id
from dormant.git.objects import FETCH_BLOBS_HINT, ObjectStore
from dormant.git.process import decode_output

log = logging.getLogger(__name__)

MAX_SYMLINKS = 40  # in one path, as on Linux
_SYMLINK_MODE = "120000"


class _ResolutionStep(NamedTuple):
    """One step in following the symlinks of a path."""

    entry: Path  # A symlink or, in the last step, the file itself.
    full_path: Path  # `entry`, followed by the components that are not yet resolved.


class InputFiles:
    """Files on disk, except that one which the change edits is read from the commit `base`.

    `is_edited` takes a path in the repository, and is None if no change is under review.
    Temporary copies are deleted when `resources` closes.
    """

    def __init__(
        self,
        objects: ObjectStore,
        base: str,
        is_edited: Callable[[str], bool] | None,
        resources: ExitStack,
    ) -> None:
        self.work_tree = objects.repository.work_tree
        self._objects = objects
        self._base = base
        self._is_edited = is_edited
        self._resources = resources

    def find_root_file(self, name: str) -> Path | None:
        """Return the path of the top-level file `name` in any letter case, or None if bare."""
        if not self.work_tree:
            return None
        # A change may delete the base's file, or add another one in a different letter case.
        base_names = self._list_base_root_names() if self._is_edited else []
        variants = [other for other in base_names if other.lower() == name] or [
            path.name for path in self.work_tree.iterdir() if path.name.lower() == name
        ]
        return self.work_tree / (name if name in variants else min(variants, default=name))

    def get_edited_name(self, path: Path) -> str | None:
        """Return the repository path of `path` if the change edits it or a symlink to it."""
        return find_edited_name(path, self.work_tree, self._is_edited) if self._is_edited else None

    def read_file(self, path: Path | None, default_name: str) -> tuple[bytes, str]:
        """Return the content of `path`, empty if it is missing, and its name for messages.

        If `path` is None, read `default_name` from the commit.
        """
        if path is None:
            return self._read_committed(default_name) or b"", default_name
        if name := self.get_edited_name(path):
            _log_edit(name)
            return self._read_committed(name) or b"", name
        return path.read_bytes() if path.is_file() else b"", str(path)

    def get_base_path(self, path: str | os.PathLike[str]) -> str | None:
        """Return `path`, or a copy of the base's version if edited. None if the base lacks it."""
        from dormant.trackers.address import is_remote_source

        source = os.fspath(path)
        if is_remote_source(source) or not (
            name := self.get_edited_name(Path(source).expanduser())
        ):
            return source
        _log_edit(name)
        if (content := self._read_committed(name)) is None:
            return None
        copy = self._resources.enter_context(create_temporary_directory()) / Path(name).name
        copy.write_bytes(content)
        return str(copy)

    @memoize
    def _list_base_root_names(self) -> list[str]:
        return decode_output(
            self._objects.run_git("ls-tree", "--name-only", "-z", self._base)
        ).split("\0")

    def _read_committed(self, name: str) -> bytes | None:
        if self._objects.blob_store:
            self._fetch_committed(name)
        object_name = f"{self._base}:{name}"
        output = self._objects.run_git(
            "cat-file", "--batch=%(objecttype)", "--follow-symlinks", stdin=[object_name]
        )
        object_type, _, content = output.partition(b"\n")
        may_lack_blob = object_type.endswith(b" missing") and self._objects.list_promisor_packs()
        if may_lack_blob and self._objects.find_blob_id(object_name):
            raise DormantError(
                f"{self._objects.repository.name} is a blobless clone, and lacks the file {name} of"
                f" the commit {abbreviate_id(self._base)}. {FETCH_BLOBS_HINT}",
                code="incomplete-clone",
            )
        return content[:-1] if object_type == b"blob" else None

    def _fetch_committed(self, name: str) -> None:
        """Fetch the base's file `name` or, if it is behind a symlink, every possible target."""
        entries = self._objects.list_tree_entries(self._base)
        links = [entry for entry in entries if entry.mode == _SYMLINK_MODE]
        file_names = {PurePosixPath(name).name}
        if any(PurePosixPath(name).is_relative_to(link.path) for link in links):
            targets = self._objects.read_blobs([link.id for link in links])
            file_names |= {PurePosixPath(decode_output(target or b"")).name for target in targets}
        self._objects.fetch_missing_blobs(
            entry.id
            for entry in entries
            if entry.mode.startswith("100") and entry.path.rpartition("/")[2] in file_names
        )


def find_edited_name(
    path: Path, work_tree: Path | None, is_edited: Callable[[str], bool]
) -> str | None:
    """Return the name of `path` in `work_tree`, if it or a symlink that leads to it `is_edited`."""
    if work_tree is None:
        return None
    steps = [step for step in _resolve_stepwise(path) if step.entry.is_relative_to(work_tree)]
    if any(is_edited(entry.relative_to(work_tree).as_posix()) for entry, _ in steps):
        return steps[0].full_path.relative_to(work_tree).as_posix()
    return None


def _resolve_stepwise(path: Path) -> Iterator[_ResolutionStep]:
    """Yield a step for each symlink that resolving `path` follows, and one for the file."""
    path = path.absolute()
    for _ in range(MAX_SYMLINKS):
        link = next((part for part in (*reversed(path.parents), path) if part.is_symlink()), None)
        if link is None:
            yield _ResolutionStep(path.resolve(), path.resolve())
            return
        remainder = path.relative_to(link)
        link = link.parent.resolve() / link.name
        yield _ResolutionStep(link, link / remainder)
        path = link.parent / link.readlink() / remainder


def _log_edit(name: str) -> None:
    log.info("The change edits %s. The base's version applies until the change is merged.", name)
