"""Reconstruct past commits as the changes that `review` would have received at the time."""

from collections.abc import Iterator, Sequence

from dormant.analysis.review.change import Change, read_change
from dormant.analysis.review.classification import classify_changes
from dormant.git.revision_ranges import read_changes_between
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.labels.fixes.search import Fix
from dormant.metrics.changes.ancestors import AncestorHistory, iter_ancestor_histories


def replay_commits(
    history: History, fixes: Sequence[Fix], commits: Sequence[Commit]
) -> Iterator[tuple[Commit, Change, AncestorHistory]]:
    """Yield each of `commits` that changes code, with its change and the history before it.

    The change is relative to the commit's first parent, so a merge stands for its whole branch.
    """
    bases = [commit.parents[0] for commit in commits]
    ancestors_by_base = {
        ancestors.base: ancestors for ancestors in iter_ancestor_histories(history, fixes, bases)
    }
    base_trees = history.load_revisions().build_trees(bases)
    path_changes_by_commit = history.load_path_changes(commits)
    for commit, base, base_tree, path_changes in zip(
        commits, bases, base_trees, path_changes_by_commit, strict=True
    ):
        if len(commit.parents) > 1:
            path_changes = read_changes_between(history.objects, base.id, commit.id)
        classified_changes = classify_changes(history, path_changes)
        change = read_change(history, base, base_tree, commit.id, classified_changes)
        if change.code_changes:
            yield commit, change, ancestors_by_base[base]
