"""The file grain: one row per selected file and release, with the metrics at that release."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from dormant.common.errors import DormantError
from dormant.common.parallel.batches import Result, parallel_map, split_into_batches
from dormant.common.progress import track_progress
from dormant.common.text import format_count
from dormant.datasets.grains.columns import build_file_columns, build_metric_column
from dormant.datasets.table import to_datetime_series
from dormant.history.contents import MISSING_BLOB_REASON, TOO_LARGE_REASON, classify_files
from dormant.history.history import History
from dormant.history.releases import Release
from dormant.history.revisions import FileRevision
from dormant.labels.ledger import Ledger
from dormant.metrics.base import MetricValues
from dormant.metrics.catalogue import (
    FAMILIES_WITHOUT_RISK,
    list_metric_ids,
    list_set_names,
    select_default_metric_ids,
    select_file_metric_ids,
)
from dormant.metrics.event_index import get_event_index
from dormant.metrics.process import PROCESS_FAMILIES, ProcessInputs
from dormant.metrics.product import (
    DELTA_BASE_METRICS,
    DELTA_FAMILY,
    PRODUCT_FAMILIES,
    add_base_metric_ids,
)
from dormant.metrics.product_cache import measure_revisions, prefetch_product_metrics
from dormant.metrics.windows import find_predecessor, summarize_window

log = logging.getLogger(__name__)

_RELEASES_PER_BATCH = 25


def iter_parts(
    history: History, ledger: Ledger, releases: Sequence[Release], metric_ids: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """Yield a single part with the files of all `releases`, ordered by release and then by path.

    If `metric_ids` is empty, the default metrics for the files' languages are computed.
    """
    rows = _FileRows(history, _resolve_head_release(history, releases))
    _report_excluded_files(rows)
    values_by_revision = measure_revisions(history, rows.revisions, _list_measured_ids(metric_ids))
    metric_ids = metric_ids or select_default_metric_ids(set().union(*values_by_revision.values()))
    metric_columns = [
        *rows.build_product_columns(metric_ids, values_by_revision),
        *rows.build_process_columns(metric_ids, ledger),
        *_build_risk_columns(history, ledger, releases, metric_ids),
    ]
    yield pl.DataFrame(
        [
            *rows.build_identity_columns(),
            rows.build_known_at_column(ledger),
            *pl.DataFrame(metric_columns).select(metric_ids),
        ]
    )


def prefetch_metrics(
    history: History, releases: Sequence[Release], metric_ids: Sequence[str]
) -> None:
    """Start the part of `iter_parts` that needs no labels, so that it overlaps with labelling."""
    prefetch_product_metrics(history, releases, _list_measured_ids(metric_ids))


class _WindowValues(NamedTuple):
    """The process metrics of the files of one release."""

    # For each metric, the value that all unchanged files share, and then one for each changed file.
    values: list[list[float | None]]
    value_indexes: list[int]  # For each row, the index of its values.


class _FileRows:
    """The rows for the selected files of some releases, ordered by release and then by path.

    Most files are unchanged in most releases, so values are computed once for each distinct
    revision and then gathered into the rows.
    """

    def __init__(self, history: History, releases: Sequence[Release]) -> None:
        self._history = history
        self._predecessors = {release: find_predecessor(history, release) for release in releases}
        # The deltas also need the files of each predecessor.
        needed_releases = dict.fromkeys(filter(None, (*releases, *self._predecessors.values())))
        trees = {release: history.load_tree(release) for release in needed_releases}
        classifications = classify_files(
            history, (revision for tree in trees.values() for revision in tree)
        )
        file_exclusions = {
            (revision.file, classification.exclusion_reason)
            for revision, classification in classifications.items()
        }
        self.excluded_counts_by_reason = Counter(reason for _, reason in file_exclusions if reason)
        # The distinct revisions of selected files in the releases and their predecessors.
        self.revisions = [
            revision
            for revision, classification in classifications.items()
            if not classification.exclusion_reason
        ]
        self._indexes_by_revision = {
            revision: index for index, revision in enumerate(self.revisions)
        }
        self._selected_trees = {
            release: [revision for revision in tree if revision in self._indexes_by_revision]
            for release, tree in trees.items()
        }
        self._row_trees = {release: self._selected_trees[release] for release in releases}
        # For each row, the index of its revision in `self.revisions`.
        self._revision_indexes = _to_index_series(
            self._indexes_by_revision[revision]
            for tree in self._row_trees.values()
            for revision in tree
        )

    def __len__(self) -> int:
        return len(self._revision_indexes)

    def build_identity_columns(self) -> list[pl.Series]:
        """Return the columns that identify the release and the file of each row."""
        release_table = pl.DataFrame(
            {
                "release": [release.name for release in self._row_trees],
                "commit": [release.commit.id for release in self._row_trees],
                "released_at": to_datetime_series(release.date for release in self._row_trees),
            }
        )
        release_indexes = _to_index_series(
            index for index, tree in enumerate(self._row_trees.values()) for _ in tree
        )
        file_table = build_file_columns(self.revisions)
        return [*release_table[release_indexes], *file_table[self._revision_indexes]]

    def build_known_at_column(self, ledger: Ledger) -> pl.Series:
        """Return the date on which each row was first known to be defective, or null if never."""
        timestamps = []
        for release, tree in self._row_trees.items():
            first_defects = ledger.get_first_defects(release)
            timestamps += [
                defect.known_at if (defect := first_defects.get(revision.file)) else None
                for revision in tree
            ]
        return to_datetime_series(timestamps).alias("known_at")

    def build_product_columns(
        self, metric_ids: Collection[str], values_by_revision: Mapping[FileRevision, MetricValues]
    ) -> pl.DataFrame:
        """Return the columns of the product metrics and the deltas among `metric_ids`."""
        needed_ids = add_base_metric_ids(metric_ids)
        revision_values = [values_by_revision[revision] for revision in self.revisions]
        revision_table = pl.DataFrame(
            build_metric_column(metric, [values.get(metric.id) for values in revision_values])
            for family in PRODUCT_FAMILIES
            for metric in family.metrics
            if metric.id in needed_ids
        )
        current_table = revision_table[self._revision_indexes]
        columns = [column for column in current_table if column.name in metric_ids]
        if delta_metrics := [metric for metric in DELTA_FAMILY.metrics if metric.id in metric_ids]:
            previous_indexes = self._find_previous_indexes()
            for metric in delta_metrics:
                base_id = DELTA_BASE_METRICS[metric.id].id
                previous_values = revision_table[base_id].gather(previous_indexes)
                deltas = metric.compute((current_table[base_id], previous_values))
                columns.append(build_metric_column(metric, deltas))
        return pl.DataFrame(columns)

    def build_process_columns(self, metric_ids: Collection[str], ledger: Ledger) -> pl.DataFrame:
        """Return the columns of the process metrics among `metric_ids`."""
        metrics = [
            metric
            for family in PROCESS_FAMILIES
            for metric in family.metrics
            if metric.id in metric_ids
        ]
        if not metrics:
            return pl.DataFrame()
        event_index = get_event_index(self._history, ledger.fixes)

        def measure_window(release: Release) -> _WindowValues:
            window, revisions_by_file = summarize_window(
                event_index, release, self._predecessors[release]
            )
            process_inputs = [ProcessInputs(window, ())]
            indexes = []
            for revision in self._row_trees[release]:
                window_revisions = revisions_by_file.get(revision.file)
                indexes.append(len(process_inputs) if window_revisions else 0)
                if window_revisions:
                    process_inputs.append(ProcessInputs(window, window_revisions))
            values = [list(map(metric.compute, process_inputs)) for metric in metrics]
            return _WindowValues(values, indexes)

        values_by_metric: list[list[float | None]] = [[] for _ in metrics]
        value_indexes: list[int] = []
        for window in _map_releases(measure_window, list(self._row_trees), "Measuring changes"):
            offset = len(values_by_metric[0])
            value_indexes += [offset + index for index in window.value_indexes]
            for values, window_values in zip(values_by_metric, window.values, strict=True):
                values += window_values
        value_table = pl.DataFrame(map(build_metric_column, metrics, values_by_metric))
        return value_table[_to_index_series(value_indexes)]

    def _find_previous_indexes(self) -> pl.Series:
        """Return for each row the index of its file's revision in the predecessor, or null."""
        previous_indexes: list[int | None] = []
        for release, tree in self._row_trees.items():
            predecessor = self._predecessors[release]
            previous_tree = self._selected_trees[predecessor] if predecessor else []
            indexes_by_file = {
                revision.file: self._indexes_by_revision[revision] for revision in previous_tree
            }
            previous_indexes += (indexes_by_file.get(revision.file) for revision in tree)
        return _to_index_series(previous_indexes)


