"""The function grain: one row per function and release.

A function is defective in a release if a later fix changes its lines or adds lines to it.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from dormant.common.arrays import IntArray
from dormant.common.dates import Timestamp
from dormant.common.progress import track_progress
from dormant.datasets.grains.columns import (
    build_file_columns,
    build_metric_column,
    build_release_columns,
)
from dormant.datasets.table import to_datetime_series
from dormant.history.cache import compute_digest
from dormant.history.contents import classify_files
from dormant.history.history import History
from dormant.history.releases import Release
from dormant.history.revisions import FileRevision
from dormant.labels.ledger import Ledger
from dormant.labels.line_labels import DefectLocation, FaultyLineLocator
from dormant.metrics.event_index import get_event_index
from dormant.metrics.functions.code import FUNCTION_CODE_FAMILY, MeasuredFunction, load_functions
from dormant.metrics.functions.history import (
    FUNCTION_HISTORY_FAMILY,
    FunctionChanges,
    trace_functions,
)
from dormant.metrics.lines.code import LINE_DTYPE, load_encoded_code
from dormant.metrics.unit_ids import UNIT_ID_LENGTH


def iter_parts(
    history: History, ledger: Ledger, releases: Sequence[Release], metric_ids: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """Yield one part for each of `releases` that has a function in a selected file."""
    rows = _FunctionRows(history, ledger, releases, metric_ids)
    labeller = _FunctionLabeller(history, ledger, releases)
    functions_by_revision = rows.functions_by_revision
    for release in track_progress(releases, "Releases", len(releases)):
        revisions = [
            revision for revision in history.load_tree(release) if revision in functions_by_revision
        ]
        if not revisions:
            continue
        timestamps = (
            known_at
            for revision in revisions
            for known_at in labeller.find_known_at(
                release, revision, functions_by_revision[revision]
            )
        )
        part = rows.build_part(release, revisions)
        yield part.with_columns(known_at=to_datetime_series(timestamps))


class _FunctionRows:
    """Builds the unlabelled rows of each release.

    Columns that depend only on a file revision are computed once for all releases that have it.
    """

    def __init__(
        self,
        history: History,
        ledger: Ledger,
        releases: Sequence[Release],
        metric_ids: Sequence[str],
    ) -> None:
        self._event_index = get_event_index(history, ledger.fixes)
        self._metric_ids = metric_ids
        classifications = classify_files(
            history, (revision for release in releases for revision in history.load_tree(release))
        )
        selected_revisions = [
            revision
            for revision, classification in classifications.items()
            if revision.edit and not classification.exclusion_reason
        ]
        # Revisions without any function are omitted.
        self.functions_by_revision = {
            revision: functions
            for revision, functions in load_functions(history, selected_revisions).items()
            if functions
        }
        self._histories = trace_functions(history, self.functions_by_revision)
        function_counts = list(map(len, self.functions_by_revision.values()))
        self._function_table = self._build_function_table(function_counts)
        row_ranges = pairwise(np.cumsum([0, *function_counts]).tolist())
        # The rows of `_function_table` that belong to each revision.
        self._row_indexes = {
            revision: np.arange(*row_range)
            for revision, row_range in zip(self.functions_by_revision, row_ranges, strict=True)
        }

    def build_part(self, release: Release, revisions: list[FileRevision]) -> pl.DataFrame:
        """Return the rows for the functions of `revisions`, which are files of `release`."""
        changes = FunctionChanges.from_histories(
            self._event_index, release, [self._histories[revision] for revision in revisions]
        )
        row_indexes = [self._row_indexes[revision] for revision in revisions]
        part = self._function_table[np.concatenate(row_indexes)]
        file_indexes = np.repeat(
            [revision.file.index for revision in revisions], list(map(len, row_indexes))
        )
        history_columns = (
            build_metric_column(metric, metric.compute(changes))
            for metric in FUNCTION_HISTORY_FAMILY.metrics
            if metric.id in self._metric_ids
        )
        return part.with_columns(
            _deduplicate_ids(part, file_indexes), *history_columns, **build_release_columns(release)
        )

    def _build_function_table(self, function_counts: list[int]) -> pl.DataFrame:
        """Return the identity and the code metrics of each function of each distinct revision."""
        revisions = list(self.functions_by_revision)
        functions = [
            function for revision in revisions for function in self.functions_by_revision[revision]
        ]
        function_ids = [
            function_id
            for revision in revisions
            for function_id in self._histories[revision].function_ids
        ]
        code_columns = (
            build_metric_column(metric, list(map(metric.compute, functions)))
            for metric in FUNCTION_CODE_FAMILY.metrics
            if metric.id in self._metric_ids
        )
        revision_indexes = np.arange(len(revisions)).repeat(function_counts)
        return build_file_columns(revisions)[revision_indexes].with_columns(
            pl.Series("function", [function.name for function in functions], pl.String),
            pl.Series("function_id", function_ids, pl.String),
            pl.Series("start_line", [function.start for function in functions], pl.Int64),
            pl.Series("end_line", [function.end for function in functions], pl.Int64),
            *code_columns,
        )


def _deduplicate_ids(table: pl.DataFrame, file_indexes: IntArray) -> pl.Series:
    """Return the `function_id` column of one release, with no value repeated.

    Two functions can descend from one line, as when two branches move it to different files. The
    one in the oldest file keeps the id, and each other one derives its id from its `file_id`.
    """
    function_ids = table["function_id"].clone()
    duplicate_rows = np.flatnonzero(function_ids.is_duplicated().to_numpy())
    used_ids = set()
    for row in sorted(duplicate_rows.tolist(), key=file_indexes.__getitem__):
        function_id = function_ids[row]
        while function_id in used_ids:
            function_id = compute_digest(function_id, table["file_id"][row])[:UNIT_ID_LENGTH]
        used_ids.add(function_id)
        function_ids[row] = function_id
    return function_ids


class _FunctionLabeller:
    """Assigns the defects of a file to the functions that their fixes changed."""

    def __init__(self, history: History, ledger: Ledger, releases: Sequence[Release]) -> None:
        self._locator = FaultyLineLocator(history, ledger, releases)
        # Only a fix that inserts lines needs the indentation of the fixed revision.
        fixed_revisions = list(
            dict.fromkeys(
                file_fix.revision
                for file_fix in self._locator.file_fixes
                if file_fix.adjacent_lines
            )
        )
        encoded_codes = load_encoded_code(history, fixed_revisions)
        self._code_lines_by_revision = {
            revision: np.frombuffer(code.rows, LINE_DTYPE)
            for revision, code in zip(fixed_revisions, encoded_codes, strict=True)
        }

    def find_known_at(
        self, release: Release, revision: FileRevision, functions: list[MeasuredFunction]
    ) -> list[Timestamp | None]:
        """Return when each of `functions` became known to be defective in `release`, or None."""
        timestamps: list[Timestamp | None] = [None] * len(functions)
        for defect, location in self._locator.iter_locations(release, revision):
            for index, function in enumerate(functions):
                if self._is_in_function(location, function, defect.file_fix.revision):
                    timestamps[index] = defect.known_at
        return timestamps

    def _is_in_function(
        self, location: DefectLocation, function: MeasuredFunction, fixed_revision: FileRevision
    ) -> bool:
        """Return whether the fix rewrote a line of `function` or inserted a line into it."""
        first_line, last_line = function.start - 1, function.end - 1
        for line_above, inserted_line in location.insertions:
            # A line inserted after the last line belongs to the function only if it is indented
            # like the body.
            if first_line <= line_above < last_line or (
                line_above == last_line
                and self._get_indent(fixed_revision, inserted_line) > function.indent
            ):
                return True
        return any(first_line <= line <= last_line for line in location.rewritten_lines)

    def _get_indent(self, revision: FileRevision, line_index: int) -> int:
        """Return the indentation of a line in columns, or 0 if the line holds no code."""
        code_lines = self._code_lines_by_revision[revision]
        return int(code_lines["indent"][code_lines["number"] == line_index].max(initial=0))
