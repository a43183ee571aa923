"""The commands and functions `train` and `predict`."""

import json
from dataclasses import replace

import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import dormant
from dormant import DormantError, load_model, predict, train, write_table
from tests.analysis.training_inputs import TABLE, UNDATED_TABLE, create_buggy_repo


@pytest.fixture(scope="module")
def buggy_repo(tmp_path_factory):
    return create_buggy_repo(tmp_path_factory.mktemp("training") / "repo")


def test_train_and_predict_commands_match_the_functions(cli, tmp_path):
    table_path, model_path = tmp_path / "table.csv", tmp_path / "model.json"
    write_table(TABLE, table_path, {"commit": "abc"})
    assert "from 240 rows" in cli("train", table_path, "-o", model_path).stderr
    assert json.loads(model_path.read_text())["origin"]["table"]["commit"] == "abc"
    rows = json.loads(cli("predict", model_path, table_path, "--format", "json").stdout)
    assert rows == predict(model_path, TABLE).to_dicts()
    assert [row["path"] for row in rows] == TABLE["path"].to_list()
    assert "would replace an input" in cli("train", table_path, "-o", table_path, code=2).stderr


def test_predict_mines_a_repository_with_the_settings_of_the_training_table(buggy_repo):
    predictions = predict(train(buggy_repo, exclude=["tiny.py"]), buggy_repo)
    assert predictions.select("path", "flagged").rows() == [("large.py", True), ("small.py", False)]


def test_commands_select_files_and_releases_with_the_flags_of_mine(cli, buggy_repo, tmp_path):
    model_path = tmp_path / "model"
    flags = ("--exclude", "tiny.py", "--tags", "v1.[0-4]", "--metrics", "text")
    assert "from 10 rows" in cli("train", buggy_repo, "-o", model_path, *flags).stderr
    process = cli("predict", model_path, buggy_repo, "--include", "s*", "--format", "json")
    assert [row["path"] for row in json.loads(process.stdout)] == ["small.py"]


def test_predict_ignores_a_tracker_url_and_a_config_path_in_the_model(
    buggy_repo, caplog, monkeypatch
):
    mining_options = {}

    def record_options(_, request):
        mining_options.update(request.options)
        return TABLE

    monkeypatch.setattr("dormant.analysis.mine.run_current_rows", record_options)
    settings = {"bugs": ["https://tracker.invalid/browse/X"], "config": "untrusted.toml"}
    model = replace(train(TABLE.drop("noise")), origin={"table": {"settings": settings}})
    predict(model, buggy_repo)
    assert mining_options["bugs"] is None and "config" not in mining_options
    assert "`bugs=" in caplog.text


def test_predict_uses_the_models_bug_export_only_for_its_own_repository(buggy_repo, demo, caplog):
    export_path = buggy_repo.path.parent / "bugs.csv"
    export_path.write_text(f"key,commits\nBUG-1,{dormant.fixes(buggy_repo)[0].commit}\n")
    model = train(buggy_repo, bugs=export_path)
    predict(model, buggy_repo)
    assert "Pass `bugs=`" not in caplog.text
    predict(model, demo)
    assert "Pass `bugs=`" in caplog.text and "NO BUG IS LINKED" not in caplog.text


def test_predict_rejects_a_repository_if_the_model_needs_external_metrics(buggy_repo):
    with pytest.raises(DormantError, match="does not mine"):
        predict(train(TABLE), buggy_repo)


def test_predict_reuses_the_column_names_that_were_passed_to_train():
    table = UNDATED_TABLE.rename({"path": "unit", "release": "sprint"})
    model = train(table, file="unit", release="sprint")
    assert predict(model, table).equals(predict(train(UNDATED_TABLE), UNDATED_TABLE))
    with pytest.raises(DormantError, match=r"lacks 1 column .*: noise"):
        predict(model, table.drop("noise"))


def test_predict_top_returns_the_riskiest_rows_of_a_table(cli, tmp_path):
    write_table(TABLE, tmp_path / "table.csv")
    train(TABLE).save(tmp_path / "model")
    process = cli("predict", "model", "table.csv", "--top", 3, "--format", "json", cwd=tmp_path)
    expected_risks = predict(tmp_path / "model", TABLE)["risk"].sort(descending=True)[:3]
    assert [row["risk"] for row in json.loads(process.stdout)] == expected_risks.to_list()


def test_predict_reports_swapped_arguments():
    with pytest.raises(DormantError, match="first argument of predict must be a model"):
        predict(TABLE, train(TABLE))


def test_train_excludes_rows_without_a_label(caplog):
    table = TABLE.with_columns(pl.when(pl.col("release") != "1.10").then("defective"))
    assert train(table).origin["rows"] == 200
    assert "40 rows with no label" in caplog.text


@pytest.mark.parametrize(
    ("source", "options", "expected_message"),
    [
        (TABLE.with_columns(defective=False), {}, "no defective row"),
        (TABLE, {"drop_last": 6}, "Lower `drop_last="),
        (TABLE.select("path", "defective"), {}, "no metric"),
        (TABLE, {"preset": "iac"}, "`preset=` is not an option for a table"),
        ("absent.csv", {}, "Cannot read absent.csv"),
        (TABLE, {"learner": LinearRegression()}, "instance of a scikit-learn classifier"),
        (TABLE, {"learner": LogisticRegression}, "instance of a scikit-learn classifier"),
        (TABLE, {"learner": "j48", "tune": -1}, "`tune=` must be a non-negative integer, got -1"),
        (TABLE, {"learner": "j48", "seed": -1}, "`seed=` must be a non-negative integer, got -1"),
        (TABLE, {"balanse": "over"}, "Did you mean 'balance'"),
    ],
)
def test_train_rejects_invalid_input(source, options, expected_message):
    with pytest.raises(DormantError, match=expected_message):
        train(source, **options)


def test_train_passes_the_search_budget_to_the_auto_learner(cli, tmp_path):
    assert len(train(TABLE, "auto", auto_trials=2).fitted.estimator.scores_) == 2
    write_table(TABLE, tmp_path / "table.csv")
    flags = "--learner", "auto", "--auto-seconds", 0.01
    cli("train", "table.csv", "-o", "model", *flags, cwd=tmp_path)
    assert load_model(tmp_path / "model").fitted.estimator.seconds == 0.01
