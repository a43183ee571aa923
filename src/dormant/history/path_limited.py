"""The history of a few paths, for queries that must not take as long as reading all commits."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain

from dormant.common.memoize import memoize
from dormant.git.objects import RawCommit
from dormant.history.ancestry_index import AncestryIndex
from dormant.history.base import BaseHistory
from dormant.history.blame import BlameTracker
from dormant.history.commit_dates import CommitDateResolver
from dormant.history.detached_revisions import build_detached_revisions
from dormant.history.diffing import attach_edits
from dormant.history.edit_index import EditIndex
from dormant.history.graph import Commit, list_first_parent_chain, order_commits
from dormant.history.moved_lines import MIN_MOVED_BLOCK_LINES
from dormant.history.patches import SAME_FILE
from dormant.history.path_changes import read_path_changes
from dormant.history.rename_tracking import RenameTracker
from dormant.history.revisions import FileRevision, RevisionIndex
from dormant.history.subtree_merges import SubtreeMerges
from dormant.languages.selection.file_selection import FileSelection


class PathLimitedHistory(BaseHistory):
    """The ancestors of `tip_ids` that changed one of `paths`, or all if `paths` is empty.

    It has the repository and settings of `full_history`, but reads none of that history's commits.
    `file_selection` replaces that history's selection. Commit indexes depend on `paths`, so only
    values that are keyed by object ids are stored in the cache.

    A line that came from a file outside `paths` appears to be new. `find_source_paths` and
    `has_subtree_merge` tell the caller when to repeat a query with more paths.
    """

    def __init__(
        self,
        full_history: BaseHistory,
        tip_ids: Sequence[str],
        paths: Collection[str],
        file_selection: FileSelection | None = None,
    ) -> None:
        super().__init__(
            full_history.objects, full_history.cache, full_history.settings, full_history.head_id
        )
        self._full_history = full_history
        self._tip_ids = tip_ids
        self._paths = frozenset(paths)
        self._file_selection = file_selection

    @memoize
    def get_commits(self) -> list[Commit]:
        """Return the commits in the order of their dates, with parents rewritten to skip others."""
        raw_commits = self.objects.read_log(self._tip_ids, self._paths) if self._tip_ids else []
        if not raw_commits:
            return []
        resolver = CommitDateResolver(raw_commits, raw_commits[0].id)
        dates = resolver.resolve_dates(commit.id for commit in raw_commits)
        return order_commits(raw_commits, dates, landing_ids=dates)

    def get_file_selection(self) -> FileSelection:
        """Return the selection that was passed to the constructor, or else the full history's."""
        return self._file_selection or self._full_history.get_file_selection()

    @memoize
    def load_edited_revisions(self) -> list[list[FileRevision]]:
        """Diff the files at the paths, or else the selected ones, and return them by commit."""

        def get_exclusion_reason(path: str) -> str | None:
            return None if path in self._paths else self.get_exclusion_reason(path)

        edit_index = EditIndex(self._load_revisions(), ())
        compute_edits = partial(attach_edits, self.objects, self.cache)
        edit_index.add_remaining_commits(get_exclusion_reason, compute_edits)
        return edit_index.revisions_by_commit

    @memoize
    def load_blame_tracker(self) -> BlameTracker:
        """Return a tracker that retains no blame between calls, and stores none in the cache."""
        return BlameTracker(
            self.get_commits(),
            self.load_edited_revisions(),
            ignored_commits=self.get_ignored_commits(),
        )

    def load_tip_tree(self) -> list[FileRevision]:
        """Return the revisions at the paths in the only tip, with their edits."""
        self.load_edited_revisions()
        [tree] = self._load_revisions().build_trees(self.get_commits()[-1:])
        return tree

    def find_cited_commits(self, commit_ids: Iterable[str]) -> Mapping[str, Commit | RawCommit]:
        """Return the commit of each id. One that is outside this history is a `RawCommit`."""
        full_ids = self.objects.expand_commit_ids(commit_ids)
        commits_by_id = self.get_commits_by_id()
        outside_commits = self.objects.read_commits(set(full_ids.values()) - commits_by_id.keys())
        outside_commits_by_id = {commit.id: commit for commit in outside_commits}
        return {
            name: commits_by_id.get(full_id) or outside_commits_by_id[full_id]
            for name, full_id in full_ids.items()
        }

    def find_source_paths(self, revisions: set[FileRevision]) -> set[str]:
        """Return the outside paths that `revisions` were renamed from, or took lines from."""
        source_paths = self.find_rename_sources(revisions)
        source_paths |= self.find_move_sources(revisions - source_paths.keys())
        return set(chain(*source_paths.values()))

    def find_rename_sources(self, revisions: set[FileRevision]) -> dict[FileRevision, set[str]]:
        """Return the outside paths that each of `revisions` was renamed from, if it has any.

        A merge appears to write the lines of a parent that has the file under an earlier path, so
        it gets the paths that its file was renamed from.
        """
        merged_parent_ids = self._read_merged_parent_ids(revisions)
        creations_by_revision = {
            revision: [
                candidate
                for candidate in (
                    revision.file.revisions if merged_parent_ids[revision.commit.id] else [revision]
                )
                if not candidate.parents and self._has_known_parents(candidate)
            ]
            for revision in revisions
        }
        commits = {creation.commit for creation in chain(*creations_by_revision.values())}
        renames = self.load_renames(list(commits))
        return self._select_outside_paths(
            (revision, renames.get(creation.commit.id, {}).get(creation.path))
            for revision, creations in creations_by_revision.items()
            for creation in creations
        )

    def find_move_sources(self, revisions: set[FileRevision]) -> dict[FileRevision, set[str]]:
        """Return the outside paths that each of `revisions` took lines from, if it has any."""
        targets = {
            (revision.commit, revision.path): revision
            for revision in revisions
            if revision.edit and revision.edit.added_count >= MIN_MOVED_BLOCK_LINES
            if self._has_known_parents(revision)
        }
        groups = []
        for commit, drafts in build_detached_revisions(self, {key[0] for key in targets}).items():
            # Another new file is not a source, so it need not be read.
            group = [draft for draft in drafts if draft.parents or (commit, draft.path) in targets]
            if len(group) > 1:
                groups.append(group)
        attach_edits(self.objects, self.cache, groups)
        return self._select_outside_paths(
            (targets[draft.commit, draft.path], source.path)
            for group in groups
            for draft in group
            if draft.edit and (draft.commit, draft.path) in targets
            for carried in draft.edit.line_mapping.carried_lines
            if carried.source_index != SAME_FILE
            for source in (group[carried.source_index], group[carried.source_index].parents[0])
        )

    def has_subtree_merge(self, revisions: Collection[FileRevision]) -> bool:
        """Return whether a merge added one of `revisions` from a parent that has a shorter path.

        This is the case if the merge put another repository into a subdirectory.
        """
        merged_parent_ids = self._read_merged_parent_ids(revisions)
        object_names = [
            f"{parent_id}:{revision.path.split('/', depth)[-1]}"
            for revision in revisions
            for parent_id in merged_parent_ids[revision.commit.id]
            for depth in range(1, revision.path.count("/") + 1)
        ]
        # git reads one name per line, so a path with a newline cannot be looked up.
        return bool(self.objects.read_sizes([name for name in object_names if "\n" not in name]))

    def _read_merged_parent_ids(self, revisions: Collection[FileRevision]) -> dict[str, list[str]]:
        """Return all but the first parent of each commit of `revisions`, by commit id.

        They are read from git, because the path limit can remove them from a merge.
        """
        raw_commits = self.objects.read_commits({revision.commit.id for revision in revisions})
        return {commit.id: commit.parents[1:] for commit in raw_commits}

    @memoize
    def _load_revisions(self) -> RevisionIndex:
        """Return the revisions of the files at the paths, following renames among those paths."""
        commits = self.get_commits()
        changes_by_commit = read_path_changes(self.objects, self.cache, commits, self._paths)
        rename_candidates = [
            commit
            for commit, changes in zip(commits, changes_by_commit, strict=True)
            if any(not change.old_blob for change in changes)
            and any(not change.new_blob for change in changes)
        ]
        renames = self.load_renames(rename_candidates)
        subtree_merges = SubtreeMerges(commits)
        if subtree_merges.merges:
            duplicate_roots = subtree_merges.find_duplicate_roots(
                lambda requested: [changes_by_commit[commit.index] for commit in requested]
            )
            subtree_merges.merge_roots(duplicate_roots)
        main_line = list_first_parent_chain(commits[-1]) if commits else []
        ancestry_index = AncestryIndex(commits, main_line, release_masks=[0] * len(commits))
        revision_index = RevisionIndex(commits)
        tracker = RenameTracker(revision_index, subtree_merges, ancestry_index)
        tracker.add_commits(commits, changes_by_commit, renames)
        return revision_index

    def _has_known_parents(self, revision: FileRevision) -> bool:
        """Return whether the commit of `revision` is not the boundary of a shallow clone."""
        return revision.commit.id not in self.objects.shallow_ids

    def _select_outside_paths(
        self, sources: Iterable[tuple[FileRevision, str | None]]
    ) -> dict[FileRevision, set[str]]:
        """Group the paths in `sources` that this history lacks by their revisions."""
        paths_by_revision: dict[FileRevision, set[str]] = {}
        for revision, path in sources:
            if path and path not in self._paths:
                paths_by_revision.setdefault(revision, set()).add(path)
        return paths_by_revision
