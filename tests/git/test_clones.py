"""Repositories given as URLs: their clone in the cache, and the handling of credentials."""

import base64
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

import dormant
from tests.repos import generate_python_source
from tests.trackers.servers import retry_delays, serve  # noqa: F401

SECRET = "s3cret" * 4


@pytest.fixture
def url(repo):
    """The file URL of `repo`, which gets one commit."""
    repo.commit("Start", {"a.py": generate_python_source("a")})
    return f"file://{repo.path}"


def get_scanned_commit_id(url):
    return dormant.scan(url).summary.commit


def create_git_wrapper_environment(directory, script):
    """Return environment variables under which each call of git first runs the shell `script`."""
    directory.mkdir()
    wrapper_path = directory / "git"
    wrapper_path.write_text(f'#!/bin/sh\n{script}\nexec {shutil.which("git")} "$@"\n')
    wrapper_path.chmod(0o755)
    return {"PATH": f"{directory}{os.pathsep}{os.environ['PATH']}"}


def test_clone_follows_a_changed_or_detached_remote_head(repo, url):
    dormant.scan(url)
    repo.branch("trunk")
    repo.commit("More", {"b.py": generate_python_source("b")})
    assert get_scanned_commit_id(url) == repo.head
    repo.git("branch", "-D", "main")
    repo.git("checkout", "--detach")
    repo.commit("Aside", {"c.py": generate_python_source("c")})
    assert get_scanned_commit_id(url) == repo.head


def test_concurrent_runs_update_a_clone_that_has_stale_lock_files(repo, url, cache_dir, cli):
    dormant.scan(url)
    [clone_path] = cache_dir.glob("clones/*/repo")
    for lock_name in "refs/heads/main.lock", "packed-refs.lock", "HEAD.lock":
        (clone_path / lock_name).touch()
    repo.commit("More", {"b.py": generate_python_source("b")})
    # Many new tags make the fetches slow enough to overlap.
    tag_commands = b"".join(b"create refs/tags/x%d HEAD\n" % index for index in range(300))
    repo.git("update-ref", "--stdin", stdin=tag_commands)
    with ThreadPoolExecutor(3) as executor:
        processes = list(executor.map(cli, ["scan"] * 3, [url] * 3))
    assert all(repo.head[:10] in process.stdout for process in processes)


def test_clone_works_when_git_config_refuses_implicit_bare_repositories(repo, url, cli, tmp_path):
    (tmp_path / "gitconfig").write_text("[safe]\nbareRepository = explicit\n")
    for _ in "clone", "fetch":
        process = cli("scan", url, env={"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")})
    assert repo.head[:10] in process.stdout


def test_outdated_git_is_rejected_with_the_required_version(repo, url, cli, tmp_path):
    script = '[ "$1" = --version ] && exec echo git version 2.30.9'
    env = create_git_wrapper_environment(tmp_path / "bin", script)
    assert "needs git 2.31 or later" in cli("scan", repo, code=2, env=env).stderr


@pytest.mark.parametrize(
    ("url_credentials", "expected_credentials"),
    [
        (f"me:{SECRET}", f"me:{SECRET}"),
        (f"me:{SECRET}/$(x)@y", f"me:{SECRET}/$(x)@y"),
        (f"a%40b:{quote(f'{SECRET}%n ')}", f"a@b:{SECRET}%n "),
        (SECRET, f"{SECRET}:"),
    ],
)
def test_token_authenticates_and_appears_in_no_command_line_output_or_file(
    repo,
    url,
    serve,  # noqa: F811
    cli,
    tmp_path,
    cache_dir,
    url_credentials,
    expected_credentials,
):
    expected_header = f"Basic {base64.b64encode(expected_credentials.encode()).decode()}"

    def serve_git_file(request):
        if request.headers.get("Authorization") != expected_header:
            return 401, b"", {"WWW-Authenticate": "Basic"}
        path = repo.path / ".git" / request.path.removeprefix("/r.git/")
        return (200, path.read_bytes(), {}) if path.is_file() else (404, b"", {})

    repo.git("update-server-info")
    http_url = serve(serve_git_file).url.replace("://", f"://{url_credentials}@") + "/r.git"
    trace_path = tmp_path / "trace"
    env = create_git_wrapper_environment(tmp_path / "bin", f'echo "$@" >> {trace_path}')
    env["GIT_TRACE"] = str(trace_path)  # git then logs each program that it starts.
    clone_process = cli("scan", http_url, env=env)
    fetch_process = cli("scan", http_url, env=env)
    failed_process = cli("scan", f"{http_url}x", env=env, code=2)
    assert repo.head[:10] in fetch_process.stdout
    assert "remote-http" in trace_path.read_text()
    assert SECRET not in clone_process.stderr + failed_process.stderr
    written_paths = [path for path in (trace_path, *cache_dir.rglob("*")) if path.is_file()]
    assert not any(SECRET.encode() in path.read_bytes() for path in written_paths)


@pytest.mark.parametrize(
    "invalid_url",
    [
        f"https://me:x/{SECRET}@127.0.0.1/r.git",
        f"http://127.0.0.1/r.git?private_token={SECRET}",
        f"git+http://me:{SECRET}@127.0.0.1/r.git",
        f"https:/me:{SECRET}@127.0.0.1/r.git",
        f"me:{SECRET}@127.0.0.1/r.git",
        f"HTTPS://{SECRET}@127.0.0.1/r.git",
    ],
)
def test_error_message_does_not_contain_the_token(cli, invalid_url, tmp_path):
    env = {"GIT_ALLOW_PROTOCOL": "file"}  # git then fails without opening a connection.
    for args in (
        ["scan", invalid_url],
        ["files", ".", invalid_url],
        ["predict", invalid_url, invalid_url],
    ):
        assert SECRET not in cli(*args, code=2, env=env, cwd=tmp_path).stderr
