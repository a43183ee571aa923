"""The structural metrics of Ansible files.

Together with the 6 text metrics, these are the 46 product metrics of Dalla Palma et al.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate, chain

from dormant.languages.definitions.playbook import DEPRECATED_KEYWORDS, Playbook, Task, ensure_list
from dormant.languages.yaml_tree import YamlMapping
from dormant.metrics.ansible_modules import (
    has_deprecated_module,
    has_external_module,
    has_fact_module,
)
from dormant.metrics.base import IAC_PAPER, Metric, MetricFamily, compute_mean
from dormant.metrics.parsed_file import ParsedFile

_CONDITIONAL_KEYWORDS = ("when", "changed_when", "failed_when", "until")
_FALSE_VALUES = ("no", "false", "off", "n", "0")
_COMMAND_MODULES = (
    *("command", "shell", "raw", "script", "expect", "psexec", "telnet"),
    *("win_command", "win_shell"),
)
_INCLUDE_MODULES = (
    *("import_playbook", "import_role", "import_tasks"),
    *("include", "include_role", "include_tasks", "include_vars"),
)
# For these modules, the `mode` parameter always means file permissions.
_FILE_WRITING_MODULES = (
    *("apt_repository", "archive", "assemble", "blockinfile", "copy", "file", "get_url"),
    *("htpasswd", "ini_file", "lineinfile", "replace", "template", "unarchive", "uri"),
    "yum_repository",
)
_PERMISSIONS_PATTERN = r"0?o?[0-7]{3,4}$|[ugoa]++[-+=][rwxXst]"
_STRING_LITERAL_PATTERN = r"""(?s)"(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?"""
# Group 1 is the content of `{{ }}`, and group 2 that of `{% %}`. Either may be unterminated.
_JINJA_TAG_PATTERN = r"(?s)\{\{[-+]?(.*?)(?:-?\}\}|\Z)|\{%[-+]?(.*?)(?:[-+]?%\}|\Z)"
# An operator between two operands. After a keyword, as in `else -1`, it is a sign.
_BINARY_OPERATOR_PATTERN = (
    r"[\w)\]](?<!\band)(?<!\bor)(?<!\bif)(?<!\belse)(?<!\bin)(?<!\bnot)"
    r"\s*+(?:\*\*|//|[-+*/%])(?=\s*+[-\w(\[{])"
)
_COMPARISON_PATTERN = r"\bi[sn]\b|[=!]=|[<>]=?"
_BOOLEAN_OPERATOR_PATTERN = r"\b(?:and|or|not)\b"
_FILE_EXISTS_PATTERN = r"\.stat\.(?:exists\b|\w++\s++is\s++(?:not\s++|un)?defined)"
_FILTER_PATTERN = r"\|\s*+[a-zA-Z_]"
_LOOKUP_PATTERN = r"(?<![\w.])(?:lookup|query|q)\s*+\("
_MAX_CACHED_EXPRESSIONS = 4096  # The revisions of a file repeat most of their expressions.


class AnsibleInputs:
    """A parsed Ansible file, with the derived data that several metrics share.

    In all expressions, each string literal is replaced with `0`, so that no pattern matches in it.
    """

    def __init__(self, playbook: Playbook, file: ParsedFile) -> None:
        self.playbook = playbook
        self.tasks = playbook.tasks
        self.keyword_nodes = playbook.list_keyword_nodes()  # Plays, blocks, tasks and roles.
        self.yaml_keys, yaml_values = file.yaml_scalars
        self.call_counts_by_module = Counter(
            task.module for task in playbook.tasks + playbook.imports if task.module
        )
        self.names = [
            name
            for node in playbook.list_nameable_nodes()
            if isinstance(name := node.get("name"), str)
        ]
        # One entry for each conditional keyword. Ansible combines its expressions with `and`.
        self.conditionals = [
            _list_expressions(node[keyword])
            for node in self.keyword_nodes
            for keyword in _CONDITIONAL_KEYWORDS
            if keyword in node
        ]
        self.conditions = list(chain.from_iterable(self.conditionals))
        assertions = [
            expression
            for task in playbook.tasks
            if task.module == "assert"
            for expression in _list_expressions(task.parameters.get("that"))
        ]
        # A condition that contains a Jinja tag is counted among the tags instead.
        bare_expressions = [
            expression
            for expression in self.conditions + assertions
            if "{{" not in expression and "{%" not in expression
        ]
        tag_contents = [_join_tag_contents(value) for value in yaml_values if "{" in value]
        self.expressions = bare_expressions + tag_contents
        # Entry i is the number of lines of code before the line with index i.
        self._cumulative_code_lines = list(accumulate(map(bool, file.code_lines), initial=0))

    def count_code_lines(self, node: YamlMapping) -> int:
        """Return the number of lines of code that `node` spans."""
        cumulative_counts = self._cumulative_code_lines
        stop = min(node.end + 1, len(cumulative_counts) - 1)
        return cumulative_counts[stop] - cumulative_counts[node.start]


