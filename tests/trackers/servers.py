"""Local HTTP servers with the documented pagination, rate limits and errors of each tracker.

An app is a function from a `Request` to a response, which is a tuple `(status, body, headers)`.
"""

import json
import os
import random
import re
import threading
import time
from dataclasses import dataclass
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from dormant.trackers import http_client

TOKEN = "s3cret-t0ken"
DROP_CONNECTION = object()  # In place of a response, this closes the connection.
JIRA_PAGE_SIZE = 7
JIRA_MAX_RESULT_WINDOW = 14  # Data Center rejects a search beyond this offset.


@dataclass
class Request:
    """A received request, with its query string and JSON body parsed."""

    path: str
    query: dict
    headers: object
    body: object


class MockServer:
    """Responds with `app(request)`, and records each request in `requests`.

    `responses_by_request_number` overrides the response or the app for single requests, which are
    numbered from 1.
    """

    def __init__(self, app):
        self.app, self.requests, self.responses_by_request_number = app, [], {}
        server = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                url = urlsplit(self.path)
                raw_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                query = dict(parse_qsl(url.query))
                request = Request(url.path, query, self.headers, json.loads(raw_body or "null"))
                server.requests.append(request)
                response = server.responses_by_request_number.get(len(server.requests), server.app)
                response = response(request) if callable(response) else response
                if response is DROP_CONNECTION:
                    self.close_connection = True
                    return
                status, body, headers = response
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()

    def fail_requests_from(self, first_number, response=(500, {}, {})):
        """Send `response` to the 50 requests that start with request `first_number`."""
        self.responses_by_request_number = dict.fromkeys(
            range(first_number, first_number + 50), response
        )


@pytest.fixture
def serve():
    """Return a function that starts a `MockServer` for an app. All are stopped after the test."""
    servers = []

    def start_server(app):
        servers.append(MockServer(app))
        return servers[-1]

    yield start_server
    for server in servers:
        server.http.shutdown()
        server.http.server_close()


@pytest.fixture(autouse=True)
def retry_delays(monkeypatch):
    """Record the client's delays instead of sleeping, and unset the user's tokens and proxies."""
    for name in list(os.environ):
        if re.match(r"GITHUB_|GH_|GITLAB_|JIRA_|CI_SERVER_|(?i:\w+_proxy)", name):
            monkeypatch.delenv(name)
    durations = []
    monkeypatch.setattr(
        http_client, "time", SimpleNamespace(sleep=durations.append, time=time.time)
    )
    return durations


def make_jira_issue(number, issue_type="Bug", resolution="Fixed"):
    """Return the issue ABC-`number` in Jira's JSON. It is open if `resolution` is None."""
    fields = {
        "issuetype": {"name": issue_type},
        "status": {"name": "Closed" if resolution else "Open"},
        "resolution": resolution and {"name": resolution},
        "created": "2020-01-01T10:00:00.000+0200",
        "resolutiondate": resolution and "2020-02-01T10:00:00.000-0500",
        "versions": [{"name": "1.0", "released": True}],
        "fixVersions": [{"name": "1.1", "released": True, "releaseDate": "2020-03-01"}],
    }
    return {"id": str(10_000 + number), "key": f"ABC-{number}", "fields": fields}


def split_jira_key(key):
    project, _, number = key.partition("-")
    return project, int(number)


def search_jira_issues(issues, jql):
    """Return the `issues` that satisfy the date and key conditions of `jql`, sorted by key."""
    updated_since = re.search('updated >= "(.*?)"', jql)
    last_key = re.search('key > "(.*?)"', jql)
    visited_projects = re.search(r"OR project NOT IN \((.*?)\)", jql)

    def is_match(issue):
        if updated_since and issue.get("updated", "") < updated_since[1]:
            return False
        if not last_key:
            return True
        project, number = split_jira_key(issue["key"])
        last_project, last_number = split_jira_key(last_key[1])
        is_in_new_project = visited_projects and f'"{project}"' not in visited_projects[1]
        return (project == last_project and number > last_number) or is_in_new_project

    return sorted(filter(is_match, issues), key=lambda issue: split_jira_key(issue["key"]))


