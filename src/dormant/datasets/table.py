"""The schema of a defect table, and accessors that convert its columns to arrays.

A table is a polars data frame with one row per file and release, or per commit, function or line.
The columns in `ROLES` identify a row and hold its label; any of them may be absent. Every other
numeric column is a metric.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from dormant.common.csv_files import normalize_name
from dormant.common.errors import DormantError

if TYPE_CHECKING:  # Mining can run without numpy, so it must not pay for the import.
    from dormant.common.arrays import BoolArray, FloatArray, IntArray
    from dormant.common.dates import Timestamp

LINE_NUMBER_ROLES = ("start_line", "end_line", "line")
LABEL_ROLES = ("defective", "known_at", "observed_until")
# The columns that are not metrics, in the order in which a table has them.
ROLES = (
    *("project", "release", "commit", "released_at", "landed_at"),
    *("path", "file_id", "function", "function_id", *LINE_NUMBER_ROLES),
    *LABEL_ROLES,
    "review_effort",
)
DATE_ROLES = ("released_at", "landed_at", "known_at", "observed_until")
DATETIME_DTYPE = pl.Datetime("us", "UTC")

# The first of these columns that a table has determines its grain.
_GRAINS_BY_ROLE = {"landed_at": "commit", "line": "line", "function": "function"}
# The normalized names that published data sets give to the metrics that baselines and priors need,
# in order of preference.
_METRIC_NAMES_BY_KIND = {
    "size": "linescode loc sloc loctotal countlinecode numberoflinesofcode linesofcode nloc ncloc "
    "tloc totalloc locexecutable numberoflines countline lines size characters la",
    "tokens": "numtokens",
    "commits": "commitscount numberofrevisions numrevisions revisions nr nrev commits numcommits "
    "comm numberofversionsuntil",
    "fixes": "fixescount fixcount nfix fixes numfixes numberoffixes bugfixes numberoffixesuntil",
}
# A larger magnitude is a placeholder for infinity, and would overflow in later arithmetic.
_MAX_METRIC_MAGNITUDE = 1e100
_MAX_VERSION_NUMBER_DIGITS = 30
_VERSION_PATTERN = re.compile(r"\D*?(?P<numbers>\d+(?:[._,-]\d+)*)(?P<suffix>.*)", re.DOTALL)
_PRE_RELEASE_PATTERN = re.compile(
    r"[\W_]*(alpha|beta|rc|cr|pre|dev|snapshot|[abm]\d)", re.IGNORECASE
)


class _VersionSortKey(NamedTuple):
    """Orders release names by version number, with each pre-release before its final release."""

    numbers: list[int]
    is_final: bool
    suffix_parts: list[str]  # Padded with zeros, so that rc10 sorts after rc9.


def list_metric_names(table: pl.DataFrame) -> list[str]:
    """Return the names of the numeric, Boolean and all-null columns that have no role."""
    return [
        name
        for name, dtype in table.schema.items()
        if name not in ROLES and (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null))
    ]


def get_grain(table: pl.DataFrame) -> str:
    """Return what one row of `table` describes: "commit", "line", "function" or "file"."""
    return next((grain for role, grain in _GRAINS_BY_ROLE.items() if role in table.columns), "file")


def find_metric_of_kind(names: Iterable[str], kind: str) -> str | None:
    """Return the column among `names` that measures `kind`, or None if there is none.

    `kind` is "size", "tokens", "commits" or "fixes".
    """
    names_by_key = {normalize_name(name): name for name in names}
    preferred_keys = _METRIC_NAMES_BY_KIND[kind].split()
    return next((names_by_key[key] for key in preferred_keys if key in names_by_key), None)


def to_feature_matrix(table: pl.DataFrame, names: Sequence[str]) -> FloatArray:
    """Return a matrix with one column for each of `names`. Missing and infinite values are NaN."""
    import numpy as np

    matrix = np.empty((table.height, len(names)), order="F")
    for column_index, name in enumerate(names):
        matrix[:, column_index] = table.get_column(name).to_numpy()
    matrix[(matrix > _MAX_METRIC_MAGNITUDE) | (matrix < -_MAX_METRIC_MAGNITUDE)] = np.nan
    return matrix


def to_label_array(table: pl.DataFrame) -> BoolArray:
    """Return `defective` as an array. A null is an error, since it would be cast to clean."""
    if null_count := table["defective"].null_count():
        raise ValueError(f"`defective` is null in {null_count} rows; filter them out first.")
    return table["defective"].to_numpy().astype(bool)


def to_unix_seconds(dates: pl.Series) -> FloatArray:
    """Convert a datetime column to Unix seconds. A missing date becomes NaN."""
    timestamps: FloatArray = dates.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
    return timestamps


def to_datetime_series(timestamps: Iterable[Timestamp | None]) -> pl.Series:
    """Convert Unix seconds to a datetime column in UTC. None becomes null."""
    return (pl.Series(list(timestamps), dtype=pl.Int64) * 1_000_000).cast(DATETIME_DTYPE)


def is_dated(table: pl.DataFrame) -> bool:
    """Return whether `table` records when each release was made and each label became known."""
    return {"release", "released_at", "known_at"} <= set(table.columns)


def list_release_names(table: pl.DataFrame) -> list[str]:
    """Return the distinct releases of `table`, oldest first, or [] if it has no such column.

    They are ordered by date if there are dates, then by version number if every name is a version,
    and then by first appearance in the rows.
    """
    if "release" not in table.columns:
        return []
    release_names = table["release"].unique(maintain_order=True).to_list()
    if all(_is_version(name) for name in release_names):
        release_names.sort(key=_get_version_sort_key)
    if "released_at" in table.columns:
        release_dates = table.group_by("release").agg(pl.col("released_at").min())
        dates_by_release = dict(release_dates.iter_rows())
        release_names.sort(key=dates_by_release.__getitem__)
    return release_names


def compute_release_indexes(table: pl.DataFrame) -> IntArray:
    """Return each row's index into `list_release_names(table)`, or 0 if there are no releases."""
    release_names = list_release_names(table)
    if not release_names:
        return pl.zeros(table.height, pl.Int64, eager=True).to_numpy(writable=True)
    return table["release"].cast(pl.Enum(release_names)).to_physical().to_numpy().astype("int64")


