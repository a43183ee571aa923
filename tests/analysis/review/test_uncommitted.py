"""Tests for the review of uncommitted work."""

import json
import os
import sys

import pytest

from dormant import review
from tests.analysis.review.shop import read_file, undo_fix
from tests.git.test_clones import create_git_wrapper_environment
from tests.repos import Repo, generate_python_source


def get_file_statuses(repo, **options):
    """Return the status and the added and deleted line counts of each reviewed file, by path."""
    return {
        file.path: (file.status, file.added, file.deleted)
        for file in review(repo=repo, **options).files
    }


def snapshot_directory(directory):
    """Return the modification time and the content of everything under `directory`."""
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in directory.rglob("*")
    }


@pytest.fixture
def dirty_shop(shop):
    """Return a shop with staged, unstaged, deleted, moved and untracked files."""
    shop.write(
        {
            "staged.py": generate_python_source("staged"),
            "stable0.py": read_file(shop, "stable0.py") + "a = 1\n",
        }
    )
    shop.git("add", "-A")
    undo_fix(shop)
    shop.write({"stable0.py": read_file(shop, "stable0.py") + "b = 2\n", "stable1.py": None})
    shop.write({"sub/moved.py": read_file(shop, "stable2.py"), "stable2.py": None})
    shop.write({"sub/new é.py": generate_python_source("new", 3)})
    return shop


def test_staged_unstaged_and_untracked_files_are_reviewed(dirty_shop):
    assert get_file_statuses(dirty_shop, staged=True) == {
        "staged.py": ("added", 8, 0),
        "stable0.py": ("modified", 1, 0),
    }
    result = review(repo=dirty_shop.path / "sub")
    assert len(result.files) == 6
    dirty_shop.commit("Commit everything")
    committed_result = review("HEAD^!", dirty_shop)
    assert (result.files, result.findings) == (committed_result.files, committed_result.findings)
    assert "no uncommitted work" in review(repo=dirty_shop).headline


def test_review_writes_nothing_and_runs_no_configured_program(dirty_shop, tmp_path, caplog):
    dirty_shop.git("update-index", "--split-index")
    expected = get_file_statuses(dirty_shop)
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n")
    program.chmod(0o755)
    for key in ("filter.x.clean", "diff.x.textconv", "diff.external", "core.fsmonitor"):
        dirty_shop.git("config", key, str(program))
    dirty_shop.write({".git/info/attributes": "* diff=x\ncart.py filter=x\n"})
    os.utime(dirty_shop.path / "stable3.py", (1, 1))  # `git status` would now rewrite the index.
    snapshot = snapshot_directory(dirty_shop.path)
    del expected["cart.py"]
    assert get_file_statuses(dirty_shop) == expected
    assert "cart.py passes through a git filter" in caplog.text
    assert snapshot_directory(dirty_shop.path) == snapshot
    assert not (tmp_path / "ran").exists()


def test_autocrlf_conversion_is_not_a_change(shop):
    shop.commit("A file with CRLF", {"dos.py": generate_python_source("dos").replace("\n", "\r\n")})
    shop.git("config", "core.autocrlf", "true")
    for path in ("cart.py", "stable0.py", "README.md"):
        shop.write({path: read_file(shop, path).replace("\n", "\r\n")})
    undo_fix(shop)
    shop.write({"dos.py": read_file(shop, "dos.py") + "x = 1\r\n"})
    assert get_file_statuses(shop) == {"cart.py": ("modified", 1, 1), "dos.py": ("modified", 1, 0)}
    assert review(repo=shop).skipped == {}


def test_ignored_and_special_files_are_not_reviewed(shop, tmp_path):
    (tmp_path / "ignore").write_text("c.py\n")
    shop.git("config", "core.excludesFile", str(tmp_path / "ignore"))
    shop.write({".gitignore": "a.py\n", ".git/info/exclude": "b.py\n"})
    shop.write(
        {f"{name}.py": generate_python_source(name) for name in "abcd"}
        | {"big.py": "x = 1\n" * 900_000}
    )
    (shop.path / "link.py").symlink_to("d.py")
    os.mkfifo(shop.path / "pipe.py")
    shop.git("init", "-q", "nested")
    assert list(get_file_statuses(shop)) == ["d.py"]
    assert review(repo=shop).skipped["over 5 MB"] == 1


def test_sparse_linked_worktree_is_reviewed_without_writing(shop, tmp_path):
    shop.commit(
        "Directories",
        {"in/a.py": generate_python_source("a"), "out/b.py": generate_python_source("b")},
    )
    linked_worktree = tmp_path / "linked"
    shop.git("worktree", "add", "-q", str(linked_worktree))
    shop.git("-C", str(linked_worktree), "sparse-checkout", "set", "--sparse-index", "in")
    (linked_worktree / "in/a.py").write_text(generate_python_source("a", 9))
    undo_fix(shop)
    snapshot = snapshot_directory(shop.path)
    assert get_file_statuses(linked_worktree) == {"in/a.py": ("modified", 1, 0)}
    assert snapshot_directory(shop.path) == snapshot


def test_sparse_index_with_git_that_has_no_sparse_option(shop, cli, tmp_path):
    shop.commit(
        "Directories",
        {"in/a.py": generate_python_source("a"), "out/b.py": generate_python_source("b")},
    )
    shop.git("sparse-checkout", "set", "--sparse-index", "in")
    shop.write({"in/a.py": generate_python_source("a", 9)})
    env = create_git_wrapper_environment(
        tmp_path / "bin",
        '[ "$1" = --version ] && exec echo git version 2.34.1\n'
        'case " $* " in *" --sparse "*) exit 129;; esac',
    )
    result = json.loads(cli("review", "--format=json", cwd=shop, env=env).stdout)
    assert [file["path"] for file in result["files"]] == ["in/a.py"]


def test_merge_conflict_is_read_from_the_work_tree(shop):
    shop.edit("Ours", "stable0.py", "'stable0', 1)", "'ours', 1)")
    shop.switch("main")
    shop.edit("Theirs", "stable0.py", "'stable0', 1)", "'theirs', 1)")
    shop.git("merge", "topic", check=False)
    assert get_file_statuses(shop) == {"stable0.py": ("modified", 4, 0)}
    assert get_file_statuses(shop, staged=True) == {}


def test_hook_reviews_what_commit_all_will_record(shop):
    hook = f"#!/bin/sh\nexec {sys.executable} -m dormant review --staged --fail-on 0\n"
    shop.write({".git/hooks/pre-commit": hook})
    (shop.path / ".git/hooks/pre-commit").chmod(0o755)
    undo_fix(shop)
    with pytest.raises(AssertionError, match="Fix crash number 1"):
        shop.git("commit", "-a", "-m", "Stopped")


def test_sha256_repository_with_latin1_name_and_file_replaced_by_directory(tmp_path):
    repo, name = Repo(tmp_path / "repo", "--object-format=sha256"), os.fsdecode(b"caf\xe9.py")
    repo.commit(
        "Start",
        {name: generate_python_source("a"), "b.py": generate_python_source("b"), "empty.py": ""},
    )
    repo.write(
        {
            name: generate_python_source("a") + "x\ry = 1",
            "b.py": None,
            "b.py/c.py": generate_python_source("b"),
        }
    )
    repo.write({"empty.py": "a = 1"})
    assert get_file_statuses(repo) == {
        "caf\\xe9.py": ("modified", 1, 0),
        "empty.py": ("modified", 1, 0),
        "b.py/c.py": ("renamed", 0, 0),
    }
