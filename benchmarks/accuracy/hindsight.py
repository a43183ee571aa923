"""Measure how much hindsight labels inflate a learner's scores at each grain.

    python -m benchmarks.accuracy.hindsight CLONE...

Each learner is trained once on today's labels, and once on the labels known at each test release.
"""

import argparse
import logging
from itertools import chain
from pathlib import Path

import polars as pl
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier

import dormant
from dormant.config.options import GRAINS
from dormant.datasets.timeline import group_rows_by_release
from dormant.evaluation.baselines import PREVIOUS_LABEL
from dormant.evaluation.splits import filter_mature_releases
from dormant.history.releases import sample_periodically

MAX_RELEASES = 9  # The number of last mature releases that a table is reduced to.
MIN_RELEASE_GAP_DAYS = 90
TEST_RELEASE_COUNT = 3
COMMIT_PERIOD_MONTHS = 12  # Commits have no releases, so they are tested one year at a time.
LEARNERS = {"default": "default", "forest": RandomForestClassifier(30, min_samples_leaf=2)}
REPORTED_MEASURES = ("auc_pr", "mcc", "recall_at_20")


def mine_table(clone_path: Path, grain: str) -> pl.DataFrame:
    """Return all commits, or for another grain the rows of the last mature releases."""
    table = dormant.mine(clone_path, grain=grain)
    if grain == "commit":
        return table
    mature_rows = filter_mature_releases(table)
    releases = sample_periodically(
        group_rows_by_release(mature_rows), MIN_RELEASE_GAP_DAYS, MIN_RELEASE_GAP_DAYS
    )
    return pl.concat(mature_rows[release.row_indexes] for release in releases[-MAX_RELEASES:])


def score_learners(clone_path: Path, grain: str) -> list[dict[str, str | float]]:
    """Return a row for each learner and kind of labels, with the best baseline's AUC-PR."""
    logging.disable(logging.WARNING)  # This function runs in a worker process.
    table = mine_table(clone_path, grain)
    rows = []
    for learner_name, learner in LEARNERS.items():
        for labels in ("known", "hindsight"):
            evaluation = dormant.evaluate(
                table,
                learner,
                labels=labels,
                last=TEST_RELEASE_COUNT,
                months=COMMIT_PERIOD_MONTHS,
                jobs=1,
            )
            best_baseline_score = max(
                means["auc_pr"]
                for ranking, means in evaluation.summary.items()
                if ranking not in (evaluation.learner, PREVIOUS_LABEL)
            )
            learner_means = evaluation.summary[evaluation.learner]
            rows.append(
                {
                    "grain": grain,
                    "learner": learner_name,
                    "labels": labels,
                    "baseline": best_baseline_score,
                    **{name: learner_means[name] for name in REPORTED_MEASURES},
                }
            )
    return rows


def main() -> None:
    """Print the mean scores over the repositories. An undefined measure counts as 0."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clones", nargs="+", type=Path, help="the repositories to test")
    clone_paths = parser.parse_args().clones
    row_lists = Parallel(-1)(
        delayed(score_learners)(clone_path, grain) for grain in GRAINS for clone_path in clone_paths
    )
    scores = pl.DataFrame(list(chain.from_iterable(row_lists))).fill_nan(0)
    pl.Config.set_tbl_rows(-1).set_float_precision(3)
    print(scores.group_by("grain", "learner", "labels", maintain_order=True).mean())


if __name__ == "__main__":
    main()
