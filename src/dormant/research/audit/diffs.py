"""Format diffs for a rater: limited in size, with the blamed lines first."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from dormant.common.text import truncate_text
from dormant.git.objects import ObjectStore, PathChange
from dormant.history.path_changes import MAX_FILE_BYTES
from dormant.languages.selection.content_rules import is_binary

MAX_LINES = 300
MAX_LINE_LENGTH = 300
DEFAULT_CONTEXT_LINES = 3
# The numbers of context lines to try around a blamed line. The first that fits MAX_LINES is used.
BLAMED_CONTEXT_SIZES = (12, 3, 0)
_HUNK_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)")


class FormattedDiff(NamedTuple):
    """The diff of one file as a rater sees it."""

    text: str
    blamed_indexes: list[int]  # The zero-based indexes of the blamed lines in `text`.


class _DiffLine(NamedTuple):
    """A line of a hunk's body, with its position in the old and in the new file."""

    text: str
    hunk_index: int
    # The numbers are one-based. On a side that lacks the line, it is that of the side's next line.
    old_number: int
    new_number: int


class _OutputLine(NamedTuple):
    text: str
    is_blamed: bool


def read_patches(objects: ObjectStore, changes: Collection[PathChange]) -> dict[PathChange, str]:
    """Return the hunks of each change, or a placeholder in parentheses if it is unreadable."""
    blob_pairs = {change: (change.old_blob, change.new_blob) for change in changes}
    sizes = objects.read_sizes({blob for pair in blob_pairs.values() for blob in pair if blob})
    readable_blobs = {None, *(blob for blob, size in sizes.items() if size <= MAX_FILE_BYTES)}
    readable_pairs = {
        change: pair for change, pair in blob_pairs.items() if readable_blobs.issuperset(pair)
    }
    patches = dict.fromkeys(changes, "(too large, or absent from this clone)")
    diffs = objects.diff_blobs(list(readable_pairs.values()), DEFAULT_CONTEXT_LINES)
    for change, patch in zip(readable_pairs, diffs, strict=True):
        patches[change] = "(binary)" if is_binary(patch) else patch[1:].decode(errors="replace")
    return patches


def format_diff(patch: str, blamed_lines: Collection[int] = ()) -> FormattedDiff:
    """Truncate `patch` to MAX_LINES, after moving the parts around `blamed_lines` to its start.

    `blamed_lines` are zero-based line indexes in the new revision of the file.
    """
    lines = patch.split("\n")
    rows = [_OutputLine(line, is_blamed=False) for line in lines]
    if blamed_lines and _HUNK_HEADER.match(patch):
        rows = _move_blamed_first([*_parse_hunks(lines)], blamed_lines) or rows
    visible_rows = rows[:MAX_LINES]
    texts = [truncate_text(text.rstrip("\r"), MAX_LINE_LENGTH) for text, _ in visible_rows]
    if len(rows) > MAX_LINES:
        texts.append(f"(and {len(rows) - MAX_LINES:,} more lines)")
    blamed_indexes = [index for index, (_, is_blamed) in enumerate(visible_rows) if is_blamed]
    return FormattedDiff("\n".join(texts), blamed_indexes)


def _parse_hunks(lines: Sequence[str]) -> Iterator[_DiffLine]:
    """Yield every line except the hunk headers."""
    hunk_index = old_number = new_number = 0
    for line in lines:
        if header := _HUNK_HEADER.match(line):
            hunk_index += 1
            old_number, new_number = (max(int(start), 1) for start in header.groups())
        else:
            yield _DiffLine(line, hunk_index, old_number, new_number)
            old_number += _is_in_old_file(line)
            new_number += _is_in_new_file(line)


def _move_blamed_first(
    lines: Sequence[_DiffLine], blamed_lines: Collection[int]
) -> list[_OutputLine]:
    """Return the diff with the blamed lines and their context first, or [] if none is in it."""
    blamed_indexes = {
        index
        for index, line in enumerate(lines)
        if _is_in_new_file(line.text) and line.new_number - 1 in blamed_lines
    }
    if not blamed_indexes:
        return []
    for context_size in BLAMED_CONTEXT_SIZES:
        selected_indexes = {
            index
            for center in blamed_indexes
            for index in range(max(center - context_size, 0), center + context_size + 1)
            if index < len(lines) and lines[index].hunk_index == lines[center].hunk_index
        }
        rows = [*_format_hunks(lines, sorted(selected_indexes), blamed_indexes)]
        if len(rows) <= MAX_LINES:
            break
    remaining_indexes = [index for index in range(len(lines)) if index not in selected_indexes]
    return [*rows, *_format_hunks(lines, remaining_indexes, blamed_indexes)]


def _format_hunks(
    lines: Sequence[_DiffLine], indexes: Sequence[int], blamed_indexes: Collection[int]
) -> Iterator[_OutputLine]:
    """Yield the `lines` at `indexes`, with a hunk header before each consecutive run."""
    # Within a run of consecutive indexes, the difference to the enumeration is constant.
    runs = groupby(enumerate(indexes), lambda pair: (pair[1] - pair[0], lines[pair[1]].hunk_index))
    for _, pairs in runs:
        run = [index for _, index in pairs]
        old_count = sum(_is_in_old_file(lines[index].text) for index in run)
        new_count = sum(_is_in_new_file(lines[index].text) for index in run)
        # git numbers an empty side by the line before it.
        old_start = lines[run[0]].old_number - (not old_count)
        new_start = lines[run[0]].new_number - (not new_count)
        yield _OutputLine(
            f"@@ -{old_start},{old_count} +{new_start},{new_count} @@", is_blamed=False
        )
        yield from (_OutputLine(lines[index].text, index in blamed_indexes) for index in run)


def _is_in_old_file(line: str) -> bool:
    return line.startswith((" ", "-"))


def _is_in_new_file(line: str) -> bool:
    return line.startswith((" ", "+"))
