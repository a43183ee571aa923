"""The data types that describe what a commit did to the lines of one file.

All line numbers are indexes from 0. "Old" refers to a parent revision, and "new" to the revision
that the commit creates.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct, msgpack

from dormant.common.patterns import compile_lazily

SAME_FILE = -1  # The `source_index` of lines that were moved or reformatted within their file.

_HUNK_HEADER = compile_lazily(rb"\n@@ -(\d+),?(\d*) \+(\d+),?(\d*) @@")
_ADDED_LINE = compile_lazily(rb"\n\+(.*)")


class Hunk(NamedTuple):
    """A range of old lines that is replaced by a range of new lines. Either can be empty."""

    old_start: int
    removed_count: int
    new_start: int
    added_count: int


class CarriedLines(NamedTuple):
    """Consecutive lines that the diff shows as added, but that were only moved or reformatted."""

    new_start: int
    # The source file: its position among the commit's edited revisions, or `SAME_FILE`.
    source_index: int
    old_start: int  # The position in the first parent of that file.
    line_count: int


class Rewrite(NamedTuple):
    """One location at which the code changed, and not only its formatting.

    Blank lines and comments are never listed.
    """

    removed_lines: list[int]  # The old lines that were deleted or replaced.
    added_lines: list[int]  # The new lines.
    adjacent_lines: list[int]  # If no line was removed, the old lines above and below the addition.
    # Those of `removed_lines` that were only indented into another block.
    renested_lines: list[int]


class LineMapping(Struct, array_like=True, gc=False):
    """How the lines of a revision correspond to those of its parents."""

    hunks_by_parent: tuple[list[Hunk] | None, ...]  # None is a parent that cannot be read.
    carried_lines: list[CarriedLines]
    # The new checksum of each line outside the hunks that became or ceased to be code, because the
    # commit opened or closed a block comment around it.
    toggled_checksums: dict[int, int]
    wrapped_lines: list[int]  # The carried lines that were indented into a newly added block.


class Edit(Struct, array_like=True, dict=True):
    """The difference between a revision and its parents.

    The counts refer to the first readable parent or, if there is none, to an empty file. The
    details stay encoded until they are accessed, because a run with a warm cache needs few of them.
    """

    added_count: int
    deleted_count: int
    fingerprint: int  # A hash of the changed code, which is equal for a copy on another branch.
    added_checksums: bytes  # The packed `LineChecksums` of the added lines.
    packed_line_mapping: bytes
    packed_rewrites: bytes

    @cached_property
    def line_mapping(self) -> LineMapping:
        """Return the hunks against each parent, and the lines that were moved or reformatted."""
        return decode_line_mapping(self.packed_line_mapping)

    @property
    def rewrites(self) -> list[Rewrite]:
        """Return the code changes against the first parent. A pure reformatting has none."""
        return decode_rewrites(self.packed_rewrites)

    @property
    def new_line_count(self) -> int:
        """Return the number of added lines, without those that were only moved or reformatted."""
        carried_count = sum(carried.line_count for carried in self.line_mapping.carried_lines)
        return self.added_count - carried_count


encode_record = msgpack.encode
decode_rewrites = msgpack.Decoder(list[Rewrite]).decode
decode_line_mapping = msgpack.Decoder(LineMapping).decode


def parse_hunks(patch: bytes) -> list[Hunk]:
    """Return the hunks of a `patch` from `ObjectStore.diff_blobs`, which has no context lines."""
    hunks = []
    for old_number, removed_text, new_number, added_text in _HUNK_HEADER.findall(patch):
        removed_count, added_count = int(removed_text or 1), int(added_text or 1)
        # git counts from 1, but numbers an empty range by the line before it.
        old_start = int(old_number) - (removed_count > 0)
        new_start = int(new_number) - (added_count > 0)
        hunks.append(Hunk(old_start, removed_count, new_start, added_count))
    return hunks


def parse_added_lines(patch: bytes) -> list[bytes]:
    """Return the text of each line that `patch` adds, in order."""
    return _ADDED_LINE.findall(patch)


def list_removed_line_indexes(hunks: Sequence[Hunk]) -> list[int]:
    """Return the old line number of each line that `hunks` remove."""
    return [line for start, count, _, _ in hunks for line in range(start, start + count)]


def list_added_line_indexes(hunks: Sequence[Hunk]) -> list[int]:
    """Return the new line number of each line that `hunks` add."""
    return [line for _, _, start, count in hunks for line in range(start, start + count)]


def map_to_old_line(hunks: Sequence[Hunk], new_line: int) -> int | None:
    """Return the old line that corresponds to `new_line`, or None if it is a pure insertion.

    A line within a hunk is mapped to the removed line at the same relative position.
    """
    offset = 0
    for old_start, removed_count, new_start, added_count in hunks:
        if new_line < new_start:
            break
        if new_line < new_start + added_count:
            if not removed_count:
                return None
            return old_start + (new_line - new_start) * removed_count // added_count
        offset = old_start + removed_count - new_start - added_count
    return new_line + offset


def group_carried_lines(sources_by_new_line: Mapping[int, tuple[int, int]]) -> list[CarriedLines]:
    """Combine consecutive lines into runs. Each source is a (`source_index`, old line) pair."""
    runs: list[CarriedLines] = []
    for new_line, (source_index, old_line) in sorted(sources_by_new_line.items()):
        if runs:
            new_start, run_source_index, old_start, line_count = runs[-1]
            if (
                source_index == run_source_index
                and new_line == new_start + line_count
                and old_line == old_start + line_count
            ):
                runs[-1] = CarriedLines(new_start, source_index, old_start, line_count + 1)
                continue
        runs.append(CarriedLines(new_line, source_index, old_line, 1))
    return runs
