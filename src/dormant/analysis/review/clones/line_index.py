"""Index the checksums of all lines of code after a change, to find lines like an edited one.

Each line has a key, which is a checksum of its code, and a shape, which is a checksum of only its
symbols. Renaming identifiers changes the key but not the shape.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dormant.analysis.review.change import Change
from dormant.analysis.review.clones.edits import IDENTIFIER_PATTERN, EditPattern, split_tokens
from dormant.common.arrays import BoolArray, FloatArray, IntArray, find_distinct_values
from dormant.history.contents import classify_files
from dormant.history.history import History
from dormant.history.revisions import RevisionDraft
from dormant.metrics.changes.written_code import list_written_lines
from dormant.metrics.lines.code import LINE_DTYPE, load_encoded_code, tokenize_code

MAX_SIMILAR_CANDIDATES = 8  # Code with more duplicates is an idiom, and is not reported.
MAX_STRUCTURAL_CANDIDATES = 3  # of those that have the same shapes but mostly other identifiers
MIN_SHARED_IDENTIFIER_FRACTION = 0.5  # for a candidate to count as similar
SHAPE_CONTEXT_LINES = 2  # on each side of a structural candidate; as many must match in total


class CloneLocation(NamedTuple):
    """The first line of a possible clone."""

    revision: RevisionDraft
    start: int  # the index among the file's lines of code


class LineIndex:
    """The lines of code of all selected files, concatenated into arrays with one row per line."""

    def __init__(self, history: History, change: Change) -> None:
        changed_paths = change.classification.paths
        unchanged_files = classify_files(
            history,
            (revision for path, revision in change.base_files.items() if path not in changed_paths),
        )
        drafts = [draft for draft in change.drafts if draft.blob and draft.edit]
        self._revisions: list[RevisionDraft] = [
            *drafts,
            *(revision for revision, file in unchanged_files.items() if not file.exclusion_reason),
        ]
        encoded_files = load_encoded_code(history, self._revisions)
        rows = np.frombuffer(b"".join([code.rows for code in encoded_files]), LINE_DTYPE)
        self._keys = rows["key"].copy()
        self._shapes = rows["shape"].copy()
        self._token_hashes = np.frombuffer(
            b"".join([code.token_hashes for code in encoded_files]), "<u4"
        )
        # The first token of each row, and the first row of each file. Each ends with the total.
        self._token_offsets = np.concatenate([[0], rows["tokens"].cumsum(dtype=np.int64)])
        self._file_offsets = np.cumsum(
            [0, *(len(code.rows) // LINE_DTYPE.itemsize for code in encoded_files)]
        )
        # The lines that the change wrote cannot be clones that it missed. Lines that it only moved
        # or reformatted can.
        self._written_mask = np.zeros(len(rows), bool)
        for file_index, draft in enumerate(drafts):
            file_rows = slice(*self._file_offsets[file_index : file_index + 2])
            is_new_file = not any(draft.iter_parent_hunks())
            self._written_mask[file_rows] = is_new_file or np.isin(
                rows["number"][file_rows], list_written_lines(draft)
            )

    def count_occurrences(self, key: int) -> int:
        """Return the number of lines whose checksum is `key`."""
        return int(np.count_nonzero(self._keys == key))

    def find_candidates(self, pattern: EditPattern) -> list[CloneLocation]:
        """Return the locations that resemble `pattern.old_lines`, or [] if those are an idiom."""
        pattern_keys = pattern.before.rows["key"][pattern.start : pattern.stop]
        line_count = len(pattern_keys)
        starts = self._find_shape_matches(pattern)

        exact_mask = np.logical_and.reduce(
            [self._keys[starts + offset] == key for offset, key in enumerate(pattern_keys)]
        )
        # The edit applies only to lines that contain every token that it removes.
        removed_tokens = list(pattern.token_diff.removed)
        applicable_mask = self._compute_token_fractions(starts, line_count, removed_tokens) == 1
        identifiers = list(filter(IDENTIFIER_PATTERN.match, split_tokens(pattern.old_lines)))
        identifier_fractions = self._compute_token_fractions(starts, line_count, identifiers)
        similar_mask = exact_mask | (
            applicable_mask & (identifier_fractions >= MIN_SHARED_IDENTIFIER_FRACTION)
        )
        if similar_mask.sum() > MAX_SIMILAR_CANDIDATES:
            return []
        structural_mask = applicable_mask & ~similar_mask & self._match_context(starts, pattern)
        if structural_mask.sum() <= MAX_STRUCTURAL_CANDIDATES:
            return self._get_locations(starts[similar_mask | structural_mask])
        return self._get_locations(starts[similar_mask])

    def _find_shape_matches(self, pattern: EditPattern) -> IntArray:
        """Return the first row of each run of lines with the shapes or keys of the old lines.

        A run lies within one file, and contains no line that the change wrote.
        """
        pattern_rows = pattern.before.rows[pattern.start : pattern.stop]
        starts = np.flatnonzero(
            (self._shapes == pattern_rows["shape"][0]) | (self._keys == pattern_rows["key"][0])
        )
        file_stops = self._file_offsets[np.searchsorted(self._file_offsets, starts, "right")]
        starts = starts[starts + len(pattern_rows) <= file_stops]
        for offset, row in enumerate(pattern_rows):
            rows = starts + offset
            match_mask = (self._shapes[rows] == row["shape"]) | (self._keys[rows] == row["key"])
            starts = starts[match_mask & ~self._written_mask[rows]]
        return starts

    def _compute_token_fractions(
        self, starts: IntArray, line_count: int, tokens: Sequence[bytes]
    ) -> FloatArray:
        """Return the fraction of `tokens` that occurs in the `line_count` rows from each start."""
        _, hashes = tokenize_code(b" ".join(tokens))
        expected_hashes = find_distinct_values(hashes)
        if not (len(expected_hashes) and len(starts)):
            return np.ones(len(starts))
        # Gather the tokens of all candidates into one array, with one segment for each candidate.
        lengths = self._token_offsets[starts + line_count] - self._token_offsets[starts]
        segment_starts = lengths.cumsum() - lengths
        shifts = (self._token_offsets[starts] - segment_starts).repeat(lengths)
        candidate_hashes = self._token_hashes[shifts + np.arange(lengths.sum())]
        presence_masks = [
            np.logical_or.reduceat(candidate_hashes == expected_hash, segment_starts)
            for expected_hash in expected_hashes
        ]
        return np.asarray(np.mean(presence_masks, axis=0))

    def _match_context(self, starts: IntArray, pattern: EditPattern) -> BoolArray:
        """Return for each candidate whether enough adjacent lines have the pattern's shapes too.

        On each side, lines are counted outwards until the first mismatch.
        """
        pattern_shapes = pattern.before.rows["shape"]
        match_counts = np.zeros(len(starts), np.int64)
        indexes_above = range(pattern.start - 1, pattern.start - 1 - SHAPE_CONTEXT_LINES, -1)
        indexes_below = range(pattern.stop, pattern.stop + SHAPE_CONTEXT_LINES)
        for indexes in indexes_above, indexes_below:
            unbroken_mask = np.ones(len(starts), bool)
            for index in indexes:
                if 0 <= index < len(pattern_shapes):
                    shapes = self._shapes.take(starts + index - pattern.start, mode="clip")
                    unbroken_mask &= shapes == pattern_shapes[index]
                    match_counts += unbroken_mask
        return match_counts >= SHAPE_CONTEXT_LINES

    def _get_locations(self, rows: IntArray) -> list[CloneLocation]:
        file_indexes = np.searchsorted(self._file_offsets, rows, "right") - 1
        line_indexes = rows - self._file_offsets[file_indexes]
        return [
            CloneLocation(self._revisions[file_index], start)
            for file_index, start in zip(file_indexes.tolist(), line_indexes.tolist(), strict=True)
        ]
