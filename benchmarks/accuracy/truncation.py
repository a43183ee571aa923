"""Measure what `plan`, `scan` and `review` lose when they read only a part of the history.

    python -m benchmarks.accuracy.truncation CLONES releases
    python -m benchmarks.accuracy.truncation CLONES changes

`releases` scores `plan` and `scan`, and `changes` scores the risk of `review`. Each uses the
pretrained models and a list of held-out repositories. The labels always come from the complete
history, and each baseline sees the same history as the model.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy import plan
from benchmarks.accuracy.scoring import (
    DECILE_EDGES,
    MIN_RELEASE_FIXES,
    compute_calibration_error,
    format_bootstrap_interval,
)
from dormant.analysis.context import AnalysisContext, get_analysis_context
from dormant.analysis.plan.passages import PassageTable
from dormant.analysis.track_record import MODEL_RANKING
from dormant.common.arrays import BoolArray, FloatArray
from dormant.evaluation.baselines import compute_baseline_scores
from dormant.evaluation.measures import compute_auc_pr
from dormant.metrics.changes.features import ChangeFeatureInputs
from dormant.metrics.risk.features import compute_risk_columns
from dormant.models.change_model import load_pretrained_change_model
from tools.train.change_model import MAX_COMMITS, MIN_BUG_INDUCING_COMMITS
from tools.train.common import (
    PinnedClone,
    create_argument_parser,
    locate_clones,
    map_clones,
    read_repository_list,
    select_mature_releases,
)
from tools.train.file_model import MIN_RELEASE_FILES
from tools.train.truncated_histories import (
    COMPLETE,
    TRUNCATED_EXTENTS,
    ChangeSample,
    ReleaseLabels,
    create_scratch_clone,
    iter_release_contexts,
    read_change_samples,
    read_release_labels,
)

REVIEW_LIST_PATH = Path(__file__).with_name("review_repositories.csv")
EXTENTS = (COMPLETE, *TRUNCATED_EXTENTS)


class Outcome(NamedTuple):
    """The predictions of one command for a release, or for some commits of a repository."""

    scores: dict[str, float]  # By ranking name. It is empty if there are too few bugs to score.
    risks: FloatArray
    labels: BoolArray


class Comparison(NamedTuple):
    """The outcomes with one extent of the history and with all of it, for the same items."""

    truncated: Outcome
    complete: Outcome


class RepositoryResult(NamedTuple):
    """The comparisons of one command in one repository, by extent."""

    overall: dict[str, list[Comparison]]
    cut: dict[str, list[Comparison]]  # Only for the items whose history the extent truncates.


def score_plan(context: AnalysisContext, labels: ReleaseLabels) -> Outcome:
    """Return each order's recall at 20% of the code, and the risks of the passages."""
    table = PassageTable(context.history, context.score_code())
    fix_weights = labels.get_line_fix_weights(context)
    scores = {}
    if round(fix_weights.sum()) >= MIN_RELEASE_FIXES:
        recalls_by_order = plan.measure_recalls(context, table, fix_weights)
        scores = {order: recalls[-1] for order, recalls in recalls_by_order.items()}
    risks = table.code.predict_passage_risks(table.fix_fractions)
    return Outcome(scores, risks, table.sum_by_passage(fix_weights) > 0)


def score_scan(context: AnalysisContext, labels: ReleaseLabels) -> Outcome:
    """Return the AUC-PR of each order of the files, and their risks."""
    inputs, is_defective = context.load_file_inputs(), labels.get_file_labels(context)
    risks_by_revision = {file.revision: file.risk for file in context.rank_files()}
    risks = np.array([risks_by_revision[revision] for revision in inputs.revisions])
    if len(risks) < MIN_RELEASE_FILES or not 0 < is_defective.sum() < len(risks):
        return Outcome({}, risks, is_defective)
    columns = compute_risk_columns(inputs)
    baselines = compute_baseline_scores(
        inputs.line_counts, columns["faded_commits"], columns["faded_fixes"]
    )
    return Outcome(score_rankings(is_defective, risks, baselines), risks, is_defective)


