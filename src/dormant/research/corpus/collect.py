"""Find repositories with GitHub's GraphQL search.

A search returns at most 1,000 results, so the range of creation dates is bisected until every
range is within that limit. Responses are journaled, so that an interrupted search can resume.
"""

import logging
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, NamedTuple

from dormant.analysis.repository_list import Listed
from dormant.common.dates import Timestamp, to_datetime
from dormant.common.errors import DormantError
from dormant.common.progress import track_progress
from dormant.common.text import format_count
from dormant.trackers.address import get_url_origin, is_remote_source, parse_address
from dormant.trackers.credentials import get_github_credentials
from dormant.trackers.download_cache import (
    ResponseJournal,
    open_journal,
    translate_malformed_responses,
)
from dormant.trackers.services.github import (
    WITHHELD_KEY,
    GitHubClient,
    get_graphql_endpoint,
    get_nodes,
)

log = logging.getLogger(__name__)

DateLike = str | date | None
RepositoryNode = dict[str, Any]  # A GraphQL object with the fields of `_METADATA_FRAGMENT`.

MAX_SEARCH_RESULTS = 1_000
# Each repository requires several counts, and GitHub aborts a query after ten seconds.
PAGE_SIZE = 50
EARLIEST_CREATION_DATE = datetime(2007, 10, 1, tzinfo=UTC)  # GitHub has no older repository.
ANSIBLE_DIRECTORIES = {"playbooks", "meta", "tasks", "handlers", "roles"}
MIN_ANSIBLE_DIRECTORIES = 2

_METADATA_FRAGMENT = """
fragment Metadata on Repository {
  id nameWithOwner url description createdAt pushedAt stargazerCount
  isFork isMirror isArchived isDisabled isPrivate
  primaryLanguage { name }
  licenseInfo { spdxId }
  defaultBranchRef { name }
  watchers { totalCount }
  issues { totalCount }
  closedIssues: issues(states: [CLOSED]) { totalCount }
  releases { totalCount }
  refs(refPrefix: "refs/tags/") { totalCount }
  object(expression: "HEAD:") { ... on Tree { entries { name type } } }
}
"""
COUNT_QUERY = """
query($query: String!) { search(query: $query, type: REPOSITORY, first: 1) { repositoryCount } }
"""
SEARCH_QUERY = (
    """
query($query: String!, $first: Int!, $after: String) {
  search(query: $query, type: REPOSITORY, first: $first, after: $after) {
    repositoryCount
    pageInfo { hasNextPage endCursor }
    nodes { ...Metadata }
  }
}"""
    + _METADATA_FRAGMENT
)
REPOSITORY_QUERY = (
    """
query($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) { ...Metadata }
}"""
    + _METADATA_FRAGMENT
)
_EXCLUDING_FLAGS = ("isFork", "isMirror", "isArchived", "isDisabled", "isPrivate")


@dataclass(frozen=True, kw_only=True)
class CollectRequest:
    """The options of `dormant collect`. The dates come from `parse_date_bound`."""

    since: datetime | None = None  # The inclusive bounds of the creation date.
    until: datetime | None = None
    pushed_after: datetime | None = None
    min_stars: int = 0
    min_watchers: int = 0
    min_issues: int = 0
    min_releases: int = 0  # Either the releases or the tags must reach it.
    language: str = "ansible"  # "ansible", "any", or the name of a language on GitHub.
    query: str = ""  # Additional search terms.
    server: str | None = None  # The URL of a GitHub Enterprise server.

    def __post_init__(self) -> None:
        if re.search(r"\bcreated:", self.query, re.IGNORECASE):
            raise DormantError(
                "`query=` must not contain 'created:'. Set the creation dates with `since=` and"
                " `until=`."
            )


