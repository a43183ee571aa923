"""The YAML dialects other than Ansible: Helm, Kubernetes, Compose, TOSCA and CloudFormation.

They are all lexed like Ansible, and each is divided into units by its own keys.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from dormant.languages.base import Language, UnitFinder
from dormant.languages.definitions.ansible import COMPOSE_SERVICES_KEY, YAML_LEXER, YamlLanguage
from dormant.languages.definitions.templates import find_go_definitions, find_jinja_blocks
from dormant.languages.lexer import BOM, LexedText
from dormant.languages.style import YAML_STYLE
from dormant.languages.units import Unit, find_last_code_line, format_short_title, iter_sections
from dormant.languages.yaml_tree import YamlMapping, YamlValue, parse_yaml

_ROOT_SECTION = ""  # The section key that stands for the document itself.
_TOSCA_SECTIONS = (
    *("node_templates", "node_types", "policies"),
    *("artifact_types", "capability_types", "relationship_types"),
)

# A document starts at a `---` line, or at the start of a file that does not begin with one.
_DOCUMENT_START = rb"(?m)\A(?=\s*+[^\s-])|^---.*+\n(?=.)"
_RESOURCE_KIND = rb"\nkind: *+(\w++)"
_RESOURCE_NAME = (
    rb"\nmetadata:(?:"
    # In block style, take the indentation of the first entry that is not a template directive,
    rb"(?=(?:\n[ \t]*+(?:\{\{.*+)?(?=\n))*+\n(?P<indent> ++))"
    # and skip to a key with that indentation, which excludes a nested key such as `labels.name`.
    rb"(?:\n(?=[ {\n]).*+)*?\n(?P=indent)"
    # In flow style, `name` must be the first key.
    rb"| *+\{ *+)"
    rb"name: *+(?P<name>(?(indent).*+|[^,}\n]*+))"
)

# A template expression that uses `.Values`, `.Release`, `.Chart`, `include` or `template`.
_HELM_EXPRESSION = rb"\{\{[^}\n]{0,200}?(?:\.(?:Values|Release|Chart)\b|(?:include|template) \")"
_HELM_VALUES_PATH = r"(?:^|/)values(?:[-.][\w.-]+)?\.ya?ml$"  # as in `values-prod.yaml`
_KUSTOMIZE_PATH = r"(?:^|/)kustomization\.ya?ml$"
_COMPOSE_PATH = r"(?:^|/)(?:docker-)?compose(?:[-.][\w.-]+)?\.ya?ml$"
_COMPOSE_SERVICES = rb"\n" + COMPOSE_SERVICES_KEY
# These two match both the YAML and the JSON form of a CloudFormation template.
_CLOUDFORMATION_RESOURCES = rb"""\n\s{0,8}"?Resources"?\s*+:"""
_CLOUDFORMATION_TYPE = rb"""Type"?\s*+: *+["']?AWS::"""
_JINJA_TAG = rb"\{[{%]"


def _find_resources(lexed: LexedText, code_lines: Sequence[bytes]) -> Iterator[Unit]:
    """Yield a unit such as `Deployment/web` for each document that has a `kind`.

    The text is searched instead of parsed, because a Helm template is not valid YAML.
    """
    text = lexed.blank_comments()
    lines = text.split(b"\n")
    for _, start, end in iter_sections(_DOCUMENT_START, text, code_lines):
        document = b"\n".join([b"", *lines[start - 1 : end]])
        if kind_match := re.search(_RESOURCE_KIND, document):
            title = kind_match[1]
            if name_match := re.search(_RESOURCE_NAME, document):
                title += b"/" + name_match["name"].strip(b"\"' ")
            first_code_line = next(
                (line_number for line_number in range(start, end) if code_lines[line_number - 1]),
                end,
            )
            yield Unit(format_short_title(title), "resource", first_code_line, end)


def _find_helm_units(lexed: LexedText, code_lines: Sequence[bytes]) -> Iterator[Unit]:
    """Yield the resources and the named templates of a Helm template file."""
    yield from _find_resources(lexed, code_lines)
    yield from find_go_definitions(lexed, code_lines)


def _find_section_entries(
    kinds_by_section: dict[str, str], lexed: LexedText, code_lines: Sequence[bytes]
) -> Iterator[Unit]:
    """Yield a unit for each entry of the top-level mappings that `kinds_by_section` names."""
    for document in parse_yaml(lexed.to_bytes()) or ():
        if not isinstance(document, YamlMapping):
            continue
        sections: dict[str, YamlValue] = {_ROOT_SECTION: document, **document}
        # TOSCA nests some of its sections one level deeper.
        topology = document.get("topology_template") or document.get("service_template")
        if isinstance(topology, dict):
            sections |= topology
        for section_key, kind in kinds_by_section.items():
            if isinstance(section := sections.get(section_key), YamlMapping):
                for name, (start, end) in section.line_ranges.items():
                    last_line = find_last_code_line(code_lines, start + 1, end + 1)
                    yield Unit(name, kind, start + 1, last_line)


def _create_dialect(name: str, unit_finder: UnitFinder) -> Language:
    return YamlLanguage(name, lexer=YAML_LEXER, style=YAML_STYLE, unit_finder=unit_finder)


def _create_section_dialect(name: str, kinds_by_section: dict[str, str]) -> Language:
    """Return a dialect whose units are the entries of the sections in `kinds_by_section`."""
    return _create_dialect(name, partial(_find_section_entries, kinds_by_section))


HELM = _create_dialect("helm", _find_helm_units)
HELM_VALUES = _create_section_dialect("helm", {_ROOT_SECTION: "variable"})
JINJA_YAML = _create_dialect("jinja", find_jinja_blocks)
KUBERNETES = _create_dialect("kubernetes", _find_resources)
KUSTOMIZE = _create_section_dialect("kubernetes", {_ROOT_SECTION: "field"})
COMPOSE = _create_section_dialect("compose", {"services": "service"})
TOSCA = _create_section_dialect("tosca", dict.fromkeys(_TOSCA_SECTIONS, "resource"))
CLOUDFORMATION = _create_section_dialect(
    "cloudformation", {"Parameters": "parameter", "Resources": "resource", "Outputs": "output"}
)
# This has one dialect for each name that the `languages` setting can select.
MANIFEST_LANGUAGES = (HELM, KUBERNETES, COMPOSE, TOSCA, CLOUDFORMATION)


def detect_manifest_language(path: str, text: bytes) -> Language | None:
    """Return the dialect of a file that is not Ansible, or None if it is in no supported one."""
    text = b"\n" + text.removeprefix(BOM)  # Every top-level key now follows a line break.
    if re.search(_HELM_EXPRESSION, text):
        return HELM
    if re.search(_HELM_VALUES_PATH, path):
        return HELM_VALUES
    if re.search(_KUSTOMIZE_PATH, path):
        return KUSTOMIZE
    if re.search(_COMPOSE_PATH, path):
        return COMPOSE
    if b"\ntosca_definitions_version:" in text:
        return TOSCA
    if re.search(_CLOUDFORMATION_RESOURCES, text) and re.search(_CLOUDFORMATION_TYPE, text):
        return CLOUDFORMATION
    if b"\napiVersion:" in text and b"\nkind:" in text:
        return KUBERNETES
    if re.search(_COMPOSE_SERVICES, text):
        return COMPOSE
    if "/templates/" in f"/{path}" and re.search(_JINJA_TAG, text):
        return JINJA_YAML
    return None
