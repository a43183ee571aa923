"""File identity across renames, branches and merges."""

from dormant.analysis.workspace import open_history
from tests.history.helpers import get_file_changes, get_line_origins, run_git_blame
from tests.repos import generate_python_source


def get_file_ids(repo, rev="HEAD"):
    """Return the id of each file in the tree of `rev`, by path."""
    with open_history(repo) as history:
        commit = history.get_commits_by_id()[repo.git("rev-parse", rev)]
        [tree] = history.load_revisions().build_trees([commit])
        return {revision.path: revision.file.id for revision in tree}


def test_renamed_file_keeps_its_history_and_new_file_at_its_old_path_has_none(repo):
    creation_id = repo.commit("Start", {"a.py": generate_python_source("a")})
    edit_id = repo.edit("Edit", "a.py", "a_1 ", "a_one ")
    rename_id = repo.rename("a.py", "b.py")
    path_reuse_id = repo.commit("New", {"a.py": generate_python_source("other", 3)})
    assert get_file_changes(repo) == {
        "a.py": [(path_reuse_id, 3, 0)],
        "b.py": [(creation_id, 8, 0), (edit_id, 1, 1), (rename_id, 0, 0)],
    }


def test_path_vacated_on_a_merged_branch_is_a_new_file_when_reused(repo):
    repo.commit("Start", {"keep.py": generate_python_source("keep")})
    repo.branch("side")
    repo.commit("Add", {"a.py": generate_python_source("a")})
    repo.rename("a.py", "b.py")
    repo.switch("main")
    repo.merge("side")
    repo.commit("New", {"a.py": generate_python_source("other")})
    assert len(set(get_file_ids(repo).values())) == 3


def test_change_on_a_merged_branch_is_counted_once(repo):
    files = {"a.py": generate_python_source("a"), "b.py": generate_python_source("b")}
    creation_id = repo.commit("Start", files)
    repo.branch("side")
    edit_id = repo.edit("Edit", "b.py", "b_1 ", "b_one ")
    repo.switch("main")
    repo.edit("Edit", "a.py", "a_1 ", "a_one ")
    repo.merge("side")
    assert get_file_changes(repo)["b.py"] == [(creation_id, 8, 0), (edit_id, 1, 1)]


def test_backported_file_has_the_same_id_as_the_original(repo):
    repo.commit("Start", {"keep.py": generate_python_source("keep")})
    creation_id = repo.commit("Add", {"a.py": generate_python_source("a")})
    repo.branch("stable", "HEAD~")
    repo.advance_clock(1)
    repo.git("cherry-pick", creation_id)
    repo.tag("v1.0.1")
    repo.switch("main")
    assert get_file_ids(repo, "v1.0.1") == get_file_ids(repo)


def test_merge_that_keeps_two_renames_of_one_file_creates_two_files(repo):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    repo.branch("side")
    repo.rename("a.py", "b.py")
    repo.switch("main")
    repo.rename("a.py", "c.py")
    repo.git("merge", "side", check=False)
    repo.commit("Keep both")
    assert len(set(get_file_ids(repo).values())) == 2
    assert get_line_origins(repo) == {path: run_git_blame(repo, path) for path in ("b.py", "c.py")}


def test_file_renamed_into_the_selection_keeps_its_earlier_blame(repo):
    creation_id = repo.commit("Start", {"examples/a.txt": generate_python_source("a")})
    repo.rename("examples/a.txt", "src/a.py")
    assert get_line_origins(repo) == {"src/a.py": [creation_id] * 8}


def test_subtree_merge_keeps_the_line_origins(repo):
    repo.commit("Start", {"main.py": generate_python_source("main")})
    repo.git("switch", "-q", "--orphan", "library")
    creation_id = repo.commit("Library", {"lib.py": generate_python_source("lib")})
    repo.switch("main")
    repo.git("merge", "-s", "ours", "--no-commit", "--allow-unrelated-histories", "library")
    repo.commit("Import", {"core/lib.py": generate_python_source("lib")})
    assert get_line_origins(repo)["core/lib.py"] == [creation_id] * 8


def test_three_thousand_files_keep_their_ids_when_moved_and_edited_in_one_commit(repo):
    sources = {f"m{index}.py": generate_python_source(f"m{index}", 4) for index in range(3000)}
    repo.commit("Start", {f"old/{name}": source for name, source in sources.items()})
    old_file_ids = get_file_ids(repo)
    deletions = dict.fromkeys(old_file_ids)
    additions = {f"new/{name}": source + "moved = 1\n" for name, source in sources.items()}
    repo.commit("Move", deletions | additions)
    assert list(get_file_ids(repo).values()) == list(old_file_ids.values())
