"""Timestamps, and a parser for the date formats of spreadsheets and bug trackers."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import product
from typing import Literal

from dormant.common.errors import DormantError
from dormant.common.patterns import compile_lazily

Timestamp = int  # Seconds since the Unix epoch.

SECONDS_PER_DAY = 86_400
SECONDS_PER_WEEK = 7 * SECONDS_PER_DAY
SECONDS_PER_YEAR = 365.25 * SECONDS_PER_DAY

_MAX_DATE_LENGTH = 100  # characters
# Jira's locales that spell months in letters, and in which no spelling means two different months.
_LOCALES = "de fr es pt it nl da sv nb is fi et hu ro tr pl cs sk ru uk"
_MONTH_WIDTHS: tuple[Literal["abbreviated", "wide"], ...] = ("abbreviated", "wide")
_MONTH_CONTEXTS: tuple[Literal["format", "stand-alone"], ...] = ("format", "stand-alone")
_NUMERIC_DATE = compile_lazily(r"(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST = compile_lazily(r"\d{4}\D")
_NUMBER = compile_lazily(r"\d+([.,]\d+)?")
_WEEKDAY_PREFIX = compile_lazily(r"^[^\d,]+,")
_WORD = compile_lazily(r"[^\W\d_]+\.?")
# dateutil follows POSIX, where GMT+1 is one hour behind UTC. Users mean one hour ahead.
_GMT_BEFORE_OFFSET = compile_lazily(r"(?:GMT|UTC)(?=[+-]\d)")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def to_datetime(timestamp: float) -> datetime:
    """Convert seconds since the Unix epoch to a datetime in UTC."""
    return datetime.fromtimestamp(timestamp, UTC)


def to_utc(date: datetime) -> datetime:
    """Convert `date` to UTC. A date without a time zone is assumed to be in UTC."""
    return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)


def parse_dates(
    cells: Iterable[str], column_name: str, *, day_first: bool | None = None
) -> list[datetime | None]:
    """Return a datetime in UTC for each cell, or None for an empty cell.

    A date without a time zone is in UTC. If `day_first` is None, the cells themselves must
    determine whether 01/02/2024 starts with the day. `column_name` is used in error messages.
    """
    cells = [cell.strip() for cell in cells]
    distinct_cells = [cell for cell in dict.fromkeys(cells) if cell]
    if day_first is None:
        day_first = is_day_first(distinct_cells, column_name)
    dates_by_cell = {cell: _parse_date(cell, column_name, day_first) for cell in distinct_cells}
    return [dates_by_cell.get(cell) for cell in cells]


def is_day_first(cells: Iterable[str], column_name: str) -> bool:
    """Return whether the numeric dates in `cells` have the day before the month.

    Raise an error if the order is ambiguous or inconsistent. To decide one order for several
    columns, pass all of their cells.
    """
    dates = [
        (int(match[1]), int(match[2]), cell)
        for cell in cells
        if (match := _NUMERIC_DATE.match(cell))
    ]
    day_first_cell = next((cell for first, _, cell in dates if first > 12), None)
    month_first_cell = next((cell for _, second, cell in dates if second > 12), None)
    # Every locale that separates the numbers with periods writes the day first.
    ambiguous_cell = next(
        (cell for first, second, cell in dates if first != second and "." not in cell[:3]), None
    )
    if day_first_cell and month_first_cell:
        problem = (
            f"has the day first in '{day_first_cell}' but the month first in '{month_first_cell}'"
        )
    elif ambiguous_cell and not (day_first_cell or month_first_cell):
        problem = f"does not show whether the day or the month comes first in '{ambiguous_cell}'"
    else:
        return not month_first_cell
    raise DormantError(
        f"Column '{column_name}' {problem}. Write its dates as YYYY-MM-DD.", code="bad-file"
    )


def _parse_date(cell: str, column_name: str, day_first: bool) -> datetime:
    try:
        is_number = _NUMBER.fullmatch(cell)
        date = _parse_number(cell) if is_number else _parse_text(cell, day_first)
        return to_utc(date)
    except (ValueError, ArithmeticError, OSError) as error:
        raise DormantError(
            f"Column '{column_name}' contains '{cell[:60]}', which is not a complete date. "
            "Write its dates as YYYY-MM-DD, with any time zone as an offset such as +01:00.",
            code="bad-file",
        ) from error


def _parse_number(cell: str) -> datetime:
    """Parse a spreadsheet's day number, Unix seconds or milliseconds, or YYYYMMDD[HHMMSS]."""
    number = float(cell.replace(",", "."))
    if 10_000 <= number < 100_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * SECONDS_PER_DAY))
    if 1e8 <= number < 1e13:
        return to_datetime(number if number < 1e10 else number / 1000)
    return datetime.strptime(cell, "%Y%m%d" if len(cell) == 8 else "%Y%m%d%H%M%S")


def _parse_text(cell: str, day_first: bool) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(cell)
    if len(cell) > _MAX_DATE_LENGTH:
        raise ValueError(cell)
    with suppress(ValueError):
        return _parse_english_date(cell, day_first)
    # A weekday could be mistaken for a month: "mar." is Tuesday in French and Spanish.
    cell_without_weekday = _WEEKDAY_PREFIX.sub("", cell)
    return _parse_english_date(_WORD.sub(_translate_month, cell_without_weekday), day_first)


def _translate_month(word: re.Match[str]) -> str:
    return _load_month_translations().get(word[0].lower().rstrip("."), word[0])


@cache
def _load_month_translations() -> dict[str, str]:
    """Return the English abbreviation for each lowercase month name of `_LOCALES`."""
    from babel.dates import get_month_names

    english_names = get_month_names("abbreviated", locale="en")
    # Java abbreviates March as "Mrz" in German. "de" and "Uhr" are fillers, and are removed.
    translations = {"mrz": "Mar", "de": "", "uhr": ""}
    for locale, width, context in product(_LOCALES.split(), _MONTH_WIDTHS, _MONTH_CONTEXTS):
        for month_number, name in get_month_names(width, context, locale).items():
            translations.setdefault(name.lower().rstrip("."), english_names[month_number])
    return translations


def _parse_english_date(cell: str, day_first: bool) -> datetime:
    from dateutil import parser

    day_first = day_first and not _YEAR_FIRST.match(cell)
    text = _GMT_BEFORE_OFFSET.sub("", cell)
    # dateutil takes missing fields from `default`, so a date is complete only if two different
    # defaults give the same result.
    first_result, second_result = (
        parser.parse(text, dayfirst=day_first, default=default, tzinfos=_require_utc_offset)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if first_result != second_result:
        raise ValueError(cell)
    return first_result


def _require_utc_offset(zone_name: str | None, offset_seconds: int | None) -> int | None:
    """Return `offset_seconds`, and reject a zone with only a name, since CST is ambiguous."""
    if zone_name and offset_seconds is None:
        raise ValueError(zone_name)
    return offset_seconds
