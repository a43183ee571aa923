"""Select the data for a study's box plots, and the display names of its measures and columns.

A figure computes no statistic. The number beside a box is a cell of one of the study's tables, and
the box shows the values from which that cell was computed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from dormant.reports.charts import Axis
from dormant.research.studies import iac_tables, snoring_tables
from dormant.research.studies.scoring import (
    HINDSIGHT_LABELS,
    IS_MODEL,
    fill_undefined_mcc,
    unpivot_measures,
)
from dormant.research.studies.study import Tables

# Larger changes are clipped. A single score that starts near 0 would otherwise flatten every box.
MAX_RELATIVE_CHANGE = 2
_LEARNER_AXIS_TITLE = "Learner, or baseline (grey)"
_METRIC_SET_AXIS_TITLE = "Metric set, or baseline (grey)"
# The figures, the HTML tables and the LaTeX tables share these names.
_DISPLAY_NAMES = {
    "mcc": "MCC",
    "auc_roc": "AUC-ROC",
    "auc_pr": "AUC-PR",
    "cliffs_delta": "Cliff's delta",
    "cohens_d": "Cohen's d",
    "p": "p",
    "p_holm": "p (Holm)",
    "p_bonferroni": "p (Bonferroni)",
    "df": "df",
    "sum_sq": "Sum of squares",
    "mean_sq": "Mean square",
    "std": "SD",
}

Statistic = Literal["mean", "median"]


@dataclass(frozen=True, kw_only=True)
class StudyFigure:
    """Horizontal box plots of one measure, with one box for each label."""

    caption: str
    samples: dict[str, list[float | None]]  # The values in each box, by label.
    table_values: dict[str, float | None]  # The table cell to print beside each box, by label.
    statistic: Statistic  # The kind of value in `table_values`.
    highlighted_labels: list[str]  # The other boxes are the reference, and are grey.
    value_axis_title: str  # The figures of a group that have the same title share a scale.
    label_axis_title: str


class Panel(NamedTuple):
    """A figure with the value axis on which it is drawn."""

    figure: StudyFigure
    axis: Axis


class FigureGroup(NamedTuple):
    """Figures that are displayed together, and saved in one file."""

    section_id: str  # "summary", "rq1", "rq2" or "rq3".
    title: str  # The file name is derived from it.
    table_name: str  # The source of the figures' `table_values`.
    figures: list[StudyFigure]

    def build_panels(self) -> list[Panel]:
        """Return each figure with an axis that covers all figures of the same measure."""
        values_by_title: dict[str, list[float | None]] = {}
        for figure in self.figures:
            values = values_by_title.setdefault(figure.value_axis_title, [])
            values += (value for sample in figure.samples.values() for value in sample)
        return [
            Panel(figure, Axis.from_values(values_by_title[figure.value_axis_title]))
            for figure in self.figures
        ]


class _PairSide(NamedTuple):
    """One of the two boxes of a paired comparison, and the columns that hold its data."""

    label: str
    table_column: str
    sample_column: str


def get_display_name(identifier: str) -> str:
    """Return the display name of a measure or of a table's column."""
    return _DISPLAY_NAMES.get(identifier) or identifier.replace("_", " ").capitalize()


def apply_display_names(table: pl.DataFrame) -> pl.DataFrame:
    """Rename the columns and the measures. The names of projects and metrics stay unchanged."""
    if "measure" in table.columns:
        names = {measure: get_display_name(measure) for measure in table["measure"]}
        table = table.with_columns(pl.col("measure").replace(names))
    return table.rename(get_display_name)


def build_snoring_figures(tables: Tables) -> list[FigureGroup]:
    """Return the figures for the summary and for each question that `tables` answer."""
    scores = fill_undefined_mcc(tables["scores"])
    learner_scores = snoring_tables.unpivot_learner_scores(scores)
    groups = [_build_ranks_group(tables["ranks"], snoring_tables.select_ranking_scores(scores))]
    groups += _build_hindsight_groups(tables, learner_scores, "rq1", snoring_tables.SNORING_LABELS)
    if "rq2-bias" in tables:
        labels = snoring_tables.SNORING_EVALUATION_LABELS
        groups += _build_hindsight_groups(tables, learner_scores, "rq2", labels)
    if "rq3-gain" in tables:
        groups += _build_drop_groups(tables, snoring_tables.pair_by_drop_count(learner_scores))
    return groups


