"""When `affected` reports a branch with the faulty code as uncertain."""

import pytest

import dormant
from dormant.analysis.affected.uncertainty import MAX_HUNK_COUNT
from tests.analysis.affected.helpers import find_only_bug, get_statuses_by_name
from tests.repos import generate_python_source

FIX_EDIT = ("a.py", "compute('a', 3)", "check('a', 3)")


@pytest.fixture
def project(repo):
    """A repository with one commit, at which the branches main, 1.x and 2.x point."""
    repo.commit("Start", {"a.py": generate_python_source("a"), "b.py": generate_python_source("b")})
    for name in "1.x", "2.x":
        repo.git("branch", name)
    return repo


def find_branch_statuses(repo, fix_id=None):
    return get_statuses_by_name(find_only_bug(repo, fix_id).branches)


@pytest.mark.parametrize(
    ("message", "expected_status"),
    [
        ("Remove leftover references", "uncertain"),
        ("ansible-lint: Fix spacing", "uncertain"),
        ("Deprecate the scrubber", "uncertain"),
        ("Fix crash when a deprecated option is set", "affected"),
        ("Remove the lock file on exit", "affected"),
    ],
)
def test_maintenance_is_uncertain_unless_the_user_names_it(project, message, expected_status):
    fix_id = project.edit(f"{message}\n\nCloses-Bug: #12", *FIX_EDIT)
    assert find_branch_statuses(project)["1.x"] == expected_status
    assert find_branch_statuses(project, fix_id)["1.x"] == "affected"


@pytest.mark.parametrize(
    ("hunk_count", "expected_status"),
    [(MAX_HUNK_COUNT, "affected"), (MAX_HUNK_COUNT + 1, "uncertain")],
)
def test_commit_with_many_hunks_is_uncertain(repo, hunk_count, expected_status):
    source = "".join(
        f"def read_{index}():\n    return query({index})\n" for index in range(hunk_count)
    )
    repo.commit("Start", {"a.py": source})
    repo.git("branch", "1.x")
    repo.commit("Use sessions\n\nCloses-Bug: #12", {"a.py": source.replace("query", "select")})
    assert find_branch_statuses(repo)["1.x"] == expected_status


@pytest.mark.parametrize(
    ("body", "expected_status"),
    [
        ("This is a side-effect of #7.", "uncertain"),
        ("A regression from https://example.com/acme/shop/pull/7", "uncertain"),
        ("#7 introduced this.", "uncertain"),
        ("See #7.", "affected"),
        ("Caused by other/project#7.", "affected"),
        ("Caused by #70.", "affected"),
    ],
)
def test_branch_without_the_stated_cause_is_uncertain(project, body, expected_status):
    cause_id = project.edit("Change the default (#7)", "b.py", "compute('b', 3)", "bind('b', 3)")
    fix_id = project.edit(f"Fix crash (#9)\n\n{body}", *FIX_EDIT)
    project.switch("2.x")
    project.git("cherry-pick", cause_id)
    project.switch("main")
    assert find_branch_statuses(project, fix_id) == {
        "1.x": expected_status,
        "2.x": "affected",
        "main": "fixed",
    }


def test_fix_below_the_minimum_confidence_is_uncertain(project, monkeypatch):
    project.edit("Fix crash", *FIX_EDIT)
    assert find_branch_statuses(project)["1.x"] == "affected"
    [fix] = dormant.fixes(project)
    monkeypatch.setattr(
        "dormant.analysis.affected.uncertainty.MIN_FIX_CONFIDENCE", fix.confidence + 0.01
    )
    assert find_branch_statuses(project)["1.x"] == "uncertain"


def test_stable_only_fix_is_uncertain_for_newer_branches(project):
    project.switch("2.x")
    fix_id = project.edit("Fix crash", *FIX_EDIT)
    project.switch("main")
    assert find_branch_statuses(project) == {"1.x": "affected", "2.x": "fixed", "main": "uncertain"}
    assert find_branch_statuses(project, fix_id)["main"] == "affected"


def test_uncertain_fix_is_listed_but_not_counted_as_missing(project, cli):
    project.edit("Remove unused call\n\nCloses-Bug: #12", *FIX_EDIT)
    output = cli("affected", "--repo", project).stdout
    assert "uncertain" in output.splitlines()[0]
    assert "Remove unused call" in output
    assert "No fix is missing" in output
    assert "For 1 other fix" in output
