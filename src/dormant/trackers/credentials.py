"""Read tokens from the environment, and release each one only to the server that it is for."""

import logging
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from dormant.common.errors import DormantError
from dormant.trackers.address import (
    GITHUB_URL,
    GITLAB_URL,
    HOST_VARIABLES,
    get_configured_server,
    get_environment_value,
    get_url_origin,
)

log = logging.getLogger(__name__)

PUBLIC_GITHUB_ENDPOINT = "https://api.github.com/graphql"
_LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")


@dataclass(frozen=True)
class Credentials:
    """The authentication for one server. Without a `token`, requests are anonymous."""

    hint: str  # The remedy to show if the server rejects a request.
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    token: str = field(default="", repr=False)

    def redact_secrets(self, text: str) -> str:
        """Return `text` with `***` in place of the token and of its encoded form in `headers`."""
        header_secrets = (value.split()[-1] for value in self.headers.values())
        for secret in filter(None, (*header_secrets, self.token)):
            text = text.replace(secret, "***")
        return text


def get_actions_endpoint() -> str:
    """Return the GraphQL endpoint that the variables of GitHub Actions name, or else ""."""
    api_url = get_configured_server("GITHUB_API_URL")
    server = get_configured_server("GITHUB_SERVER_URL")
    if graphql_url := get_configured_server("GITHUB_GRAPHQL_URL"):
        return graphql_url
    if api_url:
        return api_url.removesuffix("/v3").removesuffix("/graphql") + "/graphql"
    return build_github_endpoint(server) if server else ""


def build_github_endpoint(server: str) -> str:
    """Return the standard GraphQL endpoint of the GitHub server with the URL `server`."""
    if server == GITHUB_URL or server.endswith(".ghe.com"):
        return server.replace("://", "://api.") + "/graphql"
    return f"{server}/api/graphql"


def get_github_credentials(endpoint: str) -> Credentials:
    """Return the credentials for a GraphQL `endpoint` on github.com or on GitHub Enterprise."""
    default_endpoint = get_actions_endpoint() or PUBLIC_GITHUB_ENDPOINT
    if get_url_origin(endpoint) == get_url_origin(default_endpoint):
        return _get_bearer_credentials(
            endpoint, ("GITHUB_TOKEN", "GH_TOKEN"), host_variables=(), is_default_server=True
        )
    if endpoint == PUBLIC_GITHUB_ENDPOINT:
        return Credentials(
            "Unset GITHUB_API_URL, GITHUB_GRAPHQL_URL and GITHUB_SERVER_URL, which restrict"
            " GITHUB_TOKEN to another server."
        )
    return _get_bearer_credentials(
        endpoint.replace("://api.", "://"),
        ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
        host_variables=("GH_HOST",),
        is_default_server=False,
    )


def get_gitlab_credentials(server: str) -> Credentials:
    """Return the credentials for a GitLab `server`, which are sent in the PRIVATE-TOKEN header."""
    credentials = _get_bearer_credentials(
        server,
        ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"),
        host_variables=HOST_VARIABLES["gitlab"],
        is_default_server=server == GITLAB_URL,
    )
    if not credentials.token:
        return credentials
    return replace(credentials, headers={"PRIVATE-TOKEN": credentials.token})


def get_jira_credentials(server: str) -> Credentials:
    """Return basic authentication for a Jira `server` if a user is set, or else a bearer token."""
    user = get_environment_value("JIRA_EMAIL", "JIRA_USER", "JIRA_USERNAME")
    origin = get_url_origin(server)
    is_cloud = origin.startswith("https:") and origin.endswith(".atlassian.net")
    credentials = _get_bearer_credentials(
        server,
        ("JIRA_TOKEN", "JIRA_API_TOKEN"),
        host_variables=HOST_VARIABLES["jira"],
        # An Atlassian API token belongs to an account, which is the same on every Cloud site.
        is_default_server=is_cloud and bool(user),
    )
    hint = f"{credentials.hint} Jira Cloud also requires the account's email address in JIRA_EMAIL."
    if is_cloud and credentials.token:
        hint += " A scoped token works only with JIRA_URL=https://api.atlassian.com/ex/jira/ID."
    if not credentials.token or not user:
        return replace(credentials, hint=hint)
    encoded_login = b64encode(f"{user}:{credentials.token}".encode()).decode()
    return Credentials(hint, {"Authorization": f"Basic {encoded_login}"}, credentials.token)


def _get_bearer_credentials(
    server: str,
    token_variables: Sequence[str],
    *,
    host_variables: Sequence[str],
    is_default_server: bool,
) -> Credentials:
    """Return the token in `token_variables` if it is for `server`, or else no credentials.

    A token is for the server that `host_variables` name. If none of them is set, it is for the
    service's default server and for localhost.
    """
    token_variable = next(filter(get_environment_value, token_variables), token_variables[0])
    token = get_environment_value(token_variable)
    if configured_url := get_environment_value(*host_variables):
        is_intended_server = get_url_origin(configured_url) == get_url_origin(server)
    else:
        is_intended_server = is_default_server or urlsplit(server).hostname in _LOOPBACK_HOSTS
    if not is_intended_server:
        host_variable, origin = host_variables[0], get_url_origin(server)
        if token:
            log.warning(
                "%s is not sent, because %s does not name %s.",
                token_variable,
                host_variable,
                origin,
            )
        return Credentials(f"To log in, set {token_variable} and {host_variable}={origin}.")
    if not token:
        return Credentials(f"To log in, set {token_variable}.")
    if not (token.isascii() and token.isprintable()):
        raise DormantError(
            f"{token_variable} contains characters that are not printable ASCII. "
            "Copy the token again."
        )
    hint = f"Check that {token_variable} has not expired and has read access to the project."
    return Credentials(hint, {"Authorization": f"Bearer {token}"}, token)
