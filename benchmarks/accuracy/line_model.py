"""Cross-validate the line model: its measured and its predicted recall on unseen repositories.

python -m benchmarks.accuracy.line_model CLONES
"""

import numpy as np

from benchmarks.accuracy.scoring import MIN_RELEASE_FIXES, fit_held_out_models
from dormant.analysis.plan.backtest import EFFORT_BUDGETS
from dormant.analysis.plan.passages import compute_reading_cost
from dormant.common.arrays import FloatArray
from dormant.evaluation.measures import compute_recall_curve
from tools.train.common import (
    create_argument_parser,
    locate_clones,
    map_clones,
    read_repository_list,
)
from tools.train.line_model import (
    ReleaseSample,
    fit_ranking,
    read_training_repository,
    restrict_to_vocabulary,
)


def score_release(
    sample: ReleaseSample, coefficients: FloatArray, token_coefficients: FloatArray
) -> list[tuple[float, ...]]:
    """Return the measured recalls and the predicted recalls at `EFFORT_BUDGETS`."""
    passages = sample.sum_by_passage(sample.predict_fractions(coefficients, token_coefficients))
    costs = compute_reading_cost(passages.character_counts, passages.line_counts)
    densities = passages.predicted_fractions / costs
    return [
        compute_recall_curve(fix_weights, densities, passages.character_counts, EFFORT_BUDGETS)
        for fix_weights in (passages.fix_weights, passages.predicted_fractions)
    ]


def main() -> None:
    """Print the recalls, averaged over each repository's releases and then over repositories."""
    arguments = create_argument_parser(__doc__).parse_args()
    rows = read_repository_list(arguments.list)
    clones = locate_clones(arguments.clones, rows, allow_unpinned=True)
    repositories = map_clones(read_training_repository, clones, arguments.jobs)
    restrict_to_vocabulary(repositories)
    repositories = [repository for repository in repositories if repository.samples]
    repository_means = []
    for repository, ranking_coefficients in fit_held_out_models(repositories, fit_ranking):
        release_scores = [
            score_release(sample, *ranking_coefficients)
            for sample in repository.samples
            if sample.fix_count >= MIN_RELEASE_FIXES
        ]
        if release_scores:
            repository_means.append(np.mean(release_scores, axis=0))
    measured_recalls, predicted_recalls = np.mean(repository_means, axis=0).round(3)
    print(f"Recall at {EFFORT_BUDGETS}: measured {measured_recalls}, predicted {predicted_recalls}")


if __name__ == "__main__":
    main()
