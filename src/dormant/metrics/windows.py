"""The window of a release: the commits that it has and its predecessor lacks, and their changes."""

from collections import defaultdict

from dormant.common.dates import SECONDS_PER_DAY
from dormant.common.memoize import memoize
from dormant.history.graph import (
    CommitMask,
    get_chronological_key,
    iter_ancestor_masks,
    list_set_bits,
)
from dormant.history.history import History
from dormant.history.patches import Edit
from dormant.history.releases import Release
from dormant.history.revisions import TrackedFile
from dormant.metrics.event_index import EventIndex
from dormant.metrics.process import DiffSize, WindowRevision, WindowSummary


def find_predecessor(history: History, release: Release) -> Release | None:
    """Return the earlier release that gives `release` the smallest window, the latest on a tie.

    Return None if no earlier release exists.
    """
    commit_masks = _compute_commit_masks_by_release(history)
    commit_mask = commit_masks[release.index]
    predecessor, min_window_size = None, commit_mask.bit_count() + 1
    for candidate in reversed(history.get_releases()[: release.index]):
        # A release contains no commit that landed after its own. Those commits are therefore in
        # the window of this candidate and of every earlier one.
        if (commit_mask >> candidate.commit.index + 1).bit_count() >= min_window_size:
            break
        window_size = (commit_mask & ~commit_masks[candidate.index]).bit_count()
        if window_size < min_window_size:
            predecessor, min_window_size = candidate, window_size
    return predecessor


def summarize_window(
    event_index: EventIndex, release: Release, predecessor: Release | None
) -> tuple[WindowSummary, dict[TrackedFile, list[WindowRevision]]]:
    """Return the summary of the window since `predecessor`, and the revisions of each file in it.

    Each file's revisions are in chronological order. Merges are skipped.
    """
    history = event_index.history
    commit_masks = _compute_commit_masks_by_release(history)
    predecessor_mask = commit_masks[predecessor.index] if predecessor else 0
    commit_indexes = list_set_bits(commit_masks[release.index] & ~predecessor_mask)
    all_commits = history.get_commits()
    commits = sorted((all_commits[index] for index in commit_indexes), key=get_chronological_key)
    revisions_by_commit = history.load_revisions().revisions_by_commit

    change_set_sizes = []
    revisions_by_file = defaultdict(list)
    for commit in commits:
        change_set = revisions_by_commit[commit.index]
        if len(commit.parents) > 1 or not change_set:
            continue
        change_set_sizes.append(len(change_set))
        for revision in change_set:
            if revision.parents and revision.blob == revision.parents[0].blob:
                continue  # Only the path or the mode changed.
            edit = revision.edit
            if not edit and history.get_exclusion_reason(revision.path):
                continue
            is_fix = event_index.is_fix_in_release(revision, release)
            window_revision = WindowRevision(
                author_id=None if commit.is_bot else commit.author_id,
                age_days=(release.date - commit.date) / SECONDS_PER_DAY,
                change_set_size=len(change_set),
                fix_fingerprint=edit.fingerprint if edit and is_fix else None,
                diff_size=_measure_diff(edit) if edit else None,
            )
            revisions_by_file[revision.file].append(window_revision)

    start_date = predecessor.date if predecessor else commits[0].date
    summary = WindowSummary(
        duration_days=(release.date - start_date) / SECONDS_PER_DAY,
        max_change_set_size=max(change_set_sizes, default=0),
        mean_change_set_size=sum(change_set_sizes) / (len(change_set_sizes) or 1),
    )
    return summary, revisions_by_file


def _measure_diff(edit: Edit) -> DiffSize | None:
    """Return the size of `edit` against its first parent, or None if that could not be read."""
    hunks_by_parent = edit.line_mapping.hunks_by_parent
    if not hunks_by_parent:  # The file is new, so all its lines form one hunk.
        return DiffSize(edit.added_count, 0, int(edit.added_count > 0))
    if hunks_by_parent[0] is None:
        return None
    return DiffSize(edit.added_count, edit.deleted_count, len(hunks_by_parent[0]))


@memoize
def _compute_commit_masks_by_release(history: History) -> list[CommitMask]:
    """Return the commits that each release contains, by release index and with the head last."""
    releases = [*history.get_releases(), history.get_head_release()]
    release_commits = {release.commit for release in releases}
    masks_by_commit = {
        commit: ancestor_mask
        for commit, ancestor_mask, _ in iter_ancestor_masks(history.get_commits())
        if commit in release_commits
    }
    return [masks_by_commit[release.commit] for release in releases]
