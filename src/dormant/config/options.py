"""The keyword arguments that several functions share. Passing None equals omitting one."""

import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Literal, TypedDict, TypeVar, cast, get_args

from dormant.common.errors import DormantError
from dormant.common.files import StrPath

Instance = TypeVar("Instance")
Options = TypeVar("Options", bound=Mapping[str, object])

StringOrStrings = str | Sequence[str] | None
PathOrPaths = StrPath | Sequence[StrPath] | None
Grain = Literal["file", "commit", "function", "line"]  # what one row of a data set represents
GRAINS: tuple[str, ...] = get_args(Grain)
# A settings file cannot set these options. Above all, a repository cannot enable network access.
NON_SETTING_OPTIONS = ("rev", "config", "fetch_blobs")

_REPOSITORY_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".list")


class RepositoryOptions(TypedDict, total=False):
    """How to read a repository. All keys but `NON_SETTING_OPTIONS` are settings."""

    rev: str | None  # Use only what was known at this revision.
    config: StrPath | None  # The settings file to read instead of dormant.toml.
    fetch_blobs: bool | None  # Fetch the blobs that a partial clone lacks into the cache.
    preset: Literal["iac", "snoring"] | None
    include: StringOrStrings
    add: StringOrStrings
    exclude: StringOrStrings
    languages: StringOrStrings
    tests: bool | None
    releases: Literal["auto", "tags", "snapshots"] | None
    tags: str | None
    prereleases: bool | None
    bugs: PathOrPaths
    bug_labels: StringOrStrings
    resolutions: StringOrStrings
    links: Literal["all", "first"] | None
    keywords: bool | None
    fix_words: Literal["default", "iac"] | None
    fix_files: Literal["plausible", "all"] | None
    fix_patterns: StringOrStrings
    not_fix_patterns: StringOrStrings
    fixes: StringOrStrings
    not_fixes: StringOrStrings
    affected_versions: bool | None
    proportion: bool | None
    szz: Literal["default", "basic", "oldest", "most-recent", "largest"] | None
    ignore_message: bool | None
    ignore_revs: StringOrStrings
    corrections: PathOrPaths | Sequence[Mapping[str, str]]  # Files, or their entries.
    history_years: float | Literal["auto", "all"] | None
    metrics: StringOrStrings
    disable: StringOrStrings


class RowOptions(TypedDict, total=False):
    """The columns that identify a row, for a table in which they cannot be detected by name."""

    file: str | None
    release: str | None


class ColumnOptions(RowOptions, total=False):
    """`RowOptions`, the label column, and the columns that must not be used as metrics."""

    label: str | None
    ignore: Sequence[str] | None


class LearningOptions(TypedDict, total=False):
    """The preprocessing and tuning around a learner; see docs/models.md."""

    select: StringOrStrings
    balance: Literal["none", "under", "over", "smote"] | None
    scale: Literal["none", "min-max", "standard"] | None
    tune: int | None
    drop_last: int | None
    clean_only: bool | None
    seed: int | None
    auto_seconds: float | None
    auto_trials: int | None
    clean_after: float | None


class ProtocolOptions(TypedDict, total=False):
    """How an evaluation forms its folds and measures effort; see docs/evaluation.md."""

    split: Literal["walk-forward", "ordered", "random", "projects"] | None
    labels: Literal["known", "hindsight"] | None
    mature_days: float | None
    last: int | None
    every: int | None
    parts: int | None  # The number of folds in a random split.
    months: int | None  # The length of a test period of commits.
    effort: str | None  # The column with the cost of inspecting a row.
    order: Literal["risk", "effort"] | None  # Effort measures rank by risk, or by risk per effort.


class WorkerOptions(TypedDict, total=False):
    """Where parallel tasks run."""

    jobs: int | None  # The default is one for each core.
    scheduler: str | None  # The address of a Dask cluster.


class PredictingOptions(RowOptions, RepositoryOptions, total=False):
    """The keyword arguments of `predict`."""


class MiningOptions(RepositoryOptions, total=False):
    """How to mine an input that is a repository. None of these options applies to a table."""

    grain: Grain | None


class TrainingOptions(LearningOptions, ColumnOptions, MiningOptions, total=False):
    """The keyword arguments of `train`."""


class EvaluationOptions(ProtocolOptions, TrainingOptions, total=False):
    """The keyword arguments of `evaluate`."""

    jobs: int | None


class CorpusOptions(WorkerOptions, MiningOptions, total=False):
    """The keyword arguments of `build_corpus`."""


class StudyOptions(WorkerOptions, ColumnOptions, MiningOptions, total=False):
    """The keyword arguments of both studies."""


def drop_none_values(options: Options) -> Options:
    """Return a copy of `options` without the keys whose value is None."""
    return cast(Options, {name: value for name, value in options.items() if value is not None})


def select_options(options: Mapping[str, object], options_type: type[Options]) -> Options:
    """Return those of `options` that are keys of the TypedDict `options_type` and are not None."""
    names = options_type.__annotations__
    return drop_none_values(
        cast(Options, {name: options[name] for name in options if name in names})
    )


def create_from_options(
    constructor: Callable[..., Instance],
    options: Mapping[str, object],
    options_type: type[Options],
    *arguments: object,
) -> Instance:
    """Return `constructor(*arguments)`, with `select_options` as its keyword arguments.

    An option that is None is not passed, so it gets the default of `constructor`.
    """
    return constructor(*arguments, **select_options(options, options_type))


def to_string_list(value: PathOrPaths) -> list[str]:
    """Return the strings of an option that accepts None, one string or path, or a list of them."""
    items = [value] if isinstance(value, str | os.PathLike) else value or ()
    return [os.fspath(item) for item in items]


def validate_positive_integer(option_name: str, value: object) -> None:
    """Raise an error unless the `value` of the option is None or an integer of at least 1."""
    if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
        raise DormantError(f"`{option_name}=` must be an integer of 1 or more, got {value!r}.")


def is_repository_list(path: StrPath) -> bool:
    """Return whether `path` is a file that lists repositories, judging by its suffix."""
    return Path(path).suffix.lower() in _REPOSITORY_LIST_SUFFIXES and Path(path).is_file()
