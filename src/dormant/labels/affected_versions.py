"""Bug origins from a tracker: affected versions, or their estimate by the Proportion method."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from math import inf
from typing import NamedTuple

from dormant.common.dates import Timestamp
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.releases import Release, contains_release
from dormant.history.tags import parse_tag
from dormant.trackers.bug import Bug

MIN_PROPORTION_BUGS = 5  # Proportion needs this many bugs for its mean, as in Vandehei et al.


class VersionKey(NamedTuple):
    """What all spellings of one version have in common."""

    numbers: tuple[int, ...]  # Without trailing zeros, so that 3.4 equals 3.4.0.
    stage: str  # A pre-release suffix such as "rc1", or "" for a final release.


class _ParsedVersion(NamedTuple):
    series: str  # The package of a monorepo, such as "api" in api-1.0, or "".
    key: VersionKey


class AffectedVersionResolver:
    """Matches the version names of a tracker to the releases of a history."""

    def __init__(self, history: History) -> None:
        self._release_masks_by_commit = history.get_release_masks_by_commit()
        self._releases_by_tag: dict[str, Release] = {}
        self._series_releases_by_key: dict[VersionKey, list[tuple[str, Release]]] = {}
        for release in history.get_releases():
            for tag in release.tags:
                self._releases_by_tag[tag] = release
                if version := _parse_version(tag):
                    entries = self._series_releases_by_key.setdefault(version.key, [])
                    entries.append((version.series, release))

    def find_release(self, version_name: str, as_of: float = inf) -> Release | None:
        """Return the release that `version_name` denotes, if it existed at the timestamp `as_of`.

        The spelling may differ: "3.4" matches the tag release-3.4.0.
        """
        exact_match = self._releases_by_tag.get(version_name)
        if exact_match and exact_match.date <= as_of:
            return exact_match
        if not (version := _parse_version(version_name)):
            return None
        candidates = [
            (series, release)
            for series, release in self._series_releases_by_key.get(version.key, ())
            if release.date <= as_of
        ]
        matches = [release for series, release in candidates if series == version.series]
        # In a monorepo, "api-1.0" must not match web-1.0, and a bare "1.0" is ambiguous.
        is_ambiguous = len({series for series, _ in candidates if series}) > 1
        if not matches and not is_ambiguous:
            # An empty series is a substring of any other, so it always matches.
            matches = [
                release
                for series, release in candidates
                if series in version.series or version.series in series
            ]
        return matches[0] if matches else None

    def list_affected_releases(
        self, bugs: Iterable[Bug], fix_commits: Collection[Commit], as_of: Timestamp
    ) -> list[Release]:
        """Return the affected releases of `bugs`, oldest first.

        Releases that are later than `as_of`, or contain one of `fix_commits`, are excluded.
        """
        matches = {self.find_release(name, as_of) for bug in bugs for name in bug.affected_versions}
        fixed_mask = 0
        for commit in fix_commits:
            fixed_mask |= self._release_masks_by_commit[commit.index]
        releases = sorted(filter(None, matches), key=lambda release: release.index)
        return [release for release in releases if not contains_release(fixed_mask, release)]


class ProportionEstimator:
    """The incremental Proportion method of Vandehei, da Costa and Falessi (2021).

    Counted in releases, a bug is assumed to have existed P times as long as its report was open.
    P is the mean ratio of the previously known bugs that have affected versions. The *injected*
    release is the first one with the bug, and the *opening* and *fixed* releases are the first ones
    after its report and after its fix.
    """

    def __init__(self, releases: Sequence[Release]) -> None:
        self._releases = releases
        self._release_dates = [release.date for release in releases]
        self._sample_bugs: set[Bug] = set()
        self._ratio_sum = 0.0

    def add_bug(self, bug: Bug, fixed_at: Timestamp, injected_release: Release) -> None:
        """Include `bug` in the mean, unless it is a duplicate or its dates are inconsistent."""
        if not bug.reported_at or bug in self._sample_bugs:
            return
        opening_index = self._get_next_release_index(bug.reported_at.timestamp())
        fixed_index = self._get_next_release_index(fixed_at)
        if injected_release.index <= opening_index <= fixed_index:
            self._sample_bugs.add(bug)
            open_duration = max(fixed_index - opening_index, 1)
            self._ratio_sum += (fixed_index - injected_release.index) / open_duration

    def estimate_injected_release(
        self, reported_at: Timestamp, fixed_at: Timestamp
    ) -> Release | None:
        """Return the estimated first release with the bug.

        Return None if too few bugs are known, or if the estimate does not precede the fix.
        """
        if len(self._sample_bugs) < MIN_PROPORTION_BUGS:
            return None
        opening_index = self._get_next_release_index(min(reported_at, fixed_at))
        fixed_index = self._get_next_release_index(fixed_at)
        open_duration = max(fixed_index - opening_index, 1)
        lifetime = open_duration * self._ratio_sum / len(self._sample_bugs)
        injected_index = max(min(round(fixed_index - lifetime), opening_index), 0)
        return self._releases[injected_index] if injected_index < fixed_index else None

    def _get_next_release_index(self, date: float) -> int:
        """Return the index of the first release after `date`, even if it does not exist yet."""
        return bisect_right(self._release_dates, date)


def _parse_version(name: str) -> _ParsedVersion | None:
    """Return the series and key of a tag or a tracker's version, or None if it has no version."""
    tag = parse_tag(re.sub(r"\s+", "-", name.strip()))
    if not tag:
        return None
    numbers = tag.version
    while len(numbers) > 1 and not numbers[-1]:
        numbers = numbers[:-1]
    suffix = "".join(re.split(r"\d+(?:[._-]\d+)+", name.lower(), maxsplit=1)[1:])
    stage = re.sub(r"[\W_]|final|ga|release|stable|lts|incubat\w+", "", suffix)
    return _ParsedVersion(tag.series, VersionKey(numbers, stage))
