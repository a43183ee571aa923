"""The file model of `scan`: the probability that a file holds a defect.

It is a logistic regression. tools/train/file_model.py pretrains it on many repositories, and those
weights are the prior from which it is adapted to one repository.

The risk of a row depends only on that row. Its flag also depends on the other rows of its release.
`scan` imports this module, so polars is imported only by the functions that take a table.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec
import numpy as np

from dormant.common.arrays import BoolArray, FloatArray, MetricColumns
from dormant.common.errors import DormantError
from dormant.evaluation.prediction import Prediction
from dormant.evaluation.schedule import select_training_releases
from dormant.history.releases import sample_releases
from dormant.metrics.history_span import HistorySpan
from dormant.metrics.risk.features import FILE_FEATURES, MEAN_METRIC_IDS
from dormant.models.logistic import (
    compute_linear_score,
    compute_sigmoid,
    find_best_threshold,
    fit_coefficients,
)
from dormant.models.truncation_model import load_pretrained_truncation_model

if TYPE_CHECKING:
    import polars as pl

FILE_MODEL_PATH = Path(__file__).with_name("prior.json")
# The penalty on deviating from the prior, in a loss in which each training row has a weight of 1.
PRIOR_L2_PENALTY = 150.0
MIN_REASON_LOG_ODDS = 0.05  # A feature that adds less than this is not reported as a risk factor.
REPOSITORY_FEATURES = ("repository_files", "repository_age", "repository_fix_share")
CALIBRATION_FEATURES = ("constant", "score", "mean_score", *REPOSITORY_FEATURES)
REQUIRED_COLUMNS = [*FILE_FEATURES, *MEAN_METRIC_IDS.values(), *REPOSITORY_FEATURES]
_FILE_ID_COMMIT_LENGTH = 12  # The number of digits of a commit id with which a `file_id` starts.


class FileModel(msgspec.Struct, frozen=True):
    """The weights of the file model. `name=` is a field's key in weight files and model files."""

    # The coefficient of each of `FILE_FEATURES`. These rank the files within one release.
    coefficients: dict[str, float] = msgspec.field(name="slopes")
    # The coefficient of each of `CALIBRATION_FEATURES`. These convert a score into log odds.
    calibration_coefficients: dict[str, float] = msgspec.field(name="level")
    # The id of the first commit of each repository that the prior was trained on, by its name.
    repositories: dict[str, str]

    def __post_init__(self) -> None:
        missing_names = [name for name in FILE_FEATURES if name not in self.coefficients] + [
            name for name in CALIBRATION_FEATURES if name not in self.calibration_coefficients
        ]
        if missing_names:
            raise ValueError(f"No coefficient for {', '.join(missing_names)}")

    @property
    def columns(self) -> list[str]:
        """Return the names of the metrics that `predict` reads."""
        return REQUIRED_COLUMNS

    def adapt_to_releases(self, releases: Sequence[tuple[MetricColumns, BoolArray]]) -> Self:
        """Return a model whose coefficients are refitted, with the present ones as the prior.

        Each of `releases` is the metrics and the known labels of an earlier release. Those with
        only one class are ignored. The new coefficients are non-negative.
        """
        samples = [(rows, labels) for rows, labels in releases if 0 < labels.sum() < len(labels)]
        if not samples:
            return self
        # Each release has its own intercept, so even a release with many undiscovered defects
        # shows which of its files are riskier than the others.
        release_indexes = np.repeat(np.arange(len(samples)), [len(labels) for _, labels in samples])
        coefficients = fit_coefficients(
            np.concatenate([center_features(rows) for rows, _ in samples]),
            np.concatenate([labels for _, labels in samples]),
            sample_weights=np.ones(len(release_indexes)),
            groups=release_indexes,
            prior_coefficients=self._coefficient_vector,
            l2_penalties=np.full(len(FILE_FEATURES), PRIOR_L2_PENALTY),
        ).clip(min=0)
        return msgspec.structs.replace(
            self, coefficients=dict(zip(FILE_FEATURES, coefficients.tolist(), strict=True))
        )

    def compute_log_odds(self, rows: MetricColumns) -> FloatArray:
        """Return the log odds of one release's files, without the correction for truncation."""
        features = compute_file_calibration_features(rows, self._coefficient_vector)
        return compute_linear_score(self.calibration_coefficients, features)

    def predict_release(self, rows: MetricColumns, span: HistorySpan | None = None) -> Prediction:
        """Return the prediction for the files of one release, with risks rounded to 6 decimals.

        `span` must be given if `rows` were computed from a truncated history.
        """
        log_odds = self.compute_log_odds(rows)
        if span:
            log_odds = load_pretrained_truncation_model().file_risk.correct_log_odds(log_odds, span)
        risks = compute_sigmoid(log_odds).round(6)
        return Prediction(risks, risks >= find_best_threshold(risks))

    def predict(self, table: "pl.DataFrame") -> Prediction:
        """Return the prediction for each row of `table`, with a threshold for each release."""
        from dormant.datasets.timeline import group_rows_by_release

        risks, flags = np.zeros(table.height), np.zeros(table.height, bool)
        for release in group_rows_by_release(table):
            prediction = self.predict_release(_extract_columns(table[release.row_indexes]))
            risks[release.row_indexes] = prediction.risk
            flags[release.row_indexes] = prediction.flagged
        return Prediction(risks, flags)

    def find_risk_factors(self, rows: MetricColumns) -> list[list[str]]:
        """Return, for each file, the features that raise its risk above the release's average.

        The feature with the largest contribution comes first.
        """
        contributions = center_features(rows) * self._coefficient_vector
        sorted_indexes_by_file = np.argsort(-contributions, axis=1, kind="stable").tolist()
        factor_counts = (contributions >= MIN_REASON_LOG_ODDS).sum(axis=1).tolist()
        feature_names = list(FILE_FEATURES)
        return [
            [feature_names[index] for index in sorted_indexes[:count]]
            for sorted_indexes, count in zip(sorted_indexes_by_file, factor_counts, strict=True)
        ]

    @property
    def _coefficient_vector(self) -> FloatArray:
        """Return `coefficients` in the order of `FILE_FEATURES`."""
        return np.array([self.coefficients[name] for name in FILE_FEATURES])


