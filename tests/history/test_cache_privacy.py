"""The cache is private to the user, and contains nothing that derives from uncommitted work."""

import os
import sqlite3
import stat
from contextlib import closing

import pytest

import dormant
from tests.analysis.review.shop import build_shop, generate_branching_code, read_file
from tests.repos import generate_python_source


@pytest.fixture(autouse=True)
def permissive_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def read_entries(cache_directory):
    [path] = cache_directory.rglob("*.sqlite")
    with closing(sqlite3.connect(path)) as database:
        return set(database.execute("SELECT kind, key, value FROM entries"))


@pytest.mark.parametrize("staged", [False, True])
def test_cache_content_is_independent_of_uncommitted_work(repo, cache_dir, staged):
    build_shop(repo)

    def review_changes_with_secret(secret):
        repo.git("reset", "--hard")
        repo.git("clean", "-f")
        repo.write(
            {
                "cart.py": read_file(repo, "cart.py").replace("'total', 1, 1)", f"'{secret}', 1)"),
                f"{secret}.py": generate_branching_code(secret, 5),
                "stable0.py": None,
                "moved.py": read_file(repo, "stable0.py") + f"token = '{secret}'\n",
            }
        )
        if staged:
            repo.git("add", "-A")
        assert dormant.review(repo=repo, staged=staged, everything=True).findings
        return read_entries(cache_dir)

    entries = review_changes_with_secret("first_secret")
    assert any(kind == "edits" for kind, _, _ in entries)  # The history is still cached.
    assert review_changes_with_secret("second_secret") == entries
    cache_files = [path for path in cache_dir.rglob("*") if path.is_file()]
    assert not any(b"_secret" in path.read_bytes() for path in cache_files)


def test_new_cache_and_clone_are_private(repo, tmp_path, monkeypatch):
    root = tmp_path / "new/cache"
    monkeypatch.setenv("DORMANT_CACHE_DIR", str(root))
    repo.commit("Start", {"a.py": generate_python_source("a")})
    dormant.files(repo.path.as_uri())
    assert {get_mode(path) for path in (root, root / "histories", root / "clones")} == {0o700}
    assert [get_mode(path) for path in root.glob("histories/*.sqlite")] == [0o600]


@pytest.mark.parametrize(("other_files", "expected_mode"), [([], 0o700), (["notes.txt"], 0o755)])
def test_existing_cache_is_made_private(repo, cache_dir, other_files, expected_mode):
    subdirectories = [cache_dir / name for name in ("histories", "clones", "downloads")]
    for directory in subdirectories:
        directory.mkdir()
    for name in "pruned", *other_files:
        (cache_dir / name).touch()
    cache_dir.chmod(0o755)
    repo.commit("Start", {"a.py": generate_python_source("a")})
    dormant.files(repo)
    assert set(map(get_mode, subdirectories)) == {0o700}
    assert get_mode(cache_dir) == expected_mode
