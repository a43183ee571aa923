"""Which commits wrote and fixed the lines of the head commit, in a form that the cache can store.

These facts suffice to give the reasons for any range of lines without loading the history.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from dormant.common.dates import Timestamp
from dormant.history.history import History
from dormant.history.line_history import LineRange, RangeTracker
from dormant.history.revision_graph import RevisionGraph, load_revision_graph
from dormant.history.revisions import TrackedFile
from dormant.metrics.lines.inputs import LineFeatureInputs
from dormant.metrics.risk.features import compute_fixes_feature

if TYPE_CHECKING:
    from dormant.labels.defects import DefectDraft


class CommitSummary(NamedTuple):
    """What a reason reports about a commit. Summaries compare in chronological order."""

    date: Timestamp
    commit_index: int
    subject: bytes  # In UTF-8.
    is_recent: bool  # Whether the commit is at most a year older than the head commit.
    is_boundary: bool  # If so, its lines were written at `date` or earlier, and it has no subject.


class FileFixes(Struct, array_like=True, gc=False):
    """The fixes of one selected file."""

    revision_index: int  # The file's revision in the head commit.
    # For each revision that a fix created, the revision that the first fix of its bug created.
    first_fix_revisions: dict[int, int]
    fixes_reason: str | None  # A clause on how often the whole file was fixed.


class LineOrigins(Struct, dict=True):
    """The commits that wrote and fixed the files and rows of the head commit's `ScoredCode`."""

    files: list[FileFixes]
    packed_commit_indexes: bytes
    commits_by_index: dict[int, CommitSummary]  # Those that wrote a line, and the fixes.
    graph: RevisionGraph

    @cached_property
    def commit_indexes(self) -> NDArray[np.int32]:
        """Return the index of the commit that wrote each row."""
        return np.frombuffer(self.packed_commit_indexes, np.int32)

    def find_fix_revisions(self, file_index: int, spans: Sequence[LineRange]) -> list[list[int]]:
        """Return, for each of a file's `spans`, the revisions by fixes that changed it.

        They are ordered newest first. A bug that has several fixes, as after a backport, is
        represented by the newest one.
        """
        file = self.files[file_index]
        # The spans need not be traced further back than the file's oldest fix.
        oldest_revision_index = min(file.first_fix_revisions, default=file.revision_index + 1)
        tracker = RangeTracker(self.graph, oldest_revision_index)
        revisions_by_span = []
        for span in spans:
            revisions_by_bug: dict[int, int] = {}
            for change in sorted(tracker.find_changes(file.revision_index, span), reverse=True):
                if change.revision_index in file.first_fix_revisions:
                    bug = file.first_fix_revisions[change.revision_index]
                    revisions_by_bug.setdefault(bug, change.revision_index)
            revisions_by_span.append(list(revisions_by_bug.values()))
        return revisions_by_span

    def get_fix_commit(self, revision_index: int) -> CommitSummary:
        """Return the commit of one of the revisions that `find_fix_revisions` returns."""
        return self.commits_by_index[self.graph.commit_indexes[revision_index]]


def build_line_origins(
    history: History, line_inputs: LineFeatureInputs, defects: Iterable["DefectDraft"]
) -> LineOrigins:
    """Return the origins and fixes of `line_inputs`, the lines of the head commit."""
    file_inputs = line_inputs.file_inputs
    commit_indexes = set(np.flatnonzero(line_inputs.surviving_line_counts).tolist())
    first_fix_revisions: dict[TrackedFile, dict[int, int]] = defaultdict(dict)
    for defect in defects:
        revision = defect.file_fix.revision
        first_revision = (defect.first_defect or defect).file_fix.revision
        first_fix_revisions[revision.file][revision.index] = first_revision.index
        commit_indexes.add(revision.commit.index)

    get_fixes_reason = file_inputs.get_feature(compute_fixes_feature).get_reason
    files = [
        FileFixes(revision.index, first_fix_revisions[revision.file], get_fixes_reason(index))
        for index, revision in enumerate(file_inputs.revisions)
    ]
    commits, is_recent = history.get_commits(), (file_inputs.commits.age_years <= 1).tolist()
    commits_by_index = {
        index: CommitSummary(
            commits[index].date,
            index,
            commits[index].subject.encode(errors="replace"),
            is_recent[index],
            commits[index].is_boundary,
        )
        for index in commit_indexes
    }
    return LineOrigins(
        files,
        line_inputs.commit_indexes.astype(np.int32).tobytes(),
        commits_by_index,
        load_revision_graph(history),
    )
