"""Filling the cache with the results of all stages that read the contents of files."""

import pytest

import dormant
from dormant.git.objects import ObjectStore
from dormant.history import cache, contents
from dormant.history.blame import BlameStore
from tests.repos import generate_python_source

QUERIES = {
    "plan": dormant.plan,
    "scan": dormant.scan,
    "mine": lambda repo: dormant.mine(repo).to_dicts(),
}


@pytest.fixture(autouse=True)
def two_releases(repo, monkeypatch):
    monkeypatch.setattr(contents, "_MIN_PREFETCHED_FILES", 1)
    # The threads that other tests have left are idle, so they do not make a fork unsafe.
    monkeypatch.setattr(cache, "can_fork_workers", lambda: True)
    files = {f"{name}.py": generate_python_source(name) for name in "ab"}
    repo.commit("Start", files | {"c.py": "# @generated\nc = 1\n", "README.md": "Text\n"})
    repo.tag("v1.0")
    repo.edit("Add discounts", "a.py", "a_1 =", "a_one =", days=30)
    repo.tag("v1.1")


@pytest.mark.parametrize(("command", "stage_count"), [("plan", 3), ("scan", 3), ("mine", 2)])
def test_stages_share_one_read_and_keep_their_result(
    repo, command, stage_count, monkeypatch, tmp_path_factory
):
    edited_blob = repo.git("rev-parse", "HEAD:a.py").strip()
    read_names, read_blobs = [], ObjectStore.read_blobs

    def record_names(objects, names):
        read_names.extend(names)
        return read_blobs(objects, names)

    def run_cold_query(core_count):
        monkeypatch.setenv("DORMANT_CORES", str(core_count))
        monkeypatch.setenv("DORMANT_CACHE_DIR", str(tmp_path_factory.mktemp("empty_cache")))
        read_names.clear()
        return QUERIES[command](repo), read_names.count(edited_blob)

    monkeypatch.setattr(ObjectStore, "read_blobs", record_names)
    background_result, _ = run_cold_query(core_count=2)
    foreground_result, read_count = run_cold_query(core_count=1)
    monkeypatch.setattr(cache, "can_fork_workers", lambda: False)
    expected_result, read_count_without_prefetch = run_cold_query(core_count=1)
    assert background_result == foreground_result == expected_result
    assert read_count == read_count_without_prefetch - (stage_count - 1)


def test_new_commit_loads_only_its_files_and_keeps_the_result(repo, monkeypatch, tmp_path_factory):
    prefetched_paths, blamed_paths = [], set()
    start_prefetch, load_blame = cache.Cache.start_prefetch, BlameStore.load_blame

    def record_prefetch(self, job_groups, compute_entries):
        prefetched_paths.extend(job.path for group in job_groups for job in group.values())
        start_prefetch(self, job_groups, compute_entries)

    def record_blame(store, revisions):
        blames = load_blame(store, revisions)
        blamed_paths.update(revision.path for revision in blames)
        return blames

    monkeypatch.setenv("DORMANT_CORES", "2")
    dormant.plan(repo)
    files = {f"{name}.py": generate_python_source(name, 30) for name in "bde"}
    repo.commit("Add shipping", files)
    monkeypatch.setattr(cache.Cache, "start_prefetch", record_prefetch)
    monkeypatch.setattr(BlameStore, "load_blame", record_blame)
    warm_plan = dormant.plan(repo)
    assert prefetched_paths == list(files)
    assert blamed_paths == {"b.py"}
    monkeypatch.setenv("DORMANT_CACHE_DIR", str(tmp_path_factory.mktemp("empty_cache")))
    assert warm_plan == dormant.plan(repo)
