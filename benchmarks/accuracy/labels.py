"""Compare Dormant's labels with those that the authors of the snoring and IaC papers published.

    python -m benchmarks.accuracy.labels snoring CLONE JIRA_EXPORT PUBLISHED_TABLE...
    python -m benchmarks.accuracy.labels iac REPOSITORIES.csv CLONES [OWNER/NAME...]
    python -m benchmarks.accuracy.labels iac-rows REPOSITORIES.csv CLONES PUBLISHED_TABLES

REPOSITORIES.csv is the IaC paper's list, and CLONES has a clone at each OWNER/NAME.
"""

import argparse
import logging
import subprocess
from pathlib import Path

import polars as pl
from sklearn.metrics import cohen_kappa_score

import dormant

IAC_PAPER_END_DATE = "2020-11-01"


def compare_snoring_labels(clone: str, bugs: str, tables: list[str]) -> None:
    """Print the agreement with the snoring paper's labels, for each of its releases."""
    dormant_rows = dormant.mine(clone, preset="snoring", bugs=bugs)
    published_rows = pl.concat(pl.read_csv(path, infer_schema=False) for path in tables).select(
        path="File", number="Release Number", size=pl.col("LOC").cast(int), label="Actual"
    )
    rows_by_number = published_rows.join(dormant_rows, on="path").partition_by(
        "number", as_dict=True
    )
    print("| Paper's release | Dormant's | Files | Defective: paper | Dormant | Kappa |")
    print("|---" * 6 + "|")
    for (release_number,), candidate_rows in sorted(rows_by_number.items()):
        # The paper's releases have only numbers. Each is matched to the release that shares the
        # most files with it and, among those, has the most similar file sizes.
        similarities = candidate_rows.group_by("release").agg(
            file_count=pl.len(), size_correlation=pl.corr("size", "lines_code")
        )
        release = similarities.sort("file_count", "size_correlation")["release"][-1]
        rows = candidate_rows.filter(release=release)
        published_labels, dormant_labels = rows["label"] == "T", rows["defective"]
        counts = f"{rows.height} | {published_labels.sum()} | {dormant_labels.sum()}"
        kappa = cohen_kappa_score(published_labels, dormant_labels)
        print(f"| {release_number} | {release} | {counts} | {kappa:.2f} |")


def compare_iac_totals(repositories: Path, clones: Path, names: list[str]) -> None:
    """Print the defective fraction of each repository beside the IaC paper's. `names` filters."""
    records = []
    for paper_row in pl.read_csv(repositories).iter_rows(named=True):
        name = paper_row["full_name"]
        clone = clones / name
        if not clone.exists() or (names and name not in names):
            continue
        command = ["rev-list", "-1", "--first-parent", f"--before={IAC_PAPER_END_DATE}", "HEAD"]
        rev = subprocess.check_output(["git", "-C", clone, *command], text=True).strip()
        try:
            labels = dormant.mine(clone, preset="iac", rev=rev, metrics="lines_code")["defective"]
        except dormant.DormantError as error:
            print("Skipped:", name, error)
            continue
        paper_row_count = paper_row["clean_count"] + paper_row["defective_count"]
        records.append(
            (name, len(labels), labels.sum(), paper_row_count, paper_row["defective_count"])
        )
    columns = ["name", "rows", "defective", "paper_rows", "paper_defective"]
    totals = pl.DataFrame(records, columns, orient="row")
    fractions = {
        "dormant": pl.col("defective") / pl.col("rows"),
        "paper": pl.col("paper_defective") / pl.col("paper_rows"),
    }
    pl.Config.set_tbl_rows(-1).set_fmt_str_lengths(60).set_float_precision(3)
    print(totals.with_columns(**fractions))
    print("All rows:", totals.sum().select(**fractions))
    print("Mean over repositories:", totals.select(**fractions).mean())


def compare_iac_rows(repositories: Path, clones: Path, tables: Path) -> None:
    """Print the agreement row by row, for the repositories that have a published table."""
    matched_tables, published_row_count = [], 0
    for name in pl.read_csv(repositories)["full_name"]:
        path = tables / f"{name.replace('/', '_')}_ansible_metrics.csv"
        if not path.exists():
            continue
        published_rows = dormant.read_table(path).select(
            "commit", "path", "lines_code", label="defective"
        )
        dormant_rows = dormant.mine(clones / name, preset="iac", prereleases=True, metrics="text")
        dormant_rows = dormant.as_of(dormant_rows, IAC_PAPER_END_DATE)
        published_row_count += published_rows.height
        matched_tables.append(published_rows.join(dormant_rows, on=["commit", "path"]))
    rows = pl.concat(matched_tables, how="vertical_relaxed")
    print(
        f"{len(matched_tables)} repositories. Dormant has {rows.height:,} of the"
        f" {published_row_count:,} published rows."
    )
    print("Same lines of code:", (rows["lines_code"] == rows["lines_code_right"]).mean())
    print(rows.group_by("label", "defective").len().sort("label", "defective"))
    print(f"Kappa {cohen_kappa_score(rows['label'], rows['defective']):.2f}")


def main() -> None:
    """Run the comparison that the command line selects."""
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers = parser.add_subparsers(required=True)

    snoring_parser = subparsers.add_parser("snoring")
    snoring_parser.set_defaults(run_comparison=compare_snoring_labels)
    snoring_parser.add_argument("clone")
    snoring_parser.add_argument("bugs")
    snoring_parser.add_argument("tables", nargs="+")

    totals_parser = subparsers.add_parser("iac")
    totals_parser.set_defaults(run_comparison=compare_iac_totals)
    totals_parser.add_argument("repositories", type=Path)
    totals_parser.add_argument("clones", type=Path)
    totals_parser.add_argument("names", nargs="*")

    rows_parser = subparsers.add_parser("iac-rows")
    rows_parser.set_defaults(run_comparison=compare_iac_rows)
    for name in "repositories", "clones", "tables":
        rows_parser.add_argument(name, type=Path)

    arguments = vars(parser.parse_args())
    logging.disable(logging.WARNING)
    arguments.pop("run_comparison")(**arguments)


if __name__ == "__main__":
    main()
