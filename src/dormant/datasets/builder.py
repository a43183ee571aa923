"""Build the defect table and the ledger table from a history and its ledger."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module

import polars as pl

from dormant.common.errors import DormantError
from dormant.datasets.table import ROLES, to_datetime_series
from dormant.history.graph import list_set_bits
from dormant.history.history import History
from dormant.history.releases import Release, ReleaseMask
from dormant.labels.corrections import get_correction_index
from dormant.labels.defects import Defect
from dormant.labels.ledger import Ledger, build_ledger
from dormant.metrics.catalogue import select_metric_ids

# The signature of `iter_parts` in each module of `datasets.grains`. Its last argument is the ids of
# the selected metrics.
_IterParts = Callable[[History, Ledger, Sequence[Release], Sequence[str]], Iterator[pl.DataFrame]]


def iter_labelled_parts(
    history: History, ledger: Ledger, releases: Sequence[Release], grain: str
) -> Iterator[pl.DataFrame]:
    """Yield the table of `grain` for `releases`, in non-empty parts that each fit in memory.

    All parts have the same columns: the roles, and then the metrics. Raise if there is no row.
    """
    metric_ids = select_metric_ids(grain, history.settings)
    observed_until = pl.lit(to_datetime_series([ledger.observed_until])).first()
    # Only the requested grain is imported, because a table of files may not need numpy.
    iter_parts: _IterParts = import_module(f"dormant.datasets.grains.{grain}s").iter_parts
    has_rows = False
    for part in iter_parts(history, ledger, releases, metric_ids):
        if not part.height:
            continue
        has_rows = True
        part = part.with_columns(
            defective=pl.col("known_at").is_not_null(), observed_until=observed_until
        )
        role_names = [role for role in ROLES if role in part.columns]
        metric_names = metric_ids or [name for name in part.columns if name not in ROLES]
        yield part.select(*role_names, *metric_names)
    if not has_rows:
        raise DormantError(
            f"No {grain} is left to mine. Run `dormant files` to list the selected files, and"
            " select others with `include=`.",
            code="nothing-selected",
        )


def build_unlabelled_table(history: History, grain: str) -> pl.DataFrame:
    """Return the rows of the head commit, with null in `defective` and `known_at`.

    For the commit grain, the rows are the head commit and its ancestors.
    """
    ledger = build_ledger(history)
    table = pl.concat(iter_labelled_parts(history, ledger, [history.get_head_release()], grain))
    return table.with_columns(table[name].clear(table.height) for name in ("defective", "known_at"))


def build_ledger_table(
    history: History, defects: Sequence[Defect], releases: Sequence[Release]
) -> pl.DataFrame:
    """Return one row for each of `defects`, with its fix, its origins and the evidence for both.

    `releases` must be a prefix of the history's releases; the `releases` column omits later ones.
    """
    visible_mask: ReleaseMask = (1 << len(releases)) - 1

    def list_release_names(defect: Defect) -> list[str]:
        return [releases[index].name for index in list_set_bits(defect.release_mask & visible_mask)]

    def list_correction_ids(defect: Defect) -> list[str]:
        corrections = get_correction_index(history).find_corrections(defect.file_fix.revision)
        return [correction.id for correction in corrections]

    def build_text_column(get_text: Callable[[Defect], str | None]) -> pl.Series:
        return pl.Series([get_text(defect) for defect in defects], dtype=pl.String)

    def build_list_column(get_items: Callable[[Defect], Iterable[str]]) -> pl.Series:
        """Return each defect's items separated by spaces, or null if it has none."""
        return build_text_column(lambda defect: " ".join(get_items(defect)) or None)

    columns = {
        "file_id": build_text_column(lambda defect: defect.file.id),
        "path": build_text_column(lambda defect: defect.file_fix.revision.path),
        "fix": build_text_column(lambda defect: defect.fix.commit.id),
        "fix_evidence": build_text_column(lambda defect: defect.fix.evidence),
        "issues": build_list_column(lambda defect: defect.fix.issues),
        "origins": build_list_column(lambda defect: (commit.id for commit in defect.origins)),
        "origin_evidence": build_text_column(lambda defect: defect.evidence),
        "releases": build_list_column(list_release_names),
        "repeat": pl.Series([defect.is_repeat for defect in defects], dtype=pl.Boolean),
        "introduced_at": to_datetime_series(defect.introduced_at for defect in defects),
        "known_at": to_datetime_series(defect.known_at for defect in defects),
        "fix_confidence": pl.Series(
            [defect.fix.confidence for defect in defects], dtype=pl.Float64
        ),
        "defect_id": build_text_column(lambda defect: defect.id),
        "affected": build_list_column(
            lambda defect: (release.name for release in defect.affected_releases)
        ),
        "corrections": build_list_column(list_correction_ids),
    }
    return pl.DataFrame(columns)
