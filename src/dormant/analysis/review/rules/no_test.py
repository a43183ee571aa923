"""The rule `no-test`: a risky change has no test, although similar changes usually had one."""

import posixpath
from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from dormant.analysis.review.result import Finding
from dormant.analysis.review.rules.deleted_test import DeletedTestRule, load_changed_tests
from dormant.analysis.review.rules.not_run import NotRunRule, find_coverage_gaps
from dormant.analysis.review.rules.protocol import RuleDescription
from dormant.analysis.review.testcases import is_test_path
from dormant.common.memoize import memoize
from dormant.history.graph import list_first_parent_chain
from dormant.history.revisions import RevisionDraft

if TYPE_CHECKING:
    from dormant.analysis.review.context import ReviewContext

RISK_THRESHOLD = 0.3
MAX_SEARCHED_COMMITS = 500  # of the main line, counted back from the base
MIN_SIMILAR_CHANGE_LINES = 10  # added lines
MAX_SIMILAR_CHANGES = 20
MIN_SIMILAR_CHANGES = 5
MIN_TESTED_FRACTION = 0.7  # of the similar changes
MAX_FILE_REVISIONS = 20  # that are searched for the test that changes with a file
MAX_COMMIT_FILES = 20  # In a larger commit, files change together by coincidence.


class NoTestRule:
    """Reports a risky change without a test, in a part of the code that is usually tested."""

    id = "no-test"
    description = RuleDescription(
        title="A risky change has no test",
        explanation="This change is risky, and most similar changes here included a test.",
        remedy="Add a test.",
        is_warning=False,
    )

    def check_change(self, context: "ReviewContext") -> Iterator[Finding]:
        """Yield one finding, unless the rule is not gated and `not-run` asks for a test already."""
        finding = find_missing_test(context)
        if finding and (self.id in context.gated_rule_ids or not _has_coverage_finding(context)):
            yield finding
        if not finding and context.change.fetch_command and not _changes_tests(context):
            # Both the risk and the similar changes depend on the history.
            paths = [draft.path for draft in context.change.code_changes]
            yield from context.report_missing_history(self.id, paths)
        yield from context.report_incomplete(self.id, context.change.unreadable_reasons)


@memoize
def find_missing_test(context: "ReviewContext") -> Finding | None:
    """Return the finding of `no-test` without regard to coverage, or None if there is none."""
    from dormant.metrics.changes.features import compute_exposure

    if NoTestRule.id in context.disabled_rule_ids:
        return None
    if NoTestRule.id not in context.gated_rule_ids and _has_deleted_test_finding(context):
        return None
    risk = context.predict_risk()
    if risk < RISK_THRESHOLD or _changes_tests(context):
        return None
    path = max(context.load_feature_inputs().files, key=compute_exposure).path
    tested_flags = list(islice(_iter_similar_changes(context, path), MAX_SIMILAR_CHANGES))
    similar_count, tested_count = len(tested_flags), sum(tested_flags)
    if similar_count < MIN_SIMILAR_CHANGES or tested_count < MIN_TESTED_FRACTION * similar_count:
        return None
    [draft] = (draft for draft in context.change.drafts if draft.path == path)
    test_path = _find_co_changed_test(context, draft)
    location_hint = f", most likely in {test_path}" if test_path else ""
    message = (
        f"The change has no test, although its risk is {risk:.0%} and {tested_count} of the last"
        f" {similar_count} similar changes had one. Add a test{location_hint}."
    )
    line = context.read_changed_lines(draft).first_line
    return context.create_finding(NoTestRule.id, message, key="", path=path, line=line)


def _has_deleted_test_finding(context: "ReviewContext") -> bool:
    """Return whether `deleted-test` reports anything, which makes this rule redundant."""
    is_enabled = DeletedTestRule.id not in context.disabled_rule_ids
    return is_enabled and any(DeletedTestRule().check_change(context))


def _has_coverage_finding(context: "ReviewContext") -> bool:
    """Return whether `not-run` has a finding that is not minor, which asks for a test too."""
    is_enabled = NotRunRule.id not in context.disabled_rule_ids
    return is_enabled and not all(gap.minor for gap in find_coverage_gaps(context))


def _changes_tests(context: "ReviewContext") -> bool:
    """Return whether the change adds or edits a test file, or a test inside a source file."""
    change = context.change
    # A source file that moves into a test directory does not become a test.
    former_source_paths = {
        draft.path
        for draft in change.drafts
        if draft.parents and not is_test_path(draft.parents[0].path)
    }
    for path, _, new_blob in change.classification.changes:
        if new_blob and is_test_path(path) and path not in former_source_paths:
            return True
    tests = load_changed_tests(context)
    return bool(tests.after - tests.before)


def _iter_similar_changes(context: "ReviewContext", path: str) -> Iterator[bool]:
    """Yield whether each earlier change to code like `path` changed a test, newest change first.

    A change is one commit of the main line. A merge includes all the commits that it brought in.
    """
    history, category = context.history, _get_category(path)
    revision_index = history.load_revisions()
    _root_commit, *main_line = list_first_parent_chain(context.change.base)
    for commit in reversed(main_line[-MAX_SEARCHED_COMMITS:]):
        differing_revisions = (
            revision_index.revisions[index]
            for index in array("I", revision_index.tree_differences[commit.index])
        )
        new_revisions = [
            revision
            for revision in differing_revisions
            if revision.commit.index > commit.parents[0].index
        ]
        added_count = sum(
            revision.edit.added_count
            for revision in new_revisions
            if _get_category(revision.path) == category
            and not history.get_exclusion_reason(revision.path)
            and revision.edit
        )
        if added_count >= MIN_SIMILAR_CHANGE_LINES:
            yield any(is_test_path(revision.path) for revision in new_revisions)


def _get_category(path: str) -> tuple[str, str]:
    """Return the top-level directory and the extension, such as ("src", ".py")."""
    top_directory = path.partition("/")[0] if "/" in path else ""
    return top_directory, posixpath.splitext(path)[1]


def _find_co_changed_test(context: "ReviewContext", draft: RevisionDraft) -> str | None:
    """Return the test file that changed most often with the code of `draft`, if twice or more.

    A test does not count in a commit that also changes a source file nearer to that test.
    """
    history = context.history
    revisions_by_commit = history.load_revisions().revisions_by_commit
    counts = Counter[str]()
    for revision in context.ancestors.list_revisions(draft.file)[-MAX_FILE_REVISIONS:]:
        paths = [sibling.path for sibling in revisions_by_commit[revision.commit.index]]
        is_formatting_only = revision.parents and revision.edit and not revision.edit.rewrites
        if is_formatting_only or len(paths) > MAX_COMMIT_FILES:
            continue
        source_paths = [
            path for path in paths if not (is_test_path(path) or history.get_exclusion_reason(path))
        ]
        for test_path in filter(is_test_path, paths):
            depth = _get_common_depth(test_path, revision.path)
            if all(_get_common_depth(test_path, path) <= depth for path in source_paths):
                counts[test_path] += test_path in context.change.base_files
    return next((path for path, count in counts.most_common(1) if count > 1), None)


def _get_common_depth(path: str, other_path: str) -> int:
    """Return the number of leading directories that two paths share."""
    return len(PurePosixPath(posixpath.commonpath([path, other_path])).parts)
