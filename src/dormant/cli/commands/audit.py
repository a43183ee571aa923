"""The commands `dormant audit sample`, `dormant audit score` and `dormant audit correct`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from dormant.cli.arguments import FormatOption, OutputOption, RepoArgument, SeedOption, TableFormat
from dormant.cli.command import DormantCommand
from dormant.cli.flag_groups import LABEL_FLAGS, REVISION_FLAGS, expand_flag_groups
from dormant.cli.output import check_output_paths, get_output_width, write_output
from dormant.cli.terminal import print_notes
from dormant.common.text import format_count
from dormant.config.corrections import CORRECTIONS_FILE_NAME
from dormant.config.options import RepositoryOptions
from dormant.formats.tables import format_json

VerdictsArgument = Annotated[
    list[Path], Argument(metavar="VERDICTS...", help="The CSV file of each rater.")
]
ConfidenceOption = Annotated[
    str, Option(metavar="FRACTION", help="The confidence level of the precision's interval.")
]

audit = Typer(name="audit", help="Have people judge and correct a sample of labels.")


@audit.command("sample", cls=DormantCommand)
@expand_flag_groups
def draw_sample(
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help="The page (.html) or sheet (.csv) to write."),
    ],
    repo: RepoArgument = ".",
    label_kind: Annotated[
        str, Option("--of", metavar="KIND", help="The labels to sample: fixes or origins.")
    ] = "fixes",
    confidence: ConfidenceOption = "95%",
    margin: Annotated[
        str, Option(metavar="FRACTION", help="The acceptable margin of error of the precision.")
    ] = "5%",
    size: Annotated[
        int | None, Option(metavar="N", min=1, help="Draw N items. Default: Cochran's formula.")
    ] = None,
    seed: SeedOption = 0,
    *,
    options: Annotated[RepositoryOptions, REVISION_FLAGS, LABEL_FLAGS],
) -> None:
    """Draw a random sample of labels for people to judge."""
    from dormant.reports.audit import write_audit_sample
    from dormant.research.audit.sample import AuditSampleRequest, parse_proper_fraction

    request = AuditSampleRequest(
        label_kind=label_kind.lower(),
        confidence=parse_proper_fraction(confidence, "confidence"),
        margin=parse_proper_fraction(margin, "margin"),
        size=size,
        seed=seed,
        options=options,
    )
    sample = write_audit_sample(repo, request, output)
    print_notes(f"Wrote {output}: {len(sample.items):,} of {sample.population:,} {sample.of}.")


@audit.command("score", cls=DormantCommand)
def score_verdicts(
    verdicts: VerdictsArgument,
    confidence: ConfidenceOption = "95%",
    output_format: FormatOption = TableFormat.TABLE,
    output: OutputOption = None,
) -> None:
    """Report the labels' precision, and the raters' agreement and disagreements."""
    from dormant.formats.audit import format_audit_csv, format_audit_table
    from dormant.research.audit.sample import parse_proper_fraction
    from dormant.research.audit.score import AuditScoreRequest, run_audit_score

    check_output_paths([output], verdicts)
    request = AuditScoreRequest(confidence=parse_proper_fraction(confidence, "confidence"))
    result = run_audit_score(verdicts, request)
    if output_format is TableFormat.JSON:
        write_output(format_json(result), output)
    elif output_format is TableFormat.CSV:
        write_output(format_audit_csv(result), output)
    else:
        write_output(format_audit_table(result, get_output_width()), output)


@audit.command("correct", cls=DormantCommand)
def correct_labels(
    verdicts: VerdictsArgument,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help=f"The corrections file to create or update, such as {CORRECTIONS_FILE_NAME}.",
        ),
    ],
) -> None:
    """Update a corrections file with the labels that most raters rejected."""
    from dormant.research.audit.correct import AuditCorrectRequest, run_audit_correct

    added_corrections = run_audit_correct(verdicts, AuditCorrectRequest(output=output))
    print_notes(
        f"Added {format_count(len(added_corrections), 'correction')} to {output}. Every command"
        f" reads {CORRECTIONS_FILE_NAME} in the root directory of a repository, and any"
        " --corrections FILE."
    )
