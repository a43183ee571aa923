"""Storing, resuming and isolating the tasks of a study."""

from math import nan

import polars as pl
import pytest

from dormant.analysis.project_tables import ProjectTables
from dormant.common.errors import DormantError
from dormant.research.studies import tasks
from dormant.research.studies.tasks import StudyTask, TaskRunner


def make_project(name, *values):
    return ProjectTables(name, pl.DataFrame({"value": values}))


def compute_total(project, factor):
    """A task that fails for a negative value."""
    if project.table["value"].min() < 0:
        raise ValueError("negative")
    return [{"total": project.table["value"].sum() * factor, "undefined": nan}]


def make_planner(*factors):
    return lambda project: [StudyTask(project, compute_total, (factor,)) for factor in factors]


def test_interrupted_run_resumes_and_equals_an_uninterrupted_one(create_runner, tmp_path):
    def interrupt_after_first_task(function, pending_tasks):
        yield 0, function(next(iter(pending_tasks)))
        raise KeyboardInterrupt

    projects = [make_project("a", 1, 2), make_project("b", 5)]
    with pytest.raises(KeyboardInterrupt):
        TaskRunner(interrupt_after_first_task, tmp_path).run_projects(projects, make_planner(1, 10))
    runner = create_runner(tmp_path)
    _, rows = runner.run_projects(projects, make_planner(1, 10))
    assert runner.execute_tasks.task_count == 3
    assert rows.rows() == [("a", 3, None), ("a", 30, None), ("b", 5, None), ("b", 50, None)]


def test_result_is_reused_only_for_equal_data_arguments_and_code(
    create_runner, tmp_path, monkeypatch
):
    def count_executed_tasks(project, factor=1):
        runner = create_runner(tmp_path)
        runner.run_projects([project], make_planner(factor))
        return runner.execute_tasks.task_count

    project = make_project("a", 1, 2)
    assert count_executed_tasks(project) == 1
    assert count_executed_tasks(make_project("renamed", 1, 2)) == 0
    assert count_executed_tasks(project, factor=2) == 1
    assert count_executed_tasks(make_project("a", 1, 3)) == 1
    assert count_executed_tasks(make_project("a", 2, 1)) == 1
    table = project.table
    assert count_executed_tasks(ProjectTables("a", table, table, table)) == 1
    monkeypatch.setattr(tasks, "_compute_code_hash", lambda: "upgraded")
    assert count_executed_tasks(project) == 1


def test_damaged_result_is_recomputed(create_runner, tmp_path):
    projects = [make_project("a", 1)]
    create_runner(tmp_path).run_projects(projects, make_planner(7))
    [result_path] = tmp_path.iterdir()
    result_path.write_text('[{"total": 9')
    _, rows = create_runner(tmp_path).run_projects(projects, make_planner(7))
    assert rows["total"].to_list() == [7]


def test_failing_or_duplicate_project_is_skipped_without_affecting_others(create_runner):
    runner, invalid_project = create_runner(), make_project("invalid", -1)
    projects = [make_project("a", 1), invalid_project, make_project("copy", 1)]
    studied_projects, _ = runner.run_projects(projects, make_planner(1))
    assert [project.name for project in studied_projects] == ["a"]
    assert runner.skip_reasons["invalid"] == "Training failed: negative"
    assert "same rows as a" in runner.skip_reasons["copy"]
    with pytest.raises(DormantError, match=r"No project can be studied\. invalid: Training failed"):
        create_runner().run_projects([invalid_project], make_planner(1))
