"""Run `explain` on some files, with the result cache."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dormant.analysis.explain.explanation import Explanation, explain_file
from dormant.analysis.explain.file_history import FileHistoryReader
from dormant.analysis.explain.targets import is_in_work_tree, resolve_target
from dormant.analysis.ranking_cache import RankingCache
from dormant.analysis.workspace import RepositorySource, open_history
from dormant.common.files import StrPath
from dormant.config.options import RepositoryOptions, validate_positive_integer
from dormant.git.repository import Repository
from dormant.history.history import History
from dormant.history.shallow import describe_missing_history, warn_about_short_history
from dormant.history.untruncated import get_untruncated_history

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ExplainRequest:
    """The files to explain, and the options."""

    paths: Sequence[StrPath]  # Each may end in `:LINE` or `:FIRST-LAST`.
    top: int | None = None  # The maximum number of passages, and of units, for each file.
    options: RepositoryOptions = field(default_factory=RepositoryOptions)

    def __post_init__(self) -> None:
        validate_positive_integer("top", self.top)


def run_explain(repo: RepositorySource | None, request: ExplainRequest) -> list[Explanation]:
    """Return one explanation for each path. By default, `repo` is that of the first path."""
    # `Path.expanduser` would raise an error for a file name such as ~old.py.
    paths = [Path(os.path.expanduser(path)) for path in request.paths]  # noqa: PTH111
    if repo is None:
        repo = paths[0].parent if paths and paths[0].parent.is_dir() else "."
    with open_history(repo, request.options, exclude_future_tags=True, recent=True) as history:

        def explain_paths() -> list[Explanation]:
            targets = [resolve_target(history, path) for path in paths]
            context = RankingCache(history).load_context()
            files_by_revision = {file.revision: file for file in context.rank_files()}
            reader = FileHistoryReader(context, [revision for revision, _ in targets])
            return [
                explain_file(context, reader, files_by_revision[revision], line_range, request.top)
                for revision, line_range in targets
            ]

        path_keys = [_compute_path_key(history.objects.repository, path) for path in paths]
        explanations = history.get_cached_result(
            list[Explanation], (path_keys, request.top), explain_paths
        )
        # An explanation has no notes, and its list of past bugs needs the complete history.
        full_history = get_untruncated_history(history, History)
        is_warned = warn_about_short_history(full_history)
        if not is_warned and (note := describe_missing_history(full_history)):
            log.info("%s", note)
        return explanations


def _compute_path_key(repository: Repository, path: Path) -> list[tuple[str, bool]]:
    """Return the part of the cache key that identifies the file that `path` refers to.

    That depends on the current directory, and on which of the path's candidates exist on disk.
    """
    return [
        (candidate, is_in_work_tree(repository, candidate))
        for candidate in repository.list_path_candidates(path)
    ]
