"""Read the facts about a file that need its whole history: its paths, bugs and unit ids.

If the ranking uses a window, they come from the untruncated history. They are then cached, so that
a warm run reads older commits only after a new fix to the file, or a new release on another branch.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from msgspec import Struct

from dormant.analysis.context import AnalysisContext
from dormant.analysis.explain.past_bugs import PastBug, list_past_bugs
from dormant.analysis.review.testcases import is_test_path, list_test_paths_by_commit
from dormant.common.dates import to_datetime
from dormant.common.memoize import memoize
from dormant.history.cache import compute_digest
from dormant.history.history import History
from dormant.history.line_history import LineRange, RangeTracker
from dormant.history.revision_graph import build_revision_graph
from dormant.history.revisions import FileRevision
from dormant.history.shallow import is_history_missing
from dormant.history.untruncated import (
    FileFocusedHistory,
    diff_ancestors,
    get_untruncated_history,
    has_older_commits,
    load_older_values,
)
from dormant.labels.defects import Defect
from dormant.labels.file_defects import find_file_defects
from dormant.labels.ledger import build_ledger
from dormant.metrics.unit_ids import UnitOrigin, convert_origins_to_ids, find_unit_origins

Value = TypeVar("Value")


class FileHistory(Struct, frozen=True):
    """The former paths and the fixed bugs of one file."""

    former_paths: tuple[str, ...]
    bugs: tuple[PastBug, ...]  # Newest first.
    bugs_since: datetime | None  # In a shallow clone, the date from which bugs are listed.
    # The id of the bug that each revision by a fix repaired, by `_get_revision_id`.
    bug_ids_by_revision: dict[str, str]


class FileHistoryReader:
    """Answers queries about `revisions`, which are files in the head commit of `context`."""

    def __init__(self, context: AnalysisContext, revisions: Sequence[FileRevision]) -> None:
        self._context = context
        self._revisions = revisions
        self._history = history = context.history
        if has_older_commits(history):
            # Proportion estimates each affected version from all earlier bugs of all files.
            history_class = History if history.settings.proportion else FileFocusedHistory
            self._history = get_untruncated_history(history, history_class)

    @memoize
    def load_histories(self) -> dict[FileRevision, FileHistory]:
        """Return the history of each of the revisions."""
        return self._load_bug_values("file-history", FileHistory, self._revisions, self._read_files)

    def select_bugs_in_lines(
        self, revision: FileRevision, line_range: LineRange
    ) -> tuple[PastBug, ...]:
        """Return those bugs of `revision` whose fixes changed `line_range`."""
        file_history = self.load_histories()[revision]

        def find_bug_ids(revisions: list[FileRevision]) -> list[set[str]]:
            diff_ancestors(self._history, revisions)
            tracker = RangeTracker(build_revision_graph(self._history))
            all_revisions = self._history.load_revisions().revisions
            revision_ids = (
                _get_revision_id(all_revisions[change.revision_index])
                for change in tracker.find_changes(revisions[0].index, line_range)
            )
            return [set(filter(None, map(file_history.bug_ids_by_revision.get, revision_ids)))]

        query = revision.commit.id, line_range
        bug_ids = self._load_bug_values("line-bugs", set[str], [revision], find_bug_ids, query)
        return tuple(bug for bug in file_history.bugs if bug.id in bug_ids[revision])

    def load_unit_ids(self, revision: FileRevision, name_lines: list[int]) -> list[str]:
        """Return the id of each unit of `revision`, given its line from `find_name_line`."""
        recent_history = self._context.history
        origins = find_unit_origins(recent_history, revision, name_lines, {})
        if self._history is not recent_history:
            commits_by_id = recent_history.get_commits_by_id()
            keys = {origin: origin for origin in origins if commits_by_id[origin[0]].is_boundary}
            older_origins = load_older_values(
                recent_history, "unit-origins", tuple[str, str, int], keys, self._find_older_origins
            )
            origins = [older_origins.get(origin, origin) for origin in origins]
        return convert_origins_to_ids(origins)

    def _read_files(self, revisions: list[FileRevision]) -> list[FileHistory]:
        history = self._history
        if isinstance(history, FileFocusedHistory):
            defects = find_file_defects(history, {revision.file for revision in revisions})
        else:
            defects = build_ledger(history).load_defects()
        defects_by_file = defaultdict(list)
        for defect in defects:
            defects_by_file[defect.file].append(defect)
        return [
            _summarize_file(history, revision, defects_by_file[revision.file])
            for revision in revisions
        ]

    def _find_older_origins(self, locations: list[UnitOrigin]) -> list[UnitOrigin]:
        """Continue the search for origins from `locations`, which are lines in boundary commits."""
        history = self._history
        lines_by_file = defaultdict(list)
        for commit_id, path, line_index in locations:
            lines_by_file[commit_id, path].append(line_index)
        origins = {}
        for (commit_id, path), line_indexes in lines_by_file.items():
            [tree] = history.load_revisions().build_trees([history.get_commits_by_id()[commit_id]])
            [revision] = (revision for revision in tree if revision.path == path)
            diff_ancestors(history, [revision])
            file_origins = find_unit_origins(history, revision, line_indexes, {})
            for line_index, origin in zip(line_indexes, file_origins, strict=True):
                origins[commit_id, path, line_index] = origin
        return [origins[location] for location in locations]

    def _load_bug_values(
        self,
        kind: str,
        value_type: type[Value],
        revisions: Sequence[FileRevision],
        compute: Callable[[list[FileRevision]], list[Value]],
        query: object = None,
    ) -> dict[FileRevision, Value]:
        """Return a value for each of `revisions`, from the cache if the history has a window.

        `compute` receives the uncached revisions, as objects of the untruncated history. The `repr`
        of `query` identifies its inputs other than the file's bugs.
        """
        recent_history = self._context.history

        def compute_values(recent_revisions: Sequence[FileRevision]) -> list[Value]:
            head_tree = self._history.load_tree(self._history.get_head_release())
            revisions_by_path = {revision.path: revision for revision in head_tree}
            return compute([revisions_by_path[revision.path] for revision in recent_revisions])

        # A tracker's bugs can change at any time.
        if self._history is recent_history or recent_history.settings.bugs:
            return dict(zip(revisions, compute_values(revisions), strict=True))
        keys = {item: (_compute_bugs_key(self._context, item), query) for item in revisions}
        return load_older_values(recent_history, kind, value_type, keys, compute_values)


def _summarize_file(history: History, revision: FileRevision, defects: list[Defect]) -> FileHistory:
    """Return the history of the file of `revision`, whose entries in the ledger are `defects`."""
    bugs = list_past_bugs(history, defects)
    commits_by_id = history.get_commits_by_id()
    fix_commits = [commits_by_id[bug.fix.commit] for bug in bugs]
    head_tree = history.load_tree(history.get_head_release())
    test_paths = list_test_paths_by_commit(history, fix_commits, head_tree)
    return FileHistory(
        former_paths=tuple(path for path in revision.file.paths if path != revision.path),
        bugs=tuple(replace(bug, tests=paths) for bug, paths in zip(bugs, test_paths, strict=True)),
        bugs_since=to_datetime(history.get_start_date()) if is_history_missing(history) else None,
        bug_ids_by_revision={
            _get_revision_id(defect.file_fix.revision): defect.id for defect in defects
        },
    )


def _get_revision_id(revision: FileRevision) -> str:
    return compute_digest(revision.commit.id, revision.path)


def _compute_bugs_key(context: AnalysisContext, revision: FileRevision) -> str:
    """Return a digest of what a new commit can change about the paths and bugs of `revision`."""
    file = revision.file
    fixes = [
        (fix.commit.id, fix.commit.date, fix.known_at, fix.evidence)
        for fix in context.ledger.fixes
        if any(file_fix.revision.file is file for file_fix in fix.uncorrected_file_fixes)
    ]
    # A merge can bring in a fix to a path that the file had only before the window.
    merge_ids = [item.commit.id for item in file.revisions if len(item.commit.parents) > 1]
    file_identity = file.id, file.paths, revision.path
    return compute_digest(_compute_repository_key(context.history), file_identity, fixes, merge_ids)


@memoize
def _compute_repository_key(history: History) -> str:
    """Return a digest of the release branches, and of the current paths of old tests."""
    # A release off the main line can have backports, and makes its commits land earlier.
    tagged_ids = set(history.get_release_tag_commits().values())
    tagged_ids -= {commit.id for commit in history.get_main_line()}
    head_date = history.get_head_commit().date
    earlier_tagged_ids = {
        commit.id for commit in history.objects.read_commits(tagged_ids) if commit.date <= head_date
    }
    moved_tests = [
        (revision.commit.id, revision.path)
        for revision in history.load_revisions().revisions
        for parent in revision.parents[:1]
        if not revision.blob or revision.path != parent.path
        if is_test_path(revision.path) or is_test_path(parent.path)
    ]
    return compute_digest(sorted(earlier_tagged_ids), moved_tests)
