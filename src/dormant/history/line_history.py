"""Follow lines and line ranges back through the earlier revisions of a file.

Everything here is derived from the revisions' edits, so no file content is read.
"""

from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from dormant.history.lexed_lines import splice_line_values
from dormant.history.moved_lines import LineChecksums
from dormant.history.patches import SAME_FILE, Hunk, map_to_old_line
from dormant.history.revision_graph import RevisionGraph
from dormant.history.revisions import FileRevision

# In a hunk of up to this many lines, a range boundary maps to the same relative position among the
# removed lines. A larger hunk has probably replaced unrelated code.
MAX_MAPPED_REWRITE_LINES = 10
# A range is not followed into a parent in which it is longer than FACTOR * length + MARGIN lines.
# A long block was then deleted from within it, and that block's history is not the range's.
_MAX_RANGE_GROWTH_FACTOR = 3
_MAX_RANGE_GROWTH_MARGIN = 10

LineRange = tuple[int, int]  # The start and the stop, from 0. The stop is excluded.
# A revision index with a start and a stop. It is a plain tuple, which is faster to create.
_RevisionRange = tuple[int, int, int]


def iter_earlier_revisions(
    revision: FileRevision, lines: Collection[int]
) -> Iterator[tuple[FileRevision, dict[int, int]]]:
    """Yield `revision` and then its ancestors, each with a mapping from `lines` to its own lines.

    A line maps to the line that it was or that it replaced, and is omitted before its insertion. At
    a merge, the parent that has more of the lines is followed.
    """
    line_map = {line: line for line in lines}
    while True:
        yield revision, line_map
        best_parent, best_map = None, line_map
        for parent, hunks in revision.iter_parent_hunks():
            parent_map = _map_lines_to_parent(hunks, line_map)
            if best_parent is None or len(parent_map) > len(best_map):
                best_parent, best_map = parent, parent_map
        if best_parent is None:
            return
        revision, line_map = best_parent, best_map


def _map_lines_to_parent(hunks: list[Hunk], line_map: Mapping[int, int]) -> dict[int, int]:
    return {
        original_line: old_line
        for original_line, new_line in line_map.items()
        if (old_line := map_to_old_line(hunks, new_line)) is not None
    }


def iter_line_checksums(
    revisions: Collection[FileRevision],
) -> Iterator[tuple[FileRevision, LineChecksums]]:
    """Yield each of `revisions` that has an edit with the checksums of its lines, parents first.

    A line that was only reformatted keeps its earlier checksum, so it compares as unchanged.
    """
    # The base of a revision is its first readable parent, with the hunks since that parent.
    bases: dict[FileRevision, tuple[FileRevision, list[Hunk]] | None] = {}
    for revision in revisions:
        while revision not in bases:
            bases[revision] = base = next(revision.iter_parent_hunks(), None)
            revision = base[0] if base else revision
    remaining_child_counts = Counter(base[0] for base in bases.values() if base)
    checksums_by_parent: dict[FileRevision, LineChecksums] = {}
    for revision in sorted(bases, key=lambda revision: revision.index):
        if not (edit := revision.edit):
            continue
        checksums = array("I", edit.added_checksums)
        if base := bases[revision]:
            parent, hunks = base
            old_checksums = checksums_by_parent[parent]
            remaining_child_counts[parent] -= 1
            if not remaining_child_counts[parent]:
                del checksums_by_parent[parent]
            checksums = splice_line_values(old_checksums, hunks, checksums)
            for line, checksum in edit.line_mapping.toggled_checksums.items():
                checksums[line] = checksum
            for new_start, source_index, old_start, line_count in edit.line_mapping.carried_lines:
                if source_index == SAME_FILE:
                    carried_checksums = old_checksums[old_start : old_start + line_count]
                    checksums[new_start : new_start + line_count] = carried_checksums
        if remaining_child_counts[revision]:
            checksums_by_parent[revision] = checksums
        if revision in revisions:
            yield revision, checksums


class RangeChange(NamedTuple):
    """The numbers of lines that one revision added to and deleted from a range."""

    revision_index: int
    added_count: int
    deleted_count: int


