"""Determine the service, server and project that a source names, in any of its spellings."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from dormant.common.errors import DormantError

GITHUB_URL = "https://github.com"
GITLAB_URL = "https://gitlab.com"
# The environment variables with which each service's tools and CI name a self-hosted server.
HOST_VARIABLES = {
    "github": ("GITHUB_SERVER_URL", "GITHUB_GRAPHQL_URL", "GITHUB_API_URL", "GH_HOST"),
    "gitlab": ("GITLAB_HOST", "GITLAB_URL", "CI_SERVER_URL"),
    "jira": ("JIRA_URL", "JIRA_BASE_URL", "JIRA_SERVER"),
}
_DEFAULT_PORTS = {"http": 80, "https": 443}

# This matches `github:owner/name` and `jira+https://host/KEY`.
_PREFIXED_SOURCE = re.compile(
    r"(?P<service>github|gitlab|jira)[:+](?://)?(?P<location>.*)", re.IGNORECASE | re.DOTALL
)
# This matches `ssh://git@host:22/path` and `git@host:path`. The groups are the host and the path.
_SSH_URL = re.compile(r"ssh://(?:[\w.-]+@)?([\w.-]+)(?::\d+)?/(.*)|[\w.-]+@([\w.-]+):(.*)")
_URL_WITHOUT_SCHEME = re.compile(r"([\w-]+\.)+(com|org|net|io|dev)(:\d+)?/.*")  # github.com/a/b

# This matches `/owner/name.git`, `/owner/name/issues` and `/api/v3/repos/owner/name`.
_GITHUB_PATH = r"(?:(?:/api/v3)?/repos)?/(?P<project>[\w.-]+/[\w.-]+?)(\.git)?(/.*)?"
# This matches `/group/subgroup/name/-/issues` and `/api/v4/projects/123`.
_GITLAB_PATH = (
    r"(?:/api/v4/projects)?/(?P<project>\d+|[\w.-]+(?:/[\w.-]+?)+?)(\.git)?(/-/.*|/issues)?"
)
# This matches `/base/browse/KEY-12` and `/jira/software/c/projects/KEY/boards/1`.
_JIRA_PAGE_PATH = re.compile(
    r"(?P<base>.*?)(?:/jira/(?:software|core|servicedesk)(?:/c)?)?/(?:browse|projects)/"
    r"(?P<key>[A-Za-z]\w*)(?:-\d+)?(/.*)?"
)
# This matches `/base/KEY`. Without a base path, the key can be in lower case.
_JIRA_SHORT_PATH = r"(?P<base>.*)/(?P<key>[A-Z][A-Z\d_]*|(?<=^/)\w+)"
# This matches an ORDER BY clause, or in group 1 a string, whose content must not count as one.
_JQL_STRING_OR_ORDER = re.compile(
    r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|\border\s+by\s.*""", re.IGNORECASE | re.DOTALL
)


@dataclass(frozen=True)
class TrackerAddress:
    """One project on a live tracker."""

    service: str  # "github", "gitlab" or "jira"
    # The URL, including any base path. It is empty for the GitHub that the environment names.
    server: str
    project: str  # `owner/name`, a GitLab path, or for Jira the JQL query that selects the issues.

    def __str__(self) -> str:
        if self.service == "jira":
            return f"{self.server} ({self.project})"
        return f"{self.server}/{self.project}" if self.server else f"github:{self.project}"


def is_remote_source(source: str) -> bool:
    """Return whether `source` names a server. An existing local path takes precedence."""
    if "://" in source or _PREFIXED_SOURCE.match(source) or _SSH_URL.fullmatch(source):
        return not os.path.exists(source)  # noqa: PTH110 (Path.exists raises on a long URL)
    return bool(_URL_WITHOUT_SCHEME.fullmatch(source)) and not Path(source.split("/")[0]).exists()


def parse_address(source: str) -> TrackerAddress:
    """Return the project that a URL or a short form such as `github:owner/name` identifies."""
    service, location = "", source.strip()
    if prefix_match := _PREFIXED_SOURCE.fullmatch(location):
        service, location = prefix_match["service"].lower(), prefix_match["location"]
    if ssh_match := _SSH_URL.fullmatch(location):
        location = "https://" + "/".join(filter(None, ssh_match.groups()))
    elif "://" not in location and (_URL_WITHOUT_SCHEME.fullmatch(location) or not service):
        location = f"https://{location}"

    server, path, query = "", f"/{location}", ""
    if "://" in location:
        server, url_parts = get_url_origin(location), urlsplit(location)
        path, query = unquote(url_parts.path), url_parts.query
        if url_parts.username is not None:
            raise DormantError(
                f"The tracker URL on {server} contains a user name or password. "
                "Remove it, because tokens are read from the environment."
            )
    path = path.rstrip("/")
    # The download sorts by key, so it discards the order of the user's search.
    jql = _JQL_STRING_OR_ORDER.sub(r"\1", parse_qs(query).get("jql", [""])[0]).strip()

    service = service or _detect_service(server, path, jql)
    if service == "jira":
        return _parse_jira_address(server, path, jql)
    if service == "github":
        return _parse_github_address(server, path)
    return _parse_gitlab_address(server, path)


