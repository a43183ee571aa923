"""Correct for censored labels: a recent release has defects that have not been discovered yet."""

import numpy as np
import polars as pl

from dormant.common.arrays import FloatArray
from dormant.datasets.table import compute_release_indexes, is_dated, to_label_array
from dormant.datasets.timeline import (
    UNDATED_RELEASE_DAYS,
    compute_release_days,
    estimate_snoring_fractions,
)

DEFAULT_PREVALENCE = 0.2  # The fraction of files that is assumed to be defective without evidence.
_PRIOR_FILE_COUNT = 100  # `DEFAULT_PREVALENCE` has the weight of this many observed files.
_MAX_PREVALENCE = 0.95
_HALF_LIFE_GRID_SIZE = 25


def estimate_observed_fractions(table: pl.DataFrame) -> FloatArray:
    """Return, for each row, the fraction of its release's defects that has been discovered."""
    if is_dated(table) and table["known_at"].count():
        return 1 - estimate_snoring_fractions(table)[compute_release_indexes(table)]
    # Without `known_at`, the only evidence is a decline of the defect rate in the last releases.
    release_days = compute_release_days(table)
    observation_days = release_days.max() - release_days + UNDATED_RELEASE_DAYS / 2
    return _compute_exponential_cdf(observation_days, _fit_half_life(table, observation_days))


def estimate_prevalence(
    table: pl.DataFrame, observed_fractions: FloatArray, file_count: int
) -> float:
    """Return the fraction of files that are defective, including those that still snore.

    `observed_fractions` has one value for each row, and `file_count` is the number of distinct
    files. With few files, the estimate is shrunk toward `DEFAULT_PREVALENCE`.
    """
    is_defective, release_indexes = to_label_array(table), compute_release_indexes(table)
    # A release without clean rows was reduced to its defective rows, and has no meaningful rate.
    is_in_complete_release = np.isin(release_indexes, release_indexes[~is_defective])
    # The rows of one file are strongly correlated, so together they count as one observation.
    row_weight = file_count / len(is_defective)
    defective_weight = is_defective[is_in_complete_release].sum() * row_weight
    exposure = observed_fractions[is_in_complete_release].sum() * row_weight
    prior_weight = _PRIOR_FILE_COUNT * DEFAULT_PREVALENCE
    prevalence = (defective_weight + prior_weight) / (exposure + _PRIOR_FILE_COUNT)
    return float(min(prevalence, _MAX_PREVALENCE))


def _compute_exponential_cdf(observation_days: FloatArray, half_life_days: float) -> FloatArray:
    """Return the fraction of defects that is discovered within each of `observation_days`."""
    return 1 - 0.5 ** (np.maximum(observation_days, 1e-3) / half_life_days)


def _fit_half_life(table: pl.DataFrame, observation_days: FloatArray) -> float:
    """Return the half-life of discovery, in days, that best fits the releases' defect rates.

    If the rate does not decline in recent releases, the result is the minimum of one day.
    """
    release_indexes = compute_release_indexes(table)
    row_counts = np.bincount(release_indexes)
    defect_rates = np.bincount(release_indexes, to_label_array(table)) / row_counts
    release_ages = np.bincount(release_indexes, observation_days) / row_counts

    def compute_squared_error(half_life_days: float) -> float:
        fractions = _compute_exponential_cdf(release_ages, half_life_days)
        expected_rates = fractions * (row_counts @ defect_rates) / (row_counts @ fractions)
        # Rounding makes equally good fits tie, so that `min` selects the shortest half-life.
        return round(float(row_counts @ (defect_rates - expected_rates) ** 2), 9)

    candidates = np.geomspace(1, max(np.ptp(release_ages) / 2, 1), _HALF_LIFE_GRID_SIZE)
    return float(min(candidates, key=compute_squared_error))
