"""`evaluate` leaks no future data: changing everything after a test release changes no model."""

from datetime import timedelta
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

import dormant
from dormant.datasets.table import list_metric_names
from dormant.models.fitting import fit_model
from tests.tables import generate_table

TABLE = generate_table(release_count=8, file_count=60)
TEST_RELEASE = "1.10"
TEST_DATE = TABLE.filter(pl.col("release") == TEST_RELEASE)["released_at"][0]
PROBE_ROWS = generate_table(seed=1).tail(40)  # Two models are compared by predicting these rows.


class SpyClassifier(DecisionTreeClassifier):
    """Records all data that any step passes to any instance, for fitting or for validation."""

    recorded_inputs: ClassVar[list] = []

    def fit(self, X, y):
        self.recorded_inputs.append((X.tobytes(), y.tobytes()))
        return super().fit(X, y)

    def predict_proba(self, X):
        self.recorded_inputs.append(X.tobytes())
        return super().predict_proba(X)


TRAINING_OPTIONS = {
    "default": {},
    "tuning": {"learner": SpyClassifier(), "select": ["variance", "vif", "rfecv"], "tune": 3},
    "balancing": {
        "learner": SpyClassifier(),
        "select": ["cfs"],
        "balance": "smote",
        "scale": "standard",
    },
    "drop-last": {
        "learner": SpyClassifier(),
        "drop_last": 1,
        "clean_only": True,
        "scale": "min-max",
    },
}


def alter_future(table):
    """Return `table` with other metrics from the test release on, and other bugs found after it."""
    is_found_later = pl.Series(np.random.default_rng(1).random(table.height) < 0.5)
    was_known = (pl.col("known_at") <= TEST_DATE).fill_null(False)
    later_known_at = pl.max_horizontal("released_at", pl.lit(TEST_DATE)) + timedelta(seconds=1)
    is_future_row = pl.col("released_at") >= TEST_DATE
    return table.with_columns(
        *(
            pl.when(is_future_row).then(pl.col(name) * 7 + 3).otherwise(name).alias(name)
            for name in list_metric_names(table)
        ),
        defective=was_known | is_found_later,
        known_at=pl.when(was_known).then("known_at").when(is_found_later).then(later_known_at),
        observed_until=pl.col("observed_until") + timedelta(days=1),
    )


def record_first_model(table, monkeypatch, split, **options):
    """Return the columns, the predictions and the inputs of the model for `TEST_RELEASE`."""
    records = []

    def fit_and_record(config, train):
        SpyClassifier.recorded_inputs.clear()
        model = fit_model(config, train)
        prediction = model.predict(PROBE_ROWS)
        inputs = list(SpyClassifier.recorded_inputs)
        records.append((model.columns, list(prediction.risk), list(prediction.flagged), inputs))
        return model

    monkeypatch.setattr("dormant.analysis.evaluate.fit_model", fit_and_record)
    split_arguments = {
        "walk-forward": {"source": table, "last": 3},
        "ordered": {"source": table, "split": "ordered"},
        "train-test": {"train": table, "test": table.filter(pl.col("released_at") >= TEST_DATE)},
    }[split]
    evaluation = dormant.evaluate(**split_arguments, jobs=1, **options)
    assert evaluation.scores[0].fold.startswith(TEST_RELEASE)
    return records[0]


@pytest.mark.parametrize("split", ["walk-forward", "ordered", "train-test"])
@pytest.mark.parametrize("options", TRAINING_OPTIONS.values(), ids=TRAINING_OPTIONS)
def test_model_does_not_depend_on_data_after_the_test_release(monkeypatch, split, options):
    original_record = record_first_model(TABLE, monkeypatch, split, **options)
    assert original_record == record_first_model(alter_future(TABLE), monkeypatch, split, **options)


@pytest.mark.parametrize("options", TRAINING_OPTIONS.values(), ids=TRAINING_OPTIONS)
def test_leakage_check_detects_hindsight_labels(monkeypatch, options):
    original_record, altered_record = (
        record_first_model(table, monkeypatch, "ordered", labels="hindsight", **options)
        for table in (TABLE, alter_future(TABLE))
    )
    assert original_record != altered_record
