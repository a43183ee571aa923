"""Run both papers' studies, and print the figures that docs/results/replication.md reports.

    python -m benchmarks.replication.studies OUTPUT --tables DIRECTORY
    python -m benchmarks.replication.studies OUTPUT --java NAME REPO JIRA_FILE --java ...
    python -m benchmarks.replication.studies OUTPUT --ansible LIST CLONES --published CSV

Mined tables and finished tasks are stored in OUTPUT, and are reused by later runs. Every run ends
by printing all studies in OUTPUT.
"""

import argparse
import json
from pathlib import Path
from typing import Unpack

import polars as pl

from dormant import DormantError, mine_dataset, study_iac, study_snoring
from dormant.common.files import StrPath
from dormant.config.options import RepositoryOptions
from dormant.evaluation.statistics import CLIFF_BOUNDS
from dormant.research.studies.iac_tables import TESTED_MEASURES
from dormant.research.studies.snoring_tables import SIGNIFICANCE_LEVEL
from dormant.research.studies.study import Tables

LARGE_CLIFFS_DELTA = CLIFF_BOUNDS[-1]
STRONG_CORRELATION = 0.75  # The threshold that the snoring paper uses.
# The tables that are printed in full, by study.
PRINTED_TABLES = {
    "snoring": (
        "summary",
        "rq1-loss",
        "rq2-bias",
        "rq2-selection",
        "rq3-gain",
        "ranks",
        "projects",
    ),
    "iac": ("summary", "hindsight", "rq1-best", "rq1-ranks", "rq1-baselines", "rq3-combinations"),
}


def mine_table(
    directory: Path, name: str, repo: StrPath, **options: Unpack[RepositoryOptions]
) -> Path:
    """Mine `repo` into `directory` unless an earlier run did, and return the table's path."""
    path = directory / f"{name.replace('/', '+')}.parquet"
    if not path.exists():
        mine_dataset(repo, **options).save(path)
    return path


def study_java_projects(arguments: argparse.Namespace) -> None:
    """Run the snoring study on the repositories of --java, labelled by their Jira exports."""
    table_paths = {
        name: mine_table(arguments.output, name, repo, preset="snoring", bugs=[jira_export])
        for name, repo, jira_export in arguments.java
    }
    study_snoring(
        table_paths,
        arguments.output / f"snoring-mined-{arguments.max_snoring:g}",
        max_snoring=arguments.max_snoring,
        auto_trials=arguments.auto_trials,
        jobs=arguments.jobs,
    )


def study_ansible_projects(arguments: argparse.Namespace) -> None:
    """Run the IaC study on the repositories of --ansible. RQ3 uses a smaller forest."""
    output, (list_path, clones_directory) = arguments.output, arguments.ansible
    table_paths = {}
    for name in pl.read_csv(list_path)["full_name"]:
        try:
            table_paths[name] = mine_table(output, name, clones_directory / name, preset="iac")
        except DormantError as error:
            print("Not mined:", name, error)
    study_iac(table_paths, output / "iac", questions=[1, 2], jobs=arguments.jobs)
    study_iac(table_paths, output / "iac-rq3", questions=[3], trees=10, jobs=arguments.jobs)


def print_study(directory: Path, published_scores_path: Path | None) -> None:
    """Print the findings and the main tables of the study in `directory`."""
    manifest = json.loads((directory / "study.json").read_text())
    tables = {
        path.stem: pl.read_csv(path, infer_schema_length=None) for path in directory.glob("*.csv")
    }
    print(f"\n# {directory.name}")
    print(*manifest["findings"], *manifest["notes"], *manifest["skipped"], sep="\n")
    for name in PRINTED_TABLES[manifest["study"]]:
        if name in tables:
            print(name, tables[name])
    if manifest["study"] == "snoring":
        print_snoring_details(tables)
    else:
        print_iac_details(tables, published_scores_path)


