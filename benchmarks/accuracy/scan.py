"""Score how `scan --rev` ranks the files of mature releases, beside baselines and random forests.

    python -m benchmarks.accuracy.scan CLONES [--set aside]

The prior is refitted without the tested repository. Each ranking is scored against Dormant's
labels, and also against a second labelling by keywords, so that the result does not depend on one.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from joblib import Parallel, delayed

import dormant
from benchmarks.accuracy.scoring import (
    DECILE_EDGES,
    add_history_years_argument,
    compute_calibration_error,
    format_bootstrap_interval,
)
from dormant.analysis.context import get_analysis_context
from dormant.analysis.scan_backtest import compute_scan_baselines
from dormant.analysis.workspace import open_history
from dormant.common.arrays import BoolArray, FloatArray
from dormant.config.options import RepositoryOptions
from dormant.evaluation.measures import compute_auc_pr, compute_brier_score, compute_flag_measures
from dormant.evaluation.prediction import Prediction
from dormant.evaluation.splits import make_fold
from dormant.history.releases import sample_periodically
from dormant.labels.ledger import build_ledger
from dormant.models.file_model import FileModel
from dormant.models.fitting import fit_model
from dormant.models.training_config import TrainingConfig
from tools.train.common import (
    MIN_RELEASE_GAP_DAYS,
    PinnedClone,
    create_argument_parser,
    locate_clones,
    map_clones,
    read_repository_list,
    select_mature_releases,
)
from tools.train.file_model import MIN_RELEASE_FILES, read_training_repository, train_file_model

TEST_RELEASE_COUNT = 6  # for each repository
MAX_FOREST_RELEASES = 12  # A forest is trained on the latest releases before the tested one.
SECOND_LABELLING_OPTIONS: RepositoryOptions = {
    "fix_patterns": [r"(?i)\b(fix(e[sd]|ing)?|bugs?|defects?|crash\w*|errors?|faults?)\b"],
    "fix_files": "all",
    "szz": "oldest",
}
FOREST_CONFIGS = {
    "forest": TrainingConfig("random-forest"),
    "forest-drop": TrainingConfig("random-forest", drop_last=1),
}


@dataclass
class ReleasePredictions:
    """The labels and the predictions for one test release. Each array has a value for each file."""

    labels: BoolArray
    second_labels: BoolArray  # Under `SECOND_LABELLING_OPTIONS`.
    scores: dict[str, FloatArray]  # By ranking name.
    flags: dict[str, BoolArray]  # For the rankings that predict a label.


def read_second_labels(clone: PinnedClone) -> set[tuple[str, str]]:
    """Return the release name and path of each file that the second labelling finds defective."""
    defective_files = set()
    options: RepositoryOptions = {**SECOND_LABELLING_OPTIONS, "rev": clone.commit_id}
    with open_history(clone.path, options) as history:
        ledger = build_ledger(history)
        for release in history.get_releases():
            defects_by_file = ledger.get_first_defects(release)
            defective_files.update(
                (release.name, revision.path)
                for revision in history.load_tree(release)
                if revision.file in defects_by_file
            )
    return defective_files


def predict_with_forests(
    table: pl.DataFrame, release_names: list[str], test_release_name: str, paths: Sequence[str]
) -> dict[str, Prediction]:
    """Return each forest's prediction for `paths`, from the labels known at the test release."""
    test_rows = table.filter(pl.col("release") == test_release_name)
    row_indexes_by_path = {path: index for index, path in enumerate(test_rows["path"])}
    earlier_names = release_names[: release_names.index(test_release_name)][-MAX_FOREST_RELEASES:]
    fold = make_fold(table.filter(pl.col("release").is_in(earlier_names)), test_rows)
    ordered_rows = test_rows[[row_indexes_by_path[path] for path in paths]]
    return {
        name: fit_model(config, fold.train).predict(ordered_rows)
        for name, config in FOREST_CONFIGS.items()
    }


def predict_releases(
    clone: PinnedClone, prior: FileModel, with_forests: bool, history_years: str
) -> list[ReleasePredictions]:
    """Return the predictions of `scan` and of the baselines for the test releases of `clone`."""
    logging.disable(logging.WARNING)  # This function runs in a worker process.
    second_defective_files = read_second_labels(clone)
    with clone.open_history() as history:
        context = get_analysis_context(history)
        snapshots = context.load_snapshots(select_mature_releases(context, TEST_RELEASE_COUNT))
        spaced_releases = sample_periodically(
            history.get_releases(), MIN_RELEASE_GAP_DAYS, MIN_RELEASE_GAP_DAYS
        )
    release_names = [release.name for release in spaced_releases]
    table = dormant.mine(clone.path, rev=clone.commit_id) if with_forests else None

    results = []
    for snapshot in snapshots:
        if len(snapshot.revisions) < MIN_RELEASE_FILES:
            continue
        release = snapshot.release
        scan = dormant.scan(
            clone.path, rev=release.commit.id, prior=prior, history_years=history_years
        )
        files_by_path = {file.path: file for file in scan.files}
        # A later .gitattributes can select files that a scan at that release excluded.
        is_scanned = np.array([revision.path in files_by_path for revision in snapshot.revisions])
        paths = [revision.path for revision in snapshot.revisions if revision.path in files_by_path]
        scores = {"dormant": np.array([files_by_path[path].risk for path in paths])}
        flags = {"dormant": np.array([files_by_path[path].flagged for path in paths])}
        for name, baseline_scores in compute_scan_baselines(snapshot).items():
            scores[name] = baseline_scores[is_scanned]
        if table is not None:
            predictions = predict_with_forests(table, release_names, release.name, paths)
            for name, prediction in predictions.items():
                scores[name], flags[name] = prediction.risk, prediction.flagged
        labels = np.isfinite(snapshot.known_at)[is_scanned]
        second_labels = np.array([(release.name, path) in second_defective_files for path in paths])
        results.append(ReleasePredictions(labels, second_labels, scores, flags))
    return results


