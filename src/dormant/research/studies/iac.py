"""The experiment of Dalla Palma et al. on predicting defects in infrastructure as code (IaC).

RQ1 compares learners, RQ2 compares sets of metrics, and RQ3 selects individual metrics. Each runs
with the labels known at the time, and with hindsight labels as in the paper.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from math import nan
from typing import ClassVar, cast

import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

from dormant.analysis.project_tables import ProjectTables
from dormant.common.errors import DormantError
from dormant.common.text import format_count
from dormant.datasets.table import (
    compute_release_indexes,
    is_dated,
    list_metric_names,
    list_release_names,
    require_release_names,
)
from dormant.evaluation import splits
from dormant.evaluation.schedule import MATURE_DAYS
from dormant.learners.registry import IAC_LEARNERS
from dormant.metrics.catalogue import list_metric_ids
from dormant.models.pipelines import Pipeline, rank_columns_by_rfecv, select_columns
from dormant.models.training_config import TrainingConfig
from dormant.research.studies import iac_tables
from dormant.research.studies.iac_tables import (
    KNOWN_LABELS,
    METRIC_FAMILIES,
    RANDOM_FOREST,
    get_metric_family,
)
from dormant.research.studies.scoring import (
    HINDSIGHT_LABELS,
    build_score_rows,
    fit_on_metrics,
    list_caveats,
)
from dormant.research.studies.study import Study, Tables, check_range, list_input_hashes
from dormant.research.studies.tasks import ResultRow, ResultRows, StudyTask, TaskRunner, build_frame

ALL_QUESTIONS = (1, 2, 3)
DEFAULT_TREE_COUNT = 100  # For an untuned forest if `trees` is 0.
_METRIC_SET_COUNT = 2 ** len(METRIC_FAMILIES) - 1  # The number of non-empty unions of families.


@dataclass(frozen=True)
class IacDesign:
    """The parameters of the experiment. The field names are the keys of `Study.settings`."""

    study_name: ClassVar[str] = "iac"

    questions: Sequence[int] = ALL_QUESTIONS  # An empty sequence selects all.
    folds: int = 4  # The number of releases to test in each project, or 0 for all.
    tune: int = 2  # The number of configurations to try for each model.
    trees: int = 30  # The size of the random forest, or 0 to tune it.
    max_rows: int = 5000  # The size of the training sample, or 0 for all rows.
    mature_days: float = MATURE_DAYS  # The minimum observation time of a tested release.
    min_defective: int = 9  # A project with fewer defective rows is skipped.
    seed: int = 0

    def __post_init__(self) -> None:
        questions = tuple(sorted(set(self.questions or ALL_QUESTIONS)))
        object.__setattr__(self, "questions", questions)
        for question in questions:
            if question not in ALL_QUESTIONS:
                raise DormantError(f"The research questions are 1, 2 and 3, got {question!r}.")
        for name, value in vars(self).items():
            if name != "questions":
                check_range(name, value, 0)


@dataclass(frozen=True)
class _LearnerSettings:
    """The parameters that affect a task. The others must not invalidate stored results."""

    tune: int
    trees: int
    max_rows: int
    seed: int

    def sample_rows(self, train: pl.DataFrame) -> pl.DataFrame:
        """Return at most `max_rows` random rows of `train`, in their original order.

        On all rows of the largest projects, a support-vector machine needs hours.
        """
        random_ranks = np.random.default_rng(self.seed).permutation(train.height)
        return train.filter(random_ranks < (self.max_rows or train.height))

    def create_config(self, learner_name: str) -> TrainingConfig:
        """Return the configuration for one of `IAC_LEARNERS`.

        The paper uses scikit-learn's learners, but Dormant's forest and naive Bayes of the same
        names follow Weka. They are replaced, unless tuning searches the paper's space of forests.
        """
        if learner_name == RANDOM_FOREST and (self.trees or not self.tune):
            return TrainingConfig(self.create_forest(), tune=self.tune, seed=self.seed)
        learner = GaussianNB() if learner_name == "naive-bayes" else learner_name
        return TrainingConfig(learner, tune=self.tune, seed=self.seed)

    def create_forest(self) -> RandomForestClassifier:
        """Return an unfitted scikit-learn forest with `trees` trees."""
        return RandomForestClassifier(self.trees or DEFAULT_TREE_COUNT)


def run_iac_experiment(
    projects: Iterable[ProjectTables], design: IacDesign, runner: TaskRunner
) -> Study:
    """Answer the questions of `design` on `projects` under each protocol, and return the study."""
    project_rows: dict[str, ResultRow] = {}

    def plan_tasks(project: ProjectTables) -> list[StudyTask]:
        table, test_releases = project.table, _select_test_releases(project, design)
        project_rows[project.name] = {
            "project": project.name,
            "releases": len(list_release_names(table)),
            "rows": table.height,
            "defective": table["defective"].sum(),
            "metrics": len(list_metric_names(table)),
            "tested": "; ".join(test_releases),
        }
        return _create_tasks(project, test_releases, design)

    studied_projects, rows = runner.run_projects(projects, plan_tasks)
    project_names = [project.name for project in studied_projects]
    tables = iac_tables.build_tables(rows)
    tables["projects"] = build_frame(project_rows[name] for name in project_names)
    return Study(
        name=design.study_name,
        settings=asdict(design),
        projects=project_names,
        skipped=runner.skip_reasons,
        findings=iac_tables.summarize_findings(tables),
        notes=_list_notes(studied_projects, design, tables),
        tables=tables,
        inputs=list_input_hashes(studied_projects),
    )


def _select_test_releases(project: ProjectTables, design: IacDesign) -> list[str]:
    """Return evenly spaced testable releases, including the last. Both protocols test these.

    A release is testable if it is mature, has both classes, and follows one with a defective file.
    """
    if project.test_table is not None:
        raise DormantError(
            "The project is already split into training and test tables, which only `dormant study"
            " snoring` supports.",
            code="bad-file",
        )
    table = project.table
    all_releases = require_release_names(table, "A walk-forward evaluation")
    defective_count, required_count = int(table["defective"].sum()), max(design.min_defective, 1)
    if defective_count < required_count:
        hint = " Lower `min_defective=`." if defective_count else ""
        raise DormantError(
            f"The table has {format_count(defective_count, 'defective row')}, but the study"
            f" requires {required_count}.{hint}",
            code="too-little-data",
        )
    defective_fractions = dict(table.group_by("release").agg(pl.mean("defective")).iter_rows())
    defective_releases = [name for name in all_releases if defective_fractions[name]]
    candidates = [name for name in defective_releases[1:] if defective_fractions[name] < 1]
    if not candidates:
        raise DormantError(
            "No release with both defective and clean files follows one with a defective file.",
            code="too-little-data",
        )
    mature_rows = splits.filter_mature_releases(table, design.mature_days)
    mature_releases = set(list_release_names(mature_rows))
    if not (candidates := [name for name in candidates if name in mature_releases]):
        raise DormantError(
            f"No testable release has been observed for {design.mature_days:,.0f} days. To test"
            " more recent releases, lower `mature_days=`.",
            code="too-little-data",
        )
    fold_count = min(design.folds or len(candidates), len(candidates))
    return [
        candidates[fold_number * len(candidates) // fold_count - 1]
        for fold_number in range(1, fold_count + 1)
    ]


def _create_tasks(
    project: ProjectTables, test_releases: Sequence[str], design: IacDesign
) -> list[StudyTask]:
    """Return, for each protocol, a task per test release for RQ1 and RQ2, and one for RQ3."""
    settings = _LearnerSettings(design.tune, design.trees, design.max_rows, design.seed)
    # RQ2 needs the forest of RQ1, even if RQ1 itself is not requested.
    learners = IAC_LEARNERS if 1 in design.questions else (RANDOM_FOREST,)
    protocols = (KNOWN_LABELS, HINDSIGHT_LABELS) if is_dated(project.table) else (HINDSIGHT_LABELS,)
    tasks = []
    for labels in protocols:
        if 1 in design.questions or 2 in design.questions:
            for release in test_releases:
                arguments = release, labels, learners, 2 in design.questions, settings
                tasks.append(StudyTask(project, _compare_models, arguments))
        if 3 in design.questions:
            selection_arguments = test_releases[-1], labels, replace(settings, tune=0)
            tasks.append(StudyTask(project, _select_metrics, selection_arguments))
    return tasks


def _build_fold(table: pl.DataFrame, test_release: str, labels: str) -> splits.Fold:
    """Return the fold that tests `test_release` and trains on the releases before it."""
    if labels == HINDSIGHT_LABELS:
        # The paper drops the releases without a defective file, which only hindsight identifies.
        table = table.filter(pl.col("defective").any().over("release"))
    release_indexes = compute_release_indexes(table)
    test_index = list_release_names(table).index(test_release)
    train = table.filter(release_indexes < test_index)
    test = table.filter(release_indexes == test_index)
    return splits.make_fold(train, test, hindsight=labels == HINDSIGHT_LABELS)


def _compare_models(
    project: ProjectTables,
    test_release: str,
    labels: str,
    learners: Sequence[str],
    compare_metric_sets: bool,
    settings: _LearnerSettings,
) -> ResultRows:
    """Score each learner on all metrics (RQ1), and the tuned forest on each metric set (RQ2)."""
    fold = _build_fold(project.table, test_release, labels)
    train, all_metrics = settings.sample_rows(fold.train), list_metric_names(fold.train)

    def fit_to_sample(config: TrainingConfig, metric_names: Sequence[str]) -> Pipeline:
        # Only the default learner, which this study does not use, gives another type of model.
        return cast(Pipeline, fit_on_metrics(config, train, metric_names))

    def score_model(question: int, name: str, model: Pipeline) -> ResultRows:
        model_row, *baseline_rows = build_score_rows(
            fold, train, name, model, rq=question, labels=labels
        )
        model_row["tuned"] = _format_tuned_parameters(model)
        # The baselines are reported once, flagging as many files as the forest of RQ1.
        return [model_row, *baseline_rows] if name == RANDOM_FOREST else [model_row]

    models = {name: fit_to_sample(settings.create_config(name), all_metrics) for name in learners}
    rows = [row for name, model in models.items() for row in score_model(1, name, model)]
    if not compare_metric_sets:
        return rows
    forest = models[RANDOM_FOREST]
    tuned_config = TrainingConfig(
        settings.create_forest().set_params(**forest.tuned_configuration.get("parameters", {})),
        balance=forest.tuned_configuration.get("balance"),
        scale=forest.tuned_configuration.get("scale"),
        seed=settings.seed,
    )
    for set_name, metric_names in _build_metric_sets(train).items():
        model = forest if metric_names == all_metrics else fit_to_sample(tuned_config, metric_names)
        rows += score_model(2, set_name, model)
    return rows


def _format_tuned_parameters(model: Pipeline) -> str:
    """Return the preprocessing and hyperparameters that tuning chose, as "name=value; ..."."""
    preprocessing = {
        name: value for name, value in model.tuned_configuration.items() if name != "parameters"
    }
    parameters = preprocessing | model.tuned_configuration.get("parameters", {})
    return "; ".join(f"{name}={value}" for name, value in parameters.items())


def _build_metric_sets(table: pl.DataFrame) -> dict[str, list[str]]:
    """Return the metrics of each union of the table's families, or {} for fewer than two families.

    The keys are names such as "ansible+delta".
    """
    families_by_metric = {name: get_metric_family(name) for name in list_metric_names(table)}
    # A metric of every language, such as lines_code, does not make the Ansible family present.
    generic_metrics = list_metric_ids(["source"])
    specific_families = {
        family for name, family in families_by_metric.items() if name not in generic_metrics
    }
    families = [family for family in METRIC_FAMILIES if family in specific_families]
    if len(families) < 2:
        return {}
    return {
        "+".join(union): [name for name, family in families_by_metric.items() if family in union]
        for size in range(1, len(families) + 1)
        for union in combinations(families, size)
    }


def _select_metrics(
    project: ProjectTables, test_release: str, labels: str, settings: _LearnerSettings
) -> ResultRows:
    """Run recursive feature elimination on the training releases, and score the selection (RQ3).

    Return the score rows followed by one row for each metric's rank, where rank 1 is selected. If
    the training rows allow no selection, return one row without a metric.
    """
    fold = _build_fold(project.table, test_release, labels)
    train = settings.sample_rows(fold.train)
    config = TrainingConfig(settings.create_forest(), select="variance", seed=settings.seed)
    key_cells = {"rq": 3, "labels": labels}
    can_cross_validate = splits.has_both_classes(train) and splits.make_inner_folds(
        train, settings.seed
    )
    varying_metrics = select_columns(config, train) if can_cross_validate else []
    if not varying_metrics:
        return [key_cells | {"metric": None, "rank": nan}]
    ranks = rank_columns_by_rfecv(config, train, varying_metrics)
    model = fit_on_metrics(config, train, [name for name, rank in ranks.items() if rank == 1])
    score_rows = build_score_rows(fold, train, RANDOM_FOREST, model, rq=3, labels=labels)
    return score_rows + [key_cells | {"metric": name, "rank": rank} for name, rank in ranks.items()]


def _list_notes(projects: Sequence[ProjectTables], design: IacDesign, tables: Tables) -> list[str]:
    notes = list_caveats(projects)
    if undated_names := [project.name for project in projects if not is_dated(project.table)]:
        notes.append(
            f"These projects are studied only under '{HINDSIGHT_LABELS}', with their labels as"
            " given, because they do not record when a label became known:"
            f" {', '.join(undated_names)}."
        )
    sampled_names = [
        project.name for project in projects if 0 < design.max_rows < project.table.height
    ]
    if sampled_names:
        notes.append(
            f"Each model is trained on a random sample of at most {design.max_rows:,} rows, which"
            f" may lower the scores of {', '.join(sampled_names)}. `max_rows=0` uses all rows."
        )
    incomplete_names = [
        project.name
        for project in projects
        if len(_build_metric_sets(project.table)) < _METRIC_SET_COUNT
    ]
    if 2 in design.questions and incomplete_names:
        notes.append(
            "RQ2 compares the Ansible, delta and process metrics that the preset iac mines. These"
            f" projects lack at least one of those families: {', '.join(incomplete_names)}."
        )
    if 3 in design.questions:
        for (labels,), group in tables["rq3-selected"].group_by("labels", maintain_order=True):
            if excluded_names := group.filter(pl.col("count").is_null())["project"].to_list():
                notes.append(
                    f"RQ3 under '{labels}' excludes the projects whose training releases have too"
                    f" few defective rows to compare selections: {', '.join(excluded_names)}."
                )
    return notes
