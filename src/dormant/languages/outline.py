"""Build the outline of a syntax tree: its units, its branches and its nesting depth.

A language's query in `queries/` marks the relevant nodes with these captures:

    @function   a unit; @resource and the other `_UNIT_CAPTURES` are units of those kinds
    @unit       a unit whose kind is the text of the @kind capture
    @name       the name of a unit or scope; several captures are the parts of one name
    @binding    the assignment or key that contains a unit, on whose line the unit starts
    @scope      a node whose name qualifies the names inside it, such as a class
    @test       a node whose content is ignored
    @decision   a branch
    @block      one level of nesting
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from dormant.common.patterns import compile_lazily
from dormant.languages.unit_names import MAX_NAME_LENGTH, redact_literals, redact_title
from dormant.languages.units import MAX_UNIT_DEPTH, Unit

if TYPE_CHECKING:
    from tree_sitter import Node

# For each match, the index of its pattern and its nodes by capture name.
QueryMatches = list[tuple[int, dict[str, list["Node"]]]]

_UNIT_CAPTURES = {
    *("function", "unit", "resource", "class", "define", "node", "module"),
    *("parameter", "variable", "output"),
}
_ELEMENT_CAPTURES = _UNIT_CAPTURES | {"scope", "test", "block", "decision"}
# Elements with the same byte range are processed in this order.
_UNIT_RANK = 2
_RANKS_BY_KIND = {"test": 0, "scope": 1, "block": 3, "decision": 4}
_NO_UNIT = -1

# These C++ nodes contain another declarator as their first child, instead of in a named field.
_WRAPPER_DECLARATORS = ("reference_declarator", "parenthesized_declarator", "attributed_declarator")
_NAME_DECORATION = compile_lazily(
    r"^(?:[*&]|mut |dyn )+"  # the start of a receiver type, as in `*Cart` or `&mut Cart`
    r"""|["'`]"""
    r"|(?<=\w)(?:<[^=]*>(?=$|::)|\[[A-Z]\w*(?:, ?\w+)*\]$)"  # type parameters: `<T>` or `[K, V]`
)
_NAME_SEPARATOR = compile_lazily(r"\s*(?:::|:|\.prototype\.)\s*")  # Each of these becomes a dot.
# The parts of a name are joined by a dot, except in C#'s `operator +` and `~Cart`.
_SEPARATORS_BY_FIRST_PART = {"operator": " ", "~": ""}
# The title of these resources is the command line, unless a `command` attribute differs from it.
_COMMAND_RESOURCES = ("exec", "execute")
_COMMAND_ATTRIBUTE = compile_lazily(rb"\bcommand\b")


class Outline(NamedTuple):
    """The structure of one parsed file."""

    units: list[Unit]  # These are sorted by their start.
    decision_counts: list[int]  # The branches of each unit, without those of its nested units.
    total_decision_count: int  # This includes the branches outside all units.
    max_nesting_depth: int  # The deepest nesting of blocks, not counting a unit's own body.


class _Element(Struct):
    """A syntax node that the query captured as a unit, scope, test, block or decision."""

    start_byte: int
    end_byte: int
    kind: str
    node: "Node"
    name_nodes: list["Node"]
    first_line: int = 0  # This counts from 1, and is not set for a block or a decision.


class _Context(NamedTuple):
    """The state inside a unit, scope or block, which applies up to `end_byte`."""

    end_byte: int
    name_prefix: str  # This is empty or ends in a dot, as in "Cart.".
    unit_index: int  # The index of the innermost unit, or `_NO_UNIT`.
    block_depth: int  # The number of enclosing blocks within that unit.
    is_in_body: bool = True  # This is False until the unit's or scope's first block is entered.
    unit_depth: int = 0  # The number of enclosing units.


def build_outline(matches: QueryMatches, text: bytes, has_qualified_names: bool) -> Outline:
    """Return the outline of `text` from the `matches` of its language's query.

    With `has_qualified_names`, a unit's name includes the names of the enclosing units.
    """
    return _OutlineBuilder(text, has_qualified_names).build_outline(_collect_elements(matches))


