"""The inputs of the file features: what was known about each selected file at one release.

Nothing that happened or became known after the release is read.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from msgspec import Struct

from dormant.common.arrays import BoolArray, FloatArray, IntArray
from dormant.common.dates import SECONDS_PER_YEAR
from dormant.common.memoize import memoize
from dormant.history.contents import FileClassification, classify_files
from dormant.history.history import History
from dormant.history.releases import Release
from dormant.history.revisions import FileRevision
from dormant.metrics.event_index import EventTable, get_event_index
from dormant.metrics.history_span import HistorySpan, get_history_span
from dormant.metrics.risk.blame_summaries import BlameSummary, load_blame_summaries, unpack_pairs

if TYPE_CHECKING:  # A cached ranking needs this module, but not the search for fixes.
    from dormant.labels.ledger import Ledger

Feature = TypeVar("Feature")


@dataclass(frozen=True)
class FileEvents:
    """Parallel arrays with one entry for each pair of a release's file and a commit."""

    file_count: int
    file_indexes: IntArray  # Indexes into `FileFeatureInputs.revisions`.
    age_years: FloatArray  # The time from the commit to the release.
    sizes: IntArray  # Each field of `FileFeatureInputs` that has this type defines the unit.

    def sum_by_file(self, weights: FloatArray | BoolArray | IntArray | None = None) -> FloatArray:
        """Return each file's sum of the per-entry `weights`, or by default its entry count."""
        return np.bincount(self.file_indexes, weights, self.file_count).astype(float)

    def compute_decay_weights(self, half_life_years: float) -> FloatArray:
        """Return a weight for each entry, which starts at 1 and halves every `half_life_years`."""
        return 0.5 ** (self.age_years / half_life_years)


class CommitAttributes(Struct, frozen=True):
    """Arrays by commit index. Only the entries of commits that the release contains are valid."""

    age_years: FloatArray  # The time from the commit to the release.
    is_fix: BoolArray  # Whether the commit was known to be a fix at the release.
    is_boundary: BoolArray  # If so, `age_years` is an estimate for all the older code.
    file_counts: IntArray  # The number of files of any kind that the commit changed.


class FileFeatureInputs(Struct, frozen=True, dict=True):
    """The selected files of one release, ordered by path, and their histories."""

    revisions: list[FileRevision]
    contents: list[FileClassification]  # One for each of `revisions`.
    changes: FileEvents  # `sizes` counts the selected files that the commit changed.
    fixes: FileEvents  # `sizes` counts the files that the fix repaired.
    lines_by_commit: FileEvents  # `sizes` counts the commit's lines that survive in the file.
    commits: CommitAttributes
    repository_age_years: float  # An estimate if the history is truncated.
    history_span: HistorySpan | None  # None if the history is complete.
    boundary_file_indexes: IntArray  # The files that are older than a truncated history.

    @memoize
    def get_feature(self, compute: Callable[["FileFeatureInputs"], Feature], /) -> Feature:
        """Return `compute(self)`, which is evaluated only once for each function."""
        return compute(self)

    @cached_property
    def line_counts(self) -> FloatArray:
        """The number of lines of code in each file."""
        return np.array([content.code_line_count for content in self.contents], dtype=float)


def iter_file_inputs(
    history: History, ledger: "Ledger", releases: Sequence[Release]
) -> Iterator[FileFeatureInputs]:
    """Yield the inputs at each of `releases`, which share a single blame pass over the history."""
    yield from map(create_inputs_builder(history, ledger, releases), releases)


def create_inputs_builder(
    history: History, ledger: "Ledger", releases: Sequence[Release]
) -> Callable[[Release], FileFeatureInputs]:
    """Load what `releases` share, and return a function that builds the inputs of one of them.

    After its first call, that function uses neither git nor the cache, so it can run in a fork.
    """
    event_index = get_event_index(history, ledger.fixes)
    all_changes = event_index.load_changes()
    classifications = classify_files(
        history, (revision for release in releases for revision in history.load_tree(release))
    )
    selected_revisions = [
        revision
        for revision, classification in classifications.items()
        if not classification.exclusion_reason
    ]
    blame_summaries = load_blame_summaries(history, selected_revisions)

    def build_inputs(release: Release) -> FileFeatureInputs:
        revisions = [
            revision for revision in history.load_tree(release) if revision in blame_summaries
        ]
        # For each tracked file, its index in `revisions`, or -1 if the release does not have it.
        row_indexes = np.full(len(history.load_revisions().files), -1)
        row_indexes[[revision.file.index for revision in revisions]] = range(len(revisions))
        age_years = (release.date - event_index.get_commit_dates()) / SECONDS_PER_YEAR
        is_in_release = event_index.find_commits_in_release(release)
        changes = all_changes.select_entries(is_in_release[all_changes.commit_indexes])
        known_fixes = event_index.find_fixes_known_at_release(ledger, release)
        boundary_row_indexes = row_indexes[event_index.load_boundary_file_indexes()]
        return FileFeatureInputs(
            revisions=revisions,
            contents=[classifications[revision] for revision in revisions],
            changes=_select_file_events(changes, row_indexes, len(revisions), age_years),
            fixes=_select_file_events(known_fixes.events, row_indexes, len(revisions), age_years),
            lines_by_commit=_concatenate_blame_summaries(
                [blame_summaries[revision] for revision in revisions], age_years
            ),
            commits=CommitAttributes(
                age_years=age_years.clip(0),
                is_fix=known_fixes.is_fix_commit,
                is_boundary=event_index.get_boundary_flags(),
                file_counts=event_index.load_changed_file_counts(),
            ),
            repository_age_years=age_years[is_in_release].max(),
            history_span=get_history_span(history, release.date),
            boundary_file_indexes=boundary_row_indexes[boundary_row_indexes >= 0],
        )

    return build_inputs


def _select_file_events(
    events: EventTable, row_indexes: IntArray, file_count: int, commit_age_years: FloatArray
) -> FileEvents:
    """Return those `events` whose file has an entry other than -1 in `row_indexes`."""
    events = events.select_entries(row_indexes[events.file_indexes] >= 0)
    age_years = commit_age_years[events.commit_indexes]
    return FileEvents(file_count, row_indexes[events.file_indexes], age_years, events.sizes)


def _concatenate_blame_summaries(
    summaries: list[BlameSummary], commit_age_years: FloatArray
) -> FileEvents:
    """Convert one summary per file to one event for each commit with surviving lines in a file."""
    file_indexes, commit_indexes, line_counts = unpack_pairs(
        [summary.totals for summary in summaries]
    )
    return FileEvents(len(summaries), file_indexes, commit_age_years[commit_indexes], line_counts)
