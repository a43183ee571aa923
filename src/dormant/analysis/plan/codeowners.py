"""Determine each file's owners from a commit's CODEOWNERS, by GitHub's or GitLab's rules."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dormant.analysis.plan.globs import RECURSIVE_WILDCARD, Glob
from dormant.common.errors import DormantError, create_unknown_name_error
from dormant.common.patterns import compile_lazily
from dormant.history.history import History
from dormant.languages.selection.content_rules import convert_to_utf8

GITHUB_PATH, GITLAB_PATH = ".github/CODEOWNERS", ".gitlab/CODEOWNERS"
SEARCH_PATHS = (GITHUB_PATH, "CODEOWNERS", "docs/CODEOWNERS", GITLAB_PATH)  # The first one applies.
MAX_FILE_BYTES = 3_000_000  # GitHub ignores a larger file.

_ANY_COMPONENT = "/"  # The index key of a pattern that has no literal path component.
_EMAIL = r"[\w.+'%-]++@[\w.-]*\w"
_GITHUB_ENTRY = compile_lazily(r"((?:\\.|[^\s\\\[\]])++)(?:\s++([^#]*+).*)?")
_GITHUB_OWNER = compile_lazily(rf"@[\w-]+(?:/[\w.-]+)?|{_EMAIL}")
_GITLAB_HEADER = compile_lazily(r"\^?\[([^\]]*+)\](?:\[[\s\d]*+\])?(\s[@\w.\-/\s+]*+)?")
_GITLAB_OWNER = compile_lazily(
    rf"(?<![\w.+'%-]){_EMAIL}"
    r"|(?<![\w@])@\w(?:[\w./-]*[\w-])?"
    r"|(?<!\S)@@(?i:developer|maintainer|owner)(?=[sS]?(?!\S))"
)
_GITLAB_DEFAULT_SECTION = "codeowners"


class OwnerRule(NamedTuple):
    """One line of CODEOWNERS."""

    section: str  # The name of a GitLab section, in lower case. GitHub has no sections.
    pattern: str  # A `Glob` pattern for the whole path from the repository's root.
    owners: tuple[str, ...]
    is_exclusion: bool = False  # GitLab's `!pattern` removes files from the section.


def parse_github_rules(text: str) -> Iterator[OwnerRule]:
    """Yield the rules of `text`. Like GitHub, skip each line that has invalid syntax.

    Negation, an escaped leading `#`, an unescaped bracket and a malformed owner are invalid.
    """
    for line in _iter_lines(text):
        if line.startswith(("!", "\\#")) or not (entry := _GITHUB_ENTRY.fullmatch(line)):
            continue
        owners = tuple((entry[2] or "").split())
        if all(map(_GITHUB_OWNER.fullmatch, owners)):
            yield OwnerRule("", _normalize_github_pattern(entry[1]), owners)


def _normalize_github_pattern(pattern: str) -> str:
    """Apply gitignore's rules, except that `docs/*` does not match in subdirectories."""
    segments = pattern.removesuffix("/").split("/")
    if len(segments) == 1:
        segments.insert(0, RECURSIVE_WILDCARD)
    elif not segments[0]:
        del segments[0]
    if pattern.endswith("/"):
        segments += ["*", RECURSIVE_WILDCARD] if segments[-1] != RECURSIVE_WILDCARD else ["*", "*"]
    elif segments[-1] == RECURSIVE_WILDCARD:
        segments.append("*")
    elif segments[-1] != "*":
        segments.append(RECURSIVE_WILDCARD)
    return "/".join(segments)


def has_gitlab_section(text: str) -> bool:
    """Return whether a line is a section header, and not a pattern that starts with a range."""
    return any(
        (header := _GITLAB_HEADER.match(line)) and (header[2] or header.end() == len(line))
        for line in _iter_lines(text)
    )


def parse_gitlab_rules(text: str) -> Iterator[OwnerRule]:
    """Yield the rules of `text`. GitLab has no inline comments: owners after a `#` count."""
    section, default_owners = _GITLAB_DEFAULT_SECTION, tuple[str, ...]()
    for line in _iter_lines(text):
        if header := _GITLAB_HEADER.match(line):
            section, default_owners = header[1].lower(), _find_gitlab_owners(header[2] or "")
        elif not line.startswith(("[", "^[")):  # An unclosed header is ignored.
            pattern, *remainder = re.split(r"(?<!\\)\s+", line, maxsplit=1)
            is_exclusion = pattern.startswith("!")
            owners = _find_gitlab_owners(remainder[0]) if remainder else default_owners
            yield OwnerRule(
                section,
                _normalize_gitlab_pattern(pattern.removeprefix("!")),
                () if is_exclusion else owners,
                is_exclusion,
            )


def _find_gitlab_owners(text: str) -> tuple[str, ...]:
    return tuple(_GITLAB_OWNER.findall(text))


