"""The generic model: the default for a table that lacks the metrics of the file model.

It is a logistic regression with a prior on size and activity, and a strongly regularised
correction that is learned from the table. docs/models.md describes the method.

The risk of a row depends only on that row and the model. The model stores each file's commit and
fix counts from the training releases, so it does not need the other rows of the predicted table.
"""

import logging

import msgspec
import numpy as np
import polars as pl

from dormant.common.arrays import BoolArray, FloatArray
from dormant.datasets.table import (
    compute_release_indexes,
    find_metric_of_kind,
    list_metric_names,
    list_release_names,
    to_feature_matrix,
    to_label_array,
)
from dormant.datasets.timeline import (
    UNDATED_RELEASE_DAYS,
    compute_file_indexes,
    compute_release_days,
    find_identity_column,
)
from dormant.evaluation.baselines import FileTimeline
from dormant.evaluation.prediction import Prediction
from dormant.models import censoring
from dormant.models.logistic import (
    compute_sigmoid,
    find_best_threshold,
    fit_coefficients,
    solve_intercept,
)

log = logging.getLogger(__name__)

# The prior log odds for each unit of a metric's natural logarithm, by the kind of metric.
PRIOR_COEFFICIENTS = {"size": 0.7, "commits": 0.5, "fixes": 0.5}
PRIOR_L2_PENALTY = 10.0  # The penalty for a feature that has a prior coefficient.
BASE_L2_PENALTY = 3.0  # The penalty for any other feature, before `_compute_penalties` scales it.
HALF_LIFE_DAYS = 720.0
# More metrics than this mostly add noise, so the penalty grows with their number from here on.
_MAX_METRICS_AT_BASE_PENALTY = 15
# This floor prevents a huge coefficient for a metric that barely varies.
_MIN_STANDARD_DEVIATION = 0.1
_CALIBRATION_RELEASE_COUNT = 3  # The intercept and the threshold are fitted to the last releases.


class DecayedCounts(msgspec.Struct, frozen=True):
    """The decayed total of commits or of fixes of each file over the training releases.

    The three lists are parallel. They have an entry for each file and release with a non-zero
    count in `column`.
    """

    column: str
    files: list[str]  # The values of the model's identity column.
    days: list[float]  # The date of the release, in days.
    counts: list[float]  # The decayed total up to and including that release.

    def get_earlier_counts(self, row_keys: pl.DataFrame, half_life_days: float) -> FloatArray:
        """Return, for each row, its file's total from earlier releases, decayed to the row's day.

        `row_keys` has the columns `index`, `file` and `day`. The result is in `index` order.
        """
        entries = pl.DataFrame(
            {"file": self.files, "entry_day": self.days, "count": self.counts},
            schema={"file": pl.String, "entry_day": pl.Float64, "count": pl.Float64},
        )
        rows_with_latest_entry = row_keys.sort("day").join_asof(
            entries.sort("entry_day"),
            left_on="day",
            right_on="entry_day",
            by="file",
            allow_exact_matches=False,
            check_sortedness=False,
        )
        elapsed_days = pl.col("day") - pl.col("entry_day")
        decayed_count = (pl.col("count") * 0.5 ** (elapsed_days / half_life_days)).fill_null(0)
        return rows_with_latest_entry.sort("index").select(decayed_count).to_series().to_numpy()


