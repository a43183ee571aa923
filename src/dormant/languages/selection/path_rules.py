"""Detect from its path alone that a file is not part of a project's own source code.

The reasons to exclude a file are "tests", "vendored", "generated", "docs", "examples" and
"tooling". In the patterns of this module, the name of the group that matches is the reason.
"""

import re
from functools import lru_cache
from typing import NamedTuple

_ROOT = "/"  # The context of a top-level directory.

# These directory names always give a reason. The names in all tables are in lower case.
_DIRECTORY_NAMES_BY_REASON = {
    "tests": "test tests __tests__ __mocks__ __fixtures__ testdata testsuite testcases "
    "testutil testutils testhelper testhelpers testsupport mocks "
    "unittest unittests systest molecule e2e cypress fuzz fuzzing fuzzers "
    "bench benches benchmark benchmarks",
    "vendored": "vendor vendored _vendor third_party third-party thirdparty 3rdparty "
    "3rd_party node_modules bower_components site-packages godeps .terraform .yarn .venv "
    "venv galaxy_roles dbt_packages",
    "generated": "generated __generated__ generated-sources gen-java gen-py gen-cpp "
    "autogen cdk.out",
    "docs": "doc docs documentation docsite javadoc jsdoc apidocs",
    "examples": "example examples _example _examples",
}
_REASONS_BY_DIRECTORY_NAME = {
    name: reason for reason, names in _DIRECTORY_NAMES_BY_REASON.items() for name in names.split()
}

# Each rule has contexts, directory names and a reason. A context is the name of the parent
# directory or of the language. These rules take precedence, and the reason None selects the files.
_CONTEXT_RULES = (
    (_ROOT, "testing t spec specs perf", "tests"),
    (_ROOT, "deps extern", "vendored"),
    (_ROOT, "website", "docs"),
    (_ROOT, "sample demo", "examples"),
    ("src", "it testfixtures", "tests"),
    ("features", "step_definitions", "tests"),  # Cucumber's test steps
    ("collections", "ansible_collections", "vendored"),
    ("ruby puppet javascript typescript", "spec specs", "tests"),
    ("javascript typescript", "dist", "generated"),
    ("c c++", "bundled", "vendored"),
    ("src", "molecule", None),  # the source of Molecule itself
    ("plugins", "test", None),  # Ansible's plugins for Jinja tests
    ("python", "test_plugins", None),
    ("go", "doc", None),  # a Go package named doc
    ("app pages routes", "docs", None),  # a route of a web application
    (f"{_ROOT} ios macos", "pods carthage", "vendored"),
    ("plugins", "doc_fragments", "docs"),
    ("internal pkg", "testing", "tests"),
)
_REASONS_BY_CONTEXT_AND_NAME = {
    (context, name): reason
    for contexts, names, reason in _CONTEXT_RULES
    for context in contexts.split()
    for name in names.split()
}

# These names can also be an application's domain terms. They give a reason only at the root of the
# repository or of a package in a monorepo, or in a directory of assets.
_REASONS_BY_AMBIGUOUS_NAME = {
    "vendors": "vendored",
    "samples": "examples",
    "demos": "examples",
    "fixtures": "tests",
}
_ASSET_DIRECTORIES = frozenset({"assets", "static", "public", "js", "scripts"})
_MONOREPO_DIRECTORIES = frozenset({"packages", "crates", "modules", "sdk"})
# A domain term gives no reason next to one of `_APPLICATION_MODULES`, as in `vendors/models.py`.
_DOMAIN_TERMS = frozenset({*_REASONS_BY_AMBIGUOUS_NAME, "vendor", "sample", "website"})
_APPLICATION_MODULES = frozenset(
    {
        *("models", "views", "controllers", "serializers", "forms"),
        *("admin", "apps", "urls", "services", "migrations"),
    }
)

_JVM_LANGUAGES = frozenset({"java", "kotlin", "scala", "groovy", "clojure"})
_JVM_PACKAGE_ROOTS = frozenset({"org", "com", "net", "io", "edu", "javax"})
_ROLE_DIRECTORIES = frozenset({"tasks", "handlers", "defaults", "vars", "meta"})
_ANSIBLE_MODULE_DIRECTORIES = ("/library", "/plugins/modules")
_TEMPLATE_DIRECTORIES_BY_LANGUAGE = {"jinja": "templates", "erb": "templates", "sql": "macros"}

