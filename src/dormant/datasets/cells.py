"""Parse columns of text as numbers, labels and dates, in the conventions of any locale."""

from collections.abc import Iterable

import polars as pl

from dormant.common.dates import is_day_first, parse_dates
from dormant.common.errors import DormantError, format_option
from dormant.datasets.table import DATETIME_DTYPE

# In lower case. A cell that equals one of these in any letter case is missing.
MISSING_VALUE_MARKERS = [
    "",
    "?",
    "-",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "#div/0!",
    "#num!",
]
_TRUE_WORDS = "true t yes y wahr vrai vero verdadero buggy bug defective faulty failure-prone"
_FALSE_WORDS = (
    "false f no n falsch faux falso clean neutral non-buggy nonbuggy non-defective nondefective "
    "non-faulty"
)
_NUMBERS_BY_BOOLEAN_WORD = {
    **dict.fromkeys(_TRUE_WORDS.split(), 1.0),
    **dict.fromkeys(_FALSE_WORDS.split(), 0.0),
}
_EPOCH_DAY_RANGE = (-719_162, 2_932_896)  # The years 1 to 9999, which `datetime` can represent.
_DIGIT_GROUP_SEPARATOR = "[ \u00a0\u202f'\u2019]"  # Spaces and apostrophes between thousands.
_NUMBER_WITH_COMMA_PATTERN = r"^[-+]?[\d.\s]*,\d"
_MAX_QUOTED_CELL_LENGTH = 60


def nullify_missing_markers(column: pl.Series) -> pl.Series:
    """Return a text `column` with null in place of each marker of a missing value, such as "NA"."""
    is_marker = column.str.to_lowercase().is_in(MISSING_VALUE_MARKERS).fill_null(False)
    return column.set(is_marker, None)


def nullify_non_finite(numbers: pl.Series) -> pl.Series:
    """Return `numbers` with null for NaN and infinity, which result from a division by zero."""
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def parse_numbers(columns: Iterable[pl.Series]) -> list[pl.Series]:
    """Parse text `columns` as numbers. A column that holds mostly words is returned unchanged.

    The columns are parsed together, because "0,5" in one of them shows that the comma of "1,200" in
    another is a decimal mark. Raise if a mostly numeric column holds a word.
    """
    columns = list(columns)
    cast_columns = [column.cast(pl.Float64, strict=False) for column in columns]
    unparsed_columns = map(_find_unparsed_cells, columns, cast_columns)
    decimal_marks: list[str | None]
    if any(cells.str.contains(_NUMBER_WITH_COMMA_PATTERN).any() for cells in unparsed_columns):
        decimal_marks = [_detect_decimal_mark(column) for column in columns]
    else:
        decimal_marks = ["."] * len(columns)
    detected_marks = {mark for mark in decimal_marks if mark}
    default_mark = detected_marks.pop() if len(detected_marks) == 1 else None
    return [
        _parse_number_column(column, cast_column, mark or default_mark)
        for column, cast_column, mark in zip(columns, cast_columns, decimal_marks, strict=True)
    ]


def parse_labels(column: pl.Series) -> pl.Series:
    """Return `column` as Booleans. It must hold Boolean words or bug counts; -1 means clean."""
    values = parse_numbers([column])[0] if column.dtype == pl.String else column
    if values.dtype == pl.Boolean:
        return values
    if values.dtype.is_numeric() or values.dtype == pl.Null:
        numbers = nullify_non_finite(values.cast(pl.Float64))
        invalid_values = values.filter((numbers < -1) | (numbers != numbers.round()))
        if invalid_values.is_empty():
            return numbers > 0
    else:
        invalid_values = values.drop_nulls()
    raise DormantError(
        f"Column '{column.name}' holds '{str(invalid_values[0])[:_MAX_QUOTED_CELL_LENGTH]}', which"
        " is not a label. A label is true or false, yes or no, or a bug count. Name another column"
        " with `label=`.",
        code="bad-file",
        about=column.name,
    )


def parse_date_columns(columns: list[pl.Series]) -> list[pl.Series]:
    """Return `columns` as datetimes in UTC, with one order of day and month for all of them."""
    text_columns = {
        column.name: nullify_missing_markers(column.cast(pl.String))
        for column in columns
        if not column.dtype.is_temporal()
    }
    distinct_cells_by_name = {
        name: column.drop_nulls().unique().sort().to_list() for name, column in text_columns.items()
    }
    day_first = is_day_first(
        (cell for cells in distinct_cells_by_name.values() for cell in cells),
        "' or '".join(distinct_cells_by_name),
    )

    def parse_column(column: pl.Series) -> pl.Series:
        if column.name not in text_columns:
            return _require_representable_dates(column.cast(DATETIME_DTYPE))
        distinct_cells = distinct_cells_by_name[column.name]
        dates = parse_dates(distinct_cells, column.name, day_first=day_first)
        return text_columns[column.name].replace_strict(
            distinct_cells,
            pl.Series(dates, dtype=DATETIME_DTYPE),
            default=None,
            return_dtype=DATETIME_DTYPE,
        )

    return [parse_column(column) for column in columns]


