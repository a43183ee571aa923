"""Draw a seeded sample of the branches that `affected` reports, to be judged by reading the code.

The output is the first three columns of backports_verdicts.csv. The population of a repository is
every fix of the last `LOOKBACK_DAYS` days, paired with every maintained branch that is reported to
lack it. Each repository contributes equally, and each fix at most once.
"""

import argparse
import csv
import logging
import random
import sys
from pathlib import Path

import dormant

LOOKBACK_DAYS = 730
SAMPLE_SIZE = 40


def shuffle_missing_fixes(clone: Path, seed: int) -> list[tuple[str, str, str]]:
    """Return (repository, fix, a random affected branch) for each missing fix, in random order."""
    rng = random.Random(seed)
    repository_name = "/".join(clone.parts[-2:])
    rows = []
    for bug in dormant.affected(repo=clone, days=LOOKBACK_DAYS).bugs:
        if branches := [branch for branch in bug.branches if branch.status == "affected"]:
            branch = rng.choice(branches)
            branch_label = f"{branch.name}@{branch.commit[:12]}"
            rows.append((repository_name, bug.fix.commit[:12], branch_label))
    rng.shuffle(rows)
    print(f"{repository_name}: {len(rows)} fixes", file=sys.stderr)
    return rows


def main() -> None:
    """Print the sample as CSV, taking one row from each repository in turn."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", type=Path, help="paths of clones, ending in OWNER/NAME")
    parser.add_argument("--seed", type=int, default=0, help="seed of the random sample")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    populations = [shuffle_missing_fixes(clone, arguments.seed) for clone in arguments.repos]
    ranked_rows = sorted((rank, row) for rows in populations for rank, row in enumerate(rows))
    csv.writer(sys.stdout).writerows(sorted(row for _, row in ranked_rows[:SAMPLE_SIZE]))


if __name__ == "__main__":
    main()
