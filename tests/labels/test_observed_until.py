"""Labels are observed only until the end of their source: the history or the tracker's export."""

from datetime import UTC, datetime

import pytest

import dormant
from dormant.analysis.context import get_analysis_context
from dormant.analysis.workspace import open_history
from tests.labels.helpers import commit_line_change, commit_modules, write_tracker_export


@pytest.fixture
def yearly_repo(repo):
    """Return a repository with a release at the start of each year from 2016 to 2023."""
    commit_modules(repo, "a", "b")
    for number in range(1, 9):
        commit_line_change(repo, f"APP-{number}", "a", days=365)
        repo.tag(f"v{number}")
    return repo


def get_observed_month(repo, **settings):
    [observed_until] = dormant.mine(repo, **settings)["observed_until"].unique()
    return f"{observed_until:%Y-%m}"


@pytest.mark.parametrize(
    ("columns", "rows", "expected_month"),
    [
        ("key,created,resolved", ["APP-2,2016-06-01,2017-01-05", "APP-3,,2018-02-01"], "2018-02"),
        ("key,created", ["APP-2,2016-06-01", "APP-3,2017-06-01"], "2018-01"),
        ("key", ["APP-2", "APP-3"], "2018-01"),
        ("key,type,resolved", ["APP-2,Bug,2017-01-05", "APP-90,Story,2019-03-01"], "2019-03"),
        ("key,resolved", ["APP-2,2017-01-05", "APP-8,2022-12-20"], "2022-12"),
    ],
)
def test_observation_ends_at_last_issue_of_export(yearly_repo, columns, rows, expected_month):
    assert (
        get_observed_month(
            yearly_repo, bugs=write_tracker_export(yearly_repo, *rows, columns=columns)
        )
        == expected_month
    )


def test_observation_is_extended_by_keywords_but_not_by_late_backport(yearly_repo):
    commit_line_change(yearly_repo, "APP-2 again", "b", days=60)
    bugs = write_tracker_export(yearly_repo, "APP-2,,2017-01-05")
    assert get_observed_month(yearly_repo, bugs=bugs) == "2017-01"
    assert get_observed_month(yearly_repo, bugs=bugs, keywords=True) == f"{yearly_repo.now:%Y-%m}"


def test_no_command_treats_unobserved_release_as_mature(yearly_repo):
    bugs = write_tracker_export(
        yearly_repo, *(f"APP-{number},,{2015 + number}-02-01" for number in range(2, 6))
    )
    summary = dormant.scan(yearly_repo, bugs=bugs).summary
    with open_history(yearly_repo, {"bugs": bugs}, exclude_future_tags=True) as history:
        assert get_analysis_context(history).predict_past_releases()[-1][0].release.name in (
            "v2",
            "v3",
        )
    assert any("issues end on 2020-02-01" in note for note in summary.notes)
    dormancy = dormant.dormancy(yearly_repo, bugs=bugs, max_share=1)
    assert dormancy.observed_until == datetime(2020, 2, 1, tzinfo=UTC)
    later_releases = [
        release for release in dormancy.releases if release.date > dormancy.observed_until
    ]
    assert {(release.safe, release.unobservable) for release in later_releases} == {
        (False, "not observed")
    }
    folds = dormant.evaluate(dormant.mine(yearly_repo, bugs=bugs)).folds
    assert set(folds["fold"]) == {"v2", "v3"}


def test_scan_without_rev_includes_bug_resolved_after_last_commit(repo):
    commit_modules(repo, "a", "b")
    commit_line_change(repo, "APP-1", "a")
    bugs = write_tracker_export(repo, "APP-1,,2015-01-09")
    result = dormant.scan(repo, bugs=bugs)
    assert result.summary.fixes == 1
    assert "the file was fixed once in the last year" in result.files[0].reasons
    assert len(dormant.explain("a.py", repo, bugs=bugs).bugs) == 1
    assert dormant.scan(repo, bugs=bugs, rev="HEAD").summary.fixes == 0


def test_trend_ends_at_last_observed_release(yearly_repo):
    bugs = write_tracker_export(
        yearly_repo, *(f"APP-{number},,{2015 + number}-02-01" for number in range(2, 6))
    )
    trend = dormant.trend(yearly_repo, bugs=bugs)
    assert [release.name for release in trend.releases] == ["v1", "v2", "v3", "v4", "v5"]
    assert "v5 has an estimated" in trend.headline
    assert "known only until 2020-02-01" in trend.headline
