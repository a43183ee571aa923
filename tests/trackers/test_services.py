"""Downloads from local mock servers of Jira, GitHub and GitLab."""

import base64
import os
import re
import ssl
import subprocess
import time
from datetime import UTC, datetime
from email.utils import formatdate

import pytest

import dormant
from dormant.common.errors import DormantError
from dormant.research.corpus.collect import CollectRequest, run_collect
from dormant.trackers import download_cache
from dormant.trackers.bug import Bug
from tests.trackers import servers
from tests.trackers.servers import (
    DROP_CONNECTION,
    SECONDARY_RATE_LIMIT_BODY,
    TOKEN,
    make_github_issue,
    make_jira_app,
    make_jira_issue,
    make_pull_request,
)

COMMIT_A, COMMIT_B, COMMIT_C, COMMIT_D = (letter * 40 for letter in "abcd")
JIRA_ISSUES = [make_jira_issue(number) for number in range(1, 21)] + [
    make_jira_issue(21, issue_type="Improvement"),
    make_jira_issue(22, resolution="Won't Fix"),
    make_jira_issue(23, resolution=None),
]
FIXED_BUG_KEYS = [f"ABC-{number}" for number in range(1, 21)]


def load_keys(source, **rules):
    return [bug.key for bug in dormant.bugs(source, **rules)]


@pytest.fixture
def jira_server(serve):
    server = serve(make_jira_app(JIRA_ISSUES, cloud=False))
    server.source = f"{server.url}/browse/ABC"
    return server


@pytest.fixture
def github_server(serve, monkeypatch):
    return servers.serve_github(
        serve, monkeypatch, [make_github_issue(number) for number in range(1, 251)]
    )


def test_jira_server_paginates_under_base_path(serve):
    server = serve(make_jira_app(JIRA_ISSUES, cloud=False, base="/jira"))
    bugs = dormant.bugs(f"{server.url}/jira/projects/ABC/issues/ABC-3?filter=all")
    assert [bug.key for bug in bugs] == FIXED_BUG_KEYS
    assert bugs[0] == Bug(
        "ABC-1",
        datetime(2020, 1, 1, 8, tzinfo=UTC),
        datetime(2020, 2, 1, 15, tzinfo=UTC),
        ("1.0",),
        ("1.1",),
        url=f"{server.url}/jira/browse/ABC-1",
    )


def test_jira_cloud_empty_response_to_invalid_login_raises_error(serve, monkeypatch):
    login = "Basic " + base64.b64encode(f"me@example.org:{TOKEN}".encode()).decode()
    source = serve(make_jira_app(JIRA_ISSUES, cloud=True, login=login)).url + "/browse/ABC"
    with pytest.raises(DormantError, match=r"returns no issue.*JIRA_TOKEN"):
        load_keys(source)
    monkeypatch.setenv("JIRA_EMAIL", "me@example.org")
    monkeypatch.setenv("JIRA_API_TOKEN", "expired")
    with pytest.raises(DormantError, match=r"refused the login.*JIRA_API_TOKEN has not expired"):
        load_keys(source)
    monkeypatch.setenv("JIRA_API_TOKEN", TOKEN)
    assert load_keys(source) == FIXED_BUG_KEYS


