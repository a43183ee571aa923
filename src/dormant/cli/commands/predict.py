"""The `dormant predict` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dormant.cli.arguments import FormatOption, OutputOption, TableFormat
from dormant.cli.flag_groups import (
    BUG_FLAGS,
    FETCH_FLAGS,
    FILE_FLAGS,
    REVISION_FLAGS,
    ROW_FLAGS,
    expand_flag_groups,
)
from dormant.cli.output import check_output_paths, write_rows
from dormant.config.options import RepositoryOptions, RowOptions, create_from_options

_SOURCE_HELP = "A CSV, ARFF or Parquet file, or a repository."
_TOP_HELP = "Show only the N rows with the highest risk, in descending order."
_PREDICTION_COLUMNS = ("risk", "flagged")


@expand_flag_groups
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model file that `train` wrote.")],
    source: Annotated[str, Argument(metavar="TABLE-or-REPO", help=_SOURCE_HELP)] = ".",
    top: Annotated[int | None, Option(metavar="N", min=1, help=_TOP_HELP)] = None,
    output_format: FormatOption = TableFormat.TABLE,
    output: OutputOption = None,
    *,
    row_options: Annotated[RowOptions, ROW_FLAGS],
    options: Annotated[RepositoryOptions, REVISION_FLAGS, FILE_FLAGS, BUG_FLAGS, FETCH_FLAGS],
) -> None:
    """Predict the risk of each row of a table, or of each file of a repository."""
    from dormant.analysis.predict import PredictRequest, run_predict
    from dormant.datasets.roles import ColumnSelection

    check_output_paths([output], [model, source])
    columns = create_from_options(ColumnSelection, row_options, RowOptions)
    request = PredictRequest(model=model, top=top, columns=columns, options=options)
    predictions = run_predict(source, request)
    column_names = predictions.columns
    if output_format is TableFormat.TABLE:
        # Paths can be long, so a terminal table shows them last.
        column_names = [*_PREDICTION_COLUMNS, *predictions.drop(_PREDICTION_COLUMNS).columns]
    write_rows(predictions.iter_rows(named=True), column_names, output_format, output)
