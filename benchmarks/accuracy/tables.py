"""Measure the generic model for tables: its accuracy beside a random forest, and its speed.

    python -m benchmarks.accuracy.tables snoring DIRECTORY
    python -m benchmarks.accuracy.tables speed TABLE

DIRECTORY has the snoring paper's *_train and *_test files. TABLE is a mined table, which is timed
at its own size and at ten times that size.
"""

import argparse
import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.accuracy.scoring import draw_bootstrap_indexes
from benchmarks.speed.timing import DORMANT_COMMAND, time_command
from dormant.datasets.reader import read_table
from dormant.datasets.writer import write_table
from dormant.evaluation.splits import Fold
from dormant.evaluation.table_backtest import score_fold, summarize_scores
from dormant.models.fitting import fit_model
from dormant.models.training_config import TrainingConfig

# Every third project in alphabetical order. These were not used in the design of the model.
HELD_OUT_PROJECTS = {"BOOKKEEPER", "CRUNCH", "IVY", "SSHD", "TAJO", "TOMEE", "ZOOKEEPER"}
FOREST_CONFIGS = {
    "forest, last release dropped": TrainingConfig("random-forest", drop_last=1),
    "forest": TrainingConfig("random-forest"),
}
# The default model is last, so the reported baselines flag as many files as it does.
LEARNER_CONFIGS = FOREST_CONFIGS | {"default": TrainingConfig()}
REPORTED_RANKINGS = ("default", "largest-first", "hotspot", "recent-fixes", *FOREST_CONFIGS)
REPORTED_MEASURES = ("auc_pr", "mcc", "recall", "brier")
BOOTSTRAP_SAMPLE_COUNT = 2000
TIMED_COMMANDS = (
    "train table.csv -o model.json",
    "train table.parquet -o model.json",
    "predict model.json table.parquet --format csv",
    "evaluate table.parquet --last 10",
)

ProjectScores = dict[str, dict[str, float]]  # By ranking, and then by measure.


def score_learners(fold: Fold, learner_names: Iterable[str]) -> ProjectScores:
    """Return the measures of the named learners and of the baselines on `fold`."""
    scores: ProjectScores = {}
    for name in learner_names:
        fit = partial(fit_model, LEARNER_CONFIGS[name])
        scores |= summarize_scores(score_fold(fold, name, fit))
    for measures in scores.values():
        measures["mcc"] = np.nan_to_num(measures["mcc"])  # Flagging nothing scores as chance.
    return scores


def print_score_table(title: str, projects: Sequence[ProjectScores]) -> None:
    """Print each ranking's mean measures over `projects`, with 95% bootstrap intervals."""
    print(f"\n{title} ({len(projects)})\n")
    print(f"| Ranking | {' | '.join(REPORTED_MEASURES)} |")
    print("|---" * (len(REPORTED_MEASURES) + 1) + "|")
    bootstrap_indexes = draw_bootstrap_indexes(len(projects), BOOTSTRAP_SAMPLE_COUNT)
    for ranking in REPORTED_RANKINGS:
        if ranking not in projects[0]:
            continue
        cells = []
        for measure in REPORTED_MEASURES:
            values = np.array([project[ranking][measure] for project in projects])
            resampled_means = values[bootstrap_indexes].mean(axis=1)
            lower_bound, upper_bound = np.quantile(resampled_means, [0.025, 0.975])
            cell = f"{values.mean():.3f} ({lower_bound:.2f} to {upper_bound:.2f})"
            cells.append("" if np.isnan(lower_bound) else cell)
        print(f"| {ranking} | {' | '.join(cells)} |")
    for baseline in ("largest-first", "hotspot"):
        win_count = sum(
            project["default"]["auc_pr"] > project[baseline]["auc_pr"] for project in projects
        )
        print(f"The default model's AUC-PR is above {baseline} in {win_count} projects.")


def measure_accuracy(directory: Path) -> None:
    """Print the scores on the snoring paper's projects, also without their column of fixes."""
    scores_by_project, ablation_scores = {}, []
    for train_path in sorted(directory.glob("*_train.csv*")):
        test_path = train_path.with_name(train_path.name.replace("_train", "_test"))
        name = train_path.name.partition("_")[0]
        train, test = read_table(train_path), read_table(test_path)
        scores_by_project[name] = score_learners(Fold(name, train, test), LEARNER_CONFIGS)
        ablated_fold = Fold(name, train.drop("Fix Count"), test.drop("Fix Count"))
        ablation_scores.append(score_learners(ablated_fold, ["default"]))
    for title, is_held_out in [("Used in development", False), ("Set aside", True)]:
        names = [name for name in scores_by_project if (name in HELD_OUT_PROJECTS) is is_held_out]
        print_score_table(title, [scores_by_project[name] for name in names])
    print_score_table("All projects", list(scores_by_project.values()))
    print_score_table("All projects, without Fix Count", ablation_scores)


def measure_speed(table_path: Path) -> None:
    """Print the CPU time and the peak memory of `TIMED_COMMANDS` on one and on ten copies."""
    table = read_table(table_path)
    print("| Rows | Command | CPU seconds | Peak MB |\n|---|---|---|---|")
    for copy_count in (1, 10):
        scaled_table = pl.concat(
            table.with_columns(pl.col("path", "file_id") + f"#{copy_index}")
            for copy_index in range(copy_count)
        )
        with tempfile.TemporaryDirectory() as directory:
            for file_name in ("table.csv", "table.parquet"):
                write_table(scaled_table, Path(directory, file_name))
            for command in TIMED_COMMANDS:
                usage = time_command(*DORMANT_COMMAND, *command.split(), cwd=directory)
                print(
                    f"| {scaled_table.height:,} | `{command}` | {usage.cpu_seconds:.1f}"
                    f" | {usage.peak_megabytes:.0f} |"
                )


def main() -> None:
    """Run the benchmark that the command line names."""
    benchmarks = {"snoring": measure_accuracy, "speed": measure_speed}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("path", type=Path, help="the DIRECTORY or the TABLE")
    arguments = parser.parse_args()
    benchmarks[arguments.benchmark](arguments.path)


if __name__ == "__main__":
    main()
