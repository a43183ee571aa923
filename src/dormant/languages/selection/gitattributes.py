"""Read which files a commit's `.gitattributes` mark as generated, vendored or documentation."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from dormant.common.patterns import compile_lazily

GITATTRIBUTES_FILE_NAME = ".gitattributes"
# A pattern with more `*` wildcards is ignored, because each one multiplies the time to match it.
MAX_WILDCARDS = 6

_REASONS_BY_ATTRIBUTE = {
    "linguist-generated": "generated",
    "linguist-vendored": "vendored",
    "linguist-documentation": "docs",
}
_MACRO_PREFIX = "[attr]"
_ATTRIBUTE_LINE = compile_lazily(
    r'\s*+(?:"(?P<quoted>(?:[^"\\]|\\.)*+)"|(?P<unquoted>[^\s#]\S*+))\s++(?P<attributes>.*)'
)
# One element of a glob: `**/`, a final `/**`, `*`, `?`, a class such as `[!a-z]`, or a character.
_GLOB_ELEMENT = compile_lazily(r"(?<![^/])\*\*/|/\*\*$|\*+|\?|\[[!^]?\]?[^\]]*\]|\\?.")
_REGEXES_BY_WILDCARD = {"**/": "(?:.*/)?", "/**": "/.+", "?": "[^/]"}


class AttributeRule(NamedTuple):
    """One linguist attribute on one line of a `.gitattributes` file."""

    directory: str  # The directory of that file, which is empty or ends in a slash.
    pattern: str
    reason: str  # The exclusion reason: "generated", "vendored" or "docs".
    is_set: bool | None  # None means `!attribute`, which cancels the earlier rules.


def parse_attribute_rules(contents_by_path: Mapping[str, bytes]) -> tuple[AttributeRule, ...]:
    """Return the rules of the `.gitattributes` files among `contents_by_path`.

    A later rule takes precedence, so the rules of deeper directories come last.
    """
    attributes_by_macro: dict[str, list[str]] = {}
    rules: list[AttributeRule] = []
    paths = [
        path for path in contents_by_path if path.rpartition("/")[2] == GITATTRIBUTES_FILE_NAME
    ]
    for path in sorted(paths, key=lambda path: (path.count("/"), path)):
        directory = path.removesuffix(GITATTRIBUTES_FILE_NAME)
        for line in contents_by_path[path].decode("utf-8-sig", "replace").splitlines():
            if not (match := _ATTRIBUTE_LINE.match(line)):
                continue
            pattern = match["unquoted"] or re.sub(r"\\(.)", r"\1", match["quoted"])
            attributes = [
                attribute
                for word in match["attributes"].split()
                for attribute in attributes_by_macro.get(word, [word])
            ]
            if pattern.startswith(_MACRO_PREFIX):
                attributes_by_macro[pattern.removeprefix(_MACRO_PREFIX)] = attributes
            elif len(re.findall(r"\*+", pattern)) <= MAX_WILDCARDS:
                rules += _iter_line_rules(directory, pattern, attributes)
    return tuple(rules)


def resolve_attributes(path: str, rules: tuple[AttributeRule, ...]) -> dict[str, bool | None]:
    """Return `is_set` of the last rule that matches `path`, for each reason that has one."""
    return {
        rule.reason: rule.is_set
        for rule in rules
        if path.startswith(rule.directory)
        and _compile_glob(rule.pattern).fullmatch(path, len(rule.directory))
    }


def _iter_line_rules(
    directory: str, pattern: str, attributes: list[str]
) -> Iterator[AttributeRule]:
    """Yield a rule for each linguist attribute: `name`, `name=value`, `-name` or `!name`."""
    for attribute in attributes:
        name, _, value = attribute.lstrip("-!").partition("=")
        if name in _REASONS_BY_ATTRIBUTE:
            is_unset = attribute.startswith("-") or value == "false"
            is_set = None if attribute.startswith("!") else not is_unset
            yield AttributeRule(directory, pattern, _REASONS_BY_ATTRIBUTE[name], is_set)


@lru_cache(maxsize=4096)
def _compile_glob(pattern: str) -> re.Pattern[str]:
    """Return the regular expression of the paths that `pattern` matches.

    Unlike in `.gitignore`, a pattern that matches a directory does not match the files in it.
    """
    any_directory = "" if "/" in pattern else _REGEXES_BY_WILDCARD["**/"]
    regex = any_directory + _GLOB_ELEMENT.sub(_translate_glob_element, pattern.removeprefix("/"))
    try:
        return re.compile(regex, re.DOTALL)
    except re.error:  # A reversed range such as `[z-a]` matches nothing.
        return re.compile("(?!)")


def _translate_glob_element(match: re.Match[str]) -> str:
    """Return the regular expression for one match of `_GLOB_ELEMENT`."""
    element = match[0]
    if element in _REGEXES_BY_WILDCARD:
        return _REGEXES_BY_WILDCARD[element]
    if element[0] == "*":
        return "[^/]*"
    if element[0] == "[" and len(element) > 2:
        negation, members = ("^", element[2:-1]) if element[1] in "!^" else ("", element[1:-1])
        escaped_members = re.escape(members).replace(r"\-", "-")
        return f"(?!/)[{negation}{escaped_members}]"
    return re.escape(element[-1])
