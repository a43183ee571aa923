"""Python, and the code cells of Jupyter notebooks."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from dormant.common.patterns import compile_lazily
from dormant.languages import token_patterns as tokens
from dormant.languages.base import Language
from dormant.languages.lexer import LINE_FEED, LexedText, Lexer
from dormant.languages.style import PYTHON_STYLE, TRAILING_COMMA_STYLE
from dormant.languages.syntax import Grammar
from dormant.languages.units import iter_matches_with_lines

# The text before a string that documents an Ansible module, such as `EXAMPLES = `.
_DOCUMENTATION_ASSIGNMENT = compile_lazily(
    rb"(?P<indent>[ \t]*+)(?:\w*DOCUMENTATION|EXAMPLES|RETURNS?|__doc__) *+\+?= *+"
)
_CONTINUATION_CHARACTERS = (b"(", b"[", b"{", b",", b"=", b"+", b"%", b"\\")

# A JSON string, with its colon if it is a key, or a bracket.
_JSON_TOKEN = rb'(?P<string>"(?:[^"\\\n]++|\\.)*+"?)(?P<colon>\s*+:)?|[\[\]{}]'
_NOTEBOOK_DEPTH = 1
_CELL_DEPTH = 3  # The open brackets are the notebook's, those of its cell list, and the cell's.
# The white space before a cell magic that runs its cell in another language, such as `%%bash`.
# The listed magics run Python, and so does one that writes the cell to a .py file.
_FOREIGN_CELL_START = compile_lazily(
    rb"\s*+(?=%%(?!(?:time|timeit|capture|prun|debug|memit|px|ipytest|cython|pypy|python[23]?)\b"
    rb"|(?:write)?file\b[^\n]*\.py\b))"
)
# This matches `%magic`, `!command`, `name = !command` and `name?`. Group 1 is the indentation.
_IPYTHON_LINE = rb"(?m)^([ \t]*+)(?:(?:[\w, ]++= *+)?(?:%{1,2}[A-Za-z]|!(?!=)).*+|[\w.]++\?{1,2}$)"
_LINE_BREAK_WITH_COMMENT = r"(?:^|\s)#.*\n|\n"


class PythonLexer(Lexer):
    """A lexer that classifies docstrings as comments.

    A docstring is a triple-quoted string that is a statement by itself, or that is assigned to one
    of the names under which an Ansible module keeps its documentation.
    """

    def __init__(self) -> None:
        strings = (
            tokens.TRIPLE_DOUBLE_QUOTED_STRING,
            tokens.TRIPLE_SINGLE_QUOTED_STRING,
            tokens.DOUBLE_QUOTED_STRING,
            tokens.SINGLE_QUOTED_STRING,
        )
        super().__init__(strings, comments=(tokens.HASH_COMMENT,))

    def _split_text(self, text: bytes) -> LexedText:
        lexed = super()._split_text(text)
        segments = lexed.code_segments
        for index, token in enumerate(lexed.tokens):
            if not token.startswith((b'"""', b"'''")):
                continue
            # A prefix such as `r` or `EXAMPLES = ` is part of the docstring.
            preceding_code = segments[index].rstrip(b"rRuU")
            line_start = preceding_code.rfind(LINE_FEED) + 1
            if b"=" in preceding_code[line_start:] and (
                assignment := _DOCUMENTATION_ASSIGNMENT.fullmatch(preceding_code, line_start)
            ):
                preceding_code = preceding_code[: assignment.end("indent")]
            before_indent = preceding_code.rstrip(b" \t")
            starts_line = before_indent.endswith(b"\n") or (index == 0 and not before_indent)
            ends_line = segments[index + 1].lstrip(b" \t")[:1] in b"\n"
            if starts_line and ends_line and not _is_in_expression(lexed, index, before_indent):
                lexed.tokens[index] = segments[index][len(preceding_code) :] + token
                lexed.is_comment[index] = True
                segments[index] = preceding_code
        return lexed


