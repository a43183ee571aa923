"""Format rows as an aligned terminal table, as CSV or as JSON."""

import csv
import io
import json
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from dormant.common.errors import FETCH_COMMAND_REGEX
from dormant.common.escaping import escape_for_spreadsheet, escape_for_terminal, escape_log_commands
from dormant.common.text import to_json_value

UNWRAPPED_WIDTH = 100_000  # In a pipe or a file, each row stays on one line for tools like grep.
MIN_COLUMN_WIDTH = 20  # characters; a column is never wrapped to less
MIN_PARAGRAPH_WIDTH = 30
COLUMN_GAP = "  "
OVERFLOW_INDENT = "    "


def format_json(value: object) -> str:
    """Return `value` as indented JSON with a final newline, safe to print in a CI log."""
    return escape_log_commands(json.dumps(to_json_value(value), indent=2, allow_nan=False)) + "\n"


def format_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return CSV in which no cell is a spreadsheet formula. A list is joined with semicolons."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in (header, *rows):
        cells = ("; ".join(map(str, cell)) if isinstance(cell, list) else cell for cell in row)
        writer.writerow(
            escape_for_spreadsheet(cell) if isinstance(cell, str) else cell for cell in cells
        )
    return text.getvalue()


def wrap_text(text: str, width: int, indent: str = "") -> list[str]:
    """Return the lines of `text`, escaped for a terminal and wrapped to `width` characters.

    Each line starts with `indent`. Without one, continuation lines are indented by two spaces.
    A `git fetch` command in backticks stays on one line, so that it can be copied.
    """
    # The escaped text has no NUL, which can therefore stand for a space that must not be broken.
    protected_text = re.sub(
        FETCH_COMMAND_REGEX,
        lambda command: command[0].replace(" ", "\0"),
        escape_for_terminal(text),
    )
    lines = textwrap.wrap(
        protected_text,
        max(width, MIN_PARAGRAPH_WIDTH),
        initial_indent=indent,
        subsequent_indent=indent or "  ",
        break_long_words="\0" not in protected_text,
        break_on_hyphens=False,
    )
    return [line.replace("\0", " ") for line in lines]


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]], width: int) -> str:
    """Return aligned columns with numbers on the right. The widest columns wrap to fit `width`.

    If the columns still do not fit, a last column of text is printed below the rest of its row.
    """
    from rich.cells import cell_len

    rows = list(rows)
    text_rows = [[_format_terminal_cell(value) for value in row] for row in (header, *rows)]
    content_widths = [max(map(cell_len, column)) for column in zip(*text_rows, strict=True)]
    is_numeric = [
        any(isinstance(row[index], int | float) for row in rows) for index in range(len(header))
    ]
    column_widths = _fit_columns(content_widths, width)
    if not column_widths and not is_numeric[-1]:
        column_widths = _fit_columns(content_widths[:-1], width)
    column_widths = column_widths or content_widths

    lines = []
    for row in text_rows:
        for line_cells in zip_longest(*map(_wrap_cell, row, column_widths), fillvalue=""):
            lines.append(COLUMN_GAP.join(map(_pad_cell, line_cells, column_widths, is_numeric)))
        for overflow_cell in row[len(column_widths) :]:
            if overflow_cell.strip("-"):
                overflow_lines = _wrap_cell(overflow_cell, width - len(OVERFLOW_INDENT))
                lines += [OVERFLOW_INDENT + line for line in overflow_lines]
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _fit_columns(content_widths: list[int], table_width: int) -> list[int]:
    """Return the column widths under the largest common cap that fits, or [] if none fits."""
    largest_cap = min(table_width, max([MIN_COLUMN_WIDTH, *content_widths]))
    for cap in range(largest_cap, MIN_COLUMN_WIDTH - 1, -1):
        widths = [min(content_width, cap) for content_width in content_widths]
        if sum(widths) + len(COLUMN_GAP) * (len(widths) - 1) <= table_width:
            return widths
    return []


def _wrap_cell(cell: str, width: int) -> list[str]:
    from rich.cells import cell_len, chop_cells

    if cell_len(cell) <= width:
        return [cell]
    lines = textwrap.wrap(cell, width, break_on_hyphens=False)
    # textwrap counts characters, but a CJK character occupies two terminal columns.
    return [part for line in lines for part in chop_cells(line, width)]


def _pad_cell(cell: str, width: int, is_right_aligned: bool) -> str:
    from rich.cells import cell_len

    padding = " " * (width - cell_len(cell))
    return padding + cell if is_right_aligned else cell + padding


def _format_terminal_cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if math.isfinite(value) else "undefined"
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return escape_for_terminal(text)
