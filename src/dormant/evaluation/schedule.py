"""Select the releases on which the file model of `scan` is trained and backtested.

Both functions take the result of `sample_releases`, and return the oldest release first.
"""

from collections.abc import Sequence

from dormant.common.dates import SECONDS_PER_DAY
from dormant.history.releases import Dated

MATURE_DAYS = 730.0  # How long a release must be observed before its labels are used for testing.
MAX_TRAINING_RELEASES = 4
MAX_TEST_RELEASES = 4


def select_training_releases(releases: Sequence[Dated], date: float) -> list[Dated]:
    """Return the last `MAX_TRAINING_RELEASES` releases before `date`, which is in Unix seconds."""
    return [release for release in releases if release.date < date][-MAX_TRAINING_RELEASES:]


def select_test_releases(releases: Sequence[Dated], observed_until: float) -> list[Dated]:
    """Return the last `MAX_TEST_RELEASES` releases that are mature at `observed_until`."""
    max_date = observed_until - MATURE_DAYS * SECONDS_PER_DAY
    return [release for release in releases if release.date <= max_date][-MAX_TEST_RELEASES:]
