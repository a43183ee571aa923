"""Compute Kamei et al.'s metrics for the Java files of a repository, as a PyDriller script would.

It needs only PyDriller. With the argument `labels`, it also runs PyDriller's SZZ on each fix.

    python benchmarks/replication/kamei_peer.py REPO OUTPUT.csv [labels]
"""

import csv
import re
import sys
from collections import defaultdict
from math import log2
from pathlib import Path
from posixpath import dirname
from typing import NamedTuple

from pydriller import Commit, Git, ModifiedFile, Repository

COLUMNS = (
    *("commit", "ns", "nd", "nf", "entropy", "la", "ld", "lt", "fix"),
    *("ndev", "age", "nuc", "exp", "rexp", "sexp"),
)
FIX_KEYWORD_PATTERN = r"(?i)\b(bug|fix|defect|patch)"
SECONDS_PER_DAY = 86_400
SECONDS_PER_YEAR = 31_557_600


class PastCommit(NamedTuple):
    """A commit that has already been measured."""

    commit_id: str
    timestamp: float
    subsystems: frozenset[str]


class KameiCalculator:
    """Measures commits in order, and accumulates the history of each path and author."""

    def __init__(self) -> None:
        self._last_commit_by_path: dict[str, PastCommit] = {}
        self._authors_by_path: dict[str, set[str]] = defaultdict(set)
        self._line_counts_by_path: dict[str, int] = defaultdict(int)
        self._commits_by_author: dict[str, list[PastCommit]] = defaultdict(list)

    def measure_commit(self, commit: Commit, files: list[ModifiedFile]) -> dict[str, object]:
        """Return the row of `commit`, which changed `files`, and add it to the history."""
        author, timestamp = commit.author.email, commit.committer_date.timestamp()
        old_paths = [file.old_path for file in files]
        paths = [file.new_path or file.old_path for file in files]
        # PyDriller parses the diff on every access to these counts, so each is read once.
        added_counts = [file.added_lines for file in files]
        deleted_counts = [file.deleted_lines for file in files]
        changed_counts = list(
            filter(None, map(sum, zip(added_counts, deleted_counts, strict=True)))
        )
        changed_total = sum(changed_counts)
        subsystems = frozenset(path.partition("/")[0] for path in paths)
        previous_commits = [
            self._last_commit_by_path[path]
            for path in old_paths
            if path in self._last_commit_by_path
        ]
        file_ages = [timestamp - previous.timestamp for previous in previous_commits]
        author_commits = self._commits_by_author[author]
        row = {
            "commit": commit.hash,
            "ns": len(subsystems),
            "nd": len(set(map(dirname, paths))),
            "nf": len(files),
            "entropy": sum(
                count / changed_total * log2(changed_total / count) for count in changed_counts
            ),
            "la": sum(added_counts),
            "ld": sum(deleted_counts),
            "lt": sum(self._line_counts_by_path[path] for path in old_paths),
            "fix": int(bool(re.search(FIX_KEYWORD_PATTERN, commit.msg))),
            "ndev": len(set().union(*(self._authors_by_path[path] for path in old_paths))),
            "age": sum(file_ages) / (len(file_ages) or 1) / SECONDS_PER_DAY,
            "nuc": len({previous.commit_id for previous in previous_commits}),
            "exp": len(author_commits),
            "rexp": sum(
                1 / (1 + max(timestamp - previous.timestamp, 0) // SECONDS_PER_YEAR)
                for previous in author_commits
            ),
            "sexp": sum(
                not subsystems.isdisjoint(previous.subsystems) for previous in author_commits
            ),
        }

        past_commit = PastCommit(commit.hash, timestamp, subsystems)
        author_commits.append(past_commit)
        for old_path, path, added_count, deleted_count in zip(
            old_paths, paths, added_counts, deleted_counts, strict=True
        ):
            self._last_commit_by_path[path] = past_commit
            self._authors_by_path[path] = self._authors_by_path[old_path] | {author}
            old_line_count = self._line_counts_by_path[old_path]
            self._line_counts_by_path[path] = old_line_count + added_count - deleted_count
        return row


def main() -> None:
    """Write one CSV row for each non-merge that changes a Java file."""
    repo, output_path, *flags = sys.argv[1:]
    git, calculator, blamed_commit_ids = Git(repo), KameiCalculator(), set()
    with Path(output_path).open("w", newline="") as output_file:
        writer = csv.DictWriter(output_file, COLUMNS)
        writer.writeheader()
        for commit in Repository(repo, only_no_merge=True).traverse_commits():
            files = [file for file in commit.modified_files if file.filename.endswith(".java")]
            if not files:
                continue
            row = calculator.measure_commit(commit, files)
            writer.writerow(row)
            if "labels" in flags and row["fix"]:
                for file in files:
                    origins_by_path = git.get_commits_last_modified_lines(commit, file)
                    blamed_commit_ids.update(*origins_by_path.values())
    print(f"SZZ blamed {len(blamed_commit_ids)} commits.")


if __name__ == "__main__":
    main()