def build_iac_figures(tables: Tables) -> list[FigureGroup]:
    """Return a group for each question and tested measure, with one figure for each protocol."""
    groups = []
    for question in (1, 2, 3):
        if (table_name := f"rq{question}-statistics") not in tables:
            continue
        means = iac_tables.compute_compared_means(tables["scores"], question)
        sample_rows = unpivot_measures(means, ["labels", "ranking"], iac_tables.TESTED_MEASURES)
        is_highlighted = iac_tables.IS_METRIC_SET if question == 2 else iac_tables.IS_LEARNER
        for measure in iac_tables.TESTED_MEASURES:
            figures = [
                _build_ranking_figure(
                    tables[table_name].filter(labels=labels, measure=measure),
                    sample_rows.filter(labels=labels, measure=measure),
                    means.filter(is_highlighted)["ranking"].to_list(),
                    _METRIC_SET_AXIS_TITLE if question == 2 else _LEARNER_AXIS_TITLE,
                    f"Labels: {labels}",
                )
                for labels in (iac_tables.KNOWN_LABELS, HINDSIGHT_LABELS)
                if labels in means["labels"]
            ]
            title = f"{get_display_name(measure)} of each project"
            groups.append(FigureGroup(f"rq{question}", title, table_name, figures))
    return groups


def _build_ranks_group(ranks_table: pl.DataFrame, scores: pl.DataFrame) -> FigureGroup:
    """Return the figures that compare the learners with the baselines under snoring labels."""
    sample_rows = unpivot_measures(scores, ["ranking"], snoring_tables.RANKED_MEASURES)
    learners = scores.filter(IS_MODEL)["ranking"].to_list()
    figures = [
        _build_ranking_figure(
            ranks_table.filter(measure=measure),
            sample_rows.filter(measure=measure),
            learners,
            _LEARNER_AXIS_TITLE,
            get_display_name(measure),
        )
        for measure in snoring_tables.RANKED_MEASURES
    ]
    return FigureGroup("summary", "Learners and baselines, with snoring", "ranks", figures)


def _build_ranking_figure(
    table: pl.DataFrame,
    sample_rows: pl.DataFrame,
    highlighted_labels: list[str],
    label_axis_title: str,
    caption: str,
) -> StudyFigure:
    """Return a figure with one box for each ranking. Both frames must hold a single measure."""
    samples = dict(sample_rows.group_by("ranking", maintain_order=True).agg("value").iter_rows())
    means = dict(table.select("ranking", "mean").iter_rows())
    return StudyFigure(
        caption=caption,
        samples=samples,
        table_values={ranking: means.get(ranking) for ranking in samples},
        statistic="mean",
        highlighted_labels=highlighted_labels,
        value_axis_title=get_display_name(sample_rows["measure"][0]),
        label_axis_title=label_axis_title,
    )


def _build_hindsight_groups(
    tables: Tables, learner_scores: pl.DataFrame, question: str, labels: str
) -> list[FigureGroup]:
    """Compare the scores under `labels` with those under hindsight, for RQ1 or RQ2."""
    pairs = snoring_tables.pair_with_hindsight(learner_scores, labels)
    sides = (
        _PairSide(HINDSIGHT_LABELS, "hindsight", "before"),
        _PairSide(labels, "snoring", "after"),
    )

    def build_group(
        title: str, table_kind: str, key: str | None, statistic: Statistic
    ) -> FigureGroup:
        table_name = f"{question}-{table_kind}"
        axis_title = f"{key.capitalize()}, labels" if key else "Labels"
        figures = _build_paired_figures(
            tables[table_name], pairs, key, sides, axis_title, statistic
        )
        return FigureGroup(question, title, table_name, figures)

    return [
        _build_change_group(tables, pairs, question),
        build_group("All learners and projects", "means", None, "mean"),
        build_group("By learner", "tests", "learner", "median"),
        build_group("By project", "projects", "project", "mean"),
    ]


