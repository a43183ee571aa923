"""Locate the changed line of a file to which a finding is attached.

Rules reason about the lines of the base, but a code host can annotate only a changed line.
"""

from bisect import bisect_left
from functools import cached_property

import numpy as np

from dormant.history.patches import Hunk, list_added_line_indexes
from dormant.history.revisions import RevisionDraft
from dormant.languages.registry import extract_units
from dormant.languages.units import Unit
from dormant.metrics.changes.written_code import list_written_lines
from dormant.metrics.lines.code import CLOSING_LINE, IMPORT_STATEMENT_LINE, LINE_DTYPE, encode_code


class ChangedLines:
    """The changed lines of code of one file, excluding imports.

    A `base_line_index` counts from 0 in the file at the base. Every other line number counts from
    1 in the file after the change.
    """

    def __init__(self, draft: RevisionDraft, text: bytes) -> None:
        """Find the changed lines of `draft`, whose content is `text`."""
        self._path = draft.path
        self._text = text
        self._lines = text.split(b"\n")
        self.line_count = len(self._lines) if self._lines[-1] else len(self._lines) - 1
        new_file_hunks = [Hunk(0, 0, 0, self.line_count)]
        self._hunks = next((hunks for _, hunks in draft.iter_parent_hunks()), new_file_hunks)

        rows = np.frombuffer(encode_code(draft.path, text).rows, LINE_DTYPE)
        import_indexes = set(rows["number"][rows["kind"] == IMPORT_STATEMENT_LINE].tolist())
        closing_indexes = set(rows["number"][rows["kind"] == CLOSING_LINE].tolist())
        self._changed_indexes = [
            index
            for index in list_written_lines(draft)
            if index not in import_indexes and index not in closing_indexes
        ]
        if not self._changed_indexes:
            # Fall back to closing brackets, and to lines that were only moved or reformatted.
            code_indexes = set(rows["number"].tolist()) - import_indexes
            added_indexes = list_added_line_indexes(self._hunks)
            self._changed_indexes = sorted(code_indexes.intersection(added_indexes))

    @property
    def first_line(self) -> int | None:
        """The number of the first changed line, or None if there is none."""
        return self._changed_indexes[0] + 1 if self._changed_indexes else None

    def find_nearest_line(self, base_line_index: int) -> int | None:
        """Return the changed line nearest to a line of the base, or the later one on a tie."""
        if not self._changed_indexes:
            return None
        target_index = self._map_to_new_index(base_line_index)
        position = bisect_left(self._changed_indexes, target_index)
        neighbors = self._changed_indexes[max(position - 1, 0) : position + 1]
        return min(neighbors, key=lambda index: (abs(index - target_index), -index)) + 1

    def is_in_changed_unit(self, base_line_index: int) -> bool:
        """Return whether the unit around a line of the base contains the nearest changed line."""
        unit = self.find_unit(self._map_to_new_index(base_line_index) + 1)
        nearest_line = self.find_nearest_line(base_line_index) or 0
        return unit is not None and unit.start <= nearest_line <= unit.end

    def find_unit(self, line: int) -> Unit | None:
        """Return the innermost function, task or resource that contains `line`, if any."""
        return next((unit for unit in self._units[::-1] if unit.start <= line <= unit.end), None)

    def get_line_length(self, line: int) -> int:
        """Return the number of characters in `line`, excluding its line ending."""
        return len(self._lines[line - 1].decode(errors="replace").rstrip("\r"))

    @cached_property
    def _units(self) -> list[Unit]:
        return extract_units(self._path, self._text)

    def _map_to_new_index(self, base_line_index: int) -> int:
        """Return the 0-based position after the change of a line, or of what replaced it."""
        preceding_hunk_count = bisect_left(self._hunks, (base_line_index + 1,))
        if not preceding_hunk_count:
            return base_line_index
        old_start, removed_count, new_start, added_count = self._hunks[preceding_hunk_count - 1]
        offset = base_line_index - old_start
        if offset < removed_count:
            return new_start + min(offset, added_count - 1)
        return new_start + offset - removed_count + added_count
