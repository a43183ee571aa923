"""Map the identifiers of edited code to those of its clone, and adapt the edit to the clone."""

import re
from collections.abc import Mapping
from itertools import takewhile
from operator import eq

from dormant.analysis.review.clones.edits import IDENTIFIER_PATTERN, split_tokens
from dormant.common.patterns import compile_lazily

# Maps each token of the edited code to the corresponding token of a clone, which may be the same.
IdentifierMap = dict[bytes, bytes]

# Matches the name of a called function, or a mapping key or keyword at the start of a line.
_NON_VARIABLE_PATTERN = compile_lazily(rb"\b(\w++)\s*+\(|^\W*(\w+)(?::| +\w)")


def match_identifiers(
    original_lines: list[bytes], clone_lines: list[bytes], known_map: Mapping[bytes, bytes]
) -> IdentifierMap | None:
    """Return `known_map` extended with the token pairs of the two sequences of lines.

    Return None unless the lines differ only in identifiers, and those correspond one to one and
    agree with `known_map`.
    """
    original_tokens, clone_tokens = split_tokens(original_lines), split_tokens(clone_lines)
    if len(original_tokens) != len(clone_tokens):
        return None
    identifier_map = dict(zip(original_tokens, clone_tokens, strict=True)) | dict(known_map)
    is_consistent = [identifier_map[token] for token in original_tokens] == clone_tokens
    if not is_consistent or len(set(identifier_map.values())) < len(identifier_map):
        return None
    differing_tokens = (
        token for pair in identifier_map.items() if pair[0] != pair[1] for token in pair
    )
    return identifier_map if all(map(IDENTIFIER_PATTERN.match, differing_tokens)) else None


def renames_only_variables(lines: list[bytes], identifier_map: IdentifierMap) -> bool:
    """Return whether `identifier_map` keeps every function name, key and keyword of `lines`."""
    non_variables = (
        match[1] or match[2] for line in lines for match in _NON_VARIABLE_PATTERN.finditer(line)
    )
    return all(identifier_map.get(name, name) == name for name in non_variables)


def rename_identifiers(lines: list[bytes], identifier_map: IdentifierMap) -> list[bytes]:
    """Return `lines` with the identifiers of the clone.

    Prefixes carry over to unmapped identifiers: if nova_port maps to cinder_port, then nova_host
    becomes cinder_host.
    """
    prefix_map = _infer_prefix_map(identifier_map)

    def rename_identifier(match: re.Match[bytes]) -> bytes:
        identifier = match[0]
        if identifier in identifier_map:
            return identifier_map[identifier]
        prefix = next(filter(identifier.startswith, prefix_map), b"")
        return prefix_map.get(prefix, b"") + identifier.removeprefix(prefix)

    return [IDENTIFIER_PATTERN.sub(rename_identifier, line) for line in lines]


def reindent_lines(lines: list[bytes], original_line: bytes, clone_line: bytes) -> list[bytes]:
    """Replace the indentation of `original_line` with that of `clone_line` in each of `lines`."""
    old_indent, new_indent = _get_indent(original_line), _get_indent(clone_line)
    return [
        new_indent + line.removeprefix(old_indent) if line.startswith(old_indent) else line
        for line in lines
    ]


def _infer_prefix_map(identifier_map: IdentifierMap) -> dict[bytes, bytes]:
    """Return the differing prefixes of the snake-case pairs that end in the same words."""
    prefix_map = {}
    for original, renamed in identifier_map.items():
        word_matches = map(eq, reversed(original.split(b"_")), reversed(renamed.split(b"_")))
        suffix_word_count = sum(takewhile(bool, word_matches))
        if original != renamed and suffix_word_count:
            original_prefix = original.rsplit(b"_", suffix_word_count)[0] + b"_"
            prefix_map[original_prefix] = renamed.rsplit(b"_", suffix_word_count)[0] + b"_"
    return prefix_map


def _get_indent(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip())]