def _list_measured_ids(metric_ids: Sequence[str]) -> set[str]:
    """Return `metric_ids` with the bases of their deltas, or all ids if there are none."""
    return add_base_metric_ids(metric_ids or select_file_metric_ids(()))


def _resolve_head_release(history: History, releases: Sequence[Release]) -> list[Release]:
    """Return `releases`, with the head replaced by the release at the same commit, if there is one.

    The head then gets the window of that release, instead of an empty one.
    """
    head_commit, head_release = history.get_head_commit(), history.get_head_release()
    release_at_head = next(
        (release for release in history.get_releases() if release.commit is head_commit),
        head_release,
    )
    return [release_at_head if release is head_release else release for release in releases]


def _build_risk_columns(
    history: History, ledger: Ledger, releases: Sequence[Release], metric_ids: Collection[str]
) -> pl.DataFrame:
    """Return the risk metrics among `metric_ids`, in the row order of `_FileRows`."""
    other_ids = list_metric_ids(list_set_names(FAMILIES_WITHOUT_RISK))
    risk_ids = sorted(set(metric_ids) - set(other_ids))
    if not risk_ids:
        return pl.DataFrame()
    # No other file metric needs numpy.
    import numpy as np

    from dormant.metrics.risk.features import compute_risk_columns
    from dormant.metrics.risk.inputs import create_inputs_builder

    build_inputs = create_inputs_builder(history, ledger, releases)
    release_columns = _map_releases(
        lambda release: compute_risk_columns(build_inputs(release)), releases, "Measuring risks"
    )
    return pl.DataFrame(
        {
            metric_id: np.concatenate([columns.pop(metric_id) for columns in release_columns])
            for metric_id in risk_ids
        }
    )


