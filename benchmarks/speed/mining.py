"""Compare the run time of `dormant mine` with that of repository-miner and PyDriller.

Each tool runs as a separate process, and Dormant starts with an empty cache.

    python -m benchmarks.speed.mining PEER_PYTHON --iac REPO... --source REPO...
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.timing import DORMANT_COMMAND, ResourceUsage, time_command, use_cold_cache

# Each script takes a directory that has a clone of the repository in its subdirectory "clone".
REPOSITORY_MINER_SCRIPT = """
import sys
from repominer.metrics.ansible import AnsibleMetricsExtractor
from repominer.mining.ansible import AnsibleMiner

directory = sys.argv[1]
# The clone already exists, so nothing is downloaded.
miner = AnsibleMiner("github.com/x/clone", clone_repo_to=directory)
miner.get_fixing_commits(num_workers=1)
miner.get_fixed_files()
extractor = AnsibleMetricsExtractor(miner.path_to_repo, clone_repo_to=directory, at="release")
extractor.extract(list(miner.label()), product=True, process=True, delta=True)
extractor.to_csv(f"{directory}/peer.csv")
"""
PYDRILLER_TRAVERSAL_SCRIPT = """
import sys
from git import GitCommandError
from pydriller import Repository

for commit in Repository(f"{sys.argv[1]}/clone").traverse_commits():
    try:
        sum(file.added_lines + file.deleted_lines for file in commit.modified_files)
    except GitCommandError:  # A partial clone lacks one of the commit's blobs.
        pass
"""


class Comparison(NamedTuple):
    """A peer tool with the script that runs it, and the corresponding flags of `dormant mine`."""

    peer_name: str
    peer_script: str
    dormant_flags: tuple[str, ...]


COMPARISONS_BY_OPTION = {
    "iac": Comparison("repository-miner", REPOSITORY_MINER_SCRIPT, ("--preset", "iac")),
    "ansible": Comparison("PyDriller", PYDRILLER_TRAVERSAL_SCRIPT, ("--preset", "iac")),
    "source": Comparison("PyDriller", PYDRILLER_TRAVERSAL_SCRIPT, ()),
}


def measure_peer_cost(python: str, script: str, repo: str) -> ResourceUsage:
    """Run a peer's `script` on a temporary clone, since both peers write to the repository."""
    with tempfile.TemporaryDirectory() as directory:
        checkout_flags = [] if script is REPOSITORY_MINER_SCRIPT else ["--no-checkout"]
        clone_command = ["git", "clone", "-qs", *checkout_flags, repo, f"{directory}/clone"]
        subprocess.run(clone_command, check=True)
        return time_command(python, "-c", script, directory)


def measure_dormant_cost(repo: str, flags: tuple[str, ...]) -> ResourceUsage:
    """Run `dormant mine` once with `flags` and an empty cache."""
    with use_cold_cache() as environment, tempfile.TemporaryDirectory() as directory:
        output_path = f"{directory}/table.csv"
        return time_command(
            *DORMANT_COMMAND, "mine", repo, *flags, "-o", output_path, env=environment
        )


def get_wall_seconds(cost: ResourceUsage) -> float:
    """Return the elapsed time of `cost`, as a key for sorting runs."""
    return cost.seconds


def format_cost(cost: ResourceUsage) -> str:
    """Return the elapsed time, the CPU time and the peak memory as one phrase."""
    return f"{cost.seconds:.2f} s, {cost.cpu_seconds:.2f} CPU s, {cost.peak_megabytes:.0f} MB"


def parse_arguments() -> argparse.Namespace:
    """Return the command line, with one list of repositories for each comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="A Python that has repository-miner and PyDriller.")
    for option, comparison in COMPARISONS_BY_OPTION.items():
        command = " ".join(("mine", *comparison.dormant_flags))
        help_text = f"Compare `{command}` with {comparison.peer_name} on these repositories."
        parser.add_argument(f"--{option}", nargs="+", default=[], metavar="REPO", help=help_text)
    parser.add_argument(
        "--runs", type=int, default=3, help="The number of runs of Dormant. The median is reported."
    )
    parser.add_argument(
        "--keep", type=Path, help="A JSON file that stores the peers' times for later runs."
    )
    return parser.parse_args()


def main() -> None:
    """Print one line for each comparison and repository."""
    arguments = parse_arguments()
    has_stored_costs = arguments.keep and arguments.keep.exists()
    peer_costs = json.loads(arguments.keep.read_text()) if has_stored_costs else {}
    for option, (peer_name, peer_script, dormant_flags) in COMPARISONS_BY_OPTION.items():
        for repo in getattr(arguments, option):
            key = f"{peer_name} on {repo}"
            note = " (the peer's time is from an earlier run)" if key in peer_costs else ""
            if key not in peer_costs:
                peer_costs[key] = asdict(measure_peer_cost(arguments.python, peer_script, repo))
                if arguments.keep:
                    arguments.keep.write_text(json.dumps(peer_costs, indent=2))
            if not arguments.runs:
                continue
            peer_cost = ResourceUsage(**peer_costs[key])
            costs = [measure_dormant_cost(repo, dormant_flags) for _ in range(arguments.runs)]
            median_cost = sorted(costs, key=get_wall_seconds)[arguments.runs // 2]
            print(
                f"{key}: {format_cost(peer_cost)}; Dormant: {format_cost(median_cost)};"
                f" {peer_cost.seconds / median_cost.seconds:.1f}x as fast,"
                f" {peer_cost.cpu_seconds / median_cost.cpu_seconds:.1f}x in CPU time{note}",
                flush=True,
            )


if __name__ == "__main__":
    main()
