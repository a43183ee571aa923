"""Baselines: rankings that need no training, and that a useful model must outperform."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dormant.common.arrays import BoolArray, FloatArray, IntArray

DEFAULT_HALF_LIFE_DAYS = 365.25
PREVIOUS_LABEL = "previous-label"


@dataclass(frozen=True)
class FileTimeline:
    """The file and the release date of each row of a table that spans several releases."""

    file_indexes: IntArray  # Rows of the same file have the same non-negative index.
    release_days: FloatArray  # The date of the row's release, in days from a fixed origin.

    def compute_decayed_counts(
        self, counts: FloatArray, half_life_days: float = DEFAULT_HALF_LIFE_DAYS
    ) -> FloatArray:
        """Return each row's count plus its file's earlier counts, decayed to the row's release.

        `counts` has one value for each row, and NaN is treated as 0.
        """
        counts = np.nan_to_num(counts)
        totals_by_row = np.empty(len(counts))
        totals_by_file = np.zeros(self.file_indexes.max(initial=0) + 1)
        previous_day = -np.inf
        for row_indexes in self._group_rows_by_day():
            day, file_indexes = self.release_days[row_indexes[0]], self.file_indexes[row_indexes]
            totals_by_file *= 0.5 ** ((day - previous_day) / half_life_days)
            np.add.at(totals_by_file, file_indexes, counts[row_indexes])
            totals_by_row[row_indexes] = totals_by_file[file_indexes]
            previous_day = day
        return totals_by_row

    def _group_rows_by_day(self) -> list[NDArray[np.intp]]:
        """Return the row indexes of each distinct release day, oldest first."""
        row_order = np.argsort(self.release_days, kind="stable")
        if not len(row_order):
            return []
        return np.split(row_order, np.flatnonzero(np.diff(self.release_days[row_order])) + 1)


def compute_baseline_scores(
    line_counts: FloatArray | None,
    decayed_commit_counts: FloatArray | None,
    decayed_fix_counts: FloatArray | None,
) -> dict[str, FloatArray]:
    """Return each row's score by baseline name. A baseline is omitted if its input is None."""
    scores: dict[str, FloatArray] = {}
    if line_counts is not None:
        line_counts = np.nan_to_num(line_counts)
        scores |= {"largest-first": line_counts, "smallest-first": -line_counts}
        if decayed_commit_counts is not None:
            scores["hotspot"] = line_counts * decayed_commit_counts
    if decayed_fix_counts is not None:
        scores["recent-fixes"] = decayed_fix_counts
    return scores


def get_previous_labels(timeline: FileTimeline, train_labels: BoolArray) -> FloatArray:
    """Return, for each row of `timeline`, the latest training label of its file, or 0 if none.

    The training rows are the first `len(train_labels)` rows of `timeline`.
    """
    newest_first_rows = np.argsort(-timeline.release_days[: len(train_labels)], kind="stable")
    file_indexes, first_positions = np.unique(
        timeline.file_indexes[newest_first_rows], return_index=True
    )
    labels_by_file = np.zeros(timeline.file_indexes.max(initial=0) + 1)
    labels_by_file[file_indexes] = train_labels[newest_first_rows[first_positions]]
    return labels_by_file[timeline.file_indexes]
