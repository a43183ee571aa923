"""The cached first parents of a commit."""

from dormant.analysis.workspace import open_history
from dormant.history import first_parents


def test_cached_batches_continue_the_first_parents_of_any_tip(repo, monkeypatch):
    monkeypatch.setattr(first_parents, "COMMITS_PER_BATCH", 3)
    monkeypatch.setattr(first_parents, "MAX_NEW_COMMITS", 2)
    for index in range(10):
        repo.commit(f"Set {index}", {"a.py": f"a = {index}\n"})
    with open_history(repo) as history:
        commits = history.objects.read_first_parents(history.head_id, 100)
        assert len(commits) == 10
        for tip_index in 6, 6, 5, 0, 8, 1:
            tip_id = commits[tip_index].id
            actual = first_parents.iter_first_parents(history.objects, history.cache, tip_id)
            assert list(actual) == commits[tip_index:]
