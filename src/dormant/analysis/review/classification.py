"""Decide which files of a change are reviewed.

The decision depends on the base, so that a change cannot exempt its own files from the gate.
"""

import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from dormant.analysis.review.renames import find_renames
from dormant.common.memoize import memoize
from dormant.common.text import format_list
from dormant.git.objects import PathChange
from dormant.history.contents import MISSING_BLOB_REASON, TOO_LARGE_REASON, classify_files
from dormant.history.history import History
from dormant.history.revisions import RevisionDraft, TrackedFile
from dormant.languages.definitions.ansible import ANSIBLE
from dormant.languages.registry import get_language

MAX_CLASSIFIED_BYTES = 100_000_000  # A larger file is classified by its path alone.
_NOT_LOADED_REASONS = (TOO_LARGE_REASON, MISSING_BLOB_REASON)
_UNREADABLE_REASONS = (*_NOT_LOADED_REASONS, "in Git LFS", "encrypted")
# The exclusions that a new source file can claim through its own content.
_SELF_DECLARED_REASONS = ("generated", "binary", "in Git LFS", TOO_LARGE_REASON)


class FileBlob(NamedTuple):
    """A path with the id of its content."""

    path: str
    blob: str


class SelectedFile(NamedTuple):
    """A changed file that the review reads."""

    old_path: str  # equal to `path` unless the file is renamed
    path: str
    blob: str | None  # the new content; None if the file is deleted


class ChangeClassification(Struct, frozen=True, dict=True):
    """The files of a change, divided into selected and excluded ones."""

    changes: Sequence[PathChange]  # all files; a rename is one deletion and one addition
    selected_files: list[SelectedFile]
    exclusion_reasons: dict[str, str]  # by path, why a file is not reviewed
    unreadable_reasons: dict[str, str]  # the entries of `exclusion_reasons` that are source code

    @cached_property
    def paths(self) -> set[str]:
        """Every path that the change adds, edits or deletes."""
        return {change.path for change in self.changes}

    @property
    def exclusion_counts(self) -> dict[str, int]:
        """The number of excluded files for each reason, in descending order."""
        return dict(Counter(self.exclusion_reasons.values()).most_common())


def classify_changes(history: History, changes: Sequence[PathChange]) -> ChangeClassification:
    """Split `changes` into reviewed, excluded and unreadable files, without reading a commit.

    A file that is source code at the base stays so, whatever its new path and content are.
    """
    old_paths = find_renames(history, changes)
    old_files = {path: FileBlob(path, blob) for path, blob, _ in changes if blob}
    new_files = {path: FileBlob(path, blob) for path, _, blob in changes if blob}
    classifier = _Classifier(history)
    classifier.load_reasons([*old_files.values(), *new_files.values()])
    classifier.load_reasons(FileBlob(old_paths[path], new_files[path].blob) for path in old_paths)

    classification = ChangeClassification(changes, [], {}, {})
    renamed_paths = set(old_paths.values())
    for path, _, new_blob in changes:
        if path in renamed_paths:
            continue
        old_path = old_paths.get(path, path)
        if new_blob is None:
            reason, is_source = classifier.get_reason(old_files[path]), False
        else:
            reason, is_source = classifier.classify(old_files.get(old_path), new_files[path])
        if reason is None:
            classification.selected_files.append(SelectedFile(old_path, path, new_blob))
        else:
            classification.exclusion_reasons[path] = reason
            if is_source:
                classification.unreadable_reasons[path] = reason
    return classification


def format_path_reasons(reasons: Mapping[str, str]) -> str:
    """Return a list such as "a.js (over 5 MB) and b.js (minified)"."""
    return format_list([f"{path} ({reason})" for path, reason in sorted(reasons.items())])


def create_draft(path: str, blob: str | None) -> RevisionDraft:
    """Return the draft of a file that has no history."""
    return RevisionDraft(TrackedFile.create_untracked(), path, blob, (), None)


class _Classifier:
    """Caches the exclusion reason of each `FileBlob`, and applies the rules of the base."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._reasons: dict[FileBlob, str | None] = {}

    def load_reasons(self, files: Iterable[FileBlob]) -> None:
        """Read the exclusion reasons of `files` in one batch."""
        drafts = {create_draft(*file): file for file in files if file not in self._reasons}
        for draft, content in classify_files(self._history, drafts).items():
            self._reasons[drafts[draft]] = content.exclusion_reason

    def get_reason(self, file: FileBlob) -> str | None:
        """Return why the selection excludes a loaded `file`, or None if it does not."""
        return self._reasons[file]

    def classify(self, old_file: FileBlob | None, new_file: FileBlob) -> tuple[str | None, bool]:
        """Return why `new_file` is not reviewed (None if it is), and whether it is source code."""
        reason = self._reasons[new_file]
        if old_file and self._is_source(old_file):
            old_reason = self._reasons[old_file]
            if old_file.blob == new_file.blob and old_reason:
                return old_reason, False
            # The new content is classified under the old path, so a move cannot exclude the file.
            reason = old_reason or self._reasons[FileBlob(old_file.path, new_file.blob)]
        elif reason in _NOT_LOADED_REASONS:
            is_source = self._is_source(new_file) or (
                not old_file and self._is_self_excluded(new_file)
            )
            return reason, is_source
        elif old_file or not self._is_self_excluded(new_file):
            return reason, reason is None
        # The file is source code, so it is skipped only if its content cannot be read.
        return (reason if reason in _UNREADABLE_REASONS else None), True

    def _is_source(self, file: FileBlob) -> bool:
        """Return whether the selection includes `file`, apart from its size or absence."""
        reason = self._reasons[file]
        if reason not in _NOT_LOADED_REASONS:
            return reason is None
        objects = self._history.objects
        if (
            reason == MISSING_BLOB_REASON
            or objects.read_sizes([file.blob])[file.blob] > MAX_CLASSIFIED_BYTES
        ):
            return _has_source_extension(file.path)
        [text] = objects.read_blobs([file.blob])
        selection = self._history.get_file_selection()
        return selection.get_content_exclusion(file.path, text or b"") is None

    def _is_self_excluded(self, file: FileBlob) -> bool:
        """Return whether only the content of a new source `file` excludes it, with no precedent.

        A precedent is a file of the same category that the base excludes for the same reason.
        """
        reason = self._reasons[file]
        if reason not in _SELF_DECLARED_REASONS or not _has_source_extension(file.path):
            return False
        return reason not in self._load_base_reasons(_get_category(file.path))

    @memoize
    def _load_base_reasons(self, category: tuple[str, str]) -> set[str | None]:
        """Return the distinct exclusion reasons of the base's files in `category`."""
        files = self._group_base_files().get(category, [])
        self.load_reasons(files)
        return {self._reasons[file] for file in files}

    @memoize
    def _group_base_files(self) -> dict[tuple[str, str], list[FileBlob]]:
        """Return the regular files of the base by category."""
        files: dict[tuple[str, str], list[FileBlob]] = {}
        for mode, blob, path in self._history.get_head_entries():
            if mode.startswith("100"):  # Symbolic links and submodules have other modes.
                files.setdefault(_get_category(path), []).append(FileBlob(path, blob))
        return files


def _get_category(path: str) -> tuple[str, str]:
    """Return the directory name and the extension, such as ("migrations", ".py")."""
    return posixpath.basename(posixpath.dirname(path)), posixpath.splitext(path)[1]


def _has_source_extension(path: str) -> bool:
    """Return whether `path` alone shows source code. A YAML file can be data or a lock file."""
    return get_language(posixpath.basename(path)) not in (None, ANSIBLE)
