"""Labels for single lines: where in a release the lines are that later fixes changed.

Lines are matched across revisions by *line id*. A line keeps its id through surrounding edits,
formatting changes and moves, and from branch to branch.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from dormant.common.arrays import FloatArray, IntArray
from dormant.common.dates import SECONDS_PER_DAY
from dormant.common.memoize import memoize
from dormant.history.blame import ORIGIN_INDEX_MASK, LineIdTracker
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.line_history import iter_line_checksums
from dormant.history.moved_lines import DISTINCTIVE_BIT
from dormant.history.releases import Release, create_release_mask
from dormant.history.revisions import FileRevision, TrackedFile
from dormant.labels.defects import Defect
from dormant.labels.file_fixes import FileFix
from dormant.labels.ledger import Ledger

FIX_HORIZON_SECONDS = 730 * SECONDS_PER_DAY  # `iter_fixed_lines` uses the fixes of two years.

_MAX_CACHED_LINE_INDEXES = 16


class Insertion(NamedTuple):
    """A location at which a fix only added code."""

    line_above: int  # In the release's revision of the file.
    first_added_line: int  # In the file after the fix.


class DefectLocation(NamedTuple):
    """The location of a defect in a release's revision of its file. Line indexes start at 0."""

    rewritten_lines: list[int]  # The lines that the fix rewrote or removed.
    insertions: list[Insertion]


class FixedLines(Struct, frozen=True):
    """The lines of one release that later fixes removed or rewrote."""

    # The fixes that changed a line of the release. A backport counts as its original.
    fix_commits: list[Commit]
    # A value for each line. Each fix contributes a total of 1, split evenly among its lines.
    line_fix_fractions: dict[FileRevision, FloatArray]


class _LineIndex(NamedTuple):
    """The lines of one revision."""

    lines_by_id: dict[int, int]
    lines_by_checksum: dict[int, int]  # Only lines whose code is distinctive and unique.


class FaultyLineLocator:
    """Locates the defects of `ledger` in `releases`, by line id or else by the code of a line.

    `file_fixes` are the changes that fixed those defects.
    """

    def __init__(self, history: History, ledger: Ledger, releases: Sequence[Release]) -> None:
        selected_mask = create_release_mask(releases)
        self._defects_by_file: dict[TrackedFile, list[Defect]] = defaultdict(list)
        for defect in ledger.load_defects():
            if defect.release_mask & selected_mask:
                self._defects_by_file[defect.file].append(defect)
        self.file_fixes = [
            defect.file_fix for defects in self._defects_by_file.values() for defect in defects
        ]
        revisions = {file_fix.parent_revision for file_fix in self.file_fixes}
        revisions.update(
            revision
            for revision, release_mask in history.load_release_masks_by_revision().items()
            if release_mask & selected_mask and revision.file in self._defects_by_file
        )
        self._line_ids = _compute_line_ids(history, revisions)
        self._line_checksums = dict(iter_line_checksums(revisions))
        # An index is large, so only the most recently used ones are kept.
        self._get_line_index = lru_cache(_MAX_CACHED_LINE_INDEXES)(self._build_line_index)

    def iter_locations(
        self, release: Release, revision: FileRevision
    ) -> Iterator[tuple[Defect, DefectLocation]]:
        """Yield each defect that `revision` has in `release`, with its location.

        The last to become known comes first, so that a caller can overwrite it with earlier ones.
        """
        if revision not in self._line_ids:
            return
        release_bit = 1 << release.index
        for defect in reversed(self._defects_by_file.get(revision.file, ())):
            if defect.release_mask & release_bit:
                yield defect, self._locate_fix(revision, defect.file_fix)

    @memoize
    def _locate_fix(self, revision: FileRevision, file_fix: FileFix) -> DefectLocation:
        lines_by_id, lines_by_checksum = self._get_line_index(revision)
        line_ids = self._line_ids[file_fix.parent_revision]
        checksums = self._line_checksums[file_fix.parent_revision]

        def find_line(faulty_line: int) -> int | None:
            # A backport has the same code under a new line id.
            checksum_match = lines_by_checksum.get(checksums[faulty_line])
            return lines_by_id.get(line_ids[faulty_line], checksum_match)

        rewritten_lines = [
            line for line in map(find_line, file_fix.removed_lines) if line is not None
        ]
        insertions = [
            Insertion(line_above, rewrite.added_lines[0])
            for rewrite in file_fix.rewrites
            if rewrite.adjacent_lines and rewrite.added_lines
            if (line_above := find_line(rewrite.adjacent_lines[0])) is not None
        ]
        return DefectLocation(rewritten_lines, insertions)

    def _build_line_index(self, revision: FileRevision) -> _LineIndex:
        line_ids, checksums = self._line_ids[revision].tolist(), self._line_checksums[revision]
        occurrences = Counter(checksums)
        lines_by_checksum = {
            checksum: line
            for line, checksum in enumerate(checksums)
            if checksum & DISTINCTIVE_BIT and occurrences[checksum] == 1
        }
        lines_by_id = {line_id: line for line, line_id in enumerate(line_ids)}
        return _LineIndex(lines_by_id, lines_by_checksum)


