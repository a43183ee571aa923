"""The commands that rank a shallow clone, and those that refuse it."""

import json
import shutil
from dataclasses import replace

import pytest

import dormant
from dormant.analysis.context import get_analysis_context
from dormant.analysis.workspace import open_history
from dormant.common.errors import DormantError
from dormant.history import contents, diffing
from tests.git.remotes import check_out_pull_request, clone_repository, run_suggested_command
from tests.repos import Repo, generate_python_source


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A repository with two commits a year from 2015 to 2022, and a detached HEAD after them."""
    repo = Repo(tmp_path_factory.mktemp("shallow") / "origin")
    for index in range(16):
        name = "abc"[index % 3]
        files = {
            f"{name}.py": generate_python_source(name, 8 + index).replace("0)", f"{index}, 0)")
        }
        repo.commit("Fix a crash" if index % 2 else "Extend", files, days=180)
        if index == 2:
            repo.tag("v1.0")
    repo.git("checkout", "--detach")
    repo.commit("Change in a pull request", {"d.py": generate_python_source("d")})
    return repo


def test_suggested_command_fetches_the_whole_history(origin, tmp_path, caplog):
    clone_path = check_out_pull_request(origin, tmp_path / "origin", origin.head, depth=1)
    summary = dormant.plan(clone_path).summary
    assert summary.history_start == summary.date
    assert "with a history of only 1 commit" in caplog.text

    assert run_suggested_command(clone_path, summary.notes[0]) == "git fetch --unshallow origin"
    assert dormant.plan(clone_path) == dormant.plan(origin)


def test_commits_before_the_boundary_are_not_read_through_a_merged_branch(repo, tmp_path):
    repo.commit("Start", {f"{name}.py": generate_python_source(name) for name in "ab"})
    repo.edit("fix: an old crash", "a.py", "a_0 =", "a_zero =")
    repo.git("branch", "topic")
    for index in range(1, 6):
        repo.edit("Rename a value", "a.py", f"a_{index} =", f"a{index} =", days=100)
    repo.switch("topic")
    repo.edit("fix: a new crash", "b.py", "b_0 =", "b_zero =")
    repo.switch("main")
    repo.merge("topic")
    clone_path = clone_repository(repo, tmp_path / "clone", "--depth=4")
    assert dormant.explain("a.py", clone_path).bugs == ()
    assert dormant.scan(clone_path).summary.fixes == 1


def test_training_repository_is_recognized_by_its_remote(origin, tmp_path):
    clone_path = clone_repository(origin, tmp_path / "clone", "--depth=1")
    origin.git("-C", clone_path, "remote", "set-url", "origin", "git@example.org:Team/shop.git")
    with open_history(clone_path, recent=True) as history:
        context = get_analysis_context(history)
        assert context.is_training_repository({"team/shop": origin.head})
        assert not context.is_training_repository({"am/shop": origin.head})


def test_command_line_prints_the_command_on_one_line(origin, tmp_path, cli):
    clone_path = clone_repository(origin, tmp_path / "clone", "--depth=5", "--origin=gitlab")
    for arguments in ["scan"], ["review", "HEAD^!", "--format=codequality"]:
        process = cli(*arguments, cwd=clone_path, env={"COLUMNS": "60"})
        assert "`git fetch --unshallow gitlab`" in process.stdout + process.stderr
        assert "Warning" not in process.stderr
    assert json.loads(process.stdout) == []


def test_tools_of_the_server_give_the_command(origin, tmp_path, caplog):
    from dormant.mcp.checkouts import Checkouts
    from dormant.mcp.tools import Tools

    caplog.set_level("INFO", "dormant")  # The command line sets this level for the server.
    tools = Tools(Checkouts(clone_repository(origin, tmp_path / "clone", "--depth=5")))
    for reply in tools.plan(), tools.explain(["a.py"]), tools.review("HEAD^!"):
        assert "`git fetch --unshallow origin`" in reply


def test_commands_that_need_complete_labels_refuse(origin, tmp_path):
    clone_path = clone_repository(origin, tmp_path / "clone", "--depth=5", "--origin=gitlab")
    for run_command in (
        *(dormant.mine, dormant.evaluate, dormant.fixes, dormant.trend, dormant.dormancy),
        *(dormant.releases, lambda path: dormant.affected(repo=path)),
        lambda path: dormant.szz(path, ["HEAD"]),
        lambda path: dormant.report(path, tmp_path / "report.html"),
    ):
        with pytest.raises(DormantError, match="`git fetch --unshallow gitlab`") as error_info:
            run_command(clone_path)
        assert error_info.value.code == "incomplete-clone"


def test_project_follows_a_fetch_in_a_worktree_of_the_clone(origin, tmp_path):
    clone_path = clone_repository(origin, tmp_path / "clone", "--depth=2")
    origin.git("-C", clone_path, "worktree", "add", "--detach", tmp_path / "origin")
    with dormant.Project(tmp_path / "origin") as project:
        project.prepare()
        assert {
            passage.path for passage in project.plan(budget="100%", since="HEAD~1").passages
        } == {"d.py"}
        with pytest.raises(DormantError, match=r"--unshallow origin tag v1\.0") as error_info:
            project.plan(since="v1.0")
        run_suggested_command(tmp_path / "origin", error_info.value)
        assert project.plan(since="v1.0") == dormant.plan(origin, since="v1.0")


def test_settings_can_name_commits_and_tags_that_the_clone_lacks(origin, tmp_path, caplog):
    clone_path = clone_repository(origin, tmp_path / "clone", "--depth=5")
    old_id, older_id = origin.git("rev-parse", "HEAD~8", "HEAD~9").split()
    options = {
        "tags": "v*",
        "releases": "tags",
        "ignore_revs": older_id,
        "fixes": old_id,
        "not_fixes": older_id,
        "corrections": [{"kind": "no-fix", "fix": old_id}],
    }
    assert dormant.plan(clone_path, **options).passages
    assert dormant.explain("a.py", clone_path, **options).risk
    assert dormant.review("HEAD^!", clone_path, **options).risk
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_checkout_of_a_later_commit_reuses_the_cache_of_the_same_remote(
    origin, tmp_path, monkeypatch
):
    dormant.scan(clone_repository(origin, tmp_path / "first", "--depth=1", "--branch=main"))
    classified_paths, classify_contents = [], contents._classify_contents

    def record_paths(history, revisions):
        classified_paths.extend(revision.path for revision in revisions)
        return classify_contents(history, revisions)

    monkeypatch.setattr(contents, "_classify_contents", record_paths)
    dormant.scan(check_out_pull_request(origin, tmp_path / "second", origin.head, depth=1))
    assert classified_paths == ["d.py"]


def test_cache_is_shared_with_related_clones_without_changing_their_results(
    origin, tmp_path, cache_dir, monkeypatch
):
    def scan_clone(name, *options):
        scan = dormant.scan(clone_repository(origin, tmp_path / name / "origin", *options))
        return replace(scan, summary=replace(scan.summary, repository=""))

    shallow_scan = scan_clone("first", "--depth=5")
    complete_scan_after_shallow = scan_clone("second")
    shutil.rmtree(cache_dir)
    assert scan_clone("third") == complete_scan_after_shallow
    assert scan_clone("fourth", "--depth=5") == shallow_scan != complete_scan_after_shallow
    monkeypatch.setattr(diffing, "_diff_in_parallel", None)
    assert scan_clone("fifth", "--depth=5") == shallow_scan
