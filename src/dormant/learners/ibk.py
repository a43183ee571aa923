"""The k-nearest-neighbours learner, which Weka calls IBk.

Source: Aha, Kibler and Albert, "Instance-Based Learning Algorithms" (1991).
"""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from dormant.learners.base import RangeScaled
from dormant.learners.counts import Array, find_distinct_rows


class IBk(RangeScaled):
    """A vote of the `neighbours` nearest rows. Unlike in `KNeighborsClassifier`, all ties vote.

    `rows_` are the scaled distinct training rows, and `counts_` has their class counts.
    """

    def __init__(self, neighbours: int = 1) -> None:
        self.neighbours = neighbours

    def _fit_counts(self, rows: Array, counts: Array) -> None:
        self.rows_, self.counts_ = self._fit_and_scale(rows), counts

    def _compute_votes(self, X: Array) -> Array:
        # The search index is built here, so that it is never loaded from an untrusted model file.
        search_index = NearestNeighbors().fit(self.rows_)
        queries, inverse_indexes = find_distinct_rows(self._scale_features(X))
        row_weights = self.counts_.sum(axis=0)
        required_weight = min(self.neighbours, row_weights.sum())
        votes = np.zeros((len(self.counts_), len(queries)))
        pending_queries, candidate_count = np.arange(len(queries)), self.neighbours
        while len(pending_queries):
            candidate_count = min(4 * candidate_count, len(self.rows_))
            distances, nearest_rows = search_index.kneighbors(
                queries[pending_queries], candidate_count
            )
            has_required_weight = row_weights[nearest_rows].cumsum(axis=1) >= required_weight
            last_neighbours = has_required_weight.argmax(axis=1, keepdims=True)
            radii = np.take_along_axis(distances, last_neighbours, axis=1)
            # The tolerance treats distances that differ only by rounding errors as ties.
            is_voter = distances**2 <= radii**2 * (1 + 1e-9) + 1e-13
            votes[:, pending_queries] = (self.counts_[:, nearest_rows] * is_voter).sum(axis=2)
            # If even the last candidate ties, the query is repeated with more candidates.
            pending_queries = pending_queries[is_voter[:, -1] & (candidate_count < len(self.rows_))]
        # With smoothing, a unanimous vote of more rows gives a higher probability.
        smoothed_votes: Array = votes[:, inverse_indexes] + 1 / row_weights.sum()
        return smoothed_votes
