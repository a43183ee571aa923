"""Feature selection, balancing, scaling and tuning around a learner."""

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

from dormant.common.errors import DormantError
from dormant.learners.registry import make_learner
from dormant.models.fitting import fit_model
from dormant.models.pipelines import select_columns
from dormant.models.search_spaces import SEARCH_SPACES, sample_configurations
from dormant.models.training_config import TrainingConfig
from tests.tables import generate_table

TABLE = generate_table(release_count=4, file_count=60)


def test_variance_drops_constant_columns_and_vif_also_drops_collinear_ones():
    table = TABLE.with_columns(constant=1, total=pl.col("commits_count") + pl.col("fixes_count"))
    base_columns = ["lines_code", "commits_count", "fixes_count", "noise"]
    assert select_columns(TrainingConfig("svm", ["variance"]), table) == [*base_columns, "total"]
    assert select_columns(TrainingConfig("svm", ["vif"]), table) == base_columns


@pytest.mark.parametrize("learner", ["decision-tree", "logistic-regression", "naive-bayes"])
def test_rfecv_selects_the_only_informative_column(learner):
    table = TABLE.drop("known_at").with_columns(defective=pl.col("noise").fill_null(0) > 0.5)
    assert select_columns(TrainingConfig(learner, ["rfecv"]), table) == ["noise"]


@pytest.mark.parametrize("method", ["under", "over", "smote"])
@pytest.mark.parametrize("defective_count", [1, 3, 30])
def test_balancing_makes_both_classes_equally_frequent(method, defective_count):
    table = TABLE.with_columns(defective=pl.int_range(pl.len()) < defective_count)
    model = fit_model(TrainingConfig(DummyClassifier(), balance=method), table)
    assert set(model.predict(table).risk) == {0.5}


def test_scaling_and_imputation_are_fitted_to_the_training_rows():
    model = fit_model(TrainingConfig("logistic-regression", scale="min-max"), TABLE)
    assert model.offsets[0] + model.scales[0] == TABLE["lines_code"].max()
    missing_row = TABLE.head(1).with_columns(noise=None)
    median_row = TABLE.head(1).with_columns(noise=TABLE["noise"].median())
    assert model.predict(missing_row).risk == pytest.approx(model.predict(median_row).risk)


@pytest.mark.parametrize("learner_name", SEARCH_SPACES)
def test_sampled_hyperparameters_are_valid(learner_name):
    if learner_name == "GaussianNB":
        estimator = learner = GaussianNB()
    else:
        estimator, learner = make_learner(learner_name), learner_name
    configurations = sample_configurations(TrainingConfig(learner, tune=60))
    scaling_methods = {configuration.scale for configuration in configurations}
    assert scaling_methods == {"none", "min-max", "standard"}
    for configuration in configurations:
        estimator.set_params(**configuration.parameters)._validate_params()


def test_tuning_is_deterministic_and_keeps_explicit_steps():
    config = TrainingConfig("decision-tree", balance="under", tune=4)
    first_model, second_model = fit_model(config, TABLE), fit_model(config, TABLE)
    assert first_model.tuned_configuration["balance"] == "under"
    assert np.array_equal(first_model.predict(TABLE).risk, second_model.predict(TABLE).risk)


@pytest.mark.parametrize(
    ("config", "table"),
    [
        (TrainingConfig("svm", tune=2), TABLE.with_columns(defective=False)),
        (TrainingConfig(drop_last=9), TABLE),
    ],
    ids=["one class", "no rows"],
)
def test_model_without_training_data_flags_nothing(config, table):
    prediction = fit_model(config, table).predict(TABLE)
    assert not prediction.risk.any() and not prediction.flagged.any()


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"learner": "randomforest"}, "Did you mean 'random-forest'"),
        ({"learner": "j48", "select": "cfs,pca"}, "Unknown selection 'pca'"),
        ({"balance": "over"}, "`learner="),
        ({"clean_only": True}, "`drop_last="),
    ],
)
def test_training_config_rejects_invalid_options(options, expected_message):
    with pytest.raises(DormantError, match=expected_message):
        TrainingConfig(**options)
