"""Fixtures that run a study's tasks in this process, and record what models are trained on."""

import pytest

from dormant.research.studies import scoring
from dormant.research.studies.tasks import TaskRunner


class SerialExecutor:
    """Runs tasks in reverse order, to show that results do not depend on it, and counts them."""

    def __init__(self):
        self.task_count = 0

    def __call__(self, function, tasks):
        for index, task in reversed(list(enumerate(tasks))):
            self.task_count += 1
            yield index, function(task)


@pytest.fixture
def create_runner():
    return lambda results_directory=None: TaskRunner(SerialExecutor(), results_directory)


@pytest.fixture
def training_tables(monkeypatch):
    """A list that receives every table to which a study fits a model."""
    tables, fit_model = [], scoring.fit_model

    def record_and_fit(config, table):
        tables.append(table)
        return fit_model(config, table)

    monkeypatch.setattr(scoring, "fit_model", record_and_fit)
    return tables
