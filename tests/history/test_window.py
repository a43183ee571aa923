"""The window of recent history that rankings read, and its boundary commits."""

import shutil
from datetime import UTC, datetime

import pytest

import dormant
from dormant.analysis.context import get_analysis_context
from dormant.analysis.scan_backtest import backtest_scan
from dormant.analysis.workspace import open_history
from dormant.git.objects import DatedCommitId
from dormant.history import first_parents, window
from dormant.history.window import HistoryWindow, find_window
from tests.repos import generate_python_source


def iter_main_line(years):
    """Yield the commit "N" at each date of `years`, which are listed newest first."""
    for index, year in enumerate(years):
        yield DatedCommitId(str(index), int(datetime(year, 12, 1, tzinfo=UTC).timestamp()))


@pytest.fixture
def small_thresholds(monkeypatch):
    monkeypatch.setattr(window, "DEFAULT_WINDOW_YEARS", 2)
    monkeypatch.setattr(window, "MIN_WINDOW_COMMITS", 3)
    monkeypatch.setattr(window, "MIN_OLDER_COMMITS", 2)


@pytest.mark.parametrize(
    ("years", "history_years", "expected_boundary"),
    [
        ([2024, 2024, 2023, 2022, 2021, 2020, 2019], "auto", "4"),
        ([2024, 2024, 2023, 2022, 2021, 2020, 2019], "all", None),
        ([2024, 2024, 2023, 2022, 2021, 2020, 2019], 0.5, "2"),
        ([2024, 2024, 2023, 2022, 2021, 2020, 2019], 1e9, None),
        ([2024, 2024, 2023, 2022, 2021, 2020], "auto", None),  # The window would save too little.
        ([2024, 2019, 2018, 2017, 2017, 2016, 2015, 2014], "auto", "5"),  # It has too few commits.
        ([2024, 1970, 2023, 2022, 2021, 2020, 2019], "auto", "4"),  # One date is too early.
        ([2099, 2024, 2023, 2022, 2021, 2020, 2019], "auto", "4"),  # The head's date is too late.
        ([2024, 2020], 1, None),  # The boundary would be the root.
    ],
)
def test_window_begins_with_a_calendar_year(
    small_thresholds, years, history_years, expected_boundary
):
    expected = expected_boundary and HistoryWindow(expected_boundary, is_shallow=False)
    assert find_window(iter_main_line(years), history_years, is_shallow=False) == expected


def test_shallow_clone_ends_the_window_unless_the_setting_ends_it_earlier():
    def find_shallow_window(history_years):
        return find_window(iter_main_line([2024, 2023, 2022]), history_years, is_shallow=True)

    assert find_shallow_window("all") == HistoryWindow("2", is_shallow=True)
    assert find_shallow_window(0.5) == HistoryWindow("1", is_shallow=False)


@pytest.mark.parametrize("value", [0, -1, "nan", "recent", True])
def test_invalid_history_years_is_rejected(demo, value):
    with pytest.raises(dormant.DormantError, match="history_years"):
        dormant.scan(demo, history_years=value)


@pytest.fixture
def old_repo(repo):
    """A history of 2015 to 2018, in which a branch of 2015 is merged in 2018."""
    repo.commit("Start", {f"{name}.py": generate_python_source(name) for name in "ab"})
    repo.edit("fix: crash in a", "a.py", "a_0 =", "a_zero =")
    repo.git("branch", "topic")
    repo.edit("fix: crash in b", "b.py", "b_0 =", "b_zero =", days=400)
    repo.tag("v1.0")
    repo.edit("Rename a value", "a.py", "a_1 =", "a_one =", days=700)
    repo.branch("stable")
    repo.edit("fix: crash on the stable branch", "a.py", "a_2 =", "a_two =")
    repo.tag("v1.1")
    repo.switch("topic")
    repo.edit("Rename another value", "b.py", "b_6 =", "b_six =")
    repo.switch("main")
    repo.merge("topic", "Merge the fix of a crash")
    return repo


def test_boundary_commits_are_never_fixes_and_stand_for_all_older_lines(old_repo, monkeypatch):
    monkeypatch.setattr(first_parents, "COMMITS_PER_BATCH", 2)
    with open_history(old_repo, {"history_years": 0.1}, recent=True) as history:
        context = get_analysis_context(history)
        boundaries = [commit for commit in history.get_commits() if commit.is_boundary]
        authors = [
            history.get_commits()[index] for index in context.load_line_inputs().commit_indexes
        ]
        fix_subjects = [fix.commit.subject for fix in context.ledger.fixes]
    assert [commit.id for commit in boundaries] == old_repo.git(
        "rev-parse", "v1.0", "v1.0~"
    ).split()
    assert [commit.subject for commit in authors if not commit.is_boundary] == [
        "Rename a value",
        "Rename another value",
    ]
    assert fix_subjects == ["Rename another value"]


def test_release_branches_are_read_only_if_a_setting_needs_their_tags(old_repo):
    assert dormant.scan(old_repo, history_years=0.1).summary.fixes == 1
    assert dormant.scan(old_repo, history_years=0.1, releases="tags").summary.fixes == 2
    assert dormant.scan(old_repo, history_years="all").summary.fixes == 4


def test_summaries_give_the_start_of_the_history(old_repo):
    for command in dormant.plan, dormant.scan:
        summary = command(old_repo, history_years=0.1).summary
        assert f"{summary.history_start:%F}" == "2016-02-07"
        assert "since 2016-02-07" in " ".join(summary.notes)
        assert f"{command(old_repo).summary.history_start:%F}" == "2015-01-02"


def test_ranges_that_begin_before_the_window_are_complete(old_repo):
    root_id = old_repo.git("rev-list", "--max-parents=0", "HEAD")
    assert dormant.plan(old_repo, since=root_id, history_years=0.1) == dormant.plan(
        old_repo, since=root_id
    )
    ranking = dormant.review(f"{root_id}..HEAD", old_repo, each=True, history_years=0.1)
    assert len(ranking.changes) == 4


def test_revision_gives_the_same_window_as_a_clone_that_ends_there(old_repo, tmp_path):
    head_id = old_repo.head
    cut_clone = shutil.copytree(old_repo, tmp_path / "cut" / "repo")
    old_repo.edit("fix: a later crash", "a.py", "a_3 =", "a_three =", days=800)
    expected = dormant.plan(cut_clone, history_years=0.1)
    assert dormant.plan(old_repo, rev=head_id, history_years=0.1) == expected


def test_evaluate_agrees_with_the_track_record_of_a_window(demo):
    with open_history(demo, {"history_years": 4}, recent=True) as history:
        assert history.get_window()
        results = backtest_scan(get_analysis_context(history))
    scores = dormant.evaluate(demo, history_years=4).scores
    assert results
    assert {
        score.fold: pytest.approx(score.measures["auc_pr"])
        for score in scores
        if score.ranking == "default"
    } == {result.release: result.auc_pr["dormant"] for result in results}
