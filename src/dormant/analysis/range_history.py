"""Open a recent history that still contains every commit of a range."""

from collections.abc import Iterator
from contextlib import contextmanager

from dormant.analysis.workspace import RepositorySource, open_history, open_workspace
from dormant.common.dates import SECONDS_PER_YEAR
from dormant.config.options import RepositoryOptions
from dormant.git.shallow_ranges import require_complete_range
from dormant.history.history import History


@contextmanager
def open_range_history(
    repo: RepositorySource, options: RepositoryOptions, base: str | None, min_lead_years: float = 0
) -> Iterator[History]:
    """Yield the recent history for a result about the commits after the revision `base`, if any.

    All available history is read instead if the window does not begin with an ancestor of `base`
    that is at least `min_lead_years` older. It is an error if a shallow clone lacks a part of the
    range.
    """
    with (
        open_workspace(repo) as workspace,
        open_history(workspace, options, exclude_future_tags=True, recent=True) as history,
    ):
        if base is None:
            yield history
            return
        repository = history.objects.repository
        base_id = repository.resolve_commit(base)
        require_complete_range(repository, base_id, history.head_id)
        if _begins_before(history, base_id, min_lead_years):
            yield history
            return
        with open_history(
            workspace, options | {"history_years": "all"}, exclude_future_tags=True, recent=True
        ) as unlimited_history:
            yield unlimited_history


def _begins_before(history: History, base_id: str, min_lead_years: float) -> bool:
    if not (window := history.get_window()):
        return True
    objects = history.objects
    if not objects.repository.is_reachable_from([base_id], window.boundary_id):
        return False
    dates = [commit.date for commit in objects.read_commits({base_id, window.boundary_id})]
    return max(dates) - min(dates) >= min_lead_years * SECONDS_PER_YEAR
