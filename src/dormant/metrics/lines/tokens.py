"""Count the tokens of a release in hash tables, and look up values for the tokens of each line."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dormant.common.arrays import BoolArray, FloatArray, IntArray
from dormant.metrics.lines.code import HASH_MULTIPLIER, HashArray

BucketValues = NDArray[np.float32]  # One value for each bucket of a `TokenTable`.

_LINES_PER_BATCH = 4096  # The tokens of this many lines fit in the processor's cache.


class LineTokens:
    """The tokens of some lines. `hashes` has them in order, and every line has at least one."""

    def __init__(self, hashes: HashArray, tokens_per_line: IntArray) -> None:
        self.hashes = hashes
        self.tokens_per_line = tokens_per_line

    @cached_property
    def line_offsets(self) -> IntArray:
        """For each line, the index of its first token in `hashes`."""
        return np.asarray(self.tokens_per_line.cumsum() - self.tokens_per_line)

    def slice_lines(self, lines: slice) -> "LineTokens":
        """Return the tokens of the non-empty range `lines`, without copying them."""
        offsets, counts = self.line_offsets[lines], self.tokens_per_line[lines]
        return LineTokens(self.hashes[offsets[0] : offsets[-1] + counts[-1]], counts)

    def select_lines(self, line_indexes: IntArray) -> "LineTokens":
        """Return the tokens of the lines with `line_indexes`."""
        counts = self.tokens_per_line[line_indexes]
        shifts = self.line_offsets[line_indexes] - (counts.cumsum() - counts)
        return LineTokens(self.hashes.take(shifts.repeat(counts) + np.arange(counts.sum())), counts)

    def get_unigram_hashes(self) -> HashArray:
        """Return the hash of each token."""
        return self.hashes

    def compute_bigram_hashes(self) -> HashArray:
        """Return a hash of each token and its predecessor. All newlines count as one pair."""
        hashes = np.empty_like(self.hashes)
        np.multiply(self.hashes[:-1], HASH_MULTIPLIER, out=hashes[1:])
        hashes[self.line_offsets] = 0
        hashes += self.hashes
        return hashes


class TokenTable:
    """Counts of the hashes that `get_hashes` derives from `tokens`, in `size` buckets.

    `size` must be a power of two. Hashes that collide share a bucket.
    """

    def __init__(
        self, tokens: LineTokens, get_hashes: Callable[[LineTokens], HashArray], size: int
    ) -> None:
        self.size = size
        self._tokens = tokens
        self._get_hashes = get_hashes
        self.counts: BucketValues = np.zeros(size, np.float32)
        for lines in _iter_batch_slices(len(tokens.tokens_per_line)):
            np.add.at(self.counts, self._find_buckets(tokens.slice_lines(lines)), np.float32(1))

    def compute_log_lift(self, line_weights: FloatArray, common_weight: float) -> BucketValues:
        """Return for each bucket the log of its actual weight over its expected weight.

        Each token has the weight of its line. The expected weight of a bucket is its token count
        times the mean weight of all tokens. `common_weight` affects only the speed: the lines with
        that weight are not read.
        """
        actual_weights = self.counts * np.float32(common_weight)
        other_indexes = np.flatnonzero(line_weights != common_weight)
        for batch in _iter_batch_slices(len(other_indexes)):
            tokens = self._tokens.select_lines(other_indexes[batch])
            differences = (line_weights[other_indexes[batch]] - common_weight).astype(np.float32)
            np.add.at(
                actual_weights,
                self._find_buckets(tokens),
                differences.repeat(tokens.tokens_per_line),
            )
        expected_weights = self.counts * (actual_weights.sum() / len(self._tokens.hashes))
        # The tables are large, so they are updated in place.
        actual_weights += 0.5
        expected_weights += 0.5
        actual_weights /= expected_weights
        log_lifts: BucketValues = np.log(actual_weights, out=actual_weights)
        return log_lifts

    def average_by_line(
        self,
        bucket_values: BucketValues,
        tokens: LineTokens,
        uses_second_row: BoolArray | None = None,
    ) -> FloatArray:
        """Return for each line of `tokens` the mean of `bucket_values` over its tokens.

        With the mask `uses_second_row`, `bucket_values` has two rows, and each line uses one.
        """
        indexes = self._find_buckets(tokens)
        if uses_second_row is not None and uses_second_row.any():
            indexes += (uses_second_row * self.size).repeat(tokens.tokens_per_line)
        # No index is out of range, and this mode is faster than the one that checks.
        line_sums = np.add.reduceat(bucket_values.take(indexes, mode="wrap"), tokens.line_offsets)
        return np.asarray(line_sums / tokens.tokens_per_line)

    def _find_buckets(self, tokens: LineTokens) -> IntArray:
        return (self._get_hashes(tokens) & (self.size - 1)).astype(np.intp)


def _iter_batch_slices(line_count: int) -> Iterator[slice]:
    for start in range(0, line_count, _LINES_PER_BATCH):
        yield slice(start, start + _LINES_PER_BATCH)
