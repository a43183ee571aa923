"""The diff of an origin starts with the lines for which it was blamed."""

import pytest

import dormant
from dormant.research.audit.diffs import MAX_LINES, format_diff
from tests.repos import generate_python_source

FAULTY_LINE = "a_700 = compute('a', 700)"


def get_blamed_lines(repo):
    """Return the first path in the only item's origin, and the blamed lines of its diff."""
    [item] = dormant.audit_sample(repo, of="origins").items
    path, patch = item.origin.diffs[0]
    return path, [patch.split("\n")[index] for index in item.origin.blamed_indexes[0]]


@pytest.mark.parametrize("later_change", ["insert", "rename", "move"])
def test_blamed_line_in_a_large_commit_is_shown(repo, later_change):
    text = generate_python_source("a", 800)
    other_files = {f"module{index}.py": generate_python_source(f"m{index}") for index in range(15)}
    repo.commit("Start", {"z.py": text} | other_files)
    head, tail = text.split("a_690 =")
    path, files = {
        "insert": ("z.py", {"z.py": generate_python_source("b", 50) + text}),
        "rename": ("y.py", {"z.py": None, "y.py": text}),
        "move": (
            "module0.py",
            {"z.py": head, "module0.py": f"{generate_python_source('m0')}a_690 ={tail}"},
        ),
    }[later_change]
    repo.commit("Reorganize", files)
    repo.edit("Fix a crash", path, FAULTY_LINE, "a_700 = None")
    assert get_blamed_lines(repo) == ("z.py", [f"+{FAULTY_LINE}"])


def test_lines_beside_an_insertion_are_shown(repo):
    repo.commit("Start", {"a.py": generate_python_source("a", 800)})
    repo.edit("Fix a crash", "a.py", FAULTY_LINE, f"validate()\n{FAULTY_LINE}")
    assert get_blamed_lines(repo) == ("a.py", ["+a_699 = compute('a', 699)", f"+{FAULTY_LINE}"])


def test_deletion_that_the_fix_restores_is_shown(repo):
    repo.commit("Start", {"a.py": generate_python_source("a", 800)})
    text = generate_python_source("b", 400) + generate_python_source("a", 800)
    repo.commit("Extend", {"a.py": text.replace(f"{FAULTY_LINE}\n", "")})
    repo.commit("Fix a crash", {"a.py": text})
    [item] = dormant.audit_sample(repo, of="origins").items
    assert f"-{FAULTY_LINE}" in item.origin.diffs[0][1].split("\n")[:6]


def test_reordered_diff_has_correct_hunk_headers():
    patch = "@@ -1,2 +1,1 @@\n-a\n b\n@@ -9,1 +8,2 @@\n c\n+d"
    assert format_diff(patch, {8}) == ("@@ -9,1 +8,2 @@\n c\n+d\n@@ -1,2 +1,1 @@\n-a\n b", [2])


def test_context_shrinks_until_all_blamed_lines_fit():
    patch = "@@ -0,0 +1,2000 @@\n" + "\n".join(f"+{line}" for line in range(2000))
    text, blamed_indexes = format_diff(patch, range(0, 2000, 100))
    lines = text.split("\n")
    assert [lines[index] for index in blamed_indexes] == [
        f"+{line}" for line in range(0, 2000, 100)
    ]
    assert len(lines) == MAX_LINES + 1
