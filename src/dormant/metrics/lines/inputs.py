"""The inputs of the line features: each line of code in a release, and the commit that wrote it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dormant.common.arrays import BoolArray, FloatArray, IntArray
from dormant.history.blame import BlameArray
from dormant.history.history import History
from dormant.history.revisions import RevisionDraft
from dormant.metrics.lines.code import LINE_DTYPE, concatenate_rows, load_encoded_code
from dormant.metrics.lines.tokens import BucketValues, LineTokens, TokenTable
from dormant.metrics.risk.blame_summaries import (
    load_blame_summaries,
    summarize_blames,
    unpack_pairs,
)
from dormant.metrics.risk.inputs import FileFeatureInputs

# In buckets. Both must be powers of two.
TOKEN_TABLE_SIZE = 2**17
MAX_BIGRAM_TABLE_SIZE = 2**20
_LINES_PER_BATCH = 16384  # The temporary arrays for this many lines fit in the processor's cache.
_FIX_HALF_LIFE_YEARS = 3


class LineFeatureInputs:
    """All lines of code of a release, concatenated in the order of `file_inputs.revisions`.

    An array has one entry for each line unless its comment says otherwise.
    """

    def __init__(
        self,
        history: History,
        file_inputs: FileFeatureInputs,
        uncommitted_blames: Mapping[RevisionDraft, BlameArray] | None = None,
    ) -> None:
        """Load the code and the blame of every file.

        `uncommitted_blames` has the blame of each file revision that is not part of `history`.
        """
        self.file_inputs = file_inputs
        revisions = file_inputs.revisions
        encoded_files = load_encoded_code(history, revisions)
        self.rows = concatenate_rows(encoded_files)
        token_hashes = np.frombuffer(b"".join([code.token_hashes for code in encoded_files]), "<u4")
        self.tokens = LineTokens(token_hashes, self.rows["tokens"].astype(np.int64))
        # One entry for each file.
        self.file_line_counts = np.array(
            [len(code.rows) // LINE_DTYPE.itemsize for code in encoded_files], np.int64
        )
        # File i has the lines from `file_offsets[i]` up to `file_offsets[i + 1]`.
        self.file_offsets = np.concatenate([[0], self.file_line_counts.cumsum()])
        del encoded_files  # The next step reuses this memory.
        self.commit_indexes = self._find_commit_indexes(history, uncommitted_blames or {})

    def __len__(self) -> int:
        return len(self.rows)

    def broadcast_from_files(self, values: FloatArray | Sequence[float]) -> FloatArray:
        """Return for each line the entry of `values`, which has one per file, for its file."""
        return np.repeat(values, self.file_line_counts)

    def iter_batches(self, file_indexes: Iterable[int] | None = None) -> Iterator["LineBatch"]:
        """Return non-empty batches of whole files: those with `file_indexes`, by default all."""
        if file_indexes is None:
            split_rows = range(0, len(self), _LINES_PER_BATCH)
            first_indexes = (np.searchsorted(self.file_offsets, split_rows, "right") - 1).tolist()
            bounds = list(pairwise(dict.fromkeys([*first_indexes, len(self.file_line_counts)])))
        else:
            bounds = [(index, index + 1) for index in file_indexes if self.file_line_counts[index]]
        return (LineBatch(self, slice(start, stop)) for start, stop in bounds)

    @cached_property
    def file_indexes(self) -> IntArray:
        """The index of each line's file."""
        return np.arange(len(self.file_line_counts)).repeat(self.file_line_counts)

    @cached_property
    def age_years(self) -> FloatArray:
        """The time from the commit that wrote each line to the release."""
        return self.file_inputs.commits.age_years.take(self.commit_indexes)

    @cached_property
    def is_boundary(self) -> BoolArray:
        """Whether each line is older than a truncated history."""
        return self.file_inputs.commits.is_boundary.take(self.commit_indexes)

    @cached_property
    def surviving_line_counts(self) -> FloatArray:
        """By commit index: the number of lines of code in the release that the commit wrote."""
        commit_count = len(self.file_inputs.commits.age_years)
        return np.bincount(self.commit_indexes, minlength=commit_count).astype(float)

    @cached_property
    def recency_weights(self) -> FloatArray:
        """By commit index: the commit's recency over the square root of its size.

        The recency halves with each year between the commit and the release. The size is the
        number of lines from that commit that still exist.
        """
        return self._divide_by_commit_size(0.5**self.file_inputs.commits.age_years)

    @cached_property
    def fix_recency_weights(self) -> FloatArray:
        """Like `recency_weights` with a longer half-life, and 0 unless the commit is a fix."""
        commits = self.file_inputs.commits
        decay_weights = 0.5 ** (commits.age_years / _FIX_HALF_LIFE_YEARS)
        return self._divide_by_commit_size(commits.is_fix * decay_weights)

    @cached_property
    def unigrams(self) -> TokenTable:
        """The table of single tokens."""
        return TokenTable(self.tokens, LineTokens.get_unigram_hashes, TOKEN_TABLE_SIZE)

    @cached_property
    def bigrams(self) -> TokenTable:
        """The table of each token paired with its predecessor."""
        size = min(max(2 << len(self).bit_length(), TOKEN_TABLE_SIZE), MAX_BIGRAM_TABLE_SIZE)
        return TokenTable(self.tokens, LineTokens.compute_bigram_hashes, size)

    @cached_property
    def copy_counts(self) -> NDArray[np.uint32]:
        """The number of equal lines, from a hash table with four to eight buckets for each line."""
        counts = np.zeros(4 << len(self).bit_length(), np.uint32)
        buckets = (self.rows["key"] >> 1 & len(counts) - 1).astype(np.intp)
        np.add.at(counts, buckets, np.uint32(1))
        return np.asarray(counts.take(buckets))

    def compute_log_lift(self, table: TokenTable, commit_weights: FloatArray) -> BucketValues:
        """Return `table.compute_log_lift`, with each line weighted by its commit's weight."""
        largest_commit_weight = commit_weights[self.surviving_line_counts.argmax()]
        return table.compute_log_lift(
            commit_weights.take(self.commit_indexes), largest_commit_weight
        )

    def _find_commit_indexes(
        self, history: History, uncommitted_blames: Mapping[RevisionDraft, BlameArray]
    ) -> IntArray:
        """Return the index of the commit that wrote each line."""
        revisions = self.file_inputs.revisions
        summaries = dict(summarize_blames(uncommitted_blames.items()))
        committed_revisions = [revision for revision in revisions if revision not in summaries]
        summaries.update(load_blame_summaries(history, committed_revisions).items())
        run_files, run_commits, run_lengths = unpack_pairs(
            [summaries[revision].runs for revision in revisions]
        )
        # A blame also covers blank and comment lines, so it is indexed by line number.
        blame_lengths = np.bincount(run_files, run_lengths, len(revisions)).astype(np.int64)
        blame_indexes = (blame_lengths.cumsum() - blame_lengths).repeat(self.file_line_counts)
        blame_indexes += self.rows["number"]
        return np.asarray(run_commits.repeat(run_lengths).take(blame_indexes))

    def _divide_by_commit_size(self, commit_weights: FloatArray) -> FloatArray:
        return np.asarray(commit_weights / np.sqrt(self.surviving_line_counts.clip(1)))


