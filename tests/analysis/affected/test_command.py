"""The `affected` command: the ways to name a fix, the list of missing fixes, and the output."""

import csv
import io
import json

import pytest

import dormant
from tests.analysis.affected.helpers import find_only_bug, find_ref_statuses, get_statuses_by_name
from tests.labels.helpers import write_tracker_export
from tests.repos import generate_python_source


@pytest.fixture
def project(repo):
    """A repository with a bug since v1.1.0, and attributes with the ids of its origin and fixes.

    The branch 1.1.x lacks the fix, 1.2.x has a backport, and 1.3.x has deleted the faulty code.
    """
    repo.commit("Start", {"a.py": generate_python_source("a"), "b.py": generate_python_source("b")})
    repo.tag("v1.0.0")
    repo.git("branch", "1.0.x")
    repo.origin_id = repo.edit("Speed up", "a.py", "compute('a', 3)", "guess_quickly('a', 3)")
    for minor in 1, 2, 3:
        repo.commit("Extend", {"b.py": generate_python_source("b", 9 + minor)}, days=20)
        repo.tag(f"v1.{minor}.0")
        repo.git("branch", f"1.{minor}.x")
    repo.fix_id = repo.edit("Fix crash (#12)", "a.py", "guess_quickly('a', 3)", "check('a', 3)")
    repo.tag("v1.4.0")
    repo.switch("1.2.x")
    repo.advance_clock(1)
    repo.git("cherry-pick", repo.fix_id)
    repo.backport_id = repo.head
    repo.tag("v1.2.1")
    repo.switch("1.3.x")
    repo.edit("Slim down", "a.py", "a_3 = guess_quickly('a', 3)\n", "")
    repo.branch("topic", "1.1.x")
    repo.switch("main")
    return repo


def list_missing_fix_ids(repo, **options):
    return [bug.fix.commit for bug in dormant.affected(repo=repo, **options).bugs]


def test_each_release_and_branch_gets_a_status_with_evidence(project):
    result = dormant.affected(project.fix_id, project)
    [bug] = result.bugs
    assert [origin.commit for origin in bug.origins] == [project.origin_id]
    assert [(release.name, release.status) for release in bug.releases] == [
        ("v1.0.0", "not affected"),
        ("v1.1.0", "affected"),
        ("v1.2.0", "affected"),
        ("v1.2.1", "fixed"),
        ("v1.3.0", "affected"),
        ("v1.4.0", "fixed"),
    ]
    assert {branch.name: (branch.status, branch.evidence) for branch in bug.branches} == {
        "1.0.x": ("not affected", "does not hold the bug's origin"),
        "1.1.x": ("affected", f"has the faulty code in a.py, from {project.origin_id[:10]}"),
        "1.2.x": ("fixed", f"has its copy {project.backport_id[:10]}"),
        "1.3.x": ("not affected", "holds the origin, but its code differs there: check by hand"),
        "main": ("fixed", f"has the fix {project.fix_id[:10]}"),
    }
    assert result.headline == "The bug is in 3 releases and 1 branch."
    assert "such as topic" in result.notes[0]


def test_issue_number_or_backport_identifies_the_same_bug_as_the_fix(project):
    expected = dormant.affected(project.fix_id, project)
    assert dormant.affected("#12", project) == dormant.affected("12", project) == expected
    backport_statuses = get_statuses_by_name(find_only_bug(project, project.backport_id).branches)
    assert backport_statuses == get_statuses_by_name(expected.bugs[0].branches)


def test_issue_key_is_matched_case_insensitively_with_or_without_a_tracker(project):
    fix_id = project.edit("BUG-7: tidy", "b.py", "b_2 =", "b_two =")
    export_path = write_tracker_export(project, "BUG-7,2015-01-05,2030-01-01,")
    for options in {"bugs": export_path}, {}:
        bug = find_only_bug(project, "bug-7", **options)
        assert bug.fix.commit == fix_id
        assert get_statuses_by_name(bug.branches)["1.0.x"] == "affected"


def test_unmerged_commit_is_treated_as_a_fix_although_its_message_is_not_one(project):
    project.branch("mine")
    commit_id = project.edit("Rework", "b.py", "b_2 =", "b_two =")
    project.switch("main")
    bug = find_only_bug(project, commit_id)
    assert [branch.status for branch in bug.branches] == ["affected"] * 5


def test_missing_fixes_are_limited_by_branch_age_and_backports(project):
    bug = find_only_bug(project)
    assert bug.fix.commit == project.fix_id
    assert get_statuses_by_name(bug.branches)["1.1.x"] == "affected"
    assert find_ref_statuses(project, branch="top*") == {"topic": "affected"}
    project.commit("Much later", {"c.py": generate_python_source("c")}, days=100)
    assert not list_missing_fix_ids(project)
    assert list_missing_fix_ids(project, days=200)
    project.switch("1.1.x")
    project.git("cherry-pick", project.fix_id)
    project.switch("main")
    assert dormant.affected(repo=project, days=200).headline.startswith("No fix is missing")


