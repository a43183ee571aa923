"""The measures of rankings and of predicted labels."""

from itertools import permutations
from math import isnan

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics

from dormant.evaluation.measures import (
    average_measures,
    compute_measures,
    compute_popt,
    compute_recall_at_effort,
    count_initial_false_alarms,
    flag_top_scores,
)

# Each row is a label, a risk and a line count. There are few distinct risks, to provoke ties.
ROWS = st.lists(
    st.tuples(st.booleans(), st.sampled_from([0, 0.2, 0.6, 1]), st.integers(0, 50)),
    min_size=2,
    max_size=12,
)


@given(ROWS)
def test_measures_agree_with_scikit_learn(rows):
    y_true, risks, _ = map(np.array, zip(*rows, strict=True))
    flagged = risks > 0.5
    assume(len(set(y_true)) == len(set(flagged)) == 2)
    expected = {
        "auc_pr": metrics.average_precision_score(y_true, risks),
        "auc_roc": metrics.roc_auc_score(y_true, risks),
        "brier": metrics.brier_score_loss(y_true, risks),
        "precision": metrics.precision_score(y_true, flagged),
        "recall": metrics.recall_score(y_true, flagged),
        "f1": metrics.f1_score(y_true, flagged),
        "kappa": metrics.cohen_kappa_score(y_true, flagged),
        "mcc": metrics.matthews_corrcoef(y_true, flagged),
    }
    measures = compute_measures(y_true, risks, flagged)
    assert {name: measures[name] for name in expected} == pytest.approx(expected)


@given(ROWS)
def test_measures_do_not_depend_on_row_order(rows):
    def measure_rows(ordered_rows):
        y_true, risks, line_counts = zip(*ordered_rows, strict=True)
        return compute_measures(y_true, risks, flag_top_scores(risks, 1), line_counts)

    expected = measure_rows(sorted(rows, reverse=True))
    assert measure_rows(sorted(rows)) == pytest.approx(expected, nan_ok=True)


def test_tied_scores_measure_the_same_as_the_mean_of_all_orders():
    y_true, line_counts = [1, 1, 0, 0, 0], [10] * 5
    tied_measures = compute_measures(y_true, [0.5] * 5, effort=line_counts)
    measures_by_order = [
        compute_measures(y_true, scores, effort=line_counts) for scores in permutations(range(5))
    ]
    for name in ("auc_roc", "recall_at_20", "popt", "ifa"):
        expected = np.mean([measures[name] for measures in measures_by_order])
        assert tied_measures[name] == pytest.approx(expected)
    assert tied_measures["auc_pr"] == 0.4


def test_flag_top_scores_does_not_split_a_tie():
    assert flag_top_scores([3, 2, 2, 1], 2).tolist() == [True, False, False, False]


def test_effort_aware_measures_match_a_worked_example():
    y_true, scores, line_counts = [0, 1, 1, 0], [4, 3, 2, 1], [10, 10, 30, 50]
    assert compute_recall_at_effort(y_true, scores, line_counts) == 0.5
    # A defective file that is inspected only in part does not count.
    assert compute_recall_at_effort(y_true, [1, 2, 4, 3], line_counts) == 0
    assert count_initial_false_alarms(y_true, scores) == 1
    # The areas are 0.75 for this order, 0.85 for the best and 0.15 for the worst.
    assert compute_popt(y_true, scores, line_counts) == pytest.approx(0.6 / 0.7)


def test_undefined_measures_are_nan_rather_than_zero():
    clean_measures = compute_measures([0, 0], [0.1, 0.2], [False, False], [5, 5])
    assert [name for name, value in clean_measures.items() if not isnan(value)] == ["brier"]
    unflagged_measures = compute_measures([0, 1], [0.1, 0.2], [False, False])
    assert isnan(unflagged_measures["precision"]) and unflagged_measures["recall"] == 0
    assert isnan(average_measures([unflagged_measures])["mcc"])


def test_fold_without_flags_counts_as_zero_in_the_mean_mcc():
    perfect_fold = compute_measures([0, 1], [0, 1], [False, True])
    unflagged_fold = compute_measures([0, 1], [0, 0], [False, False])
    clean_fold = compute_measures([0, 0], [0, 1], [False, True])
    assert average_measures([perfect_fold, unflagged_fold, clean_fold])["mcc"] == 0.5
