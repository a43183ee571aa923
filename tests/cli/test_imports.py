"""A run imports only the modules that it needs, because imports dominate a cached run's time."""

import subprocess
import sys

import pytest

from tests.repos import generate_python_source

SCRIPT = """
import atexit, sys
from dormant.__main__ import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""


def list_imported_modules(*arguments):
    """Run the command line in a new process, and return the modules that it has loaded."""
    command = [sys.executable, "-c", SCRIPT, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    return set(process.stderr.splitlines()[-1].split())


def test_help_imports_no_analysis():
    modules = list_imported_modules("--help")
    assert "dormant.cli.commands.plan" in modules
    assert modules.isdisjoint({"dormant.analysis", "dormant.history", "numpy"})


@pytest.mark.parametrize(("command", "option"), [("plan", "--budget"), ("scan", "--top")])
def test_cached_runs_import_no_other_command_and_no_labelling_code(repo, command, option):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    first_run_modules = list_imported_modules(command, repo)
    assert "dormant.labels" in first_run_modules
    assert command != "plan" or "dormant.labels.szz" not in first_run_modules

    cached_result_modules = list_imported_modules(command, repo)
    assert cached_result_modules.isdisjoint({"dormant.labels", "dormant.languages", "numpy"})
    command_modules = {name for name in cached_result_modules if ".cli.commands." in name}
    assert command_modules == {f"dormant.cli.commands.{command}"}

    assert "dormant.labels" not in list_imported_modules(command, repo, option, 500)
