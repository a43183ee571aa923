"""The fixtures and the Hypothesis profile that all tests share."""

import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

import dormant
from tests.browser import browser, visit  # noqa: F401
from tests.repos import Repo

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def cache_dir(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("DORMANT_CACHE_DIR", str(directory))
    return directory


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The generated demo repository. All tests share it, so copy it before modifying it."""
    return dormant.demo(tmp_path_factory.mktemp("shared") / "demo")


@pytest.fixture
def cli():
    """A function that runs `dormant`, and asserts its exit `code` and no traceback."""

    def run_command(*args, code=0, cwd=None, env=None):
        process = subprocess.run(
            [sys.executable, "-m", "dormant", *map(str, args)],
            capture_output=True,
            encoding="utf-8",
            cwd=cwd,
            env=os.environ | (env or {}),
        )
        assert "Traceback" not in process.stderr, process.stderr
        assert process.returncode == code, process.stderr
        return process

    return run_command
