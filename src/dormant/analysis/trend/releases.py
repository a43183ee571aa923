"""Count the known bugs of each release, and estimate those that are still dormant."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from math import inf
from typing import NamedTuple

import numpy as np

from dormant.analysis.dormancy import MIN_RELIABLE_BUG_COUNT, describe_small_sample
from dormant.analysis.trend.directories import (
    DirectoryTrend,
    Periods,
    choose_periods,
    measure_directory_trends,
)
from dormant.common.dates import Timestamp, to_datetime
from dormant.common.text import format_count, format_list
from dormant.history.contents import classify_files
from dormant.history.graph import list_set_bits
from dormant.history.history import History
from dormant.history.releases import Release
from dormant.history.revisions import TrackedFile
from dormant.labels.dormancy import estimate_dormant_bugs
from dormant.labels.ledger import Ledger

_RowKey = tuple[int, TrackedFile]  # A row is one file in the release with this index.


@dataclass(frozen=True)
class ReleaseTrend:
    """The size and the bug counts of one release."""

    name: str
    commit: str
    date: datetime
    lines: int  # The number of lines of code.
    fixes: int  # The number of fixes that no earlier release contains.
    escaped: int  # The number of bugs in the release that have since been fixed.
    asleep: float  # The estimated number of bugs in the release that are still dormant.
    per_1000_lines: float  # The sum of `escaped` and `asleep`, per 1,000 lines of code.


@dataclass(frozen=True)
class Trend:
    """The result of `trend`. The field names are the JSON keys."""

    repository: str
    headline: str
    bugs: int  # The number of known bugs that reached any release.
    releases: tuple[ReleaseTrend, ...]
    periods: Periods | None  # What `folders` compares. It is None if the history is too short.
    folders: tuple[DirectoryTrend, ...]  # The first entry is the whole repository.
    notes: tuple[str, ...] = ()


class _BugOccurrence(NamedTuple):
    """A known bug in one row."""

    row: int
    known_at: Timestamp
    weight: float  # A bug counts once in a release, so it is split evenly among its files.
    bug_id: int  # The index of the bug's first fix commit.


def measure_trend(history: History, ledger: Ledger, horizon_years: float = inf) -> Trend | None:
    """Return the trend without notes, or None if no known bug has reached a release.

    Only the bugs that are expected to be found within `horizon_years` count as dormant.
    """
    releases = list(history.get_releases())
    if all(release.commit is not history.get_head_commit() for release in releases):
        releases.append(history.get_head_release())
    line_counts = _count_lines_by_row(history, releases)
    occurrences = list(_iter_bug_occurrences(ledger, list(line_counts)))
    if not occurrences:
        return None
    all_trends = _measure_releases(
        history, ledger, releases, line_counts, occurrences, horizon_years
    )

    # No fix can be known for a release after the end of observation, so it would look better.
    observed_until = to_datetime(ledger.observed_until)
    release_trends = tuple(trend for trend in all_trends if trend.date <= observed_until)
    if not release_trends:
        return None

    periods = choose_periods(history, ledger)
    directories = measure_directory_trends(history, ledger, periods) if periods else ()
    bug_count = len({occurrence.bug_id for occurrence in occurrences})
    latest_release = release_trends[-1]
    sentences = [
        _describe_rate_change(periods, directories),
        f"{latest_release.name} has an estimated {latest_release.per_1000_lines:.2f} bugs per"
        " 1,000 lines of code.",
    ]
    if bug_count < MIN_RELIABLE_BUG_COUNT:
        sentences.append(describe_small_sample(bug_count))
    if len(release_trends) < len(all_trends):
        sentences.append(
            f"Fixes are known only until {observed_until:%Y-%m-%d}, so the trend ends there."
        )
    return Trend(
        repository=history.objects.repository.name,
        headline=" ".join(sentences),
        bugs=bug_count,
        releases=release_trends,
        periods=periods,
        folders=directories,
    )


def _count_lines_by_row(history: History, releases: Sequence[Release]) -> dict[_RowKey, int]:
    """Return the number of lines of code of each selected file in each release."""
    contents = classify_files(history, chain(*map(history.load_tree, releases)))
    return {
        (release.index, revision.file): contents[revision].code_line_count
        for release in releases
        for revision in history.load_tree(release)
        if not contents[revision].exclusion_reason
    }


def _iter_bug_occurrences(ledger: Ledger, row_keys: Sequence[_RowKey]) -> Iterator[_BugOccurrence]:
    """Yield one occurrence for each known bug in each of its rows."""
    rows_by_key = {key: row for row, key in enumerate(row_keys)}
    # For each bug and release, the date at which each of its rows was known to be defective.
    dates_by_bug_and_release: dict[tuple[int, int], dict[int, Timestamp]] = defaultdict(dict)
    for defect in ledger.load_defects():
        if defect.known_at > ledger.observed_until:
            continue
        bug_id, file = (defect.first_defect or defect).fix.commit.index, defect.file
        for release_index in list_set_bits(defect.release_mask):
            if (row := rows_by_key.get((release_index, file))) is not None:
                dates_by_bug_and_release[bug_id, release_index].setdefault(row, defect.known_at)
    for (bug_id, _), dates_by_row in dates_by_bug_and_release.items():
        known_at, weight = min(dates_by_row.values()), 1 / len(dates_by_row)
        for row in dates_by_row:
            yield _BugOccurrence(row, known_at, weight, bug_id)


def _measure_releases(
    history: History,
    ledger: Ledger,
    releases: Sequence[Release],
    line_counts: dict[_RowKey, int],
    occurrences: Sequence[_BugOccurrence],
    horizon_years: float,
) -> list[ReleaseTrend]:
    """Estimate the dormant bugs of each row, and sum the rows' values by release."""
    row_releases, row_files = np.array([(index, file.index) for index, file in line_counts]).T
    row_dates = np.array([release.date for release in releases])[row_releases]
    bug_rows, known_at, bug_weights, _ = map(np.array, zip(*occurrences, strict=True))
    row_dormant_counts = estimate_dormant_bugs(
        row_dates, row_files, bug_rows, known_at, bug_weights, ledger.observed_until, horizon_years
    )
    release_masks = history.get_release_masks_by_commit()
    fix_masks = [release_masks[fix.commit.index] for fix in ledger.fixes]
    # The lowest set bit of a fix's mask is the first release that contains the fix.
    fix_releases = np.array([(mask & -mask).bit_length() - 1 for mask in fix_masks if mask], int)

    release_count = len(releases)
    sizes = np.bincount(row_releases, list(line_counts.values()), release_count).tolist()
    fix_counts = np.bincount(fix_releases, minlength=release_count).tolist()
    known_counts = np.bincount(row_releases[bug_rows], bug_weights, release_count).tolist()
    dormant_counts = np.bincount(row_releases, row_dormant_counts, release_count).tolist()
    trends = []
    for index, release in enumerate(releases):
        bug_count = known_counts[index] + dormant_counts[index]
        trends.append(
            ReleaseTrend(
                name=release.name,
                commit=release.commit.id,
                date=to_datetime(release.date),
                lines=int(sizes[index]),
                fixes=fix_counts[index],
                escaped=round(known_counts[index]),
                asleep=round(dormant_counts[index], 1),
                per_1000_lines=round(1000 * bug_count / (sizes[index] or inf), 3),
            )
        )
    return trends


def _describe_rate_change(periods: Periods | None, directories: Sequence[DirectoryTrend]) -> str:
    """Return the sentences of the headline that compare the two periods."""
    if not periods:
        return (
            "The bug rate cannot be compared over time: that requires a release in the later half"
            " of the history that is at least 90 days old."
        )
    if not directories:
        return f"The bug rate cannot be compared over time: {periods.release} or HEAD has no code."
    total, *subdirectories = directories
    change = "shows no clear change" if total.change == "unclear" else f"got {total.change}"
    description = (
        f"The rate of bugs per line written {change}. The period since {periods.middle:%B %Y}"
        f" introduced and fixed {format_count(total.bugs_after, 'bug')} in"
        f" {format_count(total.written_after, 'line')} written, compared with"
        f" {total.bugs_before:,} in {total.written_before:,} for the preceding period of equal"
        " length."
    )
    for direction in ("worse", "better"):
        if names := [trend.folder for trend in subdirectories if trend.change == direction]:
            description += f" The rate got {direction} in {format_list(names)}."
    return description
