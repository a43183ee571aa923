"""Check that a range of commits is the same in a shallow clone as in the complete history.

git treats a shallow commit as a root. `BASE..HEAD` therefore lacks the commits behind a shallow
commit in the range. It can also have a commit that the base contains, if every path from the base
to that commit leads through a shallow commit. git reports neither case.
"""

from dormant.common.errors import DormantError
from dormant.git.fetch_commands import format_unshallow_command
from dormant.git.repository import Repository


def find_unverified_commits(repository: Repository, base_id: str, head_id: str) -> set[str]:
    """Return the commits of `base_id..head_id` that are shallow, or that the base may contain.

    If there are none, the range and the merge base are those of the complete history. A commit is
    certainly not an ancestor of the base if it descends from each shallow commit that the base
    descends from. Dates are not used, because they can be wrong.
    """
    if not (shallow_ids := repository.read_shallow_ids()):
        return set()
    bits_by_id = {commit_id: 1 << index for index, commit_id in enumerate(shallow_ids)}
    shallow_masks: dict[str, int] = {}  # For each commit, the shallow commits that it can reach.
    options = "--parents", "--topo-order", "--reverse"
    for line in repository.run_git("rev-list", *options, base_id, head_id, "--").splitlines():
        commit_id, *parent_ids = line.decode().split()
        shallow_masks[commit_id] = bits_by_id.get(commit_id, 0)
        for parent_id in parent_ids:
            shallow_masks[commit_id] |= shallow_masks[parent_id]
    range_ids = repository.run_git("rev-list", head_id, f"^{base_id}", "--").decode().split()
    return {
        commit_id
        for commit_id in range_ids
        if commit_id in shallow_ids or shallow_masks[base_id] & ~shallow_masks[commit_id]
    }


def require_complete_range(repository: Repository, base_id: str, head_id: str) -> None:
    """Raise `DormantError` unless the clone shows exactly which commits are in the range."""
    if find_unverified_commits(repository, base_id, head_id):
        raise create_shallow_error(repository, "determine the commits of the range")


def create_shallow_error(repository: Repository, purpose: str) -> DormantError:
    """Return the error for a clone with too little history to do `purpose`, a verb phrase."""
    return DormantError(
        f"{repository.name} is a shallow clone with too little history to {purpose}."
        f" Run `{format_unshallow_command(repository)}`.",
        code="incomplete-clone",
        about=repository.path,
    )
