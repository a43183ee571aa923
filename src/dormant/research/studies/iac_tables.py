"""Aggregate the scores of the IaC experiment into the paper's tables and findings.

`scores` has one row for each project, protocol, tested release and ranking. `means` averages it
over the tested releases, so that every project has the same weight. The column `labels` names the
protocol, and every table lists the known labels before the hindsight labels.
"""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations, islice
from typing import NamedTuple

import polars as pl

from dormant.common.csv_files import normalize_name
from dormant.common.text import format_count
from dormant.evaluation import statistics
from dormant.learners.registry import IAC_LEARNERS
from dormant.metrics.catalogue import list_metric_ids
from dormant.research.studies.scoring import (
    HINDSIGHT_LABELS,
    TIE_TOLERANCE,
    compute_scott_knott_ranks,
    fill_undefined_mcc,
    format_score,
    unpivot_measures,
)
from dormant.research.studies.study import Tables
from dormant.research.studies.tasks import ResultRow, build_frame

KNOWN_LABELS = "known"  # The training rows are labelled as of the tested release.
RANDOM_FOREST = "random-forest"
METRIC_FAMILIES = ("ansible", "delta", "process")
TESTED_MEASURES = ("auc_pr", "mcc")  # The measures that get significance tests.
MEASURES = (*TESTED_MEASURES, "precision", "recall", "f1")
SIGNIFICANCE_LEVEL = 0.01
MAX_COMBINATIONS = 10  # The number of rows in rq3-combinations for each protocol.
# A finding names the three most selected metrics, or up to five to avoid splitting a tie.
DEFAULT_NAMED_METRICS = 3
MAX_NAMED_METRICS = 5

IS_LEARNER = pl.col("ranking").is_in(IAC_LEARNERS)
IS_METRIC_SET = pl.col("ranking").str.contains("|".join(METRIC_FAMILIES))
_PROTOCOL_DESCRIPTIONS = {
    KNOWN_LABELS: "the labels known at the time",
    HINDSIGHT_LABELS: "hindsight labels",
}


class _Combination(NamedTuple):
    """A heap entry of `iter_frequent_combinations`. The fields are in order of sort priority."""

    negated_frequency: int
    size: int
    names: tuple[str, ...]
    selection_indexes: set[int]  # The selections that contain all of `names`.


def get_metric_family(metric: str) -> str:
    """Return the one of `METRIC_FAMILIES` that has `metric`, in any spelling, or else "other"."""
    return _index_families_by_metric().get(normalize_name(metric), "other")


def build_tables(rows: pl.DataFrame) -> Tables:
    """Return every non-empty table that the tasks' `rows` support.

    A row with a `model` holds scores. Any other row holds the `rank` of a `metric` for RQ3.
    """
    tables: Tables = {}
    rank_rows = rows
    if "model" in rows.columns:
        scores = rows.filter(pl.col("model").is_not_null()).drop("metric", "rank", strict=False)
        rank_rows = rows.filter(pl.col("model").is_null())
        tables |= _build_rq1_tables(scores) | _build_rq2_tables(scores)
        if (rq3_means := compute_project_means(scores, 3)).height:
            tables["rq3-statistics"] = _compute_statistics(rq3_means)
        tables["scores"] = scores
    if "rank" in rows.columns:
        metric_ranks = rank_rows.select("project", "labels", pl.col("metric").cast(str), "rank")
        tables |= _build_selection_tables(metric_ranks)
    return {name: table for name, table in tables.items() if table.height}


def compute_project_means(scores: pl.DataFrame, question: int) -> pl.DataFrame:
    """Return the scores of `question`, averaged over the tested releases, with learners first."""
    groups = fill_undefined_mcc(scores.filter(rq=question)).group_by(
        "project", "labels", "ranking", maintain_order=True
    )
    return groups.agg(pl.mean(*MEASURES)).sort(~IS_LEARNER, maintain_order=True)


