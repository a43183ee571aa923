"""Separate the lines whose code a commit changed from those that it only reformatted or moved.

This is the only place that makes this decision. Blame, SZZ and the metrics all use its result.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress

from msgspec import Struct, field

from dormant.history.lexed_lines import LexedLines
from dormant.history.moved_lines import MIN_DISTINCTIVE_LINE_LENGTH
from dormant.history.nesting import TOP_LEVEL, BlockNesting
from dormant.history.patches import Hunk, Rewrite
from dormant.languages.style import FORMATTING_CHARACTERS


class CodeComparison(Struct):
    """The classification of the lines in the hunks of one file."""

    rewrites: list[Rewrite] = field(default_factory=list)
    # The added lines that were only reformatted or moved, each with the line that it came from.
    old_lines_by_new_line: dict[int, int] = field(default_factory=dict)
    # Those of them that were indented into a newly added block, such as an `if`.
    wrapped_lines: list[int] = field(default_factory=list)


def compare_code(
    old_text: LexedLines, new_text: LexedLines, hunks: Sequence[Hunk]
) -> CodeComparison:
    """Classify the lines of `hunks`, which turn `old_text` into `new_text`."""
    comparison = CodeComparison()
    for hunk in hunks:
        if rewrite := _compare_hunk(old_text, new_text, hunk, comparison.old_lines_by_new_line):
            comparison.rewrites.append(rewrite)
    if comparison.old_lines_by_new_line and new_text.language.style.get_indent_columns:
        _reclassify_reindented_lines(old_text, new_text, hunks, comparison)
    if len(comparison.rewrites) > 1:
        _link_moved_lines(old_text, new_text, comparison)
    return comparison


def _compare_hunk(
    old_text: LexedLines, new_text: LexedLines, hunk: Hunk, old_lines_by_new_line: dict[int, int]
) -> Rewrite | None:
    """Return the rewrite in `hunk`, or None if the hunk changes only formatting or comments.

    The added lines whose code is unchanged are added to `old_lines_by_new_line`.
    """
    old_start, removed_count, new_start, added_count = hunk
    old_stop, new_stop = old_start + removed_count, new_start + added_count
    old_code, new_code = old_text.code[old_start:old_stop], new_text.code[new_start:new_stop]
    removed_lines = list(compress(range(old_start, old_stop), old_code))
    added_lines = list(compress(range(new_start, new_stop), new_code))
    if not (removed_lines or added_lines):
        return None
    if removed_lines and added_lines:
        if _strip_formatting_characters(old_code) == _strip_formatting_characters(new_code):
            old_normalized, new_normalized = old_code, new_code
            if old_code != new_code:
                old_normalized = _normalize_formatting(old_text, old_start, old_code)
                new_normalized = _normalize_formatting(new_text, new_start, new_code)
            if b"".join(old_normalized) == b"".join(new_normalized):
                code_offsets = [line - old_start for line in removed_lines]
                old_offsets = _map_rewrapped_lines(old_normalized, new_normalized, code_offsets)
                for line in added_lines:
                    old_lines_by_new_line[line] = old_start + old_offsets[line - new_start]
                return None
        else:
            # A line that only gains a separator, because an element is appended, is unchanged.
            separators = new_text.language.style.separator_characters
            old_code = [code.strip(separators) for code in old_code]
            new_code = [code.strip(separators) for code in new_code]
        if equal_lines := _pair_equal_lines(old_code, new_code, old_start, new_start):
            old_lines_by_new_line |= equal_lines
            removed_lines = sorted(set(removed_lines).difference(equal_lines.values()))
            added_lines = [line for line in added_lines if line not in equal_lines]
    adjacent_lines = []
    if not removed_lines:
        nearest_code_lines = (
            old_text.find_previous_code_line(old_start),
            old_text.find_next_code_line(old_stop),
        )
        adjacent_lines = [line for line in nearest_code_lines if 0 <= line < len(old_text.code)]
    return Rewrite(removed_lines, added_lines, adjacent_lines, [])


def _pair_equal_lines(
    old_code: list[bytes], new_code: list[bytes], old_start: int, new_start: int
) -> dict[int, int]:
    """Map new lines of a hunk to old lines that have the same code, using each old line once."""
    shared_code = set(old_code).intersection(new_code) - {b""}
    if not shared_code:
        return {}
    # Each list is in descending order, so that `pop` returns the first line that is still unpaired.
    unpaired_lines_by_code: dict[bytes, list[int]] = {code: [] for code in shared_code}
    for offset in reversed(range(len(old_code))):
        if old_code[offset] in shared_code:
            unpaired_lines_by_code[old_code[offset]].append(old_start + offset)
    return {
        new_line: unpaired_lines.pop()
        for new_line, code in enumerate(new_code, new_start)
        if (unpaired_lines := unpaired_lines_by_code.get(code))
    }


def _strip_formatting_characters(code_lines: list[bytes]) -> bytes:
    """Return a text that a formatter cannot change, and that nearly every real change does.

    It is a cheap test of whether `_normalize_formatting` could find two hunks to be equal.
    """
    return b"".join(code_lines).lower().translate(None, FORMATTING_CHARACTERS)


def _normalize_formatting(text: LexedLines, start: int, code_lines: list[bytes]) -> list[bytes]:
    """Return `code_lines`, which begin at the line `start`, in the language's canonical style.

    The adjacent lines of code are included while normalizing, because they determine whether a
    trailing comma is optional.
    """
    previous_line = text.find_previous_code_line(start)
    next_line = text.find_next_code_line(start + len(code_lines))
    previous_code = text.code[previous_line] if previous_line >= 0 else b""
    next_code = text.code[next_line] if next_line < len(text.code) else b""
    excerpt = b"\n".join([previous_code, *code_lines, next_code])
    return text.language.style.normalize_formatting(excerpt).split(b"\n")[1:-1]


def _map_rewrapped_lines(
    old_code: list[bytes], new_code: list[bytes], old_code_offsets: list[int]
) -> list[int]:
    """Return for each line of `new_code` the offset in `old_code` at which its code began.

    Both must have the same code, apart from line breaks. `old_code_offsets` are the old lines that
    have code. A line that is empty after normalization, such as a lone optional bracket, is
    assigned to the code that precedes it.
    """
    old_ends = list(accumulate(len(old_code[offset]) for offset in old_code_offsets))
    new_starts = accumulate(map(len, new_code), initial=0)
    indexes = (
        bisect(old_ends, start if code else start - 1)
        for start, code in zip(new_starts, new_code, strict=False)
    )
    return [old_code_offsets[min(index, len(old_ends) - 1)] for index in indexes]


def _reclassify_reindented_lines(
    old_text: LexedLines, new_text: LexedLines, hunks: Sequence[Hunk], comparison: CodeComparison
) -> None:
    """Turn the lines that were indented from one existing block into another into a rewrite.

    Such a change alters behaviour, although the code of each line is the same. A line whose block
    was added or removed is only reformatted, because the header line is then the real change.
    """
    old_nesting, new_nesting = BlockNesting(old_text), BlockNesting(new_text)
    # If an old line was split into several new lines, the first of them represents it.
    new_lines_by_old_line = {
        old_line: new_line
        for new_line, old_line in reversed(comparison.old_lines_by_new_line.items())
    }
    reindented_lines = [
        (old_line, new_line)
        for old_line, new_line in sorted(new_lines_by_old_line.items())
        if old_nesting.get_indent_width(old_line) != new_nesting.get_indent_width(new_line)
    ]
    if not reindented_lines:
        return
    old_lines_by_new_line = dict(_iter_unchanged_lines(hunks, len(old_text.lines)))
    old_lines_by_new_line |= comparison.old_lines_by_new_line
    old_lines_by_new_line[TOP_LEVEL] = TOP_LEVEL
    surviving_old_lines = set(old_lines_by_new_line.values())
    renested_old_lines, renested_new_lines = [], []
    for old_line, new_line in reindented_lines:
        old_position = old_nesting.find_position(old_line)
        new_position = new_nesting.find_position(new_line)
        if not (old_position and new_position):
            continue
        old_header_line = old_lines_by_new_line.get(new_position.header_line)
        if old_header_line is None:
            comparison.wrapped_lines.append(new_line)
        elif (
            old_position.header_line in surviving_old_lines
            and old_position != new_position._replace(header_line=old_header_line)
        ):
            renested_old_lines.append(old_line)
            renested_new_lines.append(new_line)
            del comparison.old_lines_by_new_line[new_line]
    if renested_old_lines:
        comparison.rewrites.append(
            Rewrite(renested_old_lines, renested_new_lines, [], renested_old_lines.copy())
        )


def _iter_unchanged_lines(hunks: Sequence[Hunk], old_line_count: int) -> Iterator[tuple[int, int]]:
    """Yield (new line, old line) for each line that is outside `hunks`."""
    old_offset = new_offset = 0
    end_of_file = Hunk(old_line_count, 0, 0, 0)
    for old_start, removed_count, new_start, added_count in (*hunks, end_of_file):
        yield from enumerate(range(old_offset, old_start), new_offset)
        old_offset, new_offset = old_start + removed_count, new_start + added_count


def _link_moved_lines(
    old_text: LexedLines, new_text: LexedLines, comparison: CodeComparison
) -> None:
    """Link each distinctive line that one rewrite adds to an equal line that a rewrite removes.

    The line keeps its blame, but remains part of both rewrites, as moving code can change
    behaviour.
    """
    removed_lines_by_code = {
        old_text.code[line]: line
        for rewrite in comparison.rewrites
        if not rewrite.renested_lines
        for line in rewrite.removed_lines
    }
    if not removed_lines_by_code:
        return
    for rewrite in comparison.rewrites:
        for line in rewrite.added_lines:
            code = new_text.code[line]
            if code in removed_lines_by_code and len(code) >= MIN_DISTINCTIVE_LINE_LENGTH:
                comparison.old_lines_by_new_line[line] = removed_lines_by_code[code]
