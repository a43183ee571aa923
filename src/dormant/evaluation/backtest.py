"""The backtest loop: score a model's ranking beside the baselines in each fold, and aggregate.

`evaluate`, the studies, and the track records of `scan` and `plan` all run this loop. Each of them
supplies its folds, a function that ranks the items of one fold, and a measure:

    scored_folds = run_backtest(folds, rank_fold, measure)
    means = aggregate_scores((fold.scores for fold in scored_folds), fmean)

`scan` and `plan` import this module, so it must import neither polars nor scikit-learn.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from msgspec import Struct
from numpy.typing import ArrayLike

from dormant.common.arrays import BoolArray, FloatArray

FoldT = TypeVar("FoldT")
MetadataT = TypeVar("MetadataT")
ScoreT = TypeVar("ScoreT")  # The value of a measure: one number, a curve, or several measures.
AggregateT = TypeVar("AggregateT")


@dataclass(frozen=True)
class RankedItems:
    """The test items of a fold, as ranked by a model or by a baseline.

    An item is a file, a commit, a passage or a line. Each array has one value for each item.
    """

    y_true: BoolArray | FloatArray  # Whether the item is defective, or its number of later fixes.
    priorities: FloatArray  # Items are inspected in descending order of priority.
    effort: ArrayLike | None = None  # The cost of inspecting each item.
    flagged: BoolArray | None = None  # The predicted labels.
    is_probability: bool = False  # Whether `priorities` are probabilities of a defect.
    per_effort: bool = False  # Whether effort-aware measures rank by priority divided by effort.


class RankedFold(Struct, Generic[MetadataT], frozen=True):
    """The rankings to compare in one fold."""

    metadata: MetadataT  # What the caller needs to report the fold, such as its name and size.
    rankings: Mapping[str, RankedItems]  # By name: the model's first, and then the baselines'.


class ScoredFold(Struct, Generic[MetadataT, ScoreT], frozen=True):
    """The `metadata` of a `RankedFold`, and the score of each of its rankings in the same order."""

    metadata: MetadataT
    scores: dict[str, ScoreT]


def run_backtest(
    folds: Iterable[FoldT],
    rank_fold: Callable[[FoldT], RankedFold[MetadataT]],
    measure: Callable[[RankedItems], ScoreT],
    *,
    jobs: int | None = 1,
) -> Iterator[ScoredFold[MetadataT, ScoreT]]:
    """Return an iterator over the scores of each of `folds`, in the order of `folds`.

    With `jobs=1`, a fold is ranked only when its result is requested, so the caller can stop
    early. Any other value is the number of worker processes, and None means one for each core.
    """
    score_fold = partial(_score_fold, rank_fold, measure)
    if jobs == 1:
        return map(score_fold, folds)
    from dormant.common.parallel.tasks import run_tasks

    return _restore_order(run_tasks(score_fold, folds, jobs=jobs))


def aggregate_scores(
    scores_by_fold: Iterable[Mapping[str, ScoreT]], aggregate: Callable[[list[ScoreT]], AggregateT]
) -> dict[str, AggregateT]:
    """Return, for each ranking, `aggregate` applied to its scores in the folds that include it."""
    scores_by_ranking: dict[str, list[ScoreT]] = defaultdict(list)
    for fold_scores in scores_by_fold:
        for name, score in fold_scores.items():
            scores_by_ranking[name].append(score)
    return {name: aggregate(scores) for name, scores in scores_by_ranking.items()}


def _score_fold(
    rank_fold: Callable[[FoldT], RankedFold[MetadataT]],
    measure: Callable[[RankedItems], ScoreT],
    fold: FoldT,
) -> ScoredFold[MetadataT, ScoreT]:
    """Rank the items of `fold`, and apply `measure` to the model's ranking and each baseline's."""
    ranked_fold = rank_fold(fold)
    scores = {name: measure(items) for name, items in ranked_fold.rankings.items()}
    return ScoredFold(ranked_fold.metadata, scores)


def _restore_order(indexed_results: Iterable[tuple[int, ScoreT]]) -> Iterator[ScoreT]:
    """Yield the results by ascending index, each as soon as all earlier ones have arrived."""
    pending_results: dict[int, ScoreT] = {}
    next_index = 0
    for index, result in indexed_results:
        pending_results[index] = result
        while next_index in pending_results:
            yield pending_results.pop(next_index)
            next_index += 1
