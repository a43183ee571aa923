"""The linguist attributes in `.gitattributes`, and their effect on file selection."""

import random

import pytest

import dormant
from dormant.languages.selection.gitattributes import parse_attribute_rules, resolve_attributes

PATTERNS = [
    "*",
    "*.py",
    "a",
    "a/",
    "/a",
    "a/*",
    "a/**",
    "**/b",
    "a/**/c.py",
    "[a-b]/?.py",
    "[!a]",
    "b/c.py",
    "c*",
]
ATTRIBUTES = (
    "linguist-vendored -linguist-vendored !linguist-vendored linguist-vendored=false third-party"
)
PATHS = ["c.py", "a/c.py", "a/b/c.py", "b/a", "b/c.py", "a/b/a/b", "c/a/c.js"]


@pytest.mark.parametrize("seed", range(20))
def test_resolved_attributes_equal_git_check_attr(repo, seed):
    random_generator = random.Random(seed)
    files = {
        name: "".join(
            f"{random_generator.choice(PATTERNS)} {random_generator.choice(ATTRIBUTES.split())}\n"
            for _ in range(3)
        )
        for name in (".gitattributes", "a/.gitattributes")
    }
    files[".gitattributes"] = "[attr]third-party linguist-vendored\n" + files[".gitattributes"]
    repo.write(files)
    git_lines = repo.git("check-attr", "linguist-vendored", *PATHS).splitlines()
    states_by_git_value = {"set": True, "unset": False, "false": False, "unspecified": None}
    rules = parse_attribute_rules({name: text.encode() for name, text in files.items()})
    actual_states = [resolve_attributes(path, rules).get("vendored") for path in PATHS]
    assert actual_states == [states_by_git_value[line.rpartition(" ")[2]] for line in git_lines]


def test_committed_attributes_override_default_rules(repo):
    source_files = dict.fromkeys(["a.py", "api/b.py", "lib/c.py", "vendor/d.py"], "x = 1\n")
    unmarked_commit = repo.commit("Start", source_files)
    rules = "api/** linguist-generated\nvendor/** -linguist-vendored\n"
    repo.commit("Mark", {".gitattributes": rules, "lib/.gitattributes": "*.py linguist-vendored"})
    repo.write({".gitattributes": "a.py linguist-generated"})
    assert {file.path for file in dormant.scan(repo).files} == {"a.py", "vendor/d.py"}
    assert {file.path for file in dormant.scan(repo, rev=unmarked_commit).files} == set(
        source_files
    ) - {"vendor/d.py"}
    reasons = {file.path: file.reason for file in dormant.files(repo)}
    assert reasons["api/b.py"] == "generated, by .gitattributes"
