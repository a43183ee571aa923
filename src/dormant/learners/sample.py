"""The training rows that reach a tree node or a rule, and their candidate binary splits."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dormant.learners.counts import Array, compute_information_bits


class Cuts(NamedTuple):
    """Candidate splits, one between each two adjacent values, sorted by feature and value."""

    features: Array  # The index of each cut's feature.
    low_values: Array  # The largest value below each cut.
    high_values: Array  # The smallest value above each cut.
    counts_below: Array  # The class counts on each side, with the shape (classes, cuts).
    counts_above: Array

    def compute_gains(self) -> Array:
        """Return the information gain of each cut, in bits summed over all rows."""
        total_counts = self.counts_below[:, :1] + self.counts_above[:, :1]
        gains: Array = (
            compute_information_bits(total_counts)
            - compute_information_bits(self.counts_below)
            - compute_information_bits(self.counts_above)
        )
        return gains.round(8)  # Floating-point errors must not break ties.


@dataclass(frozen=True)
class Sample:
    """A subset of the training rows. The rows are sorted once, and subsets keep that order."""

    columns: Array  # The whole training set, with the shape (features, rows).
    counts: Array  # The whole training set's counts, with the shape (classes, rows).
    sorted_indexes: Array  # For each feature, the indexes of this subset's rows, sorted by value.

    @staticmethod
    def from_rows(rows: Array, counts: Array) -> "Sample":
        """Return the sample that contains all of the distinct `rows`."""
        columns = np.ascontiguousarray(rows.T)
        return Sample(columns, counts, columns.argsort(axis=1))

    @cached_property
    def class_totals(self) -> Array:
        """Return the number of rows of each class in this sample."""
        totals: Array = self.counts.take(self.sorted_indexes[0], axis=1).sum(axis=1)
        return totals

    def select_rows(self, row_mask: Array) -> "Sample":
        """Return the rows that are set in `row_mask`, a mask over the whole training set."""
        return self._filter_indexes(row_mask.take(self.sorted_indexes))

    def replace_counts(self, counts: Array) -> "Sample":
        """Return this sample with other `counts`, without the rows whose counts are all 0."""
        sample = Sample(self.columns, counts, self.sorted_indexes)
        return sample.select_rows(counts.sum(axis=0) > 0)

    def split_rows(self, feature: int, threshold: float) -> tuple["Sample", "Sample"]:
        """Return the rows whose `feature` is at most `threshold`, and the other rows."""
        is_below = self.columns[feature].take(self.sorted_indexes) <= threshold
        return self._filter_indexes(is_below), self._filter_indexes(~is_below)

    def find_cuts(self, min_leaf: float = 0) -> Cuts:
        """Return the cuts that leave at least `min_leaf` rows on each side."""
        values = np.take_along_axis(self.columns, self.sorted_indexes, axis=1)
        cumulative_counts = self.counts.take(self.sorted_indexes, axis=1).cumsum(axis=2)
        rows_below = cumulative_counts.sum(axis=0)
        is_valid = (rows_below >= min_leaf) & (rows_below <= self.class_totals.sum() - min_leaf)
        is_valid[:, :-1] &= values[:, :-1] < values[:, 1:]
        is_valid[:, -1:] = False
        flat_indexes = np.flatnonzero(is_valid)
        class_count = len(cumulative_counts)
        counts_below = cumulative_counts.reshape(class_count, -1).take(flat_indexes, axis=1)
        return Cuts(
            features=flat_indexes // values.shape[1],
            low_values=values.take(flat_indexes),
            high_values=values.take(flat_indexes + 1),
            counts_below=counts_below,
            counts_above=self.class_totals[:, None] - counts_below,
        )

    def _filter_indexes(self, mask: Array) -> "Sample":
        """Return the rows that are set in `mask`, which has the shape of `sorted_indexes`."""
        sorted_indexes = self.sorted_indexes[mask].reshape(len(self.sorted_indexes), -1)
        return Sample(self.columns, self.counts, sorted_indexes)
