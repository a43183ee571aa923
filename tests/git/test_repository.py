"""Reading repositories with the layouts, contents and configurations that users have."""

import csv
import hashlib
import io
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import dormant
from tests.repos import Repo, generate_python_source

SOURCE_PATHS = ["src/a.py", "src/c.py"]


def add_sample_history(repo):
    """Commit a release, a rename and a fix, which leave the files `SOURCE_PATHS`. Return `repo`."""
    files = {"src/a.py": generate_python_source("a", 30), "src/b.py": generate_python_source("b")}
    repo.commit("Start", files)
    repo.tag("v1.0")
    repo.rename("src/b.py", "src/c.py")
    repo.edit("Fix crash on start", "src/a.py", "a_3 =", "a_three =")
    return repo


def list_scanned_paths(source):
    return [file.path for file in dormant.scan(source).files]


def read_directory_state(directory):
    """Return the modification time and the content hash of everything under `directory`."""
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and hashlib.sha1(path.read_bytes()).digest())
        for path in directory.rglob("*")
    }


def create_clone(repo, *clone_options):
    """Clone `repo` into a sibling directory, and return that directory."""
    clone_path = repo.path.parent / "clone"
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", *clone_options, f"file://{repo}", clone_path)
    return clone_path


def test_subdirectory_git_dir_worktree_and_bare_clone_give_the_same_result(repo, tmp_path):
    expected_files = dormant.scan(add_sample_history(repo)).files
    assert [file.path for file in expected_files] == SOURCE_PATHS
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "detached")
    bare_path = create_clone(repo, "--bare")
    for source in (repo.path / "src", repo.path / ".git", tmp_path / "detached", bare_path):
        assert dormant.scan(source).files == expected_files


@pytest.mark.parametrize("init_options", [[], ["--object-format=sha256"]])
def test_develop_branch_is_read_with_either_object_format(tmp_path, init_options):
    repo = add_sample_history(Repo(tmp_path / "repo", *init_options, branch="develop"))
    assert dormant.scan(repo).summary.fixes == 1


def test_bare_repository_with_unborn_head_uses_its_only_branch(repo):
    bare_path = create_clone(add_sample_history(repo), "--bare")
    (bare_path / "HEAD").write_text("ref: refs/heads/master\n")
    assert list_scanned_paths(bare_path) == SOURCE_PATHS


def test_url_is_cloned_and_then_fetched(repo):
    url = f"file://{add_sample_history(repo)}"
    assert len(list_scanned_paths(url)) == 2
    repo.commit("More", {"src/d.py": generate_python_source("d")})
    assert len(list_scanned_paths(url)) == 3


def test_url_credentials_appear_in_neither_the_error_nor_a_cache_path(cli, cache_dir, tmp_path):
    (tmp_path / "gitconfig").write_text("[protocol]\nallow = never\n")
    env = {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")}
    process = cli("scan", "http://me:s3cret@127.0.0.1/x.git", code=2, env=env)
    assert "Cannot fetch http://127.0.0.1/x.git" in process.stderr
    assert "s3cret" not in process.stderr + "".join(map(str, cache_dir.rglob("*")))


@pytest.mark.parametrize(
    ("create_source", "options", "expected_message"),
    [
        (lambda repo: repo, [], "no commits yet"),
        (lambda repo: repo.path.parent, [], "not in a git repository"),
        (lambda repo: repo.path / "absent", [], "not a directory"),
        (add_sample_history, ["--rev", "v9"], "'v9' is not a commit"),
        (add_sample_history, ["--rev=--all"], "'--all' is not a commit"),
        (add_sample_history, ["--include", "*.go"], "all files are excluded: not included (2)"),
    ],
)
def test_unusable_source_is_rejected_with_the_reason(
    repo, cli, create_source, options, expected_message
):
    process = cli("scan", create_source(repo), *options, code=2)
    assert expected_message in process.stderr
    assert not process.stdout


@pytest.mark.parametrize(
    ("clone_option", "expected_hint"),
    [
        ("--filter=blob:none", "Pass --fetch-blobs"),
        ("--filter=tree:0", "without --filter"),
    ],
)
def test_partial_clone_is_rejected_with_a_hint(repo, cli, clone_option, expected_hint):
    process = cli("scan", create_clone(add_sample_history(repo), clone_option), code=2)
    assert expected_hint in process.stderr
    assert not process.stdout


def test_missing_large_blobs_are_counted_as_skipped_and_never_fetched(repo):
    add_sample_history(repo).commit("Big", {"src/big.py": generate_python_source("big", 900)})
    repo.commit("Move", {"src/big.py": None, "src/large.py": generate_python_source("big", 901)})
    partial_clone = create_clone(repo, "--bare", "--filter=blob:limit=10k")
    initial_state = read_directory_state(partial_clone)
    assert dormant.scan(partial_clone).summary.skipped == {"absent from this clone": 1}
    assert read_directory_state(partial_clone) == initial_state
    repo.git("-C", partial_clone, "log", "-p")  # This makes git fetch the missing blobs.
    assert dormant.scan(partial_clone).files == dormant.scan(repo).files


def test_links_submodules_binaries_and_oversized_files_are_skipped(repo):
    add_sample_history(repo)
    (repo.path / "link.py").symlink_to("src/a.py")
    (repo.path / "module").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.head},module")
    repo.commit("Odd ones", {"image.py": b"\0\1\2", "huge.py": "x = 1;" * 3_500_000})
    repo.commit("Fix crash", {"image.py": b"\0\1\3", "huge.py": "x = 2;" * 3_500_000})
    result = dormant.scan(repo)
    assert [file.path for file in result.files] == SOURCE_PATHS
    assert result.summary.skipped == {"links": 1, "submodules": 1, "binary": 1, "over 5 MB": 1}


