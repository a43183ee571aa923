"""The `dormant bugs` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dormant.cli.arguments import DownloadFormatOption, OutputOption, TableFormat
from dormant.cli.output import prepare_download_output, write_output, write_rows
from dormant.common.errors import DormantError


def bugs(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...", help="A project's URL, github:OWNER/NAME, or an export file."
        ),
    ],
    output: OutputOption = None,
    labels: Annotated[
        list[str] | None,
        Option(
            "--label", metavar="NAME", help="A label or issue type that marks a bug. Repeatable."
        ),
    ] = None,
    resolutions: Annotated[
        list[str] | None,
        Option(
            "--resolution",
            metavar="NAME",
            help="A resolution that marks a bug as fixed. Repeatable.",
        ),
    ] = None,
    requested_format: DownloadFormatOption = None,
) -> None:
    """List a tracker's fixed bugs, or save them for offline use."""
    from dormant.analysis.bugs import BugsRequest, run_bugs
    from dormant.formats.bugs import CSV_COLUMNS, iter_csv_rows, select_table_columns
    from dormant.trackers.exports import SNAPSHOT_FORMAT

    if output and any(output.resolve() == Path(source).resolve() for source in sources):
        raise DormantError(
            f"The output file {output} is one of the sources. Write to another file.",
            code="would-overwrite",
            about=output,
        )
    output_format = prepare_download_output(output, requested_format)
    fixed_bugs = run_bugs(sources, BugsRequest(labels=labels or (), resolutions=resolutions or ()))
    if output_format is TableFormat.JSON:
        write_output(SNAPSHOT_FORMAT.serialize_records(fixed_bugs), output)
    elif output_format is TableFormat.CSV:
        write_rows(iter_csv_rows(fixed_bugs), CSV_COLUMNS, output_format, output)
    else:
        write_rows(fixed_bugs, select_table_columns(fixed_bugs), output_format, output)
