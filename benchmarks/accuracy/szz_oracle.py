"""Score SZZ against the origins that developers cited, ignoring the messages of the fixes.

    python -m benchmarks.accuracy.szz_oracle ORACLE.csv [--part tuning|aside] [--variants NAME...]

ORACLE.csv has the columns repo (OWNER/NAME), path (of a clone), fix and origins. The variant
"blame" is the baseline, `git blame -w`.
"""

import argparse
import csv
import hashlib
import logging
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from dormant.api.szz import szz

BLAME_BASELINE = "blame"


class OriginCounts(NamedTuple):
    """The numbers of origins for one fix."""

    correct_count: int
    predicted_count: int
    true_count: int


def get_partition(repository: str) -> str:
    """Return "aside" for a third of the repositories, which are held out, and otherwise "tuning".

    The hash excludes the owner, so that forks are in the same partition.
    """
    name = repository.partition("/")[2].lower()
    return "tuning" if int(hashlib.sha256(name.encode()).hexdigest(), 16) % 3 else "aside"


def run_git(clone: str, *arguments: str) -> str:
    """Return the standard output of git, which is empty if the command fails."""
    process = subprocess.run(["git", "-C", clone, *arguments], capture_output=True)
    return process.stdout.decode("latin-1")


def find_newest_blamed_commit(clone: str, fix_id: str) -> list[str]:
    """Return the newest commit that `git blame -w` reports for the removed lines, if any."""
    dates_by_id = {}
    parent = f"{fix_id}^"
    for file_diff in run_git(clone, "diff", "-U0", "-M", parent, fix_id).split("\ndiff --git "):
        path_match = re.search(r"^--- a/(.*?)\t?$", file_diff, re.MULTILINE)
        hunks = re.findall(r"^@@ -(\d+)(?:,(\d+))? ", file_diff, re.MULTILINE)
        ranges = [f"-L{start},+{count or 1}" for start, count in hunks if count != "0"]
        if path_match and ranges:
            blame_output = run_git(
                clone, "blame", "-w", "--line-porcelain", *ranges, parent, "--", path_match[1]
            )
            commit_ids = re.findall(r"^([0-9a-f]{40}) \d", blame_output, re.MULTILINE)
            dates = re.findall(r"^committer-time (\d+)", blame_output, re.MULTILINE)
            dates_by_id.update(zip(commit_ids, map(int, dates), strict=True))
    return sorted(dates_by_id, key=dates_by_id.__getitem__)[-1:]


def predict_origins(variant: str, clone: str, fix_id: str) -> list[str]:
    """Return the ids of the origins according to a `variant` of SZZ, or to the baseline."""
    if variant == BLAME_BASELINE:
        return find_newest_blamed_commit(clone, fix_id)
    return szz(clone, fix_id, variant=variant, ignore_message=True, rev=fix_id)[0].origins


def print_scores(variant: str, partition: str, counts: list[OriginCounts]) -> None:
    """Print a table row with the precision, recall and F1 over all origins in `counts`."""
    correct_count, predicted_count, true_count = map(sum, zip(*counts, strict=True))
    precision, recall = correct_count / predicted_count, correct_count / true_count
    f1_score = 2 * correct_count / (predicted_count + true_count)
    scores = f"{precision:.3f} | {recall:.3f} | {f1_score:.3f}"
    print(f"| {variant} | {partition} | {len(counts)} | {scores} |", flush=True)


def main() -> None:
    """Print the scores of each variant, overall and for each partition."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oracle", type=Path)
    parser.add_argument("--part", choices=["tuning", "aside"], help="Score only this partition.")
    parser.add_argument("--variants", nargs="+", default=["default", BLAME_BASELINE])
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with arguments.oracle.open(newline="") as file:
        rows = [
            row
            for row in csv.DictReader(file)
            if arguments.part in (None, get_partition(row["repo"]))
        ]
    print("| Method | Rows | Fixes | Precision | Recall | F1 |\n|---|---|---|---|---|---|")
    for variant in arguments.variants:
        counts_by_partition: dict[str, list[OriginCounts]] = defaultdict(list)
        for row in rows:
            origins = predict_origins(variant, row["path"], row["fix"])
            true_origins = set(re.findall(r"\w+", row["origins"]))
            correct_count = len(true_origins.intersection(origins))
            fix_counts = OriginCounts(correct_count, len(origins), len(true_origins))
            for partition in {arguments.part or "all", get_partition(row["repo"])}:
                counts_by_partition[partition].append(fix_counts)
        for partition, counts in sorted(counts_by_partition.items()):
            print_scores(variant, partition, counts)


if __name__ == "__main__":
    main()
