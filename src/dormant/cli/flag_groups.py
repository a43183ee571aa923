"""Flags that several commands share. Each is declared once, and reaches a command in a group.

A command receives a group as one typed parameter:

    @expand_flag_groups
    def releases(*, options: Annotated[RepositoryOptions, REVISION_FLAGS, RELEASE_FLAGS]) -> None:
"""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Option

from dormant.config.options import drop_none_values


class FlagGroup(dict[str, object]):
    """The typer annotation of each flag, by the name of the option that the flag sets."""


def expand_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter `Annotated[OptionsType, *flag_groups]` of `command` with those flags.

    `command` then receives `OptionsType(**values)`, without the flags that the user omitted.
    A flag that `command` declares itself is left out of the groups.
    """
    parameters: dict[str, Parameter] = {}
    group_parameters: dict[str, tuple[Callable[..., object], list[str]]] = {}
    for name, parameter in signature(command).parameters.items():
        type_arguments = get_args(parameter.annotation)
        groups = [item for item in type_arguments if isinstance(item, FlagGroup)]
        if not groups:
            parameters[name] = parameter
            continue
        flags = {
            flag_name: Parameter(flag_name, Parameter.KEYWORD_ONLY, default=None, annotation=flag)
            for group in groups
            for flag_name, flag in group.items()
            if flag_name not in parameters
        }
        parameters |= flags
        group_parameters[name] = type_arguments[0], list(flags)

    @wraps(command)
    def run_command(**arguments: object) -> None:
        options_by_parameter = {}
        for name, (options_type, flag_names) in group_parameters.items():
            values = {flag_name: arguments.pop(flag_name) for flag_name in flag_names}
            options_by_parameter[name] = options_type(**drop_none_values(values))
        command(**arguments, **options_by_parameter)

    run_command.__signature__ = Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run_command.__annotations__ = {name: value.annotation for name, value in parameters.items()}
    return run_command


def _declare_flag(
    value_type: Any, flag: str, metavar: str | None, help_text: str, minimum: int | None = None
) -> object:
    """Return the typer annotation of an optional flag."""
    names = [flag, "-j"] if flag == "--jobs" else [flag]
    option = Option(*names, metavar=metavar, help=help_text, min=minimum)
    return Annotated[value_type | None, option]


REVISION_FLAGS = FlagGroup(
    rev=_declare_flag(str, "--rev", "REV", "Use only what was known at this revision.")
)
WINDOW_FLAGS = FlagGroup(
    history_years=_declare_flag(
        str,
        "--history-years",
        "N",
        "Rank by the last N years of history, or by all. Default: about four years.",
    )
)
FETCH_FLAGS = FlagGroup(
    fetch_blobs=_declare_flag(
        bool, "--fetch-blobs", None, "Fetch the blobs that a partial clone lacks into the cache."
    )
)
SETTINGS_FLAGS = FlagGroup(
    preset=_declare_flag(str, "--preset", "NAME", "Use the settings of a paper: iac or snoring."),
    config=_declare_flag(Path, "--config", "FILE", "Read this file instead of dormant.toml."),
    corrections=_declare_flag(
        list[Path], "--corrections", "FILE", "Apply the label corrections in this file. Repeatable."
    ),
    **FETCH_FLAGS,
)
RELEASE_FLAGS = FlagGroup(
    tags=_declare_flag(
        str, "--tags", "GLOB", "Treat only the matching tags as releases, such as 'api-v*'."
    ),
    prereleases=_declare_flag(
        bool, "--prereleases", None, "Count alphas, betas and release candidates as releases."
    ),
)
FILE_FLAGS = FlagGroup(
    include=_declare_flag(
        list[str], "--include", "GLOB", "Select only the matching files, even tests. Repeatable."
    ),
    add=_declare_flag(
        list[str], "--add", "GLOB", "Add the matching files to the selection. Repeatable."
    ),
    exclude=_declare_flag(
        list[str], "--exclude", "GLOB", "Exclude the matching files. Repeatable."
    ),
)
BUG_FLAGS = FlagGroup(
    bugs=_declare_flag(
        list[str], "--bugs", "SOURCE", "Read bugs from a tracker's URL or export file. Repeatable."
    ),
    keywords=_declare_flag(
        bool, "--keywords", None, "With --bugs, also detect fixes from their commit messages."
    ),
)
LABEL_FLAGS = FlagGroup(FILE_FLAGS | BUG_FLAGS | RELEASE_FLAGS | SETTINGS_FLAGS)
GRAIN_FLAGS = FlagGroup(
    grain=_declare_flag(
        str, "--grain", "NAME", "What each row represents: file, commit, function or line."
    )
)
METRIC_FLAGS = FlagGroup(
    metrics=_declare_flag(
        list[str],
        "--metrics",
        "SET",
        "The metrics to compute: iac, snoring, ansible, delta, process, risk, source, terraform,"
        " text, all, or the id of one metric. Repeatable.",
    )
)
ROW_FLAGS = FlagGroup(
    file=_declare_flag(str, "--file-column", "NAME", "The column that identifies the file."),
    release=_declare_flag(
        str, "--release-column", "NAME", "The column that identifies the release."
    ),
)
COLUMN_FLAGS = FlagGroup(
    label=_declare_flag(str, "--label-column", "NAME", "The column that contains the label."),
    **ROW_FLAGS,
    ignore=_declare_flag(list[str], "--ignore", "COLUMN", "Exclude this column. Repeatable."),
)
SEED_FLAGS = FlagGroup(seed=_declare_flag(int, "--seed", None, "The random seed.", minimum=0))
LEARNING_FLAGS = FlagGroup(
    learner=_declare_flag(
        str, "--learner", "NAME", "The learner: default, auto, random-forest, j48, svm and others."
    ),
    select=_declare_flag(
        list[str], "--select", "NAME", "Feature selection: variance, vif, cfs or rfecv. Repeatable."
    ),
    balance=_declare_flag(str, "--balance", "NAME", "Class balancing: none, under, over or smote."),
    scale=_declare_flag(str, "--scale", "NAME", "Feature scaling: none, min-max or standard."),
    tune=_declare_flag(
        int, "--tune", "N", "Try N hyperparameter settings on the training releases.", minimum=0
    ),
    drop_last=_declare_flag(
        int, "--drop-last", "K", "Exclude the last K releases from training.", minimum=0
    ),
    clean_only=_declare_flag(
        bool, "--clean-only", None, "With --drop-last, exclude only the clean rows."
    ),
    clean_after=_declare_flag(
        float,
        "--clean-after",
        "DAYS",
        "Count a commit as clean only after this many days. Default: 90.",
        minimum=0,
    ),
    auto_seconds=_declare_flag(
        float,
        "--auto-seconds",
        "SECONDS",
        "The search time of the learner auto for each model. Default: 60.",
    ),
    auto_trials=_declare_flag(
        int, "--auto-trials", "N", "Limit auto to N trials instead, which is reproducible."
    ),
    **SEED_FLAGS,
)
PROTOCOL_FLAGS = FlagGroup(
    split=_declare_flag(
        str,
        "--split",
        "NAME",
        "How to form folds: walk-forward (the default), ordered (66/33), random or projects.",
    ),
    labels=_declare_flag(
        str, "--labels", "KIND", "The training labels: known (the default) or hindsight."
    ),
    mature_days=_declare_flag(
        float,
        "--mature-days",
        "DAYS",
        "Test only releases that were observed for this many days. Default: 730.",
        minimum=0,
    ),
    last=_declare_flag(int, "--last", "N", "Test only the last N mature releases.", minimum=1),
    every=_declare_flag(
        int, "--every", "N", "Test every Nth mature release, counting from the last.", minimum=1
    ),
    months=_declare_flag(
        int, "--months", "N", "Test commits in periods of N months. Default: 3.", minimum=1
    ),
    parts=_declare_flag(
        int, "--parts", "N", "The number of folds in a random split. Default: 5.", minimum=2
    ),
    effort=_declare_flag(
        str, "--effort", "COLUMN", "The column with the cost of inspecting a row. Default: size."
    ),
    order=_declare_flag(
        str,
        "--order",
        "NAME",
        "The ranking for effort-aware measures: risk, or effort for risk per unit of effort.",
    ),
)
JOB_FLAGS = FlagGroup(
    jobs=_declare_flag(
        int, "--jobs", None, "The number of parallel workers. Default: one per core.", minimum=1
    )
)
WORKER_FLAGS = FlagGroup(
    **JOB_FLAGS,
    scheduler=_declare_flag(
        str, "--scheduler", "ADDRESS", "Run on this Dask cluster instead of the local cores."
    ),
)
