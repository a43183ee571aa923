"""The `mine` command: build the data set of a repository, at any grain and as of any date."""

import logging
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from dormant.analysis.releases import require_releases
from dormant.analysis.workspace import RepositorySource, open_history
from dormant.common.dates import to_datetime
from dormant.common.errors import DormantError
from dormant.common.files import StrPath
from dormant.common.text import format_count
from dormant.config.options import RepositoryOptions
from dormant.datasets import views
from dormant.datasets.builder import build_ledger_table, build_unlabelled_table, iter_labelled_parts
from dormant.datasets.grains.files import prefetch_metrics
from dormant.datasets.provenance import Provenance, hash_file
from dormant.datasets.table import list_metric_names
from dormant.datasets.writer import detect_table_format, write_table, write_table_parts
from dormant.history.history import History
from dormant.labels.ledger import build_ledger
from dormant.metrics.catalogue import select_metric_ids, validate_grain
from dormant.trackers.address import is_remote_source

log = logging.getLogger(__name__)

ReleaseOrDate = str | date  # A string is the name of a release, or else a date.

# The "rows" entry of the provenance. "entity" names the columns that distinguish the rows of one
# release, and "date" the column that dates a row.
_ROW_KEYS_BY_GRAIN: dict[str, dict[str, str | list[str]]] = {
    "file": {"entity": "file_id", "date": "released_at"},
    "commit": {"entity": "commit", "date": "landed_at"},
    "function": {"entity": "function_id", "date": "released_at"},
    "line": {"entity": ["path", "line"], "date": "released_at"},
}


@dataclass(frozen=True, kw_only=True)
class MineRequest:
    """The options of `mine`."""

    grain: str = "file"
    as_of: ReleaseOrDate | None = None  # Keep only the rows and labels that existed by then.
    options: RepositoryOptions = field(default_factory=RepositoryOptions)

    def __post_init__(self) -> None:
        validate_grain(self.grain)


class MiningSummary(NamedTuple):
    """The dimensions of a table that was written to a file. Every field is a count."""

    rows: int
    defective: int  # Rows that are labelled defective.
    releases: int  # It is 0 for the commit grain.
    metrics: int


@dataclass(frozen=True)
class Dataset:
    """A mined table, with the evidence for its labels and the record of how it was made."""

    table: pl.DataFrame
    ledger: pl.DataFrame  # One row per defect, with its fix, its origins and the evidence.
    provenance: Provenance  # Mining with its "settings" gives the same columns again.

    def save(self, path: StrPath, ledger: StrPath | None = None) -> None:
        """Write the table to `path`, and the ledger to the file `ledger` if one is given.

        The ledger has one row for each defect, with its fix and its origins.
        The extension of each file selects Parquet, CSV or ARFF.
        """
        write_table(self.table, path, self.provenance)
        if ledger:
            write_table(self.ledger, ledger, self.provenance)


def run_mine(repo: RepositorySource, request: MineRequest) -> Dataset:
    """Return the data set of `repo` in memory."""
    with open_history(repo, _get_history_options(request)) as history:
        return DatasetMiner(history, request.as_of, request.grain).build_dataset()


def run_mine_to_file(
    repo: RepositorySource, request: MineRequest, path: StrPath, ledger_path: StrPath | None = None
) -> MiningSummary:
    """Write the data set of `repo` like `Dataset.save`, without holding all its rows in memory."""
    for output_path in filter(None, (path, ledger_path)):
        detect_table_format(output_path)
    if ledger_path and Path(ledger_path).resolve() == Path(path).resolve():
        raise DormantError(
            f"`ledger=` names {ledger_path}, which is the table's own file. Choose another file"
            " for the ledger."
        )
    with open_history(repo, _get_history_options(request)) as history:
        return DatasetMiner(history, request.as_of, request.grain).save(path, ledger_path)


def run_current_rows(repo: RepositorySource, request: MineRequest) -> pl.DataFrame:
    """Return the rows of the head commit as if it were a release, with null labels.

    `request.as_of` does not apply.
    """
    with open_history(repo, request.options, exclude_future_tags=True) as history:
        return build_unlabelled_table(history, request.grain)


