"""Automatic selection of a learner, its parameters and feature selection, as in Auto-WEKA."""

import logging
import math
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from dormant.common.errors import require_extra
from dormant.learners.base import RandomState, create_random_generator, validate_training_data
from dormant.learners.cfs import CfsSelector
from dormant.learners.counts import Array
from dormant.learners.registry import make_learner

if TYPE_CHECKING:
    from optuna import Study, Trial

log = logging.getLogger(__name__)

_MAX_FOLDS = 3
# With more rows, the trials use a subsample, and learners of quadratic cost are excluded.
_MAX_TRIAL_ROWS = 20_000
_QUADRATIC_LEARNERS = ("ibk", "jrip", "kstar", "part", "smo")
_FALLBACK_LEARNER = "random-forest"

ParameterValue = str | float | None
# A list holds categorical values. A tuple holds bounds, which are searched on a logarithmic scale.
SearchSpace = dict[str, list[ParameterValue] | tuple[float, float]]

_C45_SPACE: SearchSpace = {"confidence": (0.01, 0.5), "min_leaf": (1, 64)}
_RANDOM_TREE_SPACE: SearchSpace = {
    "max_features": ["log2", "sqrt", 0.5],
    "min_samples_leaf": (1, 64),
}
# The fastest learners come first, so that a short search tries as many as possible.
_SEARCH_SPACES: dict[str, SearchSpace] = {
    "naive-bayes": {},
    "logistic-regression": {"C": (0.001, 100.0), "class_weight": [None, "balanced"]},
    "decision-stump": {},
    "oner": {"min_leaf": (1, 64)},
    "decision-table": {},
    "random-tree": _RANDOM_TREE_SPACE,
    "j48": _C45_SPACE,
    "rep-tree": {"min_leaf": (1, 64), "folds": (2, 5)},
    "random-forest": {**_RANDOM_TREE_SPACE, "class_weight": [None, "balanced"]},
    "ibk": {"neighbours": (1, 64)},
    "part": _C45_SPACE,
    "jrip": {"min_leaf": (1, 16), "optimisations": (1, 4)},
    "kstar": {"blend": (0.05, 0.9), "min_rate": [0, 0.01]},
    "smo": {"C": (0.1, 10.0)},
}


class _Fold(NamedTuple):
    train_indexes: Array
    test_indexes: Array


class _Configuration(NamedTuple):
    """One point of the search space."""

    learner_name: str
    parameters: dict[str, ParameterValue]
    uses_cfs: bool = False

    def build_pipeline(self, seed: int) -> Pipeline:
        """Return an unfitted pipeline with this configuration."""
        selectors = [CfsSelector()] if self.uses_cfs else []
        scalers = [StandardScaler()] if self.learner_name == "logistic-regression" else []
        learner = make_learner(self.learner_name, seed).set_params(**self.parameters)
        return make_pipeline(*selectors, *scalers, learner)


