"""The shared index of a history's changes and fixes."""

import pytest

from dormant.analysis.workspace import open_history
from dormant.labels.ledger import build_ledger
from dormant.metrics.changes.ancestors import iter_ancestor_histories
from dormant.metrics.event_index import get_event_index
from tests.repos import generate_python_source


@pytest.fixture
def history(repo):
    """Yield a history in which a fix of v1.0 is released as v1.0.1 and never merged into v1.1."""
    repo.commit("Start", {"a.py": generate_python_source("a")})
    repo.tag("v1.0")
    repo.branch("maintenance")
    repo.edit("Fix a crash", "a.py", "a_1 =", "c_1 =")
    repo.tag("v1.0.1")
    repo.switch("main")
    repo.commit("Add a module", {"b.py": generate_python_source("b")})
    repo.tag("v1.1")
    with open_history(repo, {"releases": "tags"}) as history:
        yield history


def test_metrics_share_one_index_until_fixes_change(history):
    fixes = build_ledger(history).fixes
    event_index = get_event_index(history, fixes)
    [ancestors] = iter_ancestor_histories(history, fixes, [history.get_head_commit()])
    assert ancestors.event_index is event_index
    assert get_event_index(history, []) is not event_index


def test_fix_on_other_branch_is_known_at_later_release_but_not_contained_in_it(history):
    ledger = build_ledger(history)
    [fix] = ledger.fixes
    [file_fix] = fix.file_fixes
    event_index = get_event_index(history, ledger.fixes)
    releases = history.get_releases()
    assert [release.name for release in releases] == ["v1.0", "v1.0.1", "v1.1"]

    is_known = [
        event_index.find_fixes_known_at_release(ledger, release).is_fix_commit[fix.commit.index]
        for release in releases
    ]
    assert is_known == [False, True, True]
    is_contained = [
        event_index.is_fix_in_release(file_fix.revision, release) for release in releases
    ]
    assert is_contained == [False, True, False]
    bases = [release.commit for release in releases]
    ancestor_fixes = [
        ancestors.list_fixes(file_fix.revision.file)
        for ancestors in iter_ancestor_histories(history, ledger.fixes, bases)
    ]
    assert ancestor_fixes == [[], [fix], []]


def test_mining_process_metrics_does_not_import_numpy(demo, cli, tmp_path):
    arguments = ("mine", demo, "--metrics", "process", "-o", tmp_path / "table.csv")
    cli(*arguments)
    result = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "dormant.metrics.event_index" in result.stderr
    assert " numpy." not in result.stderr