def run_collect(request: CollectRequest) -> list[Listed]:
    """Return the distinct repositories that satisfy `request`, in order of name."""
    terms = _build_search_terms(request)
    with (
        GitHubClient(get_url_origin(request.server) if request.server else "") as client,
        open_journal(client.endpoint, terms, request.since, request.until) as journal,
    ):
        start = int((request.since or EARLIEST_CREATION_DATE).timestamp())
        # A resumed run reuses the first run's "now", so that it bisects into the same ranges.
        end = int(
            request.until.timestamp() if request.until else journal.get_or_fetch("now", time.time)
        )
        if start > end:
            raise DormantError(
                "`since=` is later than `until=`, whose default is today. Swap or change the dates."
            )
        search = _RangeSearch(client, journal, terms)
        match_count = search.count_matches(start, end)
        log.info("The search matches %s.", format_count(match_count, "repository", "repositories"))
        listings_by_id = {}  # Unlike the name, the id survives a rename during the search.
        for node in track_progress(search.iter_matches(start, end), "Searching", match_count):
            is_excluded = any(node[flag] for flag in _EXCLUDING_FLAGS)
            if not is_excluded and _passes_filters(listing := _parse_listing(node), request):
                listings_by_id[node["id"]] = listing
    if not listings_by_id:
        raise DormantError(
            f"No repository passed the filters, of {match_count:,} that matched '{terms}'. Widen"
            " the date range, lower the minimums, or change `language=`.",
            code="too-little-data",
        )
    log.info("Selected %s.", format_count(len(listings_by_id), "repository", "repositories"))
    return sorted(listings_by_id.values(), key=lambda listing: listing.name.lower())


def fetch_listing(url: str) -> Listed | None:
    """Return the metadata of one repository, or None if it is not on GitHub or no token is set."""
    try:
        address = parse_address(url) if is_remote_source(url) else None
    except DormantError:
        return None
    if not address or address.service != "github":
        return None
    if not get_github_credentials(get_graphql_endpoint(address.server)).token:
        return None
    owner, name = address.project.split("/")
    with GitHubClient(address.server) as client, translate_malformed_responses():
        response = client.execute_query(REPOSITORY_QUERY, {"owner": owner, "name": name})
        return _parse_listing(response["repository"])


def parse_date_bound(value: DateLike, *, is_upper_bound: bool = False) -> datetime | None:
    """Return `value` as a datetime whose time zone defaults to UTC. Text must be in ISO 8601.

    A date without a time means the start of that day or, for an upper bound, its end.
    """
    if isinstance(value, str):
        value_type = date if len(value) <= len("YYYY-MM-DD") else datetime
        try:
            value = value_type.fromisoformat(value)
        except ValueError:
            raise DormantError(
                f"'{value}' is not a date. Write it as YYYY-MM-DD.", about=value
            ) from None
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    time_of_day = (datetime.max if is_upper_bound else datetime.min).time()
    return datetime.combine(value, time_of_day, UTC) if value else None


class _SearchResults(NamedTuple):
    nodes: list[RepositoryNode]
    match_count: int  # The total that the last page reported.
    withheld_count: int  # Matches hidden from this token, as by an organization's IP allow list.


