"""Download closed issues from GitLab, and the merge requests that closed the bugs among them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from urllib.parse import quote, urlsplit

import httpx

from dormant.common.progress import track_progress
from dormant.trackers.credentials import get_gitlab_credentials
from dormant.trackers.download_cache import ResponseJournal, fetch_incrementally
from dormant.trackers.http_client import HttpClient, JsonValue
from dormant.trackers.issue import REOPENED, Issue, infer_resolution
from dormant.trackers.records import parse_json_issues
from dormant.trackers.services.interface import TrackerService

MAX_PAGE_SIZE = 100


@dataclass(frozen=True)
class _ProjectApi:
    """The paginated REST resources of one project, read through a journal."""

    client: HttpClient
    journal: ResponseJournal
    project_url: str

    def iter_items(self, resource_path: str, filters: str = "") -> Iterator[JsonValue]:
        """Yield the items of every page of a resource. `filters` is part of a query string."""
        query = f"per_page={MAX_PAGE_SIZE}" + (f"&{filters}" if filters else "")
        visited_queries = set()
        while query:
            if query in visited_queries:
                raise ValueError("the pagination repeats a page")
            visited_queries.add(query)
            url = f"{self.project_url}/{resource_path}?{query}"
            fetch_page = partial(self.client.send_request, url, _parse_page)
            items, query = self.journal.get_or_fetch(url, fetch_page)
            yield from items


class GitLabService(TrackerService):
    """A project on gitlab.com or on a self-managed GitLab server."""

    def download_issues(self) -> list[Issue]:
        """Return the closed issues, using the cache of the previous download."""
        credentials = get_gitlab_credentials(self.address.server)
        project_id = quote(self.address.project, safe="")
        project_url = f"{self.address.server}/api/v4/projects/{project_id}"
        # Merge requests are requested only for bugs, so the cache depends on the bug labels.
        cache_key = project_url, bool(credentials.token), tuple(self.rules.labels)
        with HttpClient(project_url, credentials) as client:
            fetch_issues = partial(self._fetch_issues, client, project_url)
            issues = fetch_incrementally(fetch_issues, *cache_key)
        return [issue for issue in issues if issue.resolution != REOPENED]

    def _fetch_issues(
        self,
        client: HttpClient,
        project_url: str,
        journal: ResponseJournal,
        updated_since: datetime | None,
    ) -> list[Issue]:
        """Request the issues, and then the merge requests of each closed bug."""
        api = _ProjectApi(client, journal, project_url)
        state_filter = "state=closed"
        if updated_since:
            state_filter = f"state=all&updated_after={updated_since:%Y-%m-%dT%H:%M:%SZ}"
        items = api.iter_items("issues", f"{state_filter}&order_by=created_at&sort=asc")
        raw_issues = list(track_progress(items, "Downloading issues"))
        pairs = zip(raw_issues, parse_json_issues(raw_issues, str(self.address)), strict=True)

        issues = []
        for raw_issue, issue in track_progress(pairs, "Finding merge requests", len(raw_issues)):
            if raw_issue["state"] != "closed":
                issues.append(replace(issue, resolution=REOPENED))
            elif self.rules.is_bug(issue):
                issues.append(_add_merge_requests(api, issue, raw_issue))
            else:
                issues.append(issue)
        return issues


def _parse_page(response: httpx.Response, items: JsonValue) -> tuple[JsonValue, str]:
    """Return `items`, and the query string of the next page, which is empty after the last one."""
    # The link's host is ignored, because behind a proxy it can be one that the token is not for.
    return items, urlsplit(response.links.get("next", {}).get("url", "")).query


def _add_merge_requests(api: _ProjectApi, issue: Issue, raw_issue: JsonValue) -> Issue:
    """Return `issue` with the merged requests of the same project that closed it."""
    project_id = raw_issue.get("project_id")
    merge_requests = [
        merge_request
        for merge_request in api.iter_items(f"issues/{int(raw_issue['iid'])}/closed_by")
        if merge_request["state"] == "merged"
        and (project_id is None or merge_request.get("project_id", project_id) == project_id)
    ]
    if not merge_requests:
        return issue
    commits, commit_counts = [], []
    for merge_request in merge_requests:
        commit = merge_request.get("merge_commit_sha") or merge_request.get("squash_commit_sha")
        if not commit:  # A fast-forward merge creates no commit of its own.
            commit = merge_request["sha"]
            merged_commits = api.iter_items(f"merge_requests/{int(merge_request['iid'])}/commits")
            commit_counts.append((commit, sum(1 for _ in merged_commits)))
        commits.append(commit)
    bug = replace(
        issue.bug,
        commits=tuple(commits),
        pull_requests=tuple(merge_request["iid"] for merge_request in merge_requests),
        commit_counts=tuple(commit_counts),
    )
    return replace(issue, bug=bug, resolution=infer_resolution(None, issue.labels or (), bug))