def require_release_names(table: pl.DataFrame, purpose: str) -> list[str]:
    """Return `list_release_names(table)`, or raise if `table` has no release column.

    `purpose` is the subject of the error message, such as "Dropping releases".
    """
    if "release" not in table.columns:
        raise DormantError(
            f"{purpose} needs a release column, but the table has none. Name the column with"
            " `release=`.",
            code="not-found",
        )
    return list_release_names(table)


@lru_cache(2**12)  # Walk-forward validation sorts the same names for every fold.
def _is_version(release_name: str) -> bool:
    """Return whether `release_name` contains a version number and is not a commit hash."""
    is_commit_hash = re.fullmatch(r"(?=.*[a-f])[0-9a-f]{7,}", release_name)
    return bool(_VERSION_PATTERN.fullmatch(release_name)) and not is_commit_hash


@lru_cache(2**12)
def _get_version_sort_key(release_name: str) -> _VersionSortKey:
    """Parse a `release_name` for which `_is_version` is true."""
    version_match = _VERSION_PATTERN.fullmatch(release_name)
    assert version_match
    number_texts = re.findall(r"\d+", version_match["numbers"])
    suffix = version_match["suffix"]
    return _VersionSortKey(
        numbers=[int(digits[:_MAX_VERSION_NUMBER_DIGITS]) for digits in number_texts],
        is_final=not _PRE_RELEASE_PATTERN.match(suffix),
        suffix_parts=[part.zfill(20) for part in re.findall(r"\d+|[a-z]+", suffix.lower())],
    )
