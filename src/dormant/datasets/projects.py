"""Tables that hold several projects, whose release names and paths may collide."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from dormant.common.errors import DormantError
from dormant.common.text import format_list
from dormant.datasets.table import get_grain, list_metric_names

log = logging.getLogger(__name__)

_ENTITY_COLUMNS = ("path", "file_id", "function_id")
_PROJECT_SCOPED_COLUMNS = ("release", *_ENTITY_COLUMNS)
_MAX_LISTED_COLUMNS = 8


def find_shared_columns(tables: Sequence[pl.DataFrame]) -> list[str]:
    """Return the identity columns in which two projects of `tables` have a value in common.

    Commit tables have none: their release is a calendar period, which all projects share.
    """
    if not all("project" in table.columns and get_grain(table) != "commit" for table in tables):
        return []

    def has_shared_value(name: str) -> bool:
        pairs = pl.concat(table.select("project", name) for table in tables).drop_nulls().unique()
        return pairs[name].n_unique() < pairs.height

    return [
        name
        for name in _PROJECT_SCOPED_COLUMNS
        if all(name in table.columns for table in tables) and has_shared_value(name)
    ]


def qualify_by_project(table: pl.DataFrame, column_names: Iterable[str]) -> pl.DataFrame:
    """Return `table` with each row's project prefixed to its values in `column_names`."""
    if "project" not in table.columns:
        return table
    prefix = (pl.col("project") + " ").fill_null("")
    return table.with_columns(
        (prefix + pl.col(name)).alias(name) for name in column_names if name in table.columns
    )


def separate_projects(table: pl.DataFrame) -> pl.DataFrame:
    """Return `table` with no release name, path or id that belongs to two projects."""
    return qualify_by_project(table, find_shared_columns([table]))


def count_projects(table: pl.DataFrame) -> int:
    """Return the number of distinct values of `project`, or 1 if there is no such column."""
    return table["project"].drop_nulls().n_unique() if "project" in table.columns else 1


def pool_tables(
    tables: Mapping[str, pl.DataFrame], *, as_separate_projects: bool = False
) -> pl.DataFrame:
    """Concatenate `tables`, which are keyed by name, and keep only the columns that all have.

    With `as_separate_projects`, each table's name becomes its `project`, and a prefix of its
    paths, ids and release names. Otherwise only release names get the prefix, and only if two
    tables have one in common. The periods of commit tables never get it.
    """
    first_table = next(iter(tables.values()))
    if len(tables) == 1 and not as_separate_projects:
        return first_table
    _require_same_grain(tables)
    common_columns = _find_common_columns(tables)
    prefixed_columns = list(_ENTITY_COLUMNS) if as_separate_projects else []
    if "release" in common_columns and get_grain(first_table) != "commit":
        release_names = [name for table in tables.values() for name in table["release"].unique()]
        if as_separate_projects or len(set(release_names)) < len(release_names):
            prefixed_columns.append("release")
    parts = []
    for table_name, table in tables.items():
        new_columns = [
            (f"{table_name} " + pl.col(name)).alias(name)
            for name in prefixed_columns
            if name in common_columns
        ]
        if as_separate_projects:
            new_columns.append(pl.lit(table_name).alias("project"))
        parts.append(table.select(common_columns).with_columns(*new_columns))
    return pl.concat(parts, how="vertical_relaxed")


def _require_same_grain(tables: Mapping[str, pl.DataFrame]) -> None:
    (first_name, first_table), *other_tables = tables.items()
    for other_name, other_table in other_tables:
        if get_grain(other_table) != get_grain(first_table):
            raise DormantError(
                f"{first_name} has a row for each {get_grain(first_table)}, but {other_name} has a"
                f" row for each {get_grain(other_table)}. Pass tables of one grain."
            )


def _find_common_columns(tables: Mapping[str, pl.DataFrame]) -> list[str]:
    """Return the columns that all `tables` have, and warn about the others.

    Raise if no metric is among them.
    """
    first_table = next(iter(tables.values()))
    table_counts = Counter(name for table in tables.values() for name in table.columns)
    common_columns = [name for name in first_table.columns if table_counts[name] == len(tables)]
    if not list_metric_names(first_table.select(common_columns)):
        raise DormantError(
            f"The tables {format_list(list(tables))} have no metric in common.", code="bad-file"
        )
    if excluded_columns := [name for name in table_counts if name not in common_columns]:
        log.warning(
            "These columns are excluded because not every table has them:"
            f" {format_list(excluded_columns, _MAX_LISTED_COLUMNS)}."
        )
    return common_columns
