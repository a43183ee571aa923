"""Significance tests and effect sizes, checked against published examples and their definitions."""

from itertools import combinations
from math import isnan, nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import rankdata

from dormant.evaluation.statistics import (
    CLIFF_BOUNDS,
    COHEN_BOUNDS,
    adjust_bonferroni,
    adjust_holm,
    classify_effect_size,
    compute_cliffs_delta,
    compute_cohens_d,
    compute_rank_sum_p_value,
    compute_signed_rank_p_value,
    compute_spearman,
    scott_knott,
)

# Student (1908), R's data set `sleep`: extra hours of sleep under two drugs.
EXTRA_SLEEP_HOURS = (
    [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0],
    [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4],
)
SAMPLES = st.lists(st.integers(0, 6), min_size=1, max_size=12)
SMALL_SAMPLES = st.lists(st.integers(0, 4), min_size=1, max_size=5)


def test_rank_sum_matches_hollander_and_wolfe_membrane_example():
    term_values = [0.80, 0.83, 1.89, 1.04, 1.45, 1.38, 1.91, 1.64, 0.73, 1.46]
    preterm_values = [1.15, 0.88, 0.90, 0.74, 1.21]
    one_sided_p_value = compute_rank_sum_p_value(term_values, preterm_values) / 2
    assert one_sided_p_value == approx(0.1272, abs=5e-5)


def test_signed_rank_matches_hollander_and_wolfe_depression_example():
    first_visit = [1.83, 0.50, 1.62, 2.48, 1.68, 1.88, 1.55, 3.06, 1.30]
    second_visit = [0.878, 0.647, 0.598, 2.05, 1.06, 1.29, 1.06, 3.14, 1.29]
    one_sided_p_value = compute_signed_rank_p_value(first_visit, second_visit) / 2
    assert one_sided_p_value == approx(0.01953, abs=5e-6)


def test_small_samples_with_ties_get_exact_p_values():
    # There are nine non-zero differences, and all have the same sign.
    assert compute_signed_rank_p_value(*EXTRA_SLEEP_HOURS) == approx(2 / 2**9)
    assert compute_spearman([1, 2, 3], [1, 2, 3]) == approx((1, 1 / 3))
    assert compute_spearman([1, 2, 3, 4], [1, 1, 2, 2])[1] == approx(1 / 3)
    assert compute_spearman(range(14), range(14))[1] == approx(2e-5, rel=0.01)


@given(SMALL_SAMPLES, SMALL_SAMPLES)
def test_exact_rank_sum_equals_enumeration_of_all_partitions(first_sample, second_sample):
    pooled_sample = first_sample + second_sample
    centered_ranks = rankdata(pooled_sample) - (len(pooled_sample) + 1) / 2
    observed_statistic = abs(centered_ranks[: len(first_sample)].sum())
    is_as_extreme = [
        abs(sum(subset)) >= observed_statistic
        for subset in combinations(centered_ranks, len(first_sample))
    ]
    assert compute_rank_sum_p_value(first_sample, second_sample) == approx(np.mean(is_as_extreme))


def test_scott_knott_gives_equal_ranks_to_negligibly_different_samples():
    noise = np.random.default_rng(0).normal(size=200)
    shifts = {"c": 1.0, "a": 3.0, "e": 0.0, "b": 2.9, "d": 0.85}
    samples = {name: noise + shift for name, shift in shifts.items()} | {"empty": [nan]}
    assert scott_knott(samples) == {"a": 1, "b": 1, "c": 2, "d": 2, "e": 3}
    assert scott_knott({"a": [1, 1], "b": [2, 2], "c": [1, 1]}) == {"b": 1, "a": 2, "c": 2}


def test_cohens_d_matches_the_sleep_data_set():
    assert compute_cohens_d(*EXTRA_SLEEP_HOURS) == approx(-0.8321811)


def test_cliffs_delta_matches_hogarty_and_kromrey_example():
    treatment_group = [10, 10, 20, 20, 20, 30, 30, 30, 40, 50]
    control_group = [10, 20, 30, 40, 40, 50]
    assert compute_cliffs_delta(treatment_group, control_group) == approx(-0.25)


def test_spearman_matches_wikipedia_iq_and_television_example():
    iq_scores = [106, 100, 86, 101, 99, 103, 97, 113, 112, 110]
    television_hours = [7, 27, 2, 50, 28, 29, 20, 12, 6, 17]
    assert compute_spearman(iq_scores, television_hours) == approx((-29 / 165, 0.632), abs=5e-3)


def test_corrections_match_wikipedia_example_and_ignore_nan():
    p_values = [0.01, 0.04, nan, 0.03, 0.005]
    assert adjust_holm(p_values) == approx([0.03, 0.06, nan, 0.06, 0.02], nan_ok=True)
    assert adjust_bonferroni(p_values) == approx([0.04, 0.16, nan, 0.12, 0.02], nan_ok=True)


@pytest.mark.parametrize(
    ("effect_size", "bounds", "expected_magnitude"),
    [
        (0.11, CLIFF_BOUNDS, "negligible"),
        (0.15, CLIFF_BOUNDS, "small"),
        (-0.27, CLIFF_BOUNDS, "small"),
        (0.47, CLIFF_BOUNDS, "medium"),
        (0.48, CLIFF_BOUNDS, "large"),
        (0.12, COHEN_BOUNDS, "negligible"),
        (0.44, COHEN_BOUNDS, "small"),
        (1.40, COHEN_BOUNDS, "large"),
        (nan, COHEN_BOUNDS, None),
    ],
)
def test_effect_sizes_are_classified_as_in_the_replicated_papers(
    effect_size, bounds, expected_magnitude
):
    assert classify_effect_size(effect_size, bounds) == expected_magnitude


@pytest.mark.parametrize(
    "compute_statistic",
    [compute_rank_sum_p_value, compute_signed_rank_p_value, compute_cliffs_delta, compute_cohens_d],
)
def test_statistic_is_undefined_for_a_sample_without_values(compute_statistic):
    assert isnan(compute_statistic([nan, nan], [1, 2]))


def test_equal_samples_have_a_p_value_of_one_despite_rounding_errors():
    assert compute_rank_sum_p_value([1, 1], [1, 1]) == 1
    assert compute_signed_rank_p_value([0.1 + 0.2, 2], [0.3, 2]) == 1


def test_spearman_is_undefined_for_a_constant_sample():
    assert isnan(compute_spearman([1, 1, 1], [1, 2, 3])[0])


@given(SAMPLES, SAMPLES)
def test_cliffs_delta_equals_the_mean_sign_of_all_differences(first_sample, second_sample):
    expected_delta = np.sign(np.subtract.outer(first_sample, second_sample)).mean()
    assert compute_cliffs_delta(first_sample, second_sample) == approx(expected_delta)


@given(st.lists(st.floats(0, 1), max_size=10))
def test_holm_is_between_no_correction_and_bonferroni(p_values):
    assert (p_values <= adjust_holm(p_values)).all()
    assert (adjust_holm(p_values) <= adjust_bonferroni(p_values)).all()