def test_download_resumes_with_new_token_after_token_expires(serve, monkeypatch, cache_dir):
    server = serve(make_jira_app(JIRA_ISSUES, cloud=False, login=f"Bearer {TOKEN}"))
    server.fail_requests_from(
        4, (200, {"issues": []}, {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"})
    )
    monkeypatch.setenv("JIRA_URL", server.url)
    monkeypatch.setenv("JIRA_TOKEN", TOKEN)
    with pytest.raises(DormantError, match="refused the login"):
        load_keys("jira:ABC")
    cached_texts = [path.read_text() for path in cache_dir.rglob("*") if path.is_file()]
    assert len(cached_texts) == 3 and TOKEN not in "".join(cached_texts)
    server.app = make_jira_app(JIRA_ISSUES, cloud=False, login="Bearer new")
    server.responses_by_request_number = {}
    monkeypatch.setenv("JIRA_TOKEN", "new")
    assert load_keys("jira:ABC") == FIXED_BUG_KEYS
    assert [re.findall(r"ABC-\d+", request.query["jql"]) for request in server.requests[5:]] == [
        ["ABC-14"],
        ["ABC-21"],
    ]
    [issue_cache] = (path for path in cache_dir.rglob("*") if path.is_file())
    assert "Bearer" not in issue_cache.read_text()


@pytest.mark.parametrize("journal_state", ["corrupt", "old", "rejected"])
def test_unusable_journal_responses_are_fetched_again(jira_server, cache_dir, journal_state):
    jira_server.fail_requests_from(4, (400 if journal_state == "rejected" else 500, {}, {}))
    with pytest.raises(DormantError):
        load_keys(jira_server.source)
    for path in cache_dir.glob("downloads/*/*"):
        if journal_state == "corrupt":
            path.write_bytes(b'{"iss\xff')
        elif journal_state == "old":
            os.utime(path.parent, (0, 0))
    jira_server.responses_by_request_number, jira_server.requests = {}, []
    assert load_keys(jira_server.source) == FIXED_BUG_KEYS
    assert "key >" not in jira_server.requests[1].query["jql"]


@pytest.mark.parametrize(
    ("response", "expected_delay"),
    [
        ((429, {}, {"Retry-After": 7}), 7),
        ((503, {}, {"Retry-After": 30}), 30),
        (lambda _: (429, {}, {"Retry-After": formatdate(time.time() + 90, usegmt=True)}), 90),
        (lambda _: (429, b"Retry later", {"RateLimit-Reset": int(time.time()) + 20}), 21),
        ((429, {}, {}), 60),
        ((502, b"<html>Bad gateway</html>", {}), 0.25),
        ((200, b'{"issues": [', {}), 0.25),
        (DROP_CONNECTION, 0.25),
    ],
)
def test_rate_limits_and_transient_failures_are_retried_after_delay(
    jira_server, retry_delays, response, expected_delay
):
    jira_server.responses_by_request_number = {3: response}
    assert load_keys(jira_server.source) == FIXED_BUG_KEYS
    assert retry_delays == [pytest.approx(expected_delay, rel=0.1)]


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((500, {"errorMessages": ["No index."]}, {}), "failed 6 times: HTTP 500: No index. Run"),
        ((429, {}, {}), "rate limit"),
        ((429, {}, {"Retry-After": 86_400}), "rate limit"),
        ((200, b"<html>Log in</html>", {}), "not JSON"),
        ((200, [], {}), "not in the documented form"),
        ((200, {"issues": [], "total": 23}, {}), "stops at 7 of 30"),
        ((200, {"issues": [], "total": 0}, {"X-AUSERNAME": "anonymous"}), "refused the login"),
        ((403, {"message": f"{TOKEN} is revoked"}, {}), r"\*\*\* is revoked"),
    ],
)
def test_persistent_failures_raise_error(jira_server, monkeypatch, response, message):
    monkeypatch.setenv("JIRA_TOKEN", TOKEN)
    jira_server.app = make_jira_app(JIRA_ISSUES, cloud=False, login=f"Bearer {TOKEN}")
    jira_server.fail_requests_from(3, response)
    with pytest.raises(DormantError, match=message):
        load_keys(jira_server.source)


def test_unknown_project_error_includes_jira_message(jira_server):
    with pytest.raises(DormantError, match="does not exist for the field 'project'"):
        load_keys(f"{jira_server.url}/browse/NOPE")


