"""The track record of `scan`: the AUC-PR of its ranking of files at past releases."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

import numpy as np

from dormant.analysis.context import AnalysisContext, ReleaseSnapshot
from dormant.analysis.track_record import (
    MODEL_RANKING,
    TRAINING_OVERLAP_NOTE,
    describe_best_baseline,
    describe_short_history,
    has_mature_release,
)
from dormant.common.arrays import FloatArray
from dormant.common.dates import to_datetime
from dormant.common.text import format_count
from dormant.evaluation.backtest import RankedFold, RankedItems, aggregate_scores, run_backtest
from dormant.evaluation.baselines import compute_baseline_scores
from dormant.evaluation.measures import compute_auc_pr
from dormant.evaluation.prediction import Prediction

# The backtest is inconclusive unless at least one release has this many defective files.
MIN_DEFECTIVE_FILES = 5


@dataclass(frozen=True)
class ScanBacktestResult:
    """The scores of the file rankings at one past release. The field names are JSON keys."""

    release: str
    date: datetime
    files: int  # The number of files in the release.
    defective: int  # The number of those files that are now known to have been defective.
    auc_pr: dict[str, float]  # The keys are "dormant", each baseline's name, and "chance".


def backtest_scan(context: AnalysisContext) -> list[ScanBacktestResult]:
    """Return a result for each test release that has defective and clean files, oldest first."""
    folds = [
        (snapshot, prediction)
        for snapshot, prediction in context.predict_past_releases()
        if 0 < _count_defective_files(snapshot) < len(snapshot.known_at)
    ]
    return [
        ScanBacktestResult(
            release=fold.metadata.release.name,
            date=to_datetime(fold.metadata.release.date),
            files=len(fold.metadata.known_at),
            defective=_count_defective_files(fold.metadata),
            auc_pr=fold.scores,
        )
        for fold in run_backtest(folds, _rank_files, _measure_auc_pr)
    ]


def compute_scan_baselines(snapshot: ReleaseSnapshot) -> dict[str, FloatArray]:
    """Return the score of each file of `snapshot`, by baseline name."""
    columns = snapshot.columns
    scores = compute_baseline_scores(
        columns["lines_code"], columns["faded_commits"], columns["faded_fixes"]
    )
    del scores["smallest-first"]  # This baseline is competitive only in effort-aware measures.
    return scores


def average_auc_pr(results: Sequence[ScanBacktestResult]) -> dict[str, float]:
    """Return the mean AUC-PR of each ranking over `results`, rounded to two decimals."""
    return aggregate_scores(
        (result.auc_pr for result in results), lambda scores: round(fmean(scores), 2)
    )


def describe_scan_backtest(context: AnalysisContext, results: Sequence[ScanBacktestResult]) -> str:
    """Return the paragraph that summarises `results`, or that explains why there are none."""
    if not has_mature_release(context):
        return describe_short_history(context)
    if not results:
        return (
            "Track record: there is too little data for a backtest. No tested release has both"
            " defective and clean files."
        )
    means = average_auc_pr(results)
    sentences = [
        f"Track record at {format_count(len(results), 'past release')}: this ranking scored"
        f" {means[MODEL_RANKING]:.2f} (AUC-PR, where 1 is perfect and chance is"
        f" {means['chance']:.2f}).",
        describe_best_baseline(means, "{:.2f}"),
    ]
    if max(result.defective for result in results) < MIN_DEFECTIVE_FILES:
        sentences.append("These releases have too few known bugs for a conclusion.")
    if context.is_training_repository(context.prior.repositories):
        sentences.append(TRAINING_OVERLAP_NOTE)
    return " ".join(sentences)


def _count_defective_files(snapshot: ReleaseSnapshot) -> int:
    return int(np.isfinite(snapshot.known_at).sum())


def _rank_files(fold: tuple[ReleaseSnapshot, Prediction]) -> RankedFold[ReleaseSnapshot]:
    """Return the rankings of a release's files by the model, by each baseline and by chance."""
    snapshot, prediction = fold
    y_true = np.isfinite(snapshot.known_at)
    priorities_by_name = {
        MODEL_RANKING: prediction.risk,
        **compute_scan_baselines(snapshot),
        "chance": np.ones(len(y_true)),
    }
    rankings = {
        name: RankedItems(y_true, priorities) for name, priorities in priorities_by_name.items()
    }
    return RankedFold(snapshot, rankings)


def _measure_auc_pr(items: RankedItems) -> float:
    return compute_auc_pr(items.y_true, items.priorities)
