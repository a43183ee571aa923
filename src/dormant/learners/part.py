"""The PART rule learner.

Source: Frank and Witten, "Generating Accurate Rule Sets Without Global Optimization" (1998).
"""

from typing import NamedTuple

import numpy as np

from dormant.learners.c45 import PRUNING_TOLERANCE, choose_split, estimate_errors
from dormant.learners.counts import Array, compute_information_bits
from dormant.learners.rules import Condition, Rule, RuleLearner, compute_coverage_mask
from dormant.learners.sample import Sample
from dormant.learners.tree import count_leaf_errors


class _Branch(NamedTuple):
    """A node of a partial tree: the conditions on its path, and the rows that meet them."""

    rule: Rule
    sample: Sample


class PART(RuleLearner):
    """A rule list. Each rule is the largest leaf of a partial C4.5 tree on the uncovered rows.

    A lower `confidence` prunes more. `min_leaf` is the minimum number of rows in a leaf.
    """

    def __init__(self, confidence: float = 0.25, min_leaf: int = 2) -> None:
        self.confidence = confidence
        self.min_leaf = min_leaf

    def _fit_counts(self, rows: Array, counts: Array) -> None:
        uncovered_sample = Sample.from_rows(rows, counts)
        rules = []
        while rule := self._find_next_rule(uncovered_sample):
            rules.append(rule)
            is_covered = compute_coverage_mask(rule, uncovered_sample.columns)
            uncovered_sample = uncovered_sample.select_rows(~is_covered)
        self._store_rules(rules, rows, counts)

    def _find_next_rule(self, sample: Sample) -> Rule:
        """Expand purer branches first until a subtree is not pruned, and return the largest leaf.

        The rule is empty if the whole tree is pruned to its root.
        """
        leaves: list[_Branch] = []
        # An entry that lists its children's counts is already expanded. When it is popped, those
        # children are the last two entries of `leaves`.
        stack: list[tuple[_Branch, list[Array]]] = [(_Branch((), sample), [])]
        while stack:
            branch, child_counts = stack.pop()
            if child_counts:
                subtree_errors = sum(
                    estimate_errors(counts, self.confidence) for counts in child_counts
                )
                leaf_errors = estimate_errors(branch.sample.class_totals, self.confidence)
                if leaf_errors > subtree_errors + PRUNING_TOLERANCE:
                    break
                leaves[-2:] = [branch]
            elif children := self._split_branch(branch):
                stack.append((branch, [child.sample.class_totals for child in children]))
                stack.extend((child, []) for child in reversed(children))
            else:
                leaves.append(branch)
        return max(leaves, key=lambda leaf: leaf.sample.class_totals.sum()).rule

    def _split_branch(self, branch: _Branch) -> list[_Branch]:
        """Return the two children of the best split, the purer one first. A leaf has none."""
        rule, sample = branch
        is_pure = not count_leaf_errors(sample.class_totals)
        if is_pure or not (split := choose_split(sample, self.min_leaf)):
            return []
        feature, threshold = split
        sample_below, sample_above = sample.split_rows(feature, threshold)
        children = [
            _Branch((*rule, Condition(feature, high=threshold)), sample_below),
            _Branch((*rule, Condition(feature, low=np.nextafter(threshold, np.inf))), sample_above),
        ]
        return sorted(children, key=_compute_entropy)


def _compute_entropy(branch: _Branch) -> float:
    counts = branch.sample.class_totals
    return float(compute_information_bits(counts) / counts.sum())
