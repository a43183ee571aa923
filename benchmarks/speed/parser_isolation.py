"""Measure the overhead of parsing in a child process, on `plan` with an empty cache."""

import argparse
import sys
from statistics import median

from benchmarks.speed.timing import ResourceUsage, time_command, use_cold_cache

# Both programs import the same modules, so that they differ only in where they parse.
ISOLATED_PROGRAM = "import dormant.languages.syntax, dormant.__main__; dormant.__main__.main()"
IN_PROCESS_PROGRAM = (
    "import dormant.languages.syntax as syntax, dormant.__main__;"
    " syntax.call_isolated = lambda function: function(); dormant.__main__.main()"
)


def time_cold_plan(program: str, repository: str) -> ResourceUsage:
    """Return the resources that the Python source `program` uses to plan with an empty cache."""
    with use_cold_cache() as environment:
        return time_command(sys.executable, "-c", program, "plan", repository, env=environment)


def format_row(repository: str, pair_count: int) -> str:
    """Return the median time and ratios of alternating runs, as a row of a Markdown table."""
    pairs = [
        [time_cold_plan(program, repository) for program in (ISOLATED_PROGRAM, IN_PROCESS_PROGRAM)]
        for _ in range(pair_count)
    ]
    seconds = median(isolated.seconds for isolated, _ in pairs)
    wall_ratio = median(isolated.seconds / baseline.seconds for isolated, baseline in pairs)
    cpu_ratio = median(isolated.cpu_seconds / baseline.cpu_seconds for isolated, baseline in pairs)
    return f"| {repository} | {seconds:.2f} s | {wall_ratio:.3f}x | {cpu_ratio:.3f}x |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+")
    parser.add_argument("--pairs", type=int, default=9, help="the number of runs of each program")
    arguments = parser.parse_args()
    print("| Repository | Cold plan | Over in-process parsing | In CPU time |")
    for repository in arguments.repositories:
        print(format_row(repository, arguments.pairs), flush=True)
