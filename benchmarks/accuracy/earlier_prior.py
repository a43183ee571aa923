"""Measure how much the prior gains from knowing other repositories at later dates.

    python -m benchmarks.accuracy.earlier_prior CLONES

Each mature release of the repositories in the set "aside" is ranked with three priors: the full
one, one that knows the other repositories only as of 1 January of the release's year, and one whose
ranking coefficients are 0.
"""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from math import inf
from typing import NamedTuple

import msgspec
import numpy as np
from joblib import Parallel, delayed

import dormant
from benchmarks.accuracy.scan import TEST_RELEASE_COUNT
from benchmarks.accuracy.scoring import format_bootstrap_interval
from dormant.analysis.context import get_analysis_context
from dormant.common.arrays import FloatArray, MetricColumns
from dormant.common.dates import SECONDS_PER_DAY, Timestamp, to_datetime
from dormant.evaluation.measures import compute_auc_pr, compute_brier_score
from dormant.evaluation.schedule import MATURE_DAYS
from dormant.models.file_model import FileModel
from tools.train.common import (
    PinnedClone,
    create_argument_parser,
    locate_clones,
    map_clones,
    read_repository_list,
    select_mature_releases,
)
from tools.train.file_model import (
    MAX_RELEASES,
    MIN_RELEASE_FILES,
    TrainingRepository,
    TrainingSample,
    train_file_model,
)

MIN_TRAINING_REPOSITORIES = 5  # A release is skipped if fewer had mature releases in its year.
PRIOR_NAMES = ("The full prior", "Only the past", "No prior for the coefficients")


class DatedRelease(NamedTuple):
    """A mature release, with the date at which each of its files was found to be defective."""

    date: Timestamp
    commit_id: str
    paths: list[str]
    columns: MetricColumns
    known_at: FloatArray  # Infinity for a clean file.


def read_releases(clone: PinnedClone, max_count: int) -> list[DatedRelease]:
    """Return up to `max_count` mature releases of `clone` that have enough files."""
    with clone.open_history() as history:
        context = get_analysis_context(history)
        return [
            DatedRelease(
                snapshot.release.date,
                snapshot.release.commit.id,
                [revision.path for revision in snapshot.revisions],
                snapshot.columns,
                snapshot.known_at,
            )
            for snapshot in context.load_snapshots(select_mature_releases(context, max_count))
            if len(snapshot.revisions) >= MIN_RELEASE_FILES
        ]


def build_repositories_as_of(
    date: float, releases_by_repository: Mapping[str, list[DatedRelease]]
) -> list[TrainingRepository]:
    """Return the releases that were mature at `date`, with the labels known before it."""
    repositories = []
    for name, releases in releases_by_repository.items():
        samples = [
            TrainingSample(release.columns, release.known_at < date)
            for release in releases
            if release.date <= date - MATURE_DAYS * SECONDS_PER_DAY
        ]
        if samples:
            repositories.append(TrainingRepository(name, "", samples))
    return repositories


def score_prior(clone: PinnedClone, release: DatedRelease, prior: FileModel) -> list[float]:
    """Return the AUC-PR and the Brier score of a scan of `release` that starts from `prior`."""
    labels_by_path = dict(zip(release.paths, np.isfinite(release.known_at), strict=True))
    scan = dormant.scan(clone.path, rev=release.commit_id, prior=prior)
    files = [file for file in scan.files if file.path in labels_by_path]
    labels, risks = [labels_by_path[file.path] for file in files], [file.risk for file in files]
    return [compute_auc_pr(labels, risks), compute_brier_score(labels, risks)]


def score_repository(
    clone: PinnedClone, releases_by_repository: Mapping[str, list[DatedRelease]]
) -> list[list[list[float]]]:
    """Return the results of `score_prior` by test release, and then by `PRIOR_NAMES`."""
    logging.disable(logging.WARNING)  # This function runs in a worker process.
    other_releases = {
        name: releases for name, releases in releases_by_repository.items() if name != clone.name
    }
    full_prior = train_file_model(build_repositories_as_of(inf, other_releases))
    zero_prior = msgspec.structs.replace(
        full_prior, coefficients=dict.fromkeys(full_prior.coefficients, 0.0)
    )
    scores = []
    for release in read_releases(clone, TEST_RELEASE_COUNT):
        year_start = datetime(to_datetime(release.date).year, 1, 1, tzinfo=UTC).timestamp()
        past_repositories = build_repositories_as_of(year_start, other_releases)
        has_both_classes = 0 < np.isfinite(release.known_at).sum() < len(release.paths)
        if has_both_classes and len(past_repositories) >= MIN_TRAINING_REPOSITORIES:
            priors = full_prior, train_file_model(past_repositories), zero_prior
            scores.append([score_prior(clone, release, prior) for prior in priors])
    return scores


def main() -> None:
    """Print each prior's mean AUC-PR, its ratio to the full prior's, and its Brier score."""
    arguments = create_argument_parser(__doc__).parse_args()
    rows = read_repository_list(arguments.list)
    clones = locate_clones(arguments.clones, rows, allow_unpinned=True)
    release_lists = map_clones(
        partial(read_releases, max_count=MAX_RELEASES), clones, arguments.jobs
    )
    releases_by_repository = {
        clone.name: releases for clone, releases in zip(clones, release_lists, strict=True)
    }
    scores_by_repository = Parallel(arguments.jobs)(
        delayed(score_repository)(clone, releases_by_repository)
        for clone, row in zip(clones, rows, strict=True)
        if row["set"] == "aside"
    )
    # The axes are the repository, the prior and the measure.
    means = np.array([np.mean(scores, axis=0) for scores in scores_by_repository if scores])
    print(f"{len(means)} repositories, {sum(map(len, scores_by_repository))} releases")
    for prior_index, name in enumerate(PRIOR_NAMES):
        auc_pr_values, brier_scores = means[:, prior_index].T
        ratio_text = format_bootstrap_interval(auc_pr_values, means[:, 0, 0])
        print(f"| {name} | {auc_pr_values.mean():.3f} | {ratio_text} | {brier_scores.mean():.3f} |")


if __name__ == "__main__":
    main()