def test_invalid_url_path_or_proxy_raises_error(jira_server, monkeypatch):
    with pytest.raises(DormantError, match="Check the tracker's URL"):
        load_keys(f"{jira_server.url}/%00/browse/ABC")
    monkeypatch.setenv("HTTP_PROXY", jira_server.url.replace("http", "ftp"))
    with pytest.raises(DormantError, match="Cannot use the proxy"):
        load_keys(jira_server.source)


def test_gitlab_pagination_ignores_host_of_next_link(serve, monkeypatch):
    server = serve(servers.make_gitlab_app([{"iid": 1, "state": "closed"}], {}))
    other_server = serve(DROP_CONNECTION)
    server.responses_by_request_number = {
        1: (200, [], {"Link": f'<{other_server.url}/x?state=closed>; rel="next"'})
    }
    monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
    assert load_keys(f"gitlab:{server.url}/group/sub/name") == ["#1"]
    assert not other_server.requests


def test_redirect_is_not_followed(serve, jira_server, monkeypatch):
    monkeypatch.setenv("JIRA_TOKEN", TOKEN)
    redirecting_server = serve(
        lambda request: (302, {}, {"Location": jira_server.url + request.path})
    )
    with pytest.raises(DormantError, match=f"redirects to {jira_server.url}"):
        load_keys(f"{redirecting_server.url}/browse/ABC")
    assert not jira_server.requests


def test_token_is_not_sent_to_other_server(serve, jira_server, monkeypatch):
    other_server = serve(servers.make_github_app())
    monkeypatch.setenv("JIRA_URL", other_server.url)
    monkeypatch.setenv("JIRA_TOKEN", TOKEN)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    assert load_keys(jira_server.source) == FIXED_BUG_KEYS
    with pytest.raises(DormantError, match="set GH_ENTERPRISE_TOKEN"):
        load_keys(f"github:{other_server.url}/acme/app")
    assert not any(
        TOKEN in str(request.headers) for request in jira_server.requests + other_server.requests
    )


def test_github_returns_fixed_bugs_with_closing_commits(serve, monkeypatch):
    commit = {"oid": COMMIT_A, "repository": {"nameWithOwner": "acme/app"}}
    issues = [
        make_github_issue(1, closer=commit),
        make_github_issue(
            2,
            labels=(),
            issue_type="Bug",
            closer=make_pull_request(20, COMMIT_B),
            linked=[make_pull_request(20, COMMIT_B)],
        ),
        make_github_issue(
            3, linked=[make_pull_request(30, None), make_pull_request(31, COMMIT_C, commits=3)]
        ),
        make_github_issue(4, closer=make_pull_request(40, COMMIT_D, repository="acme/other")),
        make_github_issue(5, closer={}),  # A project board closed this one.
        make_github_issue(6, labels=["bug", "duplicate"], closer=commit),
        make_github_issue(7, reason="NOT_PLANNED"),
        make_github_issue(8, reason="DUPLICATE"),
        make_github_issue(9, labels=["bug", "wontfix"]),
        make_github_issue(10, labels=["enhancement", "debug"], issue_type="Feature"),
    ]
    servers.serve_github(serve, monkeypatch, issues)
    bugs = dormant.bugs("github:Acme/App")
    assert [(bug.key, bug.commits, bug.pull_requests, bug.commit_counts) for bug in bugs] == [
        ("#1", (COMMIT_A,), (), ()),
        ("#2", (COMMIT_B,), (20,), ((COMMIT_B, 1),)),
        ("#3", (COMMIT_C,), (31,), ((COMMIT_C, 3),)),
        ("#4", (), (), ()),
        ("#5", (), (), ()),
        ("#6", (COMMIT_A,), (), ()),
    ]
    assert load_keys("github:acme/app", labels=["Debug"]) == ["#2", "#10"]
    assert load_keys("github:acme/app", resolutions=["not_planned"]) == ["#7"]


