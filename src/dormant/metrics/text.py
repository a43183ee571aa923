"""The product metrics that every text file has: counts of lines, comments and tokens."""

import re
from math import log2

from dormant.languages.lexer import interleave_tokens
from dormant.metrics.base import DECIMAL_PLACES, IAC_PAPER, Metric, MetricFamily
from dormant.metrics.parsed_file import ParsedFile

# The match extends to the end of the line, so that a line counts only once.
_SUSPICIOUS_COMMENT_PATTERN = rb"(?:TODO|FIXME|HACK|XXX|CHECKME|DOCME|TESTME|PENDING)\b[^\n]*+"
_INLINE_WHITESPACE = b" \t\f\v"
_NEWLINE_BYTE = ord("\n")


def _count_blank_lines(file: ParsedFile) -> int:
    lines = file.lexed.to_bytes().translate(None, _INLINE_WHITESPACE).split(b"\n")
    # The empty string after a final newline, or in an empty file, is not a line.
    has_empty_remainder = file.text[-1:] in (b"\n", b"")
    return lines.count(b"") - has_empty_remainder


def _count_comment_lines(file: ParsedFile) -> int:
    """Erase all but the comments and the newlines, and count the lines that are not empty."""
    lexed = file.lexed
    erased_segments = [b"\n" * segment.count(_NEWLINE_BYTE) for segment in lexed.code_segments]
    comment_tokens = [
        token.translate(None, _INLINE_WHITESPACE)
        if is_comment
        else b"\n" * token.count(_NEWLINE_BYTE)
        for token, is_comment in zip(lexed.tokens, lexed.is_comment, strict=True)
    ]
    return len(interleave_tokens(erased_segments, comment_tokens).split())


def _count_suspicious_comments(file: ParsedFile) -> int:
    comments = b"\n".join(file.comments)
    match_offsets = (match.start() for match in re.finditer(_SUSPICIOUS_COMMENT_PATTERN, comments))
    # A keyword that directly follows a letter is the end of a longer word.
    return sum(not comments[offset - 1 : offset].isalpha() for offset in match_offsets)


def _compute_token_entropy(file: ParsedFile) -> float:
    token_counts = sorted(file.token_counts)  # A fixed order makes the float sum reproducible.
    total_count = sum(token_counts)
    if not total_count:
        return 0.0
    bits_by_count = {count: count * log2(total_count / count) for count in set(token_counts)}
    information_bits = sum(map(bits_by_count.__getitem__, token_counts))
    return round(information_bits / total_count, DECIMAL_PLACES)


TEXT_FAMILY: MetricFamily[ParsedFile] = MetricFamily(
    title="Text",
    description=(
        "Every text file has these metrics. A file in an unknown language is treated as having no "
        "comments."
    ),
    source=IAC_PAPER,
    sets=("text", "ansible", "source", "terraform"),
    metrics=(
        Metric(
            "lines_code",
            "The number of lines that contain code. Docstrings and YAML's `---` and `...` markers "
            "are not code.",
            lambda file: len(file.code_lines) - file.code_lines.count(b""),
        ),
        Metric(
            "lines_blank", "The number of lines that contain only white space.", _count_blank_lines
        ),
        Metric(
            "lines_comment",
            "The number of lines that contain a comment or a docstring, alone or after code.",
            _count_comment_lines,
        ),
        Metric(
            "num_suspicious_comments",
            "The number of comment lines that contain the word TODO, FIXME, HACK, XXX, CHECKME, "
            "DOCME, TESTME or PENDING.",
            _count_suspicious_comments,
        ),
        Metric(
            "num_tokens",
            "The number of tokens outside comments. In Ansible, the tokens are the keys and the "
            "words of the values. In source code, they are names, numbers, strings and operators. "
            "In other text and in invalid YAML, they are words.",
            lambda file: sum(file.token_counts),
        ),
        Metric(
            "text_entropy",
            "The Shannon entropy of the token frequencies, in bits.",
            _compute_token_entropy,
            is_integer=False,
        ),
    ),
)
