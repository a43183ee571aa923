"""Compare a change with an earlier commit whose lines it removes, to detect a revert."""

from collections.abc import Sequence

from msgspec import Struct

from dormant.analysis.review.change import Change
from dormant.analysis.review.clones.edits import CodeLines, read_code_lines
from dormant.analysis.review.context import ReviewContext
from dormant.common.patterns import compile_lazily
from dormant.history.moved_lines import DISTINCTIVE_BIT
from dormant.history.patches import Rewrite
from dormant.history.revisions import RevisionDraft
from dormant.labels.file_fixes import CodeChange
from dormant.metrics.lines.code import CLOSING_LINE, IMPORT_STATEMENT_LINE

MAX_REVERTED_FIX_LINES = 30
_VERSION_NUMBER_PATTERN = compile_lazily(rb"\d+(?:\.\d+)+")


class RewrittenLines(Struct, frozen=True):
    """The lines that an earlier commit wrote in one file, and that the change removes."""

    draft: RevisionDraft
    base_line_indexes: list[int]  # ascending, counted from 0 in the file at the base
    file_fix: CodeChange  # what that commit changed in the file
    faulty_revision: RevisionDraft  # the file before that commit


class FixComparison(Struct, frozen=True):
    """One file in three states: before an earlier fix, at the base, and after the change."""

    draft: RevisionDraft
    base_line_indexes: list[int]  # the lines of the fix that the change removes
    rewrites: list[Rewrite]  # the hunks of the change that remove those lines
    file_fix: CodeChange
    faulty_code: CodeLines
    base_code: CodeLines
    new_code: CodeLines

    def has_logic(self) -> bool:
        """Return whether any removed line of the fix is more than an import or closing bracket."""
        kinds = self.base_code.rows["kind"][self.base_code.find_indexes(self.base_line_indexes)]
        return not {IMPORT_STATEMENT_LINE, CLOSING_LINE}.issuperset(kinds.tolist())

    def is_revert(self) -> bool:
        """Return whether the change restores the faulty lines, or just deletes the added lines."""
        added_keys = _get_line_keys(self.new_code, self._list_added_lines())
        for rewrite in self.file_fix.rewrites:
            faulty_keys = _get_line_keys(self.faulty_code, rewrite.removed_lines)
            # This bit marks a line that is too long to reappear by coincidence.
            is_distinctive = any(key & DISTINCTIVE_BIT for key in faulty_keys)
            is_restored = faulty_keys and faulty_keys <= added_keys
            if is_restored and (is_distinctive or faulty_keys == added_keys):
                return True
        removed_count = sum(len(rewrite.removed_lines) for rewrite in self.rewrites)
        only_deletes_fixed_lines = not added_keys and removed_count == len(self.base_line_indexes)
        return (
            self.file_fix.is_addition_only
            and only_deletes_fixed_lines
            and removed_count >= len(self.file_fix.added_lines) / 2
        )

    def is_version_update(self) -> bool:
        """Return whether the change alters only the version numbers in the lines of the fix."""
        old_lines = _strip_version_numbers(self.base_code, self.base_line_indexes)
        return old_lines <= _strip_version_numbers(self.new_code, self._list_added_lines())

    def _list_added_lines(self) -> list[int]:
        return [line for rewrite in self.rewrites for line in rewrite.added_lines]


def compare_with_fix(
    context: ReviewContext, rewritten_files: Sequence[RewrittenLines]
) -> list[FixComparison]:
    """Read the three states of each of `rewritten_files`."""
    revisions = [
        revision
        for file in rewritten_files
        for revision in (file.draft, *file.draft.parents, file.faulty_revision)
    ]
    code = read_code_lines(context.history, revisions)
    return [
        FixComparison(
            draft=file.draft,
            base_line_indexes=file.base_line_indexes,
            rewrites=_select_rewrites(context.change, file.draft, set(file.base_line_indexes)),
            file_fix=file.file_fix,
            faulty_code=code[file.faulty_revision],
            base_code=code[file.draft.parents[0]],
            new_code=code[file.draft],
        )
        for file in rewritten_files
    ]


def _select_rewrites(change: Change, draft: RevisionDraft, line_indexes: set[int]) -> list[Rewrite]:
    """Return the hunks of `draft` that remove any of the base's `line_indexes`."""
    rewrites = change.code_changes[draft].rewrites
    return [rewrite for rewrite in rewrites if not line_indexes.isdisjoint(rewrite.removed_lines)]


def _get_line_keys(code: CodeLines, line_numbers: Sequence[int]) -> set[int]:
    return code.get_line_keys(code.find_indexes(line_numbers))


def _strip_version_numbers(code: CodeLines, line_numbers: Sequence[int]) -> set[bytes]:
    lines = (code.lines[index] for index in code.find_indexes(line_numbers))
    return {_VERSION_NUMBER_PATTERN.sub(b"", line).strip() for line in lines}