_DIRECTORY_NAME_PATTERN = (
    # core-tests, test_data, App.Specs, App.Benchmarks, androidTest
    r"(?P<tests>(?i:[-_.](?:unit|integration)?tests?$|^tests?[-_]|\.specs$|\.benchmarks$)"
    r"|\wTests?$)"
    # core-examples, iOS Example
    r"|(?P<examples>-(?:examples|samples)$| Examples?$)"
)
# The test code of Cucumber and behave. Other files under `features/` are often the product itself.
_BEHAVIOUR_TEST_PATH = (
    r"features/(?:(?:support/.*|step_definitions)\.rb|(?:steps/.*|environment)\.py)$"
)
# In a subdirectory, a file with one of these names is often part of the product.
_REASONS_BY_ROOT_FILE = {"setup.py": "tooling", "test.c": "tests", "test.cpp": "tests"}
_FILE_NAME_PATTERNS_BY_REASON = {
    "generated": (
        r".*(?:[.-]min|\.bundle)\.js",
        r".*(?:\.pb(?:\.gw)?\.(?:go|cc|h)|_pb2(?:_grpc)?\.py)",  # Protocol Buffers
        r".*(?:[._]generated\.(?!y)\w+|\.gen\.\w+|_gen\.go)",  # `(?!y)` exempts YAML.
        r".*\.(?i:designer|g|freezed)\.(?:cs|dart)",
        r"zz_generated.*",  # Kubernetes
    ),
    "vendored": (
        r"(?:jquery(?:[-.].*)?|bootstrap-[\d.]+)\.js",
        r"ez_setup\.py|versioneer\.py|gradlew|mvnw",  # the bootstrap scripts of build tools
        r"ltmain\.sh|install-sh|depcomp|missing|mkinstalldirs|ylwrap|test-driver",  # Autotools
    ),
    "tests": (
        r"test_.*\.(?:py|c|cc|cpp|sh|lua)",
        r"(?:conftest|tests)\.py|tests?\.(?:rs|js|sh)",
        r".*_(?:unit)?tests?\.(?:go|rs|c|cc|cpp|exs|dart|clj|sh)",  # cart_test.go
        r".*_spec\.(?:rb|lua)",
        r".*\.(?:test|spec|test-d|cy|e2e-spec)\.[cm]?[jt]sx?",  # cart.spec.ts
        r"(?:setupTests|(?:jest|vitest)\.setup)\.[jt]s",
        r".*\.Tests\.ps1",
        r"test[-_]?(?i:utils?|helpers?)\.(?:[jt]sx?|go|rs)",  # testUtils.ts
    ),
    "examples": (r".*\.stories\.[jt]sx?",),  # Storybook
    "tooling": (
        r"noxfile\.py|Package(?:@swift-[\d.]+)?\.swift|mix\.exs",
        # gulpfile.js, webpack.config.prod.js
        r"(?:(?i:gulpfile|gruntfile)|(?:babel|eslint|jest|karma|playwright|prettier|rollup|tsup"
        r"|vite|vitest|webpack)\.conf(?:ig)?)(?:\.\w+)?\.[cm]?[jt]s",
    ),
    "docs": (r".*\.(?:md|rst|adoc)\.(?:j2|jinja2?|erb|tmpl|tpl|gotmpl)",),  # README.md.j2
}
_FILE_NAME_PATTERN = "|".join(
    f"(?P<{reason}>{'|'.join(patterns)})$"
    for reason, patterns in _FILE_NAME_PATTERNS_BY_REASON.items()
)
# This matches `BloodTest.cs`, `blood_test.py` and `test_result.rb`.
_AMBIGUOUS_TEST_PATH = (
    r"\wTests?\.(?:java|kt|scala|groovy|cs|php|swift)$|_(?:unit)?tests?\.(?:py|rb)$"
    r"|(?:^|/)test_[^/]*\.rb$"
)


class _DirectoryClassification(NamedTuple):
    reasons: tuple[str, ...]  # The reason of the outermost directory comes first.
    is_main_source: bool  # Whether a JVM build tool compiles the directory into the product.


def list_exclusion_reasons(path: str, language_name: str) -> list[str]:
    """Return every reason that `path` gives to exclude the file, outermost directory first."""
    if path in _REASONS_BY_ROOT_FILE:
        return [_REASONS_BY_ROOT_FILE[path]]
    directory, _, file_name = path.rpartition("/")
    is_application_module = file_name.partition(".")[0] in _APPLICATION_MODULES
    classification = _classify_directory(directory, language_name, is_application_module)
    reasons = list(classification.reasons)
    if re.match(_BEHAVIOUR_TEST_PATH, path):
        reasons.insert(0, "tests")
    if match := re.match(_FILE_NAME_PATTERN, file_name):
        is_ansible_module = f"/{directory}".endswith(_ANSIBLE_MODULE_DIRECTORIES)
        is_product_code = classification.is_main_source or is_ansible_module
        if not (is_product_code and match.lastgroup == "tests"):
            reasons.append(str(match.lastgroup))
    return reasons


