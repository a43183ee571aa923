"""Resolve a path argument of `explain` to a ranked file and a line range, or say why it fails."""

import os
import posixpath
import re
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from dormant.analysis.path_filter import format_path_hint
from dormant.common.errors import DormantError, format_option
from dormant.common.text import abbreviate_id, format_count
from dormant.git.objects import FETCH_BLOBS_HINT
from dormant.git.repository import Repository
from dormant.history.contents import MISSING_BLOB_REASON, TOO_LARGE_REASON, classify_files
from dormant.history.history import History
from dormant.history.revisions import FileRevision

MIN_PATH_SIMILARITY = 0.85  # For a suggestion, as a ratio of `difflib`.
MIN_FILE_NAME_SIMILARITY = 0.7

# NAME:LINE or NAME:FIRST-LAST. The column and the final colon that compilers print are ignored.
_NAME_WITH_LINES = re.compile(r"(?P<name>.+?):(?P<first>\d{1,9})(?:-(?P<last>\d{1,9})|:\d+)?:?")
_HINTS_BY_EXCLUSION_REASON = {
    "excluded": "Remove its pattern from `exclude=`, or from `exclude` in dormant.toml.",
    "other language": "Add its language to `languages` in dormant.toml, or omit `preset=`.",
    "in Git LFS": "Git stores only a pointer to the file, so its content has no history.",
    "encrypted": "Only unencrypted text can be ranked.",
    "binary": "Only text can be ranked.",
    TOO_LARGE_REASON: "Only smaller files can be ranked.",
    MISSING_BLOB_REASON: f"The clone is partial. {FETCH_BLOBS_HINT}",
}


class Target(NamedTuple):
    """A selected file of the head commit, and optionally some of its lines."""

    revision: FileRevision
    line_range: range | None  # Lines count from 1.


def resolve_target(history: History, path: Path) -> Target:
    """Return what `path` refers to. It is an error if that is not a ranked file or its lines."""
    path, line_range = _split_line_range(history, path)
    revision = _find_revision(history, path)
    if reason := classify_files(history, [revision])[revision].exclusion_reason:
        default_hint = f"To rank it anyway, pass {format_option('add', f'/{revision.path}')}."
        hint = _HINTS_BY_EXCLUSION_REASON.get(reason, default_hint)
        raise DormantError(
            f"{revision.path} is excluded from the ranking ({reason}). {hint}",
            code="nothing-selected",
            about=revision.path,
        )
    if line_range is not None:
        [(_, blame)] = history.load_blame_tracker().iter_blame([revision])
        line_count = len(blame)
        if not (line_range and 1 <= line_range[0] <= line_count):
            raise DormantError(
                f"{revision.path} has {format_count(line_count, 'line')} at"
                f" {abbreviate_id(history.head_id)}. Pass one of its line numbers, or an ascending"
                " range such as 1-20.",
                code="not-found",
                about=revision.path,
            )
    return Target(revision, line_range)


def _split_line_range(history: History, path: Path) -> tuple[Path, range | None]:
    """Split off a suffix such as `:10-20`, unless it is part of a committed file's name."""
    if not (match := _NAME_WITH_LINES.fullmatch(path.name)):
        return path, None
    candidates = history.objects.repository.list_path_candidates(path)
    if any(entry.path in candidates for entry in history.get_head_entries()):
        return path, None
    first_line, last_line = int(match["first"]), int(match["last"] or match["first"])
    return path.with_name(match["name"]), range(first_line, last_line + 1)


