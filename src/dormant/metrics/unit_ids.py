"""Stable ids for units: functions, tasks and resources.

An id is a digest of the unit's *origin*: the commit, path and line at which the line with its name
was first written. That line is traced back through the diffs, so no earlier revision is parsed.
All line indexes in this module count from 0.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from dormant.common.arrays import IntArray
from dormant.common.memoize import memoize
from dormant.common.patterns import compile_lazily
from dormant.history.cache import compute_digest
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.patches import SAME_FILE, CarriedLines, Hunk
from dormant.history.revisions import FileRevision
from dormant.languages.units import Unit

UNIT_ID_LENGTH = 12  # characters
_NO_LINE = -1
# A moved block that starts at most this many lines below a name line implies that it moved too.
_MAX_LINES_BEFORE_MOVED_BLOCK = 2
# A hunk that grows by at most this many lines may be one signature spread over more lines.
_MAX_SIGNATURE_GROWTH_LINES = 12
_MAX_ANNOTATION_LINES = 20  # The name of a unit is searched for this far below its first line.
# This matches a name, a NUL byte, and a line that has the name as a whole word. It saves compiling
# a pattern for each name.
_NAME_IN_LINE = compile_lazily(rb"([^\0]*+)\0.*?(?<![\w-])\1(?![\w-])")

# A commit id, a path and a line index. It must remain a plain tuple, since ids are its digest.
UnitOrigin = tuple[str, str, int]
# The origins that are already known, keyed by the index of a revision and a line index in it.
UnitOriginCache = dict[tuple[int, int], UnitOrigin]
# By the revision that lines were moved out of: each move, with the revision that it moved them to.
_MoveIndex = dict[FileRevision, list[tuple[FileRevision, CarriedLines]]]


class _LineLocation(NamedTuple):
    revision: FileRevision
    line_index: int


def compute_unit_ids(
    history: History, revision: FileRevision, name_lines: list[int], origin_cache: UnitOriginCache
) -> list[str]:
    """Return the id of each unit of `revision`, given its line from `find_name_line`.

    The origins are added to `origin_cache`, which shortens the search from any later revision.
    """
    return convert_origins_to_ids(find_unit_origins(history, revision, name_lines, origin_cache))


def find_unit_origins(
    history: History, revision: FileRevision, name_lines: list[int], origin_cache: UnitOriginCache
) -> list[UnitOrigin]:
    """Return the origin of each of `name_lines`. The search ends at any boundary commit."""
    line_indexes = np.array(name_lines, np.int64)
    origins_by_unit = dict(_trace_origins(history, revision, line_indexes, origin_cache))
    origins = [origins_by_unit[unit_index] for unit_index in range(len(name_lines))]
    for name_line, origin in zip(name_lines, origins, strict=True):
        origin_cache[revision.index, name_line] = origin
    return origins


def convert_origins_to_ids(origins: Sequence[UnitOrigin]) -> list[str]:
    """Return the id of each unit of one file, given the units' `origins`."""
    occurrence_counts = Counter[UnitOrigin]()
    unit_ids = []
    for origin in origins:
        occurrence_counts[origin] += 1  # Two units may start on the same line.
        unit_ids.append(compute_digest(origin, occurrence_counts[origin])[:UNIT_ID_LENGTH])
    return unit_ids


def find_name_line(unit: Unit, lines: Sequence[bytes]) -> int:
    """Return the index of the first line of `unit` that has its name, or else of its first line.

    That line is more stable than the first, because annotations above it are added and removed.
    """
    short_name = re.split(r"[./]", unit.name)[-1]
    prefix = short_name.encode() + b"\0"
    first_line = unit.start - 1
    candidates = range(first_line, min(unit.end, unit.start + _MAX_ANNOTATION_LINES))
    return next(
        (index for index in candidates if _NAME_IN_LINE.match(prefix + lines[index])), first_line
    )


def _trace_origins(
    history: History, revision: FileRevision, line_indexes: IntArray, origin_cache: UnitOriginCache
) -> Iterator[tuple[int, UnitOrigin]]:
    """Yield the index of each unit with its origin, in no particular order.

    `line_indexes` has each unit's name line. It is updated in place as the units are traced back.
    Revisions are visited newest first, so that each is visited once, with all units that reach it.
    """
    all_revisions = history.load_revisions().revisions
    pending_units_by_revision: dict[int, list[int]] = defaultdict(list)
    negated_revision_heap: list[int] = []

    def enqueue_units(target: FileRevision, unit_indexes: list[int]) -> None:
        if not unit_indexes:
            return
        if target.index not in pending_units_by_revision:
            heappush(negated_revision_heap, -target.index)
        pending_units_by_revision[target.index] += unit_indexes

    enqueue_units(revision, list(range(len(line_indexes))))
    while negated_revision_heap:
        revision = all_revisions[-heappop(negated_revision_heap)]
        unit_indexes = pending_units_by_revision.pop(revision.index)
        if revision.commit.is_boundary:
            for unit_index in unit_indexes:
                yield unit_index, (revision.commit.id, revision.path, int(line_indexes[unit_index]))
            continue
        if origin_cache:
            unit_lines = zip(unit_indexes, line_indexes[unit_indexes].tolist(), strict=True)
            cached_origins = {
                unit_index: origin
                for unit_index, line_index in unit_lines
                if (origin := origin_cache.get((revision.index, line_index)))
            }
            yield from cached_origins.items()
            unit_indexes = [index for index in unit_indexes if index not in cached_origins]

        unresolved_units = np.array(unit_indexes, dtype=np.int64)
        for parent, hunks in revision.iter_parent_hunks():
            old_lines = _map_unchanged_lines(hunks, line_indexes[unresolved_units])
            is_unchanged = old_lines >= 0
            unchanged_units = unresolved_units[is_unchanged]
            unresolved_units = unresolved_units[~is_unchanged]
            line_indexes[unchanged_units] = old_lines[is_unchanged]
            enqueue_units(parent, unchanged_units.tolist())
        # This revision wrote the remaining name lines. Each was moved, edited or newly created.
        for unit_index in unresolved_units.tolist():
            line_index = int(line_indexes[unit_index])
            if previous := _find_previous_location(history, revision, line_index):
                line_indexes[unit_index] = previous.line_index
                enqueue_units(previous.revision, [unit_index])
            else:
                yield unit_index, (revision.commit.id, revision.path, line_index)


