"""The features, reasons and corrections of the models in a truncated history."""

from types import SimpleNamespace

import numpy as np
import pytest

import dormant
from dormant.analysis.context import get_analysis_context
from dormant.analysis.workspace import open_history
from dormant.common.dates import SECONDS_PER_DAY
from dormant.history.releases import sample_window_releases
from dormant.metrics.history_span import HistorySpan
from dormant.metrics.lines.features import LINE_FEATURES
from dormant.models.truncation_model import load_pretrained_truncation_model
from tests.repos import Repo, generate_python_source


@pytest.fixture(scope="module")
def shallow_clone(tmp_path_factory):
    """A clone whose boundary is a fix of 2015-01-03. Two later fixes change a.py, and none b.py."""
    directory = tmp_path_factory.mktemp("truncated")
    repo = Repo(directory / "complete")
    repo.commit("Start", {f"{name}.py": generate_python_source(name) for name in "ab"})
    for index in range(3):
        repo.edit(f"fix: crash {index}", "a.py", f"a_{index} =", f"value_{index} =")
    repo.git("clone", "--depth=3", repo.path.as_uri(), str(directory / "shallow"))
    return directory / "shallow"


def test_boundary_is_no_change_and_its_code_is_old(shallow_clone):
    with open_history(shallow_clone, recent=True) as history:
        lines = get_analysis_context(history).load_line_inputs()
        assert lines.file_inputs.changes.sum_by_file().tolist() == [2, 0]
        assert (~lines.is_boundary).sum() == 2
        assert lines.age_years[lines.is_boundary].min() > 2
        assert np.exp(LINE_FEATURES["file_age"](lines)).min() > 2


def test_reasons_state_the_period_that_was_read(shallow_clone):
    fixed_file = dormant.scan(shallow_clone).files[0]
    assert "the file was fixed twice since 2015-01-03" in fixed_file.reasons
    passages = dormant.plan(shallow_clone, budget="100%").passages
    reasons_by_path = {passage.path: passage.reasons for passage in passages}
    assert reasons_by_path["a.py"][0].startswith("it was changed by 2 fixes since 2015-01-03,")
    assert reasons_by_path["b.py"] == ("it was last changed in January 2015 or earlier",)


@pytest.mark.parametrize("name", ["passage_risk", "file_risk", "change_risk"])
@pytest.mark.parametrize("days", [0, 10, 100, 1000, 10_000])
def test_risk_correction_preserves_the_order(name, days):
    correction = getattr(load_pretrained_truncation_model(), name)
    span = HistorySpan(0, days * SECONDS_PER_DAY)
    assert correction.correct_log_odds(-1.0, span) < correction.correct_log_odds(1.0, span)


@pytest.mark.parametrize(
    ("release_days", "expected_days"),
    [
        ([100, 200, 500, 600, 900, 1300], [500, 900, 1300]),
        ([100, 250, 700], [250, 700]),  # Only the release of day 250 is old enough for a backtest.
        ([100, 700], [700]),
    ],
)
def test_first_sampled_release_has_the_most_history_that_allows_a_backtest(
    release_days, expected_days
):
    releases = [SimpleNamespace(days=days, date=days * SECONDS_PER_DAY) for days in release_days]
    assert [release.days for release in sample_window_releases(releases, 0)] == expected_days
