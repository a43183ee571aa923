"""The `evaluate` command: backtest a learner beside the baselines."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from itertools import chain
from typing import Any, cast

import polars as pl

from dormant.analysis.labelled_tables import (
    SourceOrSources,
    index_sources_by_name,
    is_table_source,
    load_labelled_table,
)
from dormant.analysis.project_tables import ProjectInputs, has_multiple_projects, read_projects
from dormant.common.errors import DormantError
from dormant.common.progress import track_progress
from dormant.common.text import format_count
from dormant.config.options import MiningOptions
from dormant.datasets.projects import (
    find_shared_columns,
    pool_tables,
    qualify_by_project,
    separate_projects,
)
from dormant.datasets.provenance import InputRecord, describe_input
from dormant.datasets.roles import ColumnSelection
from dormant.datasets.table import get_grain, list_metric_names
from dormant.datasets.views import group_commits_by_period
from dormant.evaluation.backtest_options import DEFAULT_SPLIT, BacktestOptions, validate_count
from dormant.evaluation.effort import get_inspection_effort, has_relative_churn
from dormant.evaluation.fold_plans import (
    TRAIN_TEST_SPLIT,
    FoldPlan,
    plan_scan_folds,
    plan_split_folds,
    plan_train_test_folds,
)
from dormant.evaluation.table_backtest import FoldScore, backtest_learner, summarize_scores
from dormant.models.file_model import has_file_model_columns, is_from_training_repository
from dormant.models.fitting import fit_model, select_training_rows
from dormant.models.training_config import TrainingConfig

log = logging.getLogger(__name__)

_MAX_FOLDS_WITHOUT_NOTICE = 30  # With more folds, a note explains how to test fewer releases.
_MIN_RELIABLE_DEFECTIVE_ROWS = 10
# Below this product of rows and folds, the default model finishes before workers could start.
_MIN_PARALLEL_ROW_COUNT = 500_000
_LABEL_HINT = "Check the labels (for a repository, with `dormant fixes`)"


@dataclass(frozen=True, kw_only=True)
class EvaluateRequest:
    """The options of `evaluate`."""

    config: TrainingConfig = field(default_factory=TrainingConfig)
    backtest: BacktestOptions = field(default_factory=BacktestOptions)
    columns: ColumnSelection = field(default_factory=ColumnSelection)
    jobs: int | None = None  # The number of workers. The default depends on the amount of work.
    # Explicit training and test tables. They replace the source that would otherwise be split.
    train: SourceOrSources | None = None
    test: SourceOrSources | None = None
    options: MiningOptions = field(default_factory=MiningOptions)  # For repositories only.

    def __post_init__(self) -> None:
        validate_count("jobs", self.jobs)
        is_incomplete = (self.train is None) != (self.test is None)
        if is_incomplete or (self.train is not None and self.backtest.split):
            raise _create_ambiguous_input_error()


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`. A measure that is undefined is NaN."""

    learner: str
    split: str
    labels: str  # "known", "hindsight", or "as given" if the table does not date its labels.
    mature_days: float | None  # The minimum observation time of the test releases, if applied.
    # The mean of each measure over the folds, by ranking. The learner's ranking is first.
    summary: dict[str, dict[str, float]]
    scores: list[FoldScore] = field(repr=False)  # One for each fold and ranking.
    order: str = "risk"  # Or "effort": how the effort-aware measures rank the learner's rows.
    # The version of Dormant, and the name and SHA-256 hash of each input.
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def folds(self) -> pl.DataFrame:
        """Return one row for each fold and ranking, with null for an undefined measure."""
        return pl.DataFrame([score.to_row() for score in self.scores]).fill_nan(None)


