"""Split a table into folds of training rows and test rows.

By default, the training rows have only the labels that were known at the fold's first test
release. With `hindsight`, they keep all the labels of the table.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from dormant.common.dates import SECONDS_PER_DAY
from dormant.datasets.table import (
    compute_release_indexes,
    is_dated,
    list_release_names,
    require_release_names,
    to_label_array,
    to_unix_seconds,
)
from dormant.datasets.timeline import estimate_snoring_fractions
from dormant.datasets.views import as_of
from dormant.evaluation.schedule import MATURE_DAYS

DEFAULT_RANDOM_FOLD_COUNT = 5
# In a short history, a release counts as mature if at most this fraction of its defects snores.
MAX_SNORING_FRACTION = 0.2
_MAX_MATURE_DAYS = 1e5  # Longer than any history, and short enough for a `timedelta`.


@dataclass(frozen=True)
class Fold:
    """The rows on which a model is trained, and the rows on which it is then scored."""

    name: str
    train: pl.DataFrame
    test: pl.DataFrame


def iter_walk_forward_folds(
    table: pl.DataFrame,
    *,
    hindsight: bool = False,
    mature_days: float = MATURE_DAYS,
    last: int | None = None,
    every: int = 1,
) -> Iterator[Fold]:
    """Return an iterator with one fold for each release of `select_test_release_indexes`."""
    require_release_names(table, "A walk-forward split")
    release_indexes = select_test_release_indexes(table, mature_days, last, every)
    return iter_folds_at_releases(table, release_indexes, hindsight=hindsight)


def iter_folds_at_releases(
    table: pl.DataFrame, release_indexes: Iterable[int], *, hindsight: bool
) -> Iterator[Fold]:
    """Yield folds that each test one of `release_indexes` and train on all earlier releases."""
    row_release_indexes = compute_release_indexes(table)
    for test_index in release_indexes:
        train = table.filter(row_release_indexes < test_index)
        test = table.filter(row_release_indexes == test_index)
        yield make_fold(train, test, hindsight=hindsight)


def select_test_release_indexes(
    table: pl.DataFrame, mature_days: float, last: int | None, every: int
) -> range:
    """Return the ascending indexes of the releases that a walk-forward split tests.

    The candidates are the mature releases after the first. Of the `last` candidates, every
    `every`-th is selected, counting backward so that the newest one is always tested.
    """
    mature_count = len(list_release_names(filter_mature_releases(table, mature_days)))
    newest_first_indexes = range(1, mature_count)[::-1]
    return newest_first_indexes[:last:every][::-1]


def iter_ordered_folds(
    table: pl.DataFrame,
    *,
    hindsight: bool = False,
    mature_days: float = MATURE_DAYS,
    train_fraction: float = 2 / 3,
) -> Iterator[Fold]:
    """Yield one fold that trains on the first `train_fraction` of the mature releases.

    It tests the other mature releases. With fewer than two mature releases, there is no fold.
    """
    require_release_names(table, "An ordered split")
    table = filter_mature_releases(table, mature_days)
    release_count = len(list_release_names(table))
    row_release_indexes = compute_release_indexes(table)
    if release_count >= 2:
        train_count = min(max(round(train_fraction * release_count), 1), release_count - 1)
        train = table.filter(row_release_indexes < train_count)
        test = table.filter(row_release_indexes >= train_count)
        yield make_fold(train, test, hindsight=hindsight)


def iter_random_folds(
    table: pl.DataFrame, fold_count: int = DEFAULT_RANDOM_FOLD_COUNT, seed: int = 0
) -> Iterator[Fold]:
    """Yield the folds of a stratified cross-validation, for rows that have no order in time.

    There are no more folds than the smaller class has rows, and none if it has fewer than two.
    """
    is_defective = to_label_array(table)
    fold_count = min(fold_count, is_defective.sum(), (~is_defective).sum())
    if fold_count < 2:
        return
    # Sort by label and then randomly, and assign the rows to the folds in rotation.
    random_keys = np.random.default_rng(seed).random(len(is_defective))
    row_order = np.lexsort((random_keys, is_defective))
    row_fold_indexes = np.argsort(row_order) % fold_count
    for fold_index in range(fold_count):
        is_test = row_fold_indexes == fold_index
        yield Fold(str(fold_index + 1), table.filter(~is_test), table.filter(is_test))


def make_fold(train: pl.DataFrame, test: pl.DataFrame, *, hindsight: bool = False) -> Fold:
    """Return a fold that is named after the releases of `test`.

    Unless `hindsight` is true or the dates are missing, `train` is reduced to what was known at
    the first release of `test`.
    """
    if hindsight:
        # Without `known_at`, the inner folds that tuning makes from `train` use hindsight too.
        train = train.drop("known_at", strict=False)
    elif is_dated(train) and "released_at" in test.columns:
        train = as_of(train, test["released_at"].sort()[0])
    release_names = list_release_names(test) or ["test"]
    if len(release_names) == 1:
        return Fold(release_names[0], train, test)
    return Fold(f"{release_names[0]} to {release_names[-1]}", train, test)


def make_inner_folds(train: pl.DataFrame, seed: int = 0, fold_count: int = 3) -> list[Fold]:
    """Return up to `fold_count` validation folds for tuning and feature selection.

    They test the last releases whose training rows and test rows both have both classes, newest
    first. A table with a single release gets random folds. The folds are made from `train` only,
    so they contain no information that the model itself may not use.
    """
    row_release_indexes = compute_release_indexes(train)
    if not row_release_indexes.any():
        random_folds = iter_random_folds(train, fold_count, seed)
        return [fold for fold in random_folds if has_both_classes(fold.train)]
    folds: list[Fold] = []
    for test_index in range(row_release_indexes.max(), 0, -1):
        if len(folds) >= fold_count:
            break
        test = train.filter(row_release_indexes == test_index)
        if has_both_classes(test):
            fold = make_fold(train.filter(row_release_indexes < test_index), test)
            if has_both_classes(fold.train):
                folds.append(fold)
    return folds


def has_both_classes(table: pl.DataFrame) -> bool:
    """Return whether `table` has at least one defective row and one clean row."""
    return 0 < table["defective"].sum() < table["defective"].count()


def has_observation_dates(table: pl.DataFrame) -> bool:
    """Return whether `table` records how long each release was observed."""
    return {"released_at", "observed_until"} <= set(table.columns)


def filter_mature_releases(table: pl.DataFrame, mature_days: float = MATURE_DAYS) -> pl.DataFrame:
    """Return the rows of the releases that were observed for `mature_days` or an unknown time."""
    if not has_observation_dates(table):
        return table
    # In a pooled table, each project has its own `observed_until`.
    observed_until = pl.col("observed_until").fill_null(pl.col("observed_until").max())
    observation_time = (observed_until - pl.col("released_at")).min().over("release")
    is_mature = observation_time >= timedelta(days=min(mature_days, _MAX_MATURE_DAYS))
    return table.filter(is_mature.fill_null(True))


def estimate_mature_days(table: pl.DataFrame) -> float:
    """Return the observation time, in whole days, of the last release that snores little.

    Such a release has at most `MAX_SNORING_FRACTION` of its defects undiscovered. If most releases
    exceed that limit, the fraction of the median release is the limit instead.
    """
    snoring_fractions = estimate_snoring_fractions(table)
    max_fraction = max(MAX_SNORING_FRACTION, np.median(snoring_fractions))
    last_mature_index = np.flatnonzero(snoring_fractions <= max_fraction)[-1]
    observed_until = to_unix_seconds(table["observed_until"].fill_null(strategy="max"))
    observation_seconds = observed_until - to_unix_seconds(table["released_at"])
    min_seconds = observation_seconds[compute_release_indexes(table) == last_mature_index].min()
    return float(max(np.floor(min_seconds / SECONDS_PER_DAY), 0))
