"""The features of the file model, and the `risk` metrics that expose them in a table.

Each feature has one value for every file of a release, and a higher value means a higher risk.
Counts are logarithms, to which a small constant is added so that a count of 0 stays finite.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dormant.common.arrays import FloatArray, IntArray
from dormant.common.text import format_count
from dormant.languages.registry import TEXT, get_language
from dormant.metrics.base import DECIMAL_PLACES, DORMANT_SOURCE, Metric, MetricFamily
from dormant.metrics.history_span import format_recent_period, format_since
from dormant.metrics.risk.inputs import FileEvents, FileFeatureInputs

# Below these thresholds, a reason would read as an argument for a low risk, so none is given.
_MIN_REPORTED_NEW_LINES = 10
_MIN_REPORTED_COMMITS = 4
_MIN_REPORTED_FIX_RATIO = 1.5
_ANSIBLE_METADATA_PATTERN = re.compile(r"(?:^|/)(?:meta/[^/]+|galaxy|requirements)\.ya?ml$")
_ANSIBLE_HANDLERS_PATTERN = re.compile(r"(?:^|/)handlers/.+\.ya?ml$")


class FileFeature(NamedTuple):
    """The values of one feature at one release, and their explanation for users."""

    values: FloatArray  # One value for each of `FileFeatureInputs.revisions`.
    # Takes the index of a file. Returns a lower-case sentence, or None if nothing is notable.
    get_reason: Callable[[int], str | None] = lambda _file_index: None


class _PathAttributes(NamedTuple):
    directory: str
    language_family: str
    is_ansible_metadata: bool
    is_ansible_handlers: bool


def compute_size_feature(inputs: FileFeatureInputs) -> FileFeature:
    """Return the log of the geometric mean of each file's lines and characters of code."""
    character_counts = np.array(
        [content.code_character_count for content in inputs.contents], dtype=float
    )

    def get_reason(file_index: int) -> str:
        return f"the file has {format_count(int(inputs.line_counts[file_index]), 'line')} of code"

    return FileFeature(np.log1p(np.sqrt(inputs.line_counts * character_counts)), get_reason)


def compute_fixes_feature(inputs: FileFeatureInputs) -> FileFeature:
    """Return the log of the number of bugs that have been fixed in each file."""
    fix_counts = inputs.fixes.sum_by_file()
    last_year_counts = inputs.fixes.sum_by_file(inputs.fixes.age_years <= 1)

    def get_reason(file_index: int) -> str | None:
        fix_count, last_year_count = fix_counts[file_index], last_year_counts[file_index]
        if not fix_count:
            return None
        statement = f"the file was fixed {_format_times(fix_count)}"
        span = inputs.history_span
        if last_year_count == fix_count:
            return f"{statement} {format_recent_period(span, 1, 'in the last year')}"
        statement += format_since(span)
        if last_year_count:
            return f"{statement} ({last_year_count:,.0f} in the last year)"
        return f"{statement}, {'but not in the last year' if span else 'more than a year ago'}"

    return FileFeature(np.log(fix_counts + 0.5), get_reason)


def compute_new_code_feature(inputs: FileFeatureInputs) -> FileFeature:
    """Return the log of the amount of recently written code that survives in each file."""
    blame = inputs.lines_by_commit
    line_counts = blame.sum_by_file(blame.sizes)
    new_line_counts_by_period = {
        format_recent_period(inputs.history_span, years, phrase): blame.sum_by_file(
            blame.sizes * (blame.age_years <= years)
        )
        for years, phrase in [(0.25, "in the last 3 months"), (1, "in the last year")]
    }

    def get_reason(file_index: int) -> str | None:
        line_count = line_counts[file_index]
        for period, new_line_counts in new_line_counts_by_period.items():
            if new_line_counts[file_index] >= max(_MIN_REPORTED_NEW_LINES, line_count / 100):
                fraction = new_line_counts[file_index] / line_count
                return f"{fraction:.0%} of the file was written {period}"
        return None

    weights = blame.compute_decay_weights(half_life_years=0.25) * np.sqrt(blame.sizes)
    return FileFeature(np.log1p(blame.sum_by_file(weights)), get_reason)


def compute_recent_commits_feature(inputs: FileFeatureInputs) -> FileFeature:
    """Return the log of the decayed number of commits whose lines survive in each file."""
    blame = inputs.lines_by_commit
    recent_commit_counts = blame.sum_by_file(blame.age_years <= 2)

    def get_reason(file_index: int) -> str | None:
        commit_count = recent_commit_counts[file_index]
        if commit_count < _MIN_REPORTED_COMMITS:
            return None
        period = format_recent_period(inputs.history_span, 2, "of the last 2 years")
        return f"the file contains code from {commit_count:,.0f} commits {period}"

    decayed_counts = blame.sum_by_file(blame.compute_decay_weights(half_life_years=1))
    return FileFeature(np.log(decayed_counts + 0.1), get_reason)


