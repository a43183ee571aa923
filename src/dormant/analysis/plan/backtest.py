"""The track record of `plan`: the fraction of later fixes that its order reached at past releases.

A budget is a fraction of the code's characters. The recall at a budget is the fraction of the next
two years' fixes that changed the lines which a ranking puts within that budget.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import nan, sqrt
from statistics import fmean
from typing import NamedTuple

import numpy as np

from dormant.analysis.context import MAX_CACHED_RELEASES, AnalysisContext
from dormant.analysis.plan.passages import PassageTable
from dormant.analysis.plan.result import PlanBacktestResult
from dormant.analysis.plan.scored_code import ScoredCode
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
from dormant.evaluation.backtest import (
    RankedFold,
    RankedItems,
    ScoredFold,
    aggregate_scores,
    run_backtest,
)
from dormant.evaluation.measures import compute_recall_curve
from dormant.evaluation.schedule import select_test_releases
from dormant.history.cache import compute_digest
from dormant.history.releases import Release
from dormant.labels.line_labels import FIX_HORIZON_SECONDS, FixedLines, iter_fixed_lines
from dormant.metrics.lines.inputs import LineFeatureInputs
from dormant.metrics.risk.features import compute_risk_columns
from dormant.metrics.risk.inputs import iter_file_inputs
from dormant.models.line_model import load_pretrained_line_model

EFFORT_BUDGETS = (0.05, 0.2)  # The budgets that `plan` reports.
BUDGET_PERCENT = round(100 * EFFORT_BUDGETS[-1])  # The budget that the summary describes.
CURVE_BUDGETS = tuple(step / 20 for step in range(21))  # The points of the report's chart.
MIN_BACKTEST_FIXES = 10  # With fewer fixes, a single fix determines which ranking is best.
TARGET_BACKTEST_FIXES = 60  # Older releases are skipped once the newer ones have this many fixes.
CRITICAL_Z = 1.645  # The critical value of a one-sided z-test at the 5% level.
_CACHE_NAME = "plan-backtests"

RecallCurve = tuple[float, ...]  # The recall at each of a sequence of budgets.


class _ReleaseMetadata(NamedTuple):
    """What a `PlanBacktestResult` reports about its release, apart from the measured recalls."""

    release: Release
    fix_count: int
    expected_recall: float  # The model's own estimate at `BUDGET_PERCENT`.


def backtest_plan(context: AnalysisContext) -> list[PlanBacktestResult]:
    """Return the results of `backtest_plan_curves`, with only the recalls at `EFFORT_BUDGETS`."""
    budget_indexes = [CURVE_BUDGETS.index(budget) for budget in EFFORT_BUDGETS]

    def select_recalls(curve: RecallCurve) -> RecallCurve:
        return tuple(curve[index] for index in budget_indexes)

    return [
        replace(result, met={name: select_recalls(curve) for name, curve in result.met.items()})
        for result in backtest_plan_curves(context)
    ]


def backtest_plan_curves(context: AnalysisContext) -> list[PlanBacktestResult]:
    """Return the recalls at `CURVE_BUDGETS` for each test release with a fix, oldest first.

    Releases are backtested from the newest backward, until they have `TARGET_BACKTEST_FIXES`.
    """
    history, ledger = context.history, context.ledger
    releases = select_test_releases(history.load_sampled_releases(), ledger.observed_until)[::-1]
    cache_keys = {release: _compute_cache_key(context, release) for release in releases}
    # A release without a later fix is cached as an empty list.
    results_by_key = history.cache.get_many(
        _CACHE_NAME, cache_keys.values(), list[PlanBacktestResult]
    )
    uncached_releases = [
        release for release in releases if cache_keys[release] not in results_by_key
    ]
    folds = zip(
        uncached_releases, iter_fixed_lines(history, ledger, uncached_releases), strict=True
    )
    scored_folds = run_backtest(folds, partial(_rank_release, context), measure_recall_curve)

    results: list[PlanBacktestResult] = []
    for key in cache_keys.values():
        if sum(result.fixes for result in results) >= TARGET_BACKTEST_FIXES:
            break
        if key not in results_by_key:
            fold = next(scored_folds)
            results_by_key[key] = [_to_result(fold)] if fold.scores else []
            history.cache.put_many(
                _CACHE_NAME, {key: results_by_key[key]}, max_digests=MAX_CACHED_RELEASES
            )
        results = results_by_key[key] + results
    return results


def get_line_fix_weights(line_inputs: LineFeatureInputs, fixed_lines: FixedLines) -> FloatArray:
    """Return, for each line, the sum of its fractions of the later fixes that changed it."""
    line_numbers_by_file = np.split(line_inputs.rows["number"], line_inputs.file_offsets[1:])
    files = zip(line_inputs.file_inputs.revisions, line_numbers_by_file, strict=False)
    weights_by_file = (
        fixed_lines.line_fix_fractions[revision][line_numbers] for revision, line_numbers in files
    )
    return np.concatenate([[], *weights_by_file])


def rank_code(
    line_inputs: LineFeatureInputs, passages: PassageTable, fix_weights: FloatArray
) -> dict[str, RankedItems]:
    """Return the plan's ranking of `passages`, and each baseline's ranking of their lines.

    `fix_weights` is the result of `get_line_fix_weights`. The effort is a number of characters.
    """
    file_columns = compute_risk_columns(line_inputs.file_inputs)
    file_line_counts = line_inputs.file_line_counts
    baseline_priorities = {
        "youngest-lines": -line_inputs.age_years,
        "hotspot": line_inputs.broadcast_from_files(
            file_line_counts * file_columns["faded_commits"]
        ),
        "fixes-per-line": line_inputs.broadcast_from_files(
            file_columns["faded_fixes"] / file_line_counts.clip(1)
        ),
    }
    plan_ranking = RankedItems(
        passages.sum_by_passage(fix_weights),
        passages.compute_density(passages.fix_fractions),
        passages.character_counts,
    )
    return {MODEL_RANKING: plan_ranking} | {
        name: RankedItems(fix_weights, priorities, line_inputs.rows["width"])
        for name, priorities in baseline_priorities.items()
    }


def measure_recall_curve(
    items: RankedItems, budgets: Sequence[float] = CURVE_BUDGETS
) -> RecallCurve:
    """Return the recall of `items` at each of `budgets`."""
    assert items.effort is not None
    return compute_recall_curve(items.y_true, items.priorities, items.effort, budgets)


def average_recall_percents(results: Sequence[PlanBacktestResult]) -> dict[str, int]:
    """Return each ranking's mean recall at the last budget, in percent, weighted by fix count.

    The result is empty if no release has `MIN_BACKTEST_FIXES` fixes.
    """
    if _count_distinct_fixes(results) < MIN_BACKTEST_FIXES:
        return {}
    fix_counts = [result.fixes for result in results]
    return aggregate_scores(
        (result.met for result in results),
        lambda curves: round(100 * fmean((curve[-1] for curve in curves), fix_counts)),
    )


def is_above_chance(results: Sequence[PlanBacktestResult]) -> bool:
    """Return whether the plan's recall is significantly higher than that of a random order."""
    recall_percent = average_recall_percents(results)[MODEL_RANKING]
    return recall_percent > BUDGET_PERCENT + _compute_margin(results, BUDGET_PERCENT)


