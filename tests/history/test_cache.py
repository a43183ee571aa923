"""The persistent cache saves work, and never changes a result."""

import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

import dormant
from dormant.analysis.workspace import open_history
from dormant.git.objects import ObjectStore
from tests.repos import generate_python_source

INITIAL_FILES = {"a.py": generate_python_source("a"), "b.py": generate_python_source("b")}


@pytest.fixture
def scan_with_empty_cache(tmp_path_factory, monkeypatch):
    def scan_repository(repo):
        with monkeypatch.context() as patch:
            patch.setenv("DORMANT_CACHE_DIR", str(tmp_path_factory.mktemp("empty_cache")))
            return dormant.scan(repo)

    return scan_repository


def test_warm_cache_gives_same_result_as_empty_cache_after_each_change(repo, scan_with_empty_cache):
    changes = [
        lambda: repo.commit("Start", INITIAL_FILES),
        lambda: repo.edit("Fix crash", "a.py", "a_1 =", "a_one =", days=30),
        lambda: repo.tag("v1.0"),
        lambda: repo.git("commit", "--amend", "-m", "Rename a variable"),
        lambda: repo.git("tag", "-d", "v1.0"),
        lambda: repo.write({"dormant.toml": 'exclude = ["b.py"]'}),
    ]
    earlier_results = []
    for apply_change in changes:
        apply_change()
        result = dormant.scan(repo)
        assert result == dormant.scan(repo) == scan_with_empty_cache(repo)
        assert result not in earlier_results
        earlier_results.append(result)


def test_second_run_diffs_only_the_new_commit(repo, monkeypatch):
    repo.commit("Start", INITIAL_FILES)
    dormant.scan(repo)
    repo.edit("Work", "a.py", "a_1 =", "a_one =")
    diffed_pairs = []
    original_diff_blobs = ObjectStore.diff_blobs

    def record_diff_blobs(objects, pairs):
        diffed_pairs.extend(pairs)
        return original_diff_blobs(objects, pairs)

    monkeypatch.setattr(ObjectStore, "diff_blobs", record_diff_blobs)
    dormant.scan(repo)
    old_blob, new_blob = repo.git("rev-parse", "HEAD~:a.py", "HEAD:a.py").split()
    assert diffed_pairs == [(old_blob, new_blob)]


def test_process_killed_while_writing_leaves_a_usable_cache(demo, scan_with_empty_cache, cache_dir):
    def get_journal_size():
        return sum(path.stat().st_size for path in cache_dir.rglob("*-wal"))

    command = [sys.executable, "-m", "dormant", "scan", demo]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    while process.poll() is None and get_journal_size() < 50_000:
        time.sleep(0.002)
    process.kill()
    process.communicate()
    assert dormant.scan(demo) == scan_with_empty_cache(demo)


@pytest.mark.parametrize(
    ("seed", "corrupt_byte_count", "is_truncated"),
    [
        (0, 1, False),
        (1, 10, False),
        (2, 100, False),
        (3, 1000, False),
        (4, 4000, False),
        (5, 0, True),
    ],
)
def test_corrupt_cache_does_not_change_the_result(
    demo, cache_dir, seed, corrupt_byte_count, is_truncated
):
    expected = dormant.scan(demo)
    [cache_path] = cache_dir.rglob("*.sqlite")
    # Without the cached result of the scan, the next run must read the other entries.
    with closing(sqlite3.connect(cache_path)) as database, database:
        deletion = database.execute("DELETE FROM entries WHERE kind LIKE '%scan%'")
        assert deletion.rowcount
    content, rng = bytearray(cache_path.read_bytes()), random.Random(seed)
    for _ in range(corrupt_byte_count):
        content[rng.randrange(len(content))] = rng.randrange(256)
    cache_path.write_bytes(content[: len(content) // 2] if is_truncated else content)
    assert dormant.scan(demo) == expected


def test_unwritable_cache_causes_a_warning_and_does_not_change_the_result(demo, cli):
    process = cli("scan", demo, env={"DORMANT_CACHE_DIR": f"{os.devnull}/cache"})
    assert "without the cache" in process.stderr
    assert process.stdout == cli("scan", demo).stdout


def test_entry_that_is_found_under_another_key_is_ignored(demo):
    with open_history(demo) as history:
        cache = history.cache
        cache.put_many("numbers", {"one": 1, "two": 2})
        with closing(sqlite3.connect(cache.path)) as database, database:
            database.execute("UPDATE entries SET key = 'three' WHERE key = 'two'")
        assert cache.get_many("numbers", ["one", "two", "three"], int) == {"one": 1}
