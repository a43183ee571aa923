"""The cache follows a repository to other paths and clones, and never changes a result there."""

import copy
import os
import random
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

import dormant
from dormant.git.objects import ObjectStore
from dormant.git.repository import open_repository
from dormant.history import cache_files, commit_store
from dormant.history.commit_store import CommitRecordStore
from tests.api.test_warm import RandomHistory, run_all_queries
from tests.repos import Repo, generate_python_source


@pytest.fixture
def origin(repo, monkeypatch):
    """Return a repository with two releases and a fix."""
    monkeypatch.setenv("DORMANT_CORES", "1")  # The work of other processes would not be counted.
    # Small thresholds make a short history store its log, and several chunks of records.
    monkeypatch.setattr(commit_store, "_RECORDS_PER_CHUNK", 2)
    monkeypatch.setattr(commit_store, "_MIN_NEW_COMMITS_TO_STORE", 1)
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.commit("Start", {f"{name}.py": generate_python_source(name) for name in "ab"})
    repo.tag("v1.0")
    repo.edit("Add discounts", "a.py", "a_1 =", "a_one =", days=30)
    repo.tag("v1.1")
    repo.edit("Fix crash (BUG-1)", "a.py", "a_one =", "a_first =", days=30)
    repo.edit("Add taxes", "b.py", "b_1 =", "b_one =", days=30)
    return repo


@pytest.fixture
def run_cold(tmp_path_factory, monkeypatch):
    """Return a function that runs a query with an empty cache."""

    def run_query(query, *args, **options):
        with monkeypatch.context() as patch:
            patch.setenv("DORMANT_CACHE_DIR", str(tmp_path_factory.mktemp("empty_cache")))
            return query(*args, **options)

    return run_query


@pytest.fixture
def measure_plan(monkeypatch, run_cold):
    """Return a function that runs `plan`, and asserts that the result equals that of a cold run.

    It returns the number of diffed files and the number of computed per-commit records.
    """
    diff_blobs, extend = ObjectStore.diff_blobs, CommitRecordStore.extend

    def run_plan(source, **options):
        diffed_pairs, computed_records = [], []

        def record_diffs(objects, pairs, *args):
            diffed_pairs.extend(pairs)
            return diff_blobs(objects, pairs, *args)

        def record_extension(store, records):
            computed_records.extend(records)
            extend(store, records)

        with monkeypatch.context() as patch:
            patch.setattr(ObjectStore, "diff_blobs", record_diffs)
            patch.setattr(CommitRecordStore, "extend", record_extension)
            plan = dormant.plan(source, **options)
        assert plan == run_cold(dormant.plan, source, **options)
        return len(diffed_pairs), len(computed_records)

    return run_plan


def clone_repository(repo, name, *options):
    clone = copy.copy(repo)
    clone.path = repo.path.parent / name
    repo.git("clone", "-q", *options, repo.path.as_uri(), clone.path)
    return clone


def count_cache_files(cache_directory):
    return len(list(cache_directory.rglob("*.sqlite")))


def add_large_file(repo):
    """Commit a file that `--filter=blob:limit=10k` omits."""
    repo.commit("Add tables", {"large.py": generate_python_source("large", 900)})


def test_moved_checkout_is_warm_and_keeps_one_cache_file(origin, measure_plan, cache_dir):
    assert min(measure_plan(origin)) > 0
    path = origin.path
    for name, budget in ("moved", "60%"), ("moved again", "70%"), ("caf\udce9", "80%"):
        path = path.rename(path.with_name(name))
        assert measure_plan(path, budget=budget) == (0, 0)
        assert count_cache_files(cache_dir) == 1


def test_cached_result_has_the_name_of_the_clone(origin):
    assert dormant.plan(origin).summary.repository == "repo"
    assert dormant.plan(clone_repository(origin, "fork")).summary.repository == "fork"


def test_linked_worktree_is_warm(origin, measure_plan, tmp_path):
    measure_plan(origin)
    origin.git("worktree", "add", "--detach", tmp_path / "linked")
    assert measure_plan(tmp_path / "linked", budget="70%") == (0, 0)


@pytest.mark.parametrize("modification_time", [0, 2**32])
def test_fresh_clone_with_restored_cache_is_warm(
    origin, measure_plan, cache_dir, tmp_path, monkeypatch, modification_time
):
    measure_plan(origin)
    restored_directory = shutil.copytree(cache_dir, tmp_path / "restored")
    for path in (*restored_directory.rglob("*"), restored_directory):
        os.utime(path, (modification_time, modification_time))
        path.chmod(0o555 if path.is_dir() else 0o444)
    monkeypatch.setenv("DORMANT_CACHE_DIR", str(restored_directory))
    clone = clone_repository(origin, "fresh", "--origin=upstream")
    clone.tag("deployed")
    assert measure_plan(clone) == (0, 0)
    clone.edit("Add fees", "b.py", "b_2 =", "b_two =")
    assert measure_plan(clone)[0] == 1


