"""Logistic regression with a Gaussian prior, and the conversion of log odds to risks and flags."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from dormant.common.arrays import BoolArray, FloatArray, IntArray

_MAX_NEWTON_ITERATIONS = 50
_CONVERGENCE_TOLERANCE = 1e-4  # The iteration stops when no parameter changes by this much.
_MIN_STEP_SIZE = 1e-6  # The line search does not halve a step that is smaller than this.
# This penalty is just large enough to keep the intercept finite for a group without defects.
_INTERCEPT_L2_PENALTY = 0.05
# With this exponent, a threshold whose MCC is 7% below the best has half the weight of the best.
_THRESHOLD_WEIGHT_EXPONENT = 10


def compute_sigmoid(log_odds: FloatArray) -> FloatArray:
    """Return the probabilities for `log_odds`, without overflow for large values."""
    return np.exp(-np.logaddexp(0, -log_odds))


def compute_linear_score(
    coefficients: Mapping[str, float], features: Mapping[str, FloatArray | float]
) -> FloatArray:
    """Return the sum of `features`, each times the coefficient of the same name."""
    return np.asarray(sum(coefficients[name] * values for name, values in features.items()))


def fit_coefficients(
    X: FloatArray,
    y: BoolArray,
    sample_weights: FloatArray,
    groups: IntArray,
    prior_coefficients: FloatArray,
    l2_penalties: FloatArray,
) -> FloatArray:
    """Return the coefficient of each column of `X`, fitted by Newton's method.

    Each coefficient is shrunk toward its value in `prior_coefficients`, with the strength that
    `l2_penalties` gives for it. `groups` identifies the release of each row. Each group has its own
    intercept, which is not returned. A file is therefore compared only with the files of the same
    release, whose defects have had equally long to be discovered.
    """
    group_indexes = np.unique(groups, return_inverse=True)[1]
    feature_count, group_count = X.shape[1], group_indexes.max() + 1
    base_rate = (sample_weights @ y + 0.5) / (sample_weights.sum() + 1)
    base_log_odds = np.log(base_rate / (1 - base_rate))
    # A parameter vector holds the coefficients and then the intercept of each group.
    prior_parameters = np.concatenate([prior_coefficients, np.full(group_count, base_log_odds)])
    penalties = np.concatenate([l2_penalties, np.full(group_count, _INTERCEPT_L2_PENALTY)])

    def compute_log_odds(parameters: FloatArray) -> FloatArray:
        return X @ parameters[:feature_count] + parameters[feature_count:][group_indexes]

    def compute_loss(parameters: FloatArray) -> float:
        row_losses = np.logaddexp(0, np.where(y, -1, 1) * compute_log_odds(parameters))
        penalty = penalties @ (parameters - prior_parameters) ** 2 / 2
        return float(sample_weights @ row_losses + penalty)

    # The Hessian is the most expensive part of an iteration. It affects only the direction of a
    # step and not the optimum, so single precision is sufficient.
    row_order = np.argsort(group_indexes, kind="stable")
    sorted_features = X.T.astype(np.float32)[:, row_order]
    group_offsets = np.searchsorted(group_indexes[row_order], range(group_count))

    parameters = prior_parameters
    for _ in range(_MAX_NEWTON_ITERATIONS):
        risks = compute_sigmoid(compute_log_odds(parameters))
        residuals = sample_weights * (y - risks)
        curvatures = sample_weights * risks * (1 - risks)
        hessian = _compute_hessian(sorted_features, curvatures[row_order], group_offsets)
        gradient = np.concatenate([residuals @ X, np.bincount(group_indexes, residuals)])
        step = np.linalg.solve(
            hessian + np.diag(penalties), gradient - penalties * (parameters - prior_parameters)
        )
        current_loss = compute_loss(parameters)
        while abs(step).max() > _MIN_STEP_SIZE and compute_loss(parameters + step) > current_loss:
            step /= 2
        parameters = parameters + step
        if abs(step).max() < _CONVERGENCE_TOLERANCE:
            break
    return parameters[:feature_count]


def _compute_hessian(
    features: NDArray[np.float32], curvatures: FloatArray, group_offsets: NDArray[np.intp]
) -> FloatArray:
    """Return the Hessian of the log loss, for the coefficients and then the group intercepts.

    `features` has a column for each sample. The samples are sorted by group, and `group_offsets`
    has the index of each group's first sample.
    """
    weighted_features = features * curvatures.astype(np.float32)
    cross_block = np.add.reduceat(weighted_features, group_offsets, axis=1)
    intercept_block = np.diag(np.add.reduceat(curvatures, group_offsets))
    return np.block(
        [[weighted_features @ features.T, cross_block], [cross_block.T, intercept_block]]
    )


def solve_intercept(log_odds: FloatArray, prevalence: float) -> float:
    """Return the value to add to `log_odds` so that the mean risk equals `prevalence`."""
    lower_bound, upper_bound = -log_odds.max() - 20, -log_odds.min() + 20
    while upper_bound - lower_bound > 1e-9:
        midpoint = (lower_bound + upper_bound) / 2
        if compute_sigmoid(log_odds + midpoint).mean() < prevalence:
            lower_bound = midpoint
        else:
            upper_bound = midpoint
    return float(lower_bound)


def find_best_threshold(risks: FloatArray) -> float:
    """Return the threshold that roughly maximises the expected MCC, if `risks` are calibrated.

    Very different thresholds can be almost equally good. This function averages those instead of
    taking the best one, so that a small change in `risks` does not change many flags. The
    threshold never separates equal risks, and it is 0.5 if all risks are equal.
    """
    sorted_risks = np.sort(risks)[::-1]
    # The numbers of rows that can be flagged without separating equal risks.
    valid_counts = np.flatnonzero(sorted_risks[:-1] - sorted_risks[1:] > 1e-9) + 1
    if not len(valid_counts):
        return 0.5
    flagged_counts = np.arange(1, len(sorted_risks))
    excess_risks = (sorted_risks - sorted_risks.mean()).cumsum()[:-1]
    # This is the expected MCC for each of `flagged_counts`, up to a constant factor.
    scaled_mccs = excess_risks / np.sqrt(flagged_counts * (len(sorted_risks) - flagged_counts))
    weights = (scaled_mccs / scaled_mccs.max()) ** _THRESHOLD_WEIGHT_EXPONENT
    target_count = np.average(flagged_counts, weights=weights)
    best_count = valid_counts[abs(valid_counts - target_count).argmin()]
    return float(sorted_risks[best_count - 1] + sorted_risks[best_count]) / 2