class AutoLearner(ClassifierMixin, BaseEstimator):
    """A classifier that searches for the configuration with the best `scoring` on later rows.

    The search runs for `seconds`. If `trials` is set, it runs that many trials with no time limit,
    which makes it reproducible. The rows must be in chronological order.

    `learner_`, `parameters_` and `cfs_` describe the selected configuration, `estimator_` is its
    fitted pipeline, and `scores_` has the mean score of each completed trial.
    """

    def __init__(
        self,
        seconds: float = 60,
        trials: int | None = None,
        scoring: str = "average_precision",
        random_state: RandomState = 0,
    ) -> None:
        self.seconds = seconds
        self.trials = trials
        self.scoring = scoring
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Run the search, and fit the best configuration on all rows.

        `groups` gives the release of each row, and no release is split between training and
        validation. Integers and dates are ordered by value, and names by first appearance.
        """
        require_extra("optuna", "study")
        X, y = validate_training_data(self, X, y)
        check_consistent_length(y, groups)
        self.classes_, class_indexes = np.unique(y, return_inverse=True)
        seed = int(create_random_generator(self.random_state).integers(2**31))
        if folds := _create_folds(class_indexes, groups):
            configuration, self.scores_ = self._search_configurations(X, class_indexes, folds, seed)
        else:
            log.warning(
                "The learner auto uses %s, because comparing learners requires both defective and "
                "clean rows in an earlier and in a later release.",
                _FALLBACK_LEARNER,
            )
            configuration, self.scores_ = _Configuration(_FALLBACK_LEARNER, {}), np.empty(0)
        self.learner_, self.parameters_, self.cfs_ = configuration
        self.estimator_ = configuration.build_pipeline(seed).fit(X, class_indexes)
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the class probabilities of each row of `X`, in the order of `classes_`."""
        check_is_fitted(self)
        probabilities: Array = self.estimator_.predict_proba(validate_data(self, X, reset=False))
        return probabilities

    def predict(self, X: ArrayLike) -> Array:
        """Return the most probable class of each row of `X`."""
        class_indexes = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[class_indexes]
        return labels

    def _search_configurations(
        self, X: Array, y: Array, folds: list[_Fold], seed: int
    ) -> tuple[_Configuration, Array]:
        """Return the best configuration, and the mean score of each completed trial."""
        deadline = math.inf if self.trials else monotonic() + self.seconds
        scorer = get_scorer(self.scoring)
        excluded_names = _QUADRATIC_LEARNERS if len(X) > _MAX_TRIAL_ROWS else ()
        learner_names = [name for name in _SEARCH_SPACES if name not in excluded_names]
        study = _create_study(seed)
        for name in learner_names:
            study.enqueue_trial({"learner": name})
        configurations: list[_Configuration] = []
        scores: list[float] = []
        with suppress(TimeoutError):
            while len(scores) != self.trials:
                trial = study.ask()
                name = trial.suggest_categorical("learner", learner_names)
                # Every learner first runs with its default parameters, on all features.
                if trial.number < len(learner_names):
                    configuration = _Configuration(name, {})
                else:
                    configuration = _suggest_configuration(trial, name)
                score = 0.0
                for train_indexes, test_indexes in folds:
                    # The first trial always completes, so that there is a result.
                    if scores and monotonic() >= deadline:
                        raise TimeoutError
                    pipeline = configuration.build_pipeline(seed)
                    pipeline.fit(X[train_indexes], y[train_indexes])
                    score += scorer(pipeline, X[test_indexes], y[test_indexes]) / len(folds)
                study.tell(trial, score)
                configurations.append(configuration)
                scores.append(score)
        return configurations[np.argmax(scores)], np.array(scores)


def _create_folds(class_indexes: Array, groups: ArrayLike | None) -> list[_Fold]:
    """Return folds that test on one of the last periods and train on all earlier rows.

    A period is a group or, without `groups`, a quarter of the rows. A fold is skipped unless both
    of its sides contain every class.
    """
    quarters = np.arange(len(class_indexes)) * (_MAX_FOLDS + 1) // len(class_indexes)
    periods = quarters if groups is None else np.asarray(groups)
    if periods.dtype.kind not in "iuM":  # Neither integers nor dates: order by first appearance.
        _, first_rows, inverse_indexes = np.unique(periods, return_index=True, return_inverse=True)
        periods = first_rows[inverse_indexes]
    class_count = max(2, class_indexes.max() + 1)
    folds = []
    for period in np.unique(periods)[::-1]:
        fold = _Fold(_subsample_rows(periods < period), _subsample_rows(periods == period))
        if all(len(np.unique(class_indexes[indexes])) == class_count for indexes in fold):
            folds.append(fold)
        if len(folds) == _MAX_FOLDS:
            break
    return folds


def _subsample_rows(row_mask: Array) -> Array:
    """Return the indexes of up to about `_MAX_TRIAL_ROWS` evenly spaced rows of `row_mask`."""
    row_indexes = np.flatnonzero(row_mask)
    return row_indexes[:: len(row_indexes) // (_MAX_TRIAL_ROWS + 1) + 1]


def _create_study(seed: int) -> "Study":
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(logging.WARNING)  # Optuna otherwise logs each new study.
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    optuna.logging.set_verbosity(verbosity)
    return study


def _suggest_configuration(trial: "Trial", learner_name: str) -> _Configuration:
    parameters: dict[str, ParameterValue] = {}
    for name, domain in _SEARCH_SPACES[learner_name].items():
        key = f"{learner_name}.{name}"
        match domain:
            case list():
                parameters[name] = trial.suggest_categorical(key, domain)
            case (int(minimum), int(maximum)):
                parameters[name] = trial.suggest_int(key, minimum, maximum, log=True)
            case _:
                parameters[name] = trial.suggest_float(key, *domain, log=True)
    return _Configuration(learner_name, parameters, trial.suggest_categorical("cfs", [False, True]))
