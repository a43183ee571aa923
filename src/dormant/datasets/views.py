"""Views of a table: its state at an earlier date, and filters for labels that are unreliable.

A row is *unobserved* if it is dated after its `observed_until`. No fix for it could have been
found, so it has no label.
"""

import logging
from datetime import UTC, date, datetime, timedelta

import polars as pl

from dormant.common.dates import parse_dates
from dormant.common.errors import DormantError
from dormant.common.text import format_count
from dormant.datasets.projects import count_projects
from dormant.datasets.table import (
    compute_release_indexes,
    get_grain,
    is_dated,
    list_release_names,
    require_release_names,
)

log = logging.getLogger(__name__)

_MAX_SUGGESTED_RELEASES = 5


def get_date_column(table: pl.DataFrame) -> str:
    """Return the name of the column that dates a row of this table's grain."""
    return "landed_at" if get_grain(table) == "commit" else "released_at"


def find_unobserved_rows(table: pl.DataFrame) -> pl.Series:
    """Return a mask of the rows dated after their `observed_until`. A missing date gives False."""
    date_column = get_date_column(table)
    if not {date_column, "observed_until"} <= set(table.columns):
        return pl.repeat(False, table.height, eager=True)
    return (table[date_column] > table["observed_until"]).fill_null(False)


def clear_unobserved_labels(table: pl.DataFrame) -> pl.DataFrame:
    """Return `table` with `defective` set to null in its unobserved rows.

    An earlier fix can show such a row to be defective, but nothing can show one to be clean.
    Labelling only the former would bias the class distribution, so they keep just `known_at`.
    """
    is_unobserved = find_unobserved_rows(table)
    if "defective" not in table.columns or not is_unobserved.any():
        return table
    return table.with_columns(defective=pl.when(~is_unobserved).then("defective"))


def describe_unobserved_rows(table: pl.DataFrame) -> str:
    """Return the reason why the unobserved rows have no label, as a phrase that follows "rows"."""
    observed_until = table["observed_until"].filter(find_unobserved_rows(table)).sort()[-1]
    return f"dated after observed_until ({observed_until:%Y-%m-%d})"


def as_of(table: pl.DataFrame, when: date | str) -> pl.DataFrame:
    """Return `table` as it was known at `when`, which is a date or the name of a release.

    Rows dated after `when` are removed. A row whose defect became known after `when` is labelled
    clean and loses its `known_at`. `observed_until` is at most `when`.
    """
    if not isinstance(table, pl.DataFrame):
        raise DormantError(
            f"as_of takes a polars data frame, got {type(table).__name__}. Open a file with"
            " read_table first."
        )
    date_column = get_date_column(table)
    if not (is_dated(table) or {"landed_at", "known_at"} <= set(table.columns)):
        raise DormantError(
            "The table does not record when its labels became known. It needs the columns"
            " release, released_at and known_at, which `dormant mine` writes.",
            code="bad-file",
        )
    cutoff = resolve_datetime(table, when)
    table = clear_unobserved_labels(table)
    if table.height and not (table[date_column] <= cutoff).any():
        log.warning(f"No row is left, because every row of the table is dated after {when}.")
    is_known = (pl.col("known_at") <= cutoff).fill_null(False)
    has_observed_until = "observed_until" in table.columns
    observed_until = pl.col("observed_until") if has_observed_until else pl.lit(cutoff)
    return table.filter(pl.col(date_column) <= cutoff).with_columns(
        defective=pl.when(pl.col("defective").is_not_null()).then(pl.col("defective") & is_known),
        known_at=pl.when(is_known).then("known_at"),
        observed_until=pl.min_horizontal(observed_until, pl.lit(cutoff)),
    )


def resolve_datetime(table: pl.DataFrame, when: date | str) -> datetime:
    """Return the date of the release of `table` named `when`, or else `when` parsed as a date.

    The result is in UTC. A date without a time zone is interpreted as UTC.
    """
    if isinstance(when, datetime):
        return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)
    when = str(when)
    if {"release", "released_at"} <= set(table.columns):
        release_rows = table.filter(release=when)
    else:
        release_rows = pl.DataFrame({"released_at": []})
    if count_projects(release_rows) > 1:
        raise DormantError(
            f"Several projects have a release '{when}'. Pass a date instead, or filter the table"
            " to one project.",
            about=when,
        )
    release_dates = release_rows["released_at"]
    resolved_date: datetime | None
    try:
        resolved_date = release_dates[0] if len(release_dates) else parse_dates([when], "")[0]
    except DormantError:
        resolved_date = None
    if resolved_date is None:
        last_releases = list_release_names(table)[-_MAX_SUGGESTED_RELEASES:]
        raise DormantError(
            f"'{when}' is neither a date in the format YYYY-MM-DD nor the name of a release."
            f" The last releases are {', '.join(last_releases) or 'none'}.",
            about=when,
        )
    return resolved_date


def drop_last(table: pl.DataFrame, count: int, *, clean_only: bool = False) -> pl.DataFrame:
    """Return `table` without its last `count` releases, whose clean labels are the least reliable.

    With `clean_only`, the defective rows of those releases are retained. Unless `count` is 0,
    unobserved releases are dropped too, and do not count towards `count`.
    """
    if count < 0:
        raise DormantError(
            f"Cannot drop {format_count(count, 'release')}: `drop_last=` must be 0 or more."
        )
    if count == 0:
        return table
    table = table.filter(~find_unobserved_rows(table))
    retained_release_count = len(require_release_names(table, "Dropping releases")) - count
    is_retained = compute_release_indexes(table) < retained_release_count
    return table.filter(pl.Series(is_retained) | (table["defective"] & clean_only))


def group_commits_by_period(table: pl.DataFrame, months: int = 3) -> pl.DataFrame:
    """Return a commit table in which calendar periods of `months` months serve as releases.

    `release` becomes the first month of the period, and `released_at` a copy of `landed_at`.
    A table of another grain is returned unchanged.
    """
    if get_grain(table) != "commit":
        return table
    landed_at = pl.col("landed_at")
    period_name = landed_at.dt.truncate(f"{months}mo").dt.strftime("%Y-%m")
    return table.with_columns(release=period_name, released_at=landed_at)


def drop_immature_commits(table: pl.DataFrame, min_observation_days: float) -> pl.DataFrame:
    """Return `table` without the clean commits observed for less than `min_observation_days`.

    Such a commit may be labelled clean only because its bug has not been fixed yet.
    """
    if not {"landed_at", "observed_until"} <= set(table.columns):
        return table
    observation_time = pl.col("observed_until") - pl.col("landed_at")
    is_mature = (observation_time >= timedelta(days=min_observation_days)).fill_null(True)
    return table.filter(pl.col("defective") | is_mature)
