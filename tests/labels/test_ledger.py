"""Which releases the ledger marks as defective, across branches, backports and trackers."""

import pytest

import dormant
from dormant.history.ancestry_index import AncestryIndex
from tests.labels.helpers import (
    commit_line_change,
    commit_modules,
    get_defective_releases,
    load_ledger,
    write_tracker_export,
)


def test_labels_match_tables_1_to_3_of_snoring_paper(repo):
    def commit_field_change(message, path, line):
        lines = (repo.path / path).read_text().split("\n")
        lines[line] = f"int f{line} = {repo.now:%j};"
        repo.commit(message, {path: "\n".join(lines)})

    fields = "".join(f"int f{index};\n" for index in range(6))
    repo.commit("Start", {f"C{index}.java": fields for index in (1, 2, 3)})
    # Each step is (message, class number, line). "I" introduces a bug, and an issue key fixes one.
    events = {
        "r1": [("I", 1, 0), ("ABC-1", 1, 0), ("I", 2, 0), ("I", 3, 0), ("I", 3, 4)],
        "r2": [("I", 1, 4), ("ABC-2", 3, 0)],
        "r3": [("ABC-3", 1, 4), ("ABC-4", 2, 0), ("ABC-5", 3, 4)],
    }
    for release, steps in events.items():
        for message, class_number, line in steps:
            commit_field_change(message, f"C{class_number}.java", line)
        repo.tag(release)
    bugs = write_tracker_export(repo, *(f"ABC-{index}" for index in range(1, 6)))
    labels_at_r2, labels_at_r3 = (
        get_defective_releases(repo, rev, preset="snoring", bugs=bugs) for rev in ("r2", "r3")
    )
    assert labels_at_r2 == {"C3.java": "r1"}
    assert labels_at_r3 == {"C1.java": "r2", "C2.java": "r1 r2", "C3.java": "r1 r2"}
    snoring_paths = [
        path for path in labels_at_r3 if "r1" in labels_at_r3[path] and path not in labels_at_r2
    ]
    assert snoring_paths == ["C2.java"]


@pytest.mark.parametrize(
    ("fixes_by_origin", "expected"),
    [({1: 4, 8: 10}, "v1 v2 v3 v8 v9"), ({4: 6, 5: 8}, "v4 v5 v6 v7")],
    ids=["3a", "3b"],
)
def test_labels_match_figure_3_of_iac_paper(repo, fixes_by_origin, expected):
    """Commit n changes line n, unless it is a fix, which changes the line of its origin."""
    values_by_line = dict.fromkeys(range(11), 0)

    def commit_values(message):
        text = "".join(f"v{line}: {value}\n" for line, value in values_by_line.items())
        repo.commit(message, {"tasks/main.yml": text})

    commit_values("Start")
    origins_by_fix = {fix: origin for origin, fix in fixes_by_origin.items()}
    for number in range(1, 11):
        values_by_line[origins_by_fix.get(number, number)] = number
        commit_values("Fix" if number in origins_by_fix else "Edit")
        repo.tag(f"v{number}")
    assert get_defective_releases(repo, preset="iac") == {"tasks/main.yml": expected}


def test_fix_merge_labels_only_files_of_merged_commits(repo):
    commit_modules(repo, "a", "b")
    repo.tag("v1")
    repo.branch("topic")
    commit_line_change(repo, "Edit b", "b")
    repo.switch("main")
    commit_line_change(repo, "Edit a", "a")
    repo.tag("v2")
    repo.merge("topic", "Fixes #1")
    repo.tag("v3")
    assert get_defective_releases(repo) == {"b.py": "v1 v2"}


@pytest.mark.parametrize(
    ("message", "has_same_patch"),
    [
        ("Backport", True),
        ("Backport\n\n(cherry picked from commit {})", False),
        ("Backport\n\nFixes #7", False),
        ("Fix the crash on empty input", False),
    ],
)
def test_release_with_backported_fix_is_clean(repo, message, has_same_patch):
    commit_modules(repo, "a")
    repo.tag("v1.0")
    fix_commit = repo.edit("Fix the crash on empty input\n\nFixes #7", "a.py", " 0)", " 10)")
    repo.branch("stable", "v1.0")
    repo.edit(
        message.format(fix_commit), "a.py", " 0)", " 10)" if has_same_patch else " 0)\nmend()"
    )
    repo.tag("v1.0.1")
    repo.switch("main")
    repo.commit("Prepare")
    repo.tag("v1.1")
    assert get_defective_releases(repo) == {"a.py": "v1.0"}
    assert sum(not defect.is_repeat for defect in load_ledger(repo).load_defects()) == 1


