"""Time commands with an empty cache, relative to the time in which git prints the history.

`review` runs on the latest commit that changes a ranked file.
"""

import argparse
import tempfile
from collections.abc import Sequence

from benchmarks.speed.timing import (
    DORMANT_COMMAND,
    ResourceUsage,
    add_baseline_argument,
    find_code_commit,
    list_ranked_paths,
    time_command,
    use_cold_cache,
)

PATCH_STREAM_ARGUMENTS = ("log", "-p", "-U0", "-M", "HEAD", "--tags")


def build_arguments(command_name: str, repo: str, output_directory: str) -> list[object]:
    """Return the arguments that run the Dormant command `command_name` on `repo`."""
    if command_name == "review":
        commit_id = find_code_commit(repo, list_ranked_paths(repo))
        return ["review", f"{commit_id}^!", "--repo", repo]
    if command_name == "mine":
        return ["mine", repo, "-o", f"{output_directory}/table.parquet"]
    return [command_name, repo]


def time_cold_run(command: Sequence[str], arguments: Sequence[object]) -> ResourceUsage:
    """Run a version of Dormant with an empty cache."""
    with use_cold_cache() as env:
        return time_command(*command, *arguments, env=env)


def print_repository_rows(
    repo: str, command_names: Sequence[str], baseline_command: Sequence[str] | None
) -> None:
    """Print one table row for each of `command_names`."""
    git_seconds = time_command("git", "-C", repo, *PATCH_STREAM_ARGUMENTS).seconds
    for command_name in command_names:
        with tempfile.TemporaryDirectory() as output_directory:
            arguments = build_arguments(command_name, repo, output_directory)
            usage = time_cold_run(DORMANT_COMMAND, arguments)
            cells = [
                repo,
                command_name,
                f"{git_seconds:.1f} s",
                f"{usage.seconds:.1f} s",
                f"{usage.seconds / git_seconds:.2f}x",
                f"{usage.cpu_seconds / usage.seconds:.1f}",
                f"{usage.peak_megabytes:,.0f} MB",
            ]
            if baseline_command:
                baseline_usage = time_cold_run(baseline_command, arguments)
                cells += (
                    f"{baseline_usage.seconds / usage.seconds:.2f}x",
                    f"{baseline_usage.peak_megabytes:,.0f} MB",
                )
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    """Print one row for each repository and command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", help="the paths of the repositories")
    parser.add_argument("--commands", nargs="+", default=["plan", "scan", "review"])
    add_baseline_argument(parser)
    arguments = parser.parse_args()
    header = "| Repository | Command | git | Time | Ratio to git | Busy cores | Memory |"
    print(header, "Speedup | Baseline's memory |" if arguments.baseline else "")
    for repo in arguments.repos:
        print_repository_rows(repo, arguments.commands, arguments.baseline)


if __name__ == "__main__":
    main()
