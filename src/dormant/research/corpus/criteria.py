"""Score a repository by the ten criteria of an engineered project (Dalla Palma et al., Table 1)."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dormant.analysis.corpus_store.catalogue import CriterionResult, CriterionVerdict
from dormant.common.dates import SECONDS_PER_DAY, to_datetime
from dormant.common.errors import DormantError, create_unknown_name_error
from dormant.common.text import format_count
from dormant.research.corpus.statistics import RepositoryStatistics

# Thresholds as a user writes them: a number, a percentage, or "off" or None to disable a criterion.
ThresholdOverrides = Mapping[str, float | str | None]
Thresholds = Mapping[str, float | None]  # Has every criterion. None disables one.


@dataclass(frozen=True)
class Score:
    """The result of `score`."""

    repository: str
    commit: str
    passed: bool  # True if no criterion failed. An unknown value is not a failure.
    criteria: tuple[CriterionResult, ...]

    @property
    def failed(self) -> list[str]:
        """The names of the criteria that failed."""
        return [result.criterion for result in self.criteria if result.verdict == "fail"]


@dataclass(frozen=True, kw_only=True)
class Criterion:
    """A measurement of a repository, and the paper's threshold for it."""

    default_threshold: float
    compute_value: Callable[[RepositoryStatistics], float | None]  # None means unknown.
    format_detail: Callable[[RepositoryStatistics], str]  # Explains the value to a user.
    is_upper_bound: bool = False  # Whether the threshold is a maximum instead of a minimum.

    def get_verdict(self, value: float | None, threshold: float | None) -> CriterionVerdict:
        """Compare `value` with `threshold`. It passes if they are equal or `threshold` is None."""
        if value is None:
            return "unknown"
        if threshold is None:
            return "pass"
        has_failed = value > threshold if self.is_upper_bound else value < threshold
        return "fail" if has_failed else "pass"


def _format_monthly_rate(count: int, noun: str, months: float) -> str:
    return f"per month: {format_count(count, noun)} in {format_count(round(months), 'month')}"


CRITERIA = {
    "push_events": Criterion(
        default_threshold=183,
        compute_value=lambda stats: max(
            int((time.time() - stats.last_commit) / SECONDS_PER_DAY), 0
        ),
        format_detail=lambda stats: (
            f"days since the last commit, on {to_datetime(stats.last_commit):%Y-%m-%d}"
        ),
        is_upper_bound=True,
    ),
    "releases": Criterion(
        default_threshold=2,
        compute_value=lambda stats: stats.releases,
        format_detail=lambda _: "as listed by `dormant releases`",
    ),
    "iac_ratio": Criterion(
        default_threshold=0.1,
        compute_value=lambda stats: stats.iac_files / max(stats.files, 1),
        format_detail=lambda stats: f"{stats.iac_files:,} of {format_count(stats.files, 'file')}",
    ),
    "core_contributors": Criterion(
        default_threshold=2,
        compute_value=lambda stats: stats.core_contributors,
        format_detail=lambda _: "the minimum number of authors of 80% of the commits",
    ),
    "continuous_integration": Criterion(
        default_threshold=1,
        compute_value=lambda stats: int(bool(stats.ci)),
        format_detail=lambda stats: stats.ci or "no CI configuration file",
    ),
    "comment_ratio": Criterion(
        default_threshold=0.001,
        compute_value=lambda stats: (
            stats.comment_lines / max(stats.comment_lines + stats.code_lines, 1)
        ),
        format_detail=lambda stats: format_count(stats.comment_lines, "comment line"),
    ),
    "commit_frequency": Criterion(
        default_threshold=2,
        compute_value=lambda stats: stats.commits / stats.months,
        format_detail=lambda stats: _format_monthly_rate(stats.commits, "commit", stats.months),
    ),
    "issue_frequency": Criterion(
        default_threshold=0.01,
        compute_value=lambda stats: (
            None if stats.issue_events is None else stats.issue_events / stats.months
        ),
        format_detail=lambda stats: (
            "requires GitHub and a token, or a list from `dormant collect`"
            if stats.issue_events is None
            else _format_monthly_rate(stats.issue_events, "event", stats.months)
        ),
    ),
    "license": Criterion(
        default_threshold=1,
        compute_value=lambda stats: int(bool(stats.license)),
        format_detail=lambda stats: stats.license or "no license file",
    ),
    "lines_of_code": Criterion(
        default_threshold=100,
        compute_value=lambda stats: stats.code_lines,
        format_detail=lambda _: "in source and test files",
    ),
}


def resolve_thresholds(overrides: ThresholdOverrides | None) -> Thresholds:
    """Return the paper's thresholds, updated with the validated `overrides`."""
    thresholds: dict[str, float | None] = {
        name: criterion.default_threshold for name, criterion in CRITERIA.items()
    }
    for raw_name, raw_value in (overrides or {}).items():
        name = raw_name.strip().lower().replace("-", "_")
        if name not in CRITERIA:
            raise create_unknown_name_error("criterion", raw_name, CRITERIA)
        thresholds[name] = _parse_threshold(name, raw_value)
    return thresholds


def evaluate_criteria(
    repository_name: str, statistics: RepositoryStatistics, thresholds: Thresholds
) -> Score:
    """Return the score that compares `statistics` with `thresholds`."""
    results = []
    for name, criterion in CRITERIA.items():
        value, threshold = criterion.compute_value(statistics), thresholds[name]
        verdict, detail = (
            criterion.get_verdict(value, threshold),
            criterion.format_detail(statistics),
        )
        results.append(CriterionResult(name, value, threshold, verdict, detail))
    has_passed = all(result.verdict != "fail" for result in results)
    return Score(repository_name, statistics.commit, has_passed, tuple(results))


def _parse_threshold(name: str, raw_value: float | str | None) -> float | None:
    """Return the number or percentage in `raw_value`, or None if it disables the criterion."""
    text = str(raw_value).strip().lower()
    if text in ("off", "none"):
        return None
    try:
        threshold = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        threshold = math.nan
    if not 0 <= threshold < math.inf:
        raise DormantError(
            f"The threshold for {name} must be a non-negative number or off, got '{raw_value}'.",
            about=name,
        )
    if name.endswith("_ratio") and threshold > 1:
        raise DormantError(
            f"The threshold for {name} must be a fraction from 0 to 1, got {threshold:g}. For a"
            f" percentage, write {threshold:g}%."
        )
    return threshold
