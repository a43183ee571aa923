"""Which branches `affected` selects, and how it names and orders them."""

import pytest

from dormant.analysis.affected.branches import is_maintenance_name, is_newer_series
from tests.analysis.affected.helpers import (
    FAULTY_JAVASCRIPT,
    JAVASCRIPT_FIX,
    find_only_bug,
    get_statuses_by_name,
)


@pytest.fixture
def project(repo):
    """A repository whose refs `v1.0` and `backport` are the branch 1.x before and after a fix."""
    repo.commit("Start", {"index.js": FAULTY_JAVASCRIPT})
    repo.tag("v1.0")
    repo.fix_id = repo.edit("Fix off-by-one index", "index.js", *JAVASCRIPT_FIX)
    repo.branch("backport", "v1.0")
    repo.advance_clock(1)
    repo.git("cherry-pick", "-x", repo.fix_id)
    repo.switch("main")
    return repo


@pytest.mark.parametrize(
    ("targets_by_remote", "pattern", "expected"),
    [
        ({"origin": "v1.0", "fork": "backport"}, None, {"1.x": "affected"}),
        ({"origin": "v1.0", "origin/ada": "backport"}, None, {"1.x": "affected"}),
        ({"origin": "backport", "fork": "v1.0"}, "1.*", {"1.x": "fixed"}),
        ({"origin": "v1.0", "fork": "backport"}, "fork/*", {"fork/1.x": "fixed"}),
        ({"origin": "v1.0", "fork": "backport"}, "origin/1.x", {"1.x": "affected"}),
        (
            {"origin": "v1.0", "upstream": "backport"},
            None,
            {"1.x": "affected", "upstream/1.x": "fixed"},
        ),
        ({"github": "v1.0"}, None, {"1.x": "affected"}),
        ({"origin": "backport", "": "v1.0"}, None, {"1.x": "fixed"}),
        ({"origin": "v1.0", "": "backport"}, None, {"1.x": "fixed", "origin/1.x": "affected"}),
    ],
)
def test_branches_with_one_name_in_several_remotes_are_distinguished(
    project, targets_by_remote, pattern, expected
):
    # Each remote gets a branch 1.x at its target. The remote "" stands for the local branch.
    for remote, target in targets_by_remote.items():
        if remote:
            project.git("config", f"remote.{remote}.url", "../unused")
        namespace = f"remotes/{remote}" if remote else "heads"
        project.git("update-ref", f"refs/{namespace}/1.x", target)
    bug = find_only_bug(project, project.fix_id, branch=pattern)
    other_branches = [branch for branch in bug.branches if branch.name != "main"]
    assert get_statuses_by_name(other_branches) == expected


@pytest.mark.parametrize(
    "branch_name",
    [
        "main",
        "stable",
        "stable-6.0",
        "stable/2025.1",
        "7.4.x",
        "v2",
        "branch-3.4",
        "release/1.2",
        "REL_16_STABLE",
        "maint",
    ],
)
def test_maintenance_branch_name_is_recognized(branch_name):
    assert is_maintenance_name(branch_name)


@pytest.mark.parametrize(
    "branch_name",
    [
        "topic",
        "fix-123",
        "dependabot/npm/x-1.2.3",
        "backport-9-to-7.4.x",
        "release-notes",
        "asf-site",
        "plan-branch",
        "new-version",
        "python-support",
        "prepare-release",
        "2025-08-21-14-48-18",
    ],
)
def test_topic_branch_name_is_not_a_maintenance_name(branch_name):
    assert not is_maintenance_name(branch_name)


@pytest.mark.parametrize(
    ("branch_name", "other_name", "expected"),
    [
        ("main", "stable/zed", True),
        ("1.10.x", "1.9.x", True),
        ("stable/2025.1", "stable/2025.2", False),
        ("2.1.x", "2.x", False),
        ("2.x", "stable", False),
        ("2.x", "main", False),
        ("upstream/main", "main", False),
    ],
)
def test_newer_series_is_determined_from_branch_names(branch_name, other_name, expected):
    assert is_newer_series(branch_name, other_name) == expected
