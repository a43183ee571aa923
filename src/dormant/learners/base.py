"""Base classes that implement the scikit-learn contract for Dormant's own learners.

Fitted learners hold plain arrays and predict through numpy, which checks every index, so a
forged model file cannot cause an out-of-bounds memory access.
"""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dormant.common.errors import DormantError
from dormant.learners.counts import Array, count_distinct_rows

RandomState = int | np.random.RandomState | None  # What scikit-learn accepts as `random_state`.

# The minimum and maximum of each numeric parameter, both inclusive.
_PARAMETER_BOUNDS = {
    "blend": (0.01, 0.99),
    "confidence": (0.001, 0.5),
    "folds": (2, np.inf),
    "min_leaf": (1, np.inf),
    "min_rate": (0, np.inf),
    "neighbours": (1, np.inf),
    "optimisations": (0, np.inf),
    "patience": (1, np.inf),
    "seconds": (0, np.inf),
    "trials": (1, np.inf),
}


def validate_training_data(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, reset: bool = True
) -> tuple[Array, Array]:
    """Validate the parameters of `estimator`, and return `X` and `y` as validated arrays.

    If `reset` is false, `X` must have the features that `estimator` was last fitted on.
    """
    for name, value in estimator.get_params().items():
        if name not in _PARAMETER_BOUNDS or value is None:
            continue
        minimum, maximum = _PARAMETER_BOUNDS[name]
        if not minimum <= value <= maximum:
            raise DormantError(
                f"The parameter '{name}' must be between {minimum} and {maximum}, got {value}.",
                about=name,
            )
    features, labels = validate_data(estimator, X, y, dtype=np.float64, reset=reset)
    check_classification_targets(labels)
    return features, labels


def create_random_generator(random_state: RandomState) -> np.random.Generator:
    """Return a numpy generator that is seeded from a scikit-learn `random_state`."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


class Learner(ClassifierMixin, BaseEstimator, ABC):
    """A classifier that is fitted on distinct rows with class counts, and predicts by votes."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on the features `X` and labels `y`. The order of the rows has no effect."""
        X, y = validate_training_data(self, X, y)
        self.classes_, class_indexes = np.unique(y, return_inverse=True)
        self._fit_counts(*count_distinct_rows(X, class_indexes))
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the class probabilities of each row of `X`, in the order of `classes_`."""
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float64, reset=False)
        votes = self._compute_votes(features)
        probabilities: Array = (votes / votes.sum(axis=0)).T
        return probabilities

    def predict(self, X: ArrayLike) -> Array:
        """Return the most probable class of each row of `X`."""
        class_indexes = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[class_indexes]
        return labels

    @abstractmethod
    def _fit_counts(self, rows: Array, counts: Array) -> None:
        """Fit on the distinct `rows` and their `counts`, which have the shape (classes, rows)."""

    @abstractmethod
    def _compute_votes(self, X: Array) -> Array:
        """Return weights of the shape (classes, rows), proportional to the probabilities."""


class RangeScaled(Learner):
    """A learner that scales each feature so that its range in the training data is 0 to 1.

    `low_` is the minimum of each feature, and `span_` is the width of its range.
    """

    def _fit_and_scale(self, rows: Array) -> Array:
        """Record the range of each feature in `rows`, and return the scaled rows."""
        self.low_ = rows.min(axis=0)
        spans = np.ptp(rows, axis=0)
        # An infinite span scales a constant feature to 0, so that it has no influence.
        self.span_ = np.where(spans > 0, spans, np.inf)
        return self._scale_features(rows)

    def _scale_features(self, X: Array) -> Array:
        scaled_features: Array = (X - self.low_) / self.span_
        return scaled_features
