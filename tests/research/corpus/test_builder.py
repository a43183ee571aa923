"""Building a corpus in a directory: failures, reruns, filtering and stored formats."""

import csv
import json
import shutil
import subprocess
import sys

import pytest

from dormant import DormantError, Listed, build_corpus, read_corpus
from dormant.analysis.corpus_store import catalogue
from dormant.analysis.corpus_store.reader import is_corpus
from dormant.common.parallel.worker import TaskOutcome
from dormant.common.source_hash import get_source_hash
from dormant.research.corpus import builder, job
from dormant.research.corpus.criteria import CRITERIA
from tests.repos import Repo
from tests.research.corpus.helpers import (
    CREDENTIALS,
    SECRET,
    STORED_FORMATS,
    assert_corpus_equals_mined_rows,
    assert_no_secret,
    create_role_repository,
    query_catalogue,
    wait_until,
)
from tests.trackers import servers

serve, retry_delays = servers.serve, servers.retry_delays


@pytest.fixture(autouse=True)
def in_process_jobs(monkeypatch):
    """Run the jobs of `build_corpus` in this process. A command line still starts workers."""

    def try_tasks_serially(function, tasks, **_):
        for index, task in enumerate(tasks):
            try:
                yield index, TaskOutcome(function(task))
            except DormantError as error:
                yield index, TaskOutcome(error_message=str(error))

    monkeypatch.setattr(builder, "try_tasks", try_tasks_serially)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "corpus"


def list_file_names(directory):
    return sorted(path.name for path in directory.iterdir())


def get_statuses(corpus):
    return {entry.name: entry.status for entry in corpus.repositories}


def test_command_mines_reachable_repositories_and_reports_failures(
    tmp_path, output, git_server, cli, cache_dir
):
    x_role, y_role, private_role, locked = (
        create_role_repository(tmp_path / name)
        for name in ("x/role", "y/role", "private-role", "locked")
    )
    y_role.write({"dormant.toml": 'exclude = ["tasks/main.yml"]\n'})
    private_url = git_server.publish_repository(private_role, "/private", CREDENTIALS)
    addresses = [
        x_role,
        y_role,
        private_url,
        git_server.publish_repository(locked, "/private"),
        private_url.replace("private-role", "absent"),
        Repo(tmp_path / "empty"),
        tmp_path / "missing",
    ]
    (tmp_path / "list").write_text("\n".join(map(str, addresses)))
    askpass, prompt_marker = tmp_path / "askpass", tmp_path / "prompted"
    askpass.write_text(f"#!/bin/sh\ntouch {prompt_marker}\n")
    askpass.chmod(0o755)
    env = {"GIT_ASKPASS": str(askpass), "SSH_ASKPASS": str(askpass)}
    process = cli("corpus", tmp_path / "list", "-o", output, "--no-filter", "-j", 2, env=env)

    assert_no_secret(output, cache_dir)
    assert SECRET not in process.stdout + process.stderr and not prompt_marker.exists()
    assert_corpus_equals_mined_rows(
        output, {"x-role": x_role, "y-role": y_role, "private-role": private_role}
    )
    assert set(dict(read_corpus(output))["y-role"]["path"]) == {"tasks/db.yml"}
    failure_lines = process.stdout.split("\nfailed ")[1].splitlines()
    failures = {line.split()[0]: line for line in failure_lines}
    assert "no commits" in failures["empty"] and "not a directory" in failures["missing"]
    assert "not found" in failures["absent"] and "prompts disabled" in failures["locked"]
    assert "3 mined, 0 unchanged, 0 filtered out, 4 failed" in process.stderr
    assert query_catalogue(output, "SELECT count(*) FROM scores") == [(30,)]


def test_timeout_terminates_the_job_and_its_git_process(
    tmp_path, output, git_server, cli, cache_dir
):
    git_server.stall_count = 1
    url = git_server.publish_repository(create_role_repository(tmp_path / "stalled"), "/slow")
    (tmp_path / "list").write_text(url)
    arguments = ("-o", output, "--timeout", 3, "--format", "json")
    process = cli("corpus", tmp_path / "list", *arguments, code=2)
    [entry] = json.loads(process.stdout)["repositories"]
    assert entry["status"] == "failed" and entry["reason"].startswith("Timed out after 3 s")
    assert git_server.client_disconnected.wait(10)
    assert not list(cache_dir.glob("clones/*/[!.]*"))


