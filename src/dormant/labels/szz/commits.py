"""Run SZZ on commits that the user names, reading only the part of the history that they need."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from dormant.common.dates import Timestamp
from dormant.git.objects import ObjectStore, RawCommit
from dormant.history.contents import iter_blob_texts
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.patches import Rewrite
from dormant.history.path_limited import PathLimitedHistory
from dormant.history.revisions import FileRevision
from dormant.labels.file_fixes import CodeChange, FileFix, load_file_fixes
from dormant.labels.fixes.tracker_links import find_links, read_tracker
from dormant.labels.szz.base import SzzResult
from dormant.labels.szz.origins import blame_fixes
from dormant.languages.registry import get_language
from dormant.languages.selection.content_rules import is_binary
from dormant.languages.selection.file_selection import FileSelection

# Above either limit, reading the whole history once is faster than repeated path-limited reads.
MAX_PATH_LIMITED_COMMITS = 200
MAX_PATH_LIMITED_PATHS = 1000

# The ids of the commits that make up each fix, by the fix's id: itself, or the merged commits.
_CommitIdsByFix = Mapping[str, list[str]]


@dataclass(frozen=True, eq=False)
class _RequestedFix:
    """A commit that the user named, as a `FixLike`."""

    commit: Commit | RawCommit
    evidence_commit: Commit | RawCommit
    uncorrected_file_fixes: list[FileFix]
    reported_at: Timestamp | None


@dataclass(frozen=True)
class _ExactPathSelection(FileSelection):
    """A selection that contains exactly the files at `paths`."""

    paths: frozenset[str] = frozenset()

    def get_path_exclusion(self, path: str) -> str | None:
        return None if path in self.paths else "not included"


class _Stage(NamedTuple):
    """A set of files in which to trace the fixes that changed no code in earlier stages."""

    history: History
    is_eligible_path: Callable[[str], bool]
    is_fallback: bool  # Whether `history` selects every file, instead of the user's selection.


def blame_commits(
    history: History, commit_ids: Sequence[str], reported_at: Timestamp | None = None
) -> dict[str, SzzResult]:
    """Return the result of SZZ for each of `commit_ids`, by full commit id.

    A commit that changes no selected code is traced in its other text files. If `reported_at` is
    None, the report date of each commit comes from the tracker.
    """
    commit_ids_by_fix = _expand_merges(history.objects, commit_ids)
    if reported_at:
        report_dates = dict.fromkeys(commit_ids_by_fix, reported_at)
    else:
        report_dates = _find_report_dates(history, commit_ids_by_fix)
    distinct_ids = list(set(_list_commit_ids(commit_ids_by_fix)))
    changes_by_id = dict(
        zip(distinct_ids, history.objects.read_path_changes(distinct_ids), strict=True)
    )

    results: dict[str, SzzResult] = {}
    for stage in _list_stages(history):
        pending_fixes = {
            fix_id: fix_commit_ids
            for fix_id, fix_commit_ids in commit_ids_by_fix.items()
            if fix_id not in results or not results[fix_id].origins_by_file_fix
        }
        blobs_by_path = {
            change.path: change.new_blob or change.old_blob or ""
            for commit_id in _list_commit_ids(pending_fixes)
            for change in changes_by_id[commit_id]
        }
        paths = _select_paths(stage, blobs_by_path)
        if paths or not results:
            results |= _blame_paths(stage, pending_fixes, paths, report_dates)
    return results


def _list_stages(history: History) -> list[_Stage]:
    """Return the stages: the selected files and, without `include`, other code and other text.

    Tests come before a changelog, so that the origin is in code whenever that is possible.
    """
    stages = [_Stage(history, lambda _: True, is_fallback=False)]
    if history.settings.include:
        return stages
    all_files_history = History(
        history.objects,
        history.cache,
        replace(history.settings, include=("*",), languages=()),
        history.head_id,
        future_exclusion=history.future_exclusion,
    )
    return [
        *stages,
        _Stage(all_files_history, lambda path: bool(get_language(path)), is_fallback=True),
        _Stage(all_files_history, lambda path: not get_language(path), is_fallback=True),
    ]


def _select_paths(stage: _Stage, blobs_by_path: Mapping[str, str]) -> set[str]:
    """Return the changed paths that `stage` traces. A fallback stage excludes binary files."""
    paths = {
        path
        for path in blobs_by_path
        if stage.is_eligible_path(path) and not stage.history.get_exclusion_reason(path)
    }
    if not stage.is_fallback:
        return paths
    objects = stage.history.objects
    sizes = objects.read_sizes({blobs_by_path[path] for path in paths})
    binary_blobs = {blob for blob, text in iter_blob_texts(objects, sizes) if is_binary(text)}
    return {path for path in paths if blobs_by_path[path] not in binary_blobs}


def _expand_merges(objects: ObjectStore, commit_ids: Sequence[str]) -> _CommitIdsByFix:
    commit_ids_by_fix = {}
    for fix in objects.read_commits(commit_ids):
        is_merge = len(fix.parents) > 1
        commits = objects.read_log([fix.id, f"^{fix.parents[0]}"]) if is_merge else [fix]
        commit_ids_by_fix[fix.id] = [commit.id for commit in commits if len(commit.parents) == 1]
    return commit_ids_by_fix


def _list_commit_ids(commit_ids_by_fix: _CommitIdsByFix) -> list[str]:
    return [commit_id for commit_ids in commit_ids_by_fix.values() for commit_id in commit_ids]


def _find_report_dates(
    history: History, commit_ids_by_fix: _CommitIdsByFix
) -> dict[str, Timestamp]:
    """Return the earliest report date of the tracker's bugs for each fix that is linked to any."""
    if not (bugs := read_tracker(history).bugs):
        return {}
    # Links depend only on messages and commit ids, so no file is read.
    links = find_links(PathLimitedHistory(history, list(commit_ids_by_fix), ()), bugs)
    bugs_by_commit_id = {commit.id: linked_bugs for commit, linked_bugs in links.items()}
    report_dates = {}
    for fix_id, commit_ids in commit_ids_by_fix.items():
        dates = [
            bug.reported_at
            for commit_id in (fix_id, *commit_ids)
            for bug in bugs_by_commit_id.get(commit_id, ())
            if bug.reported_at
        ]
        if dates:
            report_dates[fix_id] = int(min(dates).timestamp())
    return report_dates


