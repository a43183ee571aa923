"""The generic model for tables, with the regression and the censoring estimate that it uses."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from dormant.datasets.table import to_label_array
from dormant.datasets.views import as_of
from dormant.evaluation.measures import compute_auc_roc
from dormant.models.censoring import estimate_observed_fractions
from dormant.models.generic_model import fit_generic_model
from dormant.models.logistic import fit_coefficients
from tests.tables import generate_table

TABLE = generate_table(release_count=6, file_count=400)
TRAIN_ROWS, TEST_ROWS = as_of(TABLE, "1.9").head(1600), TABLE.tail(800)
MODEL = fit_generic_model(TRAIN_ROWS)


def test_coefficients_match_scikit_learn_if_the_prior_is_zero():
    rng = np.random.default_rng(0)
    X, sample_weights = rng.normal(size=(500, 3)), rng.random(500)
    y = X @ [1, -2, 0] + rng.logistic(size=500) > 1
    coefficients = fit_coefficients(
        X,
        y,
        sample_weights,
        groups=np.zeros(500, int),
        prior_coefficients=np.zeros(3),
        l2_penalties=np.full(3, 4.0),
    )
    expected = LogisticRegression(C=0.25).fit(X, y, sample_weights).coef_[0]
    assert coefficients == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("row_indexes", [[7], [2399], [2000, 5, 1700, 5], [*range(2399, -1, -1)]])
def test_prediction_for_a_row_does_not_depend_on_the_other_rows(row_indexes):
    full_prediction, subset_prediction = MODEL.predict(TABLE), MODEL.predict(TABLE[row_indexes])
    assert subset_prediction.risk.tolist() == full_prediction.risk[row_indexes].tolist()
    assert subset_prediction.flagged.tolist() == full_prediction.flagged[row_indexes].tolist()


def test_prevalence_includes_undiscovered_defects():
    hindsight_table = generate_table(release_count=6, file_count=2000)
    censored_table = as_of(hindsight_table, "1.10")
    true_prevalence = to_label_array(hindsight_table).mean()
    assert to_label_array(censored_table).mean() < 0.7 * true_prevalence
    assert fit_generic_model(censored_table).prevalence == pytest.approx(true_prevalence, rel=0.1)
    # The generated bugs are dormant for 200 days on average, and the first release was observed for
    # 600 days. The estimate is lower than the exponential value, because it assumes the longer tail
    # of real dormancy times.
    assert 0.85 < estimate_observed_fractions(censored_table)[0] < 1 - np.exp(-3)


def test_without_dates_censoring_is_inferred_only_from_a_declining_defect_rate():
    def estimate_min_fraction(table):
        undated_table = table.drop("released_at", "known_at", "observed_until")
        return estimate_observed_fractions(undated_table).min()

    assert estimate_min_fraction(TABLE) > 0.8
    assert estimate_min_fraction(TRAIN_ROWS) < 0.5
    assert estimate_min_fraction(TRAIN_ROWS.head(400)) == pytest.approx(1)


def test_only_earlier_fixes_raise_the_risk_of_a_file():
    unknown_files = TABLE.with_columns(file_id=pl.lit("unknown"))
    risk_increases = MODEL.predict(TABLE).risk - MODEL.predict(unknown_files).risk
    assert not risk_increases[:400].any()  # The first release has no earlier history.
    fixed_file_ids = set(TRAIN_ROWS.filter(pl.col("fixes_count") > 0)["file_id"])
    was_fixed = TEST_ROWS["file_id"].is_in(fixed_file_ids).to_numpy()
    assert (risk_increases[-800:][was_fixed] > 0).all()


def test_prior_ranks_well_with_a_single_defective_training_row():
    train_rows = TRAIN_ROWS.drop("known_at").with_columns(defective=pl.int_range(pl.len()) == 0)
    prediction = fit_generic_model(train_rows).predict(TEST_ROWS)
    assert compute_auc_roc(to_label_array(TEST_ROWS), prediction.risk) > 0.75
    assert prediction.flagged.any()


def test_strong_evidence_overrides_the_prior():
    table = TABLE.select("lines_code", "noise", defective=pl.col("noise").fill_null(0) > 1)
    risks = fit_generic_model(table).predict(table).risk
    assert compute_auc_roc(to_label_array(table), risks) > 0.98


def test_prior_ranks_equally_long_files_by_token_count():
    table = pl.DataFrame({"lines_code": 10, "num_tokens": [20, 200], "defective": False})
    few_tokens_risk, many_tokens_risk = fit_generic_model(table).predict(table).risk
    assert many_tokens_risk > 1.5 * few_tokens_risk
