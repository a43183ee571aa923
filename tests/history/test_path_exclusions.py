"""The cached exclusion reasons of paths."""

import dormant
from dormant.history import path_exclusions
from dormant.languages.selection.file_selection import FileSelection
from tests.repos import generate_python_source


def test_only_new_paths_are_checked_until_the_selection_changes(repo, monkeypatch):
    def list_scanned_paths():
        checked_paths.clear()
        return {file.path for file in dormant.scan(repo).files}

    def record_path(selection, path):
        checked_paths.add(path)
        return get_path_exclusion(selection, path)

    checked_paths, get_path_exclusion = set(), FileSelection.get_path_exclusion
    monkeypatch.setattr(FileSelection, "get_path_exclusion", record_path)
    monkeypatch.setattr(path_exclusions, "_MIN_NEW_PATHS_TO_STORE", 1)
    repo.commit("Start", {"a.py": generate_python_source("a"), "tests/test_a.py": "assert a\n"})
    assert list_scanned_paths() == {"a.py"}
    repo.commit("Add b", {"b.py": generate_python_source("b")})
    assert list_scanned_paths() == {"a.py", "b.py"}
    assert checked_paths == {"b.py"}
    repo.commit("Mark a", {".gitattributes": "a.py linguist-generated\n"})
    assert list_scanned_paths() == {"b.py"}
