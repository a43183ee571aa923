"""Collect what the commit graph and the code show about each file of a fix in each release."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from posixpath import basename
from typing import NamedTuple

from dormant.analysis.affected.matching import HunkState, match_hunks
from dormant.analysis.affected.references import CommitReferences
from dormant.common.memoize import memoize
from dormant.config.corrections import EVIDENCE_PREFIX
from dormant.history.graph import Commit, get_chronological_key, list_set_bits
from dormant.history.history import History
from dormant.history.releases import Release, ReleaseMask, contains_release
from dormant.history.revisions import FileRevision, TrackedFile
from dormant.labels.defects import Defect
from dormant.labels.equivalent_commits import EquivalentCommits
from dormant.labels.equivalent_fixes import EquivalentFixes
from dormant.labels.file_fixes import FileFix
from dormant.labels.fixes.search import Fix
from dormant.labels.ledger import Ledger


@dataclass(frozen=True, eq=False)
class FileEvidence:
    """The evidence about one defect in one release."""

    defect: Defect
    path: str  # The file's path in the release or, if the release lacks it, before the fix.
    hunk_states: Sequence[HunkState]  # It is empty if the file is absent or already has the fix.
    has_origin: bool  # The release contains an origin of the defect, or a copy of one.
    is_in_ledger: bool  # The ledger labels the file as defective in the release.
    has_fix: bool  # The release contains the fix or a copy, and no revert of it.
    has_related_fix: bool  # This is like `has_fix`, but another fix of the same issue counts too.
    origin_wrote_code: bool  # The origin is stated, and the faulty code was different before it.


class _DefectMasks(NamedTuple):
    """The releases for which the corresponding `has_` field of `FileEvidence` is true."""

    origin: ReleaseMask
    fix: ReleaseMask
    related_fix: ReleaseMask


def is_origin_stated(defect: Defect) -> bool:
    """Return whether a message, a correction or a tracker states the origin, and not SZZ."""
    stating_sources = "message", EVIDENCE_PREFIX
    return bool(defect.affected_releases) or defect.evidence.startswith(stating_sources)


class EvidenceCollector:
    """Builds the `FileEvidence` for the defects of `ledger`. Call `compare_code` first."""

    def __init__(self, history: History, ledger: Ledger) -> None:
        self.history = history
        self.references = CommitReferences(history)
        self.defects_by_commit: dict[Commit, list[Defect]] = defaultdict(list)
        for defect in ledger.load_defects():
            self.defects_by_commit[defect.fix.commit].append(defect)
        self._equivalent_commits = EquivalentCommits(history)
        self._equivalent_fixes = EquivalentFixes(
            [fix for fix in ledger.fixes if fix.file_fixes], self._equivalent_commits
        )
        self._hunk_states: dict[tuple[FileFix, FileRevision], list[HunkState]] = {}

    def list_equivalent_fixes(self, fix: Fix) -> list[Commit]:
        """Return the commit of `fix`, then its copies and the other fixes of its issue, by date."""
        defects = self.defects_by_commit[fix.commit]
        commits = {commit for defect in defects for commit in self._find_related_fixes(defect)}
        return [fix.commit, *sorted(commits - {fix.commit}, key=get_chronological_key)]

    def get_release_mask(self, commits: Iterable[Commit]) -> ReleaseMask:
        """Return the mask of the releases that contain any of `commits`."""
        masks_by_commit = self.history.get_release_masks_by_commit()
        release_mask = 0
        for commit in commits:
            release_mask |= masks_by_commit[commit.index]
        return release_mask

    def compare_code(self, releases_by_commit: Mapping[Commit, Sequence[Release]]) -> None:
        """Compare the hunks of each fix commit with those of its releases that lack the fix.

        All comparisons are requested at once, so that each file's revisions are read in one pass.
        """
        targets_by_file: dict[TrackedFile, dict[FileFix, set[FileRevision]]] = defaultdict(dict)
        for commit, releases in releases_by_commit.items():
            for defect in self.defects_by_commit[commit]:
                fix_mask = self._compute_masks(defect).fix
                revisions = [
                    self._find_revision(defect, release)
                    for release in releases
                    if not contains_release(fix_mask, release)
                ]
                revisions.append(_find_revision_before_origin(defect))
                targets = targets_by_file[defect.file].setdefault(defect.file_fix, set())
                targets.update(filter(None, revisions))
        for targets_by_file_fix in targets_by_file.values():
            self._hunk_states |= match_hunks(self.history, targets_by_file_fix)

    def collect_evidence(self, commit: Commit, release: Release) -> list[FileEvidence]:
        """Return the evidence in `release` for each defect that the fix `commit` corrects."""
        files = []
        for defect in self.defects_by_commit[commit]:
            masks = self._compute_masks(defect)
            revision = self._find_revision(defect, release)
            states_before_origin = self._get_hunk_states(
                defect, _find_revision_before_origin(defect)
            )
            files.append(
                FileEvidence(
                    defect,
                    path=(revision or defect.file_fix.parent_revision).path,
                    hunk_states=self._get_hunk_states(defect, revision),
                    has_origin=contains_release(masks.origin, release),
                    is_in_ledger=contains_release(defect.release_mask, release),
                    has_fix=contains_release(masks.fix, release),
                    has_related_fix=contains_release(masks.related_fix, release),
                    origin_wrote_code=any(
                        state is not HunkState.IDENTICAL for state in states_before_origin
                    ),
                )
            )
        return files

    def _get_hunk_states(self, defect: Defect, revision: FileRevision | None) -> list[HunkState]:
        return self._hunk_states.get((defect.file_fix, revision), []) if revision else []

    @memoize
    def _compute_masks(self, defect: Defect) -> _DefectMasks:
        origin_copies = (
            copy
            for origin in (*defect.origins, *defect.arrival_commits)
            for copy in self._find_copies(origin, defect.file)
        )
        return _DefectMasks(
            origin=self.get_release_mask(origin_copies),
            fix=self._get_unreverted_mask(self._find_copies(defect.fix.commit, defect.file)),
            related_fix=self._get_unreverted_mask(self._find_related_fixes(defect)),
        )

    def _get_unreverted_mask(self, commits: set[Commit]) -> ReleaseMask:
        """Return the releases that contain any of `commits`, and no revert of any of them."""
        reverts = (revert for commit in commits for revert in self.references.find_reverts(commit))
        return self.get_release_mask(commits) & ~self.get_release_mask(reverts)

    def _find_copies(self, commit: Commit, file: TrackedFile) -> set[Commit]:
        """Return `commit`, its cherry-picks, and the commits with the same change to `file`."""
        return {
            *self._equivalent_commits.find_for_file(commit, file),
            *self.references.find_cherry_picks(commit),
        }

    def _find_related_fixes(self, defect: Defect) -> set[Commit]:
        """Return the copies of the defect's fix, and the other fixes of its issue in its file."""
        issue_fixes = self._equivalent_fixes.find_for_file(defect.fix, defect.file)
        return self._find_copies(defect.fix.commit, defect.file).union(issue_fixes)

    def _find_revision(self, defect: Defect, release: Release) -> FileRevision | None:
        """Return the revision of the defect's file in `release`, if it exists and is readable."""
        return self._index_revisions_by_release(defect.file).get(release.index)

    @memoize
    def _index_revisions_by_release(self, file: TrackedFile) -> dict[int, FileRevision]:
        """Return the readable revision of `file`, or else of a ported copy, by release index."""
        masks_by_revision = self.history.load_release_masks_by_revision()
        return {
            release_index: revision
            for candidate_file in (*self._find_ported_files(file), file)
            for revision in candidate_file.revisions
            if revision.edit and revision.blob
            for release_index in list_set_bits(masks_by_revision.get(revision, 0))
        }

    def _find_ported_files(self, file: TrackedFile) -> list[TrackedFile]:
        """Return the files that a backport of the creation of `file` put in another directory."""
        file_names = {basename(path) for path in file.paths}
        revisions_by_commit = self.history.load_edited_revisions()
        ported_files = []
        for creation_commit in file.creation_commits:
            copies = self._equivalent_commits.find_for_file(creation_commit, file)
            for copy in sorted(copies - set(file.creation_commits), key=get_chronological_key):
                ported_files += [
                    revision.file
                    for revision in revisions_by_commit[copy.index]
                    if not revision.parents and basename(revision.path) in file_names
                ]
        return ported_files


def _find_revision_before_origin(defect: Defect) -> FileRevision | None:
    """Return the revision that a stated origin changed, if the origin changed the defect's file."""
    if is_origin_stated(defect):
        for revision in defect.file.revisions:
            if revision.commit in defect.origins:
                for parent, _ in revision.iter_parent_hunks():
                    return parent
    return None
