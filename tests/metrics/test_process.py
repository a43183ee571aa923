"""The process metrics, and the release windows over which they are computed."""

import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.api.mine import mine
from dormant.metrics.catalogue import list_metric_ids
from dormant.metrics.process import (
    PROCESS_FAMILIES,
    DiffSize,
    ProcessInputs,
    WindowRevision,
    WindowSummary,
)
from tests.repos import generate_python_source

BOB = ("Bob", "bob@example.org")
BOT = ("renovate[bot]", "bot@example.org")
PROCESS_METRIC_IDS = list_metric_ids(["process", "snoring"])


def mine_row(repo, release, path, **settings):
    table = mine(repo, releases="tags", **settings)
    return table.filter(release=release, path=path).row(0, named=True)


def get_values(values, metric_ids):
    """Return the value of each of the space-separated `metric_ids`."""
    return [values[metric_id] for metric_id in metric_ids.split()]


@pytest.fixture
def released_repo(repo):
    """Return a repository with one release, v1.0, in which a.py and b.py have 20 lines."""
    repo.commit(
        "Start", {"a.py": generate_python_source("a", 20), "b.py": generate_python_source("b", 20)}
    )
    repo.tag("v1.0")
    return repo


def test_window_metrics_equal_values_calculated_from_the_definitions(released_repo):
    repo = released_repo
    extended_source = generate_python_source("a", 20) + generate_python_source("more", 58)
    repo.commit("Grow", {"a.py": extended_source, "x.md": "x", "y.md": "y"}, days=2)
    fixed_source = extended_source.replace("a_3 = ", "a_3 = 1 + ").replace(
        "a_9 = compute('a', 9)\n", ""
    )
    repo.commit("Fix a crash", {"a.py": fixed_source}, days=4, author=BOB)
    repo.commit("Notes", {f"{index}.md": "n" for index in range(5)}, days=4)
    repo.tag("v1.1")
    actual_values = mine_row(repo, "v1.1", "a.py")
    assert {
        metric_id: actual_values[metric_id] for metric_id in PROCESS_METRIC_IDS
    } == pytest.approx(
        {
            "commits_count": 2,
            "fixes_count": 1,
            "contributors_count": 2,
            "minor_contributors_count": 1,
            "highest_contributor_experience": 100 * 58 / 61,
            "additions": 59,
            "additions_max": 58,
            "additions_avg": 29.5,
            "deletions": 2,
            "deletions_max": 2,
            "deletions_avg": 1,
            "code_churn_count": 57,
            "code_churn_max": 58,
            "code_churn_avg": 28.5,
            "lines_touched": 61,
            "hunks_median": 1.5,
            "change_set_max": 5,
            "change_set_avg": 3,
            "file_change_set_size": 4,
            "file_change_set_max": 3,
            "file_change_set_avg": 2,
            "age": 10,
            "weighted_age": (8 * 58 + 4 * 3) / 61,
        }
    )
    unchanged_values = mine_row(repo, "v1.1", "b.py")
    assert {metric_id for metric_id in PROCESS_METRIC_IDS if unchanged_values[metric_id] != 0} == {
        "change_set_max",
        "change_set_avg",
        "age",
    }


def test_first_window_covers_whole_history(repo):
    repo.commit("Start", {"a.py": generate_python_source("a", 5)})
    repo.edit("Change", "a.py", "a_1", "b_1", days=3)
    repo.tag("v1.0")
    assert get_values(mine_row(repo, "v1.0", "a.py"), "commits_count additions deletions age") == [
        2,
        6,
        1,
        3,
    ]


def test_merge_adds_no_churn_and_its_message_marks_branch_as_fix(released_repo):
    repo = released_repo
    repo.branch("topic")
    repo.edit("Change b", "b.py", "b_1 =", "c_1 =")
    repo.switch("main")
    repo.edit("Change a", "a.py", "a_1 =", "c_1 =")
    repo.merge("topic", "Fix the crash, fixes #1")
    repo.tag("v1.1")
    metric_ids = "commits_count lines_touched fixes_count change_set_avg"
    assert get_values(mine_row(repo, "v1.1", "b.py"), metric_ids) == [1, 2, 1, 1]
    assert get_values(mine_row(repo, "v1.1", "a.py"), metric_ids) == [1, 2, 0, 1]


def test_renamed_file_keeps_history_and_new_file_at_old_path_has_none(released_repo):
    repo = released_repo
    repo.edit("Change", "a.py", "a_1 =", "c_1 =")
    repo.rename("a.py", "c.py")
    repo.commit("Another", {"a.py": generate_python_source("new", 3)})
    repo.tag("v1.1")
    metric_ids = "commits_count additions deletions change_set_max delta_lines_code"
    renamed_values, new_values = (
        mine_row(repo, "v1.1", path, metrics="all") for path in ("c.py", "a.py")
    )
    assert get_values(renamed_values, metric_ids) == [1, 1, 1, 1, 0]
    assert get_values(new_values, metric_ids) == [1, 3, 0, 1, None]
    assert (
        renamed_values["file_id"]
        == mine_row(repo, "v1.0", "a.py")["file_id"]
        != new_values["file_id"]
    )


