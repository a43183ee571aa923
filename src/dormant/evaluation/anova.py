"""A two-way analysis of variance (ANOVA) whose p-values come from a permutation test."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dormant.common.arrays import FloatArray

_PERMUTATIONS_PER_BATCH = 500  # Limits the memory that the permuted copies of the values need.
_EFFECT_COUNT = 3  # The two factors and their interaction.


@dataclass(frozen=True)
class AnovaTerm:
    """One row of an ANOVA table."""

    df: int  # The degrees of freedom.
    sum_sq: float  # The sequential (type I) sum of squares.
    p: float = nan  # NaN for the residuals, and for a term that cannot be tested.


def run_permutation_anova(
    values: ArrayLike,
    first_factor: ArrayLike,
    second_factor: ArrayLike,
    permutation_count: int,
    seed: int = 0,
) -> tuple[AnovaTerm, AnovaTerm, AnovaTerm, AnovaTerm]:
    """Return the terms for the first factor, the second, their interaction and the residuals.

    Each factor has one level for each of `values`, and NaN values are excluded. A term's p-value
    is the fraction of the permutations of `values` in which its F statistic is at least as large.
    """
    y = np.asarray(values, dtype=float)
    is_present = ~np.isnan(y)
    first_levels, second_levels = (
        np.unique(np.asarray(factor)[is_present], return_inverse=True)[1]
        for factor in (first_factor, second_factor)
    )
    if len(set(y[is_present])) < 2:
        return (AnovaTerm(0, nan),) * 4
    y = y[is_present] - y[is_present].mean()
    total_sum_sq = y @ y
    interaction_levels = first_levels * (second_levels.max() + 1) + second_levels
    bases = _compute_orthogonal_bases([first_levels, second_levels, interaction_levels])
    effect_dfs = [basis.shape[1] for basis in bases]
    residual_df = len(y) - 1 - sum(effect_dfs)

    def compute_sums_of_squares(samples: FloatArray) -> FloatArray:
        """Return a matrix with a row for each effect and a column for each row of `samples`."""
        return np.array([((samples @ basis) ** 2).sum(axis=1) for basis in bases])

    def compute_partial_eta_squared(sums_of_squares: FloatArray) -> FloatArray:
        """Return a statistic that increases with F, but is finite even with no residual."""
        residuals = (total_sum_sq - sums_of_squares.sum(axis=0)).clip(0)
        return np.asarray(sums_of_squares / (sums_of_squares + residuals + 1e-12 * total_sum_sq))

    observed_sums = compute_sums_of_squares(y[None])
    thresholds = compute_partial_eta_squared(observed_sums) - 1e-9  # Allows for rounding errors.
    extreme_counts = np.zeros(_EFFECT_COUNT)
    rng = np.random.default_rng(seed)
    for batch_start in range(0, permutation_count, _PERMUTATIONS_PER_BATCH):
        batch_size = min(_PERMUTATIONS_PER_BATCH, permutation_count - batch_start)
        samples = rng.permuted(np.tile(y, (batch_size, 1)), axis=1)
        statistics = compute_partial_eta_squared(compute_sums_of_squares(samples))
        extreme_counts += (statistics >= thresholds).sum(axis=1)
    p_values = (extreme_counts + 1) / (permutation_count + 1)

    first_term, second_term, interaction_term = (
        AnovaTerm(df, float(sum_sq), float(p_value) if df and residual_df else nan)
        for df, sum_sq, p_value in zip(effect_dfs, observed_sums[:, 0], p_values, strict=True)
    )
    residual_term = AnovaTerm(residual_df, max(float(total_sum_sq - observed_sums.sum()), 0.0))
    return first_term, second_term, interaction_term, residual_term


def _compute_orthogonal_bases(factors: Sequence[NDArray[np.intp]]) -> list[FloatArray]:
    """Return an orthonormal basis of what each factor spans beyond the mean and earlier factors.

    A factor is an array with the level index of each observation.
    """
    observation_count = len(factors[0])
    bases = [np.full((observation_count, 1), 1 / sqrt(observation_count))]
    for levels in factors:
        indicators, earlier_basis = np.eye(levels.max() + 1)[levels], np.hstack(bases)
        residuals = indicators - earlier_basis @ (earlier_basis.T @ indicators)
        vectors, singular_values, _ = np.linalg.svd(residuals, full_matrices=False)
        bases.append(vectors[:, singular_values > 1e-8])
    return bases[1:]
