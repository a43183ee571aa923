"""A warm cache gives the same results as an empty one, after any queries and interruptions."""

import os
import random
from contextlib import suppress
from itertools import count

import pytest

import dormant
from dormant.history import commit_store
from dormant.history.cache import Cache
from dormant.labels import ledger_builder
from tests.labels.helpers import assert_drafts_match_defects, write_tracker_export
from tests.random_history import RandomHistory

SEED_COUNT = int(os.environ.get("WARM_SEEDS", 6))
ROUND_COUNT = 8
TRUNCATION_SEED_COUNT = SEED_COUNT // 3
TRUNCATION_ROUND_COUNT = 5
EXTRA_OPTIONS = [{}, {}, {}, {"szz": "oldest"}, {"exclude": ["b.py"]}, {"rev": "HEAD~"}]


def run_all_queries(source, options):
    """Return the result of each command that uses the cache. An error fails the test."""
    plan = dormant.plan(source, budget="100%", **options)  # It runs before any defect is traced.
    dataset = dormant.mine_dataset(source, metrics="risk,fixes_count", **options)
    assert dataset.table.height > 0
    scan = dormant.scan(source, **options)
    return {
        "table": dataset.table.rows(),
        "ledger": dataset.ledger.rows(),
        "plan": plan,
        "scan": scan,
        "explain": dormant.explain(scan.files[0].path, source, **options),
        "rejected_fixes": dormant.rejected_fixes(source, **options),
        "review": dormant.review("HEAD^!", source),
    }


def run_queries_that_reuse_rankings(source, options, path):
    """Return the results of `plan` and `scan` with options that only select from a ranking."""
    return [
        dormant.plan(source, under=path, **options),
        dormant.scan(source, top=2, order="effort", **options),
    ]


def run_interrupted_scan(project, options, max_write_count, monkeypatch):
    """Run a scan, and simulate Ctrl-C at the cache write after the first `max_write_count`."""
    write_indexes = count()
    put_many = Cache.put_many

    def put_or_interrupt(*arguments, **keywords):
        if next(write_indexes) == max_write_count:
            raise KeyboardInterrupt
        put_many(*arguments, **keywords)

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(Cache, "put_many", put_or_interrupt)
        project.scan(**options)


def choose_base_options(repo, seed):
    """Return the options of one seed's queries. Odd seeds use a tracker's export."""
    options = {"releases": "tags" if seed % 3 else "auto"}
    if seed % 2:
        rows = [
            f"BUG-{number},2015-01-05,{2014 + number}-06-01,{'v0' if number % 2 else ''}"
            for number in range(1, 6)
        ]
        options["bugs"] = write_tracker_export(repo, *rows)
        options["keywords"] = seed % 4 == 1
        options["proportion"] = seed % 8 == 7
    return options


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_warm_cache_gives_same_results_as_empty_cache(repo, tmp_path, monkeypatch, seed):
    # Small thresholds make a short history use several chunks of stored records.
    monkeypatch.setattr(commit_store, "_RECORDS_PER_CHUNK", 4)
    monkeypatch.setattr(commit_store, "_MIN_NEW_COMMITS_TO_STORE", 3)
    rng = random.Random(seed)
    history = RandomHistory(repo, rng)
    base_options = choose_base_options(repo, seed)

    history.edit_files()
    with dormant.Project(repo) as project:
        for round_index in range(ROUND_COUNT):
            for _ in range(rng.randrange(1, 5)):
                history.apply_random_operation()
            if rng.random() < 0.3:
                run_interrupted_scan(project, base_options, rng.randrange(12), monkeypatch)
            options = base_options | rng.choice(EXTRA_OPTIONS)
            warm_results = run_all_queries(rng.choice([project, repo]), options)
            path = rng.choice(warm_results["scan"].files).path
            warm_selections = run_queries_that_reuse_rankings(repo, options, path)
            assert_drafts_match_defects(repo, options)
            with monkeypatch.context() as patch:
                patch.setenv("DORMANT_CACHE_DIR", str(tmp_path / f"cold{round_index}"))
                assert warm_selections == run_queries_that_reuse_rankings(repo, options, path)
                patch.setenv("DORMANT_CACHE_DIR", str(tmp_path / f"cold{round_index}-all"))
                assert warm_results == run_all_queries(repo, options)


