"""Read what precedes the window of a truncated history, with as few diffs as a query allows.

Both classes have the complete commit graph, because a merge, a backport or a tag anywhere in it
can affect a label. They diff a commit only after `diff_commits` has requested it, so nothing that
needs the edits of all commits may receive them.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import TypeVar

from dormant.common.memoize import memoize
from dormant.history.base import IGNORE_REVS_FILE_NAME
from dormant.history.blame import BlameTracker, list_source_revisions
from dormant.history.cache import compute_digest
from dormant.history.detached_revisions import build_detached_revisions
from dormant.history.edit_index import EditIndex
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.revisions import FileRevision

AnyHistory = TypeVar("AnyHistory", bound=History)
Job = TypeVar("Job")
Value = TypeVar("Value")

MAX_CACHED_VALUES = 10_000  # The limit applies to each kind of value.


class FileFocusedHistory(History):
    """A history that has all revisions of all files, but diffs only the requested commits.

    A commit is always diffed as a whole, so its edits and moved lines are those of `History`.
    """

    # The revisions that have no edit yet, in the groups among which moves are detected.
    _pending_groups: dict[Commit, list[list[FileRevision]]]

    @memoize
    def load_edited_revisions(self) -> list[list[FileRevision]]:
        """Return the revisions of the selected files by commit index, without computing a diff."""
        edit_index = EditIndex(self.load_revisions(), ())
        groups: list[list[FileRevision]] = []
        edit_index.add_remaining_commits(self.get_exclusion_reason, groups.extend)
        self._pending_groups = defaultdict(list)
        for group in groups:
            self._pending_groups[group[0].commit].append(group)
        return edit_index.revisions_by_commit

    @memoize
    def load_blame_tracker(self) -> BlameTracker:
        """Return a tracker for the revisions that `diff_ancestors` has received."""
        return BlameTracker(
            self.get_commits(),
            self.load_edited_revisions(),
            ignored_commits=self.get_ignored_commits(),
        )

    def diff_commits(self, commits: Iterable[Commit]) -> None:
        """Set the edits of the revisions of `commits`."""
        from dormant.history.diffing import attach_edits

        self.load_edited_revisions()
        new_commits = sorted(self._pending_groups.keys() & commits, key=attrgetter("index"))
        groups = [group for commit in new_commits for group in self._pending_groups[commit]]
        attach_edits(self.objects, self.cache, groups)
        for commit in new_commits:
            del self._pending_groups[commit]


class CommitFocusedHistory(History):
    """A history that reads the changes of only the requested commits, and tracks no file.

    That suffices to decide whether a commit is a fix. It has no blame.
    """

    @memoize
    def load_edited_revisions(self) -> list[list[FileRevision]]:
        """Return a list by commit index, which is empty until `diff_commits` gets that commit."""
        return [[] for _ in self.get_commits()]

    def diff_commits(self, commits: Iterable[Commit]) -> None:
        """Read and diff the selected files of `commits`. Merges are skipped."""
        from dormant.history.diffing import attach_edits

        revisions_by_commit = self.load_edited_revisions()
        commits = set(commits)
        if all(revisions_by_commit[commit.index] for commit in commits):
            return
        # All are built together, so that the revisions of one branch are linked to each other.
        new_revisions = build_detached_revisions(self, commits)
        attach_edits(self.objects, self.cache, list(new_revisions.values()))
        for commit, revisions in new_revisions.items():
            revisions_by_commit[commit.index] = revisions


def has_older_commits(history: History) -> bool:
    """Return whether the clone has commits that the window of `history` omits."""
    window = history.get_window()
    return window is not None and not window.is_shallow


@memoize
def get_untruncated_history(history: History, history_class: type[AnyHistory]) -> AnyHistory:
    """Return a `history_class` with the head of `history`, and all commits that the clone has."""
    is_shallow = bool(history.objects.shallow_ids)
    return history_class(
        history.objects,
        history.cache,
        replace(history.settings, history_years="all") if is_shallow else history.settings,
        history.head_id,
        future_exclusion=history.future_exclusion,
        is_recent=is_shallow,
    )


def load_older_values(
    history: History,
    kind: str,
    value_type: type[Value],
    keys_by_job: Mapping[Job, object],
    compute: Callable[[list[Job]], Sequence[Value]],
) -> dict[Job, Value]:
    """Return a value for each job that derives from the commits before the window of `history`.

    `compute` receives the jobs that are not in the persistent cache. The `repr` of a job's key must
    identify all its inputs other than the window and the settings.
    """
    keys = {
        job: compute_digest(_compute_window_key(history), key) for job, key in keys_by_job.items()
    }
    values_by_key = history.cache.get_many(kind, keys.values(), value_type)
    if uncached_jobs := [job for job, key in keys.items() if key not in values_by_key]:
        uncached_keys = (keys[job] for job in uncached_jobs)
        new_values = dict(zip(uncached_keys, compute(uncached_jobs), strict=True))
        history.cache.put_many(kind, new_values, max_digests=MAX_CACHED_VALUES)
        values_by_key |= new_values
    return {job: values_by_key[key] for job, key in keys.items()}


def diff_ancestors(history: History, revisions: Iterable[FileRevision]) -> None:
    """Ensure that `revisions`, and all revisions that they took lines from, have their edits."""
    revisions_by_commit = history.load_edited_revisions()
    visited_revisions: set[FileRevision] = set()
    while new_revisions := _collect_ancestors(revisions, visited_revisions):
        history.diff_commits(revision.commit for revision in new_revisions)
        visited_revisions |= new_revisions
        revisions = [
            source
            for revision in new_revisions
            if revision.edit
            for source in list_source_revisions(revision, revisions_by_commit)
        ]


@memoize
def _compute_window_key(history: History) -> str:
    """Return a digest of the window of `history`, and of the settings that apply before it.

    It reads no older commit, and new commits rarely change it.
    """
    ignore_lists = [
        entry.id for entry in history.get_head_entries() if entry.path == IGNORE_REVS_FILE_NAME
    ]
    return history.compute_cache_key(
        replace(history.settings, bugs=()),  # The paths of the sources differ between checkouts.
        history.get_file_selection(),
        ignore_lists,
        sorted(history.objects.shallow_ids),
    )


def _collect_ancestors(
    revisions: Iterable[FileRevision], excluded_revisions: Collection[FileRevision]
) -> set[FileRevision]:
    """Return `revisions` and their ancestors. The search ends at `excluded_revisions`."""
    ancestors = set()
    pending_revisions = list(revisions)
    while pending_revisions:
        revision = pending_revisions.pop()
        if revision not in ancestors and revision not in excluded_revisions:
            ancestors.add(revision)
            pending_revisions += revision.parents
    return ancestors
