"""Pass credentials and configuration to a git process that connects to a remote.

Both are passed in the environment, because other users of the machine can read a command line, and
a file could outlive the process.
"""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from dormant.common.errors import DormantError
from dormant.common.urls import split_credentials

MIN_TOKEN_LENGTH = 20  # A user name in a URL that is at least this long is treated as a token.
_CREDENTIAL_HELPER = '!f() { printf "password=%s\\n" "$DORMANT_PASSWORD"; }; f'

ConfigEntry = tuple[str, str]  # A key of git's configuration, and one of its values.


class Transport(NamedTuple):
    """A URL without secrets, and the environment variables with which git can fetch from it."""

    url: str
    env: dict[str, str]


def create_transport(url: str, config_entries: Sequence[ConfigEntry] = ()) -> Transport:
    """Move the credentials of `url` to the environment, and add `config_entries` to it."""
    public_url, credentials, query = split_credentials(url)
    if query:
        raise DormantError(
            f"git cannot fetch {public_url} because the URL has a query string. Remove the ? and"
            " the text after it. Pass a token as the URL's password, or through git's credential"
            " helper.",
            about=public_url,
        )
    env = {}
    if credentials and public_url.startswith("ssh://"):
        # ssh needs the user name in the URL, and does not accept a password there.
        user_name = credentials.partition(":")[0]
        public_url = public_url.replace("://", f"://{user_name}@", 1)
    elif credentials and public_url.startswith("http"):
        config_entries = [*config_entries, *_list_credential_entries(public_url, credentials)]
        env["DORMANT_PASSWORD"] = unquote(credentials.partition(":")[2])
    return Transport(public_url, env | _build_config_env(config_entries))


def _list_credential_entries(url: str, credentials: str) -> list[ConfigEntry]:
    """Return the configuration that sends `credentials` to the host of `url` only.

    `credentials` is `USER` or `USER:PASSWORD`.
    """
    user_name, separator, _ = map(unquote, credentials.partition(":"))
    section = "credential." + "/".join(url.split("/")[:3])
    entries = [(f"{section}.username", user_name)]
    # For a user name without a password, the user's own helpers and the prompt supply the
    # password. A token needs neither, and an empty value clears the list of helpers.
    if separator or len(user_name) >= MIN_TOKEN_LENGTH:
        entries += [(f"{section}.helper", ""), (f"{section}.helper", _CREDENTIAL_HELPER)]
    elif not (sys.stdin and sys.stdin.isatty()):
        entries.append((f"{section}.helper", _CREDENTIAL_HELPER))
    return entries


def _build_config_env(entries: Sequence[ConfigEntry]) -> dict[str, str]:
    """Return the variables that append `entries` to the configuration in the environment."""
    existing_count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(existing_count + len(entries))}
    for index, (key, value) in enumerate(entries, existing_count):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env
