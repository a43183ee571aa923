"""Run the `review` command with the least work that the request needs.

This module imports no numpy, so that a cached review and a change without code return quickly.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from dormant.analysis.input_files import find_edited_name
from dormant.analysis.range_history import open_range_history
from dormant.analysis.review.classification import ChangeClassification, classify_changes
from dormant.analysis.review.gate import Gate
from dormant.analysis.review.renames import get_stem
from dormant.analysis.review.request import ReviewRequest
from dormant.analysis.review.result import Ranking, Review
from dormant.analysis.review.rules.registry import parse_rule_ids
from dormant.analysis.review.testcases import is_test_path, read_changed_tests
from dormant.analysis.workspace import RepositorySource, open_workspace
from dormant.common.errors import DormantError
from dormant.common.text import format_count
from dormant.git.objects import FETCH_BLOBS_HINT, PathChange
from dormant.git.revision_ranges import is_file_edited, read_changes_between, resolve_range
from dormant.git.uncommitted import is_branch_unborn, read_uncommitted_changes
from dormant.history.contents import MISSING_BLOB_REASON
from dormant.history.history import History
from dormant.history.path_changes import MAX_FILE_BYTES
from dormant.history.shallow import describe_missing_history, warn_about_short_history

if TYPE_CHECKING:
    from dormant.analysis.coverage.parsers import CoverageReport

log = logging.getLogger(__name__)

MIN_RANGE_LEAD_YEARS = 2  # The history that `each` reads before the first commit of its range.


def run_review(repo: RepositorySource, request: ReviewRequest) -> Review:
    """Return the review of `request.revisions`, or of the uncommitted work if that is None."""
    coverage_reports = _read_coverage_reports(request.coverage_paths)
    with open_workspace(repo) as workspace:
        repository = workspace.get_repository()
        if request.revisions is not None:
            base_id, head_id = resolve_range(repository, request.revisions)
        elif is_branch_unborn(repository):  # A pre-commit hook must accept the first commit.
            return Review(None, None, "Nothing to compare with: there is no commit yet.")
        else:
            base_id, head_id = repository.resolve_commit(), None
        is_edited = partial(is_file_edited, repository, base_id, head_id)
        edited_report_paths = [
            name
            for path in coverage_reports
            if (name := find_edited_name(Path(path).expanduser(), repository.work_tree, is_edited))
        ]
        # Uncommitted work needs no `rev`, so it shares its history with `plan` and `explain`.
        options = request.options | {"rev": base_id if head_id else None}
        with workspace.open_history(
            options, exclude_future_tags=True, recent=True, is_edited=is_edited
        ) as history:
            return _review_change(history, request, head_id, coverage_reports, edited_report_paths)


def run_commit_ranking(repo: RepositorySource, request: ReviewRequest) -> Ranking:
    """Return the commits of `request.revisions`, ranked by their individual risks."""
    if request.revisions is None:
        raise DormantError("`each=` requires a range of commits, such as v1.0..HEAD.")
    with open_workspace(repo) as workspace:
        base_id, head_id = resolve_range(workspace.get_repository(), request.revisions)
        options = request.options | {"rev": head_id}
        with open_range_history(workspace, options, base_id, MIN_RANGE_LEAD_YEARS) as history:

            def compute_ranking() -> Ranking:
                from dormant.analysis.review.commit_ranking import rank_commits

                return rank_commits(history, base_id)

            ranking = history.get_cached_result(Ranking, base_id, compute_ranking)
            return replace(ranking, notes=_report_missing_history(history))


def _report_missing_history(history: History) -> tuple[str, ...]:
    """Return the note on a shallow clone, if any, and log a warning if it is very short."""
    warn_about_short_history(history)
    note = describe_missing_history(history)
    return (note,) if note else ()


def _read_coverage_reports(paths: Sequence[str]) -> dict[str, "CoverageReport"]:
    if not paths:
        return {}
    from dormant.analysis.coverage.parsers import read_coverage_report

    return {path: read_coverage_report(Path(path).expanduser()) for path in paths}


def _review_change(
    history: History,
    request: ReviewRequest,
    head_id: str | None,
    coverage_reports: Mapping[str, "CoverageReport"],
    edited_report_paths: Sequence[str],
) -> Review:
    """Review the change from the head of `history` to `head_id`, or to the uncommitted work."""
    base_id = history.head_id
    parse_rule_ids(history.settings.disable)  # An unknown rule is an error even if nothing changed.
    if head_id:
        changes = read_changes_between(history.objects, base_id, head_id)
    else:
        changes = _read_uncommitted_changes(history, request.staged)
    if not changes:
        reason = _explain_empty_change(base_id, head_id, request.staged)
        return Review(base_id, head_id, f"Nothing to review: {reason}")

    classification = classify_changes(history, changes)
    exclusion_counts = classification.exclusion_counts
    if missing_count := exclusion_counts.get(MISSING_BLOB_REASON):
        files_text = format_count(missing_count, "changed file")
        log.warning("This clone lacks %s. %s", files_text, FETCH_BLOBS_HINT)
    if not _needs_rules(history, classification, request.gate):
        counts_text = ", ".join(f"{reason} {count:,}" for reason, count in exclusion_counts.items())
        return Review(
            base_id,
            head_id,
            f"Nothing to review: every changed file is skipped ({counts_text}).",
            skipped=exclusion_counts,
            unread=classification.exclusion_reasons,
        )

    def compute_result() -> Review:
        from dormant.analysis.review.reviewer import compute_review

        return compute_review(
            history, request, head_id, classification, coverage_reports, edited_report_paths
        )

    if coverage_reports:  # The cache key does not cover the content of the reports.
        review = compute_result()
    else:
        # The key has `head_id` instead of `revisions`. The history's hash covers `options`.
        cache_key = (changes, head_id, replace(request, revisions=None, options={}))
        review = history.get_cached_result(Review, cache_key, compute_result)
    return replace(review, notes=(*_report_missing_history(history), *review.notes))


def _needs_rules(history: History, classification: ChangeClassification, gate: Gate) -> bool:
    """Return whether any rule or the gate can have something to report."""
    if classification.selected_files:
        return True
    tests = read_changed_tests(history, classification.changes)
    has_unreadable_files = bool(classification.unreadable_reasons or tests.unreadable_reasons)
    return tests.net_deleted_count > 0 or (gate.is_active and has_unreadable_files)


def _read_uncommitted_changes(history: History, staged: bool) -> list[PathChange]:
    """Return the uncommitted changes, reading only the untracked files that a review needs."""
    is_excluded = history.get_exclusion_reason

    def read_changes(extra_stems: Collection[str]) -> list[PathChange]:
        return read_uncommitted_changes(
            history.objects,
            history.head_id,
            staged=staged,
            is_selected=lambda path: (
                not is_excluded(path) or is_test_path(path) or get_stem(path) in extra_stems
            ),
            max_file_bytes=MAX_FILE_BYTES + 1,  # One more byte shows that a file is too large.
        )

    changes = read_changes(())
    # An untracked file at an excluded path is read only if a source file may have moved there.
    deleted_stems = {
        get_stem(path) for path, _, new_blob in changes if not (new_blob or is_excluded(path))
    }
    excluded_stems = (
        get_stem(path) for path, old_blob, _ in changes if not old_blob and is_excluded(path)
    )
    return changes if deleted_stems.isdisjoint(excluded_stems) else read_changes(deleted_stems)


def _explain_empty_change(base_id: str, head_id: str | None, staged: bool) -> str:
    if head_id == base_id:
        return (
            "the base already contains every commit of the head. The order of a range is"
            " BASE..HEAD. To review the uncommitted work, omit the range."
        )
    if head_id:
        return "no file's content differs from the merge base."
    if staged:
        return "no change is staged."
    return "there is no uncommitted work. To review a branch, pass a range such as main..HEAD."