def score_changes(changes: Sequence[ChangeFeatureInputs], is_bug_inducing: BoolArray) -> Outcome:
    """Return the AUC-PR of the changes' risks and of their sizes."""
    risks = np.array(list(map(load_pretrained_change_model().predict, changes)))
    baselines = {"new-lines": np.array([change.written_line_count for change in changes], float)}
    return Outcome(score_rankings(is_bug_inducing, risks, baselines), risks, is_bug_inducing)


def score_rankings(
    labels: BoolArray, risks: FloatArray, baselines: Mapping[str, FloatArray]
) -> dict[str, float]:
    """Return the AUC-PR of `risks`, of each of `baselines`, and of a random order."""
    rankings = {MODEL_RANKING: risks, **baselines, "chance": np.ones(len(labels))}
    return {name: compute_auc_pr(labels, priorities) for name, priorities in rankings.items()}


RELEASE_SCORERS: dict[str, Callable[[AnalysisContext, ReleaseLabels], Outcome]] = {
    "plan": score_plan,
    "scan": score_scan,
}


def measure_releases(clone: PinnedClone) -> dict[str, RepositoryResult]:
    """Return the results of `plan` and `scan` at the releases that the plan's benchmark uses."""
    logging.disable(logging.WARNING)  # This function runs in a worker process.
    results = {
        command: RepositoryResult(defaultdict(list), defaultdict(list))
        for command in RELEASE_SCORERS
    }
    with create_scratch_clone(clone) as scratch_clone:
        with scratch_clone.open_history() as history:
            head_context = get_analysis_context(history)
            releases = select_mature_releases(head_context, plan.MAX_RELEASES + 1)[1:]
            all_labels = read_release_labels(head_context, releases)
        for labels in all_labels:
            outcomes_by_command: dict[str, dict[str, Outcome]] = defaultdict(dict)
            for extent, context in iter_release_contexts(scratch_clone, labels.release, EXTENTS):
                for command, score in RELEASE_SCORERS.items():
                    outcomes_by_command[command][extent] = score(context, labels)
            for command, outcomes in outcomes_by_command.items():
                record_release(results[command], outcomes)
    return results


def record_release(result: RepositoryResult, outcomes_by_extent: Mapping[str, Outcome]) -> None:
    """Append one release to `result`. An extent that cuts nothing has the complete outcome."""
    complete = outcomes_by_extent[COMPLETE]
    for extent in EXTENTS:
        comparison = Comparison(outcomes_by_extent.get(extent, complete), complete)
        result.overall[extent].append(comparison)
        if comparison.truncated is not complete:
            result.cut[extent].append(comparison)


def measure_changes(clone: PinnedClone) -> dict[str, RepositoryResult]:
    """Return the result of `review` for a sample of the mature commits of `clone`."""
    with clone.open_history() as history:
        samples = read_change_samples(history, MAX_COMMITS)
    result = RepositoryResult({}, {})
    for extent in EXTENTS:
        cut_samples = [sample for sample in samples if extent in sample.inputs_by_extent]
        result.overall[extent] = compare_changes(samples, extent)
        result.cut[extent] = compare_changes(cut_samples, extent)
    return {"review": result}


def compare_changes(samples: Sequence[ChangeSample], extent: str) -> list[Comparison]:
    """Return one comparison for all `samples`, or none if too few of them are bug-inducing."""
    is_bug_inducing = np.array([sample.is_bug_inducing for sample in samples])
    if is_bug_inducing.sum() < MIN_BUG_INDUCING_COMMITS:
        return []
    all_inputs = [sample.inputs_by_extent for sample in samples]
    truncated = [inputs.get(extent, inputs[COMPLETE]) for inputs in all_inputs]
    complete = [inputs[COMPLETE] for inputs in all_inputs]
    return [
        Comparison(
            score_changes(truncated, is_bug_inducing), score_changes(complete, is_bug_inducing)
        )
    ]