def test_rerun_completes_a_killed_run(tmp_path, output, git_server, cli, caplog):
    repos = {name: create_role_repository(tmp_path / name) for name in "abc"}
    git_server.stall_count = 1
    list_path = tmp_path / "list"
    list_path.write_text(f"a\n{git_server.publish_repository(repos['b'], '/slow')}\nc\n")
    arguments = ["corpus", list_path, "-o", output, "--no-filter", "-j", "1", "--format=json"]
    with subprocess.Popen([sys.executable, "-m", "dormant", *arguments]) as process:
        try:
            assert git_server.request_stalled.wait(60)
            mined_query = "SELECT 1 FROM repositories WHERE status = 'mined'"
            wait_until(lambda: query_catalogue(output, mined_query))
            with pytest.raises(DormantError, match="Another run"):
                build_corpus(list_path, output)
        finally:
            process.kill()
    assert git_server.client_disconnected.wait(10)
    assert list(dict(read_corpus(output))) == ["a"]
    assert "with 2 repositories pending" in caplog.text

    (output / "datasets/.0123abcd.c.parquet").write_text("an incomplete temporary file")
    assert json.loads(cli(*arguments).stdout)["updated"] == ["b", "c"]
    assert list_file_names(output / "datasets") == ["a.parquet", "b.parquet", "c.parquet"]
    assert_corpus_equals_mined_rows(output, repos)


def test_rerun_mines_only_missing_or_changed_datasets(tmp_path, output, monkeypatch):
    repos = {name: create_role_repository(tmp_path / name) for name in "ab"}

    def list_updated_names(**options):
        return list(build_corpus(repos.values(), output, filter=False, **options).updated)

    assert list_updated_names() == ["a", "b"]
    assert list_updated_names() == list_updated_names(thresholds={"releases": 9}) == []
    repos["a"].edit("Fix a wrong command", "tasks/main.yml", "run a 2", "run a two")
    assert list_updated_names() == ["a"]
    repos["b"].git("tag", "-d", "v1.1")
    assert list_updated_names() == ["b"]
    repos["a"].write({"dormant.toml": 'bugs = ["bugs.csv"]\n', "bugs.csv": "key\nABC-1\n"})
    assert list_updated_names() == ["a"]
    assert list_updated_names() == []
    repos["a"].write({"bugs.csv": "key\nABC-2\n"})
    assert list_updated_names() == ["a"]

    (output / "datasets/a.parquet").unlink()
    (output / "datasets/b.parquet").write_text("damaged")
    assert list_updated_names() == ["a", "b"]
    assert_corpus_equals_mined_rows(output, repos)

    assert list_updated_names(preset="iac") == ["a", "b"]
    assert list_updated_names(preset="iac", again=True) == ["a", "b"]
    monkeypatch.setattr(job, "get_source_hash", lambda: f"after {get_source_hash()}")
    assert list_updated_names(preset="iac") == ["a", "b"]
    assert_corpus_equals_mined_rows(output, repos, preset="iac")


def test_largest_repository_runs_first_and_result_retains_list_order(tmp_path, output):
    small_repo, large_repo = (create_role_repository(tmp_path / name) for name in "ab")
    large_repo.commit("Add more", {"tasks/more.yml": "[]\n"})
    for repo in (small_repo, large_repo):
        repo.git("repack", "-q")
    corpus = build_corpus([small_repo, large_repo], output)
    scoring_order = query_catalogue(output, "SELECT DISTINCT repository FROM scores ORDER BY rowid")
    assert scoring_order == [("b",), ("a",)]
    assert list(get_statuses(corpus)) == ["a", "b"]


def test_rerun_fetches_a_url_and_applies_its_committed_settings(tmp_path, output):
    repo = create_role_repository(tmp_path / "a")
    build_corpus([f"file://{repo}"], output, filter=False)
    repo.commit("Add settings", {"dormant.toml": 'metrics = ["process"]\n'})
    assert build_corpus([f"file://{repo}"], output, filter=False).updated == ("a",)
    assert_corpus_equals_mined_rows(output, {"a": repo})


def test_config_file_replaces_repository_settings_and_expands_bug_placeholders(tmp_path, output):
    repo = create_role_repository(tmp_path / "a")
    repo.write({"dormant.toml": 'exclude = ["tasks/db.yml"]\n'})
    (tmp_path / "a.csv").write_text("key\nABC-1\n")
    (tmp_path / "all.toml").write_text('bugs = ["{name}.csv"]\nmetrics = ["text"]\n')
    options = {"config": tmp_path / "all.toml", "as_of": "2015-01-03"}
    build_corpus([repo], output, filter=False, **options)
    assert_corpus_equals_mined_rows(output, {"a": repo}, bugs=[tmp_path / "a.csv"], **options)


