"""Derive links to commits and files from a remote's URL. A forge is a host such as GitHub."""

import re
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, unquote

from dormant.common.patterns import compile_lazily
from dormant.git.process import encode_path


class UrlLayout(NamedTuple):
    """A forge's URL templates, relative to a repository's page."""

    commit: str
    file: str
    line_anchor: str


_GITEA_LAYOUT = UrlLayout("commit/{commit}", "src/commit/{commit}/{path}", "#L{start}-L{end}")
# The key is a word in the host name.
_LAYOUTS_BY_PRODUCT = {
    "github": UrlLayout("commit/{commit}", "blob/{commit}/{path}", "#L{start}-L{end}"),
    "gitlab": UrlLayout("-/commit/{commit}", "-/blob/{commit}/{path}", "#L{start}-{end}"),
    "bitbucket": UrlLayout("commits/{commit}", "src/{commit}/{path}", "#lines-{start}:{end}"),
    "gitea": _GITEA_LAYOUT,
    "forgejo": _GITEA_LAYOUT,
    "codeberg": _GITEA_LAYOUT,
}
_BITBUCKET_SERVER_LAYOUT = UrlLayout(
    "commits/{commit}", "browse/{path}?at={commit}", "#{start}-{end}"
)

_REMOTE_URL = compile_lazily(
    r"(?:(?P<web_scheme>https?)|ssh|git|git\+ssh|ssh\+git)://"
    r"(?:[^/]*@)?(?P<host>[\w.-]+)(?P<port>:\d*)?/(?P<path>[^?#]+)",
    re.IGNORECASE,
)
_SCP_ADDRESS = compile_lazily(r"(?:[^/]*@)?(?P<host>[\w.-]+):(?!//)(?P<path>[^?#]+)")
# This also matches the hosts for SSH on port 443, and an SSH alias such as github.com-work.
_PUBLIC_HOST = compile_lazily(
    r"(?:www\.|ssh\.|altssh\.)?(github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)(?:[-_]\w+)*"
)


@dataclass(frozen=True)
class Forge:
    """The web pages of one repository."""

    repository_url: str
    layout: UrlLayout

    def format_commit_url(self, commit_id: str) -> str:
        """Return the URL of the page that shows a commit's diff."""
        return f"{self.repository_url}/{self.layout.commit.format(commit=commit_id)}"

    def format_file_url(self, commit_id: str, path: str) -> str:
        """Return the URL of the file `path` as it is in a commit."""
        relative_url = self.layout.file.format(commit=commit_id, path=quote(encode_path(path)))
        return f"{self.repository_url}/{relative_url}"

    def format_line_anchor(self, start: int, end: int) -> str:
        """Return the fragment that highlights a range of lines when appended to a file's URL."""
        return self.layout.line_anchor.format(start=start, end=end)


def detect_forge(remote_url: str | None) -> Forge | None:
    """Return the forge that the remote's host name identifies, or None. Credentials are removed."""
    if not remote_url:
        return None
    match = _REMOTE_URL.match(remote_url) or _SCP_ADDRESS.match(remote_url)
    if not match:
        return None
    host, web_scheme = match["host"].lower(), match.groupdict().get("web_scheme")
    if public_host := _PUBLIC_HOST.fullmatch(host):
        host = public_host[1]
    product = next((word for word in re.split("[.-]", host) if word in _LAYOUTS_BY_PRODUCT), None)
    path = quote(unquote(match["path"])).strip("/").removesuffix(".git").rstrip("/")
    # An @ in the path means that a part of a password was taken for the path.
    is_repository_path = "/" in path and "%40" not in path
    # An SSH host without a dot is a local alias, which a browser cannot resolve.
    is_resolvable = "." in host or web_scheme
    if not (product and is_repository_path and is_resolvable):
        return None

    # The port of an SSH remote is not that of the web server.
    site_url = f"https://{host}"
    if web_scheme:
        site_url = f"{web_scheme.lower()}://{host}{match['port'] or ''}"
    if product == "bitbucket" and host != "bitbucket.org":
        return Forge(f"{site_url}/{_convert_bitbucket_server_path(path)}", _BITBUCKET_SERVER_LAYOUT)
    return Forge(f"{site_url}/{path}", _LAYOUTS_BY_PRODUCT[product])


def _convert_bitbucket_server_path(clone_path: str) -> str:
    """Convert a path such as `context/scm/project/name` to that of the repository's page."""
    *prefix, project, name = clone_path.split("/")
    owner = f"users/{project[1:]}" if project.startswith("~") else f"projects/{project.upper()}"
    return "/".join([*prefix[:-1], owner, "repos", name])
