"""The command and function `evaluate`, on one table or repository."""

import csv
import json
import subprocess
import sys

import polars as pl
import pytest
from sklearn.dummy import DummyClassifier

from dormant import DormantError, evaluate, mine, train, write_table
from tests.analysis.training_inputs import TABLE, UNDATED_TABLE, create_buggy_repo
from tests.tables import generate_table

CLEAN_TABLE = TABLE.with_columns(defective=False)


@pytest.fixture(scope="module")
def buggy_repo(tmp_path_factory):
    return create_buggy_repo(tmp_path_factory.mktemp("evaluation") / "repo")


def test_command_reports_the_learner_beside_the_baselines(cli, tmp_path):
    table_path, folds_path = tmp_path / "table.parquet", tmp_path / "folds.csv"
    write_table(TABLE, table_path)
    process = cli("evaluate", table_path, "--format", "json", "--folds", folds_path)
    result = json.loads(process.stdout)
    baseline_names = ["largest-first", "smallest-first", "hotspot", "recent-fixes"]
    assert list(result["summary"]) == ["default", *baseline_names]
    assert result["labels"] == "known"
    assert result["summary"]["hotspot"]["brier"] is None
    with folds_path.open(newline="") as file:
        assert len(list(csv.DictReader(file))) == len(result["folds"]) == 5 * 5
    output = cli("evaluate", table_path, "--labels", "hindsight").stdout
    assert "previous-label" in output and "undefined" in output and "hindsight" in output


def test_command_selects_files_and_releases_with_the_flags_of_mine(cli, buggy_repo):
    flags = ("--exclude", "tiny.py", "--tags", "v1.[0-4]", "--metrics", "text")
    result = json.loads(cli("evaluate", buggy_repo, "--format", "json", *flags).stdout)
    assert {row["test_rows"] for row in result["folds"]} == {2}


def test_default_model_does_not_import_scikit_learn(tmp_path):
    write_table(TABLE, tmp_path / "table.csv")
    code = "import sys, dormant; dormant.evaluate('table.csv'); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "polars" in output.split() and "sklearn" not in output.split()


def test_repository_and_its_mined_table_give_the_same_scores(buggy_repo):
    assert evaluate(buggy_repo, every=1).folds.equals(evaluate(mine(buggy_repo)).folds)


def test_undated_table_is_evaluated_on_its_labels_as_given():
    assert evaluate(UNDATED_TABLE).labels == "as given"
    assert evaluate(UNDATED_TABLE.head(40), split="random").folds["fold"].n_unique() == 5


def test_maturity_is_estimated_for_a_short_history():
    evaluation = evaluate(generate_table(release_count=5, days_after=100))
    assert 0 < evaluation.mature_days < 730
    assert "1.9" not in evaluation.folds["fold"]


def test_scores_do_not_depend_on_the_number_of_workers():
    serial_result = evaluate(TABLE, "naive-bayes", last=2, jobs=1)
    parallel_result = evaluate(TABLE, "naive-bayes", last=2, jobs=2)
    assert serial_result.folds.equals(parallel_result.folds)


@pytest.mark.parametrize(
    ("source", "options", "expected_message"),
    [
        (TABLE.head(40), {}, "split=.random"),
        (TABLE, {"split": "random"}, "later rows"),
        (TABLE, {"mature_days": 5000}, "`mature_days="),
        (TABLE, {"every": 2, "split": "ordered"}, "`every="),
        (UNDATED_TABLE, {"labels": "known"}, "known_at"),
        (None, {"train": TABLE}, "train=` and `test="),
        (TABLE, {"train": TABLE, "test": TABLE}, "train=` and `test="),
        (None, {"train": TABLE.tail(40), "test": TABLE.head(40)}, "No training release"),
        (CLEAN_TABLE, {}, "nothing to find"),
        (CLEAN_TABLE, {"mature_days": 1e4}, "No row is defective"),
        (TABLE, {"last": 1, "drop_last": 99}, "No row is left"),
        (TABLE, {"learner": "j48", "auto_trials": 2}, "`auto_seconds="),
        (TABLE, {"learner": "auto", "auto_seconds": 0}, "`auto_seconds="),
        (TABLE, {"learner": "auto", "auto_seconds": 1, "auto_trials": 1}, "`auto_seconds="),
    ],
)
def test_evaluate_rejects_invalid_input(source, options, expected_message):
    with pytest.raises(DormantError, match=expected_message):
        evaluate(source, **options)


def test_every_and_last_select_test_releases_counting_from_the_newest():
    def list_fold_names(**options):
        return evaluate(TABLE, **options).folds["fold"].unique(maintain_order=True).to_list()

    all_names = list_fold_names()
    assert list_fold_names(every=3) == [all_names[-4], all_names[-1]]
    assert list_fold_names(every=2, last=3) == [all_names[-3], all_names[-1]]


def test_evaluate_warns_if_the_test_rows_cannot_distinguish_rankings(caplog, buggy_repo):
    evaluate(TABLE)
    assert not caplog.text
    evaluate(buggy_repo, last=1)
    assert "With 1 defective row tested" in caplog.text
    evaluate(buggy_repo, include=["large.py"])
    assert "all rankings score the same" in caplog.text


@pytest.mark.filterwarnings("error")
def test_regex_like_column_names_and_huge_values_cause_no_error(tmp_path):
    header = "release,loc,commits,*,^a$,bug\n"
    huge_row = "1.2,1.7e308,1.7e308,1,1,0\n"
    rows = [
        f"1.{index // 4},{index},{index % 3},{index},{index},{index % 2}\n" for index in range(12)
    ]
    table_path = tmp_path / "table.csv"
    table_path.write_text(header + huge_row + "".join(rows))
    assert train(table_path).columns == ["loc", "commits", "(^a$)"]
    assert 0 < evaluate(table_path).summary["hotspot"]["auc_pr"] <= 1


def test_train_rows_excludes_the_releases_that_drop_last_removes():
    full_count = evaluate(TABLE, last=1, drop_last=0).scores[0].train_rows
    reduced_count = evaluate(TABLE, last=1, drop_last=1).scores[0].train_rows
    assert full_count - reduced_count == 40


def test_only_a_model_with_a_prior_is_tested_on_the_first_release(buggy_repo):
    assert min(score.train_rows for score in evaluate(buggy_repo).scores) == 0
    assert min(score.train_rows for score in evaluate(buggy_repo, "j48", jobs=1).scores) > 0


def test_order_effort_ranks_by_risk_divided_by_the_effort_column():
    table = pl.DataFrame({"loc": [100, 1, 5], "hours": [1, 9, 3], "bug": [1, 0, 0]})

    def compute_popt_and_ifa(**options):
        evaluation = evaluate(None, DummyClassifier(), train=table, test=table, **options)
        return [evaluation.summary["DummyClassifier"][name] for name in ("popt", "ifa")]

    assert compute_popt_and_ifa() == pytest.approx([0.5, 1])
    assert compute_popt_and_ifa(order="effort") == [0, 2]
    assert compute_popt_and_ifa(order="effort", effort="hours", ignore=["hours"]) == [1, 0]
    with pytest.raises(DormantError, match="Unknown column"):
        compute_popt_and_ifa(effort="days")
