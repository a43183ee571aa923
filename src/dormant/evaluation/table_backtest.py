"""Backtest a learner on folds of a table: fit it, rank the test rows, and compute all measures."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from dormant.common.arrays import FloatArray
from dormant.datasets.table import (
    LABEL_ROLES,
    ROLES,
    find_metric_of_kind,
    get_grain,
    list_metric_names,
    to_feature_matrix,
    to_label_array,
)
from dormant.datasets.timeline import compute_file_indexes, compute_release_days
from dormant.evaluation.backtest import RankedFold, RankedItems, aggregate_scores, run_backtest
from dormant.evaluation.baselines import (
    PREVIOUS_LABEL,
    FileTimeline,
    compute_baseline_scores,
    get_previous_labels,
)
from dormant.evaluation.effort import (
    get_changed_line_counts,
    get_inspection_effort,
    get_metric_of_kind,
    get_row_sizes,
)
from dormant.evaluation.measures import average_measures, compute_measures, flag_top_scores
from dormant.evaluation.prediction import Predictor
from dormant.evaluation.splits import Fold

# The columns that identify a row and its release. In `ROLES` they precede the label.
_IDENTITY_COLUMNS = ROLES[: ROLES.index("defective")]

RowFilter = Callable[[pl.DataFrame], pl.DataFrame]
FitFunction = Callable[[pl.DataFrame], Predictor]


@dataclass(frozen=True)
class FoldScore:
    """The measures of one ranking in one fold. The field names are output columns."""

    fold: str
    ranking: str  # The name of the learner or of a baseline.
    train_rows: int  # The number of rows that the learner was trained on.
    train_defective: int
    test_rows: int
    test_defective: int
    measures: dict[str, float]

    def to_row(self) -> dict[str, str | float]:
        """Return the fields as one flat dictionary, in which each measure has its own key."""
        fields = {name: value for name, value in vars(self).items() if name != "measures"}
        return fields | self.measures


class _FoldMetadata(NamedTuple):
    """The name of a fold, and the row counts that `FoldScore` reports."""

    name: str
    row_counts: tuple[int, int, int, int]  # In the order of the fields of `FoldScore`.


def backtest_learner(
    folds: Iterable[Fold],
    learner_name: str,
    fit: FitFunction,
    *,
    hindsight: bool = False,
    select_rows: RowFilter | None = None,
    per_effort: bool = False,
    jobs: int | None = 1,
) -> Iterator[list[FoldScore]]:
    """Yield, for each fold, the score of the model that `fit` returns and then the baselines'.

    `hindsight` states that the training labels may come from after the test release.
    `select_rows` returns the training rows that `fit` really uses, and affects only the reported
    row counts. With `per_effort`, the effort-aware measures inspect the learner's rows by risk per
    unit of effort. `jobs` is passed to `run_backtest`.
    """
    rank_fold = partial(
        _rank_fold,
        learner_name=learner_name,
        fit=fit,
        hindsight=hindsight,
        select_rows=select_rows,
        per_effort=per_effort,
    )
    for scored_fold in run_backtest(folds, rank_fold, _measure_ranking, jobs=jobs):
        fold_name, row_counts = scored_fold.metadata
        yield [
            FoldScore(fold_name, ranking_name, *row_counts, measures)
            for ranking_name, measures in scored_fold.scores.items()
        ]


def score_fold(
    fold: Fold, learner_name: str, fit: FitFunction, *, hindsight: bool = False
) -> list[FoldScore]:
    """Return the scores of `backtest_learner` for a single fold."""
    [scores] = backtest_learner([fold], learner_name, fit, hindsight=hindsight)
    return scores


def summarize_scores(scores: Iterable[FoldScore]) -> dict[str, dict[str, float]]:
    """Return the mean of each measure over the folds, by ranking name and then measure name."""
    return aggregate_scores(({score.ranking: score.measures} for score in scores), average_measures)


def compute_fold_baselines(fold: Fold, *, hindsight: bool = False) -> dict[str, FloatArray]:
    """Return the scores of the test rows under each baseline for which `fold` has the metrics.

    The baseline `previous-label` is included only with `hindsight`.
    """
    metric_names = list_metric_names(fold.test)
    all_rows = _concatenate_baseline_columns(fold)
    timeline = FileTimeline(compute_file_indexes(all_rows), compute_release_days(all_rows))
    train_slice, test_slice = slice(fold.train.height), slice(fold.train.height, None)

    def get_decayed_counts(kind: str) -> FloatArray | None:
        """Return the decayed count of commits or of fixes for each test row, if available."""
        # A mined table has counts that were decayed commit by commit. Other tables have only a
        # count for each release, which is decayed here.
        if f"faded_{kind}" in metric_names:
            return np.nan_to_num(to_feature_matrix(fold.test, [f"faded_{kind}"])[:, 0])
        counts = get_metric_of_kind(all_rows, kind)
        return None if counts is None else timeline.compute_decayed_counts(counts)[test_slice]

    scores = compute_baseline_scores(
        get_row_sizes(fold.test), get_decayed_counts("commits"), get_decayed_counts("fixes")
    )
    if line_counts := get_changed_line_counts(fold.test):
        scores = {"lines-added": np.nan_to_num(line_counts.added_counts)} | scores
    if get_grain(fold.test) == "line" and "age" in metric_names:
        scores = {"youngest-first": -to_feature_matrix(fold.test, ["age"])[:, 0]} | scores
    file_indexes = timeline.file_indexes
    if hindsight and np.isin(file_indexes[test_slice], file_indexes[train_slice]).any():
        previous_labels = get_previous_labels(timeline, to_label_array(fold.train))
        scores[PREVIOUS_LABEL] = previous_labels[test_slice]
    return scores


def _concatenate_baseline_columns(fold: Fold) -> pl.DataFrame:
    """Return the training rows and then the test rows, with the columns that baselines read."""
    metric_names = list_metric_names(fold.test)
    candidate_columns = [
        *_IDENTITY_COLUMNS,
        *(find_metric_of_kind(metric_names, kind) for kind in ("size", "commits", "fixes")),
    ]
    shared_columns = [
        name
        for name in candidate_columns
        if name in fold.test.columns and name in fold.train.columns
    ]
    # The column of row indexes preserves the number of rows if no column is shared.
    tables = [
        table.select(*shared_columns, pl.int_range(pl.len())) for table in (fold.train, fold.test)
    ]
    return pl.concat(tables, how="vertical_relaxed")


def _rank_fold(
    fold: Fold,
    *,
    learner_name: str,
    fit: FitFunction,
    hindsight: bool,
    select_rows: RowFilter | None,
    per_effort: bool,
) -> RankedFold[_FoldMetadata]:
    """Fit the learner, and rank the test rows of `fold` with it and with each baseline."""
    y_true, effort = to_label_array(fold.test), get_inspection_effort(fold.test)
    prediction = fit(fold.train).predict(fold.test.drop(LABEL_ROLES, strict=False))
    rankings = {
        learner_name: RankedItems(
            y_true,
            prediction.risk,
            effort,
            prediction.flagged,
            is_probability=prediction.is_probability,
            per_effort=per_effort,
        )
    }
    # A baseline has no threshold of its own, so it flags as many rows as the learner did.
    flagged_count = int(prediction.flagged.sum())
    for name, scores in compute_fold_baselines(fold, hindsight=hindsight).items():
        is_label = name == PREVIOUS_LABEL
        flagged = scores > 0 if is_label else flag_top_scores(scores, flagged_count)
        rankings[name] = RankedItems(y_true, scores, effort, flagged, is_probability=is_label)

    train = select_rows(fold.train) if select_rows else fold.train
    row_counts = train.height, int(to_label_array(train).sum()), len(y_true), int(y_true.sum())
    return RankedFold(_FoldMetadata(fold.name, row_counts), rankings)


def _measure_ranking(items: RankedItems) -> dict[str, float]:
    """Return all measures of `items`, by name."""
    return compute_measures(
        items.y_true,
        items.priorities,
        items.flagged,
        items.effort,
        is_probability=items.is_probability,
        per_effort=items.per_effort,
    )
