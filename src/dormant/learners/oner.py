"""The 1R learner, which classifies by a single feature.

Source: Holte, "Very Simple Classification Rules Perform Well on Most Commonly Used Datasets"
(1993).
"""

import numpy as np
from sklearn.utils import Tags

from dormant.learners.base import Learner
from dormant.learners.counts import (
    Array,
    compute_midpoint,
    sum_counts_by_group,
    sum_counts_by_value,
)


class OneR(Learner):
    """Intervals of the one feature that gives the fewest errors. Probabilities are 0 or 1.

    `feature_` is the index of that feature, `cuts_` are the boundaries of its intervals, and
    `counts_` has the class counts of each interval.
    """

    def __init__(self, min_leaf: int = 6) -> None:
        self.min_leaf = min_leaf

    def _fit_counts(self, rows: Array, counts: Array) -> None:
        rules = [self._find_intervals(*sum_counts_by_value(column, counts)) for column in rows.T]
        correct_counts = [interval_counts.max(axis=0).sum() for _, interval_counts in rules]
        self.feature_ = int(np.argmax(correct_counts))
        self.cuts_, self.counts_ = rules[self.feature_]

    def _find_intervals(self, values: Array, counts: Array) -> tuple[Array, Array]:
        """Return the cut points between the sorted `values`, and the counts of each interval.

        An interval ends when its majority class has `min_leaf` rows, and the next value has a
        different majority class.
        """
        is_start = np.zeros(len(values), dtype=bool)
        interval_counts = [0.0] * len(counts)
        for index, value_counts in enumerate(counts.T.tolist()):
            majority_count = max(interval_counts)
            if majority_count >= self.min_leaf and (
                value_counts.index(max(value_counts)) != interval_counts.index(majority_count)
            ):
                is_start[index], interval_counts = True, value_counts
            else:
                count_pairs = zip(interval_counts, value_counts, strict=True)
                interval_counts = [total + count for total, count in count_pairs]
        start_indexes = np.flatnonzero(is_start)
        cut_points = compute_midpoint(values[start_indexes - 1], values[start_indexes])
        return cut_points, sum_counts_by_group(counts, is_start.cumsum())

    def _compute_votes(self, X: Array) -> Array:
        interval_indexes = np.searchsorted(self.cuts_, X[:, self.feature_])
        class_indexes = self.counts_.argmax(axis=0)[interval_indexes]
        return np.eye(len(self.counts_))[:, class_indexes]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # One feature is too few to reach the accuracy that scikit-learn's checks expect.
        tags.classifier_tags.poor_score = True
        return tags
