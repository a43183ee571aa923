"""The RIPPER rule learner, which Weka calls JRip.

Source: Cohen, "Fast Effective Rule Induction" (1995). Misclassified rows are encoded as in Quinlan,
"MDL and Categorical Theories (Continued)" (1995).
"""

import math
from dataclasses import dataclass, field

import numpy as np

from dormant.learners.base import RandomState, create_random_generator
from dormant.learners.counts import Array, sample_holdout_counts
from dormant.learners.rules import Condition, Rule, RuleLearner, compute_coverage_mask
from dormant.learners.sample import Sample

# Rules are added until the description length exceeds the shortest one so far by this much.
_MAX_SURPLUS_BITS = 64


class JRip(RuleLearner):
    """A rule list with rules for every class except the most frequent one, rarest class first.

    Each rule covers at least `min_leaf` rows of its class while it grows, and is pruned on
    1 / `folds` of the rows. `optimisations` is the number of passes that revise the rules.
    """

    def __init__(
        self,
        min_leaf: int = 2,
        folds: int = 3,
        optimisations: int = 2,
        random_state: RandomState = 0,
    ) -> None:
        self.min_leaf = min_leaf
        self.folds = folds
        self.optimisations = optimisations
        self.random_state = random_state

    def _fit_counts(self, rows: Array, counts: Array) -> None:
        generator = create_random_generator(self.random_state)
        condition_count = 2 * sum(len(np.unique(column)) for column in rows.T)
        rules: list[Rule] = []
        uncovered_counts = counts
        for class_index in counts.sum(axis=1).argsort(kind="stable")[:-1]:
            positive_counts = uncovered_counts[class_index]
            negative_counts = uncovered_counts.sum(axis=0) - positive_counts
            sample = Sample.from_rows(rows, np.array([positive_counts, negative_counts]))
            search = _RuleSearch(sample, condition_count, self.min_leaf, self.folds, generator)
            class_rules = search.add_rules([])
            for _ in range(self.optimisations):
                class_rules = search.add_rules(search.optimise_rules(class_rules))
                class_rules = search.remove_redundant_rules(class_rules)
            rules += class_rules
            uncovered_counts = uncovered_counts * ~search.compute_coverage(class_rules)
        self._store_rules(rules, rows, counts)


