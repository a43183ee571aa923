"""The public function of the `evaluate` command."""

from typing import Unpack

from dormant.analysis.evaluate import EvaluateRequest, Evaluation, run_evaluate
from dormant.analysis.labelled_tables import SourceOrSources
from dormant.analysis.project_tables import ProjectInputs
from dormant.api.keywords import validate_keywords
from dormant.config.options import (
    ColumnOptions,
    EvaluationOptions,
    LearningOptions,
    MiningOptions,
    ProtocolOptions,
    create_from_options,
    select_options,
)
from dormant.datasets.roles import ColumnSelection
from dormant.evaluation.backtest_options import BacktestOptions
from dormant.models.training_config import DEFAULT_LEARNER, LearnerOrName, TrainingConfig


@validate_keywords
def evaluate(
    source: ProjectInputs | None = None,
    learner: LearnerOrName = DEFAULT_LEARNER,
    *,
    train: SourceOrSources | None = None,
    test: SourceOrSources | None = None,
    **options: Unpack[EvaluationOptions],
) -> Evaluation:
    """Backtest `learner` on a repository or a table, and return its scores and the baselines'.

    By default the split is walk-forward, with the labels that were known at each test release. The
    test releases are a table's mature releases, or for a repository those of the track record of
    `scan`. With several projects, each is tested on a model that is trained on the others. Instead
    of `source`, you can pass explicit `train` and `test` tables. See docs/evaluation.md.
    """
    request = EvaluateRequest(
        config=create_from_options(TrainingConfig, options, LearningOptions, learner),
        backtest=create_from_options(BacktestOptions, options, ProtocolOptions),
        columns=create_from_options(ColumnSelection, options, ColumnOptions),
        jobs=options.get("jobs"),
        train=train,
        test=test,
        options=select_options(options, MiningOptions),
    )
    return run_evaluate(source, request)
