"""Compare the functions that Dormant finds with those of an independent parser.

Every selected file at HEAD is compared. The benchmark requires node with typescript, php-parser and
luaparse on NODE_PATH, and java, ruby, shfmt and Universal Ctags on PATH.
"""

import argparse
import ast
import json
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import dormant
from benchmarks.replication.ansible_metrics import run_git
from dormant.languages.registry import extract_units, get_language
from dormant.languages.units import Unit

REFERENCE_DIRECTORY = Path(__file__).with_name("references")
# The lines that a signature can span, including the annotations and types before the name.
MAX_SIGNATURE_LINES = 30


class ReferenceFunction(NamedTuple):
    """A function that a reference parser found. Lines count from 1."""

    path: str
    class_name: str | None  # None if there is no class, or the parser does not report it.
    name: str
    line: int  # The line of the name, or the first line of the definition.
    last_line: int | None  # None if the parser does not report it.


class ReferenceParser(NamedTuple):
    """An independent parser, and its name in the table of results."""

    name: str
    find_functions: Callable[[list[Path]], Iterator[ReferenceFunction]]


def read_output_lines(*command: object) -> list[str]:
    """Run `command` and return the lines of its standard output, whatever its exit status."""
    arguments = [str(argument) for argument in command]
    return subprocess.run(arguments, stdout=subprocess.PIPE, text=True).stdout.splitlines()


def find_with_script(
    interpreter: str, script_name: str, paths: list[Path]
) -> Iterator[ReferenceFunction]:
    """Yield the functions that a script in `references/` prints as lines of JSON."""
    for line in read_output_lines(interpreter, REFERENCE_DIRECTORY / script_name, *paths):
        yield ReferenceFunction(*json.loads(line))


def find_with_ast(paths: list[Path]) -> Iterator[ReferenceFunction]:
    """Yield the functions and the assigned lambdas of each Python file that has no syntax error."""
    for path in paths:
        try:
            tree = ast.parse(path.read_bytes())
        except SyntaxError:
            continue
        for parent in ast.walk(tree):
            class_name = parent.name if isinstance(parent, ast.ClassDef) else None
            for node in ast.iter_child_nodes(parent):
                match node:
                    case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                        last_line = node.end_lineno
                    case ast.Assign([ast.Name(name)], ast.Lambda() as lambda_node):
                        last_line = lambda_node.end_lineno
                    case _:
                        continue
                yield ReferenceFunction(str(path), class_name, name, node.lineno, last_line)


def find_with_shfmt(paths: list[Path]) -> Iterator[ReferenceFunction]:
    """Yield the function declarations in shfmt's syntax tree of each shell script."""
    for path in paths:
        result = subprocess.run(
            ["shfmt", "--to-json"], input=path.read_bytes(), capture_output=True
        )
        queue = [json.loads(result.stdout or "{}")]
        for node in queue:
            if isinstance(node, dict) and node.get("Type") == "FuncDecl":
                line_range = node["Pos"]["Line"], node["End"]["Line"]
                yield ReferenceFunction(str(path), None, node["Name"]["Value"], *line_range)
            children = node.values() if isinstance(node, dict) else node
            queue += (child for child in children if isinstance(child, dict | list))


def find_with_ctags(paths: list[Path]) -> Iterator[ReferenceFunction]:
    """Yield the named function definitions that Universal Ctags lists."""
    code_lines_by_path = {
        str(path): get_language(path.name).extract_code_lines(path.read_bytes()) for path in paths
    }
    for line in read_output_lines("ctags", "--output-format=json", "--fields=+ne", "-f-", *paths):
        tag = json.loads(line)
        if tag.get("kind") not in ("function", "func", "method") or "__anon" in tag["name"]:
            continue
        if is_function_definition(code_lines_by_path[tag["path"]], tag["line"] - 1, tag["name"]):
            yield ReferenceFunction(tag["path"], None, tag["name"], tag["line"], tag.get("end"))


def is_function_definition(code_lines: list[bytes], line_index: int, name: str) -> bool:
    """Return False for ctags' other entries: declarations, C# types with parameters, Rust tests."""
    code_line = code_lines[line_index]
    following_code = b"".join(code_lines[line_index : line_index + MAX_SIGNATURE_LINES])
    preceding_code = b"".join(code_lines[max(line_index - 2, 0) : line_index])
    signature_end = re.search(rb"[;{]|=>", following_code)
    has_body = signature_end is not None and signature_end[0] != b";"
    is_type = re.search(rb"(class|struct|record)%s\b" % re.escape(name.encode()), code_line)
    is_test = re.search(rb"#\[(cfg\()?test", preceding_code)
    return bool(code_line) and has_body and not (is_type or is_test)


