"""Answer the snoring paper's RQ2 and RQ3 on the tables that its authors made for those questions.

For RQ2, they publish each project's rows twice: with the labels that an evaluator had, and with
hindsight labels. Like theirs, each table is split by row, with two thirds for training. For RQ3,
they publish a training table for each number of dropped releases, which is tested on RQ1's test
table.
"""

import argparse
import logging
from collections.abc import Callable
from pathlib import Path

import polars as pl
from joblib import Parallel, delayed

import dormant
from benchmarks.replication.studies import LARGE_CLIFFS_DELTA, STRONG_CORRELATION
from dormant.evaluation.splits import Fold
from dormant.learners.registry import SNORING_LEARNERS
from dormant.models.training_config import TrainingConfig
from dormant.research.studies.scoring import (
    HINDSIGHT_LABELS,
    build_score_rows,
    fill_undefined_mcc,
    fit_on_metrics,
)
from dormant.research.studies.snoring import select_metrics_by_cfs
from dormant.research.studies.snoring_tables import (
    SNORING_EVALUATION_LABELS,
    SNORING_LABELS,
    build_rq2_tables,
    build_rq3_tables,
    unpivot_learner_scores,
)
from dormant.research.studies.tasks import ResultRows, build_frame

MAX_DROPPED_RELEASES = 4
PERMUTATION_COUNT = 10_000
RQ2_FILE_KINDS = {HINDSIGHT_LABELS: "train_star", SNORING_EVALUATION_LABELS: "train"}


def score_learners(project: str, fold: Fold, labels: str, dropped_count: int = 0) -> ResultRows:
    """Return one row of scores for each of the paper's learners on `fold`."""
    metric_names, rows = select_metrics_by_cfs(fold.train), []
    for name in SNORING_LEARNERS:
        model = fit_on_metrics(TrainingConfig(name), fold.train, metric_names)
        model_row, *_ = build_score_rows(
            fold, fold.train, name, model, labels=labels, dropped=dropped_count
        )
        rows.append({"project": project, **model_row})
    return rows


def score_rq2_project(data_directory: Path, project: str) -> ResultRows:
    """Return the scores of `project` with hindsight labels and in a snoring evaluation."""
    logging.disable(logging.WARNING)
    rows = []
    for labels, file_kind in RQ2_FILE_KINDS.items():
        table = dormant.read_table(data_directory / f"rq2/{project}_{file_kind}.csv")
        train_size = table.height * 2 // 3
        rows += score_learners(project, Fold("", table[:train_size], table[train_size:]), labels)
    return rows


def score_rq3_project(data_directory: Path, project: str) -> ResultRows:
    """Return the scores of `project` for each drop count.

    The column `is_reproduced` says whether `drop_last` gives the rows of the authors' table.
    """
    logging.disable(logging.WARNING)
    test = dormant.read_table(data_directory / f"rq1/{project}_test.csv")
    paths = (
        data_directory / f"rq3/{project}_{dropped_count}.csv"
        for dropped_count in range(MAX_DROPPED_RELEASES + 1)
    )
    train_tables = [dormant.read_table(path) for path in paths if path.exists()]
    rows = []
    for dropped_count, train in enumerate(train_tables):
        derived_train = dormant.drop_last(train_tables[0], dropped_count, clean_only=True)
        is_reproduced = derived_train.sort("release", "path").equals(train.sort("release", "path"))
        score_rows = score_learners(project, Fold("", train, test), SNORING_LABELS, dropped_count)
        rows += [row | {"is_reproduced": is_reproduced} for row in score_rows]
    return rows


def score_all_projects(
    score_project: Callable[[Path, str], ResultRows], data_directory: Path, file_glob: str
) -> pl.DataFrame:
    """Run `score_project` on all cores, for each project that has a file matching `file_glob`."""
    projects = sorted(path.name.partition("_")[0] for path in data_directory.glob(file_glob))
    rows_by_project = Parallel(n_jobs=-1)(
        delayed(score_project)(data_directory, project) for project in projects
    )
    return fill_undefined_mcc(build_frame(row for rows in rows_by_project for row in rows))


def print_rq2_results(data_directory: Path) -> None:
    """Print the bias, the selection accuracy, and the counts of correlations and large effects."""
    scores = score_all_projects(score_rq2_project, data_directory, "rq2/*_train.csv")
    tables = build_rq2_tables(unpivot_learner_scores(scores))
    print(tables["rq2-bias"])
    accuracies = tables["rq2-selection"].drop("project").unpivot()["value"]
    print(f"The best learner is selected in {accuracies.mean():.0%} of {accuracies.count()} cases.")
    correlation = pl.col("spearman")
    strong_count = (correlation > STRONG_CORRELATION).sum()
    print(tables["rq2-ranking"].select(defined=correlation.count(), strong=strong_count))
    large_count = (pl.col("cliffs_delta") >= LARGE_CLIFFS_DELTA).sum()
    print(tables["rq2-tests"].group_by("measure").agg(large=large_count))


def print_rq3_results(data_directory: Path) -> None:
    """Print how many tables `drop_last` reproduces, the gains, and the permutation test."""
    scores = score_all_projects(score_rq3_project, data_directory, "rq3/*_0.csv")
    outcomes = scores.filter(pl.col("dropped") > 0).unique(["project", "dropped"])["is_reproduced"]
    print(f"`drop_last` reproduces {outcomes.sum()} of the authors' {len(outcomes)} tables.")
    tables = build_rq3_tables(unpivot_learner_scores(scores), PERMUTATION_COUNT, seed=0)
    print(tables["rq3-gain"], tables["rq3-permutation"].filter(term="dropping"))


def main() -> None:
    """Print the results of both questions."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The authors' directory with rq1, rq2 and rq3.")
    data_directory = parser.parse_args().data
    pl.Config.set_tbl_rows(-1).set_tbl_cols(-1).set_float_precision(3)
    print_rq2_results(data_directory)
    print_rq3_results(data_directory)


if __name__ == "__main__":
    main()
