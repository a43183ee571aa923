"""Tests that the sentences about a backtest agree with its table."""

from dataclasses import replace

import pytest

import dormant
from dormant.analysis.plan.backtest import describe_shortfall
from dormant.analysis.plan.result import PlanBacktestResult
from dormant.reports.report_backtest import describe_outcome
from tests.repos import generate_python_source


def create_row(dormant_score, hotspot_score, youngest_score):
    """Return the scores of one release by ranking."""
    baseline_scores = {"hotspot": hotspot_score, "youngest-lines": youngest_score}
    return {"dormant": dormant_score, **baseline_scores, "chance": 99}


def test_win_count_compares_with_the_best_baseline_of_each_release():
    rows = [create_row(50, 40, 60), create_row(50, 40, 50), create_row(50, 55, 0)]
    rows.append(create_row(50, 40, 0))
    assert describe_outcome("It", create_row(50, 44, 28), rows) == (
        "It had the best average here. It was ahead of every baseline at 1 of 4 past releases."
    )
    assert "about level" in describe_outcome("It", create_row(45, 44, 28), rows)
    assert describe_outcome("It", create_row(40, 44, 28), rows) == (
        "It lost to a baseline here: reading the large files that change most first did better"
        " on average, and at 1 of 4 past releases."
    )


@pytest.mark.parametrize(
    ("fix_count", "recall", "predicted", "expected"),
    [
        (9, 0.1, 0.5, None),
        (50, 0.2, 0.5, "no better than reading at random"),
        (50, 0.25, 0.5, "not do clearly better than reading at random"),
        (50, 0.35, 0.5, "expected 50% of the fixes in 20% of the code, and that code received 35%"),
        (50, 0.45, 0.5, None),
        (50, 0.7, 0.5, None),
    ],
)
def test_shortfall_follows_the_backtest(fix_count, recall, predicted, expected):
    result = PlanBacktestResult("v1", None, fix_count, {"dormant": (0, recall)}, predicted)
    shortfall = describe_shortfall([result, replace(result, release="v2")])
    assert expected in shortfall if expected else shortfall is None


def test_failed_backtest_qualifies_the_headline_in_every_format(repo, demo, cli):
    repo.commit(
        "Start",
        {f"part{index}.py": generate_python_source(f"part{index}", 30) for index in range(20)},
    )
    repo.tag("v1.0")
    last_paths = [passage.path for passage in dormant.plan(repo, budget="100%").passages][-12:]
    for index, path in enumerate(last_paths):
        repo.edit("Fix crash", path, f", {index + 10})", ", -1)", days=20)
    repo.commit("Later", {"dormant.toml": 'releases = "tags"\n'}, days=800)
    summary = dormant.plan(repo).summary
    assert summary.headline.endswith("the plan did no better than reading at random.")
    assert "hold about" not in summary.headline
    for output_format in ("table", "markdown"):
        output = cli("plan", repo, "--format", output_format).stdout
        assert "no better than reading at random" in output
    html = dormant.report(repo).html
    assert summary.headline in html and "The plan was no better than chance here." in html
    joint_summary = dormant.plan([repo, demo], budget="95%").summary
    assert f"the past releases of {summary.repository}" in joint_summary.headline
    assert "no better than reading at random" in joint_summary.repositories[0].headline


@pytest.mark.parametrize(("age_days", "is_young"), [(100, True), (800, False)])
def test_untested_backtest_names_the_actual_cause(repo, age_days, is_young):
    repo.commit("Start", {"a.py": generate_python_source("a", 20)})
    repo.tag("v1.0")
    for index in range(12 if is_young else 1):
        repo.edit("Fix crash", "a.py", f", {index})", ", -1)")
    repo.commit("Later", {"dormant.toml": 'releases = "tags"\n'}, days=age_days)
    html = dormant.report(repo).html
    assert html.count("could not be tested here: no release is two years old") == 3 * is_young
    assert ("too few later fixes" in html) != is_young
    for command in (dormant.plan, dormant.scan):
        assert ("too short" in command(repo).summary.track_record) == is_young
