"""Truncate a history to its recent part, which is all that a ranking needs.

A *window* begins at one commit of the main line. That commit becomes a root, which appears to add
its whole tree. A merged branch can lead to other commits from before the window. These are grafted
onto the root, so that each costs only its differences from it. The root and the grafted commits are
the *boundary commits*. They stand for everything older, so none is an author, a fix or an origin.

A shallow clone is truncated in the same way, at the commits whose parents it lacks.
"""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from dormant.common.dates import SECONDS_PER_YEAR, Timestamp
from dormant.config.settings import HistoryYears
from dormant.git.objects import DatedCommitId, ObjectStore, RawCommit

# Two years make a release mature for the backtest, after `releases.MAX_PRECEDING_HISTORY_DAYS`.
DEFAULT_WINDOW_YEARS = 3.5
# The default window grows by whole years until it has this many commits of the main line. With
# fewer, the plan loses about one percentage point of the fixes in 20% of the code.
MIN_WINDOW_COMMITS = 500
# The default window must save this many commits of the main line. All of them must be older than
# the window, so that a commit with a wrong date does not end it.
MIN_OLDER_COMMITS = 100
_MAX_SUPPORTED_DATE = 2**37  # `datetime` rejects years after 9999.


class HistoryWindow(NamedTuple):
    """The point at which a truncated history begins."""

    boundary_id: str  # The oldest commit of the main line that is read.
    is_shallow: bool  # Whether the clone lacks commits that the setting `history_years` asks for.


def find_window(
    first_parents: Iterator[DatedCommitId], history_years: HistoryYears, *, is_shallow: bool
) -> HistoryWindow | None:
    """Return the window of a head commit, or None if the whole history is to be read.

    `first_parents` yields the head and its first parents, and `is_shallow` is whether the clone is
    shallow. The window begins with a calendar year, so new commits rarely move it, and the cache
    stays valid.
    """
    if history_years == "all" and not is_shallow:
        return None
    main_line = MainLine(first_parents)
    if history_years == "auto":
        boundary_id = find_default_boundary(main_line)
    elif history_years != "all":
        start_date = compute_start_date(main_line.get_date(0), history_years)
        boundary_id = main_line.get_id_unless_root(main_line.find_index_before(start_date))
    else:
        boundary_id = None
    if boundary_id:
        return HistoryWindow(boundary_id, is_shallow=False)
    if is_shallow:
        return HistoryWindow(main_line.get_root_id(), is_shallow=True)
    return None


def add_boundary_commits(
    objects: ObjectStore, window: HistoryWindow, head_id: str, raw_commits: Sequence[RawCommit]
) -> tuple[list[RawCommit], set[str]]:
    """Return `raw_commits` followed by the boundary commits, and the ids of the latter.

    `raw_commits` are the commits after the window's boundary, children first. The boundary commits
    are returned without parents, message or author.
    """
    recent_commits = [commit for commit in raw_commits if commit.id not in objects.shallow_ids]
    if window.is_shallow:
        [root] = objects.read_commits([window.boundary_id])
        recent_commits = _drop_older_side_commits(recent_commits, head_id, root.date)
    parent_ids = {parent_id for commit in recent_commits for parent_id in commit.parents}
    boundary_ids = {window.boundary_id, *parent_ids} - {commit.id for commit in recent_commits}
    boundary_commits = [
        replace(commit, parents=[], author_name="", author_email="", message="")
        for commit in objects.read_commits(boundary_ids)
    ]
    return recent_commits + boundary_commits, boundary_ids


def graft_onto_root(
    raw_commits: Sequence[RawCommit], root_id: str, boundary_ids: Collection[str]
) -> list[RawCommit]:
    """Return `raw_commits`, children first, with the boundaries as children of `root_id`."""
    grafted_commits = [
        replace(commit, parents=[root_id]) if commit.id in boundary_ids else commit
        for commit in raw_commits
        if commit.id != root_id
    ]
    return grafted_commits + [commit for commit in raw_commits if commit.id == root_id]


def _drop_older_side_commits(
    raw_commits: Sequence[RawCommit], head_id: str, start_date: Timestamp
) -> list[RawCommit]:
    """Return `raw_commits` without those before `start_date` that are not on the main line.

    git counts a depth along the shortest path, so a merged branch can lead to commits that are
    years older than the main line's boundary. The clone does not show that they are its ancestors.
    """
    main_line_id: str | None = head_id
    retained_commits = []
    for commit in raw_commits:
        if commit.id == main_line_id:
            main_line_id = next(iter(commit.parents), None)
        elif commit.date < start_date:
            continue
        retained_commits.append(commit)
    return retained_commits


class MainLine:
    """The first parents of a head, newest first. They are read only as far as they are needed."""

    def __init__(self, first_parents: Iterator[DatedCommitId]) -> None:
        self._unread_commits = first_parents
        self._commits: list[DatedCommitId] = []

    def has_index(self, index: float) -> bool:
        """Return whether there are more than `index` commits."""
        while len(self._commits) <= index:
            if not (commit := next(self._unread_commits, None)):
                return False
            self._commits.append(commit)
        return True

    def get_date(self, index: int) -> Timestamp:
        """Return the committer date of the commit at `index`, which must exist."""
        self.has_index(index)
        return self._commits[index].date

    def get_id_unless_root(self, index: int) -> str | None:
        """Return the id of the commit at `index`, if there is such a commit and it has a parent."""
        return self._commits[index].id if self.has_index(index + 1) else None

    def get_root_id(self) -> str:
        """Return the id of the oldest commit."""
        self.has_index(inf)
        return self._commits[-1].id

    def find_index_before(self, date: Timestamp) -> int:
        """Return the first index from which on `MIN_OLDER_COMMITS`, or all, are before `date`."""
        first_older_index = index = 0
        while index < first_older_index + MIN_OLDER_COMMITS and self.has_index(index):
            if self._commits[index].date >= date:
                first_older_index = index + 1
            index += 1
        return first_older_index


def find_default_boundary(main_line: MainLine) -> str | None:
    """Return the boundary of the default window, or None if the main line is too short for one."""
    if not main_line.has_index(MIN_WINDOW_COMMITS + MIN_OLDER_COMMITS):
        return None
    start_date = min(
        compute_start_date(main_line.get_date(0), DEFAULT_WINDOW_YEARS),
        compute_start_date(main_line.get_date(MIN_WINDOW_COMMITS), years=0),
    )
    index = main_line.find_index_before(start_date)
    has_enough_older_commits = main_line.has_index(index + MIN_OLDER_COMMITS)
    return main_line.get_id_unless_root(index) if has_enough_older_commits else None


def compute_start_date(end_date: Timestamp, years: float) -> Timestamp:
    """Return the start of the last calendar year that began at least `years` before `end_date`."""
    latest_start = min(max(end_date - years * SECONDS_PER_YEAR, 0), _MAX_SUPPORTED_DATE)
    year = datetime.fromtimestamp(latest_start, UTC).year
    return int(datetime(year, 1, 1, tzinfo=UTC).timestamp())
