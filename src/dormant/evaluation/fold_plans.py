"""Resolve the options of `evaluate` against its tables, into the folds and labels to use."""

import logging
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from dormant.common.errors import DormantError
from dormant.common.text import format_count
from dormant.datasets.table import get_grain, is_dated, list_release_names, to_unix_seconds
from dormant.datasets.timeline import group_rows_by_release
from dormant.evaluation import splits
from dormant.evaluation.backtest_options import BacktestOptions
from dormant.evaluation.schedule import MATURE_DAYS, MAX_TEST_RELEASES, select_test_releases
from dormant.evaluation.splits import Fold
from dormant.history.releases import sample_releases

log = logging.getLogger(__name__)

TRAIN_TEST_SPLIT = "train-test"  # The split's name in the output for `train=` and `test=`.


@dataclass(frozen=True)
class FoldPlan:
    """The folds of an evaluation, and the resolved options that produced them."""

    split: str
    labels: str  # "known", "hindsight", or "as given" if the table does not date its labels.
    mature_days: float | None  # None if the test releases were not filtered by maturity.
    folds: Iterable[Fold]  # Usually lazy, because each fold holds a copy of most of the table.
    fold_count: int | None  # None for a random split.


def plan_split_folds(
    table: pl.DataFrame, split: str, options: BacktestOptions, seed: int
) -> FoldPlan:
    """Return the plan for `split`, one of `SPLIT_NAMES`. Only a random split uses `seed`."""
    labels = _resolve_labels(options.labels, has_dates=is_dated(table) and split != "random")
    last, every = options.last, options.every or 1
    if split == "random":
        fold_count = options.parts or splits.DEFAULT_RANDOM_FOLD_COUNT
        return FoldPlan(split, labels, None, _make_random_folds(table, fold_count, seed), None)
    if split == "projects":
        return _plan_project_folds(table, labels, options.mature_days, last, every)

    mature_days = _resolve_mature_days(table, options.mature_days, min_release_count=2)
    min_days, hindsight = mature_days or 0, labels != "known"
    if split == "ordered":
        folds = splits.iter_ordered_folds(table, hindsight=hindsight, mature_days=min_days)
        return FoldPlan(split, labels, mature_days, folds, 1)
    folds = splits.iter_walk_forward_folds(
        table, hindsight=hindsight, mature_days=min_days, last=last, every=every
    )
    fold_count = len(splits.select_test_release_indexes(table, min_days, last, every))
    return FoldPlan(split, labels, mature_days, folds, fold_count)


def plan_scan_folds(
    table: pl.DataFrame, requested_labels: str | None, *, has_prior: bool
) -> FoldPlan | None:
    """Return the plan that tests the same releases as `scan`, or None if none is mature.

    The first release has no training rows, so it is tested only if the model `has_prior`.
    """
    labels = _resolve_labels(requested_labels, has_dates=True)
    observed_until = to_unix_seconds(table["observed_until"]).max()
    releases = select_test_releases(sample_releases(group_rows_by_release(table)), observed_until)
    release_indexes = [
        release.release_index for release in releases if release.release_index or has_prior
    ]
    if not release_indexes:
        return None
    folds = splits.iter_folds_at_releases(table, release_indexes, hindsight=labels != "known")
    return FoldPlan("walk-forward", labels, MATURE_DAYS, folds, len(release_indexes))


def plan_train_test_folds(
    train: pl.DataFrame,
    test_tables: Mapping[str, pl.DataFrame],
    requested_labels: str | None,
    requested_mature_days: float | None,
) -> FoldPlan:
    """Return the plan with one fold for each of `test_tables`, which are keyed by name."""
    has_dates = is_dated(train) and all(
        "released_at" in test.columns for test in test_tables.values()
    )
    labels = _resolve_labels(requested_labels, has_dates=has_dates)
    mature_days_by_name = {
        name: _resolve_mature_days(test, requested_mature_days, min_release_count=1)
        for name, test in test_tables.items()
    }
    folds = []
    for name, test in test_tables.items():
        mature_rows = splits.filter_mature_releases(test, mature_days_by_name[name] or 0)
        fold = _make_chronological_fold(train, mature_rows, labels)
        folds.append(replace(fold, name=name) if len(test_tables) > 1 else fold)
    min_mature_days = min(
        (days for days in mature_days_by_name.values() if days is not None), default=None
    )
    return FoldPlan(TRAIN_TEST_SPLIT, labels, min_mature_days, folds, len(folds))


def _resolve_labels(requested_labels: str | None, *, has_dates: bool) -> str:
    """Return the kind of training labels. Raise an error if "known" is requested without dates."""
    if has_dates:
        return requested_labels or "known"
    if requested_labels == "known":
        raise DormantError(
            '`labels="known"` requires a split by release and the columns released_at and known_at,'
            " which `dormant mine` writes. Remove the option to use the labels as given."
        )
    return requested_labels or "as given"


