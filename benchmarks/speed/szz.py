"""Time SZZ with a cold cache: on all linked fixes against PyDriller, or on one against git blame.

    python -m benchmarks.speed.szz all CLONE BUGS PYDRILLER_PYTHON [--sample N]
    python -m benchmarks.speed.szz one CLONE COMMIT...

PyDriller writes to the clone's git configuration, so use a disposable clone.
"""

import argparse
import random
import subprocess

from benchmarks.speed.timing import DORMANT_COMMAND, ResourceUsage, time_command, use_cold_cache
from dormant.api.fixes import fixes

TIME_MEASURES = ("seconds", "cpu_seconds")  # Fields of `ResourceUsage`.
PYDRILLER_SCRIPT = """
import sys
from pydriller import Git
git = Git(sys.argv[1])
for commit_id in sys.argv[2:]:
    git.get_commits_last_modified_lines(git.get_commit(commit_id))
"""


def time_dormant(clone: str, commits: list[str]) -> ResourceUsage:
    """Return the resource usage of one `dormant szz` process for all of `commits`."""
    with use_cold_cache() as environment:
        command = [*DORMANT_COMMAND, "szz", clone, *commits, "--format", "json"]
        return time_command(*command, env=environment)


def compare_with_pydriller(clone: str, bugs: str, python: str, sample: int | None) -> None:
    """Print both tools' times for all fixes. PyDriller's are extrapolated from `sample` fixes."""
    fix_ids = [fix.commit for fix in fixes(clone, bugs=[bugs])]
    sample_ids = random.Random(0).sample(fix_ids, sample) if sample else fix_ids
    dormant_usage = time_dormant(clone, fix_ids)
    pydriller_usage = time_command(python, "-c", PYDRILLER_SCRIPT, clone, *sample_ids)
    print(f"{len(fix_ids)} fixes; PyDriller's times are extrapolated from {len(sample_ids)}")
    for measure in TIME_MEASURES:
        dormant_time = getattr(dormant_usage, measure)
        pydriller_time = getattr(pydriller_usage, measure) * len(fix_ids) / len(sample_ids)
        print(
            f"{measure}: Dormant {dormant_time:.1f}, PyDriller {pydriller_time:.1f},"
            f" {pydriller_time / dormant_time:.1f}x"
        )
    print(
        f"megabytes: Dormant {dormant_usage.peak_megabytes:.0f},"
        f" PyDriller {pydriller_usage.peak_megabytes:.0f}"
    )


def compare_with_git_blame(clone: str, commits: list[str]) -> None:
    """Print the time for each of `commits`, beside that of `git blame` on its modified files."""
    git_command = ["git", "-C", clone]
    for commit in commits:
        diff_arguments = ["diff", "--name-only", "-z", "--diff-filter=M", f"{commit}^", commit]
        paths = subprocess.check_output([*git_command, *diff_arguments], text=True).split("\0")[:-1]
        blame_usages = [
            time_command(*git_command, "blame", "-w", f"{commit}^", "--", path) for path in paths
        ]
        dormant_usage = time_dormant(clone, [commit])
        for measure in TIME_MEASURES:
            dormant_time = getattr(dormant_usage, measure)
            blame_time = sum(getattr(usage, measure) for usage in blame_usages)
            time_budget = 3 * blame_time + 1
            print(
                f"{commit[:10]} {measure}: Dormant {dormant_time:.2f},"
                f" {len(paths)} blames {blame_time:.2f},"
                f" {dormant_time / time_budget:.2f} of 3 x blame + 1 s"
            )


def main() -> None:
    """Run the comparison that the command line selects."""
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers = parser.add_subparsers(required=True)

    pydriller_parser = subparsers.add_parser("all")
    pydriller_parser.set_defaults(run_comparison=compare_with_pydriller)
    for name in ("clone", "bugs", "python"):
        pydriller_parser.add_argument(name)
    pydriller_parser.add_argument("--sample", type=int, help="Run PyDriller on this many fixes.")

    blame_parser = subparsers.add_parser("one")
    blame_parser.set_defaults(run_comparison=compare_with_git_blame)
    blame_parser.add_argument("clone")
    blame_parser.add_argument("commits", nargs="+")

    arguments = vars(parser.parse_args())
    arguments.pop("run_comparison")(**arguments)


if __name__ == "__main__":
    main()
