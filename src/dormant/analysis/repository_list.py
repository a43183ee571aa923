"""Read a list of repositories, and give each repository a unique key and a unique file name.

A list is a text or CSV file of URLs and paths, or a listing: the JSON file that `dormant collect`
writes, which also has each repository's metadata from GitHub.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import msgspec

from dormant.common.csv_files import normalize_name, parse_csv, read_text
from dormant.common.errors import DormantError
from dormant.common.files import StrPath
from dormant.common.urls import is_git_url, is_url_like, split_credentials, strip_credentials
from dormant.git.process import decode_output
from dormant.history.cache import compute_digest
from dormant.trackers.stored_list import StoredListFormat

MAX_NAME_LENGTH = 60  # In characters. Even at four bytes each, the name fits in a file name.
MAX_HEADER_SEARCH_LINES = 10
_PACK_DIRECTORIES = ("objects/pack", ".git/objects/pack")
# Matches "scheme://user@", or the "user@host:" of an scp-style address.
_ADDRESS_PREFIX = re.compile(r"^\w+://([^/@]*@)?|^[^/@]*@(?P<scp_host>[^/:]+):/?")
_COMMENT = re.compile(r"^#.*|\s+#(\s.*)?$")
_URL_HEADER_CELL = re.compile(r'(?i)(^|[,;\t])[" ]*url[" ]*([,;\t]|$)')


@dataclass(frozen=True)
class Listed:
    """The metadata that `collect` retrieves from GitHub for one repository."""

    name: str  # In the form "owner/name".
    url: str
    description: str = ""
    language: str | None = None  # The primary language.
    license: str | None = None  # An SPDX id, or NOASSERTION if GitHub cannot identify the license.
    default_branch: str | None = None
    created_at: datetime | None = None
    pushed_at: datetime | None = None
    stars: int = 0
    watchers: int = 0
    issues: int = 0  # The number of open and closed issues.
    closed_issues: int = 0
    releases: int = 0
    tags: int = 0
    directories: tuple[str, ...] = ()  # The names of the top-level directories.


LISTING_FORMAT = StoredListFormat("repositories", 1, Listed)

RepositoryList = StrPath | Iterable[StrPath | Listed]  # The path of a list file, or its items.


@dataclass(frozen=True)
class RepositoryLocation:
    """One repository of a list. Its `repr` omits both fields, which may contain credentials."""

    address: str = field(repr=False)  # A URL, including any credentials, or an absolute path.
    listing: Listed | None = field(default=None, repr=False)

    @property
    def display_address(self) -> str:
        """The address without credentials."""
        return decode_output(os.fsencode(strip_credentials(self.address)))

    @property
    def key(self) -> str:
        """The address without its scheme, credentials and ".git" suffix.

        Different spellings of one address have the same key. Corpora store it, so it must not
        change between releases.
        """
        if not is_url_like(self.address):
            return self.display_address.removesuffix("/.git")
        host_and_path = _ADDRESS_PREFIX.sub(
            lambda match: f"{match['scp_host']}/" if match["scp_host"] else "", self.display_address
        )
        key = _strip_git_suffix(host_and_path)
        # GitHub ignores the letter case of a path, but other hosts may not.
        return key.lower() if key.lower().startswith("github.com/") else key

    @property
    def name_parts(self) -> list[str]:
        """The components of the address, each made safe for a file name. There is at least one."""
        components = re.split("[/:]", _strip_git_suffix(self.display_address))
        parts = (re.sub(r"[^\w.+-]+", "_", component).strip(".-") for component in components)
        return [part[:MAX_NAME_LENGTH] for part in parts if part] or ["repository"]

    @property
    def is_local(self) -> bool:
        """Whether the address is a path or a file:// URL."""
        return not is_git_url(self.address) or self.address.startswith("file://")

    def estimate_size(self) -> int:
        """Return the size in bytes of the pack indexes, as a proxy for run time, or 0 for a URL."""
        with suppress(OSError, ValueError):  # The worker that opens the address reports the error.
            return sum(
                index_path.stat().st_size
                for directory in _PACK_DIRECTORIES
                for index_path in Path(self.address, directory).glob("*.idx")
            )
        return 0

    def expand_bug_sources(self, templates: Iterable[str], name: str) -> list[str]:
        """Return `templates` with "{name}" replaced by `name`, and "{url}" by this address."""
        return [
            template.replace("{name}", name).replace("{url}", self.display_address)
            for template in templates
        ]

    def redact_credentials(self, text: str) -> str:
        """Return `text` without the user information and the query string of this address."""
        text = text.replace(self.address, self.display_address)
        _, user_info, query = split_credentials(self.address)
        if user_info:
            text = text.replace(f"{user_info}@", "")
        return text.replace(f"?{query}", "") if query else text


