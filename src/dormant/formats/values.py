"""Format single values for the tables and sentences of HTML pages, LaTeX and explanations."""

import math
from datetime import datetime
from numbers import Real

from dormant.common.dates import SECONDS_PER_DAY, SECONDS_PER_YEAR
from dormant.common.text import format_count


def is_finite_number(value: object) -> bool:
    """Return whether `value` is a real number other than NaN or an infinity."""
    return isinstance(value, Real) and math.isfinite(value)


def format_cell(value: object, digits: int = 3) -> str:
    """Return the text of a table cell. None and NaN become a dash.

    A float has `digits` decimals, or scientific notation if it is too small for those. A
    datetime loses its time, and a list or tuple is joined with commas.
    """
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "\N{EN DASH}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.1e}" if 0 < abs(value) < 10**-digits else f"{value:,.{digits}f}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d}"
    return ", ".join(map(format_cell, value)) if isinstance(value, list | tuple) else str(value)


def format_duration(days: float) -> str:
    """Return `days` in the most readable unit, such as "12 days", "3 months" or "1.5 years"."""
    if days < 1:
        return "under a day"
    if days < 60:
        return format_count(round(days), "day")
    years = days * SECONDS_PER_DAY / SECONDS_PER_YEAR
    if (months := round(years * 12)) < 12:
        return f"{months} months"
    return "1 year" if years < 1.05 else f"{round(years, 1):g} years"
