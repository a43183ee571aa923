"""`Unit`, and the functions that divide a file into units without a grammar."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import ceil
from typing import NamedTuple

from dormant.common.text import truncate_text
from dormant.languages.lexer import LINE_FEED
from dormant.languages.unit_names import name_statements

MIN_GROUP_LINES = 5  # A line group with fewer code lines is joined with the next paragraph.
MAX_GROUP_LINES = 30  # A line group with more code lines is split evenly.
MAX_SHORT_TITLE_LENGTH = 60  # characters
MAX_UNIT_DEPTH = 32  # A unit that is nested deeper than this is a part of the enclosing one.

_MAX_BYTES_PER_CHARACTER = 4  # in UTF-8


class Unit(NamedTuple):
    """A named part of a file: a function, a task, a resource or a group of lines."""

    name: str
    kind: str  # For example "function" or "task". A line group has the kind "lines".
    start: int  # The first line, counted from 1.
    end: int  # The last line, which is included.


class Section(NamedTuple):
    """The lines from one match of a header pattern up to the next match."""

    header: re.Match[bytes]
    start: int  # The line on which `header` starts, counted from 1.
    end: int  # The last line of code before the next header.


def format_short_title(text: bytes) -> str:
    """Return `text` on one line, truncated to `MAX_SHORT_TITLE_LENGTH` characters."""
    prefix = text[: _MAX_BYTES_PER_CHARACTER * MAX_SHORT_TITLE_LENGTH].decode(errors="replace")
    return truncate_text(" ".join(prefix.split()), MAX_SHORT_TITLE_LENGTH)


def add_line_groups(
    units: Iterable[Unit], masked_lines: Sequence[bytes], code_lines: Sequence[bytes]
) -> list[Unit]:
    """Return `units` and line groups for the code outside them, sorted by their first line.

    `masked_lines` come from `LexedText.mask_tokens`, and are used to name the groups.
    """
    all_units = list(_limit_depth(_sort_units(units)))
    gaps = []  # Each gap is a range of 0-based line indexes.
    covered_until = 0
    for unit in all_units:
        gaps.append(range(covered_until, unit.start - 1))
        covered_until = max(covered_until, unit.end)
    gaps.append(range(covered_until, len(code_lines)))

    for gap in gaps:
        for group in _iter_line_groups(gap, code_lines):
            is_lone_heading = len(group) == 1 and code_lines[group[0]].endswith(b":")
            if not is_lone_heading:
                name = name_statements(masked_lines[index] for index in group)
                all_units.append(Unit(name, "lines", group[0] + 1, group[-1] + 1))
    return _sort_units(all_units)


def iter_sections(
    header_pattern: bytes, text: bytes, code_lines: Sequence[bytes]
) -> Iterator[Section]:
    """Yield a section for each match of `header_pattern` in `text`, in source order."""
    headers = list(iter_matches_with_lines(header_pattern, text))
    next_starts = [*(start for _, start in headers[1:]), len(code_lines) + 1]
    for (header, start), next_start in zip(headers, next_starts, strict=False):
        yield Section(header, start, find_last_code_line(code_lines, start, next_start - 1))


def find_last_code_line(code_lines: Sequence[bytes], start: int, end: int) -> int:
    """Return the last line from `start` to `end` that has code, or else `start`.

    Lines count from 1.
    """
    end = min(end, len(code_lines))
    while end > start and not code_lines[end - 1]:
        end -= 1
    return max(end, start)


def iter_matches_with_lines(pattern: bytes, text: bytes) -> Iterator[tuple[re.Match[bytes], int]]:
    """Yield each match of `pattern` in `text`, with the 1-based line on which it starts."""
    line_number, previous_offset = 1, 0
    for match in re.finditer(pattern, text):
        line_number += text.count(LINE_FEED, previous_offset, match.start())
        previous_offset = match.start()
        yield match, line_number


def _sort_units(units: Iterable[Unit]) -> list[Unit]:
    """Return `units` by their first line, with each unit before those that it encloses."""
    return sorted(units, key=lambda unit: (unit.start, -unit.end))


def _limit_depth(sorted_units: Iterable[Unit]) -> Iterator[Unit]:
    """Yield the units that fewer than `MAX_UNIT_DEPTH` others enclose."""
    enclosing_ends: list[int] = []
    for unit in sorted_units:
        while enclosing_ends and enclosing_ends[-1] < unit.end:
            enclosing_ends.pop()
        if len(enclosing_ends) < MAX_UNIT_DEPTH:
            enclosing_ends.append(unit.end)
            yield unit


def _iter_line_groups(line_indexes: range, code_lines: Sequence[bytes]) -> Iterator[list[int]]:
    """Yield the paragraphs of code in `line_indexes`, with short ones joined and long ones split.

    A paragraph is a sequence of consecutive lines that have code.
    """
    groups: list[list[int]] = []
    for has_code, paragraph in groupby(line_indexes, lambda index: bool(code_lines[index])):
        if has_code:
            if not groups or len(groups[-1]) >= MIN_GROUP_LINES:
                groups.append([])
            groups[-1] += paragraph
    for group in groups:
        part_count = ceil(len(group) / MAX_GROUP_LINES)
        part_size = ceil(len(group) / part_count)
        yield from (group[start : start + part_size] for start in range(0, len(group), part_size))
