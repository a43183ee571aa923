"""The one index of a history's changes and fixes, which all history-based metrics query.

A metric may use only what was known at the time of its row. The index therefore stores every event
together with the evidence for it, and has queries for what was known at a release or at a commit.
Those rules differ on purpose, and each method states its own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from dormant.common.dates import SECONDS_PER_YEAR
from dormant.common.memoize import memoize, memoize_latest
from dormant.history.graph import Commit, CommitMask
from dormant.history.history import History
from dormant.history.releases import Release
from dormant.history.revisions import FileRevision, TrackedFile

# The methods import numpy themselves, because the process metrics need none of the arrays and the
# import would take a sixth of the time of mining with a small preset.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from dormant.common.arrays import BoolArray, IntArray
    from dormant.labels.fixes.search import Fix
    from dormant.labels.ledger import Ledger

# How much older than the start of a truncated history its earlier code is assumed to be.
BOUNDARY_CODE_AGE_SECONDS = int(3 * SECONDS_PER_YEAR)


class EventTable(NamedTuple):
    """Parallel arrays with one entry for each pair of a commit and a file that it changed."""

    file_indexes: IntArray  # Values of `TrackedFile.index`.
    commit_indexes: IntArray
    sizes: IntArray  # The number of files that the commit changed, or that the fix repaired.

    def select_entries(self, selector: BoolArray | IntArray) -> EventTable:
        """Return the entries that a Boolean mask or an array of indexes selects."""
        return EventTable(*(column[selector] for column in self))


class KnownFixes(NamedTuple):
    """The bug fixes that were known at one release."""

    events: EventTable  # One entry for each bug and file, so a backport does not count again.
    is_fix_commit: BoolArray  # By commit index. It includes backports.


class _DefectTable(NamedTuple):
    """Parallel arrays with one entry for each defect of a ledger."""

    events: EventTable
    bug_keys: IntArray  # Equal for the entries of one bug, such as a fix and its backports.
    known_at: IntArray
    # The first release that contains the commit that first marked the fix as one, or -1 if none.
    first_release_indexes: IntArray


class _EvidenceTable(NamedTuple):
    """Parallel arrays with one entry for each piece of evidence that a commit is a fix."""

    fix_commit_indexes: IntArray
    evidence_commit_indexes: IntArray  # The fix itself, or the merge whose message marks it.
    resolved_at: IntArray  # When the tracker resolved the bug, or 0 if there is no such date.


class EventIndex:
    """All changes and fixes of a history. Each part is built on first use.

    Call `get_event_index` instead of the constructor, so that all metrics share one instance.
    """

    def __init__(self, history: History, fixes: Sequence[Fix]) -> None:
        self.history = history
        self._fixes = fixes

    @memoize
    def get_commit_dates(self) -> IntArray:
        """Return the date of each commit in Unix seconds, by commit index.

        The code of a boundary commit is older than that commit, so its date is an estimate.
        """
        boundary_date = self.history.get_start_date() - BOUNDARY_CODE_AGE_SECONDS
        commits = self.history.get_commits()
        return _to_int_array(
            boundary_date if commit.is_boundary else commit.date for commit in commits
        )

    @memoize
    def get_boundary_flags(self) -> BoolArray:
        """Return whether each commit is a boundary of a truncated history, by commit index."""
        commits = self.history.get_commits()
        return _to_int_array(commit.is_boundary for commit in commits).astype(bool)

    @memoize
    def load_boundary_file_indexes(self) -> IntArray:
        """Return the `TrackedFile.index` of each file that is older than a truncated history."""
        revisions_by_commit = self.history.load_revisions().revisions_by_commit
        return _to_int_array(
            revision.file.index
            for commit_index in self.get_boundary_flags().nonzero()[0]
            for revision in revisions_by_commit[commit_index]
        )

    @memoize
    def get_human_author_ids(self) -> IntArray:
        """Return the id of each commit's author, or -1 for a bot or a boundary, by index."""
        commits = self.history.get_commits()
        return _to_int_array(
            -1 if commit.is_bot or commit.is_boundary else commit.author_id for commit in commits
        )

    @memoize
    def load_changed_file_counts(self) -> IntArray:
        """Return the number of files of any kind that each commit changed, by commit index."""
        return _to_int_array(map(len, self.history.load_revisions().revisions_by_commit))

    @memoize
    def load_source_change_flags(self) -> BoolArray:
        """Return whether each commit changed a selected file. No merge or boundary counts."""
        parent_counts = _to_int_array(len(commit.parents) for commit in self.history.get_commits())
        is_change = (parent_counts < 2) & ~self.get_boundary_flags()
        return is_change & (self._load_selected_file_counts() > 0)

    @memoize
    def load_commit_indexes_by_revision(self) -> IntArray:
        """Return the index of the commit that created each file revision, by revision index."""
        revisions = self.history.load_revisions().revisions
        return _to_int_array(revision.commit.index for revision in revisions)

    @memoize
    def load_changes(self) -> EventTable:
        """Return every change of a selected file's lines, except by a merge or a boundary."""
        # This call also attaches the edits to the revisions, so it must come first.
        selected_file_counts = self._load_selected_file_counts()
        revisions = [
            revision
            for revision in self.history.load_revisions().revisions
            if (edit := revision.edit) and (edit.added_count or edit.deleted_count)
            if len(revision.commit.parents) < 2 and not revision.commit.is_boundary
        ]
        commit_indexes = _to_int_array(revision.commit.index for revision in revisions)
        return EventTable(
            file_indexes=_to_int_array(revision.file.index for revision in revisions),
            commit_indexes=commit_indexes,
            sizes=selected_file_counts[commit_indexes].clip(1),
        )

    def get_file_fixes(self, file: TrackedFile) -> Sequence[Fix]:
        """Return all fixes that repaired `file`, oldest first, whenever they became known."""
        return self._fixes_by_file.get(file, ())

    def find_commits_in_release(self, release: Release) -> BoolArray:
        """Return whether `release` contains each commit, by commit index."""
        byte_index, bit_index = divmod(release.index, 8)
        return (self._get_release_mask_bytes()[:, byte_index] >> bit_index & 1).astype(bool)

    def unpack_commit_mask(self, commit_mask: CommitMask) -> BoolArray:
        """Convert a bitmask, in which bit i stands for commit i, to one Boolean per commit."""
        import numpy as np

        commit_count = len(self.get_commit_dates())
        mask_bytes = np.frombuffer(commit_mask.to_bytes(commit_count // 8 + 1, "little"), np.uint8)
        return np.unpackbits(mask_bytes, count=commit_count, bitorder="little").view(bool)

    def is_fix_in_release(self, revision: FileRevision, release: Release) -> bool:
        """Return whether a fix created `revision`, judging by the evidence that `release` had.

        The evidence must be in one of the release's own commits, and known by its date.
        """
        fix = self._fixes_by_revision.get(revision)
        return fix is not None and fix.is_known_to(
            release, self.history.get_release_masks_by_commit()
        )

    def list_fix_revisions_in_release(self, release: Release) -> list[FileRevision]:
        """Return all revisions for which `is_fix_in_release` is true."""
        release_masks = self.history.get_release_masks_by_commit()
        return [
            file_fix.revision
            for fix in self._fixes
            if fix.is_known_to(release, release_masks)
            for file_fix in fix.file_fixes
        ]

    def find_fixes_known_at_release(self, ledger: Ledger, release: Release) -> KnownFixes:
        """Return the defects' fixes that were known and released, on any branch, by `release`.

        `ledger` must have been built from this index's fixes. It is a parameter because the other
        queries do not need its defects.
        """
        import numpy as np

        defects = self._get_defect_table(ledger)
        known_indexes = np.arange(len(defects.bug_keys))
        # The head knows every fix, even one whose ticket was closed after the last commit.
        if release is not self.history.get_head_release():
            first_release_indexes = defects.first_release_indexes
            is_released = (first_release_indexes >= 0) & (first_release_indexes <= release.index)
            known_indexes = known_indexes[is_released & (defects.known_at <= release.date)]
        is_fix_commit = np.zeros(len(self.get_commit_dates()), bool)
        is_fix_commit[defects.events.commit_indexes[known_indexes]] = True
        _, first_positions = np.unique(defects.bug_keys[known_indexes], return_index=True)
        first_indexes = np.sort(known_indexes[first_positions])
        return KnownFixes(defects.events.select_entries(first_indexes), is_fix_commit)

    def find_fixes_known_at_commit(self, commit: Commit, is_ancestor: BoolArray) -> BoolArray:
        """Return whether each commit was known at `commit` to fix a selected file.

        `is_ancestor` flags `commit` and its ancestors. Both the fix and its evidence must be among
        them, and the tracker must have resolved the bug by the date of `commit`.
        """
        import numpy as np

        evidence = self._evidence_table
        is_known = (
            is_ancestor[evidence.fix_commit_indexes]
            & is_ancestor[evidence.evidence_commit_indexes]
            & (evidence.resolved_at <= commit.date)
        )
        is_fix_commit = np.zeros(len(is_ancestor), bool)
        is_fix_commit[evidence.fix_commit_indexes[is_known]] = True
        return is_fix_commit

    @memoize
    def _load_selected_file_counts(self) -> IntArray:
        return _to_int_array(map(len, self.history.load_edited_revisions()))

    @memoize
    def _get_release_mask_bytes(self) -> NDArray[np.uint8]:
        """Return one row per commit, with the little-endian mask of its containing releases."""
        import numpy as np

        byte_count = len(self.history.get_releases()) // 8 + 1
        release_masks = self.history.get_release_masks_by_commit()
        mask_bytes = b"".join([mask.to_bytes(byte_count, "little") for mask in release_masks])
        return np.frombuffer(mask_bytes, np.uint8).reshape(-1, byte_count)

    @cached_property
    def _fixes_by_revision(self) -> dict[FileRevision, Fix]:
        return {file_fix.revision: fix for fix in self._fixes for file_fix in fix.file_fixes}

    @cached_property
    def _fixes_by_file(self) -> dict[TrackedFile, list[Fix]]:
        fixes_by_file = defaultdict(list)
        for fix in self._fixes:
            for file_fix in fix.file_fixes:
                fixes_by_file[file_fix.revision.file].append(fix)
        return fixes_by_file

    @cached_property
    def _evidence_table(self) -> _EvidenceTable:
        # This import compiles the patterns for commit messages, which a cached ranking never uses.
        from dormant.labels.fixes.tracker_links import get_resolution_timestamp

        records = [
            record for fix in self._fixes if fix.file_fixes for record in fix.evidence_records
        ]
        return _EvidenceTable(
            fix_commit_indexes=_to_int_array(record.commit.index for record in records),
            evidence_commit_indexes=_to_int_array(
                record.evidence_commit.index for record in records
            ),
            resolved_at=_to_int_array(
                get_resolution_timestamp(record.bug) if record.bug else 0 for record in records
            ),
        )

    @memoize
    def _get_defect_table(self, ledger: Ledger) -> _DefectTable:
        defects = ledger.load_defect_drafts()
        events = EventTable(
            file_indexes=_to_int_array(defect.file_fix.revision.file.index for defect in defects),
            commit_indexes=_to_int_array(defect.fix.commit.index for defect in defects),
            sizes=_to_int_array(len(defect.fix.file_fixes) for defect in defects),
        )
        release_masks = self.history.get_release_masks_by_commit()
        evidence_masks = (release_masks[defect.fix.evidence_commit.index] for defect in defects)
        return _DefectTable(
            events,
            bug_keys=_to_int_array(id(defect.first_defect or defect) for defect in defects),
            known_at=_to_int_array(defect.known_at for defect in defects),
            first_release_indexes=_to_int_array(
                (mask & -mask).bit_length() - 1 for mask in evidence_masks
            ),
        )


@memoize_latest
def get_event_index(history: History, fixes: Sequence[Fix]) -> EventIndex:
    """Return the index of `history` and its `fixes`. It is rebuilt only if the fixes change."""
    return EventIndex(history, fixes)


def _to_int_array(values: Iterable[int]) -> IntArray:
    import numpy as np

    return np.fromiter(values, np.int64)
