"""The public functions of the `bugs` command."""

from collections.abc import Iterable

from dormant.analysis.bugs import BugsRequest, run_bugs
from dormant.common.files import StrPath, write_text
from dormant.config.options import StringOrStrings, to_string_list
from dormant.trackers.bug import Bug
from dormant.trackers.exports import SNAPSHOT_FORMAT


def bugs(
    *sources: StrPath, labels: StringOrStrings = (), resolutions: StringOrStrings = ()
) -> list[Bug]:
    """Return the fixed bugs of trackers, export files and snapshots, merged and sorted by key.

    `labels` replaces the default labels that mark an issue as a bug, and `resolutions` replaces
    the default resolutions that mark a bug as fixed. See docs/trackers.md.
    """
    request = BugsRequest(labels=to_string_list(labels), resolutions=to_string_list(resolutions))
    return run_bugs(to_string_list(sources), request)


def save_bugs(bugs: Iterable[Bug], path: StrPath) -> None:
    """Write `bugs` to `path` as a snapshot, which can be passed wherever a tracker is accepted."""
    write_text(path, SNAPSHOT_FORMAT.serialize_records(bugs))
