"""Write a command's result to standard output, or to the file that -o names."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from dormant.cli.arguments import TableFormat
from dormant.cli.command import is_output_to_file
from dormant.cli.terminal import clear_progress_bar
from dormant.common.errors import DormantError
from dormant.common.files import StrPath, write_text
from dormant.common.text import to_json_value
from dormant.formats.tables import UNWRAPPED_WIDTH, format_csv, format_json, format_table


def get_output_width() -> int:
    """Return the number of characters at which the output should wrap."""
    is_terminal = sys.stdout.isatty() and not is_output_to_file.get()
    return shutil.get_terminal_size().columns if is_terminal else UNWRAPPED_WIDTH


def write_output(text: str, output: Path | None) -> None:
    """Write `text` atomically to the file `output`, or to standard output if that is None."""
    clear_progress_bar()
    if output is None:
        # With PYTHONUNBUFFERED, sys.stdout.buffer can silently write only a part of the data.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(text.encode(errors="backslashreplace"))
    else:
        write_text(output, text)


def write_rows(
    rows: Iterable[object], columns: Sequence[str], output_format: TableFormat, output: Path | None
) -> None:
    """Write dataclasses or dictionaries: all fields as JSON, or `columns` as CSV or a table."""
    records = to_json_value(list(rows), date_only=output_format is TableFormat.TABLE)
    if output_format is TableFormat.JSON:
        write_output(format_json(records), output)
        return
    cells = [[record[column] for column in columns] for record in records]
    if output_format is TableFormat.CSV:
        write_output(format_csv(columns, cells), output)
    else:
        write_output(format_table(columns, cells, get_output_width()), output)


def check_output_paths(outputs: Iterable[Path | None], inputs: Iterable[StrPath | None]) -> None:
    """Raise an error if one of `outputs` is the same file as an input or as another output."""
    used_paths = {Path(path).resolve() for path in inputs if path}
    for output in filter(None, outputs):
        if output.resolve() in used_paths:
            raise DormantError(
                f"Writing {output} would replace an input or another output. Choose another name.",
                code="would-overwrite",
                about=output,
            )
        used_paths.add(output.resolve())


def prepare_download_output(
    output: Path | None, requested_format: TableFormat | None
) -> TableFormat:
    """Check that `output` is writable before a long download, and return the format to write.

    The default format is a table for standard output, CSV for a .csv file, and otherwise JSON.
    """
    if output is None:
        return requested_format or TableFormat.TABLE
    nearest_parent = next((parent for parent in output.resolve().parents if parent.exists()), "")
    # The trailing "/." makes the check fail if that parent is a file instead of a directory.
    checked_path = output if output.exists() else f"{nearest_parent}/."
    if output.is_dir() or not os.access(checked_path, os.W_OK):
        raise DormantError(
            f"Cannot write {output}. Name a file in a writable directory.",
            code="disk",
            about=output,
        )
    is_csv = output.suffix.lower() == ".csv"
    return requested_format or (TableFormat.CSV if is_csv else TableFormat.JSON)