class RangeTracker:
    """Finds the revisions that changed a range of lines, like `git log -L`.

    Revisions before `min_revision_index` are ignored. The result for every intermediate range is
    retained, so repeated queries share work.
    """

    def __init__(self, graph: RevisionGraph, min_revision_index: int = 0) -> None:
        self._graph = graph
        self._min_revision_index = min_revision_index
        self._changes_by_range: dict[_RevisionRange, frozenset[RangeChange]] = {}

    def find_changes(self, revision_index: int, line_range: LineRange) -> frozenset[RangeChange]:
        """Return the changes to `line_range` by a revision and its ancestors, except by merges."""
        changes_by_range = self._changes_by_range
        requested_range = (revision_index, *line_range)
        # The stack replaces recursion, which a long history would take past Python's limit.
        stack = [(requested_range, *self._trace_range(*requested_range))]
        while stack:
            current_range, sources, current_changes = stack[-1]
            if pending_sources := [source for source in sources if source not in changes_by_range]:
                stack += ((source, *self._trace_range(*source)) for source in pending_sources)
                continue
            source_changes = [changes_by_range[source] for source in sources]
            changes, *other_changes = source_changes or [frozenset()]
            if other_changes or current_changes:  # Otherwise the set is shared, not copied.
                changes = changes.union(*other_changes, current_changes)
            changes_by_range[current_range] = changes
            stack.pop()
        return changes_by_range[requested_range]

    def _trace_range(
        self, revision_index: int, start: int, stop: int
    ) -> tuple[list[_RevisionRange], list[RangeChange]]:
        """Return the ranges that the lines came from, and the revision's change, if any."""
        if revision_index < self._min_revision_index:
            return [], []
        line_count = stop - start
        max_old_line_count = _MAX_RANGE_GROWTH_FACTOR * line_count + _MAX_RANGE_GROWTH_MARGIN
        sources = []
        added_count, deleted_count, is_changed = line_count, 0, True  # These apply to a new file.
        parent_indexes = self._graph.parent_indexes[revision_index]
        hunks_by_parent = self._graph.get_line_mapping(revision_index).hunks_by_parent
        for parent_index, hunks in zip(parent_indexes, hunks_by_parent, strict=False):
            if hunks is None:
                continue
            old_start, old_stop, added_count, is_changed = _map_range_to_parent(hunks, start, stop)
            old_line_count = old_stop - old_start
            deleted_count = max(old_line_count - line_count + added_count, 0)
            if 0 < old_line_count <= max_old_line_count:
                sources.append((parent_index, old_start, old_stop))
        if len(parent_indexes) > 1:
            return sources, []
        if 2 * added_count > line_count and (move := self._find_move(revision_index, start, stop)):
            source, carried_count = move
            sources = [source]
            added_count, deleted_count = line_count - carried_count, 0
            is_changed = carried_count < line_count
        changes = [RangeChange(revision_index, added_count, deleted_count)] if is_changed else []
        return sources, changes

    def _find_move(
        self, revision_index: int, start: int, stop: int
    ) -> tuple[_RevisionRange, int] | None:
        """Return the earlier range and the number of carried lines, if most lines were carried.

        The earlier range is positioned by the longest run of carried lines.
        """
        overlaps = {}
        for carried in self._graph.get_line_mapping(revision_index).carried_lines:
            carried_stop = carried.new_start + carried.line_count
            overlap = min(carried_stop, stop) - max(carried.new_start, start)
            if overlap > 0:
                overlaps[carried] = overlap
        carried_count = sum(overlaps.values())
        if 2 * carried_count <= stop - start:
            return None
        new_start, source_index, old_start, _ = max(overlaps, key=overlaps.__getitem__)
        source = self._graph.find_carried_source(revision_index, source_index)
        offset = old_start - new_start
        return (source, max(start + offset, 0), stop + offset), carried_count


def _map_range_to_parent(
    hunks: Sequence[Hunk], start: int, stop: int
) -> tuple[int, int, int, bool]:
    """Return the range's old start and stop, its number of added lines, and whether it changed."""
    parent_start, parent_stop = start, stop
    added_in_range, is_changed = 0, False
    for old_start, removed_count, new_start, added_count in hunks:
        if new_start >= stop:
            break
        new_stop = new_start + added_count
        offset = old_start + removed_count - new_stop
        if new_stop > start:
            added_in_range += min(new_stop, stop) - max(new_start, start)
            is_changed = True
        maps_by_position = (
            removed_count == added_count
            or max(removed_count, added_count) <= MAX_MAPPED_REWRITE_LINES
        )
        # A boundary within a hunk that does not map by position excludes the hunk's old lines.
        if new_stop <= start:
            parent_start = start + offset
        elif new_start <= start:
            if maps_by_position:
                parent_start = old_start + (start - new_start) * removed_count // added_count
            else:
                parent_start = old_start + removed_count
        if new_stop < stop:
            parent_stop = stop + offset
        elif maps_by_position:  # The double negation rounds the division up.
            parent_stop = old_start - (new_start - stop) * removed_count // added_count
        else:
            parent_stop = old_start
    return parent_start, parent_stop, added_in_range, is_changed
