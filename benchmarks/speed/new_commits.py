"""Time `plan`, `scan`, `explain` and `review` after about ten new commits.

The same commands first run at the older commit, which populates the cache. Each timed run gets its
own copy of that cache.
"""

import argparse
import os
import shutil
import statistics
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed.timing import (
    DORMANT_COMMAND,
    add_baseline_argument,
    find_code_commit,
    list_ranked_paths,
    run_git,
    time_command,
    use_cold_cache,
)

NEW_COMMIT_COUNT = 10
RUN_COUNT = 3


def count_commits(clone: Path, start_id: str, end_id: str) -> int:
    """Return the number of commits in `start_id..end_id`, including those of merged branches."""
    return int(run_git(clone, "rev-list", "--count", f"{start_id}..{end_id}"))


def find_start_commit(clone: Path, end_id: str) -> str:
    """Return the latest first parent that lacks `NEW_COMMIT_COUNT` of the commits of `end_id`."""
    start_id = end_id
    while count_commits(clone, start_id, end_id) < NEW_COMMIT_COUNT:
        start_id = run_git(clone, "rev-parse", f"{start_id}~")
    return start_id


def build_arguments(clone: Path, path: str, commit_id: str) -> dict[str, list[object]]:
    """Return the arguments of each command, which explain `path` and review `commit_id`."""
    return {
        "plan": ["plan", clone],
        "scan": ["scan", clone],
        "explain": ["explain", path, "--repo", clone],
        "review": ["review", f"{commit_id}^!", "--repo", clone],
    }


def time_with_cache_copy(command: Sequence[object], cache_directory: str) -> float:
    """Return the seconds that `command` takes with a fresh copy of `cache_directory`."""
    with use_cold_cache() as env:
        shutil.copytree(cache_directory, env["DORMANT_CACHE_DIR"], dirs_exist_ok=True)
        os.sync()  # Otherwise the command would wait for the copy to be written to disk.
        return time_command(*command, env=env).seconds


def measure_repository(clone: Path, versions: Sequence[Sequence[str]]) -> list[str]:
    """Return the cells of one table row. This moves the HEAD of `clone`.

    `versions` has the command that runs Dormant, optionally followed by that of the baseline.
    """
    ranked_paths = list_ranked_paths(clone)
    end_id = find_code_commit(clone, ranked_paths)
    start_id = find_start_commit(clone, end_id)
    old_paths = set(run_git(clone, "ls-tree", "-r", "--name-only", start_id).splitlines())
    path = next(path for path in ranked_paths if path in old_paths)
    old_arguments = build_arguments(clone, path, find_code_commit(clone, ranked_paths, start_id))
    cells = [str(count_commits(clone, start_id, end_id))]
    with ExitStack() as stack:
        environments = [stack.enter_context(use_cold_cache()) for _ in versions]
        run_git(clone, "update-ref", "--no-deref", "HEAD", start_id)
        peak_megabytes = [
            max(
                time_command(*version, *arguments, env=env).peak_megabytes
                for arguments in old_arguments.values()
            )
            for version, env in zip(versions, environments, strict=True)
        ]
        run_git(clone, "update-ref", "--no-deref", "HEAD", end_id)
        for arguments in build_arguments(clone, path, end_id).values():
            # The versions alternate, so that a change in the machine's speed affects them equally.
            seconds_by_run = [
                [
                    time_with_cache_copy([*version, *arguments], env["DORMANT_CACHE_DIR"])
                    for version, env in zip(versions, environments, strict=True)
                ]
                for _ in range(RUN_COUNT)
            ]
            seconds_by_version = zip(*seconds_by_run, strict=True)
            cells.append(format_times(*map(statistics.median, seconds_by_version)))
    return [*cells, " against ".join(f"{megabytes:,.0f} MB" for megabytes in peak_megabytes)]


def format_times(seconds: float, baseline_seconds: float | None = None) -> str:
    """Return a table cell with the time, and with the speedup if there is a baseline."""
    if baseline_seconds is None:
        return f"{seconds:.2f} s"
    return f"{seconds:.2f} s against {baseline_seconds:.2f} s ({baseline_seconds / seconds:.1f}x)"


def main() -> None:
    """Print one row for each repository."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", help="the repositories, which are not modified")
    add_baseline_argument(parser)
    arguments = parser.parse_args()
    versions = [DORMANT_COMMAND, *filter(None, [arguments.baseline])]
    print(
        "| Repository | New commits | plan | scan | explain | review | Memory to fill the cache |"
    )
    for repo in arguments.repos:
        with tempfile.TemporaryDirectory() as directory:
            time_command("git", "clone", "-q", "--bare", "--shared", repo, directory)
            cells = measure_repository(Path(directory), versions)
        print(f"| {repo} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