def _build_change_group(tables: Tables, pairs: pl.DataFrame, question: str) -> FigureGroup:
    """Return the figure of the relative loss (RQ1) or bias (RQ2), with a box for each measure."""
    if question == "rq1":
        change_name, change = "loss", snoring_tables.RELATIVE_LOSS
    else:
        change_name, change = "bias", snoring_tables.RELATIVE_BIAS
    table_name = f"{question}-{change_name}"
    clipped_change = change.clip(-MAX_RELATIVE_CHANGE, MAX_RELATIVE_CHANGE)
    sample_rows = pairs.group_by("measure", maintain_order=True).agg(clipped_change).iter_rows()
    median_rows = tables[table_name].select("measure", "median").iter_rows()
    samples = {get_display_name(measure): sample for measure, sample in sample_rows}
    figure = StudyFigure(
        caption=f"Relative {change_name}, clipped to ±{MAX_RELATIVE_CHANGE}",
        samples=samples,
        table_values={get_display_name(measure): median for measure, median in median_rows},
        statistic="median",
        highlighted_labels=list(samples),
        value_axis_title=f"Relative {change_name}",
        label_axis_title="Measure",
    )
    return FigureGroup(question, change_name.capitalize(), table_name, [figure])


def _build_drop_groups(tables: Tables, pairs: pl.DataFrame) -> list[FigureGroup]:
    """Compare the scores before and after dropping releases, for RQ3.

    Each drop count has its own "before" box, because short projects lack the larger counts.
    """
    sides = _PairSide("before", "before", "before"), _PairSide("after", "after", "after")
    project_means = tables["rq3-projects"]
    drop_count_label = pl.format("{} dropped", "dropped").alias("dropped")
    overall_figures = _build_paired_figures(
        tables["rq3-gain"].with_columns(drop_count_label),
        project_means.with_columns(drop_count_label),
        "dropped",
        sides,
        "Releases dropped",
        "mean",
    )
    groups = [FigureGroup("rq3", "All learners and projects", "rq3-gain", overall_figures)]
    last_release_pairs = pairs.filter(dropped=1).drop_nulls(["before", "after"])
    for key, table_name in (("learner", "rq3-learners"), ("project", "rq3-projects")):
        table, axis_title = tables[table_name].filter(dropped=1), f"{key.capitalize()}, 1 dropped"
        figures = _build_paired_figures(table, last_release_pairs, key, sides, axis_title, "mean")
        groups.append(FigureGroup("rq3", f"By {key}", table_name, figures))
    return groups


def _build_paired_figures(
    table: pl.DataFrame,
    pairs: pl.DataFrame,
    key: str | None,
    sides: Sequence[_PairSide],
    label_axis_title: str,
    statistic: Statistic,
) -> list[StudyFigure]:
    """Return a figure for each measure, with two boxes for each row of `table`.

    The column `key` matches a row of `table` with its rows of `pairs`. The second box of each
    pair is highlighted.
    """
    pairs = pairs.rename({"model": "learner"}, strict=False)
    figures = []
    for measure in snoring_tables.MEASURES:
        samples, table_values = {}, {}
        for row in table.filter(measure=measure).iter_rows(named=True):
            sample_rows = pairs.filter(measure=measure, **({key: row[key]} if key else {}))
            for side in sides:
                label = f"{row[key]}, {side.label}" if key else side.label
                samples[label] = sample_rows[side.sample_column].to_list()
                table_values[label] = row[side.table_column]
        figures.append(
            StudyFigure(
                caption=get_display_name(measure),
                samples=samples,
                table_values=table_values,
                statistic=statistic,
                highlighted_labels=list(samples)[1::2],
                value_axis_title=get_display_name(measure),
                label_axis_title=label_axis_title,
            )
        )
    return figures
