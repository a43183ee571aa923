"""Path patterns that match in time proportional to the pattern's length times the path's.

A pattern is a list of segments, one for each path component. The text between two wildcards is
matched at its first occurrence inside an atomic group. A later occurrence could only leave less
of the path for the remainder, so the regular expression never needs to backtrack into the group.
"""

import re
from functools import cached_property
from itertools import groupby

from dormant.common.patterns import compile_lazily

RECURSIVE_WILDCARD = "**"  # The segment that matches zero or more components.

_BRACKET = r"\[(?:\\.|[^\]\\])*+\]?"
_TOKEN = compile_lazily(rf"\\.|{_BRACKET}|\*+|.", re.DOTALL)
_RANGE = compile_lazily(r"(?:\\(.)|([^\\]))(?:-(?:\\(.)|([^\\])))?", re.DOTALL)
_NO_MATCH = "(?!)"


class Glob:
    """A pattern for a whole path, with `*`, `?`, `[a-z]`, `**` and backslash escapes."""

    def __init__(self, pattern: str) -> None:
        self._segments: list[list[str]] = [[]]
        for token in _TOKEN.findall(pattern):
            if token in ("/", "\\/"):
                self._segments.append([])
            else:
                self._segments[-1].append(token)
        self._min_length = sum(token[0] != "*" for tokens in self._segments for token in tokens)

    def list_literal_components(self) -> list[str]:
        """Return the components that every matching path contains."""
        return [
            "".join(token[-1] for token in tokens)
            for tokens in self._segments
            if not any(token[0] in "*?[" for token in tokens)
        ]

    def matches(self, path: str) -> bool:
        """Return whether the pattern matches all of `path`."""
        return len(path) >= self._min_length and bool(self._regex.fullmatch(f"{path}/"))

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        parts = [
            None if tokens == [RECURSIVE_WILDCARD] else _translate_segment(tokens)
            for tokens in self._segments
        ]
        return re.compile(_join_at_wildcards(parts, "(?:[^/]*+/)*"))


def _translate_segment(tokens: list[str]) -> str:
    """Return the regular expression for one path component and its trailing slash."""
    parts = [None if token[0] == "*" else _translate_character(token) for token in tokens]
    return _join_at_wildcards(parts, "[^/]*") + "/"


def _join_at_wildcards(parts: list[str | None], wildcard: str) -> str:
    """Concatenate the regular expressions in `parts`, where None stands for `wildcard`."""
    chunks = [""]
    for is_wildcard, run in groupby(parts, lambda part: part is None):
        if is_wildcard:
            chunks.append("")
        else:
            chunks[-1] = "".join(filter(None, run))
    if len(chunks) == 1:
        return chunks[0]
    first_chunk, *middle_chunks, last_chunk = chunks
    atomic_groups = "".join(f"(?>{wildcard}?{chunk})" for chunk in middle_chunks)
    return first_chunk + atomic_groups + wildcard + last_chunk


def _translate_character(token: str) -> str:
    if token == "?":
        return "[^/]"
    return _translate_bracket(token) if token[0] == "[" else re.escape(token[-1])


def _translate_bracket(token: str) -> str:
    """Translate a bracket expression as Ruby's `File.fnmatch` interprets it."""
    if not (bracket := re.fullmatch(r"\[([!^]?)((?:\\.|[^\]\\])*+)\]", token, re.DOTALL)):
        return _NO_MATCH
    members = ""
    for escaped_low, literal_low, escaped_high, literal_high in _RANGE.findall(bracket[2]):
        low = escaped_low or literal_low
        high = escaped_high or literal_high or low
        # A reversed range matches only its two ends.
        members += re.escape(low) + ("-" if low < high else "") + re.escape(high)
    member = f"[{members}]" if members else _NO_MATCH
    return f"(?!{member})[^/]" if bracket[1] else f"(?={member})[^/]"
