"""Score models and compare their scores, in the ways that both studies share.

In a table of scores, `ranking` names the model or baseline that was scored, and `model` names the
model of the same task. A baseline therefore has one row for each model that it accompanies.
"""

from collections.abc import Sequence

import polars as pl

from dormant.analysis.project_tables import ProjectTables
from dormant.common.text import format_count
from dormant.datasets.table import ROLES, find_metric_of_kind, list_metric_names
from dormant.evaluation.splits import Fold
from dormant.evaluation.statistics import scott_knott
from dormant.evaluation.table_backtest import score_fold
from dormant.models.fitting import FittedModel, fit_model
from dormant.models.training_config import TrainingConfig
from dormant.research.studies.tasks import ResultRows, build_frame

HINDSIGHT_LABELS = "hindsight"  # The value of the column `labels` for today's labels.
IS_MODEL = pl.col("ranking") == pl.col("model")  # False for the row of a baseline.
TIE_TOLERANCE = 1e-12  # Scores that differ by less than this count as equal.
MIN_PROJECTS_FOR_SIGNIFICANCE = 12  # With fewer projects, a study adds a caveat.


def fit_on_metrics(
    config: TrainingConfig, train: pl.DataFrame, metric_names: Sequence[str]
) -> FittedModel:
    """Return a model that is fitted to `train` without the metrics outside `metric_names`."""
    role_columns = [name for name in ROLES if name in train.columns]
    return fit_model(config, train.select(*role_columns, *metric_names))


def build_score_rows(
    fold: Fold,
    train: pl.DataFrame,
    model_name: str,
    model: FittedModel,
    *,
    labels: str,
    **key_cells: int,
) -> ResultRows:
    """Return the scores of `model` on `fold`, followed by those of each baseline.

    `train` is the subset of `fold.train` to which `model` was fitted. A baseline uses all of
    `fold.train`, and flags as many files as `model` does. Each row also gets `key_cells`.
    """
    scores = score_fold(fold, model_name, lambda _: model, hindsight=labels == HINDSIGHT_LABELS)
    train_sizes = {"train_rows": train.height, "train_defective": train["defective"].sum()}
    return [
        {"labels": labels, **key_cells, "model": model_name, **score.to_row(), **train_sizes}
        for score in scores
    ]


def fill_undefined_mcc(scores: pl.DataFrame) -> pl.DataFrame:
    """Return `scores` with 0 for each undefined MCC whose test set has both classes.

    Excluding those MCCs from a mean would reward a model for flagging no file.
    """
    has_both_classes = pl.col("auc_roc").is_not_null()
    return scores.with_columns(mcc=pl.when(has_both_classes).then(pl.col("mcc").fill_null(0.0)))


def unpivot_measures(
    scores: pl.DataFrame, keys: Sequence[str], measures: Sequence[str]
) -> pl.DataFrame:
    """Return `scores` in long format, with the columns `keys`, `measure` and `value`."""
    return scores.unpivot(measures, index=keys, variable_name="measure")


def compute_scott_knott_ranks(
    scores: pl.DataFrame, keys: Sequence[str], measures: Sequence[str]
) -> pl.DataFrame:
    """Return each ranking's mean over the projects and its Scott-Knott rank, best first.

    The rankings are compared separately for each of `measures` and each value of `keys`.
    """
    rows = []
    group_columns = [*keys, "measure"]
    measure_values = unpivot_measures(scores, [*keys, "ranking"], measures)
    for group_key, group in measure_values.group_by(*group_columns, maintain_order=True):
        key_cells = dict(zip(group_columns, group_key, strict=True))
        samples = dict(group.group_by("ranking", maintain_order=True).agg("value").iter_rows())
        for name, rank in scott_knott(samples).items():
            values = group.filter(ranking=name)["value"]
            rows.append(
                key_cells
                | {"ranking": name, "projects": values.count(), "mean": values.mean(), "rank": rank}
            )
    return build_frame(rows)


def list_caveats(projects: Sequence[ProjectTables]) -> list[str]:
    """Return the notes that apply to either study on `projects`."""
    notes = [
        "The MCC of a model that flags no file, or every file, is undefined. The tables count it as"
        " 0, the score of a random model, and exclude any other undefined measure."
    ]
    if len(projects) < MIN_PROJECTS_FOR_SIGNIFICANCE:
        notes.append(
            f"With only {format_count(len(projects), 'project')}, the tests may be unable to reach"
            " significance, however large the difference is. Use the effect sizes instead."
        )
    names_without_size = [
        project.name
        for project in projects
        if not find_metric_of_kind(list_metric_names(project.table), "size")
    ]
    if names_without_size:
        notes.append(
            "The size baselines require a column such as lines_code or LOC, which these projects"
            f" lack: {', '.join(names_without_size)}."
        )
    return notes


def format_score(score: float | None) -> str:
    """Return `score` with two decimals, or "undefined" for None."""
    return "undefined" if score is None else f"{score:.2f}"


def format_optional_percentage(fraction: float | None) -> str:
    """Return `fraction` as a whole percentage, or "undefined" for None."""
    return "undefined" if fraction is None else f"{fraction:.0%}"
