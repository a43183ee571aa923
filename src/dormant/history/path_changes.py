"""Read the paths that each commit changed and renamed, through the persistent cache."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from dormant.git.objects import ObjectStore, PathChange
from dormant.history.cache import Cache
from dormant.history.graph import Commit

MAX_FILE_BYTES = 5_000_000  # The content of a larger file is never read.


class _RenameJob(NamedTuple):
    commit_id: str
    blobs: list[str]  # The blobs of the files that the commit deletes or adds.


class _CommitRenames(NamedTuple):
    old_paths_by_new_path: dict[str, str]
    missing_blobs: list[str]


def read_path_changes(
    objects: ObjectStore, cache: Cache, commits: Sequence[Commit], paths: Collection[str] = ()
) -> list[list[PathChange]]:
    """Return the files that each of `commits` changed relative to its first parent.

    With `paths`, the result is limited to those paths, and the cache is not used.
    """
    commit_ids = [commit.id for commit in commits]
    if paths:
        return objects.read_path_changes(commit_ids, paths)
    changes_by_id = cache.get_or_compute_many(
        "changes",
        list[PathChange],
        {commit.id: commit.id for commit in commits if not commit.is_boundary},
        objects.read_path_changes,
        "Reading commits",
    )
    changes_by_id |= _read_boundary_changes(
        objects, [commit for commit in commits if commit.is_boundary]
    )
    return [changes_by_id[commit_id] for commit_id in commit_ids]


def read_renames(
    objects: ObjectStore, cache: Cache, changes_by_id: Mapping[str, list[PathChange]]
) -> dict[str, dict[str, str]]:
    """Return, by commit id, a mapping from the new path of each renamed file to its old path.

    `changes_by_id` must not contain merges. A commit that does not both delete and add a file
    cannot rename one, and is omitted.
    """
    jobs = {}
    for commit_id, changes in changes_by_id.items():
        deleted_blobs = [old_blob for _, old_blob, new_blob in changes if old_blob and not new_blob]
        if not deleted_blobs:
            continue
        added_blobs = [new_blob for _, old_blob, new_blob in changes if new_blob and not old_blob]
        if added_blobs:
            jobs[commit_id] = _RenameJob(commit_id, deleted_blobs + added_blobs)
    renames_by_id = cache.get_or_compute_many(
        "renames",
        _CommitRenames,
        jobs,
        partial(_detect_renames, objects),
        "Following renames",
        get_weight=lambda job: len(job.blobs),
        list_blobs=lambda job: job.blobs,
        list_missing_blobs=lambda _, renames: renames.missing_blobs,
    )
    return {
        commit_id: renames.old_paths_by_new_path for commit_id, renames in renames_by_id.items()
    }


def _read_boundary_changes(
    objects: ObjectStore, commits: Sequence[Commit]
) -> dict[str, list[PathChange]]:
    """Return the changes of boundary `commits` by id, relative to their parents in the graph.

    Those are not their parents in git, so the result must not be cached under a commit id.
    """
    changes_by_id = {}
    if grafted_commits := [commit for commit in commits if commit.parents]:
        # `git diff-tree --stdin` treats a second id on a line as the parent of the first.
        id_pairs = [f"{commit.id} {commit.parents[0].id}" for commit in grafted_commits]
        for commit, changes in zip(
            grafted_commits, objects.read_path_changes(id_pairs), strict=True
        ):
            changes_by_id[commit.id] = changes
    for root in (commit for commit in commits if not commit.parents):
        changes_by_id[root.id] = [
            PathChange(entry.path, None, entry.id)
            for entry in objects.list_tree_entries(root.id)
            if entry.mode.startswith("100")
        ]
    return changes_by_id


def _detect_renames(objects: ObjectStore, jobs: list[_RenameJob]) -> list[_CommitRenames]:
    """Return the renames of each job. A missing or oversized blob is matched only by its id."""
    blobs = {blob for job in jobs for blob in job.blobs}
    sizes = objects.read_sizes(blobs)
    unreadable_blobs = [blob for blob in blobs if blob not in sizes or sizes[blob] > MAX_FILE_BYTES]
    renames_by_job = objects.detect_renames([job.commit_id for job in jobs], unreadable_blobs)
    return [
        _CommitRenames(renames, [blob for blob in job.blobs if blob not in sizes])
        for renames, job in zip(renames_by_job, jobs, strict=True)
    ]
