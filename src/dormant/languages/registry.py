"""List every supported language, and detect the language of a file.

`get_language` needs only the path and the first line, and determines how a file is lexed.
`detect_dialect` also searches the content, for example to distinguish Helm from Ansible.
"""

import re
from functools import lru_cache

from dormant.common.patterns import compile_lazily
from dormant.languages.base import Language
from dormant.languages.definitions import c_family, compiled, jvm, python, scripting, web
from dormant.languages.definitions.ansible import ANSIBLE, is_ansible_file
from dormant.languages.definitions.infrastructure import BICEP, DOCKERFILE, PUPPET, TERRAFORM
from dormant.languages.definitions.manifests import (
    CLOUDFORMATION,
    MANIFEST_LANGUAGES,
    detect_manifest_language,
)
from dormant.languages.definitions.sql import SQL
from dormant.languages.definitions.templates import (
    HTML_TEMPLATE_VARIANTS,
    JINJA,
    TEMPLATE_LANGUAGES,
)
from dormant.languages.style import TEXT_STYLE
from dormant.languages.units import Unit

TEXT = Language("text", style=TEXT_STYLE)  # The fallback for a file in no supported language.

PROGRAMMING_LANGUAGES = (
    scripting.CHEF,
    c_family.CPP,
    BICEP,
    c_family.C,
    c_family.CSHARP,
    jvm.CLOJURE,
    compiled.DART,
    scripting.ELIXIR,
    compiled.GO,
    jvm.GROOVY,
    jvm.JAVA,
    web.JAVASCRIPT,
    jvm.KOTLIN,
    scripting.LUA,
    python.NOTEBOOK,
    scripting.PERL,
    web.PHP,
    scripting.POWERSHELL,
    PUPPET,
    python.PYTHON,
    scripting.RUBY,
    compiled.RUST,
    jvm.SCALA,
    scripting.SHELL,
    compiled.SWIFT,
    web.TSX,
    web.TYPESCRIPT,
    web.VUE,
    web.SVELTE,
)
_ALL_LANGUAGES = (
    ANSIBLE,
    TERRAFORM,
    SQL,
    DOCKERFILE,
    *MANIFEST_LANGUAGES,
    *TEMPLATE_LANGUAGES,
    *PROGRAMMING_LANGUAGES,
)
# If two definitions share a name, as TSX and TypeScript do, this has the later one.
LANGUAGES = {language.name: language for language in _ALL_LANGUAGES}
_LANGUAGES_BY_FILE_PATTERN = {
    pattern: language for language in _ALL_LANGUAGES for pattern in language.file_patterns
}

# The programs that a `#!` line can name.
INTERPRETERS_BY_LANGUAGE = {
    "shell": ("sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"),
    "python": ("python", "pypy", "uv"),
    "ruby": ("ruby", "jruby"),
    "perl": ("perl",),
    "javascript": ("node", "nodejs"),
    "typescript": ("deno", "bun", "tsx", "ts-node"),
    "php": ("php",),
    "lua": ("lua", "luajit"),
    "powershell": ("pwsh",),
    "groovy": ("groovy",),
    "elixir": ("elixir",),
}
_LANGUAGES_BY_INTERPRETER = {
    interpreter.encode(): LANGUAGES[name]
    for name, interpreters in INTERPRETERS_BY_LANGUAGE.items()
    for interpreter in interpreters
}
_MAX_SHEBANG_BYTES = 200

PROSE_EXTENSIONS = (".md", ".rst", ".adoc", ".txt", ".markdown")
# A file with one of these extensions is not a Jinja template, even under `templates/`.
_NON_JINJA_EXTENSIONS = (
    *PROSE_EXTENSIONS,
    *(".png", ".jpg", ".jpeg", ".gif", ".ico", ".svg", ".pdf", ".zip", ".gz", ".jar"),
    ".template",
)
# Names without an extension that are never scripts, such as LICENSE, Makefile and changelog.
_NON_SCRIPT_NAME = compile_lazily(
    r"[A-Z_-]+|[A-Z]\w*file|(?i:change(?:log|s)|news|readme|licen[cs]e|copyright|makefile)"
)
# This matches `cfn/vpc.json`, `vpc.cfn.json` and `vpc.template`.
_CLOUDFORMATION_PATH = compile_lazily(
    r"(?:(?:^|/)(?:cloudformation|cfn)/.*\.json|\.(?:template|cfn?)\.json|\.template)$"
)
# This matches `cookbooks/web/a.rb`, `recipes/default.rb`, and `resources/site.rb` at the root.
_CHEF_PATH = compile_lazily(
    r"(?:^|/)(?:cookbooks/.+|recipes/[^/]+)\.rb$|^(?:resources|providers)/\w+\.rb$"
)
# Syntax that C lacks, such as `class A`, `namespace`, `#include <vector>`, `std::` or `) const {`.
_CPP_SYNTAX = compile_lazily(
    rb"(?m)^[ \t]*+(?:class \w|namespace\b|template ?<|p(?:ublic|rivate):|virtual |explicit "
    rb"|# *include <\w+>)|\bstd::|\) const *[{;]"
)
_TEMPLATE_TAG = rb"\{[{%]|<%"  # `{{`, `{%` or `<%`
_WEB_PAGE_NAME = r"html|\.(?:htm|xml|s?css|vue)\b"  # as in `index.html.j2`


