"""`RangeTracker` finds the commits that changed a range of lines."""

import random

import pytest

from dormant.analysis.workspace import open_history
from dormant.history.line_history import RangeTracker
from dormant.history.revision_graph import load_revision_graph
from tests.repos import generate_python_source


def list_changing_commit_ids(history, line_range):
    """Return the commits that changed `line_range` of the only file at HEAD, newest first."""
    [head_revision] = history.load_tree(history.get_head_release())
    tracker = RangeTracker(load_revision_graph(history))
    changes = tracker.find_changes(head_revision.index, line_range)
    revisions = history.load_revisions().revisions
    return [revisions[change.revision_index].commit.id for change in sorted(changes, reverse=True)]


@pytest.mark.parametrize("seed", range(5))
def test_commits_that_changed_a_range_equal_those_of_git_log(repo, seed):
    rng = random.Random(seed)
    lines = [f"start_{index} = {index}\n" for index in range(30)]
    repo.commit("Start", {"a.py": "".join(lines)})
    for step in range(12):
        edit_start = rng.randrange(len(lines))
        removed_count, added_count = rng.choice([(1, 1), (0, 2), (0, 1)])
        added_lines = [f"step_{step}_{index} = 0\n" for index in range(added_count)]
        lines[edit_start : edit_start + removed_count] = added_lines
        repo.commit("Change", {"a.py": "".join(lines)})
    with open_history(repo) as history:
        for start in range(0, 30, 6):
            stop = start + 6
            expected_ids = repo.git(
                "log", "--format=%H", "-s", f"-L{start + 1},{stop}:a.py"
            ).split()
            assert list_changing_commit_ids(history, (start, stop)) == expected_ids


def test_large_replacement_does_not_inherit_the_history_of_the_replaced_lines(repo):
    repo.commit("Start", {"a.py": generate_python_source("a", 20)})
    repo.edit("Change", "a.py", "a_9 =", "nine =")
    replacement_id = repo.commit("Replace", {"a.py": generate_python_source("b", 25)})
    with open_history(repo) as history:
        assert list_changing_commit_ids(history, (8, 16)) == [replacement_id]