@dataclass(frozen=True)
class _RangeSearch:
    """Searches for `terms` among the repositories created from `start` to `end`, inclusive."""

    client: GitHubClient
    journal: ResponseJournal
    terms: str

    def count_matches(self, start: Timestamp, end: Timestamp) -> int:
        """Return the number of matches that GitHub reports, which may exceed its result limit."""
        query = self._build_query(start, end)
        fetch_count = partial(self.client.execute_query, COUNT_QUERY, {"query": query})
        return int(self.journal.get_or_fetch(query, fetch_count)["search"]["repositoryCount"])

    def iter_matches(self, start: Timestamp, end: Timestamp) -> Iterator[RepositoryNode]:
        """Yield every match at least once, and warn about any that GitHub does not return."""
        match_count = self.count_matches(start, end)
        if not match_count:
            return
        if match_count <= MAX_SEARCH_RESULTS or start == end:
            query = self._build_query(start, end)
            nodes, match_count, withheld_count = self._fetch_pages(query)
            yield from nodes
            if len(nodes) + withheld_count >= match_count:
                return
            if match_count <= PAGE_SIZE or start == end:
                log.warning(
                    "GitHub returned only %d of %d matches for '%s'.",
                    len(nodes),
                    match_count,
                    query,
                )
                return
            # The order changed between pages, so some were missed. A smaller range has fewer pages.
        middle = (start + end) // 2
        yield from self.iter_matches(start, middle)
        yield from self.iter_matches(middle + 1, end)

    def _fetch_pages(self, query: str) -> _SearchResults:
        nodes_by_id: dict[str, RepositoryNode] = {}
        match_count = withheld_count = 0
        for page in self.client.iter_pages(
            self.journal, SEARCH_QUERY, ("search",), query=query, first=PAGE_SIZE
        ):
            nodes_by_id |= {node["id"]: node for node in get_nodes(page["search"])}
            match_count = page["search"]["repositoryCount"]
            if reason := page.get(WITHHELD_KEY):
                withheld_count += page["search"]["nodes"].count(None)
                log.warning("GitHub withholds some matches, or some of their fields: %s.", reason)
        return _SearchResults(list(nodes_by_id.values()), match_count, withheld_count)

    def _build_query(self, start: Timestamp, end: Timestamp) -> str:
        return f"{self.terms} created:{_format_timestamp(start)}..{_format_timestamp(end)}"


def _build_search_terms(request: CollectRequest) -> str:
    """Return the filters that GitHub applies, except the creation dates. It omits forks anyway."""
    terms = [request.query, "is:public mirror:false archived:false"]
    if request.min_stars:
        terms.append(f"stars:>={request.min_stars}")
    if request.pushed_after:
        terms.append(f"pushed:>={_format_timestamp(request.pushed_after.timestamp())}")
    if request.language.lower() not in ("ansible", "any"):
        language = request.language.replace('"', "")
        terms.append(f'language:"{language}"' if " " in language else f"language:{language}")
    return " ".join(terms).strip()


def _passes_filters(listing: Listed, request: CollectRequest) -> bool:
    return (
        listing.stars >= request.min_stars
        and listing.watchers >= request.min_watchers
        and listing.issues >= request.min_issues
        and max(listing.releases, listing.tags) >= request.min_releases
        and (request.language.lower() != "ansible" or _is_ansible_repository(listing))
    )


def _is_ansible_repository(listing: Listed) -> bool:
    mentions_ansible = "ansible" in f"{listing.name} {listing.description}".lower()
    directory_count = len(ANSIBLE_DIRECTORIES.intersection(listing.directories))
    return mentions_ansible or directory_count >= MIN_ANSIBLE_DIRECTORIES


def _format_timestamp(seconds: float) -> str:
    return to_datetime(seconds).strftime("%Y-%m-%dT%H:%M:%SZ")


def _parse_listing(node: RepositoryNode) -> Listed:
    def get_nested_field(object_name: str, field_name: str) -> Any:
        """Return a field of an object that may be null, as in an empty repository."""
        return (node[object_name] or {}).get(field_name)

    tree_entries = get_nested_field("object", "entries") or ()
    return Listed(
        name=node["nameWithOwner"],
        url=node["url"],
        description=node["description"] or "",
        language=get_nested_field("primaryLanguage", "name"),
        license=get_nested_field("licenseInfo", "spdxId"),
        default_branch=get_nested_field("defaultBranchRef", "name"),
        created_at=datetime.fromisoformat(node["createdAt"]),
        pushed_at=node["pushedAt"] and datetime.fromisoformat(node["pushedAt"]),
        stars=node["stargazerCount"],
        watchers=get_nested_field("watchers", "totalCount"),
        issues=get_nested_field("issues", "totalCount"),
        closed_issues=get_nested_field("closedIssues", "totalCount"),
        releases=get_nested_field("releases", "totalCount"),
        tags=get_nested_field("refs", "totalCount") or 0,
        directories=tuple(entry["name"] for entry in tree_entries if entry["type"] == "tree"),
    )
