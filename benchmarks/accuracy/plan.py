"""Measure the fraction of the next two years' fixes that falls in the first 5% and 20% of a plan.

The plan and each baseline are computed from the history up to a release, as with `plan --rev`.
The fixes come from the complete history.
"""

import argparse
import logging
import posixpath
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from benchmarks.accuracy.scoring import (
    MIN_RELEASE_FIXES,
    add_history_years_argument,
    compute_calibration_error,
    format_bootstrap_interval,
)
from dormant.analysis.context import AnalysisContext, get_analysis_context
from dormant.analysis.plan.backtest import EFFORT_BUDGETS, measure_recall_curve, rank_code
from dormant.analysis.plan.passages import PassageTable
from dormant.analysis.workspace import Workspace
from dormant.common.arrays import FloatArray
from dormant.config.options import RepositoryOptions
from dormant.evaluation.measures import compute_recall_curve
from dormant.history.releases import Release
from dormant.labels.line_labels import FIX_HORIZON_SECONDS
from tools.train.common import read_repository_list, select_mature_releases
from tools.train.truncated_histories import ReleaseLabels, read_release_labels

DEFAULT_LIST_PATH = Path(__file__).with_name("plan_repositories.csv")
MAX_RELEASES = 4  # For each repository. Its first mature release is skipped.
RISK_BIN_EDGES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4)
# The two ground truths. The second one uses only git, and none of Dormant's code.
DORMANT_LABELS, KEYWORD_LABELS = "Dormant's fixes", "keywords and blame"

FIX_KEYWORDS = re.compile(r"(?i)\b(fix(e[sd]|ing)?|bugs?|defects?|crash\w*|errors?|faults?)\b")
# The commit, line number and path of an entry that `git blame` traced to its range's boundary.
BOUNDARY_BLAME_ENTRY = re.compile(
    r"(?m)^([0-9a-f]{40}) (\d+) .*\n(?:(?!\t).*\n)*?boundary\n(?:.*\n)*?filename (.*)"
)

LineLocation = tuple[str, int]  # A path, and a line index that counts from 0.
Recalls = dict[str, tuple[float, ...]]  # Each order's recall at each of `EFFORT_BUDGETS`.


@dataclass
class RepositoryResult:
    """The measurements of one repository, with one list entry for each release."""

    recalls_by_labels: dict[str, list[Recalls]] = field(default_factory=lambda: defaultdict(list))
    # Two rows: each passage's predicted risk, and whether a fix changed the passage.
    passage_outcomes: list[FloatArray] = field(default_factory=list)


def run_git(clone: Path, *arguments: str) -> str:
    """Return the output of git, which is empty if git fails."""
    command = ["git", "-C", clone, "-c", "core.quotePath=false", *arguments]
    return subprocess.run(command, capture_output=True).stdout.decode(errors="replace")


def iter_keyword_fixes(
    clone: Path, release: Release, paths: set[str]
) -> Iterator[set[LineLocation]]:
    """Yield the lines of `release` that each later commit with a fix keyword removed."""
    release_id = release.commit.id
    date_range = f"--since=@{release.date + 1}", f"--until=@{release.date + FIX_HORIZON_SECONDS}"
    log = run_git(clone, "log", "--no-merges", "--format=%H %s", *date_range, f"{release_id}..HEAD")
    file_names = set(map(posixpath.basename, paths))
    for log_line in log.splitlines():
        commit_id, _, subject = log_line.partition(" ")
        if FIX_KEYWORDS.search(subject):
            yield set(iter_removed_lines(clone, release_id, commit_id, file_names))


def iter_removed_lines(
    clone: Path, release_id: str, fix_id: str, file_names: set[str]
) -> Iterator[LineLocation]:
    """Yield the release's lines that a fix removed from files with any of `file_names`."""
    diff = run_git(clone, "diff", "-U0", "-w", "-M", f"{fix_id}^", fix_id)
    for patch in diff.split("\ndiff --git"):
        path_match = re.search(r"(?m)^--- a/(.*?)\t?$", patch)
        hunks = re.findall(r"(?m)^@@ -(\d+)(?:,(\d+))?", patch)
        range_flags = [f"-L{start},+{count or 1}" for start, count in hunks if count != "0"]
        if path_match and range_flags and posixpath.basename(path_match[1]) in file_names:
            arguments = *range_flags, f"{release_id}..{fix_id}^", "--", path_match[1]
            blame = run_git(clone, "blame", "-w", "--line-porcelain", *arguments)
            yield from iter_release_lines(clone, release_id, blame)


