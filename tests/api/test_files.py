"""The `files` command, and the effect of file selection and lexing on other commands."""

import json

import pytest

import dormant
from tests.repos import generate_python_source


def test_files_lists_every_file_with_its_reason(repo, cli):
    (repo.path / "link.py").symlink_to("a.py")
    files = {
        "a.py": generate_python_source("a"),
        "tests/t.py": "t",
        "k.yml": "apiVersion: v1\nkind: Pod\n",
    }
    repo.commit("Start", files | {"etc/a.conf": "a = 1\n"})
    rows = json.loads(cli("files", repo, "--add", "*.conf", "--format", "json").stdout)
    assert [tuple(row.values()) for row in rows] == [
        ("a.py", True, "source code", "python", 8),
        ("etc/a.conf", True, "added", "text", 1),
        ("k.yml", True, "source code", "kubernetes", 2),
        ("link.py", False, "links", None, None),
        ("tests/t.py", False, "tests", None, None),
    ]
    ranked_paths = {file.path for file in dormant.scan(repo, add="*.conf").files}
    assert ranked_paths == {row["path"] for row in rows if row["selected"]}
    assert "k.yml" not in cli("files", repo, "--left-out").stdout


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_file_is_analyzed_as_source_code(repo, encoding):
    def encode_script(size):
        # In UTF-16, the second Chinese character contains the byte of a line feed.
        text = f"\ufeff# 以上\r\nfunction Get-Size {{\r\n  return {size}\r\n}}\r\n"
        return {"size.ps1": text.encode(encoding)}

    repo.commit("Start", encode_script(1))
    origin = repo.commit("Grow", encode_script(2))
    fix = repo.commit("Fix wrong size", encode_script(3))
    repo.commit("Fix the encoding", {"size.ps1": encode_script(3)["size.ps1"].decode(encoding)})
    assert [fix_commit.commit for fix_commit in dormant.fixes(repo)] == [fix]
    assert dormant.szz(repo, fix)[0].origins == [origin]
    [unit] = dormant.explain("size.ps1", repo, rev=fix).units
    assert (unit.name, unit.start, unit.end) == ("Get-Size", 2, 4)


def test_notebook_fix_requires_change_to_code_cell(repo):
    def make_notebook(value, output, prose):
        code = {"cell_type": "code", "outputs": [{"text": [output]}], "source": [f"a = {value}"]}
        cells = [{"cell_type": "markdown", "source": [prose]}, code]
        return {"a.ipynb": json.dumps({"cells": cells}, indent=1)}

    start = repo.commit("Start", make_notebook(1, "1", "One"))
    repo.commit("fix: run again", make_notebook(1, "2", "Two"))
    fix = repo.commit("fix: wrong value", make_notebook(2, "3", "Two"))
    assert [fix_commit.commit for fix_commit in dormant.fixes(repo)] == [fix]
    assert dormant.szz(repo, fix)[0].origins == [start]


def test_ansible_module_documentation_edit_is_not_a_fix(repo):
    repo.commit("Start", {"a.py": 'DOCUMENTATION = r"""\nmodule: a\n"""\nrun(1)\n'})
    repo.edit("fix: wrong name", "a.py", "module: a", "module: b")
    assert (dormant.fixes(repo), dormant.scan(repo).files[0].lines) == ([], 1)


def test_python_files_get_no_ansible_handler_reason(repo):
    repo.commit(
        "Start", {f"f{number}.py": generate_python_source("x", 40 * number) for number in (1, 2, 3)}
    )
    reasons = [reason for file in dormant.scan(repo).files for reason in file.reasons]
    assert reasons and not any("handlers" in reason for reason in reasons)
