"""The permutation ANOVA, checked against published results and exhaustive enumeration."""

from itertools import permutations
from math import isnan, nan

import numpy as np
from pytest import approx

from dormant.evaluation.anova import run_permutation_anova

# Crampton (1947), R's data set `ToothGrowth`. The rows are ordered by supplement and then by dose.
TOOTH_LENGTHS = [
    [4.2, 11.5, 7.3, 5.8, 6.4, 10, 11.2, 11.2, 5.2, 7],
    [16.5, 16.5, 15.2, 17.3, 22.5, 17.3, 13.6, 14.5, 18.8, 15.5],
    [23.6, 18.5, 33.9, 25.5, 26.4, 32.5, 26.7, 21.5, 23.3, 29.5],
    [15.2, 21.5, 17.6, 9.7, 14.5, 10, 8.2, 9.4, 16.5, 9.7],
    [19.7, 23.3, 23.6, 26.4, 20, 25.2, 25.8, 21.2, 14.5, 27.3],
    [25.5, 26.4, 22.4, 24.5, 24.8, 30.9, 26.4, 27.3, 29.4, 23],
]


def test_anova_matches_the_published_table_for_tooth_growth():
    lengths = np.ravel(TOOTH_LENGTHS)
    supplements, doses = np.repeat(["VC", "OJ"], 30), np.tile(np.repeat([0.5, 1, 2], 10), 2)
    terms = run_permutation_anova(lengths, supplements, doses, 20_000)
    assert [term.df for term in terms] == [1, 2, 2, 54]
    assert [term.sum_sq for term in terms] == approx([205.4, 2426.4, 108.3, 712.1], abs=0.051)
    # The F distribution gives p-values of 0.00023, 0 and 0.0219.
    assert terms[0].p < 0.001
    assert terms[1].p == 1 / 20_001
    assert terms[2].p == approx(0.0219, abs=0.004)
    assert terms[:3] == run_permutation_anova(lengths, supplements, doses, 20_000)[:3]


def test_sampled_p_value_approximates_the_p_value_over_all_permutations():
    values, levels = [1.0, 2, 6, 4, 7, 9], [0, 0, 0, 1, 1, 1]
    differences = np.array([abs(sum(order[:3]) - sum(order[3:])) for order in permutations(values)])
    first_term, constant_term, *_ = run_permutation_anova(
        [*values, nan], [*levels, 0], [0] * 7, 20_000
    )
    assert first_term.p == approx(np.mean(differences >= differences[0]), abs=0.01)
    assert constant_term.df == 0 and isnan(constant_term.p)


def test_p_values_are_undefined_for_constant_values():
    terms = run_permutation_anova([2, 2, nan], [0, 1, 1], [0, 0, 1], 9)
    assert all(isnan(term.p) for term in terms)
