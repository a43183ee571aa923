"""The `train` command: fit a model to tables or repositories."""

import logging
from dataclasses import dataclass, field
from importlib.metadata import version

import polars as pl

from dormant.analysis.labelled_tables import (
    SourceOrSources,
    index_sources_by_name,
    load_labelled_table,
)
from dormant.common.errors import DormantError
from dormant.config.options import MiningOptions, drop_none_values
from dormant.datasets.projects import find_shared_columns, pool_tables, qualify_by_project
from dormant.datasets.provenance import describe_input
from dormant.datasets.roles import ColumnSelection
from dormant.datasets.table import list_release_names
from dormant.evaluation.splits import has_both_classes
from dormant.models.file_model import FileModel
from dormant.models.fitting import FittedModel, fit_model, select_training_rows
from dormant.models.generic_model import GenericModel
from dormant.models.model_files import Model
from dormant.models.training_config import TrainingConfig

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrainRequest:
    """The options of `train`."""

    config: TrainingConfig = field(default_factory=TrainingConfig)
    columns: ColumnSelection = field(default_factory=ColumnSelection)
    options: MiningOptions = field(default_factory=MiningOptions)  # For repositories only.


def run_train(source: SourceOrSources, request: TrainRequest) -> Model:
    """Return a model fitted to the pooled rows of the tables or repositories in `source`."""
    config, columns = request.config, request.columns
    sources = index_sources_by_name(source)
    inputs = {
        name: load_labelled_table(single_source, columns, request.options, config)
        for name, single_source in sources.items()
    }
    table = pool_tables({name: labelled_table.table for name, labelled_table in inputs.items()})
    shared_columns = find_shared_columns([table])
    table = qualify_by_project(table, shared_columns)
    input_records = [describe_input(sources[name], inputs[name].table) for name in sources]
    _require_both_classes(table, config)

    input_names = ", ".join(record["name"] for record in input_records)
    origin: dict[str, object] = {
        "source": "a data frame" if isinstance(source, pl.DataFrame) else input_names,
        "inputs": input_records,
        "rows": table.height,
        "defective": int(table["defective"].sum()),
        "releases": list_release_names(table),
        "named_columns": drop_none_values({"path": columns.file, "release": columns.release}),
        "table": next(iter(inputs.values())).provenance,
        "dormant": version("dormant"),
    }
    if shared_columns:
        origin["project_qualified_columns"] = shared_columns

    fitted_model = fit_model(config, table)
    if config.tune and not _is_tuned(fitted_model):
        log.warning(
            "The learner was not tuned. Tuning needs a release that has both defective and clean"
            " rows, and both kinds of rows must also have been known before that release."
        )
    if not fitted_model.columns:
        raise DormantError(
            "Feature selection removed every metric. Check that the metrics are not constant.",
            code="too-little-data",
        )
    return Model(_describe_config(config), origin, fitted_model)


def _is_tuned(model: FittedModel) -> bool:
    return not isinstance(model, FileModel | GenericModel) and bool(model.tuned_configuration)


def _describe_config(config: TrainingConfig) -> dict[str, object]:
    """Return the fields of `config` as JSON values, for `Model.recipe`."""
    return vars(config) | {"learner": config.learner_name, "select": list(config.select)}


def _require_both_classes(table: pl.DataFrame, config: TrainingConfig) -> None:
    """Raise an error unless the rows that `config` selects are both defective and clean."""
    training_rows = select_training_rows(config, table)
    if has_both_classes(training_rows):
        return
    missing_class = "clean" if training_rows["defective"].any() else "defective"
    if has_both_classes(table):
        hint = "Lower `drop_last=`." if config.drop_last else "Lower `clean_after=`."
    else:
        hint = "Check the labels, or use `dormant scan`, which needs no training."
    raise DormantError(
        f"There is no {missing_class} row to train on. {hint}", code="too-little-data"
    )
