"""The public function of the `train` command."""

from typing import Unpack

from dormant.analysis.labelled_tables import SourceOrSources
from dormant.analysis.train import TrainRequest, run_train
from dormant.api.keywords import validate_keywords
from dormant.config.options import (
    ColumnOptions,
    LearningOptions,
    MiningOptions,
    TrainingOptions,
    create_from_options,
    select_options,
)
from dormant.datasets.roles import ColumnSelection
from dormant.models.model_files import Model
from dormant.models.training_config import DEFAULT_LEARNER, LearnerOrName, TrainingConfig


@validate_keywords
def train(
    source: SourceOrSources,
    learner: LearnerOrName = DEFAULT_LEARNER,
    **options: Unpack[TrainingOptions],
) -> Model:
    """Return a model that is fitted to a table or a repository, or to a list of them.

    `learner` is the name of a learner or a scikit-learn classifier. `options` set the steps before
    the learner (see docs/models.md), name the columns of a table as for `read_table`, and control
    how a repository is mined as for `mine`.
    """
    request = TrainRequest(
        config=create_from_options(TrainingConfig, options, LearningOptions, learner),
        columns=create_from_options(ColumnSelection, options, ColumnOptions),
        options=select_options(options, MiningOptions),
    )
    return run_train(source, request)
