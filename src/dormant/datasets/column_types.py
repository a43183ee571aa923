"""Decide which columns of a table are metrics, from their types, names and values."""

import re
from collections.abc import Sequence

import polars as pl

from dormant.common.csv_files import normalize_name
from dormant.common.dates import SECONDS_PER_DAY
from dormant.datasets.cells import nullify_missing_markers
from dormant.datasets.table import ROLES

# The normalized names of columns that hold the date of a commit, in order of preference.
COMMIT_DATE_KEYS = (
    *("landedat", "commitdate", "authordate", "authordateunixtimestamp"),
    *("committedat", "date", "timestamp"),
)
# Matches a name whose last word is {0} in any letter case, or {1} in camel case.
_NAME_SUFFIX_TEMPLATE = (
    r"(?:^|[\W_]|^commit|^author|^transaction|^bug|^issue|^change)(?i:{0})$|[a-z](?:{1})$"
)
_DATE_NAME_PATTERN = re.compile(
    _NAME_SUFFIX_TEMPLATE.format("date|timestamp|year", "Date|Timestamp|Year")
)
_ID_NAME_PATTERN = re.compile(_NAME_SUFFIX_TEMPLATE.format("id", "Id|ID"))
_ROW_NUMBER_KEYS = {"index", "row", "rowid"}
# The index that pandas or R writes, and references to other records. Their values may repeat.
_REPEATING_ID_KEY_PATTERN = re.compile(
    r"|unnamed\d*|indexlevel\d+|version|release"
    r"|(author|committer|developer|owner|project|repo|repository|bug|issue|change|commit)id"
)
_MIN_DISTINCT_ID_FRACTION = 0.99
# From 1970 to 2100: years, spreadsheet serial numbers, YYYYMMDD, and Unix times in any unit.
_DATE_RANGES = ((1970, 2100), (25_569, 73_051), (19_700_101, 21_001_231), (1e8, 5e18))


def get_base_key(name: str) -> str:
    """Return the normalized column `name`, without the suffix " (2)" that marks a repeated name."""
    return normalize_name(re.sub(r" \(\d+\)$", "", name))


def normalize_type(column: pl.Series) -> pl.Series:
    """Convert categories to text, decimals and 128-bit integers to floats, and durations to days.

    Empty strings become null.
    """
    if column.dtype in (pl.Categorical, pl.Enum):
        column = column.cast(pl.String)
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True) / SECONDS_PER_DAY
    if column.dtype in (pl.Decimal, pl.Int128, pl.UInt128, pl.Float16):
        return column.cast(pl.Float64)
    return column.replace("", None) if column.dtype == pl.String else column


def is_scalar(column: pl.Series) -> bool:
    """Return whether each cell holds one number, date, Boolean or string."""
    # An extension type, such as a pandas period, is stored as integers but is not a number.
    if isinstance(column.dtype, pl.BaseExtension):
        return False
    return not (column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary))


def may_hold_dates(column: pl.Series) -> bool:
    """Return False if `column` holds numbers that are not dates. Zero stands for a missing date."""
    if column.dtype.is_temporal():
        return True
    numbers = column.cast(pl.Float64, strict=False).drop_nulls()
    if column.dtype == pl.String and numbers.is_empty():
        return True
    numbers = numbers.filter(numbers != 0)
    return any(numbers.len() and numbers.is_between(*bounds).all() for bounds in _DATE_RANGES)


def has_key_name(name: str) -> bool:
    """Return whether the column `name` is one of `ROLES`, or suggests an identifier or a date."""
    return name in ROLES or _has_id_name(name) or _has_date_name(name)


def has_text_keys(column: pl.Series) -> bool:
    """Return whether `column` holds identifiers or dates, of which some are not numbers.

    Such a column must not be parsed as numbers, where a word among numbers is an error.
    """
    if column.dtype != pl.String or not has_key_name(column.name):
        return False
    if _has_date_name(column.name) and not may_hold_dates(column):
        return False
    cells = nullify_missing_markers(column).drop_nulls().str.normalize("NFKC")
    return cells.str.replace_all(r"[\s.,']", "").cast(pl.Float64, strict=False).has_nulls()


def get_exclusion_reason(column: pl.Series, group_columns: Sequence[pl.Series]) -> str | None:
    """Return why a parsed column is not a metric, or None if it is one.

    An identifier is unique within each combination of `group_columns`, such as the release.
    """
    if not is_scalar(column):
        return f"{column.dtype.base_type().__name__.lower()} values"
    if not column.count():
        return "empty"
    if column.dtype.is_temporal():
        return "dates"
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        return "text"
    if column.name in ROLES:
        return "reserved name"
    if column.dtype == pl.Boolean:
        return None
    if _has_date_name(column.name) and may_hold_dates(column):
        return "dates"
    if _has_id_name(column.name) and _has_identifier_values(column, group_columns):
        return "identifiers"
    return None


def _has_date_name(name: str) -> bool:
    return bool(_DATE_NAME_PATTERN.search(name)) or get_base_key(name) in COMMIT_DATE_KEYS


def _has_id_name(name: str) -> bool:
    key = get_base_key(name)
    return key in _ROW_NUMBER_KEYS or bool(
        _ID_NAME_PATTERN.search(name) or _REPEATING_ID_KEY_PATTERN.fullmatch(key)
    )


def _has_identifier_values(column: pl.Series, group_columns: Sequence[pl.Series]) -> bool:
    """Return whether a numeric `column` that is named like an identifier holds identifiers."""
    key = get_base_key(column.name)
    if key in ("version", "release"):  # A version such as 1.4 need not be an integer.
        return True
    if column.dtype.is_float() and (column != column.round()).any():
        return False
    if _REPEATING_ID_KEY_PATTERN.fullmatch(key):
        return True
    rows = pl.DataFrame([column, *group_columns]).filter(column.is_not_null())
    return rows.n_unique() >= _MIN_DISTINCT_ID_FRACTION * rows.height
