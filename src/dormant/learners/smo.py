"""A linear support vector machine, which Weka calls SMO.

It is trained by LIBSVM's variant of Platt's sequential minimal optimisation.
"""

from itertools import combinations

import numpy as np
from sklearn.svm import SVC

from dormant.learners.base import RangeScaled
from dormant.learners.counts import Array


class SMO(RangeScaled):
    """One hyperplane for each pair of classes. With two classes, probabilities are 0 or 1.

    `C` is the penalty on margin violations. Each row of `pairs_` has two class indexes, and the
    same row of `coef_` and `intercept_` is their hyperplane, positive on the second class's side.
    """

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def _fit_counts(self, rows: Array, counts: Array) -> None:
        rows = self._fit_and_scale(rows)
        pairs = list(combinations(range(len(counts)), 2))
        self.pairs_ = np.array(pairs, dtype=np.intp).reshape(-1, 2)
        self.coef_ = np.zeros((len(pairs), rows.shape[1]))
        self.intercept_ = np.zeros(len(pairs))
        for index, pair in enumerate(self.pairs_):
            binary_labels, row_indexes = counts[pair].nonzero()
            weights = counts[pair][binary_labels, row_indexes]
            svm = SVC(kernel="linear", C=self.C).fit(rows[row_indexes], binary_labels, weights)
            self.coef_[index], self.intercept_[index] = svm.coef_[0], svm.intercept_[0]

    def _compute_votes(self, X: Array) -> Array:
        if not len(self.pairs_):
            return np.ones((1, len(X)))
        is_second_class = self._scale_features(X) @ self.coef_.T + self.intercept_ > 0
        winners = np.where(is_second_class, self.pairs_[:, 1], self.pairs_[:, 0])
        return np.array([(winners == index).sum(axis=1) for index in range(len(self.classes_))])
