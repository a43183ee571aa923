import os
import time

import pytest

import dormant
from dormant.common.cache_directory import get_cache_directory
from dormant.common.dates import SECONDS_PER_DAY


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DORMANT_CACHE_DIR", str(tmp_path / "cache"))


def set_idle_days(path, days):
    os.utime(path, (time.time() - days * SECONDS_PER_DAY,) * 2)
    return path


def create_cached_clone(letter, days, byte_count=0):
    directory = get_cache_directory() / "clones" / (letter * 16)
    (directory / "name").mkdir(parents=True)
    (directory / "name" / "pack").write_bytes(bytes(byte_count))
    return set_idle_days(directory, days)


def record_pruning(days):
    marker = get_cache_directory() / "pruned"
    marker.touch()
    set_idle_days(marker, days)


@pytest.mark.parametrize("has_marker", [False, True])
def test_prune_retains_restored_entries_on_first_use(demo, has_marker):
    clone_path = create_cached_clone("a", 400)
    if has_marker:
        record_pruning(days=400)
    dormant.releases(demo)
    assert clone_path.exists()
    record_pruning(days=1.1)
    dormant.releases(demo)
    assert not clone_path.exists()


def test_prune_runs_if_marker_is_dated_in_the_future(demo):
    clone_path = create_cached_clone("a", 400)
    record_pruning(days=-400)
    dormant.releases(demo)
    assert not clone_path.exists()


def test_prune_evicts_only_idle_entries_that_dormant_created(demo):
    old, recent, foreign = (
        create_cached_clone("a", 62),
        create_cached_clone("b", 59),
        create_cached_clone("z", 400),
    )
    record_pruning(days=1.1)
    dormant.releases(demo)
    assert set(old.parent.iterdir()) == {recent, foreign}


def test_prune_evicts_least_recently_used_entries_over_size_limit(demo, monkeypatch):
    monkeypatch.setenv("DORMANT_CACHE_GB", "0.005")
    clones = [
        create_cached_clone(letter, days, 2_000_000)
        for letter, days in zip("abcd", (0, 2, 3, 4), strict=True)
    ]
    dormant.releases(demo)
    assert [clone_path.exists() for clone_path in clones] == [True, True, False, False]
    monkeypatch.setenv("DORMANT_CACHE_GB", "0")
    dormant.releases(demo)
    assert clones[1].exists()  # Pruning runs at most once a day.
    set_idle_days(get_cache_directory() / "pruned", 2)
    dormant.releases(demo)
    assert [clone_path.exists() for clone_path in clones[:2]] == [True, False]


def test_query_marks_history_and_clone_as_used(demo):
    dormant.releases(demo.as_uri())
    entries = [
        set_idle_days(path, 100)
        for path in (get_cache_directory() / "pruned", *get_cache_directory().glob("*/*"))
    ]
    dormant.releases(demo.as_uri())
    assert len(entries) == 3
    assert all(path.stat().st_mtime > time.time() - SECONDS_PER_DAY for path in entries)
    for path in entries:
        set_idle_days(path, 100)
    record_pruning(days=1.1)
    dormant.releases(demo)
    assert [path.exists() for path in entries] == [True, False, False]


def test_invalid_size_limit_is_rejected(demo, monkeypatch):
    monkeypatch.setenv("DORMANT_CACHE_GB", "10GB")
    with pytest.raises(dormant.DormantError, match=r"DORMANT_CACHE_GB must be .* got '10GB'"):
        dormant.releases(demo)
