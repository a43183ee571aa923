"""The `fixes` command: list the commits that fixed a bug, or the rejected candidates."""

import logging
from dataclasses import dataclass, field
from datetime import datetime

from dormant.analysis.workspace import RepositorySource, open_history
from dormant.common.dates import to_datetime
from dormant.config.options import RepositoryOptions
from dormant.history.graph import get_chronological_key
from dormant.history.history import History
from dormant.history.notes import list_commit_notes
from dormant.labels.fixes.search import FixSearchResult, search_fixes
from dormant.labels.statistics import compute_label_statistics

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class FixesRequest:
    """The options of `fixes`."""

    options: RepositoryOptions = field(default_factory=RepositoryOptions)


@dataclass(frozen=True)
class FixInfo:
    """A commit that fixed a bug. The field names are the JSON keys."""

    commit: str  # The full commit id.
    issues: tuple[str, ...]  # The keys of the tracker's bugs that are linked to the commit.
    evidence: str  # Why the commit counts as a fix; see docs/labels.md.
    known_at: datetime  # When the commit had landed and its evidence existed.
    subject: str
    files: tuple[str, ...]  # The paths that are labelled as having contained the bug.
    confidence: float  # The model's probability, or 1 for a declaration, link or setting.


@dataclass(frozen=True)
class Rejection:
    """A commit that resembles a fix but is not counted as one. The field names are JSON keys."""

    commit: str  # The full commit id.
    reason: str
    subject: str


def run_fixes(repo: RepositorySource, request: FixesRequest) -> list[FixInfo]:
    """Return the fixes of `repo`, oldest first, and log the statistics of the search."""
    with open_history(repo, request.options) as history:
        return [
            FixInfo(
                commit=fix.commit.id,
                issues=fix.issues,
                evidence=fix.evidence,
                known_at=to_datetime(fix.known_at),
                subject=fix.commit.subject,
                files=tuple(file_fix.revision.path for file_fix in fix.file_fixes),
                confidence=fix.confidence,
            )
            for fix in _search_and_log(history).fixes
        ]


def run_rejected_fixes(repo: RepositorySource, request: FixesRequest) -> list[Rejection]:
    """Return the rejected commits of `repo`, oldest first, and log the statistics of the search."""
    with open_history(repo, request.options) as history:
        reasons = _search_and_log(history).rejection_reasons
        return [
            Rejection(commit.id, reasons[commit], commit.subject)
            for commit in sorted(reasons, key=get_chronological_key)
        ]


def _search_and_log(history: History) -> FixSearchResult:
    search = search_fixes(history)
    statistics = compute_label_statistics(history, search)
    for note in (*list_commit_notes(history), *statistics.format_notes()):
        log.info("%s", note)
    if not search.fixes and not search.bugs:
        log.warning("%s", _explain_empty_result(history))
    return search


def _explain_empty_result(history: History) -> str:
    """Return the probable cause of a search that found no fix, with its remedy."""
    if not any(history.load_edited_revisions()):
        return (
            "No file in this history is selected, so no commit counts as a fix."
            " Check `include=`, `exclude=` and `preset=`."
        )
    if history.settings.bugs:
        return (
            "The tracker has no bug that was fixed by this revision."
            " Omit `bugs=` to detect fixes from commit messages."
        )
    return (
        "No commit both describes a bug fix in its message and changes code. Pass a tracker with"
        " `bugs=`, or add your team's wording to fix_patterns in dormant.toml."
    )
