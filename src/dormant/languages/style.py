"""Describe what a code formatter can change in each language without changing behaviour.

Two texts that are equal after the normalization of a `Style` differ only in their formatting.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from dormant.common.patterns import compile_lazily
from dormant.languages.lexer import LINE_FEED

WHITESPACE = b" \t\f\v"  # Line breaks are not included.
# Every character that the rules in this module can add or remove, in lower case.
FORMATTING_CHARACTERS = b',;()|\\"u-'

# Takes a source line and the code above it, and returns the columns at which the line opens or
# continues blocks, outermost first. The result is empty if the line only continues a statement.
IndentColumnsFunction = Callable[[bytes, bytes], tuple[int, ...]]

_SINGLE_QUOTE, _BACKSLASH = ord("'"), ord("\\")
_MAX_STRING_MARGIN = 200  # bytes of indentation

# The indentation of a line in a multi-line string, unless the line starts with a quote.
_STRING_INDENT = compile_lazily(rb"\n([ \t]*+)[^\s\"'`]")
_WHITESPACE_ONLY_LINE = compile_lazily(rb"\n[ \t]++(?![^\n])")
_WHITESPACE_AFTER_TEXT = compile_lazily(rb"[ \t](?<=\S.)[ \t]*+")
# Group 1 is a quote without its backslash, and group 2 is any other escape with its backslash.
_ESCAPE_SEQUENCE = compile_lazily(rb"""\\(["'])|(\\.)""")
# A Python line that continues an expression. It starts with an operator, a closing bracket or a
# string, or with an `if`, `for` or `else` that has no colon.
_PYTHON_CONTINUATION = compile_lazily(
    rb"""\s*+(?:[-)\]}.+*/%|&<>=,"']|(?:and|or|not|in|is)\b|(?:if|for|else)\b[^:]*+$)"""
)
# The start of a YAML line such as `  - name: a`. Every part can be empty.
_YAML_LINE_START = compile_lazily(
    rb"(?P<indent> *+)(?P<dashes>(?:-(?: ++|\r?$))*+)(?P<key>[^\s:][^:]*+:(?:\s|$))?"
)


class FormattingRule(NamedTuple):
    """A substitution on code lines, which have no white space. It must keep the line count."""

    pattern: bytes
    replacement: bytes | Callable[[re.Match[bytes]], bytes]


class Style(Struct, frozen=True):
    """The variations in formatting that do not change the meaning of a language's code."""

    # Single and double quotes make the same string unless it contains one of these characters.
    # The value is None if the two kinds of quotes are never interchangeable.
    quote_sensitive_characters: bytes | None = None
    # These reduce all the ways to format a statement to one.
    rules: tuple[FormattingRule, ...] = ()
    # A line can gain or lose these characters only because the lines around it changed.
    separator_characters: bytes = b",;"
    preserves_spaces_in_strings: bool = True
    # This is set only for a language in which indentation defines the blocks.
    get_indent_columns: IndentColumnsFunction | None = None

    def normalize_string(self, token: bytes) -> bytes:
        """Return the canonical spelling of the string `token`, with a CR for each line break."""
        sensitive_characters = self.quote_sensitive_characters
        if sensitive_characters is not None and (token[0] == _SINGLE_QUOTE or _BACKSLASH in token):
            token = _convert_to_double_quotes(token, sensitive_characters)
        if LINE_FEED not in token:
            return token if self.preserves_spaces_in_strings else token.translate(None, WHITESPACE)
        # A multi-line string is indented together with the code around it, so only the indentation
        # of its lines relative to each other is significant.
        margin = min(map(len, _STRING_INDENT.findall(token)), default=len(token))
        token = _WHITESPACE_ONLY_LINE.sub(b"\n", token)
        token = re.sub(rb"\n[ \t]{0,%d}" % min(margin, _MAX_STRING_MARGIN), b"\n", token)
        if not self.preserves_spaces_in_strings:
            token = _WHITESPACE_AFTER_TEXT.sub(b"", token)
        return token.replace(b"\n", b"\r")

    def normalize_formatting(self, code: bytes) -> bytes:
        """Return `code`, which consists of code lines, after applying each of `rules` in order."""
        for pattern, replacement in self.rules:
            code = re.sub(pattern, replacement, code, flags=re.MULTILINE)
        return code


def _convert_to_double_quotes(token: bytes, sensitive_characters: bytes) -> bytes:
    """Return `token` in double quotes and without escaped quotes, if that keeps its meaning."""
    quote_length = 3 if token.startswith((b"'''", b'"""')) else 1
    if token[0] not in b"\"'" or len(token) < 2 * quote_length or token[-1] != token[0]:
        return token
    content = token[quote_length:-quote_length]
    if sensitive_characters and content.translate(None, sensitive_characters) != content:
        return token
    if _BACKSLASH in content:
        content = _ESCAPE_SEQUENCE.sub(_get_matched_group, content)
    quotes = b'"' * quote_length
    return quotes + content + quotes


def _get_matched_group(match: re.Match[bytes]) -> bytes:
    return match[match.lastindex] if match.lastindex else b""


def _get_text_columns(line: bytes, _previous_code: bytes) -> tuple[int, ...]:
    """Return the width of the indentation of `line`, with tabs expanded."""
    indentation = line[: len(line) - len(line.lstrip())]
    return (len(indentation.expandtabs()),)


def _get_python_columns(line: bytes, previous_code: bytes) -> tuple[int, ...]:
    """Return the width of the indentation, or no column if `line` continues a statement."""
    follows_operator = previous_code and previous_code[-1] in b",([{\\+-*/%|&="
    if follows_operator or _PYTHON_CONTINUATION.match(line):
        return ()
    return _get_text_columns(line, previous_code)


def _get_yaml_columns(line: bytes, _previous_code: bytes) -> tuple[int, ...]:
    """Return the columns of the list dash and of the key of `line`, in half characters.

    A list can start in the same column as its key, so a dash counts as half a character deeper.
    """
    match = _YAML_LINE_START.match(line)
    assert match
    dash_column = (2 * match.end("indent") + 1,) if match["dashes"] else ()
    return (*dash_column, 2 * match.end("dashes")) if match["key"] else dash_column


def _build_balanced_pattern(max_depth: int) -> bytes:
    """Return the pattern of code up to the first closing parenthesis that it did not open."""
    parenthesized = rb"|\(%s\)" % _build_balanced_pattern(max_depth - 1) if max_depth else b""
    return rb"""(?:[^()"]++|"(?:[^"\\\n]|\\.)*+"%s)*+""" % parenthesized


_BALANCED_CODE = _build_balanced_pattern(max_depth=4)

# Remove a comma before a closing bracket on a later line.
_TRAILING_COMMA_RULE = FormattingRule(rb",(?=\n+[)\]}])", b"")
# Remove a backslash that continues the statement on the next line.
_LINE_CONTINUATION_RULE = FormattingRule(rb"\\$", b"")
# 0XFF becomes 0xff, and 1E5 becomes 1e5.
_NUMBER_CASE_RULE = FormattingRule(
    rb"(?<![\w.])(?:0[xX][\da-fA-F]+|\d[\d.]*E[-+]?\d+)\b", lambda match: match[0].lower()
)

_ONE_ELEMENT_TUPLE = rb"(?:(?<![\w)\]])|return)\(\n+[^\n,]++,(?=\n+\))"
_PYTHON_RULES = (
    _NUMBER_CASE_RULE,
    _LINE_CONTINUATION_RULE,
    # u"a" becomes "a".
    FormattingRule(rb'(?<!\w)[uU](?=")', b""),
    # Remove trailing commas, except the one that makes a tuple of one element.
    FormattingRule(rb"(%s)|%s" % (_ONE_ELEMENT_TUPLE, _TRAILING_COMMA_RULE.pattern), rb"\1"),
    # Remove the parentheses around a statement's whole expression, as in `return (a)` or `a = (b)`.
    FormattingRule(
        rb"(^(?:return|yield|assert|del|if|elif|while|for[\w,]+in|from[\w.]+import)|(?<![=!<>])=)"
        rb"\((%s)\)(?=:?$|,\n*f?\")" % _BALANCED_CODE,
        rb"\1\2",
    ),
)
_JAVASCRIPT_RULES = (
    _NUMBER_CASE_RULE,
    # A line break after `return` ends the statement, so it is marked as a significant difference.
    FormattingRule(rb"^return$(?=\n+[^\n}])", b"return nothing"),
    _TRAILING_COMMA_RULE,
    # `(a) =>` becomes `a =>`.
    FormattingRule(rb"\((\w+)\)=>", rb"\1=>"),
    # `{"a": 1}` becomes `{a: 1}`.
    FormattingRule(rb'(^|[{,])"([A-Za-z_]\w*)":', rb"\1\2:"),
    # The union type in `type A = | B | C` loses its leading bar.
    FormattingRule(rb"([=:]\n*)\|", rb"\1"),
    # Remove the parentheses around a whole expression, unless it is an object literal.
    FormattingRule(
        rb"(^return|(?<![=!<>])=|=>)\((?!\n*\{)(%s)\)(?=;?$)" % _BALANCED_CODE, rb"\1\2"
    ),
    # Remove a final semicolon, unless it is the empty body of an `if` or a loop, or the next line
    # starts with a bracket or a backtick and would then continue the statement.
    FormattingRule(rb"(^(?:if|for|while)\(.*\);$)|;(?=\n+[^(\[`\n]|\n*\Z)", rb"\1"),
)

PLAIN_STYLE = Style()
TEXT_STYLE = Style(get_indent_columns=_get_text_columns)
TRAILING_COMMA_STYLE = Style(rules=(_TRAILING_COMMA_RULE,))
LUA_STYLE = Style(quote_sensitive_characters=b"", rules=(_TRAILING_COMMA_RULE,))
# For languages such as Ruby and PHP, in which only double quotes interpolate variables.
INTERPOLATING_STYLE = Style(quote_sensitive_characters=b"\\$#@", rules=(_TRAILING_COMMA_RULE,))
SHELL_STYLE = Style(quote_sensitive_characters=b"\\$`!", rules=(_LINE_CONTINUATION_RULE,))
TEMPLATE_STYLE = Style(preserves_spaces_in_strings=False, get_indent_columns=_get_text_columns)
JAVASCRIPT_STYLE = Style(quote_sensitive_characters=b"", rules=_JAVASCRIPT_RULES)
PYTHON_STYLE = Style(
    quote_sensitive_characters=b"", rules=_PYTHON_RULES, get_indent_columns=_get_python_columns
)
YAML_STYLE = Style(
    quote_sensitive_characters=b"\\",
    rules=(_TRAILING_COMMA_RULE,),
    separator_characters=b",-",  # The dash of a list item moves to whichever key comes first.
    preserves_spaces_in_strings=False,  # "{{x}}" and "{{ x }}" are equivalent.
    get_indent_columns=_get_yaml_columns,
)
