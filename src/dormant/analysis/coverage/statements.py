"""Extend the coverage of a statement to those of its lines that a report does not list.

Most tools list only the line on which a statement or an expression starts.
"""

from bisect import bisect_left, bisect_right
from functools import partial
from typing import TYPE_CHECKING

from dormant.languages.registry import detect_language
from dormant.languages.syntax import SyntaxTree

if TYPE_CHECKING:
    from tree_sitter import Node

LineStates = dict[int, bool]  # Whether each line was executed, by 1-based line number.

# The types of the nodes whose children are statements or declarations, in all grammars.
_BODY_TYPES = frozenset(
    {
        "begin",
        "block",
        "block_body",
        "body_statement",
        "class_body",
        "compound_statement",
        "declaration_list",
        "do",
        "do_block",
        "do_group",
        "else",
        "ensure",
        "field_declaration_list",
        "indented_block",
        "lambda_literal",
        "statement_block",
        "statement_list",
        "statements",
        "template_body",
        "then",
    }
)


def extend_to_statements(path: str, text: bytes, states: LineStates) -> LineStates:
    """Return `states` with the unlisted lines of each listed statement added.

    Such a line takes the state of the innermost syntax node around it that starts on a listed
    line. An unlisted statement, such as one that is excluded from measurement, inherits nothing.
    """
    language = detect_language(path, text)
    if not language.grammar:
        return states
    inherited = language.grammar.analyze(
        language.lexer.tokenize(text), partial(_compute_inherited_states, states)
    )
    return (inherited or {}) | states


def _compute_inherited_states(states: LineStates, tree: SyntaxTree) -> LineStates:
    """Return the state of each line inside a listed node. Inner nodes overwrite outer ones."""
    listed_lines = sorted(states)
    inherited: list[bool | None] = [None] * (tree.text.count(b"\n") + 2)
    stack = [(child, True) for child in reversed(tree.root.named_children)]
    while stack:
        node, is_statement = stack.pop()
        if node.is_extra:  # This is a comment, or text that could not be parsed.
            continue
        first, last = _get_line_range(node)
        is_body = node.type in _BODY_TYPES
        if not is_body and (first in states or is_statement or node.type.endswith("_statement")):
            state = states.get(first)
            inner_lines = listed_lines[
                bisect_left(listed_lines, first) : bisect_right(listed_lines, last)
            ]
            if state is None and inner_lines and not _has_body(node):
                state = any(states[line] for line in inner_lines)
            inherited[first : last + 1] = [state] * (last + 1 - first)
        if first < last or is_body:
            stack += [(child, is_body) for child in reversed(node.named_children)]
    return {line: state for line, state in enumerate(inherited) if state is not None}


def _get_line_range(node: "Node") -> tuple[int, int]:
    """Return the first and last line of `node`, ignoring a trailing newline."""
    first = node.start_point.row + 1
    return first, max(first, node.end_point.row + (node.end_point.column > 0))


def _has_body(node: "Node") -> bool:
    """Return whether `node` contains other statements."""
    stack = [node]
    while stack:
        if (descendant := stack.pop()).type in _BODY_TYPES:
            return True
        stack += descendant.named_children
    return False
