"""Time `dormant mine` at the commit, function and line grains, relative to a cold `scan`.

With --peer, also compare the commit table of a Java repository with one computed by PyDriller.

    python -m benchmarks.speed.grains REPO... [--peer PYTHON]
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl

import dormant
from benchmarks.speed.timing import DORMANT_COMMAND, ResourceUsage, time_command, use_cold_cache

PEER_SCRIPT_PATH = Path(__file__).parents[1] / "replication" / "kamei_peer.py"
VALUE_TOLERANCE = 0.01  # Two values that differ by less count as equal.


def time_cold_run(*arguments: object) -> ResourceUsage:
    """Run a Dormant command with an empty cache."""
    with use_cold_cache() as environment:
        return time_command(*DORMANT_COMMAND, *arguments, env=environment)


def print_grain_times(repo: str, output_directory: Path) -> None:
    """Print one Markdown row per grain: rows, time, time relative to `scan`, and peak memory."""
    table_path = output_directory / "table.parquet"
    scan_seconds = time_cold_run("scan", repo).seconds
    for grain in "commit", "function", "line":
        cost = time_cold_run("mine", repo, "--grain", grain, "-o", table_path)
        row_count = pl.scan_parquet(table_path).select(pl.len()).collect().item()
        print(
            f"| {repo} | {grain} | {row_count:,} | {cost.seconds:.1f} s"
            f" | {cost.seconds / scan_seconds:.2f}x | {cost.peak_megabytes:,.0f} MB |",
            flush=True,
        )


def compare_with_peer(repo: str, python: str, output_directory: Path) -> None:
    """Print PyDriller's times with and without SZZ, and the agreement on each commit metric."""
    dormant_path, peer_path = output_directory / "dormant.csv", output_directory / "peer.csv"
    clone_path = output_directory / "clone"
    cost = time_cold_run("mine", repo, "--grain=commit", "--include=*.java", "-o", dormant_path)
    time_command("git", "clone", "-q", "--shared", "--no-checkout", repo, clone_path)
    for peer_flags in ["labels"], []:
        seconds = time_command(python, PEER_SCRIPT_PATH, clone_path, peer_path, *peer_flags).seconds
        print("PyDriller", *peer_flags, f"{seconds:.1f} s, {seconds / cost.seconds:.1f}x Dormant")
    peer_table = pl.read_csv(peer_path, infer_schema_length=None)
    joined_table = dormant.read_table(dormant_path).join(peer_table, on="commit", suffix="_peer")
    agreements = []
    for metric_id in peer_table.columns[1:]:
        differences = (joined_table[metric_id] - joined_table[f"{metric_id}_peer"]).abs()
        agreements.append(f"{metric_id} {differences.lt(VALUE_TOLERANCE).mean():.0%}")
    print(f"Equal values among {joined_table.height:,} commits:", *agreements)


def main() -> None:
    """Measure each repository on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+")
    parser.add_argument("--peer", metavar="PYTHON", help="A Python that has PyDriller.")
    arguments = parser.parse_args()
    for repo in arguments.repos:
        with tempfile.TemporaryDirectory() as directory:
            print_grain_times(repo, Path(directory))
            if arguments.peer:
                compare_with_peer(repo, arguments.peer, Path(directory))


if __name__ == "__main__":
    main()
