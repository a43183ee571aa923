"""The K* instance-based learner.

The probability that one value transforms into another decays exponentially with their distance.
The decay rate is solved for each query value, so that a given fraction of the training rows
effectively contributes to the vote.

Source: Cleary and Trigg, "K*: An Instance-based Learner Using an Entropic Distance Measure" (1995).
"""

import numpy as np

from dormant.learners.base import Learner
from dormant.learners.counts import Array, find_distinct_rows, sum_counts_by_value

_MAX_BLOCK_ELEMENTS = 2**16  # Arrays of this size fit in the CPU cache.
_UNDERFLOW_EXPONENT = -745  # exp() of this value is the smallest positive float.
_MIN_EXPONENT = -300
_MAX_NEWTON_ITERATIONS = 60


class KStar(Learner):
    """A vote of all training rows, weighted by their similarity to the query.

    `blend` ranges from near 0, where only the nearest rows vote, to near 1, where all vote equally.
    As in Weka, no decay rate is below `min_rate` per unit of its feature, and a query that is too
    far from all training rows gets equal probabilities. `min_rate=0` gives the measure of the
    paper, which does not depend on the units of the features.

    `rows_` are the distinct training rows, and `counts_` has their class counts.
    """

    def __init__(self, blend: float = 0.2, min_rate: float = 0.01) -> None:
        self.blend = blend
        self.min_rate = min_rate

    def _fit_counts(self, rows: Array, counts: Array) -> None:
        self.rows_, self.counts_ = rows, counts

    def _compute_votes(self, X: Array) -> Array:
        queries, inverse_indexes = find_distinct_rows(X)
        columns = np.ascontiguousarray(self.rows_.T)
        column_pairs = zip(columns, queries.T, strict=True)
        rates = np.array([self._compute_decay_rates(*pair) for pair in column_pairs])
        votes = []
        for block in _split_into_blocks(len(queries), len(self.rows_)):
            log_similarities = np.zeros((len(queries[block]), len(self.rows_)))
            buffer = np.empty_like(log_similarities)  # Reused, to avoid an allocation per feature.
            for column, query_values, query_rates in zip(
                columns, queries[block].T, rates[:, block], strict=True
            ):
                np.abs(np.subtract(column, query_values[:, None], out=buffer), out=buffer)
                log_similarities -= np.multiply(buffer, query_rates[:, None], out=buffer)
            maxima = log_similarities.max(axis=1)
            block_votes = (
                self.counts_ @ _exponentiate_in_place(log_similarities - maxima[:, None]).T
            )
            is_too_far = (maxima < _UNDERFLOW_EXPONENT) & (self.min_rate > 0)
            votes.append(np.where(is_too_far, 1, block_votes))
        return np.hstack(votes)[:, inverse_indexes]

    def _compute_decay_rates(self, column: Array, query_values: Array) -> Array:
        """Return the decay rate of each of `query_values`, for one training `column`."""
        values, counts = sum_counts_by_value(column, self.counts_)
        query_values, inverse_indexes = np.unique(query_values, return_inverse=True)
        if len(values) == 1:
            return np.zeros(len(inverse_indexes))
        span, row_counts = np.ptp(values), counts.sum(axis=0)
        # Outside the training range, the distances differ by the same amounts as at its end.
        query_values = query_values.clip(values[0], values[-1])
        rates = []
        for block in _split_into_blocks(len(query_values), len(values)):
            scaled_distances = np.abs(values - query_values[block, None]) / span
            rates.append(_solve_decay_rates(scaled_distances, row_counts, self.blend) / span)
        return np.concatenate(rates).clip(self.min_rate)[inverse_indexes]


def _solve_decay_rates(distances: Array, row_counts: Array, blend: float) -> Array:
    """Return, for each query, the rate at which the effective number of rows matches `blend`.

    `distances` has the shape (queries, values), and `row_counts` has the rows with each value. The
    effective number of rows is the squared sum of their weights over the sum of their squares.
    """
    distances = distances - distances.min(axis=1, keepdims=True)
    nearest_counts = (distances < 1e-12) @ row_counts
    log_targets = np.log(nearest_counts + blend * (row_counts.sum() - nearest_counts))
    # Newton's method on the logarithm of the rate, with bisection if a step leaves the bracket.
    lower_bounds, upper_bounds = np.full(len(distances), -10.0), np.full(len(distances), 30.0)
    log_rates = -np.log((distances @ row_counts / row_counts.sum()).clip(1e-12)) + 1
    for _ in range(_MAX_NEWTON_ITERATIONS):
        rates = np.exp(log_rates)
        weights = _exponentiate_in_place(distances * -rates[:, None])
        squared_weights = weights * weights
        weight_sums, squared_sums = weights @ row_counts, squared_weights @ row_counts
        residuals = 2 * np.log(weight_sums) - np.log(squared_sums) - log_targets
        has_converged = np.abs(residuals) < 1e-6
        if has_converged.all():
            break
        means_by_square = (squared_weights * distances) @ row_counts / squared_sums
        means_by_weight = (weights * distances) @ row_counts / weight_sums
        derivatives = 2 * rates * (means_by_square - means_by_weight)
        lower_bounds = np.where(residuals > 0, log_rates, lower_bounds)
        upper_bounds = np.where(residuals > 0, upper_bounds, log_rates)
        proposals = log_rates - (residuals / derivatives.clip(max=-1e-9)).clip(-2, 2)
        is_in_bracket = (lower_bounds < proposals) & (proposals < upper_bounds)
        proposals = np.where(is_in_bracket, proposals, (lower_bounds + upper_bounds) / 2)
        log_rates = np.where(has_converged, log_rates, proposals)
    solved_rates: Array = np.exp(log_rates)
    return solved_rates


def _exponentiate_in_place(exponents: Array) -> Array:
    """Return exp(`exponents`), clipped because results near underflow are slow and negligible."""
    powers: Array = np.exp(exponents.clip(_MIN_EXPONENT, out=exponents), out=exponents)
    return powers


def _split_into_blocks(row_count: int, column_count: int) -> list[slice]:
    """Return row slices of at most `_MAX_BLOCK_ELEMENTS` elements, but of at least one row."""
    block_rows = max(1, _MAX_BLOCK_ELEMENTS // column_count)
    return [slice(start, start + block_rows) for start in range(0, row_count, block_rows)]
