"""Parse source text with tree-sitter, in a child process.

A grammar's external scanner is native code that can crash or loop forever, and tree-sitter cannot
interrupt it. No other module may create a parser: use `Grammar.analyze`.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from warnings import catch_warnings

from dormant.common.cache_directory import create_cache_subdirectory, get_cache_directory
from dormant.common.parallel.isolation import IsolatedCallError, call_isolated, limit_cpu_time
from dormant.common.source_hash import get_source_hash
from dormant.languages.lexer import LexedText
from dormant.languages.outline import Outline, QueryMatches, build_outline

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

Result = TypeVar("Result")

# The CPU time limit for one file. Ordinary code takes under a tenth of it.
TIMEOUT_SECONDS = 1.0
TIMEOUT_SECONDS_PER_MB = 5.0


class SyntaxTree(NamedTuple):
    """A parsed file. It exists only in the child process."""

    root: "Node"
    text: bytes  # The preprocessed text, in which every line has its original line number.
    query: "Query"

    def find_matches(self) -> QueryMatches:
        """Return every match of the grammar's query."""
        from tree_sitter import QueryCursor

        return QueryCursor(self.query).matches(self.root)


@dataclass(frozen=True)
class Grammar:
    """A tree-sitter grammar, and the query to run on its syntax trees."""

    package: str  # The name of the grammar's Python package, without the prefix `tree_sitter_`.
    query_names: tuple[str, ...]  # The files in `queries/` to concatenate, without `.scm`.
    loader_name: str = "language"  # The function of the package that returns the grammar.
    # This returns the text to parse. It must keep every line at its line number.
    preprocess: Callable[[LexedText], bytes] = LexedText.to_bytes
    # Whether a unit's name starts with the names of the units that enclose it.
    has_qualified_names: bool = True

    def parse_outline(self, lexed: LexedText) -> Outline | None:
        """Return the units and decisions of a file, or None if `analyze` cannot parse it."""
        return self.analyze(lexed, partial(_build_outline, self.has_qualified_names))

    def analyze(self, lexed: LexedText, analyzer: Callable[[SyntaxTree], Result]) -> Result | None:
        """Return what `analyzer` computes from the syntax tree. Both must be picklable.

        Return None if the grammar is not installed, or if parsing crashes or times out. Such a
        failure is recorded in the cache, so that the same text is not parsed again.
        """
        if not _is_installed(self.package):
            return None
        text = self.preprocess(lexed)
        failure_record = self._get_failure_record_path(text)
        with suppress(OSError):
            if failure_record.read_text() == get_source_hash():
                return None
        timeout = TIMEOUT_SECONDS + TIMEOUT_SECONDS_PER_MB * len(text) / 1e6
        try:
            return call_isolated(partial(_parse_and_analyze, self, text, analyzer, timeout))
        except IsolatedCallError:
            with suppress(OSError):
                create_cache_subdirectory(failure_record.parent.name)
                failure_record.write_text(get_source_hash())
            return None

    def _get_failure_record_path(self, text: bytes) -> Path:
        """Return the cache file that exists if this grammar has failed on `text`."""
        grammar_id = f"{self.package} {self.loader_name} {' '.join(self.query_names)}\n"
        text_hash = hashlib.sha256(grammar_id.encode() + text)
        return get_cache_directory() / "parse-failures" / text_hash.hexdigest()


@cache
def _is_installed(package: str) -> bool:
    """Return whether a grammar is installed. Some have no wheel for every platform."""
    return find_spec(f"tree_sitter_{package}") is not None


@cache
def _compile_grammar(grammar: Grammar) -> tuple["Language", "Query"]:
    """Load the native grammar, and compile its query."""
    from tree_sitter import Language, Query

    module = import_module(f"tree_sitter_{grammar.package}")
    with catch_warnings(action="ignore"):  # Older wheels return an address instead of a capsule.
        language = Language(getattr(module, grammar.loader_name)())
    query_directory = Path(__file__).with_name("queries")
    query_paths = (query_directory / f"{name}.scm" for name in grammar.query_names)
    return language, Query(language, "\n".join(path.read_text() for path in query_paths))


def _parse_and_analyze(
    grammar: Grammar, text: bytes, analyzer: Callable[[SyntaxTree], Result], timeout: float
) -> Result:
    """Run in the child process, which is killed after `timeout` seconds of CPU time."""
    from tree_sitter import Parser

    language, query = _compile_grammar(grammar)
    with limit_cpu_time(timeout):
        return analyzer(SyntaxTree(Parser(language).parse(text).root_node, text, query))


def _build_outline(has_qualified_names: bool, tree: SyntaxTree) -> Outline:
    return build_outline(tree.find_matches(), tree.text, has_qualified_names)
