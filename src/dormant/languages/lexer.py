"""Separate strings and comments from the code around them, in one pass of one regular expression.

A token is a string literal or a comment. A `Lexer` joins the patterns of a language's tokens into
one alternation. Every pattern must follow two rules, which keep the pass fast and linear:

1. It starts with a literal byte, so that the regex engine can skip to the next candidate.
2. Once its opening delimiter has matched, it cannot fail. An unterminated token extends to the end
   of its line or of the text.

This is the most frequently executed code of the product, so its loops avoid function calls.
"""

import re
from functools import cached_property
from typing import NamedTuple

BOM = b"\xef\xbb\xbf"  # The UTF-8 byte order mark.
LINE_FEED = ord("\n")  # Searching bytes for an integer is faster than searching for b"\n".

# These tables for `bytes.translate` replace every byte except the line feed.
_QUOTE_TABLE = bytes(byte if byte == LINE_FEED else ord('"') for byte in range(256))
_SPACE_TABLE = _QUOTE_TABLE.replace(b'"', b" ")

_TEMPLATE_COMMENT_OPENERS = (b"{{", b"{#", b"<%")
_TRIMMING_OPENERS = (b"{{-", b"{#-", b"{#+")
_TRIMMING_CLOSERS = (b"-}}", b"-#}", b"+#}", b"-%>")


class LexedText(NamedTuple):
    """A text without carriage returns or a byte order mark, split into code and tokens.

    `tokens[i]` lies between `code_segments[i]` and `code_segments[i + 1]`, so there is one more
    segment than there are tokens. The masking methods preserve every offset and line number.
    """

    code_segments: list[bytes]
    tokens: list[bytes]  # The strings and comments, including their delimiters.
    is_comment: list[bool]  # One value for each token.

    def to_bytes(self) -> bytes:
        """Return the text with all of its tokens unchanged."""
        return interleave_tokens(self.code_segments, self.tokens)

    def mask_tokens(self) -> bytes:
        """Return the text with each string filled with quotes, and each comment with spaces."""
        masked_tokens = [
            token.translate(_SPACE_TABLE if is_comment else _QUOTE_TABLE)
            for token, is_comment in zip(self.tokens, self.is_comment, strict=True)
        ]
        return interleave_tokens(self.code_segments, masked_tokens)

    def blank_tokens(self, opener: bytes) -> bytes:
        """Return the text with spaces in place of each token that starts with `opener`."""
        tokens = [blank_text(token) if token.startswith(opener) else token for token in self.tokens]
        return interleave_tokens(self.code_segments, tokens)

    def blank_comments(self) -> bytes:
        """Return the text with spaces in place of each comment."""
        tokens = [
            blank_text(token) if is_comment else token
            for token, is_comment in zip(self.tokens, self.is_comment, strict=True)
        ]
        return interleave_tokens(self.code_segments, tokens)


class CommentSyntax(NamedTuple):
    """One form of comment. By default, it extends from `opener` to the end of the line."""

    opener: bytes  # Literal text, and not a pattern.
    body_pattern: bytes = rb"[^\n]*+"  # It matches all that follows `opener`.


class Lexer:
    """Splits the source text of one language into code, strings and comments."""

    # Whether lexing can start at any line that does not begin inside a string or a comment.
    is_restartable = True

    def __init__(
        self, strings: tuple[bytes, ...] = (), comments: tuple[CommentSyntax, ...] = ()
    ) -> None:
        """Store the patterns of the `strings`, and the syntax of the `comments`.

        At each offset, the comments are tried first and then the strings, each in the given order.
        A token counts as a comment if it starts with the opener of one of `comments`.
        """
        self._string_patterns = strings
        self._comments = comments
        self._comment_openers = tuple(comment.opener for comment in comments)

    def tokenize(self, text: bytes) -> LexedText:
        """Return `text` split into code and tokens, without its byte order mark and any CR."""
        return self._split_text(text.removeprefix(BOM).replace(b"\r", b""))

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        """The alternation of all tokens. It is compiled only if the language is used."""
        comment_patterns = [
            re.escape(comment.opener) + comment.body_pattern for comment in self._comments
        ]
        alternation = b"|".join([*comment_patterns, *self._string_patterns])
        return re.compile(b"(%s)" % alternation, re.DOTALL)

    def _split_text(self, text: bytes) -> LexedText:
        """Split `text`, which has no byte order mark or CR. Subclasses can extend this step."""
        if not self._string_patterns and not self._comments:
            return LexedText([text], [], [])
        # After each code segment, `split` returns every group. The first one is the whole token.
        parts = self._pattern.split(text)
        step = self._pattern.groups + 1
        tokens, openers = parts[1::step], self._comment_openers
        return LexedText(parts[::step], tokens, [token.startswith(openers) for token in tokens])


def blank_text(text: bytes | bytearray) -> bytes:
    """Return `text` with a space in place of every byte except the line feeds."""
    return bytes(text.translate(_SPACE_TABLE))


def reduce_comment(token: bytes) -> bytes:
    """Return what counts as code in the comment `token`, with a CR for each of its line breaks.

    Only the trim markers of a Go, Jinja or ERB template comment count as code, because they remove
    the white space around the comment from the output.
    """
    line_breaks = b"\r" * token.count(LINE_FEED)
    if not token.startswith(_TEMPLATE_COMMENT_OPENERS):
        return line_breaks
    opener = token[:3] if token.startswith(_TRIMMING_OPENERS) else b""
    closer = token[-3:] if token.endswith(_TRIMMING_CLOSERS) else b""
    return opener + line_breaks + closer


def interleave_tokens(code_segments: list[bytes], tokens: list[bytes]) -> bytes:
    """Return `code_segments` joined, with one of `tokens` between each two of them."""
    parts = [b""] * (len(code_segments) + len(tokens))
    parts[::2], parts[1::2] = code_segments, tokens
    return b"".join(parts)
