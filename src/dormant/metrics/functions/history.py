"""Trace each function back through the diffs, and measure the commits that changed it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from dormant.common.arrays import BoolArray, FloatArray, IntArray
from dormant.common.dates import SECONDS_PER_DAY, SECONDS_PER_YEAR
from dormant.common.parallel.batches import get_worker_count, parallel_map, split_into_batches
from dormant.common.progress import track_progress
from dormant.history.history import History
from dormant.history.line_history import RangeTracker
from dormant.history.releases import Release
from dormant.history.revision_graph import load_revision_graph
from dormant.history.revisions import FileRevision, TrackedFile
from dormant.metrics.base import DORMANT_SOURCE, Metric, MetricFamily
from dormant.metrics.event_index import EventIndex
from dormant.metrics.functions.code import MeasuredFunction
from dormant.metrics.unit_ids import UnitOriginCache, compute_unit_ids

_MAX_REVISIONS_PER_BATCH = 5000
_DAYS_PER_YEAR = SECONDS_PER_YEAR / SECONDS_PER_DAY


class FunctionHistories(NamedTuple):
    """The ids and the past changes of the functions of one file revision."""

    function_ids: list[str]
    # One row for each change of a function. The four columns are the index of the function, the
    # index of the revision that changed it, the lines added, and the lines deleted.
    changes: IntArray


@dataclass(frozen=True)
class FunctionChanges:
    """Parallel arrays with one entry for each function of a release and commit that changed it."""

    function_count: int
    function_indexes: IntArray
    age_days: FloatArray  # The time from the commit to the release.
    author_ids: IntArray  # -1 for a bot.
    added_counts: IntArray
    deleted_counts: IntArray
    is_fix: BoolArray  # As known at the release.

    @classmethod
    def from_histories(
        cls, event_index: EventIndex, release: Release, histories: Sequence[FunctionHistories]
    ) -> "FunctionChanges":
        """Concatenate the `histories` of the files of `release`, and date them relative to it."""
        function_offsets = np.cumsum([0, *(len(file.function_ids) for file in histories)])
        file_changes = [file.changes for file in histories]
        indexes_in_file, revision_indexes, added_counts, deleted_counts = np.concatenate(
            file_changes
        ).T
        file_offsets = function_offsets[:-1].repeat(list(map(len, file_changes)))
        commit_indexes = event_index.load_commit_indexes_by_revision()[revision_indexes]
        fix_revisions = event_index.list_fix_revisions_in_release(release)
        return cls(
            function_count=function_offsets[-1],
            function_indexes=indexes_in_file + file_offsets,
            age_days=(release.date - event_index.get_commit_dates()[commit_indexes])
            / SECONDS_PER_DAY,
            author_ids=event_index.get_human_author_ids()[commit_indexes],
            added_counts=added_counts,
            deleted_counts=deleted_counts,
            is_fix=np.isin(revision_indexes, [revision.index for revision in fix_revisions]),
        )

    def sum_by_function(
        self, weights: FloatArray | BoolArray | IntArray | None = None
    ) -> FloatArray:
        """Return each function's sum of the per-entry `weights`, or by default its entry count."""
        return np.bincount(self.function_indexes, weights, self.function_count).astype(float)

    def count_authors(self) -> FloatArray:
        """Return the number of distinct human authors of each function."""
        pair_keys = self.function_indexes << 32 | self.author_ids
        distinct_keys = np.unique(pair_keys[self.author_ids >= 0])
        return np.bincount(distinct_keys >> 32, minlength=self.function_count).astype(float)

    def reduce_ages(self, reducer: np.ufunc) -> FloatArray:
        """Return each function's `np.fmin` or `np.fmax` of `age_days`, or NaN without an entry."""
        reduced_ages = np.full(self.function_count, np.nan)
        reducer.at(reduced_ages, self.function_indexes, self.age_days)
        return reduced_ages

    def compute_decay_weights(self) -> FloatArray:
        """Return a weight for each entry, which starts at 1 and halves every year."""
        return 0.5 ** (self.age_days / _DAYS_PER_YEAR)


