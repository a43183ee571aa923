"""Decide from the collected evidence whether a release or branch has a bug."""

from array import array
from collections.abc import Iterable, Sequence

from dormant.analysis.affected.evidence import EvidenceCollector, FileEvidence, is_origin_stated
from dormant.analysis.affected.matching import HunkState
from dormant.analysis.affected.result import Status
from dormant.analysis.affected.uncertainty import find_missing_cause_reason
from dormant.common.text import abbreviate_id, format_count
from dormant.history.graph import Commit
from dormant.history.moved_lines import DISTINCTIVE_BIT
from dormant.history.releases import Release, contains_release
from dormant.labels.fixes.search import Fix

_FAULTY_STATES = (HunkState.IDENTICAL, HunkState.SIMILAR)


class BugStatusResolver:
    """Determines the status of the bug of `fix` in any release.

    `fix_commits` has the commit of `fix` and then its backports. Each backport contributes its own
    hunks, which match the code of its branch better than those of the original.
    """

    def __init__(self, collector: EvidenceCollector, fix: Fix) -> None:
        self._collector = collector
        self.fix = fix
        self.defects = collector.defects_by_commit[fix.commit]
        self.fix_commits = collector.list_equivalent_fixes(fix)
        self._reverts = [
            revert
            for commit in self.fix_commits
            for revert in collector.references.find_reverts(commit)
        ]

    def collect_evidence(self, release: Release) -> list[FileEvidence]:
        """Return the evidence in `release` for each file of the original fix."""
        return self._collector.collect_evidence(self.fix.commit, release)

    def find_faulty_files(self, release: Release) -> list[FileEvidence]:
        """Return the evidence for the files that have the bug in `release`."""
        files_of_fix = {defect.file for defect in self.defects}
        for commit in self.fix_commits:
            if files := self._collector.collect_evidence(commit, release):
                faulty_files = [
                    file for file in select_faulty_files(files) if file.defect.file in files_of_fix
                ]
                if faulty_files:
                    return faulty_files
                if commit is self.fix.commit and all(file.has_fix for file in files):
                    break
        return []

    def find_revert(self, release: Release) -> Commit | None:
        """Return a commit in `release` that reverts the fix or a backport, if there is one."""
        return self._find_contained_commit(self._reverts, release)

    def determine_status(self, release: Release) -> tuple[Status, str]:
        """Return the status of `release`, and a phrase with the evidence for it."""
        fix_commit = self._find_contained_commit(self.fix_commits, release)
        if faulty_files := self.find_faulty_files(release):
            evidence = _describe_faulty_files(faulty_files)
            if revert := self.find_revert(release):
                evidence += f"; {abbreviate_id(revert.id)} reverted the fix"
            elif fix_commit:
                evidence += f"; {abbreviate_id(fix_commit.id)} fixed only a part"
            elif any(HunkState.CORRECTED in file.hunk_states for file in faulty_files):
                evidence += "; has only a part of the fix"
            if reason := find_missing_cause_reason(self._collector, self.fix.commit, release):
                return "uncertain", f"{evidence}; {reason}"
            return "affected", evidence
        if fix_commit and not self.find_revert(release):
            description = "the fix" if fix_commit is self.fix.commit else "its copy"
            return "fixed", f"has {description} {abbreviate_id(fix_commit.id)}"
        files = self.collect_evidence(release)
        has_origin = any(file.has_origin for file in files)
        if (has_origin or fix_commit) and _compute_fraction(files, [HunkState.CORRECTED]) > 0.5:
            return "fixed", "has the corrected code"
        if any(
            file.defect.affected_releases and not file.is_in_ledger and _is_identical(file)
            for file in files
        ):
            return "not affected", "precedes the tracker's affected versions: check by hand"
        if has_origin:
            return "not affected", "holds the origin, but its code differs there: check by hand"
        return "not affected", "does not hold the bug's origin"

    def _find_contained_commit(self, commits: Iterable[Commit], release: Release) -> Commit | None:
        """Return the first of `commits` that `release` contains."""
        masks_by_commit = self._collector.history.get_release_masks_by_commit()
        for commit in commits:
            if contains_release(masks_by_commit[commit.index], release):
                return commit
        return None


