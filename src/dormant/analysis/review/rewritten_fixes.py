"""Find the lines of earlier bug fixes that a change rewrites, however old those fixes are."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from dormant.analysis.review.change import Change
from dormant.analysis.review.classification import create_draft
from dormant.analysis.review.context import ReviewContext
from dormant.analysis.review.fix_comparison import (
    MAX_REVERTED_FIX_LINES,
    RewrittenLines,
    compare_with_fix,
)
from dormant.analysis.review.fix_summaries import FixSummary, load_older_fixes, summarize_fix
from dormant.analysis.review.older_origins import OlderOrigin, OlderOrigins, load_older_origins
from dormant.analysis.review.testcases import AddedTests, find_added_tests
from dormant.common.memoize import memoize
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.patches import SAME_FILE
from dormant.history.revisions import RevisionDraft
from dormant.history.untruncated import (
    CommitFocusedHistory,
    get_untruncated_history,
    has_older_commits,
)

RewrittenFixes = dict[FixSummary, list[RewrittenLines]]


class _RemovedLines(NamedTuple):
    """The lines that the change removes from one file, by the commit that wrote them."""

    lines_by_commit: dict[Commit, list[int]]
    unresolved_lines: list[int]  # Those whose origin a truncated history may lack.


@memoize
def find_rewritten_fixes(
    context: ReviewContext, *, only_older_reverts: bool = False
) -> RewrittenFixes:
    """Blame the lines that the change removes, and return those from fixes, newest fix first.

    With `only_older_reverts`, a fix before the window is included only if the change may revert
    it. That usually avoids reading the complete commit graph.
    """
    files_by_fix = _find_older_fixes(context, only_older_reverts)
    older_fixes_by_id = {fix.commit_id: fix for fix in files_by_fix}
    for fix, files in _find_recent_fixes(context).items():
        files_by_fix.setdefault(older_fixes_by_id.get(fix.commit_id, fix), []).extend(files)
    fixes = sorted(
        files_by_fix,
        key=lambda fix: (fix.date, not fix.is_before_window, fix.commit_index),
        reverse=True,
    )
    return {fix: files_by_fix[fix] for fix in fixes}


def list_paths_with_missing_history(context: ReviewContext) -> list[str]:
    """Return the files that lose lines whose origin a shallow clone lacks."""
    if has_older_commits(context.history):
        origins_by_draft = _load_older_origins(context)
        return [draft.path for draft, file in origins_by_draft.items() if file.has_missing_history]
    lines_by_draft = _blame_removed_lines(context)
    return [draft.path for draft, lines in lines_by_draft.items() if lines.unresolved_lines]


def find_tests_of_fix(context: ReviewContext, fix: FixSummary) -> list[AddedTests]:
    """Return the test files that `fix` changed, or that its merge did if that marks it as a fix."""
    history, current_files = context.history, context.change.base_files
    if fix.is_before_window:
        history = get_untruncated_history(history, CommitFocusedHistory)
        head_tree = history.load_tree(history.get_head_release())
        current_files = {revision.path: revision for revision in head_tree}
    commits = [history.get_commits_by_id()[commit_id] for commit_id in fix.test_commit_ids]
    return find_added_tests(history, commits, current_files)


def _find_recent_fixes(context: ReviewContext) -> RewrittenFixes:
    files_by_fix = defaultdict(list)
    for draft, removed_lines in _blame_removed_lines(context).items():
        for fix in context.ancestors.list_fixes(draft.file):
            if line_indexes := removed_lines.lines_by_commit.get(fix.commit):
                file_fixes = {file_fix.revision.file: file_fix for file_fix in fix.file_fixes}
                file_fix = file_fixes[draft.file]
                files_by_fix[summarize_fix(fix)].append(
                    RewrittenLines(draft, line_indexes, file_fix, file_fix.parent_revision)
                )
    return files_by_fix


def _find_older_fixes(context: ReviewContext, only_reverts: bool) -> RewrittenFixes:
    """Return the fixes before the window. Their commits are found first, and classified then."""
    if not has_older_commits(context.history):
        return {}
    origins_with_drafts = [
        (origin, draft)
        for draft, file in _load_older_origins(context).items()
        for origin in file.origins
    ]
    commit_ids = {
        origin.commit_id
        for origin, draft in origins_with_drafts
        if not only_reverts
        or origin.commit_id in context.history.get_commits_by_id()
        or _is_reverted(context, origin, draft)
    }
    fixes_by_id = load_older_fixes(context.history, commit_ids)
    files_by_fix = defaultdict(list)
    for origin, draft in origins_with_drafts:
        if (fix := fixes_by_id.get(origin.commit_id)) and origin.path in fix.paths:
            files_by_fix[fix].append(_to_rewritten_lines(origin, draft))
    return files_by_fix


def _is_reverted(context: ReviewContext, origin: OlderOrigin, draft: RevisionDraft) -> bool:
    """Return whether `draft` would be a revert if the commit of `origin` were a fix."""
    if len(origin.code_change.added_lines) > MAX_REVERTED_FIX_LINES:
        return False
    [comparison] = compare_with_fix(context, [_to_rewritten_lines(origin, draft)])
    return comparison.has_logic() and comparison.is_revert()


def _to_rewritten_lines(origin: OlderOrigin, draft: RevisionDraft) -> RewrittenLines:
    faulty_revision = create_draft(origin.parent_path, origin.parent_blob)
    return RewrittenLines(draft, origin.line_indexes, origin.code_change, faulty_revision)


@memoize
def _load_older_origins(context: ReviewContext) -> dict[RevisionDraft, OlderOrigins]:
    """Return the origins of the removed lines that the window cannot blame."""
    lines_by_draft = {
        draft: removed_lines.unresolved_lines
        for draft, removed_lines in _blame_removed_lines(context).items()
        if removed_lines.unresolved_lines
    }
    lines_by_revision = {draft.parents[0]: lines for draft, lines in lines_by_draft.items()}
    origins_by_revision = load_older_origins(
        context.history, context.change.base.id, lines_by_revision
    )
    return {draft: origins_by_revision[draft.parents[0]] for draft in lines_by_draft}


@memoize
def _blame_removed_lines(context: ReviewContext) -> dict[RevisionDraft, _RemovedLines]:
    """Blame the removed lines in the history of `context`, where they can belong to a fix."""
    history = context.history
    lines_by_draft = {
        draft: line_indexes
        for draft, line_indexes in _find_removed_lines(context.change).items()
        if history.get_window() or context.ancestors.list_fixes(draft.file)
    }
    tracker = history.load_blame_tracker()
    blames = dict(tracker.iter_blame(draft.parents[0] for draft in lines_by_draft))
    results = {}
    for draft, line_indexes in lines_by_draft.items():
        if (blame := blames.get(draft.parents[0])) is None:
            continue
        results[draft] = removed_lines = _RemovedLines(defaultdict(list), [])
        for line_index in line_indexes:
            commit = tracker.get_origin_commit(blame[line_index])
            if _is_reliable_origin(history, commit):
                removed_lines.lines_by_commit[commit].append(line_index)
            else:
                removed_lines.unresolved_lines.append(line_index)
    return results


def _is_reliable_origin(history: History, commit: Commit) -> bool:
    """Return whether older commits cannot change what `history` shows about `commit`.

    A branch that began before the window can have earlier dates, and its files can have earlier
    paths. A merge then appears to write the lines of that branch.
    """
    if not history.get_window():
        return True
    if commit.is_boundary or len(commit.parents) > 1:
        return False
    fork_point = history.get_ancestry_index().get_fork_point(commit)
    return not (fork_point.is_boundary and has_older_commits(history))


def _find_removed_lines(change: Change) -> Mapping[RevisionDraft, list[int]]:
    """Return the lines of code that each file loses, other than by moving or reformatting."""
    carried_lines: dict[RevisionDraft, set[int]] = defaultdict(set)
    for draft in change.drafts:
        if draft.edit:
            for _, source_index, old_start, count in draft.edit.line_mapping.carried_lines:
                source = draft if source_index == SAME_FILE else change.drafts[source_index]
                carried_lines[source].update(range(old_start, old_start + count))
    return {
        draft: line_indexes
        for draft, code_change in change.code_changes.items()
        if (line_indexes := sorted(set(code_change.removed_lines) - carried_lines[draft]))
    }