def run_evaluate(source: ProjectInputs | None, request: EvaluateRequest) -> Evaluation:
    """Return the scores of the learner and the baselines on folds of `source`.

    `source` must be None if the request has `train` and `test`. Otherwise None means the
    repository in the current directory.
    """
    config, backtest = request.config, request.backtest
    reader = _InputReader(request)
    if request.train is not None and request.test is not None:
        if source is not None:
            raise _create_ambiguous_input_error()
        backtest.validate_for_split(TRAIN_TEST_SPLIT)
        table, test_tables = reader.read_train_and_test(request.train, request.test)
        plan = plan_train_test_folds(table, test_tables, backtest.labels, backtest.mature_days)
    else:
        table, plan = _read_and_split("." if source is None else source, reader, request)
    reader.check_consistency(table)
    _log_plan_notes(table, plan, request)

    if backtest.order == "effort" and get_inspection_effort(table) is None:
        raise DormantError(
            "Ranking by risk per effort requires a size column, but the table has none. Name the"
            " column with `effort=`."
        )
    order = backtest.order or ("risk" if get_grain(table) == "file" else "effort")
    scores_by_fold = backtest_learner(
        plan.folds,
        config.learner_name,
        partial(fit_model, config),
        select_rows=partial(select_training_rows, config),
        hindsight=plan.labels != "known",
        per_effort=order == "effort",
        jobs=_choose_job_count(table, plan, request),
    )
    scores = list(chain.from_iterable(track_progress(scores_by_fold, "Testing", plan.fold_count)))
    _check_sample_sizes([score for score in scores if score.ranking == config.learner_name], config)
    return Evaluation(
        learner=config.learner_name,
        split=plan.split,
        labels=plan.labels,
        mature_days=plan.mature_days,
        summary=summarize_scores(scores),
        scores=scores,
        order=order,
        provenance={"dormant": version("dormant"), "inputs": reader.input_records},
    )


class _InputReader:
    """Reads the tables of one evaluation, and records what is needed to check and cite them."""

    def __init__(self, request: EvaluateRequest) -> None:
        self._request = request
        self._columns = replace(request.columns, effort=request.backtest.effort)
        self._relative_churn_flags: set[bool] = set()  # `has_relative_churn` of each table.
        self.input_records: list[InputRecord] = []

    def read_tables(
        self,
        sources: SourceOrSources,
        metric_columns: list[str] | None = None,
        *,
        use_scan_window: bool = False,
    ) -> dict[str, pl.DataFrame]:
        """Return the labelled table of each source by name; see `load_labelled_table`."""
        request = self._request
        # A test table has the training table's metrics, and may lack the columns to be ignored.
        columns = self._columns if metric_columns is None else replace(self._columns, ignore=())
        tables = {}
        for name, source in index_sources_by_name(sources).items():
            table, _ = load_labelled_table(
                source,
                columns,
                request.options,
                request.config,
                metric_columns,
                use_scan_window=use_scan_window,
            )
            self.input_records.append(describe_input(source, table))
            self._relative_churn_flags.add(has_relative_churn(table))
            tables[name] = group_commits_by_period(table, request.backtest.months)
        return tables

    def read_train_and_test(
        self, train: SourceOrSources, test: SourceOrSources
    ) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
        """Return the pooled training table, and each test table with the same metrics."""
        train_table = pool_tables(self.read_tables(train))
        metric_names = [
            name for name in list_metric_names(train_table) if train_table[name].count()
        ]
        test_tables = self.read_tables(test, metric_names)
        shared_columns = find_shared_columns([train_table, *test_tables.values()])
        return qualify_by_project(train_table, shared_columns), {
            name: qualify_by_project(table, shared_columns) for name, table in test_tables.items()
        }

    def read_pooled_projects(self, inputs: ProjectInputs) -> pl.DataFrame:
        """Return one table with the rows of all projects. An unreadable project is skipped."""
        skip_reasons: dict[str, str] = {}
        projects = list(
            read_projects(inputs, None, self._columns, self._request.options, skip_reasons)
        )
        for name, reason in skip_reasons.items():
            log.warning(f"Skipped {name}. {reason}")
        if not projects:
            raise DormantError(
                "No project could be read. The warnings give the reasons.", code="bad-file"
            )
        tables = {}
        for project in projects:
            self.input_records += project.inputs
            self._relative_churn_flags.add(has_relative_churn(project.table))
            tables[project.name] = group_commits_by_period(
                separate_projects(project.table), self._request.backtest.months
            )
        return pool_tables(tables, as_separate_projects=len(tables) > 1)

    def check_consistency(self, table: pl.DataFrame) -> None:
        """Raise an error if the inputs use different units, and warn if two are identical."""
        if get_grain(table) == "commit" and len(self._relative_churn_flags) > 1:
            raise DormantError(
                "Some of these tables give `la` as a line count, and some as a fraction of the"
                " files' size, as Kamei et al. do. Evaluate each kind separately.",
                code="bad-file",
            )
        if len({record["sha256"] for record in self.input_records}) < len(self.input_records):
            log.warning(
                "Two of the inputs are identical, so the learner may be tested on its training"
                " rows."
            )


