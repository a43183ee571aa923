"""Growing, storing and evaluating binary decision trees.

No function is recursive, because a tree can be deeper than Python's recursion limit.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dormant.common.errors import DormantError
from dormant.learners.base import Learner
from dormant.learners.counts import Array
from dormant.learners.sample import Sample


class Split(NamedTuple):
    """The test of a node. Rows whose `feature` is at most `threshold` go to the first child."""

    feature: int
    threshold: float


_LEAF_SPLIT = Split(0, 0.0)  # A placeholder, because the fitted arrays have an entry for each node.


@dataclass(eq=False)
class Node:
    """A node of a tree during training. It has either two children or none."""

    counts: Array  # The number of training rows of each class that reach this node.
    split: Split = _LEAF_SPLIT
    children: tuple["Node", ...] = ()

    def list_subtree(self) -> list["Node"]:
        """Return this node and all its descendants, in breadth-first order."""
        nodes = [self]
        for node in nodes:
            nodes.extend(node.children)
        return nodes

    def route_sample(self, sample: Sample) -> Iterator[tuple["Node", Sample]]:
        """Yield each node of this subtree, parents first, with the rows that reach it."""
        stack = [(self, sample)]
        while stack:
            node, node_sample = stack.pop()
            yield node, node_sample
            if node.children:
                stack.extend(zip(node.children, node_sample.split_rows(*node.split), strict=True))


def count_leaf_errors(counts: Array) -> float:
    """Return the number of rows that a leaf with these class `counts` misclassifies."""
    return float(counts.sum() - counts.max())


def grow_tree(sample: Sample, choose_split: Callable[[Sample], Split | None]) -> Node:
    """Return the root of a tree, split until each leaf is pure or `choose_split` returns None."""
    root = Node(sample.class_totals)
    stack = [(root, sample)]
    while stack:
        node, node_sample = stack.pop()
        if count_leaf_errors(node.counts) and (split := choose_split(node_sample)):
            child_samples = node_sample.split_rows(*split)
            node.split = split
            node.children = tuple(Node(child_sample.class_totals) for child_sample in child_samples)
            stack.extend(zip(node.children, child_samples, strict=True))
    return root


class TreeLearner(Learner):
    """A learner that stores its tree as arrays over the nodes, in breadth-first order.

    `child_` is the index of each node's first child, or 0 for a leaf. The second child follows the
    first. `feature_` and `threshold_` are each node's split, and `counts_` has its class counts.
    """

    def _store_tree(self, root: Node) -> None:
        nodes = root.list_subtree()
        is_internal = np.array([bool(node.children) for node in nodes])
        self.child_ = np.where(is_internal, 2 * is_internal.cumsum() - 1, 0)
        self.feature_ = np.array([node.split.feature for node in nodes])
        self.threshold_ = np.array([node.split.threshold for node in nodes])
        self.counts_ = np.column_stack([node.counts for node in nodes])

    def _compute_votes(self, X: Array) -> Array:
        node_indexes = np.zeros(len(X), dtype=np.intp)
        active_rows = np.arange(len(X))  # The rows that have not reached a leaf yet.
        while len(active_rows := active_rows[self.child_[node_indexes[active_rows]] != 0]):
            parents = node_indexes[active_rows]
            is_above = X[active_rows, self.feature_[parents]] > self.threshold_[parents]
            children = self.child_[parents] + is_above
            if (children <= parents).any():
                raise DormantError(
                    "The model is corrupt: its decision tree contains a cycle. Train it again.",
                    code="bad-file",
                )
            node_indexes[active_rows] = children
        return self.counts_[:, node_indexes]
