"""Determine in which directories the bug rate got better or worse.

Two consecutive periods of equal length are compared. A period's rate is the number of bugs that
were both introduced and fixed within it, per line written in it. `bug_rates` has the test.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from math import ceil

from dormant.analysis.dormancy import get_related_release_mask
from dormant.analysis.trend.bug_rates import (
    BugEvent,
    RateChange,
    RateComparison,
    WriteEvent,
    compare_bug_rates,
)
from dormant.common.dates import SECONDS_PER_DAY, SECONDS_PER_YEAR, to_datetime
from dormant.history.contents import classify_files
from dormant.history.history import History
from dormant.history.releases import Release, contains_release
from dormant.history.revisions import FileRevision
from dormant.labels.defects import Defect
from dormant.labels.fixes.search import Fix
from dormant.labels.ledger import Ledger

TARGET_PERIOD_SECONDS = 2 * SECONDS_PER_YEAR
MIN_PERIOD_SECONDS = 90 * SECONDS_PER_DAY
# A directory with a larger fraction of all code is reported as its subdirectories.
MAX_DIRECTORY_CODE_FRACTION = 0.2
SIGNIFICANCE_LEVEL = 0.025  # For each of the two directions.
MIN_TESTED_BUGS = 6  # Fewer bugs cannot pass the test if both periods wrote equally many lines.
ALL_DIRECTORIES = "all"  # The name under which the whole repository is reported.

_CHANGE_ORDER = ("worse", "better", "unclear")


@dataclass(frozen=True)
class Periods:
    """Two periods of equal length: from `start` to `middle`, and from `middle` to `end`."""

    start: datetime
    release: str  # The name of the release at `middle`.
    middle: datetime
    end: datetime

    def to_period_time(self, timestamp: float) -> float:
        """Return the time since `start`, in period lengths."""
        return (timestamp - self.start.timestamp()) / (self.middle - self.start).total_seconds()


@dataclass(frozen=True)
class DirectoryTrend:
    """One directory's counts in the earlier period (`_before`) and in the later one (`_after`)."""

    folder: str  # "all", a directory such as "src/", or "src/*" for the files directly in src.
    change: RateChange
    bugs_before: int
    bugs_after: int
    lines_before: int  # The number of lines of code at the end of the period.
    lines_after: int
    written_before: int  # The number of lines that the period added or rewrote.
    written_after: int


def choose_periods(history: History, ledger: Ledger) -> Periods | None:
    """Split the periods at the release whose age is closest to `TARGET_PERIOD_SECONDS`.

    Return None if no release is both old enough and in the later half of the history.
    """
    end = ledger.observed_until
    max_period_seconds = (end - history.get_commits()[0].date) / 2
    related_mask = get_related_release_mask(history)
    candidates = [
        release
        for release in history.get_releases()
        if contains_release(related_mask, release)
        and MIN_PERIOD_SECONDS <= end - release.date <= max_period_seconds
    ]
    if not candidates:
        return None

    # A late release of an old series contains older code than its date suggests. It is recognised
    # by leaving the main line earlier than another release that is old enough.
    ancestry = history.get_ancestry_index()
    fork_dates = {release: ancestry.get_fork_point(release.commit).date for release in candidates}
    old_releases = [
        release for release in candidates if end - release.date >= TARGET_PERIOD_SECONDS
    ]
    min_fork_date = max((fork_dates[release] for release in old_releases), default=0)
    middle_release = min(
        (release for release in candidates if fork_dates[release] >= min_fork_date),
        key=lambda release: abs(end - release.date - TARGET_PERIOD_SECONDS),
    )
    return Periods(
        start=to_datetime(2 * middle_release.date - end),
        release=middle_release.name,
        middle=to_datetime(middle_release.date),
        end=to_datetime(end),
    )


def measure_directory_trends(
    history: History, ledger: Ledger, periods: Periods
) -> tuple[DirectoryTrend, ...]:
    """Compare `periods` for each directory that has code at the end of both.

    The whole repository comes first, then the directories that got worse, and then those that got
    better. Within each group, the directories with the most bugs come first.
    """
    middle_release = next(
        release for release in history.get_releases() if release.name == periods.release
    )
    sizes_before = _count_lines_by_file(history, middle_release)
    sizes_after = _count_lines_by_file(history, history.get_head_release())
    grouping = _DirectoryGrouping(sizes_before, sizes_after)
    lines_before = grouping.sum_by_directory(sizes_before)
    lines_after = grouping.sum_by_directory(sizes_after)

    writes_by_directory: dict[str, list[WriteEvent]] = defaultdict(list)
    for revision, write in _iter_writes(history, periods):
        for directory in grouping.get_directories(revision):
            writes_by_directory[directory].append(write)
    # A fix that changes several files of a directory counts as one bug there.
    bugs_by_directory: dict[str, dict[Fix, BugEvent]] = defaultdict(dict)
    for defect, bug in _iter_bugs(ledger, periods):
        for directory in grouping.get_directories(defect.file_fix.revision):
            bugs_by_directory[directory].setdefault(defect.fix, bug)

    comparisons = {
        directory: compare_bug_rates(
            writes_by_directory[directory], list(bugs_by_directory[directory].values())
        )
        for directory in sorted(lines_before & lines_after)
    }
    changes = decide_changes(comparisons)
    trends = [
        DirectoryTrend(
            folder=directory,
            change=changes[directory],
            bugs_before=comparison.bugs_before,
            bugs_after=comparison.bugs_after,
            lines_before=lines_before[directory],
            lines_after=lines_after[directory],
            written_before=comparison.written_before,
            written_after=comparison.written_after,
        )
        for directory, comparison in comparisons.items()
    ]
    return tuple(sorted(trends, key=_get_sort_key))