def test_unusual_file_names_are_preserved_and_escaped_for_each_format(repo, cli):
    names = ["日本語.py", "a b.py", 'q"uo,te.py', "new\nline.py", "=cmd.py", "-f.py", "\x1b[31m.py"]
    latin1_names = [os.fsdecode(b"caf\xe9.py"), os.fsdecode(b"caf\xe8.py")]
    sources = {
        name: generate_python_source(f"n{index}") for index, name in enumerate(names + latin1_names)
    }
    repo.commit("Start", sources)
    json_files = json.loads(cli("scan", repo, "--format", "json").stdout)["files"]
    assert {file["path"] for file in json_files} == {*names, r"caf\xe9.py", r"caf\xe8.py"}
    csv_rows = csv.DictReader(io.StringIO(cli("scan", repo, "--format", "csv").stdout))
    assert {row["path"] for row in csv_rows} >= {"'=cmd.py", "new\nline.py", 'q"uo,te.py'}
    assert "\x1b" not in cli("scan", repo).stdout


def test_invalid_utf8_in_content_message_and_author_does_not_change_counts(repo):
    repo.commit("Start", {"a.py": b"name = 'caf\xe9'\nx = 1\n"})
    message = os.fsdecode(b"Fix crash \xff\x01\x1e\x1f\r\n\nin caf\xe9")
    author = (os.fsdecode(b"Ren\xe9"), "r@example.org")
    repo.commit(message, {"a.py": b"name = 'caf\xe8'\nx = 1\n"}, author=author)
    summary = dormant.scan(repo).summary
    assert (summary.commits, summary.fixes) == (2, 1)


def test_git_config_neither_changes_the_result_nor_runs_a_program(repo, cli, tmp_path):
    add_sample_history(repo).commit("Attributes", {".gitattributes": "*.py diff=spy\n"})
    expected = json.loads(cli("scan", repo, "--format", "json").stdout)
    marker_path, program_path = tmp_path / "program_ran", tmp_path / "program"
    program_path.write_text(f"#!/bin/sh\ntouch {marker_path}\n")
    program_path.chmod(0o755)
    config = f"""
[diff]\nexternal = {program_path}\nnoprefix = true\nrenames = false\nalgorithm = patience
[diff "spy"]\ntextconv = {program_path}
[core]\nfsmonitor = {program_path}\npager = {program_path}\nabbrev = 5
[color]\nui = always
[log]\nshowSignature = true
[i18n]\nlogOutputEncoding = UTF-16
"""
    repo.git("replace", "--graft", "HEAD~")
    (tmp_path / "gitconfig").write_text(config)
    with (repo.path / ".git/config").open("a") as repository_config:
        repository_config.write(config)
    env = {
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        "GIT_DIFF_OPTS": "-u9",
        "GIT_DIR": str(tmp_path),
        "DORMANT_CACHE_DIR": str(tmp_path / "other"),
    }
    result = json.loads(cli("scan", repo, "--format", "json", env=env).stdout)
    assert "git replace" in result["summary"]["notes"].pop()
    assert result == expected
    assert not marker_path.exists()


def test_concurrent_runs_do_not_modify_a_read_only_repository_with_uncommitted_edits(repo, cli):
    add_sample_history(repo)
    repo.write({"src/a.py": "unfinished(", "new.py": generate_python_source("new")})
    subprocess.run(["chmod", "-R", "a-w", repo], check=True)
    initial_state = read_directory_state(repo.path)
    with ThreadPoolExecutor() as executor:
        first_process, second_process = executor.map(lambda _: cli("scan", repo), range(2))
    assert (first_process.stdout, first_process.stderr) == (second_process.stdout, "")
    assert "30 lines of code" in first_process.stdout
    assert read_directory_state(repo.path) == initial_state
