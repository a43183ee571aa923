"""The `dormant scan` command."""

from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option

from dormant.cli.arguments import (
    FormatOption,
    OutputOption,
    RepoListArgument,
    TableFormat,
    parse_repo_arguments,
)
from dormant.cli.flag_groups import LABEL_FLAGS, REVISION_FLAGS, WINDOW_FLAGS, expand_flag_groups
from dormant.cli.flags import convert_options_to_flags
from dormant.cli.output import get_output_width, write_output
from dormant.cli.terminal import print_notes
from dormant.common.files import StrPath
from dormant.config.options import RepositoryOptions
from dormant.formats.tables import format_json

if TYPE_CHECKING:
    from dormant.analysis.batch.scan import JointScan
    from dormant.analysis.scan import Scan, ScanRequest

DEFAULT_TABLE_FILES = 15


class FileOrder(StrEnum):
    """The values of `--order`."""

    RISK = "risk"
    EFFORT = "effort"


_TOP_HELP = f"The number of files to list. Default: {DEFAULT_TABLE_FILES} in a table, else all."
_UNDER_HELP = "List only the files in this directory. Repeatable."
_ORDER_HELP = "The ranking: risk, or effort for the expected bugs per character of code."


@expand_flag_groups
def scan(
    repo: RepoListArgument = None,
    top: Annotated[int | None, Option("--top", metavar="N", min=1, help=_TOP_HELP)] = None,
    under: Annotated[list[str] | None, Option(metavar="DIRECTORY", help=_UNDER_HELP)] = None,
    order: Annotated[FileOrder, Option(case_sensitive=False, help=_ORDER_HELP)] = FileOrder.RISK,
    output_format: FormatOption = TableFormat.TABLE,
    output: OutputOption = None,
    *,
    options: Annotated[RepositoryOptions, REVISION_FLAGS, WINDOW_FLAGS, LABEL_FLAGS],
) -> None:
    """Rank the files by the risk that they contain an undiscovered bug."""
    from dormant.analysis.scan import ScanRequest
    from dormant.formats.scan import format_scan_csv, format_scan_table, list_summary_lines

    if top is None and output_format is TableFormat.TABLE:
        top = DEFAULT_TABLE_FILES
    request = ScanRequest(top=top, under=under or (), order=order.value, options=options)
    result = _run_request(parse_repo_arguments(repo), request)
    if output_format is TableFormat.TABLE:
        write_output(format_scan_table(result, get_output_width(), top), output)
    elif output_format is TableFormat.JSON:
        write_output(format_json(result), output)
        for note in result.summary.notes:
            print_notes(note)
    else:
        write_output(format_scan_csv(result), output)
        print_notes(*list_summary_lines(result.summary))


def _run_request(repos: str | list[StrPath], request: "ScanRequest") -> "Scan | JointScan":
    """Scan one repository or several. The messages in the result name flags instead of options."""
    if isinstance(repos, list):
        from dormant.analysis.batch.scan import run_joint_scan

        joint_scan = run_joint_scan(repos, request)
        return replace(
            joint_scan, summary=joint_scan.summary.map_messages(convert_options_to_flags)
        )

    from dormant.analysis.scan import run_scan

    result = run_scan(repos, request)
    return replace(result, summary=result.summary.map_messages(convert_options_to_flags))
