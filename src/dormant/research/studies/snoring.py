"""The experiment of Ahluwalia, Di Penta and Falessi on the effect of snoring labels.

A file snores while it is labelled clean because its bug has not been fixed yet. RQ1 measures the
effect on learners, RQ2 the effect on their evaluation, and RQ3 whether it helps to drop the last
training releases.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from typing import ClassVar, NamedTuple

import polars as pl

from dormant.analysis.project_tables import ProjectTables
from dormant.common.errors import DormantError, require_extra
from dormant.common.text import format_count
from dormant.datasets.table import is_dated, list_metric_names, list_release_names
from dormant.datasets.timeline import estimate_snoring_fractions
from dormant.datasets.views import as_of, drop_last
from dormant.evaluation.splits import Fold, has_both_classes, iter_ordered_folds
from dormant.learners.registry import SNORING_LEARNERS, make_learner
from dormant.models.pipelines import select_columns
from dormant.models.training_config import DEFAULT_LEARNER, TrainingConfig
from dormant.research.studies import snoring_tables
from dormant.research.studies.scoring import (
    HINDSIGHT_LABELS,
    build_score_rows,
    fit_on_metrics,
    list_caveats,
)
from dormant.research.studies.snoring_tables import SNORING_EVALUATION_LABELS, SNORING_LABELS
from dormant.research.studies.study import Study, Tables, check_range, list_input_hashes
from dormant.research.studies.tasks import ResultRow, ResultRows, StudyTask, TaskRunner, build_frame

MIN_RELEASES = 3  # Two training releases and one test release.
MAX_DROPPED_RELEASES = 100


@dataclass(frozen=True)
class SnoringDesign:
    """The parameters of the experiment. The field names are the keys of `Study.settings`."""

    study_name: ClassVar[str] = "snoring"

    learners: Sequence[str] = SNORING_LEARNERS  # An element may hold several, separated by commas.
    max_snoring: float = 0.01  # A release with a larger estimated snoring fraction is excluded.
    drop_last: int = 4  # RQ3 drops from 1 up to this many training releases.
    clean_only: bool = True  # Whether RQ3 drops only the clean rows of those releases.
    auto_trials: int = 0  # Either of these two budgets adds the learner "auto".
    auto_seconds: float = 0
    permutations: int = 10_000  # For the permutation test of RQ3.
    seed: int = 0

    def __post_init__(self) -> None:
        learner_names = _parse_learner_names(self.learners)
        if self.auto_trials or self.auto_seconds:
            learner_names.append("auto")
        object.__setattr__(self, "learners", tuple(dict.fromkeys(learner_names)))
        # 60 and 60.0 must give the same task key, so that one run resumes the other.
        object.__setattr__(self, "auto_seconds", float(self.auto_seconds))
        check_range("max_snoring", self.max_snoring, 0, 1)
        check_range("drop_last", self.drop_last, 1, MAX_DROPPED_RELEASES)
        check_range("permutations", self.permutations, 1)
        check_range("auto_trials", self.auto_trials, 0)
        check_range("auto_seconds", self.auto_seconds, 0)
        check_range("seed", self.seed, 0)
        if "auto" in self.learners:
            require_extra("optuna", "study")
            if bool(self.auto_trials) == bool(self.auto_seconds):
                raise DormantError(
                    "The learner auto requires exactly one budget: set either `auto_trials=` or"
                    " `auto_seconds=`."
                )


@dataclass(frozen=True)
class _LearnerSettings:
    """The parameters that affect every task. The others must not invalidate stored results."""

    learners: Sequence[str]
    auto_trials: int
    auto_seconds: float
    seed: int

    def create_config(self, learner_name: str) -> TrainingConfig:
        """Return the configuration for one learner, with the budget if it is "auto"."""
        if learner_name != "auto":
            return TrainingConfig(learner_name, seed=self.seed)
        learner = make_learner(learner_name, self.seed)
        learner.set_params(trials=self.auto_trials or None, seconds=self.auto_seconds)
        return TrainingConfig(learner, seed=self.seed)


class _Condition(NamedTuple):
    """An experimental condition: the date of the labels, and the training releases to drop."""

    labels: str
    dropped_count: int = 0
    clean_only: bool = False


def run_snoring_experiment(
    projects: Iterable[ProjectTables], design: SnoringDesign, runner: TaskRunner
) -> Study:
    """Train and test every learner under each condition on `projects`, and return the study."""
    settings = _LearnerSettings(
        design.learners, design.auto_trials, design.auto_seconds, design.seed
    )
    project_rows: dict[str, ResultRow] = {}

    def plan_tasks(project: ProjectTables) -> list[StudyTask]:
        is_presplit = project.test_table is not None
        releases = () if is_presplit else _select_releases(project.table, design.max_snoring)
        project_rows[project.name] = project_row = _describe_project(project, releases)
        max_dropped_count = min(design.drop_last, project_row["train_releases"] - 1)
        conditions = [_Condition(HINDSIGHT_LABELS), _Condition(SNORING_LABELS)]
        conditions += [
            _Condition(SNORING_LABELS, dropped_count, design.clean_only)
            for dropped_count in range(1, max_dropped_count + 1)
        ]
        if not is_presplit:
            conditions.append(_Condition(SNORING_EVALUATION_LABELS))
        return [
            StudyTask(project, _score_learners, (releases, condition, settings))
            for condition in conditions
        ]

    studied_projects, scores = runner.run_projects(projects, plan_tasks)
    project_names = [project.name for project in studied_projects]
    tables = snoring_tables.build_tables(scores, design.permutations, design.seed)
    tables["projects"] = build_frame(project_rows[name] for name in project_names)
    tables["scores"] = scores
    return Study(
        name=design.study_name,
        settings=asdict(design),
        projects=project_names,
        skipped=runner.skip_reasons,
        findings=snoring_tables.summarize_findings(tables),
        notes=_list_notes(studied_projects, design, tables),
        tables=tables,
        inputs=list_input_hashes(studied_projects),
    )


def select_metrics_by_cfs(train: pl.DataFrame) -> list[str]:
    """Return the metrics that correlation-based feature selection picks, or [] for one class."""
    if not has_both_classes(train):
        return []
    return select_columns(TrainingConfig("j48", select="cfs"), train)  # The learner is not used.


def _parse_learner_names(learners: Sequence[str]) -> list[str]:
    """Return the validated canonical names in `learners`, or the paper's if it is empty."""
    name_lists = [learners] if isinstance(learners, str) else learners
    names = [name.strip() for name_list in name_lists for name in name_list.split(",")]
    return [TrainingConfig(name).learner_name for name in names or SNORING_LEARNERS]


