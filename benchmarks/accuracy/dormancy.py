"""Estimate snoring from a history that ends three years early, and compare it with later fixes."""

import argparse
from typing import NamedTuple

import numpy as np

from dormant.analysis.dormancy import measure_dormancy
from dormant.analysis.workspace import open_history
from dormant.common.arrays import FloatArray
from dormant.common.dates import SECONDS_PER_YEAR
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.labels.dormancy import fit_sleep
from dormant.labels.ledger import Ledger, build_ledger

FOLLOW_UP_YEARS = 3
REFERENCE_METHOD = "Observed dormancy periods"


class RepositoryResult(NamedTuple):
    """The accuracy of each method on one repository."""

    name: str
    bug_count: int
    release_count: int
    errors_by_method: dict[str, float]  # The mean absolute error of a release's snoring fraction.


def find_cutoff_commit(history: History) -> Commit:
    """Return the main line's last commit that is at least `FOLLOW_UP_YEARS` old."""
    max_date = history.get_last_commit_date() - FOLLOW_UP_YEARS * SECONDS_PER_YEAR
    return [commit for commit in history.get_main_line() if commit.date <= max_date][-1]


def list_label_delays(history: History, ledger: Ledger) -> list[tuple[int, int]]:
    """Return, for each defective file of each release, when it was labelled and the release's age.

    Both are in seconds since the release.
    """
    end_date = history.get_last_commit_date()
    delays = []
    for release in history.get_releases():
        first_defects = ledger.get_first_defects(release)
        for revision in history.load_tree(release):
            if defect := first_defects.get(revision.file):
                delays.append((defect.known_at - release.date, end_date - release.date))
    return delays


def measure_repository(clone: str) -> RepositoryResult:
    """Score each method on the releases before the cutoff that have a known defect by now."""
    with open_history(clone, exclude_future_tags=True) as history:
        end_date = history.get_last_commit_date()
        final_dormancy = measure_dormancy(history, build_ledger(history))
        cutoff_commit = find_cutoff_commit(history)
    with open_history(clone, {"rev": cutoff_commit.id}) as history:
        name, cutoff_date = history.objects.repository.name, history.get_last_commit_date()
        ledger = build_ledger(history)
        # Only the bugs that were found within the follow-up can be in the ground truth.
        horizon_years = (end_date - cutoff_date) / SECONDS_PER_YEAR
        bounded_dormancy = measure_dormancy(history, ledger, horizon_years=horizon_years)
        default_dormancy = measure_dormancy(history, ledger)
        delays, observation_times = np.array(list_label_delays(history, ledger)).T
    assert final_dormancy and bounded_dormancy and default_dormancy

    final_counts = {release.commit: release.defective for release in final_dormancy.releases}
    releases, bounded_releases = (
        [release for release in dormancy.releases if final_counts.get(release.commit)]
        for dormancy in (default_dormancy, bounded_dormancy)
    )
    true_fractions = np.array(
        [1 - release.defective / final_counts[release.commit] for release in releases]
    )
    ages = np.array([cutoff_date - release.date.timestamp() for release in releases])

    def estimate_from_delays(max_delays: FloatArray) -> FloatArray:
        distribution = fit_sleep(delays, max_delays)
        final_ages = ages + end_date - cutoff_date
        return 1 - distribution.surfaced(ages) / distribution.surfaced(final_ages)

    estimates_by_method = {
        "Dormant": [release.snoring for release in bounded_releases],
        "Dormant, no horizon": [release.snoring for release in releases],
        REFERENCE_METHOD: estimate_from_delays(np.full(len(delays), np.inf)),
        "No correction": 0,
        "Lynden-Bell": estimate_from_delays(observation_times),
    }
    errors_by_method = {
        method: np.abs(true_fractions - estimates).mean()
        for method, estimates in estimates_by_method.items()
    }
    return RepositoryResult(name, default_dormancy.bugs, len(releases), errors_by_method)


def print_row(*cells: object) -> None:
    """Print a row of a Markdown table, with three decimals for each float."""
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|")


def main() -> None:
    """Print each method's error for each repository, and its mean."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", help="the paths of the repositories")
    results = [measure_repository(clone) for clone in parser.parse_args().clones]
    methods = list(results[0].errors_by_method)
    header = ["Repository", "Bugs", "Releases", *methods]
    print_row(*header)
    print_row(*["---"] * len(header))
    for name, bug_count, release_count, errors_by_method in results:
        print_row(name, bug_count, release_count, *errors_by_method.values())
    mean_errors = np.mean([list(result.errors_by_method.values()) for result in results], axis=0)
    print_row("Mean", "", "", *mean_errors)
    relative_errors = mean_errors / mean_errors[methods.index(REFERENCE_METHOD)]
    print_row(f"Relative to {REFERENCE_METHOD.lower()}", "", "", *relative_errors)


if __name__ == "__main__":
    main()
