"""The search of `AutoLearner`: its result, its validation folds and its limits."""

from itertools import count

import numpy as np
import pytest

from dormant.learners import auto
from dormant.learners.auto import AutoLearner
from dormant.learners.bayes import NaiveBayes


@pytest.fixture
def xor_data():
    """Return classes that no linear boundary and no single feature separates."""
    X = np.random.default_rng(0).uniform(-1, 1, (160, 2))
    return X, X[:, 0] * X[:, 1] > 0


@pytest.fixture
def recorded_columns(monkeypatch):
    """Record the first column of each input to `NaiveBayes`, the learner of the first trial."""
    columns = []
    for method_name in ("fit", "predict_proba"):
        original_method = getattr(NaiveBayes, method_name)

        def record_call(self, X, *y, original_method=original_method):
            columns.append(X[:, 0].tolist())
            return original_method(self, X, *y)

        record_call.__name__ = method_name
        monkeypatch.setattr(NaiveBayes, method_name, record_call)
    return columns


def test_search_finds_suitable_learner_reproducibly_and_silently(xor_data, capfd):
    X, y = xor_data
    first_model, second_model = (AutoLearner(trials=16).fit(X[:120], y[:120]) for _ in range(2))
    assert first_model.score(X[120:], y[120:]) > 0.85
    assert len(first_model.scores_) == 16
    assert first_model.scores_.tolist() == second_model.scores_.tolist()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("learner_name", auto._SEARCH_SPACES)
def test_search_space_has_valid_parameters_for_its_learner(learner_name, xor_data):
    X, y = xor_data
    configuration = auto._suggest_configuration(auto._create_study(0).ask(), learner_name)
    assert configuration.build_pipeline(0).fit(X, y).predict_proba(X).shape == (160, 2)


def test_folds_validate_only_on_later_rows(recorded_columns):
    AutoLearner(trials=1).fit(np.arange(8)[:, None], np.arange(8) % 2)
    rows = list(range(8))
    assert recorded_columns == [rows[:6], rows[6:], rows[:4], rows[4:6], rows[:2], rows[2:4], rows]


def test_folds_order_named_releases_by_first_appearance(recorded_columns):
    releases = ["v9"] * 2 + ["v10"] * 3 + ["v11"] * 2
    AutoLearner(trials=1).fit(np.arange(7)[:, None], [0, 1, 0, 1, 0, 0, 0], groups=releases)
    # v11 has no defective row, so it cannot be scored.
    assert recorded_columns == [[0, 1], [2, 3, 4], list(range(7))]


def test_folds_order_numbered_releases_by_value(recorded_columns):
    AutoLearner(trials=1).fit(np.arange(4)[:, None], [0, 0, 1, 1], groups=[1, 0, 1, 0])
    assert recorded_columns[:2] == [[1, 3], [0, 2]]


@pytest.mark.parametrize(("seconds", "expected_trials"), [(0, 1), (8, 3)])
def test_search_stops_at_time_limit(seconds, expected_trials, xor_data, monkeypatch):
    monkeypatch.setattr(auto, "monotonic", count().__next__)  # Each fit takes one second.
    assert len(AutoLearner(seconds=seconds).fit(*xor_data).scores_) == expected_trials


def test_large_table_is_subsampled_for_trials_but_not_for_final_fit(
    xor_data, recorded_columns, monkeypatch
):
    monkeypatch.setattr(auto, "_MAX_TRIAL_ROWS", 50)
    AutoLearner(trials=1).fit(*xor_data)
    assert max(map(len, recorded_columns[:-1])) <= 50
    assert len(recorded_columns[-1]) == 160


def test_single_release_falls_back_to_random_forest_with_warning(xor_data, caplog):
    model = AutoLearner().fit(*xor_data, groups=["v1"] * 160)
    assert model.learner_ == "random-forest"
    assert "auto uses random-forest" in caplog.text
