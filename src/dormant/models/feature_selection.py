"""Select the columns of a feature matrix: by variance, by collinearity, or by elimination."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from dormant.common.arrays import BoolArray, FloatArray
from dormant.evaluation.measures import compute_auc_pr
from dormant.learners.registry import make_learner

MAX_VIF = 10.0  # The largest variance inflation factor (VIF) that a selected column may have.
_IMPORTANCE_TREE_COUNT = 30  # The size of the forest that ranks columns for other estimators.

IndexArray = NDArray[np.intp]


@dataclass(frozen=True)
class ValidationFold:
    """An inner fold as imputed and scaled arrays."""

    X_train: FloatArray
    y_train: BoolArray
    X_test: FloatArray
    y_test: BoolArray


def select_by_variance(X: FloatArray) -> BoolArray:
    """Return a mask of the columns of `X` that are not constant."""
    return np.asarray(np.ptp(X, axis=0) > 0)


def select_by_vif(X: FloatArray) -> BoolArray:
    """Return a mask of non-constant columns among which no VIF exceeds `MAX_VIF`.

    The column with the highest VIF is removed repeatedly. Of tied columns, the last is removed.
    """
    is_selected = select_by_variance(X)
    correlations = np.zeros((len(is_selected), len(is_selected)))
    correlations[np.ix_(is_selected, is_selected)] = np.corrcoef(X[:, is_selected], rowvar=False)
    while is_selected.sum() > 1:
        selected_correlations = correlations[np.ix_(is_selected, is_selected)]
        # Duplicate columns make the matrix singular. The ridge gives them a very large VIF instead.
        ridge = 1e-9 * np.eye(len(selected_correlations))
        vifs = np.diag(np.linalg.inv(selected_correlations + ridge))
        if vifs.max() <= MAX_VIF:
            break
        worst_position = np.flatnonzero(vifs >= vifs.max() * (1 - 1e-4))[-1]
        is_selected[np.flatnonzero(is_selected)[worst_position]] = False
    return is_selected


def compute_rfecv_ranks(
    X: FloatArray, y: BoolArray, folds: Sequence[ValidationFold], estimator: BaseEstimator
) -> IndexArray:
    """Return each column's rank under recursive feature elimination with cross-validation.

    Selected columns have rank 1, and the earlier a column is eliminated, the higher its rank. The
    elimination stops at the step with the best mean AUC-PR on `folds`. Without folds, all columns
    are selected. The RFECV of scikit-learn is not usable here: it takes one label for each row,
    whereas each fold has the labels that were known at its own date.
    """
    ranks = np.ones(X.shape[1], dtype=np.intp)
    if not folds:
        return ranks
    mean_scores = np.mean([_score_elimination_steps(fold, estimator) for fold in folds], axis=0)
    # Of equally good steps, the last has the fewest columns.
    best_step = int(np.flatnonzero(mean_scores >= mean_scores.max() - 1e-12)[-1])
    for column_indexes, _ in islice(_iter_elimination_steps(X, y, estimator), best_step + 1):
        ranks[np.setdiff1d(np.arange(len(ranks)), column_indexes)] += 1
    return ranks


def predict_risks(estimator: BaseEstimator, X: FloatArray) -> FloatArray:
    """Return a risk between 0 and 1 for each row of `X`.

    This is the probability of a defect if `estimator` provides one. Otherwise it is the decision
    margin mapped into that range, or as a last resort the predicted label.
    """
    if hasattr(estimator, "predict_proba"):
        # The product selects the column of class 1, and also works if only one class was seen.
        return np.asarray(estimator.predict_proba(X) @ estimator.classes_.astype(float))
    if hasattr(estimator, "decision_function"):
        margins = estimator.decision_function(X)
        return np.asarray(0.5 + 0.5 * margins / (1 + abs(margins)))
    return np.asarray(estimator.predict(X), dtype=float)


def _score_elimination_steps(fold: ValidationFold, estimator: BaseEstimator) -> list[float]:
    """Return the AUC-PR on the test rows of `fold` after each elimination step."""
    steps = _iter_elimination_steps(fold.X_train, fold.y_train, estimator)
    return [
        compute_auc_pr(fold.y_test, predict_risks(fitted_estimator, fold.X_test[:, column_indexes]))
        for column_indexes, fitted_estimator in steps
    ]


def _iter_elimination_steps(
    X: FloatArray, y: BoolArray, estimator: BaseEstimator
) -> Iterator[tuple[IndexArray, BaseEstimator]]:
    """Yield the remaining column indexes, and a copy of `estimator` that is fitted to them.

    The first step has all columns. Each step removes the least important tenth, at least one.
    """
    column_indexes = np.arange(X.shape[1])
    while len(column_indexes):
        fitted_estimator = clone(estimator).fit(X[:, column_indexes], y.astype(int))
        yield column_indexes, fitted_estimator
        importances = _compute_importances(fitted_estimator, X[:, column_indexes], y)
        removal_count = max(1, len(column_indexes) // 10)
        retained_positions = np.argsort(importances, kind="stable")[removal_count:]
        column_indexes = np.sort(column_indexes[retained_positions])


def _compute_importances(estimator: BaseEstimator, X: FloatArray, y: BoolArray) -> FloatArray:
    """Return each column's importance to `estimator`, or to a random forest if it reports none."""
    if hasattr(estimator, "coef_"):
        return np.asarray(np.abs(estimator.coef_).ravel() * X.std(axis=0))
    if not hasattr(estimator, "feature_importances_"):
        forest = make_learner("random-forest").set_params(n_estimators=_IMPORTANCE_TREE_COUNT)
        estimator = forest.fit(X, y)
    return np.asarray(estimator.feature_importances_)
