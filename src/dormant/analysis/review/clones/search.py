"""Find every clone to which one of a change's edit patterns can be applied."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dormant.analysis.review.change import Change
from dormant.analysis.review.clones.edits import (
    CodeLines,
    EditPattern,
    find_edit_patterns,
    read_code_lines,
    split_tokens,
)
from dormant.analysis.review.clones.identifiers import (
    IdentifierMap,
    match_identifiers,
    reindent_lines,
    rename_identifiers,
    renames_only_variables,
)
from dormant.analysis.review.clones.line_index import LineIndex
from dormant.history.history import History

CONTEXT_LINE_COUNT = 6  # the number of lines that are compared on each side of a clone


class SharedContext(NamedTuple):
    """The lines next to an edit that also surround its clone, apart from renamed variables."""

    lines: list[bytes]
    identifier_map: IdentifierMap  # covers both the edited lines and `lines`


@dataclass(frozen=True, eq=False)
class CloneMatch:
    """A clone of the old lines of `pattern`, located at `code.lines[start:stop]`."""

    pattern: EditPattern
    code: CodeLines
    start: int
    identifier_map: IdentifierMap
    candidate_count: int  # the number of locations that resemble the pattern's old lines
    edit_count: int  # the number of times that the change makes this edit
    new_line_occurrences: int  # how often the pattern's first added line occurs in the repository

    @property
    def stop(self) -> int:
        """The index after the clone's last line."""
        return self.start + len(self.pattern.old_lines)

    @property
    def lines(self) -> list[bytes]:
        """The current text of the clone."""
        return self.code.lines[self.start : self.stop]

    @property
    def line_numbers(self) -> list[int]:
        """The numbers of `lines` in their file, counted from 0."""
        return list(self.code.rows["number"][self.start : self.stop].tolist())

    @cached_property
    def renamed_identifiers(self) -> IdentifierMap:
        """The entries of `identifier_map` in which the clone's identifier differs."""
        return {
            original: renamed
            for original, renamed in self.identifier_map.items()
            if original != renamed
        }

    @cached_property
    def shared_context(self) -> SharedContext:
        """The matching lines above and below the clone, up to the first mismatch on each side."""
        pattern = self.pattern
        original_lines, clone_lines = pattern.before.lines, self.code.lines
        lines_above = (original_lines[: pattern.start][::-1], clone_lines[: self.start][::-1])
        lines_below = (original_lines[pattern.stop :], clone_lines[self.stop :])
        shared_lines, identifier_map = [], self.identifier_map
        for original_side, clone_side in lines_above, lines_below:
            line_pairs = zip(original_side[:CONTEXT_LINE_COUNT], clone_side, strict=False)
            for original_line, clone_line in line_pairs:
                extended_map = match_identifiers([original_line], [clone_line], identifier_map)
                if not (extended_map and renames_only_variables([original_line], extended_map)):
                    break
                identifier_map = extended_map
                shared_lines.append(original_line)
        return SharedContext(shared_lines, identifier_map)

    @cached_property
    def new_lines(self) -> list[bytes]:
        """The proposed replacement of `lines`, with the clone's identifiers and indentation."""
        new_lines = rename_identifiers(self.pattern.new_lines, self.shared_context.identifier_map)
        return reindent_lines(new_lines, self.pattern.old_lines[0], self.lines[0])

    @property
    def is_already_edited(self) -> bool:
        """Whether the first line that the edit would add is already in or near the clone."""
        pattern = self.pattern
        if not pattern.added_indexes:
            return False
        # A clone can be close to the original edit, whose added lines must not count.
        is_same_file = self.code.revision is pattern.after.revision
        ignored_indexes = pattern.added_indexes if is_same_file else ()
        context_lines = [
            self.code.lines[index]
            for index in self.code.get_context_indexes(self.start, self.stop, CONTEXT_LINE_COUNT)
            if index not in ignored_indexes
        ]
        added_tokens = split_tokens([self.new_lines[1 if pattern.is_insertion else 0]])
        return any(split_tokens([line]) == added_tokens for line in (*self.lines, *context_lines))


def find_clone_matches(
    history: History, change: Change, *, exhaustive: bool = False
) -> Iterator[CloneMatch]:
    """Yield each clone of code that `change` edits, if the clone lacks that edit.

    `exhaustive` raises the limits on the size of the change; see `get_skip_reason`.
    """
    if not (patterns := find_edit_patterns(history, change, exhaustive=exhaustive)):
        return
    line_index = LineIndex(history, change)
    edit_counts = Counter(pattern.token_diff for pattern in patterns)
    candidates_by_pattern = {
        pattern: candidates
        for pattern in patterns
        if (candidates := line_index.find_candidates(pattern))
    }
    revisions = dict.fromkeys(
        location.revision for locations in candidates_by_pattern.values() for location in locations
    )
    code_by_revision = read_code_lines(history, list(revisions))
    for pattern, candidates in candidates_by_pattern.items():
        first_added_keys = pattern.after.get_line_keys(pattern.added_indexes[:1])
        new_line_occurrences = sum(map(line_index.count_occurrences, first_added_keys))
        for revision, start in candidates:
            code = code_by_revision[revision]
            if (identifier_map := _map_identifiers(pattern, code, start)) is None:
                continue
            match = CloneMatch(
                pattern,
                code,
                start,
                identifier_map,
                candidate_count=len(candidates),
                edit_count=edit_counts[pattern.token_diff],
                new_line_occurrences=new_line_occurrences,
            )
            # If the clone has another name for a token that the edit removes, it is not faulty.
            renames_removed_token = pattern.token_diff.removed & match.renamed_identifiers.keys()
            if not (renames_removed_token or match.is_already_edited):
                yield match


def _map_identifiers(pattern: EditPattern, code: CodeLines, start: int) -> IdentifierMap | None:
    """Return the identifier map for the candidate at `start`, or None if it is not a clone."""
    stop = start + len(pattern.old_lines)
    pattern_keys = pattern.before.rows["key"][pattern.start : pattern.stop]
    if (code.rows["key"][start:stop] == pattern_keys).all():
        # The code is identical. Comparing the texts would fail if a trailing comment differs.
        return {token: token for token in split_tokens(pattern.old_lines)}
    return match_identifiers(pattern.old_lines, code.lines[start:stop], {})
