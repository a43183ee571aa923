"""Builders for the columns that several grains have in common."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from dormant.datasets.table import to_datetime_series
from dormant.history.releases import Release
from dormant.history.revisions import FileRevision
from dormant.metrics.base import DECIMAL_PLACES, AnyMetric

if TYPE_CHECKING:  # Mining can run without numpy, so it must not pay for the import.
    from dormant.common.arrays import FloatArray

_MetricValueArray: TypeAlias = "Sequence[float | None] | FloatArray | pl.Series"


def build_release_columns(release: Release) -> dict[str, pl.Expr]:
    """Return constant expressions for the columns `release`, `commit` and `released_at`."""
    return {
        "release": pl.lit(release.name),
        "commit": pl.lit(release.commit.id),
        "released_at": pl.lit(to_datetime_series([release.date])).first(),
    }


def build_file_columns(revisions: Sequence[FileRevision]) -> pl.DataFrame:
    """Return the columns `path` and `file_id`, with one row for each of `revisions`."""
    columns = {
        "path": [revision.path for revision in revisions],
        "file_id": [revision.file.id for revision in revisions],
    }
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def build_metric_column(metric: AnyMetric, values: _MetricValueArray) -> pl.Series:
    """Return the column of `metric`: integers, or rounded floats with null in place of NaN."""
    if metric.is_integer:
        return pl.Series(metric.id, values, pl.Int64)
    return pl.Series(metric.id, values, pl.Float64).round(DECIMAL_PLACES).fill_nan(None)