def _select_releases(table: pl.DataFrame, max_snoring: float) -> tuple[str, ...]:
    """Return the releases whose estimated snoring fraction is at most `max_snoring`.

    Raise an error if the fractions cannot be estimated, or if too few releases qualify.
    """
    if not is_dated(table) or "observed_until" not in table.columns:
        raise DormantError(
            "The table does not record when its labels became known. Pass a table from `dormant"
            " mine`, or all three of NAME_train, NAME_train_star and NAME_test.",
            code="bad-file",
        )
    all_releases = list_release_names(table)
    if len(all_releases) < MIN_RELEASES:
        raise DormantError(
            f"The table has {format_count(len(all_releases), 'release')}, but the study requires"
            f" {MIN_RELEASES}.",
            code="too-little-data",
        )
    if not table["defective"].any():
        raise DormantError(
            "No row is defective. Check the detected fixes with `dormant fixes`.",
            code="too-little-data",
        )
    if table.select((pl.col("defective") & pl.col("known_at").is_null()).any()).item():
        raise DormantError(
            "A defective row has no known_at. Fill in that date, or mine the table again.",
            code="bad-file",
        )
    snoring_fractions = estimate_snoring_fractions(table)
    selected_releases = tuple(compress(all_releases, snoring_fractions <= max_snoring))
    if len(selected_releases) < MIN_RELEASES:
        sufficient_percent = min(int(sorted(snoring_fractions)[MIN_RELEASES - 1] * 100) + 1, 100)
        raise DormantError(
            f"{len(selected_releases)} of the {len(all_releases)} releases have an estimated"
            f" snoring fraction of at most {max_snoring * 100:g}%, but the study requires"
            f" {MIN_RELEASES}. Raise the threshold to `max_snoring={sufficient_percent / 100:g}`"
            f"{' or more' if sufficient_percent < 100 else ''}.",
            code="too-little-data",
        )
    return selected_releases


