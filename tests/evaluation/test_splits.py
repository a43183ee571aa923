"""Splitting a table into folds."""

import polars as pl

from dormant.datasets.table import list_release_names
from dormant.evaluation.splits import (
    has_both_classes,
    iter_ordered_folds,
    iter_random_folds,
    iter_walk_forward_folds,
    make_inner_folds,
)
from tests.tables import generate_table

TABLE = generate_table(release_count=9, days_after=500)


def test_walk_forward_tests_only_mature_releases():
    expected_names = [f"1.{minor_version}" for minor_version in range(6, 12)]
    assert [fold.name for fold in iter_walk_forward_folds(TABLE)] == expected_names
    assert [fold.name for fold in iter_walk_forward_folds(TABLE, mature_days=0, last=1)] == ["1.13"]


def test_only_hindsight_trains_on_labels_from_after_the_test_release():
    [known_fold] = iter_walk_forward_folds(TABLE, last=1, hindsight=False)
    [hindsight_fold] = iter_walk_forward_folds(TABLE, last=1, hindsight=True)
    earlier_rows = TABLE.filter(pl.col("released_at") < known_fold.test["released_at"][0])
    assert hindsight_fold.train["defective"].equals(earlier_rows["defective"])
    assert known_fold.train["defective"].sum() < earlier_rows["defective"].sum()
    assert known_fold.test.equals(hindsight_fold.test)


def test_ordered_split_divides_the_table_at_a_release_boundary():
    [fold] = iter_ordered_folds(TABLE.reverse(), mature_days=0)
    assert len(list_release_names(fold.train)) == 6
    assert list_release_names(fold.test) == ["1.11", "1.12", "1.13"]


def test_inner_folds_contain_no_label_that_is_unknown_to_the_outer_fold():
    [outer_fold] = iter_walk_forward_folds(TABLE, last=1)
    inner_folds = make_inner_folds(outer_fold.train)
    assert len(inner_folds) == 3
    for fold in inner_folds:
        assert fold.train["known_at"].max() <= fold.test["released_at"][0]
        assert fold.test["known_at"].max() <= outer_fold.test["released_at"][0]


def test_random_folds_test_each_row_once_and_are_stratified():
    table = TABLE.head(80)
    folds = list(iter_random_folds(table))
    tested_rows = pl.concat([fold.test for fold in folds])
    assert tested_rows.sort("commit", "path").equals(table.sort("commit", "path"))
    assert all(has_both_classes(fold.test) and fold.train.height == 64 for fold in folds)
