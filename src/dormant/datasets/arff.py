"""Parse and format Weka's ARFF files, with dense or sparse rows."""

import re
from collections.abc import Iterator

import polars as pl

from dormant.common.errors import DormantError

_QUOTED_STRING = r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*\""""
_ATTRIBUTE_PATTERN = re.compile(
    rf"@attribute\s+(?P<name>{_QUOTED_STRING}|[^\s{{]+)\s*(?P<type>.*)", re.IGNORECASE
)
# A token is a quoted string, a comment, a brace or an unquoted value. Commas are skipped.
_TOKEN_PATTERN = re.compile(rf"{_QUOTED_STRING}|%.*|[{{}}]|[^\s,{{}}%]+")
_ESCAPE_SEQUENCES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_CONTROL_CHARACTERS_BY_LETTER = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_TYPE = "date \"yyyy-MM-dd'T'HH:mm:ssXXX\""

Row = list[str | None]  # One unquoted value per attribute, or None for a missing value.


def format_header(table: pl.DataFrame, comment: str) -> str:
    """Return the lines up to and including `@data` for `table`, with `comment` as the first."""
    attribute_lines = [
        f"@attribute {_format_name(name)} {_format_type(dtype)}"
        for name, dtype in table.schema.items()
    ]
    return "\n".join([f"% {comment}", "@relation dormant", "", *attribute_lines, "", "@data", ""])


def quote_strings(column: pl.Series) -> pl.Series:
    """Return each string of `column` in single quotes, with its special characters escaped."""
    escaped_column = column.str.replace_many(
        list(_ESCAPE_SEQUENCES), list(_ESCAPE_SEQUENCES.values())
    )
    return "'" + escaped_column + "'"


def parse_document(text: str, source: str) -> tuple[list[str], Iterator[Row]]:
    """Return the attribute names of the ARFF `text`, and an iterator that parses its rows.

    `source` names the file in error messages.
    """
    numbered_lines = enumerate(map(str.strip, re.split(r"\r\n|\r|\n", text)), 1)
    attribute_names, sparse_defaults = [], []
    for _, line in numbered_lines:
        if attribute_match := _ATTRIBUTE_PATTERN.match(line):
            attribute_names.append(_unquote_token(attribute_match["name"]))
            # A value that a sparse row omits is 0, or the first value of a nominal attribute.
            type_tokens = _TOKEN_PATTERN.findall(attribute_match["type"])
            is_nominal = len(type_tokens) > 1 and type_tokens[0] == "{"
            sparse_defaults.append(type_tokens[1] if is_nominal else "0")
        elif attribute_names and line.lower().startswith("@data"):
            return attribute_names, _parse_rows(numbered_lines, sparse_defaults, source)
    raise DormantError(
        f"{source} is not ARFF: it must have @attribute lines followed by a @data line.",
        code="bad-file",
        about=source,
    )


def _parse_rows(
    numbered_lines: Iterator[tuple[int, str]], sparse_defaults: list[str], source: str
) -> Iterator[Row]:
    """Yield the rows of the data section. `sparse_defaults` has one token per attribute."""
    for line_number, line in numbered_lines:
        tokens = [token for token in _TOKEN_PATTERN.findall(line) if token[0] != "%"]
        if not tokens:
            continue
        if tokens[0] == "{":
            tokens = _expand_sparse_row(tokens, sparse_defaults)
        if len(tokens) != len(sparse_defaults):
            raise DormantError(
                f"Line {line_number} of {source} does not hold one value for each of its "
                f"{len(sparse_defaults)} attributes. Correct the line; row weights are not "
                "supported.",
                code="bad-file",
                about=source,
            )
        yield [None if token == "?" else _unquote_token(token) for token in tokens]


def _expand_sparse_row(tokens: list[str], sparse_defaults: list[str]) -> list[str]:
    """Convert the tokens of `{index value, ...}` to one per attribute, or to [] if malformed."""
    values_by_index = dict(zip(tokens[1:-1:2], tokens[2:-1:2], strict=False))
    dense_tokens = [
        values_by_index.pop(str(index), default) for index, default in enumerate(sparse_defaults)
    ]
    # Any entry that remains has an index that is not an attribute's.
    is_malformed = values_by_index or len(tokens) % 2 or tokens[-1] != "}"
    return [] if is_malformed else dense_tokens


def _unquote_token(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(
        r"\\(.)",
        lambda escape: _CONTROL_CHARACTERS_BY_LETTER.get(escape[1], escape[1]),
        token[1:-1],
    )


def _format_name(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else str(quote_strings(pl.Series([name]))[0])


def _format_type(dtype: pl.DataType) -> str:
    if dtype == pl.Boolean:
        return "{false,true}"
    if dtype == pl.String:
        return "string"
    return _DATE_TYPE if dtype == pl.Datetime else "numeric"