def describe_shortfall(results: Sequence[PlanBacktestResult]) -> str | None:
    """Return a clause on how the backtest contradicts the model's estimate, or None."""
    if not (mean_percents := average_recall_percents(results)):
        return None
    recall_percent = mean_percents[MODEL_RANKING]
    if recall_percent <= BUDGET_PERCENT:
        return "at past releases the plan did no better than reading at random"
    if not is_above_chance(results):
        return "at past releases the plan did not do clearly better than reading at random"
    fix_counts = [result.fixes for result in results]
    expected_percent = round(100 * fmean((result.expected for result in results), fix_counts))
    if recall_percent >= expected_percent - _compute_margin(results, expected_percent):
        return None
    return (
        f"at past releases the model overestimated: it expected {expected_percent}% of the fixes in"
        f" {BUDGET_PERCENT}% of the code, and that code received {recall_percent}%"
    )


def describe_plan_backtest(context: AnalysisContext, results: Sequence[PlanBacktestResult]) -> str:
    """Return the paragraph that summarises `results`, or that explains why it cannot."""
    if not (mean_percents := average_recall_percents(results)):
        if not results and not has_mature_release(context):
            return describe_short_history(context)
        return (
            "Track record: there is too little data for a backtest. No tested release had"
            f" {MIN_BACKTEST_FIXES} later fixes to its lines."
        )
    recall_percent = mean_percents[MODEL_RANKING]
    caveat = ""
    if recall_percent <= BUDGET_PERCENT:
        caveat = ", no more than reading at random"
    elif not is_above_chance(results):
        caveat = ", not clearly more than reading at random"
    sentences = [
        f"Track record at {format_count(len(results), 'past release')}: the plan's first"
        f" {BUDGET_PERCENT}% of the code received {recall_percent}% of the next two years'"
        f" fixes{caveat}.",
        describe_best_baseline(mean_percents, "{}%"),
    ]
    if context.is_training_repository(load_pretrained_line_model().repositories):
        sentences.append(TRAINING_OVERLAP_NOTE)
    return " ".join(sentences)


