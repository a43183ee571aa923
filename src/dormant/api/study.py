"""The public functions of the `study` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from dormant.analysis.project_tables import ProjectInputs
from dormant.api.keywords import validate_keywords
from dormant.common.files import StrPath
from dormant.config.options import (
    ColumnOptions,
    MiningOptions,
    StudyOptions,
    WorkerOptions,
    select_options,
)
from dormant.research.studies.command import StudyRequest, run_study
from dormant.research.studies.iac import IacDesign
from dormant.research.studies.snoring import SnoringDesign
from dormant.research.studies.study import Study


@validate_keywords
def study_snoring(
    inputs: ProjectInputs,
    output: StrPath | None = None,
    *,
    learners: Sequence[str] = (),
    max_snoring: float = 0.01,
    drop_last: int = 4,
    clean_only: bool = True,
    auto_trials: int = 0,
    auto_seconds: float = 0,
    permutations: int = 10_000,
    seed: int = 0,
    **options: Unpack[StudyOptions],
) -> Study:
    """Measure how snoring affects learners and evaluations, and whether dropping releases helps.

    `inputs` are tables, data frames, repositories, directories of tables or corpora. The keys of a
    mapping name them. If `output` is set, that directory receives the files of `save_study`, and
    an interrupted run resumes from it. `options` are `jobs`, `scheduler`, the column names as for
    `read_table`, and the settings for mining a repository. docs/studies.md explains the others.
    """
    design = SnoringDesign(
        learners=learners,
        max_snoring=max_snoring,
        drop_last=drop_last,
        clean_only=clean_only,
        auto_trials=auto_trials,
        auto_seconds=auto_seconds,
        permutations=permutations,
        seed=seed,
    )
    return _run_and_save_study(inputs, output, design, options)


@validate_keywords
def study_iac(
    inputs: ProjectInputs,
    output: StrPath | None = None,
    *,
    questions: Sequence[int] = (),
    folds: int = 4,
    tune: int = 2,
    trees: int = 30,
    max_rows: int = 5000,
    mature_days: float = 730,
    min_defective: int = 9,
    seed: int = 0,
    **options: Unpack[StudyOptions],
) -> Study:
    """Determine which learners, metric sets and metrics predict best, with and without hindsight.

    `folds=0` tests every mature release, `max_rows=0` trains on every row, and `trees=0` searches
    the paper's parameter space for the forest. `inputs`, `output` and `options` are as for
    `study_snoring`.
    """
    design = IacDesign(
        questions=questions,
        folds=folds,
        tune=tune,
        trees=trees,
        max_rows=max_rows,
        mature_days=mature_days,
        min_defective=min_defective,
        seed=seed,
    )
    return _run_and_save_study(inputs, output, design, options)


def save_study(study: Study, output: StrPath) -> None:
    """Write `study` to the directory `output`, replacing the files of an earlier run.

    The files are index.html, study.json, each table as CSV and LaTeX, and, if matplotlib is
    installed, each figure as SVG and PDF.
    """
    from dormant.reports.study import write_study_report  # This imports jinja2.

    write_study_report(study, Path(output).expanduser())


def _run_and_save_study(
    inputs: ProjectInputs,
    output: StrPath | None,
    design: SnoringDesign | IacDesign,
    options: StudyOptions,
) -> Study:
    request = StudyRequest(
        design=design,
        output_directory=None if output is None else Path(output).expanduser(),
        workers=select_options(options, WorkerOptions),
        columns=select_options(options, ColumnOptions),
        options=select_options(options, MiningOptions),
    )
    study = run_study(inputs, request)
    if output is not None:
        save_study(study, output)
    return study
