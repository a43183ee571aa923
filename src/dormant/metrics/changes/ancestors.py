"""What was known at the base of a change: its ancestors, and the fixes that they mark as such.

No later commit is read, so a change gets the same features however far the history has advanced.
"""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from msgspec import Struct

from dormant.common.arrays import BoolArray, FloatArray
from dormant.common.dates import SECONDS_PER_YEAR
from dormant.common.memoize import memoize
from dormant.history.graph import Commit, iter_ancestor_masks
from dormant.history.history import History
from dormant.history.revisions import FileRevision, TrackedFile
from dormant.labels.fixes.search import Fix
from dormant.metrics.event_index import EventIndex, get_event_index
from dormant.metrics.history_span import HistorySpan, get_history_span


class AncestorHistory(Struct, frozen=True, dict=True):
    """A view of an `EventIndex` that is restricted to `base` and its ancestors."""

    event_index: EventIndex
    base: Commit
    is_ancestor: BoolArray  # By commit index. It is true for `base` itself.
    is_fix: BoolArray  # By commit index: whether the commit was known at `base` to be a fix.
    history_span: HistorySpan | None  # None if the history is complete.

    @memoize
    def load_source_change_flags(self) -> BoolArray:
        """Return whether each commit is a non-merge ancestor that changed a selected file."""
        return np.asarray(self.is_ancestor & self.event_index.load_source_change_flags())

    def compute_age_years(self, commit: Commit) -> float:
        """Return the time from `commit` to `base`, in years. For a boundary it is an estimate."""
        commit_date = int(self.event_index.get_commit_dates()[commit.index])
        return (self.base.date - commit_date) / SECONDS_PER_YEAR

    def list_fixes(self, file: TrackedFile) -> list[Fix]:
        """Return the fixes of `file` that were known at `base`, oldest first."""
        all_fixes = self.event_index.get_file_fixes(file)
        return [fix for fix in all_fixes if self.is_fix[fix.commit.index]]

    def list_revisions(self, file: TrackedFile) -> list[FileRevision]:
        """Return the revisions of `file` in landing order, without merges and boundaries."""
        is_ancestor = self.is_ancestor
        return [
            revision
            for revision in file.revisions
            if is_ancestor[revision.commit.index] and len(revision.commit.parents) < 2
            if not revision.commit.is_boundary
        ]

    def compute_decayed_count(self, is_counted: BoolArray, half_life_years: float) -> float:
        """Count the commits flagged in `is_counted`, with a weight that halves with their age."""
        dates = self.event_index.get_commit_dates()[is_counted]
        age_years: FloatArray = (self.base.date - dates) / SECONDS_PER_YEAR
        return float(np.exp2(-age_years / half_life_years).sum())


def iter_ancestor_histories(
    history: History, fixes: Sequence[Fix], bases: Collection[Commit]
) -> Iterator[AncestorHistory]:
    """Yield what was known at each distinct commit of `bases`, in landing order."""
    event_index = get_event_index(history, fixes)
    requested_bases = set(bases)
    last_index = max((base.index for base in requested_bases), default=-1)
    for commit, ancestor_mask, _ in iter_ancestor_masks(history.get_commits()[: last_index + 1]):
        if commit in requested_bases:
            is_ancestor = event_index.unpack_commit_mask(ancestor_mask)
            is_fix = event_index.find_fixes_known_at_commit(commit, is_ancestor)
            span = get_history_span(history, commit.date)
            yield AncestorHistory(event_index, commit, is_ancestor, is_fix, span)