def test_github_primary_and_secondary_rate_limits_delay_requests(github_server, retry_delays):
    quota_headers = {"x-ratelimit-remaining": 4000, "x-ratelimit-reset": int(time.time()) + 3000}
    github_server.responses_by_request_number = {
        1: servers.make_primary_rate_limit_response,
        3: (403, SECONDARY_RATE_LIMIT_BODY, {"retry-after": 9}),
        5: (200, {"errors": [SECONDARY_RATE_LIMIT_BODY]}, quota_headers),
        6: (403, SECONDARY_RATE_LIMIT_BODY, {}),
    }
    assert len(load_keys("github:acme/app")) == 250
    assert retry_delays == [pytest.approx(1801, abs=2), 9, 60, 120]


def make_partial_response(github_server, error_type, modify_nodes):
    """Return an app that applies `modify_nodes` to the issues, and adds a GraphQL error."""

    def respond(request):
        _, body, _ = github_server.app(request)
        modify_nodes(body["data"]["repository"]["issues"]["nodes"])
        return 200, body | {"errors": [{"type": error_type, "message": "Not that one"}]}, {}

    return respond


def test_github_missing_issues_raise_error_and_missing_closers_warn(github_server, caplog):
    def remove_first_node(nodes):
        nodes[0] = None

    github_server.fail_requests_from(
        2, make_partial_response(github_server, "INTERNAL", remove_first_node)
    )
    with pytest.raises(DormantError, match="failed 6 times: Not that one"):
        load_keys("github:acme/app")
    github_server.responses_by_request_number, github_server.requests = (
        {1: make_partial_response(github_server, "FORBIDDEN", remove_first_node)},
        [],
    )
    with pytest.raises(
        DormantError, match=r"denies access to some of the issues: Not that one.*TOKEN"
    ):
        load_keys("github:acme/app")
    github_server.responses_by_request_number = {
        2: make_partial_response(
            github_server, "FORBIDDEN", lambda nodes: nodes[0].update(timelineItems=None)
        )
    }
    assert len(load_keys("github:acme/app")) == 250 and "that closed some issues" in caplog.text


@pytest.mark.parametrize("status", [200, 502, 504])
def test_github_page_size_shrinks_when_resource_limit_is_exceeded(serve, monkeypatch, status):
    issues = [*map(make_github_issue, range(1, 301))]
    repositories = [*map(servers.make_repository_node, range(90))]
    github_server = servers.serve_github(serve, monkeypatch, issues, repositories)
    app = github_server.app

    def respond_with_resource_limit(request):
        _, body, _ = app(request)
        if request.body["variables"].get("first", 1) <= 3:
            return 200, body, {}
        page = body["data"].get("search") or body["data"]["repository"]["issues"]
        page["nodes"][3:] = [None] * len(page["nodes"][3:])
        return status, body | {"errors": [{"type": "RESOURCE_LIMITS_EXCEEDED", "message": "x"}]}, {}

    github_server.app = respond_with_resource_limit
    assert load_keys("github:acme/app") == [f"#{number}" for number in range(1, 301)]
    assert len(run_collect(CollectRequest())) == 90


def test_jira_paginates_by_key_across_projects(serve):
    other_issues = [make_jira_issue(number) | {"key": f"XY-{number}"} for number in range(1, 21)]
    jql = "project IN (ABC, XY) OR text ~ 'in order by date' ORDER BY created"
    server = serve(make_jira_app(JIRA_ISSUES + other_issues, cloud=False))
    assert load_keys(f"{server.url}/issues/?jql={jql}") == FIXED_BUG_KEYS + [
        issue["key"] for issue in other_issues
    ]
    assert server.requests[1].query["jql"] == jql.replace("created", "key ASC")
    server.responses_by_request_number = dict.fromkeys(
        range(99), (200, {"total": 9, "issues": JIRA_ISSUES[:2]}, {})
    )
    with pytest.raises(DormantError, match="repeats a page"):
        load_keys(f"{server.url}/browse/ABC")


