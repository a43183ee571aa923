"""The validated training options. This module does not import scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from dormant.common.errors import DormantError, create_unknown_name_error
from dormant.learners.registry import LEARNER_NAMES

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

LearnerOrName: TypeAlias = "str | BaseEstimator"

DEFAULT_LEARNER = "default"
SELECTION_METHODS = ("variance", "vif", "cfs", "rfecv")
BALANCING_METHODS = ("none", "under", "over", "smote")
SCALING_METHODS = ("none", "min-max", "standard")
_MAX_CLEAN_AFTER_DAYS = 100_000  # Longer than any history, and short enough for date arithmetic.


@dataclass(frozen=True)
class TrainingConfig:
    """A learner and the steps that precede it. The field names are the keys of `Model.recipe`."""

    learner: LearnerOrName = DEFAULT_LEARNER
    select: Sequence[str] = ()  # The `SELECTION_METHODS` to apply, in order.
    balance: str | None = None  # One of `BALANCING_METHODS`. With None, tuning may choose one.
    scale: str | None = None  # One of `SCALING_METHODS`. With None, tuning may choose one.
    tune: int = 0  # The number of random configurations to try.
    drop_last: int = 0  # The number of most recent releases to exclude from training.
    clean_only: bool = False  # Whether `drop_last` excludes only the clean rows of those releases.
    seed: int = 0
    auto_seconds: float | None = None  # The search time of the learner `auto`, for each fit.
    auto_trials: int | None = None  # A reproducible alternative to `auto_seconds`.
    # A commit to which no fix is traced is excluded until it has been observed for this many days.
    clean_after: float = 90

    def __post_init__(self) -> None:
        methods = self.select.split(",") if isinstance(self.select, str) else self.select
        object.__setattr__(self, "select", tuple(method.strip() for method in methods))
        self._validate_values()
        self._validate_combinations()

    @property
    def learner_name(self) -> str:
        """Return the learner's name, or the name of its class if it is an estimator."""
        return self.learner if isinstance(self.learner, str) else type(self.learner).__name__

    @property
    def is_default_learner(self) -> bool:
        """Return whether the learner is the file model or the generic model."""
        return self.learner_name == DEFAULT_LEARNER

    @property
    def search_budget(self) -> dict[str, float]:
        """Return the parameters `seconds` and `trials` of the learner `auto`, if they are set."""
        limits = {"seconds": self.auto_seconds, "trials": self.auto_trials}
        return {name: limit for name, limit in limits.items() if limit is not None}

    def _validate_values(self) -> None:
        """Raise an error if an option is invalid by itself."""
        if not isinstance(self.learner, str) and not _is_classifier(self.learner):
            raise DormantError(
                "The learner must be a name such as 'j48', or an instance of a scikit-learn"
                f" classifier such as ExtraTreesClassifier(), got {self.learner!r:.80}."
            )
        for option_name, value in [("tune", self.tune), ("seed", self.seed)]:
            if value < 0:
                raise DormantError(f"`{option_name}=` must be a non-negative integer, got {value}.")
        if not 0 <= self.clean_after < _MAX_CLEAN_AFTER_DAYS:
            raise DormantError(
                f"`clean_after=` must be a non-negative number of days below"
                f" {_MAX_CLEAN_AFTER_DAYS:,}, got {self.clean_after}."
            )
        for kind, name, choices in [
            ("learner", self.learner, (DEFAULT_LEARNER, *LEARNER_NAMES)),
            ("balancing", self.balance, BALANCING_METHODS),
            ("scaling", self.scale, SCALING_METHODS),
            *(("selection", method, SELECTION_METHODS) for method in self.select),
        ]:
            if isinstance(name, str) and name not in choices:
                raise create_unknown_name_error(kind, name, choices)

    def _validate_combinations(self) -> None:
        """Raise an error if options contradict each other or do not apply to the learner."""
        if self.is_default_learner and (self.select or self.balance or self.scale or self.tune):
            raise DormantError(
                "The default model weights and scales its own input. To select features, balance,"
                ' scale or tune, choose another learner, such as `learner="random-forest"`.'
            )
        if self.learner_name in ("auto", "AutoLearner") and (self.tune or self.balance == "smote"):
            raise DormantError(
                "The learner auto tunes itself by validating on releases. It therefore accepts"
                " neither `tune=` nor SMOTE, whose synthetic rows belong to no release."
            )
        limits = list(self.search_budget.values())
        if limits and self.learner_name != "auto":
            raise DormantError(
                '`auto_seconds=` and `auto_trials=` require `learner="auto"`, but the learner is'
                f" {self.learner_name}."
            )
        if len(limits) > 1 or not all(limit > 0 for limit in limits):
            raise DormantError(
                "Pass only one of `auto_seconds=` and `auto_trials=`, with a value above 0, got"
                f" {' and '.join(map(str, limits))}."
            )
        if self.clean_only and not self.drop_last:
            raise DormantError(
                "`clean_only=` requires `drop_last=`, the number of releases to which it applies."
            )


def _is_classifier(learner: object) -> bool:
    """Return whether `learner` is an estimator instance that is a classifier or declares no type.

    A regressor must be rejected, because it would run without an error and flag every row.
    """
    if isinstance(learner, type) or not hasattr(learner, "get_params"):
        return False
    get_tags = getattr(learner, "__sklearn_tags__", None)
    return get_tags is None or get_tags().estimator_type in ("classifier", None)
