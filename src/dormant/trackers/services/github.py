"""Download closed issues from GitHub, each with the commits and pull requests that closed it.

The repository search of `dormant collect` also uses `GitHubClient`.
"""

import logging
from collections.abc import Iterator
from datetime import datetime
from functools import partial

import httpx

from dormant.common.progress import track_progress
from dormant.trackers.address import GITHUB_URL, get_configured_server, get_url_origin
from dormant.trackers.bug import Bug
from dormant.trackers.credentials import (
    build_github_endpoint,
    get_actions_endpoint,
    get_github_credentials,
)
from dormant.trackers.download_cache import NonResumableError, ResponseJournal, fetch_incrementally
from dormant.trackers.http_client import (
    MAX_SERVER_MESSAGE_LENGTH,
    HttpClient,
    JsonValue,
    RateLimitError,
    TransientError,
)
from dormant.trackers.issue import REOPENED, Issue, infer_resolution
from dormant.trackers.services.interface import TrackerService

log = logging.getLogger(__name__)

MAX_PAGE_SIZE = 100
# `GitHubClient` adds this key to a partial result. Its value is the server's error message.
WITHHELD_KEY = "withheld"
_PERMANENT_ERROR_TYPES = {"NOT_FOUND", "FORBIDDEN", "INSUFFICIENT_SCOPES"}

ISSUES_QUERY = """
query($owner: String!, $name: String!, $first: Int = 100, $after: String) {
  repository(owner: $owner, name: $name) {
    nameWithOwner
    issues(first: $first, after: $after, states: [CLOSED],
           orderBy: {field: CREATED_AT, direction: ASC}) {
      pageInfo { hasNextPage endCursor }
      nodes {
        number url closed createdAt closedAt stateReason
        issueType { name }
        labels(first: 100) { nodes { name } }
        closedByPullRequestsReferences(first: 25, includeClosedPrs: true) { nodes { ...Pull } }
        timelineItems(last: 10, itemTypes: [CLOSED_EVENT]) {
          nodes {
            ... on ClosedEvent {
              closer { ...Pull ... on Commit { oid repository { nameWithOwner } } }
            }
          }
        }
      }
    }
  }
}
fragment Pull on PullRequest {
  number merged mergeCommit { oid } commits { totalCount } repository { nameWithOwner }
}
"""


class UnknownFieldError(NonResumableError):
    """The schema of an older GitHub Enterprise server lacks a field of the query."""


