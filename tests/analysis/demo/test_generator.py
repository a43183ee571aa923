"""The generated demo repository."""

import ast
import subprocess

import pytest
import yaml

import dormant


def run_git(repo, *arguments):
    return subprocess.check_output(["git", "-C", repo, *arguments], text=True)


def test_demo_is_the_same_on_every_call(demo, tmp_path):
    second_demo = dormant.demo(tmp_path / "demo")
    assert run_git(second_demo, "show-ref") == run_git(demo, "show-ref")


def test_every_release_has_valid_python_and_yaml(demo):
    tags = run_git(demo, "tag").split()
    assert set(tags) == {f"v1.{index}.0" for index in range(17)}
    paths_by_blob = {}
    for tag in tags:
        for entry in run_git(demo, "ls-tree", "-r", tag, "shop", "roles").splitlines():
            _, _, blob, path = entry.split()
            paths_by_blob[blob] = path
    for blob, path in paths_by_blob.items():
        text = run_git(demo, "cat-file", "blob", blob)
        if path.endswith(".py"):
            assert any(isinstance(node, ast.FunctionDef) for node in ast.parse(text).body)
        else:
            assert all("name" in task for task in yaml.safe_load(text))


def test_commits_have_distinct_subjects_and_plan_has_few_distinct_passages(demo):
    subjects = run_git(demo, "log", "--format=%s").splitlines()
    assert len(set(subjects)) == len(subjects)
    names = [passage.name for passage in dormant.plan(demo).passages]
    assert len(set(names)) == len(names) <= 35


def test_directory_that_is_not_empty_is_not_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("Keep this.")
    with pytest.raises(dormant.DormantError, match="already exists"):
        dormant.demo(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
