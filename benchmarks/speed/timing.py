"""Measure the time and the memory of whole processes, for all benchmarks."""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dormant

DORMANT_COMMAND = (sys.executable, "-m", "dormant")
MAX_ERROR_CHARACTERS = 2000
MAX_SEARCHED_COMMITS = 1000

# pip compiles the bytecode of the tools that Dormant is compared with, but not that of an editable
# install. Compiling it here keeps the comparison fair.
compileall.compile_dir(dormant.__path__[0], quiet=2)


@dataclass(frozen=True)
class ResourceUsage:
    """The cost of one command, including its child processes."""

    seconds: float  # wall-clock time
    cpu_seconds: float  # user and system time
    peak_megabytes: float  # the peak resident size of the largest process


def time_command(
    *command: object, env: dict[str, str] | None = None, cwd: object = None
) -> ResourceUsage:
    """Run `command` with the additional variables `env`, and discard its output.

    If the command fails, the benchmark exits with the end of its standard error.
    """
    with tempfile.TemporaryFile() as error_file:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | (env or {}),
            cwd=str(cwd) if cwd else None,
            stdout=subprocess.DEVNULL,
            stderr=error_file,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            error_file.seek(0)
            error_text = error_file.read().decode(errors="replace")
            sys.exit(f"{command} failed:\n{error_text[-MAX_ERROR_CHARACTERS:]}")
    return ResourceUsage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


@contextmanager
def use_cold_cache() -> Iterator[dict[str, str]]:
    """Yield the environment variables that give Dormant a new, empty cache directory."""
    with tempfile.TemporaryDirectory() as directory:
        yield {"DORMANT_CACHE_DIR": directory}


def read_dormant_json(*arguments: object) -> Any:
    """Run a Dormant command without timing it, and return its parsed JSON output.

    It runs in a separate process, because the peak memory of each later child starts at the memory
    of this one.
    """
    command = [*DORMANT_COMMAND, *map(str, arguments), "--format=json"]
    return json.loads(subprocess.check_output(command))


def run_git(repo: object, *arguments: str) -> str:
    """Run git in `repo`, and return its output without surrounding whitespace."""
    return subprocess.check_output(["git", "-C", str(repo), *arguments], text=True).strip()


def add_baseline_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--baseline`, whose value is the command that runs another version of Dormant."""
    parser.add_argument(
        "--baseline",
        metavar="PYTHON",
        type=lambda python: (python, *DORMANT_COMMAND[1:]),
        help="a Python that has another version of Dormant, which is measured too",
    )


def list_ranked_paths(repo: object) -> list[str]:
    """Return the paths of the files that `scan` ranks at HEAD, riskiest first."""
    return [file["path"] for file in read_dormant_json("scan", repo)["files"]]


def find_code_commit(repo: object, paths: Collection[str], tip: str = "HEAD") -> str:
    """Return the latest commit on the main line of `tip` that modifies one of `paths`."""
    for distance in range(MAX_SEARCHED_COMMITS):
        commit = f"{tip}~{distance}"
        options = "--name-only", "--diff-filter=M", "--no-renames"
        changed_paths = run_git(repo, "diff", *options, f"{commit}~", commit).splitlines()
        if not set(changed_paths).isdisjoint(paths):
            return run_git(repo, "rev-parse", commit)
    raise SystemExit(f"None of the last {MAX_SEARCHED_COMMITS} commits of {repo} changes code.")
