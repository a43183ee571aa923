"""The records that this package returns. Importing them loads no parser and no HTTP client."""

from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class Bug:
    """A fixed bug. Dates are in UTC, and are None if the source does not have them.

    The field names are the keys of a snapshot file; see docs/trackers.md.
    """

    key: str  # A Jira key in upper case, such as "ZOOKEEPER-12", or an issue number such as "#12".
    reported_at: datetime | None = None
    resolved_at: datetime | None = None
    affected_versions: tuple[str, ...] = ()
    fix_versions: tuple[str, ...] = ()
    # The full or abbreviated ids of the commits of this repository that closed the bug. For a pull
    # request, that is the merge commit, the squashed commit, or the last commit of a rebase.
    commits: tuple[str, ...] = ()
    pull_requests: tuple[int, ...] = ()
    # Each pair is one of `commits` and the number of commits in its pull request. GitHub and GitLab
    # do not report whether they squashed or rebased. After a rebase, the fix consists of that many
    # commits, ending at the listed one.
    commit_counts: tuple[tuple[str, int], ...] = ()
    url: str | None = None


@dataclass(frozen=True)
class TrackerData:
    """The fixed bugs of one or more sources, and the time up to which the sources are complete."""

    bugs: list[Bug] = field(default_factory=list)
    # The latest date of any issue in Unix seconds, or infinity if a source is a live tracker.
    latest_timestamp: float = 0