def read_repository_list(repositories: RepositoryList) -> list[RepositoryLocation]:
    """Return the distinct repositories in their listed order. Raise an error if there is none."""
    items: Iterable[StrPath | Listed]
    if isinstance(repositories, str | os.PathLike):
        items, list_name = _iter_list_items(repositories), str(repositories)
    else:
        items, list_name = repositories, "The list"
    locations_by_key: dict[str, RepositoryLocation] = {}
    for location in map(_create_location, items):
        locations_by_key.setdefault(location.key, location)
    if not locations_by_key:
        raise DormantError(
            f"{list_name} names no repository. Put one URL or path on each line.",
            code="bad-file",
            about=list_name,
        )
    return list(locations_by_key.values())


def is_listing_file(path: StrPath) -> bool:
    """Return whether `path` starts with a JSON object, unlike a list of URLs and paths."""
    return Path(path).is_file() and bool(re.match(r'\s*\{\s*"', read_text(path)))


def read_listing(path: StrPath) -> list[Listed]:
    """Return the repositories in a JSON file that `dormant collect` or `save_listing` wrote."""
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise DormantError(
            f"{path} is not valid JSON: {error}. Run `dormant collect` again.",
            code="bad-file",
            about=path,
        ) from error
    if not LISTING_FORMAT.matches_document(document):
        raise DormantError(
            f"{path} is not a repository list that `dormant collect` wrote.",
            code="bad-file",
            about=path,
        )
    return LISTING_FORMAT.parse_records(document, str(path))


def assign_names(
    locations: Iterable[RepositoryLocation], existing_names: Mapping[str, str]
) -> dict[str, str]:
    """Return `existing_names`, which maps keys to names, extended with every one of `locations`.

    A new name is the first that is unique among: the last component of the address, the last two
    components, and the last component with a hash. The comparison ignores letter case, because
    some file systems do.
    """
    names = dict(existing_names)
    for build_name in (_build_short_name, _build_qualified_name, _build_hashed_name):
        locations = [location for location in locations if location.key not in names]
        candidates = {location.key: build_name(location) for location in locations}
        counts = Counter(name.casefold() for name in (*names.values(), *candidates.values()))
        names |= {key: name for key, name in candidates.items() if counts[name.casefold()] == 1}
    return names


def _build_short_name(location: RepositoryLocation) -> str:
    return location.name_parts[-1]


def _build_qualified_name(location: RepositoryLocation) -> str:
    return "-".join(location.name_parts[-2:])[-MAX_NAME_LENGTH:].lstrip(".-")


def _build_hashed_name(location: RepositoryLocation) -> str:
    return f"{location.name_parts[-1][: MAX_NAME_LENGTH - 10]}-{compute_digest(location.key)[:12]}"


def _strip_git_suffix(address: str) -> str:
    return re.sub(r"/?\.git$", "", address.rstrip("/"))


def _create_location(item: StrPath | Listed) -> RepositoryLocation:
    if isinstance(item, Listed):
        return RepositoryLocation(item.url, item)
    address = os.fspath(item)
    if is_url_like(address):
        return RepositoryLocation(address)
    # Unlike `Path.expanduser`, this does not raise an error for an unknown "~user".
    return RepositoryLocation(os.path.realpath(os.path.expanduser(address)))  # noqa: PTH111


def _iter_list_items(path: StrPath) -> Iterator[str | Listed]:
    """Yield the items of a list file. A relative path that exists beside it is resolved there."""
    if is_url_like(os.fspath(path)) or Path(path).is_dir():
        raise DormantError(
            f"{strip_credentials(path)} is not a list of repositories. Pass a file with one URL or"
            " path on each line, or the output of `dormant collect`. For a single repository, use"
            " `dormant mine`.",
            code="bad-file",
        )
    if is_listing_file(path):
        yield from read_listing(path)
        return
    for address in _parse_addresses(read_text(path), str(path)):
        sibling_path = Path(path).parent / address
        is_sibling = not is_url_like(address) and os.path.lexists(sibling_path)
        yield str(sibling_path) if is_sibling else address


def _parse_addresses(text: str, file_name: str) -> list[str]:
    """Return the strings of a JSON array, the column `url` of a CSV file, or else the lines."""
    if "\0" in text:
        raise DormantError(
            f"{file_name} is not UTF-8 text. Save it as UTF-8.", code="bad-file", about=file_name
        )
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=list[str])
    lines = [_COMMENT.sub("", line.strip()) for line in re.split("[\r\n]", text)]
    if any(map(_URL_HEADER_CELL.search, lines[:MAX_HEADER_SEARCH_LINES])):
        sheet = parse_csv(text, file_name)
        if "url" in (header := list(map(normalize_name, sheet.header))):
            lines = [cells[header.index("url")] for _, cells in sheet.iter_rows()]
    return [address for line in lines if (address := line.strip('"'))]
