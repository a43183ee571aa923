"""Define a line feature by its terms, and compute a weighted sum of features in a few passes.

Most features are constant within a file or a commit, or are means over the line's tokens. They are
added up by file, commit or token, and only each of those sums is expanded to the lines.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from dormant.common.arrays import FloatArray
from dormant.metrics.lines.inputs import LineBatch, LineFeatureInputs

_ComputeTerm = Callable[[LineFeatureInputs], NDArray[Any]]


class LineFeature(Struct, frozen=True):
    """A feature of a line. Its value is the sum of the terms that have a function."""

    definition: str
    by_line: Callable[[LineBatch], NDArray[Any]] | None = None
    by_file: _ComputeTerm | None = None
    by_commit: _ComputeTerm | None = None
    # These return a value for each bucket of the table. A line gets the mean over its tokens.
    by_unigram: _ComputeTerm | None = None
    by_bigram: _ComputeTerm | None = None

    def __call__(self, lines: LineFeatureInputs) -> FloatArray:
        """Return the value of each of `lines`."""
        return sum_features(lines, [WeightedFeature(self, 1, 1)])


class WeightedFeature(NamedTuple):
    """A feature with its coefficients."""

    feature: LineFeature
    weight: float
    boundary_weight: float  # It replaces `weight` for lines that are older than the history.


def sum_features(
    lines: LineFeatureInputs,
    features: Sequence[WeightedFeature],
    file_indexes: Iterable[int] | None = None,
) -> FloatArray:
    """Return for each line the sum of the values of `features`, each times its weight.

    With `file_indexes`, the lines of all other files are skipped, and get minus infinity.
    """
    file_sums = _sum_terms(features, "by_file", lines)
    commit_sums = _sum_terms(features, "by_commit", lines)
    unigram_sums = _sum_terms(features, "by_unigram", lines)
    bigram_sums = _sum_terms(features, "by_bigram", lines)
    totals = np.full(len(lines), -np.inf)
    for batch in lines.iter_batches(file_indexes):
        sums = np.zeros((2, len(batch.rows)))
        if file_sums is not None:
            sums += batch.broadcast_from_files(file_sums)
        if commit_sums is not None:
            sums += commit_sums.take(batch.commit_indexes, axis=1)
        if (line_sums := _sum_terms(features, "by_line", batch)) is not None:
            sums += line_sums
        values = np.where(batch.is_boundary, sums[1], sums[0])
        if unigram_sums is not None:
            values += lines.unigrams.average_by_line(unigram_sums, batch.tokens, batch.is_boundary)
        if bigram_sums is not None:
            values += lines.bigrams.average_by_line(bigram_sums, batch.tokens, batch.is_boundary)
        totals[batch.row_slice] = values
    return totals


def _sum_terms(
    features: Sequence[WeightedFeature], field_name: str, inputs: LineFeatureInputs | LineBatch
) -> NDArray[Any] | None:
    """Return the sums of the terms `field_name`, or None if no feature has such a term.

    The first row of the result uses `weight`, and the second one `boundary_weight`.
    """
    sums = None
    for feature, *weights in features:
        if compute_term := getattr(feature, field_name):
            values = compute_term(inputs)
            if sums is None:
                sums = np.zeros((2, len(values)), np.result_type(values, np.float32))
            for row, weight in zip(sums, weights, strict=True):
                row += sums.dtype.type(weight) * values
    return sums
