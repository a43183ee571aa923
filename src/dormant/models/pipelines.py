"""Fit any learner with the preprocessing of both replicated papers.

The steps are imputation, feature selection, class balancing and scaling, in that order.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import has_fit_parameter

from dormant.common.arrays import BoolArray, FloatArray
from dormant.datasets.table import (
    compute_release_indexes,
    list_metric_names,
    to_feature_matrix,
    to_label_array,
)
from dormant.evaluation.measures import compute_auc_pr
from dormant.evaluation.prediction import Prediction
from dormant.evaluation.splits import has_both_classes, make_inner_folds
from dormant.learners.registry import make_learner
from dormant.models.feature_selection import (
    IndexArray,
    ValidationFold,
    compute_rfecv_ranks,
    predict_risks,
    select_by_variance,
    select_by_vif,
)
from dormant.models.search_spaces import PipelineConfiguration, sample_configurations
from dormant.models.training_config import TrainingConfig

_MAX_FEATURE_MAGNITUDE = 1e30  # The trees of scikit-learn convert features to single precision.
_MAX_SMOTE_NEIGHBOURS = 5


@dataclass(frozen=True)
class Pipeline:
    """A fitted estimator, with the imputation and scaling that precede it.

    `medians`, `offsets` and `scales` have one value for each of `columns`. A missing value is
    replaced with the median, and each value is then transformed to `(value - offset) / scale`.
    """

    columns: list[str]
    medians: list[float]
    offsets: list[float]
    scales: list[float]
    estimator: BaseEstimator
    # The fields of the `PipelineConfiguration` that tuning selected. Empty without tuning.
    tuned_configuration: dict[str, Any] = field(default_factory=dict)

    def predict(self, table: pl.DataFrame) -> Prediction:
        """Return the estimator's risk and predicted label for each row of `table`."""
        X = (_impute_features(table, self.columns, self.medians) - self.offsets) / self.scales
        if not self.columns:
            X = np.zeros((table.height, 1))  # The constant fallback model has one dummy feature.
        risks = predict_risks(self.estimator, X)
        # Dormant's learners predict the more probable class, and some are too slow to run twice.
        is_dormant_learner = type(self.estimator).__module__.startswith("dormant.")
        flagged = risks > 0.5 if is_dormant_learner else self.estimator.predict(X).astype(bool)
        return Prediction(risks, flagged, is_probability=hasattr(self.estimator, "predict_proba"))


class _ResampledRows(NamedTuple):
    """Training rows after class balancing."""

    X: FloatArray
    y: BoolArray
    source_indexes: IndexArray  # The original index of each row. SMOTE's new rows have none.


def fit_pipeline(config: TrainingConfig, table: pl.DataFrame) -> Pipeline:
    """Return a pipeline in which every step is fitted to `table` only.

    If `table` has only one class, or no column is selected, the pipeline predicts a constant.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # These are usual on unscaled metrics.
        columns = select_columns(config, table) if has_both_classes(table) else []
        if not columns:
            y = to_label_array(table).astype(int) if table.height else [0]
            return Pipeline([], [], [], [], DummyClassifier().fit(np.zeros((len(y), 1)), y))
        if config.tune and (best_configuration := _tune_configuration(config, table, columns)):
            pipeline = _fit_configuration(config, best_configuration, table, columns)
            return replace(pipeline, tuned_configuration=dict(vars(best_configuration)))
        configuration = PipelineConfiguration(config.balance or "none", config.scale or "none", {})
        return _fit_configuration(config, configuration, table, columns)


def select_columns(config: TrainingConfig, table: pl.DataFrame) -> list[str]:
    """Return the non-empty metrics that remain after each method of `config.select` in turn."""
    columns = [name for name in list_metric_names(table) if table[name].count()]
    for method in config.select:
        if not columns:
            break
        X = _impute_features(table, columns, _compute_medians(table, columns))
        if method == "rfecv":
            ranks = rank_columns_by_rfecv(config, table, columns)
            selection_mask = np.array([rank == 1 for rank in ranks.values()])
        elif method == "cfs":
            from dormant.learners.cfs import CfsSelector

            selection_mask = CfsSelector().fit(X, to_label_array(table)).get_support()
        elif method == "vif":
            selection_mask = select_by_vif(X)
        else:
            selection_mask = select_by_variance(X)
        columns = [
            name for name, is_selected in zip(columns, selection_mask, strict=True) if is_selected
        ]
    return columns


def rank_columns_by_rfecv(
    config: TrainingConfig, table: pl.DataFrame, columns: Sequence[str]
) -> dict[str, int]:
    """Return each column's rank under recursive feature elimination. Rank 1 means selected."""
    scaling_method = config.scale or "standard"
    validation_folds = []
    for fold in make_inner_folds(table, config.seed):
        medians = _compute_medians(fold.train, columns)
        X_train = _impute_features(fold.train, columns, medians)
        X_test = _impute_features(fold.test, columns, medians)
        offsets, scales = _fit_scaling(scaling_method, X_train)
        validation_folds.append(
            ValidationFold(
                X_train=(X_train - offsets) / scales,
                y_train=to_label_array(fold.train),
                X_test=(X_test - offsets) / scales,
                y_test=to_label_array(fold.test),
            )
        )
    X = _impute_features(table, columns, _compute_medians(table, columns))
    offsets, scales = _fit_scaling(scaling_method, X)
    ranks = compute_rfecv_ranks(
        (X - offsets) / scales,
        to_label_array(table),
        validation_folds,
        _create_estimator(config, {}),
    )
    return dict(zip(columns, ranks.tolist(), strict=True))


