"""The size of each row of a table, and the effort that is needed to inspect it."""

from typing import NamedTuple

import numpy as np
import polars as pl

from dormant.common.arrays import FloatArray
from dormant.common.csv_files import normalize_name
from dormant.datasets.table import find_metric_of_kind, list_metric_names, to_feature_matrix


class ChangedLineCounts(NamedTuple):
    """The number of lines that each commit adds and deletes."""

    added_counts: FloatArray
    deleted_counts: FloatArray


def get_metric_of_kind(table: pl.DataFrame, kind: str) -> FloatArray | None:
    """Return the values of the metric of `kind`, such as "size", or None if `table` has none."""
    name = find_metric_of_kind(list_metric_names(table), kind)
    return to_feature_matrix(table, [name])[:, 0] if name else None


def get_changed_line_counts(table: pl.DataFrame) -> ChangedLineCounts | None:
    """Return the changed lines of each commit, or None if the rows are not commits.

    The columns have the names of Kamei et al.: `la` and `ld` for lines added and deleted, `lt` for
    the size of the changed files, and `nf` for the number of those files.
    """
    column_names = {normalize_name(name): name for name in list_metric_names(table)}
    if "la" not in column_names or "path" in table.columns:
        return None
    metrics = {
        name: to_feature_matrix(table, [column_names[name]])[:, 0]
        for name in ("la", "ld", "lt", "nf")
        if name in column_names
    }
    scale: FloatArray | int = 1
    # The published tables divide `la` and `ld` by the total size of the changed files, and divide
    # that total by `nf` to give `lt`.
    if has_relative_churn(table) and {"lt", "nf"} <= column_names.keys():
        scale = np.fmax(metrics["lt"] * metrics["nf"], 1)
    return ChangedLineCounts(metrics["la"] * scale, metrics.get("ld", 0 * metrics["la"]) * scale)


def has_relative_churn(table: pl.DataFrame) -> bool:
    """Return whether `la` is a fraction of the files' size, judging by non-integer values."""
    column_names = [name for name in list_metric_names(table) if normalize_name(name) == "la"]
    return bool(column_names and (np.nan_to_num(to_feature_matrix(table, column_names)) % 1).any())


def get_row_sizes(table: pl.DataFrame) -> FloatArray | None:
    """Return each row's lines of code, or each commit's changed lines, or None if unknown."""
    line_counts = get_changed_line_counts(table)
    if line_counts is None:
        return get_metric_of_kind(table, "size")
    return line_counts.added_counts + line_counts.deleted_counts


def get_inspection_effort(table: pl.DataFrame) -> FloatArray | None:
    """Return the column that `effort=` named, or else the row sizes, or None if neither exists."""
    if "review_effort" in table.columns:
        return to_feature_matrix(table, ["review_effort"])[:, 0]
    return get_row_sizes(table)
