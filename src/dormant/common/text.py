"""Convert between values and text: counts, lists, percentages, line ranges and JSON values."""

import dataclasses
import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from dormant.common.errors import DormantError

_ABBREVIATED_ID_LENGTH = 10


def abbreviate_id(commit_id: str) -> str:
    """Return the prefix of `commit_id` that tables and messages show."""
    return commit_id[:_ABBREVIATED_ID_LENGTH]


def truncate_text(text: str, max_length: int) -> str:
    """Return at most `max_length` characters of `text`, ending in an ellipsis if it was longer."""
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Return text such as "1 file" or "1,200 files". `plural` defaults to `noun` plus "s"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(items: Sequence[str], max_items: int = 3) -> str:
    """Return text such as "a and b" or "a, b, c and 4 more". `items` must not be empty."""
    if len(items) > max_items:
        items = [*items[:max_items], f"{len(items) - max_items:,} more"]
    *leading_items, last_item = items
    return f"{', '.join(leading_items)} and {last_item}" if leading_items else last_item


def format_percent(fraction: float) -> str:
    """Return `fraction` as a percentage, with a decimal if it would round to 0% or to 100%."""
    if 0.01 <= fraction <= 0.99 or fraction in (0, 1):
        return f"{fraction:.0%}"
    return "under 0.1%" if fraction < 0.001 else f"{min(fraction, 0.999):.1%}"


def format_line_ranges(line_numbers: Sequence[int]) -> str:
    """Return text such as "line 7" or "lines 3-5, 9". `line_numbers` must be ascending."""
    runs: list[list[int]] = []
    for line_number in line_numbers:
        if runs and line_number == runs[-1][-1] + 1:
            runs[-1].append(line_number)
        else:
            runs.append([line_number])
    ranges = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    noun = "lines" if len(line_numbers) > 1 else "line"
    return f"{noun} {', '.join(ranges)}"


def parse_fraction(raw_value: float | str, option_name: str) -> float:
    """Return the number from 0 to 1 that is written as 0.8, 0,8 or 80%.

    `option_name` names the option in the error for any other value.
    """
    text = str(raw_value).strip().replace(",", ".")
    with suppress(ValueError):
        fraction = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= fraction <= 1:
            return fraction
    raise DormantError(f"{option_name} must be a fraction such as 0.8 or 80%, got '{raw_value}'.")


def to_json_value(value: Any, *, date_only: bool = False) -> Any:
    """Convert `value` recursively to JSON's types.

    A dataclass becomes a dictionary, and a non-finite float becomes None. A datetime becomes
    ISO 8601 text, without the time if `date_only` is true.
    """
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d}" if date_only else value.isoformat().replace("+00:00", "Z")
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item, date_only=date_only) for key, item in value.items()}
    if isinstance(value, Collection):
        return [to_json_value(item, date_only=date_only) for item in value]
    return str(value)
