"""The `dormant train` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dormant.cli.flag_groups import (
    COLUMN_FLAGS,
    GRAIN_FLAGS,
    LABEL_FLAGS,
    LEARNING_FLAGS,
    METRIC_FLAGS,
    REVISION_FLAGS,
    expand_flag_groups,
)
from dormant.cli.output import check_output_paths
from dormant.cli.terminal import print_notes
from dormant.config.options import ColumnOptions, MiningOptions, create_from_options
from dormant.models.training_config import TrainingConfig

_SOURCE_HELP = "A CSV, ARFF or Parquet file, or a repository. The rows of several are pooled."


@expand_flag_groups
def train(
    source: Annotated[list[str], Argument(metavar="TABLE-or-REPO...", help=_SOURCE_HELP)],
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="Write the model to this file.")
    ],
    *,
    training_config: Annotated[TrainingConfig, LEARNING_FLAGS],
    column_options: Annotated[ColumnOptions, COLUMN_FLAGS],
    options: Annotated[MiningOptions, REVISION_FLAGS, GRAIN_FLAGS, METRIC_FLAGS, LABEL_FLAGS],
) -> None:
    """Fit a model to a table or a repository, and save it in a file."""
    from dormant.analysis.train import TrainRequest, run_train
    from dormant.datasets.roles import ColumnSelection
    from dormant.formats.train import format_training_summary

    check_output_paths([output], source)
    columns = create_from_options(ColumnSelection, column_options, ColumnOptions)
    model = run_train(
        source, TrainRequest(config=training_config, columns=columns, options=options)
    )
    model.save(output)
    print_notes(format_training_summary(model, output))
