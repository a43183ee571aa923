"""Build the report's backtest tables, each with a summary sentence that matches its cells.

A backtest compares several rankings: "dormant", the baselines, and for files also "chance".
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from dormant.analysis.plan.backtest import BUDGET_PERCENT, average_recall_percents, is_above_chance
from dormant.analysis.plan.result import PlanBacktestResult
from dormant.analysis.scan_backtest import MIN_DEFECTIVE_FILES, average_auc_pr
from dormant.analysis.track_record import BASELINE_DESCRIPTIONS
from dormant.common.text import format_count
from dormant.reports.report_content import RepositoryContent

TIE_RATIO_THRESHOLD = 1.05  # A mean score up to this multiple of the best baseline's is a tie.

ScoresByRanking = Mapping[str, float]


@dataclass(frozen=True)
class BacktestTable:
    """One row for each tested release, followed by a row of means."""

    outcome: str  # a summary, derived from the rounded values in `rows`
    header: list[str]
    rows: list[list[object]]  # empty if no release could be tested


def summarize_plan_backtest(content: RepositoryContent) -> BacktestTable:
    """Return the percentage of later fixes that the plan and each baseline covered."""
    subject, results = "The plan", content.plan.summary.trials
    if not (means := average_recall_percents(results)):
        outcome = _describe_untested(subject, content, "its past releases had too few later fixes")
        return BacktestTable(outcome, header=[], rows=[])
    release_percents = [_get_recall_percents(result) for result in results]
    if is_above_chance(results):
        outcome = describe_outcome(subject, means, release_percents)
    else:
        comparison = "no" if means["dormant"] <= BUDGET_PERCENT else "not clearly"
        outcome = f"{subject} was {comparison} better than chance here. "
        outcome += describe_outcome("It", means, release_percents)
    rows: list[list[object]] = [
        [result.release, *_format_percents(percents), result.fixes, result.date]
        for result, percents in zip(results, release_percents, strict=True)
    ]
    rows.append(["Mean, weighted by fixes", *_format_percents(means), "", ""])
    return BacktestTable(outcome, ["Release", *means, "Fixes", "Date"], rows)


def summarize_file_backtest(content: RepositoryContent) -> BacktestTable:
    """Return the AUC-PR of the ranking of files and of each baseline."""
    subject, results = "The ranking of files", content.scan_backtest_results
    means = average_auc_pr(results)
    release_scores = [
        {ranking: round(score, 2) for ranking, score in result.auc_pr.items()} for result in results
    ]
    if not results:
        reason = "no release has both defective and clean files"
        outcome = _describe_untested(subject, content, reason)
    elif max(result.defective for result in results) < MIN_DEFECTIVE_FILES:
        outcome = _describe_untested(subject, content, "too few files proved defective")
    elif means["dormant"] <= means["chance"]:
        outcome = f"{subject} was no better than chance here. "
        outcome += describe_outcome("It", means, release_scores)
    else:
        outcome = describe_outcome(subject, means, release_scores)
    rows: list[list[object]] = [
        [result.release, *scores.values(), result.files, result.defective, result.date]
        for result, scores in zip(results, release_scores, strict=True)
    ]
    if rows:
        rows.append(["Mean", *means.values(), "", "", ""])
    return BacktestTable(outcome, ["Release", *means, "Files", "Defective", "Date"], rows)


def average_recall_curves(results: Sequence[PlanBacktestResult]) -> dict[str, list[float]]:
    """Return the mean recall curve of each ranking, weighting each release by its fixes."""
    weights = [result.fixes for result in results]
    mean_curves = {}
    for ranking in results[0].met:
        curves = (result.met[ranking] for result in results)
        mean_curves[ranking] = [fmean(recalls, weights) for recalls in zip(*curves, strict=True)]
    return mean_curves


def describe_outcome(
    subject: str, means: ScoresByRanking, release_scores: Sequence[ScoresByRanking]
) -> str:
    """Return sentences that compare "dormant" with the baselines, on average and by release.

    `subject` is the grammatical subject, such as "The plan".
    """
    baselines = [ranking for ranking in means if ranking in BASELINE_DESCRIPTIONS]
    best_baseline = max(baselines, key=means.__getitem__)
    baseline_text = f"reading {BASELINE_DESCRIPTIONS[best_baseline]} first"
    releases_text = format_count(len(release_scores), "past release")
    if means["dormant"] < means[best_baseline]:
        loss_count = sum(scores["dormant"] < scores[best_baseline] for scores in release_scores)
        return (
            f"{subject} lost to a baseline here: {baseline_text} did better on average, and at"
            f" {loss_count} of {releases_text}."
        )
    win_count = sum(
        all(scores["dormant"] > scores[baseline] for baseline in baselines)
        for scores in release_scores
    )
    wins_text = f"It was ahead of every baseline at {win_count} of {releases_text}."
    if means["dormant"] <= TIE_RATIO_THRESHOLD * means[best_baseline]:
        return f"{subject} was about level with {baseline_text} on average. {wins_text}"
    return f"{subject} had the best average here. {wins_text}"


def _describe_untested(subject: str, content: RepositoryContent, reason: str) -> str:
    """Explain why there is no backtest. `reason` applies only if a release is old enough."""
    if not content.has_mature_release:
        reason = "no release is two years old"
    return f"{subject} could not be tested here: {reason}."


def _get_recall_percents(result: PlanBacktestResult) -> dict[str, int]:
    """Return the recall of each ranking at the backtest's budget, as a rounded percentage."""
    return {ranking: round(100 * recalls[-1]) for ranking, recalls in result.met.items()}


def _format_percents(percents: ScoresByRanking) -> list[str]:
    return [f"{percent}%" for percent in percents.values()]
