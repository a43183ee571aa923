"""Patterns for the forms of strings and comments that several languages share.

All of them follow the two rules in `dormant.languages.lexer`. To start with a literal byte, a
pattern matches its opening delimiter first, and then checks the context with a lookbehind that
includes the delimiter. For example, `"(?<=R")` matches a quote that follows an `R`.
"""

import re

from dormant.languages.lexer import CommentSyntax, Lexer


def build_string_pattern(
    quote: bytes, *, is_multiline: bool = False, not_after: bytes = b""
) -> bytes:
    """Return the pattern of a string between two `quote` characters, with backslash escapes.

    `not_after` is a character class of the bytes that cannot precede the opening quote.
    """
    lookbehind = b"(?<!%s%s)" % (not_after, quote) if not_after else b""
    unescaped_text = rb"[^%s\\%s]*+" % (quote, b"" if is_multiline else rb"\n")
    body = rb"%s(?:\\.%s)*+" % (unescaped_text, unescaped_text)
    return quote + lookbehind + body + quote + b"?"


def build_triple_quoted_pattern(quote: bytes) -> bytes:
    """Return the pattern of a string between three `quote` characters, with backslash escapes."""
    return rb"QQQ[^Q\\]*+(?:(?:\\.|Q(?!QQ))[^Q\\]*+)*+(?:QQQ)?".replace(b"Q", quote)


def build_heredoc_pattern(opener_pattern: bytes) -> bytes:
    """Return the pattern of a here-document such as `<<EOF`, up to the line with its closing tag.

    A lower-case tag, except one such as `eof`, must be quoted. Otherwise it could be the right
    operand of a shift operator.
    """
    tag = rb"""(?:['"\\]|(?=[A-Z_]|eo[a-z]\b))(?P<tag>\w++)"""
    body_lines = rb"(?:\n(?![ \t]*+(?P=tag)\b)[^\n]*+)*+"
    return opener_pattern + tag + rb"[^\n]*+" + body_lines


def build_pattern_until(closer: bytes) -> bytes:
    """Return a pattern that matches up to and including `closer`, or to the end of the text."""
    first_byte, other_bytes = re.escape(closer[:1]), re.escape(closer[1:])
    ordinary_text = rb"[^%s]*+" % first_byte
    partial_closer = rb"%s(?!%s)" % (first_byte, other_bytes)
    body = rb"%s(?:%s%s)*+" % (ordinary_text, partial_closer, ordinary_text)
    return body + rb"(?:%s%s)?" % (first_byte, other_bytes)


def _build_nested_comment_body(max_depth: int) -> bytes:
    """Return the pattern of what follows `/*`, with comments nested up to `max_depth` levels."""
    inner_comment = rb"|/\*%s" % _build_nested_comment_body(max_depth - 1) if max_depth else b""
    return rb"(?:[^/*]++%s|/|\*(?!/))*+(?:\*/)?" % inner_comment


DOUBLE_QUOTED_STRING = build_string_pattern(b'"')
SINGLE_QUOTED_STRING = build_string_pattern(b"'")
MULTILINE_DOUBLE_QUOTED_STRING = build_string_pattern(b'"', is_multiline=True)
MULTILINE_SINGLE_QUOTED_STRING = build_string_pattern(b"'", is_multiline=True)
TRIPLE_DOUBLE_QUOTED_STRING = build_triple_quoted_pattern(b'"')
TRIPLE_SINGLE_QUOTED_STRING = build_triple_quoted_pattern(b"'")
# This matches 'a', 'é' or '\u{1F600}'. Its length is bounded, so that the apostrophe of a Rust
# lifetime or of a C++ digit separator does not open a token.
CHARACTER_LITERAL = rb"'(?:[^'\\\n]|[\x80-\xff]{2,4}|\\[^\n][^'\n]{0,8})'"
# This matches /a[/]b/. A slash opens a regular expression only where an operand can start.
REGEX_LITERAL = (
    rb"/(?:(?<=[(,=:\[!&|?~]/)"  # directly after an operator or a bracket
    rb"|(?<=[\s(,=:\[!&|?~]\s/)(?![ >])"  # after one and a space, or after indentation
    rb"|(?<=return /)|(?<=when /)|(?<==> /))"
    rb"(?:[^/\\\n\[]++|\\[^\n]|\[(?:[^\]\\\n]++|\\[^\n])*+\]?)++/?"  # text, escapes and classes
)

SLASH_COMMENT = CommentSyntax(b"//")
BLOCK_COMMENT = CommentSyntax(b"/*", build_pattern_until(b"*/"))
NESTED_BLOCK_COMMENT = CommentSyntax(b"/*", _build_nested_comment_body(max_depth=4))
HASH_COMMENT = CommentSyntax(b"#")
# This `#` must start a line or follow white space, so `$#array` and `page#anchor` are code.
SPACED_HASH_COMMENT = CommentSyntax(b"#", rb"(?<!\S#)[^\n]*+")
HTML_COMMENT = CommentSyntax(b"<!--", build_pattern_until(b"-->"))


def create_c_style_lexer(
    *strings: bytes,
    has_nested_comments: bool = False,
    extra_comments: tuple[CommentSyntax, ...] = (),
) -> Lexer:
    """Return a lexer for the patterns in `strings`, with `//` and `/* */` comments."""
    block_comment = NESTED_BLOCK_COMMENT if has_nested_comments else BLOCK_COMMENT
    return Lexer(strings, (SLASH_COMMENT, block_comment, *extra_comments))
