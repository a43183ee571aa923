"""Apply the line model to the code after a change, to rank the lines that the change wrote."""

from array import array
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from dormant.analysis.context import get_analysis_context
from dormant.analysis.plan.passages import PassageTable, compute_reading_cost
from dormant.analysis.plan.scored_code import ScoredCode
from dormant.analysis.review.context import ReviewContext
from dormant.analysis.review.result import NewPassage
from dormant.common.arrays import BoolArray, IntArray, find_distinct_values
from dormant.common.memoize import memoize
from dormant.history.blame import BlameArray
from dormant.history.contents import classify_files
from dormant.history.lexed_lines import splice_line_values
from dormant.history.revisions import FileRevision, RevisionDraft
from dormant.metrics.changes.written_code import list_written_lines
from dormant.metrics.lines.code import CLOSING_LINE, CONDITION_LINE, IMPORT_STATEMENT_LINE
from dormant.metrics.lines.inputs import LineFeatureInputs
from dormant.metrics.risk.inputs import CommitAttributes, FileFeatureInputs, iter_file_inputs
from dormant.models.line_model import load_pretrained_line_model

if TYPE_CHECKING:
    from dormant.analysis.coverage.line_coverage import LineCoverage

MAX_READ_FIRST_PASSAGES = 3


class ScoredPassage(NamedTuple):
    """The selected lines of one passage. Line numbers count from 1."""

    draft: RevisionDraft
    unit_name: str  # of the unit around `riskiest_line`, or "" if there is none
    line_numbers: list[int]
    riskiest_line: int
    fix_fraction: float  # the predicted fraction of the changed files' fixes in these lines


class NewLines:
    """Predictions for the lines of the changed files, as if the change had just been committed.

    Every array and mask has one entry for each line of code in the repository.
    """

    def __init__(self, context: ReviewContext) -> None:
        self._context = context
        history, code_changes = context.history, context.change.code_changes
        drafts = [draft for draft in code_changes if draft.edit]
        file_inputs = _build_file_inputs(context, drafts)
        self._revisions = file_inputs.revisions
        self._lines = lines = LineFeatureInputs(
            history, file_inputs, _blame_drafts(context, drafts)
        )
        changed_file_indexes = [
            index for index, revision in enumerate(self._revisions) if revision in code_changes
        ]

        # The lines that the change wrote, other than imports and closing brackets.
        self.mask = np.zeros(len(lines), bool)
        for index in changed_file_indexes:
            file_rows = slice(*lines.file_offsets[index : index + 2])
            written_lines = list_written_lines(self._revisions[index])
            self.mask[file_rows] = np.isin(lines.rows["number"][file_rows], written_lines)
        self.mask &= ~np.isin(lines.rows["kind"], [IMPORT_STATEMENT_LINE, CLOSING_LINE])

        self.fix_fractions = np.zeros(len(lines))
        self._passages = None
        if self.mask.any():
            model = load_pretrained_line_model()
            self.fix_fractions = model.predict_fix_fractions(lines, changed_file_indexes)
            code = ScoredCode.from_inputs(lines, self.fix_fractions)
            self._passages = PassageTable(history, code, changed_file_indexes)

    @property
    def condition_mask(self) -> BoolArray:
        """The new lines that start a branch or a loop."""
        return np.asarray(self.mask & (self._lines.rows["kind"] == CONDITION_LINE))

    def find_files(self, line_mask: BoolArray) -> set[RevisionDraft]:
        """Return the files that contain at least one line of `line_mask`."""
        return {self._revisions[index] for index in self._list_file_indexes(line_mask)}

    def compute_coverage(self) -> "LineCoverage":
        """Match the context's coverage reports to the files that have new lines."""
        from dormant.analysis.coverage.line_coverage import compute_line_coverage

        context = self._context
        return compute_line_coverage(
            context.history,
            self._lines,
            context.coverage_reports,
            self._list_file_indexes(self.mask),
            context.change.classification.changes,
        )

    def find_riskiest_passages(self) -> tuple[NewPassage, ...]:
        """Return the passages of new lines that a reviewer should read first."""
        return tuple(
            NewPassage(
                path=passage.draft.path,
                start=passage.line_numbers[0],
                end=passage.line_numbers[-1],
                name=passage.unit_name,
            )
            for passage in self.rank_passages(self.mask, MAX_READ_FIRST_PASSAGES)
        )

    def rank_passages(self, line_mask: BoolArray, limit: int | None) -> list[ScoredPassage]:
        """Return up to `limit` passages, by descending expected fixes per reading cost.

        Only the lines of `line_mask` count, and a passage without any of them is omitted.
        """
        if not (passages := self._passages):
            return []
        reading_costs = compute_reading_cost(
            passages.sum_by_passage(self._lines.rows["width"] * line_mask),
            passages.sum_by_passage(line_mask).astype(int),
        )
        densities = passages.sum_by_passage(self.fix_fractions * line_mask) / reading_costs
        scored_passages = []
        for index in np.argsort(-densities, kind="stable")[:limit].tolist():
            if densities[index]:
                offsets = np.flatnonzero(line_mask[passages.get_row_slice(index)])
                draft = self._revisions[passages.file_indexes[index]]
                scored_passages.append(
                    self._score_rows(draft, passages.start_rows[index] + offsets)
                )
        return scored_passages

    def _score_rows(self, draft: RevisionDraft, rows: IntArray) -> ScoredPassage:
        line_numbers = (self._lines.rows["number"][rows] + 1).tolist()
        fix_fractions = self.fix_fractions[rows]
        riskiest_line = line_numbers[fix_fractions.argmax()]
        unit = self._context.read_changed_lines(draft).find_unit(riskiest_line)
        # An anonymous function is named "(anonymous) in OUTER", of which only OUTER is useful.
        unit_name = unit.name.removeprefix("(anonymous)").removeprefix(" in ") if unit else ""
        return ScoredPassage(draft, unit_name, line_numbers, riskiest_line, fix_fractions.sum())

    def _list_file_indexes(self, line_mask: BoolArray) -> list[int]:
        return list(find_distinct_values(self._lines.file_indexes[line_mask]).tolist())


