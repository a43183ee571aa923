"""Correlation-based feature selection (CFS).

Source: Hall, "Correlation-based Feature Selection for Machine Learning" (1999).
"""

from functools import cache
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dormant.learners.base import validate_training_data
from dormant.learners.best_first import FeatureSubset, search_best_first
from dormant.learners.counts import Array, compute_information_bits, count_distinct_rows
from dormant.learners.intervals import discretise_features, find_cut_points


class CfsSelector(SelectorMixin, BaseEstimator):
    """A selector of features that correlate strongly with the class and weakly with each other.

    The search stops after `patience` consecutive expansions without an improvement. With
    `locally_predictive`, a feature that the search excluded is added if it correlates with the
    class at least as strongly as with any selected feature.

    `support_` is the mask of the selected features. At least one feature is selected.
    """

    def __init__(self, locally_predictive: bool = True, patience: int = 5) -> None:
        self.locally_predictive = locally_predictive
        self.patience = patience

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Select features by their symmetrical uncertainty with `y`, after discretising `X`."""
        X, y = validate_training_data(self, X, y)
        class_indexes = np.unique(y, return_inverse=True)[1]
        rows, counts = count_distinct_rows(X, class_indexes)
        cut_points = [find_cut_points(column, counts) for column in rows.T]
        columns = discretise_features(X, cut_points).T.copy()
        relevance = np.array(
            [_compute_symmetrical_uncertainty(column, class_indexes) for column in columns]
        )

        @cache
        def compute_redundancy(first_feature: int, second_feature: int) -> float:
            # A feature with a single interval adds no information to any other feature.
            if not (relevance[first_feature] and relevance[second_feature]):
                return 1
            return _compute_symmetrical_uncertainty(columns[first_feature], columns[second_feature])

        def compute_merit(subset: FeatureSubset) -> float:
            if not subset:
                return 0
            redundancy = sum(compute_redundancy(*pair) for pair in combinations(subset, 2))
            return float(relevance[list(subset)].sum() / np.sqrt(len(subset) + 2 * redundancy))

        best_subset = search_best_first(len(columns), compute_merit, self.patience)
        selected_features = set(best_subset) or {int(relevance.argmax())}
        if self.locally_predictive:
            for feature in np.argsort(-relevance, kind="stable").tolist():
                if all(
                    compute_redundancy(*sorted((feature, selected_feature))) <= relevance[feature]
                    for selected_feature in selected_features
                ):
                    selected_features.add(feature)
        self.support_ = np.isin(np.arange(len(columns)), list(selected_features))
        return self

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _compute_symmetrical_uncertainty(first_column: Array, second_column: Array) -> float:
    """Return the symmetrical uncertainty: 0 if independent, 1 if each determines the other."""
    first_bits = compute_information_bits(np.bincount(first_column))
    second_bits = compute_information_bits(np.bincount(second_column))
    marginal_bits = first_bits + second_bits
    if not marginal_bits:
        return 0
    pair_codes = first_column * (second_column.max() + 1) + second_column
    joint_bits = compute_information_bits(np.bincount(pair_codes))
    return round(float(2 * (marginal_bits - joint_bits) / marginal_bits), 12)