def _blame_paths(
    stage: _Stage,
    commit_ids_by_fix: _CommitIdsByFix,
    paths: set[str],
    report_dates: Mapping[str, Timestamp],
) -> dict[str, SzzResult]:
    """Trace the changes to `paths`, and return the results by fix id.

    The history is first limited to `paths`. If a blamed commit moved code from other paths, those
    are added, and SZZ runs again until the result cannot change.
    """
    tip_ids = _list_commit_ids(commit_ids_by_fix) if paths else []
    tracked_paths = set(paths)
    is_path_limited = len(tip_ids) <= MAX_PATH_LIMITED_COMMITS
    while True:
        is_path_limited = is_path_limited and len(tracked_paths) <= MAX_PATH_LIMITED_PATHS
        file_selection = None
        if stage.is_fallback and not is_path_limited:
            # Without this selection, every file of the whole history would be diffed.
            file_selection = _ExactPathSelection(include=("*",), paths=frozenset(tracked_paths))
        history = PathLimitedHistory(
            stage.history,
            tip_ids,
            tracked_paths if is_path_limited else (),
            file_selection=file_selection,
        )
        fixes = _build_fixes(history, commit_ids_by_fix, paths, report_dates)
        results = blame_fixes(history, fixes)
        blamed_revisions = _find_blamed_revisions(history, results) if is_path_limited else set()
        if history.has_subtree_merge(blamed_revisions):
            is_path_limited = False
        elif source_paths := history.find_source_paths(blamed_revisions):
            tracked_paths |= source_paths
        else:
            return dict(zip(commit_ids_by_fix, results, strict=True))


def _build_fixes(
    history: PathLimitedHistory,
    commit_ids_by_fix: _CommitIdsByFix,
    paths: set[str],
    report_dates: Mapping[str, Timestamp],
) -> list[_RequestedFix]:
    """Return a fix for each item of `commit_ids_by_fix`, with its code changes to `paths`."""
    commits_by_id = history.get_commits_by_id()
    revisions_by_fix = {
        fix_id: [
            revision
            for commit in filter(None, map(commits_by_id.get, commit_ids))
            for revision in history.load_edited_revisions()[commit.index]
            if revision.path in paths
        ]
        for fix_id, commit_ids in commit_ids_by_fix.items()
    }
    file_fixes_by_revision = load_file_fixes(
        history, [revision for revisions in revisions_by_fix.values() for revision in revisions]
    )
    requested_commits = history.find_cited_commits(commit_ids_by_fix)

    fixes = []
    for fix_id, revisions in revisions_by_fix.items():
        file_fixes = [
            file_fixes_by_revision[revision]
            for revision in revisions
            if revision in file_fixes_by_revision
        ]
        # `include` is set by the user or by a fallback stage.
        if not file_fixes and history.settings.include:
            file_fixes = list(_iter_file_deletions(revisions))
        commit_ids, requested_commit = commit_ids_by_fix[fix_id], requested_commits[fix_id]
        only_commit = commits_by_id.get(commit_ids[0]) if len(commit_ids) == 1 else None
        fix_commit = only_commit or requested_commit
        fixes.append(
            _RequestedFix(fix_commit, requested_commit, file_fixes, report_dates.get(fix_id))
        )
    return fixes


def _iter_file_deletions(revisions: list[FileRevision]) -> Iterator[FileFix]:
    """Yield each deleted file as a fix that removes all its lines, so that they can be traced."""
    for revision in revisions:
        if not revision.blob and revision.edit and revision.edit.deleted_count:
            removed_lines = list(range(revision.edit.deleted_count))
            rewrite = Rewrite(removed_lines, added_lines=[], adjacent_lines=[], renested_lines=[])
            yield CodeChange.from_rewrites([rewrite]).to_file_fix(revision)


def _find_blamed_revisions(
    history: PathLimitedHistory, results: list[SzzResult]
) -> set[FileRevision]:
    """Return the revisions of the blamed commits, which may only have moved code from elsewhere."""
    commits: set[Commit] = set()
    for result in results:
        commits |= result.blamed_commits
        for origins in (result.origins, *result.origins_by_file_fix.values()):
            commits.update(origin.commit for origin in origins if isinstance(origin.commit, Commit))
    return {
        revision for commit in commits for revision in history.load_edited_revisions()[commit.index]
    }
