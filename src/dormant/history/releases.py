"""Releases, and sets of releases stored as bitmasks.

A history numbers its releases from 0, oldest first. A `ReleaseMask` is a set of those releases,
stored as an integer in which bit `release.index` is set for each member. For example, with the
releases v1.0, v1.1 and v2.0, the mask `0b110` is the set of v1.1 and v2.0. The bit after that of
the last release stands for HEAD (see `History.get_head_release`).

Every commit, file revision and defect has such a set, so it must be small and quick to combine.
Python's integers have no size limit, and their operators are the set operations:

    left | right        union
    left & right        intersection
    left & ~right       difference
    mask.bit_count()    number of releases

For example, the releases that have a bug are `origin_mask & ~fix_mask`. A mask is meaningful only
within the history whose releases it refers to. `graph.list_set_bits` lists the indexes in a mask.
"""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeAlias, TypeVar

from msgspec import Struct

from dormant.common.dates import SECONDS_PER_DAY, Timestamp
from dormant.history.graph import Commit

ReleaseMask: TypeAlias = int

MIN_SAMPLE_GAP_DAYS = 30
MAX_SAMPLE_GAP_DAYS = 365
# How much of a truncated history precedes its first sampled release, at least and preferably at
# most. The default window is two years longer than the maximum, so that release can be backtested.
MIN_PRECEDING_HISTORY_DAYS = 182
MAX_PRECEDING_HISTORY_DAYS = 547
_AGE_TO_GAP_RATIO = 4  # The gap between samples is a quarter of the history's age.


class Release(Struct, frozen=True, eq=False):
    """A tagged version or a periodic snapshot. Releases are compared by identity."""

    index: int  # The position among the history's releases, and the bit in a `ReleaseMask`.
    name: str
    commit: Commit
    tags: tuple[str, ...]  # All release tags of the commit. It is empty for a snapshot.

    @property
    def date(self) -> Timestamp:
        """Return the date of the release's commit."""
        return self.commit.date

    def __repr__(self) -> str:
        return f"Release({self.name})"


def create_release_mask(releases: Iterable[Release]) -> ReleaseMask:
    """Return the mask whose members are `releases`."""
    mask = 0
    for release in releases:
        mask |= 1 << release.index
    return mask


def contains_release(mask: ReleaseMask, release: Release) -> bool:
    """Return whether `release` is a member of `mask`."""
    return bool(mask >> release.index & 1)


def compute_containing_release_masks(
    commits: Sequence[Commit], releases: Sequence[Release]
) -> list[ReleaseMask]:
    """Return, by commit index, the mask of those `releases` from which the commit is reachable."""
    masks = [0] * len(commits)
    for release in releases:
        masks[release.commit.index] |= 1 << release.index
    for commit in reversed(commits):
        for parent in commit.parents:
            masks[parent.index] |= masks[commit.index]
    return masks


def compute_ancestor_release_masks(
    commits: Sequence[Commit], releases: Sequence[Release]
) -> list[ReleaseMask]:
    """Return, by commit index, the mask of those `releases` that the commit contains."""
    masks = [0] * len(commits)
    for release in releases:
        masks[release.commit.index] = 1 << release.index
    for commit in commits:
        for parent in commit.parents:
            masks[commit.index] |= masks[parent.index]
    return masks


class _HasDate(Protocol):
    @property
    def date(self) -> float: ...


Dated = TypeVar("Dated", bound=_HasDate)


def sample_periodically(
    items: Sequence[Dated], min_gap_days: int, max_gap_days: int
) -> list[Dated]:
    """Return the first of `items`, which are sorted by date, and later ones at growing intervals.

    The gap after a sample is at least a quarter of the time from the first item to that sample,
    clamped to the two limits. Appending items never changes which earlier items are selected.
    """
    min_gap_seconds = min_gap_days * SECONDS_PER_DAY
    max_gap_seconds = max_gap_days * SECONDS_PER_DAY
    samples = list(items[:1])
    for item in items:
        proportional_gap = (samples[-1].date - items[0].date) / _AGE_TO_GAP_RATIO
        required_gap = min(max(proportional_gap, min_gap_seconds), max_gap_seconds)
        if item.date - samples[-1].date >= required_gap:
            samples.append(item)
    return samples


def sample_releases(releases: Sequence[Dated]) -> list[Dated]:
    """Return the releases that the file model uses: a month apart at first, a year apart later."""
    return sample_periodically(releases, MIN_SAMPLE_GAP_DAYS, MAX_SAMPLE_GAP_DAYS)


def sample_window_releases(releases: Sequence[Dated], start_date: Timestamp) -> list[Dated]:
    """Return the releases that the file model uses in a history truncated at `start_date`.

    The first is the last release within `MAX_PRECEDING_HISTORY_DAYS`, if there is one. Such a
    repository is not young, so the others follow at intervals of a year.
    """
    min_date = start_date + MIN_PRECEDING_HISTORY_DAYS * SECONDS_PER_DAY
    max_date = start_date + MAX_PRECEDING_HISTORY_DAYS * SECONDS_PER_DAY
    early_releases = [release for release in releases if min_date <= release.date <= max_date]
    later_releases = [release for release in releases if release.date > max_date]
    candidates = early_releases[-1:] + later_releases
    return sample_periodically(candidates, MAX_SAMPLE_GAP_DAYS, MAX_SAMPLE_GAP_DAYS)
