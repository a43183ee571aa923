"""Searching for repositories on a local server that implements GitHub's GraphQL API."""

import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import pytest

from dormant.analysis.repository_list import Listed, is_listing_file, read_listing
from dormant.api.collect import collect
from dormant.common.errors import DormantError
from dormant.research.corpus.collect import fetch_listing
from tests.research.corpus.helpers import STORED_FORMATS
from tests.trackers import servers
from tests.trackers.servers import DROP_CONNECTION, SECONDARY_RATE_LIMIT_BODY, make_repository_node

serve, retry_delays = servers.serve, servers.retry_delays
START = datetime(2015, 1, 1, tzinfo=UTC)
# Both groups exceed the limit of 1,000 results. The second is created within a single day.
SPARSE_DATES = [START + timedelta(days=2 * index + 1) for index in range(1300)]
DENSE_DATES = [START + timedelta(days=400, seconds=index // 3 * 200) for index in range(1200)]
NODES = [
    make_repository_node(number, date.isoformat())
    for number, date in enumerate(SPARSE_DATES + DENSE_DATES)
]
EXPECTED_LISTING = Listed(
    name="acme/ansible-1",
    url="https://github.com/acme/ansible-1",
    license="MIT",
    default_branch="main",
    created_at=datetime(2020, 1, 1, tzinfo=UTC),
    pushed_at=datetime(2024, 1, 1, tzinfo=UTC),
    stars=5,
    watchers=3,
    issues=9,
    closed_issues=4,
    releases=2,
    tags=2,
    directories=("tasks",),
)


@pytest.fixture
def start_github(serve, monkeypatch):
    """A function that serves repository nodes, points `collect` at them and returns the server."""
    return lambda nodes, **options: servers.serve_github(serve, monkeypatch, (), nodes, **options)


def assert_each_listed_once(listings, nodes):
    assert [listing.name for listing in listings] == sorted(node["nameWithOwner"] for node in nodes)


def test_search_exceeds_the_result_limit_and_retries_after_rate_limits_and_errors(
    start_github, retry_delays
):
    start_github(NODES).responses_by_request_number = {
        2: servers.make_primary_rate_limit_response,
        20: (403, SECONDARY_RATE_LIMIT_BODY, {"retry-after": 45}),
        30: (200, {"errors": [SECONDARY_RATE_LIMIT_BODY]}, {}),
        40: (502, {}, {}),
        50: (200, {"data": None, "errors": [{"message": "Something went wrong"}]}, {}),
    }
    assert_each_listed_once(collect(), NODES)
    assert retry_delays == [pytest.approx(1801, abs=2), 45, 60, 0.25, 0.25]


def test_killed_search_resumes_without_repeating_finished_requests(start_github, cli, tmp_path):
    server, output = start_github(NODES), tmp_path / "list.json"
    request_stalled, client_killed = threading.Event(), threading.Event()

    def stall_request(_):
        request_stalled.set()
        client_killed.wait(60)
        return DROP_CONNECTION

    server.responses_by_request_number = {40: stall_request}
    with subprocess.Popen([sys.executable, "-m", "dormant", "collect", "-o", output]) as process:
        request_stalled.wait(60)
        process.kill()
    client_killed.set()
    assert not output.exists()
    assert "Resuming" in cli("collect", "-o", output).stderr
    assert_each_listed_once(read_listing(output), NODES)
    request_bodies = [str(request.body) for request in server.requests]
    assert len(set(request_bodies)) == len(request_bodies) - 1  # Only the stalled one is repeated.


def test_order_change_between_pages_loses_no_repository(start_github):
    start_github(NODES[:300], shuffle_above=50)
    assert_each_listed_once(collect(), NODES[:300])


def test_more_than_1000_matches_in_one_second_cause_a_warning(start_github, caplog):
    start_github([make_repository_node(number) for number in range(1001)])
    assert len(collect(since="2020-01-01", until="2020-01-01")) == 1000
    assert "only 1000 of 1001" in caplog.text


def test_filters_select_repositories_and_build_the_search_query(start_github):
    zero_count = {"totalCount": 0}
    server = start_github(
        [
            make_repository_node(1, "2020-01-31T23:59:59Z"),
            make_repository_node(2, nameWithOwner="b/described", description="An ANSIBLE role"),
            make_repository_node(3, nameWithOwner="c/layout", directories=["tasks", "meta"]),
            make_repository_node(4, nameWithOwner="d/tagged-ansible", releases=zero_count),
            make_repository_node(5, nameWithOwner="e/one-directory", directories=["tasks"]),
            make_repository_node(6, nameWithOwner="f/empty", object=None, defaultBranchRef=None),
            make_repository_node(7, "2020-02-01T00:00:00Z"),
            make_repository_node(8, releases=zero_count, refs=zero_count),
            *(make_repository_node(name, **{name: zero_count}) for name in ("watchers", "issues")),
            *(
                make_repository_node(flag, **{flag: True})
                for flag in ("isFork", "isMirror", "isArchived")
            ),
        ]
    )
    filters = {"until": "2020-01-31", "min_watchers": 1, "min_issues": 1, "min_releases": 2}
    ansible_names = ["acme/ansible-1", "b/described", "c/layout", "d/tagged-ansible"]
    assert [listing.name for listing in collect(**filters)] == ansible_names
    listings = collect(**filters, language="Emacs Lisp", min_stars=2, pushed_after="2023-06-01")
    assert [listing.name for listing in listings] == [*ansible_names, "e/one-directory", "f/empty"]
    assert server.requests[-1].body["variables"]["query"] == (
        "is:public mirror:false archived:false stars:>=2 pushed:>=2023-06-01T00:00:00Z "
        'language:"Emacs Lisp" created:2007-10-01T00:00:00Z..2020-01-31T23:59:59Z'
    )


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"since": "01/02/2020"}, "YYYY-MM-DD"),
        ({"since": "2021-01-01", "until": "2020-01-01"}, "later than"),
        ({"query": "created:>2020"}, "`since="),
        ({"min_issues": 99}, "No repository passed the filters, of 1 "),
    ],
)
def test_invalid_or_empty_search_is_rejected(start_github, options, expected_message):
    start_github([make_repository_node(1)])
    with pytest.raises(DormantError, match=expected_message):
        collect(**options)


def test_fetch_listing_requires_a_github_repository_and_a_token(start_github, monkeypatch):
    server = start_github([make_repository_node(1, directories=["tasks"])])
    assert fetch_listing(f"{server.url}/acme/ansible-1.git") == EXPECTED_LISTING == collect()[0]
    with pytest.raises(DormantError, match="Could not resolve"):
        fetch_listing("github:acme/missing")
    assert fetch_listing(f"gitlab:{server.url}/a/b") is None and fetch_listing("some/path") is None
    monkeypatch.delenv("GITHUB_TOKEN")
    assert fetch_listing("github:acme/ansible-1") is None


def test_version_1_listing_opens_and_a_newer_one_is_rejected(tmp_path):
    fixture, path = STORED_FORMATS / "repositories-1.json", tmp_path / "list"
    assert is_listing_file(fixture) and read_listing(fixture) == [EXPECTED_LISTING]
    path.write_text(fixture.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(DormantError, match="Upgrade Dormant"):
        read_listing(path)
    path.write_text("https://github.com/o/n\n")
    assert not is_listing_file(path)