def trace_functions(
    history: History, functions_by_revision: Mapping[FileRevision, list[MeasuredFunction]]
) -> dict[FileRevision, FunctionHistories]:
    """Return the ids and the changes of each revision's functions, tracing files in parallel."""
    # The revisions of a file are traced oldest first, so that each reuses the earlier results.
    revisions_by_file: dict[TrackedFile, list[FileRevision]] = defaultdict(list)
    for revision in sorted(functions_by_revision, key=attrgetter("index")):
        revisions_by_file[revision.file].append(revision)
    revision_counts = {file: len(file.revisions) for file in revisions_by_file}
    batches = list(
        split_into_batches(revision_counts, _MAX_REVISIONS_PER_BATCH, get_worker_count())
    )

    load_revision_graph(history)  # The forked workers inherit the memoized graph.

    def trace_batch(files: list[TrackedFile]) -> list[FunctionHistories]:
        return [
            histories
            for file in files
            for histories in _trace_file(history, revisions_by_file[file], functions_by_revision)
        ]

    histories_by_revision: dict[FileRevision, FunctionHistories] = {}
    results = track_progress(parallel_map(trace_batch, batches), "Tracing functions", len(batches))
    for batch_index, batch_histories in results:
        revisions = (
            revision for file in batches[batch_index] for revision in revisions_by_file[file]
        )
        histories_by_revision |= zip(revisions, batch_histories, strict=True)
    return histories_by_revision


def _trace_file(
    history: History,
    revisions: list[FileRevision],
    functions_by_revision: Mapping[FileRevision, list[MeasuredFunction]],
) -> list[FunctionHistories]:
    """Return the histories of the functions in `revisions`, which belong to one file."""
    range_tracker = RangeTracker(load_revision_graph(history))
    origin_cache: UnitOriginCache = {}
    histories = []
    for revision in revisions:
        functions = functions_by_revision[revision]
        changes = [
            (function_index, *change)
            for function_index, function in enumerate(functions)
            for change in sorted(
                range_tracker.find_changes(revision.index, (function.start - 1, function.end))
            )
        ]
        name_lines = [function.name_line_index for function in functions]
        function_ids = compute_unit_ids(history, revision, name_lines, origin_cache)
        histories.append(
            FunctionHistories(function_ids, np.array(changes, np.int64).reshape(-1, 4))
        )
    return histories


FUNCTION_HISTORY_FAMILY: MetricFamily[FunctionChanges] = MetricFamily(
    title="Functions: history",
    description=(
        "These metrics cover the whole history of a function up to the release. Its lines are "
        "traced back through the diffs as by `git log -L`, and also through moves. Merges do not "
        "count."
    ),
    source=DORMANT_SOURCE,
    sets=("history",),
    metrics=(
        Metric(
            "total_commits",
            "The number of commits that changed the function, including the one that created it.",
            FunctionChanges.sum_by_function,
        ),
        Metric(
            "total_contributors",
            "The number of distinct authors of those commits, excluding bots.",
            FunctionChanges.count_authors,
        ),
        Metric(
            "total_additions",
            "The number of lines that those commits added to the function.",
            lambda changes: changes.sum_by_function(changes.added_counts),
        ),
        Metric(
            "total_deletions",
            "The number of lines that those commits deleted from the function.",
            lambda changes: changes.sum_by_function(changes.deleted_counts),
        ),
        Metric(
            "total_fixes",
            "The number of those commits that were known to be fixes at the release.",
            lambda changes: changes.sum_by_function(changes.is_fix),
        ),
        Metric(
            "age",
            "The number of days since the first of those commits.",
            lambda changes: changes.reduce_ages(np.fmax),
            is_integer=False,
        ),
        Metric(
            "days_unchanged",
            "The number of days since the last of those commits.",
            lambda changes: changes.reduce_ages(np.fmin),
            is_integer=False,
        ),
        Metric(
            "faded_commits",
            "The number of commits that changed the function, with a half-life of one year.",
            lambda changes: changes.sum_by_function(changes.compute_decay_weights()),
            is_integer=False,
        ),
        Metric(
            "faded_fixes",
            "The number of known fixes of the function, with a half-life of one year.",
            lambda changes: changes.sum_by_function(
                changes.compute_decay_weights() * changes.is_fix
            ),
            is_integer=False,
        ),
    ),
)