def _map_unchanged_lines(hunks: list[Hunk], line_indexes: IntArray) -> IntArray:
    """Return the index of each line before `hunks` were applied, or `_NO_LINE` if one added it."""
    # The empty hunk gives the lines before the first real hunk a preceding one.
    old_starts, removed_counts, new_starts, added_counts = np.array([(0, 0, 0, 0), *hunks]).T
    preceding_hunks = np.searchsorted(new_starts, line_indexes, side="right") - 1
    offsets_after_hunk = line_indexes - (new_starts + added_counts)[preceding_hunks]
    old_lines = (old_starts + removed_counts)[preceding_hunks] + offsets_after_hunk
    return np.where(offsets_after_hunk >= 0, old_lines, _NO_LINE)


def _find_previous_location(
    history: History, revision: FileRevision, line_index: int
) -> _LineLocation | None:
    """Return the line that a line which `revision` wrote descends from, or None if it is new.

    An old line has one successor: itself if it is unchanged, else its first moved copy, else a
    line that is inferred from its position. The result depends only on the position of the line,
    so the unit's later growth changes no id.
    """
    all_moves = revision.edit.line_mapping.carried_lines if revision.edit else []
    nearby_moves = [
        move
        for move in all_moves
        if move.new_start <= line_index + _MAX_LINES_BEFORE_MOVED_BLOCK
        and move.new_start + move.line_count > line_index
    ]
    if nearby_moves and nearby_moves[0].new_start <= line_index:
        return _find_move_source(history, revision, nearby_moves[0], line_index)
    for parent, hunks in revision.iter_parent_hunks():
        old_line = _find_replaced_line(hunks, line_index)
        if old_line is not None and not _find_move_target(history, revision, parent, old_line):
            return _LineLocation(parent, old_line)
    # Move detection skips a short first line, but it does find the lines below it.
    if nearby_moves:
        return _find_move_source(history, revision, nearby_moves[0], line_index)
    return None


def _find_replaced_line(hunks: list[Hunk], line_index: int) -> int | None:
    """Return the old line that an added line replaces, judged by its position in its hunk."""
    old_start, removed_count, new_start, added_count = next(
        hunk for hunk in hunks if hunk.new_start <= line_index < hunk.new_start + hunk.added_count
    )
    is_expanded_signature = (
        removed_count > 0
        and line_index == new_start
        and added_count <= removed_count + _MAX_SIGNATURE_GROWTH_LINES
    )
    if removed_count == added_count or is_expanded_signature:
        return old_start + line_index - new_start
    distance_from_end = new_start + added_count - line_index
    if distance_from_end > removed_count:
        return None
    return old_start + removed_count - distance_from_end


def _find_move_source(
    history: History, revision: FileRevision, move: CarriedLines, line_index: int
) -> _LineLocation | None:
    """Return the location that `move` took a line from, unless that has another successor."""
    source = _get_source_revision(history, revision, move)
    parent = source.parents[0]
    old_line = max(move.old_start + line_index - move.new_start, 0)
    hunks = dict(source.iter_parent_hunks()).get(parent)
    if hunks is not None and not any(
        hunk.old_start <= old_line < hunk.old_start + hunk.removed_count for hunk in hunks
    ):
        return None  # The old line was not removed, so it is its own successor.
    first_target = _find_move_target(history, revision, parent, old_line)
    if first_target in (None, _LineLocation(revision, line_index)):
        return _LineLocation(parent, old_line)
    return None


def _find_move_target(
    history: History, revision: FileRevision, parent: FileRevision, old_line: int
) -> _LineLocation | None:
    """Return the first location to which the commit of `revision` moved a line of `parent`."""
    for target, move in _index_moves(history, revision.commit).get(parent, ()):
        if move.old_start <= old_line < move.old_start + move.line_count:
            return _LineLocation(target, move.new_start + old_line - move.old_start)
    return None


@memoize
def _index_moves(history: History, commit: Commit) -> _MoveIndex:
    """Return the moves of `commit`, keyed by the revision that they take lines from."""
    move_index: _MoveIndex = defaultdict(list)
    for target in history.load_edited_revisions()[commit.index]:
        for move in target.edit.line_mapping.carried_lines if target.edit else ():
            source = _get_source_revision(history, target, move)
            move_index[source.parents[0]].append((target, move))
    return move_index


def _get_source_revision(
    history: History, target: FileRevision, move: CarriedLines
) -> FileRevision:
    """Return the revision, in the commit of `target`, of the file that `move` takes lines from."""
    if move.source_index == SAME_FILE:
        return target
    return history.load_edited_revisions()[target.commit.index][move.source_index]
