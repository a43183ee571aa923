"""Download the issues of a project or a search from Jira Cloud, Server or Data Center."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from urllib.parse import urlencode

import httpx

from dormant.common.progress import track_progress
from dormant.trackers.address import TrackerAddress
from dormant.trackers.credentials import get_jira_credentials
from dormant.trackers.download_cache import (
    NonResumableError,
    ResponseJournal,
    fetch_incrementally,
    open_journal,
    translate_malformed_responses,
)
from dormant.trackers.http_client import HttpClient, JsonValue
from dormant.trackers.issue import Issue
from dormant.trackers.records import parse_json_issues
from dormant.trackers.services.interface import TrackerService

REQUESTED_FIELDS = "issuetype,status,resolution,created,resolutiondate,versions,fixVersions"
MAX_PAGE_SIZE = 1000  # A server can return fewer issues without reporting its own limit.


class _JiraClient(HttpClient):
    """A client that also detects a failed login in a successful response."""

    def fetch_json(self, url: str) -> JsonValue:
        """Return the body of the response to a GET request for `url`."""
        return self.send_request(url, self._check_login)

    def _check_login(self, response: httpx.Response, body: JsonValue) -> JsonValue:
        """Return `body`, unless the token was invalid and Jira sent only the public issues."""
        login_reason = response.headers.get("x-seraph-loginreason", "")
        is_anonymous = response.headers.get("x-ausername") == "anonymous"
        if self.credentials.token and "issues" in body and is_anonymous:
            login_reason = "FAILED: the request was treated as anonymous"
        if "FAILED" in login_reason or "DENIED" in login_reason:
            raise self.create_error(f"refused the login ({login_reason}). {self.credentials.hint}")
        return body


@dataclass(frozen=True)
class _IssueSearch:
    """The paginated search for the issues of `address`, read through a journal."""

    client: _JiraClient
    journal: ResponseJournal
    address: TrackerAddress
    updated_since: datetime | None

    def iter_cloud_issues(self) -> Iterator[JsonValue]:
        """Yield the issues from Jira Cloud, which paginates with tokens."""
        visited_tokens = set()
        page = self._fetch_page("3/search/jql")
        yield from page["issues"]
        while page_token := page.get("nextPageToken"):
            if page_token in visited_tokens:
                raise ValueError("the pagination repeats a page")
            visited_tokens.add(page_token)
            page = self._fetch_page("3/search/jql", page_token=page_token)
            yield from page["issues"]

    def iter_server_issues(self) -> Iterator[JsonValue]:
        """Yield the issues from Jira Server or Data Center, requesting those after the last key.

        Offsets are not used, because Data Center rejects an offset above 10,000.
        """
        clauses: list[str] = []
        visited_keys: set[str] = set()
        visited_projects: dict[str, None] = {}  # This is an ordered set of quoted project keys.
        while True:
            page = self._fetch_page("2/search", clauses)
            issues = page["issues"]
            keys = [issue["key"] for issue in issues]
            if not visited_keys.isdisjoint(keys):
                raise ValueError("the pagination repeats a page")
            yield from issues
            if len(issues) >= page["total"]:  # The total counts only the remaining issues.
                return
            if not issues:
                total_count = len(visited_keys) + page["total"]
                raise ValueError(f"the search stops at {len(visited_keys)} of {total_count} issues")
            visited_keys.update(keys)
            visited_projects |= dict.fromkeys(json.dumps(key.rpartition("-")[0]) for key in keys)
            clause = f"key > {json.dumps(keys[-1])}"
            if not _is_whole_project(self.address):
                # A comparison of keys matches only within one project.
                clause = f"({clause} OR project NOT IN ({', '.join(visited_projects)}))"
            clauses = [clause]

    def _fetch_page(
        self, api_path: str, clauses: Sequence[str] = (), page_token: str = ""
    ) -> JsonValue:
        """Return one page of the issues that also satisfy the JQL `clauses`.

        The query selects issues in every state and sorts them by key, so that an issue that is
        resolved during the download does not shift the pages.
        """
        conditions = [self.address.project]
        if clauses and not _is_whole_project(self.address):
            conditions = [f"({self.address.project})"]
        if self.updated_since:
            conditions.append(f'updated >= "{self.updated_since:%Y-%m-%d}"')
        jql = f"{' AND '.join([*conditions, *clauses])} ORDER BY key ASC"
        parameters = {"jql": jql, "fields": REQUESTED_FIELDS, "maxResults": MAX_PAGE_SIZE}
        if page_token:
            parameters["nextPageToken"] = page_token
        url = f"{self.address.server}/rest/api/{api_path}?{urlencode(parameters)}"
        return self.journal.get_or_fetch(url, partial(self.client.fetch_json, url))


class JiraService(TrackerService):
    """A Jira project, or the result of a JQL search."""

    def download_issues(self) -> list[Issue]:
        """Return the issues in every state. Only a whole project is downloaded incrementally."""
        server = self.address.server
        credentials = get_jira_credentials(server)
        cache_key = self.address, bool(credentials.token)
        with _JiraClient(server, credentials) as client:
            with translate_malformed_responses():
                server_info = dict(client.fetch_json(f"{server}/rest/api/2/serverInfo"))
            is_cloud = server_info.get("deploymentType") == "Cloud"
            fetch_issues = partial(self._fetch_issues, client, is_cloud)
            if _is_whole_project(self.address):
                issues = fetch_incrementally(fetch_issues, *cache_key)
            else:
                # An incremental search would not return an issue that no longer matches the query.
                with open_journal(*cache_key) as journal:
                    issues = fetch_issues(journal, None)
        # The API gateway for scoped tokens serves no web pages, so links use the site's own URL.
        site_url = server_info.get("baseUrl") if "/ex/jira/" in server else server
        return [
            replace(issue, bug=replace(issue.bug, url=f"{site_url}/browse/{issue.bug.key}"))
            for issue in issues
        ]

    def _fetch_issues(
        self,
        client: _JiraClient,
        is_cloud: bool,
        journal: ResponseJournal,
        updated_since: datetime | None,
    ) -> list[Issue]:
        """Request the issues, and raise an error if a full download finds none."""
        search = _IssueSearch(client, journal, self.address, updated_since)
        items = search.iter_cloud_issues() if is_cloud else search.iter_server_issues()
        raw_issues = list(track_progress(items, "Downloading issues"))
        if not raw_issues and not updated_since:
            raise client.create_error(
                f"returns no issue for {self.address.project}. Check the project key. "
                f"{client.credentials.hint}",
                NonResumableError,
            )
        return parse_json_issues(raw_issues, str(self.address))


def _is_whole_project(address: TrackerAddress) -> bool:
    """Return whether `address` selects all issues of one project, with no other condition."""
    return bool(re.fullmatch(r'project = "\w+"', address.project))
