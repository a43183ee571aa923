"""Blame a few lines of a few files, reading only the paths and the commits that they lead to.

Each round blames the lines in a `PathLimitedHistory`. If a commit only appears to write a line,
because it renamed the file or moved code into it, the next round starts at that commit with more
paths. git therefore walks each part of the history about once, however often a file was renamed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from typing import NamedTuple

from dormant.history.base import BaseHistory
from dormant.history.blame import LineLocationTracker
from dormant.history.history import History
from dormant.history.path_limited import PathLimitedHistory
from dormant.history.revisions import FileRevision
from dormant.history.untruncated import FileFocusedHistory, diff_ancestors, get_untruncated_history


class _RevisionName(NamedTuple):
    """Identifies the file at `path` in a commit across rounds, which share no objects."""

    commit_id: str
    path: str


# Pairs of the index of a line in some revision, and the index of that line in the first tip.
_LinePairs = list[tuple[int, int]]
_PathsByRevision = Mapping[FileRevision, set[str]]


class FileTrace:
    """The commits that wrote `line_indexes` of `revision`, and the revisions of its file.

    `revisions_by_commit_id` includes those that the blamed commits created. A line is not followed
    beyond the creation of the file, because no older commit can have such a revision.
    """

    def __init__(self, tip_id: str, revision: FileRevision, line_indexes: Iterable[int]) -> None:
        self.lines_by_commit_id: dict[str, list[int]] = defaultdict(list)
        self.revisions_by_commit_id: dict[str, FileRevision] = {}
        # The input of the next round.
        self.paths = set(revision.file.paths)
        self._file_name = _RevisionName(tip_id, revision.path)
        self._pending_lines = {self._file_name: [(index, index) for index in line_indexes]}
        # The result of the current round.
        self.creations: list[FileRevision] = []
        self.lines_by_origin: dict[FileRevision, _LinePairs] = {}

    def list_start_names(self) -> list[_RevisionName]:
        """Return the revisions at which the next round starts."""
        return [self._file_name, *self._pending_lines]

    def blame_lines(
        self, tracker: LineLocationTracker, revisions: Mapping[_RevisionName, FileRevision]
    ) -> None:
        """Find the revisions that appear to write the pending lines in the current round."""
        file_revisions = revisions[self._file_name].file.revisions
        self.revisions_by_commit_id |= {revision.commit.id: revision for revision in file_revisions}
        self.creations = [revision for revision in file_revisions if not revision.parents]
        self.lines_by_origin = defaultdict(list)
        lines_by_revision = {revisions[name]: lines for name, lines in self._pending_lines.items()}
        for revision, blame in tracker.iter_blame(lines_by_revision):
            for line_index, tip_index in lines_by_revision[revision]:
                origin, origin_index = tracker.get_origin_location(blame[line_index])
                self.lines_by_origin[origin].append((origin_index, tip_index))

    def finish_round(self, source_paths: _PathsByRevision) -> bool:
        """Accept the origins without `source_paths`, and return whether another round is needed."""
        self._pending_lines = {}
        for origin, lines in self.lines_by_origin.items():
            if origin in source_paths:
                self._pending_lines[_get_name(origin)] = lines
                self.paths |= source_paths[origin]
            else:
                self.lines_by_commit_id[origin.commit.id] += (index for _, index in lines)

        # The commit that wrote a line in another file can have changed this one under an old path.
        renames = [creation for creation in self.creations if creation in source_paths]
        self.paths.update(*(source_paths[rename] for rename in renames))
        if self.creations:
            self._file_name = _get_name((renames or self.creations)[0])
        has_other_origins = self.lines_by_commit_id.keys() - self.revisions_by_commit_id.keys()
        return bool(self._pending_lines or (renames and has_other_origins))


def trace_lines(
    history: History, tip_id: str, lines_by_revision: Mapping[FileRevision, list[int]]
) -> dict[FileRevision, FileTrace]:
    """Blame the given lines of files in the commit `tip_id`, regardless of the window."""
    traces = {
        revision: FileTrace(tip_id, revision, line_indexes)
        for revision, line_indexes in lines_by_revision.items()
    }
    active_traces = list(traces.values())
    while active_traces:
        active_traces = _run_round(history, active_traces)
    return traces


def _run_round(full_history: History, traces: list[FileTrace]) -> list[FileTrace]:
    """Advance `traces` in a history of their paths, and return those that are not finished."""
    names = {name for trace in traces for name in trace.list_start_names()}
    tip_ids = sorted({name.commit_id for name in names})
    paths = {path for trace in traces for path in trace.paths}
    history = PathLimitedHistory(full_history, tip_ids, paths)
    revisions = {_get_name(item): item for item in chain(*history.load_edited_revisions())}
    if len(tip_ids) == 1:  # The tip of the first round need not have changed the files.
        revisions |= {
            _RevisionName(tip_ids[0], item.path): item for item in history.load_tip_tree()
        }
    if not names <= revisions.keys():
        return _finish_in_all_paths(full_history, traces)
    _blame_lines(history, traces, revisions)

    origins = {origin for trace in traces for origin in trace.lines_by_origin}
    if history.has_subtree_merge(origins):
        return _finish_in_all_paths(full_history, traces)
    creations = {creation for trace in traces for creation in trace.creations}
    source_paths = history.find_rename_sources(origins | creations)
    move_targets = {
        origin
        for trace in traces
        for origin in trace.lines_by_origin
        if origin not in source_paths and origin not in trace.creations
    }
    source_paths |= history.find_move_sources(move_targets)
    return [trace for trace in traces if trace.finish_round(source_paths)]


def _finish_in_all_paths(full_history: History, traces: list[FileTrace]) -> list[FileTrace]:
    """Finish `traces` that a path limit cannot follow through a merge, and return no trace."""
    history = get_untruncated_history(full_history, FileFocusedHistory)
    commits_by_id = history.get_commits_by_id()
    names = {name for trace in traces for name in trace.list_start_names()}
    commits = list({commits_by_id[name.commit_id] for name in names})
    revisions = {
        name: revision
        for commit, tree in zip(commits, history.load_revisions().build_trees(commits), strict=True)
        for revision in tree
        if (name := _RevisionName(commit.id, revision.path)) in names
    }
    diff_ancestors(history, revisions.values())
    _blame_lines(history, traces, revisions)
    return [trace for trace in traces if trace.finish_round({})]


def _blame_lines(
    history: BaseHistory,
    traces: Collection[FileTrace],
    revisions: Mapping[_RevisionName, FileRevision],
) -> None:
    tracker = LineLocationTracker(
        history.get_commits(),
        history.load_edited_revisions(),
        ignored_commits=history.get_ignored_commits(),
    )
    for trace in traces:
        trace.blame_lines(tracker, revisions)


def _get_name(revision: FileRevision) -> _RevisionName:
    return _RevisionName(revision.commit.id, revision.path)
