"""Build names for units and passages that contain no value from the source.

Names appear in reports, pull requests and data sets, and a literal or an argument in the source
can be a credential.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from dormant.common.patterns import compile_lazily
from dormant.common.text import truncate_text
from dormant.common.urls import redact_credentials

MAX_NAME_LENGTH = 200  # characters
TOP_LEVEL_CODE = "top-level code"  # The name of lines that have no keyword or identifier.

_MAX_IDENTIFIER_LENGTH = 60
_MAX_INPUT_LENGTH = 2 * MAX_NAME_LENGTH  # This bounds the time that the patterns can take.

# The words that can precede the declared name or the called program in a statement.
_KEYWORDS = (
    "abstract alias async await case class const data declare def default define defn defp elif"
    " else enum export extern final fn for from fun func function if impl import interface"
    " internal let local macro module mut my namespace object open our override package private"
    " protected pub public readonly record return sealed set static struct sub switch template"
    " trait try type typedef union unless use using val var void while with"
    " ADD ARG CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL ONBUILD RUN SHELL STOPSIGNAL"
    " USER VOLUME WORKDIR"
)
_KEYWORD = f"(?:{'|'.join(_KEYWORDS.split())})"
# This matches `name`, `$name`, `apt-get`, `a.b`, `a::b` and `a->b`.
_IDENTIFIER = r"[$@]?[A-Za-z_]\w*+(?:(?:[.-]|::|->)[A-Za-z_]\w*+)*+"
_PROGRAM_DIRECTORY = r"(?:\.{0,2}/(?:[\w.-]++/)*+)?"  # `/usr/bin/` or `./`
_LEADING_PUNCTUATION = r"[\s#(\[{%<-]*+"
# Without a keyword, an identifier counts only before a bracket, a colon, an assignment or another
# word. A word that stands alone, or before a comma or the padding of base64, is data.
_OPERAND_LOOKAHEAD = r"(?=\s*+(?:[({\[]|:(?!//)|[-+?|:]?=\s*+[^\s=])|\s++[^\s,=])"
_STATEMENT_HEAD = compile_lazily(
    rf"{_LEADING_PUNCTUATION}(?:"
    rf"(?P<keywords>(?:{_KEYWORD}\s++)++){_PROGRAM_DIRECTORY}(?P<declared>{_IDENTIFIER})?"
    rf"|{_PROGRAM_DIRECTORY}(?P<leading>{_IDENTIFIER}){_OPERAND_LOOKAHEAD})"
)

# A word that looks like a key or a hash. It has at least 12 characters with three groups of
# digits, or at least 20 characters with three consecutive digits.
_RANDOM_TOKEN = compile_lazily(
    r"(?<![^\W_])(?:(?=[^\W_]{12})(?:[^\W\d_]*+\d++){3}|(?=[^\W_]{20})[^\W_]*?\d{3})[^\W_]*+"
)
_URL = compile_lazily(r"(?P<scheme>\b[a-z]\w{0,15}://)(?:\S*@)?(?P<host>[^\s/?#]*+)(?P<path>\S*+)")
_STRING_LITERAL = r"""(?:"[^"]*+"?|'[^']*+'?)"""
_CREDENTIAL_KEY = r"(?i:pass(?:word|wd|phrase)|secret|token|(?:api|access|private)[-_]?key)"
# In a title, a value follows `key=`, `-p`, `--password` or `password:`. After the plain word
# `password`, only a word with a digit counts as a value. Group 1 is the text before the value.
_TITLE_VALUE = compile_lazily(
    rf"(\w=(?!=)| -p(?=\S)|--[\w-]*{_CREDENTIAL_KEY} |{_CREDENTIAL_KEY}(?:: | (?=[^\s\d]++\d)))"
    rf"(?:{_STRING_LITERAL}|\S++)"
)
# This matches `api_key = "a"` and `"password" => 'a'`. Group 1 is the text before the string.
_CREDENTIAL_LITERAL = compile_lazily(
    rf"""({_CREDENTIAL_KEY}\w{{0,20}}["'\]]{{0,2}}\s*+(?::=|=>|[:=])\s*+){_STRING_LITERAL}"""
)
# The arguments of a call if they contain a string, such as `("url")` in `connect("url").handler`.
_CALL_ARGUMENTS = compile_lazily(r"""(?<=\w)\([^)]*?["'`].*?(?:\)(?=[.\[]|$)|$)""")


def name_statements(masked_lines: Iterable[bytes]) -> str:
    """Return the leading keywords and identifier of the first line that has any.

    `masked_lines` come from `LexedText.mask_tokens`, so that no text of a string can be selected.
    """
    for line in masked_lines:
        head = _STATEMENT_HEAD.match(line[:_MAX_INPUT_LENGTH].decode(errors="replace"))
        if not head:
            continue
        words = (head["keywords"] or "").split()
        identifier = head["declared"] or head["leading"] or ""
        if 0 < len(identifier) <= _MAX_IDENTIFIER_LENGTH and not _RANDOM_TOKEN.search(identifier):
            words.append(identifier)
        if words:
            return " ".join(words)
    return TOP_LEVEL_CODE


@lru_cache(maxsize=1024)  # The revisions of a file repeat most of their titles.
def redact_title(title: str, *, is_command: bool = False) -> str:
    """Return the title of a task or resource, with `…` for each value that it contains.

    With `is_command`, the title is a command line, and only its program is retained.
    """
    words = title[:_MAX_INPUT_LENGTH].split()
    if is_command and len(words) > 1:
        words = [words[0], "…"]
    title = _URL.sub(_redact_url, " ".join(words))
    title = _TITLE_VALUE.sub(r"\1…", title)
    title = _RANDOM_TOKEN.sub("…", title)
    return truncate_text(title, MAX_NAME_LENGTH)


def redact_literals(expression: str) -> str:
    """Return the expression that names a function, with `…` for the values in its strings.

    JavaScript can name a function by a property, as in `connect("url").handlers["key"]`.
    """
    expression = _CALL_ARGUMENTS.sub("(…)", expression)
    return re.sub(_STRING_LITERAL, lambda literal: redact_title(literal[0]), expression)


def redact_source_line(line: str) -> str:
    """Return `line` without any password in a URL, and without strings assigned to credentials."""
    return _CREDENTIAL_LITERAL.sub(r'\1"…"', redact_credentials(line))


def _redact_url(url: re.Match[str]) -> str:
    """Return the scheme and host of a match of `_URL`, with `/…` in place of its path."""
    return url["scheme"] + url["host"] + ("/…" if url["path"] else "")
