"""Format a table as LaTeX for the package booktabs. All cell content is escaped."""

from collections.abc import Iterable, Sequence

from dormant.common.escaping import escape_for_terminal
from dormant.formats.values import format_cell, is_finite_number

MAX_UNWRAPPED_LENGTH = 50  # In characters. A column with a longer cell wraps its text.
_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # At the start of a row, LaTeX would read these as an argument of the preceding line break.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\N{EN DASH}": "--",
    }
)


def format_latex_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = ""
) -> str:
    """Return a `tabular` environment, preceded by `caption` as a comment.

    It has no float around it, so that a paper can supply its own placement and caption.
    """
    rows = list(rows)
    column_specifiers = "".join(
        _choose_column_specifier([row[index] for row in rows]) for index in range(len(header))
    )
    lines = [f"% {escape_for_terminal(caption)}"] if caption else []
    lines += [
        rf"\begin{{tabular}}{{{column_specifiers}}}",
        r"\toprule",
        _format_row(header),
        r"\midrule",
        *map(_format_row, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "".join(f"{line}\n" for line in lines)


def _choose_column_specifier(values: Sequence[object]) -> str:
    """Return right alignment for numbers, a fixed width for long text, or else left alignment."""
    if any(map(is_finite_number, values)):
        return "r"
    has_long_text = any(len(format_cell(value)) > MAX_UNWRAPPED_LENGTH for value in values)
    return "p{5cm}" if has_long_text else "l"


def _format_row(values: Sequence[object]) -> str:
    return " & ".join(map(_format_latex_cell, values)) + r" \\"


def _format_latex_cell(value: object) -> str:
    """Return the escaped text of `value`. A negative number gets a minus sign, not a hyphen."""
    text = escape_for_terminal(format_cell(value)).translate(_ESCAPES)
    return f"$-${text[1:]}" if is_finite_number(value) and text.startswith("-") else text