def test_filter_retires_failing_datasets_and_counts_them_in_the_funnel(tmp_path, output):
    passing, no_issues, one_release = (
        create_role_repository(tmp_path / name) for name in ("passing", "no-issues", "one-release")
    )
    one_release.git("tag", "-d", "v1.1")
    listing = Listed("owner/no-issues", f"file://{no_issues}", issues=0)
    repositories = [passing, listing, one_release, tmp_path / "missing"]
    build_corpus(repositories, output, filter=False)
    thresholds = dict.fromkeys(CRITERIA.keys() - {"releases", "issue_frequency"}, "off")
    corpus = build_corpus(repositories, output, thresholds=thresholds)

    assert list(get_statuses(corpus).values()) == ["mined", "filtered", "filtered", "failed"]
    reasons = [entry.reason for entry in corpus.repositories[1:3]]
    assert reasons == ["Fails issue_frequency.", "Fails releases."]
    assert list_file_names(output / "datasets") == ["passing.parquet"]
    assert list_file_names(output / "retired") == ["no-issues.parquet", "one-release.parquet"]
    funnel_rows = csv.reader((output / "funnel.csv").read_text().splitlines())
    counts = {step: cells for step, *cells in funnel_rows}
    assert counts["reading"] == ["4", "1", "0"] and counts["issue_frequency"] == ["3", "1", "2"]
    assert counts["filter"] == ["3", "2", "0"] and counts["mining"] == ["1", "0", "0"]


def test_unreachable_repository_retains_its_dataset_unless_options_change(tmp_path, output):
    repo = create_role_repository(tmp_path / "a")
    build_corpus([repo], output, filter=False)
    repo.path.rename(tmp_path / "moved")
    assert get_statuses(build_corpus([repo], output, filter=False)) == {"a": "failed"}
    assert_corpus_equals_mined_rows(output, {"a": tmp_path / "moved"})
    build_corpus([repo], output, filter=False, preset="iac")
    assert (output / "retired/a.parquet").exists()
    with pytest.raises(DormantError, match="contains no data set"):
        dict(read_corpus(output))


def test_mining_failure_retains_the_score(tmp_path, output):
    repo = create_role_repository(tmp_path / "a")
    corpus = build_corpus([repo], output, filter=False, as_of="2001-01-01")
    [entry] = corpus.repositories
    assert "no release by 2001" in entry.reason and len(entry.criteria) == 10
    assert corpus.funnel[-1].discarded == 1


def test_second_list_extends_the_corpus_without_renaming_until_pruned(tmp_path, output, caplog):
    old_repo, new_repo = (create_role_repository(tmp_path / name) for name in ("x/role", "y/role"))
    build_corpus([old_repo], output, filter=False)
    build_corpus([new_repo], output, filter=False, preset="iac")
    assert list(dict(read_corpus(output))) == ["role", "y-role"]
    assert "`prune=" in caplog.text and "not all mined with the same options" in caplog.text
    build_corpus([new_repo], output, filter=False, prune=True)
    assert_corpus_equals_mined_rows(output, {"y-role": new_repo})


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"preset": "iacc"}, "Did you mean 'iac'"),
        ({"metrics": ["proces"]}, "Did you mean 'process'"),
        ({"languages": ["ansibel"]}, "Did you mean 'ansible'"),
        ({"bugs": ["absent.csv"]}, "no file"),
        ({"config": "absent.toml"}, "no settings file"),
        ({"timeout": -1}, "0 for no limit"),
        (
            {"store": f"postgres://{CREDENTIALS}@127.0.0.1/db"},
            "^postgres://127.0.0.1/db is not a MongoDB URL",
        ),
    ],
)
def test_invalid_options_are_rejected_before_anything_is_written(
    tmp_path, output, options, expected_message
):
    with pytest.raises(DormantError, match=expected_message):
        build_corpus([tmp_path], output, **options)
    assert not output.exists()


def test_version_1_corpus_opens_and_newer_or_damaged_catalogues_are_rejected(tmp_path, output):
    shutil.copytree(STORED_FORMATS / "corpus-1", output)
    assert is_corpus(output) and not is_corpus(tmp_path)
    assert dict(read_corpus(output))["role"]["defective"].to_list() == [True, False, False, False]
    build_corpus([create_role_repository(tmp_path / "new")], output, filter=False)
    assert list(dict(read_corpus(output))) == ["new", "role"]
    query_catalogue(output, f"PRAGMA user_version = {catalogue.FORMAT_VERSION + 1}")
    with pytest.raises(DormantError, match="Upgrade Dormant"):
        dict(read_corpus(output))
    (output / "catalogue.sqlite").write_text("not a database, " * 20)
    with pytest.raises(DormantError, match="move it away"):
        build_corpus([tmp_path / "new"], output)


def test_rerun_mines_again_if_the_tracker_has_a_new_bug(tmp_path, output, serve):
    issues, repo = [servers.make_jira_issue(1)], create_role_repository(tmp_path / "a")
    tracker_url = f"{serve(servers.make_jira_app(issues, cloud=False)).url}/browse/ABC"

    def list_updated_names():
        return list(build_corpus([repo], output, filter=False, bugs=tracker_url).updated)

    assert list_updated_names() == ["a"]
    assert list_updated_names() == []
    issues.append(servers.make_jira_issue(2) | {"updated": "9999"})
    assert list_updated_names() == ["a"]
