"""Parse an Ansible file into its plays, blocks, tasks, roles and variables."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from dormant.languages.yaml_tree import YamlMapping, YamlValue, parse_yaml


def _split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DEPRECATED_KEYWORDS = _split_words(
    "accelerate accelerate_ipv6 accelerate_port always_run first_available_file static "
    "su su_exe su_flags su_pass su_user sudo sudo_exe sudo_flags sudo_pass sudo_user"
)
# The first key of a task that is neither one of these nor a `with_` loop names its module.
_TASK_KEYWORDS = DEPRECATED_KEYWORDS | _split_words(
    "action any_errors_fatal args async become become_exe become_flags become_method become_user "
    "changed_when check_mode collections connection debugger delay delegate_facts delegate_to diff "
    "environment failed_when ignore_errors ignore_unreachable listen local_action loop "
    "loop_control module_defaults name no_log notify poll port register remote_user retries "
    "run_once tags throttle timeout until vars when"
)
_ROLE_METADATA_KEYS = _split_words(
    "galaxy_info dependencies allow_duplicates collections argument_specs"
)
_PLAY_SECTIONS = ("pre_tasks", "tasks", "post_tasks", "handlers")
_BLOCK_SECTIONS = ("block", "rescue", "always")
# These modules take a command line, in which `key=value` is a parameter only for a few keys.
_FREE_FORM_MODULES = _split_words("command shell raw script win_command win_shell")
_FREE_FORM_PARAMETERS = _split_words(
    "chdir creates executable removes stdin stdin_add_newline strip_empty_ends warn"
)
# One argument, such as `dest={{ a | b }}/c`. Spaces inside quotes or Jinja tags do not end it.
_INLINE_ARGUMENT = (
    r"(?s)(?:\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)"  # Jinja tags
    r"""|"(?:[^"\\]++|\\.)*+"?|'[^']*+'?"""  # quoted text
    r"""|[^\s{"']++|\{)++"""  # any other text
)


class Task(NamedTuple):
    """One call of a module."""

    node: YamlMapping
    module: str  # The name without its collection. It is empty if the task names no module.
    collection: str  # This is empty for a short name, ansible.builtin and ansible.legacy.
    parameters: dict[str, YamlValue]  # These are merged from `args`, mappings and `key=value`.


@dataclass
class Playbook:
    """Any Ansible file: a playbook, a list of tasks, variables, or a role's metadata."""

    documents: list[YamlValue]
    plays: list[YamlMapping] = field(default_factory=list)
    imports: list[Task] = field(default_factory=list)  # The imports of other playbooks.
    blocks: list[YamlMapping] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)  # These are not in source order.
    roles: list[YamlValue] = field(default_factory=list)  # Each is a name or a mapping.
    variables: list[YamlMapping] = field(default_factory=list)  # The documents of variables.

    def list_keyword_nodes(self) -> list[YamlMapping]:
        """Return the nodes that accept keywords such as `when` and `vars`, including roles."""
        roles = [role for role in self.roles if isinstance(role, YamlMapping)]
        return [*self.list_nameable_nodes(), *roles]

    def list_nameable_nodes(self) -> list[YamlMapping]:
        """Return the plays, blocks, tasks and imports, in all of which `name` is a caption."""
        return [*self.plays, *self.blocks, *(task.node for task in self.tasks + self.imports)]


def parse_playbook(text: bytes) -> Playbook | None:
    """Return the structure of an Ansible file, or None if `parse_yaml` rejects it."""
    documents = parse_yaml(text)
    if documents is None:
        return None
    playbook = Playbook(documents)
    for document in documents:
        if not isinstance(document, YamlMapping):
            _add_plays_and_tasks(playbook, _list_mappings(document))
        elif "galaxy_info" in document or document.keys() <= _ROLE_METADATA_KEYS:
            playbook.roles += ensure_list(document.get("dependencies"))
        else:
            playbook.variables.append(document)
    return playbook


