"""Compare Dormant's commit metrics, labels and origins with those of the ApacheJIT data set.

    python -m benchmarks.accuracy.apachejit TABLE.csv LINKS.csv CLONE...

Only the commits that both have are compared. LINKS.csv has ApacheJIT's links from fixes to origins
for the first clone.
"""

import argparse
import logging
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl
from sklearn.metrics import cohen_kappa_score

import dormant
from dormant.common.dates import SECONDS_PER_DAY, Timestamp

# Dormant's names for ApacheJIT's columns, where they differ.
COLUMN_NAMES = {"ent": "entropy", "aexp": "exp", "arexp": "rexp", "asexp": "sexp"}
FIRST_METRIC_COLUMN = 5  # The earlier columns identify and label the commit.
SZZ_OPTIONS = {
    "Default": {},
    "`basic`": {"variant": "basic"},
    "`basic`, on all files": {"variant": "basic", "include": "*"},
}


class FileChange(NamedTuple):
    """An earlier commit to a file."""

    author: str
    date: Timestamp


def compare_metrics(table: Path, clones: list[Path]) -> None:
    """Print the agreement of the labels, and of each metric under two definitions."""
    published_rows = dormant.read_table(table).rename(COLUMN_NAMES)
    dormant_rows = pl.concat(dormant.mine(clone, grain="commit", include="*") for clone in clones)
    matched_rows = dormant_rows.join(published_rows, on="commit")
    kappa = cohen_kappa_score(matched_rows["defective"], matched_rows["defective_right"])
    print(f"{matched_rows.height} commits. Kappa of the labels: {kappa:.2f}")
    print(matched_rows.group_by("defective", "defective_right").len().sort("^defective.*$").rows())

    alternative_rows = pl.DataFrame(
        row for clone in clones for row in iter_alternative_metrics(clone)
    )
    for rows in matched_rows, alternative_rows.join(published_rows, on="commit"):
        for name in dormant_rows.columns[FIRST_METRIC_COLUMN:]:
            if (published_name := f"{name}_right") in rows.columns:
                equal_fraction = (rows[name] - rows[published_name]).abs().lt(0.01).mean()
                correlation = rows.select(pl.corr(name, published_name, method="spearman")).item()
                print(f"| {name} | {equal_fraction:.0%} | {correlation:.2f} |")


def iter_alternative_metrics(clone: Path) -> Iterator[dict[str, str | float]]:
    """Yield each commit's metrics from `git log`, by definitions that match ApacheJIT's."""
    command = ["git", "-C", clone, "log", "--reverse", "--no-merges", "--no-renames", "--name-only"]
    log_output = subprocess.check_output(
        [*command, "--format=%x00%H %at %an"], text=True, errors="replace"
    )
    changes_by_path: dict[str, list[FileChange]] = defaultdict(list)
    commit_counts_by_author: Counter[str] = Counter()
    for entry in log_output.split("\0")[1:]:
        header, *paths = filter(None, entry.split("\n"))
        commit_id, date_text, author = header.split(" ", 2)
        date, file_count = int(date_text), len(paths) or 1
        file_histories = [changes_by_path[path] for path in paths]
        authors = {change.author for changes in file_histories for change in changes}
        ages = [
            (date - changes[-1].date) // SECONDS_PER_DAY for changes in file_histories if changes
        ]
        yield {
            "commit": commit_id,
            "nd": len({Path(path).parent.name for path in paths}),
            "ndev": len(authors) / file_count,
            "age": sum(ages) / file_count,
            "nuc": sum(map(len, file_histories)) / file_count,
            "exp": commit_counts_by_author[author],
        }
        commit_counts_by_author[author] += 1
        for changes in file_histories:
            changes.append(FileChange(author, date))


def compare_origins(links: Path, clone: Path) -> None:
    """Print the precision and recall of each of `SZZ_OPTIONS` against ApacheJIT's `links`."""
    published_origins = dict(
        pl.read_csv(links).group_by("fix_hash").agg("bug_hash").sort("fix_hash").iter_rows()
    )
    link_count = sum(map(len, published_origins.values()))
    print(f"\n{len(published_origins)} fixes, with {link_count:,} links")
    for title, options in SZZ_OPTIONS.items():
        results = dormant.szz(clone, published_origins, **options)
        origins_by_fix = {result.fix: set(result.origins) for result in results}
        origin_count = sum(map(len, origins_by_fix.values()))
        shared_count = sum(
            len(origins.intersection(published_origins[fix_id]))
            for fix_id, origins in origins_by_fix.items()
        )
        precision, recall = shared_count / origin_count, shared_count / link_count
        print(f"| {title} | {origin_count:,} | {precision:.0%} | {recall:.0%} |")


def main() -> None:
    """Run both comparisons."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="The file apachejit_test_small.csv.")
    parser.add_argument("links", type=Path, help="ApacheJIT's links for the first clone.")
    parser.add_argument("clones", nargs="+", type=Path)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    compare_metrics(arguments.table, arguments.clones)
    compare_origins(arguments.links, arguments.clones[0])


if __name__ == "__main__":
    main()