def iter_release_lines(clone: Path, release_id: str, blame: str) -> Iterator[LineLocation]:
    """Yield the lines that `blame` traces to a revision of a file that the release has."""
    lines_by_revision = defaultdict(list)
    for commit_id, line_number, path in BOUNDARY_BLAME_ENTRY.findall(blame):
        lines_by_revision[commit_id, path].append((path, int(line_number) - 1))
    for (commit_id, path), lines in lines_by_revision.items():
        diff_arguments = "diff", "--raw", commit_id, release_id, "--", path
        if commit_id == release_id or not run_git(clone, *diff_arguments):
            yield from lines


def compute_fix_weights(
    clone: Path, context: AnalysisContext, labels: ReleaseLabels
) -> dict[str, FloatArray]:
    """Return, for each ground truth, the weight of the later fixes on each line of code."""
    paths = [revision.path for revision in context.load_file_inputs().revisions]
    line_paths = [paths[index] for index in context.load_line_inputs().file_indexes]
    locations = list(
        zip(line_paths, context.load_line_inputs().rows["number"].tolist(), strict=True)
    )
    rows_by_location = {location: row for row, location in enumerate(locations)}
    keyword_weights = np.zeros(len(locations))
    for removed_lines in iter_keyword_fixes(clone, labels.release, set(paths)):
        rows = [rows_by_location[line] for line in removed_lines if line in rows_by_location]
        keyword_weights[rows] += 1 / max(len(rows), 1)
    return {DORMANT_LABELS: labels.get_line_fix_weights(context), KEYWORD_LABELS: keyword_weights}


def measure_recalls(
    context: AnalysisContext, table: PassageTable, fix_weights: FloatArray
) -> Recalls:
    """Return the recall of each order. "predicted" is the recall that the plan itself expects."""
    line_inputs = context.load_line_inputs()
    recalls = {
        order: measure_recall_curve(items, EFFORT_BUDGETS)
        for order, items in rank_code(line_inputs, table, fix_weights).items()
    }
    risks_by_revision = {file.revision: file.risk for file in context.rank_files()}
    scan_priorities = line_inputs.broadcast_from_files(
        [risks_by_revision[revision] for revision in context.load_file_inputs().revisions]
    )
    recalls["scan"] = compute_recall_curve(
        fix_weights, scan_priorities, line_inputs.rows["width"], EFFORT_BUDGETS
    )
    densities = table.compute_density(table.fix_fractions)
    recalls["predicted"] = compute_recall_curve(
        table.fix_fractions, densities, table.character_counts, EFFORT_BUDGETS
    )
    return recalls


def measure_repository(clone: Path, history_years: str) -> RepositoryResult:
    """Score the plans of a repository's mature releases."""
    logging.disable(logging.WARNING)
    result = RepositoryResult()
    with (
        Workspace(clone) as workspace,
        workspace.open_history({}, exclude_future_tags=True) as history,
    ):
        head_context = get_analysis_context(history)
        releases = select_mature_releases(head_context, MAX_RELEASES + 1)[1:]
        for labels in read_release_labels(head_context, releases):
            options = RepositoryOptions(rev=labels.release.commit.id, history_years=history_years)
            with workspace.open_history(options, recent=True) as past_history:
                context = get_analysis_context(past_history)
                weights_by_labels = compute_fix_weights(clone, context, labels)
                record_release(result, context, weights_by_labels)
    return result


def record_release(
    result: RepositoryResult, context: AnalysisContext, weights_by_labels: dict[str, FloatArray]
) -> None:
    """Append the measurements of the release that `context` analyses to `result`."""
    table = PassageTable(context.history, context.score_code())
    for labels, fix_weights in weights_by_labels.items():
        if round(fix_weights.sum()) >= MIN_RELEASE_FIXES:
            result.recalls_by_labels[labels].append(measure_recalls(context, table, fix_weights))
    risks = table.code.predict_passage_risks(table.fix_fractions)
    is_fixed = table.sum_by_passage(weights_by_labels[DORMANT_LABELS]) > 0
    result.passage_outcomes.append(np.array([risks, is_fixed]))


