"""The lines of a release that later fixes changed."""

import numpy as np

from dormant.analysis.workspace import open_history
from dormant.labels.ledger import build_ledger
from dormant.labels.line_labels import iter_fixed_lines
from tests.repos import generate_python_source


def get_fix_fractions(repo, tag):
    """Return the non-zero fix fractions of the release `tag`, by (path, line index)."""
    with open_history(repo, {"releases": "tags"}) as history:
        [release] = [release for release in history.get_releases() if release.name == tag]
        [fixed_lines] = iter_fixed_lines(history, build_ledger(history), [release])
    fractions_by_line = {
        (revision.path, line): fractions[line]
        for revision, fractions in fixed_lines.line_fix_fractions.items()
        for line in np.flatnonzero(fractions)
    }
    assert sum(fractions_by_line.values()) == len(fixed_lines.fix_commits)
    return fractions_by_line


def test_each_fix_within_horizon_is_split_among_its_lines_in_release(repo):
    repo.commit("Start", {"a.py": generate_python_source("a"), "b.py": generate_python_source("b")})
    repo.edit("Fix leak", "b.py", "b_0 =", "b_zero =")
    repo.tag("v1.0")
    repo.commit(
        "Grow", {"c.py": generate_python_source("c", 2) + generate_python_source("a"), "a.py": None}
    )
    text = (repo.path / "c.py").read_text()
    repo.commit("Fix crash", {"c.py": text.replace("_1 =", "_one =").replace("a_5 =", "five =")})
    repo.edit("Fix overflow", "c.py", "c_0 =", "c_zero =")  # This line is not in the release.
    repo.edit("Rework", "b.py", "b_2 =", "b_two =")
    repo.edit("Fix hang", "b.py", "b_3 =", "b_three =", days=700)
    repo.edit("Fix error", "b.py", "b_6 =", "b_six =", days=30)  # This is after the horizon.
    assert get_fix_fractions(repo, "v1.0") == {("a.py", 1): 0.5, ("a.py", 5): 0.5, ("b.py", 3): 1}


def test_main_line_fix_marks_branch_release_and_backport_is_not_counted_again(repo):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    repo.branch("stable")
    repo.commit("Prepare", {"a.py": generate_python_source("x", 2) + generate_python_source("a")})
    repo.tag("v1.0")
    repo.switch("main")
    fix_commit = repo.edit("Fix crash", "a.py", "a_5 =", "a_five =")
    assert get_fix_fractions(repo, "v1.0") == {("a.py", 7): 1}
    repo.switch("stable")
    repo.advance_clock(1)
    repo.git("cherry-pick", "-x", fix_commit)
    repo.tag("v1.1")
    repo.switch("main")
    assert get_fix_fractions(repo, "v1.0") == {("a.py", 7): 1}
