"""The `dormancy` command: how long bugs stay dormant, and how much each release still snores.

A file snores in a release if it is labelled as clean although a later fix will show that it is
defective. The field names of the results are the JSON keys.
"""

import logging
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from itertools import chain
from operator import or_

import numpy as np

from dormant.analysis.workspace import RepositorySource, open_history
from dormant.common.dates import SECONDS_PER_DAY, to_datetime
from dormant.common.errors import DormantError
from dormant.common.memoize import memoize
from dormant.common.text import format_count
from dormant.config.options import RepositoryOptions
from dormant.history.contents import classify_files
from dormant.history.history import History
from dormant.history.notes import list_history_notes
from dormant.history.releases import Release, ReleaseMask, contains_release
from dormant.labels.dormancy import (
    compute_snoring_fraction,
    estimate_snoring_probabilities,
    fit_sleep,
)
from dormant.labels.ledger import Ledger, build_ledger

log = logging.getLogger(__name__)

DEFAULT_MAX_SNORING_FRACTION = 0.01
MIN_RELIABLE_BUG_COUNT = 30  # An estimate from fewer bugs gets a warning.
MAX_PERCENT_DECIMALS = 9
_CURVE_DAYS = (7, 30, 91, 182, 365, 730, 1096, 1826, 3652)  # From a week to ten years.


@dataclass(frozen=True, kw_only=True)
class DormancyRequest:
    """The options of `dormancy`."""

    # A release is safe as test data if a smaller fraction of its defective files is snoring.
    max_snoring_fraction: float = DEFAULT_MAX_SNORING_FRACTION
    options: RepositoryOptions = field(default_factory=RepositoryOptions)

    def __post_init__(self) -> None:
        if not self.max_snoring_fraction:
            raise DormantError(
                "`max_share=` must be greater than 0, because no release can be below 0. Pass a"
                " value such as 5%."
            )


@dataclass(frozen=True)
class DormancyCurvePoint:
    """A point of the cumulative distribution of dormancy."""

    days: int
    surfaced: float  # The fraction of all bugs that is found within `days`.


@dataclass(frozen=True)
class ReleaseSnoring:
    """How complete the labels of one release are."""

    name: str
    commit: str
    date: datetime
    files: int  # The number of selected files.
    defective: int  # The number of files that are known to be defective.
    snoring_files: float  # The expected number of additional defective files.
    snoring: float  # `snoring_files` as a fraction of all defective files, known or not.
    safe: bool  # Whether `snoring` is below the limit and `unobservable` is None.
    unobservable: str | None = None  # Why no later fix can label the files, if that is so.

    def format_verdict(self) -> str:
        """Return "yes" if the release is safe as test data, and else "no" with any reason."""
        if self.unobservable:
            return f"no: {self.unobservable}"
        return "yes" if self.safe else "no"


@dataclass(frozen=True)
class Dormancy:
    """The result of `dormancy`."""

    observed_until: datetime  # The date until which fixes are known.
    bugs: int  # The number of bugs that the estimates are based on.
    median_days: float  # The median dormancy, corrected for the bugs that are not yet found.
    p90_days: float  # The 90th percentile, with the same correction.
    observed_median_days: float  # The uncorrected median of the bugs found so far.
    curve: list[DormancyCurvePoint]
    max_share: float  # The snoring fraction below which a release is safe.
    last_safe_release: str | None  # An earlier release is not necessarily safe.
    releases: list[ReleaseSnoring]

    def shown(self, release: ReleaseSnoring) -> str:
        """Format the snoring fraction of `release` as a percentage, or as "unknown".

        The percentage has enough decimals that rounding does not move it across `max_share`.
        """
        if release.unobservable:
            return "unknown"
        for decimal_count in range(1, MAX_PERCENT_DECIMALS + 1):
            rounded_fraction = round(release.snoring, decimal_count + 2)
            if (rounded_fraction < self.max_share) == release.safe:
                break
        return f"{release.snoring:.{decimal_count}%}"

    @property
    def conclusion(self) -> str:
        """Return sentences that state which releases are safe as test data."""
        if not self.releases:
            return "There is no release."
        observable_releases = [release for release in self.releases if not release.unobservable]
        if not observable_releases:
            return "No release is safe as test data: later fixes cannot label any release's files."
        criterion = f"under {self.max_share * 100:g}% of its defective files still snoring"
        if not self.last_safe_release:
            closest_release = min(observable_releases, key=lambda release: release.snoring)
            return (
                f"No release has {criterion}. The closest is {closest_release.name}, at"
                f" {self.shown(closest_release)}."
            )
        conclusion = f"The last release with {criterion} is {self.last_safe_release}."
        last_index = max(index for index, release in enumerate(self.releases) if release.safe)
        if unsafe_count := sum(not release.safe for release in self.releases[:last_index]):
            verb = "is" if unsafe_count == 1 else "are"
            conclusion += (
                f" Of the {last_index:,} before it, {unsafe_count:,} {verb} not safe as test data,"
                " so use only the releases that are marked as safe."
            )
        return conclusion


def run_dormancy(repo: RepositorySource, request: DormancyRequest) -> Dormancy:
    """Measure a repository's dormancy and log any caveats. It is an error if no bug is known."""
    with open_history(repo, request.options) as history:
        ledger = build_ledger(history)
        for note in (*list_history_notes(history), *ledger.statistics.format_notes()):
            log.info("%s", note)
        dormancy = measure_dormancy(history, ledger, request.max_snoring_fraction)
        if dormancy is None:
            raise DormantError(
                f"No bug fix was found in {history.objects.repository.name}, so dormancy cannot be"
                " measured. Run `dormant fixes` to see why, or name a tracker with `bugs=`.",
                code="too-little-data",
            )
    if dormancy.bugs < MIN_RELIABLE_BUG_COUNT:
        log.warning("%s", describe_small_sample(dormancy.bugs))
    return dormancy