class GitHubClient(HttpClient):
    """A client of the GraphQL API of `server`, or of the GitHub that the environment names."""

    def __init__(self, server: str = "") -> None:
        self.endpoint = get_graphql_endpoint(server)
        credentials = get_github_credentials(self.endpoint)
        super().__init__(self.endpoint, credentials)
        if not credentials.token and self.host == "https://api.github.com":
            raise self.create_error(f"requires a token. {credentials.hint}")

    def execute_query(self, query: str, variables: dict[str, JsonValue]) -> JsonValue:
        """Return the `data` of the response to `query`.

        After each transient failure, the page size `variables["first"]` is halved in place.
        """

        def halve_page_size() -> bool:
            if variables.get("first", 1) <= 1:
                return False
            variables["first"] //= 2
            return True

        payload = {"query": query, "variables": variables}
        return self.send_request(self.endpoint, self._parse_response, payload, halve_page_size)

    def iter_pages(
        self,
        journal: ResponseJournal,
        query: str,
        connection_path: tuple[str, ...],
        /,
        **variables: str | int | None,
    ) -> Iterator[JsonValue]:
        """Yield the `data` of each page of the connection that the keys `connection_path` reach.

        `query` must take `$after` and `$first`, and `variables` must set `first` to the largest
        page size. After a failure has reduced the page size, it grows by about 10% with each page.
        """
        page_variables: dict[str, JsonValue] = {**variables, "after": None}
        max_page_size = page_variables["first"]
        visited_cursors: set[str] = set()
        while True:
            # The key omits the page size, which can differ in a resumed download.
            page_key = query, {**page_variables, "first": None}
            data = journal.get_or_fetch(
                page_key, partial(self.execute_query, query, page_variables)
            )
            page_variables["first"] = min(max_page_size, page_variables["first"] * 11 // 10 + 1)
            yield data
            connection = data
            for key in connection_path:
                connection = connection[key]
            if not connection["pageInfo"]["hasNextPage"]:
                return
            page_variables["after"] = cursor = connection["pageInfo"]["endCursor"]
            if cursor in visited_cursors:
                raise ValueError("the pagination repeats a page")
            visited_cursors.add(cursor)

    def _parse_response(self, _response: httpx.Response, body: JsonValue) -> JsonValue:
        """Return the `data` of `body`, or raise its errors, which GraphQL sends with status 200."""
        data, errors = body.get("data"), body.get("errors") or []
        has_all_root_fields = bool(data) and None not in data.values()
        if has_all_root_fields and not errors:
            return data

        messages = dict.fromkeys(error.get("message", "") for error in errors or [body])
        message = self.credentials.redact_secrets("; ".join(messages))
        message = message[:MAX_SERVER_MESSAGE_LENGTH].rstrip(".") or "an empty response"
        error_types = {error.get("type") for error in errors}
        if "RATE_LIMITED" in error_types or "rate limit" in message.lower():
            raise RateLimitError
        if has_all_root_fields:
            if error_types <= _PERMANENT_ERROR_TYPES:
                # A retry cannot succeed, so the caller decides whether the partial data suffices.
                return data | {WITHHELD_KEY: message}
            raise TransientError(message)
        if error_types & _PERMANENT_ERROR_TYPES:
            raise self.create_error(
                f"reports: {message}. Check the repository's name. {self.credentials.hint}"
            )
        if "doesn't exist on type" in message or "Cannot query field" in message:
            raise self.create_error(
                f"runs a GitHub version that is too old for the query: {message}.",
                UnknownFieldError,
            )
        if "INVALID_CURSOR_ARGUMENTS" in error_types:
            raise self.create_error(
                f"reports: {message}. Run the command again.", NonResumableError
            )
        raise TransientError(message)


class GitHubService(TrackerService):
    """A repository on github.com or on GitHub Enterprise."""

    def download_issues(self) -> list[Issue]:
        """Return the closed issues, using the cache of the previous download."""
        with GitHubClient(self.address.server) as client:
            issues = fetch_incrementally(
                partial(self._fetch_issues, client), client.endpoint, self.address.project.lower()
            )
        return [issue for issue in issues if issue.resolution != REOPENED]

    def _fetch_issues(
        self, client: GitHubClient, journal: ResponseJournal, updated_since: datetime | None
    ) -> list[Issue]:
        """Request the issues with their types, or without them if the server is too old."""
        try:
            return list(self._iter_issues(client, journal, updated_since, with_types=True))
        except UnknownFieldError:
            return list(self._iter_issues(client, journal, updated_since, with_types=False))

    def _iter_issues(
        self,
        client: GitHubClient,
        journal: ResponseJournal,
        updated_since: datetime | None,
        *,
        with_types: bool,
    ) -> Iterator[Issue]:
        """Yield the issues of every page, and raise an error if the token cannot read one."""
        owner, name = self.address.project.split("/")
        variables: dict[str, str | int] = {"owner": owner, "name": name, "first": MAX_PAGE_SIZE}
        if updated_since:
            variables["since"] = f"{updated_since:%Y-%m-%dT%H:%M:%SZ}"
        query = build_issues_query(with_types=with_types, is_incremental=bool(updated_since))
        pages = client.iter_pages(journal, query, ("repository", "issues"), **variables)
        for page in track_progress(pages, "Downloading issues"):
            issue_nodes = page["repository"]["issues"]["nodes"]
            withheld_reason = page.get(WITHHELD_KEY)
            if not all(map(_is_readable, issue_nodes)):
                raise client.create_error(
                    f"denies access to some of the issues: {withheld_reason or 'no reason given'}. "
                    f"{client.credentials.hint}",
                    NonResumableError,
                )
            if withheld_reason:
                log.warning(
                    "%s denies access to the commits or pull requests that closed some issues: %s.",
                    client.host,
                    withheld_reason,
                )
            # After a repository is renamed, this differs from the name that the user passed.
            repository_name = page["repository"]["nameWithOwner"]
            yield from (_parse_issue(node, repository_name) for node in issue_nodes)


def get_graphql_endpoint(server: str = "") -> str:
    """Return the GraphQL endpoint of `server`, or of the GitHub that the environment names."""
    if actions_endpoint := get_actions_endpoint():
        actions_server = get_configured_server("GITHUB_SERVER_URL") or GITHUB_URL
        if server in ("", actions_server, get_url_origin(actions_endpoint)):
            return actions_endpoint
    return build_github_endpoint(server or get_configured_server("GH_HOST") or GITHUB_URL)


def build_issues_query(*, with_types: bool, is_incremental: bool) -> str:
    """Return a variant of `ISSUES_QUERY`. An incremental query takes the variable `$since`."""
    query = ISSUES_QUERY if with_types else ISSUES_QUERY.replace("issueType { name }", "")
    if is_incremental:
        # Open issues are included, because an issue in the cache can have been reopened.
        query = query.replace("states: [CLOSED]", "filterBy: {since: $since}")
        query = query.replace("$first: Int", "$since: DateTime, $first: Int")
    return query


def get_nodes(connection: JsonValue) -> list[JsonValue]:
    """Return the nodes of a GraphQL connection, except those that an error replaced with null."""
    return [node for node in (connection or {}).get("nodes") or () if node]


def _is_readable(issue_node: JsonValue) -> bool:
    """Return whether the response has the issue and all of its labels."""
    return bool(issue_node and issue_node["labels"] and None not in issue_node["labels"]["nodes"])


def _parse_issue(issue_node: JsonValue, repository_name: str) -> Issue:
    """Convert one issue node of `ISSUES_QUERY` from the repository `repository_name`."""
    closers = _list_closers(issue_node, repository_name)
    pull_requests_by_number = {
        closer["number"]: closer for closer in closers if closer.get("merged")
    }
    commit_counts = {
        pull_request["mergeCommit"]["oid"]: pull_request["commits"]["totalCount"]
        for pull_request in pull_requests_by_number.values()
        if pull_request["mergeCommit"]
    }
    closing_commits = [closer["oid"] for closer in closers if "oid" in closer]
    bug = Bug(
        key=f"#{issue_node['number']}",
        reported_at=datetime.fromisoformat(issue_node["createdAt"]),
        resolved_at=issue_node["closedAt"] and datetime.fromisoformat(issue_node["closedAt"]),
        commits=tuple(dict.fromkeys([*closing_commits, *commit_counts])),
        pull_requests=tuple(pull_requests_by_number),
        commit_counts=tuple(commit_counts.items()),
        url=issue_node["url"],
    )
    labels = tuple(label["name"] for label in get_nodes(issue_node["labels"]))
    types = (issue_node["issueType"]["name"],) if issue_node.get("issueType") else ()
    is_closed = issue_node.get("closed", True)
    resolution = infer_resolution(issue_node["stateReason"], labels, bug) if is_closed else REOPENED
    return Issue(bug, resolution, types, labels)


def _list_closers(issue_node: JsonValue, repository_name: str) -> list[JsonValue]:
    """Return the commits and pull requests of `repository_name` that closed the issue."""
    closers = [event.get("closer") for event in get_nodes(issue_node["timelineItems"])]
    closers += get_nodes(issue_node["closedByPullRequestsReferences"])
    return [
        closer
        for closer in closers
        if closer and closer.get("repository", {}).get("nameWithOwner") == repository_name
    ]
