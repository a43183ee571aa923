"""Every failure is reported with its own exit code, and 1 only ever means a failed gate."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest


def run_dormant(*args, script=None, **options):
    program = ["-c", script] if script else ["-m", "dormant"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, *program, *map(str, args)], text=True, **options)


def limit_file_size(max_bytes):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))


@pytest.fixture
def bug_export(tmp_path):
    path = tmp_path / "bugs.csv"
    path.write_text("key\n" + "".join(f"ABC-{number}\n" for number in range(1, 300)))
    return path


def test_closed_pipe_exits_with_141(bug_export):
    reader, writer = os.pipe()
    os.close(reader)
    for args in (["--help"], ["bugs", bug_export]):
        process = run_dormant(*args, stdout=writer)
        assert process.returncode == 141
        assert "Error" not in process.stderr
    os.close(writer)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_truncated_output_is_an_error(bug_export, tmp_path, unbuffered):
    env = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    with (tmp_path / "out").open("w") as output_file:
        process = run_dormant(
            "bugs", bug_export, stdout=output_file, env=env, preexec_fn=limit_file_size(1000)
        )
    assert process.returncode == 2
    assert "Free some space" in process.stderr


def test_git_write_failure_is_reported_as_a_disk_error(demo):
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    process = run_dormant("releases", demo, env=env, preexec_fn=limit_file_size(4096))
    assert process.returncode == 2
    assert "git cannot write its files: File too large. Free some space" in process.stderr


def test_broken_stderr_or_closed_stdout_does_not_fail(bug_export, tmp_path):
    with Path("/dev/full").open("w") as full_device:
        process = run_dormant("bugs", bug_export, stderr=full_device)
    assert (process.returncode, process.stdout.count("ABC-")) == (0, 299)
    assert run_dormant("bugs", bug_export, preexec_fn=lambda: os.close(1)).returncode == 0


def create_import_hook_script(module, action):
    return f"""
import os, sys
def hook(event, args):
    if event == "import" and args[0] == {module!r}:
        {action}
sys.addaudithook(hook)
from dormant.__main__ import main
main()"""


@pytest.mark.parametrize("module_name", ["typer", "dormant.analysis.bugs"])
def test_interrupt_during_imports_exits_with_130(bug_export, module_name):
    script = create_import_hook_script(module_name, f"os.kill(os.getpid(), {signal.SIGINT:d})")
    process = run_dormant(
        "bugs", bug_export, script=script, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)
    )
    assert process.returncode == 130
    assert process.stderr == "\nInterrupted. Nothing is lost: run the command again.\n"


@pytest.mark.parametrize(
    ("error", "code"), [("KeyError", 70), ("EOFError", 70), ("RecursionError", 2)]
)
def test_unexpected_exception_never_exits_with_1(bug_export, error, code):
    process = run_dormant(
        "bugs",
        bug_export,
        script=create_import_hook_script("dormant.analysis.bugs", f"raise {error}"),
    )
    assert process.returncode == code
    assert process.stderr.splitlines()[-1].startswith("Error: ")