class GenericModel(msgspec.Struct, frozen=True, kw_only=True):
    """A fitted generic model. `name=` is a field's key in a model file.

    The log odds are `intercept + (features - means) @ coefficients`. The features are the signed
    logarithms of `columns`, followed by those of the totals in `decayed_counts`.
    """

    # A model file stores the columns outside this object, so the field has a default for decoding.
    columns: list[str] = msgspec.field(default_factory=list)
    decayed_counts: list[DecayedCounts] = msgspec.field(name="memories")
    means: list[float] = msgspec.field(name="centres")
    coefficients: list[float] = msgspec.field(name="weights")
    intercept: float
    threshold: float  # The minimum risk of a flagged row.
    prevalence: float  # The estimated fraction of defective files, including snoring ones.
    half_life_days: float = msgspec.field(name="half_life")
    # The column that identifies a file across releases, or None if the training table had none.
    identity_column: str | None = msgspec.field(name="identity")
    is_dated: bool = msgspec.field(name="dated")  # Whether the training table had `released_at`.
    release_days: dict[str, float] = msgspec.field(name="releases")  # By training release name.

    def predict(self, table: pl.DataFrame) -> Prediction:
        """Return the prediction for each row of `table`. A missing value counts as the mean."""
        feature_blocks = [to_feature_matrix(table, self.columns)]
        if self.decayed_counts:
            row_keys = self._build_row_keys(table)
            for stored_counts in self.decayed_counts:
                current_counts = _get_counts(table, stored_counts.column)
                earlier_counts = stored_counts.get_earlier_counts(row_keys, self.half_life_days)
                feature_blocks.append((current_counts + earlier_counts)[:, None])
        features = np.nan_to_num(_compute_signed_log(np.hstack(feature_blocks)) - self.means)
        # In vectorised arithmetic the last digits depend on a row's position. Rounding keeps the
        # risks of equal rows equal.
        risks = compute_sigmoid(self.intercept + features @ self.coefficients).round(10)
        return Prediction(risks, risks >= self.threshold)

    def _build_row_keys(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return the `index`, the `file` and the release `day` of each row of `table`.

        An unknown release without a date is assumed to follow the last training release.
        """
        next_release_day = max(self.release_days.values(), default=0) + UNDATED_RELEASE_DAYS
        if self.is_dated and "released_at" in table.columns:
            days = compute_release_days(table)
        elif "release" in table.columns:
            days = np.array(
                [self.release_days.get(name, next_release_day) for name in table["release"]]
            )
        else:
            days = np.full(table.height, next_release_day)
        if self.identity_column in table.columns:
            files = table[self.identity_column]
        else:
            files = pl.Series([None] * table.height, dtype=pl.String)
            if self.identity_column:
                log.warning(
                    f"The table has no {self.identity_column} column, so every file is ranked as"
                    " a new file with no history."
                )
        return pl.DataFrame({"file": files, "day": days}).with_row_index()


def fit_generic_model(table: pl.DataFrame) -> GenericModel:
    """Return the generic model fitted to `table`, which must have at least one row."""
    columns = [name for name in list_metric_names(table) if table[name].count()]
    count_columns = {
        kind: name for kind in ("commits", "fixes") if (name := find_metric_of_kind(columns, kind))
    }
    timeline = FileTimeline(compute_file_indexes(table), compute_release_days(table))
    totals_by_kind = {
        kind: timeline.compute_decayed_counts(_get_counts(table, name), HALF_LIFE_DAYS)
        for kind, name in count_columns.items()
    }
    features = _compute_signed_log(
        np.column_stack([to_feature_matrix(table, columns), *totals_by_kind.values()])
    )
    means = _center_in_place(features)
    prior_coefficients = _build_prior_coefficients(columns, list(count_columns))

    file_count = len(np.unique(timeline.file_indexes))
    observed_fractions = censoring.estimate_observed_fractions(table)
    is_defective, release_indexes = to_label_array(table), compute_release_indexes(table)
    # A clean label is only as reliable as the observed fraction of its release's defects. The
    # weights are scaled so that the rows of one file together count as about one sample.
    sample_weights = np.where(is_defective, 1.0, observed_fractions) * file_count / table.height
    coefficients = fit_coefficients(
        features,
        is_defective,
        sample_weights,
        release_indexes,
        prior_coefficients,
        _compute_penalties(features, prior_coefficients),
    )

    prevalence = censoring.estimate_prevalence(table, observed_fractions, file_count)
    is_recent = release_indexes > release_indexes.max() - _CALIBRATION_RELEASE_COUNT
    recent_log_odds = features[is_recent] @ coefficients
    intercept = solve_intercept(recent_log_odds, prevalence)
    # Without releases, the training rows are not known to precede the rows to be predicted, so
    # the model stores no file history.
    identity_column = find_identity_column(table) if "release" in table.columns else None
    row_counts = np.bincount(release_indexes)
    release_days = np.bincount(release_indexes, timeline.release_days) / row_counts
    return GenericModel(
        columns=columns,
        decayed_counts=[
            _build_decayed_counts(table, identity_column, count_columns[kind], timeline, totals)
            for kind, totals in totals_by_kind.items()
        ],
        means=means.tolist(),
        coefficients=coefficients.tolist(),
        intercept=intercept,
        threshold=_select_threshold(recent_log_odds, intercept),
        prevalence=prevalence,
        half_life_days=HALF_LIFE_DAYS,
        identity_column=identity_column,
        is_dated="released_at" in table.columns,
        release_days=dict(zip(list_release_names(table), release_days.tolist(), strict=False)),
    )


def _center_in_place(features: FloatArray) -> FloatArray:
    """Subtract each column's mean from `features`, replace NaN with 0, and return the means."""
    is_missing = np.isnan(features)
    features[is_missing] = 0
    present_counts = np.maximum(len(features) - is_missing.sum(axis=0), 1)
    means: FloatArray = features.sum(axis=0) / present_counts
    features -= means
    features[is_missing] = 0
    return means


def _build_prior_coefficients(columns: list[str], count_kinds: list[str]) -> FloatArray:
    """Return the prior for each of `columns`, and then for the total of each of `count_kinds`.

    If the table measures size both in lines and in tokens, the two columns share the size prior.
    """
    size_columns = [
        name for kind in ("size", "tokens") if (name := find_metric_of_kind(columns, kind))
    ]
    column_priors = [
        PRIOR_COEFFICIENTS["size"] / len(size_columns) if name in size_columns else 0.0
        for name in columns
    ]
    return np.array(column_priors + [PRIOR_COEFFICIENTS[kind] for kind in count_kinds])


def _compute_penalties(features: FloatArray, prior_coefficients: FloatArray) -> FloatArray:
    """Return the L2 penalty of each feature.

    Without a prior, it is proportional to the feature's variance, so the unit does not matter.
    """
    has_no_prior = prior_coefficients == 0
    excess_ratio = max(1.0, np.sum(has_no_prior) / _MAX_METRICS_AT_BASE_PENALTY)
    # The more features have a prior, the less information a large number of other metrics adds.
    multiplier = excess_ratio ** (1 + np.count_nonzero(prior_coefficients))
    variances = np.maximum(features.var(axis=0), _MIN_STANDARD_DEVIATION**2)
    return np.where(has_no_prior, BASE_L2_PENALTY * multiplier * variances, PRIOR_L2_PENALTY)


def _select_threshold(log_odds: FloatArray, intercept: float) -> float:
    """Return the threshold on the risk with the best expected MCC. `log_odds` lack the intercept.

    Prevalence drifts between releases, so the threshold is optimised for a prevalence halfway, in
    log odds, between the estimate and `DEFAULT_PREVALENCE`.
    """
    shift = (solve_intercept(log_odds, censoring.DEFAULT_PREVALENCE) - intercept) / 2
    shifted_risks = compute_sigmoid(log_odds + intercept + shift)
    shifted_threshold = np.clip(find_best_threshold(shifted_risks), 1e-9, 1 - 1e-9)
    return float(compute_sigmoid(np.log(shifted_threshold / (1 - shifted_threshold)) - shift))


def _build_decayed_counts(
    table: pl.DataFrame,
    identity_column: str | None,
    count_column: str,
    timeline: FileTimeline,
    totals: FloatArray,
) -> DecayedCounts:
    """Return the `totals` of the rows that have an identity and a non-zero `count_column`."""
    if identity_column is None:
        return DecayedCounts(count_column, [], [], [])
    has_identity = table[identity_column].is_not_null().to_numpy()
    is_stored: BoolArray = (_get_counts(table, count_column) > 0) & has_identity
    return DecayedCounts(
        count_column,
        files=table[identity_column].filter(is_stored).to_list(),
        days=timeline.release_days[is_stored].tolist(),
        counts=totals[is_stored].round(6).tolist(),
    )


def _get_counts(table: pl.DataFrame, column: str) -> FloatArray:
    """Return the values of `column`, with 0 for missing and negative values."""
    return np.fmax(to_feature_matrix(table, [column])[:, 0], 0)


def _compute_signed_log(values: FloatArray) -> FloatArray:
    """Return `sign(values) * log(1 + abs(values))`, allocating only one array."""
    result = np.abs(values)
    np.log1p(result, out=result)
    return np.copysign(result, values, out=result)
