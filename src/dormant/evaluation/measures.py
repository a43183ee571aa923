"""Measures of the quality of a ranking and of predicted labels. An undefined measure is NaN.

`y_true` holds the true labels, and rows are ranked by descending `scores`. Rows with equal scores
are treated as one group, so no measure depends on the order of the rows.
"""

from collections.abc import Iterable
from math import isnan, nan, sqrt

import numpy as np
from numpy.typing import ArrayLike

from dormant.common.arrays import BoolArray, FloatArray

FLAG_MEASURES = ("precision", "recall", "f1", "kappa", "mcc")
MEASURES = ("auc_pr", "auc_roc", *FLAG_MEASURES, "brier", "recall_at_20", "popt", "ifa")


def compute_measures(
    y_true: ArrayLike,
    scores: ArrayLike,
    flagged: ArrayLike | None = None,
    effort: ArrayLike | None = None,
    *,
    is_probability: bool = True,
    per_effort: bool = False,
) -> dict[str, float]:
    """Return all `MEASURES` by name, with NaN for those that need an argument that is None.

    The Brier score is NaN unless `is_probability`. With `per_effort`, the measures `recall_at_20`,
    `popt` and `ifa` rank the rows by score divided by `effort`.
    """
    measures = dict.fromkeys(MEASURES, nan)
    measures["auc_pr"] = compute_auc_pr(y_true, scores)
    measures["auc_roc"] = compute_auc_roc(y_true, scores)
    priorities = scores
    if per_effort and effort is not None:
        priorities = np.asarray(scores) / _to_costs(effort)
    measures["ifa"] = count_initial_false_alarms(y_true, priorities)
    if flagged is not None:
        measures |= compute_flag_measures(y_true, flagged)
    if is_probability:
        measures["brier"] = compute_brier_score(y_true, scores)
    if effort is not None:
        measures["recall_at_20"] = compute_recall_at_effort(y_true, priorities, effort)
        measures["popt"] = compute_popt(y_true, priorities, effort)
    return measures


