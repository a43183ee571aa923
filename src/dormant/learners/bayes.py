"""Naive Bayes for numeric features.

Source: John and Langley, "Estimating Continuous Distributions in Bayesian Classifiers" (1995).
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, softmax

from dormant.learners.base import Learner, validate_training_data
from dormant.learners.counts import Array, count_distinct_rows

_MIN_LIKELIHOOD = 1e-75  # Prevents a single feature from excluding a class.
_MIN_VARIANCE = 1 / 36  # At this variance, ±3 standard deviations span one unit of precision.
_DEFAULT_PRECISION = 0.01  # For a feature that is constant in the training data.


class NaiveBayes(Learner):
    """One normal distribution for each class and feature, evaluated at the feature's precision.

    `precision_` is the mean gap between a feature's distinct training values. Unlike `GaussianNB`,
    this remains valid if a feature is constant within a class, as change counts often are.

    `sizes_` is the row count of each class. `means_` and `squares_`, the sum of squared deviations
    from the mean, have the shape (classes, features) and are in units of `precision_`.
    """

    def _fit_counts(self, rows: Array, counts: Array) -> None:
        self._initialise_statistics(rows)
        self._update_statistics(rows, counts)

    def _initialise_statistics(self, rows: Array) -> None:
        gap_counts = np.array([len(np.unique(column)) - 1 for column in rows.T])
        mean_gaps = np.ptp(rows, axis=0) / gap_counts.clip(1)
        self.precision_ = np.where(gap_counts > 0, mean_gaps, _DEFAULT_PRECISION)
        self.sizes_ = np.zeros(len(self.classes_))
        self.means_ = np.zeros((len(self.classes_), rows.shape[1]))
        self.squares_ = np.zeros_like(self.means_)

    def _update_statistics(self, rows: Array, counts: Array) -> None:
        """Add `rows` to the running means and squared deviations, by Welford's method."""
        values = np.rint(rows / self.precision_)
        for class_index in np.flatnonzero(counts.any(axis=1)):
            class_counts = counts[class_index]
            self.sizes_[class_index] += class_counts.sum()
            old_deviations = values - self.means_[class_index]
            self.means_[class_index] += class_counts @ old_deviations / self.sizes_[class_index]
            new_deviations = values - self.means_[class_index]
            self.squares_[class_index] += class_counts @ (old_deviations * new_deviations)

    def _compute_votes(self, X: Array) -> Array:
        values = np.rint(X / self.precision_)
        log_posteriors = []
        for class_size, means, squares in zip(self.sizes_, self.means_, self.squares_, strict=True):
            standard_deviations = np.sqrt((squares / max(class_size, 1)).clip(_MIN_VARIANCE))
            distances = np.abs(values - means)
            # The likelihood is the probability of an interval of width 1 around the value.
            upper_cdf = ndtr((0.5 - distances) / standard_deviations)
            lower_cdf = ndtr((-0.5 - distances) / standard_deviations)
            log_likelihoods = np.log((upper_cdf - lower_cdf).clip(_MIN_LIKELIHOOD)).sum(axis=1)
            log_posteriors.append(np.log(class_size + 1) + log_likelihoods)
        votes: Array = softmax(log_posteriors, axis=0)
        return votes


class NaiveBayesUpdateable(NaiveBayes):
    """Naive Bayes with incremental training. The first batch determines `precision_`."""

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Update the model with one batch.

        On the first call, `classes` must list every class unless they all occur in `y`.
        """
        is_first_batch = not hasattr(self, "classes_")
        X, y = validate_training_data(self, X, y, reset=is_first_batch)
        if is_first_batch:
            known_classes = np.unique(y if classes is None else classes)
        else:
            known_classes = self.classes_
        if not np.isin(y, known_classes).all():
            raise ValueError(
                f"`y` contains a new class that is not in {known_classes.tolist()}. "
                "Pass every class in `classes` on the first call of partial_fit."
            )
        if is_first_batch:
            self.classes_ = known_classes
            self._initialise_statistics(X)
        self._update_statistics(*count_distinct_rows(X, np.searchsorted(known_classes, y)))
        return self