def _build_fold(project: ProjectTables, releases: Sequence[str], labels: str) -> Fold:
    """Return the fold that trains on the first two thirds of `releases` and tests on the others.

    `labels` determines the date as of which the rows are labelled. A project that is already
    split uses its own tables instead of `releases`.
    """
    if project.snoring_table is not None and project.test_table is not None:
        train = project.snoring_table if labels == SNORING_LABELS else project.table
        return Fold("test", train, project.test_table)
    table = project.table.filter(pl.col("release").is_in(releases))
    [hindsight_fold] = iter_ordered_folds(table, hindsight=True, mature_days=0)
    if labels == HINDSIGHT_LABELS:
        return hindsight_fold
    # The rows are taken from `table`, because a hindsight fold's training rows have no known_at.
    train = table.filter(pl.col("release").is_in(list_release_names(hindsight_fold.train)))
    test = hindsight_fold.test
    if labels == SNORING_LABELS:
        last_train_date = train["released_at"].sort()[-1]
        return Fold(hindsight_fold.name, as_of(train, last_train_date), test)
    last_test_date = test["released_at"].sort()[-1]
    return Fold(hindsight_fold.name, as_of(train, last_test_date), as_of(test, last_test_date))


def _describe_project(project: ProjectTables, releases: Sequence[str]) -> ResultRow:
    """Return the project's row of the table `projects`. Raise an error if it lacks a class."""
    hindsight_fold = _build_fold(project, releases, HINDSIGHT_LABELS)
    snoring_train = _build_fold(project, releases, SNORING_LABELS).train
    train, test = hindsight_fold.train, hindsight_fold.test
    for set_name, rows in (("training", train), ("test", test)):
        if not has_both_classes(rows):
            missing_class = "clean" if rows["defective"].any() else "defective"
            raise DormantError(
                f"Even with hindsight labels, no {set_name} row is {missing_class}.",
                code="too-little-data",
            )
    test_releases = list_release_names(test)
    return {
        "project": project.name,
        "releases": len(list_release_names(project.table)) if releases else None,
        "train_releases": len(list_release_names(snoring_train)),
        "test_releases": len(test_releases),
        "last_test_release": releases[-1] if releases else None,
        "tested": "; ".join(test_releases),
        "train_rows": train.height,
        "train_defective": train["defective"].sum(),
        "known_by_then": snoring_train["defective"].sum(),
        "test_rows": test.height,
        "test_defective": test["defective"].sum(),
    }


def _score_learners(
    project: ProjectTables,
    releases: Sequence[str],
    condition: _Condition,
    settings: _LearnerSettings,
) -> ResultRows:
    """Return the scores of every learner under `condition`, with one feature selection for all."""
    fold = _build_fold(project, releases, condition.labels)
    train = drop_last(fold.train, condition.dropped_count, clean_only=condition.clean_only)
    selected_metrics = select_metrics_by_cfs(train)
    rows: ResultRows = []
    for name in settings.learners:
        selects_features = name in ("auto", DEFAULT_LEARNER)
        metric_names = list_metric_names(train) if selects_features else selected_metrics
        model = fit_on_metrics(settings.create_config(name), train, metric_names)
        model_row, *baseline_rows = build_score_rows(
            fold, train, name, model, labels=condition.labels, dropped=condition.dropped_count
        )
        rows += [model_row | {"metrics": "; ".join(model.columns)}, *baseline_rows]
    return rows


def _list_notes(
    projects: Sequence[ProjectTables], design: SnoringDesign, tables: Tables
) -> list[str]:
    notes = list_caveats(projects)
    if presplit_count := sum(project.test_table is not None for project in projects):
        notes.append(
            f"RQ2 excludes the {format_count(presplit_count, 'project')} with train, train_star and"
            " test tables. Such tables support RQ1 and RQ3 only, because they do not record when a"
            " label became known."
        )
    if "rq3-gain" not in tables:
        notes.append("RQ3 is omitted, because no project has two training releases.")
    if design.auto_seconds:
        notes.append(
            "The learner auto searched with a time limit, so another run may select other models."
        )
    return notes