def compute_flag_measures(y_true: ArrayLike, flagged: ArrayLike) -> dict[str, float]:
    """Return the `FLAG_MEASURES` of the predicted labels `flagged`, by name."""
    confusion_cells = 2 * np.asarray(y_true, dtype=bool) + np.asarray(flagged, dtype=bool)
    # The counts of true negatives, false positives, false negatives and true positives.
    tn, fp, fn, tp = map(float, np.bincount(confusion_cells, minlength=4))
    determinant = tp * tn - fp * fn
    return {
        "precision": _divide_or_nan(tp, tp + fp),
        "recall": _divide_or_nan(tp, tp + fn),
        "f1": _divide_or_nan(2 * tp, 2 * tp + fp + fn),
        "kappa": _divide_or_nan(2 * determinant, (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
        "mcc": _divide_or_nan(determinant, sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
    }


def compute_auc_pr(y_true: ArrayLike, scores: ArrayLike) -> float:
    """Return the average precision. If all scores are equal, it is the defective fraction."""
    row_counts, defective_counts = _sum_by_score(scores, 1, y_true)
    precisions = defective_counts.cumsum() / row_counts.cumsum()
    return _divide_or_nan(defective_counts @ precisions, defective_counts.sum())


def compute_auc_roc(y_true: ArrayLike, scores: ArrayLike) -> float:
    """Return the probability that a defective row outranks a clean row. A tie counts as half."""
    row_counts, defective_counts = _sum_by_score(scores, 1, y_true)
    return _compute_curve_area(row_counts - defective_counts, defective_counts)


def compute_brier_score(y_true: ArrayLike, risks: ArrayLike) -> float:
    """Return the mean squared error of the probabilities `risks`."""
    errors = np.asarray(risks, dtype=float) - np.asarray(y_true, dtype=float)
    return _divide_or_nan(errors @ errors, len(errors))


def compute_recall_at_effort(
    y_true: ArrayLike, scores: ArrayLike, effort: ArrayLike, effort_fraction: float = 0.2
) -> float:
    """Return the fraction of defective rows that are inspected completely within a budget.

    The budget is `effort_fraction` of the total `effort`.
    """
    costs, is_defective = _to_costs(effort), np.asarray(y_true, dtype=bool)
    group_costs, defective_counts = _sum_by_score(scores, costs, is_defective)
    budget = effort_fraction * costs.sum()
    # The index of the first group of equal scores that does not fit completely in the budget.
    partial_index = int(np.searchsorted(group_costs.cumsum(), budget, side="right"))
    inspected_count = defective_counts[:partial_index].sum()
    if partial_index < len(group_costs):
        # In that group, each row that fits in the remaining budget is equally likely to be chosen.
        remaining_budget = budget - group_costs[:partial_index].sum()
        [fitting_counts] = _sum_by_score(scores, is_defective & (costs <= remaining_budget))
        inspected_count += (
            fitting_counts[partial_index] * remaining_budget / group_costs[partial_index]
        )
    return _divide_or_nan(inspected_count, defective_counts.sum())


def compute_recall_curve(
    fix_weights: ArrayLike, scores: ArrayLike, costs: ArrayLike, budgets: Iterable[float]
) -> tuple[float, ...]:
    """Return, for each of `budgets`, the fraction of `fix_weights` that is inspected within it.

    A budget is a fraction of the total of `costs`. If it ends inside a group of equal scores, the
    recall is interpolated linearly. The results are rounded to six decimals.
    """
    cumulative_costs, cumulative_fixes = (
        np.append(0, sums.cumsum()) for sums in _sum_by_score(scores, costs, fix_weights)
    )
    total_cost, total_fixes = cumulative_costs[-1], cumulative_fixes[-1]
    inspected_fixes = (
        np.interp(budget * total_cost, cumulative_costs, cumulative_fixes) for budget in budgets
    )
    return tuple(round(_divide_or_nan(fixes, total_fixes), 6) for fixes in inspected_fixes)


def compute_popt(y_true: ArrayLike, scores: ArrayLike, effort: ArrayLike) -> float:
    """Return the area under recall against effort, scaled from 0 (worst order) to 1 (best)."""
    costs = _to_costs(effort)
    defect_densities = np.asarray(y_true, dtype=float) / costs
    actual_area, best_area, worst_area = (
        _compute_curve_area(*_sum_by_score(priorities, costs, y_true))
        for priorities in (scores, defect_densities, -defect_densities)
    )
    return _divide_or_nan(actual_area - worst_area, best_area - worst_area)


def count_initial_false_alarms(y_true: ArrayLike, scores: ArrayLike) -> float:
    """Return the number of clean rows that are ranked above the first defective row.

    Within a group of equal scores, the count is the expected value under a random order.
    """
    row_counts, defective_counts = _sum_by_score(scores, 1, y_true)
    if not defective_counts.any():
        return nan
    first_index = int(np.argmax(defective_counts > 0))
    tied_clean_count = row_counts[first_index] - defective_counts[first_index]
    expected_in_tie = tied_clean_count / (defective_counts[first_index] + 1)
    return float(row_counts[:first_index].sum() + expected_in_tie)


def flag_top_scores(scores: ArrayLike, count: int) -> BoolArray:
    """Return a mask of the `count` highest scores, without any that tie with an unflagged score."""
    score_array = np.asarray(scores, dtype=float)
    if count >= len(score_array):
        return np.ones(len(score_array), dtype=bool)
    flagged: BoolArray = score_array > np.sort(score_array)[-count - 1]
    return flagged


def average_measures(measures_by_fold: Iterable[dict[str, float]]) -> dict[str, float]:
    """Return the mean of each measure over the folds in which it is defined.

    MCC is undefined if a model flags no row or every row. Skipping such a fold would reward the
    model for it, so the fold counts as 0, the MCC of chance, provided that it has both classes and
    that some other fold has an MCC.
    """
    folds = list(measures_by_fold)
    if any(not isnan(fold["mcc"]) for fold in folds):
        # AUC-ROC is defined exactly when the fold has both classes.
        folds = [
            fold | {"mcc": 0.0} if isnan(fold["mcc"]) and not isnan(fold["auc_roc"]) else fold
            for fold in folds
        ]
    means = {}
    for name in MEASURES:
        defined_values = [fold[name] for fold in folds if not isnan(fold[name])]
        means[name] = _divide_or_nan(sum(defined_values), len(defined_values))
    return means


def _sum_by_score(scores: ArrayLike, *amounts: ArrayLike) -> list[FloatArray]:
    """Return, for each of `amounts`, its sum for each distinct score in descending order.

    An amount is an array with one value for each row, or a scalar. A NaN score is ranked last.
    """
    distinct_scores, group_indexes = np.unique(
        -np.asarray(scores, dtype=float), return_inverse=True
    )
    amounts_by_row = (
        np.broadcast_to(np.asarray(amount, dtype=float), group_indexes.shape) for amount in amounts
    )
    return [
        np.bincount(group_indexes, weights, len(distinct_scores)).astype(float)
        for weights in amounts_by_row
    ]


def _compute_curve_area(x_steps: FloatArray, y_steps: FloatArray) -> float:
    """Return the trapezoidal area under the curve with these increments, in the unit square."""
    mean_heights = y_steps.cumsum() - y_steps / 2
    return _divide_or_nan(x_steps @ mean_heights, x_steps.sum() * y_steps.sum())


def _to_costs(effort: ArrayLike) -> FloatArray:
    """Return `effort` with a minimum of 1, the cost of a file that is empty or of unknown size."""
    return np.asarray(np.fmax(np.asarray(effort, dtype=float), 1.0))


def _divide_or_nan(numerator: float | FloatArray, denominator: float) -> float:
    """Return the quotient, or NaN if `denominator` is 0."""
    return float(numerator / denominator) if denominator else nan