def _resolve_mature_days(
    table: pl.DataFrame, requested_days: float | None, min_release_count: int
) -> float | None:
    """Return the minimum observation time of a test release, or None if `table` has no dates.

    The default is `MATURE_DAYS`, or an estimate if that leaves fewer than `min_release_count`
    releases. Raise an error if too few releases remain even then.
    """
    if min_release_count > 1 and len(list_release_names(table)) < min_release_count:
        raise DormantError(
            "The table has fewer than two releases, so it cannot be split by release. Name the"
            ' release column with `release=`, pass `train=` and `test=`, or use `split="random"`.',
            code="too-little-data",
        )
    if requested_days is not None and not 0 <= requested_days < math.inf:
        raise DormantError(
            f"`mature_days=` must be a finite, non-negative number of days, got {requested_days}."
        )
    if not splits.has_observation_dates(table):
        return None

    def has_too_few_releases(days: float) -> bool:
        mature_rows = splits.filter_mature_releases(table, days)
        return len(list_release_names(mature_rows)) < min_release_count

    mature_days = MATURE_DAYS if requested_days is None else requested_days
    if requested_days is None and is_dated(table) and has_too_few_releases(MATURE_DAYS):
        mature_days = min(mature_days, splits.estimate_mature_days(table))
        log.info(
            "Too few releases are two years old. Releases that were observed for"
            f" {format_count(round(mature_days), 'day')} count as mature instead, based on the"
            " estimated fraction of their defects that is undiscovered."
        )
    if has_too_few_releases(mature_days):
        raise DormantError(
            f"No test release has been observed for {format_count(round(mature_days), 'day')}, so"
            " many of its bugs may be undiscovered. To test more recent releases, lower"
            " `mature_days=`.",
            code="too-little-data",
        )
    return mature_days


def _make_chronological_fold(train: pl.DataFrame, test: pl.DataFrame, labels: str) -> Fold:
    """Return a fold of two separate tables, without training rows from the test period."""
    fold = splits.make_fold(train, test, hindsight=labels != "known")
    if not (_requires_time_order(train, labels) and _requires_time_order(test, labels)):
        return fold
    earlier_rows = fold.train.filter(pl.col("released_at") < test["released_at"].min())
    if earlier_rows.is_empty():
        raise DormantError(
            "No training release is older than the first test release. Test on later releases, or"
            ' pass `labels="hindsight"` to allow training on later data.',
            code="too-little-data",
        )
    return replace(fold, train=earlier_rows)


def _requires_time_order(table: pl.DataFrame, labels: str) -> bool:
    """Return whether training rows must precede test rows, even if only the rows have dates."""
    return labels != "hindsight" and {"release", "released_at"} <= set(table.columns)


def _plan_project_folds(
    table: pl.DataFrame,
    labels: str,
    requested_mature_days: float | None,
    last: int | None,
    every: int,
) -> FoldPlan:
    """Return the plan that tests each project with a model that is trained on all the others.

    If the rows have dates, each test release is a fold, and the other projects are seen as they
    were at that release. Otherwise each project is one fold.
    """
    project_column = table.get_column("project", default=pl.Series())
    project_names = project_column.drop_nulls().unique(maintain_order=True)
    if len(project_names) < 2:
        raise DormantError(
            "A split by project requires at least two projects. Pass a table or repository for"
            " each project, a corpus, or one table with a column named project.",
            code="too-little-data",
        )
    mature_days = _resolve_mature_days(table, requested_mature_days, min_release_count=1)
    is_split_by_release = is_dated(table) or _requires_time_order(table, labels)

    def select_test_tables(project_name: str) -> list[pl.DataFrame]:
        """Return the test rows of each fold of the project."""
        rows = splits.filter_mature_releases(table.filter(project=project_name), mature_days or 0)
        if rows.is_empty():
            return []
        if not is_split_by_release:
            return [rows]
        newest_first_names = list_release_names(rows)[::-1]
        release_names = newest_first_names[::every][: last or MAX_TEST_RELEASES][::-1]
        test_tables = [rows.filter(release=name) for name in release_names]
        if not _requires_time_order(table, labels):
            return test_tables
        first_training_date = table.filter(pl.col("project") != project_name)["released_at"].min()
        return [test for test in test_tables if (test["released_at"] > first_training_date).all()]

    def make_project_fold(project_name: str, test: pl.DataFrame) -> Fold:
        """Return the fold that trains on the other projects, named after `project_name`."""
        train = table.filter(pl.col("project") != project_name)
        if "released_at" not in table.columns:
            # Without dates, the releases of different projects cannot be put in order.
            train = train.drop("release", strict=False)
        fold = _make_chronological_fold(train, test, labels)
        if not is_split_by_release:
            return replace(fold, name=project_name)
        release_name = fold.name.removeprefix(f"{project_name} ")
        return replace(fold, name=f"{project_name} {release_name}")

    project_tests: list[tuple[str, pl.DataFrame]] = []
    for project_name in project_names:
        test_tables = select_test_tables(project_name)
        if not test_tables:
            log.warning(
                f"{project_name} is not tested: it has no mature release that is later than the"
                " first release of another project."
            )
        project_tests += [(project_name, test) for test in test_tables]
    if not project_tests:
        raise DormantError(
            "No project has a release that can be tested. Lower `mature_days=`.",
            code="too-little-data",
        )
    folds = (make_project_fold(project_name, test) for project_name, test in project_tests)
    return FoldPlan("projects", labels, mature_days, folds, len(project_tests))


def _has_multiple_releases(table: pl.DataFrame) -> bool:
    """Return whether any project of `table` has more than one release."""
    if {"project", "release"} <= set(table.columns):
        return bool(table.select(pl.col("release").n_unique().over("project").max()).item() > 1)
    return len(list_release_names(table)) > 1


def _make_random_folds(table: pl.DataFrame, fold_count: int, seed: int) -> list[Fold]:
    """Return stratified random folds. Raise an error if they would mix the releases of a file."""
    if get_grain(table) == "commit":
        log.warning("A random split trains on later commits, which inflates any learner's scores.")
    elif _has_multiple_releases(table):
        raise DormantError(
            "A random split of several releases would train on later rows of the files that it"
            ' tests. Use `split="walk-forward"` or `split="ordered"`.'
        )
    if folds := list(splits.iter_random_folds(table, fold_count, seed)):
        return folds
    raise DormantError(
        "A random split requires at least two defective rows and two clean rows.",
        code="too-little-data",
    )
