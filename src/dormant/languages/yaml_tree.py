"""Parse YAML into dictionaries, lists and strings, and record the lines of each mapping entry."""

from typing import Any

MAX_NESTING_DEPTH = 200
# Aliases may expand a file to this many characters, plus `MAX_EXPANSION_FACTOR` times its size.
MAX_EXPANSION_CHARACTERS = 1_000_000
MAX_EXPANSION_FACTOR = 10

YamlValue = Any  # A `YamlMapping`, a list, a string or None. Numbers and booleans are strings.
# The state to restore when a nested collection ends: the parent collection, its pending key, that
# key's line, the nested collection's anchor, and the expanded size before it.
_ParentState = tuple[YamlValue, str | None, int, str | None, int]

_NULL_SPELLINGS = frozenset({"", "~", "null", "Null", "NULL"})
# YAML also ends a line at each of these characters, but git does not.
_OTHER_LINE_BREAKS = ("\r", "\x85", "\u2028", "\u2029")


class YamlMapping(dict[str, YamlValue]):
    """A YAML mapping that extends from line `start` to line `end`. Lines count from 0.

    `line_ranges` has the first and last line of each entry, except those merged in with `<<`.
    """

    __slots__ = ("end", "line_ranges", "start")

    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self.line_ranges: dict[str, tuple[int, int]] = {}


def parse_yaml(text: bytes) -> list[YamlValue] | None:
    """Return the documents in `text`, ignoring their tags.

    Return None if the YAML is invalid, or exceeds the limit on nesting or on alias expansion.
    """
    import yaml

    source = text.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    for line_break in _OTHER_LINE_BREAKS:
        source = source.replace(line_break, " ")
    max_size = MAX_EXPANSION_CHARACTERS + MAX_EXPANSION_FACTOR * len(source)
    try:
        return _build_documents(yaml.CBaseLoader(source), max_size)
    except (yaml.YAMLError, ValueError):
        return None


def _build_documents(loader: Any, max_size: int) -> list[YamlValue]:
    """Build the documents from the events of `loader`, or raise a `ValueError`.

    The C composer is not used, because it overflows the stack on deeply nested input. `max_size`
    limits the size of the documents in characters, with every alias expanded. `loader` is
    untyped because PyYAML's stubs do not narrow an event by its exact class.
    """
    import yaml

    documents: list[YamlValue] = []
    values_and_sizes_by_anchor: dict[str, tuple[YamlValue, int]] = {}
    parent_states: list[_ParentState] = []
    collection: YamlValue = documents  # The innermost open list or mapping.
    key: str | None = None  # The key of `collection` whose value comes next.
    key_line = last_line = total_size = 0
    value: YamlValue
    for event in iter(loader.get_event, None):
        # First, determine the value that this event completes, if any.
        event_type = type(event)
        if event_type is yaml.ScalarEvent:
            value, end_mark = event.value, event.end_mark
            # A block scalar ends in column 0 of the next line.
            last_line = end_mark.line if end_mark.column else end_mark.line - 1
            total_size += len(value) + 1
            if key is None and type(collection) is YamlMapping:
                key, key_line = value, event.start_mark.line
                if event.anchor:
                    values_and_sizes_by_anchor[event.anchor] = key, len(value)
                continue
            anchor, value_size = event.anchor, len(value) + 1
            if value in _NULL_SPELLINGS and not event.style:
                value = None
        elif event_type is yaml.MappingStartEvent or event_type is yaml.SequenceStartEvent:
            parent_states.append((collection, key, key_line, event.anchor, total_size))
            is_mapping = event_type is yaml.MappingStartEvent
            collection = YamlMapping(event.start_mark.line) if is_mapping else []
            key = None
            total_size += 1
            if len(parent_states) > MAX_NESTING_DEPTH:
                raise ValueError(f"The nesting is deeper than {MAX_NESTING_DEPTH} levels.")
            continue
        elif event_type is yaml.MappingEndEvent or event_type is yaml.SequenceEndEvent:
            has_closing_bracket = event.end_mark.index > event.start_mark.index
            if has_closing_bracket:
                last_line = event.end_mark.line
            value = collection
            collection, key, key_line, anchor, previous_size = parent_states.pop()
            value_size = total_size - previous_size
        elif event_type is yaml.AliasEvent:
            if event.anchor not in values_and_sizes_by_anchor:
                raise ValueError(f"The alias *{event.anchor} has no anchor.")
            value, value_size = values_and_sizes_by_anchor[event.anchor]
            anchor, last_line = None, event.end_mark.line
            total_size += value_size
            if total_size > max_size:
                raise ValueError(f"The aliases expand to more than {max_size} characters.")
        else:
            continue

        # Then, store the value in the innermost open collection.
        if anchor:
            values_and_sizes_by_anchor[anchor] = value, value_size
        if type(collection) is list:
            collection.append(value)
        elif key is None:
            if not isinstance(value, str):
                raise ValueError("A key is a collection, as in an unquoted {{ variable }}.")
            key, key_line = value, last_line
        else:
            if key == "<<":
                _merge_mappings(collection, value)
            else:
                collection[key] = value
                collection.line_ranges[key] = key_line, last_line
            collection.end, key = last_line, None
    return documents


def _merge_mappings(target: YamlMapping, sources: YamlValue) -> None:
    """Add the entries that `target` lacks from `sources`, the value of a `<<` merge key."""
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, YamlMapping):
            raise ValueError("The value of a merge key must be a mapping or a list of mappings.")
        for key, value in source.items():
            target.setdefault(key, value)