def make_jira_app(issues, *, cloud, base="", login=None):
    """Return a Jira under the path `base` that requires the Authorization header `login`."""

    def handle_request(request):
        path, query = request.path.removeprefix(f"{base}/rest/api/"), request.query
        if path == "2/serverInfo":
            return 200, {"deploymentType": "Cloud" if cloud else "Server"}, {}
        if path != ("3/search/jql" if cloud else "2/search"):
            return 410 if path == "2/search" else 404, {"errorMessages": ["Gone"]}, {}
        authorization = request.headers.get("Authorization")
        if authorization != login:
            if not cloud:
                return 401, b"<html>Unauthorized</html>", {}
            headers = {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"} if authorization else {}
            return 200, {"issues": [], "isLast": True}, headers
        if not re.match(r'\(?project (= "ABC"|IN)', query["jql"]):
            return 400, {"errorMessages": ["The value does not exist for the field 'project'."]}, {}
        matches = search_jira_issues(issues, query["jql"])
        start = int(query.get("nextPageToken" if cloud else "startAt", 0))
        if not cloud and start + JIRA_PAGE_SIZE > JIRA_MAX_RESULT_WINDOW:
            return 500, {"errorMessages": ["Result window is too large"]}, {}
        # Jira Cloud can return a short page that is not the last one.
        end = start + (3 if cloud and start == 0 else JIRA_PAGE_SIZE)
        requested_fields = query.get("fields", "").split(",")
        page = [select_jira_fields(issue, requested_fields) for issue in matches[start:end]]
        if cloud:
            continuation = {"nextPageToken": str(end)} if end < len(matches) else {}
            return 200, {"issues": page} | continuation, {}
        return (
            200,
            {"startAt": start, "maxResults": 1000, "total": len(matches), "issues": page},
            {},
        )

    return handle_request


def select_jira_fields(issue, field_names):
    fields = {name: value for name, value in issue["fields"].items() if name in field_names}
    return issue | {"fields": fields}


def make_gitlab_app(issues, merge_requests_by_issue, commits=()):
    """Return the GitLab project group/sub/name, which sends two items on each page."""

    def handle_request(request):
        if request.headers.get("PRIVATE-TOKEN") != TOKEN:
            return 401, {"error": "invalid_token", "error_description": "Token is expired."}, {}
        path = request.path.removeprefix("/api/v4/projects/group%2Fsub%2Fname/")
        if path == "issues":
            state, since = request.query["state"], request.query.get("updated_after", "")
            items = [
                issue
                for issue in issues
                if state in ("all", issue["state"]) and issue.get("updated_at", "") >= since
            ]
        elif match := re.fullmatch(r"issues/(\d+)/closed_by", path):
            items = merge_requests_by_issue.get(int(match[1]), [])
        elif re.fullmatch(r"merge_requests/\d+/commits", path):
            items = commits
        else:
            return 404, {"message": "404 Project Not Found"}, {}
        page = int(request.query.get("page", 1))
        next_parameters = request.query | {"page": page + 1}
        next_query = "&".join(f"{name}={value}" for name, value in next_parameters.items())
        next_url = f"http://{request.headers['Host']}{request.path}?{next_query}"
        headers = {"Link": f'<{next_url}>; rel="next"'} if page * 2 < len(items) else {}
        return 200, items[page * 2 - 2 : page * 2], headers

    return handle_request


def make_primary_rate_limit_response(_request):
    """Return GitHub's response when the hourly quota is used up for another 30 minutes."""
    headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 1800}
    return 200, {"errors": [{"type": "RATE_LIMITED", "message": "API limit exceeded"}]}, headers


SECONDARY_RATE_LIMIT_BODY = {"message": "You have exceeded a secondary rate limit."}


def make_connection(items, variables, size):
    """Return the GraphQL page of `size` items that follows the cursor in `variables`."""
    assert 1 <= size <= 100
    start = int(variables.get("after") or 0)
    page_info = {"hasNextPage": start + size < len(items), "endCursor": str(start + size)}
    return {"pageInfo": page_info, "nodes": items[start : start + size]}