def average_scores(outcomes_by_repository: Iterable[Iterable[Outcome]]) -> dict[str, FloatArray]:
    """Return, by ranking name, the mean score in each repository that has a score."""
    means_by_ranking = defaultdict(list)
    for outcomes in outcomes_by_repository:
        all_scores = [outcome.scores for outcome in outcomes if outcome.scores]
        for name in all_scores[0] if all_scores else ():
            means_by_ranking[name].append(np.mean([scores[name] for scores in all_scores]))
    return {name: np.array(means) for name, means in means_by_ranking.items()}


def print_comparisons(
    repositories: Sequence[Sequence[Comparison]], risk_bin_edges: Sequence[float]
) -> None:
    """Print the scores and the calibration, with one vote for each of `repositories`."""
    truncated = [[pair.truncated for pair in pairs] for pairs in repositories if pairs]
    scores = average_scores(truncated)
    if not scores:
        print("    nothing to score")
        return
    complete_scores = average_scores([pair.complete for pair in pairs] for pairs in repositories)
    model_scores, model_complete_scores = scores[MODEL_RANKING], complete_scores[MODEL_RANKING]
    scored = [outcome for outcomes in truncated for outcome in outcomes if outcome.scores]
    row_count = sum(len(outcome.labels) for outcome in scored)
    print(f"    {len(model_scores)} repositories, {len(scored)} samples, {row_count:,} rows")
    print("    " + ", ".join(f"{name} {means.mean():.3f}" for name, means in scores.items()))
    print(
        f"    difference from all history"
        f" {format_bootstrap_interval(model_scores - model_complete_scores)},"
        f" ratio {format_bootstrap_interval(model_scores, model_complete_scores)}"
    )
    outcomes = [outcome for outcomes in truncated for outcome in outcomes]
    risks = np.concatenate([outcome.risks for outcome in outcomes])
    labels = np.concatenate([outcome.labels for outcome in outcomes])
    weights = np.concatenate(
        [
            np.full(len(outcome.risks), 1 / len(outcomes) / len(outcome.risks))
            for outcomes in truncated
            for outcome in outcomes
        ]
    )
    error = compute_calibration_error(risks, labels, risk_bin_edges, weights)
    print(
        f"    mean risk {np.average(risks, weights=weights):.3f},"
        f" observed {np.average(labels, weights=weights):.3f},"
        f" calibration error {error:.3f}"
    )


def print_report(results: Sequence[Mapping[str, RepositoryResult]]) -> None:
    """Print each command's figures for each extent. `results` has one entry for each repository."""
    for command in results[0]:
        risk_bin_edges = plan.RISK_BIN_EDGES if command == "plan" else DECILE_EDGES
        for extent in EXTENTS:
            print(f"{command}, {extent}")
            print_comparisons(
                [result[command].overall[extent] for result in results], risk_bin_edges
            )
            if extent != COMPLETE:
                print("  only where it truncates the history")
                print_comparisons(
                    [result[command].cut[extent] for result in results], risk_bin_edges
                )


def main() -> None:
    """Measure the listed repositories, and print the report."""
    parser = create_argument_parser(__doc__, default_list_path=None)
    parser.add_argument("items", choices=["releases", "changes"], help="what is scored")
    arguments = parser.parse_args()
    measure, default_list_path = {
        "releases": (measure_releases, plan.DEFAULT_LIST_PATH),
        "changes": (measure_changes, REVIEW_LIST_PATH),
    }[arguments.items]
    rows = read_repository_list(arguments.list or default_list_path)
    clones = locate_clones(arguments.clones, rows, allow_unpinned=True)
    print_report(map_clones(measure, clones, arguments.jobs))


if __name__ == "__main__":
    main()
