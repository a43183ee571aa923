"""Search a history for the commits that fixed a bug, and the date on which each became known."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import inf

from msgspec import Struct

from dormant.common.dates import SECONDS_PER_DAY, Timestamp
from dormant.common.memoize import memoize_latest
from dormant.common.text import format_count
from dormant.config.corrections import EVIDENCE_PREFIX
from dormant.history.cache import compute_digest
from dormant.history.graph import Commit, get_chronological_key
from dormant.history.history import History
from dormant.history.releases import Release, ReleaseMask, contains_release
from dormant.labels.corrections import CorrectionIndex, get_correction_index
from dormant.labels.equivalent_commits import EquivalentCommits
from dormant.labels.file_fixes import FileFix
from dormant.labels.fixes.diffs import DiffAssessment, assess_diffs
from dormant.labels.fixes.evidence import FixEvidence, FixEvidenceFinder
from dormant.labels.fixes.model import FixModel
from dormant.labels.fixes.serialization import (
    EvidenceSet,
    StoredEvidence,
    deserialize_evidence,
    serialize_evidence,
)
from dormant.labels.fixes.tracker_links import find_links, get_resolution_timestamp, read_tracker
from dormant.trackers.bug import Bug, TrackerData

log = logging.getLogger(__name__)

# A tracker export that ends longer than this before the last commit is out of date.
MAX_TRACKER_LAG_SECONDS = 30 * SECONDS_PER_DAY


class Fix(Struct, eq=False):
    """A commit that fixed a bug."""

    commit: Commit
    known_at: Timestamp  # When the commit had landed and its first evidence existed.
    file_fixes: tuple[FileFix, ...]  # Can be empty if the evidence is authoritative.
    evidence_records: list[FixEvidence]  # At least one, in the order in which they became known.
    uncorrected_file_fixes: tuple[FileFix, ...]  # `file_fixes` before wrong-file corrections.

    @property
    def evidence(self) -> str:
        """Return the description of the evidence that made the fix known."""
        return self.evidence_records[0].description

    @property
    def evidence_commit(self) -> Commit:
        """Return the source of the first evidence: the fix itself, its merge or a backport."""
        return self.evidence_records[0].evidence_commit

    @property
    def confidence(self) -> float:
        """Return the probability that the commit fixes a bug, according to its first evidence."""
        return self.evidence_records[0].confidence

    @property
    def issues(self) -> tuple[str, ...]:
        """Return the keys of all the tracker's bugs that are linked to the fix."""
        return tuple(bug.key for bug in self.get_bugs())

    @property
    def reported_at(self) -> Timestamp | None:
        """Return the earliest report date of the bugs that were linked at `known_at`, if any."""
        dates = (bug.reported_at for bug in self.get_bugs(self.known_at))
        return min((int(date.timestamp()) for date in dates if date), default=None)

    def get_bugs(self, as_of: float = inf) -> list[Bug]:
        """Return the distinct bugs whose link to the fix was known at the timestamp `as_of`."""
        records = self.evidence_records
        bugs = (record.bug for record in records if record.bug and record.known_at <= as_of)
        return list(dict.fromkeys(bugs))

    def is_known_to(self, release: Release, release_masks_by_commit: Sequence[ReleaseMask]) -> bool:
        """Return whether `release` contains an evidence commit that was known at its date."""
        return any(
            record.known_at <= release.date
            and contains_release(release_masks_by_commit[record.evidence_commit.index], release)
            for record in self.evidence_records
        )


class FixSearchResult(Struct, frozen=True):
    """The fixes of a history, and the candidates that were rejected."""

    fixes: list[Fix]  # Oldest first.
    rejection_reasons: dict[Commit, str]  # For each commit that resembles a fix but is not one.
    bugs: list[Bug]  # All fixed bugs of the tracker, whether or not they are linked.
    observed_until: Timestamp  # A bug that was fixed later could not have been found.
    equivalent_commits: EquivalentCommits
    cache_key: str  # A digest of all inputs of the search, except the commits.


def search_fixes(
    history: History, tracker: TrackerData | None = None, model: FixModel | None = None
) -> FixSearchResult:
    """Return the fixes of `history`. Only commits that are not in the cache are classified.

    `tracker` is the result of `read_tracker`, if the caller has it. `model` replaces the
    pretrained fix model.
    """
    return _search_fixes(history, tracker or read_tracker(history), model)


def search_fixes_among(history: History, commits: Collection[Commit]) -> list[Fix]:
    """Return those fixes of `search_fixes` that are among `commits`, without classifying the rest.

    The result can also have other commits of the same branches or the same tracker's bugs.
    """
    equivalent_commits = EquivalentCommits(history)
    rejection_reasons: dict[Commit, str] = {}
    finder = FixEvidenceFinder(history, 0, rejection_reasons, model=None)
    evidence_commits = finder.list_evidence_commits(commits)
    all_links = find_links(history, read_tracker(history).bugs)
    linked_bugs = {bug for commit in evidence_commits for bug in all_links.get(commit, ())}
    links = {commit: bugs for commit, bugs in all_links.items() if not linked_bugs.isdisjoint(bugs)}
    records = finder.find_evidence(evidence_commits, links, (), equivalent_commits)
    history.diff_commits(record.commit for record in records)
    evidence = EvidenceSet(records, assess_diffs(history, records), rejection_reasons)
    fixes, _ = _select_fixes(history, evidence, finder.find_excluded_commits(equivalent_commits))
    return fixes