def has_ambiguous_test_name(path: str, language_name: str) -> bool:
    """Return whether only the file's content can show if it is a test.

    For example, `BloodTest.cs` can be a test, or a class of a medical application.
    """
    if not re.search(_AMBIGUOUS_TEST_PATH, path):
        return False
    return not _classify_directory(path.rpartition("/")[0], language_name, False).is_main_source


def is_hidden(path: str) -> bool:
    """Return whether a component of `path` starts with a dot, except below `templates/`."""
    return "/." in f"/{path}".partition("/templates/")[0]


@lru_cache(maxsize=65_536)
def _classify_directory(
    directory: str, language_name: str, has_application_module: bool
) -> _DirectoryClassification:
    """Return the reasons that `directory` gives to exclude a file that is directly in it.

    `has_application_module` is whether that file's name is one of `_APPLICATION_MODULES`.
    """
    names = directory.split("/")
    reasons: list[str] = []
    for index, name in enumerate(names):
        parent_name = names[index - 1] if index else ""
        if language_name in _JVM_LANGUAGES and name == "main" and parent_name in ("src", "java"):
            return _DirectoryClassification(tuple(reasons), is_main_source=True)
        if _starts_free_form_names(name, language_name):
            break
        reason = _get_directory_reason(names, index, language_name)
        if reason and not _is_exempt(names, index, reason, language_name, has_application_module):
            reasons.append(reason)
    return _DirectoryClassification(tuple(reasons), is_main_source=False)


def _starts_free_form_names(name: str, language_name: str) -> bool:
    """Return whether the directories below `name` can have any name without giving a reason.

    They are then the parts of a JVM package name, or they describe what tasks or templates are for.
    """
    if language_name in _JVM_LANGUAGES:
        return name in _JVM_PACKAGE_ROOTS
    if language_name == "ansible":
        return name in _ROLE_DIRECTORIES
    return name == _TEMPLATE_DIRECTORIES_BY_LANGUAGE.get(language_name)


def _get_directory_reason(names: list[str], index: int, language_name: str) -> str | None:
    """Return the reason that the name and the position of the directory `names[index]` give."""
    name = names[index]
    parent_name = names[index - 1] if index else ""
    if reason := _get_name_reason(name, parent_name, language_name):
        return reason
    is_package_root = index >= 2 and names[index - 2] in _MONOREPO_DIRECTORIES
    if not parent_name or parent_name in _ASSET_DIRECTORIES or is_package_root:
        return _REASONS_BY_AMBIGUOUS_NAME.get(name.lower())
    return None


def _get_name_reason(name: str, parent_name: str, language_name: str) -> str | None:
    """Return the reason from the context rules, the fixed names or the name pattern."""
    lower_name = name.lower()
    for context in (parent_name or _ROOT, language_name):
        if (context, lower_name) in _REASONS_BY_CONTEXT_AND_NAME:
            return _REASONS_BY_CONTEXT_AND_NAME[context, lower_name]
    match = re.search(_DIRECTORY_NAME_PATTERN, name)
    return _REASONS_BY_DIRECTORY_NAME.get(lower_name) or (match.lastgroup if match else None)


def _is_exempt(
    names: list[str], index: int, reason: str, language_name: str, has_application_module: bool
) -> bool:
    """Return whether the directory `names[index]` is product code despite its `reason`."""
    name = names[index]
    parent_name = names[index - 1] if index else ""
    child_name = names[index + 1] if index + 1 < len(names) else None
    if name.lower() in _DOMAIN_TERMS:
        contains_application_module = (
            has_application_module if child_name is None else child_name in _APPLICATION_MODULES
        )
        if contains_application_module or parent_name.lower() in _APPLICATION_MODULES:
            return True
    if has_application_module and language_name == "python" and name.endswith("_tests"):
        return True  # This is a Django application, such as `lab_tests`.
    if reason == "tests" and language_name in ("ruby", "elixir") and "lib" in names[:index]:
        return True  # The library ships these helpers for the tests of its users.
    # An Ansible role can have any name.
    return parent_name == "roles" or (reason == "docs" and child_name in _ROLE_DIRECTORIES)