def select_faulty_files(files: Sequence[FileEvidence]) -> list[FileEvidence]:
    """Return those of one fix's `files` that have its bug in one release.

    If the release predates the origin of the fix's primary files, matches in its other files count
    only if most hunks of the whole fix match.
    """
    faulty_files = [
        file
        for file in files
        if not _is_fixed(file) and (_has_origin_and_faulty_code(file) or _has_identical_code(file))
    ]
    primary_files = _select_primary_files(files)
    has_primary_origin = any(file.has_origin or file.is_in_ledger for file in primary_files)
    if has_primary_origin or all(file in faulty_files for file in primary_files):
        return faulty_files
    if any(HunkState.CORRECTED in file.hunk_states for file in primary_files):
        return []  # The release has the code from before the origin, which the fix restores.
    is_mostly_faulty = _compute_fraction(files, _FAULTY_STATES) > 0.5
    if is_mostly_faulty and any(file.has_origin for file in faulty_files):
        return faulty_files
    return []


def _select_primary_files(files: Sequence[FileEvidence]) -> list[FileEvidence]:
    """Return the files with the latest origin, and those that received the same correction.

    In its other files, a fix often only tidies or adapts older code.
    """
    latest_date = max(file.defect.introduced_at for file in files)
    latest_files = [file for file in files if file.defect.introduced_at == latest_date]
    correction_checksums = {
        checksum for file in latest_files for checksum in _get_distinctive_added_checksums(file)
    }
    return [
        file
        for file in files
        if file in latest_files or correction_checksums & _get_distinctive_added_checksums(file)
    ]


def _get_distinctive_added_checksums(file: FileEvidence) -> set[int]:
    edit = file.defect.file_fix.revision.edit
    checksums = array("I", edit.added_checksums if edit else b"")
    return {checksum for checksum in checksums if checksum & DISTINCTIVE_BIT}


def _is_fixed(file: FileEvidence) -> bool:
    """Return whether the release has the fix, or a related fix that changed the faulty code."""
    return file.has_fix or (file.has_related_fix and not _is_identical(file))


def _has_origin_and_faulty_code(file: FileEvidence) -> bool:
    """Return whether the release contains the origin, and enough of the faulty code remains."""
    is_partly_fixed = HunkState.CORRECTED in file.hunk_states
    if file.is_in_ledger and not (is_partly_fixed or HunkState.MISPLACED in file.hunk_states):
        return True  # The ledger also recognises the faulty lines in their earlier wording.
    # If a tracker states the affected versions, those overrule the origin.
    has_origin = file.is_in_ledger or (file.has_origin and not file.defect.affected_releases)
    if not has_origin:
        return False
    faulty_fraction = _compute_fraction([file], _FAULTY_STATES)
    return faulty_fraction > 0 if is_partly_fixed or file.is_in_ledger else faulty_fraction >= 0.5


def _has_identical_code(file: FileEvidence) -> bool:
    """Return whether the code alone shows the bug, as after an unmarked backport of the origin.

    It does not if the origin is stated and the same code was there before the origin.
    """
    if is_origin_stated(file.defect):
        return _is_identical(file) and file.origin_wrote_code and not file.has_origin
    return _is_identical(file)


def _is_identical(file: FileEvidence) -> bool:
    """Return whether the release has the file, with exactly the faulty lines of every hunk."""
    return set(file.hunk_states) == {HunkState.IDENTICAL}


def _compute_fraction(files: Iterable[FileEvidence], states: Sequence[HunkState]) -> float:
    """Return the fraction of the hunks that are in `states`. A missing file counts as one."""
    hunk_states = [state for file in files for state in file.hunk_states or [HunkState.DIFFERENT]]
    return sum(state in states for state in hunk_states) / len(hunk_states)


def _describe_faulty_files(files: Sequence[FileEvidence]) -> str:
    """Return the evidence phrase that names the first of `files` and how its bug was found."""
    first_file = files[0]
    location = first_file.path
    if other_count := len({file.defect.file for file in files}) - 1:
        location += f" and {format_count(other_count, 'more file')}"
    if not (first_file.has_origin or first_file.is_in_ledger):
        source = "word for word"
    elif first_file.defect.affected_releases or not first_file.defect.origins:
        source = f"by {first_file.defect.evidence}"
    else:
        source = f"from {abbreviate_id(first_file.defect.origins[0].id)}"
    return f"has the faulty code in {location}, {source}"
