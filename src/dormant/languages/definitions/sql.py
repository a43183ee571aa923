"""SQL in any dialect, including the Jinja macros of dbt."""

from collections.abc import Iterator, Sequence

from dormant.languages.base import Language
from dormant.languages.definitions.templates import JINJA_COMMENT, find_jinja_blocks
from dormant.languages.lexer import CommentSyntax, LexedText, Lexer
from dormant.languages.token_patterns import BLOCK_COMMENT, DOUBLE_QUOTED_STRING
from dormant.languages.units import Unit, format_short_title, iter_matches_with_lines, iter_sections

# Dialects differ on whether a backslash escapes a quote. Here, `\'` ends the string if white space
# or one of `,);|` follows it, as in `'C:\', `, and is an escape otherwise, as in `'it\'s'`.
_STRING = rb"'(?:[^'\\]++|''|\\(?:\\|'(?![\s,);|]))?)*+'?"
_MYSQL_COMMENT = CommentSyntax(b"# ", rb"(?<![^\n]# )[^\n]*+")  # It must start its line.

# This matches `CREATE OR REPLACE VIEW sales.totals` and `CREATE UNIQUE INDEX IF NOT EXISTS a`.
_DEFINITION = (
    rb"(?im)^(?:create|alter)\s++"
    rb"(?:(?:or\s++\w++|unique|temp\w*+|materialized|definer\s*+=\s*+\S++)\s++)*+"
    rb"(?P<kind>\w++)\s++"
    rb"(?:(?:concurrently|if\s++(?:not\s++)?exists|on)\s++)*+"
    rb'(?P<name>[\w."`\[\]]++)'
)
# Any parenthesis. The group `name` is set if it opens a named subquery: `totals (a) AS (SELECT`.
_PARENTHESIS = (
    rb"(?i)\b(?P<name>\w++)(?:\s*+\([\w\s,]*+\))?\s++as\s*+(?:(?:not\s++)?materialized\s*+)?"
    rb"\((?=\s*+(?:select|with|\{))"
    rb"|\(|(?P<closing>\))"
)


def _find_sql_units(lexed: LexedText, code_lines: Sequence[bytes]) -> Iterator[Unit]:
    """Yield the macros, the `CREATE` and `ALTER` statements, and the named subqueries."""
    yield from find_jinja_blocks(lexed, code_lines)
    masked_text, text = lexed.mask_tokens(), lexed.to_bytes()
    for definition, start, end in iter_sections(_DEFINITION, masked_text, code_lines):
        # A quoted name is masked like a string, so it is read from the original text.
        name = text[definition.start("name") : definition.end("name")].translate(None, b'"`[]')
        yield Unit(format_short_title(name), definition["kind"].decode().lower(), start, end)
    yield from _find_named_subqueries(masked_text)


def _find_named_subqueries(masked_text: bytes) -> Iterator[Unit]:
    """Yield each common table expression, from its name to its closing parenthesis."""
    open_parentheses: list[tuple[bytes | None, int]] = []  # Each has an optional name and a line.
    for parenthesis, line_number in iter_matches_with_lines(_PARENTHESIS, masked_text):
        if not parenthesis["closing"]:
            open_parentheses.append((parenthesis["name"], line_number))
        elif open_parentheses:
            name, start = open_parentheses.pop()
            if name:
                yield Unit(name.decode(), "query", start, line_number)


SQL = Language(
    "sql",
    [".sql", ".psql", ".pgsql", ".ddl"],
    lexer=Lexer(
        strings=(_STRING, DOUBLE_QUOTED_STRING),
        comments=(CommentSyntax(b"--"), _MYSQL_COMMENT, BLOCK_COMMENT, JINJA_COMMENT),
    ),
    unit_finder=_find_sql_units,
)
