"""The names and sentences that the track records of `scan` and `plan` have in common.

A track record is a backtest of a command on the repository's own past releases.
"""

from collections.abc import Mapping

from dormant.analysis.context import AnalysisContext
from dormant.evaluation.schedule import select_test_releases

MODEL_RANKING = "dormant"  # The key of the model's score, beside the keys of the baselines.
TRAINING_OVERLAP_NOTE = "The model's training data includes this repository."
# What each baseline ranks first.
BASELINE_DESCRIPTIONS = {
    "largest-first": "the largest files",
    "hotspot": "the large files that change most",
    "recent-fixes": "the files with the most recent fixes",
    "fixes-per-line": "the files with the most recent fixes per line",
    "youngest-lines": "the youngest lines",
}


def has_mature_release(context: AnalysisContext) -> bool:
    """Return whether any release has been observed for long enough to be backtested."""
    releases = context.history.load_sampled_releases()
    return bool(select_test_releases(releases, context.ledger.observed_until))


def describe_short_history(context: AnalysisContext) -> str:
    """Return the track record of a history for which `has_mature_release` is false."""
    if context.history.get_window():
        return (
            "Track record: the history that was read is too short for a backtest, which needs a"
            " release that is two years old and has six months of history before it."
        )
    return "Track record: the history is too short for a backtest. No release is two years old."


def describe_best_baseline(mean_scores: Mapping[str, float], score_template: str) -> str:
    """Return a sentence that compares the best baseline in `mean_scores` with the model.

    `score_template` is the `str.format` template for the baseline's score, such as "{:.2f}".
    """
    baseline_names = [name for name in mean_scores if name in BASELINE_DESCRIPTIONS]
    best_name = max(baseline_names, key=mean_scores.__getitem__)
    baseline_score, model_score = mean_scores[best_name], mean_scores[MODEL_RANKING]
    if baseline_score == model_score:
        comparison = "equally well"
    else:
        comparison = "better" if baseline_score > model_score else "worse"
    return (
        f"The best baseline, {BASELINE_DESCRIPTIONS[best_name]} first, did {comparison}:"
        f" {score_template.format(baseline_score)}."
    )
