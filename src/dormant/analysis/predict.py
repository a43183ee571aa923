"""The `predict` command: apply a trained model to a table, or to a repository's current files."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import polars as pl

from dormant.analysis.labelled_tables import is_table_source
from dormant.analysis.workspace import open_history
from dormant.common.errors import DormantError
from dormant.common.files import StrPath
from dormant.config.options import RepositoryOptions, drop_none_values, validate_positive_integer
from dormant.config.settings import Settings
from dormant.datasets.projects import count_projects, find_shared_columns, qualify_by_project
from dormant.datasets.reader import TableSource, load_table
from dormant.datasets.roles import ColumnSelection
from dormant.datasets.table import get_grain
from dormant.models.model_files import Model, load_model

log = logging.getLogger(__name__)

# The columns that the output repeats from the input, if present, unless the rows are commits.
_LOCATION_COLUMNS = ("release", "path", "function", "start_line", "line")


@dataclass(frozen=True, kw_only=True)
class PredictRequest:
    """The options of `predict`."""

    model: Model | StrPath  # A model, or the path of its file.
    top: int | None = None  # Return only this many rows, with the highest risks.
    columns: ColumnSelection = field(default_factory=ColumnSelection)
    options: RepositoryOptions = field(default_factory=RepositoryOptions)  # For a repository only.

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model | str | os.PathLike):
            raise DormantError(
                "The first argument of predict must be a model or the path of a model file, got"
                f" {type(self.model).__name__}. The table or repository is the second argument."
            )
        validate_positive_integer("top", self.top)


def run_predict(source: TableSource, request: PredictRequest) -> pl.DataFrame:
    """Return the identifying columns, `risk` and `flagged` for each row of `source`.

    The rows of a table keep their order, unless `request.top` is set. The files of a repository
    are sorted by descending risk.
    """
    model = request.model if isinstance(request.model, Model) else load_model(request.model)
    is_table = is_table_source(source, request.options)
    if is_table:
        columns = replace(request.columns, training_roles=model.origin.get("named_columns", {}))
        predictions = _predict_rows(model, source, columns)
    else:
        current_rows = _mine_current_rows(model, cast(StrPath, source), request.options)
        predictions = _predict_rows(model, current_rows, request.columns)
        predictions = predictions.drop("release", strict=False)
    if request.top or not is_table:
        predictions = predictions.sort("risk", descending=True, maintain_order=True)
    return predictions.head(request.top) if request.top else predictions


def _predict_rows(model: Model, source: TableSource, columns: ColumnSelection) -> pl.DataFrame:
    """Return the identifying columns of the table `source`, with `risk` and `flagged`."""
    table, _ = load_table(source, columns, require_label=False, metric_columns=model.columns)
    prediction = model.fitted.predict(_qualify_like_training_table(table, model))
    column_names = ["commit"] if get_grain(table) == "commit" else list(_LOCATION_COLUMNS)
    if count_projects(table) > 1:
        column_names.insert(0, "project")
    return pl.DataFrame(
        [
            *(table[name] for name in column_names if name in table.columns),
            pl.Series("risk", prediction.risk),
            pl.Series("flagged", prediction.flagged),
        ]
    )


def _qualify_like_training_table(table: pl.DataFrame, model: Model) -> pl.DataFrame:
    """Return `table` with the project prefixes that the model's file history is keyed by."""
    column_names = {*model.origin.get("project_qualified_columns", ())}
    if column_names - {"release"} and "project" not in table.columns:
        log.warning(
            "The model was trained on several projects that have paths in common. With no project"
            " column, it cannot match these files to their history."
        )
    # Flags and dates are computed per release, so two projects must not share a release name.
    column_names |= {"release"}.intersection(find_shared_columns([table]))
    return qualify_by_project(table, column_names)


def _mine_current_rows(model: Model, repo: StrPath, options: RepositoryOptions) -> pl.DataFrame:
    """Return the current rows of `repo`, mined with the settings of the model's training table.

    `options` override those settings.
    """
    from dormant.analysis.mine import MineRequest, run_current_rows
    from dormant.metrics.catalogue import select_metric_ids

    provenance = model.origin.get("table", {})
    grain = provenance.get("rows", {}).get("grain", "file")
    try:
        select_metric_ids(grain, Settings(metrics=tuple(model.columns)))
    except DormantError:
        raise DormantError(
            f"The model was trained on metrics that Dormant does not mine (its first column is"
            f" {model.columns[0]}), so it cannot rank a repository. Pass a table that has those"
            " metrics.",
            code="bad-file",
        ) from None

    # A model file may be untrusted, so it can set only settings, and not options such as `config`.
    setting_names = vars(Settings())
    settings = {
        name: value
        for name, value in provenance.get("settings", {}).items()
        if name in setting_names
    }
    bug_sources = settings.get("bugs", ())
    export_paths = _find_bug_exports(bug_sources, repo)
    if export_paths and not _has_commit(repo, str(provenance.get("commit")), options):
        export_paths = []  # The model was trained on another repository, whose bugs these are.
    if len(export_paths) < len(bug_sources) and not options.get("bugs"):
        log.warning(
            "The model's training table was mined with a bug tracker. Pass `bugs=` to use the"
            " tracker here too."
        )
    settings.update(bugs=export_paths or None, metrics=model.columns)
    merged_options = cast(RepositoryOptions, settings | dict(drop_none_values(options)))
    return run_current_rows(repo, MineRequest(grain=grain, options=merged_options))


def _find_bug_exports(bug_sources: Iterable[str], repo: StrPath) -> list[str]:
    """Return the paths of those of `bug_sources` that are export files and can be found.

    A model stores only an export's file name. It is looked up in the current directory, in `repo`
    and in the parent of `repo`. A tracker's URL is ignored, because an untrusted model file must
    not be able to send the user's token to a server.
    """
    from dormant.trackers.address import is_remote_source

    directories = Path(), Path(repo), Path(repo).resolve().parent
    export_paths = []
    for bug_source in bug_sources:
        if is_remote_source(bug_source):
            continue
        candidate_paths = (directory / bug_source for directory in directories)
        if export_path := next(filter(Path.is_file, candidate_paths), None):
            export_paths.append(str(export_path))
    return export_paths


def _has_commit(repo: StrPath, commit_id: str, options: RepositoryOptions) -> bool:
    with open_history(repo, {"fetch_blobs": options.get("fetch_blobs")}) as history:
        return bool(history.objects.expand_commit_ids([commit_id]))
