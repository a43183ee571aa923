"""Training data as distinct rows, each with a count for every class.

Defect tables have many duplicate rows, because all unchanged files have the same process metrics.
This representation is smaller, and it makes a model independent of the order of the rows. In an
array named `counts`, the first axis is always the class.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

Array = NDArray[Any]  # The learners pass features, labels of any dtype, indexes and masks.


def find_distinct_rows(X: Array) -> tuple[Array, Array]:
    """Return the sorted distinct rows of `X`, and the index among them of each row of `X`."""
    # This is several times faster than np.unique(axis=0).
    order = np.lexsort(X.T[::-1])
    sorted_rows = X[order]
    is_first_occurrence = np.append(True, (sorted_rows[1:] != sorted_rows[:-1]).any(axis=1))
    inverse_indexes = np.empty_like(order)
    inverse_indexes[order] = is_first_occurrence.cumsum() - 1
    return sorted_rows[is_first_occurrence], inverse_indexes


def sum_counts_by_group(counts: Array, group_indexes: Array) -> Array:
    """Return the total `counts` of each group. `group_indexes` gives each row's group, from 0."""
    return np.array([np.bincount(group_indexes, weights=class_counts) for class_counts in counts])


def count_distinct_rows(X: Array, class_indexes: Array) -> tuple[Array, Array]:
    """Return the distinct rows of `X` and their counts. `class_indexes` start at 0."""
    rows, inverse_indexes = find_distinct_rows(X)
    counts = np.zeros((class_indexes.max() + 1, len(rows)))
    np.add.at(counts, (class_indexes, inverse_indexes), 1)
    return rows, counts


def sum_counts_by_value(column: Array, counts: Array) -> tuple[Array, Array]:
    """Return the sorted distinct values of `column`, and the total `counts` of each."""
    values, inverse_indexes = np.unique(column, return_inverse=True)
    return values, sum_counts_by_group(counts, inverse_indexes)


def sample_holdout_counts(counts: Array, fold_count: int, generator: np.random.Generator) -> Array:
    """Return the counts of a stratified random sample of 1 / `fold_count` of the rows."""
    holdout_counts = [
        generator.multivariate_hypergeometric(
            class_counts, round(class_counts.sum() / fold_count), method="count"
        )
        for class_counts in counts.astype(np.int64)
    ]
    return np.array(holdout_counts, dtype=float)


def compute_information_bits(counts: Array) -> Array:
    """Return the bits that encode the class of every row: the row count times the entropy.

    The class axis of `counts` is reduced, so one-dimensional `counts` give a numpy scalar.
    """
    total = counts.sum(axis=0)
    bits: Array = (xlogy(total, total) - xlogy(counts, counts).sum(axis=0)) / np.log(2)
    return bits


def compute_midpoint(low: Array, high: Array) -> Array:
    """Return the midpoint of `low` and `high`. It is below `high` even for adjacent floats."""
    midpoint: Array = np.clip(low / 2 + high / 2, low, np.nextafter(high, low))
    return midpoint
