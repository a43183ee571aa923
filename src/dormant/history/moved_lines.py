"""Line checksums, and the detection of lines that a commit moved from one file to another.

A *line checksum* is a CRC-32 of a line's code without comments and white space, or 0 if the line
has no code. Its lowest bit is set if the line is *distinctive*: so long that two equal lines are
unlikely to be a coincidence.
"""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias
from zlib import crc32

from dormant.history.patches import Hunk, list_added_line_indexes, list_removed_line_indexes

LineChecksums: TypeAlias = "array[int]"  # The type code is "I".

CHECKSUM_BYTES = 4
DISTINCTIVE_BIT = 1
MIN_DISTINCTIVE_LINE_LENGTH = 20  # Characters of code.
MIN_MOVED_BLOCK_LINES = 3  # A block with fewer distinctive lines does not count as moved.


class HunkChecksums(NamedTuple):
    """The hunks of one file, with the checksums of all lines that they remove and add."""

    hunks: Sequence[Hunk]
    removed_checksums: LineChecksums
    added_checksums: LineChecksums


class MovedLine(NamedTuple):
    """One line that moved. The indexes are positions in the list of the commit's files."""

    target_index: int
    new_line: int
    source_index: int
    old_line: int


def compute_line_checksums(code_lines: Iterable[bytes]) -> LineChecksums:
    """Return the checksum of each of `code_lines`, which have no comments or white space."""
    return array(
        "I",
        [
            crc32(code) | DISTINCTIVE_BIT
            if len(code) >= MIN_DISTINCTIVE_LINE_LENGTH
            else crc32(code) & ~DISTINCTIVE_BIT
            for code in code_lines
        ],
    )


def iter_moved_lines(files: Sequence[HunkChecksums | None]) -> Iterator[MovedLine]:
    """Yield the lines of each block that one of a commit's `files` removes and another adds.

    An element of `files` is None if that file could not be diffed.
    """
    sources = {
        index: file
        for index, file in enumerate(files)
        if file and len(file.removed_checksums) >= MIN_MOVED_BLOCK_LINES
    }
    targets = {
        index: file
        for index, file in enumerate(files)
        if file and len(file.added_checksums) >= MIN_MOVED_BLOCK_LINES
    }
    if not sources or not targets or len(sources.keys() | targets.keys()) < 2:
        return
    # An offset is a position among the removed or the added lines of a file, not a line number.
    removals_by_checksum = {
        checksum: (source_index, offset)
        for source_index, source in sources.items()
        for offset, checksum in enumerate(source.removed_checksums)
        if checksum & DISTINCTIVE_BIT
    }
    old_lines_by_source: dict[int, list[int]] = {}
    for target_index, (hunks, _, added_checksums) in targets.items():
        if len(removals_by_checksum.keys() & added_checksums) < MIN_MOVED_BLOCK_LINES:
            continue
        new_lines = list_added_line_indexes(hunks)
        previous_stop = 0
        for added_offset, checksum in enumerate(added_checksums):
            if added_offset < previous_stop or checksum not in removals_by_checksum:
                continue
            source_index, removed_offset = removals_by_checksum[checksum]
            if source_index == target_index:
                continue
            source = sources[source_index]
            shift = removed_offset - added_offset
            start, stop = _extend_match(
                added_checksums, source.removed_checksums, added_offset, shift, previous_stop
            )
            previous_stop = stop
            block = added_checksums[start:stop]
            if sum(checksum & DISTINCTIVE_BIT for checksum in block) >= MIN_MOVED_BLOCK_LINES:
                if source_index not in old_lines_by_source:
                    old_lines_by_source[source_index] = list_removed_line_indexes(source.hunks)
                old_lines = old_lines_by_source[source_index]
                for offset in range(start, stop):
                    old_line = old_lines[offset + shift]
                    yield MovedLine(target_index, new_lines[offset], source_index, old_line)


def _extend_match(
    added_checksums: LineChecksums,
    removed_checksums: LineChecksums,
    added_offset: int,
    shift: int,
    min_start: int,
) -> tuple[int, int]:
    """Return the start and stop of the matching block of added lines around `added_offset`.

    Added line i matches if it equals removed line i + `shift`. The start is at least `min_start`.
    """
    start = stop = added_offset
    max_stop = min(len(added_checksums), len(removed_checksums) - shift)
    while stop < max_stop and added_checksums[stop] == removed_checksums[stop + shift]:
        stop += 1
    min_start = max(min_start, -shift)
    while start > min_start and added_checksums[start - 1] == removed_checksums[start + shift - 1]:
        start -= 1
    return start, stop
