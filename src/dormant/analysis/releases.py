"""The `releases` command: list the releases that are found in a repository."""

import logging
from dataclasses import dataclass, field
from datetime import datetime

from dormant.analysis.workspace import RepositorySource, open_history
from dormant.common.dates import to_datetime
from dormant.common.errors import DormantError
from dormant.config.options import RepositoryOptions
from dormant.history.history import History
from dormant.history.notes import list_history_notes

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ReleasesRequest:
    """The options of `releases`. The settings in `options` determine which tags are releases."""

    options: RepositoryOptions = field(default_factory=RepositoryOptions)


@dataclass(frozen=True)
class ReleaseInfo:
    """One release, as it is reported to the user."""

    name: str
    commit: str  # The full commit id.
    date: datetime  # The date of the commit, in UTC.
    tags: tuple[str, ...]  # All release tags of the commit. It is empty for a snapshot.


def run_releases(repo: RepositorySource, request: ReleasesRequest) -> list[ReleaseInfo]:
    """Return the releases of `repo`, oldest first."""
    with open_history(repo, request.options) as history:
        require_releases(history)
        return [
            ReleaseInfo(release.name, release.commit.id, to_datetime(release.date), release.tags)
            for release in history.get_releases()
        ]


def require_releases(history: History) -> None:
    """Raise `DormantError` if `history` has no release, and otherwise log the notes about it."""
    if not history.get_releases():
        raise DormantError(
            "No tag is named like a version, and the settings allow only tags as releases. Select"
            ' the release tags with `tags=`, or set releases = "auto" in dormant.toml to use'
            " snapshots.",
            code="too-little-data",
        )
    for note in list_history_notes(history):
        log.info("%s", note)