def test_windows_and_deltas_follow_branches(released_repo):
    repo = released_repo
    repo.git("branch", "old")
    releases = [
        ("old", "v1.0.1", 21),
        ("main", "v2.0", 30),
        ("old", "v1.0.2", 23),
        ("main", "v2.1", 35),
    ]
    for branch, name, line_count in releases:
        repo.switch(branch)
        repo.commit("Grow", {"a.py": generate_python_source("a", line_count)})
        repo.tag(name)
    table = mine(repo, releases="tags", metrics="all").filter(path="a.py")
    assert table.select("release", "additions", "delta_lines_code", "age").rows()[-2:] == [
        ("v1.0.2", 2, 2, 2),
        ("v2.1", 5, 5, 2),
    ]


def test_bot_commit_adds_churn_but_no_contributor(released_repo):
    repo = released_repo
    repo.commit(
        "Bump",
        {"a.py": generate_python_source("a", 90), "b.py": generate_python_source("b", 21)},
        author=BOT,
    )
    repo.edit("Change", "a.py", "a_1 =", "c_1 =")
    repo.tag("v1.1")
    metric_ids = (
        "additions contributors_count minor_contributors_count highest_contributor_experience"
    )
    assert get_values(mine_row(repo, "v1.1", "a.py"), metric_ids) == [71, 1, 0, 100]
    assert get_values(mine_row(repo, "v1.1", "b.py"), metric_ids) == [1, 0, 0, 0]


def test_mailmap_aliases_count_as_one_contributor(released_repo):
    repo = released_repo
    repo.edit("Change", "a.py", "a_1 =", "c_1 =", author=BOB)
    repo.edit("Change", "a.py", "a_2 =", "c_2 =", author=("Robert", "r@example.org"))
    repo.commit("Names", {".mailmap": "Bob <bob@example.org> <r@example.org>\n"})
    repo.tag("v1.1")
    assert mine_row(repo, "v1.1", "a.py")["contributors_count"] == 1


def test_copies_of_fix_in_one_window_count_once(released_repo):
    repo = released_repo
    repo.branch("topic")
    fix = repo.edit("Fix a crash", "a.py", "a_1 =", "c_1 =")
    repo.switch("main")
    repo.advance_clock(1)
    repo.git("cherry-pick", fix)
    repo.merge("topic")
    repo.tag("v1.1")
    assert get_values(mine_row(repo, "v1.1", "a.py"), "commits_count fixes_count") == [2, 1]


def test_line_metrics_are_missing_if_blob_is_missing(released_repo, caplog):
    repo = released_repo
    lost_commit = repo.edit("Change", "a.py", "a_1 =", "c_1 =")
    repo.tag("v1.1")
    repo.edit("Change", "a.py", "a_2 =", "c_2 =")
    repo.tag("v1.2")
    blob = repo.git("rev-parse", f"{lost_commit}:a.py")
    (repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    table = mine(repo, releases="tags", metrics="all").filter(path="a.py")
    assert table["release"].to_list() == ["v1.0", "v1.2"]
    metric_ids = "commits_count contributors_count additions weighted_age delta_lines_code"
    assert get_values(table.row(1, named=True), metric_ids) == [1, 1, None, None, None]
    assert "1 file: absent from this clone" in caplog.text


COUNTS = st.integers(0, 50)
REVISIONS = st.builds(
    WindowRevision,
    st.none() | st.integers(0, 3),
    st.floats(0, 400),
    st.integers(1, 9),
    st.none() | COUNTS,
    st.builds(DiffSize, COUNTS, COUNTS, COUNTS),
)


@given(st.lists(REVISIONS, min_size=1, max_size=8))
def test_process_metrics_are_mutually_consistent(revisions):
    inputs = ProcessInputs(WindowSummary(1, 1, 1), revisions)
    values = {
        metric_id: value
        for family in PROCESS_FAMILIES
        for metric_id, value in family.compute_values(inputs).items()
    }
    assert values["code_churn_count"] == values["additions"] - values["deletions"]
    assert values["lines_touched"] == values["additions"] + values["deletions"]
    assert values["code_churn_avg"] <= values["code_churn_max"] <= values["additions_max"]
    assert values["hunks_median"] == statistics.median(
        revision.diff_size.hunk_count for revision in revisions
    )
    assert values["minor_contributors_count"] < max(values["contributors_count"], 1)
    assert 0 <= values["weighted_age"] <= max(revision.age_days for revision in revisions) + 1e-9
