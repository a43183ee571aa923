"""The commands `dormant study snoring` and `dormant study iac`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from dormant.cli.arguments import FormatOption, SeedOption, TableFormat
from dormant.cli.command import DormantCommand
from dormant.cli.flag_groups import (
    BUG_FLAGS,
    COLUMN_FLAGS,
    SETTINGS_FLAGS,
    WORKER_FLAGS,
    expand_flag_groups,
)
from dormant.cli.output import get_output_width, write_output, write_rows
from dormant.cli.terminal import print_notes
from dormant.common.text import parse_fraction
from dormant.config.options import ColumnOptions, MiningOptions, WorkerOptions
from dormant.formats.tables import format_json

if TYPE_CHECKING:
    from dormant.research.studies.iac import IacDesign
    from dormant.research.studies.snoring import SnoringDesign

_INPUTS_HELP = (
    "Tables, directories of tables, repositories, or corpora by directory or MongoDB URL."
)
_OUTPUT_HELP = "The directory for the tables and the page. An interrupted run resumes from it."
InputsArgument = Annotated[list[str], Argument(metavar="INPUT...", help=_INPUTS_HELP)]
DirectoryOption = Annotated[Path, Option("--output", "-o", metavar="DIRECTORY", help=_OUTPUT_HELP)]

study = Typer(name="study", help="Answer a paper's three research questions on any data sets.")


@study.command("snoring", cls=DormantCommand)
@expand_flag_groups
def study_snoring(
    inputs: InputsArgument,
    output: DirectoryOption,
    learners: Annotated[
        list[str] | None,
        Option(
            "--learner",
            metavar="NAME",
            help="Use this learner instead of the paper's 14. Repeatable.",
        ),
    ] = None,
    max_snoring: Annotated[
        str, Option(metavar="FRACTION", help="Exclude the releases with more snoring than this.")
    ] = "1%",
    drop_last: Annotated[
        int, Option(metavar="K", help="In question 3, drop the last 1 to K training releases.")
    ] = 4,
    clean_only: Annotated[
        bool,
        Option(
            "--clean-only/--whole-releases",
            help="Drop only the clean rows of those releases, as the paper does, or all rows.",
        ),
    ] = True,
    auto_trials: Annotated[
        int, Option(metavar="N", help="Add the learner auto, with N trials for each model.")
    ] = 0,
    auto_seconds: Annotated[
        float,
        Option(
            metavar="SECONDS",
            help="Add the learner auto, with this time for each model. The paper uses 7200.",
        ),
    ] = 0,
    permutations: Annotated[
        int,
        Option(
            metavar="N",
            help="The number of permutations in the test of question 3. The paper uses 500000.",
        ),
    ] = 10_000,
    output_format: FormatOption = TableFormat.TABLE,
    seed: SeedOption = 0,
    *,
    workers: Annotated[WorkerOptions, WORKER_FLAGS],
    columns: Annotated[ColumnOptions, COLUMN_FLAGS],
    options: Annotated[MiningOptions, BUG_FLAGS, SETTINGS_FLAGS],
) -> None:
    """Measure how undiscovered bugs affect learners and their evaluation."""
    from dormant.research.studies.snoring import SnoringDesign

    design = SnoringDesign(
        learners=learners or (),
        max_snoring=parse_fraction(max_snoring, "--max-snoring"),
        drop_last=drop_last,
        clean_only=clean_only,
        auto_trials=auto_trials,
        auto_seconds=auto_seconds,
        permutations=permutations,
        seed=seed,
    )
    _run_and_print_study(inputs, design, output, output_format, workers, columns, options)


@study.command("iac", cls=DormantCommand)
@expand_flag_groups
def study_iac(
    inputs: InputsArgument,
    output: DirectoryOption,
    questions: Annotated[
        list[int] | None,
        Option("--question", metavar="N", help="Answer only question 1, 2 or 3. Repeatable."),
    ] = None,
    folds: Annotated[
        int,
        Option(metavar="N", help="Test N releases of each project. 0 tests all, as in the paper."),
    ] = 4,
    tune: Annotated[
        int, Option(metavar="N", help="Try N configurations for each model. A full run uses 10.")
    ] = 2,
    trees: Annotated[
        int,
        Option(metavar="N", help="The number of trees. 0 searches 100 to 2000, as in the paper."),
    ] = 30,
    max_rows: Annotated[
        int, Option(metavar="N", help="Train on a sample of N rows. 0 uses all, as in the paper.")
    ] = 5000,
    mature_days: Annotated[
        float,
        Option(metavar="DAYS", help="Test only releases observed this long. The paper uses 0."),
    ] = 730,
    min_defective: Annotated[
        int, Option(metavar="N", help="Skip the projects with fewer than N defective rows.")
    ] = 9,
    output_format: FormatOption = TableFormat.TABLE,
    seed: SeedOption = 0,
    *,
    workers: Annotated[WorkerOptions, WORKER_FLAGS],
    columns: Annotated[ColumnOptions, COLUMN_FLAGS],
    options: Annotated[MiningOptions, BUG_FLAGS, SETTINGS_FLAGS],
) -> None:
    """Determine which learners and metrics best predict defects in infrastructure code."""
    from dormant.research.studies.iac import IacDesign

    design = IacDesign(
        questions=questions or (),
        folds=folds,
        tune=tune,
        trees=trees,
        max_rows=max_rows,
        mature_days=mature_days,
        min_defective=min_defective,
        seed=seed,
    )
    _run_and_print_study(inputs, design, output, output_format, workers, columns, options)


def _run_and_print_study(
    inputs: list[str],
    design: "SnoringDesign | IacDesign",
    output: Path,
    output_format: TableFormat,
    workers: WorkerOptions,
    columns: ColumnOptions,
    options: MiningOptions,
) -> None:
    """Run the study, write its directory, and print its summary and notes."""
    from dormant.formats.study import format_study_table, list_study_notes
    from dormant.reports.study import write_study_report
    from dormant.research.studies.command import StudyRequest, run_study
    from dormant.research.studies.directory import PAGE_FILE, read_manifest

    directory = output.expanduser()
    request = StudyRequest(
        design=design, output_directory=directory, workers=workers, columns=columns, options=options
    )
    result = run_study(inputs, request)
    write_study_report(result, directory)
    if output_format is TableFormat.JSON:
        write_output(format_json(read_manifest(directory)), None)
    elif output_format is TableFormat.CSV:
        summary_rows = read_manifest(directory)["summary"]
        write_rows(summary_rows, list(summary_rows[0]) if summary_rows else [], output_format, None)
    else:
        write_output(format_study_table(result, get_output_width()), None)
    print_notes(*list_study_notes(result, output / PAGE_FILE))
