"""`dormant.mine`, its variants and the `mine` command, at the file grain."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from tempfile import TemporaryDirectory

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from dormant.analysis.mine import redact_bug_source
from dormant.api.mine import current_rows, mine, mine_dataset
from dormant.common.errors import DormantError
from dormant.common.parallel import batches, tasks
from dormant.datasets.reader import read_provenance, read_table
from dormant.metrics import product_cache
from tests.repos import Repo, generate_python_source

LABEL_COLUMNS = ("defective", "known_at", "observed_until")
TASK_YAML = "- name: Greet\n  command: echo hello\n"


@pytest.fixture
def shop_repo(repo):
    """Return a repository with a release at each commit. b.py has a bug from January 3 to 6."""
    repo.commit(
        "Start",
        {
            "b.py": generate_python_source("b"),
            "a.py": generate_python_source("a"),
            "README.md": "Hello",
        },
    )
    repo.tag("v1.0")
    repo.origin = repo.edit("Tune", "b.py", "'b', 3", "'b', 33")
    repo.tag("v1.1")
    for minor_version in (2, 3):
        repo.commit("Grow", {"a.py": generate_python_source("a", 10 + minor_version)})
        repo.tag(f"v1.{minor_version}")
    repo.fix = repo.edit("Fix the crash", "b.py", "'b', 33", "'b', 4")
    repo.tag("v1.10", "v1.10.0")
    return repo


def list_defective_rows(table):
    return table.filter("defective").select("release", "path").rows()


def drop_labels(table):
    return table.drop(LABEL_COLUMNS)


def test_rows_are_ordered_by_release_and_path_with_dated_labels(shop_repo):
    table = mine(shop_repo)
    assert " ".join(table.columns[:8]) == (
        "release commit released_at path file_id defective known_at observed_until"
    )
    releases = ["v1.0", "v1.1", "v1.2", "v1.3", "v1.10.0"]
    assert table.select("release", "path").rows() == [
        (release, path) for release in releases for path in ("a.py", "b.py")
    ]
    assert list_defective_rows(table) == [("v1.1", "b.py"), ("v1.2", "b.py"), ("v1.3", "b.py")]
    assert set(table["known_at"]) == {None, shop_repo.now}
    assert set(table["observed_until"]) == {shop_repo.now}


def test_ledger_traces_each_label_to_fix_and_origin(shop_repo):
    dataset = mine_dataset(shop_repo)
    [defect] = dataset.ledger.rows(named=True)
    assert (defect["fix"], defect["origins"]) == (shop_repo.fix, shop_repo.origin)
    assert "fix" in defect["fix_evidence"].lower()
    joined_rows = dataset.table.join(dataset.ledger, on=["file_id", "known_at"])
    assert sorted(joined_rows["release"]) == defect["releases"].split() == ["v1.1", "v1.2", "v1.3"]


@pytest.mark.parametrize(
    "as_of", ["v1.3", "2015-01-06", date(2015, 1, 6), datetime(2015, 1, 5, 12, tzinfo=UTC)]
)
def test_as_of_before_fix_labels_all_rows_clean(shop_repo, as_of, caplog):
    past_dataset = mine_dataset(shop_repo, as_of=as_of)
    assert not list_defective_rows(past_dataset.table)
    assert past_dataset.table["known_at"].is_null().all()
    assert past_dataset.ledger.is_empty()
    assert_frame_equal(drop_labels(past_dataset.table), drop_labels(mine(shop_repo).head(8)))
    assert "no fix was known by the date" in caplog.text


def test_as_of_any_tag_of_last_release_gives_whole_table(shop_repo):
    assert_frame_equal(mine(shop_repo, as_of="v1.10"), mine(shop_repo))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"as_of": "v9"}, "neither a date"),
        ({"as_of": "2014-01-01"}, "The first release, v1.0, is from 2015-01-02"),
        ({"metrics": "everything"}, "Unknown metric set"),
        ({"preset": "iac"}, r"No file is left.*not included \(3\)"),
        ({"include": "nothing/*"}, "No file is left"),
    ],
)
def test_invalid_option_error_names_cause(shop_repo, options, message):
    with pytest.raises(DormantError, match=message):
        mine(shop_repo, **options)


def test_default_metrics_depend_on_languages(shop_repo):
    columns = set(mine(shop_repo).columns)
    assert {"lines_code", "commits_count", "fixes_count", "cyclomatic_complexity"} <= columns
    assert not {"num_tasks", "num_resources", "delta_lines_code"} & columns
    shop_repo.commit("Deploy", {"tasks/main.yml": TASK_YAML})
    shop_repo.tag("v2.0")
    last_release_rows = mine(shop_repo).filter(release="v2.0")
    assert last_release_rows["num_tasks"].to_list() == [None, None, 1]
    assert last_release_rows["delta_lines_code"].to_list() == [0, 0, None]


def test_invalid_yaml_has_only_text_metrics(repo):
    for minor_version, text in enumerate(
        [TASK_YAML, TASK_YAML + "- [oops\n", TASK_YAML * 2, TASK_YAML * 3]
    ):
        repo.commit("Change", {"tasks/main.yml": text})
        repo.tag(f"v1.{minor_version}")
    table = mine(repo, preset="iac")
    assert table.width == 8 + 108
    assert table.select("num_tasks", "delta_num_tasks", "delta_lines_code").rows() == [
        (1, None, None),
        (None, None, 1),
        (2, None, 1),
        (3, 1, 2),
    ]


@pytest.mark.parametrize("metrics", ["text", "process", "delta", "snoring", "num_tasks,age"])
def test_selected_metrics_have_same_values_as_with_all_metrics(shop_repo, metrics):
    table = mine(shop_repo, metrics=metrics)
    assert_frame_equal(table, mine(shop_repo, metrics="all").select(table.columns))


def test_current_rows_equal_rows_of_release_at_head(shop_repo):
    dataset = mine_dataset(shop_repo)
    assert_frame_equal(drop_labels(current_rows(shop_repo)), drop_labels(dataset.table.tail(2)))
    shop_repo.edit("Fix a wrong sum", "a.py", "a_1 =", "c_1 =")
    shop_repo.commit("Deploy", {"tasks/main.yml": TASK_YAML})
    stored_settings = json.loads(json.dumps(dataset.provenance["settings"]))
    head_rows = current_rows(shop_repo, **stored_settings)
    assert head_rows.schema == dataset.table.schema
    assert head_rows["defective"].is_null().all()
    assert head_rows["fixes_count"].to_list() == [1, 0, 0]
    shop_repo.tag("v2.0")
    released_rows = mine(shop_repo, **stored_settings).filter(release="v2.0")
    assert_frame_equal(
        drop_labels(head_rows).drop("release"), drop_labels(released_rows).drop("release")
    )


def test_later_fix_merge_changes_labels_but_not_features(shop_repo):
    shop_repo.branch("hotfix")
    shop_repo.edit("Adjust", "a.py", "a_1 =", "c_1 =")
    shop_repo.tag("v1.10.1")
    table_before_merge = mine(shop_repo)
    shop_repo.switch("main")
    shop_repo.merge("hotfix", "Fix the crash, fixes #7")
    table_after_merge = mine(shop_repo)
    assert ("v1.0", "a.py") in set(list_defective_rows(table_after_merge)) - set(
        list_defective_rows(table_before_merge)
    )
    assert_frame_equal(drop_labels(table_after_merge), drop_labels(table_before_merge))


@pytest.mark.parametrize(
    ("resolved_at", "expected_count"), [("2015-01-07T13:00Z", 1), ("2015-01-09", 0)]
)
def test_fix_counts_only_if_bug_was_resolved_by_release(
    shop_repo, tmp_path, resolved_at, expected_count
):
    shop_repo.edit("ABC-1 Adjust", "a.py", "a_1 =", "c_1 =")
    shop_repo.commit("Release")
    shop_repo.tag("v2.0")
    shop_repo.commit("Go on", days=9)
    export_path = tmp_path / "bugs.csv"
    export_path.write_text(f"key,resolved\nABC-1,{resolved_at}\n")
    table = mine(shop_repo, bugs=export_path).filter(path="a.py")
    assert table["defective"][0]
    assert table["fixes_count"][-1] == expected_count


@settings(max_examples=6)
@given(st.integers(0, 10**6))
def test_later_history_changes_no_feature(seed):
    generator = random.Random(seed)
    messages = ["Change", "Fix a crash", "Fix the wrong total", 'Revert "Fix a crash"']
    with TemporaryDirectory() as directory:
        repo = Repo(f"{directory}/repo")
        repo.commit("Start", {f"{name}.py": generate_python_source(name, 30) for name in "abc"})
        repo.git("branch", "side")
        tables_at_any_branch, tables_at_main = [], []
        for step in range(15):
            current_branch, other_branch = generator.sample(["main", "side"], 2)
            repo.switch(current_branch)
            action = generator.random()
            if action < 0.3:
                repo.git("merge", "--no-commit", "--no-ff", "-X", "ours", other_branch, check=False)
            path = generator.choice(sorted(repo.path.glob("*.py")))
            if action > 0.85:
                path.rename(path.with_stem(f"moved{step}"))
            elif action >= 0.3:
                lines = path.read_text().splitlines(keepends=True)
                lines[generator.randrange(len(lines))] = generate_python_source(
                    f"step{step}", generator.randrange(3)
                )
                path.write_text("".join(lines))
            name = generator.choice(["Ada", "Bob", "ci[bot]"])
            repo.commit(generator.choice(messages), author=(name, f"{name}@example.org"))
            if step % 3 == 2:
                repo.tag(f"v1.{step}")
                tables_at_any_branch.append(drop_labels(mine(repo, releases="tags", metrics="iac")))
                repo.switch("main")  # The main line determines which commits are backports.
                tables_at_main.append(drop_labels(mine(repo, releases="tags", metrics="all")))
    for tables in (tables_at_any_branch, tables_at_main):
        for earlier_table in tables:
            assert_frame_equal(
                tables[-1].head(earlier_table.height), earlier_table, check_exact=True
            )


def test_each_blob_is_parsed_once_and_then_cached(shop_repo, monkeypatch):
    shop_repo.commit("Copy", {"c.py": generate_python_source("a")})
    shop_repo.tag("v2.0")
    parsed_texts, original_measure_file = [], product_cache.measure_file
    monkeypatch.setattr(
        product_cache,
        "measure_file",
        lambda *args: parsed_texts.append(args[1]) or original_measure_file(*args),
    )
    assert_frame_equal(mine(shop_repo), mine(shop_repo))
    assert len(parsed_texts) == len(set(parsed_texts)) == 6


def test_spawned_workers_give_same_table_as_forked_workers(demo, monkeypatch, tmp_path):
    forked_table, spawn_calls, run_tasks = mine(demo), [], tasks.run_tasks
    monkeypatch.setenv("DORMANT_CACHE_DIR", str(tmp_path / "cold"))
    monkeypatch.setenv("DORMANT_CORES", "2")
    monkeypatch.setattr(batches, "MIN_JOBS_TO_SPAWN", 2)
    monkeypatch.setattr(
        tasks,
        "run_tasks",
        lambda *args, **kwargs: spawn_calls.append(1) or run_tasks(*args, **kwargs),
    )
    with ThreadPoolExecutor() as pool:  # A process with threads cannot fork, so it spawns.
        assert_frame_equal(pool.submit(mine, demo).result(), forked_table)
    assert spawn_calls


def test_provenance_redacts_tokens_in_tracker_url():
    tracker_url = "https://jira.example.org/issues/"
    assert (
        redact_bug_source(f"{tracker_url}?token=x&jql=project%3DA&k=y")
        == f"{tracker_url}?jql=project%3DA"
    )
    assert redact_bug_source(f"{tracker_url}?private_token=x") == tracker_url


@pytest.mark.parametrize("extension", ["parquet", "csv", "arff"])
def test_saved_table_round_trips_with_provenance(shop_repo, tmp_path, extension):
    dataset = mine_dataset(shop_repo, metrics="snoring")
    path = tmp_path / f"table.{extension}"
    dataset.save(path, ledger=tmp_path / f"ledger.{extension}")
    assert_frame_equal(read_table(path), dataset.table, check_dtypes=False)
    provenance = read_provenance(path)
    assert (provenance["format_version"], provenance["commit"]) == (1, shop_repo.head)
    assert provenance["settings"]["metrics"] == ["snoring"]


def test_command_output_is_reproducible(shop_repo, cli, tmp_path):
    first_path, second_path, ledger = (
        tmp_path / f"{name}.csv" for name in ("first", "second", "ledger")
    )
    result = cli("mine", shop_repo, "-o", first_path, "--ledger", ledger)
    cli("mine", "-o", second_path, cwd=shop_repo, env={"TZ": "Asia/Tokyo"})
    assert "10 rows (3 defective), 5 releases" in result.stderr
    assert first_path.read_bytes() == second_path.read_bytes()
    assert pl.read_csv(ledger)["fix"].to_list() == [shop_repo.fix]


def test_command_rejects_invalid_output_paths_before_mining(cli, tmp_path):
    assert "Cannot determine the format" in cli("mine", tmp_path, "-o", "table.xlsx", code=2).stderr
    same = cli("mine", tmp_path, "-o", "t.csv", "--ledger", "./t.csv", code=2)
    assert "the table's own file" in same.stderr


def test_script_without_extension_has_metrics_of_its_language(repo):
    script = "#!/usr/bin/env python3\ndef run():\n    return 1\n"
    repo.commit("Start", {"bin/run": script, "run.txt": script})
    repo.tag("v1.0")
    table = mine(repo, include=["*"], metrics=["source"], releases="tags")
    assert table.select("path", "num_functions").rows() == [("bin/run", 1), ("run.txt", None)]