@lru_cache(maxsize=4096)  # The metrics call it for every key of every revision.
def strip_builtin_prefix(name: str) -> str:
    """Return the short name of a built-in module, such as `copy` for `ansible.builtin.copy`."""
    return name.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")


def ensure_list(value: YamlValue) -> list[YamlValue]:
    """Return a list unchanged, None as an empty list, and any other value as a list of one."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def _list_mappings(value: YamlValue) -> list[YamlMapping]:
    return [item for item in ensure_list(value) if isinstance(item, YamlMapping)]


def _list_section_items(node: YamlMapping, section_names: tuple[str, ...]) -> list[YamlMapping]:
    """Return the tasks and blocks that `node` lists under the keys `section_names`."""
    return [item for name in section_names for item in _list_mappings(node.get(name))]


def _add_plays_and_tasks(playbook: Playbook, items: list[YamlMapping]) -> None:
    """Add each of the top-level `items` of a document to `playbook` as a play, import or task."""
    has_plays = any("hosts" in item for item in items)
    for item in items:
        if "hosts" in item:
            playbook.plays.append(item)
            playbook.roles += ensure_list(item.get("roles"))
            _add_tasks(playbook, _list_section_items(item, _PLAY_SECTIONS))
        elif has_plays or any(strip_builtin_prefix(key) == "import_playbook" for key in item):
            playbook.imports.append(_parse_task(item))
        else:
            _add_tasks(playbook, [item])


def _add_tasks(playbook: Playbook, pending_items: list[YamlMapping]) -> None:
    """Move the tasks and blocks in `pending_items` to `playbook`, including all nested ones."""
    while pending_items:
        item = pending_items.pop()
        if "block" in item:
            playbook.blocks.append(item)
            pending_items += _list_section_items(item, _BLOCK_SECTIONS)
        else:
            playbook.tasks.append(_parse_task(item))


def _parse_task(node: YamlMapping) -> Task:
    """Return the module and the parameters of the task `node`."""
    full_name, parameter_sources = _find_module_call(node)
    if "{" in full_name:  # The dots in a templated name do not separate a collection.
        collection, module = "", full_name
    else:
        collection, _, module = strip_builtin_prefix(full_name).rpartition(".")
    parameters: dict[str, YamlValue] = {}
    for source in (node.get("args"), *parameter_sources):
        if isinstance(source, dict):
            parameters |= source
        elif isinstance(source, str) and "=" in source:
            parameters |= _parse_inline_parameters(source, module in _FREE_FORM_MODULES)
    return Task(node, module, collection, parameters)


def _find_module_call(node: YamlMapping) -> tuple[str, list[YamlValue]]:
    """Return a task's module name, and the values that can contain its parameters.

    The call is written as `copy: ...`, as `action: copy ...` or as `action: {module: copy}`.
    """
    action = node.get("action") or node.get("local_action")
    if isinstance(action, YamlMapping):
        name, inline_arguments = _split_first_word(str(action.get("module") or ""))
        parameters = {key: action[key] for key in action if key not in ("module", "args")}
        return name, [inline_arguments, parameters, action.get("args")]
    if isinstance(action, str):
        name, inline_arguments = _split_first_word(action)
        return name, [inline_arguments]
    module_keys = (key for key in node if key not in _TASK_KEYWORDS and not key.startswith("with_"))
    name = next(module_keys, "")
    return name, [node.get(name)]


def _split_first_word(text: str) -> tuple[str, str]:
    """Return the first inline argument in `text`, and the text after it."""
    match = re.search(_INLINE_ARGUMENT, text)
    return (match[0], text[match.end() :]) if match else ("", "")


def _parse_inline_parameters(text: str, is_free_form: bool) -> dict[str, str]:
    """Return the `key=value` arguments in `text`, without the quotes around the values."""
    arguments = (argument.partition("=") for argument in re.findall(_INLINE_ARGUMENT, text))
    return {
        key: value.strip("\"'")
        for key, equals_sign, value in arguments
        if equals_sign and (key in _FREE_FORM_PARAMETERS if is_free_form else key.isidentifier())
    }
