"""Ordered rule lists, in which the first rule that covers a row classifies it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dormant.learners.base import Learner
from dormant.learners.counts import Array, sum_counts_by_group


class Condition(NamedTuple):
    """The condition that the value of `feature` is between `low` and `high`, both inclusive."""

    feature: int
    low: float = -np.inf
    high: float = np.inf

    def compute_mask(self, columns: Array) -> Array:
        """Return which rows meet the condition. `columns` has the shape (features, rows)."""
        values: Array = columns[self.feature]
        return (values >= self.low) & (values <= self.high)


Rule = tuple[Condition, ...]  # A conjunction. The empty rule covers every row.


def compute_coverage_mask(rule: Rule, columns: Array) -> Array:
    """Return which rows meet all conditions of `rule`. `columns` has the shape (features, rows)."""
    is_covered = np.ones(columns.shape[1], dtype=bool)
    for condition in rule:
        is_covered &= condition.compute_mask(columns)
    return is_covered


class RuleLearner(Learner):
    """A learner that stores each rule as the bounds of every feature: a row of `low_` and `high_`.

    The last rule has no bounds and is the default. `counts_` has the class counts of each rule.
    """

    def _store_rules(self, rules: Sequence[Rule], rows: Array, counts: Array) -> None:
        self.low_ = np.full((len(rules) + 1, rows.shape[1]), -np.inf)
        self.high_ = -self.low_
        for lower_bounds, upper_bounds, rule in zip(self.low_, self.high_, rules, strict=False):
            for feature, low, high in rule:
                lower_bounds[feature] = max(lower_bounds[feature], low)
                upper_bounds[feature] = min(upper_bounds[feature], high)
        # A rule that classifies no training row gets the class counts of the whole training set.
        rule_indexes = self._find_first_rules(rows)
        used_rules = np.unique(rule_indexes)
        self.counts_ = np.tile(counts.sum(axis=1, keepdims=True), len(self.low_))
        self.counts_[:, used_rules] = sum_counts_by_group(counts, rule_indexes)[:, used_rules]

    def _find_first_rules(self, X: Array) -> Array:
        """Return the index of the first rule that covers each row of `X`."""
        columns = np.ascontiguousarray(X.T)
        rule_indexes = np.zeros(len(X), dtype=np.intp)
        for index in reversed(range(len(self.low_))):
            lower_bounds, upper_bounds = self.low_[index], self.high_[index]
            is_bounded = np.isfinite(lower_bounds) | np.isfinite(upper_bounds)
            rule = tuple(
                Condition(feature, lower_bounds[feature], upper_bounds[feature])
                for feature in np.flatnonzero(is_bounded).tolist()
            )
            rule_indexes[compute_coverage_mask(rule, columns)] = index
        return rule_indexes

    def _compute_votes(self, X: Array) -> Array:
        return self.counts_[:, self._find_first_rules(X)]
