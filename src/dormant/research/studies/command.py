"""Run either study on tables, repositories and corpora."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from dormant.analysis.project_tables import ProjectInputs, read_projects, split_by_project
from dormant.common.parallel.tasks import run_tasks
from dormant.config.options import ColumnOptions, MiningOptions, WorkerOptions, create_from_options
from dormant.datasets.roles import ColumnSelection
from dormant.research.studies.directory import prepare_directory
from dormant.research.studies.iac import IacDesign, run_iac_experiment
from dormant.research.studies.snoring import SnoringDesign, run_snoring_experiment
from dormant.research.studies.study import Study, check_range
from dormant.research.studies.tasks import TaskRunner


@dataclass(frozen=True, kw_only=True)
class StudyRequest:
    """The options of `dormant study`. The type of `design` selects the study."""

    design: SnoringDesign | IacDesign
    output_directory: Path | None = None  # Stores each task's result, so that a run can resume.
    workers: WorkerOptions = field(default_factory=WorkerOptions)
    columns: ColumnOptions = field(default_factory=ColumnOptions)
    options: MiningOptions = field(default_factory=MiningOptions)  # For inputs that are mined.

    def __post_init__(self) -> None:
        if (jobs := self.workers.get("jobs")) is not None:
            check_range("jobs", jobs, 1)


def run_study(inputs: ProjectInputs, request: StudyRequest) -> Study:
    """Run the experiment on every project in `inputs`, and return its tables and findings.

    Only task results are written to the output directory. `write_study_report` writes the rest.
    """
    design, output_directory = request.design, request.output_directory
    skip_reasons: dict[str, str] = {}
    column_selection = create_from_options(ColumnSelection, request.columns, ColumnOptions)
    projects = split_by_project(
        read_projects(inputs, output_directory, column_selection, request.options, skip_reasons)
    )
    results_directory = output_directory and prepare_directory(output_directory, design.study_name)
    runner = TaskRunner(partial(run_tasks, **request.workers), results_directory, skip_reasons)
    if isinstance(design, SnoringDesign):
        return run_snoring_experiment(projects, design, runner)
    return run_iac_experiment(projects, design, runner)
