"""The lines of a file with the code of each, updated by lexing only around the changed lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import ne
from typing import Any, NamedTuple, Self, TypeVar

from dormant.history.patches import Hunk
from dormant.languages.base import Language

# A list, array or bytearray with one element for each line. These types share no suitable protocol.
LineValues = TypeVar("LineValues", bound=Any)

# The two values of `LexedLines.line_endings`.
ENDS_IN_CODE = ord("\n")
ENDS_IN_STRING_OR_COMMENT = ord("\r")
_OTHER_BYTES = bytes(set(range(256)) - {ENDS_IN_CODE, ENDS_IN_STRING_OR_COMMENT})
# This line separates regions that are lexed together. It is code in every language, so it is
# missing from the lexer's output only if a string or a comment is still open there.
_SENTINEL_LINE = b"\1"


class _Region(NamedTuple):
    """A range of lines that contains one or more hunks, and begins and ends outside any token."""

    start: int
    # The first line after the hunks that ended in code before the edit. It must still do so.
    anchor_line: int
    stop: int  # The range excludes this line.


@dataclass(slots=True)
class LexedLines:
    """The content of one revision. Each of the three sequences has one element for each line."""

    language: Language
    lines: list[bytes]
    code: list[bytes]  # The line without comments and white space. It is empty if it has no code.
    line_endings: bytearray  # `ENDS_IN_CODE` or `ENDS_IN_STRING_OR_COMMENT`.

    @classmethod
    def from_lines(cls, language: Language, lines: list[bytes]) -> Self:
        """Lex all of `lines`, which have no line terminators."""
        normalized_code = language.normalize_code(
            language.lexer.tokenize(b"\n".join([*lines, b""]))
        )
        code = normalized_code.replace(b"\r", b"\n").split(b"\n")[:-1]
        return cls(language, lines, code, bytearray(normalized_code.translate(None, _OTHER_BYTES)))

    def apply_hunks(
        self, hunks: Sequence[Hunk], added_lines: list[bytes]
    ) -> tuple["LexedLines", list[Hunk]]:
        """Return the text after `hunks`, whose new lines are `added_lines`, and the toggled lines.

        A toggled line is outside the hunks, but became or ceased to be code because a hunk opened
        or closed a block comment. Each is returned as a hunk of one line.
        """
        added_count = len(added_lines)
        placeholders: list[Any] = [None] * added_count
        # Until they are lexed, the added lines are marked so that no region begins or ends there.
        placeholder_endings = bytearray([ENDS_IN_STRING_OR_COMMENT]) * added_count
        new_text = LexedLines(
            self.language,
            splice_line_values(self.lines, hunks, added_lines),
            splice_line_values(self.code, hunks, placeholders),
            splice_line_values(self.line_endings, hunks, placeholder_endings),
        )
        if self.language.lexer.is_restartable and new_text._lex_regions(hunks, added_count):
            return new_text, []
        new_text = LexedLines.from_lines(self.language, new_text.lines)
        old_lines = splice_line_values(list(range(len(self.lines))), hunks, placeholders)
        toggled_hunks = [
            Hunk(old_line, 1, new_line, 1)
            for new_line, (old_line, code) in enumerate(zip(old_lines, new_text.code, strict=True))
            if old_line is not None and bool(code) != bool(self.code[old_line])
        ]
        return new_text, toggled_hunks

    def find_previous_code_line(self, line: int) -> int:
        """Return the nearest line before `line` that has code, or -1 if there is none."""
        line -= 1
        while line >= 0 and not self.code[line]:
            line -= 1
        return line

    def find_next_code_line(self, line: int) -> int:
        """Return the first line at or after `line` that has code, or else the number of lines."""
        while line < len(self.code) and not self.code[line]:
            line += 1
        return line

    def _lex_regions(self, hunks: Sequence[Hunk], placeholder_count: int) -> bool:
        """Replace the placeholders of the added lines, by lexing only the regions around `hunks`.

        Return False if a hunk affects lines outside its region, for example by opening a comment.
        The object must then be discarded.
        """
        lines, code, line_count = self.lines, self.code, len(self.lines)
        regions = list(self._iter_regions(hunks))
        excerpt_lines: list[bytes] = []
        expected_code: list[bytes] = []
        for start, _, stop in regions:
            sentinel = [_SENTINEL_LINE] if stop < line_count else []
            excerpt_lines += lines[start:stop] + sentinel
            expected_code += code[start:stop] + sentinel
        excerpt = LexedLines.from_lines(self.language, excerpt_lines)
        # Only the placeholders may differ. Any other difference shows a changed lexer state.
        if sum(map(ne, expected_code, excerpt.code)) != placeholder_count:
            return False
        excerpt_start = 0
        for start, anchor_line, stop in regions:
            excerpt_stop = excerpt_start + stop - start
            if stop < line_count and not (
                excerpt.line_endings[excerpt_start + anchor_line - start] == ENDS_IN_CODE
                and excerpt.line_endings[excerpt_stop - 1] == ENDS_IN_CODE
            ):
                return False
            code[start:stop] = excerpt.code[excerpt_start:excerpt_stop]
            self.line_endings[start:stop] = excerpt.line_endings[excerpt_start:excerpt_stop]
            excerpt_start = excerpt_stop + 1  # This skips the sentinel.
        return True

    def _iter_regions(self, hunks: Sequence[Hunk]) -> Iterator[_Region]:
        """Yield the regions to lex. Hunks whose regions would touch or overlap share one region.

        A region includes a line of code before its hunks and one after its anchor line, because the
        code around a token can determine how it is lexed.
        """
        line_endings, line_count = self.line_endings, len(self.line_endings)
        start = anchor_line = stop = -1
        for _, _, new_start, added_count in hunks:
            if new_start > stop:
                previous_code_line = max(self.find_previous_code_line(new_start), 0)
                next_start = line_endings.rfind(ENDS_IN_CODE, 0, previous_code_line) + 1
                if next_start > stop:
                    if start >= 0:
                        yield _Region(start, anchor_line, stop)
                    start = next_start
            if stop < line_count and new_start + added_count > anchor_line:
                anchor_line = line_endings.find(ENDS_IN_CODE, new_start + added_count)
                last_line = -1
                if anchor_line >= 0:
                    next_code_line = self.find_next_code_line(anchor_line + 1)
                    last_line = line_endings.find(ENDS_IN_CODE, next_code_line)
                stop = last_line + 1 if last_line >= 0 else line_count
        if start >= 0:
            yield _Region(start, anchor_line, stop)


def splice_line_values(
    old_values: LineValues, hunks: Sequence[Hunk], added_values: LineValues
) -> LineValues:
    """Return a value for each new line, given one for each old line and one for each added line."""
    new_values = old_values[:0]
    old_offset = added_offset = 0
    for old_start, removed_count, _, added_count in hunks:
        new_values += old_values[old_offset:old_start]
        new_values += added_values[added_offset : added_offset + added_count]
        old_offset = old_start + removed_count
        added_offset += added_count
    new_values += old_values[old_offset:]
    return new_values  # type: ignore[no-any-return]
