"""Resolve a revision range such as `main..topic`, and read the changes that it contains."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from dormant.common.errors import DormantError
from dormant.common.urls import is_git_url
from dormant.git.objects import ObjectStore, PathChange
from dormant.git.process import GitError, encode_path
from dormant.git.repository import Repository
from dormant.git.shallow_ranges import create_shallow_error, find_unverified_commits
from dormant.git.uncommitted import is_tracked

_PLACEHOLDER_IDENTITIES = "author - <> 0 +0000\ncommitter - <> 0 +0000\n"


def resolve_range(repository: Repository, revision_range: str) -> tuple[str, str]:
    """Return the commit ids of the merge base and the head of `revision_range`.

    The range has the form `BASE..HEAD`, `BASE...HEAD`, `BASE` or `COMMIT^!`. An omitted end is
    HEAD. It is an error if a shallow clone could have another merge base than a complete one.
    """
    if revision_range.endswith("^!"):
        commit = revision_range.removesuffix("^!")
        revision_range = f"{commit}^..{commit}"
    names = re.split(r"\.\.\.?", revision_range, maxsplit=1)
    base = names[0] or "HEAD"
    head = names[1] if len(names) > 1 and names[1] else "HEAD"
    try:
        if not revision_range.strip(". "):  # This happens if a script's variables are unset.
            raise DormantError(
                f"The range '{revision_range}' names no commits. Pass a range such as main..HEAD.",
                about=revision_range,
            )
        base_id, head_id = repository.resolve_commit(base), repository.resolve_commit(head)
    except DormantError:
        if revision_range and (is_git_url(revision_range) or Path(revision_range).exists()):
            raise DormantError(
                f"'{revision_range}' is not a range such as main..HEAD. Select a repository with"
                " `repo=`, and files with `include=`.",
                about=revision_range,
            ) from None
        raise
    try:
        merge_base_id = repository.run_git("merge-base", base_id, head_id).decode().strip()
    except GitError:
        merge_base_id = None
    # If the head contains the base, no missing commit can change the merge base.
    if merge_base_id != base_id and find_unverified_commits(repository, base_id, head_id):
        raise create_shallow_error(repository, f"determine the merge base of {base} and {head}")
    if not merge_base_id:
        raise DormantError(
            f"{base} and {head} share no history, so they have no merge base. Pass the branch that"
            f" {head} was created from as the base.",
            code="bad-revision",
        )
    return merge_base_id, head_id


def is_file_edited(repository: Repository, base_id: str, head_id: str | None, path: str) -> bool:
    """Return whether the file at `path` differs between the commits `base_id` and `head_id`.

    If `head_id` is None, the base is compared with the work tree, ignoring line endings. A file
    that git does not track is not part of any change, and so is not edited.
    """
    if head_id:
        pathspec = f":(top,literal){path}"
        return bool(repository.run_git("diff-tree", "-r", base_id, head_id, "--", pathspec))
    assert repository.work_tree
    file_path = repository.work_tree / path
    try:
        base_content = repository.run_git("cat-file", "blob", f"{base_id}:{path}")
    except GitError:
        return file_path.exists() and is_tracked(repository, path)
    if file_path.is_symlink():
        return os.fsencode(file_path.readlink()) != base_content
    if not file_path.is_file():
        return True
    return file_path.read_bytes().splitlines() != base_content.splitlines()


def read_changes_between(objects: ObjectStore, base_id: str, head_id: str) -> list[PathChange]:
    """Return the files that differ between the commits `base_id` and `head_id`."""
    # `git diff-tree --stdin` treats a second id on a line as the parent of the first.
    return objects.read_path_changes([f"{head_id} {base_id}"])[0]


def write_temporary_commit(objects: ObjectStore, changes: Sequence[PathChange]) -> str:
    """Write a commit that makes exactly `changes`, and return its id.

    git can then detect the renames among changes that belong to no real commit.
    """
    old_blobs = {change.path: change.old_blob for change in changes}
    new_blobs = {change.path: change.new_blob for change in changes}
    parent_header = ""
    for blobs_by_path in old_blobs, new_blobs:
        tree_id = _write_tree(
            objects, {encode_path(path): blob for path, blob in blobs_by_path.items() if blob}
        )
        content = f"tree {tree_id}\n{parent_header}{_PLACEHOLDER_IDENTITIES}\n"
        commit_id = objects.write_object("commit", content.encode())
        parent_header = f"parent {commit_id}\n"
    return commit_id


def _write_tree(objects: ObjectStore, blobs_by_path: Mapping[bytes, str]) -> str:
    """Write a tree, with its subtrees, that contains `blobs_by_path`, and return its id."""
    entries_by_sort_key: dict[bytes, bytes] = {}
    blobs_by_directory: dict[bytes, dict[bytes, str]] = {}
    for path, blob in blobs_by_path.items():
        name, _, relative_path = path.partition(b"/")
        if relative_path:
            blobs_by_directory.setdefault(name, {})[relative_path] = blob
        else:
            entries_by_sort_key[name] = b"100644 %b\0%b" % (name, bytes.fromhex(blob))
    for name, directory_blobs in blobs_by_directory.items():
        subtree_id = _write_tree(objects, directory_blobs)
        # git sorts a directory as if its name ended with a slash.
        entries_by_sort_key[name + b"/"] = b"40000 %b\0%b" % (name, bytes.fromhex(subtree_id))
    content = b"".join(entry for _, entry in sorted(entries_by_sort_key.items()))
    return objects.write_object("tree", content)
