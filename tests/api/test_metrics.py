"""`dormant.measure` and the `metrics` command, which measure files on disk."""

import csv
import json

import polars as pl
import pytest

from dormant.analysis.metrics import MAX_FILE_MEGABYTES
from dormant.api.metrics import measure
from dormant.common.errors import DormantError


@pytest.fixture
def project_directory(tmp_path, monkeypatch):
    files = {"tasks/a.yml": "- mine:\n", "b.py": "def f():\n  pass\n", "tests/c.py": "c\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_measure_returns_union_of_the_files_metrics(project_directory):
    frame = measure(["tasks/a.yml", project_directory / "b.py"])
    assert frame["num_tasks"].to_list() == [1, None]
    assert frame["num_functions"].to_list() == [None, 1]
    assert (frame["lines_code"].dtype, frame["text_entropy"].dtype) == (pl.Int64, pl.Float64)
    assert "num_resources" not in frame.columns
    assert measure("tasks/a.yml", metrics="Ansible,text").width == 1 + 46


def test_measure_expands_directory_to_its_source_files(project_directory):
    assert measure(".")["path"].to_list() == ["b.py", "tasks/a.yml"]
    assert measure("tasks")["path"].to_list() == ["tasks/a.yml"]


@pytest.mark.parametrize(
    ("create_path", "message"),
    [
        (lambda path: None, "Cannot read"),
        (lambda path: path.mkdir(), "no source files"),
        (lambda path: path.write_bytes(b"\0"), "binary"),
        (lambda path: path.write_bytes(b"a" * (MAX_FILE_MEGABYTES * 2**20 + 1)), "over 32 MB"),
    ],
)
def test_measure_reports_cause_of_unusable_path(tmp_path, create_path, message):
    create_path(tmp_path / "a")
    with pytest.raises(DormantError, match=message):
        measure(tmp_path / "a")


def test_command_prints_json_without_importing_polars(project_directory, cli):
    (project_directory / "broken.yml").write_text("a: [")
    environment = {"PYTHONPROFILEIMPORTTIME": "1"}
    result = cli("metrics", "tasks/a.yml", "broken.yml", "--format", "json", env=environment)
    rows = json.loads(result.stdout)
    assert [(row["path"], row["metrics"]["num_tasks"]) for row in rows] == [
        ("tasks/a.yml", 1),
        ("broken.yml", None),
    ]
    assert "broken.yml cannot be parsed" in result.stderr
    assert "polars" not in result.stderr


def test_command_prints_csv_and_tables_and_suggests_set_names(project_directory, cli):
    rows = csv.DictReader(cli("metrics", ".", "--format", "csv").stdout.splitlines())
    assert [row["num_tasks"] for row in rows] == ["", "1"]
    assert ["num_functions", "1"] in map(str.split, cli("metrics", "b.py").stdout.splitlines())
    assert "Did you mean 'source'" in cli("metrics", ".", "--metrics", "sorce", code=2).stderr