def load_pretrained_file_model() -> FileModel:
    """Return the prior that ships with the package."""
    return msgspec.json.decode(FILE_MODEL_PATH.read_bytes(), type=FileModel)


def has_file_model_columns(table: "pl.DataFrame") -> bool:
    """Return whether `table` has every column that the file model needs, with no null values."""
    column_names = (*REQUIRED_COLUMNS, "release", "released_at")
    return all(name in table.columns and not table[name].null_count() for name in column_names)


def is_from_training_repository(table: "pl.DataFrame") -> bool:
    """Return whether `table` has a file from the first commit of one of the prior's repositories.

    This relies on `file_id`, which starts with the id of the commit that created the file.
    """
    first_commit_ids = load_pretrained_file_model().repositories.values()
    prefixes = [commit_id[:_FILE_ID_COMMIT_LENGTH] for commit_id in first_commit_ids]
    return "file_id" in table.columns and bool(table["file_id"].str.contains_any(prefixes).any())


def fit_file_model(table: "pl.DataFrame") -> FileModel:
    """Return the pretrained prior, adapted to the releases of `table` that `scan` would use."""
    from dormant.datasets.table import to_label_array, to_unix_seconds
    from dormant.datasets.timeline import group_rows_by_release

    observed_until = np.inf
    if "observed_until" in table.columns and table["observed_until"].count():
        observed_until = np.nanmax(to_unix_seconds(table["observed_until"]))
    sampled_releases = sample_releases(group_rows_by_release(table))
    release_tables = (
        table[release.row_indexes]
        for release in select_training_releases(sampled_releases, observed_until)
    )
    return load_pretrained_file_model().adapt_to_releases(
        [(_extract_columns(rows), to_label_array(rows)) for rows in release_tables]
    )


def center_features(rows: MetricColumns) -> FloatArray:
    """Return a matrix of the `FILE_FEATURES` of each file, minus their means in its release."""
    return np.column_stack([rows[name] - rows[MEAN_METRIC_IDS[name]] for name in FILE_FEATURES])


def compute_file_calibration_features(
    rows: MetricColumns, coefficients: FloatArray
) -> dict[str, FloatArray | float]:
    """Return the `CALIBRATION_FEATURES` of each file, by name.

    "score" compares the file with its release, and "mean_score" is the release's average score.
    """
    feature_means = np.column_stack([rows[name] for name in MEAN_METRIC_IDS.values()])
    return {
        "constant": 1.0,
        "score": center_features(rows) @ coefficients,
        "mean_score": feature_means @ coefficients,
        **{name: rows[name] for name in REPOSITORY_FEATURES},
    }


def _extract_columns(table: "pl.DataFrame") -> MetricColumns:
    """Return the `REQUIRED_COLUMNS` as arrays. Raise an error if a value is not finite."""
    columns = {name: table[name].cast(float).to_numpy() for name in REQUIRED_COLUMNS}
    for name, values in columns.items():
        if not np.isfinite(values).all():
            raise DormantError(
                f"Column '{name}' has an empty cell, but the model requires a value in every row."
                " Remove that row, or mine the table again.",
                code="bad-file",
                about=name,
            )
    return columns