def decide_changes(comparisons: Mapping[str, RateComparison]) -> dict[str, RateChange]:
    """Test `ALL_DIRECTORIES` by itself, and the directories with Bonferroni's correction."""
    tested_directories = [
        directory
        for directory, comparison in comparisons.items()
        if directory != ALL_DIRECTORIES
        and comparison.bugs_before + comparison.bugs_after >= MIN_TESTED_BUGS
    ]
    significance_levels = {
        directory: SIGNIFICANCE_LEVEL / len(tested_directories) for directory in tested_directories
    }
    significance_levels[ALL_DIRECTORIES] = SIGNIFICANCE_LEVEL
    return {
        directory: comparison.get_change(significance_levels.get(directory, 0))
        for directory, comparison in comparisons.items()
    }


class _DirectoryGrouping:
    """Assigns each file to its outermost directory that is small enough to be reported."""

    def __init__(
        self, sizes_before: Mapping[FileRevision, int], sizes_after: Mapping[FileRevision, int]
    ) -> None:
        # A moved file counts at its latest path. Otherwise a move would look like a change.
        self._paths_by_file = {
            revision.file: revision.path for revision in (*sizes_before, *sizes_after)
        }
        self._line_counts = Counter[str]()
        for revision, line_count in sizes_after.items():
            self._line_counts.update(dict.fromkeys(_iter_parents(revision.path), line_count))
        self._max_line_count = MAX_DIRECTORY_CODE_FRACTION * sum(sizes_after.values())

    def get_directories(self, revision: FileRevision) -> tuple[str, str]:
        """Return the two groups in which a file counts: `ALL_DIRECTORIES` and its directory."""
        path = self._paths_by_file.get(revision.file, revision.path)
        directory = "./"
        for directory in _iter_parents(path):
            if self._line_counts[directory] <= self._max_line_count:
                return ALL_DIRECTORIES, directory
        return ALL_DIRECTORIES, f"{directory}*"

    def sum_by_directory(self, sizes: Mapping[FileRevision, int]) -> Counter[str]:
        """Return the total of the files' `sizes` in each group."""
        totals = Counter[str]()
        for revision, size in sizes.items():
            totals.update(dict.fromkeys(self.get_directories(revision), size))
        return totals


def _iter_parents(path: str) -> Iterator[str]:
    """Yield the directories that contain `path`, outermost first and with a trailing slash."""
    return (path[: index + 1] for index, character in enumerate(path) if character == "/")


def _count_lines_by_file(history: History, release: Release) -> dict[FileRevision, int]:
    """Return the number of lines of code of each selected file of `release`."""
    return {
        revision: content.code_line_count
        for revision, content in classify_files(history, history.load_tree(release)).items()
        if not content.exclusion_reason
    }


def _iter_writes(history: History, periods: Periods) -> Iterator[tuple[FileRevision, WriteEvent]]:
    """Yield the periods' changes of selected files. A backport counts as its original."""
    related_mask = get_related_release_mask(history)
    release_masks = history.get_release_masks_by_commit()
    writes_by_edit: dict[object, tuple[FileRevision, WriteEvent]] = {}
    commits = history.get_commits()
    for commit, revisions in zip(commits, history.load_edited_revisions(), strict=True):
        time = periods.to_period_time(commit.landed_at)
        is_merge = len(commit.parents) > 1
        if not 0 < time <= 2 or is_merge or not release_masks[commit.index] & related_mask:
            continue
        for revision in revisions:
            if (edit := revision.edit) and revision.blob and edit.new_line_count > 0:
                write = WriteEvent(time, edit.new_line_count)
                writes_by_edit.setdefault((revision.file, edit.fingerprint), (revision, write))

    # One revision of each file shows whether its content excludes it, as for generated code.
    last_revisions = {revision.file: revision for revision, _ in writes_by_edit.values()}
    contents = classify_files(history, last_revisions.values())
    for revision, write in writes_by_edit.values():
        if not contents[last_revisions[revision.file]].exclusion_reason:
            yield revision, write


def _iter_bugs(ledger: Ledger, periods: Periods) -> Iterator[tuple[Defect, BugEvent]]:
    """Yield the defects that were introduced and fixed within one period."""
    for defect in ledger.load_defects():
        introduced_at = defect.introduced_at
        if defect.affected_releases:
            # A tracker gives the date of a release, but the lines were written before it.
            introduced_at = min([introduced_at, *(origin.landed_at for origin in defect.origins)])
        introduced_time = periods.to_period_time(introduced_at)
        known_time = periods.to_period_time(defect.known_at)
        period_end = ceil(introduced_time)
        if not defect.is_repeat and 0 < introduced_time <= 2 and known_time <= period_end:
            yield defect, BugEvent(introduced_time, known_time - introduced_time)


def _get_sort_key(trend: DirectoryTrend) -> tuple[bool, int, int]:
    bug_count = trend.bugs_before + trend.bugs_after
    return trend.folder != ALL_DIRECTORIES, _CHANGE_ORDER.index(trend.change), -bug_count
