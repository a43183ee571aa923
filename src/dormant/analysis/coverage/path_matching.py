"""Match the file names in a report, which may come from another machine, to repository paths.

Most names are matched by their longest common suffix with a path. The tools of Go and of the JVM
use qualified names instead, which are resolved through `go.mod` or through package declarations.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import PurePosixPath, PureWindowsPath
from typing import NamedTuple

from dormant.analysis.coverage.parsers import CoverageReport, CoverageSpan
from dormant.git.objects import ObjectStore
from dormant.history.contents import iter_blob_texts
from dormant.languages.registry import detect_language

Components = tuple[str, ...]  # The components of a path, in lower case.

_INSTALL_DIRECTORIES = {"site-packages", "dist-packages", "node_modules", ".cargo", ".rustup"}
_MAX_CANDIDATES = 16  # More candidates for one name would only confirm that it is ambiguous.
_MAX_PATH_DEPTH = 64  # A longer common suffix counts as this long.
# Group 1 is the name in `module example.org/shop` or in `package org.shop`.
_GO_MODULE = re.compile(rb'^[ \t]*+module\b\s*+\(?\s*+["`]?([^\s"`]+)', re.MULTILINE)
_JVM_PACKAGE = re.compile(rb"^[ \t]*+package[ \t]++([\w.`\x80-\xff]+)", re.MULTILINE)


class _Match(NamedTuple):
    """A repository path that has the same suffix as a file name in the report."""

    path: str
    suffix_length: int  # The number of trailing components that the name and the path share.
    report_root: Components  # The components before that suffix in the name.
    repository_root: Components  # The components before that suffix in the path.


def match_paths(
    report: CoverageReport, paths: Iterable[str], paths_by_qualified_name: Mapping[str, list[str]]
) -> tuple[dict[str, list[CoverageSpan]], list[str]]:
    """Return the spans by repository path, and the names that match no path or several."""
    index = _PathIndex(paths)
    names = list(dict.fromkeys(file.name for file in report.files))
    extensions = _find_qualified_extensions(names, index, paths_by_qualified_name)
    paths_by_name: dict[str, str | None] = {}
    spellings_by_name = {}
    for name in names:
        if posixpath.splitext(name)[1] in extensions:
            candidates = paths_by_qualified_name.get(name, [])
            paths_by_name[name] = _select_nearest_path(candidates, report.directory)
        else:
            spellings_by_name[name] = _list_spellings(name, report)
    paths_by_name |= _match_by_suffix(spellings_by_name, index)
    spans_by_path: dict[str, list[CoverageSpan]] = defaultdict(list)
    for file in report.files:
        if path := paths_by_name.get(file.name):
            spans_by_path[path] += file.spans
    return dict(spans_by_path), [name for name in names if not paths_by_name.get(name)]


class _PathIndex:
    """An index of the repository's paths by each of their suffixes."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.components_by_path = {path: _split_path(path) for path in paths}
        self._paths_by_suffix: dict[Components, list[str]] = defaultdict(list)
        self._paths_by_components: dict[Components, list[str]] = defaultdict(list)
        for path, components in self.components_by_path.items():
            self._paths_by_components[components].append(path)
            for length in range(1, min(len(components), _MAX_PATH_DEPTH) + 1):
                self._paths_by_suffix[components[-length:]].append(path)

    def find_match(self, spellings: Sequence[str]) -> _Match | None:
        """Return the only path that shares the longest suffix with one of `spellings`."""
        matches_by_rank: dict[tuple[int, bool, bool], dict[str, _Match]] = defaultdict(dict)
        for spelling in spellings:
            for match in self._list_matches(_split_path(spelling)):
                has_same_case = spelling.replace("\\", "/").endswith(match.path)
                rank = match.suffix_length, not match.repository_root, has_same_case
                matches_by_rank[rank].setdefault(match.path, match)
        best_matches = matches_by_rank[max(matches_by_rank)] if matches_by_rank else {}
        return next(iter(best_matches.values())) if len(best_matches) == 1 else None

    def find_rebased_match(
        self, spellings: Sequence[str], report_root: Components, repository_root: Components
    ) -> _Match | None:
        """Return the only path that results from replacing `report_root` by `repository_root`."""
        suffixes = [
            components[len(report_root) :]
            for components in map(_split_path, spellings)
            if components[: len(report_root)] == report_root
        ]
        matches = {
            path: _Match(path, len(suffix), report_root, repository_root)
            for suffix in suffixes
            for path in self._paths_by_components.get(repository_root + suffix, ())
        }
        return next(iter(matches.values())) if len(matches) == 1 else None

    def _list_matches(self, name: Components) -> list[_Match]:
        """Return the matches of the longest suffix: a whole path, or two components or more."""
        installed_length = _count_installed_components(name)
        for length in range(min(len(name), _MAX_PATH_DEPTH), max(installed_length - 1, 0), -1):
            suffix = name[-length:]
            paths = self._paths_by_components.get(suffix, [])
            if not paths and (length > 1 or len(name) == 1):
                paths = self._paths_by_suffix.get(suffix, [])
            matches = (
                _Match(path, length, name[:-length], self.components_by_path[path][:-length])
                for path in paths
            )
            if installed_length:  # An installed package is not a subpackage of another.
                matches = (match for match in matches if not self._is_subpackage(match))
            if candidates := list(islice(matches, _MAX_CANDIDATES)):
                return candidates
        return []

    def _is_subpackage(self, match: _Match) -> bool:
        """Return whether the matched suffix lies inside another Python package."""
        return (*match.repository_root, "__init__.py") in self._paths_by_components


