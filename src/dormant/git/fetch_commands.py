"""Build the `git fetch` commands that add the history which a shallow clone lacks.

Each function returns a command for a POSIX shell, to be run in the clone.
"""

import re
import shlex
from typing import TYPE_CHECKING

from dormant.git.branches import list_project_remotes, list_remotes

if TYPE_CHECKING:
    from dormant.git.repository import Repository

_REMOTE_PLACEHOLDER = "URL"  # for a clone that has no remote
# A name, followed by steps to an ancestor such as ~3 or ^2.
_REVISION_PATTERN = re.compile(r"(?P<name>[^\s~^:]+)(?P<steps>(?:[~^]\d{0,9})*)")
# Only the remote knows whether a name is a tag. A branch such as release-1.4 has no patch version.
_TAG_PATTERN = re.compile(r"v\d+(?:\.\d+)+(?:-.+)?|.*\d\.\d+\.\d.*")


def format_unshallow_command(repository: "Repository") -> str:
    """Return the command that fetches the complete history of every commit of the clone.

    `--shallow-since` would fetch less, but after it git 2.39 can fail to unshallow the clone.
    """
    return _format_command("--unshallow", _get_remote(repository))


def format_revision_command(repository: "Repository", rev: str) -> str | None:
    """Return the command that fetches the missing revision `rev`, or None if it is malformed."""
    if not (match := _REVISION_PATTERN.fullmatch(rev)) or rev.startswith(("-", "+")):
        return None
    name, steps = match["name"], match["steps"]
    if not (commit_id := repository.find_commit_id(name)):
        return _format_command("--unshallow", *_list_ref_arguments(repository, name))
    generation_count = sum(
        int(count) if operator == "~" and count else 1
        for operator, count in re.findall(r"([~^])(\d*)", steps)
    )
    fetched_id = _find_fetched_ancestor(repository, commit_id)
    return _format_command(f"--deepen={generation_count}", _get_remote(repository), fetched_id)


def _format_command(*arguments: str) -> str:
    return shlex.join(["git", "fetch", *arguments])


def _get_remote(repository: "Repository") -> str:
    """Return the name of the remote from which the clone was most likely made."""
    remotes = list_project_remotes(repository, set(list_remotes(repository)))
    return remotes[0] if remotes else _REMOTE_PLACEHOLDER


def _list_ref_arguments(repository: "Repository", name: str) -> list[str]:
    """Return the remote and the refspec with which `name` becomes a revision of the clone."""
    for remote in list_remotes(repository):
        if (branch := re.sub(rf"^(refs/)?(remotes/)?{re.escape(remote)}/", "", name)) != name:
            return [remote, f"{branch}:refs/remotes/{remote}/{branch}"]
    remote = _get_remote(repository)
    if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", name):
        return [remote, name]
    if re.fullmatch("[0-9a-f]{7,}", name):  # git cannot fetch an abbreviated id.
        return [remote]
    if _TAG_PATTERN.fullmatch(name) and not name.startswith("refs/"):
        return [remote, "tag", name]
    return [remote, f"{name}:{name}"]


def _find_fetched_ancestor(repository: "Repository", head_id: str) -> str:
    """Return the newest commit on the main line of `head_id` that the remote is known to have."""
    command = "rev-list", "--first-parent", "--parents", head_id, "--not", "--remotes", "--"
    unpushed_lines = repository.run_git(*command).decode().splitlines()
    if not unpushed_lines:
        return head_id
    # The first parent is on a remote-tracking branch. Without one, the commit is the boundary.
    oldest_id, *parent_ids = unpushed_lines[-1].split()
    return parent_ids[0] if parent_ids else oldest_id
