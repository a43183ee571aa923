"""Estimate how long bugs stay dormant, and how many are still undiscovered.

A bug is *dormant* from its introduction until its fix. Meanwhile its file *snores*: it is labelled
clean although it is defective. A *row* is one file in one release. All functions are pure functions
of arrays. `fit_sleep`, `snoring_shares` and the methods of `DormancyDistribution` are documented in
docs/dormancy.md, so their names and parameters are public.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dormant.common.arrays import FloatArray
from dormant.common.dates import SECONDS_PER_YEAR

# The parameters of the discovery model. `python -m benchmarks.accuracy.dormancy` evaluates them.
AGE_OFFSET_YEARS = 1  # Added to every age, so that the discovery rate is finite at age 0.
WEIGHT_HALF_LIFE_YEARS = 6  # The half-life of the weight of a past discovery.
CODE_LIFETIME_YEARS = 2  # The mean time until a file is rewritten, or its project slows down.
PRIOR_EXPONENT_MEAN = 1.4  # The normal prior on the exponent with which the rate decays.
PRIOR_EXPONENT_DEVIATION = 0.15
FILE_PRIOR_BUGS = 1  # A pseudo-count that shrinks the rate multiplier of each file towards 1.
TAIL_PRIOR_ROWS = 1  # A pseudo-count that limits the correction of the rate at high ages.

_WEEKS_PER_YEAR = 52
_MAX_WEEKS = 2**16  # Two week counts are packed into one number with this base.
_CANDIDATE_EXPONENTS = np.arange(0, 6, 0.05)
# The discovery rate is piecewise constant on these age bins, in years.
_AGE_BIN_EDGES = np.concatenate([[0], np.geomspace(1 / _WEEKS_PER_YEAR, 100, 120)])
_AGE_BIN_CENTRES = (_AGE_BIN_EDGES[1:] + _AGE_BIN_EDGES[:-1]) / 2


@dataclass(frozen=True)
class DormancyDistribution:
    """The distribution of dormancy periods, among those that are short enough to be observed."""

    durations: FloatArray  # The distinct observed periods, in ascending order.
    cumulative_fractions: FloatArray  # The fraction of bugs whose period is at most each duration.

    def surfaced(self, ages: ArrayLike) -> FloatArray:
        """Return the CDF: the fraction of bugs found by each of `ages`, or NaN without any data."""
        initial_fraction = 0 if len(self.durations) else np.nan
        fractions = np.concatenate([[initial_fraction], self.cumulative_fractions])
        return np.asarray(fractions[np.searchsorted(self.durations, ages, side="right")])

    def quantile(self, share: float) -> float:
        """Return the age by which the fraction `share` of bugs is found, or NaN without data."""
        if not len(self.durations):
            return np.nan
        return float(self.durations[np.searchsorted(self.cumulative_fractions, share - 1e-9)])


def fit_sleep(slept: ArrayLike, watched: ArrayLike) -> DormancyDistribution:
    """Return the Lynden-Bell estimate of the distribution of dormancy periods.

    For each known bug, `slept` is its dormancy period, and `watched` is the longest period that
    could have been observed for it. Both are in the same, arbitrary unit of time.

    Long periods are under-represented, most of all in recent code. The estimator corrects this
    right truncation by comparing each period only with the bugs observed for at least as long.
    """
    periods = np.maximum(np.asarray(slept, dtype=float), 0)
    observation_limits = np.sort(np.maximum(watched, periods))
    durations, counts = np.unique(periods, return_counts=True)
    risk_set_sizes = counts.cumsum() - np.searchsorted(observation_limits, durations)
    # The lower bound prevents a period that is alone in its risk set from excluding shorter ones.
    shorter_fractions = 1 - counts / np.maximum(risk_set_sizes, counts + 1)
    # The CDF at a duration is the product of these fractions over all longer durations.
    cumulative_fractions = np.append(np.cumprod(shorter_fractions[:0:-1])[::-1], 1.0)
    return DormancyDistribution(durations, cumulative_fractions[: len(durations)])


def snoring_shares(
    released_at: ArrayLike, known_at: ArrayLike, observed_until: ArrayLike
) -> tuple[FloatArray, FloatArray]:
    """Return the distinct release dates, and the fraction of defective rows that snore in each.

    This Lynden-Bell estimate is the baseline for `estimate_snoring_probabilities`. It works in any
    unit of time, but assumes that all defects of the oldest release are known. `known_at` is NaN
    for a row without a known defect.
    """
    release_dates, known_dates, end_dates = np.broadcast_arrays(
        *(np.asarray(dates, dtype=float) for dates in (released_at, known_at, observed_until))
    )
    is_known, ages = np.isfinite(known_dates), end_dates - release_dates
    distribution = fit_sleep((known_dates - release_dates)[is_known], ages[is_known])
    distinct_dates, first_rows = np.unique(release_dates, return_index=True)
    return distinct_dates, 1 - distribution.surfaced(ages[first_rows])


def compute_snoring_fraction(snoring_counts: ArrayLike, defective_counts: ArrayLike) -> FloatArray:
    """Return the expected snoring files as a fraction of those plus the known defective files.

    The denominator is at least 1, so that 0.1 snoring files and no known ones give 10%, not 100%.
    """
    total_counts = np.maximum(np.add(snoring_counts, defective_counts), 1)
    return np.asarray(np.divide(snoring_counts, total_counts))


def estimate_snoring_probabilities(
    released_at: FloatArray,
    known_at: FloatArray,
    observed_until: float,
    file_ids: ArrayLike | None = None,
    horizon_years: float = np.inf,
) -> FloatArray:
    """Return, for each row, the probability that it is labelled clean and will prove defective.

    Dates are in seconds, and `known_at` is NaN for a row without a known defect. `file_ids`
    identifies the file of each row. Only discoveries within `horizon_years` count.

    A clean row proves defective at a rate that decays as a power of its age, for as long as its
    file exists. The scale and the exponent are fitted to past discoveries, with more weight on
    recent ones. Each file also has a multiplier for how its own record differs from that fit.
    """
    bug_rows = np.flatnonzero(known_at <= observed_until)
    expected_bugs = _estimate_future_discoveries(
        row_ages=(observed_until - released_at) / SECONDS_PER_YEAR,
        file_ids=file_ids,
        bug_rows=bug_rows,
        years_since_discovery=(observed_until - known_at[bug_rows]) / SECONDS_PER_YEAR,
        bug_fractions=1,
        horizon_years=horizon_years,
        is_first_bug_only=True,
    )
    # This is the probability of at least one event of a Poisson process.
    return np.where(np.isnan(known_at), -np.expm1(-expected_bugs), 0)


def estimate_dormant_bugs(
    released_at: FloatArray,
    file_ids: ArrayLike,
    bug_rows: NDArray[np.intp],
    known_at: FloatArray,
    bug_fractions: FloatArray,
    observed_until: float,
    horizon_years: float = np.inf,
) -> FloatArray:
    """Return, for each row, the expected number of bugs that are still to be discovered in it.

    The model is that of `estimate_snoring_probabilities`. `released_at` and `file_ids` have one
    entry for each row. `bug_rows`, `known_at` and `bug_fractions` have one entry for each known bug
    in each of its rows: the row's index, the discovery date, and that row's fraction of the bug.
    """
    return _estimate_future_discoveries(
        row_ages=(observed_until - released_at) / SECONDS_PER_YEAR,
        file_ids=file_ids,
        bug_rows=bug_rows,
        years_since_discovery=(observed_until - known_at) / SECONDS_PER_YEAR,
        bug_fractions=bug_fractions,
        horizon_years=horizon_years,
        is_first_bug_only=False,
    )


def _estimate_future_discoveries(
    *,
    row_ages: FloatArray,
    file_ids: ArrayLike | None,
    bug_rows: NDArray[np.intp],
    years_since_discovery: FloatArray,
    bug_fractions: FloatArray | float,
    horizon_years: float,
    is_first_bug_only: bool,
) -> FloatArray:
    """Return the expected number of discoveries in each row within `horizon_years`.

    All durations are in years. If `is_first_bug_only`, a row is observed only until its first bug.
    """
    row_count = len(row_ages)
    if not len(bug_rows):
        return np.zeros(row_count)
    row_ages = np.maximum(row_ages, 0)
    if file_ids is None:
        file_indexes, years_since_removal = np.arange(row_count), np.zeros(row_count)
    else:
        file_indexes = np.unique(file_ids, return_inverse=True)[1]
        years_since_removal = _compute_years_since_removal(row_ages, file_indexes)

    # A row is observed while its file exists, and at least until its last discovery.
    observed_years = np.maximum(row_ages - years_since_removal, 0)
    discovery_ages = np.maximum(row_ages[bug_rows] - years_since_discovery, 0)
    if is_first_bug_only:
        observed_years[bug_rows] = 0
    np.maximum.at(observed_years, bug_rows, discovery_ages)
    row_weights = _compute_row_weights(row_ages)
    recency_weights = 0.5 ** (years_since_discovery / WEIGHT_HALF_LIFE_YEARS)
    bug_weights = bug_fractions * row_weights[bug_rows] * recency_weights

    # Fit one discovery rate for the whole project.
    group_indexes, group_ages, group_exposures = _compute_group_exposures(row_ages, observed_years)
    total_exposures = np.bincount(group_indexes, row_weights) @ group_exposures
    if not total_exposures.any():
        return np.zeros(row_count)
    rates = _fit_discovery_rates(total_exposures, discovery_ages, bug_weights)

    # Scale it for each file by the ratio of its observed to its expected discoveries.
    expected_by_row = row_weights * (group_exposures @ rates)[group_indexes]
    expected_by_file = np.bincount(file_indexes, expected_by_row)
    observed_by_file = np.bincount(file_indexes[bug_rows], bug_weights, len(expected_by_file))
    multipliers = (observed_by_file + FILE_PRIOR_BUGS) / (expected_by_file + FILE_PRIOR_BUGS)

    # Integrate it over the future, weighted by the probability that the code still exists.
    years_ahead = np.clip(_AGE_BIN_EDGES - group_ages, 0, horizon_years)
    future_exposures = -CODE_LIFETIME_YEARS * np.diff(np.exp(-years_ahead / CODE_LIFETIME_YEARS))
    future_discoveries = multipliers[file_indexes] * (future_exposures @ rates)[group_indexes]
    return np.where(years_since_removal == 0, future_discoveries, 0)


def _compute_years_since_removal(
    row_ages: FloatArray, file_indexes: NDArray[np.intp]
) -> FloatArray:
    """Return the age of the last release with each row's file, or 0 if the file still exists."""
    last_ages = np.full(file_indexes.max() + 1, np.inf)
    np.minimum.at(last_ages, file_indexes, row_ages)
    return np.where(last_ages > row_ages.min(), last_ages, 0)[file_indexes]