def _normalize_gitlab_pattern(pattern: str) -> str:
    """Apply GitLab's rules: only a leading slash anchors, and only a trailing one recurses."""
    pattern = re.sub(r"\\\s+", " ", pattern)
    if not pattern.startswith("/"):
        pattern = f"/{RECURSIVE_WILDCARD}/{pattern}"
    if pattern.endswith("/"):
        pattern += f"{RECURSIVE_WILDCARD}/*"
    elif pattern.endswith(f"/{RECURSIVE_WILDCARD}"):  # It is recursive only before a slash.
        pattern = pattern.removesuffix("*")
    return pattern.removeprefix("/")


def _iter_lines(text: str) -> Iterator[str]:
    """Yield each stripped line that is neither blank nor a comment."""
    lines = map(str.strip, re.split(r"[\r\n]", text))
    return (line for line in lines if line and not line.startswith("#"))


class CodeOwners:
    """Looks up the owners of paths.

    In each section the last matching rule applies, unless an exclusion matches too. Each pattern
    is indexed by one of its literal path components, so a lookup tries only a few patterns.
    """

    def __init__(self, rules: Iterable[OwnerRule] = ()) -> None:
        self._rules = list(rules)
        self._sections = list(dict.fromkeys(rule.section for rule in self._rules))
        # A repeated pattern replaces the earlier rule of its section, even an exclusion.
        last_indexes = {
            (rule.section, rule.pattern): index for index, rule in enumerate(self._rules)
        }
        self._globs_by_component: dict[str, dict[int, Glob]] = defaultdict(dict)
        for (_, pattern), index in last_indexes.items():
            glob = Glob(pattern)
            rarest_component = min(
                glob.list_literal_components(),
                key=lambda component: len(self._globs_by_component[component]),
                default=_ANY_COMPONENT,
            )
            self._globs_by_component[rarest_component][index] = glob

    def get_owners(self, path: str) -> tuple[str, ...]:
        """Return the owners of `path` in all sections, without duplicates."""
        matching_indexes = [
            index
            for component in {*path.split("/"), _ANY_COMPONENT}
            for index, glob in self._globs_by_component.get(component, {}).items()
            if glob.matches(path)
        ]
        rules = [self._rules[index] for index in sorted(matching_indexes)]
        owners_by_section = {rule.section: rule.owners for rule in rules}
        owners_by_section |= {rule.section: () for rule in rules if rule.is_exclusion}
        owners = (name for section in self._sections for name in owners_by_section.get(section, ()))
        return tuple(dict.fromkeys(owners))

    def is_owned_by_any(self, path: str, names: Iterable[str]) -> bool:
        """Return whether one of the lower-case `names` owns `path`."""
        return not {owner.lower() for owner in self.get_owners(path)}.isdisjoint(names)

    def resolve_name(self, query: str) -> str:
        """Return the owner that `query` names, in lower case. It may omit the @ and the group."""
        names = sorted({name.lower() for rule in self._rules for name in rule.owners})
        bare_name = query.strip().lower().lstrip("@")
        matches = (
            [name for name in names if name == query.strip().lower()]
            or [name for name in names if name.lstrip("@") == bare_name]
            or [name for name in names if name.endswith(f"/{bare_name}")]
        )
        if not matches:
            raise create_unknown_name_error("owner", query, names)
        if len(matches) > 1:
            raise DormantError(
                f"The owner '{query}' is ambiguous: it may be {' or '.join(matches)}. Pass the full"
                " name.",
                about=query,
            )
        return matches[0]


def read_code_owners(history: History, *, required: bool) -> CodeOwners:
    """Read the head commit's CODEOWNERS.

    A missing or oversized file is an error if `required` is true, and otherwise assigns no owners.
    """
    blob_ids_by_path = {entry.path: entry.id for entry in history.get_head_entries()}
    if not (path := next((path for path in SEARCH_PATHS if path in blob_ids_by_path), None)):
        if not required:
            return CodeOwners()
        raise DormantError(
            f"This commit has no CODEOWNERS file. Commit one as any of {', '.join(SEARCH_PATHS)}"
            " (the name is case-sensitive), or choose a directory with `under=`.",
            code="not-found",
            about="CODEOWNERS",
        )
    content = history.objects.read_blobs([blob_ids_by_path[path]])[0] or b""
    if len(content) > MAX_FILE_BYTES:
        if not required:
            return CodeOwners()
        raise DormantError(
            f"{path} is over 3 MB, which is also GitHub's limit. Shorten the file.",
            code="too-large",
            about=path,
        )
    text = convert_to_utf8(content).decode("utf-8-sig", "replace")
    if path in (GITHUB_PATH, GITLAB_PATH):
        is_gitlab = path == GITLAB_PATH
    else:
        is_gitlab = ".gitlab-ci.yml" in blob_ids_by_path or has_gitlab_section(text)
    return CodeOwners(parse_gitlab_rules(text) if is_gitlab else parse_github_rules(text))