_AnsibleCounter = Callable[[AnsibleInputs], int]


def _list_expressions(value: object) -> list[str]:
    """Return the expressions in a YAML `value`, which is one expression or a list of them."""
    return [_mask_string_literals(item) for item in ensure_list(value) if isinstance(item, str)]


@lru_cache(maxsize=_MAX_CACHED_EXPRESSIONS)
def _join_tag_contents(value: str) -> str:
    """Return the content of each Jinja tag in `value`, separated by semicolons."""
    return ";".join(
        _mask_string_literals(output_expression or statement)
        for output_expression, statement in re.findall(_JINJA_TAG_PATTERN, value)
    )


@lru_cache(maxsize=_MAX_CACHED_EXPRESSIONS)
def _mask_string_literals(expression: str) -> str:
    if "'" not in expression and '"' not in expression:
        return expression
    return re.sub(_STRING_LITERAL_PATTERN, "0", expression)


def _create_call_counter(*module_names: str) -> _AnsibleCounter:
    return lambda inputs: sum(inputs.call_counts_by_module[name] for name in module_names)


def _create_task_counter(count_in_task: Callable[[Task], int]) -> _AnsibleCounter:
    """Return a function that sums `count_in_task`, which may be a predicate, over all tasks."""
    return lambda inputs: sum(map(count_in_task, inputs.tasks))


def _create_match_counter(pattern: str) -> Callable[[list[str]], int]:
    """Return a function that counts the matches of `pattern` in a list of expressions."""

    @lru_cache(maxsize=_MAX_CACHED_EXPRESSIONS)
    def count_matches(expression: str) -> int:
        return len(re.findall(pattern, expression))

    return lambda expressions: sum(map(count_matches, expressions))


def _create_expression_counter(pattern: str) -> _AnsibleCounter:
    count_matches = _create_match_counter(pattern)
    return lambda inputs: count_matches(inputs.expressions)


def _create_condition_counter(pattern: str) -> _AnsibleCounter:
    count_matches = _create_match_counter(pattern)
    return lambda inputs: count_matches(inputs.conditions)


_count_boolean_operators = _create_condition_counter(_BOOLEAN_OPERATOR_PATTERN)


def _count_decisions(inputs: AnsibleInputs) -> int:
    implicit_and_count = sum(
        len(expressions) - 1 for expressions in inputs.conditionals if expressions
    )
    return implicit_and_count + _count_boolean_operators(inputs)


def _count_ignored_errors(inputs: AnsibleInputs) -> int:
    values = (str(node.get("ignore_errors") or "no").lower() for node in inputs.keyword_nodes)
    return sum(value not in _FALSE_VALUES for value in values)


def _count_prompts(inputs: AnsibleInputs) -> int:
    variable_count = sum(_count_entries(play.get("vars_prompt")) for play in inputs.playbook.plays)
    pause_count = sum(
        task.module == "pause" and "prompt" in task.parameters for task in inputs.tasks
    )
    return variable_count + pause_count


def _count_roles(inputs: AnsibleInputs) -> int:
    role_names = (
        role.get("role") or role.get("name") or role.get("src") if isinstance(role, dict) else role
        for role in inputs.playbook.roles
    )
    return len({name for name in role_names if isinstance(name, str)})


