"""The correction of commit dates after imports, rebases and wrong system clocks."""

import json
import random
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dormant
from dormant.common.dates import SECONDS_PER_DAY
from dormant.git.objects import RawCommit
from dormant.history.commit_dates import CommitDateResolver
from tests.repos import START


def commit_change(repo, days=100, tag=None, **commit_options):
    """Commit a change `days` after the previous commit, optionally tag it, and return its id."""
    commit_id = repo.commit("Step", {"a.py": f"a = '{repo.now}'\n"}, days=days, **commit_options)
    if tag:
        repo.tag(tag)
    return commit_id


def commit_empty_child(repo, parent_id, *, day, tag=None):
    """Create an empty commit on no branch, `day` days after `START`, as a tag import does."""
    previous_time, repo.now = repo.now, START + timedelta(days=day)
    commit_id = repo.git("commit-tree", "-p", parent_id, "-m", "Tag", f"{parent_id}^{{tree}}")
    repo.now = previous_time
    if tag:
        repo.git("tag", tag, commit_id)
    return commit_id


def get_release_days(repo, **options):
    """Return the date of each tagged release in days since `START`, by name."""
    releases = dormant.releases(repo, releases="tags", **options)
    return {release.name: (release.date - START).days for release in releases}


def get_notes(repo):
    return " ".join(dormant.scan(repo).summary.notes)


def test_imported_tags_are_dated_by_their_content(repo):
    for version in (1, 2, 3):
        # The original release commit is empty too, and is dated two days after the last change.
        release_id = commit_empty_child(repo, commit_change(repo), day=100 * version + 2)
        commit_empty_child(repo, release_id, day=2000, tag=f"v{version}")
    commit_change(repo, days=3000)
    assert list(get_release_days(repo).items()) == [("v1", 102), ("v2", 202), ("v3", 302)]
    assert get_release_days(repo, rev="v2") == {"v1": 102, "v2": 202}
    assert "dated by their content" in get_notes(repo)


def test_isolated_empty_release_commit_is_excluded_at_an_earlier_rev(repo):
    first_id = commit_change(repo, tag="v1.0")
    repo.branch("stable")
    patch_id = commit_change(repo, days=10)
    repo.switch("main")
    repo.git("reset", "--hard", first_id)
    earlier_rev = commit_change(repo, days=10, tag="v1.1")
    commit_empty_child(repo, patch_id, day=200, tag="v1.0.1")
    assert get_release_days(repo, rev=earlier_rev) == {"v1.0": 100, "v1.1": 120}


def test_root_commit_dated_1970_takes_the_date_of_its_child(repo):
    commit_change(repo, tag="v1", committed=START.replace(year=1970))
    commit_change(repo, tag="v2")
    assert get_release_days(repo) == {"v1": 200, "v2": 200}
    assert "wrong clock" in get_notes(repo)


def test_second_release_of_the_same_content_keeps_its_date(repo):
    commit_empty_child(repo, commit_change(repo, tag="v1"), day=400, tag="v2")
    assert get_release_days(repo) == {"v1": 100, "v2": 400}


@pytest.mark.parametrize("skew_days", [400, 2000, 30_000])
@pytest.mark.parametrize("skewed_versions", [[1], [3], [2, 3]])
def test_future_date_does_not_change_the_dates_of_other_commits(repo, skew_days, skewed_versions):
    versions = range(1, 9)
    for version in versions:
        offset_days = skew_days if version in skewed_versions else 0
        repo.advance_clock(offset_days)
        commit_change(repo, tag=f"v{version}")
        repo.advance_clock(-offset_days)
    release_days = get_release_days(repo)
    assert list(release_days) == [f"v{version}" for version in versions]
    for version in set(versions) - set(skewed_versions):
        assert release_days[f"v{version}"] == 100 * version
    assert "wrong clock" in get_notes(repo)


