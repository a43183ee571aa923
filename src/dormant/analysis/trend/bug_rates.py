"""A test of whether two periods of equal length differ in bugs per line written.

A bug counts if it was both introduced and fixed within one period. Under the null hypothesis, it
is equally likely to come from any line that was written early enough in its period for the bug's
dormancy to fit. That gives the expected fraction of the bugs in the later period, and a binomial
test. Bugs cluster in time, so the counts are first divided by their design effect (Rao and Scott).
"""

from collections.abc import Sequence
from math import ceil, exp, floor, lgamma, log
from typing import Literal, NamedTuple

import numpy as np

from dormant.common.arrays import FloatArray

INTERVALS_PER_PERIOD = 24  # The clusters from which the design effect is estimated.

RateChange = Literal["worse", "better", "unclear"]


class WriteEvent(NamedTuple):
    """Lines that one commit added to a file or rewrote in it."""

    time: float  # In period lengths: (0, 1] is the earlier period, and (1, 2] the later one.
    line_count: int


class BugEvent(NamedTuple):
    """A bug that was introduced and fixed within one period."""

    time: float  # When the bug was introduced, in period lengths.
    dormancy: float  # The time until its fix was known, in period lengths.


class RateComparison(NamedTuple):
    """The bugs and the lines written in both periods, and the result of the test."""

    bugs_before: int
    bugs_after: int
    written_before: int
    written_after: int
    p_worse: float  # The one-sided p-value of a higher rate in the later period.
    p_better: float  # The one-sided p-value of a lower rate.

    def get_change(self, significance_level: float) -> RateChange:
        """Return a direction only if it is significant and the unadjusted rates agree with it."""
        increase = self.bugs_after * self.written_before - self.bugs_before * self.written_after
        if increase > 0 and self.p_worse < significance_level:
            return "worse"
        return "better" if increase < 0 and self.p_better < significance_level else "unclear"


def compare_bug_rates(writes: Sequence[WriteEvent], bugs: Sequence[BugEvent]) -> RateComparison:
    """Test whether the later period has a different number of bugs per line written."""
    write_times, line_counts = np.array(writes, float).reshape(-1, 2).T
    bug_times, dormancies = np.array(bugs, float).reshape(-1, 2).T
    bug_counts = _sum_by_interval(bug_times, np.ones(len(bugs)))
    written_lines = _sum_by_interval(write_times, line_counts)
    exposure = _sum_by_interval(write_times, _weigh_writes(write_times, line_counts, dormancies))
    bugs_before, bugs_after = map(int, bug_counts.sum(axis=1))
    written_before, written_after = map(int, written_lines.sum(axis=1))
    p_values = _compute_p_values(bug_counts, exposure)
    return RateComparison(bugs_before, bugs_after, written_before, written_after, *p_values)


def _sum_by_interval(times: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the sums with a row for each period and a column for each of its intervals."""
    indexes = np.ceil(times * INTERVALS_PER_PERIOD).astype(int) - 1
    return np.bincount(indexes, weights, 2 * INTERVALS_PER_PERIOD).astype(float).reshape(2, -1)


def _weigh_writes(times: FloatArray, line_counts: FloatArray, dormancies: FloatArray) -> FloatArray:
    """Return each write's expected number of bugs under the null hypothesis.

    A line is at risk of a bug if its follow-up time, until the end of its period, is at least that
    bug's dormancy. Each bug is divided evenly among the lines that are at risk of it.
    """
    follow_up_times = np.ceil(times) - times
    order = np.argsort(follow_up_times)
    lines_from_index = np.append(np.cumsum(line_counts[order][::-1])[::-1], 0)
    dormancies = np.sort(dormancies)
    lines_at_risk = lines_from_index[np.searchsorted(follow_up_times[order], dormancies)]
    bugs_per_line = np.append(0, np.cumsum(1 / np.maximum(lines_at_risk, 1)))
    observable_bug_counts = np.searchsorted(dormancies, follow_up_times, side="right")
    return np.asarray(line_counts * bugs_per_line[observable_bug_counts])


def _compute_p_values(bug_counts: FloatArray, exposure: FloatArray) -> tuple[float, float]:
    """Return the one-sided p-values of a higher and of a lower rate in the later period."""
    period_exposure = exposure.sum(axis=1)
    if not period_exposure.all():
        return 1.0, 1.0
    design_effect = _estimate_design_effect(bug_counts, exposure)
    effective_before, effective_after = bug_counts.sum(axis=1) / design_effect
    fraction_before, fraction_after = period_exposure / period_exposure.sum()
    return (
        _compute_upper_tail(effective_after, effective_before, fraction_after, fraction_before),
        _compute_upper_tail(effective_before, effective_after, fraction_before, fraction_after),
    )


def _estimate_design_effect(bug_counts: FloatArray, exposure: FloatArray) -> float:
    """Return the variance of the intervals' bug counts over the Poisson variance, at least 1.

    An interval with much of its period's exposure, such as a large import, pulls the fitted rate
    towards its own. The HC2 correction restores its residual.
    """
    leverage = exposure / exposure.sum(axis=1, keepdims=True)
    residuals = bug_counts - leverage * bug_counts.sum(axis=1, keepdims=True)
    variance = (residuals**2 / np.maximum(1 - leverage, 1e-9)).sum()
    return max(1.0, float(variance / bug_counts.sum()))


def _compute_upper_tail(
    successes: float, failures: float, success_probability: float, failure_probability: float
) -> float:
    """Return the binomial probability of at least `successes`.

    Fractional counts are rounded in the direction that makes the result less significant.
    """
    min_successes = floor(successes + 1e-9)
    trial_count = min_successes + ceil(failures - 1e-9)
    return sum(
        exp(
            lgamma(trial_count + 1)
            - lgamma(success_count + 1)
            - lgamma(trial_count - success_count + 1)
            + success_count * log(success_probability)
            + (trial_count - success_count) * log(failure_probability)
        )
        for success_count in range(min_successes, trial_count + 1)
    )
