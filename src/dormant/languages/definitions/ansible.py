"""Ansible: how its YAML is lexed, how its files are detected, and what their units are.

The other YAML dialects in `manifests` use the same lexer.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection

from dormant.common.patterns import compile_lazily
from dormant.languages.base import Language, extract_file_code_lines
from dormant.languages.definitions.playbook import Playbook, parse_playbook
from dormant.languages.definitions.templates import GO_TEMPLATE_COMMENTS
from dormant.languages.lexer import BOM, LexedText, Lexer
from dormant.languages.style import YAML_STYLE
from dormant.languages.token_patterns import SPACED_HASH_COMMENT, build_string_pattern
from dormant.languages.unit_names import redact_title
from dormant.languages.units import Unit, find_last_code_line
from dormant.languages.yaml_tree import YamlMapping

# A quote after one of these bytes is part of a plain scalar, like the apostrophe in `don't`.
_PLAIN_SCALAR_BYTE = rb"[^\s\[{(,=:]"
_DOCUMENT_MARKER = compile_lazily(rb"\n(?:---|\.\.\.)(?![^\n])")  # a line that is `---` or `...`
_TOP_LEVEL_ENTRY = compile_lazily(rb"- |\w+:(?!\S)")
_LINE_KEY = compile_lazily(rb"""[^\w#]*+([\w.]++)["']? *+:(?!\S)""")  # `name` in `  - "name": a`
_MAX_NAME_CONTINUATION_LINES = 5

# Directories in which Ansible reads tasks or variables. The third pattern is the subset of the
# second that no other tool uses.
_TASKS_PATH = r"(?:^|/)(?:tasks|handlers)/"
_VARIABLES_PATH = (
    r"(?:^|/)(?:(?:group_vars|host_vars|vars)/|(?:defaults|meta)/(?:main|argument_specs)[./]"
    r"|roles/.+/defaults/|vars\.ya?ml$)|^defaults/"
)
_UNAMBIGUOUS_VARIABLES_PATH = r"(?:group|host)_vars/|(?:defaults|vars)/main\.ya?ml$"
# The blank lines, comments, document markers and `%` directives at the start of a file.
_PREAMBLE = rb"(?:[ \t]*+(?:#[^\n]*+|---[ \t]*+(?:#[^\n]*+)?|%[^\n]*+|\.\.\.)?\r?(?:\n|\Z))*+"
_LIST_ITEM_START = rb"(?P<indent> {0,16})-(?: {1,16}(?=\S)|(?=\s))"
# The keywords and modules that identify a list item as a play or a task.
_ANSIBLE_KEY = (
    rb"(?:hosts|import_playbook|(?:ansible|community|amazon|kubernetes)\.\w+\.\w+"
    rb"|(?:include|import)_(?:tasks|role|vars)|set_fact|register|become|with_\w+|notify|delegate_to"
    rb"|(?:changed|failed)_when|ignore_errors|local_action|lineinfile|get_url|apt|yum|dnf|systemd"
    rb"|unarchive|block|blockinfile|wait_for|when(?= *: *[\w(\"]))"
)
# Modules whose names other tools also use as keys.
_AMBIGUOUS_MODULE = (
    rb"(?:shell|command|copy|file|template|service|package|debug|fail|assert|include|user"
    rb"|pip|uri|git|stat|pause|cron|replace|group|mount|script|raw)"
)
# Compose's key `services:`, with `image:` or `build:` in the next 200 lines of its value.
COMPOSE_SERVICES_KEY = rb"services:(?:[^\n]*+\n(?=[ #\r\n])){2,200}? ++(?:image|build):"
_OTHER_TOOL_KEYS = (
    # Kubernetes, Swagger, CloudFormation or TOSCA
    rb"(?:apiVersion|swagger|AWSTemplateFormatVersion|tosca_definitions_version):",
    # OpenAPI
    rb"openapi: *+\S",
    # A GitHub workflow or action: `jobs:` or `runs:`, with a typical key in the next 200 lines
    rb"[\"']?(?:jobs|runs)[\"']?:(?:[^\n]*+\n(?=[ #\r\n])){1,200}? ++(?:runs-on|steps|uses|using):",
    COMPOSE_SERVICES_KEY,
)
_OTHER_TOOL_KEY = rb"\n(?:%s)" % b"|".join(_OTHER_TOOL_KEYS)


def _build_block_scalar_pattern(indicator: bytes, group_name: bytes) -> bytes:
    """Return the pattern of a block scalar, such as the value of `script: |`.

    The group `group_name` captures the indentation of its first line, which the others must have.
    """
    header = indicator + rb"(?<=[:-] .)[-+0-9]{0,2}[ \t]*+"
    first_line = rb"\n++(?P<%s> ++)[^\n]*+" % group_name
    other_lines = rb"(?:\n++(?P=%s)[^\n]*+)*+" % group_name
    return header + first_line + other_lines


YAML_LEXER = Lexer(
    strings=(
        build_string_pattern(b'"', not_after=_PLAIN_SCALAR_BYTE),
        rb"'(?<!%s')[^'\n]*+(?:''[^'\n]*+)*+'?" % _PLAIN_SCALAR_BYTE,  # 'it''s'
        _build_block_scalar_pattern(rb"\|", b"literal"),
        _build_block_scalar_pattern(b">", b"folded"),
    ),
    comments=(SPACED_HASH_COMMENT, *GO_TEMPLATE_COMMENTS),
)


class YamlLanguage(Language):
    """A dialect of YAML, in which the document markers `---` and `...` do not count as code."""

    def normalize_code(self, lexed: LexedText) -> bytes:
        """Return the normalized code, with an empty line in place of each document marker."""
        # The temporary line break lets the pattern match a marker on the first line.
        return _DOCUMENT_MARKER.sub(b"\n", b"\n" + super().normalize_code(lexed))[1:]


class AnsibleLanguage(YamlLanguage):
    """Playbooks, task files and variable files."""

    def find_caption_lines(self, text: bytes, line_indexes: Collection[int]) -> set[int]:
        """Return those of `line_indexes` that contain only the `name` of a play, block or task."""
        lines = text.split(b"\n") if line_indexes else []
        candidate_indexes = [
            index for index in line_indexes if index < len(lines) and _is_in_name(lines, index)
        ]
        if not candidate_indexes:
            return set()
        playbook = parse_playbook(_extract_enclosing_entries(lines, candidate_indexes))
        caption_indexes: set[int] = set()
        for node in playbook.list_nameable_nodes() if playbook else ():
            if "name" in node.line_ranges:
                name_start, name_end = node.line_ranges["name"]
                # In a flow mapping such as `{name: a, copy: b}`, other entries share the line.
                is_alone_on_lines = all(
                    end < name_start or name_end < start
                    for key, (start, end) in node.line_ranges.items()
                    if key != "name"
                )
                if is_alone_on_lines:
                    caption_indexes.update(range(name_start, name_end + 1))
        return caption_indexes.intersection(line_indexes)

    def find_units(self, text: bytes) -> list[Unit]:
        """Return the result of `find_playbook_units`, or no units if the YAML is invalid."""
        playbook = parse_playbook(text)
        if not playbook:
            return []
        return find_playbook_units(playbook, extract_file_code_lines(self, text))


ANSIBLE = AnsibleLanguage("ansible", [".yml", ".yaml"], lexer=YAML_LEXER, style=YAML_STYLE)


def find_playbook_units(playbook: Playbook, code_lines: list[bytes]) -> list[Unit]:
    """Return the tasks, imports, top-level variables and plays without a task, in source order."""
    names_and_kinds_by_range: dict[tuple[int, int], tuple[str, str]] = {}

    def add_node(node: YamlMapping, kind: str, default_name: object) -> None:
        name = _get_node_name(node, default_name) or kind
        names_and_kinds_by_range[node.start, node.end] = name, kind

    for task in playbook.tasks:
        add_node(task.node, "task", task.module)
    for task in playbook.imports:
        add_node(task.node, "import", task.module)
    task_starts = sorted(task.node.start for task in playbook.tasks)
    for play in playbook.plays:
        task_count = bisect_right(task_starts, play.end) - bisect_left(task_starts, play.start)
        if task_count == 0:
            add_node(play, "play", play["hosts"])
    for document in playbook.variables:
        for name, line_range in document.line_ranges.items():
            names_and_kinds_by_range[line_range] = name.strip() or "variable", "variable"
    return [
        Unit(name, kind, start + 1, find_last_code_line(code_lines, start + 1, end + 1))
        for (start, end), (name, kind) in sorted(names_and_kinds_by_range.items())
    ]


def is_ansible_file(path: str, text: bytes) -> bool:
    """Return whether a YAML file is a playbook, a task list, or variables that Ansible reads.

    The file is not parsed, so a syntax error does not change the result.
    """
    text = text.removeprefix(BOM)
    preamble = re.match(_PREAMBLE, text)
    body = text[preamble.end() if preamble else 0 :]
    if first_item := re.match(_LIST_ITEM_START, body):
        return _is_play_or_task_list(path, body, first_item)
    if re.search(_VARIABLES_PATH, path):
        return is_ansible_variables_path(path) or not is_other_tool_yaml(body)
    return not body and re.search(_TASKS_PATH, path) is not None


def is_ansible_variables_path(path: str) -> bool:
    """Return whether only Ansible uses `path`, so that the file is Ansible's whatever its keys."""
    return re.search(_UNAMBIGUOUS_VARIABLES_PATH, path) is not None


def is_other_tool_yaml(text: bytes) -> bool:
    """Return whether `text` has a top-level key that identifies a tool other than Ansible."""
    return re.search(_OTHER_TOOL_KEY, b"\n" + text.removeprefix(BOM)) is not None


def _is_play_or_task_list(path: str, body: bytes, first_item: re.Match[bytes]) -> bool:
    """Return whether the YAML list `body`, which starts with `first_item`, has plays or tasks."""
    # Only the keys of the outermost items count, because other tools nest the same words.
    indent = first_item["indent"]
    key_column = max(len(first_item[0]), len(indent) + len(b"- "))
    key_start = rb"\n(?:%s- ++| {%d})" % (indent, key_column)
    body = b"\n" + body
    if re.search(_TASKS_PATH, path):
        return re.search(key_start + rb"[\w.]++ *:", body) is not None
    if re.search(key_start + _ANSIBLE_KEY + rb" *:", body):
        return True
    if not re.search(key_start + _AMBIGUOUS_MODULE + b":", body):
        return False
    confirming_patterns = (
        key_start + _AMBIGUOUS_MODULE + rb":(?: ++\w++=| *+\r?\n)",  # a module with parameters
        key_start + b"tags:",
        rb"\{\{ ?\w",  # a Jinja expression
    )
    return "playbook" in path or any(re.search(pattern, body) for pattern in confirming_patterns)


def _is_in_name(lines: list[bytes], line_index: int) -> bool:
    """Return whether the nearest key, on the line or on one of a few above it, is `name`."""
    first_index = max(0, line_index - _MAX_NAME_CONTINUATION_LINES)
    for line in reversed(lines[first_index : line_index + 1]):
        if key := _LINE_KEY.match(line):
            return key[1] == b"name"
    return False


def _extract_enclosing_entries(lines: list[bytes], line_indexes: list[int]) -> bytes:
    """Return the file with only the top-level entries that contain one of `line_indexes`.

    All other lines are emptied, which preserves the line numbers and makes parsing faster.
    """
    retained_lines = [b""] * len(lines)
    stop = 0
    for line_index in sorted(line_indexes):
        if line_index >= stop:
            start = _find_top_level_entry(lines, range(line_index, 0, -1), default=0)
            later_indexes = range(line_index + 1, len(lines))
            stop = _find_top_level_entry(lines, later_indexes, default=len(lines))
            retained_lines[start:stop] = lines[start:stop]
    return b"\n".join(retained_lines)


def _find_top_level_entry(lines: list[bytes], line_indexes: range, default: int) -> int:
    """Return the first of `line_indexes` at which a top-level entry starts, or else `default`."""
    return next((index for index in line_indexes if _TOP_LEVEL_ENTRY.match(lines[index])), default)


def _get_node_name(node: YamlMapping, default_name: object) -> str:
    """Return the redacted `name` of a task or play, or else `default_name`, or else ""."""
    for name in node.get("name"), default_name:
        if isinstance(name, str) and (title := redact_title(name)):
            return title
    return ""
