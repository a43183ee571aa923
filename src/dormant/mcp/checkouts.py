"""The worktrees of the served repository, which are the only directories that a tool reads."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Unpack

from dormant.api.project import Project
from dormant.common.errors import DormantError
from dormant.common.text import format_list
from dormant.config.options import RepositoryOptions
from dormant.git.repository import open_repository

MAX_OPEN_WORKTREES = 3  # besides the served one; each keeps its histories in memory


class Checkouts:
    """Opens one `Project` for each worktree of `repo`, all with the same `options`."""

    def __init__(self, repo: str, **options: Unpack[RepositoryOptions]) -> None:
        self._served_project = Project(repo, **options)
        self._open_project = lru_cache(MAX_OPEN_WORKTREES)(lambda path: Project(path, **options))
        # Worktrees share a client's configuration, which names the main one. The working
        # directory then tells in which of them the agent was started.
        self._default_worktree = None
        repository = self._served_project.get_repository()
        if repository.get_worktree_git_dir() == repository.git_dir:
            with suppress(OSError):
                self._default_worktree = self._find_worktree(Path.cwd())

    def get_project(self, checkout: str | None = None, paths: Iterable[str] = ()) -> Project:
        """Return the project of the worktree that contains the directory `checkout`.

        Without `checkout`, the first absolute path of `paths` in a worktree selects it.
        """
        if checkout:
            worktree: Path | None = self._require_worktree(checkout)
        else:
            worktrees = (self._find_worktree(Path(path)) for path in paths)
            worktree = next(filter(None, worktrees), self._default_worktree)
        if worktree in (None, self._served_project.get_repository().work_tree):
            return self._served_project
        return self._open_project(self._require_worktree(str(worktree)))

    def list_worktrees(self) -> list[Path]:
        """Return the root directories of the worktrees that exist."""
        return self._served_project.get_repository().list_worktrees()

    def _require_worktree(self, checkout: str) -> Path:
        repository = self._served_project.get_repository()
        directory = (repository.work_tree or repository.git_dir) / checkout
        # Unlike Path.is_dir, this returns False for a name that is too long.
        worktree = self._find_worktree(directory) if os.path.isdir(directory) else None  # noqa: PTH112
        if worktree:
            with suppress(DormantError):
                # It may be a nested repository, or another clone at a removed worktree's path.
                located = open_repository(directory)
                if (located.git_dir, located.work_tree) == (repository.git_dir, worktree):
                    return worktree
        choices = [str(path) for path in self.list_worktrees()]
        hint = f"Its worktrees are {format_list(choices, 10)}." if choices else "It has none."
        raise DormantError(
            f"`checkout=` must be a worktree of {repository.name}, got '{checkout}'. {hint}",
            code="no-repository",
            about=checkout,
        )

    def _find_worktree(self, path: Path) -> Path | None:
        """Return the innermost worktree that contains `path`, if that is an absolute path."""
        if not path.is_absolute():
            return None
        real_path = Path(os.path.realpath(path))
        return max(filter(real_path.is_relative_to, self.list_worktrees()), default=None)