def _tune_configuration(
    config: TrainingConfig, table: pl.DataFrame, columns: list[str]
) -> PipelineConfiguration | None:
    """Return the sampled configuration with the best AUC-PR, or None if there is no inner fold."""
    folds = make_inner_folds(table, config.seed)
    if not folds:
        return None

    def compute_total_auc_pr(configuration: PipelineConfiguration) -> float:
        scores = []
        for fold in folds:
            pipeline = _fit_configuration(config, configuration, fold.train, columns)
            risks = pipeline.predict(fold.test).risk
            scores.append(compute_auc_pr(to_label_array(fold.test), risks))
        return sum(scores)

    return max(sample_configurations(config), key=compute_total_auc_pr)


def _fit_configuration(
    config: TrainingConfig,
    configuration: PipelineConfiguration,
    table: pl.DataFrame,
    columns: list[str],
) -> Pipeline:
    """Return the learner of `config`, fitted to `columns` with the steps of `configuration`."""
    medians = _compute_medians(table, columns)
    X, y, source_indexes = _balance_classes(
        configuration.balance,
        _impute_features(table, columns, medians),
        to_label_array(table),
        config.seed,
    )
    offsets, scales = _fit_scaling(configuration.scale, X)
    estimator = _create_estimator(config, configuration.parameters)
    fit_arguments = {}
    if has_fit_parameter(estimator, "groups"):
        # An estimator that tunes itself, such as `auto`, needs the release of each row.
        fit_arguments["groups"] = compute_release_indexes(table)[source_indexes]
    estimator.fit((X - offsets) / scales, y.astype(int), **fit_arguments)
    return Pipeline(columns, medians, offsets.tolist(), scales.tolist(), estimator)


def _create_estimator(
    config: TrainingConfig, hyperparameters: Mapping[str, object]
) -> BaseEstimator:
    """Return a new, unfitted estimator. Each `random_state` that is unset gets `config.seed`."""
    if isinstance(config.learner, str):
        estimator = make_learner(config.learner, config.seed)
    else:
        estimator = clone(config.learner)
    seeds = {
        name: config.seed
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    }
    return estimator.set_params(**seeds, **config.search_budget, **hyperparameters)


def _balance_classes(method: str, X: FloatArray, y: BoolArray, seed: int) -> _ResampledRows:
    """Return the rows resampled to equally frequent classes, unless `method` is "none"."""
    all_indexes = np.arange(len(y))
    if method == "none":
        return _ResampledRows(X, y, all_indexes)
    from imblearn.over_sampling import SMOTE, RandomOverSampler
    from imblearn.under_sampling import RandomUnderSampler

    minority_count = int(min(y.sum(), (~y).sum()))
    neighbour_count = min(_MAX_SMOTE_NEIGHBOURS, minority_count - 1)
    if method == "under":
        sampler = RandomUnderSampler(random_state=seed)
    elif method == "smote" and neighbour_count:
        sampler = SMOTE(k_neighbors=neighbour_count, random_state=seed)
    else:
        # This also replaces SMOTE for a single minority row, which has no neighbour.
        sampler = RandomOverSampler(random_state=seed)
    X, y = sampler.fit_resample(X, y)
    return _ResampledRows(X, y, getattr(sampler, "sample_indices_", all_indexes))


def _fit_scaling(method: str, X: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the offset and the scale of each column. A constant column has a scale of 1."""
    if method == "none":
        return np.zeros(X.shape[1]), np.ones(X.shape[1])
    ranges = np.ptp(X, axis=0)
    if method == "min-max":
        offsets, scales = X.min(axis=0), ranges
    else:
        offsets, scales = X.mean(axis=0), X.std(axis=0)
    return offsets, np.where(ranges > 0, scales, 1.0)


def _compute_medians(table: pl.DataFrame, columns: Sequence[str]) -> list[float]:
    """Return the median of each column without its missing values, or 0 if all are missing."""
    values_by_column = (values[~np.isnan(values)] for values in to_feature_matrix(table, columns).T)
    return [float(np.median(values)) if len(values) else 0.0 for values in values_by_column]


def _impute_features(
    table: pl.DataFrame, columns: Sequence[str], medians: Sequence[float]
) -> FloatArray:
    """Return the matrix of `columns`, with `medians` for missing values and extremes clipped."""
    X = to_feature_matrix(table, columns)
    return np.where(np.isnan(X), medians, X).clip(-_MAX_FEATURE_MAGNITUDE, _MAX_FEATURE_MAGNITUDE)
