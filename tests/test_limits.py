"""Input over a limit is rejected in bounded memory and time, and a failure loses no data."""

import gzip
import os
import resource
import signal
import subprocess
import sys

import polars as pl
import pytest

from dormant.api.train import train
from dormant.datasets.writer import write_table
from tests.tables import generate_table

COMMAND = [sys.executable, "-m", "dormant"]
# Each thread reserves memory, so the cap would otherwise depend on the number of cores.
ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def run_with_resource_limits(directory, *args, file_bytes=resource.RLIM_INFINITY):
    """Run `dormant` as under `ulimit -v 2000000 -t 30`, too little to load any of these inputs."""

    def set_limits():
        resource.setrlimit(resource.RLIMIT_AS, (2_000_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes,) * 2)

    process = subprocess.run(
        [*COMMAND, *args],
        cwd=directory,
        # Under a file size limit, Python would write truncated bytecode into the environment.
        env=os.environ | ONE_THREAD | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=set_limits,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in process.stderr, process.stderr
    return process


def write_3_gigabytes(path):
    with path.open("wb") as file:
        file.truncate(3 * 2**30)  # A sparse file uses no disk space.


def write_gzip_bomb(path):
    path.write_bytes(gzip.compress(b"1,0\n" * 2**22) * 130)


def write_too_many_columns(path):
    path.write_text("a," * 30_000 + "bug\n")


def write_too_many_csv_cells(path):
    header = ",".join(f"m{index}" for index in range(2000)) + "\n"
    path.write_text(header * 100 + "1\n" * 300_000)


def write_too_many_arff_cells(path):
    attributes = "".join(f"@attribute m{index} numeric\n" for index in range(10_000))
    path.write_text(f"{attributes}@data\n" + "{0 1}\n" * 100_000)


def write_too_many_parquet_cells(path):
    pl.select(pl.repeat(0, 300_000).alias(f"m{index}") for index in range(2000)).write_parquet(path)


def write_xml_entity_bomb(path):
    levels = "".join(f'<!ENTITY e{index + 1} "{f"&e{index};" * 10}">' for index in range(12))
    path.write_text(f'<!DOCTYPE rss [<!ENTITY e0 "ha">{levels}]><rss>&e12;</rss>')


def write_deeply_nested_json(path):
    path.write_text('{"a":' * 500_000)


@pytest.mark.parametrize(
    ("command", "name", "write_file", "expected_error"),
    [
        ("evaluate", "t.csv", write_3_gigabytes, "more than 2 GB"),
        ("evaluate", "t.csv.gz", write_gzip_bomb, "more than 2 GB"),
        ("evaluate", "t.csv", write_too_many_columns, "20,000 columns"),
        ("evaluate", "t.csv", write_too_many_csv_cells, "500,000,000 cells"),
        ("evaluate", "t.arff", write_too_many_arff_cells, "500,000,000 cells"),
        ("evaluate", "t.parquet", write_too_many_parquet_cells, "500,000,000 cells"),
        ("predict", "model", write_3_gigabytes, "over 2 GB"),
        ("predict", "model", write_deeply_nested_json, "damaged"),
        ("metrics", "a.py", write_3_gigabytes, "over 32 MB"),
        ("bugs", "b.xml", write_xml_entity_bomb, "not valid XML"),
        ("bugs", "b.json", write_deeply_nested_json, "not a list of issues"),
    ],
)
def test_input_over_a_limit_is_rejected(tmp_path, command, name, write_file, expected_error):
    write_file(tmp_path / name)
    process = run_with_resource_limits(tmp_path, command, name)
    assert process.returncode == 2
    assert expected_error in process.stderr


def test_yaml_past_a_limit_has_text_metrics_only(tmp_path):
    levels = "".join(f"- &a{index + 1} [{f'*a{index},' * 10}]\n" for index in range(20))
    (tmp_path / "aliases.yml").write_text(f"- &a0 {{command: ls}}\n{levels}")
    (tmp_path / "deep.yml").write_text("[" * 500_000 + "]" * 500_000)
    process = run_with_resource_limits(
        tmp_path, "metrics", "aliases.yml", "deep.yml", "--format", "csv"
    )
    metrics = pl.read_csv(process.stdout.encode())
    assert metrics["lines_code"].to_list() == [21, 1]
    assert metrics["num_tasks"].to_list() == [None, None]


@pytest.fixture
def model_directory(tmp_path):
    table = generate_table(release_count=6, file_count=2000)
    write_table(table, tmp_path / "t.parquet")
    train(table).save(tmp_path / "model")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "train t.parquet -o output",
        "predict model t.parquet -o output",
        "evaluate t.parquet --mature-days 0 --folds output",
    ],
)
def test_full_disk_leaves_the_previous_file_intact(model_directory, command):
    (model_directory / "output").write_text("old")
    process = run_with_resource_limits(model_directory, *command.split(), file_bytes=500)
    assert process.returncode == 2
    assert "Cannot write output: File too large" in process.stderr
    assert (model_directory / "output").read_text() == "old"
    assert sorted(path.name for path in model_directory.iterdir()) == [
        "model",
        "output",
        "t.parquet",
    ]


@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "t.csv.gz", "t.arff"])
def test_full_disk_is_reported_for_every_format(tmp_path, demo, cli, name):
    (tmp_path / name).symlink_to("/dev/full")
    assert "No space left on device" in cli("mine", demo, "-o", tmp_path / name, code=2).stderr


def test_closed_pipe_prints_no_error(model_directory):
    command = [*COMMAND, "predict", "model", "t.parquet", "--format", "json"]
    with subprocess.Popen(
        command, cwd=model_directory, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_interrupt_leaves_the_previous_model_intact(model_directory):
    original_content = (model_directory / "model").read_bytes()
    os.mkfifo(model_directory / "slow.csv")
    command = [*COMMAND, "train", "slow.csv", "-o", "model"]
    with subprocess.Popen(
        command,
        cwd=model_directory,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        with (model_directory / "slow.csv").open("w"):  # returns once the command reads it
            process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert (model_directory / "model").read_bytes() == original_content
