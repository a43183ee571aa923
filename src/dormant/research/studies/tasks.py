"""Execute the tasks of a study, and store each result so that an interrupted run can resume."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import polars as pl

from dormant.analysis.project_tables import ProjectTables
from dormant.common.errors import DormantError
from dormant.common.files import write_text
from dormant.common.progress import track_progress
from dormant.common.source_hash import get_source_hash
from dormant.common.text import format_count
from dormant.history.cache import compute_digest

log = logging.getLogger(__name__)

ResultRow = dict[str, Any]  # The cells of one table row by column name. They must be valid JSON.
ResultRows = list[ResultRow]

# Upgrading one of these libraries can change a task's result.
_RESULT_DEPENDENCIES = ("imbalanced-learn", "numpy", "optuna", "polars", "scikit-learn", "scipy")


@dataclass(frozen=True)
class StudyTask:
    """The call `function(project, *arguments)`, whose result must depend on nothing else."""

    project: ProjectTables
    function: Callable[..., ResultRows]
    arguments: tuple[object, ...]  # Their `repr` must identify them, because it is hashed.

    @property
    def cache_key(self) -> str:
        """A hash of the code, the data and the arguments. The project's name is not part of it."""
        return compute_digest(
            _compute_code_hash(), self.project.fingerprint, self.function.__name__, self.arguments
        )


TaskResult = ResultRows | str  # A string is the reason for a failure.
# Applies a function to each task, and yields the task's index and result in any order.
TaskExecutor = Callable[
    [Callable[[StudyTask], TaskResult], Iterable[StudyTask]], Iterator[tuple[int, TaskResult]]
]
TaskPlanner = Callable[[ProjectTables], Sequence[StudyTask]]


@dataclass(frozen=True)
class TaskRunner:
    """Runs the tasks of all projects. A failure excludes only the project that caused it."""

    execute_tasks: TaskExecutor
    results_directory: Path | None = None  # If None, results are neither stored nor reused.
    skip_reasons: dict[str, str] = field(default_factory=dict)  # By project name.

    def run_projects(
        self, projects: Iterable[ProjectTables], plan_tasks: TaskPlanner
    ) -> tuple[list[ProjectTables], pl.DataFrame]:
        """Return the projects whose tasks all succeeded, and their rows in the order of the tasks.

        Every other project is added to `skip_reasons`. Raise an error if no project remains.
        """
        tasks = self._plan_all_tasks(projects, plan_tasks)
        rows_by_task_index = self._collect_results(tasks)
        studied_projects: dict[str, ProjectTables] = {}
        rows: ResultRows = []
        for index, task in enumerate(tasks):
            if (name := task.project.name) not in self.skip_reasons:
                studied_projects[name] = task.project
                rows += [{"project": name, **row} for row in rows_by_task_index[index]]
        if not studied_projects:
            reasons = (f"{name}: {reason}" for name, reason in self.skip_reasons.items())
            raise DormantError(
                " ".join(["No project can be studied.", *reasons]), code="too-little-data"
            )
        return list(studied_projects.values()), build_frame(rows)

    def _plan_all_tasks(
        self, projects: Iterable[ProjectTables], plan_tasks: TaskPlanner
    ) -> list[StudyTask]:
        """Return the tasks of all projects, except duplicates and those that cannot be planned."""
        tasks: list[StudyTask] = []
        names_by_fingerprint: dict[str, str] = {}
        for project in projects:
            first_name = names_by_fingerprint.setdefault(project.fingerprint, project.name)
            if first_name != project.name:
                self.skip_reasons[project.name] = (
                    f"The project has the same rows as {first_name}, and would count twice."
                )
                continue
            try:
                tasks += plan_tasks(project)
            except DormantError as error:
                self.skip_reasons[project.name] = str(error)
        return tasks

    def _collect_results(self, tasks: Sequence[StudyTask]) -> dict[int, ResultRows]:
        """Return the rows of each successful task by its index. Stored results are reused."""
        rows_by_index = {
            index: rows for index, task in enumerate(tasks) if (rows := self._load_result(task))
        }
        if rows_by_index:
            task_count = format_count(len(tasks), "task")
            log.info(f"Resuming: {len(rows_by_index):,} of {task_count} already finished.")
        pending_indexes = [index for index in range(len(tasks)) if index not in rows_by_index]
        if not pending_indexes:
            return rows_by_index
        results = self.execute_tasks(_try_task, (tasks[index] for index in pending_indexes))
        for position, result in track_progress(
            results, "Training and testing", len(pending_indexes)
        ):
            index = pending_indexes[position]
            if isinstance(result, str):
                self.skip_reasons[tasks[index].project.name] = result
            else:
                rows_by_index[index] = result
                self._store_result(tasks[index], result)
        return rows_by_index

    def _load_result(self, task: StudyTask) -> ResultRows | None:
        """Return the stored rows of `task`, or None if its file is missing or damaged."""
        if self.results_directory:
            with suppress(OSError, ValueError):
                path = self.results_directory / f"{task.cache_key}.json"
                return list(json.loads(path.read_bytes()))
        return None

    def _store_result(self, task: StudyTask, rows: ResultRows) -> None:
        if self.results_directory:
            write_text(self.results_directory / f"{task.cache_key}.json", json.dumps(rows))


def build_frame(rows: Iterable[ResultRow]) -> pl.DataFrame:
    """Return `rows` as a frame with null in place of NaN, so that means and medians ignore it."""
    return pl.DataFrame(list(rows), infer_schema_length=None).fill_nan(None)


def _try_task(task: StudyTask) -> TaskResult:
    """Return the rows of `task`, or the reason for an error that its project's data can cause."""
    try:
        return task.function(task.project, *task.arguments)
    except (DormantError, ValueError, ArithmeticError) as error:
        return f"Training failed: {error}"


@cache
def _compute_code_hash() -> str:
    """Return a hash of Dormant's source and of the versions of `_RESULT_DEPENDENCIES`."""
    versions = [
        distribution.version
        for name in _RESULT_DEPENDENCIES
        for distribution in distributions(name=name)
    ]
    return compute_digest(get_source_hash(), versions)
