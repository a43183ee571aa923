"""The dormancy estimators, and the `dormancy` command that reports them."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dormant
from dormant.api.dormancy import dormancy
from dormant.common.dates import SECONDS_PER_YEAR
from dormant.common.errors import DormantError
from dormant.datasets.timeline import estimate_snoring_fractions
from dormant.labels.dormancy import estimate_snoring_probabilities, fit_sleep, snoring_shares
from tests.repos import Repo, generate_python_source


def test_fit_sleep_matches_worked_example():
    # Three bugs were observed for 3 units, and had the dormancy periods 1, 2 and 3.
    distribution = fit_sleep([1, 2, 3, 1, 1], [3, 3, 3, 1, 1])
    assert distribution.surfaced([0, 1, 2, 2.5, 3, 9]) == pytest.approx(
        [0, 1 / 3, 2 / 3, 2 / 3, 1, 1]
    )
    assert distribution.quantile(0.5) == 2


def test_fit_sleep_corrects_right_truncation():
    generator = np.random.default_rng(0)
    periods, observation_limits = generator.uniform(0, 8, 20_000), generator.uniform(0, 10, 20_000)
    is_observed = periods <= observation_limits
    assert np.median(periods[is_observed]) < 3
    assert fit_sleep(periods[is_observed], observation_limits[is_observed]).quantile(
        0.5
    ) == pytest.approx(4, abs=0.15)


@given(st.lists(st.tuples(st.integers(-2, 20), st.integers(0, 20)), min_size=1))
def test_truncation_correction_never_shortens_dormancy(bugs):
    periods, observation_limits = np.array(bugs).T
    ages = np.arange(22)
    empirical_cdf = (periods <= ages[:, None]).mean(axis=1)
    assert fit_sleep(periods, np.full(len(bugs), np.inf)).surfaced(ages) == pytest.approx(
        empirical_cdf
    )
    corrected_cdf = fit_sleep(periods, observation_limits).surfaced(ages)
    assert (corrected_cdf <= empirical_cdf + 1e-9).all()
    assert (np.diff(corrected_cdf) >= 0).all()
    assert (corrected_cdf[empirical_cdf > 0] > 0).all()
    assert corrected_cdf[-1] == 1


def test_snoring_shares_returns_fraction_for_each_release():
    released_at = [0, 0, 0, 8, 8, 10, 10]
    known_at = [1, 5, np.nan, 9, np.nan, np.nan, np.nan]
    dates, fractions = snoring_shares(released_at, known_at, 10)
    assert (list(dates), list(fractions)) == ([0, 8, 10], [0, 0.5, 1])


def test_estimates_are_nan_without_bugs():
    assert np.isnan(snoring_shares([0, 1], [np.nan, np.nan], 2)[1]).all()
    assert np.isnan(fit_sleep([], []).quantile(0.5))


def estimate_from_years(released_at, known_at, file_ids, horizon_years):
    """Return the snoring probabilities for dates in years, observed until year 10."""
    return estimate_snoring_probabilities(
        released_at * SECONDS_PER_YEAR,
        known_at * SECONDS_PER_YEAR,
        10 * SECONDS_PER_YEAR,
        file_ids,
        horizon_years,
    )


def forecast_two_files(discovery_ages, horizon_years=np.inf):
    """Return the snoring probabilities of a recent and an old clean row of each of two files.

    The first file also has a defective row for each of `discovery_ages`, which are in years.
    """
    released_at = np.array([9.9, 4, 9.9, 4, *np.linspace(0, 4, len(discovery_ages))])
    known_at = released_at + np.array([np.nan] * 4 + discovery_ages)
    file_ids = [0, 0, 1, 1] + [0] * len(discovery_ages)
    return estimate_from_years(released_at, known_at, file_ids, horizon_years)[:4]


def test_recent_rows_and_files_with_past_bugs_have_higher_probability():
    recent_row, old_row, other_file_recent_row, _ = probabilities = forecast_two_files(
        [0.1, 0.5, 3]
    )
    assert recent_row > old_row > 0
    assert recent_row > other_file_recent_row > 0
    assert (forecast_two_files([0.1, 0.5, 3], horizon_years=1) < probabilities).all()
    assert not forecast_two_files([]).any()


def simulate_steady_project(inverse_cdf, horizon_years):
    """Return the release dates, true discovery dates and snoring probabilities of all rows.

    There are 40 quarterly releases of 200 files. `inverse_cdf` maps uniform random numbers to the
    years until each row's discovery.
    """
    released_at = np.repeat(np.arange(40) / 4, 200)
    discovered_at = released_at + inverse_cdf(np.random.default_rng(0).random(len(released_at)))
    known_at = np.where(discovered_at <= 10, discovered_at, np.nan)
    file_ids = np.arange(len(released_at)) % 200
    probabilities = estimate_from_years(released_at, known_at, file_ids, horizon_years)
    return released_at, discovered_at, probabilities


def test_forecast_matches_discoveries_of_steady_project():
    # A clean row proves defective at the rate (age + 1) ** -2 / 2.
    _, discovered_at, probabilities = simulate_steady_project(
        lambda uniform: 1 / np.maximum(1 + 2 * np.log(uniform), 1e-9) - 1, horizon_years=0.5
    )
    discovery_count = ((discovered_at > 10) & (discovered_at <= 10.5)).sum()
    assert probabilities.sum() == pytest.approx(discovery_count, rel=0.25)


def test_old_releases_do_not_snore_if_all_dormancy_periods_are_short():
    released_at, _, probabilities = simulate_steady_project(
        lambda uniform: np.where(uniform < 0.2, uniform, np.inf), horizon_years=np.inf
    )
    assert probabilities[released_at == 5].sum() < 0.01 * 40


def test_report_command_and_study_use_same_snoring_fractions(demo):
    result, table = dormancy(demo, max_share=0.3), dormant.mine(demo)
    assert list(estimate_snoring_fractions(table)) == pytest.approx(
        [release.snoring for release in result.releases]
    )
    study = dormant.study_snoring(table, learners="oner", max_snoring=0.3, permutations=10)
    assert study.tables["projects"]["last_test_release"][0] == result.last_safe_release
    assert f"{result.releases[-1].snoring:.1%}" in dormant.report(demo).html


@pytest.fixture(scope="module")
def six_release_repo(tmp_path_factory):
    """Return a repository whose releases each add two files. One is fixed after 40 days."""
    repo = Repo(tmp_path_factory.mktemp("project") / "repo")
    for index in range(6):
        repo.commit(
            "Add",
            {
                f"a{index}.py": generate_python_source(f"a{index}"),
                f"b{index}.py": generate_python_source(f"b{index}"),
            },
            days=200,
        )
        repo.tag(f"v1.{index}")
        if index < 5:
            repo.edit(f"Fix crash {index}", f"a{index}.py", ", 3)", ", 30)", days=40)
    return repo


def test_dormancy_reports_curve_and_snoring_of_each_release(six_release_repo, caplog):
    result = dormancy(six_release_repo, max_share=0.5)
    assert (result.bugs, result.median_days, result.observed_median_days) == (5, 40, 40)
    assert [(point.days, point.surfaced) for point in result.curve][:3] == [
        (7, 0),
        (30, 0),
        (91, 1),
    ]
    assert [release.files for release in result.releases] == [2, 4, 6, 8, 10, 12]
    assert [release.defective for release in result.releases] == [1, 1, 1, 1, 1, 0]
    fractions = [release.snoring for release in result.releases]
    assert fractions == sorted(fractions)
    assert fractions[-1] > 0.5
    assert result.last_safe_release == f"v1.{sum(fraction < 0.5 for fraction in fractions) - 1}"
    assert "only 5 bugs" in caplog.text


def test_dormancy_at_earlier_revision_ignores_later_fixes(six_release_repo):
    result = dormancy(six_release_repo, rev="v1.2")
    assert (
        result.bugs,
        [release.defective for release in result.releases if release.name == "v1.2"],
    ) == (2, [0])


def test_removed_files_do_not_snore(repo):
    repo.commit("Start", {"old.py": generate_python_source("old")})
    repo.tag("v1.0")
    repo.commit("Rewrite", {"old.py": None, "new.py": generate_python_source("new")}, days=30)
    repo.tag("v2.0")
    repo.edit("Fix crash", "new.py", ", 3)", ", 30)", days=30)
    [first_release] = [release for release in dormancy(repo).releases if release.name == "v1.0"]
    assert first_release.snoring_files == 0


def test_unobservable_releases_are_not_safe(repo, cli):
    repo.commit("Start", {"README.md": "x"})
    repo.tag("v0.1")
    repo.commit("Prototype", {"old.py": generate_python_source("old")})
    repo.tag("v0.2")
    repo.commit("Rewrite", {"old.py": None, "a.py": generate_python_source("a")})
    repo.tag("v1.0")
    repo.edit("Fix crash", "a.py", ", 3)", ", 30)", days=30)
    repo.git("checkout", "-q", "--orphan", "export")
    repo.commit("Export")
    repo.tag("v1.1")
    repo.switch("main")
    repo.commit("Later", {"dormant.toml": 'releases = "tags"\n'}, days=3000)
    result = dormancy(repo, max_share=0.5)
    assert [(release.name, release.safe, release.unobservable) for release in result.releases] == [
        ("v0.1", False, "no files"),
        ("v0.2", False, "all files removed"),
        ("v1.0", True, None),
        ("v1.1", False, "no shared history"),
    ]
    assert "is v1.0. Of the 2 before it, 2 are not safe" in result.conclusion
    assert "unknown  no: no shared history" in cli("dormancy", repo).stdout
    assert "cannot label" in dormancy(repo, tags="v0.*").conclusion


def test_missing_fixes_or_invalid_max_share_raise_errors(repo):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    with pytest.raises(DormantError, match="No bug fix was found"):
        dormancy(repo)
    for max_share in (0, 5, np.nan):
        with pytest.raises(DormantError, match="`max_share="):
            dormancy(repo, max_share=max_share)


def test_command_reports_last_safe_release(six_release_repo, cli):
    assert (
        "No release has under 0.01%"
        in cli("dormancy", six_release_repo, "--max-share", 1e-4).stdout
    )
    result = json.loads(
        cli("dormancy", six_release_repo, "--max-share", 0.5, "--format", "json").stdout
    )
    assert result["last_safe_release"] in [release["name"] for release in result["releases"]]