def test_remote_tracking_branches_of_a_clone_are_reported(project, tmp_path):
    project.git("clone", "-q", str(project.path), str(tmp_path / "clone"))
    assert dormant.affected("12", tmp_path / "clone") == dormant.affected("12", project)


def test_running_affected_does_not_change_the_results_of_other_commands(project):
    expected = dormant.scan(project), dormant.releases(project)
    dormant.affected(repo=project)
    assert (dormant.scan(project), dormant.releases(project)) == expected


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"fix": "1"}, "no fix names it"),
        ({"fix": ""}, "no fix names it"),
        ({"fix": "--all"}, "no fix names it"),
        ({"fix": "v1.0.0"}, "no faulty code"),
        ({"branch": "2.*"}, "No branch matches"),
        ({"days": 0}, "1 or more"),
        ({"rev": "v1.0.0"}, "`rev=` is not supported"),
        ({"brnch": "1.*"}, "Did you mean 'branch'"),
    ],
)
def test_invalid_option_is_rejected(project, options, expected_message):
    with pytest.raises(dormant.DormantError, match=expected_message):
        dormant.affected(repo=project, **options)


def test_command_prints_table_json_and_csv(project, cli):
    table = cli("affected", "12", "--repo", project).stdout
    assert "v1.1.0 to v1.2.0  affected" in table
    assert "--branch" in table
    assert "1.1.x" in cli("affected", "--repo", project).stdout.splitlines()[1]
    [bug] = json.loads(cli("affected", "12", "--repo", project, "--format=json").stdout)["bugs"]
    csv_output = cli("affected", "12", "--format=csv", cwd=project).stdout
    csv_statuses = [row["status"] for row in csv.DictReader(io.StringIO(csv_output))]
    assert csv_statuses == [ref["status"] for ref in bug["releases"] + bug["branches"]]


def test_branch_that_copied_the_faulty_lines_without_the_origin_is_affected(project):
    project.branch("0.9.x", "v1.0.0")
    faulty_source = project.git("show", f"{project.origin_id}:a.py")
    project.commit("Take what we need from main", {"a.py": f"{faulty_source}\nlegacy = True\n"})
    project.switch("main")
    statuses = find_ref_statuses(project, project.fix_id)
    assert (statuses["0.9.x"], statuses["1.0.x"]) == ("affected", "not affected")


def test_refs_that_revert_the_fix_are_affected_and_the_revert_is_not_a_missing_fix(project):
    project.git("revert", "--no-edit", project.fix_id)
    project.tag("v1.5.0")
    project.switch("1.2.x")
    project.git("revert", "--no-edit", project.backport_id)
    backport_revert_id = project.head
    project.switch("main")
    bug = find_only_bug(project, project.fix_id)
    statuses = get_statuses_by_name(bug.releases + bug.branches)
    assert statuses["v1.5.0"] == statuses["main"] == statuses["1.2.x"] == "affected"
    assert statuses["v1.4.0"] == "fixed"
    assert "reverted the fix" in bug.releases[-1].evidence
    assert backport_revert_id not in list_missing_fix_ids(project)


def test_topic_branch_name_selects_the_fix_among_its_commits(project):
    project.branch("fix/b", "main")
    fix_id = project.edit("Fix a crash", "b.py", "'b', 1)", "'b', 1, safe=True)")
    project.commit("Describe", {"README.md": "More\n"})
    project.switch("main")
    bug = find_only_bug(project, "fix/b")
    assert bug.fix.commit == fix_id
    assert get_statuses_by_name(bug.releases)["v1.0.0"] == "affected"


def test_old_fix_on_a_branch_is_not_made_recent_by_a_later_commit_there(project):
    project.switch("1.2.x")
    old_fix_id = project.edit("Fix a crash", "b.py", "'b', 1)", "'b', 1, safe=True)")
    project.commit("Describe", {"README.md": "More\n"}, days=200)
    project.switch("main")
    assert old_fix_id not in list_missing_fix_ids(project, days=90)
    assert old_fix_id in list_missing_fix_ids(project, days=300)


def test_reverted_merge_is_reported_for_every_tag_and_for_a_selected_idle_branch(repo):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    repo.tag("v1.0")
    repo.git("branch", "1.x")
    repo.branch("topic")
    fix_id = repo.edit("Fix a crash", "a.py", "a_1 =", "a_one =", days=800)
    repo.switch("main")
    merge_id = repo.merge("topic")
    repo.tag("v1.1", "v2.0")
    repo.edit(f"Revert\n\nThis reverts commit {merge_id}, reversing", "a.py", "a_one =", "a_1 =")
    repo.tag("v2.1")
    assert list(find_ref_statuses(repo, fix_id, branch="1.x").items()) == [
        ("v1.0", "affected"),
        ("v1.1", "fixed"),
        ("v2.0", "fixed"),
        ("v2.1", "affected"),
        ("1.x", "affected"),
    ]
    idle_note = dormant.affected(repo=repo).notes[1]
    assert "without a commit in the last year were skipped: 1.x" in idle_note
