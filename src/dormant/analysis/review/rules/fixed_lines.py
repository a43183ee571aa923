"""The rule `fixed-lines`: the change reverts or rewrites an earlier bug fix."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dormant.analysis.review.result import Finding
from dormant.analysis.review.rules.protocol import RuleDescription, quote_text
from dormant.common.dates import SECONDS_PER_YEAR, Timestamp, to_datetime
from dormant.common.text import abbreviate_id, format_count
from dormant.history.history import History

if TYPE_CHECKING:
    from dormant.analysis.review.context import ReviewContext
    from dormant.analysis.review.fix_comparison import FixComparison, RewrittenLines
    from dormant.analysis.review.fix_summaries import FixSummary

MAX_MINOR_FINDINGS = 10  # Only this many of the newest fixes can produce a minor finding.
MAX_SMALL_FIX_LINES = 6  # In a fix this small, each line is probably essential.
MAX_RECENT_FIX_AGE_YEARS = 1.0
MAX_FOCUSED_CHANGE_EDITS = 10  # A larger change usually rewrites old fixes only incidentally.


class FixedLinesRule:
    """Reports the revert of a fix, and the rewrite of most of a small, recent fix.

    Any other rewrite of the lines of a fix is a minor finding.
    """

    id = "fixed-lines"
    description = RuleDescription(
        title="Change to the lines of an earlier fix",
        explanation="A commit that fixed a bug wrote lines that this change rewrites or removes.",
        remedy="Read that commit, and run the test that it added.",
        is_warning=True,
    )

    def check_change(self, context: "ReviewContext") -> Iterator[Finding]:
        """Yield at most one finding for each fix, starting with the newest fix."""
        if context.change.code_changes:
            yield from self._check_removed_lines(context)
        yield from context.report_incomplete(self.id, context.change.unreadable_reasons)

    def _check_removed_lines(self, context: "ReviewContext") -> Iterator[Finding]:
        from dormant.analysis.review import rewritten_fixes
        from dormant.history.untruncated import get_untruncated_history

        if self.id in context.disabled_rule_ids:
            return
        # Only the revert of a fix that is not recent is more than a minor finding.
        has_recent_start = _is_recent(context, context.history.get_start_date())
        files_by_fix = rewritten_fixes.find_rewritten_fixes(
            context, only_older_reverts=not (context.lists_minor_findings or has_recent_start)
        )
        for index, (fix, rewritten_files) in enumerate(files_by_fix.items()):
            allows_minor = index < MAX_MINOR_FINDINGS and (
                context.lists_minor_findings or not fix.is_before_window
            )
            if finding := self._check_fix(context, fix, rewritten_files, allows_minor):
                yield finding
        yield from context.report_missing_history(
            self.id,
            rewritten_fixes.list_paths_with_missing_history(context),
            get_untruncated_history(context.history, History),
        )

    def _check_fix(
        self,
        context: "ReviewContext",
        fix: "FixSummary",
        rewritten_files: list["RewrittenLines"],
        allows_minor: bool,
    ) -> Finding | None:
        from dormant.analysis.review.fix_comparison import MAX_REVERTED_FIX_LINES, compare_with_fix

        is_revertible = fix.added_line_count <= MAX_REVERTED_FIX_LINES
        if not (is_revertible or allows_minor):
            return None
        files = [file for file in compare_with_fix(context, rewritten_files) if file.has_logic()]
        if not files:
            return None
        reverted_files = [file for file in files if file.is_revert()]
        is_revert = is_revertible and bool(reverted_files)
        is_minor = not (is_revert or self._replaces_small_fix(context, fix, files))
        if is_minor and not allows_minor:
            return None

        line_count = sum(len(file.base_line_indexes) for file in files)
        message = (
            f"{'Reverts' if is_revert else 'Rewrites'} {format_count(line_count, 'line')} of the"
            f" fix {abbreviate_id(fix.commit_id)} from {to_datetime(fix.date):%Y-%m-%d},"
            f" {quote_text(fix.subject)}. {_describe_test(context, fix)}"
        )
        file = (reverted_files or files)[0]
        line = context.read_changed_lines(file.draft).find_nearest_line(file.base_line_indexes[0])
        return context.create_finding(
            self.id, message, key=fix.commit_id, path=file.draft.path, line=line, is_minor=is_minor
        )

    def _replaces_small_fix(
        self, context: "ReviewContext", fix: "FixSummary", files: list["FixComparison"]
    ) -> bool:
        """Return whether a focused change rewrites at least half of a small, recent `fix`."""
        rewritten_count = sum(len(file.base_line_indexes) for file in files)
        is_focused = context.change.edit_count <= MAX_FOCUSED_CHANGE_EDITS
        return (
            fix.added_line_count <= min(MAX_SMALL_FIX_LINES, 2 * rewritten_count)
            and _is_recent(context, fix.date)
            and (is_focused or self.id in context.gated_rule_ids)
            and not all(file.is_version_update() for file in files)
        )


def _is_recent(context: "ReviewContext", date: Timestamp) -> bool:
    return context.change.base.date - date <= MAX_RECENT_FIX_AGE_YEARS * SECONDS_PER_YEAR


def _describe_test(context: "ReviewContext", fix: "FixSummary") -> str:
    """Return a sentence that tells the author how to verify that the bug of `fix` stays fixed."""
    from dormant.analysis.review.rewritten_fixes import find_tests_of_fix

    if not (tests := find_tests_of_fix(context, fix)):
        return "That fix has no test: check that its bug stays fixed, or add a test."
    path, test_names = tests[0]
    test = f"{quote_text(test_names[0])} in {path}" if test_names else path
    if path in context.change.classification.paths:
        return f"The file of its test, {test}, also changes: check that it still detects the bug."
    return f"Run its test: {test}."
