"""In a merged fix branch, cleanups and follow-ups do not count as fixes."""

import pytest

import dormant
from tests.labels.helpers import (
    commit_line_change,
    commit_modules,
    get_defective_releases,
    load_ledger,
    write_tracker_export,
)

CLEANUP_SUBJECTS = [
    "style cleanup",
    "Factor out the parser function",
    "Extract a helper",
    "Rename n to item_count",
    "Simplify the loop",
    "Address review comments",
    "Apply suggestions from code review",
    "Changes as requested",
    "Use a set, per review",
    "Add a regression test",
    "Update the docs",
    "Remove unused code",
    "Run black",
    "nit",
    "Use f-strings in b",
    "Switch to a list comprehension",
    "Add logging",
]


def list_fix_commits(repo, **settings):
    return [fix.commit for fix in dormant.fixes(repo, **settings)]


def merge_topic(repo, message="Fixes #1"):
    repo.switch("main")
    repo.merge("topic", message)


@pytest.mark.parametrize("has_tracker", [False, True])
def test_cleanups_in_fix_branch_are_not_fixes(repo, has_tracker):
    commit_modules(repo, "a", "b")
    repo.branch("topic")
    fix_commit = commit_line_change(repo, "Round the total", "a")
    for subject in CLEANUP_SUBJECTS:
        commit_line_change(repo, subject, "b")
    merge_topic(repo)
    settings = {"bugs": write_tracker_export(repo, "#1", columns="key")} if has_tracker else {}
    assert list_fix_commits(repo, **settings) == [fix_commit]


def test_commit_that_rewrites_line_of_earlier_style_commit_is_fix(repo):
    commit_modules(repo, "a")
    repo.branch("topic")
    commit_line_change(repo, "Use f-strings", "a")
    fix_commit = repo.edit("Subtract one from the index", "a.py", "changed(", "rounded(")
    merge_topic(repo)
    assert list_fix_commits(repo) == [fix_commit]


@pytest.mark.parametrize(
    ("subject", "is_fix"),
    [
        ("Fixed-width columns for the table", False),
        ("Support fixed point numbers", False),
        ("Fixed width of the table", True),
        ("Fix crash in fixed-width columns", True),
    ],
)
def test_fixed_as_adjective_does_not_mark_fix(repo, subject, is_fix):
    commit_modules(repo, "a")
    commit_line_change(repo, subject, "a")
    assert bool(list_fix_commits(repo)) == is_fix


def test_only_code_change_in_fix_branch_is_fix_regardless_of_subject(repo):
    commit_modules(repo, "a")
    repo.branch("topic")
    fix_commit = commit_line_change(repo, "Simplify the total", "a")
    repo.commit("More", {"tests/test_a.py": "assert total()\n"})
    merge_topic(repo)
    assert list_fix_commits(repo) == [fix_commit]


def test_commit_that_only_revises_fix_is_not_fix(repo):
    first_commit = commit_modules(repo, "a", "b")
    repo.tag("v1")
    repo.branch("topic")
    fix_commit = commit_line_change(repo, "Round the total", "a", 3)
    repo.edit("Tidy up", "a.py", "a_0 =", "limit = 1\na_0 =")
    repo.edit("wip", "a.py", "changed(", "rounded(")
    second_fix_commit = commit_line_change(repo, "Round the tax", "b")
    merge_topic(repo)
    assert list_fix_commits(repo) == [fix_commit, second_fix_commit]
    assert get_defective_releases(repo) == {"a.py": "v1", "b.py": "v1"}
    assert {
        origin.id for defect in load_ledger(repo).load_defects() for origin in defect.origins
    } == {first_commit}


def test_later_commit_of_fix_branch_does_not_blame_earlier_commit(repo):
    first_commit = commit_modules(repo, "a")
    repo.advance_clock(300)
    repo.branch("topic")
    commit_line_change(repo, "Round the total", "a", 3)
    text = (repo.path / "a.py").read_text()
    repo.commit("Round more", {"a.py": text.replace("changed(", "f(").replace("a_0 =", "b_0 =")})
    merge_topic(repo)
    assert [
        [origin.id for origin in defect.origins] for defect in load_ledger(repo).load_defects()
    ] == [
        [first_commit],
        [first_commit],
    ]
