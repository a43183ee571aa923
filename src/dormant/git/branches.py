"""List the local and remote-tracking branches of a repository."""

from typing import TYPE_CHECKING, NamedTuple

from dormant.common.dates import Timestamp
from dormant.git.process import decode_output

if TYPE_CHECKING:
    from dormant.git.repository import Repository

_PRIMARY_REMOTES = ("origin", "upstream")


class Branch(NamedTuple):
    """A branch and the commit at its tip."""

    name: str  # The name without the remote.
    remote: str | None  # None for a local branch.
    commit_id: str
    date: Timestamp  # The committer date of the tip.

    @property
    def qualified_name(self) -> str:
        """Return the name with the remote as its prefix, as in `origin/main`."""
        return f"{self.remote}/{self.name}" if self.remote else self.name


def list_remotes(repository: "Repository") -> list[str]:
    """Return the names of the configured remotes."""
    return decode_output(repository.run_git("remote")).split()


def list_branches(repository: "Repository") -> list[Branch]:
    """Return the local and the remote-tracking branches, sorted by ref name."""
    # A remote's name can contain a slash, so the longest name that matches is the right one.
    remotes = sorted(list_remotes(repository), key=len, reverse=True)
    format_option = "--format=%(refname) %(objectname) %(committerdate:unix)"
    output = repository.run_git("for-each-ref", format_option, "refs/heads", "refs/remotes")
    branches = []
    for line in filter(None, decode_output(output).split("\n")):
        ref, commit_id, date = line.split(" ")
        _, namespace, name = ref.split("/", 2)
        remote = None
        if namespace == "remotes":
            remote = next(
                (candidate for candidate in remotes if name.startswith(f"{candidate}/")),
                name.split("/")[0],
            )
            name = name[len(remote) + 1 :]
        if name not in ("HEAD", ""):
            branches.append(Branch(name, remote, commit_id, int(date or 0)))
    return branches


def list_project_remotes(repository: "Repository", remotes: set[str]) -> list[str]:
    """Return those of `remotes` that belong to the project and not to a contributor's fork.

    These are `origin` and `upstream`. If neither exists, they are the remotes that local branches
    track, or else all of `remotes`. The first one is the primary remote.
    """
    if primary_remotes := [remote for remote in _PRIMARY_REMOTES if remote in remotes]:
        return primary_remotes
    tracked_remotes = repository.read_config_values(r"^branch\..*\.remote$")
    return sorted(remotes.intersection(tracked_remotes) or remotes)
