"""Recognize URLs, and remove their credentials from all text that is displayed or stored."""

import os
import re
from typing import NamedTuple

from dormant.common.patterns import compile_lazily

# A scheme that git supports, or the scp syntax `user@host:path`.
_GIT_URL = compile_lazily(r"(https?|ssh|git|file)://|\w[\w.-]*@\w[\w.-]*:")
# The `user:password@` part of a URL. It extends to the last @, because users paste passwords with
# an unescaped / or @. It may follow `https:/`, because `Path` collapses a double slash.
_USER_INFO = compile_lazily(
    r"(?i)(?:(?<=://)|(?:(?<=http:/)|(?<=https:/))(?!/))(?:[^/]*:.*|[^/]*)@"
    r"|^[^/@:]*:[^/]*@(?=[\w.-]+[:/])"
)
# An SSH user name without a password, such as `git@`, is not a secret.
_SSH_URL_WITHOUT_PASSWORD = compile_lazily(r"ssh://[\w.-]+@[^@]*")


class UrlParts(NamedTuple):
    """A URL, separated into the part that is safe to display and the parts that may be secret."""

    public_url: str
    user_info: str  # USER or USER:PASSWORD, or empty
    query: str


def is_git_url(source: object) -> bool:
    """Return whether `source` is a string with a URL that git can fetch."""
    return isinstance(source, str) and bool(_GIT_URL.match(source))


def is_url_like(text: str) -> bool:
    """Return whether `text` is a URL of any scheme, including a mistyped one."""
    return is_git_url(text) or bool(re.search("(?i)://|https?:/", text) or _USER_INFO.search(text))


def split_credentials(url: str) -> UrlParts:
    """Separate the user info and the query from `url`. Any other text is returned unchanged."""
    user_info = query = ""
    if is_url_like(url):
        if not _SSH_URL_WITHOUT_PASSWORD.fullmatch(url) and (match := _USER_INFO.search(url)):
            user_info = match[0].removesuffix("@")
            url = url[: match.start()] + url[match.end() :]
        url, _, query = url.partition("?")
    return UrlParts(url, user_info, query)


def strip_credentials(location: str | os.PathLike[str]) -> str:
    """Return a URL without its user info and its query, or a path unchanged."""
    return split_credentials(os.fspath(location)).public_url


def redact_credentials(text: str) -> str:
    """Return `text` with the user info and the query removed from every URL in it."""
    words = re.split(r"(\s+)", text) if "@" in text or "?" in text else [text]
    return "".join(_redact_word(word) for word in words)


def _redact_word(word: str) -> str:
    unquoted_word = word.lstrip("'\"(").rstrip(".,:)'\"")
    return word.replace(unquoted_word, strip_credentials(unquoted_word), 1)
