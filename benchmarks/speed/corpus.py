"""Time `dormant corpus` with one and two workers, and compare it with repository-miner.

Dormant mines all repositories, whereas repository-miner mines only one. Each first run is a whole
process with a cold cache and an empty output directory.
"""

import argparse
import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.mining import REPOSITORY_MINER_SCRIPT, format_cost, measure_peer_cost
from benchmarks.speed.timing import DORMANT_COMMAND, ResourceUsage, time_command, use_cold_cache

REFERENCE_CONFIGURATION = "2 workers, 2 cores"
SUMMARY_QUERY = """
SELECT count(*), sum(rows), sum(json_extract(facts, '$.commits')), max(seconds)
FROM repositories WHERE status = 'mined'
"""


class Measurement(NamedTuple):
    """The cost of building a corpus, and of a rerun that has nothing to do."""

    first_run: ResourceUsage
    rerun: ResourceUsage
    description: str  # The size of the input, the corpus and the cache.


def measure_build(repos: list[str], worker_count: int, cores: list[int]) -> Measurement:
    """Build a corpus of `repos` twice, restricted to `cores`. Exit if a repository is not mined."""
    os.sched_setaffinity(0, cores)
    with use_cold_cache() as environment, tempfile.TemporaryDirectory() as directory:
        list_path, output = Path(directory, "list.txt"), Path(directory, "corpus")
        list_path.write_text("\n".join(str(Path(repo).absolute()) for repo in repos))
        flags = "--no-filter", "--preset", "iac", "--jobs", worker_count
        command = *DORMANT_COMMAND, "corpus", list_path, "-o", output, *flags
        first_run = time_command(*command, env=environment)
        rerun = time_command(*command, env=environment)
        with closing(sqlite3.connect(output / "catalogue.sqlite")) as connection:
            summary = connection.execute(SUMMARY_QUERY).fetchone()
        mined_count, row_count, commit_count, max_seconds = summary
        if mined_count != len(repos):
            raise SystemExit(f"Only {mined_count} of {len(repos)} repositories were mined.")
        description = (
            f"{commit_count:,} commits, {row_count:,} rows, the slowest {max_seconds:.1f} s;"
            f" {measure_megabytes(output):.1f} MB of corpus,"
            f" {measure_megabytes(Path(environment['DORMANT_CACHE_DIR'])):.0f} MB of cache"
        )
        return Measurement(first_run, rerun, description)


def measure_megabytes(directory: Path) -> float:
    """Return the total size of everything in `directory`, in decimal megabytes."""
    return sum(path.stat().st_size for path in directory.rglob("*")) / 1e6


def select_median(measurements: list[Measurement]) -> Measurement:
    """Return the measurement whose first run has the median elapsed time."""
    by_duration = sorted(measurements, key=lambda measurement: measurement.first_run.seconds)
    return by_duration[len(by_duration) // 2]


def main() -> None:
    """Print each configuration's cost, relative to that of two workers on two cores."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", metavar="REPO", help="Ansible repositories.")
    parser.add_argument(
        "--peer",
        nargs=2,
        metavar=("PYTHON", "REPO"),
        help="A Python that has repository-miner, and the repository for it to mine.",
    )
    parser.add_argument("--runs", type=int, default=3, help="Report the median of this many runs.")
    arguments = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[:2]
    # A single worker runs git concurrently with Python, so it can use more than one core.
    configurations = {
        REFERENCE_CONFIGURATION: (2, cores),
        "1 worker, 2 cores": (1, cores),
        "1 worker, 1 core": (1, cores[:1]),
    }
    measurements: dict[str, list[Measurement]] = {name: [] for name in configurations}
    for _ in range(arguments.runs):
        for name, (worker_count, allowed_cores) in configurations.items():
            measurements[name].append(measure_build(arguments.repos, worker_count, allowed_cores))
    medians = {name: select_median(runs) for name, runs in measurements.items()}
    reference_cost, rerun_cost, description = medians[REFERENCE_CONFIGURATION]
    print(f"{len(arguments.repos)} repositories: {description}\nA rerun: {format_cost(rerun_cost)}")
    for name, (cost, _, _) in medians.items():
        time_ratio = cost.seconds / reference_cost.seconds
        print(f"{name}: {format_cost(cost)}; {time_ratio:.2f}x", flush=True)
    if arguments.peer:
        os.sched_setaffinity(0, cores)
        peer_python, peer_repo = arguments.peer
        peer_cost = measure_peer_cost(peer_python, REPOSITORY_MINER_SCRIPT, peer_repo)
        print(
            f"repository-miner on one repository: {format_cost(peer_cost)};"
            f" {peer_cost.seconds / reference_cost.seconds:.1f}x,"
            f" {peer_cost.cpu_seconds / reference_cost.cpu_seconds:.1f}x in CPU time"
        )


if __name__ == "__main__":
    main()