def iter_fixed_lines(
    history: History, ledger: Ledger, releases: Sequence[Release]
) -> Iterator[FixedLines]:
    """Yield, for each of `releases`, the lines that were fixed within `FIX_HORIZON_SECONDS`."""
    defects_by_release = [
        [
            defect
            for defect in ledger.load_defect_drafts()
            if 0 < defect.known_at - release.date <= FIX_HORIZON_SECONDS
        ]
        for release in releases
    ]
    faulty_revisions = {
        defect.file_fix.parent_revision for defects in defects_by_release for defect in defects
    }
    line_ids = _compute_line_ids(history, faulty_revisions.union(*map(history.load_tree, releases)))
    for release, defects in zip(releases, defects_by_release, strict=True):
        removed_ids_by_fix = defaultdict(list)
        for defect in defects:
            first_defect, file_fix = defect.first_defect or defect, defect.file_fix
            # A later backport of a bug that was already known at the release does not count.
            if first_defect.known_at > release.date:
                removed_ids = line_ids[file_fix.parent_revision][file_fix.removed_lines]
                removed_ids_by_fix[first_defect.fix.commit].append(removed_ids)
        release_line_ids = {
            revision: line_ids[revision]
            for revision in history.load_tree(release)
            if revision in line_ids and not history.get_exclusion_reason(revision.path)
        }
        yield _distribute_fixes(release_line_ids, removed_ids_by_fix)


def _compute_line_ids(
    history: History, revisions: Iterable[FileRevision]
) -> dict[FileRevision, IntArray]:
    """Return the id of each line, for those of `revisions` that have lines."""
    tracker = LineIdTracker(
        history.get_commits(),
        history.load_edited_revisions(),
        ignored_commits=history.get_ignored_commits(),
    )
    return {
        revision: np.frombuffer(blame, np.int64) & ORIGIN_INDEX_MASK
        for revision, blame in tracker.iter_blame(revisions)
    }


def _distribute_fixes(
    release_line_ids: Mapping[FileRevision, IntArray],
    removed_ids_by_fix: Mapping[Commit, list[IntArray]],
) -> FixedLines:
    """Split each fix evenly among the lines of a release whose ids it removed."""
    # The sentinel id -1 keeps the arrays non-empty for a release without lines.
    all_ids = np.concatenate([[-1], *release_line_ids.values()])
    distinct_ids, inverse_indexes = np.unique(all_ids, return_inverse=True)
    occurrences = np.bincount(inverse_indexes)
    fractions, fix_commits = np.zeros(len(distinct_ids)), []
    for fix_commit, id_arrays in removed_ids_by_fix.items():
        removed_ids = np.unique(np.concatenate(id_arrays))
        positions = np.searchsorted(distinct_ids, removed_ids).clip(max=len(distinct_ids) - 1)
        matched_positions = positions[distinct_ids[positions] == removed_ids]
        if len(matched_positions):
            fractions[matched_positions] += 1 / occurrences[matched_positions].sum()
            fix_commits.append(fix_commit)
    file_ends = np.cumsum([*map(len, release_line_ids.values())])
    fractions_by_file = np.split(fractions[inverse_indexes[1:]], file_ends)
    return FixedLines(fix_commits, dict(zip(release_line_ids, fractions_by_file, strict=False)))
