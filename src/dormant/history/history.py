"""The history of one repository, as it was known at one commit.

The modules that need the language definitions are imported on demand, because a cached result does
not need them.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import dropwhile
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, cast

from dormant.common.dates import Timestamp
from dormant.common.log_messages import LogMessage, package_logger, record_messages, replay_messages
from dormant.common.memoize import memoize
from dormant.config.settings import Settings
from dormant.git.branches import list_remotes
from dormant.git.objects import ObjectStore, RawCommit, TreeEntry
from dormant.history.ancestry_index import AncestryIndex
from dormant.history.base import BaseHistory
from dormant.history.blame import BlameStore, BlameTracker
from dormant.history.cache import Cache, compute_digest
from dormant.history.commit_dates import CommitDateResolver
from dormant.history.commit_store import (
    MAX_CACHED_SETTINGS,
    CommitRecordStore,
    compute_prefix_hashes,
    load_commit_log,
)
from dormant.history.edit_index import EditIndex, StoredEdits
from dormant.history.first_parents import iter_first_parents
from dormant.history.graph import (
    Commit,
    find_ancestor_ids,
    find_descendant_ids,
    list_first_parent_chain,
    list_set_bits,
    order_commits,
)
from dormant.history.path_exclusions import load_path_exclusions
from dormant.history.release_detection import find_releases, select_release_tags
from dormant.history.releases import (
    Release,
    ReleaseMask,
    compute_containing_release_masks,
    create_release_mask,
    sample_releases,
    sample_window_releases,
)
from dormant.history.rename_tracking import RenameTracker
from dormant.history.revisions import (
    FileRevision,
    RevisionIndex,
    StoredRevisions,
    deserialize_revisions,
    serialize_revisions,
)
from dormant.history.subtree_merges import SubtreeMerges
from dormant.history.window import HistoryWindow, add_boundary_commits, find_window, graft_onto_root

if TYPE_CHECKING:
    from dormant.languages.selection.file_selection import FileSelection

Result = TypeVar("Result")
Record = TypeVar("Record")
# What a history excludes because it is dated after the head commit.
FutureExclusion = Literal["nothing", "later tags", "later tags and bugs"]

MAX_CACHED_RESULTS = 20  # The limit applies to each result type.
MAX_INDIVIDUAL_TREES = 16  # For more trees than this, building all in one pass is faster.
# A branch is treated as a tag with this prefix. It cannot collide, as tags contain no spaces.
BRANCH_TAG_PREFIX = "branch "


class _CommitGraph(NamedTuple):
    commits: list[Commit]
    commit_ids_by_tag: dict[str, str]  # The release tags, without those excluded as too late.
    date_notes: list[str]
    has_excluded_tags: bool


class History(BaseHistory):
    """The ancestors of `head_id` and of the release tags, with their files, edits and blame.

    `branches` maps names to commit ids, and each of them counts as one more release. If
    `is_recent` is true, a long or shallow history is truncated; see `dormant.history.window`.

    Nothing is read before a method needs it, and each stage is computed only once. A `get_` method
    needs at most the refs, the commit graph and the head's tree. A `load_` method needs the changes
    of every commit, which is slow with an empty cache. Callers must not modify the results.
    """

    def __init__(
        self,
        objects: ObjectStore,
        cache: Cache,
        settings: Settings,
        head_id: str,
        *,
        future_exclusion: FutureExclusion,
        branches: Mapping[str, str] | None = None,
        is_recent: bool = False,
    ) -> None:
        super().__init__(objects, cache, settings, head_id)
        self.is_recent = is_recent
        self.future_exclusion = future_exclusion
        self.excludes_future_tags = future_exclusion != "nothing"
        self._branch_tags = {
            BRANCH_TAG_PREFIX + name: commit_id for name, commit_id in (branches or {}).items()
        }
        self._trees_by_release: dict[Release, list[FileRevision]] = {}

    # Refs and the head's tree

    @memoize
    def get_all_tags(self) -> dict[str, str]:
        """Return the object id of every tag of the repository, including those of no release."""
        return self.objects.repository.read_tags()

    @memoize
    def get_release_tag_commits(self) -> dict[str, str]:
        """Return the commit id of each tag that the settings accept as a release, at any date."""
        tags, is_shallow = self.get_all_tags(), bool(self.objects.shallow_ids)

        def peel_tags() -> dict[str, str]:
            release_tags = select_release_tags(tags, self.settings, is_shallow=is_shallow)
            commit_ids = self.objects.peel_to_commits(list(release_tags.values()))
            return {
                name: commit_id
                for name, commit_id in zip(release_tags, commit_ids, strict=True)
                if commit_id
            }

        key = compute_digest(tags, self.settings, sorted(self.objects.shallow_ids))
        return self.cache.get_or_compute(
            "release-tags", key, dict[str, str], peel_tags, max_digests=MAX_CACHED_SETTINGS
        )

    @memoize
    def get_replaced_ids(self) -> list[str]:
        """Return the ids of the objects that a replace ref or a graft overrides."""
        return self.objects.repository.list_replaced_ids()

    @memoize
    def get_head_entries(self) -> list[TreeEntry]:
        """Return the files, symbolic links and submodules in the tree of the head commit."""
        return self.objects.list_tree_entries(self.head_id)

    @memoize
    def get_file_selection(self) -> "FileSelection":
        """Return the file selection that the settings and the head's `.gitattributes` define."""
        from dormant.languages.selection import gitattributes
        from dormant.languages.selection.file_selection import FileSelection

        settings = self.settings
        attribute_blobs = {}
        # A preset or an include pattern specifies the files exactly, so attributes do not apply.
        if not (settings.preset or settings.include):
            attribute_blobs = {
                entry.path: entry.id
                for entry in self.get_head_entries()
                if entry.path.endswith(gitattributes.GITATTRIBUTES_FILE_NAME)
            }
        contents = self.objects.read_blobs(list(attribute_blobs.values()))
        attribute_rules = gitattributes.parse_attribute_rules(
            {path: content or b"" for path, content in zip(attribute_blobs, contents, strict=True)}
        )
        return FileSelection(
            settings.include,
            settings.exclude,
            settings.languages,
            settings.tests,
            settings.add,
            attribute_rules,
        )

    def get_exclusion_reason(self, path: str) -> str | None:
        """Return the reason that the file selection excludes `path`, or None if it is selected."""
        reasons = self._get_path_exclusions()
        return reasons[path] if path in reasons else super().get_exclusion_reason(path)

    @memoize
    def _get_path_exclusions(self) -> dict[str, str | None]:
        head_paths = (entry.path for entry in self.get_head_entries())
        return load_path_exclusions(self.cache, self.get_file_selection(), head_paths)

    # The commit graph

    @memoize
    def get_window(self) -> HistoryWindow | None:
        """Return the point at which this history is truncated, or None if it is complete."""
        if not self.is_recent:
            return None
        first_parents = iter_first_parents(self.objects, self.cache, self.head_id)
        is_shallow = bool(self.objects.shallow_ids)
        return find_window(first_parents, self.settings.history_years, is_shallow=is_shallow)

    @memoize
    def get_start_date(self) -> Timestamp:
        """Return the date from which the history is read: that of its first commit or boundary."""
        return min(commit.date for commit in self.get_commits() if not commit.parents)

    @memoize
    def get_commits(self) -> list[Commit]:
        """Return the commits in landing order. The `index` of a commit is its position here."""
        return self._read_graph().commits

    @memoize
    def get_head_commit(self) -> Commit:
        """Return the commit of `head_id`. A tag on another branch can have landed after it."""
        return self.get_commits_by_id()[self.head_id]

    @memoize
    def get_last_commit_date(self) -> Timestamp:
        """Return the date of the commit that landed last, which analyses treat as the present."""
        return self.get_commits()[-1].date

    @memoize
    def get_main_line(self) -> list[Commit]:
        """Return the head commit and its first parents, oldest first."""
        return list_first_parent_chain(self.get_head_commit())

    @memoize
    def get_ancestry_index(self) -> AncestryIndex:
        """Return the index that answers whether one commit is an ancestor of another."""
        release_masks = self.get_release_masks_by_commit()
        return AncestryIndex(self.get_commits(), self.get_main_line(), release_masks)

    def get_date_notes(self) -> list[str]:
        """Return the notes for the user about commit dates that were corrected or are unusable."""
        return self._read_graph().date_notes

    def count_commits_landed_before(self, date: float) -> int:
        """Return the number of commits with `landed_at < date`, which is the next one's index."""
        return bisect_left(self.get_commits(), date, key=lambda commit: commit.landed_at)

    def find_cited_commits(self, commit_ids: Iterable[str]) -> Mapping[str, Commit | RawCommit]:
        """Return `find_commits(commit_ids)`, so no commit outside this history is cited."""
        return self.find_commits(commit_ids)

    @memoize
    def _read_graph(self) -> _CommitGraph:
        """Read the commits, resolve their dates, and order them by landing."""
        commit_ids_by_tag = self.get_release_tag_commits() | self._branch_tags
        tagged_ids = set(commit_ids_by_tag.values())
        if window := self.get_window():
            raw_commits, boundary_ids, tagged_ids = self._read_window_commits(window, tagged_ids)
        else:
            raw_commits = load_commit_log(self.objects, self.cache, [self.head_id, *tagged_ids])
            boundary_ids = set()
        readable_ids = set(tagged_ids)
        if self.excludes_future_tags:
            tagged_ids -= find_descendant_ids(raw_commits, self.head_id)
        resolver = CommitDateResolver(raw_commits, self.head_id, tagged_ids, boundary_ids)
        if self.excludes_future_tags:
            dates = resolver.resolve_dates_until_head(tagged_ids)
        else:
            dates = resolver.resolve_dates(tagged_ids)
        date_notes = list(resolver.iter_notes(dates))
        if window:
            raw_commits = graft_onto_root(raw_commits, window.boundary_id, boundary_ids)
            start_date = dates[window.boundary_id]
            dates = {commit_id: max(date, start_date) for commit_id, date in dates.items()}
        included_tags = {
            name: commit_id
            for name, commit_id in commit_ids_by_tag.items()
            if commit_id in dates and commit_id in readable_ids
        }
        landing_ids = {*(commit.id for commit in resolver.main_line), *included_tags.values()}
        return _CommitGraph(
            commits=order_commits(raw_commits, dates, landing_ids, boundary_ids),
            commit_ids_by_tag=included_tags,
            date_notes=date_notes,
            has_excluded_tags=not readable_ids.issubset(included_tags.values()),
        )

    def _read_window_commits(
        self, window: HistoryWindow, tagged_ids: set[str]
    ) -> tuple[list[RawCommit], set[str], set[str]]:
        """Return the commits of `window`, its boundary ids, and those `tagged_ids` that are in it.

        Release branches are read only if a setting depends on their tags.
        """
        settings, boundary_id = self.settings, window.boundary_id
        needs_branches = bool(settings.releases == "tags" or settings.tags or settings.bugs)
        tip_ids = [self.head_id, *(tagged_ids if needs_branches else ())]
        recent_commits = load_commit_log(self.objects, self.cache, tip_ids, boundary_id)
        raw_commits, boundary_ids = add_boundary_commits(
            self.objects, window, self.head_id, recent_commits
        )
        # The cached log can have other commits, which must not change the result.
        window_ids = find_ancestor_ids(raw_commits, self.head_id)
        if needs_branches:
            window_ids |= find_descendant_ids(raw_commits, boundary_id)
        return raw_commits, boundary_ids, tagged_ids & window_ids - boundary_ids

    # Releases

    @memoize
    def get_releases(self) -> list[Release]:
        """Return the releases, oldest first. The `index` of a release is its position here."""
        commits_by_id = self.get_commits_by_id()
        commits_by_tag = {
            name: commits_by_id[commit_id]
            for name, commit_id in self._read_graph().commit_ids_by_tag.items()
        }
        return find_releases(self.get_main_line(), commits_by_tag, self.settings)

    @memoize
    def get_head_release(self) -> Release:
        """Return the head commit as a release named HEAD, whose index follows all the others."""
        return Release(len(self.get_releases()), "HEAD", self.get_head_commit(), ())

    def has_excluded_tags(self) -> bool:
        """Return whether any release tag was excluded because it is later than the head commit."""
        return self._read_graph().has_excluded_tags

    def get_release_mask_until(self, date: float) -> ReleaseMask:
        """Return the mask of the releases with `release.date <= date`, without the head release."""
        release_count = bisect_right(self.get_releases(), date, key=lambda release: release.date)
        return (1 << release_count) - 1

    @memoize
    def get_release_masks_by_commit(self) -> list[ReleaseMask]:
        """Return, by commit index, the releases that contain the commit, including the head's."""
        return compute_containing_release_masks(self.get_commits(), self._list_releases_and_head())

    def _list_releases_and_head(self) -> list[Release]:
        return [*self.get_releases(), self.get_head_release()]

    # Files, edits and blame

    @memoize
    def load_revisions(self) -> RevisionIndex:
        """Return every revision of every file, selected or not. This does not compute diffs."""
        store = self.open_record_store(StoredRevisions)
        revision_index = deserialize_revisions(self.get_commits(), store.records)
        if new_commits := self.get_commits()[store.loaded_count :]:
            tracker = RenameTracker(
                revision_index, self._load_subtree_merges(), self.get_ancestry_index()
            )
            tracker.add_commits(
                new_commits, self.load_path_changes(new_commits), self.load_renames(new_commits)
            )
            store.extend(serialize_revisions(revision_index, store.loaded_count))
        return revision_index

    @memoize
    def load_release_masks_by_revision(self) -> dict[FileRevision, ReleaseMask]:
        """Return the releases, including the head's, that have each revision in their tree.

        The revisions are sorted by path. One that is in no release is omitted.
        """
        release_commits = [release.commit for release in self._list_releases_and_head()]
        return self.load_revisions().compute_tree_masks(release_commits)

    def load_tree(self, release: Release) -> list[FileRevision]:
        """Return the revisions of all files in `release`, selected or not, sorted by path."""
        trees = self._trees_by_release
        if release not in trees and len(trees) >= MAX_INDIVIDUAL_TREES:
            trees = self._trees_by_release = self._build_all_trees() | trees
        if release not in trees:
            release_bit = 1 << release.index
            trees[release] = [
                revision
                for revision, release_mask in self.load_release_masks_by_revision().items()
                if release_mask & release_bit
            ]
        return trees[release]

    @memoize
    def load_edited_revisions(self) -> list[list[FileRevision]]:
        """Diff the commits that are not cached, and return each commit's revisions with edits."""
        from dormant.history.diffing import attach_edits

        store = self.open_record_store(StoredEdits, self.get_file_selection())
        edit_index = EditIndex(self.load_revisions(), store.records)
        compute_edits = partial(attach_edits, self.objects, self.cache)
        store.extend(edit_index.add_remaining_commits(self.get_exclusion_reason, compute_edits))
        self.cache.record_main_line(self.get_main_line())
        return edit_index.revisions_by_commit

    @memoize
    def load_sampled_releases(self) -> list[Release]:
        """Return `sample_releases` of the releases, from the first one that has a selected path.

        In a truncated history they are a year apart, and each has enough history before it.
        """

        def has_no_selected_path(release: Release) -> bool:
            tree = self.load_tree(release)
            return all(self.get_exclusion_reason(revision.path) for revision in tree)

        releases = list(dropwhile(has_no_selected_path, self.get_releases()))
        if self.get_window():
            return sample_window_releases(releases, self.get_start_date())
        return sample_releases(releases)

    @memoize
    def load_blame_tracker(self) -> BlameTracker:
        """Return a tracker that retains the blame of the head and of the sampled releases."""
        head_release = self.get_head_release()
        checkpoint_mask = create_release_mask([*self.load_sampled_releases(), head_release])
        checkpoint_revisions = {
            revision
            for revision, release_mask in self.load_release_masks_by_revision().items()
            if release_mask & checkpoint_mask
        }
        return BlameTracker(
            self.get_commits(),
            self.load_edited_revisions(),
            checkpoint_revisions,
            self.get_ignored_commits(),
            BlameStore(
                self.cache,
                self.get_blame_cache_key(),
                self.get_prefix_hashes(),
                self.load_tree(head_release),
            ),
        )

    def _build_all_trees(self) -> dict[Release, list[FileRevision]]:
        releases = self._list_releases_and_head()
        trees: list[list[FileRevision]] = [[] for _ in releases]
        for revision, release_mask in self.load_release_masks_by_revision().items():
            for release_index in list_set_bits(release_mask):
                trees[release_index].append(revision)
        return dict(zip(releases, trees, strict=True))

    @memoize
    def _load_subtree_merges(self) -> SubtreeMerges:
        subtree_merges = SubtreeMerges(self.get_commits())
        if subtree_merges.merges:
            last_merge = subtree_merges.merges[-1]
            duplicate_roots = self.cache.get_or_compute(
                "duplicate-roots",
                compute_digest(self.get_prefix_hashes()[last_merge.index]),
                dict[int, int],
                partial(subtree_merges.find_duplicate_roots, self.load_path_changes),
                max_digests=MAX_CACHED_SETTINGS,
            )
            subtree_merges.merge_roots(duplicate_roots)
        return subtree_merges

    # The persistent cache

    def get_cached_result(
        self,
        result_type: type[Result],
        query: object,
        compute: Callable[[], Result],
        *,
        max_results: int = MAX_CACHED_RESULTS,
    ) -> Result:
        """Return `compute()`, which the persistent cache stores together with its log messages.

        The `repr` of `query` must identify every input of `compute` other than this history. A
        cached result is returned without reading any commit. The cache retains the latest
        `max_results` results of `result_type`.
        """
        # A tracker's bugs can change at any time, and uncommitted source must not be stored.
        if self.settings.bugs or self.objects.uncommitted_ids:
            return compute()

        def compute_with_messages() -> tuple[Result, list[LogMessage]]:
            with record_messages() as messages:
                return compute(), messages

        # The log level determines which messages are recorded.
        key = compute_digest(self.compute_state_hash(), query, package_logger.getEffectiveLevel())
        entry_type: Any = GenericAlias(tuple, (result_type, list[LogMessage]))
        result, messages = self.cache.get_or_compute(
            str(result_type), key, entry_type, compute_with_messages, max_digests=max_results
        )
        replay_messages(messages)
        return cast(Result, result)

    def open_record_store(
        self, record_type: type[Record], *inputs: object
    ) -> CommitRecordStore[Record]:
        """Return the store of per-commit records of `record_type` that depend on `inputs`."""
        cache_key = self.compute_cache_key(*inputs)
        return CommitRecordStore(self.cache, record_type, cache_key, self.get_prefix_hashes())

    def compute_state_hash(self) -> str:
        """Return a hash that is equal for histories with equal results, without reading commits."""
        refs = self.head_id, self.get_all_tags(), self._branch_tags, self.get_replaced_ids()
        # Clones with equal refs can differ in the objects that they have.
        available_objects = (
            self.objects.list_promisor_packs(),
            self._list_fetched_blobs(),
            self._expand_configured_commit_ids(),
            sorted(self.objects.shallow_ids),
            # The notes on a shallow clone name its remote.
            list_remotes(self.objects.repository) if self.objects.shallow_ids else [],
        )
        extent = self.future_exclusion, self.is_recent
        return compute_digest(refs, extent, self.settings, available_objects)

    def compute_cache_key(self, *inputs: object) -> str:
        """Return a digest of `inputs` and of all else that a per-commit record depends on.

        The digest does not cover the commits themselves, which `get_prefix_hashes` identifies.
        """
        subtree_merge_ids = [merge.id for merge in self._load_subtree_merges().merges]
        # Runs that read different commits use different keys, or they would overwrite each other.
        extent = bool(self._branch_tags), self.get_window()
        return compute_digest(self._list_fetched_blobs(), subtree_merge_ids, extent, inputs)

    @memoize
    def get_blame_cache_key(self) -> str:
        """Return a digest of all inputs of the blame, except the commits."""
        ignored_ids = sorted(commit.id for commit in self.get_ignored_commits())
        return self.compute_cache_key(self.get_file_selection(), ignored_ids)

    @memoize
    def get_prefix_hashes(self) -> list[bytes]:
        """Return, by commit index, a hash of the history as it was when the commit landed."""
        roles = dict.fromkeys(self.get_main_line(), "main")
        roles |= {commit: "boundary" for commit in self.get_commits() if commit.is_boundary}
        for release in self.get_releases():
            roles[release.commit] = f"{roles.get(release.commit)}{release.tags}"
        return compute_prefix_hashes(self.get_commits(), roles)

    @memoize
    def _expand_configured_commit_ids(self) -> dict[str, str]:
        """Return the full id of each commit that the settings name and that this clone has."""
        settings = self.settings
        commit_ids = [*settings.fixes, *settings.not_fixes, *settings.ignore_revs]
        for correction in settings.corrections:
            commit_ids += correction.fix, correction.not_origin, correction.origin
        return self.objects.expand_commit_ids(commit_ids)

    @memoize
    def _list_fetched_blobs(self) -> list[str]:
        """Return the blobs that a partial clone lacked in an earlier run, but has now."""
        blobs = self.cache.list_recorded_missing_blobs()
        # With a blob store, every blob is available on demand.
        return blobs if self.objects.blob_store else list(self.objects.read_sizes(blobs))
