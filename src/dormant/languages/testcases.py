"""Find the names of the tests in a source file.

Each query in `queries/tests/` captures the `@name` of a test. A name inside an `@ignored` node is
discarded.
"""

import re
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate
from posixpath import splitext
from typing import NamedTuple

from dormant.common.patterns import compile_lazily
from dormant.languages.definitions.c_family import CPP
from dormant.languages.lexer import LexedText
from dormant.languages.registry import detect_language, get_language
from dormant.languages.syntax import Grammar, SyntaxTree

# The name of the test query for each grammar package that has one.
_QUERY_NAMES = {
    "c_sharp": "csharp",
    "cpp": "cpp",
    "elixir": "elixir",
    "go": "go",
    "java": "java",
    "kotlin": "kotlin",
    "lua": "lua",
    "php": "php",
    "powershell": "powershell",
    "python": "python",
    "ruby": "ruby",
    "rust": "rust",
    "scala": "scala",
    "swift": "swift",
    "typescript": "typescript",
}
# This is the fallback for languages without a query, such as Dart, Groovy and Bats, and for files
# with syntax errors. Each alternative has one group, which is the test's name.
_TEST_PATTERN = compile_lazily(
    rb"""(?m)^[ \t]*(?:
        # @Test void adds(), #[test] fn adds(), [Fact] public void Adds()
        (?:@(?:Parameterized)?Test|@test|\#?\[(?:\w+::)?(?:[Tt]est|Fact|Theory|TestMethod))\b
            [^;{}]{0,300}?\b(?:void|fn|fun|def|Task)[ ]+(\w+|`[^`\n]+`)
        # def test_adds(), func TestAdds()
        |(?:[a-z]+[ ]+){0,3}?(?:def|func|function|void|fn|sub)[ ]+((?:test|Test)\w*)
        # it("adds", ...), @test "adds"
        |(?:it|test|testWidgets|subtest|specify|@test|run)(?:\.\w+)?[ (]+["'`]([^"'`\n]+)
        # TEST(Cart, Adds), TEST_CASE("adds")
        |TEST\w*\((?:\w+,[ ]*)?"?([^"),\n]+)
        # (deftest adds ...)
        |\(deftest[ ]+([^\s()]+)
    )""",
    re.VERBOSE,
)


class ExtractedTestNames(NamedTuple):
    """The names of one file's tests in source order, as found by two methods."""

    parsed_names: list[str]  # These come from the syntax tree.
    regex_names: list[str]  # These come from a regular expression.
    is_exact: bool  # Whether `parsed_names` comes from a tree without syntax errors.


def get_test_grammar(path: str, text: bytes = b"") -> Grammar | None:
    """Return the grammar whose query finds the tests of the file, if there is one."""
    language = detect_language(path, text)
    # The C++ grammar reads test macros as function definitions, and the C grammar does not.
    grammar = (CPP if language.name == "c" else language).grammar
    if grammar is None or grammar.package not in _QUERY_NAMES:
        return None
    # The usual preprocessing of C++ removes macros, but the query must see the test macros.
    preprocess = LexedText.to_bytes if grammar.package == "cpp" else grammar.preprocess
    query_name = f"tests/{_QUERY_NAMES[grammar.package]}"
    return replace(grammar, query_names=(query_name,), preprocess=preprocess)


def find_test_names(path: str, text: bytes) -> ExtractedTestNames | None:
    """Return the names of the tests in `text`, or None if the parser crashes or times out."""
    if not get_language(path, text) and get_language(splitext(path)[0]):
        # No test runner collects a file with an extra extension, such as `test_cart.py.bak`.
        return ExtractedTestNames([], [], is_exact=True)
    regex_names = [_decode_name(b"".join(groups)) for groups in _TEST_PATTERN.findall(text)]
    if not (grammar := get_test_grammar(path, text)):
        return ExtractedTestNames([], regex_names, is_exact=False)
    result = grammar.analyze(detect_language(path, text).lexer.tokenize(text), _query_test_names)
    if result is None:
        return None
    parsed_names, has_error = result
    return ExtractedTestNames(parsed_names, regex_names, is_exact=not has_error)


def _query_test_names(tree: SyntaxTree) -> tuple[list[str], bool]:
    """Return the test names, and whether the tree has a syntax error."""
    captures = [nodes_by_capture for _, nodes_by_capture in tree.find_matches()]
    name_ranges = {node.byte_range for nodes in captures for node in nodes.get("name", ())}
    ignored_ranges = sorted(
        node.byte_range for nodes in captures for node in nodes.get("ignored", ())
    )
    ignored_starts = [start for start, _ in ignored_ranges]
    # Item i is the largest end offset of the first i ignored ranges.
    max_ignored_ends = [0, *accumulate((end for _, end in ignored_ranges), max)]
    names = [
        _decode_name(tree.text[start:end])
        for start, end in sorted(name_ranges)
        if max_ignored_ends[bisect_right(ignored_starts, start)] <= start
    ]
    return names, tree.root.has_error


def _decode_name(name: bytes) -> str:
    """Return `name` on one line, without the quotes around it."""
    return " ".join(name.decode(errors="replace").strip("\"'`").split())
