"""Determine the date of each commit, correcting committer dates that cannot be right.

Dates are resolved in three steps:

1. Each commit gets a *claimed* date. This is its committer date, or its author date if a rebase or
   an import rewrote the committer date. It is 0 if the commit has no usable date.
2. Along each first-parent chain, the longest non-decreasing subsequence of claimed dates is
   trusted. A date that is far ahead of the next trusted one is lowered to that. The result is the
   *plausible* date.
3. Each date is raised to those of the commit's parents, so dates never decrease along the graph.

A date depends only on the commits that are read, so a later commit cannot change a past result.
"""

import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from math import inf

from dormant.common.dates import (
    SECONDS_PER_DAY,
    SECONDS_PER_WEEK,
    SECONDS_PER_YEAR,
    Timestamp,
    to_datetime,
)
from dormant.common.text import abbreviate_id, format_count
from dormant.git.objects import RawCommit

# A burst is a run of commits that a program, such as a rebase, committed at most this far apart.
MAX_BURST_GAP_SECONDS = 60
# A rebased pull request keeps its committer dates, because they show when it landed. A burst is
# a history rewrite only if it covers a longer time, and contains a release or more commits.
MAX_PULL_REQUEST_SPAN_SECONDS = 90 * SECONDS_PER_DAY
MAX_PULL_REQUEST_COMMITS = 20
MIN_TAGS_PER_IMPORT = 3  # This many empty tagged commits on one day indicate an import.
# A burst without usable author dates gets a note if it has at least `MIN_UNDATED_COMMITS` and is
# half of the main line, or if it has more than `LARGE_BURST_COMMITS`.
MIN_UNDATED_COMMITS = 5
LARGE_BURST_COMMITS = 500
_UNKNOWN_DATE = 0
_MAX_DISPLAYED_DATE = 2**37  # This is in the year 6325; `datetime` rejects years after 9999.