def compute_compared_means(scores: pl.DataFrame, question: int) -> pl.DataFrame:
    """Return the project means behind the statistics of `question`. RQ2 adds RQ1's baselines."""
    means = compute_project_means(scores, question)
    if question != 2:
        return means
    baseline_means = compute_project_means(scores, 1).filter(~IS_LEARNER)
    return pl.concat([means, baseline_means.join(means, on="project", how="semi")])


def summarize_findings(tables: Tables) -> list[str]:
    """Return the answers under each protocol, and the difference that hindsight makes."""
    findings = []
    for labels, description in _PROTOCOL_DESCRIPTIONS.items():
        protocol_tables = {
            name: rows
            for name, table in tables.items()
            if "labels" in table.columns and (rows := table.filter(labels=labels)).height
        }
        if answers := list(_iter_answers(protocol_tables)):
            findings.append(f"With {description}: {'; '.join(answers)}.")
    if "hindsight" in tables:
        forest_rows = tables["hindsight"].filter(ranking=RANDOM_FOREST)
        gains = dict(forest_rows.select("measure", "difference").iter_rows())
        findings.append(
            f"Hindsight adds {format_score(gains['auc_pr'])} to the random forest's mean AUC-PR and"
            f" {format_score(gains['mcc'])} to its MCC, over"
            f" {format_count(forest_rows['projects'][0], 'project')}."
        )
    return findings


def describe_top_metrics(project_counts: Mapping[str, int]) -> str:
    """Return a clause that names the metrics with the highest `project_counts`.

    Tied metrics are named either all or not at all. If too many tie for first, they are counted.
    """
    items: list[str] = []
    for count in sorted(set(project_counts.values()) - {0}, reverse=True):
        tied_metrics = [name for name in project_counts if project_counts[name] == count]
        exceeds_limit = len(items) + len(tied_metrics) > MAX_NAMED_METRICS
        if exceeds_limit and not items:
            return (
                f"{len(tied_metrics)} metrics tie as most often selected, in"
                f" {format_count(count, 'project')}"
            )
        if exceeds_limit or len(items) >= DEFAULT_NAMED_METRICS:
            break
        items += (f"{name} ({count})" for name in tied_metrics)
    return f"most often selected: {', '.join(items) or 'none'}"


def iter_frequent_combinations(
    selections: Sequence[Iterable[str]],
) -> Iterator[tuple[tuple[str, ...], int]]:
    """Yield each combination of two or more names, and the number of `selections` that have it.

    The most frequent come first. Ties are ordered by size, and then by name.
    """
    indexes_by_name: dict[str, set[int]] = {}
    for index, selection in enumerate(selections):
        for name in selection:
            indexes_by_name.setdefault(name, set()).add(index)
    # A combination is never more frequent than its subsets, so it can be generated after them.
    heap = sorted(
        _Combination(-len(indexes), 1, (name,), indexes)
        for name, indexes in indexes_by_name.items()
    )
    while heap:
        _, size, names, selection_indexes = heapq.heappop(heap)
        if size > 1:
            yield names, len(selection_indexes)
        for name, indexes in indexes_by_name.items():
            if name > names[-1] and (common_indexes := selection_indexes & indexes):
                superset = _Combination(
                    -len(common_indexes), size + 1, (*names, name), common_indexes
                )
                heapq.heappush(heap, superset)


def _iter_answers(tables: Tables) -> Iterator[str]:
    """Yield a clause for each question that the `tables` of one protocol answer."""
    if "rq1-statistics" in tables:
        if "rq1-pairs" in tables:  # Without that table, there is only one learner.
            yield from _describe_best(tables["rq1-statistics"].filter(IS_LEARNER), "learner")
        yield from _describe_best(tables["rq1-statistics"].filter(~IS_LEARNER), "baseline")
    if "rq2-statistics" in tables:
        yield from _describe_best(tables["rq2-statistics"].filter(IS_METRIC_SET), "metric set")
    if "rq3-metrics" in tables:
        project_counts = dict(tables["rq3-metrics"].select("metric", "occurrences").iter_rows())
        yield describe_top_metrics(project_counts)