@memoize
def load_new_lines(context: ReviewContext) -> NewLines:
    """Return the predictions for the change. They need every fix and the blame, which is slow."""
    return NewLines(context)


def _build_file_inputs(context: ReviewContext, drafts: list[RevisionDraft]) -> FileFeatureInputs:
    """Return the base's feature inputs, with `drafts` added as one more commit that is no fix."""
    history, change = context.history, context.change
    base_analysis = get_analysis_context(history)
    if change.has_only_new_files:
        # The base may have no selected file, for which `file_inputs` raises an error.
        head_releases = [history.get_head_release()]
        base_inputs = next(iter_file_inputs(history, base_analysis.ledger, head_releases))
    else:
        base_inputs = base_analysis.load_file_inputs()

    # A draft takes the index of its parent. New files come last, and have no past events.
    revisions: dict[RevisionDraft, RevisionDraft] = {
        revision: revision for revision in base_inputs.revisions
    }
    revisions |= {draft.parents[0] if draft.parents else draft: draft for draft in drafts}
    file_count, base_commits = len(revisions), base_inputs.commits
    return FileFeatureInputs(
        # A draft has no commit, but the line model never reads that attribute.
        cast(list[FileRevision], list(revisions.values())),
        list(classify_files(history, revisions.values()).values()),
        replace(base_inputs.changes, file_count=file_count),
        replace(base_inputs.fixes, file_count=file_count),
        replace(base_inputs.lines_by_commit, file_count=file_count),
        CommitAttributes(
            age_years=np.append(base_commits.age_years, 0),
            is_fix=np.append(base_commits.is_fix, False),
            is_boundary=np.append(base_commits.is_boundary, False),
            file_counts=np.append(base_commits.file_counts, len(change.classification.paths)),
        ),
        base_inputs.repository_age_years,
        base_inputs.history_span,
        base_inputs.boundary_file_indexes,
    )


def _blame_drafts(
    context: ReviewContext, drafts: list[RevisionDraft]
) -> dict[RevisionDraft, BlameArray]:
    """Return the blame of each draft, with its added lines attributed to a new last commit."""
    history = context.history
    new_commit_entry = array("Q", [len(history.get_commits())])
    parents = (parent for draft in drafts for parent in draft.parents)
    parent_blames = dict(history.load_blame_tracker().iter_blame(parents))
    blames = {}
    for draft in drafts:
        assert draft.edit
        blames[draft] = added_entries = new_commit_entry * draft.edit.added_count
        for parent, hunks in draft.iter_parent_hunks():
            if not (parent_blame := parent_blames.get(parent)):
                # A file that never had a selected path has no blame, so all its lines count as new.
                line_count = context.read_changed_lines(draft).line_count
                old_line_count = line_count - draft.edit.added_count + draft.edit.deleted_count
                parent_blame = new_commit_entry * old_line_count
            blames[draft] = splice_line_values(parent_blame, hunks, added_entries)
    return blames
