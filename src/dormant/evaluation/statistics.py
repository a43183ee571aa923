"""Significance tests and effect sizes for comparing scores.

All tests are two-sided. NaN values are excluded, and in paired samples so is the other value of
the pair. If too few values remain, the result is NaN.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations, permutations
from math import factorial, isnan, nan, sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from dormant.common.arrays import FloatArray, IntArray

# The absolute effect sizes from which an effect is small, medium and large.
CLIFF_BOUNDS = (0.147, 0.33, 0.474)  # Romano et al., 2006
COHEN_BOUNDS = (0.2, 0.5, 0.8)
_MAGNITUDES = ("negligible", "small", "medium", "large")
_MIN_ASYMPTOTIC_SAMPLE_SIZE = 50  # Smaller samples are tested against the exact distribution.
_MAX_PERMUTATIONS = 50_000
_TIE_DECIMALS = 12  # Values are rounded, so that those that differ by rounding errors are tied.


def compute_rank_sum_p_value(first_sample: ArrayLike, second_sample: ArrayLike) -> float:
    """Return the p-value of Wilcoxon's rank-sum test, which is for independent samples."""
    first_values, second_values = _clean_sample(first_sample), _clean_sample(second_sample)
    if not (len(first_values) and len(second_values)):
        return nan
    if len(np.union1d(first_values, second_values)) == 1:
        return 1.0
    if max(len(first_values), len(second_values)) >= _MIN_ASYMPTOTIC_SAMPLE_SIZE:
        return float(stats.mannwhitneyu(first_values, second_values, method="asymptotic").pvalue)
    ranks = _compute_doubled_ranks([*first_values, *second_values])
    # `subset_counts[size, total]` is the number of subsets of `size` ranks that sum to `total`.
    subset_counts = np.zeros((len(first_values) + 1, ranks.sum() + 1))
    subset_counts[0, 0] = 1
    for rank in ranks:
        subset_counts[1:, rank:] += subset_counts[:-1, :-rank]
    return _compute_tail_probability(subset_counts[-1], ranks[: len(first_values)].sum())


def compute_signed_rank_p_value(first_sample: ArrayLike, second_sample: ArrayLike) -> float:
    """Return the p-value of Wilcoxon's signed-rank test for pairs. Equal pairs are ignored."""
    differences = _clean_sample(np.subtract(*_clean_pairs(first_sample, second_sample)))
    if not differences.any():
        return 1.0 if len(differences) else nan
    differences = differences[differences != 0]
    if len(differences) >= _MIN_ASYMPTOTIC_SAMPLE_SIZE:
        return float(stats.wilcoxon(differences, correction=True, method="approx").pvalue)
    ranks = _compute_doubled_ranks(abs(differences))
    # `subset_counts[total]` is the number of subsets of the ranks that sum to `total`.
    subset_counts = np.append(1.0, np.zeros(ranks.sum()))
    for rank in ranks:
        subset_counts[rank:] += subset_counts[:-rank]
    return _compute_tail_probability(subset_counts, ranks[differences > 0].sum())


def compute_cliffs_delta(first_sample: ArrayLike, second_sample: ArrayLike) -> float:
    """Return P(first > second) - P(first < second) over all pairs of values, from -1 to 1."""
    first_values = _clean_sample(first_sample)
    second_values = np.sort(_clean_sample(second_sample))
    if not (len(first_values) and len(second_values)):
        return nan
    smaller_counts = np.searchsorted(second_values, first_values, "left")
    larger_counts = len(second_values) - np.searchsorted(second_values, first_values, "right")
    return float((smaller_counts - larger_counts).mean() / len(second_values))


def compute_cohens_d(first_sample: ArrayLike, second_sample: ArrayLike) -> float:
    """Return the first mean minus the second mean, in pooled standard deviations."""
    first_values, second_values = _clean_sample(first_sample), _clean_sample(second_sample)
    if min(len(first_values), len(second_values)) < 2:
        return nan
    if not (np.ptp(first_values) or np.ptp(second_values)):  # Both samples are constant.
        return nan
    sum_of_squares = (
        len(first_values) * first_values.var() + len(second_values) * second_values.var()
    )
    pooled_variance = sum_of_squares / (len(first_values) + len(second_values) - 2)
    return float((first_values.mean() - second_values.mean()) / sqrt(pooled_variance))


def classify_effect_size(effect_size: float, bounds: Sequence[float]) -> str | None:
    """Return "negligible", "small", "medium" or "large" according to `bounds`, or None for NaN."""
    if isnan(effect_size):
        return None
    return _MAGNITUDES[sum(abs(effect_size) >= bound for bound in bounds)]


def compute_spearman(first_sample: ArrayLike, second_sample: ArrayLike) -> tuple[float, float]:
    """Return Spearman's rank correlation and its p-value, or NaNs if a sample is constant."""
    first_values, second_values = _clean_pairs(first_sample, second_sample)
    if len(first_values) < 3 or not (np.ptp(first_values) and np.ptp(second_values)):
        return nan, nan
    result = stats.spearmanr(first_values, second_values)
    if len(first_values) >= _MIN_ASYMPTOTIC_SAMPLE_SIZE:
        return float(result.statistic), float(result.pvalue)
    # The ranks are centred, so their dot product is proportional to the correlation.
    first_ranks, second_ranks = (
        _compute_doubled_ranks(sample) - len(first_values) - 1
        for sample in (first_values, second_values)
    )
    permuted_ranks = second_ranks[_generate_permutations(len(second_ranks))]
    is_as_extreme = abs(permuted_ranks @ first_ranks) >= abs(second_ranks @ first_ranks)
    return float(result.statistic), float(is_as_extreme.mean())


