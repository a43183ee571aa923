"""Explain the risk of a passage or a unit with facts about its own history and code."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from dormant.analysis.plan.line_origins import CommitSummary, LineOrigins
from dormant.analysis.plan.scored_code import ScoredCode
from dormant.common.dates import to_datetime
from dormant.common.text import format_count
from dormant.languages.units import format_short_title
from dormant.metrics.history_span import format_recent_period, format_since
from dormant.metrics.lines.code import CONDITION_LINE

MAX_REASONS = 3  # For each file, passage or unit.

# A fact is reported as a reason only from these thresholds on.
MIN_REPORTED_COMMITS = 3
MAX_REPORTED_LINES_PER_COMMIT = 3
MIN_REPORTED_CONDITIONS = 2
MIN_REPORTED_LINE_CHARACTERS = 90


class ReasonBuilder:
    """Builds the reasons for several ranges of one file, whose fixes it traces together.

    Each of `row_slices` selects one range from the lines of code in `code`.
    """

    def __init__(
        self,
        code: ScoredCode,
        line_origins: LineOrigins,
        file_index: int,
        row_slices: Sequence[slice],
    ) -> None:
        self._code = code
        self._line_origins = line_origins
        self._file_index = file_index
        self._row_slices = row_slices

    def list_reasons(
        self, slice_index: int, max_count: int = MAX_REASONS, *, include_file_fixes: bool = True
    ) -> tuple[str, ...]:
        """Return 1 to `max_count` clauses about `row_slices[slice_index]`, most important first.

        If no fact is notable, return the date of the last change and, with `include_file_fixes`,
        how often the whole file was fixed.
        """
        if notable_reasons := tuple(islice(self._iter_notable_reasons(slice_index), max_count)):
            return notable_reasons
        last_commit = max(self._list_line_commits(slice_index))
        qualifier = " or earlier" if last_commit.is_boundary else ""
        reasons = [f"it was last changed in {_format_month(last_commit)}{qualifier}"]
        file_reason = self._line_origins.files[self._file_index].fixes_reason
        if include_file_fixes and file_reason:
            reasons.append(file_reason)
        return tuple(reasons[:max_count])

    def _iter_notable_reasons(self, slice_index: int) -> Iterator[str]:
        rows = self._code.rows[self._row_slices[slice_index]]
        line_count, span = len(rows), self._code.history_span

        fix_commits = self._fix_commits_by_slice[slice_index]
        if fix_commits:
            last_fix = max(fix_commits)
            fixes = "a fix"
            if len(fix_commits) > 1:
                fixes = f"{len(fix_commits)} fixes{format_since(span)}, most recently"
            month = _format_month(last_fix)
            yield f"it was changed by {fixes} in {month}: {_quote_subject(last_fix)}"

        line_commits = self._list_line_commits(slice_index)
        recent_commits = [commit for commit in line_commits if commit.is_recent]
        recent_line_count = len(recent_commits)
        if recent_commits and (last_commit := max(recent_commits)) not in fix_commits:
            verb = "was" if recent_line_count == 1 else "were"
            recent_lines = f"{recent_line_count} of its {line_count} lines {verb}"
            if recent_line_count == line_count:
                recent_lines = "it was"
            period = format_recent_period(span, 1, "in the last year")
            yield f"{recent_lines} written {period}, most recently in {_quote_subject(last_commit)}"

        commit_count = len(set(line_commits))
        if commit_count >= max(MIN_REPORTED_COMMITS, line_count / MAX_REPORTED_LINES_PER_COMMIT):
            qualifier = "at least " if any(commit.is_boundary for commit in line_commits) else ""
            yield f"its {line_count} lines come from {qualifier}{commit_count} commits"

        condition_count = np.count_nonzero(rows["kind"] == CONDITION_LINE)
        if condition_count >= MIN_REPORTED_CONDITIONS:
            yield f"it has {condition_count} conditions in {format_count(line_count, 'line')}"

        widest_row = rows[rows["width"].argmax()]
        if widest_row["width"] >= MIN_REPORTED_LINE_CHARACTERS:
            yield f"line {widest_row['number'] + 1} has {widest_row['width']:,} characters of code"

    def _list_line_commits(self, slice_index: int) -> list[CommitSummary]:
        """Return the commit that wrote each of the range's current lines."""
        commit_indexes = self._line_origins.commit_indexes[self._row_slices[slice_index]]
        return [self._line_origins.commits_by_index[index] for index in commit_indexes.tolist()]

    @cached_property
    def _fix_commits_by_slice(self) -> list[list[CommitSummary]]:
        """Return the distinct fixes that changed each range."""
        line_indexes = self._code.rows["number"]
        spans = [
            (int(line_indexes[row_slice.start]), int(line_indexes[row_slice.stop - 1]) + 1)
            for row_slice in self._row_slices
        ]
        line_origins = self._line_origins
        return [
            list(dict.fromkeys(map(line_origins.get_fix_commit, revision_indexes)))
            for revision_indexes in line_origins.find_fix_revisions(self._file_index, spans)
        ]


def _format_month(commit: CommitSummary) -> str:
    return f"{to_datetime(commit.date):%B %Y}"


def _quote_subject(commit: CommitSummary) -> str:
    return f"“{format_short_title(commit.subject)}”"
