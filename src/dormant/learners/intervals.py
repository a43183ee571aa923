"""Supervised discretisation by minimum description length.

Source: Fayyad and Irani, "Multi-Interval Discretization of Continuous-Valued Attributes for
Classification Learning" (1993). As in Weka's CFS, the cost of a cut depends on the number of gaps
between distinct values, not on the number of rows.
"""

import math

import numpy as np

from dormant.learners.counts import (
    Array,
    compute_information_bits,
    compute_midpoint,
    sum_counts_by_value,
)


def find_cut_points(column: Array, counts: Array) -> Array:
    """Return the sorted thresholds on `column` that save more bits than they cost."""
    values, value_counts = sum_counts_by_value(column, counts)
    cut_points = []
    stack = [(0, len(values))]
    while stack:
        start, end = stack.pop()
        if values_below := _count_values_below_best_cut(value_counts[:, start:end]):
            cut_index = start + values_below
            cut_points.append(compute_midpoint(values[cut_index - 1], values[cut_index]))
            stack += [(start, cut_index), (cut_index, end)]
    return np.sort(cut_points)


def _count_values_below_best_cut(counts: Array) -> int:
    """Return the number of values below the best cut, or 0 if its gain does not cover its cost."""
    cut_count = counts.shape[1] - 1
    if not cut_count:
        return 0
    totals = counts.sum(axis=1)
    counts_below = counts[:, :-1].cumsum(axis=1)
    counts_above = totals[:, None] - counts_below
    best_cut = (
        compute_information_bits(counts_below) + compute_information_bits(counts_above)
    ).argmin()

    # The three columns are the whole interval and its two parts, and `signs` subtracts the parts.
    part_counts = np.column_stack([totals, counts_below[:, best_cut], counts_above[:, best_cut]])
    signs = np.array([1, -1, -1])
    part_bits = compute_information_bits(part_counts)
    classes_per_part = np.count_nonzero(part_counts, axis=0)
    weighted_entropies = classes_per_part * part_bits / part_counts.sum(axis=0)
    class_coding_bits = math.log2(3 ** int(classes_per_part[0]) - 2) - signs @ weighted_entropies
    gain_bits, cost_bits = signs @ part_bits, math.log2(cut_count) + class_coding_bits
    return int(best_cut) + 1 if gain_bits > max(1e-9, cost_bits) else 0


def discretise_features(X: Array, cut_points: list[Array]) -> Array:
    """Return the interval index, from 0, of each value. `cut_points` has one array per feature."""
    columns = zip(cut_points, X.T, strict=True)
    return np.column_stack([np.searchsorted(thresholds, column) for thresholds, column in columns])