def _map_releases(
    function: Callable[[Release], Result], releases: Sequence[Release], progress_label: str
) -> list[Result]:
    """Return `function(release)` for each of `releases`, in order, using several CPUs.

    The first call runs in this process, so that the workers share whatever it has loaded.
    """
    results = list(map(function, releases[:1]))
    batches = list(split_into_batches(dict.fromkeys(releases[1:], 1), _RELEASES_PER_BATCH))
    batch_results = parallel_map(lambda batch: list(map(function, batch)), batches)
    results_by_batch = dict(track_progress(batch_results, progress_label, len(batches)))
    for batch_index in range(len(batches)):
        results += results_by_batch[batch_index]
    return results


def _report_excluded_files(rows: _FileRows) -> None:
    """Raise if every file is excluded. Otherwise warn about files that could not be read."""
    excluded_counts = rows.excluded_counts_by_reason
    if not len(rows):
        reasons = ", ".join(
            f"{reason} ({count:,})" for reason, count in excluded_counts.most_common()
        )
        cause = f"All files are excluded: {reasons}." if reasons else "There are no files."
        raise DormantError(
            f"No file is left to mine. {cause} Check the preset and `exclude=`, or select files"
            " with `include=`.",
            code="nothing-selected",
        )
    for reason in (MISSING_BLOB_REASON, TOO_LARGE_REASON):
        if count := excluded_counts[reason]:
            log.warning("Skipped revisions of %s: %s.", format_count(count, "file"), reason)


def _to_index_series(indexes: Iterable[int | None]) -> pl.Series:
    return pl.Series(list(indexes), dtype=pl.UInt32)