@pytest.mark.parametrize("service", ["jira", "cloud", "github", "gitlab"])
def test_incremental_download_requests_only_updated_issues(serve, monkeypatch, service):
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    if service == "github":
        issues = [*map(make_github_issue, range(1, 251))]
        server, source = servers.serve_github(serve, monkeypatch, issues), "github:acme/app"
        changed_issues = [issues[0] | {"closed": False}, make_github_issue(999)]
    elif service == "gitlab":
        issues = [{"iid": number, "state": "closed", "labels": ["bug"]} for number in range(1, 20)]
        server = serve(servers.make_gitlab_app(issues, {}))
        source = f"gitlab:{server.url}/group/sub/name"
        changed_issues = [issues[0] | {"state": "opened"}, issues[1] | {"iid": 999}]
        monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
    else:
        issues = [*map(make_jira_issue, range(1, 40))]
        server = serve(make_jira_app(issues, cloud=service == "cloud"))
        source = f"{server.url}/browse/ABC"
        changed_issues = [make_jira_issue(1, resolution=None), make_jira_issue(999)]
    initial_keys = load_keys(source)
    issues[:1] = [
        issue | dict.fromkeys(("updated", "updatedAt", "updated_at"), now)
        for issue in changed_issues
    ]
    server.requests.clear()
    updated_keys = load_keys(source)
    assert (
        updated_keys == [*initial_keys[1:], initial_keys[0].replace("1", "999")]
        and len(server.requests) <= 2
    )
    assert load_keys(source) == updated_keys
    issues.pop()
    monkeypatch.setattr(download_cache, "FULL_DOWNLOAD_INTERVAL_SECONDS", 0)
    assert load_keys(source) == updated_keys[:-2] + updated_keys[-1:]


def test_jira_gateway_for_scoped_token_links_to_site_url(serve, monkeypatch):
    login = "Basic " + base64.b64encode(f"me@example.org:{TOKEN}".encode()).decode()
    server = serve(make_jira_app(JIRA_ISSUES, cloud=True, base="/ex/jira/12ab", login=login))
    server.responses_by_request_number = {
        1: (200, {"deploymentType": "Cloud", "baseUrl": "https://example.org"}, {})
    }
    for name, value in ("URL", f"{server.url}/ex/jira/12ab"), ("EMAIL", "me@example.org"):
        monkeypatch.setenv(f"JIRA_{name}", value)
    monkeypatch.setenv("JIRA_TOKEN", TOKEN)
    assert dormant.bugs("jira:ABC")[0].url == "https://example.org/browse/ABC-1"


