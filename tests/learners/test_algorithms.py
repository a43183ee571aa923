"""Each learner implements its published algorithm. The Weka values come from Weka 3.9.7."""

import sys

import numpy as np
import pytest
from sklearn.datasets import load_iris

from dormant.learners.c45 import estimate_errors
from dormant.learners.cfs import CfsSelector
from dormant.learners.counts import count_distinct_rows
from dormant.learners.intervals import find_cut_points
from dormant.learners.registry import make_learner

IRIS = load_iris(return_X_y=True)


def create_column(*values):
    return np.array(values, dtype=float)[:, None]


def generate_threshold_data(noise_rate):
    """Return X, true labels and noisy labels. The first two of four features set the label."""
    generator = np.random.default_rng(0)
    X = generator.integers(0, 10, (1500, 4))
    y_true = (X[:, 0] >= 6) & (X[:, 1] >= 5)
    return X, y_true, y_true ^ (generator.random(len(X)) < noise_rate)


def fit_kstar(feature_scale=1, **parameters):
    class_sizes = [30, 20, 40, 10, 20]
    X = np.repeat(create_column(0, 10, 25, 60, 100), class_sizes, axis=0) * feature_scale
    return make_learner("kstar").set_params(**parameters).fit(X, np.repeat(range(5), class_sizes))


def test_j48_grows_published_iris_tree():
    tree = make_learner("j48").fit(*IRIS)
    is_internal = tree.child_ > 0
    splits = list(zip(tree.feature_[is_internal], tree.threshold_[is_internal], strict=True))
    assert splits == [(3, 0.6), (3, 1.7), (2, 4.9), (3, 1.5)]
    assert sorted(tree.counts_[:, ~is_internal].sum(axis=0)) == [3, 3, 46, 48, 50]


@pytest.mark.parametrize(("row_count", "expected_rate"), [(6, 0.206), (9, 0.143), (1, 0.75)])
def test_estimate_errors_matches_quinlan_example(row_count, expected_rate):
    error_rate = estimate_errors(np.array([row_count, 0]), 0.25) / row_count
    assert error_rate == pytest.approx(expected_rate, abs=5e-4)


@pytest.mark.parametrize("learner_name", ["j48", "rep-tree"])
def test_tree_depth_can_exceed_recursion_limit(learner_name):
    X = np.arange(200 * 30)[:, None] // 30
    original_limit = sys.getrecursionlimit()
    learner = make_learner(learner_name)
    sys.setrecursionlimit(150)
    try:
        learner.fit(X, X[:, 0] % 2)
    finally:
        sys.setrecursionlimit(original_limit)
    assert learner.counts_.shape[1] > 150
    assert learner.score(X, X[:, 0] % 2) == 1


@pytest.mark.parametrize("learner_name", ["decision-table", "j48", "jrip", "part", "rep-tree"])
def test_pruning_recovers_true_labels_from_noisy_labels(learner_name):
    X, y_true, y_noisy = generate_threshold_data(noise_rate=0.08)
    assert make_learner(learner_name).fit(X, y_noisy).score(X, y_true) > 0.985


def test_part_learns_published_iris_rules():
    model = make_learner("part").fit(*IRIS)
    assert model.high_[:, 2:].tolist() == [[np.inf, 0.6], [4.9, 1.7], [np.inf, np.inf]]
    assert model.counts_.T.tolist() == [[50, 0, 0], [0, 47, 1], [0, 3, 49]]


def test_jrip_learns_one_rule_for_minority_class():
    X, _, y_noisy = generate_threshold_data(noise_rate=0.05)
    model = make_learner("jrip").fit(X, y_noisy)
    assert model.low_.tolist() == [[6, 5, -np.inf, -np.inf], [-np.inf] * 4]
    assert np.isinf(model.high_).all()


