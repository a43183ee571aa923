"""A decision tree with reduced-error pruning.

Source: Quinlan, "Simplifying Decision Trees" (1987).
"""

from dormant.learners.base import RandomState, create_random_generator
from dormant.learners.counts import Array, compute_midpoint, sample_holdout_counts
from dormant.learners.sample import Sample
from dormant.learners.tree import Node, Split, TreeLearner, grow_tree


class REPTree(TreeLearner):
    """A tree that is grown by information gain, and pruned on 1 / `folds` of the rows.

    The pruning rows are held out from growing. `min_leaf` is the minimum number of rows in a leaf.
    """

    def __init__(self, min_leaf: int = 2, folds: int = 3, random_state: RandomState = 0) -> None:
        self.min_leaf = min_leaf
        self.folds = folds
        self.random_state = random_state

    def _fit_counts(self, rows: Array, counts: Array) -> None:
        sample = Sample.from_rows(rows, counts)
        generator = create_random_generator(self.random_state)
        holdout_counts = sample_holdout_counts(counts, self.folds, generator)
        root = grow_tree(sample.replace_counts(counts - holdout_counts), self._choose_split)
        _prune_tree(root, sample.replace_counts(holdout_counts))
        self._store_tree(root)

    def _choose_split(self, sample: Sample) -> Split | None:
        """Return the split with the highest information gain, or None if no split has any."""
        cuts = sample.find_cuts(self.min_leaf)
        gains = cuts.compute_gains()
        if not gains.any():
            return None
        best_cut = gains.argmax()
        threshold = compute_midpoint(cuts.low_values[best_cut], cuts.high_values[best_cut])
        return Split(int(cuts.features[best_cut]), float(threshold))


def _prune_tree(root: Node, holdout_sample: Sample) -> None:
    """Replace each subtree by a leaf unless it makes fewer errors on `holdout_sample`."""
    node_counts = [
        (node, sample.class_totals) for node, sample in root.route_sample(holdout_sample)
    ]
    errors_by_node: dict[Node, float] = {}
    for node, holdout_counts in reversed(node_counts):
        leaf_errors = holdout_counts.sum() - holdout_counts[node.counts.argmax()]
        subtree_errors = sum(errors_by_node[child] for child in node.children)
        if leaf_errors <= subtree_errors:
            node.children = ()
        errors_by_node[node] = subtree_errors if node.children else leaf_errors
        # The probabilities are estimated from all rows, including the held-out ones.
        node.counts = node.counts + holdout_counts
