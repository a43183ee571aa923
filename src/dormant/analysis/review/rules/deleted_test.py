"""The rule `deleted-test`: the change reduces the number of tests."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dormant.analysis.review.result import Finding
from dormant.analysis.review.rules.protocol import RuleDescription, quote_text
from dormant.analysis.review.testcases import ChangedTests, read_changed_tests
from dormant.common.memoize import memoize
from dormant.common.text import format_count, format_list

if TYPE_CHECKING:
    from dormant.analysis.review.context import ReviewContext

# A change that shrinks the source code by more lines probably removes a feature with its tests.
FEATURE_REMOVAL_LINE_THRESHOLD = 10
MAX_LISTED_TEST_NAMES = 2


class DeletedTestRule:
    """Reports a net loss of tests. The finding is minor if the source code shrinks too."""

    id = "deleted-test"
    description = RuleDescription(
        title="A test was deleted",
        explanation="The change removes tests, but not the code that they checked.",
        remedy="Keep the behaviour that they checked under test.",
        is_warning=True,
    )

    def check_change(self, context: "ReviewContext") -> Iterator[Finding]:
        """Yield a finding for the file that lost the most tests, if their total decreases."""
        tests = load_changed_tests(context)
        yield from context.report_incomplete(self.id, tests.unreadable_reasons)
        if tests.net_deleted_count <= 0:
            return
        path, deleted_names = tests.find_largest_deletion()
        names_text = format_list(list(map(quote_text, deleted_names)), MAX_LISTED_TEST_NAMES)
        message = (
            f"Leaves {format_count(tests.net_deleted_count, 'test')} fewer. Deleted from this file:"
            f" {names_text}. Keep that behaviour under test, or explain why it no longer matters."
        )
        is_minor = _count_net_removed_lines(context) > FEATURE_REMOVAL_LINE_THRESHOLD
        yield context.create_finding(self.id, message, key=path, path=path, is_minor=is_minor)


@memoize
def load_changed_tests(context: "ReviewContext") -> ChangedTests:
    """Return the tests in the changed files, before and after the change."""
    return read_changed_tests(context.history, context.change.classification.changes)


def _count_net_removed_lines(context: "ReviewContext") -> float:
    """Return the number of source lines that the change removes, minus those that it writes."""
    inputs = context.load_feature_inputs()
    deleted_file_lines = sum(
        draft.edit.deleted_count for draft in context.change.drafts if draft.edit and not draft.blob
    )
    edited_file_lines = inputs.sum_over_files(lambda file: file.written_code.removed_line_count)
    return deleted_file_lines + edited_file_lines - inputs.written_line_count
