"""Extract the small edits of a change, each of which may also apply to a clone.

In this package, an "index" is a position among a file's lines of code, which exclude comments and
blank lines. A "line number" is a position among all of its lines. Both count from 0.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from dormant.analysis.review.change import Change
from dormant.common.patterns import compile_lazily
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.history import History
from dormant.history.patches import Rewrite
from dormant.history.revisions import RevisionDraft
from dormant.metrics.lines.code import (
    CLOSING_LINE,
    IMPORT_STATEMENT_LINE,
    LINE_DTYPE,
    load_encoded_code,
)

MAX_EDITS = 40  # A larger change is searched only exhaustively, which a gate requests.
MAX_EXHAUSTIVE_LINES = 10_000
MAX_EXHAUSTIVE_LINE_PAIRS = 4_000_000
MAX_PATTERN_REMOVED_LINES = 4
MAX_PATTERN_ADDED_LINES = 8
MIN_PATTERN_CHARACTERS = 7  # of the old code, excluding whitespace
MAX_PAIRED_HUNK_LINES = 30  # A larger hunk is split into single lines only in an exhaustive search.
MIN_PAIRED_LINE_SIMILARITY = 0.5  # the Jaccard index of the tokens of an old and a new line

IDENTIFIER_PATTERN = compile_lazily(rb"[\w\x80-\xff]+")
_TOKEN_PATTERN = compile_lazily(IDENTIFIER_PATTERN.pattern + rb"|\S")
_WORD_PATTERN = compile_lazily(rb"[A-Z]?[a-z]+|[A-Z]+|\d+")


def split_tokens(lines: Iterable[bytes]) -> list[bytes]:
    """Return the identifiers and the single-character symbols of `lines`, in order."""
    return _TOKEN_PATTERN.findall(b" ".join(lines))


def split_identifier_words(lines: Iterable[bytes]) -> set[bytes]:
    """Return the lowercase words of the identifiers in `lines`: maxRetry has max and retry."""
    return {word.lower() for word in _WORD_PATTERN.findall(b" ".join(lines))}


class CodeLines(Struct, frozen=True, eq=False):
    """The lines of code of one file revision, without its comments and blank lines."""

    revision: RevisionDraft
    rows: NDArray[np.void]  # one `LINE_DTYPE` record for each of `lines`
    lines: list[bytes]  # without trailing whitespace

    def find_indexes(self, line_numbers: Sequence[int]) -> list[int]:
        """Return the ascending indexes of those `line_numbers` that are lines of code."""
        return np.flatnonzero(np.isin(self.rows["number"], line_numbers)).tolist()

    def get_context_indexes(self, start: int, stop: int, line_count: int) -> list[int]:
        """Return the indexes of up to `line_count` lines on each side of `lines[start:stop]`."""
        context_start = max(start - line_count, 0)
        context_stop = min(stop + line_count, len(self.lines))
        return [*range(context_start, start), *range(stop, context_stop)]

    def get_line_keys(self, indexes: Sequence[int]) -> set[int]:
        """Return the checksums of the lines at `indexes`, which ignore whitespace and comments."""
        return set(self.rows["key"][indexes].tolist())


def read_code_lines(
    history: History, revisions: Sequence[RevisionDraft]
) -> dict[RevisionDraft, CodeLines]:
    """Read the blob of each of `revisions`, and return its lines of code."""
    encoded_code = dict(zip(revisions, load_encoded_code(history, revisions), strict=True))
    blobs = {revision: [revision.blob] for revision in revisions}
    code_by_revision = {}
    for revision, [text] in iter_jobs_with_texts(history.objects, blobs):
        rows = np.frombuffer(encoded_code[revision].rows, LINE_DTYPE)
        all_lines = text.split(b"\n")
        lines = [all_lines[line_number].rstrip() for line_number in rows["number"].tolist()]
        code_by_revision[revision] = CodeLines(revision, rows, lines)
    return code_by_revision


class TokenDiff(NamedTuple):
    """The tokens that an edit removes and adds. Two edits with equal diffs count as the same."""

    removed: frozenset[bytes]
    added: frozenset[bytes]


class EditPattern(Struct, frozen=True, eq=False, dict=True):
    """An edit that replaces `before.lines[start:stop]` with lines of `after`.

    For an insertion, that range is the two lines around the inserted ones, and both are kept.
    """

    before: CodeLines
    start: int
    stop: int
    after: CodeLines
    added_indexes: list[int]  # in `after`; empty for a deletion
    is_insertion: bool = False

    @cached_property
    def old_lines(self) -> list[bytes]:
        """The lines that a clone must match."""
        return self.before.lines[self.start : self.stop]

    @cached_property
    def new_lines(self) -> list[bytes]:
        """The lines that replace `old_lines`."""
        added_lines = [self.after.lines[index] for index in self.added_indexes]
        if self.is_insertion:
            return [self.old_lines[0], *added_lines, self.old_lines[1]]
        return added_lines

    @cached_property
    def token_diff(self) -> TokenDiff:
        """The tokens that occur less often, and more often, in `new_lines` than in `old_lines`."""
        old_counts = Counter(split_tokens(self.old_lines))
        new_counts = Counter(split_tokens(self.new_lines))
        return TokenDiff(frozenset(old_counts - new_counts), frozenset(new_counts - old_counts))

    @cached_property
    def character_count(self) -> int:
        """The number of characters of code in `old_lines`."""
        return int(self.before.rows["width"][self.start : self.stop].sum())

    @property
    def has_logic(self) -> bool:
        """Whether the first old line is neither an import nor just a closing bracket.

        An insertion may follow a closing bracket, unless the next line is one too.
        """
        kinds = self.before.rows["kind"][self.start : self.start + 1 + self.is_insertion].tolist()
        return IMPORT_STATEMENT_LINE not in kinds[:1] and set(kinds) != {CLOSING_LINE}


def get_skip_reason(change: Change, *, exhaustive: bool) -> str | None:
    """Return the limit that `change` exceeds, or None if it can be searched for clones."""
    if not exhaustive:
        return f"over {MAX_EDITS} edits" if change.edit_count > MAX_EDITS else None
    rewrites = [rewrite for code in change.code_changes.values() for rewrite in code.rewrites]
    if sum(len(rewrite.removed_lines) or 1 for rewrite in rewrites) > MAX_EXHAUSTIVE_LINES:
        return f"the change rewrites over {MAX_EXHAUSTIVE_LINES:,} lines"
    pair_count = sum(len(rewrite.removed_lines) * len(rewrite.added_lines) for rewrite in rewrites)
    if pair_count > MAX_EXHAUSTIVE_LINE_PAIRS:
        return (
            f"the change's hunks have over {MAX_EXHAUSTIVE_LINE_PAIRS:,} pairs of an old and a new"
            " line"
        )
    return None


def find_edit_patterns(
    history: History, change: Change, *, exhaustive: bool = False
) -> list[EditPattern]:
    """Return the edits of `change` that may be bug fixes, or [] if it exceeds the size limits.

    Edits that only rename a variable, move lines or change their nesting are excluded.
    """
    if get_skip_reason(change, exhaustive=exhaustive):
        return []
    rewrites_by_draft = {
        draft: [rewrite for rewrite in code_change.rewrites if not rewrite.renested_lines]
        for draft, code_change in change.code_changes.items()
    }
    drafts = [draft for draft, rewrites in rewrites_by_draft.items() if rewrites]
    code = read_code_lines(history, [*drafts, *(draft.parents[0] for draft in drafts)])
    patterns = [
        pattern
        for draft in drafts
        for rewrite in rewrites_by_draft[draft]
        for pattern in _iter_patterns(code[draft.parents[0]], code[draft], rewrite, exhaustive)
        if pattern.character_count >= MIN_PATTERN_CHARACTERS and pattern.has_logic
    ]
    return _exclude_moved_lines(_exclude_variable_renames(patterns))


def _iter_patterns(
    before: CodeLines, after: CodeLines, rewrite: Rewrite, exhaustive: bool
) -> Iterator[EditPattern]:
    """Yield `rewrite` as one pattern if it is small, and also each of its edited single lines."""
    removed_indexes = before.find_indexes(rewrite.removed_lines)
    added_indexes = after.find_indexes(rewrite.added_lines)
    adds_few_lines = _is_contiguous(added_indexes, MAX_PATTERN_ADDED_LINES)
    if not removed_indexes:
        neighbors = before.find_indexes(rewrite.adjacent_lines)
        is_between_lines = len(neighbors) == 2 and neighbors[0] + 1 == neighbors[1]
        if added_indexes and adds_few_lines and is_between_lines:
            start, stop = neighbors[0], neighbors[1] + 1
            yield EditPattern(before, start, stop, after, added_indexes, is_insertion=True)
        return
    if adds_few_lines and _is_contiguous(removed_indexes, MAX_PATTERN_REMOVED_LINES):
        yield EditPattern(before, removed_indexes[0], removed_indexes[-1] + 1, after, added_indexes)
        if len(removed_indexes) == 1:
            return
    hunk_size = max(len(removed_indexes), len(added_indexes))
    is_pairable = len(removed_indexes) > 1 and hunk_size <= MAX_PAIRED_HUNK_LINES
    if added_indexes and (is_pairable or exhaustive):
        yield from _pair_single_lines(before, removed_indexes, after, added_indexes)


def _pair_single_lines(
    before: CodeLines, removed_indexes: list[int], after: CodeLines, added_indexes: list[int]
) -> Iterator[EditPattern]:
    """Yield a pattern from each removed line to the most similar added line, if one is similar."""
    tokens_by_added_index = {
        index: set(split_tokens([after.lines[index]])) for index in added_indexes
    }
    for removed_index in removed_indexes:
        old_tokens = set(split_tokens([before.lines[removed_index]]))
        similarities = {
            index: len(old_tokens & new_tokens) / len(old_tokens | new_tokens)
            for index, new_tokens in tokens_by_added_index.items()
        }
        best_index = max(similarities, key=similarities.__getitem__)
        if similarities[best_index] >= MIN_PAIRED_LINE_SIMILARITY:
            yield EditPattern(before, removed_index, removed_index + 1, after, [best_index])


def _is_contiguous(indexes: list[int], max_length: int) -> bool:
    """Return whether the ascending `indexes` have no gap, and number at most `max_length`."""
    return not indexes or indexes[-1] - indexes[0] < len(indexes) <= max_length


def _exclude_variable_renames(patterns: list[EditPattern]) -> list[EditPattern]:
    """Drop the edits that replace an identifier at both an assignment and a use in one file."""
    assignments = set[tuple[CodeLines, TokenDiff]]()
    uses = set[tuple[CodeLines, TokenDiff]]()
    for pattern in patterns:
        token_diff = pattern.token_diff
        if len(token_diff.removed) == len(token_diff.added) == 1:
            [identifier] = token_diff.removed
            # The identifier precedes `=`, `:=` or the `in` of a loop.
            assignment_regex = rb"(?<![\w.])%s *(?::?=(?!=)|in\b)" % re.escape(identifier)
            is_assignment = re.search(assignment_regex, pattern.old_lines[0])
            (assignments if is_assignment else uses).add((pattern.before, token_diff))
    renames = assignments & uses
    return [pattern for pattern in patterns if (pattern.before, pattern.token_diff) not in renames]


def _exclude_moved_lines(patterns: list[EditPattern]) -> list[EditPattern]:
    """Drop each deletion of a line that another pattern adds, because that line was not faulty."""
    added_keys = {
        key for pattern in patterns for key in pattern.after.get_line_keys(pattern.added_indexes)
    }
    return [
        pattern
        for pattern in patterns
        if pattern.added_indexes
        or added_keys.isdisjoint(pattern.before.get_line_keys(range(pattern.start, pattern.stop)))
    ]
