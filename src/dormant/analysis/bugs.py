"""The `bugs` command: list the fixed bugs of trackers, exports and snapshots."""

from collections.abc import Sequence
from dataclasses import dataclass

from dormant.trackers.bug import Bug
from dormant.trackers.issue import BugRules
from dormant.trackers.sources import load_tracker_data


@dataclass(frozen=True, kw_only=True)
class BugsRequest:
    """The options of `bugs`. An empty list selects the default rule."""

    labels: Sequence[str] = ()  # The labels and issue types that mark an issue as a bug.
    resolutions: Sequence[str] = ()  # The resolutions that mark a bug as fixed.


def run_bugs(sources: Sequence[str], request: BugsRequest) -> list[Bug]:
    """Return the fixed bugs of all `sources`, merged and sorted by key."""
    return load_tracker_data(sources, BugRules(request.labels, request.resolutions)).bugs
