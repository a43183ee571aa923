"""Find the block that contains a line, in indentation-based languages such as Python and YAML."""

from typing import NamedTuple

from dormant.history.lexed_lines import ENDS_IN_CODE, LexedLines

TOP_LEVEL = -1  # The `header_line` of a line that is in no block.


class BlockPosition(NamedTuple):
    """The position of a line in the block structure of its file."""

    header_line: int  # The line that opens the enclosing block, or `TOP_LEVEL`.
    # A header can open several levels: YAML's `- apt:` opens a list item and a mapping value. This
    # is true if the line belongs to the last of them.
    is_in_innermost_level: bool
    is_aligned: bool  # It is false if the line dedents to a column at which no open level begins.


class BlockNesting:
    """The block structure of `text`, which is determined only for the lines that are queried."""

    def __init__(self, text: LexedLines) -> None:
        self._text = text
        self._positions_by_line: dict[int, BlockPosition] = {}

    def get_indent_width(self, line: int) -> int:
        """Return the number of characters before the code of `line`, including a list's dash."""
        content = self._text.lines[line]
        return len(content) - len(content.lstrip(b" \t-"))

    def find_position(self, line: int) -> BlockPosition | None:
        """Return the position of `line`, or None if it only continues a statement or a string."""
        if not (line_columns := self._get_indent_columns(line)):
            return None
        column = line_columns[0]
        follows_deeper_line = False
        sibling_lines: list[int] = []
        position = BlockPosition(TOP_LEVEL, is_in_innermost_level=True, is_aligned=True)
        for earlier_line in range(line - 1, -1, -1):
            if not (earlier_columns := self._get_indent_columns(earlier_line)):
                continue
            if earlier_columns[0] > column:
                follows_deeper_line = follows_deeper_line or not sibling_lines
            elif earlier_columns[0] < column:  # This line is the header of the enclosing block.
                is_in_innermost_level = earlier_columns[-1] < column or len(earlier_columns) == 1
                is_between_levels = column < earlier_columns[-1]
                is_aligned = not is_between_levels and (
                    bool(sibling_lines) or column in earlier_columns or not follows_deeper_line
                )
                position = BlockPosition(earlier_line, is_in_innermost_level, is_aligned)
                break
            elif earlier_line in self._positions_by_line:
                position = self._positions_by_line[earlier_line]._replace(is_aligned=True)
                break
            else:
                sibling_lines.append(earlier_line)
        # Recording the siblings too means that a long block is searched once, not once per line.
        self._positions_by_line |= dict.fromkeys([*sibling_lines, line], position)
        return position

    def _get_indent_columns(self, line: int) -> tuple[int, ...]:
        """Return the column of each level that begins on `line`, or () if no statement does."""
        text = self._text
        get_indent_columns = text.language.style.get_indent_columns
        if not (get_indent_columns and text.code[line]):
            return ()
        if line and text.line_endings[line - 1] != ENDS_IN_CODE:
            return ()
        previous_line = text.find_previous_code_line(line)
        previous_code = text.code[previous_line] if previous_line >= 0 else b""
        return get_indent_columns(text.lines[line], previous_code)
