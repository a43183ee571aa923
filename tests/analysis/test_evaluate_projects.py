"""`evaluate` with several tables or projects."""

import hashlib
import json

import numpy as np
import polars as pl
import pytest

import dormant
from dormant import DormantError
from dormant.analysis import evaluate as evaluate_module
from tests.tables import generate_table


def generate_undated_table(row_count, seed):
    """Return a table of one release in which larger files are more often defective."""
    rng = np.random.default_rng(seed)
    line_counts = rng.integers(1, 500, row_count)
    return pl.DataFrame(
        {
            "name": [f"f{index}" for index in range(row_count)],
            "loc": line_counts,
            "wmc": rng.random(row_count),
            "bug": line_counts > rng.integers(0, 900, row_count),
        }
    )


@pytest.fixture
def recorded_folds(monkeypatch):
    """A list that receives each fold that `evaluate` scores."""
    all_folds, backtest_learner = [], evaluate_module.backtest_learner

    def record_and_backtest(folds, *arguments, **options):
        folds = list(folds)
        all_folds.extend(folds)
        return backtest_learner(folds, *arguments, **options)

    monkeypatch.setattr(evaluate_module, "backtest_learner", record_and_backtest)
    return all_folds


def test_repeated_train_and_test_flags_use_every_table_and_record_its_hash(tmp_path, cli):
    for name, row_count in {"a": 100, "b": 60, "c": 50, "d": 30}.items():
        generate_undated_table(row_count, seed=row_count).write_csv(tmp_path / f"{name}.csv")
    flags = "--train=a.csv", "--train=b.csv", "--test=c.csv", "--test=d.csv"
    result = json.loads(cli("evaluate", *flags, "--format=json", cwd=tmp_path).stdout)
    fold_sizes = {(row["fold"], row["train_rows"], row["test_rows"]) for row in result["folds"]}
    assert fold_sizes == {("c.csv", 160, 50), ("d.csv", 160, 30)}
    sha256 = hashlib.sha256((tmp_path / "b.csv").read_bytes()).hexdigest()
    assert result["provenance"]["inputs"][1] == {"name": "b.csv", "sha256": sha256}
    assert "160 rows" in cli("train", "a.csv", "b.csv", "-o", "model", cwd=tmp_path).stderr
    cli("evaluate", *flags, "-o", "summary.tex", cwd=tmp_path)
    assert r"ranking & auc\_pr & " in (tmp_path / "summary.tex").read_text()
    process = cli("evaluate", *flags, "--learner", "j48", "--learner=smo", cwd=tmp_path, code=2)
    assert "--learner is given twice" in process.stderr


def test_project_split_gives_the_same_folds_for_a_mapping_a_directory_and_one_table(tmp_path):
    tables = {
        "a": generate_undated_table(100, seed=1),
        "b": generate_undated_table(60, seed=2),
        "c": generate_undated_table(50, seed=3),
    }
    folds = dormant.evaluate(tables).folds
    # Files of different projects are different files, even if they have the same name.
    assert "previous-label" not in folds["ranking"]
    fold_sizes = folds.filter(ranking="default").select("fold", "train_rows", "test_rows")
    assert fold_sizes.rows() == [("a", 110, 100), ("b", 150, 60), ("c", 160, 50)]
    for name, table in tables.items():
        table.write_csv(tmp_path / f"{name}.csv")
    assert dormant.evaluate(tmp_path).folds.equals(folds)
    pooled_table = pl.concat(
        table.with_columns(project=pl.lit(name), name=name + pl.col("name"))
        for name, table in tables.items()
    )
    assert dormant.evaluate(pooled_table, split="projects").folds.equals(folds)
    with pytest.raises(DormantError, match="at least two projects"):
        dormant.evaluate(tables["a"], split="projects")


def test_project_split_trains_on_other_projects_as_of_the_test_release(recorded_folds):
    tables = {name: generate_table(seed=seed, days_after=4000) for seed, name in enumerate("abc")}
    assert dormant.evaluate(tables, last=2, jobs=1).labels == "known"
    assert len(recorded_folds) == 6
    for fold in recorded_folds:
        test_date, test_project = fold.test["released_at"][0], fold.test["project"][0]
        assert set(fold.train["project"]) == tables.keys() - {test_project}
        assert fold.train["defective"].any()
        assert max(fold.train["released_at"].max(), fold.train["known_at"].max()) <= test_date


def test_training_rows_precede_test_rows_even_if_labels_are_undated(recorded_folds):
    first_table, second_table = (
        generate_table(seed=seed, days_after=4000).drop("known_at") for seed in (1, 2)
    )
    evaluation = dormant.evaluate({"a": first_table, "b": second_table}, last=2, jobs=1)
    assert evaluation.labels == "as given"
    last_release = second_table.filter(pl.col("released_at") == pl.col("released_at").max())
    dormant.evaluate(train=first_table, test=last_release)
    assert len(recorded_folds) == 5
    for fold in recorded_folds:
        assert fold.train["released_at"].max() < fold.test["released_at"].min()
    with pytest.raises(DormantError, match="No training release is older"):
        dormant.evaluate(train=first_table, test=second_table)


def test_identical_inputs_unused_options_and_mixed_churn_units_are_reported(demo, caplog):
    commits = dormant.mine(demo, grain="commit").drop("known_at", "observed_until")
    dormant.evaluate(train=commits, test=commits, mature_days=9, labels="hindsight")
    assert "inputs are identical" in caplog.text
    assert "`mature_days=` is not used" in caplog.text
    relative_commits = commits.with_columns(commits["la"] / 1000)
    with pytest.raises(DormantError, match="some as a fraction"):
        dormant.evaluate(train=commits, test=relative_commits, labels="hindsight")
