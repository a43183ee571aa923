"""Warnings and notes are the same whether a result is computed or read from a cache."""

import logging
import subprocess
import sys

import pytest

import dormant
from tests.labels.helpers import write_tracker_export
from tests.repos import generate_python_source

CORRECTION = '[[corrections]]\nkind = "wrong-file"\nfix = "{}"\npath = "missing.py"\n'
QUERIES = {
    "scan": dormant.scan,
    "plan": dormant.plan,
    "explain": lambda repo, **options: dormant.explain("a.py", repo, **options),
    "review": lambda repo, **options: dormant.review("HEAD^!", repo, **options),
    "review each": lambda repo, **options: dormant.review("HEAD~2..", repo, each=True, **options),
    "affected": lambda repo, **options: dormant.affected(None, repo, **options),
    "trend": dormant.trend,
    "fixes": dormant.fixes,
    "mine": dormant.mine,
}


@pytest.fixture
def corrected_repo(repo):
    """A repository with one correction that does not fit its fix, and one of an unknown commit."""
    repo.commit("Start", {"a.py": generate_python_source("a")})
    for index in range(3):
        repo.tag(f"v1.{index}")
        fix = repo.edit("Fix crash", "a.py", f"a_{index} =", f"b_{index} =", days=200)
    repo.edit("Extend", "a.py", "a_5 =", "b_5 =")
    corrections = CORRECTION.format(fix) + CORRECTION.format("1" * 40)
    repo.write({"dormant-corrections.toml": f"version = 1\n{corrections}"})
    return repo


def collect_messages(caplog, query, repo, level=logging.INFO, **options):
    caplog.clear()
    with caplog.at_level(level, "dormant"):
        query(repo, **options)
    return [(record.levelno, record.getMessage()) for record in caplog.records]


@pytest.mark.parametrize("name", QUERIES)
def test_warm_messages_equal_cold_messages(corrected_repo, caplog, name):
    expected = collect_messages(caplog, QUERIES[name], corrected_repo)
    assert sum("Not using" in text for _, text in expected) == 2
    assert collect_messages(caplog, QUERIES[name], corrected_repo) == expected
    with dormant.Project(corrected_repo) as project:
        project.fixes()
        for _ in range(2):
            assert collect_messages(caplog, QUERIES[name], project) == expected


def test_result_cached_by_another_command_retains_warnings(corrected_repo, caplog):
    expected = collect_messages(caplog, dormant.scan, corrected_repo)
    assert collect_messages(caplog, dormant.plan, corrected_repo) == expected


def test_note_is_logged_once_after_a_run_with_a_higher_log_level(corrected_repo, caplog):
    corrected_repo.commit("Add a class", {"A.java": "class A { int a; }\n"})
    options = {"preset": "snoring"}
    collect_messages(caplog, dormant.scan, corrected_repo, logging.WARNING, **options)
    for _ in range(2):
        messages = collect_messages(caplog, dormant.scan, corrected_repo, **options)
        assert sum("snoring paper" in text for _, text in messages) == 1


def test_project_repeats_warning_about_unlinked_tracker(corrected_repo, caplog):
    with dormant.Project(
        corrected_repo, bugs=write_tracker_export(corrected_repo, "APP-1")
    ) as project:
        for _ in range(2):
            messages = collect_messages(caplog, dormant.scan, project)
            assert sum("NO BUG IS LINKED" in text for _, text in messages) == 1


def test_warnings_reach_stderr_without_logging_configuration(corrected_repo):
    command = [sys.executable, "-c", "import dormant; dormant.fixes('.')"]
    result = subprocess.run(command, cwd=corrected_repo, capture_output=True, text=True, check=True)
    assert result.stderr.count("Not using correction") == 1