def _require_representable_dates(dates: pl.Series) -> pl.Series:
    """Return `dates`, or raise if one of them cannot be converted to a Python `datetime`."""
    if not dates.dt.epoch("d").is_between(*_EPOCH_DAY_RANGE).all():
        raise DormantError(
            f"Column '{dates.name}' holds a date outside the years 1 to 9999. Check its time unit,"
            " or write the file again.",
            code="bad-file",
        )
    return dates


def _find_unparsed_cells(column: pl.Series, numbers: pl.Series) -> pl.Series:
    """Return the cells of `column` that are null in `numbers` and do not mark a missing value."""
    if numbers.null_count() == column.null_count():
        return column.clear()
    return nullify_missing_markers(column.filter(numbers.is_null())).drop_nulls()


def _detect_decimal_mark(column: pl.Series) -> str | None:
    """Return "," or "." if a cell of `column` shows it to be the decimal mark, or else None."""
    cells = column.unique().str.replace_all(_DIGIT_GROUP_SEPARATOR, "")
    # A cell such as 1,200 or 1.200 is valid in both conventions, so it is no evidence.
    cells = cells.filter(~cells.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"))
    for decimal_mark, thousands_mark in (",", "."), (".", ","):
        fraction_pattern = rf"[\d{thousands_mark}]*[{decimal_mark}]\d+([eE][-+]?\d+)?"
        millions_pattern = rf"\d+([{thousands_mark}]\d{{3}}){{2,}}"
        if cells.str.contains(rf"^[-+]?({fraction_pattern}|{millions_pattern})$").any():
            return decimal_mark
    return None


def _parse_number_column(
    column: pl.Series, numbers: pl.Series, decimal_mark: str | None
) -> pl.Series:
    """Return `column` as integers or floats, or unchanged if most of its cells are words.

    `numbers` is the direct cast of `column` to floats, which suffices for most columns.
    """
    if decimal_mark == "," or len(_find_unparsed_cells(column, numbers)):
        numbers = _parse_localized_numbers(column, decimal_mark)
    unparsed_cells = _find_unparsed_cells(column, numbers)
    if len(unparsed_cells) > numbers.count():
        return column
    if len(unparsed_cells):
        row_index = column.index_of(unparsed_cells[0]) or 0
        raise DormantError(
            f"Column '{column.name}' holds '{unparsed_cells[0][:_MAX_QUOTED_CELL_LENGTH]}' in data"
            f" row {row_index + 1}, but its other cells are numbers. Correct the cell, or exclude"
            f" the column with {format_option('ignore', column.name)}.",
            code="bad-file",
            about=column.name,
        )
    integers = column.cast(pl.Int64, strict=False)
    if numbers.count() and integers.count() == numbers.count():
        return integers
    return nullify_non_finite(numbers)


def _parse_localized_numbers(column: pl.Series, decimal_mark: str | None) -> pl.Series:
    """Parse numbers with thousands separators or Unicode forms, and Boolean words, as floats.

    Any other cell becomes null. Raise if a cell is ambiguous because `decimal_mark` is unknown.
    """
    cells = column.str.normalize("NFKC").str.replace("\u2212", "-").str.to_lowercase()
    if decimal_mark is None:
        ambiguous_cells = cells.filter(cells.str.contains(r"^[-+]?\d+,\d{3}$"))
        if len(ambiguous_cells):
            raise DormantError(
                f"Column '{column.name}' holds '{ambiguous_cells[0]}', and no other cell shows"
                " whether its comma marks decimals or thousands. Save the numbers with decimal"
                " points and without thousands separators.",
                code="bad-file",
                about=column.name,
            )
    thousands_mark = "[.]" if decimal_mark == "," else ","
    separator_pattern = f"{thousands_mark}|{_DIGIT_GROUP_SEPARATOR}"
    has_digit_groups = cells.str.contains(rf"^[-+]?\d{{1,3}}(({separator_pattern})\d{{3}})+(\D|$)")
    cells = cells.str.replace_all(separator_pattern, "").zip_with(has_digit_groups, cells)
    if decimal_mark == ",":
        cells = cells.str.replace(",", ".", literal=True)
    boolean_numbers = cells.replace_strict(
        _NUMBERS_BY_BOOLEAN_WORD, default=None, return_dtype=pl.Float64
    )
    return cells.cast(pl.Float64, strict=False).fill_null(boolean_numbers)
