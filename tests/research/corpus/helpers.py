"""Small Ansible repositories with releases and a bug, and assertions on their corpus."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from dormant import mine, read_corpus
from tests.repos import Repo

SECRET = "s3cr3t-t0ken"
CREDENTIALS = f"ada:{SECRET}"
STORED_FORMATS = Path(__file__).parents[2] / "fixtures" / "formats"


def format_ansible_tasks(name, count=4):
    """Return the YAML of `count` distinct tasks, with two lines each."""
    return "".join(
        f"- name: {name} {index}\n  command: run {name} {index}\n" for index in range(count)
    )


def create_role_repository(path, *init_options):
    """Return a role with two files and two releases. tasks/db.yml is defective in the first."""
    repo = Repo(path, *init_options)
    files = {
        "tasks/main.yml": format_ansible_tasks(path.name),
        "tasks/db.yml": format_ansible_tasks("db"),
    }
    repo.commit("Start", files)
    repo.tag("v1.0")
    repo.edit("Fix the crash on start (ABC-1)", "tasks/db.yml", "run db 1", "start db 1")
    repo.git("tag", "-a", "-m", "Annotated", "v1.1")
    return repo


def assert_corpus_equals_mined_rows(corpus, repos_by_name, **settings):
    """Assert that `corpus` has exactly these names, each with the table that `mine` returns."""
    tables = dict(read_corpus(corpus))
    assert list(tables) == sorted(repos_by_name)
    for name, repo in repos_by_name.items():
        expected = mine(repo, **settings)
        assert tables[name].schema == expected.schema and tables[name].equals(expected)


def query_catalogue(directory, sql):
    with closing(sqlite3.connect(directory / "catalogue.sqlite")) as connection:
        return connection.execute(sql).fetchall()


def assert_no_secret(*directories):
    """Assert that `SECRET` is neither in the content nor in the path of any file."""
    paths = [path for directory in directories for path in directory.rglob("*") if path.is_file()]
    assert paths
    assert not [path for path in paths if SECRET.encode() in path.read_bytes() + bytes(path)]


def wait_until(condition, timeout_seconds=60):
    """Poll `condition` until its result is true, and return that result."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result