def make_github_app(issues=(), repositories=(), *, shuffle_above=None):
    """Return a GitHub that can search `repositories`, and has `issues` in acme/app.

    A search with more than `shuffle_above` results returns them in a new order for each request.
    """
    dated_nodes = [(datetime.fromisoformat(node["createdAt"]), node) for node in repositories]
    random_generator = random.Random(0)

    def search_repositories(variables):
        date_range = re.search(r"created:(\S+)\.\.(\S+)", variables["query"])
        first_date, last_date = map(datetime.fromisoformat, date_range.groups())
        matches = [node for date, node in dated_nodes if first_date <= date <= last_date]
        if shuffle_above and len(matches) > shuffle_above:
            random_generator.shuffle(matches)
        result = {"repositoryCount": len(matches)}
        if "first" in variables:
            result |= make_connection(matches[:1000], variables, variables["first"])
        return result

    def handle_request(request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        query, variables = request.body["query"], request.body["variables"]
        if "search(" in query:
            return 200, {"data": {"search": search_repositories(variables)}}, {}
        name = f"{variables['owner']}/{variables['name']}"
        repository = next((node for node in repositories if node["nameWithOwner"] == name), None)
        if issues and name.lower() == "acme/app":
            matches = [
                issue
                for issue in issues
                if (issue["closed"] or "states: [CLOSED]" not in query)
                and issue.get("updatedAt", "") >= variables.get("since", "")
            ]
            page = make_connection(matches, variables, variables["first"])
            repository = {"nameWithOwner": "acme/app", "issues": page}
        body = {"data": {"repository": repository}}
        if not repository:
            message = f"Could not resolve to a Repository '{name}'."
            body["errors"] = [{"type": "NOT_FOUND", "message": message}]
        return 200, body, {}

    return handle_request


def serve_github(serve, monkeypatch, *args, **options):
    """Start `make_github_app(*args, **options)`, and configure it in the environment."""
    server = serve(make_github_app(*args, **options))
    monkeypatch.setenv("GITHUB_API_URL", server.url)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    return server


def make_pull_request(number, commit, *, commits=1, repository="acme/app"):
    return {
        "number": number,
        "merged": commit is not None,
        "mergeCommit": commit and {"oid": commit},
        "commits": {"totalCount": commits},
        "repository": {"nameWithOwner": repository},
    }


def make_github_issue(
    number, labels=("bug",), issue_type=None, reason="COMPLETED", closer=None, linked=()
):
    return {
        "number": number,
        "closed": True,
        "url": f"https://github.com/acme/app/issues/{number}",
        "createdAt": "2020-01-01T00:00:00Z",
        "closedAt": "2020-02-01T00:00:00Z",
        "stateReason": reason,
        "issueType": issue_type and {"name": issue_type},
        "labels": {"nodes": [{"name": label} for label in labels]},
        "closedByPullRequestsReferences": {"nodes": list(linked)},
        "timelineItems": {"nodes": [{"closer": closer}]},
    }


def make_repository_node(number, created="2020-01-01T00:00:00Z", directories=(), **fields):
    counts = {"watchers": 3, "issues": 9, "closedIssues": 4, "releases": 2, "refs": 2}
    entries = [{"name": name, "type": "tree"} for name in directories]
    return (
        {
            "id": f"R_{number}",
            "nameWithOwner": f"acme/ansible-{number}",
            "url": f"https://github.com/acme/ansible-{number}",
            "description": None,
            "createdAt": created,
            "pushedAt": "2024-01-01T00:00:00Z",
            "stargazerCount": 5,
            "primaryLanguage": None,
            "licenseInfo": {"spdxId": "MIT"},
            "defaultBranchRef": {"name": "main"},
            "object": {"entries": [*entries, {"name": "roles", "type": "blob"}]},
        }
        | dict.fromkeys(("isFork", "isMirror", "isArchived", "isDisabled", "isPrivate"), False)
        | {name: {"totalCount": count} for name, count in counts.items()}
        | fields
    )
