"""The hyperparameter search spaces of Dalla Palma et al., adapted to current scikit-learn.

Their `max_features="auto"` is now "sqrt", and their `penalty="none"` is an infinite `C`. Their
`C=0` is omitted because it is invalid.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import ParameterGrid, ParameterSampler

from dormant.models.training_config import SCALING_METHODS, TrainingConfig

_CLASS_WEIGHTS = ["balanced", None]
# The candidate values of each hyperparameter, by learner name.
SEARCH_SPACES: dict[str, dict[str, Sequence[object]]] = {
    "decision-tree": {
        "criterion": ["gini", "entropy"],
        "splitter": ["best", "random"],
        "max_features": ["sqrt", "log2", None],
        "class_weight": _CLASS_WEIGHTS,
    },
    "logistic-regression": {
        # Infinity is repeated so that half of the samples have no penalty.
        "C": [*np.linspace(0, 2, 10)[1:].tolist(), *[np.inf] * 9],
        "tol": np.logspace(-5, -3, 10).tolist(),
        "class_weight": _CLASS_WEIGHTS,
        "solver": ["lbfgs", "sag", "saga"],
        "fit_intercept": [False, True],
    },
    # Dormant's naive-bayes has no parameters. This space is for scikit-learn's estimator.
    "GaussianNB": {"var_smoothing": np.logspace(-10, -8, 10).tolist()},
    "random-forest": {
        "n_estimators": np.linspace(100, 2000, 10).astype(int).tolist(),
        "criterion": ["gini"],
        "max_features": ["sqrt"],
        "max_depth": [*range(10, 111, 10), None],
        "bootstrap": [False, True],
    },
    "svm": {
        "C": np.linspace(1, 1000, 100).astype(int).tolist(),
        "gamma": ["scale", "auto"],
        "kernel": ["rbf", "sigmoid", "poly"],
        "degree": [1, 2, 3, 4, 5],
        "shrinking": [False, True],
        "tol": np.logspace(-5, -1, 10).tolist(),
        "class_weight": _CLASS_WEIGHTS,
        # The paper has no such limit, but a polynomial kernel on raw counts may never converge.
        "max_iter": [100_000],
    },
}


@dataclass(frozen=True)
class PipelineConfiguration:
    """One point of a search space. The field names are keys in a model file."""

    balance: str  # One of `BALANCING_METHODS`.
    scale: str  # One of `SCALING_METHODS`.
    parameters: dict[str, object]  # The estimator's hyperparameters.


def sample_configurations(config: TrainingConfig) -> list[PipelineConfiguration]:
    """Return `config.tune` distinct random points of the search space, or all if it is smaller.

    Balancing and scaling vary unless `config` sets them. For a learner that has no entry in
    `SEARCH_SPACES`, nothing else varies.
    """
    search_space = {
        **SEARCH_SPACES.get(config.learner_name, {}),
        "balance": [config.balance] if config.balance else ["none", "under", "over"],
        "scale": [config.scale] if config.scale else list(SCALING_METHODS),
    }
    sample_count = min(config.tune, len(ParameterGrid(search_space)))
    return [
        PipelineConfiguration(parameters.pop("balance"), parameters.pop("scale"), parameters)
        for parameters in ParameterSampler(search_space, sample_count, random_state=config.seed)
    ]
