"""Merge segments into passages, and score each one by its predicted fraction of future fixes."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from dormant.analysis.plan.scored_code import ScoredCode
from dormant.analysis.plan.segments import MIN_SEGMENT_LINES, read_segments
from dormant.common.arrays import BoolArray, FloatArray, IntArray
from dormant.history.history import History

# Adjacent segments of one unit are merged if the ratio of their fix densities is below this.
MAX_MERGE_DENSITY_RATIO = 1.5
MAX_MERGE_SPAN_LINES = 40  # A run of merged segments starts a new passage after this many lines.
TYPICAL_LINE_CHARACTERS = 40


class PassageTable:
    """The passages of some files of a release. Each array has one entry for each passage.

    A row is an index into `code.rows`, the lines of code of the whole release. A passage
    has the rows from `start_rows` up to, but excluding, `stop_rows`.
    """

    def __init__(
        self, history: History, code: ScoredCode, file_indexes: Sequence[int] | None = None
    ) -> None:
        """Build the passages of the files with `file_indexes`, by default of all files.

        If `code.fix_fractions` is empty, no segments are merged, so each segment is a passage.
        """
        self.code = code
        file_indexes = range(len(code.files)) if file_indexes is None else sorted(file_indexes)
        rows_by_file = {code.files[index]: code.get_file_rows(index) for index in file_indexes}
        file_segments = read_segments(history, rows_by_file)
        self.segments_by_file = dict(zip(file_indexes, file_segments, strict=True))

        start_lists = (segments.signed_starts for segments in file_segments)
        signed_starts = np.fromiter(chain.from_iterable(start_lists), np.int64)
        segment_counts = [len(segments.signed_starts) for segments in file_segments]
        self.file_indexes = np.array(file_indexes, np.int64).repeat(segment_counts)
        self.start_rows: IntArray = abs(signed_starts) + code.file_offsets[self.file_indexes]
        is_last_in_file = np.roll(signed_starts, -1) == 0
        file_stop_rows = code.file_offsets[self.file_indexes + 1]
        self.stop_rows: IntArray = np.where(
            is_last_in_file, file_stop_rows, np.roll(self.start_rows, -1)
        )
        # Unlike the other arrays, this one has an entry for each segment even after merging.
        self.is_continuation: BoolArray = signed_starts < 0
        if len(code.fix_fractions):
            self._merge_segments()

    def __len__(self) -> int:
        return len(self.start_rows)

    @cached_property
    def fix_fractions(self) -> FloatArray:
        """Return each passage's predicted fraction of the release's future fixes."""
        return self.sum_by_passage(self.code.fix_fractions)

    @cached_property
    def character_counts(self) -> FloatArray:
        """Return each passage's number of characters of code."""
        return self.sum_by_passage(self.code.rows["width"])

    @property
    def start_lines(self) -> IntArray:
        """Return the number of each passage's first line in its file, counting from 1."""
        return np.asarray(self.code.rows["number"][self.start_rows] + 1)

    @property
    def end_lines(self) -> IntArray:
        """Return the number of each passage's last line in its file, counting from 1."""
        return np.asarray(self.code.rows["number"][self.stop_rows - 1] + 1)

    def get_row_slice(self, passage_index: int) -> slice:
        """Return the slice that selects a passage's entries from any per-line array."""
        return slice(int(self.start_rows[passage_index]), int(self.stop_rows[passage_index]))

    def sum_by_passage(self, line_values: FloatArray | BoolArray | IntArray) -> FloatArray:
        """Return each passage's sum of `line_values`, which has one value for each row."""
        if not len(self):
            return np.zeros(0)
        # Every second sum is that of the gap between two passages.
        bounds = np.column_stack([self.start_rows, self.stop_rows]).ravel()
        values = line_values[bounds[0] : bounds[-1]]
        return np.asarray(np.add.reduceat(values, bounds[:-1] - bounds[0], dtype=float)[::2])

    def compute_density(self, passage_values: FloatArray) -> FloatArray:
        """Return `passage_values` divided by each passage's reading cost in characters."""
        line_counts = self.stop_rows - self.start_rows
        return passage_values / compute_reading_cost(self.character_counts, line_counts)

    def rank_by_density(self) -> IntArray:
        """Return the passages' indexes, by descending expected fixes per reading cost."""
        return np.argsort(-self.compute_density(self.fix_fractions), kind="stable")

    def _merge_segments(self) -> None:
        # The cached properties must not be read here, because the rows are about to change.
        character_counts = self.sum_by_passage(self.code.rows["width"])
        densities = self.sum_by_passage(self.code.fix_fractions) / character_counts
        starts_passage = find_passage_starts(densities, self.start_lines, self.is_continuation)
        ends_passage = np.roll(starts_passage, -1)
        self.file_indexes = self.file_indexes[starts_passage]
        self.start_rows = self.start_rows[starts_passage]
        self.stop_rows = self.stop_rows[ends_passage]


def find_passage_starts(
    densities: FloatArray, start_lines: IntArray, is_continuation: BoolArray
) -> BoolArray:
    """Return a mask of the segments that start a passage.

    A long unit is split where its density of expected fixes changes, and otherwise after every
    `MAX_MERGE_SPAN_LINES` lines.
    """
    log_density_changes = abs(np.diff(np.log(densities), prepend=0))
    is_mergeable = is_continuation & (log_density_changes < np.log(MAX_MERGE_DENSITY_RATIO))
    # For each segment, the index of the first segment of its run of mergeable segments.
    run_starts = np.maximum.accumulate(np.where(is_mergeable, 0, np.arange(len(is_mergeable))))
    chunk_indexes = (start_lines - start_lines[run_starts]) // MAX_MERGE_SPAN_LINES
    return np.asarray(~is_mergeable | (np.diff(chunk_indexes, prepend=0) != 0))


def compute_reading_cost(character_counts: FloatArray, line_counts: IntArray) -> FloatArray:
    """Return the cost of reading each passage, in characters.

    Navigating to a passage also takes time, so a very short passage is charged as if it had
    `MIN_SEGMENT_LINES` lines.
    """
    padding_line_counts = (MIN_SEGMENT_LINES - line_counts).clip(0)
    return np.asarray(character_counts + padding_line_counts * TYPICAL_LINE_CHARACTERS)


def estimate_bug_count(table: PassageTable) -> float:
    """Return the expected number of passages in the whole repository that a fix will rewrite.

    If `table` has only some of the files, the estimate assumes that the others are similar.
    """
    fix_fractions = table.fix_fractions
    risks = table.code.predict_passage_risks(fix_fractions)
    return float(risks.sum() / (fix_fractions.sum() or 1))