def test_unwritable_file_is_replaced_with_a_writable_copy(
    origin, measure_plan, cache_dir, monkeypatch
):
    measure_plan(origin)
    [path] = cache_dir.rglob("*.sqlite")
    path.chmod(0o444)
    access = os.access

    def check_access_without_privileges(file_path, mode):
        """Apply the permission bits, which the root user would bypass."""
        return access(file_path, mode) and bool(os.stat(file_path).st_mode >> 6 & mode)  # noqa: PTH116

    monkeypatch.setattr(os, "access", check_access_without_privileges)
    assert measure_plan(origin, budget="70%") == (0, 0)
    assert path.stat().st_mode & 0o777 == 0o600


def test_clone_of_url_is_warm_in_a_moved_cache(
    origin, measure_plan, cache_dir, tmp_path, monkeypatch
):
    measure_plan(origin.path.as_uri())
    restored_directory = shutil.copytree(cache_dir, tmp_path / "restored")
    monkeypatch.setenv("DORMANT_CACHE_DIR", str(restored_directory))
    assert measure_plan(origin.path.as_uri(), budget="70%") == (0, 0)
    assert count_cache_files(restored_directory) == 1


def test_bug_export_in_the_checkout_stays_warm_at_another_path(origin, measure_plan):
    export = "key,resolved_at\nBUG-1,2015-03-20\n"
    origin.commit("Configure", {"dormant.toml": 'bugs = ["bugs.csv"]', "bugs.csv": export})
    measure_plan(origin)
    assert measure_plan(clone_repository(origin, "fresh")) == (0, 0)


def test_diverged_clones_do_not_evict_each_other(origin, measure_plan):
    fork = clone_repository(origin, "fork")
    fork.git("tag", "-d", "v1.0")
    fork.edit("Fix the total", "b.py", "b_2 =", "b_two =")
    origin.edit("Add fees", "b.py", "b_3 =", "b_three =")
    measure_plan(origin)
    assert measure_plan(fork)[0] == 1
    for source, tag_name in (origin, "tested"), (fork, "staged"), (origin, "deployed"):
        source.tag(tag_name)  # This invalidates the cached ranking, so the records are read.
        assert measure_plan(source) == (0, 0)


def test_clone_copies_the_file_with_the_newest_common_commit(origin, measure_plan):
    outdated_clone = clone_repository(origin, "outdated")
    origin.edit("Add fees", "b.py", "b_3 =", "b_three =")
    measure_plan(origin)
    measure_plan(outdated_clone)
    assert measure_plan(clone_repository(origin, "fresh")) == (0, 0)


@pytest.mark.parametrize("seed", range(2))
def test_randomly_diverged_clones_equal_cold_runs(repo, run_cold, monkeypatch, seed):
    monkeypatch.setattr(commit_store, "_RECORDS_PER_CHUNK", 4)
    monkeypatch.setattr(commit_store, "_MIN_NEW_COMMITS_TO_STORE", 3)
    rng = random.Random(seed)
    history = RandomHistory(repo, rng)
    history.edit_files()
    for index in range(3):
        fork = clone_repository(history.repo, f"fork{index}")
        for branch in "stable", "topic":
            fork.git("branch", branch, f"origin/{branch}")
        # The original gains commits and tags that the fork lacks, and then fills the cache.
        fork_commit_ids = fork.git("rev-list", "--all").split()
        for _ in range(3):
            history.apply_random_operation()
        run_all_queries(history.repo, {})
        history.repo, history.commit_ids = fork, fork_commit_ids
        fork.advance_clock(1000)
        for _ in range(3):
            history.apply_random_operation()
        assert run_all_queries(fork, {}) == run_cold(run_all_queries, fork, {})


@pytest.mark.parametrize("override", ["replace ref", "graft"])
def test_note_on_overridden_commits_stays_with_its_clone(origin, measure_plan, override):
    clone = clone_repository(origin, "grafted")
    if override == "graft":
        clone.write({".git/info/grafts": f"{clone.head}\n"})
    else:
        clone.git("replace", "--graft", "HEAD")
    for source in clone, origin, clone_repository(origin, "fresh"):
        measure_plan(source)
    assert dormant.plan(clone).summary.notes != dormant.plan(origin).summary.notes


def test_setting_that_names_a_commit_of_another_clone_is_rejected(origin):
    clone = clone_repository(origin, "fresh")
    origin.branch("private")
    private_commit = origin.commit("Experiment")
    origin.switch("main")
    dormant.plan(origin, not_fixes=[private_commit])
    with pytest.raises(dormant.DormantError, match="does not identify exactly one commit"):
        dormant.plan(clone, not_fixes=[private_commit])


