"""The time axis of a table: the date of each row, and which rows describe the same file."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dormant.common.arrays import FloatArray, IntArray
from dormant.common.dates import SECONDS_PER_DAY
from dormant.datasets.table import compute_release_indexes, get_grain, to_unix_seconds
from dormant.labels.dormancy import compute_snoring_fraction, estimate_snoring_probabilities

UNDATED_RELEASE_DAYS = 120.0  # The assumed interval between releases in a table without dates.

# In order of preference. Commits and lines have no identity across releases.
_IDENTITY_COLUMNS_BY_GRAIN = {"file": ("file_id", "path"), "function": ("function_id",)}


class ReleaseRows(NamedTuple):
    """The rows of a table that belong to one release."""

    release_index: int
    date: float  # In Unix seconds. In a table without dates, it equals `release_index`.
    row_indexes: NDArray[np.intp]


def compute_release_days(table: pl.DataFrame) -> FloatArray:
    """Return the date of each row's release, in days since 1970.

    In a table without dates, the releases start at day 0 and are `UNDATED_RELEASE_DAYS` apart.
    """
    if "released_at" not in table.columns:
        return compute_release_indexes(table).astype(np.float64) * UNDATED_RELEASE_DAYS
    release_dates = table.select(pl.col("released_at").min().over("release"))
    return to_unix_seconds(release_dates.to_series()) / SECONDS_PER_DAY


def group_rows_by_release(table: pl.DataFrame) -> list[ReleaseRows]:
    """Return the row indexes of each release, oldest release first and in table order within it."""
    release_indexes = compute_release_indexes(table)
    has_dates = "released_at" in table.columns
    dates = to_unix_seconds(table["released_at"]) if has_dates else release_indexes
    sorted_row_indexes = np.argsort(release_indexes, kind="stable")
    if not len(sorted_row_indexes):
        return []
    group_starts = np.flatnonzero(np.diff(release_indexes[sorted_row_indexes])) + 1
    return [
        ReleaseRows(release_index, dates[row_indexes[0]], row_indexes)
        for release_index, row_indexes in enumerate(np.split(sorted_row_indexes, group_starts))
    ]


def find_identity_column(table: pl.DataFrame) -> str | None:
    """Return the column that identifies a file or function across releases, if there is one."""
    candidate_names = _IDENTITY_COLUMNS_BY_GRAIN.get(get_grain(table), ())
    return next((name for name in candidate_names if name in table.columns), None)


def compute_file_indexes(table: pl.DataFrame) -> IntArray:
    """Return a dense index for each row that is equal for rows of the same file or function.

    A row without an identity gets an index that no other row has.
    """
    row_indexes = np.arange(table.height)
    identity_column = find_identity_column(table)
    if identity_column is None:
        return row_indexes
    ranks = table[identity_column].rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    # Ranks start at 1, so their negations cannot collide with a row index.
    group_keys = np.where(ranks > 0, -ranks, row_indexes)
    return np.unique(group_keys, return_inverse=True)[1]


def estimate_snoring_fractions(table: pl.DataFrame) -> FloatArray:
    """Estimate for each release the fraction of its defective files that are still labelled clean.

    The result is ordered like `list_release_names(table)`, and `is_dated(table)` must be true.
    Without an `observed_until` value, observation is assumed to end at the table's latest date.
    """
    released_at = to_unix_seconds(table["released_at"])
    known_at = to_unix_seconds(table["known_at"])
    observation_ends = table.get_column("observed_until", default=pl.Series()).drop_nulls()
    if len(observation_ends):
        observed_until = to_unix_seconds(observation_ends).max()
    else:
        observed_until = np.fmax(released_at, known_at).max()
    file_indexes = compute_file_indexes(table) if find_identity_column(table) else None
    release_indexes = compute_release_indexes(table)
    snoring_probabilities = estimate_snoring_probabilities(
        released_at, known_at, observed_until, file_indexes
    )
    expected_snoring_counts = np.bincount(release_indexes, snoring_probabilities)
    known_defective_counts = np.bincount(release_indexes, np.isfinite(known_at))
    return compute_snoring_fraction(expected_snoring_counts, known_defective_counts)
