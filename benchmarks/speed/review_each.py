"""Time `review --each` on at least 1,000 commits, relative to a cold scan."""

import argparse

from benchmarks.speed.timing import DORMANT_COMMAND, run_git, time_command, use_cold_cache

MIN_COMMITS = 1000
SEARCH_STEP_COMMITS = 20


def find_base(repo: str) -> tuple[str, int]:
    """Return a recent main-line commit with `MIN_COMMITS` non-merges after it, and their count."""
    main_line = run_git(repo, "rev-list", "--first-parent", "HEAD").split()
    for base_id in main_line[::SEARCH_STEP_COMMITS]:
        commit_count = int(run_git(repo, "rev-list", "--count", "--no-merges", f"{base_id}..HEAD"))
        if commit_count >= MIN_COMMITS:
            return base_id, commit_count
    raise SystemExit(f"{repo} has fewer than {MIN_COMMITS:,} commits.")


def measure_repository(repo: str) -> list[str]:
    """Return the cells of the table row of `repo`."""
    base_id, commit_count = find_base(repo)
    review_command = [*DORMANT_COMMAND, "review", f"{base_id}..HEAD", "--each", "--repo", repo]
    with use_cold_cache() as env:
        scan_seconds = time_command(*DORMANT_COMMAND, "scan", repo, env=env).seconds
        warm_seconds = time_command(*review_command, env=env).seconds
    with use_cold_cache() as env:
        cold_seconds = time_command(*review_command, env=env).seconds
    review_cells = (
        f"{seconds:.1f} s ({seconds / scan_seconds:.2f}x)"
        for seconds in (cold_seconds, warm_seconds)
    )
    return [repo, f"{commit_count:,}", f"{scan_seconds:.1f} s", *review_cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", help="the repositories, one for each table row")
    repos = parser.parse_args().repos
    print("| Repository | Commits | Cold scan | `--each`, cold | After a scan |")
    for repo in repos:
        print("|", " | ".join(measure_repository(repo)), "|", flush=True)


if __name__ == "__main__":
    main()
