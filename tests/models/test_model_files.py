"""Saving, validating and loading model files."""

import json
import os
import pickle
from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from dormant import DormantError, load_model, predict, train
from tests.tables import generate_table

FIXTURES_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "formats"
TABLE = generate_table(release_count=6, file_count=15)


class CustomClassifier(LogisticRegression):
    """A user's own estimator, which skops does not trust."""


@pytest.fixture
def model_path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("learner", ["default", "j48", "decision-tree", "svm"])
def test_saved_model_predicts_the_same_for_any_column_order_and_case(model_path, learner):
    model = train(TABLE, learner)
    model.save(model_path)
    unlabelled_table = TABLE.drop("defective")
    reordered_table = unlabelled_table.select(reversed(unlabelled_table.columns)).rename(str.upper)
    assert predict(model_path, reordered_table).equals(predict(model, TABLE))
    assert json.loads(model_path.read_text())["columns"] == TABLE.columns[8:]


def test_model_file_may_have_a_byte_order_mark_and_a_non_utf8_file_name(model_path):
    replace(train(TABLE), origin={"source": "caf\udce9.csv"}).save(model_path)
    model_path.write_bytes(BOM_UTF8 + model_path.read_bytes())
    assert load_model(model_path).origin == {"source": "caf\udce9.csv"}


def test_file_truncated_at_any_length_is_reported(model_path):
    train(TABLE).save(model_path)
    content = model_path.read_bytes()
    for length in range(0, len(content) - 2, 97):
        model_path.write_bytes(content[:length])
        with pytest.raises(DormantError, match="truncated"):
            load_model(model_path)


@pytest.mark.parametrize(
    ("replacements", "expected_message"),
    [
        ({"format_version": 3}, "Upgrade"),
        ({"format": "other"}, "not a Dormant model"),
        ({"columns": ["just_one"]}, "damaged"),
        ({"columns": "lines_code"}, r"damaged .*Expected `array`, got `str` - at `\$.columns`"),
        ({"default": {}}, "damaged .*missing required field `memories`"),
        ({"default": None}, "damaged .*none of the keys"),
        (
            {"risk": {"slopes": {}, "level": {}, "repositories": {}}},
            "damaged .*No coefficient for risk_size",
        ),
    ],
)
def test_invalid_document_is_reported_with_its_cause(model_path, replacements, expected_message):
    train(TABLE).save(model_path)
    model_path.write_text(json.dumps(json.loads(model_path.read_text()) | replacements))
    with pytest.raises(DormantError, match=expected_message):
        load_model(model_path)


def test_pickle_file_is_rejected(model_path):
    model_path.write_bytes(pickle.dumps(LogisticRegression()))
    with pytest.raises(DormantError, match="not a Dormant model"):
        load_model(model_path)


def test_estimator_that_references_a_function_is_rejected(model_path):
    model = train(TABLE, "logistic-regression")
    unsafe_estimator = make_pipeline(FunctionTransformer(os.getcwd), model.fitted.estimator)
    replace(model, fitted=replace(model.fitted, estimator=unsafe_estimator)).save(model_path)
    with pytest.raises(DormantError, match=r"could run code: .*getcwd"):
        load_model(model_path)


def test_custom_estimator_loads_only_if_trusted(model_path):
    train(TABLE, CustomClassifier()).save(model_path)
    with pytest.raises(DormantError, match="CustomClassifier"):
        load_model(model_path)
    model = load_model(model_path, trusted=[f"{__name__}.CustomClassifier"])
    assert model.recipe["learner"] == "CustomClassifier"


def test_estimator_with_out_of_range_indexes_is_rejected(model_path):
    tree_model, svm_model = train(TABLE, "decision-tree"), train(TABLE, "svm")
    tree_model.fitted.estimator.tree_.children_right[0] = 10**6
    svm = svm_model.fitted.estimator
    svm._dual_coef_ = svm._dual_coef_[:, :2].copy()
    for model in (tree_model, svm_model):
        model.save(model_path)
        with pytest.raises(DormantError, match="damaged"):
            load_model(model_path)


@pytest.mark.parametrize("learner", ["default", "j48", "decision-tree"])
def test_format_version_1_loads_and_predicts_the_recorded_risks(learner):
    expected_risks = json.loads((FIXTURES_DIRECTORY / "model-v1-risks.json").read_text())[learner]
    predictions = predict(
        FIXTURES_DIRECTORY / f"model-v1-{learner}.json", FIXTURES_DIRECTORY / "table-v1.parquet"
    )
    assert predictions["risk"].to_list() == pytest.approx(expected_risks, abs=1e-6)


def test_format_version_2_loads_and_predicts_the_recorded_risks():
    table = pl.read_csv(FIXTURES_DIRECTORY / "model-v2-rows.csv")
    predictions = predict(FIXTURES_DIRECTORY / "model-v2-risk.json", table.drop("risk"))
    assert predictions["risk"].to_list() == pytest.approx(table["risk"].to_list(), abs=1e-6)


@pytest.mark.parametrize(
    ("file_name", "model_key"),
    [("model-v1-default.json", "default"), ("model-v2-risk.json", "risk")],
)
def test_saving_a_loaded_model_preserves_its_keys_and_values(model_path, file_name, model_key):
    original_path = FIXTURES_DIRECTORY / file_name
    load_model(original_path).save(model_path)
    expected_parameters = json.loads(original_path.read_text())[model_key]
    assert json.loads(model_path.read_text())[model_key] == expected_parameters