def get_url_origin(url: str) -> str:
    """Return the normalized scheme, host and port of `url`, which determine who gets a request.

    The default scheme is https, and a default port is omitted.
    """
    try:
        url_parts = urlsplit(url if "://" in url else f"https://{url}")
        host, port = (url_parts.hostname or "").encode("idna").decode(), url_parts.port
        default_port = _DEFAULT_PORTS[url_parts.scheme]
        if not re.fullmatch(r"[\w.:-]+", host):
            raise ValueError
    except (ValueError, KeyError):
        # The message omits `url`, because it can contain a password.
        raise DormantError(
            "A tracker's address is not a valid URL. Write it as https://HOST/PROJECT."
        ) from None
    if host == "www.github.com":
        host = "github.com"
    elif ":" in host:  # an IPv6 address
        host = f"[{host}]"
    port_suffix = "" if port in (None, default_port) else f":{port}"
    return f"{url_parts.scheme}://{host}{port_suffix}"


def get_environment_value(*variable_names: str) -> str:
    """Return the value of the first of these environment variables that is set, or else ""."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in variable_names)), "")


def get_configured_server(*variable_names: str) -> str:
    """Return the normalized URL in the first of these variables that is set, or else ""."""
    url = get_environment_value(*variable_names)
    if not url:
        return ""
    origin = get_url_origin(url)
    return origin + urlsplit(url if "://" in url else f"//{url}").path.rstrip("/")


def _detect_service(server: str, path: str, jql: str) -> str:
    """Return the service of a URL without a prefix, from its path, its host or the environment."""
    host = urlsplit(server).hostname or ""
    if "/-/" in path:
        return "gitlab"
    for service in ("github", "gitlab"):
        if host.removeprefix("api.").startswith(f"{service}."):
            return service
    if jql or _JIRA_PAGE_PATH.fullmatch(path) or host.endswith(".atlassian.net"):
        return "jira"
    for service, variable_names in HOST_VARIABLES.items():
        configured_urls = filter(None, map(get_environment_value, variable_names))
        if any(get_url_origin(url) == server for url in configured_urls):
            return service
    raise DormantError(
        f"Cannot detect the tracker service of {server}{path}. "
        "Add the prefix github:, gitlab: or jira: to the URL.",
        about=path,
    )


def _parse_github_address(server: str, path: str) -> TrackerAddress:
    if server in ("http://github.com", "https://api.github.com"):
        server = GITHUB_URL
    return _create_address("github", server, path, _GITHUB_PATH)


def _parse_gitlab_address(server: str, path: str) -> TrackerAddress:
    configured_server = get_configured_server(*HOST_VARIABLES["gitlab"])
    url = server + path
    if configured_server and url.startswith(f"{configured_server}/"):
        # Only the environment shows which part of the path is the server's base path.
        server, path = configured_server, url.removeprefix(configured_server)
    if server == "http://gitlab.com":
        server = GITLAB_URL
    return _create_address("gitlab", server or configured_server or GITLAB_URL, path, _GITLAB_PATH)


def _create_address(service: str, server: str, path: str, path_pattern: str) -> TrackerAddress:
    """Return the address whose project is the group `project` of `path_pattern` in `path`."""
    if not (match := re.fullmatch(path_pattern, path)):
        raise DormantError(
            f"{server}{path} names no project. Pass the project's URL, or {service}:OWNER/NAME.",
            about=path,
        )
    return TrackerAddress(service, server, match["project"])


def _parse_jira_address(server: str, path: str, jql: str) -> TrackerAddress:
    """Return the address of a Jira project, of a search, or of a search within a project."""
    match = _JIRA_PAGE_PATH.fullmatch(path)
    if not match and not jql:
        match = re.fullmatch(_JIRA_SHORT_PATH, path)
    # In `https://host/jira`, the last component is the base path and not a project key.
    if match and (server or not match["base"]) and match["key"] != "jira":
        if server:
            base_url = server + match["base"]
        else:
            base_url = get_configured_server(*HOST_VARIABLES["jira"])
        if base_url:
            project_clause = f'project = "{match["key"].upper()}"'
            query = f"{project_clause} AND ({jql})" if jql else project_clause
            return TrackerAddress("jira", base_url, query)
    elif jql:
        is_cloud = server.endswith(".atlassian.net")
        base_path = "" if is_cloud else re.sub("/(issues|rest)(/.*)?$", "", path)
        return TrackerAddress("jira", server + base_path, jql)
    raise DormantError(
        f"{server + path if server else path[1:]} does not name both a Jira server and a project. "
        "Pass a URL such as https://HOST/browse/KEY, or set JIRA_URL and pass jira:KEY."
    )
