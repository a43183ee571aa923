"""The `dormant metrics` command."""

from typing import Annotated

from typer import Argument, Option

from dormant.cli.arguments import FormatOption, OutputOption, TableFormat
from dormant.cli.output import get_output_width, write_output


def metrics(
    files: Annotated[
        list[str],
        Argument(metavar="FILE...", help="The files to measure, or directories of source files."),
    ],
    sets: Annotated[
        list[str] | None,
        Option(
            "--metrics",
            metavar="SET",
            help="The metrics to compute: text, ansible, source or terraform. Default: all four.",
        ),
    ] = None,
    output_format: FormatOption = TableFormat.TABLE,
    output: OutputOption = None,
) -> None:
    """Measure the size, complexity, and Ansible or Terraform structure of files on disk."""
    from dormant.analysis.metrics import MetricsRequest, run_metrics
    from dormant.formats.metrics import (
        format_metrics_csv,
        format_metrics_json,
        format_metrics_table,
    )

    measured_files = run_metrics(files, MetricsRequest(metrics=sets or ()))
    if output_format is TableFormat.JSON:
        text = format_metrics_json(measured_files)
    elif output_format is TableFormat.CSV:
        text = format_metrics_csv(measured_files)
    else:
        text = format_metrics_table(measured_files, get_output_width())
    write_output(text, output)