find_with_node = partial(find_with_script, "node", "functions.js")
PARSERS_BY_LANGUAGE = {
    "python": ReferenceParser("ast", find_with_ast),
    "javascript": ReferenceParser("TypeScript compiler", find_with_node),
    "typescript": ReferenceParser("TypeScript compiler", find_with_node),
    "java": ReferenceParser("javac", partial(find_with_script, "java", "Functions.java")),
    "ruby": ReferenceParser("Prism", partial(find_with_script, "ruby", "functions.rb")),
    "php": ReferenceParser("php-parser", find_with_node),
    "lua": ReferenceParser("luaparse", find_with_node),
    "shell": ReferenceParser("shfmt", find_with_shfmt),
    **dict.fromkeys(["c", "c++", "c#", "go", "rust"], ReferenceParser("ctags", find_with_ctags)),
}


def is_same_function(unit: Unit, function: ReferenceFunction) -> bool:
    """Return whether `unit` has the name, class and lines that the reference parser reports."""
    name = f"{function.class_name}.{function.name}" if function.class_name else function.name
    has_same_name = f".{unit.name}".replace(" ", "").endswith(f".{name}".replace(" ", ""))
    has_same_start = unit.start <= function.line <= unit.start + MAX_SIGNATURE_LINES
    return has_same_name and has_same_start and function.last_line in (None, unit.end)


def export_source_files(repository: str, directory: Path) -> dict[str, list[Path]]:
    """Write the files that have a reference parser to `directory`, and return them by language."""
    paths_by_language = defaultdict(list)
    for file in dormant.files(repository):
        if file.language in PARSERS_BY_LANGUAGE and "." in Path(file.path).name:
            path = directory / file.path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(run_git(repository, "show", f"HEAD:{file.path}"))
            paths_by_language[file.language].append(path)
    return paths_by_language


def count_functions(language: str, paths: list[Path], should_print_misses: bool) -> Counter[str]:
    """Count the reference's functions, those of them that Dormant finds, and all that it names."""
    units_by_path = {str(path): extract_units(str(path), path.read_bytes()) for path in paths}
    counts = Counter[str]()
    for function in PARSERS_BY_LANGUAGE[language].find_functions(paths):
        units = units_by_path[function.path]
        is_found = any(is_same_function(unit, function) for unit in units)
        counts.update(reference=1, found=is_found)
        if should_print_misses and not is_found:
            enclosing_units = [unit for unit in units if unit.start <= function.line <= unit.end]
            print(function, enclosing_units[-1:])
    for units in units_by_path.values():
        counts["dormant"] += sum("(anonymous)" not in unit.name for unit in units)
    return counts


def format_row(language: str, parser_name: str, counts: Counter[str]) -> str:
    """Return the result of `count_functions` as a row of a Markdown table."""
    found_fraction = counts["found"] / max(counts["reference"], 1)
    return (
        f"| {language} | {parser_name} | {counts['reference']:,} | {found_fraction:.1%} "
        f"| {counts['dormant']:,} |"
    )


def main() -> None:
    """Print the table in docs/results/agreement.md for the repositories on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+")
    parser.add_argument("--misses", action="store_true", help="print each function that is missed")
    arguments = parser.parse_args()
    counts_by_language: dict[str, Counter[str]] = defaultdict(Counter)
    for repository in arguments.repositories:
        # The prefix identifies the repository in the paths that --misses prints.
        with tempfile.TemporaryDirectory(prefix=f"{Path(repository).name}-") as directory:
            for language, paths in export_source_files(repository, Path(directory)).items():
                counts_by_language[language].update(
                    count_functions(language, paths, arguments.misses)
                )
    print("| Language | Reference parser | Reference functions | Found | Dormant's functions |")
    print("|---|---|---|---|---|")
    for language, counts in sorted(counts_by_language.items()):
        print(format_row(language, PARSERS_BY_LANGUAGE[language].name, counts))
    print(format_row("All", "", sum(counts_by_language.values(), Counter())))


if __name__ == "__main__":
    main()
