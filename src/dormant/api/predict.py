"""The public function of the `predict` command."""

from typing import Unpack

import polars as pl

from dormant.analysis.predict import PredictRequest, run_predict
from dormant.api.keywords import validate_keywords
from dormant.common.files import StrPath
from dormant.config.options import (
    PredictingOptions,
    RepositoryOptions,
    RowOptions,
    create_from_options,
    select_options,
)
from dormant.datasets.reader import TableSource
from dormant.datasets.roles import ColumnSelection
from dormant.models.model_files import Model


@validate_keywords
def predict(
    model: Model | StrPath, source: TableSource = ".", **options: Unpack[PredictingOptions]
) -> pl.DataFrame:
    """Return `risk` and `flagged` for each row, after identifying columns such as `path`.

    `model` is a model or the path of a model file. For a table, the result has the rows in the
    same order, and the labels are never read. For a repository, it has the current files, mined
    like the model's training table and sorted by descending risk.
    """
    request = PredictRequest(
        model=model,
        columns=create_from_options(ColumnSelection, options, RowOptions),
        options=select_options(options, RepositoryOptions),
    )
    return run_predict(source, request)
