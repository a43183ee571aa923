"""Describe the fixed bugs of a file. The field names are the JSON keys."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from math import inf
from typing import TYPE_CHECKING

from dormant.common.dates import SECONDS_PER_DAY, to_datetime
from dormant.common.text import abbreviate_id
from dormant.history.graph import Commit
from dormant.history.history import History

if TYPE_CHECKING:
    from dormant.labels.defects import Defect
    from dormant.labels.fixes.search import Fix


@dataclass(frozen=True)
class CommitInfo:
    """The id, date and subject of a commit."""

    commit: str
    date: datetime
    subject: str

    def __str__(self) -> str:
        return f"{abbreviate_id(self.commit)} {self.date:%Y-%m-%d} {self.subject}"


@dataclass(frozen=True)
class PastBug:
    """A fixed bug of one file, with the commits that introduced it."""

    fix: CommitInfo
    evidence: str  # Why the commit was classified as a fix.
    issues: tuple[str, ...]  # The keys of the tracker's issues that the fix is linked to.
    origins: tuple[CommitInfo, ...]
    origin_evidence: str  # How the origins were determined.
    introduced_at: datetime  # When the first origin landed, or the first affected release's date.
    known_at: datetime  # When the fix had landed and was known to be a fix.
    slept_days: float  # The dormancy: the days from `introduced_at` to `known_at`.
    confidence: float  # The probability that the commit is a fix.
    affected: tuple[str, ...]  # The releases that the tracker lists as affected.
    id: str  # The defect's id in the ledger.
    tests: tuple[str, ...] = ()  # The current paths of the test files that the fix changed.
    # Whether SZZ chose the boundary of a shallow clone, whose date `introduced_at` then is. With
    # the complete history it may choose an earlier commit, or a later one.
    predates_history: bool = False

    @property
    def start(self) -> str:
        """Return a phrase that explains `introduced_at`, which need not be an origin's date."""
        if self.affected:
            return f"with {self.affected[0]}, its first affected release"
        return "when its first origin landed"

    @property
    def all_evidence(self) -> str:
        """Return the evidence for the fix, with any uncertainty, and that for the origins."""
        confidence = f" ({self.confidence:.0%} confidence)" if self.confidence < 1 else ""
        return f"{self.evidence}{confidence}; {self.origin_evidence}"


def list_past_bugs(history: History, defects: Iterable["Defect"]) -> list[PastBug]:
    """Return the bugs in one file's `defects`, newest first and without their `tests`.

    A bug with several equivalent fixes, as after a backport, is listed once. It cites the first
    fix that the head commit contains, if there is one.
    """
    is_merged = partial(history.get_ancestry_index().is_merged, date=inf)
    fixes_by_first_defect: dict[Defect, Fix] = {}
    for defect in defects:
        first_defect = defect.first_defect or defect
        cited_fix = fixes_by_first_defect.setdefault(first_defect, defect.fix)
        if is_merged(defect.fix.commit) and not is_merged(cited_fix.commit):
            fixes_by_first_defect[first_defect] = defect.fix
    return [_describe_bug(defect, fix) for defect, fix in reversed(fixes_by_first_defect.items())]


def describe_commit(commit: Commit) -> CommitInfo:
    """Return the fields of `commit` that results show. They do not include the author."""
    return CommitInfo(commit.id, to_datetime(commit.date), commit.subject)


def _describe_bug(defect: "Defect", fix: "Fix") -> PastBug:
    """Return the bug of `defect`. A boundary commit is no origin, and only gives a date."""
    introduced_at, origin_evidence = defect.introduced_at, defect.evidence
    origins = [commit for commit in defect.origins if not commit.is_boundary]
    boundary_dates = [commit.date for commit in defect.origins if commit.is_boundary]
    predates_history = bool(boundary_dates) and not defect.affected_releases
    if predates_history:
        introduced_at = min(introduced_at, *boundary_dates)
        if not origins:
            origin_evidence = "origin unknown: the shallow clone lacks the commits"
    dormancy_seconds = max(defect.known_at - introduced_at, 0)
    return PastBug(
        fix=describe_commit(fix.commit),
        evidence=fix.evidence,
        issues=fix.issues,
        origins=tuple(map(describe_commit, origins)),
        origin_evidence=origin_evidence,
        introduced_at=to_datetime(introduced_at),
        known_at=to_datetime(defect.known_at),
        slept_days=round(dormancy_seconds / SECONDS_PER_DAY, 2),
        confidence=fix.confidence,
        affected=tuple(release.name for release in defect.affected_releases),
        id=defect.id,
        predates_history=predates_history,
    )
