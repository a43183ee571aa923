"""The C4.5 decision tree, which Weka calls J48.

Source: Quinlan, "C4.5: Programs for Machine Learning" (1993), with the penalty on numeric tests
from his "Improved Use of Continuous Attributes in C4.5" (1996).
"""

import math
from dataclasses import replace
from functools import partial
from statistics import NormalDist

import numpy as np

from dormant.learners.counts import Array, compute_information_bits, compute_midpoint
from dormant.learners.sample import Sample
from dormant.learners.tree import Node, Split, TreeLearner, count_leaf_errors, grow_tree

PRUNING_TOLERANCE = 0.1  # The number of estimated errors that a simpler tree may add.


def choose_split(sample: Sample, min_leaf: int) -> Split | None:
    """Return the split of `sample` that C4.5 chooses, or None if no split gains information.

    The candidates are the best cut of each feature. Of those with at least the average gain, the
    one with the highest gain ratio is chosen.
    """
    row_count = sample.class_totals.sum()
    if row_count < 2 * min_leaf:
        return None
    # C4.5 requires a tenth of the mean class size on each side, but no more than 25 rows.
    min_side_rows = max(min_leaf, min(25, 0.1 * row_count / len(sample.class_totals)))
    cuts = sample.find_cuts(min_side_rows)
    if not len(cuts.features):
        return None
    gains = cuts.compute_gains()
    cuts_per_feature = np.bincount(cuts.features)
    cuts_per_feature = cuts_per_feature[cuts_per_feature > 0]
    ends = cuts_per_feature.cumsum()
    feature_ranges = zip(ends - cuts_per_feature, ends, strict=True)
    candidates = np.array([start + gains[start:end].argmax() for start, end in feature_ranges])

    # Each gain is reduced by the bits that identify the cut among those of its feature.
    net_gains = gains[candidates] - np.log2(cuts_per_feature)
    candidates, net_gains = candidates[net_gains > 0], net_gains[net_gains > 0]
    if not len(candidates):
        return None
    rows_below = cuts.counts_below[:, candidates].sum(axis=0)
    split_bits = compute_information_bits(np.array([rows_below, row_count - rows_below]))
    has_average_gain = net_gains >= net_gains.mean() - 1e-3 * row_count
    best_cut = candidates[np.where(has_average_gain, net_gains / split_bits, 0).argmax()]

    # The threshold is a value that occurs in the training data.
    column = sample.columns[cuts.features[best_cut]]
    midpoint = compute_midpoint(cuts.low_values[best_cut], cuts.high_values[best_cut])
    return Split(int(cuts.features[best_cut]), float(column[column <= midpoint].max()))


def estimate_errors(counts: Array, confidence: float) -> float:
    """Return the errors of a leaf with these `counts`, at the upper limit of its error rate."""
    row_count, error_count = float(counts.sum()), count_leaf_errors(counts)
    if not row_count:
        return 0
    if not error_count:
        return row_count * (1 - math.pow(confidence, 1 / row_count))
    z_score = NormalDist().inv_cdf(1 - confidence)
    z_squared = z_score * z_score
    error_count += 0.5  # The continuity correction.
    margin = z_score * math.sqrt(error_count * (1 - error_count / row_count) + z_squared / 4)
    return row_count * (error_count + z_squared / 2 + margin) / (row_count + z_squared)


class J48(TreeLearner):
    """A pruned C4.5 tree.

    A lower `confidence` prunes more. `min_leaf` is the minimum number of rows in a leaf.
    """

    def __init__(self, confidence: float = 0.25, min_leaf: int = 2) -> None:
        self.confidence = confidence
        self.min_leaf = min_leaf

    def _fit_counts(self, rows: Array, counts: Array) -> None:
        sample = Sample.from_rows(rows, counts)
        root = grow_tree(sample, partial(choose_split, min_leaf=self.min_leaf))
        _collapse_subtrees(root)
        # Pruning searches for no new cuts, so the sort order of one feature is sufficient.
        self._prune_tree(root, replace(sample, sorted_indexes=sample.sorted_indexes[:1]))
        self._store_tree(root)

    def _prune_tree(self, root: Node, sample: Sample) -> None:
        """Replace each subtree, bottom-up, by a leaf or its larger branch if that is no worse."""
        estimate_leaf_errors = partial(estimate_errors, confidence=self.confidence)
        errors_by_node: dict[Node, float] = {}
        stack = list(root.route_sample(sample))
        while stack:
            node, node_sample = stack.pop()
            node.counts = node_sample.class_totals
            leaf_errors = errors_by_node[node] = estimate_leaf_errors(node.counts)
            if not node.children:
                continue
            subtree_errors = sum(errors_by_node[child] for child in node.children)
            larger_branch = max(node.children, key=lambda child: child.counts.sum())
            branch_errors = sum(
                estimate_leaf_errors(descendant_sample.class_totals)
                for descendant, descendant_sample in larger_branch.route_sample(node_sample)
                if not descendant.children
            )
            if leaf_errors <= min(subtree_errors, branch_errors) + PRUNING_TOLERANCE:
                node.children = ()
            elif branch_errors <= subtree_errors + PRUNING_TOLERANCE:
                # The raised branch now receives more rows, so it is pruned again.
                node.split, node.children = larger_branch.split, larger_branch.children
                stack.extend(node.route_sample(node_sample))
            else:
                errors_by_node[node] = subtree_errors


def _collapse_subtrees(root: Node) -> None:
    """Replace each subtree that corrects no training error by a leaf."""
    errors_by_node: dict[Node, float] = {}
    for node in reversed(root.list_subtree()):
        leaf_errors = count_leaf_errors(node.counts)
        subtree_errors = sum(errors_by_node[child] for child in node.children)
        if subtree_errors >= leaf_errors:
            node.children = ()
        errors_by_node[node] = subtree_errors if node.children else leaf_errors
