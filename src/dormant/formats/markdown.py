"""Escape text for Markdown, so that it never becomes markup, a link, a mention or a reference."""

import re

from dormant.common.errors import FETCH_COMMAND_REGEX
from dormant.common.escaping import escape_for_terminal
from dormant.common.patterns import compile_lazily

# Letters of any script with inner hyphens or apostrophes, a number, or an abbreviated commit id.
# A hyphen between a letter and a digit is excluded, since forges link `GH-7` and `ABC-12`.
_PLAIN_WORD = compile_lazily(
    r"[^\W\d_]+(?:[-'\u2019][^\W\d_]+)*|\d[\d,.-]*[%x]?|[0-9a-f]{10}|[\u2013\u2014]?"
)
_OPENING_PUNCTUATION = "(\"'“\u2018…"
_CLOSING_PUNCTUATION = ".,;:?!\"'”\u2019…"


def escape_markdown(text: str) -> str:
    """Return `text` with each token that is not a plain word or a number in a code span.

    A backslash is not sufficient: forges find @mentions and #123 after removing backslashes.
    """
    # A quoted fetch command is one token, and is already a code span.
    return re.sub(
        rf"(?P<command>{FETCH_COMMAND_REGEX}[.,;]?)(?!\S)|\S+",
        lambda token: token["command"] or _escape_token(token[0]),
        escape_for_terminal(text),
    )


def format_code_span(text: str) -> str:
    """Return `text` as one code span, or "" for empty text, which no code span can hold."""
    if not (text := escape_for_terminal(text)):
        return ""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if text.strip(" ") and ("`" in text or text != text.strip()) else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _escape_token(token: str) -> str:
    """Put `token` in a code span, without its surrounding punctuation, unless it is a word."""
    word = token.lstrip(_OPENING_PUNCTUATION)
    opening = token.removesuffix(word)
    # The parenthesis that closes a call, as in `f(x)`, belongs to the word.
    word = word.rstrip(_CLOSING_PUNCTUATION + ("" if "(" in word else ")"))
    closing = token[len(opening) + len(word) :]
    if _PLAIN_WORD.fullmatch(word):
        return token
    # A quote that the word needs for balance, as in `key="value"`, also belongs to it.
    if closing[:1] in ('"', "'") and word.count(closing[0]) % 2:
        word, closing = word + closing[0], closing[1:]
    return opening + format_code_span(word) + closing
