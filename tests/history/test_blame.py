"""Blame equals that of git, except that it follows reformatted and moved lines."""

import itertools
import random

import pytest

from tests.history.helpers import get_file_changes, get_line_origins, run_git_blame
from tests.repos import generate_python_source


def build_random_history(repo, rng):
    """Commit random edits, renames and merges, some with conflicts, on three branches."""
    line_ids = itertools.count()

    def generate_unique_lines(line_count):
        return [f"value_{next(line_ids)} = {rng.random()}\n" for _ in range(line_count)]

    def edit_random_lines(path):
        lines = path.read_text().splitlines(keepends=True)
        start = rng.randrange(len(lines))
        lines[start : start + rng.randrange(3)] = generate_unique_lines(rng.randrange(4))
        path.write_text("".join(lines))

    unrenamed_paths = ["f0.py", "f1.py", "f2.py"]
    repo.commit("Start", {path: "".join(generate_unique_lines(40)) for path in unrenamed_paths})
    repo.git("branch", "b")
    repo.git("branch", "c")
    for step in range(22):
        current_branch, other_branch = rng.sample(["main", "b", "c"], 2)
        repo.switch(current_branch)
        action_draw = rng.random()
        if action_draw < 0.3:
            repo.git("merge", "--no-commit", "--no-ff", "-X", "ours", other_branch, check=False)
        elif action_draw < 0.42 and unrenamed_paths:
            path = unrenamed_paths.pop()
            (repo.path / path).rename(repo.path / f"renamed_{path}")
        elif action_draw < 0.5:
            repo.write({f"new{step}.py": "".join(generate_unique_lines(30))})
        if rng.random() < 0.7:
            edit_random_lines(rng.choice(sorted(repo.path.glob("*.py"))))
        repo.commit(f"Step {step}", days=rng.choice([-2, 0, 1, 5]))
    repo.switch("main")
    for branch in "b", "c":
        repo.git("merge", "--no-ff", "-X", "theirs", "-m", "Merge", branch)


@pytest.mark.parametrize("seed", range(8))
def test_blame_equals_git_blame_on_random_history(repo, seed):
    build_random_history(repo, random.Random(seed))
    paths = repo.git("ls-files").split()
    assert get_line_origins(repo) == {path: run_git_blame(repo, path) for path in paths}


def test_octopus_merge_keeps_the_origins_from_each_branch(repo):
    repo.commit("Start", {"a.py": generate_python_source("a", 20)})
    for line in (2, 9, 16):
        repo.branch(f"b{line}", "main")
        repo.edit("Change", "a.py", f"a_{line} =", f"b_{line} =")
    repo.switch("main")
    repo.git("merge", "--no-ff", "-m", "Octopus", "b2", "b9", "b16")
    assert get_line_origins(repo)["a.py"] == run_git_blame(repo, "a.py")
    assert len(set(run_git_blame(repo, "a.py"))) == 4


@pytest.mark.parametrize(
    ("path", "old_content", "new_content"),
    [
        ("tasks/main.yml", b"---\n- ping:\n", b"- ping:\n"),
        ("a.c", b"int i;\n--i;\n", b"int i;\n++i;\n++ i;\n"),
        ("a.py", b"x = 1\ny = 2", b"x = 1\ny = 3"),
        ("a.py", b"x = 1", b"x = 1\n"),
        ("a.py", b"x = 1\n", b"x = 1\n\n\n"),
        ("a.py", b"x = 1\n", b""),
        ("a.py", b"x\n", b"x\ndiff --git a/0000000 b/0000000\n@@ -1,5 +1,9 @@\n\\ No newline\n"),
        (
            "a.py",
            b"a\rb\x0cc\x85d\xe2\x80\xa8e\nf\xe9\n",
            b"a\rb\x0cc\x85d\xe2\x80\xa8e\nf\xff\ng\n",
        ),
    ],
)
def test_content_that_resembles_patch_syntax_is_diffed_as_git_does(
    repo, path, old_content, new_content
):
    repo.commit("Start", {path: old_content})
    commit_id = repo.commit("Change", {path: new_content})
    added_count, deleted_count, _ = repo.git("diff", "--numstat", "HEAD~").split()
    assert get_file_changes(repo)[path][-1] == (commit_id, int(added_count), int(deleted_count))
    assert get_line_origins(repo)[path] == run_git_blame(repo, path)


@pytest.mark.parametrize(
    "reformat",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(" = ", "="),
        lambda text: text.replace(")\n", ")  # noted\n"),
        lambda text: text.replace(", ", ",\n    "),
        lambda text: "".join(reversed(text.splitlines(keepends=True))),
    ],
    ids=["line endings", "spacing", "comments", "line wrapping", "line order"],
)
def test_reformatted_lines_keep_their_origin(repo, reformat):
    source = generate_python_source("alpha")
    origin_id = repo.commit("Start", {"a.py": source})
    repo.commit("Restyle", {"a.py": reformat(source)})
    assert set(get_line_origins(repo, follow_carried_lines=True)["a.py"]) == {origin_id}
    assert set(get_line_origins(repo)["a.py"]) != {origin_id}


def test_duplicate_lines_keep_their_separate_origins_through_reformatting(repo):
    first_id = repo.commit("Start", {"a.py": "go()\nx = 1\n"})
    second_id = repo.commit("Again", {"a.py": "go()\nx = 1\ngo()\n"})
    repo.commit("CRLF", {"a.py": "go()\r\nx = 1\r\ngo()\r\n"})
    origin_ids = get_line_origins(repo, follow_carried_lines=True)["a.py"]
    assert origin_ids == [first_id, first_id, second_id]


def test_commit_in_ignore_revs_file_is_skipped_even_if_it_changes_code(repo):
    source = generate_python_source("a")
    origin_id = repo.commit("Start", {"a.py": source})
    rename_id = repo.commit("Rename", {"a.py": source.replace("compute", "work_out")})
    assert set(get_line_origins(repo, follow_carried_lines=True)["a.py"]) == {rename_id}
    ignore_list = f"\ufeff# Style\r\n{rename_id.upper()}  # renaming\r\n{'0' * 40}\nnonsense\n"
    repo.commit("List it", {".git-blame-ignore-revs": ignore_list})
    assert set(get_line_origins(repo, follow_carried_lines=True)["a.py"]) == {origin_id}


def test_block_moved_to_another_file_keeps_its_origin(repo):
    remaining_block, moved_block, target_block = map(
        generate_python_source, ["keep", "moving", "b"]
    )
    source_id = repo.commit("Start", {"a.py": remaining_block + moved_block})
    target_id = repo.commit("More", {"b.py": target_block})
    repo.commit("Move", {"a.py": remaining_block, "b.py": target_block + moved_block})
    origin_ids = get_line_origins(repo, follow_carried_lines=True)["b.py"]
    assert origin_ids == [target_id] * 8 + [source_id] * 8