def _find_revision(history: History, path: Path) -> FileRevision:
    """Return the head commit's file at the first candidate of `path` that exists."""
    repository = history.objects.repository
    head_tree = history.load_tree(history.get_head_release())
    revisions_by_path = {revision.path: revision for revision in head_tree}
    candidates = repository.list_path_candidates(path)
    if not candidates:
        raise DormantError(
            f"{path} is outside {repository.name}. Pass its path from the repository's root, or"
            " name its repository with `repo=`.",
            code="not-found",
            about=path,
        )
    for candidate in candidates:
        if candidate in revisions_by_path:
            return revisions_by_path[candidate]
        if is_in_work_tree(repository, candidate):
            # The user means this file, and not a committed file of that name in another directory.
            raise _create_not_found_error(history, revisions_by_path, [candidate])
    raise _create_not_found_error(history, revisions_by_path, candidates)


def _create_not_found_error(
    history: History, revisions_by_path: dict[str, FileRevision], candidates: list[str]
) -> DormantError:
    """Return the error that best explains why none of `candidates` is a file of the head commit."""
    for path in candidates:
        if message := _describe_known_path(history, revisions_by_path, path):
            return DormantError(message, code="not-found", about=path)

    repository = history.objects.repository
    # The shortest candidate is the path as the user typed it, with no directory prepended.
    path = min(reversed(candidates), key=len)
    location = f"{repository.name} at {abbreviate_id(history.head_id)}"
    similar_path = _find_similar_path(candidates, list(revisions_by_path))
    # On a case-insensitive file system, a path in the wrong case exists but is not a new file.
    differs_only_in_case = similar_path and similar_path.lower() == path.lower()
    if not differs_only_in_case and is_in_work_tree(repository, path):
        message = f"{path} is not in {location}. Commit it first, or choose a later `rev=`."
    else:
        message = f"There is no {path} in {location}. {format_path_hint(similar_path)}"
    return DormantError(message, code="not-found", about=path)


def _describe_known_path(
    history: History, revisions_by_path: dict[str, FileRevision], path: str
) -> str | None:
    """Return an error message if `path` is a directory, a special entry or a former file."""
    if path == "." or any(file_path.startswith(f"{path}/") for file_path in revisions_by_path):
        return f"{path} is a directory. Pass one file; `dormant scan` lists the ranked files."
    if any(entry.path == path for entry in history.get_head_entries()):
        return f"{path} is a symbolic link or a submodule. Pass the file that it refers to."
    for revision in reversed(revisions_by_path.values()):
        if path in revision.file.paths:
            return f"{path} was renamed. {format_path_hint(revision.path)}"
    for revision in reversed(history.load_revisions().revisions):
        if revision.path == path and revision.blob:
            return (
                f"{path} was deleted, or is on another branch. To explain its last revision, pass"
                f" {format_option('rev', abbreviate_id(revision.commit.id))}."
            )
    return None


def _find_similar_path(candidates: list[str], paths: list[str]) -> str | None:
    """Return the one of `paths` that the user most likely meant, ignoring case.

    A path that ends in the user's text is preferred, then a similar path, and then a path with a
    similar file name. Shorter paths win ties.
    """
    paths_by_lowercase = {path.lower(): path for path in sorted(paths, key=len, reverse=True)}
    queries = [candidate.lower().replace("\\", "/") for candidate in candidates]
    for lowercase_path, path in reversed(paths_by_lowercase.items()):
        if f"/{lowercase_path}".endswith(f"/{queries[-1]}"):
            return path
    for query in queries:
        if matches := get_close_matches(query, paths_by_lowercase, 1, MIN_PATH_SIMILARITY):
            return paths_by_lowercase[matches[0]]
    paths_by_name = {
        posixpath.basename(lowercase_path): path
        for lowercase_path, path in paths_by_lowercase.items()
    }
    file_name = posixpath.basename(queries[0])
    matches = get_close_matches(file_name, paths_by_name, 1, MIN_FILE_NAME_SIMILARITY)
    return paths_by_name[matches[0]] if matches else None


def is_in_work_tree(repository: Repository, path: str) -> bool:
    """Return whether `path`, which is relative to the repository's root, exists on disk."""
    return repository.work_tree is not None and os.path.lexists(repository.work_tree / path)