def average_release_measures(
    releases: Sequence[ReleasePredictions], base_rate: float
) -> dict[str, float]:
    """Return one repository's mean measures, each named "MEASURE RANKING"."""
    values_by_name = defaultdict(list)
    for release in releases:
        constant_risks = np.full(len(release.labels), base_rate)
        for name, risks in [("dormant", release.scores["dormant"]), ("base-rate", constant_risks)]:
            values_by_name[f"Brier {name}"].append(compute_brier_score(release.labels, risks))
        for prefix, labels in [("", release.labels), ("second ", release.second_labels)]:
            if not 0 < labels.sum() < len(labels):
                continue
            for name, scores in release.scores.items():
                values_by_name[f"{prefix}AUC-PR {name}"].append(compute_auc_pr(labels, scores))
            for name, flags in release.flags.items():
                mcc = compute_flag_measures(labels, flags)["mcc"]
                values_by_name[f"{prefix}MCC {name}"].append(np.nan_to_num(mcc))
    return {name: float(np.mean(values)) for name, values in values_by_name.items()}


def print_report(results: Mapping[str, list[ReleasePredictions]], kinds: Mapping[str, str]) -> None:
    """Print the measures over all repositories and by kind. Both arguments are by repository."""
    all_releases = [release for releases in results.values() for release in releases]
    labels = np.concatenate([release.labels for release in all_releases])
    risks = np.concatenate([release.scores["dormant"] for release in all_releases])
    rows = [
        {"kind": kinds[name], **average_release_measures(releases, labels.mean())}
        for name, releases in results.items()
    ]
    means = pl.DataFrame(rows, infer_schema_length=None)
    print(f"{len(results)} repositories, {len(all_releases)} releases, {len(labels):,} rows")
    for column in sorted(means.drop("kind").columns):
        model_column = f"{column.rpartition(' ')[0]} dormant"
        pairs = means.select(model=model_column, other=column).drop_nulls()
        model_values, other_values = pairs.to_numpy().T
        line = f"{column}: {format_bootstrap_interval(other_values)}"
        if column != model_column:
            line += f"; Dormant's ratio {format_bootstrap_interval(model_values, other_values)}"
        print(line)
    for kind in sorted(set(kinds.values())):
        print(kind, means.filter(kind=kind).select("^AUC-PR.*$").mean().row(0, named=True))

    calibration_error = compute_calibration_error(risks, labels, DECILE_EDGES, np.ones(len(risks)))
    print(f"Base rate {labels.mean():.3f}; calibration error {calibration_error:.3f}")
    win_count = (means["Brier dormant"] < means["Brier base-rate"]).sum()
    print(f"The Brier score is better than the base rate's in {win_count} repositories")
    for baseline in ("largest-first", "hotspot"):
        win_count = (means["AUC-PR dormant"] > means[f"AUC-PR {baseline}"]).sum()
        print(f"AUC-PR is above {baseline} in {win_count} repositories")


def main() -> None:
    """Test each repository of the chosen set, and print the report."""
    parser = create_argument_parser(__doc__)
    parser.add_argument(
        "--set",
        choices=["development", "aside"],
        default="development",
        help="the repositories to test; the prior always includes the development set",
    )
    parser.add_argument("--no-forests", action="store_true", help="skip the random forests")
    add_history_years_argument(parser)
    arguments = parser.parse_args()
    rows = [
        row
        for row in read_repository_list(arguments.list)
        if row["set"] in ("development", arguments.set)
    ]
    kinds = {row["repository"]: row["kind"] for row in rows if row["set"] == arguments.set}
    clones = locate_clones(arguments.clones, rows, allow_unpinned=True)
    repositories = map_clones(read_training_repository, clones, arguments.jobs)
    priors = {
        name: train_file_model([other for other in repositories if other.name != name])
        for name in kinds
    }
    results = Parallel(arguments.jobs)(
        delayed(predict_releases)(
            clone, priors[clone.name], not arguments.no_forests, arguments.history_years
        )
        for clone in clones
        if clone.name in kinds
    )
    print_report(dict(zip(kinds, results, strict=True)), kinds)


if __name__ == "__main__":
    main()
