"""The `szz` command: find the origins of the bugs that the given commits fixed."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import cast

from dormant.analysis.workspace import RepositorySource, open_history
from dormant.common.dates import Timestamp, parse_dates, to_datetime
from dormant.common.errors import DormantError
from dormant.common.text import abbreviate_id
from dormant.config.options import RepositoryOptions, drop_none_values
from dormant.git.objects import ObjectStore
from dormant.history.notes import iter_graft_notes
from dormant.labels.szz.base import Origin, SzzResult
from dormant.labels.szz.commits import blame_commits

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class SzzRequest:
    """The options of `szz`."""

    commits: Sequence[str]  # Ids, tags, branches or other revisions.
    variant: str | None = None  # The setting `szz`, unless `options` has that key.
    reported_at: datetime | None = None  # When the bug was reported. A naive value is in UTC.
    options: RepositoryOptions = field(default_factory=RepositoryOptions)

    def __post_init__(self) -> None:
        if not self.commits:
            raise DormantError(
                "No commit was specified. Pass at least one fix, as in `dormant szz . HEAD`."
            )


@dataclass(frozen=True)
class OriginInfo:
    """A commit that introduced a bug. The field names of these results are the JSON keys."""

    commit: str  # The full commit id.
    date: datetime
    subject: str
    evidence: str  # Why SZZ selected the commit; see docs/szz.md.


@dataclass(frozen=True)
class FileOrigins:
    """The origins of the bug in one file of a fix."""

    path: str
    origins: list[str]  # Full commit ids.
    details: list[OriginInfo]  # One for each of `origins`.


@dataclass(frozen=True)
class FixOrigins:
    """The origins of one fix."""

    fix: str  # The full commit id.
    origins: list[str]  # The full commit ids of the origins of the fix as a whole.
    details: list[OriginInfo]  # One for each of `origins`.
    files: list[FileOrigins]  # Sorted by path.


def parse_report_date(date: datetime | str | None) -> datetime | None:
    """Return the option `reported_at` as a datetime, parsing it if it is a string."""
    return parse_dates([date], "the date of the report")[0] if isinstance(date, str) else date


def run_szz(repo: RepositorySource, request: SzzRequest) -> list[FixOrigins]:
    """Return the origins of each of `request.commits`, in order. Warn about each that has none."""
    # The settings validate the name of the variant.
    options = cast(RepositoryOptions, {"szz": request.variant, **drop_none_values(request.options)})
    with open_history(repo, options) as history:
        for note in iter_graft_notes(history.get_replaced_ids()):
            log.info("%s", note)
        fix_ids = _resolve_commits(history.objects, request.commits)
        results = blame_commits(history, fix_ids, _to_timestamp(request.reported_at))
    for fix_id, result in results.items():
        if result.origins:
            continue
        if result.origins_by_file_fix and history.settings.corrections:
            log.warning(
                "%s has no known origin: corrections reject every candidate.", abbreviate_id(fix_id)
            )
        else:
            log.warning(
                "%s has no origin: it changes no existing code in any selected file.",
                abbreviate_id(fix_id),
            )
    return [_describe_fix(fix_id, results[fix_id]) for fix_id in fix_ids]


def _resolve_commits(objects: ObjectStore, revisions: Sequence[str]) -> list[str]:
    """Return the full id of each of `revisions`, or raise an error for one that is unknown."""
    # Ids are resolved in one batch, because any other kind of revision costs a git process.
    ids = [revision for revision in revisions if re.fullmatch("[0-9a-f]{10,64}", revision)]
    full_ids = dict(zip(ids, objects.peel_to_commits(ids), strict=True))
    return [
        full_ids.get(revision) or objects.repository.resolve_commit(revision)
        for revision in revisions
    ]


def _to_timestamp(date: datetime | None) -> Timestamp | None:
    return int(date.replace(tzinfo=date.tzinfo or UTC).timestamp()) if date else None


def _describe_fix(fix_id: str, result: SzzResult) -> FixOrigins:
    # The commits of a merge can each change the same path.
    origins_by_path: dict[str, list[Origin]] = {}
    for file_fix, origins in result.origins_by_file_fix.items():
        accepted_origins = [origin for origin in origins if not origin.is_rejected]
        origins_by_path.setdefault(file_fix.revision.path, []).extend(accepted_origins)
    files = [
        FileOrigins(path, *_describe_origins(origins_by_path[path]))
        for path in sorted(origins_by_path)
    ]
    return FixOrigins(fix_id, *_describe_origins(result.origins), files)


def _describe_origins(origins: Iterable[Origin]) -> tuple[list[str], list[OriginInfo]]:
    """Return the distinct commit ids of `origins`, and the details of each."""
    details_by_id = {}
    for origin in origins:
        commit = origin.commit
        date = to_datetime(commit.date)
        details_by_id[commit.id] = OriginInfo(commit.id, date, commit.subject, origin.evidence)
    return list(details_by_id), list(details_by_id.values())
