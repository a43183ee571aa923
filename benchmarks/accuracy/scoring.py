"""What the benchmarks of the pretrained models share: cross-validation and statistics."""

import argparse
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from dormant.common.arrays import BoolArray, FloatArray

Repository = TypeVar("Repository")
Model = TypeVar("Model")

FOLD_COUNT = 4
MIN_RELEASE_FIXES = 5  # A release with fewer later fixes is not scored line by line.
BOOTSTRAP_SAMPLE_COUNT = 5000
DECILE_EDGES = tuple(step / 10 for step in range(1, 10))


def add_history_years_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--history-years`, which is passed to the ranking and never affects the labels."""
    parser.add_argument(
        "--history-years", default="auto", help="the history that the ranking reads (default: auto)"
    )


def fit_held_out_models(
    repositories: Sequence[Repository], train: Callable[[list[Repository]], Model]
) -> list[tuple[Repository, Model]]:
    """Return each repository with a model that was trained only on the other folds."""
    models = [
        train(
            [
                repository
                for index, repository in enumerate(repositories)
                if index % FOLD_COUNT != fold_index
            ]
        )
        for fold_index in range(FOLD_COUNT)
    ]
    return [
        (repository, models[index % FOLD_COUNT]) for index, repository in enumerate(repositories)
    ]


def compute_calibration_error(
    risks: FloatArray, labels: BoolArray, bin_edges: Sequence[float], weights: FloatArray
) -> float:
    """Return the weighted mean, over the bins of `risks`, of |mean risk - observed rate|."""
    residual_sums = np.bincount(np.digitize(risks, bin_edges), weights * (risks - labels))
    return float(abs(residual_sums).sum() / weights.sum())


def draw_bootstrap_indexes(repository_count: int, sample_count: int) -> np.ndarray:
    """Return `sample_count` rows of repository indexes, drawn with replacement and a fixed seed."""
    rng = np.random.default_rng(0)
    return rng.integers(repository_count, size=(sample_count, repository_count))


def format_bootstrap_interval(values: FloatArray, baseline: FloatArray | None = None) -> str:
    """Return the mean of `values` with its 95% bootstrap interval over repositories.

    With `baseline`, the statistic is the mean of `values` divided by the mean of `baseline`.
    """
    baseline = np.ones(len(values)) if baseline is None else baseline
    indexes = draw_bootstrap_indexes(len(values), BOOTSTRAP_SAMPLE_COUNT)
    ratios = values[indexes].mean(axis=1) / baseline[indexes].mean(axis=1)
    lower_bound, upper_bound = np.quantile(ratios, [0.025, 0.975])
    return f"{values.mean() / baseline.mean():.3f} ({lower_bound:.3f} to {upper_bound:.3f})"
