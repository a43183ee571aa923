"""The links to commits and files that are derived from the URL of a remote."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.formats.forge import detect_forge


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com/o/r",
        "https://github.com/o/r.git/",
        "https://github.com/o/r/.git",
        "HTTPS://www.GitHub.com/o/r.git",
        "https://ada@example.org:secret@github.com/o/r.git",
        "https://github.com/o/r.git?token=secret",
        "git@github.com:o/r.git",
        "github.com:/o/r",
        "org-123@github.com:o/r.git",
        "git@github.com-work:o/r.git",
        "git://github.com/o/r.git",
        "git+ssh://git@github.com/o/r.git",
        "ssh://git@ssh.github.com:443/o/r.git",
    ],
)
def test_equivalent_remotes_give_the_same_repository_url(remote):
    assert detect_forge(remote).repository_url == "https://github.com/o/r"


@pytest.mark.parametrize(
    ("remote", "repository_url", "commit_suffix", "lines_suffix"),
    [
        ("git@github.com:o/r", "https://github.com/o/r", "commit/1f", "blob/1f/a/b#L2-L5"),
        (
            "ssh://git@gitlab.example.org:2222/g/sub/r.git",
            "https://gitlab.example.org/g/sub/r",
            "-/commit/1f",
            "-/blob/1f/a/b#L2-5",
        ),
        (
            "https://ada@bitbucket.org/o/r.git",
            "https://bitbucket.org/o/r",
            "commits/1f",
            "src/1f/a/b#lines-2:5",
        ),
        (
            "https://bitbucket.example.org/code/scm/key/r.git",
            "https://bitbucket.example.org/code/projects/KEY/repos/r",
            "commits/1f",
            "browse/a/b?at=1f#2-5",
        ),
        (
            "ssh://git@bitbucket.example.org:7999/~ada/r.git",
            "https://bitbucket.example.org/users/ada/repos/r",
            "commits/1f",
            "browse/a/b?at=1f#2-5",
        ),
        ("http://gitea:3000/o/r", "http://gitea:3000/o/r", "commit/1f", "src/commit/1f/a/b#L2-L5"),
        (
            "git@codeberg.org:o/r.git",
            "https://codeberg.org/o/r",
            "commit/1f",
            "src/commit/1f/a/b#L2-L5",
        ),
    ],
)
def test_urls_follow_the_layout_of_each_forge(remote, repository_url, commit_suffix, lines_suffix):
    forge = detect_forge(remote)
    assert forge.format_commit_url("1f") == f"{repository_url}/{commit_suffix}"
    lines_url = forge.format_file_url("1f", "a/b") + forge.format_line_anchor(2, 5)
    assert lines_url == f"{repository_url}/{lines_suffix}"


def test_file_url_percent_encodes_each_byte_of_path():
    url = detect_forge("git@github.com:o/r").format_file_url("1f", "a b#?{}/é\\xe9")
    assert url == "https://github.com/o/r/blob/1f/a%20b%23%3F%7B%7D/%C3%A9%E9"


@pytest.mark.parametrize(
    "remote",
    [
        None,
        "/srv/github.com/o/r",
        "file:///github.com/o/r",
        "C:/github/o/r",
        "git@github-work:o/r",
        "https://git.example.org/github/r",
        "https://github.com/o",
        "javascript://github.com/o/r",
    ],
)
def test_unrecognized_remote_has_no_forge(remote):
    assert detect_forge(remote) is None


URL_FRAGMENTS = ["https://", "ssh://", "git@", "github.com", "bitbucket.a", *':/@.~%"<#? 1o', "o/r"]


@given(
    st.lists(st.sampled_from(URL_FRAGMENTS)).map("".join), st.sampled_from(["", "https://gitea.a"])
)
def test_arbitrary_remote_gives_safe_https_url_or_no_forge(suffix, prefix):
    forge = detect_forge(prefix + suffix)
    assert not forge or (
        forge.repository_url.startswith("https://")
        and not set(forge.repository_url) & set('@"<#? ')
    )