@pytest.mark.parametrize("case", ["same date", "merged later", "only backport has fix message"])
def test_defect_cites_main_line_fix_instead_of_backport(repo, case):
    commit_modules(repo, "a", "b")
    repo.tag("v1.0")
    commit_line_change(repo, "Edit", "b")
    repo.branch("topic")
    fix_commit = repo.edit(
        "Edit" if "only backport" in case else "Fix the crash", "a.py", " 0)", " 10)"
    )
    repo.branch("stable", "v1.0")
    repo.edit("Fix the crash", "a.py", " 0)", " 10)", days=case != "same date")
    repo.tag("v1.0.1")
    repo.switch("main")
    if case == "merged later":
        repo.merge("topic")
    else:
        repo.git("merge", "--ff-only", "topic")
    commit_line_change(repo, "Edit", "b")
    assert [bug.fix.commit for bug in dormant.explain("a.py", repo).bugs] == [fix_commit]


def test_fixes_with_same_subject_need_linear_number_of_ancestry_queries(repo, monkeypatch):
    headers = [
        f"commit refs/heads/main\ncommitter A <> {10**9 + index * 9999} +0000\n"
        for index in range(300)
    ]
    message = "Fix the crash in the main application loop\n"
    stream = "".join(
        f"{header}data <<E\n{message}E\nM 644 inline a.py\ndata <<E\na = {index % 2}\nE\n"
        for index, header in enumerate(headers)
    )
    repo.git("fast-import", "--quiet", stdin=stream.encode())
    queries = []
    is_ancestor = AncestryIndex.is_ancestor
    monkeypatch.setattr(
        AncestryIndex, "is_ancestor", lambda *args: queries.append(1) or is_ancestor(*args)
    )
    assert len(load_ledger(repo).load_defects()) == 299
    assert len(queries) < 300 * 150  # Comparing all pairs would take over 300 * 600.


def test_release_with_backported_origin_is_defective(repo):
    commit_modules(repo, "a")
    repo.tag("v1.0")
    repo.edit("Edit", "a.py", " 0)", " 10)")
    repo.branch("stable", "v1.0")
    repo.edit("Backport", "a.py", " 0)", " 10)")
    repo.tag("v1.0.1")
    repo.switch("main")
    commit_line_change(repo, "Fix crash", "a")
    assert get_defective_releases(repo) == {"a.py": "v1.0.1"}


def test_addition_only_fix_is_labelled_and_counted(repo):
    commit_modules(repo, "a")
    repo.tag("v1")
    repo.edit("Fix crash", "a.py", "a_3", "check()\na_3")
    repo.tag("v2")
    assert get_defective_releases(repo) == {"a.py": "v1"}
    assert load_ledger(repo).statistics.addition_only_fix_count == 1


def test_release_after_reverted_fix_is_defective(repo):
    commit_modules(repo, "a")
    repo.tag("v1")
    repo.edit("ABC-1", "a.py", " 0)", " 10)")
    repo.edit('Revert "ABC-1"', "a.py", " 10)", " 0)")
    repo.tag("v2")
    repo.edit("ABC-1", "a.py", " 0)", " 10)")
    repo.tag("v3")
    assert get_defective_releases(repo, bugs=write_tracker_export(repo, "ABC-1,,,1")) == {
        "a.py": "v1 v2"
    }


@pytest.fixture
def branched_repo(repo):
    """Return a repository with 1.1.1 and then 1.0.1 on side branches, between 1.1.0 and 1.2.0."""
    commit_modules(repo, "a", "b")
    repo.tag("release-1.0.0")
    commit_line_change(repo, "Edit", "b")
    repo.tag("release-1.1.0")
    for series in ("1.1", "1.0"):
        repo.branch(series, f"release-{series}.0")
        commit_line_change(repo, "Edit", "b")
        repo.tag(f"release-{series}.1")
    repo.switch("main")
    commit_line_change(repo, "Edit", "a")
    repo.tag("release-1.2.0")
    commit_line_change(repo, "ABC-1", "a")
    repo.tag("release-1.3.0")
    return repo