def compute_directory_feature(inputs: FileFeatureInputs) -> FileFeature:
    """Return the log of the ratio of actual to expected recent fixes in each file's directory."""
    directories = [_classify_path(revision.path).directory for revision in inputs.revisions]
    directory_indexes = compute_group_indexes(directories)
    actual_fixes = inputs.fixes.sum_by_file(compute_event_weights(inputs.fixes, half_life_years=3))
    # The repository's fixes are expected to be distributed like the root of each file's size.
    expected_fixes = np.sqrt(inputs.line_counts + 1)
    expected_fixes *= actual_fixes.sum() / expected_fixes.sum()
    actual_by_directory = np.bincount(directory_indexes, actual_fixes)
    expected_by_directory = np.bincount(directory_indexes, expected_fixes)
    fix_ratios = ((actual_by_directory + 1) / (expected_by_directory + 1))[directory_indexes]

    def get_reason(file_index: int) -> str | None:
        ratio = fix_ratios[file_index]
        if directories[file_index] and ratio >= _MIN_REPORTED_FIX_RATIO:
            return f"the directory has {ratio:.1f} times the fixes expected for its size"
        return None

    return FileFeature(np.log(fix_ratios), get_reason)


def compute_main_language_feature(inputs: FileFeatureInputs) -> FileFeature:
    """Return 1 for each file in the language that most files of the release have, or else 0."""
    languages = [_classify_path(revision.path).language_family for revision in inputs.revisions]
    [(main_language, _)] = Counter(languages).most_common(1)
    return FileFeature(np.array([language == main_language for language in languages], dtype=float))


def compute_not_metadata_feature(inputs: FileFeatureInputs) -> FileFeature:
    """Return 0 for each file that holds the metadata of an Ansible role, or else 1."""
    flags = [not _classify_path(revision.path).is_ansible_metadata for revision in inputs.revisions]
    return FileFeature(np.array(flags, dtype=float))


def compute_handlers_feature(inputs: FileFeatureInputs) -> FileFeature:
    """Return 1 for each file of Ansible handlers, or else 0."""
    flags = [_classify_path(revision.path).is_ansible_handlers for revision in inputs.revisions]
    reason = "handler files are defective more often than their size predicts"
    return FileFeature(
        np.array(flags, dtype=float), lambda file_index: reason if flags[file_index] else None
    )


def compute_event_weights(events: FileEvents, half_life_years: float) -> FloatArray:
    """Return weights that decay with the age of each event and with the root of its size.

    A commit that changes many files is weaker evidence about each one of them.
    """
    weights: FloatArray = events.compute_decay_weights(half_life_years) / np.sqrt(events.sizes)
    return weights


def compute_group_indexes(names: list[str]) -> IntArray:
    """Return for each of `names` the index of that name among the distinct ones."""
    indexes_by_name = {name: index for index, name in enumerate(dict.fromkeys(names))}
    return np.array([indexes_by_name[name] for name in names])


def compute_risk_columns(inputs: FileFeatureInputs) -> dict[str, FloatArray]:
    """Return every metric of `RISK_FAMILY` by id, with one value for each file.

    The values are rounded as in a table, so that a model gets the same inputs from either source.
    """
    zeros = np.zeros(len(inputs.revisions))
    if not inputs.revisions:
        return {metric.id: zeros for metric in RISK_FAMILY.metrics}
    # Adding the zeros repeats a repository-wide scalar for every file.
    return {
        metric.id: (zeros + metric.compute(inputs)).round(DECIMAL_PLACES)
        for metric in RISK_FAMILY.metrics
    }


def _compute_log_fix_fraction(inputs: FileFeatureInputs) -> float:
    fix_weight = compute_event_weights(inputs.fixes, half_life_years=1).sum()
    change_weight = compute_event_weights(inputs.changes, half_life_years=1).sum()
    return float(np.log((fix_weight + 0.5) / (change_weight + 5)))


def _count_decayed_events(events: FileEvents) -> FloatArray:
    return events.sum_by_file(events.compute_decay_weights(half_life_years=1))


