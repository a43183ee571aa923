"""A repository with three fixes, whose text and file names need escaping in HTML and in CSV."""

import pytest

from tests.repos import generate_python_source

UNSAFE_TEXT = "</script><!--<script><img src=x onerror=alert(1)>\"'&amp;{{7*7}}\u202e"
UNSAFE_PATH = "=1+1 <img src=x onerror=alert(2)>.py"


@pytest.fixture
def project(repo):
    """`repo` with its commit ids as attributes.

    The first fix changes two files. In a.py, SZZ blames `refactoring` instead of `root`.
    """
    files = {"a.py": "a", UNSAFE_PATH: "b", "c.py": "c"}
    sources = {path: generate_python_source(name) for path, name in files.items()}
    repo.root = repo.commit("Start", sources)
    repo.tag("v1.0.0")
    repo.refactoring = repo.edit("Tidy", "a.py", "compute('a', 3)", "calculate('a', 3)")
    repo.tag("v1.1.0")
    repo.write({UNSAFE_PATH: sources[UNSAFE_PATH].replace("'b', 1)", f"'b', 1, {UNSAFE_TEXT!r})")})
    message = f"Fix a crash {UNSAFE_TEXT}"
    repo.first_fix = repo.edit(message, "a.py", "'a', 3)", "'a', 3, safe=True)")
    repo.second_fix = repo.edit("Fix a leak", "c.py", "'c', 1)", "'c', 1).close()")
    repo.third_fix = repo.edit("Fix a race", "c.py", "'c', 5)", "'c', 5).lock()")
    return repo