def _create_ambiguous_input_error() -> DormantError:
    return DormantError(
        "Pass either a repository or table to split, or both `train=` and `test=` without a split."
    )


def _read_and_split(
    source: ProjectInputs, reader: _InputReader, request: EvaluateRequest
) -> tuple[pl.DataFrame, FoldPlan]:
    """Return the table of `source`, and the plan for splitting it into folds."""
    config, backtest = request.config, request.backtest
    is_multi_project = has_multiple_projects(source)
    split = backtest.split or ("projects" if is_multi_project else DEFAULT_SPLIT)
    backtest.validate_for_split(split)
    # By default, a repository is tested on the same releases as in the track record of `scan`.
    has_default_folds = split == DEFAULT_SPLIT and all(
        value is None for value in (backtest.last, backtest.every, backtest.mature_days)
    )
    if is_multi_project:
        if split != "projects":
            raise DormantError(
                f"The split {split} requires a single table, but several were given. Remove"
                " `split=` to split by project."
            )
        table, is_repository = reader.read_pooled_projects(source), False
    else:
        single_source = cast(SourceOrSources, source)
        # Other learners have no prior, so they need all earlier releases for training.
        tests_scan_model = config.is_default_learner and request.options.get("grain") in (
            None,
            "file",
        )
        tables = reader.read_tables(
            single_source, use_scan_window=has_default_folds and tests_scan_model
        )
        [table] = map(separate_projects, tables.values())
        [table_source] = index_sources_by_name(single_source).values()
        is_repository = not is_table_source(table_source, {})
    if not table["defective"].any():
        raise DormantError(
            f"No row is defective, so there is nothing to find. {_LABEL_HINT}.",
            code="too-little-data",
        )

    if is_repository and has_default_folds and get_grain(table) == "file":
        has_prior = config.is_default_learner and has_file_model_columns(table)
        if plan := plan_scan_folds(table, backtest.labels, has_prior=has_prior):
            return table, plan
    return table, plan_split_folds(table, split, backtest, config.seed)


def _log_plan_notes(table: pl.DataFrame, plan: FoldPlan, request: EvaluateRequest) -> None:
    """Log an option that has no effect, a long running time, or an overlap with the prior."""
    if request.backtest.mature_days is not None and plan.mature_days is None:
        log.warning(
            "`mature_days=` is not used, because the table does not record how long its releases"
            " were observed."
        )
    if not request.config.is_default_learner:
        if (plan.fold_count or 0) > _MAX_FOLDS_WITHOUT_NOTICE:
            log.info(
                f"Fitting {plan.fold_count} models. To test fewer releases, use `every=` or"
                " `last=`."
            )
    elif has_file_model_columns(table) and is_from_training_repository(table):
        log.info(
            "The prior's training data includes this repository, which may inflate the model's"
            " scores."
        )


def _choose_job_count(table: pl.DataFrame, plan: FoldPlan, request: EvaluateRequest) -> int | None:
    """Return the number of worker processes, or None for one on each core."""
    if plan.fold_count == 1:
        return 1
    is_quick = table.height * (plan.fold_count or 1) < _MIN_PARALLEL_ROW_COUNT
    if request.config.is_default_learner and is_quick:
        return request.jobs or 1
    return request.jobs


def _check_sample_sizes(learner_scores: Sequence[FoldScore], config: TrainingConfig) -> None:
    """Raise an error if the folds had nothing to train on or to find. Warn if they had little."""
    if config.drop_last and not any(score.train_rows for score in learner_scores):
        raise DormantError(
            "No row is left to train on. Lower `drop_last=`.", code="too-little-data"
        )
    defective_count = sum(score.test_defective for score in learner_scores)
    if not defective_count:
        raise DormantError(
            f"No tested row is defective, so there is nothing to find. {_LABEL_HINT}, or test more"
            " releases.",
            code="too-little-data",
        )
    if not any(0 < score.test_defective < score.test_rows for score in learner_scores):
        log.warning("No fold has both defective and clean rows, so all rankings score the same.")
    elif defective_count < _MIN_RELIABLE_DEFECTIVE_ROWS:
        log.warning(
            f"With {format_count(defective_count, 'defective row')} tested, the differences between"
            " the rankings are mostly due to chance."
        )
