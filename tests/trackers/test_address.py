"""Parsing of tracker addresses, and selection of their tokens. No test opens a connection."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.common.errors import DormantError
from dormant.trackers.address import TrackerAddress, is_remote_source, parse_address
from dormant.trackers.credentials import (
    get_github_credentials,
    get_gitlab_credentials,
    get_jira_credentials,
)
from dormant.trackers.services.github import get_graphql_endpoint

GITHUB_URL, GITLAB_URL, PROJECT_JQL = "https://github.com", "https://gitlab.com", 'project = "ABC"'
JIRA_CLOUD_URL, APACHE_JIRA_URL = "https://acme.atlassian.net", "https://issues.apache.org/jira"
ADDRESSES_BY_SOURCE = {
    "github:o/n.js": ("github", "", "o/n.js"),
    "github.com/o/n": ("github", GITHUB_URL, "o/n"),
    "https://www.github.com/o/n/issues?q=is%3Aclosed": ("github", GITHUB_URL, "o/n"),
    "https://GitHub.com/o/n.git/": ("github", GITHUB_URL, "o/n"),
    "git@github.com:o/n.git": ("github", GITHUB_URL, "o/n"),
    "https://api.github.com/repos/o/n": ("github", GITHUB_URL, "o/n"),
    "https://github.com/o/n/projects/x": ("github", GITHUB_URL, "o/n"),
    "https://github.example.org/o/n": ("github", "https://github.example.org", "o/n"),
    "github:http://127.0.0.1:8000/o/n": ("github", "http://127.0.0.1:8000", "o/n"),
    "gitlab:g/sub/n": ("gitlab", GITLAB_URL, "g/sub/n"),
    "ssh://git@gitlab.com:22/g/n.git": ("gitlab", GITLAB_URL, "g/n"),
    "https://code.example.org/g/s/n/-/issues/": ("gitlab", "https://code.example.org", "g/s/n"),
    "gitlab:https://example.org/api/v4/projects/g%2Fn": ("gitlab", "https://example.org", "g/n"),
    f"{APACHE_JIRA_URL}/browse/abc-12": ("jira", APACHE_JIRA_URL, PROJECT_JQL),
    f"{APACHE_JIRA_URL}/projects/ABC/summary": ("jira", APACHE_JIRA_URL, PROJECT_JQL),
    f"jira:{APACHE_JIRA_URL}/ABC": ("jira", APACHE_JIRA_URL, PROJECT_JQL),
    f"{APACHE_JIRA_URL}/issues/?jql=project+%3D+X": ("jira", APACHE_JIRA_URL, "project = X"),
    f"{JIRA_CLOUD_URL}/jira/software/c/projects/ABC/boards/1": (
        "jira",
        JIRA_CLOUD_URL,
        PROJECT_JQL,
    ),
    f"{JIRA_CLOUD_URL}/jira/software/projects/ABC/list?jql=type%3DBug": (
        "jira",
        JIRA_CLOUD_URL,
        f"{PROJECT_JQL} AND (type=Bug)",
    ),
    f"{JIRA_CLOUD_URL}/issues?jql=a%3Db%20ORDER%20BY%20created%20DESC": (
        "jira",
        JIRA_CLOUD_URL,
        "a=b",
    ),
}


@pytest.mark.parametrize("source", ADDRESSES_BY_SOURCE)
def test_parse_address_accepts_every_spelling(source):
    assert is_remote_source(source)
    assert parse_address(source) == TrackerAddress(*ADDRESSES_BY_SOURCE[source])


@pytest.mark.parametrize("source", ["bugs.csv", "o/n", "exports/jira.json", "C:\\bugs.xml"])
def test_file_path_is_not_remote_source(source):
    assert not is_remote_source(source)


def test_gitlab_base_path_comes_from_environment(monkeypatch):
    monkeypatch.setenv("GITLAB_HOST", "example.org/code")
    expected = TrackerAddress("gitlab", "https://example.org/code", "g/n")
    assert parse_address("https://example.org/code/g/n") == expected == parse_address("gitlab:g/n")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("https://example.org/o/n", "prefix github:, gitlab: or jira:"),
        ("github:owner", "names no project"),
        ("jira:ABC", "JIRA_URL"),
        (f"jira:{APACHE_JIRA_URL}", "both a Jira server and a project"),
        ("https://me:hunter2@github.com/o/n", "read from the environment"),
        ("https://github.com:hunter2/o/n", "not a valid URL"),
    ],
)
def test_invalid_address_raises_error_without_password(source, message):
    with pytest.raises(DormantError, match=message) as error:
        parse_address(source)
    assert "hunter2" not in str(error.value)


@given(st.sampled_from(["", "jira:", "github:", "gitlab:", "https://"]), st.text("a1/:@.[]?%-\n é"))
def test_arbitrary_source_parses_or_raises_dormant_error(prefix, suffix):
    with suppress(DormantError):
        assert parse_address(prefix + suffix).project


@pytest.mark.parametrize(
    ("name", "value", "endpoint"),
    [
        ("GITHUB_API_URL", "https://api.github.com", "https://api.github.com/graphql"),
        ("GITHUB_API_URL", "https://example.org/api/v3/", "https://example.org/api/graphql"),
        ("GITHUB_GRAPHQL_URL", "http://127.0.0.1:8000/q", "http://127.0.0.1:8000/q"),
        ("GH_HOST", "acme.ghe.com", "https://api.acme.ghe.com/graphql"),
    ],
)
def test_environment_selects_github_endpoint(monkeypatch, name, value, endpoint):
    monkeypatch.setenv(name, value)
    assert get_graphql_endpoint() == endpoint


def test_each_token_is_released_only_to_its_server(monkeypatch, caplog):
    for name in ("GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN", "JIRA_TOKEN"):
        monkeypatch.setenv(name, name)
    self_hosted_url = "https://example.org"
    assert get_github_credentials(get_graphql_endpoint(GITHUB_URL)).token == "GITHUB_TOKEN"
    assert get_gitlab_credentials(GITLAB_URL).token == "GITLAB_TOKEN"
    assert not any(
        get_credentials(self_hosted_url).headers
        for get_credentials in (
            get_github_credentials,
            get_gitlab_credentials,
            get_jira_credentials,
        )
    )
    assert (
        not get_jira_credentials(JIRA_CLOUD_URL).token and "JIRA_TOKEN is not sent" in caplog.text
    )
    monkeypatch.setenv("JIRA_EMAIL", "me@example.org")
    assert (
        get_jira_credentials(JIRA_CLOUD_URL).token
        and not get_jira_credentials(APACHE_JIRA_URL).token
    )
    for name in ("GH_HOST", "GITLAB_HOST", "JIRA_URL"):
        monkeypatch.setenv(name, "example.org")
    assert (
        get_github_credentials(get_graphql_endpoint(self_hosted_url)).token == "GH_ENTERPRISE_TOKEN"
    )
    assert (
        get_gitlab_credentials(self_hosted_url).token
        and get_jira_credentials(self_hosted_url).token
    )
    for other_url in (
        GITLAB_URL,
        JIRA_CLOUD_URL,
        "http://example.org",
        f"{self_hosted_url}:8443",
        f"{self_hosted_url}.example.com",
    ):
        assert (
            not get_gitlab_credentials(other_url).headers
            and not get_jira_credentials(other_url).headers
        )
    monkeypatch.setenv("GITHUB_SERVER_URL", self_hosted_url)
    assert not get_github_credentials(get_graphql_endpoint(GITHUB_URL)).headers


def test_malformed_token_error_omits_token(monkeypatch):
    monkeypatch.setenv("GITLAB_TOKEN", "hunter2\nhunter3")
    with pytest.raises(DormantError, match="GITLAB_TOKEN contains") as error:
        get_gitlab_credentials(GITLAB_URL)
    assert "hunter" not in str(error.value)