def test_decision_table_selects_only_informative_features():
    X, y_true, _ = generate_threshold_data(noise_rate=0)
    assert make_learner("decision-table").fit(X, y_true).features_.tolist() == [0, 1]


def test_oner_matches_holte_temperature_example():
    X = create_column(64, 65, 68, 69, 70, 71, 72, 72, 75, 75, 80, 81, 83, 85)
    y = np.array(list("ynyyynnyyynyyn"))
    model = make_learner("oner").set_params(min_leaf=3).fit(X, y)
    assert model.predict(create_column(64, 77, 78, 85)).tolist() == ["y", "y", "n", "n"]


def test_ibk_counts_all_tied_neighbours():
    model = make_learner("ibk").fit(create_column(0, 2, 2, 2, 9), [0, 1, 1, 0, 0])
    assert model.predict_proba(create_column(1, 2))[:, 1] == pytest.approx([2.2 / 4.4, 2.2 / 3.4])


def test_ibk_counts_ties_beyond_initial_candidates():
    model = make_learner("ibk").fit(np.eye(20), np.arange(20) < 5)
    assert model.predict_proba(np.zeros((1, 20)))[0, 1] == pytest.approx(5.05 / 20.1)


def test_kstar_probabilities_match_weka():
    weka_probabilities = [
        [0.02014, 0.03982, 0.4069, 0.51971, 0.01342],
        [0.04497, 0.04099, 0.13109, 0.09797, 0.68498],
    ]
    probabilities = fit_kstar().predict_proba(create_column(50, 300))
    assert probabilities == pytest.approx(np.array(weka_probabilities), abs=1e-4)
    assert fit_kstar().predict_proba(create_column(10**6))[0] == pytest.approx([0.2] * 5)


def test_kstar_without_min_rate_is_scale_invariant():
    queries = create_column(3, 50, 10**6)
    probabilities = fit_kstar(min_rate=0, feature_scale=1000).predict_proba(queries * 1000)
    assert probabilities == pytest.approx(fit_kstar(min_rate=0).predict_proba(queries))


def test_naive_bayes_is_not_dominated_by_feature_that_is_constant_in_one_class():
    generator = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = np.column_stack([y * generator.integers(0, 2, 200), generator.normal(12 * y)])
    assert make_learner("naive-bayes").fit(X, y).predict([[1, 0]]) == [0]


def test_incremental_naive_bayes_equals_batch_fit():
    X, _, y = generate_threshold_data(noise_rate=0.1)
    incremental_model = make_learner("naive-bayes-updateable")
    for row_indexes in np.array_split(np.argsort(y), 5):
        incremental_model.partial_fit(X[row_indexes], y[row_indexes], classes=[False, True])
    batch_model = make_learner("naive-bayes").fit(X, y)
    assert incremental_model.predict_proba(X) == pytest.approx(batch_model.predict_proba(X))
    with pytest.raises(ValueError, match="new class"):
        incremental_model.partial_fit(X[:1], [7])


def test_iris_cut_points_match_weka_better_encoding():
    rows, counts = count_distinct_rows(*IRIS)
    cut_points = [find_cut_points(column, counts).round(2).tolist() for column in rows.T]
    assert cut_points == [[5.55, 6.15, 7.05], [2.95, 3.35], [2.45, 4.75, 5.15], [0.8, 1.75]]


def test_cfs_excludes_duplicate_noise_and_constant_features():
    X, y_true, _ = generate_threshold_data(noise_rate=0)
    X = np.column_stack([X, X[:, 0] * 2, np.ones(len(X))])
    assert CfsSelector().fit(X, y_true).get_support(indices=True).tolist() == [0, 1]


@pytest.mark.parametrize("defective_count", [0, 1])
def test_cfs_selects_one_feature_if_none_is_informative(defective_count):
    X, _, _ = generate_threshold_data(noise_rate=0)
    assert CfsSelector().fit(X, np.arange(len(X)) < defective_count).get_support().sum() == 1
