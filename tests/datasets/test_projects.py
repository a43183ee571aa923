"""One table with several projects that have release names and paths in common."""

from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dormant
from dormant.common.errors import DormantError
from tests.tables import generate_table

DATE_COLUMNS = ("released_at", "known_at", "observed_until")
TABLES_BY_PROJECT = {
    name: generate_table(release_count=6, file_count=30, seed=index).with_columns(
        pl.col(DATE_COLUMNS) + timedelta(days=50 * index), commit=name + pl.col("commit")
    )
    for index, name in enumerate(["alpha", "beta"])
}
# The shared release names, such as 1.5, are numeric and have one commit in each project. The check
# for releases that a spreadsheet merged must not reject them.
COMBINED_TABLE = pl.concat(
    table.with_columns(project=pl.lit(name)) for name, table in TABLES_BY_PROJECT.items()
)
PREFIXED_TABLE = COMBINED_TABLE.with_columns(
    (pl.col("project") + " " + pl.col(name)).alias(name) for name in ("release", "path", "file_id")
)


@pytest.mark.parametrize("excluded_columns", [(), DATE_COLUMNS], ids=["dated", "undated"])
def test_project_column_gives_same_scores_as_separate_tables(excluded_columns):
    separate_tables = {
        name: table.drop(excluded_columns) for name, table in TABLES_BY_PROJECT.items()
    }
    result = dormant.evaluate(COMBINED_TABLE.drop(excluded_columns), split="projects")
    assert_frame_equal(result.folds, dormant.evaluate(separate_tables).folds)


@pytest.mark.parametrize(
    "evaluate_table",
    [
        dormant.evaluate,
        lambda table: dormant.evaluate(table, split="ordered"),
        lambda table: dormant.evaluate(
            train=table.filter(project="alpha"), test=table.filter(project="beta")
        ),
    ],
    ids=["walk-forward", "ordered", "train-test"],
)
def test_shared_names_change_no_score(evaluate_table):
    assert_frame_equal(evaluate_table(COMBINED_TABLE).folds, evaluate_table(PREFIXED_TABLE).folds)


def test_random_split_requires_one_release_per_project():
    result = dormant.evaluate(COMBINED_TABLE.filter(release="1.5"), split="random")
    assert result.folds.filter(ranking="default")["test_rows"].sum() == 60
    with pytest.raises(DormantError, match="several releases"):
        dormant.evaluate(COMBINED_TABLE, split="random")


def test_stored_model_separates_file_histories_by_project(tmp_path):
    dormant.train(COMBINED_TABLE).save(tmp_path / "model.json")
    expected_risks = dormant.predict(dormant.train(PREFIXED_TABLE), PREFIXED_TABLE)["risk"]
    predictions = dormant.predict(tmp_path / "model.json", COMBINED_TABLE)
    assert_frame_equal(predictions[:, :3], COMBINED_TABLE.select("project", "release", "path"))
    assert predictions["risk"].equals(expected_risks)
    beta_predictions = dormant.predict(
        tmp_path / "model.json", COMBINED_TABLE.filter(project="beta")
    )
    assert beta_predictions["risk"].equals(expected_risks.tail(180))


def test_studies_analyse_each_project_separately():
    def run_studies(inputs):
        snoring_study = dormant.study_snoring(
            inputs, learners=["oner"], max_snoring=1, drop_last=1, permutations=10, jobs=1
        )
        iac_study = dormant.study_iac(inputs, questions=[2], folds=1, tune=0, trees=3, jobs=1)
        return snoring_study.tables["scores"], iac_study.tables["projects"]

    for actual, expected in zip(
        run_studies(COMBINED_TABLE), run_studies(TABLES_BY_PROJECT), strict=True
    ):
        assert_frame_equal(actual, expected)


def test_as_of_rejects_release_name_shared_by_projects():
    with pytest.raises(DormantError, match="Several projects have a release"):
        dormant.as_of(COMBINED_TABLE, "1.6")
