"""Split a file into segments: the smallest runs of code from which passages are formed.

Segments depend only on a file's path and text, so they are cached by blob. Positions in this
module are rows: indexes among the file's lines of code, which exclude comments and blank lines.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import Struct, msgpack

from dormant.analysis.plan.scored_code import CodeFile, CodeLineArray
from dormant.common.arrays import IntArray
from dormant.history.contents import get_content_key, iter_jobs_with_texts
from dormant.history.history import History
from dormant.languages.registry import extract_units
from dormant.languages.units import Unit, format_short_title
from dormant.metrics.lines.code import CLOSING_LINE

MIN_SEGMENT_LINES = 5  # Lines of code.
# A boundary inside a statement or at the start of a block needs this many lines on each side.
MIN_LINES_AROUND_POOR_BOUNDARY = 3 * MIN_SEGMENT_LINES
MAX_UNSPLIT_UNIT_LINES = 12  # A unit with at most this many lines of code is never split.
MAX_GAP_LINES = 30  # The most consecutive lines without code that a passage may span.
SEGMENTS_KIND = "passages"  # The kind of the cache entries.


class UnitSpan(NamedTuple):
    """The rows of a function, task or resource. `stop_row` is excluded."""

    name: str
    start_row: int
    stop_row: int


class FileSegments(Struct, array_like=True, gc=False):
    """The segments and the units of one file."""

    # The first row of each segment. It is negated if the segment continues the unit of the
    # preceding segment, so that the two may be merged.
    signed_starts: list[int]
    packed_units: bytes  # Decoded on demand, because only the listed passages need names.

    def decode_units(self) -> list[UnitSpan]:
        """Return the file's named units. A nested unit follows the unit that contains it."""
        return msgpack.decode(self.packed_units, type=list[UnitSpan])


def read_segments(
    history: History, rows_by_file: dict[CodeFile, CodeLineArray]
) -> list[FileSegments]:
    """Return the segments of each file, in the order of `rows_by_file`, using the cache."""
    files_by_key = {get_content_key(file.blob, file.path): file for file in rows_by_file}
    compute = partial(_split_files, history, rows_by_file)
    segments_by_key = history.cache.get_or_compute_many(
        SEGMENTS_KIND, FileSegments, files_by_key, compute, "Parsing", max_batch_weight=500
    )
    return [segments_by_key[key] for key in files_by_key]


def split_into_segments(path: str, text: bytes, rows: CodeLineArray) -> FileSegments:
    """Parse the file `path`, whose content is `text` and whose lines of code are `rows`."""
    if not len(rows):
        return FileSegments([], b"")
    units = [
        unit
        for unit in extract_units(path, text)
        if unit.kind != "lines" and "(anonymous)" not in unit.name
    ]
    spans = [
        UnitSpan(format_short_title(unit.name.encode(errors="replace")), start_row, stop_row)
        for unit, (start_row, stop_row) in zip(units, find_unit_rows(rows, units), strict=True)
    ]
    return FileSegments(_choose_segment_starts(rows, spans), msgpack.encode(spans))


def find_unit_rows(rows: CodeLineArray, units: Sequence[Unit]) -> list[tuple[int, int]]:
    """Return each unit's first row, and the row after its last."""
    line_ranges = [(unit.start - 1, unit.end) for unit in units]
    return list(map(tuple, np.searchsorted(rows["number"], line_ranges).tolist()))


def _split_files(
    history: History, rows_by_file: dict[CodeFile, CodeLineArray], files: list[CodeFile]
) -> list[FileSegments]:
    blobs_by_file = {file: [file.blob] for file in files}
    return [
        split_into_segments(file.path, text, rows_by_file[file])
        for file, [text] in iter_jobs_with_texts(history.objects, blobs_by_file)
    ]


def _choose_segment_starts(rows: CodeLineArray, units: Sequence[UnitSpan]) -> list[int]:
    """Return `FileSegments.signed_starts`.

    Each row is a candidate for a boundary before it. Candidates are accepted greedily, best first,
    if they are far enough from all accepted boundaries. Boundaries between units are best, and
    then those between statements.
    """
    row_count = len(rows)
    unit_depths = np.zeros(row_count + 1, int)
    is_inside_short_unit = np.zeros(row_count + 1, bool)
    is_unit_boundary = np.zeros(row_count + 1, bool)
    for _, start, stop in units:
        unit_depths[start + 1 : stop] += 1
        is_inside_short_unit[start + 1 : stop] |= stop - start <= MAX_UNSPLIT_UNIT_LINES
        is_unit_boundary[[start, stop]] = True
    unit_depths, is_unit_boundary = unit_depths[:-1], is_unit_boundary[:-1]

    indents = rows["indent"].astype(int)
    gap_lengths = np.diff(rows["number"], prepend=0) - 1  # Lines without code before each row.
    starts_block = np.diff(indents, prepend=0) > 0
    is_poor_boundary = ~is_unit_boundary & (rows["continues"] | starts_block)
    # The last key is the most significant one, and smaller values are better.
    candidates: IntArray = np.lexsort(
        (indents, gap_lengths <= 0, unit_depths, ~is_unit_boundary, is_poor_boundary)
    )
    candidates = candidates[~is_inside_short_unit[candidates]]

    # Closing brackets take no time to read, so they do not count towards a segment's length.
    offsets = np.append(0, (rows["kind"] != CLOSING_LINE).cumsum()).tolist()
    min_distances = np.where(
        is_poor_boundary, MIN_LINES_AROUND_POOR_BOUNDARY, MIN_SEGMENT_LINES
    ).tolist()
    follows_long_gap = gap_lengths > MAX_GAP_LINES
    start_rows = [0, *(np.flatnonzero(follows_long_gap[1:]) + 1).tolist()]
    has_boundary = bytearray(offsets[-1] + 1)  # Indexed by offset.
    for row in (*start_rows, row_count):
        has_boundary[offsets[row]] = 1
    for row in candidates.tolist():
        offset, min_distance = offsets[row], min_distances[row]
        if has_boundary.find(1, max(offset - min_distance + 1, 0), offset + min_distance) < 0:
            has_boundary[offset] = 1
            start_rows.append(row)

    is_fixed_boundary = is_unit_boundary | follows_long_gap
    return [row if is_fixed_boundary[row] else -row for row in sorted(start_rows)]
