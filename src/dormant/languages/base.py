"""`Language`, the interface through which the other packages read source code.

A code line is a line in normalized form: it has no comments and no white space outside its
strings, and each string has one canonical spelling. A line without code becomes `b""`.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache

from dormant.common.patterns import compile_lazily
from dormant.languages.lexer import BOM, LexedText, Lexer, interleave_tokens, reduce_comment
from dormant.languages.style import PLAIN_STYLE, WHITESPACE, Style
from dormant.languages.syntax import Grammar
from dormant.languages.units import Unit, add_line_groups

# Finds units without a grammar. Its arguments are the lexed file and the file's code lines.
UnitFinder = Callable[[LexedText, Sequence[bytes]], Iterable[Unit]]

# Each boundary pattern ends at the start of a line that is probably outside all tokens.
_TASK_BOUNDARY = compile_lazily(
    rb"\n\n(?= *+- name:|[-\w#])"
)  # a blank line before a task or a key
_DEFINITION_BOUNDARY = compile_lazily(rb"\n(?= {0,4}def )")  # before a function or a method
_BRACE_BOUNDARY = compile_lazily(
    rb"\n(?:\t| {0,4})\}[);]*\r?\n"
)  # after a function's closing brace
_BOUNDARIES_BY_LANGUAGE = {
    "ansible": _TASK_BOUNDARY,
    "python": _DEFINITION_BOUNDARY,
    "ruby": _DEFINITION_BOUNDARY,
}
_MAX_BLOCK_BYTES = 50_000  # This bounds the memory of the block cache.


class Language:
    """A language's lexer, grammar and formatting rules. With the defaults, it is plain text."""

    def __init__(
        self,
        name: str,
        file_patterns: Sequence[str] = (),
        *,
        lexer: Lexer | None = None,
        grammar: Grammar | None = None,
        style: Style = PLAIN_STYLE,
        unit_finder: UnitFinder | None = None,
        family: str = "",
    ) -> None:
        """Define the language `name`.

        `file_patterns` are extensions with their dot, and whole file names, all in lower case.
        Units come from `grammar`, or from `unit_finder` if there is no grammar or parsing fails.
        `family` names the language that this one is a dialect of, such as "ruby" for Chef.
        """
        self.name = name
        self.file_patterns = tuple(file_patterns)
        self.lexer = lexer or Lexer()
        self.grammar = grammar
        self.style = style
        self.family = family or name
        self._unit_finder = unit_finder

    def __repr__(self) -> str:
        return f"<Language {self.name}>"

    def extract_code_lines(self, text: bytes) -> list[bytes]:
        """Return the code line for each line of `text`. A final line break adds no line."""
        code_lines = self.normalize_lines(self.lexer.tokenize(text))
        if text[-1:] in b"\n":  # This is also true for an empty text.
            code_lines.pop()
        return code_lines

    def normalize_lines(self, lexed: LexedText) -> list[bytes]:
        """Return the code lines of `lexed`, including an empty one after a final line break."""
        return self.normalize_code(lexed).replace(b"\r", b"\n").split(b"\n")

    def normalize_code(self, lexed: LexedText) -> bytes:
        """Return the code lines of `lexed` as one text.

        A line that ends inside a string or a comment ends in CR, and any other line in LF.
        """
        normalize_string = self.normalize_string
        tokens = [
            reduce_comment(token) if is_comment else normalize_string(token)
            for token, is_comment in zip(lexed.tokens, lexed.is_comment, strict=True)
        ]
        segments = [segment.translate(None, WHITESPACE) for segment in lexed.code_segments]
        return interleave_tokens(segments, tokens)

    def normalize_string(self, token: bytes) -> bytes:
        """Return the canonical spelling of the string `token`, with a CR for each line break."""
        return self.style.normalize_string(token)

    def find_caption_lines(self, text: bytes, line_indexes: Collection[int]) -> set[int]:
        """Return those of the 0-based `line_indexes` that only name or describe other code.

        An Ansible task's `name` is an example. `text` must be the whole file.
        """
        return set()

    def find_units(self, text: bytes) -> list[Unit]:
        """Return the units of `text`, sorted by their first line. Units can be nested.

        If no grammar parses `text`, the code outside all other units is divided into line groups.
        """
        lexed = self.lexer.tokenize(text)
        if self.grammar and (outline := self.grammar.parse_outline(lexed)):
            return outline.units
        code_lines = extract_file_code_lines(self, text)
        units = self._unit_finder(lexed, code_lines) if self._unit_finder else ()
        return add_line_groups(units, lexed.mask_tokens().split(b"\n"), code_lines)


@lru_cache(maxsize=2)  # The new text of one change is the old text of the next change.
def extract_file_code_lines(language: Language, text: bytes) -> list[bytes]:
    """Return `language.extract_code_lines(text)` for a whole file, using a cache of its blocks.

    Revisions of one file share most of their functions and tasks. The file is therefore split into
    blocks at those boundaries, and only the blocks that are not in the cache are lexed. The result
    is cached too, so the caller must not modify it.
    """
    # The lexer drops a byte order mark at the start of a text, so none may start a later block.
    if not language.lexer.is_restartable or text.find(BOM, 1) >= 0:
        return language.extract_code_lines(text)
    boundary_pattern = _BOUNDARIES_BY_LANGUAGE.get(language.name, _BRACE_BOUNDARY)
    code_lines: list[bytes] = []
    start = 0
    for boundary in boundary_pattern.finditer(text):
        end = boundary.end()
        if end - start > _MAX_BLOCK_BYTES:
            break
        block_lines = _extract_block_code_lines(language, text[start:end])
        if block_lines is None:
            break
        code_lines += block_lines
        start = end
    return code_lines + language.extract_code_lines(text[start:])


@lru_cache(maxsize=4096)
def _extract_block_code_lines(language: Language, block: bytes) -> list[bytes] | None:
    """Return the code lines of `block`, or None if it ends inside a string or a comment."""
    lexed = language.lexer.tokenize(block)
    if not lexed.code_segments[-1] or block.count(b'"""') % 2:
        return None
    return language.normalize_lines(lexed)[:-1]