def test_private_certificate_authority_is_trusted_through_ssl_cert_file(
    jira_server, monkeypatch, tmp_path, retry_delays
):
    key, certificate = tmp_path / "key.pem", tmp_path / "own.pem"
    arguments = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=own -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(["openssl", *arguments.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    accept = jira_server.http.get_request
    jira_server.http.get_request = lambda: (context.wrap_socket(accept()[0], True), ("", 0))
    source = jira_server.source.replace("http", "https")
    for name in "SSL_CERT_FILE", "SSL_CERT_DIR":
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(DormantError, match=r"not trusted.*system's trust store"):
        load_keys(source)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert load_keys(source) == FIXED_BUG_KEYS and not retry_delays


def test_github_reports_errors_and_resumes_from_last_cursor(github_server, monkeypatch):
    with pytest.raises(DormantError, match="Could not resolve to a Repository"):
        load_keys("github:acme/missing")
    github_server.fail_requests_from(4, (401, {"message": "Bad credentials"}, {}))
    with pytest.raises(DormantError, match=r"Bad credentials.*GITHUB_TOKEN"):
        load_keys("github:acme/app")
    github_server.responses_by_request_number, github_server.requests = {}, []
    assert len(load_keys("github:acme/app")) == 250
    assert [request.body["variables"]["after"] for request in github_server.requests] == ["200"]


def test_github_enterprise_without_issue_types_falls_back_to_labels(serve, monkeypatch):
    server = serve(servers.make_github_app([make_github_issue(1)]))
    unknown_field_body = {
        "errors": [{"message": "Field 'issueType' doesn't exist on type 'Issue'"}]
    }
    server.responses_by_request_number = {1: (200, unknown_field_body, {})}
    monkeypatch.setenv("GH_HOST", server.url)
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", TOKEN)
    assert load_keys(f"{server.url}/acme/app/issues") == ["#1"]
    assert server.requests[1].path == "/api/graphql"
    assert "issueType" not in server.requests[1].body["query"]


def test_gitlab_returns_fixed_bugs_with_closing_merge_requests(serve, monkeypatch):
    def make_issue(iid, labels=("type::bug",), **fields):
        dates = {"created_at": "2020-01-01T00:00:00.000Z", "closed_at": "2020-02-01T00:00:00.000Z"}
        identity_fields = {
            "id": 900 + iid,
            "iid": iid,
            "project_id": 7,
            "labels": labels,
            "type": "ISSUE",
        }
        return identity_fields | {"state": "closed"} | dates | fields

    def make_merge_request(iid, **fields):
        return {"iid": iid, "project_id": 7, "state": "merged", "sha": COMMIT_D} | fields

    issues = [
        *map(make_issue, (1, 2, 4)),
        make_issue(3, labels=["bug", "wontfix"]),
        make_issue(5, labels=["feature"]),
        make_issue(6, _links={"closed_as_duplicate_of": "/issues/1"}),
        make_issue(7, state="opened"),
        make_issue(8, moved_to_id=5),
    ]
    merge_requests_by_issue = {
        1: [
            make_merge_request(10, state="opened"),
            make_merge_request(11, merge_commit_sha=COMMIT_A),
        ],
        2: [make_merge_request(12, merge_commit_sha=None, squash_commit_sha=COMMIT_B)],
        3: [make_merge_request(13)],
        4: [make_merge_request(14, project_id=8, merge_commit_sha=COMMIT_C)],
    }
    server = serve(servers.make_gitlab_app(issues, merge_requests_by_issue, commits=[{}] * 3))
    source = f"{server.url}/group/sub/name/-/issues"
    monkeypatch.setenv("GITLAB_TOKEN", "expired")
    with pytest.raises(DormantError, match=r"invalid_token.*GITLAB_TOKEN"):
        load_keys(source)
    monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
    server.responses_by_request_number = {3: (429, b"Retry later", {"Retry-After": 5})}
    bugs = dormant.bugs(source)
    assert [(bug.key, bug.commits, bug.pull_requests, bug.commit_counts) for bug in bugs] == [
        ("#1", (COMMIT_A,), (11,), ()),
        ("#2", (COMMIT_B,), (12,), ()),
        ("#3", (COMMIT_D,), (13,), ((COMMIT_D, 3),)),
        ("#4", (), (), ()),
    ]


def test_snapshot_equals_tracker_and_survives_failed_download(github_server, cli, tmp_path):
    github_server.responses_by_request_number = {
        2: (403, SECONDARY_RATE_LIMIT_BODY, {"retry-after": 0})
    }
    result = cli("bugs", "github:acme/app", "-o", tmp_path / "bugs.json")
    assert "250 fixed bugs" in result.stderr and not result.stdout
    assert dormant.bugs(str(tmp_path / "bugs.json")) == dormant.bugs("github:acme/app")
    snapshot_text = (tmp_path / "bugs.json").read_text()
    cli("bugs", "github:acme/app", "-o", tmp_path / "bugs.json", code=2, env={"GITHUB_TOKEN": "x"})
    assert (tmp_path / "bugs.json").read_text() == snapshot_text and TOKEN not in snapshot_text
