"""The commit grain: one row per commit, which is defective if a fix is traced back to it."""

from collections.abc import Iterator, Sequence

import polars as pl

from dormant.common.dates import Timestamp
from dormant.datasets.grains.columns import build_metric_column
from dormant.datasets.table import to_datetime_series
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.releases import Release
from dormant.labels.equivalent_commits import EquivalentCommits
from dormant.labels.ledger import Ledger
from dormant.metrics.changes.kamei import KAMEI_FAMILY, iter_kamei_inputs


def iter_parts(
    history: History, ledger: Ledger, _releases: Sequence[Release], metric_ids: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """Yield a single part with all commits that change a selected file, in landing order."""
    commit_inputs = list(iter_kamei_inputs(history, ledger.fixes))
    commits = [inputs.commit for inputs in commit_inputs]
    known_at_by_commit = _find_defective_commits(history, ledger)
    metric_columns = (
        build_metric_column(metric, list(map(metric.compute, commit_inputs)))
        for metric in KAMEI_FAMILY.metrics
        if metric.id in metric_ids
    )
    yield pl.DataFrame(
        [
            pl.Series("commit", [commit.id for commit in commits], pl.String),
            to_datetime_series(commit.landed_at for commit in commits).alias("landed_at"),
            to_datetime_series(map(known_at_by_commit.get, commits)).alias("known_at"),
            *metric_columns,
        ]
    )


def _find_defective_commits(history: History, ledger: Ledger) -> dict[Commit, Timestamp]:
    """Return the date from which each defect-introducing commit was known to be one.

    A copy of such a commit, for example a backport, introduces the same defect.
    """
    equivalent_commits = EquivalentCommits(history)
    known_at_by_commit: dict[Commit, Timestamp] = {}
    for (
        defect
    ) in ledger.load_defects():  # The ledger is ordered by `known_at`, so the first entry wins.
        for origin in defect.origins:
            for commit in equivalent_commits.find_for_file(origin, defect.file):
                known_at_by_commit.setdefault(commit, max(defect.known_at, commit.landed_at))
    return known_at_by_commit
