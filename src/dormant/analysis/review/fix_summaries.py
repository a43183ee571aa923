"""Summarize the earlier fixes whose lines a change rewrites, also those before the window."""

from collections.abc import Collection
from math import inf

from msgspec import Struct

from dormant.common.dates import Timestamp
from dormant.history.history import History
from dormant.history.untruncated import (
    CommitFocusedHistory,
    get_untruncated_history,
    load_older_values,
)
from dormant.labels.fixes.merges import list_merged_commits
from dormant.labels.fixes.search import Fix, search_fixes, search_fixes_among
from dormant.labels.fixes.tracker_links import get_resolution_timestamp

MAX_MERGED_COMMITS = 20  # The commits of a larger merge are not searched for the test of a fix.


class FixSummary(Struct, frozen=True):
    """What a review needs to know about a fix, in a form that the cache can store."""

    commit_id: str
    date: Timestamp
    subject: str
    is_before_window: bool
    commit_index: int  # In the window, or else in the untruncated history.
    paths: tuple[str, ...]  # The files that had the bug, with their paths after the fix.
    added_line_count: int  # The lines of code in those files.
    # The commits that can have its test: itself, or its branch if the merge marks it as a fix.
    test_commit_ids: tuple[str, ...]


def summarize_fix(fix: Fix, *, is_before_window: bool = False) -> FixSummary:
    """Return the summary of `fix`."""
    merged_commits = None
    if fix.evidence_commit is not fix.commit:
        merged_commits = list_merged_commits(fix.evidence_commit, MAX_MERGED_COMMITS)
    return FixSummary(
        commit_id=fix.commit.id,
        date=fix.commit.date,
        subject=fix.commit.subject,
        is_before_window=is_before_window,
        commit_index=fix.commit.index,
        paths=tuple(file_fix.revision.path for file_fix in fix.file_fixes),
        added_line_count=sum(len(file_fix.added_lines) for file_fix in fix.file_fixes),
        test_commit_ids=tuple(commit.id for commit in merged_commits or [fix.commit]),
    )


def load_older_fixes(history: History, commit_ids: Collection[str]) -> dict[str, FixSummary]:
    """Return, by id, those of `commit_ids` that were known to be fixes at the head of `history`.

    They are classified in the untruncated history, where only they and their branches are diffed.
    """
    if history.settings.bugs:  # A tracker's bugs can change at any time.
        return _find_older_fixes(history, commit_ids)

    def find_fixes(uncached_ids: list[str]) -> list[list[FixSummary]]:
        """Return a list for each commit, which is empty if the commit is not a fix."""
        fixes = _find_older_fixes(history, uncached_ids)
        return [[fixes[commit_id]] if commit_id in fixes else [] for commit_id in uncached_ids]

    # A commit on a branch that began before the window can be in it, and be merged at any time.
    landing_dates = {commit.id: commit.landed_at for commit in history.get_commits()}
    keys = {commit_id: (commit_id, landing_dates.get(commit_id)) for commit_id in commit_ids}
    fix_lists = load_older_values(history, "older-fixes", list[FixSummary], keys, find_fixes)
    return {fix.commit_id: fix for fixes in fix_lists.values() for fix in fixes}


def _find_older_fixes(
    recent_history: History, commit_ids: Collection[str]
) -> dict[str, FixSummary]:
    if not commit_ids:
        return {}
    # A no-fix correction extends to the commit's backports, which only a file's history shows.
    if any(correction.kind == "no-fix" for correction in recent_history.settings.corrections):
        history = get_untruncated_history(recent_history, History)
        fixes = search_fixes(history).fixes
    else:
        history = get_untruncated_history(recent_history, CommitFocusedHistory)
        commits_by_id = history.get_commits_by_id()
        fixes = search_fixes_among(history, [commits_by_id[commit_id] for commit_id in commit_ids])
    return {
        fix.commit.id: summarize_fix(fix, is_before_window=True)
        for fix in fixes
        if fix.commit.id in commit_ids and _is_known_at_head(history, fix)
    }


def _is_known_at_head(history: History, fix: Fix) -> bool:
    """Return whether the head contains evidence for `fix` whose bug, if any, was resolved."""
    head_date, is_merged = history.get_head_commit().date, history.get_ancestry_index().is_merged
    return any(
        is_merged(record.evidence_commit, inf)
        and (not record.bug or get_resolution_timestamp(record.bug) <= head_date)
        for record in fix.evidence_records
    )
