"""Fit the prior of the file model, from which `scan` starts, and write its weight file.

A sample is one mature release. A file is labelled defective if that is known at the pinned commit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dormant.analysis.context import get_analysis_context
from dormant.common.arrays import BoolArray, IntArray, MetricColumns
from dormant.metrics.risk.features import FILE_FEATURES
from dormant.models.file_model import (
    CALIBRATION_FEATURES,
    FILE_MODEL_PATH,
    FileModel,
    center_features,
    compute_file_calibration_features,
)
from dormant.models.logistic import fit_coefficients
from tools.train.common import (
    PinnedClone,
    add_output_argument,
    create_argument_parser,
    fit_calibration,
    locate_clones,
    map_clones,
    name_coefficients,
    read_repository_list,
    select_mature_releases,
    stack_features,
    write_weight_file,
)

MAX_RELEASES = 8  # for each repository
MIN_RELEASE_FILES = 5
MAX_RELEASE_ROWS = 200  # More would add little, because every repository has the same total weight.
L2_PENALTY = 0.07  # In a loss in which each repository has a total weight of 1.
# Scaling the loss and `L2_PENALTY` makes the fixed penalty on the release intercepts negligible.
LOSS_SCALE = 1000
CALIBRATION_INVERSE_PENALTY = 50


@dataclass(frozen=True)
class TrainingSample:
    """The metrics and the labels of the files of one mature release."""

    columns: MetricColumns
    is_defective: BoolArray


@dataclass(frozen=True)
class TrainingRepository:
    """The samples of one repository."""

    name: str
    first_commit_id: str  # `scan` recognises a training repository by this commit.
    samples: list[TrainingSample]


class _Subsample(NamedTuple):
    """The rows of a sample that are used for fitting."""

    sample: TrainingSample
    row_indexes: IntArray
    row_weight: float  # The rows of one repository have a total weight of 1.


def read_training_repository(clone: PinnedClone) -> TrainingRepository:
    """Return the samples of up to `MAX_RELEASES` mature releases of `clone`."""
    with clone.open_history() as history:
        context = get_analysis_context(history)
        samples = [
            TrainingSample(snapshot.columns, np.isfinite(snapshot.known_at))
            for snapshot in context.load_snapshots(select_mature_releases(context, MAX_RELEASES))
            if len(snapshot.known_at) >= MIN_RELEASE_FILES
        ]
        return TrainingRepository(clone.name, history.get_commits()[0].id, samples)


def train_file_model(repositories: Sequence[TrainingRepository]) -> FileModel:
    """Return the model fitted in two stages.

    The first stage ranks the files within a release. The second calibrates the resulting scores,
    so that they also predict how many files of the release are defective.
    """
    subsamples = list(_iter_subsamples(repositories))
    labels = [sample.is_defective[row_indexes] for sample, row_indexes, _ in subsamples]
    row_weights = [np.full(len(row_indexes), weight) for _, row_indexes, weight in subsamples]
    features = [
        center_features(sample.columns)[row_indexes] for sample, row_indexes, _ in subsamples
    ]
    coefficients = fit_coefficients(
        np.concatenate(features),
        np.concatenate(labels),
        sample_weights=np.concatenate(row_weights) * LOSS_SCALE,
        groups=np.repeat(np.arange(len(subsamples)), list(map(len, labels))),
        prior_coefficients=np.zeros(len(FILE_FEATURES)),
        l2_penalties=np.full(len(FILE_FEATURES), L2_PENALTY * LOSS_SCALE),
    ).clip(min=0)

    calibration_features = [
        stack_features(compute_file_calibration_features(sample.columns, coefficients))[row_indexes]
        for sample, row_indexes, _ in subsamples
    ]
    calibration_coefficients = fit_calibration(
        calibration_features, labels, row_weights, CALIBRATION_INVERSE_PENALTY
    )
    return FileModel(
        coefficients=name_coefficients(FILE_FEATURES, coefficients),
        calibration_coefficients=name_coefficients(CALIBRATION_FEATURES, calibration_coefficients),
        repositories={repository.name: repository.first_commit_id for repository in repositories},
    )


def _iter_subsamples(repositories: Sequence[TrainingRepository]) -> Iterator[_Subsample]:
    """Yield up to `MAX_RELEASE_ROWS` random rows of each sample."""
    for repository in repositories:
        for sample in repository.samples:
            shuffled_indexes = np.random.default_rng(0).permutation(len(sample.is_defective))
            row_indexes = shuffled_indexes[:MAX_RELEASE_ROWS]
            yield _Subsample(sample, row_indexes, 1 / len(repository.samples) / len(row_indexes))


def main(argv: Sequence[str] | None = None) -> None:
    """Train on the listed repositories, and write the weight file."""
    parser = create_argument_parser(__doc__)
    add_output_argument(parser, FILE_MODEL_PATH)
    arguments = parser.parse_args(argv)
    clones = locate_clones(arguments.clones, read_repository_list(arguments.list))
    repositories = map_clones(read_training_repository, clones, arguments.jobs)
    write_weight_file(arguments.output, train_file_model(repositories), clones)


if __name__ == "__main__":
    main()
