"""The backtest loop that `evaluate`, `scan` and `plan` share."""

import subprocess
import sys
from statistics import fmean

import numpy as np

from dormant.evaluation.backtest import (
    RankedFold,
    RankedItems,
    _restore_order,
    aggregate_scores,
    run_backtest,
)
from dormant.evaluation.measures import compute_auc_pr


def rank_two_items(fold_name):
    """Return a fold in which the model ranks the defective item first, and the baseline last."""
    y_true = np.array([True, False])
    rankings = {
        "model": RankedItems(y_true, np.array([1.0, 0.0])),
        "baseline": RankedItems(y_true, np.array([0.0, 1.0])),
    }
    return RankedFold(fold_name, rankings)


def measure_auc_pr(items):
    return compute_auc_pr(items.y_true, items.priorities)


def test_run_backtest_scores_every_ranking_of_every_fold_in_order():
    folds = list(run_backtest(["1.0", "2.0"], rank_two_items, measure_auc_pr))
    assert [fold.metadata for fold in folds] == ["1.0", "2.0"]
    for fold in folds:
        assert list(fold.scores.items()) == [("model", 1), ("baseline", 0.5)]


def test_run_backtest_ranks_a_fold_only_when_its_result_is_requested():
    fold_names = iter(["1.0", "2.0"])
    next(run_backtest(fold_names, rank_two_items, measure_auc_pr))
    assert list(fold_names) == ["2.0"]


def test_results_of_workers_are_restored_to_fold_order():
    assert list(_restore_order([(2, "c"), (0, "a"), (3, "d"), (1, "b")])) == ["a", "b", "c", "d"]


def test_aggregate_scores_uses_only_the_folds_that_include_a_ranking():
    scores_by_fold = [{"model": 1.0, "baseline": 0.2}, {"model": 0.5}]
    assert aggregate_scores(scores_by_fold, fmean) == {"model": 0.75, "baseline": 0.2}


def test_backtests_of_scan_and_plan_import_neither_polars_nor_scikit_learn():
    code = (
        "import sys, dormant.analysis.scan_backtest, dormant.analysis.plan.backtest;"
        " print(*sys.modules)"
    )
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "dormant.evaluation.backtest" in module_names
    assert not {"polars", "sklearn"} & set(module_names)
