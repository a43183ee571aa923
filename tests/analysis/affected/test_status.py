"""Statuses that depend on a branch's code: origins, other functions, backports and reverts."""

import pytest

import dormant
from tests.analysis.affected.helpers import find_only_bug, find_ref_statuses, get_statuses_by_name

POOL_SOURCE = """\
def get_timeout(settings):
    seconds = settings.timeout_milliseconds / 100
    return max(seconds, 1)


def get_name(settings):
    return settings.name.strip()


def get_last_worker(workers):
    log_access(workers)
    index = len(workers)
    return workers[index]
"""
REGISTER_TEMPLATE = """\
def register_{0}(self):
    fixture = build_{0}_fixture(self.cls)
    self.manager.register(
        fixture,
        nodeid=self.nodeid,
        scope="class",
    )
"""
# Each fix is the old and the new text of an edit.
TIMEOUT_FIX = ("/ 100\n", "/ 1000\n")
INDEX_FIX = ("len(workers)", "len(workers) - 1")


def find_branch_status(repo, fix_id, branch_name):
    """Return the `RefStatus` of one branch, which has both its status and its evidence."""
    [branch] = [ref for ref in find_only_bug(repo, fix_id).branches if ref.name == branch_name]
    return branch


def start_release(repo, files):
    """Release `files` as v1.0.0 with the branch 1.x, and add a later commit to main."""
    repo.commit("Start", files)
    repo.tag("v1.0.0")
    repo.git("branch", "1.x")
    repo.commit("Start the next version", {"version.py": "VERSION = 2\n"})


@pytest.mark.parametrize("body", ["", "Regressed in {}.", "Fixes: {}"])
@pytest.mark.parametrize("tidied_path", ["pool.py", "other.py"])
def test_branch_before_origin_is_not_affected_by_lines_that_the_fix_tidies(repo, body, tidied_path):
    start_release(repo, {"pool.py": POOL_SOURCE, "other.py": POOL_SOURCE.replace("get_", "read_")})
    origin_id = repo.edit("Simplify", "pool.py", "max(seconds, 1)", "round(seconds)", days=30)
    files = {name: (repo.path / name).read_text() for name in ("pool.py", "other.py")}
    files["pool.py"] = files["pool.py"].replace("round(seconds)", "max(round(seconds), 1)")
    files[tidied_path] = files[tidied_path].replace("name.strip()", "name.strip(None)")
    statuses = find_ref_statuses(
        repo, repo.commit(f"Fix zero timeout\n\n{body.format(origin_id)}", files)
    )
    assert statuses["v1.0.0"] == statuses["1.x"] == "not affected"


@pytest.mark.parametrize("changed_path", ["pool.py", "other.py"])
def test_stated_origin_overrules_identical_code(repo, changed_path):
    start_release(repo, {"pool.py": POOL_SOURCE, "other.py": POOL_SOURCE.replace("get_", "read_")})
    origin_id = repo.edit("Allow empty pools", changed_path, "name.strip()", "name")
    fix_id = repo.edit(f"Fix crash\n\nRegressed in {origin_id}.", "pool.py", *INDEX_FIX)
    statuses = find_ref_statuses(repo, fix_id)
    assert statuses["v1.0.0"] == statuses["1.x"] == "not affected"


def test_unmarked_backport_of_stated_origin_is_affected(repo):
    start_release(repo, {"pool.py": POOL_SOURCE.replace("len(workers)", "-1")})
    origin_id = repo.commit("Count workers", {"pool.py": POOL_SOURCE})
    fix_id = repo.edit(f"Fix crash\n\nRegressed in {origin_id}.", "pool.py", *INDEX_FIX)
    repo.switch("1.x")
    repo.commit("Sync", {"pool.py": f"{POOL_SOURCE}\nLEGACY = True\n"})
    repo.switch("main")
    statuses = find_ref_statuses(repo, fix_id)
    assert (statuses["v1.0.0"], statuses["1.x"]) == ("not affected", "affected")


