"""Format the result of `evaluate` for a terminal, as JSON or as LaTeX."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dormant.common.text import format_count
from dormant.formats.latex import format_latex_table
from dormant.formats.tables import format_json, format_table

if TYPE_CHECKING:
    from dormant.analysis.evaluate import Evaluation
    from dormant.evaluation.table_backtest import FoldScore

_LABEL_DESCRIPTIONS = {
    "known": "the labels known at the time",
    "hindsight": "hindsight labels, which were not available at the time",
    "as given": "the labels as given; if they are hindsight labels, they were not available at the"
    " time",
}


def format_evaluation_table(evaluation: "Evaluation", width: int) -> str:
    """Return a description of the folds, and a table of each ranking's mean measures."""
    learner_scores = [score for score in evaluation.scores if score.ranking == evaluation.learner]
    lines = [
        _describe_test_rows(evaluation, learner_scores),
        _describe_training_rows(evaluation, learner_scores),
    ]
    if evaluation.order == "effort":
        lines.append("The last three measures rank the learner's rows by risk per effort.")
    rows = [
        [measure_name, *(means[measure_name] for means in evaluation.summary.values())]
        for measure_name in learner_scores[0].measures
    ]
    return "\n".join([*lines, "", format_table(["measure", *evaluation.summary], rows, width)])


def format_evaluation_json(evaluation: "Evaluation") -> str:
    """Return the fields of `evaluation` as JSON, with its scores as flat rows under "folds"."""
    fields = {name: value for name, value in vars(evaluation).items() if name != "scores"}
    return format_json(fields | {"folds": [score.to_row() for score in evaluation.scores]})


def format_evaluation_latex(evaluation: "Evaluation") -> str:
    """Return a LaTeX table with the mean measures of one ranking in each row."""
    rows = [[ranking, *means.values()] for ranking, means in evaluation.summary.items()]
    return format_latex_table(["ranking", *evaluation.scores[0].measures], rows)


def _describe_test_rows(evaluation: "Evaluation", learner_scores: Sequence["FoldScore"]) -> str:
    """Return a sentence with the number of folds, of test rows and of defective test rows."""
    folds_text = f"{format_count(len(learner_scores), 'fold')} ({evaluation.split})"
    if mature_days := round(evaluation.mature_days or 0):
        folds_text += f", each observed for at least {format_count(mature_days, 'day')}"
    defective_count = sum(score.test_defective for score in learner_scores)
    row_count = sum(score.test_rows for score in learner_scores)
    rows_text = f"{defective_count:,} of {row_count:,} tested rows are defective"
    if clean_fold_count := sum(not score.test_defective for score in learner_scores):
        rows_text += f", with no defective row in {format_count(clean_fold_count, 'fold')}"
    return f"Mean of {folds_text}: {rows_text}."


def _describe_training_rows(evaluation: "Evaluation", learner_scores: Sequence["FoldScore"]) -> str:
    """Return a sentence with the range of the folds' training sizes, and the kind of labels."""
    row_counts = [score.train_rows for score in learner_scores]
    rows_text = format_count(max(row_counts), "row")
    if min(row_counts) < max(row_counts):
        rows_text = f"{min(row_counts):,} to {rows_text}"
    return f"Trained on {rows_text}, with {_LABEL_DESCRIPTIONS[evaluation.labels]}."