def test_affected_versions_determine_releases_unless_unusable(branched_repo):
    def summarise_labels(versions, **settings):
        """Return the releases, the start of the evidence, and the unusable-version statistics."""
        bugs = write_tracker_export(branched_repo, f"ABC-1,,,{versions}")
        release_names = get_defective_releases(branched_repo, bugs=bugs, **settings)["a.py"]
        ledger = load_ledger(branched_repo, bugs=bugs, **settings)
        statistics = ledger.statistics
        return (
            release_names.replace("release-", ""),
            ledger.load_defects()[0].evidence[:3],
            statistics.unmatched_versions,
            statistics.inconsistent_bug_count,
        )

    assert summarise_labels("1.0") == ("1.0.0 1.1.0 1.1.1 1.0.1 1.2.0", "aff", (), 0)
    assert summarise_labels("1.2.0;1.1.0") == ("1.1.0 1.1.1 1.2.0", "aff", (), 0)
    assert summarise_labels("v1.1.1;1.3.0;9.9") == ("1.1.1 1.2.0", "aff", ("9.9",), 0)
    assert summarise_labels("1.3.0") == ("1.2.0", "szz", (), 1)
    assert summarise_labels("1.1.0-beta") == ("1.2.0", "szz", ("1.1.0-beta",), 0)
    assert summarise_labels("1.0.0", affected_versions=False) == ("1.2.0", "szz", (), 0)


def test_affected_versions_apply_only_from_resolution_date(branched_repo):
    commit_line_change(branched_repo, "Fix ABC-2", "a")
    bugs = write_tracker_export(branched_repo, "ABC-2,,2016-01-01T00:00:00Z,1.0.0")
    first_defect, later_defect = load_ledger(branched_repo, bugs=bugs, keywords=True).load_defects()
    assert (first_defect.known_at, first_defect.release_mask.bit_count()) == (
        branched_repo.now.timestamp(),
        1,
    )
    assert (
        later_defect.known_at,
        later_defect.release_mask.bit_count(),
        later_defect.is_repeat,
    ) == (1451606400, 6, True)


def test_proportion_uses_only_earlier_bugs(repo):
    commit_modules(repo, "a", "b", "c")
    for number in range(1, 6):
        commit_line_change(repo, "Edit", "b")
        commit_line_change(repo, "Edit", "c")
        repo.tag(f"v{number}")
    reported_at = (repo.now.replace(hour=13)).isoformat()
    commit_line_change(repo, "ABC-6", "b")
    for number in range(1, 6):
        commit_line_change(repo, f"ABC-{number}", "a", number)
    commit_line_change(repo, "ABC-7", "c")
    rows_with_versions = (f"ABC-{number},{reported_at},,3" for number in range(1, 6))
    bugs = write_tracker_export(
        repo, *rows_with_versions, f"ABC-6,{reported_at}", f"ABC-7,{reported_at}"
    )
    assert get_defective_releases(repo, bugs=bugs)["c.py"] == "v5"
    assert get_defective_releases(repo, bugs=bugs, proportion=True) == {
        "a.py": "v3 v4 v5",
        "b.py": "v5",
        "c.py": "v3 v4 v5",
    }


def test_cached_ledger_equals_cold_ledger_until_inputs_change(branched_repo):
    def format_ledger(bugs):
        ledger = load_ledger(branched_repo, bugs=bugs, keywords=True)
        return repr((ledger.fixes, ledger.load_defects(), ledger.statistics))

    bugs = write_tracker_export(branched_repo, "ABC-1,,,1.0.0")
    cold_ledger = format_ledger(bugs)
    assert format_ledger(bugs) == cold_ledger
    assert format_ledger(write_tracker_export(branched_repo, "ABC-1,,,1.1.0")) != cold_ledger
    branched_repo.git("tag", "-d", "release-1.0.1")
    assert format_ledger(write_tracker_export(branched_repo, "ABC-1,,,1.0.0")) != cold_ledger


def test_defect_id_is_stable_and_shared_with_backport(repo):
    commit_modules(repo, "a", "b")
    repo.tag("v1.0")
    fix_commit = commit_line_change(repo, "fix: the sum of an empty cart is wrong", "a")
    [first_defect] = load_ledger(repo).load_defects()
    commit_line_change(repo, "fix: another crash", "a", 4)
    repo.branch("stable", "v1.0")
    repo.advance_clock(1)
    repo.git("cherry-pick", "-x", fix_commit)
    repo.tag("v1.0.1")
    repo.switch("main")
    assert [defect.id == first_defect.id for defect in load_ledger(repo).load_defects()] == [
        True,
        False,
        True,
    ]


def test_cached_release_mask_supports_more_than_64_releases(repo):
    commit_modules(repo, "a")
    for number in range(70):
        repo.git("commit", "--allow-empty", "-m", "Release")
        repo.tag(f"v{number}")
    commit_line_change(repo, "fix: crash", "a")
    assert [load_ledger(repo).load_defects()[0].release_mask for _ in ("cold", "warm")] == [
        2**70 - 1
    ] * 2
