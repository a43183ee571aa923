"""Find the equivalents of a fix: its backports, and other branches' fixes of the same bug."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from math import inf
from typing import NamedTuple

from dormant.common.dates import Timestamp
from dormant.common.memoize import memoize
from dormant.history.graph import Commit, get_chronological_key
from dormant.history.revisions import TrackedFile
from dormant.labels.equivalent_commits import MAX_NEIGHBOURS, EquivalentCommits, get_neighbours
from dormant.labels.fixes.messages import find_subject_key
from dormant.labels.fixes.search import Fix

# Two fixes of one file do not share a subject of this many characters by chance.
MIN_DISTINCTIVE_SUBJECT_LENGTH = 25


class _GroupMember(NamedTuple):
    """A commit in a group that shares an issue or a subject. Groups are sorted by these fields."""

    known_at: Timestamp  # When the commit was first known to belong to the group.
    commit_index: int
    commit: Commit


class EquivalentFixes:
    """An index of `fixes` by issue and by subject, which extends `equivalent_commits`."""

    def __init__(self, fixes: Sequence[Fix], equivalent_commits: EquivalentCommits) -> None:
        self._fixes_by_commit = {fix.commit: fix for fix in fixes}
        self._equivalent_commits = equivalent_commits

    def find_for_file(self, fix: Fix, file: TrackedFile) -> dict[Commit, float]:
        """Return `fix.commit` and the commits on other branches that fix the same bug in `file`.

        Each value is the timestamp from which the equivalence was known, or 0 for the fix itself
        and for the commits that repeat its change.
        """
        # Each group is paired with the date from which `fix` was known to belong to it.
        groups = [
            (self._groups_by_issue[issue], linked_at)
            for issue, linked_at in _get_issue_link_dates(fix).items()
        ]
        groups.append((self._group_by_subject(file).get(fix.commit.subject, []), fix.known_at))
        groups.append((self._find_same_key_members(fix.commit, file), fix.known_at))

        dates_by_member: dict[Commit, float] = {fix.commit: 0}
        for group, fix_joined_at in groups:
            position = bisect_left(group, (fix_joined_at, fix.commit.index))
            for member_joined_at, _, commit in get_neighbours(group, position):
                known_at = max(member_joined_at, fix_joined_at)
                dates_by_member[commit] = min(dates_by_member.get(commit, inf), known_at)

        dates_by_equivalent: dict[Commit, float] = {}
        for commit in self._equivalent_commits.select_parallel(fix.commit, dates_by_member):
            for equivalent in self._equivalent_commits.find_for_file(commit, file):
                previous_date = dates_by_equivalent.get(equivalent, inf)
                dates_by_equivalent[equivalent] = min(previous_date, dates_by_member[commit])
        return dates_by_equivalent

    def _find_same_key_members(self, commit: Commit, file: TrackedFile) -> list[_GroupMember]:
        """Return the commits to `file` whose subjects name the same issue key as that of `commit`.

        They need not be classified as fixes. The list is empty if `commit` follows one of them on
        its own branch: it is then a follow-up, which the other branches may lack.
        """
        if not (key := find_subject_key(commit.subject)):
            return []
        members = self._group_by_subject_key(file).get(key, [])
        earlier_commits = [
            member.commit for member in members if member.commit_index < commit.index
        ]
        earlier_commits = earlier_commits[-MAX_NEIGHBOURS:]
        parallel_commits = self._equivalent_commits.select_parallel(commit, earlier_commits)
        return members if parallel_commits.issuperset(earlier_commits) else []

    @cached_property
    def _groups_by_issue(self) -> dict[str, list[_GroupMember]]:
        groups = defaultdict(list)
        for commit, fix in self._fixes_by_commit.items():
            for issue, linked_at in _get_issue_link_dates(fix).items():
                groups[issue].append(_GroupMember(linked_at, commit.index, commit))
        return {issue: sorted(members) for issue, members in groups.items()}

    @memoize
    def _group_by_subject(self, file: TrackedFile) -> dict[str, list[_GroupMember]]:
        """Return the fixes of `file` that have a distinctive subject, by that subject."""
        fixes = (self._fixes_by_commit.get(revision.commit) for revision in file.revisions)
        groups = defaultdict(list)
        for fix in sorted(filter(None, fixes), key=lambda fix: (fix.known_at, fix.commit.index)):
            if not any(file_fix.revision.file is file for file_fix in fix.uncorrected_file_fixes):
                continue
            if len(subject := fix.commit.subject) >= MIN_DISTINCTIVE_SUBJECT_LENGTH:
                groups[subject].append(_GroupMember(fix.known_at, fix.commit.index, fix.commit))
        return groups

    @memoize
    def _group_by_subject_key(self, file: TrackedFile) -> dict[str, list[_GroupMember]]:
        """Return the non-merge commits to `file`, by the issue key in their subjects."""
        commits = {revision.commit for revision in file.revisions}
        groups = defaultdict(list)
        for commit in sorted(commits, key=lambda commit: commit.index):
            if len(commit.parents) == 1 and (key := find_subject_key(commit.subject)):
                groups[key].append(_GroupMember(commit.landed_at, commit.index, commit))
        return groups


def list_known_commits(equivalent_fixes: Mapping[Commit, float], as_of: Timestamp) -> list[Commit]:
    """Return those results of `find_for_file` that were known at `as_of`, oldest first."""
    commits = [commit for commit, known_at in equivalent_fixes.items() if known_at <= as_of]
    return sorted(commits, key=get_chronological_key)


def _get_issue_link_dates(fix: Fix) -> dict[str, Timestamp]:
    """Return the issues that `fix` closes or is linked to, with the date of each first link."""
    link_dates = dict.fromkeys(fix.evidence_records[0].closed_issues, fix.known_at)
    for record in fix.evidence_records:
        if record.bug:
            link_dates.setdefault(record.bug.key, record.known_at)
    return link_dates