class CommitDateResolver:
    """Resolves the dates of `commits`, which must be ordered children first.

    The main line is `head_id` and its first parents. `tagged_ids` are the commits of release tags.
    `boundary_ids` are the commits whose parents were removed to truncate the history.
    """

    def __init__(
        self,
        commits: Sequence[RawCommit],
        head_id: str,
        tagged_ids: Collection[str] = (),
        boundary_ids: Collection[str] = (),
    ) -> None:
        self._commits = commits
        self._head_id = head_id
        self._boundary_ids = boundary_ids
        self._commits_by_id = {commit.id: commit for commit in commits}
        self.main_line = self._list_first_parent_chain(head_id, ())
        bursts = list(_iter_bursts(self.main_line))
        self._undated_bursts = [
            burst for burst in bursts if _is_undated(burst, len(self.main_line))
        ]
        self._rewritten_ids = self._find_rewritten_ids(bursts, tagged_ids)

        max_date = time.time() + SECONDS_PER_YEAR
        self._claimed_dates = {
            commit.id: commit.date if SECONDS_PER_YEAR < commit.date < max_date else _UNKNOWN_DATE
            for commit in commits
        }
        for commit_id in self._rewritten_ids:
            self._claimed_dates[commit_id] = self._commits_by_id[commit_id].author_date
        self._imported_ids = {
            commit_id
            for tagged_id in tagged_ids
            for commit_id in self._find_imported_ids(tagged_id, tagged_ids)
        }
        self._claimed_dates |= dict.fromkeys(self._imported_ids, _UNKNOWN_DATE)
        self._imported_tag_counts_by_day = Counter(
            self._commits_by_id[commit_id].date // SECONDS_PER_DAY
            for commit_id in self._imported_ids
            if commit_id in tagged_ids
        )

    def resolve_dates(self, tip_ids: Iterable[str] = ()) -> dict[str, Timestamp]:
        """Return the dates of the head, of `tip_ids` and of all their ancestors, by commit id.

        No commit's date is earlier than that of a parent.
        """
        plausible_dates = dict(self._plausible_head_dates)
        for tip_id in sorted(tip_ids, key=lambda tip_id: (-self._claimed_dates[tip_id], tip_id)):
            self._add_plausible_dates(tip_id, plausible_dates)
        dates: dict[str, Timestamp] = {}
        for commit in reversed(self._commits):
            if (date := plausible_dates.get(commit.id)) is not None:
                for parent_id in commit.parents:
                    if dates[parent_id] > date:
                        date = dates[parent_id]
                dates[commit.id] = date
        return dates

    def resolve_dates_until_head(self, tip_ids: Iterable[str]) -> dict[str, Timestamp]:
        """Return `resolve_dates` for only those of `tip_ids` that are not later than the head."""
        head_dates = self._plausible_head_dates
        # A wrong date of an ancestor can raise the head's date. That must not admit later tags.
        cutoff_date = min(max(head_dates.values()), self._claimed_dates[self._head_id] or inf)
        included_ids = {
            tip_id
            for tip_id in tip_ids
            if tip_id not in head_dates and self._get_tag_creation_date(tip_id) <= cutoff_date
        }
        while included_ids:
            dates = self.resolve_dates(included_ids)
            late_ids = {tip_id for tip_id in included_ids if dates[tip_id] > cutoff_date}
            if not late_ids:
                return dates
            included_ids -= late_ids
        return self.resolve_dates()

    def iter_notes(self, dates: Mapping[str, Timestamp]) -> Iterator[str]:
        """Yield notes on the `dates` that were corrected by over a week, and on unusable dates."""
        corrected_commits = [
            commit
            for commit in self._commits
            if abs(commit.date - dates.get(commit.id, commit.date)) > SECONDS_PER_WEEK
        ]
        corrected_commits.sort(key=lambda commit: (dates[commit.id], commit.id), reverse=True)
        rewritten_commits = [
            commit for commit in corrected_commits if commit.id in self._rewritten_ids
        ]
        if rewritten_commits:
            yield (
                f"A rebase or an import gave {format_count(len(rewritten_commits), 'commit')} the"
                f" committer date {_format_date(rewritten_commits[0].date)}, so their author dates"
                " are used."
            )
        if imported_count := sum(commit.id in self._imported_ids for commit in corrected_commits):
            yield (
                f"{format_count(imported_count, 'commit')} at release tags changed no file, which"
                " is typical of tags imported from Subversion. Those releases are dated by their"
                " content: the last commit that changed a file."
            )
        explained_ids = self._rewritten_ids | self._imported_ids
        if outliers := [commit for commit in corrected_commits if commit.id not in explained_ids]:
            yield (
                f"{format_count(len(outliers), 'commit')} had an implausible date, probably from a"
                " wrong clock, which was replaced by the date of a neighbouring commit. For"
                f" example, {abbreviate_id(outliers[0].id)} is dated"
                f" {_format_date(outliers[0].date)}."
            )
        for burst in self._undated_bursts:
            yield (
                f"{format_count(len(burst), 'commit')} have the same date,"
                f" {_format_date(burst[0].date)}, as both author date and committer date. Their"
                " order is known but their real dates are not, so code ages, dormancy times and"
                " backtests are unreliable. If an older clone has the original dates, analyse that."
            )

    @cached_property
    def _plausible_head_dates(self) -> dict[str, Timestamp]:
        """Return the plausible dates of the head and its ancestors, which no tip can change."""
        plausible_dates: dict[str, Timestamp] = {}
        self._add_plausible_dates(self._head_id, plausible_dates)
        return plausible_dates

    def _add_plausible_dates(self, tip_id: str, plausible_dates: dict[str, Timestamp]) -> None:
        """Add `tip_id` and those of its ancestors that are not yet in `plausible_dates`."""
        pending_branches = [(tip_id, inf)]
        while pending_branches:
            branch_tip_id, max_date = pending_branches.pop()
            if branch_tip_id not in plausible_dates:
                chain = self._list_first_parent_chain(branch_tip_id, plausible_dates)
                pending_branches += self._add_chain_dates(chain, max_date, plausible_dates)

    def _add_chain_dates(
        self, chain: list[RawCommit], max_date: float, plausible_dates: dict[str, Timestamp]
    ) -> list[tuple[str, float]]:
        """Add the commits of a first-parent `chain`, oldest first, to `plausible_dates`.

        `max_date` is the date of the merge that contains the chain, or infinity. Return the tip id
        and the merge date of each branch that the chain merges.
        """
        claimed_dates = [self._claimed_dates[commit.id] for commit in chain]
        fork_date = plausible_dates[chain[0].parents[0]] if chain and chain[0].parents else 0
        min_date = max(fork_date, _UNKNOWN_DATE + 1)
        trusted_indexes = _find_longest_sorted_subsequence(claimed_dates, min_date, max_date)
        next_trusted_date = max_date
        merged_branches = []
        for index in reversed(range(len(chain))):
            commit, date = chain[index], claimed_dates[index]
            if index in trusted_indexes:
                next_trusted_date = date
            else:
                # Correct author dates are often out of order, so they get a larger tolerance.
                is_author_date = commit.id in self._rewritten_ids
                tolerance = SECONDS_PER_YEAR if is_author_date else SECONDS_PER_WEEK
                is_undated_root = date == _UNKNOWN_DATE and not commit.parents
                if date - next_trusted_date > tolerance or (
                    is_undated_root and next_trusted_date < inf
                ):
                    date = int(next_trusted_date)
            plausible_dates[commit.id] = date
            for parent_id in commit.parents[1:]:
                merged_branches.append((parent_id, max(next_trusted_date, date)))
        return merged_branches

    def _get_tag_creation_date(self, tagged_id: str) -> Timestamp:
        """Return the date from which the tag of `tagged_id` is assumed to have existed.

        An import only copies tags that existed before it, so an imported tag has an unknown, early
        date. An isolated empty commit is not part of an import, and keeps its committer date.
        """
        committer_date = self._commits_by_id[tagged_id].date
        same_day_count = self._imported_tag_counts_by_day[committer_date // SECONDS_PER_DAY]
        is_isolated = tagged_id in self._imported_ids and same_day_count < MIN_TAGS_PER_IMPORT
        return committer_date if is_isolated else self._claimed_dates[tagged_id]

    def _list_first_parent_chain(self, tip_id: str, stop_ids: Collection[str]) -> list[RawCommit]:
        """Return `tip_id` and its first parents, oldest first, ending before any of `stop_ids`."""
        chain = []
        commit_id = tip_id
        while commit_id not in stop_ids:
            commit = self._commits_by_id[commit_id]
            chain.append(commit)
            if not commit.parents:
                break
            commit_id = commit.parents[0]
        return chain[::-1]

    def _find_rewritten_ids(
        self, bursts: Sequence[list[RawCommit]], tagged_ids: Collection[str]
    ) -> set[str]:
        """Return the commits, on any branch, that were recommitted during a history rewrite."""
        rewritten_ids: set[str] = set()
        for burst in bursts:
            if self._is_history_rewrite(burst, tagged_ids):
                start_date = burst[0].date - MAX_BURST_GAP_SECONDS
                end_date = burst[-1].date + MAX_BURST_GAP_SECONDS
                rewritten_ids.update(
                    commit.id
                    for commit in self._commits
                    if start_date <= commit.date <= end_date and commit.author_date < commit.date
                )
        return rewritten_ids

    def _is_history_rewrite(self, burst: list[RawCommit], tagged_ids: Collection[str]) -> bool:
        """Return whether `burst` is an import or a large rebase, and not a rebased pull request."""
        first_commit = burst[0]
        if first_commit.parents:
            base_date = self._commits_by_id[first_commit.parents[0]].date
        elif first_commit.id in self._boundary_ids:
            base_date = _UNKNOWN_DATE
        else:
            return True
        work_start_date = max(min(commit.author_date for commit in burst), base_date)
        contains_release = any(commit.id in tagged_ids for commit in burst[:-1])
        return first_commit.date - work_start_date > MAX_PULL_REQUEST_SPAN_SECONDS and (
            contains_release or len(burst) > MAX_PULL_REQUEST_COMMITS
        )

    def _find_imported_ids(self, tagged_id: str, tagged_ids: Collection[str]) -> list[str]:
        """Return the empty commits that an import created for the tag at `tagged_id`.

        These are the consecutive commits up to `tagged_id` that change no file, starting with the
        oldest one that is dated more than a week after its parent.
        """
        empty_ids: list[str] = []
        imported_count = 0
        commit = self._commits_by_id[tagged_id]
        while len(commit.parents) == 1:
            parent = self._commits_by_id[commit.parents[0]]
            if parent.tree != commit.tree:
                break
            if parent.id in tagged_ids:  # The same content was deliberately released again.
                return []
            empty_ids.append(commit.id)
            if self._claimed_dates[commit.id] - self._claimed_dates[parent.id] > SECONDS_PER_WEEK:
                imported_count = len(empty_ids)
            commit = parent
        return empty_ids[:imported_count]


def _iter_bursts(chain: Sequence[RawCommit]) -> Iterator[list[RawCommit]]:
    """Yield each run of two or more commits that are at most `MAX_BURST_GAP_SECONDS` apart."""
    burst: list[RawCommit] = []
    for commit in chain:
        if burst and abs(commit.date - burst[-1].date) > MAX_BURST_GAP_SECONDS:
            if len(burst) > 1:
                yield burst
            burst = []
        burst.append(commit)
    if len(burst) > 1:
        yield burst


def _is_undated(burst: Sequence[RawCommit], main_line_length: int) -> bool:
    """Return whether `burst` is large, and its author dates are no older than a day either."""
    covers_half_of_history = len(burst) >= max(MIN_UNDATED_COMMITS, main_line_length / 2)
    if not (covers_half_of_history or len(burst) > LARGE_BURST_COMMITS):
        return False
    return burst[0].date - min(commit.author_date for commit in burst) < SECONDS_PER_DAY


def _find_longest_sorted_subsequence(
    dates: Sequence[Timestamp], min_date: float, max_date: float
) -> Collection[int]:
    """Return the indexes of a longest non-decreasing subsequence of `dates` within the bounds.

    Among subsequences of equal length, the one with the earlier dates is chosen.
    """
    if not dates or (min_date <= dates[0] and dates[-1] <= max_date and dates == sorted(dates)):
        return range(len(dates))
    # Element n is the index of the earliest date that ends a subsequence of length n + 1.
    last_indexes: list[int] = []
    previous_indexes = {}
    for index, date in enumerate(dates):
        if min_date <= date <= max_date:
            length = bisect_right(last_indexes, date, key=dates.__getitem__)
            previous_indexes[index] = last_indexes[length - 1] if length else -1
            last_indexes[length : length + 1] = [index]
    subsequence_indexes = set()
    index = last_indexes[-1] if last_indexes else -1
    while index >= 0:
        subsequence_indexes.add(index)
        index = previous_indexes[index]
    return subsequence_indexes


def _format_date(timestamp: Timestamp) -> str:
    return f"{to_datetime(min(timestamp, _MAX_DISPLAYED_DATE)):%Y-%m-%d}"
