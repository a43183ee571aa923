"""The rule `not-run`: according to a coverage report, no test executes some new lines."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from dormant.analysis.review.result import Finding
from dormant.analysis.review.rules.protocol import RuleDescription, quote_text
from dormant.common.memoize import memoize
from dormant.common.text import format_line_ranges

if TYPE_CHECKING:
    from dormant.analysis.review.context import ReviewContext
    from dormant.analysis.review.new_lines import NewLines
    from dormant.common.arrays import BoolArray

MAX_UNGATED_FINDINGS = 3
# A passage with a smaller fraction of the bugs that are expected in all new lines is minor.
MIN_BUG_FRACTION = 0.1


class NotRunRule:
    """Reports the riskiest new lines that no test executes. It requires a coverage report."""

    id = "not-run"
    description = RuleDescription(
        title="New code that no test executes",
        explanation="The coverage report shows that no test executes these risky new lines.",
        remedy="Add a test that executes them.",
        is_warning=True,
    )

    def check_change(self, context: "ReviewContext") -> Iterator[Finding]:
        """Yield a finding for each untested passage, by descending density of expected bugs.

        Under a gate, an unreadable file or an edited coverage report also yields a finding, which
        is marked as incomplete.
        """
        if not context.coverage_reports:
            return
        untrusted_reasons = dict.fromkeys(
            context.edited_report_paths, "a coverage report that the change edits"
        )
        reasons = context.change.unreadable_reasons | untrusted_reasons
        yield from context.report_incomplete(self.id, reasons)
        yield from find_coverage_gaps(context)


@memoize
def find_coverage_gaps(context: "ReviewContext") -> list[Finding]:
    """Return the findings for new lines that are untested, or that no report measures."""
    if not (context.coverage_reports and context.change.code_changes):
        return []
    from dormant.analysis.review.new_lines import load_new_lines

    new_lines = load_new_lines(context)
    coverage = new_lines.compute_coverage()
    context.notes.extend(coverage.notes)
    measured_mask = new_lines.mask & (coverage.untested_mask | coverage.executed_mask)
    if new_lines.mask.any() and not measured_mask.any():
        context.notes.append(
            "The coverage report measures none of the new lines. It may predate the change."
        )
    rule_id = NotRunRule.id
    unmeasured_reasons = _find_unmeasured_files(context, new_lines, measured_mask)
    findings = context.report_incomplete(rule_id, unmeasured_reasons)

    limit = None if rule_id in context.gated_rule_ids else MAX_UNGATED_FINDINGS
    total_fix_fraction = new_lines.fix_fractions[new_lines.mask].sum()
    executed_drafts = new_lines.find_files(coverage.executed_mask)
    low_risk_paths = []
    for passage in new_lines.rank_passages(new_lines.mask & coverage.untested_mask, limit):
        draft, line = passage.draft, passage.riskiest_line
        is_low_risk = passage.fix_fraction < MIN_BUG_FRACTION * total_fix_fraction
        is_old_untested_file = bool(draft.parents) and draft not in executed_drafts
        if is_low_risk and not is_old_untested_file:
            low_risk_paths.append(draft.path)
        lines_text = format_line_ranges(passage.line_numbers)
        unit_text = f" of {quote_text(passage.unit_name)}" if passage.unit_name else ""
        findings.append(
            context.create_finding(
                rule_id,
                f"No test runs the new {lines_text}{unit_text}. Add one.",
                key=(draft.path, passage.unit_name or line),
                path=draft.path,
                line=line,
                is_minor=bool(is_low_risk or is_old_untested_file),
            )
        )
    # With more history, a passage could be too risky to be minor.
    return findings + context.report_missing_history(rule_id, low_risk_paths)


def _find_unmeasured_files(
    context: "ReviewContext", new_lines: "NewLines", measured_mask: "BoolArray"
) -> dict[str, str]:
    """Return a reason for each path whose new lines the reports should measure, but do not.

    Only a file with a new condition counts, because a report omits mere declarations.
    """
    covered_extensions = {
        PurePosixPath(file.name).suffix
        for report in context.coverage_reports.values()
        for file in report.files
    }
    drafts = new_lines.find_files(new_lines.condition_mask) - new_lines.find_files(measured_mask)
    return {
        path: "no coverage report measures its new lines"
        for path in sorted(draft.path for draft in drafts)
        if PurePosixPath(path).suffix in covered_extensions
    }
