"""The trend's verdicts on simulated projects whose true bug rates are known."""

import numpy as np
import pytest
from scipy.stats import binom

from dormant.analysis.trend.bug_rates import BugEvent, WriteEvent, compare_bug_rates
from dormant.analysis.trend.directories import ALL_DIRECTORIES, decide_changes

RUN_COUNT = 1000
SCENARIOS = {
    "constant activity": {},
    "13 times the commits": {"commit_counts": (30, 390)},
    "a 13th of the commits": {"commit_counts": (390, 30)},
    "work concentrated around the middle": {"time_shapes": ((4, 1), (1, 4))},
    "commits of uneven quality": {"quality_variance": 5},
    "one large import without bugs": {"imported_lines": 30_000},
}


def simulate_project(
    rng,
    commit_counts=(150, 150),
    time_shapes=((1, 1), (1, 1)),
    quality_variance=0.01,
    imported_lines=0,
    rate_ratio=1,
):
    """Return the writes and the observed bugs of two periods.

    `time_shapes` has the beta distribution of each period's commit times. `rate_ratio` is the later
    period's true bug rate divided by that of the earlier period.
    """
    writes, bugs = [WriteEvent(1.3, imported_lines)], []
    for period, (commit_count, shape) in enumerate(zip(commit_counts, time_shapes, strict=True)):
        times = period + rng.beta(*shape, commit_count)
        line_counts = np.ceil(rng.lognormal(3, 1.3, commit_count))
        quality = rng.gamma(1 / quality_variance, quality_variance, commit_count)
        bug_times = times.repeat(rng.poisson(0.01 * rate_ratio**period * line_counts * quality))
        dormancies = rng.lognormal(-1.5, 1.5, len(bug_times))
        is_observed = bug_times + dormancies <= period + 1
        writes += map(WriteEvent, times, line_counts)
        bugs += map(BugEvent, bug_times[is_observed], dormancies[is_observed])
    return writes, bugs


def simulate_verdicts(run_count=RUN_COUNT, **scenario):
    rng = np.random.default_rng(0)
    comparisons = (compare_bug_rates(*simulate_project(rng, **scenario)) for _ in range(run_count))
    return [
        decide_changes({ALL_DIRECTORIES: comparison})[ALL_DIRECTORIES] for comparison in comparisons
    ]


@pytest.mark.parametrize("scenario_name", SCENARIOS)
def test_false_verdict_rate_is_at_most_five_percent(scenario_name):
    assert simulate_verdicts(**SCENARIOS[scenario_name]).count("unclear") >= 0.95 * RUN_COUNT


@pytest.mark.parametrize(("rate_ratio", "expected"), [(3, "worse"), (1 / 3, "better")])
def test_threefold_change_is_detected(rate_ratio, expected):
    verdicts = simulate_verdicts(run_count=100, rate_ratio=rate_ratio)
    assert verdicts.count(expected) >= 80
    assert set(verdicts) <= {expected, "unclear"}


def test_false_verdict_rate_is_at_most_five_percent_over_all_directories():
    rng, run_count, false_verdict_count = np.random.default_rng(0), 100, 0
    for _ in range(run_count):
        comparisons = {
            f"{index}/": compare_bug_rates(*simulate_project(rng, rng.integers(10, 150, 2)))
            for index in range(10)
        }
        false_verdict_count += set(decide_changes(comparisons).values()) != {"unclear"}
    assert false_verdict_count <= 0.05 * run_count


def test_p_values_are_binomial_without_clustering():
    bugs = [BugEvent(0.1, 0.2)] * 4 + [BugEvent(1.1, 0.2)] * 20
    result = compare_bug_rates([WriteEvent(0.1, 100), WriteEvent(1.1, 300)], bugs)
    assert result[:4] == (4, 20, 100, 300)
    assert result[4:] == pytest.approx((binom.sf(19, 24, 0.75), binom.cdf(20, 24, 0.75)))


@pytest.mark.parametrize(
    "writes", [[], [WriteEvent(0.5, 100)], [WriteEvent(0.5, 100), WriteEvent(2, 100)]]
)
def test_period_without_observable_lines_gets_no_verdict(writes):
    result = compare_bug_rates(writes, [BugEvent(0.5, 0.1)] * 30)
    assert result.get_change(0.025) == "unclear"
