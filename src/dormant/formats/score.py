"""Format the result of `score` for a terminal."""

from dormant.analysis.corpus_store.catalogue import CriterionResult
from dormant.formats.tables import format_table
from dormant.research.corpus.criteria import CRITERIA, Score

COLUMNS = ("criterion", "value", "threshold", "verdict", "detail")


def format_score_table(score: Score, width: int) -> str:
    """Return a table with one row for each criterion."""
    rows = [
        (result.criterion, result.value, _format_threshold(result), result.verdict, result.detail)
        for result in score.criteria
    ]
    return format_table(COLUMNS, rows, width)


def list_score_notes(score: Score) -> list[str]:
    """Return a sentence that names the failed criteria, and a hint if `iac_ratio` is one."""
    notes = [f"{score.repository} fails {', '.join(score.failed) or 'no criterion'}."]
    if "iac_ratio" in score.failed:
        notes.append(
            "For a project that is not infrastructure code, add --threshold iac_ratio=off."
        )
    return notes


def _format_threshold(result: CriterionResult) -> str:
    if result.threshold is None:
        return "off"
    comparison = "at most" if CRITERIA[result.criterion].is_upper_bound else "at least"
    return f"{comparison} {result.threshold:g}"