@dataclass
class _RuleSearch:
    """The search for the rules of one class.

    All counts have two rows: the positives, which belong to that class, and the negatives.
    """

    sample: Sample
    condition_count: int  # The number of possible conditions.
    min_leaf: int
    fold_count: int
    generator: np.random.Generator
    masks_by_rule: dict[Rule, Array] = field(default_factory=dict)  # Caches each rule's coverage.

    def add_rules(self, rules: list[Rule]) -> list[Rule]:
        """Return `rules`, followed by new rules for the positive rows that they do not cover."""
        min_bits = min(self.compute_description_bits(rules[:end]) for end in range(len(rules) + 1))
        while (uncovered_counts := self.sample.counts * ~self.compute_coverage(rules))[0].any():
            holdout_counts = sample_holdout_counts(
                uncovered_counts, self.fold_count, self.generator
            )
            rule = self.grow_rule((), uncovered_counts - holdout_counts)
            if not rule:
                break
            # Prune the rule to the prefix with the highest smoothed precision on the holdout.
            positives, negatives = self.count_prefix_coverage(rule, holdout_counts)
            rule = rule[: ((positives + 1) / (positives + negatives + 2)).argmax() + 1]
            positives, negatives = uncovered_counts @ self.compute_coverage([rule])
            bits = self.compute_description_bits([*rules, rule])
            if negatives >= positives or bits > min_bits + _MAX_SURPLUS_BITS:
                break
            rules, min_bits = [*rules, rule], min(min_bits, bits)
        return rules

    def optimise_rules(self, rules: list[Rule]) -> list[Rule]:
        """Return `rules`, each replaced by the variant that gives the shortest description.

        The variants are the rule itself, an extension of it, and a rule that is grown from scratch.
        """
        rules = list(rules)
        for index, rule in enumerate(rules):
            earlier_rules, later_rules = rules[:index], rules[index + 1 :]
            uncovered_counts = self.sample.counts * ~self.compute_coverage(earlier_rules)
            holdout_counts = sample_holdout_counts(
                uncovered_counts, self.fold_count, self.generator
            )
            # A row that a later rule covers is classified as positive with any variant.
            pruning_counts = holdout_counts * ~self.compute_coverage(later_rules)
            variants = [rule]
            for initial_rule in (rule, ()):
                if grown_rule := self.grow_rule(initial_rule, uncovered_counts - holdout_counts):
                    positives, negatives = self.count_prefix_coverage(grown_rule, pruning_counts)
                    variants.append(grown_rule[: (positives - negatives).argmax() + 1])
            rules[index] = min(
                variants,
                key=lambda variant: self.compute_description_bits(
                    self.remove_redundant_rules([*earlier_rules, variant, *later_rules], index)
                ),
            )
        return rules

    def remove_redundant_rules(self, rules: list[Rule], start_index: int = 0) -> list[Rule]:
        """Return `rules` without those from `start_index` on that lengthen the description.

        The last rule is considered first.
        """
        masks = [self.compute_coverage([rule]) for rule in rules]
        rules_per_row = np.sum(masks, axis=0)
        covered_counts = self.sample.counts @ self.compute_coverage(rules)
        retained_rules = list(rules)
        for index in reversed(range(start_index, len(rules))):
            is_only_rule = masks[index] & (rules_per_row == 1)
            exclusive_counts = self.sample.counts.compress(is_only_rule, axis=1).sum(axis=1)
            rule_bits = self.compute_rule_bits(rules[index])
            bits_with_rule = self.compute_exception_bits(covered_counts) + rule_bits
            bits_without_rule = self.compute_exception_bits(covered_counts - exclusive_counts)
            positives, negatives = exclusive_counts
            if bits_without_rule <= bits_with_rule or negatives >= positives:
                del retained_rules[index]
                covered_counts = covered_counts - exclusive_counts
                rules_per_row = rules_per_row - masks[index]
        return retained_rules

    def grow_rule(self, rule: Rule, counts: Array) -> Rule:
        """Extend `rule` by the condition with the best FOIL gain, until it covers no negatives."""
        is_covered = compute_coverage_mask(rule, self.sample.columns)
        sample = self.sample.replace_counts(counts * is_covered)
        while sample.class_totals.all():
            cuts = sample.find_cuts()
            # Each cut offers two conditions: the rows below it, and the rows above it.
            positives, negatives = np.hstack([cuts.counts_below, cuts.counts_above])
            rule_precision = (sample.class_totals[0] + 1) / (sample.class_totals.sum() + 1)
            precisions = (positives + 1) / (positives + negatives + 1)
            gains = positives * np.log2(precisions / rule_precision)
            if not (gains > 0).any() or positives[gains.argmax()] < self.min_leaf:
                break
            is_above, best_cut = divmod(int(gains.argmax()), len(cuts.features))
            if is_above:
                condition = Condition(cuts.features[best_cut], low=cuts.high_values[best_cut])
            else:
                condition = Condition(cuts.features[best_cut], high=cuts.low_values[best_cut])
            rule = (*rule, condition)
            sample = sample.select_rows(condition.compute_mask(sample.columns))
        return rule

    def count_prefix_coverage(self, rule: Rule, counts: Array) -> Array:
        """Return the positives and negatives that each non-empty prefix of `rule` covers."""
        masks = [condition.compute_mask(self.sample.columns) for condition in rule]
        covered_counts: Array = counts @ np.logical_and.accumulate(masks).T
        return covered_counts

    def compute_coverage(self, rules: list[Rule]) -> Array:
        """Return a mask of the rows that any of `rules` covers."""
        is_covered = np.zeros(self.sample.columns.shape[1], dtype=bool)
        for rule in rules:
            if rule not in self.masks_by_rule:
                self.masks_by_rule[rule] = compute_coverage_mask(rule, self.sample.columns)
            is_covered |= self.masks_by_rule[rule]
        return is_covered

    def compute_description_bits(self, rules: list[Rule]) -> float:
        """Return the description length of `rules` and of the rows that they misclassify."""
        covered_counts = self.sample.counts @ self.compute_coverage(rules)
        return self.compute_exception_bits(covered_counts) + sum(map(self.compute_rule_bits, rules))

    def compute_rule_bits(self, rule: Rule) -> float:
        """Return the bits that encode the length of `rule` and its conditions."""
        length = len(rule)
        length_bits = math.log2(length) + 2 * math.log2(max(1, math.log2(length)))
        # The sum is halved, because conditions are partly redundant.
        return (length_bits + _compute_subset_bits(self.condition_count, length, length)) / 2

    def compute_exception_bits(self, covered_counts: Array) -> float:
        """Return the bits that identify the rows that rules with `covered_counts` misclassify."""
        positives, negatives = self.sample.class_totals.tolist()
        true_positives, false_positives = covered_counts.tolist()
        row_count, false_negatives = positives + negatives, positives - true_positives
        covered_rows = true_positives + false_positives
        uncovered_rows = row_count - covered_rows
        expected_false_positives, expected_false_negatives = false_positives, false_negatives
        # The larger side is encoded by the fraction of all errors that is expected on that side.
        if covered_rows > row_count / 2:
            expected_false_positives = (false_positives + false_negatives) * positives / row_count
        else:
            expected_false_negatives = (false_positives + false_negatives) * negatives / row_count
        return (
            math.log2(row_count + 1)
            + _compute_subset_bits(covered_rows, false_positives, expected_false_positives)
            + _compute_subset_bits(uncovered_rows, false_negatives, expected_false_negatives)
        )


def _compute_subset_bits(set_size: float, subset_size: float, expected_size: float) -> float:
    """Return the bits that identify a subset, for a decoder that expects `expected_size` items."""
    fraction = min(max(expected_size / max(set_size, 1), 1e-12), 1 - 1e-12)
    return -subset_size * math.log2(fraction) - (set_size - subset_size) * math.log2(1 - fraction)