def print_recalls(recalls_by_name: dict[str, list[Recalls]], kinds_by_name: dict[str, str]) -> None:
    """Print each order's mean recalls and the plan's advantage, with one vote per repository."""
    recalls_by_name = {name: releases for name, releases in recalls_by_name.items() if releases}
    repositories = list(recalls_by_name.values())
    print(f"{len(repositories)} repositories, {sum(map(len, repositories))} releases")
    # Each array has a row for each repository, and a column for each budget.
    means_by_order = {
        order: np.array(
            [np.mean([recalls[order] for recalls in releases], axis=0) for releases in repositories]
        )
        for order in repositories[0][0]
    }
    plan_means = means_by_order["dormant"]
    for order, means in means_by_order.items():
        intervals = " | ".join(format_bootstrap_interval(column) for column in means.T)
        ratio = format_bootstrap_interval(plan_means[:, 1], means[:, 1])
        win_count = sum(plan_means[:, 1] > means[:, 1])
        print(f"| {order} | {intervals} | {ratio} | {win_count} |")
    for kind in dict.fromkeys(kinds_by_name.values()):
        has_kind = [kinds_by_name[name] == kind for name in recalls_by_name]
        kind_means = {
            order: means[has_kind].mean(axis=0).round(3).tolist()
            for order, means in means_by_order.items()
        }
        print(kind, sum(has_kind), kind_means)
    prediction_errors = abs(plan_means - means_by_order["predicted"]).mean(axis=0)
    print("Mean absolute error of the predicted fraction:", prediction_errors)


def print_calibration(results: list[RepositoryResult]) -> None:
    """Compare predicted and observed risks by bin.

    All repositories have equal weight, and so do the releases of one repository.
    """
    release_outcomes, release_weights = [], []
    for result in results:
        for outcomes in result.passage_outcomes:
            passage_count = outcomes.shape[1]
            passage_weight = 1 / len(result.passage_outcomes) / passage_count
            release_outcomes.append(outcomes)
            release_weights.append(np.full(passage_count, passage_weight))
    risks, is_fixed = np.hstack(release_outcomes)
    weights = np.hstack(release_weights)
    bin_indexes = np.digitize(risks, RISK_BIN_EDGES)
    bin_weights = np.bincount(bin_indexes, weights)
    risk_sums = np.bincount(bin_indexes, weights * risks)
    fixed_sums = np.bincount(bin_indexes, weights * is_fixed)
    for count, mean_risk, fixed_fraction in zip(
        np.bincount(bin_indexes), risk_sums / bin_weights, fixed_sums / bin_weights, strict=True
    ):
        print(f"| {count:,} passages | risk {mean_risk:.1%} | fixed {fixed_fraction:.1%} |")
    error = compute_calibration_error(risks, is_fixed, RISK_BIN_EDGES, weights)
    print(f"Calibration error: {error:.3f}")


def main() -> None:
    """Print the tables of docs/results/ranking.md for the plan."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a directory with a clone at each OWNER/NAME")
    parser.add_argument(
        "--list", type=Path, default=DEFAULT_LIST_PATH, help="a CSV file of repositories"
    )
    add_history_years_argument(parser)
    arguments = parser.parse_args()
    kinds_by_name = {row["repository"]: row["kind"] for row in read_repository_list(arguments.list)}
    results = Parallel(n_jobs=-1)(
        delayed(measure_repository)(arguments.clones / name, arguments.history_years)
        for name in kinds_by_name
    )
    for labels in (DORMANT_LABELS, KEYWORD_LABELS):
        print(f"\n{labels}")
        recalls = [result.recalls_by_labels[labels] for result in results]
        print_recalls(dict(zip(kinds_by_name, recalls, strict=True)), kinds_by_name)
    print_calibration(results)


if __name__ == "__main__":
    main()
