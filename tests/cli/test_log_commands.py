"""A CI runner executes commands in a job's log, so no path or subject may form one."""

import json
import re

import pytest

from dormant.common.escaping import escape_for_terminal

LOG_COMMAND = re.compile(r"(?m)^\s*::|##\w*\[")
PATHS = ["app/a\n::error::injected.py", "::warning::injected.py", "app/##[error]injected.py"]


@pytest.fixture
def hostile_repo(repo):
    repo.commit("Add limits", dict.fromkeys(PATHS, "LIMIT = 1\n"))
    repo.commit("##vso[task.complete] Fix crash", dict.fromkeys(PATHS, "LIMIT = 2\n"))
    return repo


@pytest.mark.parametrize(
    "arguments",
    [
        ("plan",),
        ("plan", "--format", "lines"),
        ("plan", "--format", "json"),
        ("files",),
        ("fixes",),
    ],
)
def test_output_contains_no_log_command(arguments, hostile_repo, cli):
    process = cli(*arguments, cwd=hostile_repo)
    assert "injected" in process.stdout or "task.complete" in process.stdout
    assert not LOG_COMMAND.search(process.stdout + process.stderr)


def test_json_decodes_to_the_original_paths(hostile_repo, cli):
    files = json.loads(cli("files", hostile_repo, "--format", "json").stdout)
    assert {file["path"] for file in files} == set(PATHS)


def test_error_message_stays_on_one_line(hostile_repo, cli):
    process = cli("plan", hostile_repo, "--under", "app/b\n::error::injected", code=2)
    assert len(process.stderr.splitlines()) == 1
    assert r"app/b\n\x3a:error::injected" in process.stderr


@pytest.mark.parametrize("text", ["include ::apache::mod", "std::error::Error", "## [1.2] notes"])
def test_similar_text_is_unchanged(text):
    assert escape_for_terminal(text) == text
