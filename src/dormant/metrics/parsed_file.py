"""The content of one file, lexed and parsed at most once for all of its product metrics."""

import re
from collections import Counter
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from dormant.languages.base import extract_file_code_lines
from dormant.languages.definitions.ansible import (
    ANSIBLE,
    find_playbook_units,
    is_ansible_variables_path,
    is_other_tool_yaml,
)
from dormant.languages.definitions.playbook import Playbook, strip_builtin_prefix
from dormant.languages.outline import Outline
from dormant.languages.registry import TEXT, detect_dialect, get_language
from dormant.languages.units import Unit
from dormant.metrics.ansible_modules import has_known_module
from dormant.metrics.playbook_cache import ParsedYaml, parse_playbook_revision

# A token of source code is a name or number, a run of operator characters, or any other character.
_SOURCE_TOKEN_PATTERN = rb"[\w$\x80-\xff]++|[-+*/%&|^<>=!:?]++|\S"
_ANSIBLE_DIRECTORY_PATTERN = r"(?:^|/)[^/]*(?:playbooks|roles|tasks|handlers|meta)/"
# Files that a role deploys, and the settings of tools such as Molecule or a CI service.
_OTHER_TOOL_PATH_PATTERN = r"(?:^|/)(?:files/|templates/|molecule\.ya?ml$|\.[^/]+$)"


class YamlScalars(NamedTuple):
    """The strings of a YAML file, at every depth."""

    keys: list[str]
    values: list[str]


class ParsedFile:
    """A file's path and content, with the representations that metrics need, built on first use."""

    def __init__(self, path: str, text: bytes) -> None:
        self.path = path
        self.text = text
        self.language = get_language(path, text) or TEXT
        self.lexed = self.language.lexer.tokenize(text)
        self.comments = list(compress(self.lexed.tokens, self.lexed.is_comment))

    @cached_property
    def is_ansible(self) -> bool:
        """Whether the file is Ansible's. YAML needs evidence in its content or its directory."""
        if self.language is not ANSIBLE:
            return False
        if is_ansible_variables_path(self.path):
            return True
        if is_other_tool_yaml(self.text):
            return False
        if dialect := detect_dialect(self.path, self.text):
            return dialect is ANSIBLE
        if self._parsed_yaml is None:
            return True  # Invalid YAML gets missing values, whichever tool it is for.
        has_known_task = any(map(has_known_module, self._parsed_yaml.playbook.tasks))
        return has_known_task or _is_in_ansible_directory(self.path)

    @cached_property
    def code_lines(self) -> list[bytes]:
        """The normalized code of each line. It is empty for a blank or comment line."""
        return extract_file_code_lines(self.language, self.text)

    @cached_property
    def playbook(self) -> Playbook | None:
        """The plays, tasks and variables, or None if the file is not valid Ansible YAML."""
        return self._parsed_yaml.playbook if self.is_ansible and self._parsed_yaml else None

    @cached_property
    def yaml_scalars(self) -> YamlScalars:
        """The keys and the scalar values of an Ansible file. Both are empty for any other file."""
        parsed = self._parsed_yaml if self.is_ansible else None
        return YamlScalars(parsed.keys, parsed.values) if parsed else YamlScalars([], [])

    @cached_property
    def outline(self) -> Outline | None:
        """The units and decisions, or None if there is no grammar or the file cannot be parsed."""
        language = self.language
        if language.name == "c":  # A header file may be C++.
            language = detect_dialect(self.path, self.text) or language
        return language.grammar.parse_outline(self.lexed) if language.grammar else None

    @cached_property
    def units(self) -> list[Unit] | None:
        """The functions, tasks or blocks, or None if the file cannot be parsed."""
        if self.playbook:
            return find_playbook_units(self.playbook, self.code_lines)
        return self.outline.units if self.outline else None

    @cached_property
    def token_counts(self) -> list[int]:
        """The number of occurrences of each distinct token outside comments."""
        if self.playbook:
            keys, values = self.yaml_scalars
            yaml_tokens = [*map(strip_builtin_prefix, keys), *" ".join(values).split()]
            return list(Counter(yaml_tokens).values())
        is_string = [not is_comment for is_comment in self.lexed.is_comment]
        strings = compress(self.lexed.tokens, is_string)
        code = b" ".join(self.lexed.code_segments)
        if self.language is ANSIBLE or self.language is TEXT:
            tokens = b" ".join([code, *strings]).split()
        else:
            tokens = [*re.findall(_SOURCE_TOKEN_PATTERN, code), *strings]
        return list(Counter(tokens).values())

    @cached_property
    def _parsed_yaml(self) -> ParsedYaml | None:
        return parse_playbook_revision(self.text)


def _is_in_ansible_directory(path: str) -> bool:
    """Return whether a playbook or role could load `path` as a file of variables."""
    directory_match = re.search(_ANSIBLE_DIRECTORY_PATTERN, path)
    if directory_match is None:
        return False
    return not re.search(_OTHER_TOOL_PATH_PATTERN, path[directory_match.end() :])
