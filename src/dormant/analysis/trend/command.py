"""Run `trend` on one repository, with the result cache."""

from dataclasses import dataclass, field, replace
from functools import partial

from dormant.analysis.trend.releases import Trend, measure_trend
from dormant.analysis.workspace import RepositorySource, open_history
from dormant.common.errors import DormantError
from dormant.config.options import RepositoryOptions
from dormant.history.history import History
from dormant.history.notes import list_history_notes
from dormant.labels.ledger import build_ledger


@dataclass(frozen=True, kw_only=True)
class TrendRequest:
    """The options of `trend`."""

    options: RepositoryOptions = field(default_factory=RepositoryOptions)


def run_trend(repo: RepositorySource, request: TrendRequest) -> Trend:
    """Return the trend with its notes. It is an error if no known bug has reached a release."""
    with open_history(repo, request.options) as history:
        trend = history.get_cached_result(Trend, (), partial(_compute_trend, history))
        # The cached result can come from a work tree or a clone with another name.
        return replace(trend, repository=history.objects.repository.name)


def _compute_trend(history: History) -> Trend:
    ledger = build_ledger(history)
    trend = measure_trend(history, ledger)
    if trend is None:
        raise DormantError(
            f"No bug is known to have reached a release of {history.objects.repository.name}, so"
            " there is no trend. Run `dormant files` and `dormant fixes` to see why, or name a"
            " tracker with `bugs=`.",
            code="too-little-data",
        )
    return replace(trend, notes=(*list_history_notes(history), *ledger.statistics.format_notes()))