def run_rankings(source, options):
    """Return the result of each command that reads only the recent history."""
    scan = dormant.scan(source, **options)
    return {
        "plan": dormant.plan(source, budget="100%", **options),
        "scan": scan,
        "explain": dormant.explain(scan.files[0].path, source, **options),
        "review": dormant.review("HEAD^!", source, **options),
    }


def assert_warm_rankings_equal_cold(source, options, cold_directory, monkeypatch):
    """Compare the rankings of the current cache with those of a new one, and return the former."""
    warm_results = run_rankings(source, options)
    with monkeypatch.context() as patch:
        patch.setenv("DORMANT_CACHE_DIR", str(cold_directory))
        assert warm_results == run_rankings(source, options)
    return warm_results


@pytest.mark.parametrize("seed", range(TRUNCATION_SEED_COUNT))
def test_warm_cache_gives_same_results_while_the_window_moves(repo, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(commit_store, "_RECORDS_PER_CHUNK", 4)
    monkeypatch.setattr(commit_store, "_MIN_NEW_COMMITS_TO_STORE", 3)
    rng = random.Random(seed)
    history = RandomHistory(repo, rng)
    base_options = choose_base_options(repo, seed)
    start_dates = set()
    for round_index in range(TRUNCATION_ROUND_COUNT):
        repo.advance_clock(300)
        for _ in range(rng.randrange(2, 6)):
            history.apply_random_operation()
        history.edit_files()
        options = base_options | {"history_years": rng.choice([0.5, 0.5, 2])}
        cold_directory = tmp_path / f"cold{round_index}"
        results = assert_warm_rankings_equal_cold(repo, options, cold_directory, monkeypatch)
        start_dates.add(results["scan"].summary.history_start)
    assert len(start_dates) > 1


@pytest.mark.parametrize("seed", range(TRUNCATION_SEED_COUNT))
def test_warm_cache_gives_same_results_while_a_clone_is_deepened(repo, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(commit_store, "_MIN_NEW_COMMITS_TO_STORE", 3)
    rng = random.Random(seed)
    history = RandomHistory(repo, rng)
    for _ in range(12):
        history.apply_random_operation()
        history.edit_files()
    clone = tmp_path / "clone" / "repo"
    repo.git("clone", "-q", "--depth=2", repo.path.as_uri(), str(clone))
    for round_index, option in enumerate(["--deepen=1", f"--deepen={rng.randrange(2, 8)}"]):
        assert_warm_rankings_equal_cold(clone, {}, tmp_path / f"cold{round_index}", monkeypatch)
        repo.git("-C", str(clone), "fetch", "-q", option)
    run_rankings(clone, {})

    repo.git("-C", str(clone), "fetch", "-q", "--unshallow", "--tags")
    deepened_results = run_rankings(clone, {})
    monkeypatch.setenv("DORMANT_CACHE_DIR", str(tmp_path / "cold-origin"))
    assert deepened_results == run_rankings(repo, {})


def test_only_the_new_fix_is_traced_after_a_new_commit(demo, repo, monkeypatch):
    repo.git("pull", "-q", "--tags", str(demo), "HEAD")
    initial_scan = dormant.scan(repo)
    repo.advance_clock(365 * 12)
    path = initial_scan.files[0].path
    fixed_source = (repo.path / path).read_text() + "retries = 3\n"
    fix_commit = repo.commit("fix: crash", {path: fixed_source})

    traced_commit_ids = []
    find_origins = ledger_builder.find_origins

    def record_and_find_origins(history, fixes):
        traced_commit_ids.extend(fix.commit.id for fix in fixes)
        return find_origins(history, fixes)

    monkeypatch.setattr(ledger_builder, "find_origins", record_and_find_origins)
    assert dormant.scan(repo).summary.fixes == initial_scan.summary.fixes + 1
    assert traced_commit_ids == [fix_commit]