def scott_knott(samples: Mapping[str, ArrayLike]) -> dict[str, int]:
    """Return the rank of each named sample, starting at 1 for the highest mean.

    Samples whose differences are negligible have the same rank, and empty samples are omitted.
    This is version 2 of the Scott-Knott ESD test of Tantithamthavorn et al.
    """
    values_by_name = {
        name: values for name, sample in samples.items() if len(values := _clean_sample(sample))
    }

    def partition_names(names: list[str]) -> list[list[str]]:
        """Split `names`, which are sorted by mean, until no group has a non-negligible effect."""
        pairs = combinations((values_by_name[name] for name in names), 2)
        if not any(_has_non_negligible_difference(*pair) for pair in pairs):
            return [names]
        # Split where the sum of squares between the two groups is largest.
        means = np.array([values_by_name[name].mean() for name in names])
        squared_deviations = (means - means.mean()).cumsum()[:-1] ** 2
        left_sizes = np.arange(1, len(names))
        split_index = int((squared_deviations / (left_sizes * left_sizes[::-1])).argmax()) + 1
        return partition_names(names[:split_index]) + partition_names(names[split_index:])

    groups = partition_names(sorted(values_by_name, key=lambda name: -values_by_name[name].mean()))
    return {name: rank for rank, names in enumerate(groups, 1) for name in names}


def adjust_bonferroni(p_values: ArrayLike) -> FloatArray:
    """Return `p_values` with Bonferroni's correction. A NaN does not count as a test."""
    raw_values = np.asarray(p_values, dtype=float)
    return np.asarray(np.minimum(raw_values * np.isfinite(raw_values).sum(), 1))


def adjust_holm(p_values: ArrayLike) -> FloatArray:
    """Return `p_values` with Holm's step-down correction. A NaN does not count as a test."""
    adjusted_values = np.array(p_values, dtype=float)
    ascending_indexes = np.argsort(adjusted_values)[: np.isfinite(adjusted_values).sum()]
    multipliers = np.arange(len(ascending_indexes), 0, -1)
    adjusted_values[ascending_indexes] = np.maximum.accumulate(
        adjusted_values[ascending_indexes] * multipliers
    )
    return np.asarray(np.minimum(adjusted_values, 1))


def _has_non_negligible_difference(first_sample: FloatArray, second_sample: FloatArray) -> bool:
    """Return whether Cohen's d is at least small or, if it is undefined, the means differ."""
    effect_size = compute_cohens_d(first_sample, second_sample)
    if isnan(effect_size):
        return bool(first_sample.mean() != second_sample.mean())
    return abs(effect_size) >= COHEN_BOUNDS[0]


def _compute_doubled_ranks(values: ArrayLike) -> IntArray:
    """Return twice each rank, which is an integer even if tied values share a mean rank."""
    return np.asarray(2 * stats.rankdata(values), np.int64)


def _compute_tail_probability(counts_by_sum: FloatArray, observed_sum: int) -> float:
    """Return the probability of a rank sum at least as far from the mean as `observed_sum`."""
    mean_sum = np.average(range(len(counts_by_sum)), weights=counts_by_sum)
    distances = abs(np.arange(len(counts_by_sum)) - mean_sum)
    is_as_extreme = distances >= distances[observed_sum] - 1e-6
    return float(counts_by_sum[is_as_extreme].sum() / counts_by_sum.sum())


@lru_cache(4)
def _generate_permutations(size: int) -> IntArray:
    """Return the permutations of `range(size)` as the rows of a matrix.

    If there are more than `_MAX_PERMUTATIONS`, return the identity and a fixed random sample.
    """
    if factorial(size) <= _MAX_PERMUTATIONS:
        return np.array([*permutations(range(size))])
    identity = np.arange(size)
    random_sample = np.random.default_rng(0).permuted([identity] * _MAX_PERMUTATIONS, axis=1)
    return np.vstack([identity, random_sample])


def _clean_sample(sample: ArrayLike) -> FloatArray:
    """Return the values of `sample` that are not NaN, rounded to `_TIE_DECIMALS`."""
    values = np.asarray(sample, dtype=float)
    return np.asarray(values[~np.isnan(values)].round(_TIE_DECIMALS))


def _clean_pairs(
    first_sample: ArrayLike, second_sample: ArrayLike
) -> tuple[FloatArray, FloatArray]:
    """Return both samples without the pairs that contain a NaN.

    Two extra decimals are kept, because the differences are later rounded to `_TIE_DECIMALS`.
    """
    pairs = np.array([first_sample, second_sample], dtype=float)
    first_values, second_values = pairs[:, ~np.isnan(pairs).any(axis=0)].round(_TIE_DECIMALS + 2)
    return first_values, second_values
