"""How much of a truncated history precedes a prediction. A complete history has no span."""

from typing import NamedTuple

from dormant.common.dates import SECONDS_PER_YEAR, Timestamp, to_datetime
from dormant.history.history import History


class HistorySpan(NamedTuple):
    """The period from the boundary of a truncated history to the commit that is predicted."""

    start_date: Timestamp
    end_date: Timestamp

    @property
    def years(self) -> float:
        """Return the length of the period in years."""
        return max(self.end_date - self.start_date, 0) / SECONDS_PER_YEAR

    def compute_missing_weight(self, half_life_years: float) -> float:
        """Return the fraction of an exponentially decaying weight that lies before the period."""
        return float(0.5 ** (self.years / half_life_years))


def get_history_span(history: History, end_date: Timestamp) -> HistorySpan | None:
    """Return the span of `history` up to `end_date`, or None if `history` is complete."""
    return HistorySpan(history.get_start_date(), end_date) if history.get_window() else None


def format_since(span: HistorySpan | None) -> str:
    """Return the suffix that limits a count to `span`, such as " since 2021-03-04", or ""."""
    return f" since {to_datetime(span.start_date):%Y-%m-%d}" if span else ""


def format_recent_period(span: HistorySpan | None, years: float, phrase: str) -> str:
    """Return `phrase`, which names the last `years`, or the start of `span` if that is later."""
    return format_since(span).lstrip() if span and span.years < years else phrase
