"""Fit the kind of model that a training configuration and a table call for."""

from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from dormant.datasets.views import drop_immature_commits, drop_last
from dormant.models.file_model import FileModel, fit_file_model, has_file_model_columns
from dormant.models.generic_model import GenericModel, fit_generic_model
from dormant.models.training_config import TrainingConfig

if TYPE_CHECKING:
    from dormant.models.pipelines import Pipeline

FittedModel: TypeAlias = "FileModel | GenericModel | Pipeline"


def select_training_rows(config: TrainingConfig, table: pl.DataFrame) -> pl.DataFrame:
    """Return `table` without the rows that `drop_last` and `clean_after` of `config` exclude."""
    table = drop_last(table, config.drop_last, clean_only=config.clean_only)
    return drop_immature_commits(table, config.clean_after)


def fit_model(config: TrainingConfig, table: pl.DataFrame) -> FittedModel:
    """Return a model that is fitted to the training rows of `table`.

    The default learner is the file model if `table` has its columns, and otherwise the generic
    model. If no training row remains, the file model is just its prior, and any other model
    predicts a risk of 0.
    """
    table = select_training_rows(config, table)
    if config.is_default_learner and has_file_model_columns(table):
        return fit_file_model(table)
    if config.is_default_learner and table.height:
        return fit_generic_model(table)
    from dormant.models.pipelines import fit_pipeline  # Importing scikit-learn takes a second.

    return fit_pipeline(config, table)