@memoize_latest
def _search_fixes(
    history: History, tracker: TrackerData, model: FixModel | None
) -> FixSearchResult:
    bugs, equivalent_commits = tracker.bugs, EquivalentCommits(history)
    # The digest has the bugs but not their sources, whose paths differ between checkouts.
    relevant_settings = replace(history.settings, metrics=(), disable=(), bugs=())
    has_tracker = bool(history.settings.bugs)
    inputs_digest = compute_digest(
        relevant_settings, history.get_file_selection(), has_tracker, bugs, model
    )

    # Load the cached evidence, and add that of the new commits.
    store = history.open_record_store(StoredEvidence, inputs_digest)
    records, assessments, rejection_reasons = deserialize_evidence(history, store.records, bugs)
    finder = FixEvidenceFinder(history, store.loaded_count, rejection_reasons, model)
    new_commits, links = history.get_commits()[store.loaded_count :], find_links(history, bugs)
    new_records = finder.find_evidence(new_commits, links, records, equivalent_commits)
    new_assessments = assess_diffs(
        history, (record for record in new_records if record.commit not in assessments)
    )
    new_evidence = EvidenceSet(new_records, new_assessments, rejection_reasons)
    store.extend(serialize_evidence(history, store.loaded_count, new_evidence, bugs))

    # Apply the exclusions and corrections, which are not cached.
    evidence = EvidenceSet(records + new_records, assessments | new_assessments, rejection_reasons)
    fixes, excluded_commits = _select_fixes(
        history, evidence, finder.find_excluded_commits(equivalent_commits)
    )
    _warn_if_unlinked(bugs, fixes)
    return FixSearchResult(
        fixes,
        rejection_reasons,
        bugs,
        _compute_observed_until(history, tracker, fixes),
        equivalent_commits,
        compute_digest(inputs_digest, excluded_commits),
    )


def _select_fixes(
    history: History, evidence: EvidenceSet, exclusion_reasons: Mapping[Commit, str]
) -> tuple[list[Fix], list[Commit]]:
    """Return the fixes, and the commits with evidence that `exclusion_reasons` rules out.

    The `rejection_reasons` of `evidence` are updated.
    """
    records, assessments, rejection_reasons = evidence
    records_by_commit = defaultdict(list)
    for record in records:
        records_by_commit[record.commit].append(record)
    excluded_commits = sorted(
        exclusion_reasons.keys() & records_by_commit.keys(), key=get_chronological_key
    )
    rejection_reasons |= {commit: exclusion_reasons[commit] for commit in excluded_commits}
    # This also warns about unusable corrections, even if every fix is in the cache.
    corrections = get_correction_index(history)
    fixes = []
    for commit in sorted(records_by_commit.keys() - excluded_commits, key=get_chronological_key):
        commit_records, assessment = records_by_commit[commit], assessments[commit]
        file_fixes, rejection_reason = _apply_wrong_file_corrections(assessment, corrections)
        if rejection_reason:
            commit_records = [record for record in commit_records if record.is_authoritative]
            if not commit_records:
                rejection_reasons[commit] = rejection_reason
                continue
        rejection_reasons.pop(commit, None)
        known_at = commit_records[0].known_at
        fixes.append(Fix(commit, known_at, file_fixes, commit_records, assessment.file_fixes))
    return fixes, excluded_commits


def _apply_wrong_file_corrections(
    assessment: DiffAssessment, corrections: CorrectionIndex
) -> DiffAssessment:
    """Return `assessment` without the excluded files, and with a rejection if none remains."""
    file_fixes = [
        file_fix
        for file_fix in assessment.file_fixes
        if not corrections.find_corrections(file_fix.revision, "wrong-file")
    ]
    if len(file_fixes) == len(assessment.file_fixes):
        return assessment
    if file_fixes:
        return DiffAssessment(tuple(file_fixes), assessment.rejection_reason)
    correction = corrections.find_corrections(assessment.file_fixes[0].revision, "wrong-file")[0]
    return DiffAssessment((), f"{EVIDENCE_PREFIX} {correction.id}")


def _compute_observed_until(
    history: History, tracker: TrackerData, fixes: Sequence[Fix]
) -> Timestamp:
    """Return the last date on which a fix could have been found."""
    records = [record for fix in fixes for record in fix.evidence_records]
    last_commit_date = history.get_last_commit_date()
    if history.settings.bugs and not history.settings.keywords:
        # A bug without a resolution date was fixed by its first commit; others may be backports.
        first_fix_dates: dict[Bug, Timestamp] = {}
        for record in records:
            if record.bug and not get_resolution_timestamp(record.bug):
                first_date = first_fix_dates.get(record.bug, record.known_at)
                first_fix_dates[record.bug] = min(first_date, record.known_at)
        tracker_end = max([tracker.latest_timestamp, *first_fix_dates.values()])
        if 0 < tracker_end < last_commit_date - MAX_TRACKER_LAG_SECONDS:
            return int(tracker_end)
    # A tracker can close a bug after the last commit.
    return max([last_commit_date, *(record.known_at for record in records)])


def _warn_if_unlinked(bugs: Sequence[Bug], fixes: Sequence[Fix]) -> None:
    if bugs and not any(fix.issues for fix in fixes):
        log.warning(
            "NO BUG IS LINKED (link rate 0%%): no commit names or closes any of the tracker's %s,"
            " such as %s. Check that `bugs=` is the tracker of this repository. To detect fixes"
            " from commit messages, omit `bugs=`, or set keywords = true in dormant.toml.",
            format_count(len(bugs), "fixed bug"),
            bugs[0].key,
        )