def is_script_candidate(path: str) -> bool:
    """Return whether the file could be a script whose language only its `#!` line determines."""
    name = path[path.rfind("/") + 1 :]
    return "." not in name and not _NON_SCRIPT_NAME.fullmatch(name)


def get_language(path: str, text: bytes = b"") -> Language | None:
    """Return the language that the file is lexed as, or None if it has no supported language.

    Only the first line of `text` is used. Every YAML file is lexed as Ansible.
    """
    name = path[path.rfind("/") + 1 :].lower()
    dot_index = name.rfind(".")
    if dot_index < 0 and ("/group_vars/" in f"/{path}" or "/host_vars/" in f"/{path}"):
        return None if name in ("readme", "license") else ANSIBLE
    if text.startswith(b"#!") and is_script_candidate(path) and not _is_under_templates(path):
        return _get_shebang_language(text)
    extension = name[max(dot_index, 0) :]
    language = _LANGUAGES_BY_FILE_PATTERN.get(name) or _LANGUAGES_BY_FILE_PATTERN.get(extension)
    if language:
        return _select_template_variant(name, language)
    has_dockerfile_prefix = name.startswith(("dockerfile.", "dockerfile-"))
    if has_dockerfile_prefix and not name.endswith((*PROSE_EXTENSIONS, "ignore")):
        return DOCKERFILE
    if _is_under_templates(path) and not name.endswith(_NON_JINJA_EXTENSIONS):
        if _CLOUDFORMATION_PATH.search(path):
            return CLOUDFORMATION
        return _select_template_variant(name, JINJA)
    if name.endswith(("json", "template")) and _CLOUDFORMATION_PATH.search(path):
        return CLOUDFORMATION
    return None


@lru_cache(maxsize=1)  # A file is classified and then measured.
def detect_dialect(path: str, text: bytes) -> Language | None:
    """Return the result of `get_language`, refined by the whole of `text`.

    Return None if the content shows that the file is in no supported language.
    """
    language = get_language(path, text)
    if language is ANSIBLE:
        return ANSIBLE if is_ansible_file(path, text) else detect_manifest_language(path, text)
    if language is CLOUDFORMATION:
        return language if detect_manifest_language(path, text) is language else None
    if language and language.name == JINJA.name and not path.lower().endswith(JINJA.file_patterns):
        # Only the directory suggests that this is a template, so it must also contain a tag.
        return language if re.search(_TEMPLATE_TAG, text) else None
    if path.endswith(".ts") and text.lstrip().startswith(b"<?xml"):
        return None  # Qt's translation files have the same extension as TypeScript.
    if language and language.name == "ruby" and _CHEF_PATH.search(path):
        return scripting.CHEF
    return c_family.CPP if path.endswith(".h") and _CPP_SYNTAX.search(text) else language


def detect_language(path: str, text: bytes) -> Language:
    """Return the most specific language of a file, or `TEXT` if it has none."""
    return detect_dialect(path, text) or get_language(path, text) or TEXT


def extract_units(path: str, text: bytes) -> list[Unit]:
    """Return the units of a file in its detected language, sorted by their first line."""
    return detect_language(path, text).find_units(text)


def _get_shebang_language(text: bytes) -> Language | None:
    """Return the language of the first known interpreter on the `#!` line of `text`."""
    # The interpreter can follow `env` and its options, and can have a version, as in `python3.12`.
    words = text[len(b"#!") : _MAX_SHEBANG_BYTES].partition(b"\n")[0].split()
    programs = (word.rpartition(b"/")[2].rstrip(b"0123456789.") for word in words)
    return next(filter(None, map(_LANGUAGES_BY_INTERPRETER.get, programs)), None)


def _select_template_variant(file_name: str, language: Language) -> Language:
    """Return the HTML variant of a template language for a web page, and otherwise `language`."""
    if language in HTML_TEMPLATE_VARIANTS and re.search(_WEB_PAGE_NAME, file_name):
        return HTML_TEMPLATE_VARIANTS[language]
    return language


def _is_under_templates(path: str) -> bool:
    return "/templates/" in f"/{path}"