def _is_in_expression(lexed: LexedText, token_index: int, preceding_code: bytes) -> bool:
    """Return whether the code before a token, skipping at most one comment, is incomplete."""
    preceding_code = preceding_code.rstrip()
    if not preceding_code and token_index > 0 and lexed.is_comment[token_index - 1]:
        preceding_code = lexed.code_segments[token_index - 1].rstrip()
    return preceding_code.endswith(_CONTINUATION_CHARACTERS)


class NotebookLexer(PythonLexer):
    """Lexes each code cell separately, at the line numbers that it has in the JSON file.

    A cell in another language is one string token. Every other line of the file is empty.
    """

    is_restartable = False  # A line alone does not show whether it is code, prose or output.

    def _split_text(self, text: bytes) -> LexedText:
        # The last segment of one cell and the first segment of the next are parts of one segment.
        segment_parts: list[list[bytes]] = [[]]
        all_tokens: list[bytes] = []
        is_comment: list[bool] = []
        for source in _iter_cell_sources(text):
            if cell_start := _FOREIGN_CELL_START.match(source):
                cell = LexedText([cell_start[0], b""], [source[cell_start.end() :]], [False])
            else:
                cell = super()._split_text(source)
            segment_parts[-1].append(cell.code_segments[0])
            segment_parts += ([segment] for segment in cell.code_segments[1:])
            all_tokens += cell.tokens
            is_comment += cell.is_comment
        return LexedText([b"".join(parts) for parts in segment_parts], all_tokens, is_comment)


def _remove_ipython_syntax(lexed: LexedText) -> bytes:
    """Return a notebook's code as valid Python, with every line number unchanged."""
    return re.sub(_IPYTHON_LINE, rb"\1pass", lexed.blank_tokens(b"%%"))


def _iter_cell_sources(text: bytes) -> Iterator[bytes]:
    """Yield each code cell's source, and then the remainder of the file as empty lines.

    When they are concatenated, each line of source has its line number in the JSON file.
    """
    current_line = 1
    for cell in _iter_code_cells(text):
        parts: list[bytes] = []
        for line_number, json_string in cell:
            parts += b"\n" * (line_number - current_line), _decode_source_line(json_string)
            current_line = line_number
        yield b"".join(parts)
    yield b"\n" * (text.count(b"\n") + 1 - current_line)


def _iter_code_cells(text: bytes) -> Iterator[list[tuple[int, bytes]]]:
    """Yield the source of each code cell as JSON strings, each with its 1-based line number.

    The JSON is scanned instead of parsed, because a parser does not report line numbers.
    """
    depth = 0
    notebook_key = cell_key = cell_type = b""
    source_strings: list[tuple[int, bytes]] = []
    for token, line_number in iter_matches_with_lines(_JSON_TOKEN, text):
        json_string = token["string"]
        if not json_string:
            depth += 1 if token[0] in b"[{" else -1
            if depth < _CELL_DEPTH:
                if notebook_key == b'"cells"' and cell_type == b'"code"':
                    yield source_strings
                source_strings, cell_type = [], b""
        elif token["colon"]:
            if depth == _NOTEBOOK_DEPTH:
                notebook_key = json_string
            elif depth == _CELL_DEPTH:
                cell_key = json_string
        elif cell_key == b'"source"':
            source_strings.append((line_number, json_string))
        elif cell_key == b'"cell_type"':
            cell_type = json_string


def _decode_source_line(json_string: bytes) -> bytes:
    """Return the content of `json_string` as one line, which is empty if the string is invalid."""
    with suppress(ValueError):
        source: str = json.loads(json_string, strict=False).replace("\r", "").removesuffix("\n")
        # Some programs write a whole cell as one string, so its lines are joined with semicolons.
        return re.sub(_LINE_BREAK_WITH_COMMENT, ";", source).encode(errors="replace")
    return b""


PYTHON = Language(
    "python",
    [".py", ".pyx"],
    lexer=PythonLexer(),
    grammar=Grammar("python", query_names=("python",)),
    style=PYTHON_STYLE,
)

NOTEBOOK = Language(
    "notebook",
    [".ipynb"],
    lexer=NotebookLexer(),
    grammar=Grammar("python", query_names=("python",), preprocess=_remove_ipython_syntax),
    style=TRAILING_COMMA_STYLE,
)
