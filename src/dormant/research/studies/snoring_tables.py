"""Aggregate the scores of the snoring experiment into the paper's tables and findings.

The functions pass three kinds of frame to each other:

- `scores` has one row for each project, condition and ranking, and a column for each measure.
- `learner_scores` has only the learners, in long format with the columns `measure` and `value`.
- `pairs` has a learner's score under a reference condition in `before`, and its score under the
  compared condition in `after`.
"""

from collections.abc import Iterator
from math import nan

import polars as pl

from dormant.common.text import format_count
from dormant.evaluation import statistics
from dormant.evaluation.anova import run_permutation_anova
from dormant.research.studies.scoring import (
    HINDSIGHT_LABELS,
    IS_MODEL,
    TIE_TOLERANCE,
    compute_scott_knott_ranks,
    fill_undefined_mcc,
    format_optional_percentage,
    format_score,
    unpivot_measures,
)
from dormant.research.studies.study import Tables
from dormant.research.studies.tasks import ResultRow, build_frame

# The training rows are labelled as of the last training release, and the test rows with hindsight.
SNORING_LABELS = "snoring"
# The training rows and the test rows are both labelled as of the last test release.
SNORING_EVALUATION_LABELS = "snoring evaluation"
MEASURES = ("precision", "recall", "f1", "kappa", "mcc", "auc_roc")
RANKED_MEASURES = ("auc_pr", "auc_roc")  # The measures that get Scott-Knott ranks.
SIGNIFICANCE_LEVEL = 0.05
LEARNER_MEAN_RANKING = "learners"  # The name of the summary's row that averages all learners.

RELATIVE_LOSS = pl.col("loss")  # See `pair_with_hindsight`.
RELATIVE_BIAS = RELATIVE_LOSS.abs()
_PAIR_KEYS = ("project", "model", "measure")
_BEFORE, _AFTER = pl.col("before"), pl.col("after")
_ANOVA_TERM_NAMES = ("dropping", "learner", "dropping x learner", "residuals")


def build_tables(scores: pl.DataFrame, permutations: int, seed: int) -> Tables:
    """Return the summary and the tables of each research question that `scores` can answer."""
    scores = fill_undefined_mcc(scores)
    learner_scores = unpivot_learner_scores(scores)
    pairs = pair_with_hindsight(learner_scores, SNORING_LABELS)
    return {
        "summary": _build_summary(scores),
        "ranks": compute_scott_knott_ranks(
            select_ranking_scores(scores), ["labels"], RANKED_MEASURES
        ),
        "rq1-loss": _compute_quartiles(pairs, RELATIVE_LOSS),
        "rq1-means": _compute_label_means(pairs),
        "rq1-projects": _compute_label_means(pairs, "project"),
        "rq1-tests": build_frame(_run_rank_sum_tests(pairs)),
        **build_rq2_tables(learner_scores),
        **build_rq3_tables(learner_scores, permutations, seed),
    }


def build_rq2_tables(learner_scores: pl.DataFrame) -> Tables:
    """Return the tables that compare a snoring evaluation with hindsight, or {} without one."""
    if (pairs := pair_with_hindsight(learner_scores, SNORING_EVALUATION_LABELS)).is_empty():
        return {}
    selection_accuracy = build_frame(_compute_selection_accuracy(pairs))
    return {
        "rq2-bias": _compute_quartiles(pairs, RELATIVE_BIAS),
        "rq2-means": _compute_label_means(pairs),
        "rq2-projects": _compute_label_means(pairs, "project"),
        "rq2-selection": selection_accuracy.pivot("measure", index="project"),
        "rq2-ranking": build_frame(_compute_rank_correlations(pairs)),
        "rq2-tests": build_frame(_run_rank_sum_tests(pairs)),
    }


def build_rq3_tables(learner_scores: pl.DataFrame, permutations: int, seed: int) -> Tables:
    """Return the tables on dropping training releases, or {} if none was dropped."""
    if (pairs := pair_by_drop_count(learner_scores)).is_empty():
        return {}
    project_means = _compute_drop_means(pairs, "project", count_name="learners")
    last_release_pairs = pairs.filter(dropped=1)
    learner_means = _compute_drop_means(last_release_pairs, "model", count_name="projects")
    anova_rows = _run_permutation_tests(last_release_pairs, permutations, seed)
    return {
        "rq3-gain": build_frame(_compute_gains(project_means)),
        "rq3-learners": learner_means.rename({"model": "learner"}),
        "rq3-projects": project_means,
        "rq3-permutation": build_frame(anova_rows),
    }