class DatasetMiner:
    """Mines an open history. The ledger is built at once, and the rows on demand."""

    def __init__(
        self, history: History, as_of: ReleaseOrDate | None = None, grain: str = "file"
    ) -> None:
        # This reports a wrong name before the slow steps.
        metric_ids = select_metric_ids(grain, history.settings)
        if grain != "commit":
            require_releases(history)
        self._history = history
        self._grain = grain
        self._cutoff = None if as_of is None else _resolve_cutoff(history, as_of, grain)
        self._releases = [
            release
            for release in history.get_releases()
            if not self._cutoff or to_datetime(release.date) <= self._cutoff
        ]
        if grain == "file":
            prefetch_metrics(history, self._releases, metric_ids)
        self._ledger = build_ledger(history)
        self._ledger_table = build_ledger_table(
            history, self._ledger.load_defects(), self._releases
        )
        if self._cutoff:
            self._ledger_table = self._ledger_table.filter(pl.col("known_at") <= self._cutoff)
        # `_iter_parts` updates these counts for each part that it yields.
        self._row_count = self._defective_count = self._unobserved_count = 0

    def build_dataset(self) -> Dataset:
        """Return all rows in one data frame, with the ledger and the provenance."""
        table = pl.concat(self._iter_parts())
        return Dataset(table, self._ledger_table, self._build_provenance(table))

    def save(self, path: StrPath, ledger_path: StrPath | None = None) -> MiningSummary:
        """Write the rows to `path` one part at a time, and the ledger to `ledger_path` if given."""
        parts = self._iter_parts()
        first_part = next(parts)
        provenance = self._build_provenance(first_part)
        write_table_parts(chain([first_part], parts), path, provenance)
        if ledger_path:
            write_table(self._ledger_table, ledger_path, provenance)
        return MiningSummary(
            rows=self._row_count,
            defective=self._defective_count,
            releases=0 if self._grain == "commit" else len(self._releases),
            metrics=len(list_metric_names(first_part)),
        )

    def _iter_parts(self) -> Iterator[pl.DataFrame]:
        """Yield the table in parts with the labels known by the cutoff, then log the notes."""
        self._row_count = self._defective_count = self._unobserved_count = 0
        for part in iter_labelled_parts(self._history, self._ledger, self._releases, self._grain):
            if self._cutoff:
                part = views.as_of(part, self._cutoff)
            else:
                part = views.clear_unobserved_labels(part)
            yield part
            self._row_count += part.height
            self._defective_count += int(part["defective"].sum())
            self._unobserved_count += part["defective"].null_count()
        self._log_label_notes()

    def _log_label_notes(self) -> None:
        for note in self._ledger.statistics.format_notes():
            log.info("%s", note)
        if self._unobserved_count:
            observed_until = to_datetime(self._ledger.observed_until)
            log.warning(
                f"No label is given to {format_count(self._unobserved_count, 'row')} dated after"
                f" observed_until ({observed_until:%Y-%m-%d}). To label such rows, pass a newer"
                " tracker export with `bugs=`."
            )
        if not self._defective_count:
            log.warning("No row is defective: %s", self._explain_missing_defects())

    def _explain_missing_defects(self) -> str:
        if not self._ledger.fixes:
            return (
                "no commit was identified as a bug fix. Pass a tracker with `bugs=`, or set"
                " fix_patterns."
            )
        if not self._ledger_table.height:
            return "no fix was known by the date of the table."
        return "none of the fixed bugs had reached a release."

    def _build_provenance(self, part: pl.DataFrame) -> Provenance:
        """Return the provenance of the table of which `part` is any part."""
        history = self._history
        settings = asdict(history.settings)
        del settings["history_years"]  # It applies only to rankings.
        # The default metrics depend on the grain and on the languages found, so they are listed.
        if self._grain != "file" or not settings["metrics"]:
            settings["metrics"] = list_metric_names(part)
        export_paths = [Path(source) for source in settings["bugs"] if not is_remote_source(source)]
        settings["bugs"] = tuple(map(redact_bug_source, settings["bugs"]))
        return {
            "dormant": version("dormant"),
            "commit": history.head_id,
            "inputs": [{"name": path.name, "sha256": hash_file(path)} for path in export_paths],
            "rows": {"grain": self._grain, **_ROW_KEYS_BY_GRAIN[self._grain]},
            "later_tags_hidden": history.excludes_future_tags,
            "as_of": self._cutoff and self._cutoff.isoformat(),
            "settings": {
                name: list(value) if isinstance(value, tuple) else value
                for name, value in settings.items()
            },
        }


def redact_bug_source(source: str) -> str:
    """Return a `bugs=` value that is safe to store in a shared table.

    A file loses its directory. A URL loses all query parameters but `jql`, the only one that is
    read, since the others may hold a token.
    """
    if not is_remote_source(source):
        return Path(source).name
    base_url, _, query = source.partition("?")
    jql_match = re.search(r"(?:^|&)(jql=[^&#]*)", query)
    return f"{base_url}?{jql_match[1]}" if jql_match else base_url


def _get_history_options(request: MineRequest) -> RepositoryOptions:
    """Return the options such that the ledger holds only evidence that labels the requested grain.

    Affected versions and proportion identify releases, so only SZZ can label a commit.
    """
    if request.grain != "commit":
        return request.options
    return {**request.options, "affected_versions": False, "proportion": False}


def _resolve_cutoff(history: History, as_of: ReleaseOrDate, grain: str) -> datetime:
    """Return the date that `as_of` denotes. Raise if it precedes the first row of `grain`."""
    releases = history.get_releases()
    dates_by_name = {
        name: to_datetime(release.date)
        for release in releases
        for name in (release.name, *release.tags)
    }
    release_table = pl.DataFrame(
        {"release": list(dates_by_name), "released_at": list(dates_by_name.values())}
    )
    cutoff = views.resolve_datetime(release_table, as_of)
    if grain == "commit":
        row_kind, first_name = "commit", "commit"
        first_date = to_datetime(history.get_commits()[0].landed_at)
    else:
        row_kind, first_name = "release", f"release, {releases[0].name},"
        first_date = to_datetime(releases[0].date)
    if cutoff < first_date:
        raise DormantError(
            f"There was no {row_kind} by {as_of}. The first {first_name} is from"
            f" {first_date:%Y-%m-%d %H:%M} UTC. Pass a later date.",
            code="too-little-data",
            about=as_of,
        )
    return cutoff
