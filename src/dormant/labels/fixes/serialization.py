"""Convert fix evidence to and from its cached form, in which indexes replace object references."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from dormant.common.dates import Timestamp
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.labels.file_fixes import FileFix
from dormant.labels.fixes.diffs import DiffAssessment
from dormant.labels.fixes.evidence import FixEvidence
from dormant.trackers.bug import Bug


class EvidenceSet(NamedTuple):
    """The evidence about a range of commits, before exclusions and corrections are applied."""

    records: list[FixEvidence]  # In the order in which they became known.
    assessments: dict[Commit, DiffAssessment]
    rejection_reasons: dict[Commit, str]


class _StoredFileFix(Struct, array_like=True, gc=False):
    packed_rewrites: bytes
    is_addition_only: bool
    is_import_only: bool
    packed_signature: bytes
    revision_index: int


class _StoredRecord(Struct, array_like=True, gc=False):
    commit_index: int
    description: str
    evidence_commit_index: int
    known_at: Timestamp
    bug_index: int | None
    confidence: float
    closed_issues: tuple[str, ...]
    # The `DiffAssessment`, which is stored only in the first record of each commit.
    file_fixes: tuple[_StoredFileFix, ...] = ()
    rejection_reason: str | None = None


class StoredEvidence(Struct, array_like=True, gc=False):
    """The cache entry of one commit."""

    rejection_reason: str | None  # Why the commit's own message does not mark a fix.
    records: tuple[_StoredRecord, ...]  # What became known since the previous commit landed.


def deserialize_evidence(
    history: History, entries: Sequence[StoredEvidence], bugs: Sequence[Bug]
) -> EvidenceSet:
    """Return the evidence in `entries`, which belong to the first commits of `history`."""
    commits, revisions = history.get_commits(), history.load_revisions().revisions
    records, assessments, rejection_reasons = evidence = EvidenceSet([], {}, {})
    for commit, entry in zip(commits, entries, strict=False):
        if entry.rejection_reason:
            rejection_reasons[commit] = entry.rejection_reason
        for stored_record in entry.records:
            fix_commit = commits[stored_record.commit_index]
            records.append(
                FixEvidence(
                    fix_commit,
                    stored_record.description,
                    commits[stored_record.evidence_commit_index],
                    stored_record.known_at,
                    None if stored_record.bug_index is None else bugs[stored_record.bug_index],
                    stored_record.confidence,
                    stored_record.closed_issues,
                )
            )
            if fix_commit not in assessments:
                file_fixes = [
                    FileFix(
                        stored_fix.packed_rewrites,
                        stored_fix.is_addition_only,
                        stored_fix.is_import_only,
                        stored_fix.packed_signature,
                        revisions[stored_fix.revision_index],
                    )
                    for stored_fix in stored_record.file_fixes
                ]
                assessments[fix_commit] = DiffAssessment(
                    tuple(file_fixes), stored_record.rejection_reason
                )
    return evidence


def serialize_evidence(
    history: History, start_index: int, evidence: EvidenceSet, bugs: Sequence[Bug]
) -> list[StoredEvidence]:
    """Return the cache entries of the commits from `start_index` on.

    Evidence that became known after the last commit belongs to no entry, so each run recomputes it.
    """
    bug_indexes: Mapping[Bug | None, int] = {bug: index for index, bug in enumerate(bugs)}
    unstored_assessments = dict(evidence.assessments)
    records_by_commit_index = defaultdict(list)
    for record in evidence.records:
        stored_record = _StoredRecord(
            record.commit.index,
            record.description,
            record.evidence_commit.index,
            record.known_at,
            bug_indexes.get(record.bug),
            record.confidence,
            record.closed_issues,
        )
        if assessment := unstored_assessments.pop(record.commit, None):
            stored_record.rejection_reason = assessment.rejection_reason
            stored_record.file_fixes = tuple(map(_serialize_file_fix, assessment.file_fixes))
        commit_index = history.count_commits_landed_before(record.known_at)
        records_by_commit_index[commit_index].append(stored_record)
    return [
        StoredEvidence(
            evidence.rejection_reasons.get(commit),
            tuple(records_by_commit_index.get(commit.index, ())),
        )
        for commit in history.get_commits()[start_index:]
    ]


def _serialize_file_fix(file_fix: FileFix) -> _StoredFileFix:
    return _StoredFileFix(
        file_fix.packed_rewrites,
        file_fix.is_addition_only,
        file_fix.is_import_only,
        file_fix.packed_signature,
        file_fix.revision.index,
    )