def _collect_elements(matches: QueryMatches) -> list[_Element]:
    """Return the captured elements in source order, with enclosing elements first.

    If two patterns capture the same node as the same kind, the one with more name parts is used.
    """
    elements_by_key: dict[tuple[int, str], _Element] = {}
    for _, captures in matches:
        for kind in _ELEMENT_CAPTURES.intersection(captures):
            node = captures[kind][0]
            name_nodes = captures.get("name", [])
            previous_element = elements_by_key.get((node.id, kind))
            if previous_element and len(previous_element.name_nodes) >= len(name_nodes):
                continue
            element = _Element(node.start_byte, node.end_byte, kind, node, name_nodes)
            if kind not in ("block", "decision"):
                first_node = captures["binding"][0] if "binding" in captures else node
                element.first_line = first_node.start_point[0] + 1
                if kind == "unit":
                    element.kind = (captures["kind"][0].text or b"").decode()
            elements_by_key[node.id, kind] = element
    return sorted(
        elements_by_key.values(),
        key=lambda element: (
            element.start_byte,
            -element.end_byte,
            _RANKS_BY_KIND.get(element.kind, _UNIT_RANK),
        ),
    )


class _OutlineBuilder:
    """Visits the elements of one file in source order, with a stack of the enclosing contexts."""

    def __init__(self, text: bytes, has_qualified_names: bool) -> None:
        self._text = text
        self._has_qualified_names = has_qualified_names
        self._units: list[Unit] = []
        self._decision_counts: list[int] = []

    def build_outline(self, elements: list[_Element]) -> Outline:
        """Return the outline of `elements`, which come from `_collect_elements`."""
        stack = [_Context(len(self._text) + 1, "", _NO_UNIT, 0)]
        total_decision_count = max_nesting_depth = ignored_until_byte = 0
        for element in elements:
            if element.start_byte < ignored_until_byte:
                continue
            while stack[-1].end_byte <= element.start_byte:
                stack.pop()
            context, end_byte = stack[-1], element.end_byte
            if element.kind == "decision":
                total_decision_count += 1
                if context.unit_index != _NO_UNIT:
                    self._decision_counts[context.unit_index] += 1
            elif element.kind == "block":
                is_body = not context.is_in_body and end_byte == context.end_byte
                depth = context.block_depth if is_body else context.block_depth + 1
                stack.append(
                    context._replace(end_byte=end_byte, block_depth=depth, is_in_body=True)
                )
                max_nesting_depth = max(max_nesting_depth, depth)
            elif element.kind == "test":
                ignored_until_byte = end_byte
            elif element.kind == "scope":
                prefix = _extend_prefix(context.name_prefix, self._extract_name(element) or "")
                stack.append(
                    context._replace(end_byte=end_byte, name_prefix=prefix, is_in_body=False)
                )
            elif unit_context := self._add_unit(element, context):
                stack.append(unit_context)
        return Outline(self._units, self._decision_counts, total_decision_count, max_nesting_depth)

    def _add_unit(self, element: _Element, context: _Context) -> _Context | None:
        """Record the unit `element` and return the context inside it, or None if it is no unit."""
        is_nested = context.unit_index != _NO_UNIT
        if context.unit_depth >= MAX_UNIT_DEPTH:
            return None
        if is_nested and context.is_in_body and _is_loop_macro(element.node):
            return None
        name = self._extract_name(element)
        if name is None:
            return None

        start, end = element.first_line, self._find_last_line(element)
        parent = self._units[context.unit_index] if is_nested else None
        if not name and parent and (parent.start, parent.end) == (start, end):
            # A curried function such as `f = a => b => {…}` is one unit.
            unit_index = context.unit_index
        else:
            unit_index = len(self._units)
            full_name = _qualify_name(name, element.kind, context.name_prefix)
            self._units.append(Unit(full_name, element.kind, start, end))
            self._decision_counts.append(0)

        prefix = context.name_prefix
        if name and self._has_qualified_names:
            prefix = _extend_prefix(prefix, name)
        return _Context(
            element.end_byte,
            prefix,
            unit_index,
            block_depth=0,
            is_in_body=False,
            unit_depth=context.unit_depth + 1,
        )

    def _extract_name(self, element: _Element) -> str | None:
        """Return the unqualified name of `element`, which is empty if it is anonymous.

        Return None if it only looks like a function, such as a C macro that opens a block.
        """
        parts = []
        for node in element.name_nodes:
            identifier = _find_declared_identifier(node)
            if identifier is None:
                return None
            parts.append(self._extract_name_part(identifier))
        if len(parts) == 2 and not self._has_qualified_names:
            return self._format_resource_name(element, *parts)
        name = _SEPARATORS_BY_FIRST_PART.get(parts[0] if parts else "", ".").join(parts)
        if self._has_qualified_names:
            name = _NAME_SEPARATOR.sub(".", name)
        return name.removeprefix("this.")

    def _extract_name_part(self, node: "Node") -> str:
        """Return the text of `node` on one line, without parameters, quotes or literal values."""
        start, end = node.start_byte, node.end_byte
        if node.type.endswith(("operator_cast", "qualified_identifier")):
            # These C++ nodes can include the parameter list, as in `operator bool() const`.
            if (parenthesis_offset := self._text.find(b"(", start, end)) >= 0:
                end = parenthesis_offset
            if self._text.startswith(b"operator()", end - len(b"operator")):
                end += len(b"()")
        source = self._text[start : min(end, start + MAX_NAME_LENGTH)]
        expression = " ".join(source.decode(errors="replace").split())
        if self._has_qualified_names:
            expression = redact_literals(expression)
        return _NAME_DECORATION.sub("", expression)

    def _format_resource_name(self, element: _Element, resource_type: str, title: str) -> str:
        """Return a name such as `package[nginx]`, in the notation of Puppet and Chef."""
        body = self._text[element.name_nodes[1].end_byte : element.end_byte]
        is_command = resource_type in _COMMAND_RESOURCES and (
            not _COMMAND_ATTRIBUTE.search(body) or title.encode() in body
        )
        return f"{resource_type}[{redact_title(title, is_command=is_command)}]"

    def _find_last_line(self, element: _Element) -> int:
        """Return the 1-based line on which the code of `element` ends."""
        node = element.node
        if self._text[element.end_byte - 1] != ord("}"):
            # The node of a block that only indentation ends can include the comments after it.
            while last_child := next(_iter_code_children_reversed(node), None):
                node = last_child
        row, column = node.end_point
        # A node that ends in column 0 ends with the line break of the previous line.
        return max(row + 1 if column else row, element.first_line)


