"""Determine which package of a monorepo each release tag publishes.

The *series* of a tag is the text before its version, such as `api` in `api-v1.2.0`. A series
belongs to the package with that name, which a manifest declares or a directory has.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from posixpath import basename, dirname
from typing import NamedTuple

from dormant.common.memoize import memoize
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.history import History
from dormant.history.releases import Release, ReleaseMask, contains_release

_TAG_SERIES = re.compile(r"(?i)(?:releases?[-_/])?(.*?)(?:^|[-_/@=]+)v?\d+(?:\.\d.*)?")
_MANIFEST_FILE_NAME = re.compile(
    r"(?:package|composer|deno|galaxy)\.(?:json|yml)|(?:Cargo|pyproject)\.toml|go\.mod|pom\.xml"
    r"|setup\.(?:py|cfg)|(?:Chart|pubspec)\.yaml|build\.gradle(?:\.kts)?|.+\.(?:gemspec|csproj)"
)
_DECLARED_NAME = re.compile(rb"""(?m)(?:^|\{)\s*"?name"?\s*[:=]\s*["']?([\w@./-]+)""")


class _PackageLocation(NamedTuple):
    """A name of a package, and the directory that it has in the releases of `release_mask`."""

    name: str
    directory: str  # It is "" for the root directory.
    release_mask: ReleaseMask


class _ManifestName(NamedTuple):
    is_declared: bool  # The manifest states the name. Otherwise it is that of the directory.
    name: str
    directory: str


class MonorepoPackages:
    """The packages of `history`. `releases_by_tag` has its release tags, without branches."""

    def __init__(self, history: History, releases_by_tag: Mapping[str, Release]) -> None:
        self._history = history
        self._releases_by_tag = releases_by_tag
        self._series_by_tag = {tag: _parse_series(tag) for tag in releases_by_tag}
        self._all_series = set(self._series_by_tag.values())
        # A single prefix, as in zookeeper-3.4.0, names the project. Only packages use name@version.
        self._is_monorepo = len(self._all_series) > 1 or (
            not history.settings.tags and any("@" in tag for tag in releases_by_tag)
        )

    def can_publish_file(self, tag: str, path: str) -> bool:
        """Return whether the file at `path` can be a part of the package that `tag` publishes."""
        if not self._is_monorepo:
            return True
        release = self._releases_by_tag[tag]
        directories_by_series = self._locate_series(release)
        tag_directory = directories_by_series.get(self._series_by_tag[tag], "")
        series_directories = set(directories_by_series.values())
        if not tag_directory:
            # The root package may bundle any other, except that a Go module omits nested modules.
            module_directories = {
                directory
                for directory in series_directories
                if self._has_file(release, f"{directory}/go.mod")
            }
            return not _find_enclosing_directory(path, module_directories)
        if enclosing_directory := _find_enclosing_directory(path, series_directories):
            return enclosing_directory == tag_directory
        # The file is in a package without releases, in the root package, or shared by all packages.
        manifest_directories = _select_directories(self._load_manifest_locations(), release)
        is_in_package = _find_enclosing_directory(path, set(manifest_directories.values()))
        has_root_package = "" in self._all_series or "" in series_directories
        return not (is_in_package or has_root_package)

    @memoize
    def _locate_series(self, release: Release) -> dict[str, str]:
        """Return the directory of each tag series that has one in the tree of `release`."""
        directories_by_name = _select_directories(self._load_manifest_locations(), release)
        matching_directories = _select_directories(self._load_directory_locations(), release)
        # One directory that is named like a tag series is a coincidence, as in src/project.
        if len(set(matching_directories.values())) > 1:
            directories_by_name = matching_directories | directories_by_name
        return {
            series: directories_by_name[name]
            for series in self._all_series - {""}
            for name in (basename(series), series)
            if name in directories_by_name
        }

    def _has_file(self, release: Release, path: str) -> bool:
        """Return whether `release` has a revision of any file that has ever had `path`."""
        masks_by_revision = self._history.load_release_masks_by_revision()
        return any(
            contains_release(masks_by_revision.get(revision, 0), release)
            for file in self._history.load_revisions().files_by_path.get(path, ())
            for revision in file.revisions
        )

    @memoize
    def _load_manifest_locations(self) -> list[_PackageLocation]:
        """Return each name of each directory that has a manifest, in order of rising precedence."""
        masks_by_revision = self._history.load_release_masks_by_revision()
        manifest_blobs = {
            revision: [revision.blob]
            for revision in masks_by_revision
            if _MANIFEST_FILE_NAME.fullmatch(basename(revision.path))
        }
        masks_by_name: dict[_ManifestName, ReleaseMask] = defaultdict(int)
        for revision, [text] in iter_jobs_with_texts(self._history.objects, manifest_blobs):
            directory, release_mask = dirname(revision.path), masks_by_revision[revision]
            for name in _get_directory_names(directory):
                masks_by_name[_ManifestName(False, name, directory)] |= release_mask
            if match := _DECLARED_NAME.search(text):
                declared_name = _normalize_name(match[1].decode())
                masks_by_name[_ManifestName(True, declared_name, directory)] |= release_mask
        # A declared name overrides a directory's, and a shallow directory overrides a test fixture.
        entries = sorted(
            masks_by_name, key=lambda entry: (entry.is_declared, -len(entry.directory))
        )
        return [
            _PackageLocation(entry.name, entry.directory, masks_by_name[entry]) for entry in entries
        ]

    @memoize
    def _load_directory_locations(self) -> list[_PackageLocation]:
        """Return the directories named like a tag series, in order of rising precedence."""
        masks_by_directory: dict[str, ReleaseMask] = defaultdict(int)
        for revision, release_mask in self._history.load_release_masks_by_revision().items():
            masks_by_directory[dirname(revision.path)] |= release_mask
        for directory, release_mask in list(masks_by_directory.items()):
            for parent_directory in _iter_parent_directories(directory):
                masks_by_directory[parent_directory] |= release_mask
        return [
            _PackageLocation(name, directory, masks_by_directory[directory])
            for directory in sorted(masks_by_directory, key=len, reverse=True)
            for name in _get_directory_names(directory)
            if name and name in self._all_series
        ]


def _select_directories(locations: Iterable[_PackageLocation], release: Release) -> dict[str, str]:
    """Return the directory of each package name in `release`. A later location takes precedence."""
    return {
        location.name: location.directory
        for location in locations
        if contains_release(location.release_mask, release)
    }


def _parse_series(tag: str) -> str:
    """Return the normalized text before the version, which is empty for a tag such as v1.2.0."""
    match = _TAG_SERIES.fullmatch(tag)
    return _normalize_name(match[1]) if match and match[1].lower() != "release" else ""


def _normalize_name(name: str) -> str:
    return name.lower().replace("_", "-").removeprefix("@")


def _get_directory_names(directory: str) -> set[str]:
    """Return the names that a tag can use for `directory`: its path and its last component."""
    return {_normalize_name(directory), _normalize_name(basename(directory))}


def _iter_parent_directories(path: str) -> Iterator[str]:
    """Yield the directories that contain `path`, innermost first, without the root."""
    while path := dirname(path):
        yield path


def _find_enclosing_directory(path: str, directories: set[str]) -> str | None:
    """Return the innermost of `directories` that contains `path`. The root never counts."""
    return next(
        (parent for parent in _iter_parent_directories(path) if parent in directories), None
    )
