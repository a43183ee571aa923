"""File identity in histories that join several repositories or root commits."""

import pytest

import dormant
from tests.repos import Repo, generate_python_source

APP_BUG = ("Fix the crash in app", "Start app")
LIBRARY_BUG = ("Fix the crash in lib", "Start lib")


@pytest.fixture
def library(repo, tmp_path):
    """A second repository with the same two paths as `repo`. Each has one fix in its utils.py."""
    library = Repo(tmp_path / "lib")
    for name, repository in (("app", repo), ("lib", library)):
        files = {"utils.py": generate_python_source(name), "__init__.py": ""}
        repository.commit(f"Start {name}", files)
        repository.edit(f"Fix the crash in {name}", "utils.py", " 0)", " 10)")
    return library


def list_bugs(repo, path):
    """Return the subjects of the fix and of the origin of each bug of `path`, oldest first."""
    bugs = dormant.explain(path, repo).bugs
    return [(bug.fix.subject, bug.origins[0].subject) for bug in reversed(bugs)]


def list_graft_notes(repo):
    return [note for note in dormant.scan(repo).summary.notes if "graft" in note]


def run_git_subtree(repo, subcommand, library, *options):
    """Add or pull `library` at libs/l."""
    repo.advance_clock(10)
    arguments = "-q", "--prefix=libs/l", str(library), "main", "-m", "Take"
    repo.git("subtree", subcommand, *arguments, *options)


def test_subtree_files_are_distinct_from_host_files_with_the_same_path(repo, library):
    run_git_subtree(repo, "add", library)
    assert list_bugs(repo, "utils.py") == [APP_BUG]
    assert list_bugs(repo, "libs/l/utils.py") == [LIBRARY_BUG]


def test_lines_keep_their_origins_through_a_subtree_pull(repo, library):
    run_git_subtree(repo, "add", library)
    repo.commit("Add extra", {"extra.py": generate_python_source("host")})
    library.now = repo.now
    library.commit("Add more", {"extra.py": generate_python_source("library")})
    library.edit("Fix the sign", "extra.py", " 1)", " -1)")
    library.rename("utils.py", "tools.py")
    origin_id = library.edit("Triple", "tools.py", " 3)", " 9)")
    run_git_subtree(repo, "pull", library)
    repo.edit("Fix the factor", "libs/l/tools.py", " 9)", " 6)")
    assert list_bugs(repo, "extra.py") == []
    assert list_bugs(repo, "libs/l/extra.py") == [("Fix the sign", "Add more")]
    assert list_bugs(repo, "libs/l/tools.py") == [LIBRARY_BUG, ("Fix the factor", "Triple")]
    assert dormant.szz(repo, "HEAD")[0].origins == [origin_id]


def test_squashed_subtree_inherits_no_history_from_host_files(repo, library):
    run_git_subtree(repo, "add", library, "--squash")
    assert list_bugs(repo, "libs/l/utils.py") == []
    assert len(list_bugs(repo, "utils.py")) == 1


@pytest.mark.parametrize("is_moved_before_merge", [True, False])
def test_files_of_a_merged_repository_are_distinct(repo, library, is_moved_before_merge):
    if is_moved_before_merge:
        library.rename("utils.py", "lib/utils.py")
    repo.git("fetch", str(library), "main")
    repo.git("merge", "--allow-unrelated-histories", "-Xours", "-m", "Join", "FETCH_HEAD")
    assert list_bugs(repo, "utils.py") == [APP_BUG]
    if is_moved_before_merge:
        assert list_bugs(repo, "lib/utils.py") == [LIBRARY_BUG]


def test_second_import_of_the_same_files_continues_their_history(repo):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    repo.edit("Fix the crash", "a.py", " 0)", " 10)")
    repo.git("checkout", "-q", "--orphan", "fresh")
    repo.commit("Import")
    repo.git("merge", "--allow-unrelated-histories", "-m", "Join the old history", "main")
    assert list_bugs(repo, "a.py") == [("Fix the crash", "Start")]


@pytest.mark.parametrize("mechanism", ["replace", "grafts"])
def test_graft_note_suggests_a_command_that_includes_the_history(repo, mechanism, monkeypatch):
    old_root_id = repo.commit("Start", {"a.py": generate_python_source("a")})
    repo.git("checkout", "-q", "--orphan", "fresh")
    new_root_id = repo.commit("Import")
    assert list_graft_notes(repo) == []
    if mechanism == "replace":
        repo.git("replace", "--graft", new_root_id, old_root_id)
    else:
        repo.write({".git/info/grafts": f"{new_root_id} {old_root_id}\n"})
    [note] = list_graft_notes(repo)
    suggested_command = note.split("`")[-2].split()
    monkeypatch.setenv("FILTER_BRANCH_SQUELCH_WARNING", "1")
    repo.git(*suggested_command[1:])
    assert dormant.scan(repo).summary.commits == 2
    assert list_graft_notes(repo) == []