def _compute_row_weights(row_ages: FloatArray) -> FloatArray:
    """Weight each row by the years until the next release, because close releases are redundant."""
    release_ages, release_indexes = np.unique(row_ages, return_inverse=True)
    return np.minimum(np.diff(release_ages, prepend=0), 1)[release_indexes] + 1e-3


def _compute_group_exposures(
    row_ages: FloatArray, observed_years: FloatArray
) -> tuple[NDArray[np.intp], FloatArray, FloatArray]:
    """Group the rows by age and observation period, both rounded to weeks.

    The rounding bounds the size of the result for any number of rows. Return each row's group,
    a column of the groups' ages, and each group's recency-weighted years in each age bin.
    """
    age_weeks = np.round(row_ages * _WEEKS_PER_YEAR)
    observed_weeks = np.round(observed_years * _WEEKS_PER_YEAR)
    group_keys, group_indexes = np.unique(
        age_weeks * _MAX_WEEKS + observed_weeks, return_inverse=True
    )
    group_ages, group_observed_years = (
        weeks[:, None] / _WEEKS_PER_YEAR for weeks in np.divmod(group_keys, _MAX_WEEKS)
    )
    exposures = np.clip(group_observed_years - _AGE_BIN_EDGES[:-1], 0, np.diff(_AGE_BIN_EDGES))
    exposures *= 0.5 ** (np.maximum(group_ages - _AGE_BIN_CENTRES, 0) / WEIGHT_HALF_LIFE_YEARS)
    return group_indexes, group_ages, exposures


