"""Apply the option `under` to a result, and check the options that select files by pattern."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

from dormant.common.errors import DormantError
from dormant.config.options import RepositoryOptions
from dormant.git.repository import Repository
from dormant.history.history import History

log = logging.getLogger(__name__)


def filter_paths_under(
    repository: Repository, paths: Collection[str], under: Iterable[str]
) -> list[str]:
    """Return those of `paths` that are in any of the directories `under`, in their given order.

    An entry of `under` may also name one file. An entry that matches no path is an error.
    """
    matching_paths = {
        path for directory in under for path in _find_paths_in(repository, paths, directory)
    }
    return [path for path in paths if path in matching_paths]


def get_named_subdirectory(repository: Repository) -> str | None:
    """Return the subdirectory by which the repository was named, relative to its work tree.

    Return None for the work tree's root, and for the current directory, which is the default.
    """
    path, work_tree = repository.path.resolve(), repository.work_tree
    if work_tree is None or path == work_tree or path == Path.cwd():
        return None
    return path.relative_to(work_tree).as_posix()


def format_path_hint(similar_path: str | None) -> str:
    """Return the remedy for a path that was not found, which suggests `similar_path` if given."""
    if similar_path:
        return f"Did you mean '{similar_path}'?"
    return "`dormant scan` lists the ranked files."


def warn_about_unmatched_patterns(history: History, options: RepositoryOptions) -> None:
    """Log a warning for each file pattern that matches no file of the head commit.

    Nothing is checked unless `options` contains a pattern.
    """
    if not (options.get("include") or options.get("add") or options.get("exclude")):
        return
    selection = history.get_file_selection()
    if not options.get("include"):
        # These patterns can come from a preset, which the user cannot correct.
        selection = replace(selection, include=())
    paths = [entry.path for entry in history.get_head_entries()]
    for pattern in selection.find_unmatched_patterns(paths):
        is_anchored = "/" in pattern.rstrip("/")
        hint = " A pattern with a slash is relative to the repository root." if is_anchored else ""
        log.warning("'%s' matches no file.%s", pattern, hint)


def _find_paths_in(repository: Repository, paths: Collection[str], directory: str) -> list[str]:
    """Return the paths below the first interpretation of `directory` that has any."""
    for candidate in repository.list_path_candidates(Path(directory)):
        prefix = "" if candidate == "." else f"{candidate}/"
        if matching_paths := [path for path in paths if f"{path}/".startswith(prefix)]:
            return matching_paths
    directories = {str(parent) for path in paths for parent in PurePosixPath(path).parents}
    similar_directory = next(iter(get_close_matches(directory, directories, 1)), None)
    raise DormantError(
        f"There is no ranked file under {directory}. {format_path_hint(similar_directory)}",
        code="not-found",
        about=directory,
    )
