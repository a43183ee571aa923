"""Collect the commits that could be the origin of a fix, with the evidence against each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import inf

from msgspec import Struct

from dormant.common.dates import Timestamp
from dormant.history.base import BaseHistory
from dormant.history.blame import BlameArray
from dormant.history.graph import Commit, get_chronological_key
from dormant.history.revisions import FileRevision
from dormant.labels.file_fixes import FileFix
from dormant.labels.szz.base import FixLike
from dormant.labels.szz.signals import (
    SzzSignals,
    find_wrapping_commits,
    load_signals,
    map_removed_lines_to_date,
)


class Candidate(Struct):
    """The evidence that one commit introduced the bug. The last three fields are `SzzSignals`."""

    arrival_commit: Commit  # The commit that put the candidate's code in the fixed file.
    removed_line_count: int = 0  # The lines that it wrote and the fix removed or rewrote.
    adjacent_line_count: int = 0  # The lines that it wrote next to code that the fix added.
    proximity: float = 0  # 1 / (1 + the distance from its nearest line to a change).
    identifier_weight: float = 0  # The total weight of its lines that use a changed identifier.
    restored_fraction: float = 0  # The fraction of the added code that it had removed.


Candidates = dict[Commit, Candidate]


class CandidateFinder:
    """Collects the candidates for every file of `fixes`, in one pass over the history."""

    def __init__(self, history: BaseHistory, fixes: Sequence[FixLike]) -> None:
        self._history = history
        self._file_fixes = list(
            dict.fromkeys(file_fix for fix in fixes for file_fix in fix.uncorrected_file_fixes)
        )
        # Only the default variant uses the signals and the report dates.
        self._signals: dict[FileFix, tuple[SzzSignals, Commit | None]] = {}
        self._report_dates: dict[FileFix, Timestamp] = {}
        if history.settings.szz == "default":
            self._signals = load_signals(history, self._file_fixes)
            self._report_dates = {
                file_fix: reported_at
                for fix in fixes
                if (reported_at := fix.reported_at)
                for file_fix in fix.uncorrected_file_fixes
            }

    def find_candidates(self) -> dict[FileFix, Candidates]:
        """Return the candidates of each file fix."""
        fixes_by_faulty_revision: dict[FileRevision, list[FileFix]] = defaultdict(list)
        for file_fix in self._file_fixes:
            fixes_by_faulty_revision[file_fix.parent_revision].append(file_fix)
        # For the revision at each report date: where the removed lines of each fix were then.
        line_maps: dict[FileRevision, dict[FileFix, dict[int, int]]] = defaultdict(dict)
        for file_fix, reported_at in self._report_dates.items():
            revision, line_map = map_removed_lines_to_date(file_fix, reported_at)
            line_maps[revision][file_fix] = line_map

        candidates = {}
        blames_at_report: dict[FileFix, dict[int, int]] = {}
        revisions = [*fixes_by_faulty_revision, *line_maps]
        # Parents come first, so the revision at the report date precedes the faulty revision.
        for revision, blame in self._history.load_blame_tracker().iter_blame(revisions):
            for file_fix, line_map in line_maps.get(revision, {}).items():
                blames_at_report[file_fix] = {
                    line: blame[earlier_line] for line, earlier_line in line_map.items()
                }
            for file_fix in fixes_by_faulty_revision.get(revision, ()):
                blame_at_report = blames_at_report.pop(file_fix, {})
                candidates[file_fix] = self._collect_evidence(file_fix, blame, blame_at_report)
        return candidates

    def _collect_evidence(
        self, file_fix: FileFix, blame: BlameArray, blame_at_report: Mapping[int, int]
    ) -> Candidates:
        """Return the candidates of `file_fix`.

        `blame` has an entry for each line before the fix. `blame_at_report` has the entries that
        the removed lines had when the bug was reported. A commit's index is also a valid entry.
        """
        tracker = self._history.load_blame_tracker()
        get_origin_commit = tracker.get_origin_commit
        reported_at = self._report_dates.get(file_fix, inf)
        candidates: Candidates = {}
        candidates_by_entry: dict[int, Candidate] = {}  # Avoids a call for most lines.

        def get_candidate(entry: int) -> Candidate:
            new_candidate = Candidate(tracker.get_arrival_commit(entry))
            candidate = candidates.setdefault(get_origin_commit(entry), new_candidate)
            candidates_by_entry[entry] = candidate
            return candidate

        wrapping_commits = find_wrapping_commits(file_fix)
        for line in file_fix.removed_lines:
            entry = blame[line]
            # A bug is older than its report, so a later change of the line is not its origin.
            if get_origin_commit(entry).date > reported_at:
                entry = blame_at_report.get(line, entry)
            # If the fix only moved the line out of a newer block, the block was the bug.
            wrapping_commit = wrapping_commits.get(line)
            if wrapping_commit and wrapping_commit.index > get_origin_commit(entry).index:
                entry = wrapping_commit.index
            get_candidate(entry).removed_line_count += 1
        for line in file_fix.adjacent_lines:
            get_candidate(blame[line]).adjacent_line_count += 1

        if file_fix in self._signals:
            signals, removing_commit = self._signals[file_fix]
            for line, distance in signals.distances_by_line.items():
                candidate = candidates_by_entry.get(blame[line]) or get_candidate(blame[line])
                if (proximity := 1 / (1 + distance)) > candidate.proximity:
                    candidate.proximity = proximity
            for line, weight in signals.identifier_weights_by_line.items():
                candidate = candidates_by_entry.get(blame[line]) or get_candidate(blame[line])
                candidate.identifier_weight += weight
            if removing_commit and signals.restored_fraction:
                get_candidate(removing_commit.index).restored_fraction = signals.restored_fraction
        return exclude_candidates(candidates, self._history.get_ignored_commits()) or candidates


def exclude_candidates(candidates: Candidates, excluded_commits: set[Commit]) -> Candidates:
    """Return `candidates` without `excluded_commits`, or none if that leaves no blamed commit."""
    if excluded_commits.isdisjoint(candidates):
        return candidates
    remaining_candidates = {
        commit: candidate
        for commit, candidate in candidates.items()
        if commit not in excluded_commits
    }
    return remaining_candidates if list_blamed_commits(remaining_candidates) else {}


def pool_candidates(candidates_by_file: Sequence[Candidates]) -> Candidates:
    """Return the candidates of a whole fix, by combining the evidence from each of its files."""
    if len(candidates_by_file) == 1:
        return candidates_by_file[0]
    pooled_candidates: Candidates = {}
    for candidates in candidates_by_file:
        for commit, candidate in candidates.items():
            total = pooled_candidates.setdefault(commit, Candidate(candidate.arrival_commit))
            total.removed_line_count += candidate.removed_line_count
            total.adjacent_line_count += candidate.adjacent_line_count
            total.identifier_weight += candidate.identifier_weight
            total.proximity = max(total.proximity, candidate.proximity)
            total.restored_fraction += candidate.restored_fraction / len(candidates_by_file)
    return pooled_candidates


def list_blamed_commits(candidates: Candidates) -> list[Commit]:
    """Return the commits that wrote a removed line, or else an adjacent line, oldest first."""
    commits = [commit for commit, candidate in candidates.items() if candidate.removed_line_count]
    if not commits:
        commits = [
            commit for commit, candidate in candidates.items() if candidate.adjacent_line_count
        ]
    return sorted(commits, key=get_chronological_key)
