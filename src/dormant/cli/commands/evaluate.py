"""The `dormant evaluate` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dormant.cli.arguments import OutputOption, TableFormat
from dormant.cli.flag_groups import (
    COLUMN_FLAGS,
    GRAIN_FLAGS,
    JOB_FLAGS,
    LABEL_FLAGS,
    LEARNING_FLAGS,
    METRIC_FLAGS,
    PROTOCOL_FLAGS,
    REVISION_FLAGS,
    WINDOW_FLAGS,
    expand_flag_groups,
)
from dormant.cli.output import check_output_paths, get_output_width, write_output, write_rows
from dormant.config.options import ColumnOptions, MiningOptions, WorkerOptions, create_from_options
from dormant.evaluation.backtest_options import BacktestOptions
from dormant.models.training_config import TrainingConfig

_SOURCE_HELP = (
    "A repository or a table to split into folds. With several, each is tested on a model that is"
    " trained on the others."
)
_FOLDS_HELP = "Also write the scores of each fold to this file, as CSV."


class EvaluationFormat(StrEnum):
    """The output formats of `evaluate`. CSV has the scores of each fold, and LaTeX their means."""

    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    LATEX = "latex"


@expand_flag_groups
def evaluate(
    source: Annotated[
        list[str] | None, Argument(metavar="[REPO-or-TABLE]...", help=_SOURCE_HELP)
    ] = None,
    train: Annotated[
        list[str] | None, Option(metavar="TABLE", help="Train on this table. Repeatable.")
    ] = None,
    test: Annotated[
        list[str] | None, Option(metavar="TABLE", help="Test on this table. Repeatable.")
    ] = None,
    folds: Annotated[Path | None, Option(metavar="FILE", help=_FOLDS_HELP)] = None,
    output_format: Annotated[
        EvaluationFormat, Option("--format", case_sensitive=False, help="The output format.")
    ] = EvaluationFormat.TABLE,
    output: OutputOption = None,
    *,
    backtest_options: Annotated[BacktestOptions, PROTOCOL_FLAGS],
    training_config: Annotated[TrainingConfig, LEARNING_FLAGS],
    worker_options: Annotated[WorkerOptions, JOB_FLAGS],
    column_options: Annotated[ColumnOptions, COLUMN_FLAGS],
    options: Annotated[
        MiningOptions, REVISION_FLAGS, WINDOW_FLAGS, GRAIN_FLAGS, METRIC_FLAGS, LABEL_FLAGS
    ],
) -> None:
    """Backtest a learner, and compare it with baselines that need no training."""
    from dormant.analysis.evaluate import EvaluateRequest, run_evaluate
    from dormant.datasets.roles import ColumnSelection
    from dormant.formats.evaluate import (
        format_evaluation_json,
        format_evaluation_latex,
        format_evaluation_table,
    )

    check_output_paths([output, folds], [*(source or ()), *(train or ()), *(test or ())])
    request = EvaluateRequest(
        config=training_config,
        backtest=backtest_options,
        columns=create_from_options(ColumnSelection, column_options, ColumnOptions),
        jobs=worker_options.get("jobs"),
        train=train or None,
        test=test or None,
        options=options,
    )
    evaluation = run_evaluate(source or None, request)
    fold_rows = [score.to_row() for score in evaluation.scores]
    if folds:
        write_rows(fold_rows, list(fold_rows[0]), TableFormat.CSV, folds)
    match output_format:
        case EvaluationFormat.CSV:
            write_rows(fold_rows, list(fold_rows[0]), TableFormat.CSV, output)
        case EvaluationFormat.LATEX:
            write_output(format_evaluation_latex(evaluation), output)
        case EvaluationFormat.JSON:
            write_output(format_evaluation_json(evaluation), output)
        case EvaluationFormat.TABLE:
            write_output(format_evaluation_table(evaluation, get_output_width()), output)