def _compute_cache_key(context: AnalysisContext, release: Release) -> str:
    """Return a key that depends on the history only up to the end of the release's fix horizon.

    Commits after that date therefore do not invalidate the cached result.
    """
    history = context.history
    prefix_hashes = history.get_prefix_hashes()
    commit_count = history.count_commits_landed_before(release.date + FIX_HORIZON_SECONDS + 1)
    prefix_hash = prefix_hashes[min(commit_count, len(prefix_hashes) - 1)]
    return compute_digest(context.ledger.cache_key, prefix_hash, release.commit.id)


def _rank_release(
    context: AnalysisContext, fold: tuple[Release, FixedLines]
) -> RankedFold[_ReleaseMetadata]:
    """Return the rankings of a release's code, or no rankings if no later fix changed that code."""
    release, fixed_lines = fold
    fold_without_fixes = RankedFold(_ReleaseMetadata(release, 0, nan), {})
    if not fixed_lines.fix_commits:
        return fold_without_fixes
    line_inputs = LineFeatureInputs(
        context.history, next(iter_file_inputs(context.history, context.ledger, [release]))
    )
    fix_weights = get_line_fix_weights(line_inputs, fixed_lines)
    if not fix_weights.any():
        return fold_without_fixes
    line_fix_fractions = load_pretrained_line_model().predict_fix_fractions(line_inputs)
    passages = PassageTable(
        context.history, ScoredCode.from_inputs(line_inputs, line_fix_fractions)
    )
    rankings = rank_code(line_inputs, passages, fix_weights)
    # The expected recall is the recall that results if the fixes fall exactly as predicted.
    predicted_items = replace(rankings[MODEL_RANKING], y_true=passages.fix_fractions)
    [expected_recall] = measure_recall_curve(predicted_items, EFFORT_BUDGETS[-1:])
    metadata = _ReleaseMetadata(release, len(fixed_lines.fix_commits), expected_recall)
    return RankedFold(metadata, rankings)


def _to_result(fold: ScoredFold[_ReleaseMetadata, RecallCurve]) -> PlanBacktestResult:
    release, fix_count, expected_recall = fold.metadata
    return PlanBacktestResult(
        release.name, to_datetime(release.date), fix_count, fold.scores, expected_recall
    )


def _count_distinct_fixes(results: Sequence[PlanBacktestResult]) -> int:
    """Return a lower bound on the number of distinct fixes, since the horizons may overlap."""
    return max((result.fixes for result in results), default=0)


def _compute_margin(results: Sequence[PlanBacktestResult], percent: float) -> float:
    """Return by how many points a measured percentage may deviate from `percent` by chance."""
    return CRITICAL_Z * sqrt(percent * (100 - percent) / _count_distinct_fixes(results))