@pytest.mark.parametrize("has_origin", [False, True])
def test_same_line_in_another_function_is_not_affected(repo, has_origin):
    setup_source, skip_source = REGISTER_TEMPLATE.format("setup"), REGISTER_TEMPLATE.format("skip")
    start_release(repo, {"case.py": skip_source if has_origin else setup_source})
    if has_origin:
        repo.switch("1.x")
        repo.commit(
            "Replace",
            {"case.py": "def other(self):\n    call(\n        nodeid=self.nodeid,\n    )\n"},
        )
        repo.switch("main")
    else:
        repo.edit("Pass the node", "case.py", "nodeid=self.nodeid", "node=self")
        repo.commit(
            "Add skipping", {"case.py": f"{(repo.path / 'case.py').read_text()}\n\n{skip_source}"}
        )
    fix_id = repo.edit("Fix the scope of skipping", "case.py", "nodeid=self.nodeid", "node=self")
    assert find_ref_statuses(repo, fix_id)["1.x"] == "not affected"


def test_renamed_and_moved_function_is_affected(repo):
    start_release(repo, {"pool.py": POOL_SOURCE})
    fix_id = repo.edit("Fix crash", "pool.py", *INDEX_FIX)
    repo.switch("1.x")
    functions = POOL_SOURCE.replace("get_last_worker", "pick_worker").split("\n\n\n")
    repo.commit("Reorder", {"pool.py": "\n\n\n".join(reversed(functions)) + "\n"})
    repo.switch("main")
    assert find_ref_statuses(repo, fix_id)["1.x"] == "affected"


@pytest.mark.parametrize(
    ("edits", "expected_status", "expected_evidence"),
    [
        ([TIMEOUT_FIX, INDEX_FIX], "fixed", "has the corrected code"),
        ([TIMEOUT_FIX], "affected", "has only a part of the fix"),
        ([INDEX_FIX], "affected", "has only a part of the fix"),
    ],
)
def test_squashed_fix_is_fixed_only_when_all_its_parts_are_backported(
    repo, edits, expected_status, expected_evidence
):
    start_release(repo, {"pool.py": POOL_SOURCE})
    corrected_source = POOL_SOURCE.replace(*TIMEOUT_FIX).replace(*INDEX_FIX)
    fix_id = repo.commit("fix: wrong timeout and worker index (#31)", {"pool.py": corrected_source})
    repo.switch("1.x")
    for edit in edits:
        repo.edit("Address review comments", "pool.py", *edit)
    repo.switch("main")
    branch = find_branch_status(repo, fix_id, "1.x")
    assert branch.status == expected_status
    assert expected_evidence in branch.evidence
    assert len(dormant.affected(repo=repo).bugs) == (expected_status == "affected")


@pytest.mark.parametrize(
    "edit",
    [
        INDEX_FIX,
        ("    log_access(workers)\n", ""),
        ("    index =", "    if not workers:\n        raise EmptyPoolError()\n    index ="),
    ],
    ids=["replacement", "deletion", "addition"],
)
def test_fix_squashed_with_other_backports_is_fixed(repo, edit):
    start_release(repo, {"pool.py": POOL_SOURCE})
    fix_id = repo.edit("Fix crash", "pool.py", *edit)
    assert find_ref_statuses(repo, fix_id)["1.x"] == "affected"
    repo.switch("1.x")
    repo.commit(
        "Backports for 1.0.1", {"pool.py": POOL_SOURCE.replace(*edit).replace(*TIMEOUT_FIX)}
    )
    repo.tag("v1.0.1")
    repo.switch("main")
    statuses = find_ref_statuses(repo, fix_id)
    assert [statuses[name] for name in ("v1.0.0", "v1.0.1", "1.x")] == [
        "affected",
        "fixed",
        "fixed",
    ]