def _qualify_name(name: str, kind: str, prefix: str) -> str:
    """Return the full name of a unit inside `prefix`, with a substitute if `name` is empty."""
    if name:
        return prefix + name
    if kind != "function":
        return kind
    return f"(anonymous) in {prefix[:-1]}" if prefix else "(anonymous)"


def _extend_prefix(prefix: str, name: str) -> str:
    """Return the prefix of the names inside `name`, without its start if it grows too long."""
    prefix = f"{prefix}{name}."
    return prefix if len(prefix) <= MAX_NAME_LENGTH else f"…{prefix[-MAX_NAME_LENGTH:]}"


def _is_loop_macro(nested_node: "Node") -> bool:
    """Return whether a C function inside another is really a macro such as `FOREACH(a) {`."""
    is_indented = nested_node.start_point[1] > 0
    return is_indented and nested_node.child_by_field_name("declarator") is not None


def _iter_code_children_reversed(node: "Node") -> Iterator["Node"]:
    """Yield the children from last to first, except comments and nodes from error recovery."""
    return (
        child
        for child in reversed(node.children)
        if not child.is_extra and child.end_byte > child.start_byte
    )


def _find_declared_identifier(node: "Node") -> "Node | None":
    """Return `name` from a C declarator such as `*name(int)`, and any other node unchanged.

    Return None if a function definition has no name or no parameter list.
    """
    if not node.type.endswith("_declarator"):
        parent = node.parent
        lacks_parameter_list = (
            parent is not None
            and parent.type == "function_definition"
            and node == parent.child_by_field_name("declarator")
            and node.type == "identifier"
        )
        return None if lacks_parameter_list else node
    while node.type.endswith("_declarator"):
        inner_node = node.child_by_field_name("declarator")
        if node.type in _WRAPPER_DECLARATORS:
            inner_node = node.named_child(0)
        if inner_node is None:
            return None
        node = inner_node
    return node