def unpivot_learner_scores(scores: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of the learners, without the baselines, in long format."""
    keys = ["project", "model", "labels", "dropped"]
    return unpivot_measures(scores.filter(IS_MODEL), keys, MEASURES)


def select_ranking_scores(scores: pl.DataFrame) -> pl.DataFrame:
    """Return one row with snoring labels for each project and ranking, with the learners first."""
    snoring_scores = scores.filter(labels=SNORING_LABELS, dropped=0)
    distinct_scores = snoring_scores.unique(
        ["project", "ranking"], keep="first", maintain_order=True
    )
    return distinct_scores.sort(~IS_MODEL, maintain_order=True)


def pair_with_hindsight(learner_scores: pl.DataFrame, labels: str) -> pl.DataFrame:
    """Pair each score under `labels` (`after`) with the hindsight score (`before`).

    The column `loss` is (before - after) / before, or null if `before` is not positive.
    """
    pairs = _pair_scores(
        learner_scores.filter(labels=HINDSIGHT_LABELS),
        learner_scores.filter(labels=labels, dropped=0),
    )
    return pairs.with_columns(loss=pl.when(_BEFORE > 0).then(1 - _AFTER / _BEFORE))


def pair_by_drop_count(learner_scores: pl.DataFrame) -> pl.DataFrame:
    """Pair each score `after` dropping releases with the same learner's score `before`."""
    snoring_scores = learner_scores.filter(labels=SNORING_LABELS)
    pairs = _pair_scores(
        snoring_scores.filter(dropped=0), snoring_scores.filter(pl.col("dropped") > 0)
    )
    return pairs.sort("dropped", maintain_order=True)


def summarize_findings(tables: Tables) -> list[str]:
    """Return the answer to each research question, and a comparison with the best baseline."""
    findings = [_summarize_rq1(tables)]
    if "rq2-bias" in tables:
        findings.append(_summarize_rq2(tables))
    if "rq3-gain" in tables:
        findings.append(_summarize_rq3(tables))
    return [*findings, _summarize_best_rankings(tables)]


def _summarize_rq1(tables: Tables) -> str:
    def describe_effect(measure: str, measure_name: str) -> str:
        loss = _format_median(tables["rq1-loss"], measure)
        verb = "raises" if loss.startswith("-") else "reduces"
        return f"{verb} {measure_name} by {loss.removeprefix('-')}"

    recall_tests = tables["rq1-tests"].filter(measure="recall")
    significant_losses = recall_tests.filter(
        pl.col("p_holm") < SIGNIFICANCE_LEVEL, pl.col("cliffs_delta") > 0
    )
    return (
        f"RQ1. At the median, snoring {describe_effect('recall', 'recall')} and"
        f" {describe_effect('mcc', 'MCC')}. The loss of recall is significant for"
        f" {significant_losses.height} of {format_count(recall_tests.height, 'learner')}."
    )


def _summarize_rq2(tables: Tables) -> str:
    biases = tables["rq2-bias"]
    accuracy = tables["rq2-selection"].drop("project").unpivot().select(pl.mean("value")).item()
    return (
        "RQ2. At the median, an evaluation with snoring labels misestimates precision by"
        f" {_format_median(biases, 'precision')} and MCC by {_format_median(biases, 'mcc')}. The"
        f" rate at which it selects the best learner is {format_optional_percentage(accuracy)}."
    )


def _summarize_rq3(tables: Tables) -> str:
    gain = tables["rq3-gain"].filter(dropped=1, measure="mcc").row(0, named=True)
    return (
        f"RQ3. Dropping the last release changes the mean MCC from {format_score(gain['before'])}"
        f" to {format_score(gain['after'])} (p = {gain['p']:.2g} over"
        f" {format_count(gain['projects'], 'project')})."
    )


def _summarize_best_rankings(tables: Tables) -> str:
    means = tables["ranks"].filter(measure="auc_pr").drop_nulls("mean")
    is_learner = pl.col("ranking").is_in(tables["scores"]["model"].unique().to_list())
    clauses = [
        f"{format_score(row['mean'])} for the best {kind}, {row['ranking']}"
        for kind, is_of_kind in (("learner", is_learner), ("baseline", ~is_learner))
        for row in means.filter(is_of_kind).sort(-pl.col("mean"), "ranking").head(1).to_dicts()
    ]
    return f"With snoring labels, mean AUC-PR is {', and '.join(clauses)}."


def _format_median(quartiles: pl.DataFrame, measure: str) -> str:
    return format_optional_percentage(quartiles.filter(measure=measure)["median"][0])


def _pair_scores(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    return after.rename({"value": "after"}).join(
        before.select(*_PAIR_KEYS, before="value"), on=_PAIR_KEYS, maintain_order="left"
    )


def _iter_groups(table: pl.DataFrame, *keys: str) -> Iterator[tuple[ResultRow, pl.DataFrame]]:
    """Yield the key cells and the rows of each group, in order of first appearance."""
    for key_values, group in table.group_by(keys, maintain_order=True):
        yield dict(zip(keys, key_values, strict=True)), group


def _build_summary(scores: pl.DataFrame) -> pl.DataFrame:
    """Return the mean scores under each condition, of all learners together and each baseline."""
    ranking = pl.when(IS_MODEL).then(pl.lit(LEARNER_MEAN_RANKING)).otherwise("ranking")
    groups = scores.group_by("labels", "dropped", ranking.alias("ranking"), maintain_order=True)
    means = groups.agg(pl.n_unique("project").alias("projects"), pl.mean(*MEASURES, "auc_pr"))
    return means.sort("labels", "dropped", maintain_order=True)


def _compute_label_means(pairs: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Average the hindsight and the snoring scores, for each measure and each value of `keys`."""
    groups = pairs.group_by("measure", *keys, maintain_order=True)
    return groups.agg(hindsight=_BEFORE.mean(), snoring=_AFTER.mean())


def _compute_drop_means(pairs: pl.DataFrame, key: str, count_name: str) -> pl.DataFrame:
    """Average the pairs whose two scores are both defined, for each value of the column `key`."""
    is_defined = _BEFORE.is_not_null() & _AFTER.is_not_null()
    return pairs.group_by("dropped", "measure", key, maintain_order=True).agg(
        is_defined.sum().alias(count_name), pl.col("before", "after").filter(is_defined).mean()
    )


def _compute_quartiles(pairs: pl.DataFrame, change: pl.Expr) -> pl.DataFrame:
    return pairs.group_by("measure", maintain_order=True).agg(
        pairs=change.count(),
        lower_quartile=change.quantile(0.25, "linear"),
        median=change.median(),
        upper_quartile=change.quantile(0.75, "linear"),
    )


def _run_rank_sum_tests(pairs: pl.DataFrame) -> Iterator[ResultRow]:
    """Yield the test of hindsight against snoring for each measure and learner.

    Holm's correction covers the learners of one measure. A positive delta favours hindsight.
    """
    for key_cells, measure_pairs in _iter_groups(pairs, "measure"):
        groups = [group for _, group in _iter_groups(measure_pairs, "model")]
        p_values = [
            statistics.compute_rank_sum_p_value(group["before"], group["after"]) for group in groups
        ]
        adjusted_p_values = statistics.adjust_holm(p_values)
        for group, p_value, adjusted_p in zip(groups, p_values, adjusted_p_values, strict=True):
            delta = statistics.compute_cliffs_delta(group["before"], group["after"])
            yield key_cells | {
                "learner": group["model"][0],
                "projects": group["after"].count(),
                "hindsight": group["before"].median(),
                "snoring": group["after"].median(),
                "p": p_value,
                "p_holm": float(adjusted_p),
                "cliffs_delta": delta,
                "magnitude": statistics.classify_effect_size(delta, statistics.CLIFF_BOUNDS),
            }


def _compute_selection_accuracy(pairs: pl.DataFrame) -> Iterator[ResultRow]:
    """Yield the probability that the best learner under snoring is also the best with hindsight.

    A tie is broken at random. The accuracy is undefined if there is only one learner.
    """
    is_selected, is_best = (score >= score.max() - TIE_TOLERANCE for score in (_AFTER, _BEFORE))
    for key_cells, group in _iter_groups(pairs, "project", "measure"):
        accuracy = group.select(is_best.fill_null(False).filter(is_selected).mean()).item()
        is_defined = accuracy is not None and group.height > 1
        yield key_cells | {"accuracy": accuracy if is_defined else nan}


def _compute_rank_correlations(pairs: pl.DataFrame) -> Iterator[ResultRow]:
    """Yield Spearman's correlation between the two orders of the learners."""
    for key_cells, group in _iter_groups(pairs, "project", "measure"):
        correlation, p_value = statistics.compute_spearman(group["before"], group["after"])
        yield key_cells | {"spearman": correlation, "p": p_value}


def _compute_gains(project_means: pl.DataFrame) -> Iterator[ResultRow]:
    """Yield the relative gain of the mean score, and a signed-rank test over the projects.

    A mean of individual gains would be undefined, because many scores are 0 before dropping.
    """
    for key_cells, group in _iter_groups(project_means, "dropped", "measure"):
        means = group.drop_nulls(["before", "after"])
        overall_cells = means.select(
            _BEFORE.mean(),
            _AFTER.mean(),
            gain=pl.when(_BEFORE.mean() > 0).then(_AFTER.mean() / _BEFORE.mean() - 1),
        ).row(0, named=True)
        p_value = statistics.compute_signed_rank_p_value(means["before"], means["after"])
        yield {**key_cells, "projects": means.height, **overall_cells, "p": p_value}


def _run_permutation_tests(
    pairs: pl.DataFrame, permutations: int, seed: int
) -> Iterator[ResultRow]:
    """Yield the terms of a two-way analysis of variance, by dropping and learner, per measure."""
    for key_cells, group in _iter_groups(pairs, "measure"):
        observations = group.unpivot(["before", "after"], index="model", variable_name="dropping")
        terms = run_permutation_anova(
            observations["value"],
            observations["dropping"],
            observations["model"],
            permutations,
            seed,
        )
        for name, term in zip(_ANOVA_TERM_NAMES, terms, strict=True):
            yield key_cells | {
                "term": name,
                "df": term.df,
                "sum_sq": term.sum_sq,
                "mean_sq": term.sum_sq / term.df if term.df else nan,
                "p": term.p,
            }
