"""Parse the revisions of an Ansible file, reusing the top-level plays and tasks that they share."""

from functools import lru_cache
from typing import Any, NamedTuple

from dormant.common.patterns import compile_lazily
from dormant.languages.definitions.playbook import Playbook, Task, parse_playbook
from dormant.languages.lexer import LINE_FEED
from dormant.languages.yaml_tree import YamlMapping

_ITEM_START = compile_lazily(rb"\n- ")
# An anchor or a document end marker affects how the later items are parsed.
_ANCHOR = compile_lazily(rb"&(?<![\w&]&)[\w-]")
_DOCUMENT_END = b"\n..."
_MAX_CACHED_ITEMS = 256


class ParsedYaml(NamedTuple):
    """The structure of Ansible YAML, and its strings at every depth, in no fixed order.

    Line numbers are valid only in variables, and in the `start` and `end` of each play, task and
    import. The nodes are shared with other results, so the caller must not modify them.
    """

    playbook: Playbook
    keys: list[str]
    values: list[str]


def parse_playbook_revision(text: bytes) -> ParsedYaml | None:
    """Return the content of `text`, or None if `parse_playbook` rejects it."""
    return _parse_items_separately(text) or _parse_text(text)


def _parse_items_separately(text: bytes) -> ParsedYaml | None:
    """Return the content of a top-level list, or None if its items may depend on each other."""
    item_texts = _split_into_items(text)
    if len(item_texts) < 2 or _DOCUMENT_END in text or _ANCHOR.search(text):
        return None
    result = ParsedYaml(Playbook(documents=[[]]), keys=[], values=[])
    has_top_level_tasks = False
    line_offset = 0
    for item_text in item_texts:
        item = _parse_item(item_text)
        if item is None:
            return None
        _append_item(result, item, line_offset)
        playbook = item.playbook
        has_top_level_tasks |= not playbook.plays and bool(playbook.tasks or playbook.blocks)
        line_offset += item_text.count(LINE_FEED)
    # In a file that has plays, every other item is an import instead of a task.
    return None if result.playbook.plays and has_top_level_tasks else result


def _split_into_items(text: bytes) -> list[bytes]:
    """Split `text` before each unindented list item but the first, which keeps the header."""
    starts = [match.start() for match in _ITEM_START.finditer(b"\n" + text)][1:]
    return [text[start:end] for start, end in zip([0, *starts], [*starts, len(text)], strict=True)]


@lru_cache(maxsize=_MAX_CACHED_ITEMS)
def _parse_item(text: bytes) -> ParsedYaml | None:
    """Return the content of `text`, or None unless it is a single list with a single item."""
    parsed = _parse_text(text)
    match parsed and parsed.playbook.documents:
        case [[_]]:
            return parsed
    return None


def _append_item(target: ParsedYaml, item: ParsedYaml, line_offset: int) -> None:
    """Add the content of `item`, whose text starts at line `line_offset`, to `target`."""
    target.keys.extend(item.keys)
    target.values.extend(item.values)
    playbook, source = target.playbook, item.playbook
    playbook.documents[0] += source.documents[0]
    playbook.blocks += source.blocks
    playbook.roles += source.roles
    for play in source.plays:
        playbook.plays.append(_copy_node(play, line_offset))
    for tasks, source_tasks in (playbook.tasks, source.tasks), (playbook.imports, source.imports):
        for node, module, collection, parameters in source_tasks:
            tasks.append(Task(_copy_node(node, line_offset), module, collection, parameters))


def _copy_node(node: YamlMapping, line_offset: int) -> YamlMapping:
    """Return a shallow copy of `node`, with `line_offset` added to its `start` and `end`."""
    copy = YamlMapping(node.start + line_offset)
    copy.end = node.end + line_offset
    copy.update(node)
    return copy


def _parse_text(text: bytes) -> ParsedYaml | None:
    playbook = parse_playbook(text)
    if playbook is None:
        return None
    keys: list[str] = []
    values: list[str] = []
    nodes: list[Any] = list(playbook.documents)
    for node in nodes:  # The list grows during the loop, which makes it a breadth-first search.
        if isinstance(node, str):
            values.append(node)
        elif isinstance(node, dict):
            keys += node
            nodes += node.values()
        elif node:
            nodes += node
    return ParsedYaml(playbook, keys, values)