def _describe_best(statistics_table: pl.DataFrame, kind: str) -> Iterator[str]:
    """Yield a clause on the ranking with the highest mean AUC-PR, unless the table is empty."""
    auc_rows = statistics_table.filter(measure="auc_pr")
    for row in auc_rows.sort("mean", descending=True, maintain_order=True).head(1).to_dicts():
        yield f"the best {kind} is {row['ranking']} (mean AUC-PR {format_score(row['mean'])})"


def _build_rq1_tables(scores: pl.DataFrame) -> Tables:
    """Return the tables that compare the learners with each other and with the baselines."""
    if (means := compute_project_means(scores, 1)).is_empty():
        return {}
    rankings = means["ranking"].unique(maintain_order=True)
    learners = [name for name in rankings if name in IAC_LEARNERS]
    baseline_pairs = [(RANDOM_FOREST, name) for name in rankings if name not in learners]
    summary = means.group_by("labels", "ranking", maintain_order=True).agg(
        pl.len().alias("projects"), pl.mean(*MEASURES)
    )
    win_counts = _count_wins(means)
    return {
        "summary": _sort_by_protocol(summary),
        "hindsight": build_frame(_compare_protocols(means)),
        "rq1-best": _sort_by_protocol(win_counts if len(learners) > 1 else win_counts.clear()),
        "rq1-statistics": _compute_statistics(means),
        "rq1-ranks": _compute_ranks(means),
        "rq1-pairs": build_frame(_compare_pairs(means, list(combinations(learners, 2)))),
        "rq1-baselines": build_frame(_compare_pairs(means, baseline_pairs)),
    }


def _build_rq2_tables(scores: pl.DataFrame) -> Tables:
    """Return the tables that compare the metric sets."""
    if (set_means := compute_project_means(scores, 2)).is_empty():
        return {}
    means_with_baselines = compute_compared_means(scores, 2)
    set_names = set_means["ranking"].unique(maintain_order=True)
    return {
        "rq2-statistics": _compute_statistics(means_with_baselines),
        "rq2-ranks": _compute_ranks(means_with_baselines),
        "rq2-pairs": build_frame(_compare_pairs(set_means, list(combinations(set_names, 2)))),
    }


def _build_selection_tables(metric_ranks: pl.DataFrame) -> Tables:
    """Return the tables of RQ3 on how often each metric and each combination is selected."""
    is_selected = pl.col("rank") == 1
    selections = metric_ranks.group_by("labels", "project", maintain_order=True).agg(
        count=pl.when(is_selected.any()).then(is_selected.sum()),
        metrics=pl.col("metric").filter(is_selected),
    )
    selections = _sort_by_protocol(selections)
    frequencies = (
        metric_ranks.drop_nulls()
        .group_by("labels", "metric")
        .agg(occurrences=is_selected.sum(), mean_rank=pl.mean("rank"))
        .sort(-pl.col("occurrences").cast(int), "mean_rank", "metric")
    )
    families = pl.Series("family", map(get_metric_family, frequencies["metric"]), pl.String)
    combination_rows = (
        {"labels": labels, "metrics": "; ".join(names), "occurrences": count}
        for (labels,), group in selections.group_by("labels", maintain_order=True)
        for names, count in islice(
            iter_frequent_combinations(group["metrics"].to_list()), MAX_COMBINATIONS
        )
    )
    return {
        "rq3-metrics": _sort_by_protocol(frequencies.insert_column(2, families)),
        "rq3-combinations": build_frame(combination_rows),
        "rq3-selected": selections.with_columns(pl.col("metrics").list.join("; ")),
    }


def _sort_by_protocol(table: pl.DataFrame) -> pl.DataFrame:
    return table.sort(pl.col("labels") != KNOWN_LABELS, maintain_order=True)


