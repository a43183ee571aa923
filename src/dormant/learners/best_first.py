"""Forward best-first search for a subset of the features."""

import heapq
from collections.abc import Callable
from itertools import count

FeatureSubset = tuple[int, ...]  # Sorted feature indexes.

_MIN_MERIT_IMPROVEMENT = 1e-5


def search_best_first(
    feature_count: int, compute_merit: Callable[[FeatureSubset], float], max_stale_expansions: int
) -> FeatureSubset:
    """Return the subset with the highest merit that a search from the empty subset visits.

    The search stops after `max_stale_expansions` consecutive expansions without an improvement.
    """
    best_subset: FeatureSubset = ()
    best_merit, stale_expansions = compute_merit(best_subset), 0
    insertion_order = count()  # Of subsets with equal merit, the oldest is expanded first.
    frontier = [(-best_merit, next(insertion_order), best_subset)]
    visited_subsets = {best_subset}
    while frontier and stale_expansions < max_stale_expansions:
        _, _, parent_subset = heapq.heappop(frontier)
        stale_expansions += 1
        for feature in range(feature_count):
            subset = tuple(sorted({*parent_subset, feature}))
            if subset in visited_subsets:
                continue
            visited_subsets.add(subset)
            merit = compute_merit(subset)
            heapq.heappush(frontier, (-merit, next(insertion_order), subset))
            if merit > best_merit + _MIN_MERIT_IMPROVEMENT:
                best_subset, best_merit, stale_expansions = subset, merit, 0
    return best_subset
