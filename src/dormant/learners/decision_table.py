"""The decision table learner.

Source: Kohavi, "The Power of Decision Tables" (1995).
"""

import numpy as np

from dormant.learners.base import Learner
from dormant.learners.best_first import FeatureSubset, search_best_first
from dormant.learners.counts import Array, find_distinct_rows, sum_counts_by_group
from dormant.learners.intervals import discretise_features, find_cut_points


class DecisionTable(Learner):
    """A lookup table on the discretised features that give the best leave-one-out accuracy.

    The feature search stops after `patience` consecutive expansions without an improvement.

    `cuts_` has the cut points of every feature, and `features_` the indexes of the selected ones.
    Each row of `cells_` is a combination of their intervals, with its class counts in `counts_`.
    `prior_` has the overall class counts, which apply to a combination that is not in the table.
    """

    def __init__(self, patience: int = 5) -> None:
        self.patience = patience

    def _fit_counts(self, rows: Array, counts: Array) -> None:
        self.cuts_ = [find_cut_points(column, counts) for column in rows.T]
        discrete_rows, inverse_indexes = find_distinct_rows(discretise_features(rows, self.cuts_))
        counts = sum_counts_by_group(counts, inverse_indexes)
        self.prior_ = counts.sum(axis=1, keepdims=True)

        def compute_merit(subset: FeatureSubset) -> float:
            _, cell_indexes = _find_cells(discrete_rows[:, list(subset)])
            return self._compute_accuracy(sum_counts_by_group(counts, cell_indexes))

        best_subset = search_best_first(rows.shape[1], compute_merit, self.patience)
        self.features_ = np.array(best_subset, dtype=np.intp)
        self.cells_, cell_indexes = _find_cells(discrete_rows[:, self.features_])
        self.counts_ = sum_counts_by_group(counts, cell_indexes)

    def _compute_accuracy(self, cell_counts: Array) -> float:
        """Return the leave-one-out accuracy, in percent, of a table with these `cell_counts`."""
        # A row is correct if its class is strictly the most frequent among the cell's other rows.
        runner_up_counts = np.sort(cell_counts, axis=0)[:-1].max(axis=0, initial=0)
        correct_in_shared_cells = cell_counts[cell_counts - 1 > runner_up_counts].sum()
        # The only row of a cell is classified as the most frequent class overall.
        is_singleton = cell_counts.sum(axis=0) == 1
        correct_in_singletons = cell_counts[self.prior_.argmax(), is_singleton].sum()
        return float(100 * (correct_in_shared_cells + correct_in_singletons) / cell_counts.sum())

    def _compute_votes(self, X: Array) -> Array:
        cell_count = len(self.cells_)
        queries = discretise_features(X, self.cuts_)[:, self.features_]
        # Indexing the cells and the queries together matches each query to its cell.
        _, cell_indexes = _find_cells(np.vstack([self.cells_, queries]))
        cell_votes = np.tile(self.prior_, cell_indexes.max() + 1)
        cell_votes[:, cell_indexes[:cell_count]] = self.counts_
        votes: Array = cell_votes[:, cell_indexes[cell_count:]] + 1  # Laplace smoothing.
        return votes


def _find_cells(discrete_rows: Array) -> tuple[Array, Array]:
    """Return the result of `find_distinct_rows`. Rows without features share a single cell."""
    if not discrete_rows.shape[1]:
        return discrete_rows[:1], np.zeros(len(discrete_rows), dtype=np.intp)
    return find_distinct_rows(discrete_rows)