def _fit_discovery_rates(
    exposures: FloatArray, discovery_ages: FloatArray, bug_weights: FloatArray
) -> FloatArray:
    """Return the discoveries per row and year in each age bin, by the most probable power law."""
    curves = (_AGE_BIN_CENTRES + AGE_OFFSET_YEARS) ** -_CANDIDATE_EXPONENTS[:, None]
    scales = bug_weights.sum() / (curves @ exposures)
    weighted_log_age = bug_weights @ np.log(discovery_ages + AGE_OFFSET_YEARS)
    log_likelihoods = bug_weights.sum() * np.log(scales) - _CANDIDATE_EXPONENTS * weighted_log_age
    prior_z_scores = (_CANDIDATE_EXPONENTS - PRIOR_EXPONENT_MEAN) / PRIOR_EXPONENT_DEVIATION
    best_index = np.argmax(log_likelihoods - prior_z_scores**2 / 2)
    rates: FloatArray = scales[best_index] * curves[best_index]

    # Lower the rate from each age on if fewer bugs were found that late than the fit predicts.
    observed_counts = np.histogram(discovery_ages, _AGE_BIN_EDGES, weights=bug_weights)[0]
    observed_tails, expected_tails = (
        np.cumsum(counts[::-1])[::-1] + TAIL_PRIOR_ROWS
        for counts in (observed_counts, rates * exposures)
    )
    rates *= np.minimum.accumulate(observed_tails / expected_tails)
    return rates
