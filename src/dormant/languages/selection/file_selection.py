"""Combine the user's options, `.gitattributes` and the default rules into one file selection."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from dormant.common.errors import DormantError, create_unknown_name_error
from dormant.languages.base import Language
from dormant.languages.definitions.ansible import ANSIBLE
from dormant.languages.definitions.manifests import MANIFEST_LANGUAGES
from dormant.languages.registry import (
    INTERPRETERS_BY_LANGUAGE,
    LANGUAGES,
    PROSE_EXTENSIONS,
    detect_dialect,
    get_language,
    is_script_candidate,
)
from dormant.languages.selection.content_rules import (
    has_test_code,
    is_binary,
    is_generated,
    is_lfs_pointer,
)
from dormant.languages.selection.gitattributes import AttributeRule, resolve_attributes
from dormant.languages.selection.path_rules import (
    has_ambiguous_test_name,
    is_hidden,
    list_exclusion_reasons,
)

_LANGUAGE_ALIASES = {"cpp": "c++", "csharp": "c#", "bash": "shell", "golang": "go"}
# The languages that `detect_dialect` can find in a file whose path suggests another language.
_DIALECTS_BY_LANGUAGE = {
    "ansible": ["jinja", *(language.name for language in MANIFEST_LANGUAGES)],
    "ruby": ["chef"],
}
_C_HEADER_DIALECTS = ["c++"]


@dataclass(frozen=True)
class FileSelection:
    """Decides which files are analyzed, first from a file's path and then from its content.

    Patterns have the syntax of `.gitignore`. The exclusion reasons are listed in docs/files.md.
    """

    # If this is not empty, exactly the matching text files are selected, without the default rules.
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()  # This takes precedence over `include` and `add`.
    languages: Sequence[str] = ()  # If this is empty, every supported language is selected.
    tests: bool = False  # Whether test files are selected.
    # These files are selected in addition to the default ones; see `match_add_patterns`.
    add: Sequence[str] = ()
    attributes: tuple[AttributeRule, ...] = ()

    def __post_init__(self) -> None:
        """Validate and normalize the language names, and make the patterns hashable."""
        lower_names = (name.lower() for name in self.languages)
        language_names = tuple(_LANGUAGE_ALIASES.get(name, name) for name in lower_names)
        for name in language_names:
            if name not in LANGUAGES:
                raise create_unknown_name_error("language", name, LANGUAGES)
        object.__setattr__(self, "languages", language_names)
        for field_name in ("include", "exclude", "add"):
            object.__setattr__(self, field_name, tuple(getattr(self, field_name)))

    def get_path_exclusion(self, path: str) -> str | None:
        """Return the reason to exclude the file at `path`, or None if its content must decide."""
        if self.exclude and _compile_patterns(tuple(self.exclude))(path):
            return "excluded"
        language = get_language(path)
        if (unnamed_suffix := self.match_add_patterns(path)) is not None:
            return None if self.include else self._apply_path_rules(path, unnamed_suffix, language)
        if self.include and not _compile_patterns(tuple(self.include))(path):
            return "not included"
        # `get_content_exclusion` detects the language of a script from its `#!` line.
        is_script = language is None and is_script_candidate(path)
        if not (language or is_script or self.include):
            return "docs" if path.lower().endswith(PROSE_EXTENSIONS) else "not source code"
        if self.languages and not self._can_have_selected_language(path, language, is_script):
            return "other language" if language or self.include else "not source code"
        if self.include:
            return None
        reason = self._apply_path_rules(path, path, language)
        return "not source code" if reason and is_script else reason

    def get_content_exclusion(self, path: str, text: bytes) -> str | None:
        """Return the reason to exclude a file with the content `text`, or None if it is selected.

        The file must already have passed `get_path_exclusion`.
        """
        if is_binary(text):
            return "binary"
        if is_lfs_pointer(text):
            return "in Git LFS"
        language = get_language(path, text)
        unnamed_suffix = self.match_add_patterns(path)
        is_added = unnamed_suffix is not None
        if self.include:
            # `language` is Ansible for all YAML, so with `include` that name selects all YAML.
            if not self.languages or is_added or self._is_selected_language(language):
                return None
            is_selected = self._is_selected_language(detect_dialect(path, text))
            return None if is_selected else "other language"
        if language is ANSIBLE and text.startswith(b"$ANSIBLE_VAULT"):
            return "encrypted"
        dialect = detect_dialect(path, text)
        if not is_added and (reason := self._get_language_exclusion(language, dialect)):
            return reason
        is_added_by_name = unnamed_suffix == ""
        if is_added_by_name or not dialect:
            return None
        if not self.tests and has_ambiguous_test_name(path, dialect.name) and has_test_code(text):
            return "tests"
        if is_generated(dialect, text):
            is_overridden = resolve_attributes(path, self.attributes).get("generated") is not None
            return None if is_overridden else "generated"
        return None

    def match_add_patterns(self, path: str) -> str | None:
        """Return the part of `path` that the default rules still apply to, if `add` matches it.

        That part follows the last component that a matching pattern names literally. For the
        pattern `examples/` and the path `examples/tests/a.py`, it is `tests/a.py`. It is empty if
        the pattern names the file. Return None if `add` does not match `path`.
        """
        if not self.add or not _compile_patterns(tuple(self.add))(path):
            return None
        literal_names = {
            name
            for pattern in self.add
            if not pattern.startswith("!") and _compile_patterns((pattern,))(path)
            for name in pattern.split("/")
        }
        components = path.split("/")
        named_indexes = (index for index, name in enumerate(components) if name in literal_names)
        return "/".join(components[max(named_indexes, default=-1) + 1 :])

    def find_unmatched_patterns(self, paths: Sequence[str]) -> list[str]:
        """Return the patterns that match none of `paths`, and so are probably misspelled."""
        return [
            pattern
            for pattern in (*self.include, *self.add, *self.exclude)
            if not pattern.startswith("!") and not any(map(_compile_patterns((pattern,)), paths))
        ]

    def _apply_path_rules(
        self, path: str, checked_suffix: str, language: Language | None
    ) -> str | None:
        """Return the first reason to exclude `path`, applying the rules to `checked_suffix` of it.

        `.gitattributes` takes precedence over the default rules, but applies only to a whole path.
        """
        attribute_states = (
            resolve_attributes(path, self.attributes) if checked_suffix == path else {}
        )
        for reason, is_set in attribute_states.items():
            if is_set:
                return f"{reason}, by .gitattributes"
        language_name = language.family if language else "shell"
        for reason in list_exclusion_reasons(checked_suffix, language_name):
            if attribute_states.get(reason) is None and not (reason == "tests" and self.tests):
                return reason
        return "tooling" if is_hidden(checked_suffix) else None

    def _get_language_exclusion(
        self, language: Language | None, dialect: Language | None
    ) -> str | None:
        """Return the reason to exclude a file that is lexed as `language` and is in `dialect`."""
        if not dialect:
            return "other YAML" if language is ANSIBLE else "not source code"
        if not self.languages or self._is_selected_language(dialect):
            return None
        # Selecting C also selects a `.h` file in C++, but selecting Ansible does not select Helm.
        is_selected = language is not ANSIBLE and self._is_selected_language(language)
        return None if is_selected else "other language"

    def _is_selected_language(self, language: Language | None) -> bool:
        """Return whether `languages` names `language` or its family."""
        return bool(language and {language.name, language.family}.intersection(self.languages))

    def _can_have_selected_language(
        self, path: str, language: Language | None, is_script: bool
    ) -> bool:
        """Return whether the file's content could show that it is in one of `languages`."""
        if is_script:
            return not INTERPRETERS_BY_LANGUAGE.keys().isdisjoint(self.languages)
        if language is None:
            return False
        if path.endswith(".h"):
            dialects = _C_HEADER_DIALECTS
        else:
            dialects = _DIALECTS_BY_LANGUAGE.get(language.name, [])
        return self._is_selected_language(language) or not set(dialects).isdisjoint(self.languages)


@lru_cache(maxsize=64)
def _compile_patterns(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Return a function that tests whether a path matches the `.gitignore` lines `patterns`."""
    from pathspec import GitIgnoreSpec

    # A shell completes a path as `./src`, which is `/src` in the syntax of `.gitignore`.
    lines = [pattern[1:] if pattern.startswith("./") else pattern for pattern in patterns]
    try:
        spec = GitIgnoreSpec.from_lines("*" if line in (".", "/") else line for line in lines)
    except ValueError as error:
        raise DormantError(f"{error}. Write file patterns in the syntax of .gitignore.") from error
    return spec.match_file
