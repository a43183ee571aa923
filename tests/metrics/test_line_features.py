"""The line features' sums by file, commit, token and batch equal a computation line by line."""

import numpy as np
import pytest

from dormant.analysis.context import get_analysis_context
from dormant.analysis.workspace import open_history
from dormant.metrics.lines import inputs, tokens
from dormant.metrics.lines.features import LINE_FEATURES
from dormant.metrics.lines.terms import WeightedFeature, sum_features


@pytest.fixture
def lines(demo):
    with open_history(demo, {"history_years": 1}, exclude_future_tags=True, recent=True) as history:
        return get_analysis_context(history).load_line_inputs()


def test_weighted_sum_equals_the_sum_of_the_features_at_any_batch_size(lines, monkeypatch):
    assert 0 < lines.is_boundary.mean() < 1
    rng = np.random.default_rng(0)
    features = [WeightedFeature(feature, *rng.normal(size=2)) for feature in LINE_FEATURES.values()]
    expected = sum(
        feature(lines) * np.where(lines.is_boundary, boundary_weight, weight)
        for feature, weight, boundary_weight in features
    )
    monkeypatch.setattr(inputs, "_LINES_PER_BATCH", 50)
    monkeypatch.setattr(tokens, "_LINES_PER_BATCH", 50)
    assert len(list(lines.iter_batches())) > 1
    assert sum_features(lines, features) == pytest.approx(expected, abs=1e-4)

    is_selected = np.isin(lines.file_indexes, [0, 2])
    expected = np.where(is_selected, expected, -np.inf)
    assert sum_features(lines, features, [0, 2]) == pytest.approx(expected, abs=1e-4)


def test_log_lift_does_not_depend_on_the_common_weight(lines):
    table, line_weights = lines.unigrams, lines.recency_weights[lines.commit_indexes]
    token_weights = line_weights.repeat(lines.tokens.tokens_per_line)
    actual_weights = np.bincount(lines.tokens.hashes % table.size, token_weights, table.size)
    expected = np.log((actual_weights + 0.5) / (table.counts * token_weights.mean() + 0.5))
    for common_weight in 0, line_weights[0]:
        assert abs(table.compute_log_lift(line_weights, common_weight) - expected).max() < 1e-3