def _match_by_suffix(
    spellings_by_name: Mapping[str, Sequence[str]], index: _PathIndex
) -> dict[str, str]:
    """Match each name, and discard the files that lie outside the checkout that was measured.

    The directory of that checkout is the report root with the most shared components in total.
    """
    matches = {
        name: match
        for name, spellings in spellings_by_name.items()
        if (match := index.find_match(spellings))
    }
    suffix_totals_by_root = Counter[Components]()
    for match in matches.values():
        if not _is_installed(match):
            suffix_totals_by_root[match.report_root] += match.suffix_length
    main_root = max(suffix_totals_by_root, key=suffix_totals_by_root.__getitem__, default=())
    # A file name alone is too weak as evidence of a root.
    strong_matches = [match for match in matches.values() if match.suffix_length > 1]
    strong_counts = Counter(match.report_root for match in strong_matches)
    repository_roots = {
        match.repository_root for match in strong_matches if match.report_root == main_root
    }
    if main_root and len(repository_roots) == 1:
        [repository_root] = repository_roots
        for name, spellings in spellings_by_name.items():
            if match := index.find_rebased_match(spellings, main_root, repository_root):
                matches[name] = match
    name_counts = _count_names_by_root(spellings_by_name.values())

    def is_project_file(match: _Match) -> bool:
        root = match.report_root
        if (
            not root
            or _is_installed(match)
            or suffix_totals_by_root[root] == suffix_totals_by_root[main_root]
        ):
            return True
        is_in_main_root = bool(main_root) and root[: len(main_root)] == main_root
        # In a merged report, most files of another checkout match. In a dependency, few do.
        return strong_counts[root] > max(1, name_counts[root] / 2) and not is_in_main_root

    return {name: match.path for name, match in matches.items() if is_project_file(match)}


def _count_names_by_root(spelling_lists: Iterable[Sequence[str]]) -> Counter[Components]:
    """Return how many names lie under each directory, in any of their spellings."""
    counts = Counter[Components]()
    for spellings in spelling_lists:
        counts.update(
            {
                components[:depth]
                for components in map(_split_path, spellings)
                for depth in range(1, min(len(components), _MAX_PATH_DEPTH))
            }
        )
    return counts


def _is_installed(match: _Match) -> bool:
    """Return whether the report measured an installed copy of the project's own package."""
    return not _INSTALL_DIRECTORIES.isdisjoint(match.report_root)


def _find_qualified_extensions(
    names: Sequence[str], index: _PathIndex, paths_by_qualified_name: Mapping[str, list[str]]
) -> set[str]:
    """Return the file extensions for which more of `names` are qualified names than paths."""
    qualified_surplus = Counter[str]()
    for name in names:
        is_qualified, is_path = name in paths_by_qualified_name, name in index.components_by_path
        qualified_surplus[posixpath.splitext(name)[1]] += is_qualified - is_path
    return {extension for extension, surplus in qualified_surplus.items() if surplus > 0}


