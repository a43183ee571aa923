"""Helpers that read blame and changes from a history, and the results of git to compare with."""

import re

from dormant.analysis.workspace import open_history
from dormant.history.blame import BlameTracker


def get_line_origins(repo, *, follow_carried_lines=False):
    """Return the id of the commit that wrote each line of each file at HEAD, by path."""
    with open_history(repo) as history:
        if follow_carried_lines:
            tracker = history.load_blame_tracker()
        else:
            tracker = BlameTracker(
                history.get_commits(), history.load_edited_revisions(), follow_carried_lines=False
            )
        head_tree = history.load_tree(history.get_head_release())
        return {
            revision.path: [tracker.get_origin_commit(entry).id for entry in blame]
            for revision, blame in tracker.iter_blame(head_tree)
        }


def run_git_blame(repo, path):
    """Return the commit id that `git blame` reports for each line of `path` at HEAD."""
    return re.findall(r"(?m)^[0-9a-f]+", repo.git("blame", "-ls", "--root", "HEAD", "--", path))


def get_file_changes(repo):
    """Return (commit id, added lines, deleted lines) for each non-merge change, by path at HEAD."""
    with open_history(repo) as history:
        return {
            head_revision.path: [
                (revision.commit.id, revision.edit.added_count, revision.edit.deleted_count)
                for revisions in history.load_edited_revisions()
                for revision in revisions
                if revision.file is head_revision.file
                and revision.edit
                and len(revision.commit.parents) < 2
            ]
            for head_revision in history.load_tree(history.get_head_release())
        }
