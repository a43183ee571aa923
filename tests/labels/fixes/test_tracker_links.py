"""Which commits are linked to a tracker's bugs, and when each link becomes known."""

import json
import logging

import pytest

from dormant.analysis.workspace import open_history
from dormant.api.fixes import fixes
from dormant.labels.fixes.search import search_fixes
from tests.labels.helpers import (
    commit_line_change,
    commit_modules,
    load_ledger,
    write_tracker_export,
)


def get_issues_by_subject(repo, bugs, **settings):
    return {fix.subject: fix.issues for fix in fixes(repo, bugs=bugs, **settings)}


def list_known_flags(fix, history):
    """Return whether `fix` is known to each release of `history`."""
    release_masks = history.get_release_masks_by_commit()
    return [fix.is_known_to(release, release_masks) for release in history.get_releases()]


def test_only_complete_issue_key_creates_link(repo):
    commit_modules(repo, "a")
    messages = ["ABC-1", "[abc-1]", "ABC-12", "XABC-1", "Merge pull request #1", "abc-1.0"]
    for message in [*messages, "Fix crash", 'Revert "ABC-1"']:
        commit_line_change(repo, message, "a")
    bugs = write_tracker_export(repo, "ABC-1", "ABC-2")
    assert get_issues_by_subject(repo, bugs) == {"ABC-1": ("ABC-1",), "[abc-1]": ("ABC-1",)}
    assert load_ledger(repo, bugs=bugs).statistics.link_rate == 0.5
    assert get_issues_by_subject(repo, bugs, keywords=True)["Fix crash"] == ()


def test_number_links_only_in_subject_or_after_closing_keyword(repo):
    commit_modules(repo, "a")
    for message in ["a #1", "b\n\nCloses #1", "c\n\nLike #1", "d, see #1", "e x/y#1", "f #12"]:
        commit_line_change(repo, message, "a")
    commit_line_change(repo, "Merge pull request #1", "a")
    assert list(get_issues_by_subject(repo, write_tracker_export(repo, "#1", columns="key"))) == [
        "a #1",
        "b",
    ]


@pytest.mark.parametrize(
    "subject",
    [
        "Add dark mode (#12)",
        "Add dark mode (#12) (#40)",
        "Add dark mode (#12) [skip ci]",
        "Pull request #12: Add dark mode",
        "Backport PR #12: Add dark mode",
        "Merge #12: Add dark mode",
        "Auto merge of #12 - ada:dark",
        "[PR #12/0a1b2c backport][stable-1] Add dark mode",
    ],
)
def test_pull_request_number_does_not_link_to_external_tracker(repo, subject):
    commit_modules(repo, "a")
    commit_line_change(repo, "Round the total, fixes #12", "a")
    commit_line_change(repo, subject, "a")
    columns = "id,created,closed,url"
    bugs = write_tracker_export(
        repo, "12,2015-01-01,2015-02-01,https://example.org/issues/12", columns=columns
    )
    assert list(get_issues_by_subject(repo, bugs)) == ["Round the total, fixes #12"]


@pytest.mark.parametrize("subject", ["Round the total (refs #12)", "Bug 12 - Round the total"])
def test_redmine_and_bugzilla_references_create_links(repo, subject):
    commit_modules(repo, "a")
    commit_line_change(repo, subject, "a")
    bugs = write_tracker_export(repo, "12,Bug", columns="#,Tracker")
    assert list(get_issues_by_subject(repo, bugs)) == [subject]


def test_number_suffix_links_to_forge_issue(repo):
    commit_modules(repo, "a")
    commit_line_change(repo, "Round the total (#12)", "a")
    bugs = write_tracker_export(
        repo, "12,https://example.org/shop/app/issues/12", columns="number,url"
    )
    assert list(get_issues_by_subject(repo, bugs)) == ["Round the total (#12)"]


