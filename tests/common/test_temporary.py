"""Temporary files are private, and do not outlive the process."""

import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress

import pytest

import dormant
from dormant.analysis.workspace import open_history
from dormant.common.temporary import create_temporary_directory
from tests.repos import generate_python_source

# Blocks in the first diff, when the uncommitted blobs have been written.
BLOCKING_GIT = """#!/bin/sh
case " $* " in *" diff-tree -p "*) echo > "{fifo}"; exec sleep 60;; esac
exec "{git}" "$@"
"""


@pytest.fixture
def temporary_root(tmp_path, monkeypatch):
    directory = tmp_path / "tmp"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return directory


@pytest.fixture
def edited_repo(repo):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    repo.write({"a.py": generate_python_source("a") + 'TOKEN = "FAKESECRET"\n'})
    return repo


def contains_secret(directory):
    return any(
        b"FAKESECRET" in path.read_bytes() for path in directory.rglob("*") if path.is_file()
    )


@contextmanager
def start_blocked_command(tmp_path, *arguments, prefix=()):
    fifo, wrapper = tmp_path / "fifo", tmp_path / "bin/git"
    os.mkfifo(fifo)
    wrapper.parent.mkdir()
    wrapper.write_text(BLOCKING_GIT.format(fifo=fifo, git=shutil.which("git")))
    wrapper.chmod(0o755)
    with subprocess.Popen(
        [*prefix, sys.executable, "-m", "dormant", *map(str, arguments)],
        env=os.environ | {"PATH": f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            fifo.read_text()
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("command", [["review", "--repo"], ["mcp"]])
def test_termination_signal_deletes_temporary_files(
    edited_repo, tmp_path, temporary_root, command, signal_number
):
    # If the tests run under nohup, the command would inherit the ignored SIGHUP.
    previous_handler = signal.signal(signal_number, signal.SIG_DFL)
    try:
        with start_blocked_command(tmp_path, *command, edited_repo) as process:
            [directory] = temporary_root.iterdir()
            assert stat.S_IMODE(directory.stat().st_mode) == 0o700
            process.send_signal(signal_number)
            assert process.wait(30) == -signal_number
    finally:
        signal.signal(signal_number, previous_handler)
    assert not any(temporary_root.iterdir())


def test_sighup_stays_ignored_under_nohup(edited_repo, tmp_path):
    arguments = "review", "--repo", edited_repo
    with start_blocked_command(tmp_path, *arguments, prefix=["nohup"]) as process:
        process.send_signal(signal.SIGHUP)
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM


def test_later_run_deletes_only_directories_of_killed_processes(
    edited_repo, tmp_path, temporary_root
):
    foreign_directory = temporary_root / "dormant-venv"
    foreign_directory.mkdir()
    with start_blocked_command(tmp_path, "review", "--repo", edited_repo) as process:
        dormant.files(edited_repo)
        assert contains_secret(temporary_root)
        process.kill()
        process.wait()
    with create_temporary_directory() as active_directory:
        dormant.files(edited_repo)
        assert set(temporary_root.iterdir()) == {foreign_directory, active_directory}


def test_idle_project_has_no_temporary_files(edited_repo, temporary_root):
    with dormant.Project(edited_repo) as project:
        assert project.review().files
        assert not any(temporary_root.iterdir())


def test_project_recovers_from_deleted_temporary_root(edited_repo, temporary_root):
    with dormant.Project(edited_repo) as project:
        expected = project.review()
        shutil.rmtree(temporary_root)
        assert project.review() == expected


def test_deletion_during_query_is_an_error_and_not_a_missing_object(edited_repo, temporary_root):
    with open_history(edited_repo) as history:
        [alternates] = temporary_root.rglob("alternates")
        alternates.unlink()
        with pytest.raises(dormant.DormantError, match="was deleted while in use"):
            history.objects.read_blobs(["HEAD:a.py"])