def measure_dormancy(
    history: History,
    ledger: Ledger,
    max_snoring_fraction: float = DEFAULT_MAX_SNORING_FRACTION,
    horizon_years: float = np.inf,
) -> Dormancy | None:
    """Return the dormancy distribution and each release's snoring, or None if no bug is known.

    Only the files that are expected to be found defective within `horizon_years` count as snoring.
    """
    observed_until = ledger.observed_until
    # A fix of many files counts as one bug for each distinct origin date. The order is reversed so
    # that each bug gets the date of its first defect.
    known_at_by_bug = {
        (defect.fix, defect.introduced_at): defect.known_at
        for defect in reversed(ledger.load_defects())
        if not defect.is_repeat and defect.known_at <= observed_until
    }
    if not known_at_by_bug:
        return None
    introduced_days = np.array([date for _, date in known_at_by_bug]) / SECONDS_PER_DAY
    known_days = np.array(list(known_at_by_bug.values())) / SECONDS_PER_DAY
    dormancy_days = known_days - introduced_days
    observation_days = observed_until / SECONDS_PER_DAY - introduced_days
    distribution = fit_sleep(dormancy_days, observation_days)
    uncorrected_distribution = fit_sleep(dormancy_days, np.full(len(dormancy_days), np.inf))

    releases = _measure_snoring(history, ledger, max_snoring_fraction, horizon_years)
    safe_names = [release.name for release in releases if release.safe]
    return Dormancy(
        observed_until=to_datetime(observed_until),
        bugs=len(known_at_by_bug),
        median_days=distribution.quantile(0.5),
        p90_days=distribution.quantile(0.9),
        observed_median_days=uncorrected_distribution.quantile(0.5),
        curve=[
            DormancyCurvePoint(days, float(distribution.surfaced(days)))
            for days in _CURVE_DAYS
            if days <= observation_days.max()
        ],
        max_share=max_snoring_fraction,
        last_safe_release=safe_names[-1] if safe_names else None,
        releases=releases,
    )


def describe_small_sample(bug_count: int) -> str:
    """Return the caveat for an estimate from fewer than `MIN_RELIABLE_BUG_COUNT` bugs."""
    return f"The estimate is based on only {format_count(bug_count, 'bug')}, so it is unreliable."


@memoize
def get_related_release_mask(history: History) -> ReleaseMask:
    """Return the mask of the releases that have an ancestor in common with the head commit."""
    release_masks = history.get_release_masks_by_commit()
    head_release = history.get_head_release()
    root_masks = (
        release_masks[commit.index] for commit in history.get_commits() if not commit.parents
    )
    return reduce(or_, (mask for mask in root_masks if contains_release(mask, head_release)))


def _measure_snoring(
    history: History, ledger: Ledger, max_snoring_fraction: float, horizon_years: float
) -> list[ReleaseSnoring]:
    """Estimate snoring from the same rows that `mine` writes, so that a study of them agrees."""
    releases = history.get_releases()
    trees = [history.load_tree(release) for release in releases]
    contents = classify_files(history, chain(*trees))
    rows = []
    for release, tree in zip(releases, trees, strict=True):
        first_defects = ledger.get_first_defects(release)
        for revision in tree:
            if not contents[revision].exclusion_reason:
                defect = first_defects.get(revision.file)
                known_date = defect.known_at if defect else np.nan
                rows.append((release.index, release.date, revision.file.index, known_date))
    row_releases, released_at, row_files, known_at = np.array(rows, dtype=float).reshape(-1, 4).T
    snoring_probabilities = estimate_snoring_probabilities(
        released_at, known_at, ledger.observed_until, row_files, horizon_years
    )
    file_counts, defective_counts, snoring_counts = (
        np.bincount(row_releases.astype(int), weights, len(releases)).tolist()
        for weights in (None, np.isfinite(known_at), snoring_probabilities)
    )

    results = []
    for release, file_count, defective_count, snoring_count in zip(
        releases, file_counts, map(int, defective_counts), snoring_counts, strict=True
    ):
        snoring_fraction = float(compute_snoring_fraction(snoring_count, defective_count))
        reason = _explain_unobservable(history, ledger, release, file_count, defective_count)
        results.append(
            ReleaseSnoring(
                name=release.name,
                commit=release.commit.id,
                date=to_datetime(release.date),
                files=file_count,
                defective=defective_count,
                snoring_files=snoring_count,
                snoring=snoring_fraction,
                safe=snoring_fraction < max_snoring_fraction and not reason,
                unobservable=reason,
            )
        )
    return results


def _explain_unobservable(
    history: History, ledger: Ledger, release: Release, file_count: int, defective_count: int
) -> str | None:
    """Return why a release would appear clean regardless of the bugs it contained, or None."""
    if release.date > ledger.observed_until:
        return "not observed"
    if not file_count:
        return "no files"
    if not contains_release(get_related_release_mask(history), release):
        return "no shared history"
    if not defective_count:
        head_files = {revision.file for revision in history.load_tree(history.get_head_release())}
        selected_files = (
            revision.file
            for revision in history.load_tree(release)
            if not history.get_exclusion_reason(revision.path)
        )
        if head_files.isdisjoint(selected_files):
            return "all files removed"
    return None