@pytest.mark.parametrize(("year", "expected_count"), [(2015, 3), (2012, 0)])
def test_number_suffixes_link_after_enough_match_bug_dates(repo, year, expected_count):
    commit_modules(repo, "a")
    for number in range(1, 8):
        commit_line_change(repo, f"Edit (#{number}).", "a")
    rows = (f"{number},{year}-01-01,{year}-02-01" for number in range(1, 8))
    bugs = write_tracker_export(repo, *rows, columns="id,created,closed")
    assert len(get_issues_by_subject(repo, bugs)) == expected_count


def test_snoring_preset_links_only_first_named_bug(repo):
    repo.commit("Start", {"A.java": "int a = 1;\n"})
    repo.edit("ABC-9 ABC-2 ABC-1", "A.java", "1", "2")
    bugs = write_tracker_export(repo, "ABC-1", "ABC-2")
    assert list(get_issues_by_subject(repo, bugs).values()) == [("ABC-2", "ABC-1")]
    assert list(get_issues_by_subject(repo, bugs, preset="snoring").values()) == [("ABC-2",)]


def test_merged_squashed_and_rebased_pull_requests_are_linked(repo):
    commit_modules(repo, "a")
    repo.branch("topic")
    commit_line_change(repo, "merged", "a")
    repo.switch("main")
    merge = repo.merge("topic")
    commit_line_change(repo, "unrelated", "a")
    squash = commit_line_change(repo, "squashed", "a")
    commit_line_change(repo, "rebased 1", "a", 1)
    rebase = commit_line_change(repo, "rebased 2", "a", 2, days=0)
    commit_line_change(repo, "by number (#44)", "a")
    bugs = [
        {"key": key, "commits": [commit_id], "commit_counts": [[commit_id, 2]]}
        for key, commit_id in {"#1": merge, "#2": squash, "#3": rebase}.items()
    ] + [{"key": "#4", "pull_requests": [44]}]
    path = repo.path.parent / "bugs.json"
    path.write_text(json.dumps({"format": "dormant-bugs", "version": 1, "bugs": bugs}))
    assert get_issues_by_subject(repo, path) == {
        "merged": ("#1",),
        "squashed": ("#2",),
        "rebased 1": ("#3",),
        "rebased 2": ("#3",),
        "by number (#44)": ("#4",),
    }


def test_fix_without_selected_files_is_linked_but_has_no_defects(repo):
    repo.commit("Start", {"README.md": "a"})
    repo.commit("ABC-1", {"README.md": "b"})
    ledger = load_ledger(repo, bugs=write_tracker_export(repo, "ABC-1"))
    assert ledger.statistics.link_rate == 1
    assert ledger.statistics.no_code_fix_count == 1
    assert ledger.load_defects() == []


def test_zero_link_rate_logs_warning(repo, caplog):
    commit_modules(repo, "a")
    assert fixes(repo, bugs=write_tracker_export(repo, "ABC-1")) == []
    [warning] = [record.message for record in caplog.records if record.levelno == logging.WARNING]
    assert "NO BUG IS LINKED" in warning


def test_fix_becomes_known_when_its_bug_is_resolved(repo):
    commit_modules(repo, "a")
    commit_line_change(repo, "ABC-1", "a")
    repo.tag("v1")
    commit_line_change(repo, "Edit", "a", days=60)
    repo.tag("v2")
    bugs = write_tracker_export(repo, "ABC-1,2015-01-02T00:00:00Z,2015-02-01T00:00:00Z")
    assert get_issues_by_subject(repo, bugs, rev="v1") == {}
    with open_history(repo, {"rev": "v2", "bugs": bugs, "releases": "tags"}) as history:
        [fix] = search_fixes(history).fixes
        assert (fix.reported_at, fix.known_at) == (1420156800, 1422748800)
        assert list_known_flags(fix, history) == [False, True]


def test_fix_is_unknown_to_release_without_its_merge(repo):
    commit_modules(repo, "a")
    repo.branch("topic")
    commit_line_change(repo, "Edit", "a")
    repo.tag("v1")
    repo.switch("main")
    repo.merge("topic", "Fixes #1", days=0)
    repo.tag("v2")
    with open_history(repo, {"releases": "tags"}) as history:
        [fix] = search_fixes(history).fixes
        assert list_known_flags(fix, history) == [False, True]