def print_snoring_details(tables: Tables) -> None:
    """Print the counts of significant and large effects, the mean AUC-PRs and RQ3's test."""
    delta, correlation = pl.col("cliffs_delta"), pl.col("spearman")
    for question in ("rq1", "rq2"):
        if (tests := tables.get(f"{question}-tests")) is not None:
            learner_counts = tests.group_by("measure", maintain_order=True).agg(
                significant=((pl.col("p_holm") < SIGNIFICANCE_LEVEL) & (delta > 0)).sum(),
                large=(delta >= LARGE_CLIFFS_DELTA).sum(),
                median_delta=delta.median(),
            )
            print(question, learner_counts)
    if "rq2-ranking" in tables:
        correlation_summary = tables["rq2-ranking"].select(
            defined=correlation.count(),
            strong=(correlation > STRONG_CORRELATION).sum(),
            median=correlation.median(),
        )
        print(correlation_summary)
    snoring_scores = tables["scores"].filter(labels="snoring", dropped=0)
    print(snoring_scores.group_by("ranking").agg(pl.mean("auc_pr")).sort("auc_pr"))
    print(tables["rq3-permutation"].filter(pl.col("term") != "residuals"))


def print_iac_details(tables: Tables, published_scores_path: Path | None) -> None:
    """Print the statistics and significant pairs, then RQ3's metrics or the published scores."""
    folds = tables["scores"].group_by("project", "fold").first()
    defective_fraction = (pl.col("test_defective") / pl.col("test_rows")).mean()
    project_fractions = folds.group_by("project").agg(fraction=defective_fraction)["fraction"]
    print("AUC-PR of a random ranking (the defective fraction):", project_fractions.mean())
    is_tested_measure = pl.col("measure").is_in(TESTED_MEASURES)
    for question in ("rq1", "rq2", "rq3"):
        if (statistics := tables.get(f"{question}-statistics")) is not None:
            print(question, statistics.filter(is_tested_measure).drop("std", "min", "max"))
        if (pairs := tables.get(f"{question}-pairs")) is not None:
            print(question, "significant", pairs.filter("significant").drop("p", "significant"))
    if "rq3-metrics" in tables:
        print(tables["rq3-metrics"].group_by("labels", maintain_order=True).head(10))
        selections = tables["rq3-selected"].group_by("labels")
        print(selections.agg(projects=pl.count("count"), median=pl.median("count")))
    elif published_scores_path:
        is_studied = pl.col("name").is_in(tables["projects"]["project"].to_list())
        published_scores = pl.read_csv(published_scores_path).filter(is_studied)
        measures = pl.col("pr_auc", "mcc")
        summary = published_scores.group_by("approach").agg(
            pl.len(), measures.mean(), measures.median().name.suffix("_median")
        )
        print("Published scores for the same projects:", summary)


def parse_arguments() -> argparse.Namespace:
    """Return the command line. Each of --tables, --java and --ansible selects one study."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="The directory for mined tables and studies.")
    parser.add_argument("--tables", type=Path, help="The directory of the snoring paper's tables.")
    parser.add_argument(
        "--java", nargs=3, action="append", default=[], metavar=("NAME", "REPO", "JIRA_FILE")
    )
    parser.add_argument("--max-snoring", type=float, default=0.01, help="Applies to --java.")
    parser.add_argument("--auto-trials", type=int, default=4)
    parser.add_argument(
        "--ansible",
        nargs=2,
        type=Path,
        metavar=("LIST", "CLONES"),
        help="The IaC paper's list of repositories, and the directory of their clones.",
    )
    parser.add_argument("--published", type=Path, help="The IaC paper's scores for each project.")
    parser.add_argument("--jobs", type=int)
    return parser.parse_args()


def main() -> None:
    """Run the requested studies, and print every study in the output directory."""
    arguments = parse_arguments()
    if arguments.tables:
        study_snoring(
            arguments.tables,
            arguments.output / "snoring-tables",
            auto_trials=arguments.auto_trials,
            jobs=arguments.jobs,
        )
    if arguments.java:
        study_java_projects(arguments)
    if arguments.ansible:
        study_ansible_projects(arguments)

    pl.Config.set_tbl_rows(-1).set_tbl_cols(-1).set_tbl_width_chars(200).set_float_precision(3)
    pl.Config.set_tbl_formatting("NOTHING").set_tbl_hide_column_data_types().set_fmt_str_lengths(60)
    for manifest_path in sorted(arguments.output.glob("*/study.json")):
        print_study(manifest_path.parent, arguments.published)


if __name__ == "__main__":
    main()