def _count_wins(means: pl.DataFrame) -> pl.DataFrame:
    """Count the projects in which a learner's AUC-PR is the best, and above every baseline's."""
    auc = pl.col("auc_pr")
    best_learner_auc = auc.filter(IS_LEARNER).max().over("project", "labels")
    best_baseline_auc = auc.filter(~IS_LEARNER).max().over("project", "labels")
    outcomes = means.with_columns(
        best=auc >= best_learner_auc - TIE_TOLERANCE,
        above_every_baseline=auc > best_baseline_auc + TIE_TOLERANCE,
    )
    groups = outcomes.filter(IS_LEARNER).group_by("labels", learner="ranking", maintain_order=True)
    return groups.agg(pl.len().alias("projects"), pl.sum("best", "above_every_baseline"))


def _compute_ranks(means: pl.DataFrame) -> pl.DataFrame:
    return _sort_by_protocol(compute_scott_knott_ranks(means, ["labels"], TESTED_MEASURES))


def _compute_statistics(means: pl.DataFrame) -> pl.DataFrame:
    """Return the descriptive statistics of each measure and ranking over the projects."""
    value = pl.col("value")
    groups = unpivot_measures(means, ["labels", "ranking"], MEASURES).group_by(
        "labels", "measure", "ranking", maintain_order=True
    )
    return _sort_by_protocol(
        groups.agg(
            projects=value.count(),
            mean=value.mean(),
            std=value.std(),
            min=value.min(),
            median=value.median(),
            max=value.max(),
        )
    )


def _compare_means(
    first_means: pl.DataFrame, second_means: pl.DataFrame, measure: str
) -> ResultRow:
    """Return the effect size and the signed-rank test over the projects that have both scores.

    A positive difference favours `first_means`.
    """
    pairs = (
        first_means.select("project", first=measure)
        .join(second_means.select("project", second=measure), on="project", maintain_order="left")
        .drop_nulls()
    )
    effect_size = statistics.compute_cohens_d(pairs["first"], pairs["second"])
    return {
        "projects": pairs.height,
        "difference": (pairs["first"] - pairs["second"]).mean(),
        "cohens_d": effect_size,
        "magnitude": statistics.classify_effect_size(effect_size, statistics.COHEN_BOUNDS),
        "p": statistics.compute_signed_rank_p_value(pairs["first"], pairs["second"]),
    }


def _compare_pairs(
    means: pl.DataFrame, ranking_pairs: Sequence[tuple[str, str]]
) -> Iterator[ResultRow]:
    """Yield the comparison of each of `ranking_pairs` that has a project in common.

    Bonferroni's correction covers the pairs of one protocol and one measure.
    """
    for (labels,), group in _sort_by_protocol(means).group_by("labels", maintain_order=True):
        for measure in TESTED_MEASURES:
            rows = [
                {"labels": labels, "measure": measure, "first": first, "second": second}
                | _compare_means(group.filter(ranking=first), group.filter(ranking=second), measure)
                for first, second in ranking_pairs
            ]
            rows = [row for row in rows if row["projects"]]
            adjusted_p_values = statistics.adjust_bonferroni([row["p"] for row in rows])
            for row, p_value in zip(rows, adjusted_p_values, strict=True):
                is_significant = bool(p_value < SIGNIFICANCE_LEVEL)
                yield row | {"p_bonferroni": float(p_value), "significant": is_significant}


def _compare_protocols(means: pl.DataFrame) -> Iterator[ResultRow]:
    """Yield each learner's gain from hindsight labels, over the projects with both protocols."""
    for (ranking,), group in means.filter(IS_LEARNER).group_by("ranking", maintain_order=True):
        if (known_means := group.filter(labels=KNOWN_LABELS)).is_empty():
            continue
        hindsight_means = group.filter(labels=HINDSIGHT_LABELS).join(
            known_means, on="project", how="semi"
        )
        for measure in TESTED_MEASURES:
            yield {
                "ranking": ranking,
                "measure": measure,
                KNOWN_LABELS: known_means[measure].mean(),
                HINDSIGHT_LABELS: hindsight_means[measure].mean(),
                **_compare_means(hindsight_means, known_means, measure),
            }


@cache
def _index_families_by_metric() -> dict[str, str]:
    return {
        normalize_name(metric): family
        for family in METRIC_FAMILIES
        for metric in list_metric_ids([family])
    }
