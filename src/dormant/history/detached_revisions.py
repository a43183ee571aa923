"""Build the revisions of a few commits from their changed paths, without any file's history."""

from collections.abc import Iterable

from dormant.history.base import BaseHistory
from dormant.history.graph import Commit
from dormant.history.revisions import FileRevision, TrackedFile


def build_detached_revisions(
    history: BaseHistory, commits: Iterable[Commit]
) -> dict[Commit, list[FileRevision]]:
    """Return the revisions whose old or new path is selected, for each non-merge of `commits`.

    The result is in landing order. The parent of a revision is the revision that an earlier one of
    `commits` created, or else a placeholder that has only a path and a blob.
    """
    non_merge_commits = [commit for commit in commits if len(commit.parents) < 2]
    non_merge_commits.sort(key=lambda commit: commit.index)
    changes_by_commit = history.load_path_changes(non_merge_commits)
    renames = history.load_renames(non_merge_commits)
    latest_revisions: dict[str, FileRevision] = {}  # By path.

    def get_parent(path: str, blob: str, commit: Commit) -> FileRevision:
        if (revision := latest_revisions.get(path)) and revision.blob == blob:
            return revision
        return FileRevision(TrackedFile(-1, [path], [], []), path, blob, (), None, commit, -1)

    revisions_by_commit: dict[Commit, list[FileRevision]] = {}
    for commit, changes in zip(non_merge_commits, changes_by_commit, strict=True):
        parents_by_path = {
            path: get_parent(path, old_blob, commit) for path, old_blob, _ in changes if old_blob
        }
        parents_by_path |= {
            new_path: parents_by_path.pop(old_path)
            for new_path, old_path in renames.get(commit.id, {}).items()
            if old_path in parents_by_path
        }
        revisions = revisions_by_commit[commit] = []
        for path, _, blob in changes:
            parent = parents_by_path.get(path)
            is_selected = blob and not history.get_exclusion_reason(path)
            if is_selected or (parent and not history.get_exclusion_reason(parent.path)):
                file = parent.file if parent else TrackedFile(-1, [path], [], [])
                parents = (parent,) if parent else ()
                revisions.append(FileRevision(file, path, blob, parents, None, commit, -1))
        latest_revisions |= {revision.path: revision for revision in revisions}
    return revisions_by_commit