def _select_nearest_path(paths: Sequence[str], report_directory: str) -> str | None:
    """Return the only path, or that of the module in whose directory the report lies."""
    directory = "/".join(("", *_split_path(report_directory), ""))
    paths_by_depth = defaultdict(list)
    for path in paths:
        components = _split_path(path)
        depths = (
            depth
            for depth in range(1, len(components))
            if f"/{'/'.join(components[:depth])}/" in directory
        )
        paths_by_depth[max(depths, default=0)].append(path)
    nearest_paths = paths_by_depth[max(paths_by_depth, default=0)]
    return nearest_paths[0] if len(nearest_paths) == 1 else None


def _list_spellings(name: str, report: CoverageReport) -> list[str]:
    """Return `name`, and if it is relative, its paths from each directory where it may start."""
    if PureWindowsPath(name).root:
        return [name]
    # In a monorepo, names start from the package whose directory contains the report.
    roots = (*report.source_roots, report.directory, posixpath.dirname(report.directory))
    return [name, *(f"{root}/{name}" for root in roots if root)]


def _count_installed_components(name: Components) -> int:
    """Return how many components follow the last directory of installed packages, or 0."""
    return next(
        (
            count
            for count, component in enumerate(reversed(name))
            if component in _INSTALL_DIRECTORIES
        ),
        0,
    )


def _split_path(path: str) -> Components:
    """Split `path` in lower case, because a tool on Windows or macOS may use any case."""
    components = posixpath.normpath(path.lower().replace("\\", "/")).split("/")
    return tuple(component for component in components if component not in ("", ".", ".."))


def index_qualified_names(
    objects: ObjectStore, blobs_by_path: Mapping[str, str], report: CoverageReport
) -> dict[str, list[str]]:
    """Return the paths in `blobs_by_path` by qualified name, for the file names in `report`.

    A Go file is named by its import path, and a Java or Kotlin file by its declared package.
    """
    file_names = {posixpath.basename(file.name) for file in report.files}
    paths = [path for path in blobs_by_path if posixpath.basename(path) in file_names]
    paths_by_name = defaultdict(list)
    for iter_qualified_names in (_iter_go_import_paths, _iter_jvm_qualified_names):
        for path, name in iter_qualified_names(objects, blobs_by_path, paths):
            paths_by_name[name].append(path)
    return dict(paths_by_name)


def _iter_go_import_paths(
    objects: ObjectStore, blobs_by_path: Mapping[str, str], paths: list[str]
) -> Iterator[tuple[str, str]]:
    """Yield each Go file in `paths` with its import path, which the nearest `go.mod` defines."""
    go_mod_paths = [path for path in blobs_by_path if posixpath.basename(path) == "go.mod"]
    modules_by_directory = {
        PurePosixPath(path).parent: module[1].decode(errors="replace")
        for path, text in _iter_file_texts(objects, blobs_by_path, go_mod_paths)
        if (module := _GO_MODULE.search(re.sub(rb"//.*", b"", text)))
    }
    for path in (PurePosixPath(path) for path in paths if path.endswith(".go")):
        if root := next(filter(modules_by_directory.__contains__, path.parents), None):
            yield str(path), f"{modules_by_directory[root]}/{path.relative_to(root)}"


def _iter_jvm_qualified_names(
    objects: ObjectStore, blobs_by_path: Mapping[str, str], paths: list[str]
) -> Iterator[tuple[str, str]]:
    """Yield each Java or Kotlin file in `paths` with a name such as `org/shop/Cart.kt`."""
    jvm_paths = [path for path in paths if path.endswith((".java", ".kt"))]
    for path, text in _iter_file_texts(objects, blobs_by_path, jvm_paths):
        declaration = _JVM_PACKAGE.search(
            detect_language(path, text).lexer.tokenize(text).mask_tokens()
        )
        package = declaration[1].decode(errors="replace").replace("`", "") if declaration else ""
        yield path, posixpath.join(package.replace(".", "/"), posixpath.basename(path))


def _iter_file_texts(
    objects: ObjectStore, blobs_by_path: Mapping[str, str], paths: list[str]
) -> Iterator[tuple[str, bytes]]:
    """Yield each of `paths` with its content, unless the blob is missing or too large."""
    paths_by_blob = defaultdict(list)
    for path in paths:
        paths_by_blob[blobs_by_path[path]].append(path)
    for blob, text in iter_blob_texts(objects, objects.read_sizes(paths_by_blob)):
        yield from ((path, text) for path in paths_by_blob[blob])