def _count_variables(inputs: AnsibleInputs) -> int:
    inline_count = sum(
        _count_entries(node.get("vars")) + ("register" in node) for node in inputs.keyword_nodes
    )
    return inline_count + sum(map(len, inputs.playbook.variables))


def _count_entries(value: object) -> int:
    return len(value) if isinstance(value, dict | list) else 0


def _has_loop(task: Task) -> bool:
    return _has_loop_keyword(tuple(task.node))


@lru_cache(maxsize=1024)  # Most tasks have one of a few combinations of keys.
def _has_loop_keyword(keys: tuple[str, ...]) -> bool:
    return any(key == "loop" or key.startswith("with_") for key in keys)


def _has_lineinfile_regex(task: Task) -> bool:
    return task.module == "lineinfile" and bool(task.parameters.keys() & {"regexp", "regex"})


def _has_permission_mode(task: Task) -> bool:
    """Return whether `task` sets file permissions.

    Other modules use `mode` for values such as push or pull, so theirs must look like permissions.
    """
    mode = task.parameters.get("mode")
    return isinstance(mode, str) and (
        task.module in _FILE_WRITING_MODULES or re.match(_PERMISSIONS_PATTERN, mode) is not None
    )


ANSIBLE_FAMILY: MetricFamily[AnsibleInputs] = MetricFamily(
    title="Ansible",
    description=(
        "These metrics apply to playbooks, task lists and files of variables, and are missing if "
        "the YAML is invalid. Other YAML, such as TOSCA, Helm or the settings of a tool, has only "
        "the text metrics. A top-level mapping counts as a file of variables only in one of "
        "Ansible's directories. Tasks are counted in every section, including `pre_tasks`, "
        "`post_tasks`, `handlers` and blocks at any depth. The short name and the fully qualified "
        "name of a module are equivalent. A *conditional* is the value of `when`, `changed_when`, "
        "`failed_when` or `until`. An *expression* is a conditional, an assertion, or the content "
        "of `{{ }}` or `{% %}`. String literals in conditionals and expressions are ignored."
    ),
    source=IAC_PAPER,
    sets=("ansible",),
    metrics=(
        Metric(
            "avg_play_size",
            "The mean number of lines of code in a play.",
            lambda inputs: compute_mean(
                [inputs.count_code_lines(play) for play in inputs.playbook.plays]
            ),
            is_integer=False,
        ),
        Metric(
            "avg_task_size",
            "The mean number of lines of code in a task.",
            lambda inputs: compute_mean(
                [inputs.count_code_lines(task.node) for task in inputs.tasks]
            ),
            is_integer=False,
        ),
        Metric(
            "num_authorized_key",
            "The number of tasks that call `authorized_key`.",
            _create_call_counter("authorized_key"),
        ),
        Metric(
            "num_block_error_handling",
            "The number of blocks that have a `rescue` or `always` section.",
            lambda inputs: sum(
                "rescue" in block or "always" in block for block in inputs.playbook.blocks
            ),
        ),
        Metric("num_blocks", "The number of blocks.", lambda inputs: len(inputs.playbook.blocks)),
        Metric(
            "num_commands",
            "The number of tasks that call `command`, `shell`, `raw`, `script`, `expect`, "
            "`psexec`, `telnet`, `win_command` or `win_shell`.",
            _create_call_counter(*_COMMAND_MODULES),
        ),
        Metric(
            "num_conditions",
            "The number of `is`, `in`, `==`, `!=`, `<`, `<=`, `>` and `>=` operators in "
            "conditionals.",
            _create_condition_counter(_COMPARISON_PATTERN),
        ),
        Metric(
            "num_decisions",
            "The number of `and`, `or` and `not` operators in conditionals. A list of n conditions "
            "adds n - 1.",
            _count_decisions,
        ),
        Metric(
            "num_deprecated_keywords",
            "The number of uses of keywords that Ansible has removed, such as `sudo`, `always_run` "
            "and `static`.",
            lambda inputs: sum(
                len(DEPRECATED_KEYWORDS.intersection(node)) for node in inputs.keyword_nodes
            ),
        ),
        Metric(
            "num_deprecated_modules",
            "The number of tasks whose module is deprecated or removed as of Ansible 12, such as "
            "`include`.",
            _create_task_counter(has_deprecated_module),
        ),
        Metric(
            "num_distinct_modules",
            "The number of distinct modules that the tasks call.",
            lambda inputs: len({task.module for task in inputs.tasks} - {""}),
        ),
        Metric(
            "num_external_modules",
            "The number of tasks whose module is not from ansible-core or a community collection.",
            _create_task_counter(has_external_module),
        ),
        Metric(
            "num_fact_modules",
            "The number of tasks that call `setup`, or a module whose name ends in `_facts` or "
            "`_info`.",
            _create_task_counter(has_fact_module),
        ),
        Metric(
            "num_file_exists",
            "The number of tests in conditionals of `.stat.exists`, or of whether a field of "
            "`.stat` is defined.",
            _create_condition_counter(_FILE_EXISTS_PATTERN),
        ),
        Metric(
            "num_file_mode",
            "The number of tasks that set file permissions with `mode`.",
            _create_task_counter(_has_permission_mode),
        ),
        Metric(
            "num_file_modules",
            "The number of tasks that call `file`.",
            _create_call_counter("file"),
        ),
        Metric(
            "num_filters",
            "The number of filters in expressions.",
            _create_expression_counter(_FILTER_PATTERN),
        ),
        Metric(
            "num_ignore_errors",
            "The number of uses of `ignore_errors` whose value is not false.",
            _count_ignored_errors,
        ),
        *(
            Metric(f"num_{name}", f"The number of uses of `{name}`.", _create_call_counter(name))
            for name in _INCLUDE_MODULES
        ),
        Metric(
            "num_keys",
            "The number of keys in YAML mappings, at any depth.",
            lambda inputs: len(inputs.yaml_keys),
        ),
        Metric(
            "num_lookups",
            "The number of calls of `lookup`, `query` and `q` in expressions.",
            _create_expression_counter(_LOOKUP_PATTERN),
        ),
        Metric(
            "num_loops",
            "The number of tasks that have `loop` or a keyword that starts with `with_`.",
            _create_task_counter(_has_loop),
        ),
        Metric(
            "num_math_operations",
            "The number of binary `+`, `-`, `*`, `/`, `//`, `%` and `**` operators in expressions.",
            _create_expression_counter(_BINARY_OPERATOR_PATTERN),
        ),
        Metric(
            "num_names_with_vars",
            "The number of names of plays, blocks and tasks that contain `{{ }}`.",
            lambda inputs: sum("{{" in name for name in inputs.names),
        ),
        Metric(
            "num_parameters",
            "The number of parameters passed to modules as a mapping, as `key=value`, or under "
            "`args`.",
            _create_task_counter(lambda task: len(task.parameters)),
        ),
        Metric(
            "num_paths",
            "The number of parameters named `path`, `src` or `dest`.",
            _create_task_counter(
                lambda task: len(task.parameters.keys() & {"path", "src", "dest"})
            ),
        ),
        Metric("num_plays", "The number of plays.", lambda inputs: len(inputs.playbook.plays)),
        Metric(
            "num_prompts",
            "The number of entries of `vars_prompt`, plus the `pause` tasks that have a prompt.",
            _count_prompts,
        ),
        Metric(
            "num_regex",
            "The number of tasks that pass a regular expression to `lineinfile`.",
            _create_task_counter(_has_lineinfile_regex),
        ),
        Metric(
            "num_roles",
            "The number of distinct roles under `roles`, or under the `dependencies` of a role.",
            _count_roles,
        ),
        Metric(
            "num_tasks",
            "The number of tasks and handlers. A block does not count as a task.",
            lambda inputs: len(inputs.tasks),
        ),
        Metric(
            "num_unique_names",
            "The number of names of plays, blocks and tasks that occur exactly once.",
            lambda inputs: list(Counter(map(str.strip, inputs.names)).values()).count(1),
        ),
        Metric("num_uri", "The number of tasks that call `uri`.", _create_call_counter("uri")),
        Metric(
            "num_vars",
            "The number of variables defined under `vars`, by `register`, or at the top level of a "
            "file of variables.",
            _count_variables,
        ),
    ),
)
