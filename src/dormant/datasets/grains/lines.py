"""The line grain: one row per line of code and release.

A line is defective in a release if a later fix rewrites or removes it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from dormant.common.dates import Timestamp
from dormant.common.progress import track_progress
from dormant.datasets.grains.columns import (
    build_file_columns,
    build_metric_column,
    build_release_columns,
)
from dormant.datasets.table import to_datetime_series
from dormant.history.history import History
from dormant.history.releases import Release
from dormant.labels.ledger import Ledger
from dormant.labels.line_labels import FaultyLineLocator
from dormant.metrics.lines.features import LINE_FAMILY
from dormant.metrics.lines.inputs import LineFeatureInputs
from dormant.metrics.risk.inputs import iter_file_inputs


def iter_parts(
    history: History, ledger: Ledger, releases: Sequence[Release], metric_ids: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """Yield one part for each of `releases` that has a line of code in a selected file."""
    locator = FaultyLineLocator(history, ledger, releases)
    release_inputs = zip(releases, iter_file_inputs(history, ledger, releases), strict=True)
    for release, file_inputs in track_progress(release_inputs, "Releases", len(releases)):
        lines = LineFeatureInputs(history, file_inputs)
        if not len(lines):
            continue
        known_at = _build_known_at_column(locator, release, lines)
        metric_columns = (
            build_metric_column(metric, metric.compute(lines))
            for metric in LINE_FAMILY.metrics
            if metric.id in metric_ids
        )
        yield build_file_columns(file_inputs.revisions)[lines.file_indexes].with_columns(
            *metric_columns,
            line=pl.Series(lines.rows["number"] + 1, dtype=pl.Int64),
            known_at=known_at,
            **build_release_columns(release),
        )


def _build_known_at_column(
    locator: FaultyLineLocator, release: Release, lines: LineFeatureInputs
) -> pl.Series:
    """Return when each of `lines` became known to be defective in `release`, or null if never."""
    known_at_by_row: dict[int, Timestamp] = {}
    for file_index, revision in enumerate(lines.file_inputs.revisions):
        for defect, location in locator.iter_locations(release, revision):
            start, stop = lines.file_offsets[file_index : file_index + 2]
            is_rewritten = np.isin(lines.rows["number"][start:stop], location.rewritten_lines)
            rewritten_rows = (start + np.flatnonzero(is_rewritten)).tolist()
            known_at_by_row |= dict.fromkeys(rewritten_rows, defect.known_at)
    null_column = to_datetime_series([None]).new_from_index(0, len(lines))
    defective_rows = sorted(known_at_by_row)
    known_dates = to_datetime_series(map(known_at_by_row.get, defective_rows))
    return null_column.scatter(defective_rows, known_dates)
