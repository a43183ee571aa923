"""Time one command on several repositories, relative to scanning each of them separately."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.speed.timing import DORMANT_COMMAND, time_command, use_cold_cache

OUTPUT_NAMES_BY_COMMAND = {"scan": "out.txt", "plan": "out.txt", "report": "out.html"}


def time_separate_scans(repos: list[str], env: dict[str, str]) -> float:
    """Return the total seconds of one `scan` process for each of `repos`."""
    return sum(time_command(*DORMANT_COMMAND, "scan", repo, env=env).seconds for repo in repos)


def main() -> None:
    """Print the rows of a table whose columns are the times with a cold and a warm cache."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", help="the paths of the repositories")
    repos = parser.parse_args().repos
    with use_cold_cache() as env:
        cold_seconds = time_separate_scans(repos, env)
        warm_seconds = time_separate_scans(repos, env)
    print(f"| `scan` of each | {cold_seconds:.1f} s | {warm_seconds:.1f} s |")
    for command, output_name in OUTPUT_NAMES_BY_COMMAND.items():
        with use_cold_cache() as env, tempfile.TemporaryDirectory() as directory:
            arguments = *DORMANT_COMMAND, command, *repos, "-o", Path(directory, output_name)
            cold_ratio = time_command(*arguments, env=env).seconds / cold_seconds
            warm_ratio = time_command(*arguments, env=env).seconds / warm_seconds
        print(f"| `{command}` of all | {cold_ratio:.2f}x | {warm_ratio:.2f}x |")


if __name__ == "__main__":
    main()
