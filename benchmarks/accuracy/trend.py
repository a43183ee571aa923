"""Run `trend` on a history that ends three years early, and compare it with later fixes."""

import argparse
import logging
from collections.abc import Sequence

import numpy as np

import dormant
from benchmarks.accuracy.dormancy import find_cutoff_commit, print_row
from dormant.analysis.trend.releases import ReleaseTrend
from dormant.analysis.workspace import open_history
from dormant.common.dates import SECONDS_PER_YEAR


def compute_relative_errors(
    releases: Sequence[ReleaseTrend], final_counts: dict[str, int]
) -> list[float]:
    """Return the errors of the estimated and of the known bug counts of `releases`.

    Each is the mean absolute error divided by the mean of `final_counts`, which is by commit id.
    """
    true_counts = np.array([final_counts[release.commit] for release in releases], float)
    estimated_counts = [release.escaped + release.asleep for release in releases]
    known_counts = [release.escaped for release in releases]
    return [
        abs(counts - true_counts).sum() / (true_counts.sum() or 1)
        for counts in (estimated_counts, known_counts)
    ]


def measure_repository(clone: str) -> list[float]:
    """Print and return the errors for all releases before the cutoff, and for its last year."""
    with open_history(clone) as history:
        cutoff_commit = find_cutoff_commit(history)
    past_trend = dormant.trend(clone, rev=cutoff_commit.id)
    final_counts = {release.commit: release.escaped for release in dormant.trend(clone).releases}
    releases = [release for release in past_trend.releases if release.commit in final_counts]
    min_recent_date = releases[-1].date.timestamp() - SECONDS_PER_YEAR
    recent_releases = [
        release for release in releases if release.date.timestamp() >= min_recent_date
    ]
    errors = compute_relative_errors(releases, final_counts)
    errors += compute_relative_errors(recent_releases, final_counts)
    print_row(clone, past_trend.bugs, len(releases), *errors)
    return errors


def main() -> None:
    """Print the errors for each repository, and their means."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", help="the paths of the repositories")
    clones = parser.parse_args().clones
    logging.disable(logging.WARNING)
    print_row("Repository", "Bugs", "Releases", "`trend`", "Known", "Last year: `trend`", "Known")
    errors = [measure_repository(clone) for clone in clones]
    print_row("Mean", "", "", *np.mean(errors, axis=0))


if __name__ == "__main__":
    main()