class LineBatch:
    """The lines of the consecutive `files` of a release. An array has one entry for each line."""

    def __init__(self, release_lines: LineFeatureInputs, files: slice) -> None:
        self.release_lines = release_lines
        file_offsets = release_lines.file_offsets[files.start : files.stop + 1]
        self.row_slice = slice(file_offsets[0], file_offsets[-1])  # Among the release's lines.
        self.rows = release_lines.rows[self.row_slice]
        self.commit_indexes = release_lines.commit_indexes[self.row_slice]
        self.tokens = release_lines.tokens.slice_lines(self.row_slice)
        self.is_boundary = release_lines.file_inputs.commits.is_boundary.take(self.commit_indexes)
        self._files = files
        # The index in the batch of the first line of each line's file, and that after its last.
        line_counts = release_lines.file_line_counts[files]
        self._file_starts = (file_offsets[:-1] - file_offsets[0]).repeat(line_counts)
        self._file_stops = (file_offsets[1:] - file_offsets[0]).repeat(line_counts)

    def broadcast_from_files(self, values: FloatArray) -> FloatArray:
        """Repeat the last axis of `values`, which is by file index, for each line of the batch."""
        line_counts = self.release_lines.file_line_counts[self._files]
        return values[..., self._files].repeat(line_counts, axis=-1)

    def compute_moving_average(self, values: FloatArray | BoolArray, radius: int) -> FloatArray:
        """Return for each line the mean of `values` within `radius` lines of it in its file."""
        prefix_sums = np.concatenate([[0], values.cumsum()])
        starts = np.maximum(np.arange(-radius, len(values) - radius), self._file_starts)
        stops = np.minimum(np.arange(radius + 1, len(values) + radius + 1), self._file_stops)
        return np.asarray((prefix_sums.take(stops) - prefix_sums.take(starts)) / (stops - starts))

    @cached_property
    def commit_runs(self) -> tuple[IntArray, IntArray]:
        """For each run of lines of one commit in one file: a key for that pair, and its length."""
        keys = self._file_starts << 32 | self.commit_indexes
        run_starts = np.flatnonzero(np.diff(keys, prepend=-1))
        return keys[run_starts], np.diff(run_starts, append=len(keys))