def test_cherry_pick_of_merge_fixes_each_of_its_commits(repo):
    start_release(repo, {"pool.py": POOL_SOURCE})
    repo.branch("topic")
    fix_id = repo.edit("Fix timeout", "pool.py", "/ 100\n", "/ 999\n")
    repo.edit("Address review comments", "pool.py", "/ 999\n", "/ 1000\n")
    repo.switch("main")
    repo.merge("topic")
    repo.switch("1.x")
    repo.git("cherry-pick", "-x", "-m1", "main")
    repo.switch("main")
    assert find_ref_statuses(repo, fix_id)["1.x"] == "fixed"


@pytest.mark.parametrize(
    "message", ["Revert\n\nThis reverts commit {0}.", "This reverts commit {0:.9}", "Undo (#32)"]
)
def test_reverted_fix_is_marked_until_it_is_reapplied(repo, cli, message):
    start_release(repo, {"pool.py": POOL_SOURCE})
    fix_id = repo.edit("Fix crash", "pool.py", *INDEX_FIX)
    revert_id = repo.commit(message.format(fix_id), {"pool.py": POOL_SOURCE})
    result = dormant.affected(repo=repo)
    [bug] = [bug for bug in result.bugs if bug.fix.commit == fix_id]
    assert bug.reverted_by.commit == revert_id
    assert f"{fix_id[:10]} was reverted by {revert_id[:10]}" in result.notes[0]
    assert "(reverted) Fix crash" in cli("affected", "--repo", repo).stdout
    assert find_ref_statuses(repo, fix_id)["main"] == "affected"

    repo.edit("Reapply", "pool.py", *INDEX_FIX)
    bug = find_only_bug(repo, fix_id)
    assert bug.reverted_by is None
    assert get_statuses_by_name(bug.branches) == {"1.x": "affected", "main": "fixed"}


def test_file_backported_to_another_directory_is_affected(repo):
    start_release(repo, {"old/base.py": "BASE = 1\n"})
    origin_id = repo.commit("Add the pool", {"new/pool.py": POOL_SOURCE})
    fix_id = repo.edit("Fix crash", "new/pool.py", *INDEX_FIX)
    repo.switch("1.x")
    repo.commit(
        f"Add the pool\n\n(cherry picked from commit {origin_id})", {"old/pool.py": POOL_SOURCE}
    )
    repo.switch("main")
    evidence = find_branch_status(repo, fix_id, "1.x").evidence
    assert evidence == f"has the faulty code in old/pool.py, from {origin_id[:10]}"


@pytest.mark.parametrize("copy_path", ["pool.py", "other.py"])
def test_bug_that_was_later_copied_is_in_the_release_with_the_original(repo, copy_path):
    files = {"pool.py": POOL_SOURCE, "other.py": "OTHER = 1\n"}
    start_release(repo, files)
    files[copy_path] += (
        "\n\ndef pop_worker(workers):\n    index = len(workers) + 0\n    del workers[index]\n"
    )
    repo.commit("Add pop_worker", files, days=100)
    corrected_files = {
        path: text.replace(" + 0", "").replace(*INDEX_FIX) for path, text in files.items()
    }
    statuses = find_ref_statuses(repo, repo.commit("Fix crash", corrected_files))
    assert statuses["v1.0.0"] == statuses["1.x"] == "affected"


def test_branch_without_a_name_that_the_fix_relies_on_is_not_affected(repo):
    script = (
        "set -u\ndeclare -A PACKAGE_MAP\nMIN_PIP_VERSION=22\ninstall_packages\nreport_versions\n"
    )
    start_release(repo, {"install.sh": script})
    repo.commit(
        "Pin versions", {"install.sh": f'{script}pip install -c "$PROJECT_HOME/pins"\n'}, days=200
    )
    fix_id = repo.edit("Fix unbound variable", "install.sh", "MIN_PIP", "PROJECT_HOME=..\nMIN_PIP")
    assert find_ref_statuses(repo, fix_id)["1.x"] == "not affected"