@pytest.mark.parametrize("is_same_path", [False, True])
@pytest.mark.parametrize("is_partial_first", [False, True])
def test_partial_and_complete_clones_equal_cold_runs(
    origin, run_cold, is_same_path, is_partial_first
):
    add_large_file(origin)
    for index, is_partial in enumerate([is_partial_first, not is_partial_first]):
        options = ["--filter=blob:limit=10k"] if is_partial else []
        clone = clone_repository(
            origin, "clone" if is_same_path else f"{index}", "--bare", *options
        )
        scan = dormant.scan(clone)
        assert scan == run_cold(dormant.scan, clone)
        assert ("absent from this clone" in scan.summary.skipped) == is_partial
        shutil.rmtree(clone)


def test_partial_clone_is_warm_after_a_move_and_a_fetch(origin, measure_plan):
    add_large_file(origin)
    clone = clone_repository(origin, "partial", "--bare", "--filter=blob:limit=10k")
    measure_plan(clone)
    clone.path = clone.path.rename(clone.path.with_name("moved"))
    assert measure_plan(clone, budget="70%") == (0, 0)
    origin.edit("Add fees", "b.py", "b_3 =", "b_three =")
    clone.git("fetch", "origin", "main:main")
    assert measure_plan(clone)[0] == 1


def test_partial_clone_that_lacks_nothing_is_warm(origin, measure_plan):
    measure_plan(origin)
    assert measure_plan(clone_repository(origin, "partial", "--filter=blob:limit=10k")) == (0, 0)


def test_shared_clone_of_a_partial_clone_equals_a_cold_run(origin, measure_plan, tmp_path):
    add_large_file(origin)
    measure_plan(origin)
    partial_clone = clone_repository(origin, "partial", "--bare", "--filter=blob:limit=10k")
    partial_clone.git("clone", "--bare", "--shared", ".", tmp_path / "shared")
    measure_plan(tmp_path / "shared")


def test_repository_with_another_hash_algorithm_at_the_same_path_is_cold(origin, measure_plan):
    measure_plan(origin)
    shutil.rmtree(origin)
    repo = Repo(origin.path, "--object-format=sha256")
    repo.commit("Start", {"a.py": generate_python_source("a")})
    assert measure_plan(repo) != (0, 0)


def test_shallow_clone_finds_only_the_related_file(origin, tmp_path):
    unrelated_repo = Repo(tmp_path / "unrelated")
    unrelated_repo.commit("Start", {"c.py": generate_python_source("c")})
    for source in origin, unrelated_repo:
        dormant.plan(source)
    origin.commit("Add fees")
    shallow_path = clone_repository(origin, "shallow", "--depth=2").path
    repository = open_repository(origin)
    objects = ObjectStore(replace(repository, path=shallow_path, git_dir=shallow_path / ".git"))
    with objects.open_temporary_repository():
        cache_path = cache_files.get_cache_path(objects.repository)
        [related_file] = cache_files.find_related_files(objects, cache_path)
    assert related_file.path == cache_files.get_cache_path(repository)


@pytest.mark.parametrize("pattern", ["*.sqlite", "*.manifest"])
def test_corrupt_related_file_is_skipped(origin, measure_plan, cache_dir, pattern):
    measure_plan(origin)
    [path] = cache_dir.rglob(pattern)
    path.write_bytes(b"corrupt" * 100)
    clone = clone_repository(origin, "fresh")
    assert min(measure_plan(clone)) > 0
    assert measure_plan(clone, budget="70%") == (0, 0)


def test_concurrent_first_runs_equal_a_cold_run(origin, run_cold, cli):
    dormant.plan(origin)
    clones = [clone_repository(origin, name) for name in ("first/repo", "second/repo")]
    shutil.rmtree(origin)
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dormant", "scan", clone],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        for clone in clones * 2
    ]
    outputs = [process.communicate() for process in processes]
    expected = run_cold(cli, "scan", clones[0])
    assert outputs == [(expected.stdout, expected.stderr)] * 4


def test_file_name_depends_on_parser_versions_but_not_on_the_python_build(
    origin, monkeypatch, tmp_path
):
    monkeypatch.setattr(
        cache_files, "_describe_software", cache_files._describe_software.__wrapped__
    )
    repository = open_repository(origin)
    path = cache_files.get_cache_path(repository)
    monkeypatch.setattr(sys, "version", f"{sys.version} [another compiler]")
    monkeypatch.syspath_prepend(tmp_path)
    assert cache_files.get_cache_path(repository) == path
    (tmp_path / "tree_sitter_go-99.0.dist-info").mkdir()
    assert cache_files.get_cache_path(repository) != path
