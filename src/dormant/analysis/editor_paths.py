"""Convert the paths of a plan's passages to those that an editor can open."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dormant.analysis.batch.runner import RepositoryBatch
from dormant.analysis.plan.result import Passage
from dormant.common.files import StrPath
from dormant.common.urls import is_git_url
from dormant.git.repository import open_repository


def make_paths_relative(passages: Sequence[Passage], repos: str | list[StrPath]) -> list[Passage]:
    """Make the paths relative to the current directory, where an editor resolves them.

    A path is unchanged if its repository has no work tree, or if the only repository does not
    contain the current directory.
    """
    work_trees: dict[str | None, Path | None]
    if isinstance(repos, list):
        sources = RepositoryBatch(repos, {}).sources
        names = {passage.repository for passage in passages}
        work_trees = {name: _find_work_tree(sources[name].address) for name in names if name}
    else:
        work_tree = _find_work_tree(repos)
        is_inside = work_tree is not None and Path.cwd().is_relative_to(work_tree)
        work_trees = {None: work_tree if is_inside else None}

    relative_passages = []
    for passage in passages:
        work_tree = work_trees[passage.repository]
        path = os.path.relpath(work_tree / passage.path) if work_tree else passage.qualified_path
        relative_passages.append(replace(passage, path=path))
    return relative_passages


def _find_work_tree(address: str) -> Path | None:
    return None if is_git_url(address) else open_repository(address).work_tree
