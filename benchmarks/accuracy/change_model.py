"""Score the change model's ranking of commits, beside rankings by size, and its calibration.

    python -m benchmarks.accuracy.change_model CLONES [--list LIST]

With --list, the pretrained model is scored on those repositories, which must not be among its
training repositories. Without it, the training repositories are cross-validated.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.accuracy.scoring import draw_bootstrap_indexes, fit_held_out_models
from dormant.common.arrays import BoolArray, FloatArray
from dormant.models.change_model import load_pretrained_change_model
from tools.train.change_model import (
    TrainingRepository,
    read_training_repositories,
    train_change_model,
)
from tools.train.common import (
    REPOSITORY_LIST_PATH,
    create_argument_parser,
    locate_clones,
    read_repository_list,
)

RANKING_NAMES = ("Dormant", "Lines added", "Lines added and deleted", "New lines of code", "Chance")
BOOTSTRAP_SAMPLE_COUNT = 2000
CALIBRATION_BIN_WIDTH = 0.2


def score_rankings(repository: TrainingRepository, risks: FloatArray) -> list[float]:
    """Return the AUC-PR of each of `RANKING_NAMES` on the commits of `repository`."""
    y_true = repository.is_bug_inducing
    rankings = [
        risks,
        repository.added_line_counts,
        repository.added_line_counts + repository.deleted_line_counts,
        [change.written_line_count for change in repository.changes],
    ]
    return [*(average_precision_score(y_true, scores) for scores in rankings), y_true.mean()]


def print_ranking_table(scores: FloatArray) -> None:
    """Print each ranking's mean AUC-PR, the model's ratio to it, and how often the model wins.

    `scores` has a row for each repository and a column for each of `RANKING_NAMES`.
    """
    means = scores.mean(axis=0)
    resampled_means = scores[draw_bootstrap_indexes(len(scores), BOOTSTRAP_SAMPLE_COUNT)].mean(1)
    for column, name in enumerate(RANKING_NAMES):
        ratios = resampled_means[:, 0] / resampled_means[:, column]
        lower_bound, upper_bound = np.percentile(ratios, [2.5, 97.5])
        ratio_text = f"{means[0] / means[column]:.3f}x ({lower_bound:.2f} to {upper_bound:.2f})"
        win_count = (scores[:, 0] > scores[:, column]).sum()
        print(f"| {name} | {means[column]:.3f} | {ratio_text} | {win_count} |")


def print_calibration_table(risks: Sequence[FloatArray], labels: Sequence[BoolArray]) -> None:
    """Print each risk bin's fraction of commits, mean risk and rate of bug-inducing commits.

    Both arguments have one array for each repository.
    """
    errors = [
        abs(repository_risks.mean() - repository_labels.mean())
        for repository_risks, repository_labels in zip(risks, labels, strict=True)
    ]
    print(f"A repository's mean risk has a mean absolute error of {np.mean(errors):.3f}")
    all_risks, all_labels = np.concatenate(risks), np.concatenate(labels)
    for bin_start in np.arange(0, 1, CALIBRATION_BIN_WIDTH):
        is_in_bin = (bin_start <= all_risks) & (all_risks < bin_start + CALIBRATION_BIN_WIDTH)
        if is_in_bin.any():
            mean_risk, observed_rate = all_risks[is_in_bin].mean(), all_labels[is_in_bin].mean()
            print(f"| {is_in_bin.mean():.1%} | {mean_risk:.0%} | {observed_rate:.0%} |")


def main() -> None:
    """Read the listed repositories, and print both tables."""
    arguments = create_argument_parser(__doc__, default_list_path=None).parse_args()
    rows = read_repository_list(arguments.list or REPOSITORY_LIST_PATH)
    clones = locate_clones(arguments.clones, rows, allow_unpinned=True)
    repositories = read_training_repositories(clones, arguments.jobs)
    if arguments.list:
        test_pairs = [(repository, load_pretrained_change_model()) for repository in repositories]
    else:
        test_pairs = fit_held_out_models(repositories, train_change_model)
    risks = [
        np.array([model.predict(change) for change in repository.changes])
        for repository, model in test_pairs
    ]
    print(f"{len(repositories)} repositories, {sum(map(len, risks)):,} changes")
    print_ranking_table(np.array(list(map(score_rankings, repositories, risks))))
    print_calibration_table(risks, [repository.is_bug_inducing for repository in repositories])


if __name__ == "__main__":
    main()