@lru_cache(2**16)  # Most paths occur in many releases.
def _classify_path(path: str) -> _PathAttributes:
    is_yaml = path.endswith((".yml", ".yaml"))  # This test is much faster than the patterns.
    return _PathAttributes(
        directory=path.rpartition("/")[0],
        language_family=(get_language(path) or TEXT).family,
        is_ansible_metadata=is_yaml and bool(_ANSIBLE_METADATA_PATTERN.search(path)),
        is_ansible_handlers=is_yaml and bool(_ANSIBLE_HANDLERS_PATTERN.search(path)),
    )


def _format_times(count: float) -> str:
    return {1: "once", 2: "twice"}.get(int(count), f"{count:,.0f} times")


# By metric id, which is also the name of the feature in weight and model files: the function that
# computes the feature, and its definition.
_FEATURE_DEFINITIONS: dict[str, tuple[Callable[[FileFeatureInputs], FileFeature], str]] = {
    "risk_size": (
        compute_size_feature,
        "The geometric mean of the file's lines of code and characters of code.",
    ),
    "risk_fixes": (compute_fixes_feature, "The number of bugs that have been fixed in the file."),
    "risk_new_code": (
        compute_new_code_feature,
        "The sum over commits of the square root of the commit's surviving lines in the file, "
        "with a half-life of three months.",
    ),
    "risk_recent_commits": (
        compute_recent_commits_feature,
        "The number of commits whose lines survive in the file, with a half-life of one year.",
    ),
    "risk_folder": (
        compute_directory_feature,
        "The ratio of the recent fixes in the file's directory to the number that is expected for "
        "the size of its files.",
    ),
    "risk_main_language": (
        compute_main_language_feature,
        "1 if the file is in the most common language of the release, otherwise 0. Helper scripts "
        "in other languages are seldom fixed.",
    ),
    "risk_not_metadata": (
        compute_not_metadata_feature,
        "0 for Ansible's `meta/`, `galaxy.yml` and `requirements.yml`, otherwise 1.",
    ),
    "risk_handlers": (compute_handlers_feature, "1 for a file of Ansible handlers, otherwise 0."),
}
FILE_FEATURES = {metric_id: compute for metric_id, (compute, _) in _FEATURE_DEFINITIONS.items()}
# By the id of a feature: the id of the metric that holds its mean over the files of a release.
MEAN_METRIC_IDS = {
    metric_id: metric_id.replace("risk_", "repository_mean_") for metric_id in FILE_FEATURES
}


def _define_feature_metric(metric_id: str) -> Metric[FileFeatureInputs]:
    compute, definition = _FEATURE_DEFINITIONS[metric_id]
    return Metric(
        metric_id, definition, lambda inputs: inputs.get_feature(compute).values, is_integer=False
    )


def _define_mean_metric(metric_id: str) -> Metric[FileFeatureInputs]:
    return Metric(
        MEAN_METRIC_IDS[metric_id],
        f"The mean of `{metric_id}` over the files of the release.",
        lambda inputs: inputs.get_feature(FILE_FEATURES[metric_id]).values.mean(),
        is_integer=False,
    )


RISK_FAMILY: MetricFamily[FileFeatureInputs] = MetricFamily(
    title="Risk",
    description=(
        "These are the inputs of [the model behind `scan`](how-it-works.md#the-risk-of-a-file). "
        "They cover a file's whole history up to the release. The counts, ratios and ages in the "
        "`risk_` and `repository_` metrics are natural logarithms, taken after a small constant is "
        "added. The `repository_` metrics are equal for all files of a release. A *half-life* of "
        "one year means that an event counts half as much for each year of its age."
    ),
    source=DORMANT_SOURCE,
    sets=("risk",),
    metrics=(
        *map(_define_feature_metric, FILE_FEATURES),
        *map(_define_mean_metric, FILE_FEATURES),
        Metric(
            "repository_files",
            "The number of selected files in the release.",
            lambda inputs: np.log1p(len(inputs.revisions)),
            is_integer=False,
        ),
        Metric(
            "repository_age",
            "The time from the first commit to the release, in years.",
            lambda inputs: np.log(inputs.repository_age_years + 0.1),
            is_integer=False,
        ),
        Metric(
            "repository_fix_share",
            "The ratio of recent fixes to recent changes.",
            _compute_log_fix_fraction,
            is_integer=False,
        ),
        Metric(
            "faded_commits",
            "The number of commits that changed the file, with a half-life of one year.",
            lambda inputs: _count_decayed_events(inputs.changes),
            is_integer=False,
        ),
        Metric(
            "faded_fixes",
            "The number of bugs fixed in the file, with a half-life of one year.",
            lambda inputs: _count_decayed_events(inputs.fixes),
            is_integer=False,
        ),
    ),
)
