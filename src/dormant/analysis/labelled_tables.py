"""Load labelled rows for training or testing, from a table or by mining a repository."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import polars as pl

from dormant.analysis.workspace import RepositorySource, Workspace, open_workspace
from dormant.common.errors import DormantError
from dormant.common.text import format_count
from dormant.config.options import (
    MiningOptions,
    RepositoryOptions,
    drop_none_values,
    select_options,
)
from dormant.datasets.column_types import is_scalar
from dormant.datasets.provenance import Provenance
from dormant.datasets.reader import TableSource, load_table
from dormant.datasets.roles import ColumnSelection
from dormant.datasets.table import list_metric_names
from dormant.datasets.views import (
    describe_unobserved_rows,
    find_unobserved_rows,
    group_commits_by_period,
)
from dormant.evaluation.schedule import select_test_releases
from dormant.models.training_config import TrainingConfig

log = logging.getLogger(__name__)

SourceOrSources = TableSource | Sequence[TableSource]
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".arff", ".parquet", ".xlsx")


class LabelledTable(NamedTuple):
    """Rows that all have a label, and the record of how they were mined, which may be empty."""

    table: pl.DataFrame
    provenance: Provenance


def index_sources_by_name(sources: SourceOrSources) -> dict[str, TableSource]:
    """Return the sources by path, or as "table 1", "table 2" and so on for data frames.

    Raise an error if there is none, or if a path is repeated, since its rows would count twice.
    """
    source_list = sources if isinstance(sources, list | tuple) else [sources]
    sources_by_name: dict[str, TableSource] = {}
    for position, source in enumerate(source_list, 1):
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"table {position}"
        if name in sources_by_name:
            raise DormantError(f"{name} is given twice. Pass each input only once.", about=name)
        sources_by_name[name] = cast(TableSource, source)
    if not sources_by_name:
        raise DormantError("The list of tables is empty. Pass at least one table or repository.")
    return sources_by_name


def is_table_source(source: TableSource, mining_options: Mapping[str, object]) -> bool:
    """Return whether `source` is a table rather than a repository.

    Raise an error if it is a table and any of `mining_options` is set, since none would apply.
    """
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        has_table_suffix = path.suffix.lower() in _TABLE_SUFFIXES and "://" not in str(source)
        if path.is_dir() or not (path.exists() or has_table_suffix):
            return False
    if option_names := list(drop_none_values(mining_options)):
        raise DormantError(
            f"`{option_names[0]}=` is not an option for a table. To change how the rows are mined,"
            " pass the repository instead."
        )
    return True


def load_labelled_table(
    source: TableSource,
    column_selection: ColumnSelection,
    options: RepositoryOptions | MiningOptions,
    config: TrainingConfig | None = None,
    metric_columns: Sequence[str] | None = None,
    *,
    use_scan_window: bool = False,
) -> LabelledTable:
    """Return the labelled rows of the table `source`, or mine them with `options`.

    If the rows are for the model `config`, a repository is read as `scan` reads it, without tags
    that are later than its head. `metric_columns` restricts the table to those metrics. Commits
    are grouped into periods, which take the role of releases. With `use_scan_window`, a long
    history gives only the releases that `scan` reads of it.
    """
    if is_table_source(source, options):
        table, provenance = load_table(source, column_selection, metric_columns=metric_columns)
    else:
        mined_table, provenance = _mine_table(
            cast(RepositorySource, source), options, config, use_scan_window
        )
        table, _ = load_table(
            mined_table, column_selection, metric_columns=metric_columns, is_freshly_mined=True
        )
    table = _drop_unlabelled_rows(pl.DataFrame([column for column in table if is_scalar(column)]))
    if not any(table[name].count() for name in list_metric_names(table)):
        raise DormantError(
            "The table has no metric. It needs at least one numeric column besides the label.",
            code="too-little-data",
        )
    return LabelledTable(group_commits_by_period(table), provenance)


def _mine_table(
    repo: RepositorySource,
    options: RepositoryOptions | MiningOptions,
    config: TrainingConfig | None,
    use_scan_window: bool,
) -> tuple[pl.DataFrame, Provenance]:
    """Return the table of `repo` and its provenance."""
    from dormant.analysis.mine import DatasetMiner

    grain = select_options(options, MiningOptions).get("grain") or "file"
    repository_options = select_options(options, RepositoryOptions)
    if config and config.is_default_learner and grain == "file":
        repository_options.setdefault("metrics", "risk")  # The file model needs only these.
    with open_workspace(repo) as workspace:
        if use_scan_window and (result := _mine_scan_window(workspace, repository_options)):
            return result
        with workspace.open_history(
            repository_options, exclude_future_tags=config is not None
        ) as history:
            dataset = DatasetMiner(history, grain=grain).build_dataset()
    return dataset.table, dataset.provenance


def _mine_scan_window(
    workspace: Workspace, options: RepositoryOptions
) -> tuple[pl.DataFrame, Provenance] | None:
    """Return the files of the releases that `scan` uses in a truncated history, and the provenance.

    Return None if `scan` reads the whole history, or if none of those releases is mature.
    """
    from dormant.analysis.mine import DatasetMiner

    workspace.get_repository().require_complete_history()
    with workspace.open_history(options, exclude_future_tags=True, recent=True) as history:
        if not history.get_window():
            return None
        releases = history.load_sampled_releases()
        if not select_test_releases(releases, history.get_last_commit_date()):
            return None
        dataset = DatasetMiner(history).build_dataset()
    is_sampled = pl.col("release").is_in([release.name for release in releases])
    return dataset.table.filter(is_sampled), dataset.provenance


def _drop_unlabelled_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that have a label, and log how many do not. Raise an error if none has."""
    unobserved_count = int(find_unobserved_rows(table).sum())
    unlabelled_count = table["defective"].null_count()
    if unobserved_count == table.height:
        raise DormantError(
            f"No row has a label: all are {describe_unobserved_rows(table)}. Mine the table with a"
            " newer export of the bugs.",
            code="too-little-data",
        )
    if unlabelled_count == table.height:
        raise DormantError(
            "The label column is empty. Name another column with `label=`.", code="too-little-data"
        )
    if unobserved_count:
        reason = describe_unobserved_rows(table)
        log.warning(f"Excluded {format_count(unobserved_count, 'row')} with no label: {reason}.")
    if empty_label_count := unlabelled_count - unobserved_count:
        log.warning(f"Excluded {format_count(empty_label_count, 'row')} with no label.")
    return table.filter(table["defective"].is_not_null())