def test_future_date_on_a_branch_does_not_change_the_date_of_its_merge(repo):
    commit_change(repo, tag="v1")
    repo.branch("topic")
    repo.commit("Edit", {"b.py": "b = 1\n"}, days=2000)
    repo.switch("main")
    repo.merge("topic", days=-1900)
    repo.tag("v2")
    assert get_release_days(repo) == {"v1": 100, "v2": 200}


def test_commit_dated_before_its_parent_takes_the_parent_date_in_any_time_zone(repo, cli):
    for index, gap_days in enumerate([1, 50, -3000, 3010, 60]):
        commit_change(repo, days=gap_days, tag=f"v{5 - index}.0")
    utc_output, tokyo_output = (
        cli("releases", repo, "--format=json", env={"TZ": time_zone}).stdout
        for time_zone in ("UTC", "Asia/Tokyo")
    )
    assert utc_output == tokyo_output
    releases = json.loads(utc_output)
    assert [release["name"] for release in releases] == ["v5.0", "v4.0", "v3.0", "v2.0", "v1.0"]
    assert releases[1]["date"] == releases[2]["date"] == "2015-02-21T12:00:00Z"


@pytest.mark.parametrize("first_rebased_version", [1, 3])
def test_rebased_history_uses_author_dates(repo, first_rebased_version):
    for version in range(1, 7):
        rebase_time = START + timedelta(days=2000, seconds=version)
        committer_date = rebase_time if version >= first_rebased_version else None
        commit_change(repo, tag=f"v{version}", committed=committer_date)
    assert get_release_days(repo) == {f"v{version}": 100 * version for version in range(1, 7)}
    assert "author dates are used" in get_notes(repo)


def test_rebased_pull_request_keeps_its_committer_date(repo):
    commit_change(repo, tag="v1")
    for _ in range(3):
        commit_change(repo, committed=START + timedelta(days=900))
    repo.tag("v2")
    assert get_release_days(repo) == {"v1": 100, "v2": 900}


def test_history_with_identical_dates_gets_a_note(repo):
    for value in range(6):
        repo.commit("Step", {"a.py": f"a = {value}\n"}, days=0)
    assert "6 commits have the same date, 2015-01-01" in get_notes(repo)


@pytest.mark.parametrize("seed", range(4))
def test_later_commits_do_not_change_release_dates_at_an_earlier_rev(repo, seed):
    rng = random.Random(seed)
    repo.git("branch", "stable", commit_change(repo, tag="v0"))
    expected_days_by_rev = {}
    for version in range(1, 12):
        branch = rng.choice(["main", "main", "stable"])
        repo.switch(branch)
        skew_days = rng.choice([0, 0, 1500]) if branch == "main" else 0
        commit_id = commit_change(repo, days=100 + skew_days, tag=f"v{version}")
        repo.advance_clock(-skew_days)
        if not skew_days:
            expected_days_by_rev[commit_id] = get_release_days(repo, rev=commit_id)
    days_by_rev = {rev: get_release_days(repo, rev=rev) for rev in expected_days_by_rev}
    assert days_by_rev == expected_days_by_rev


@given(st.lists(st.tuples(st.integers(0, 4000), st.integers(0, 99), st.booleans()), min_size=1))
def test_no_commit_is_dated_before_its_parents(commit_specs):
    commits = []
    for index, (day, parent_choice, is_merge) in enumerate(commit_specs):
        parent_indexes = []
        if index:
            parent_indexes = [parent_choice % index, index - 1] if is_merge else [index - 1]
        parent_ids = list(map(str, dict.fromkeys(parent_indexes)))
        commits.append(RawCommit(str(index), parent_ids, "", day * SECONDS_PER_DAY, 0, "", "", ""))
    dates = CommitDateResolver(commits[::-1], commits[-1].id).resolve_dates()
    for commit in commits:
        assert all(dates[commit.id] >= dates[parent_id] for parent_id in commit.parents)
