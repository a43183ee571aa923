"""The baselines of a fold of a table."""

from datetime import timedelta

import polars as pl
import pytest

from dormant.evaluation.splits import Fold
from dormant.evaluation.table_backtest import compute_fold_baselines
from tests.tables import START


def test_baselines_track_a_file_through_a_rename():
    table = pl.DataFrame(
        {
            "release": ["1", "1", "2", "2"],
            "released_at": [START] * 2 + [START + timedelta(days=365.25)] * 2,
            "path": ["a", "b", "b", "c"],
            "file_id": ["x", "y", "z", "x"],
            "defective": [True, False, False, False],
            "lines_code": [5, 5, 20, 10],
            "commits_count": [4, 8, 1, 1],
            "fixes_count": [2, 6, 0, None],
        }
    )
    fold = Fold("2", table.head(2), table.tail(2))
    baselines = compute_fold_baselines(fold, hindsight=True)
    assert {name: list(scores) for name, scores in baselines.items()} == {
        "largest-first": [20, 10],
        "smallest-first": [-20, -10],
        "hotspot": pytest.approx([20, 30]),
        "recent-fixes": pytest.approx([0, 1]),
        "previous-label": [0, 1],
    }
    assert "previous-label" not in compute_fold_baselines(fold)
