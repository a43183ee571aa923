"""Locate, in the diff of an origin, the lines for which SZZ blamed it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from dormant.history.blame import ORIGIN_INDEX_MASK, LineIdTracker
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.line_history import iter_earlier_revisions
from dormant.history.patches import list_added_line_indexes
from dormant.history.revisions import FileRevision
from dormant.labels.defects import Defect
from dormant.labels.szz.signals import load_signals

# The zero-based line indexes in each file revision that the origin wrote.
BlamedLines = dict[FileRevision, set[int]]
# Maps the id of a line, which survives moves and renames, to its revision and line index.
_LineLocations = dict[int, tuple[FileRevision, int]]


def find_blamed_lines(history: History, defects: Sequence[Defect]) -> list[BlamedLines]:
    """Return, for each of `defects`, the lines of its first origin that relate to its fix.

    An element is empty if no line does, as for an origin that only a commit message names.
    """
    revisions_by_commit = history.load_edited_revisions()
    origin_revisions = [revisions_by_commit[defect.origins[0].index] for defect in defects]
    signals_by_fix = load_signals(history, [defect.file_fix for defect in defects])
    faulty_revisions = {defect.file_fix.parent_revision for defect in defects}
    tracker = LineIdTracker(
        history.get_commits(), revisions_by_commit, ignored_commits=history.get_ignored_commits()
    )
    line_ids_by_revision = dict(tracker.iter_blame(faulty_revisions.union(*origin_revisions)))
    blamed_lines_by_defect = []
    for defect, revisions in zip(defects, origin_revisions, strict=True):
        file_fix, origin = defect.file_fix, defect.origins[0]
        signals, removing_commit = signals_by_fix[file_fix]
        # The upper bits of an id record a move between files, so they are masked out.
        locations: _LineLocations = {
            line_ids_by_revision[revision][line_index] & ORIGIN_INDEX_MASK: (revision, line_index)
            for revision in revisions
            if revision in line_ids_by_revision
            for line_index in _list_added_lines(revision)
        }
        # The groups are in order of SZZ's evidence, from the strongest to the weakest.
        line_groups = [
            file_fix.removed_lines,
            file_fix.adjacent_lines,
            signals.identifier_weights_by_line,
            signals.distances_by_line,
        ]
        if removing_commit is origin and signals.restored_fraction:
            line_groups = []  # The origin deleted the lines, so only their position remains.
        faulty_line_ids = line_ids_by_revision[file_fix.parent_revision]
        matches = (
            _locate_by_id(locations, (faulty_line_ids[line_index] for line_index in group))
            for group in line_groups
        )
        strongest_match = next(filter(None, matches), None)
        blamed_lines_by_defect.append(strongest_match or _locate_by_position(defect, origin))
    return blamed_lines_by_defect


def _list_added_lines(revision: FileRevision) -> Iterable[int]:
    """Return the indexes of the lines added since the first parent, or all of a new file's."""
    for _, hunks in revision.iter_parent_hunks():
        return list_added_line_indexes(hunks)
    return range(revision.edit.added_count if revision.edit else 0)


def _locate_by_id(locations: _LineLocations, line_ids: Iterable[int]) -> BlamedLines:
    """Return the locations of those `line_ids` that the origin added."""
    blamed_lines = defaultdict(set)
    for line_id in line_ids:
        if location := locations.get(line_id & ORIGIN_INDEX_MASK):
            revision, line_index = location
            blamed_lines[revision].add(line_index)
    return dict(blamed_lines)


def _locate_by_position(defect: Defect, origin: Commit) -> BlamedLines:
    """Return the lines that were, just after `origin`, at the positions that the fix changed."""
    file_fix = defect.file_fix
    changed_lines = [*file_fix.removed_lines, *file_fix.adjacent_lines]
    for revision, positions in iter_earlier_revisions(file_fix.parent_revision, changed_lines):
        if revision.commit is origin and positions:
            return {revision: set(positions.values())}
    return {}
