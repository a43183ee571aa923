"""The line model's scores for a release, and the form in which the cache stores them."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from dormant.common.arrays import FloatArray, IntArray
from dormant.history.history import History
from dormant.metrics.history_span import HistorySpan
from dormant.metrics.lines.code import concatenate_rows, load_encoded_code
from dormant.metrics.lines.features import compute_activity_features
from dormant.metrics.lines.inputs import LineFeatureInputs
from dormant.models.line_model import load_pretrained_line_model

CodeLineArray = NDArray[np.void]  # One record of `LINE_DTYPE` for each line of code.


class CodeFile(NamedTuple):
    """A selected file of a release."""

    path: str
    blob: str | None
    line_count: int  # The number of lines of code.


class StoredScores(Struct):
    """A `ScoredCode` without its rows, which the cache already has for each file."""

    files: list[CodeFile]
    packed_fix_fractions: bytes
    activity_features: dict[str, float]
    history_span: HistorySpan | None


class ScoredCode(Struct, dict=True):
    """The lines of code of a release and their scores. It contains no source text.

    A row is an index into the lines of code of all `files`, concatenated in that order.
    """

    files: list[CodeFile]
    rows: CodeLineArray
    fix_fractions: FloatArray  # Each row's predicted fraction of the future fixes.
    activity_features: dict[str, float]  # The result of `compute_activity_features`.
    history_span: HistorySpan | None  # None if the history is complete.

    @classmethod
    def from_inputs(cls, line_inputs: LineFeatureInputs, fix_fractions: FloatArray) -> Self:
        """Combine the lines of `line_inputs` with their predicted `fix_fractions`."""
        revisions, line_counts = line_inputs.file_inputs.revisions, line_inputs.file_line_counts
        files = [
            CodeFile(revision.path, revision.blob, line_count)
            for revision, line_count in zip(revisions, line_counts.tolist(), strict=True)
        ]
        activity_features = line_inputs.file_inputs.get_feature(compute_activity_features)
        span = line_inputs.file_inputs.history_span
        return cls(files, line_inputs.rows, fix_fractions, activity_features, span)

    @classmethod
    def from_stored(cls, history: History, stored: StoredScores) -> Self:
        """Combine `stored` with the rows of its files. This reads no commit of `history`."""
        rows = concatenate_rows(load_encoded_code(history, stored.files))
        fix_fractions = np.frombuffer(stored.packed_fix_fractions)
        return cls(stored.files, rows, fix_fractions, stored.activity_features, stored.history_span)

    def to_stored(self) -> StoredScores:
        """Return the argument of `from_stored`."""
        return StoredScores(
            self.files, self.fix_fractions.tobytes(), self.activity_features, self.history_span
        )

    @cached_property
    def file_offsets(self) -> IntArray:
        """Return the first row of each file, followed by the total number of rows."""
        return np.cumsum([0, *(file.line_count for file in self.files)])

    def predict_passage_risks(self, passage_fix_fractions: FloatArray) -> FloatArray:
        """Return the risks of the passages of this code that have `passage_fix_fractions`."""
        return load_pretrained_line_model().predict_passage_risks(
            self.activity_features, passage_fix_fractions, self.history_span
        )

    def get_file_rows(self, file_index: int) -> CodeLineArray:
        """Return the records of one file's lines of code."""
        return self.rows[self.file_offsets[file_index] : self.file_offsets[file_index + 1]]

    def sum_by_file(self, line_values: FloatArray | IntArray) -> FloatArray:
        """Return each file's sum of `line_values`, which has one value for each row."""
        file_indexes = np.arange(len(self.files)).repeat(np.diff(self.file_offsets))
        return np.bincount(file_indexes, line_values, len(self.files)).astype(float)
