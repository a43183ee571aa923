"""Measure how accurately fixes are found, by a model that was not trained on the scored repository.

    python -m benchmarks.accuracy.fixes jira CLONES JIRA [--aside]
    python -m benchmarks.accuracy.fixes stated CLONES JIRA [--aside]
    python -m benchmarks.accuracy.fixes judged CLONES JIRA ORACLE.csv
    python -m benchmarks.accuracy.fixes linked CLONE EXPORT

The ground truth is a tracker's links (jira), hidden commit types, fragments and trailers (stated),
or manually validated commits (judged). `linked` counts the bugs of a tracker that are linked.
CLONES and JIRA are the directories that `tools.train.fix_model` reads.
"""

import argparse
import csv
import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.metrics import matthews_corrcoef, precision_score, recall_score

from dormant.analysis.workspace import open_history
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.labels.fixes.classification import classify_message
from dormant.labels.fixes.model import FixModel, load_pretrained_fix_model
from dormant.labels.fixes.search import search_fixes
from tools.train.fix_model import (
    LabelledCommit,
    LabelSource,
    find_jira_export,
    read_jira_labels,
    read_label_sources,
    read_labelled_commits,
    train_fix_model,
)

FOLD_COUNT = 6
BASELINE_KEYWORD_PATTERN = re.compile(
    r"\b(?:bug|(?:bug|hot)?fix|error|crash|problem|fail|defect|patch)", re.IGNORECASE
)

load_labelled_commits = cache(read_labelled_commits)


def score_against_jira(clones: Path, jira: Path, is_held_out: bool) -> None:
    """Score the whole fix search, on the commits that name an issue and edit a selected file."""
    rows = {}
    for source in select_sources(is_jira=True, is_held_out=is_held_out):
        model = train_model_without([source.repository], clones, jira)
        with open_history(clones / source.repository) as history:
            fix_commits = {fix.commit for fix in search_fixes(history, model=model).fixes}
            labels = read_jira_labels(history, find_jira_export(jira, source))
            commits = [commit for commit in labels if has_edited_selected_file(history, commit)]
        rows[source.repository] = compute_scores(
            y_true=[labels[commit] for commit in commits],
            y_model=[commit in fix_commits for commit in commits],
            y_baseline=[has_baseline_keyword(commit.message) for commit in commits],
        )
    print_scores(rows, {"Mean": [*rows]})


def score_against_declarations(clones: Path, jira: Path, is_held_out: bool) -> None:
    """Score the classifier on commits whose declarations are hidden, by cross-validation."""
    sources, rows = select_sources(is_jira=False, is_held_out=is_held_out), {}
    for fold_index in range(FOLD_COUNT):
        fold_sources = sources[fold_index::FOLD_COUNT]
        model = train_model_without([source.repository for source in fold_sources], clones, jira)
        for source in fold_sources:
            commits = load_labelled_commits(source, clones, jira)
            texts = [f"{commit.message.subject} {commit.message.body}" for commit in commits]
            rows[source.repository] = compute_scores(
                y_true=[commit.is_fix for commit in commits],
                y_model=[is_predicted_fix(commit, model) for commit in commits],
                y_baseline=[has_baseline_keyword(text) for text in texts],
            )
    groups = defaultdict(list)
    for source in sorted(sources, key=lambda source: (source.labels, source.kind)):
        groups[f"Mean: {source.labels}, {source.kind}"].append(source.repository)
    print_scores(rows, groups)


def score_against_oracle(clones: Path, jira: Path, oracle: Path) -> None:
    """Score the whole fix search on the manually validated commits of the CSV file `oracle`."""
    labels_by_repository: dict[str, dict[str, bool]] = defaultdict(dict)
    for row in csv.DictReader(oracle.read_text().splitlines()):
        labels_by_repository[row["repo"]][row["commit"]] = row["is_fix"] == "true"
    model = train_model_without(labels_by_repository, clones, jira)
    y_true, y_model = [], []
    for repository, labels in labels_by_repository.items():
        for commit_id, is_fix in predict_commits(clones / repository, list(labels), model):
            y_true.append(labels[commit_id])
            y_model.append(is_fix)
    # The oracle contains only commits that keywords had selected.
    print_scores({"Judged": compute_scores(y_true, y_model, [True] * len(y_true))}, {})


def count_linked_bugs(clone: Path, export: Path) -> None:
    """Compare the bugs that Dormant links with those whose keys occur in `git log`."""
    with open_history(clone, {"bugs": export}) as history:
        search = search_fixes(history)
        log_output = history.objects.run_git("log", "--format=%B", history.head_id)
    bug_keys = {bug.key for bug in search.bugs}
    key_pattern = re.compile(rf"\b{search.bugs[0].key.rstrip('0123456789')}\d+\b", re.IGNORECASE)
    log_keys = key_pattern.findall(log_output.decode(errors="replace"))
    named_keys = bug_keys & {key.upper() for key in log_keys}
    linked_keys = {key for fix in search.fixes for key in fix.issues}
    print(f"{len(bug_keys)} fixed bugs, {len(named_keys)} named on HEAD, {len(linked_keys)} linked")
    print(f"Named but not linked: {sorted(named_keys - linked_keys)}")


def select_sources(*, is_jira: bool, is_held_out: bool) -> list[LabelSource]:
    """Return the repositories that are, or are not, labelled by Jira and held out."""
    return [
        source
        for source in read_label_sources()
        if (source.labels == "jira") == is_jira and (source.set == "aside") == is_held_out
    ]


def train_model_without(repositories: Collection[str], clones: Path, jira: Path) -> FixModel:
    """Return a model that has not seen `repositories`: the pretrained one, or else a new one."""
    pretrained_model = load_pretrained_fix_model()
    if set(repositories).isdisjoint(pretrained_model.repositories):
        return pretrained_model
    return train_fix_model(
        {
            source: load_labelled_commits(source, clones, jira)
            for source in read_label_sources()
            if source.set == "training" and source.repository not in repositories
        }
    )


def has_edited_selected_file(history: History, commit: Commit) -> bool:
    """Return whether `commit` changes a selected file that existed before."""
    return any(
        revision.parents and not history.get_exclusion_reason(revision.path)
        for revision in history.load_edited_revisions()[commit.index]
    )


def has_baseline_keyword(message: str) -> bool:
    """Return whether the keyword baseline classifies `message` as a fix."""
    return bool(BASELINE_KEYWORD_PATTERN.search(message))


def is_predicted_fix(commit: LabelledCommit, model: FixModel) -> bool:
    """Return whether `model` classifies `commit` as a fix, by its message and diff features."""
    classification = classify_message(commit.message, model)
    if not classification or not classification.is_fix:
        return False
    if classification.log_odds is None:
        return True
    return model.predict_confidence(classification.log_odds, commit.diff) >= model.threshold


def predict_commits(
    clone: Path, commit_ids: list[str], model: FixModel, rev: str | None = None
) -> Iterator[tuple[str, bool]]:
    """Yield whether each of `commit_ids` is a fix. One outside HEAD is read at its own revision."""
    with open_history(clone, {"rev": rev}) as history:
        fix_commits = {fix.commit for fix in search_fixes(history, model=model).fixes}
        commits_by_id = history.find_commits(commit_ids)
    for commit_id in commit_ids:
        if commit_id in commits_by_id:
            yield commit_id, commits_by_id[commit_id] in fix_commits
        else:
            yield from predict_commits(clone, [commit_id], model, rev=commit_id)


def compute_scores(
    y_true: Sequence[bool], y_model: Sequence[bool], y_baseline: Sequence[bool]
) -> list[float]:
    """Return the commit and fix counts, then the precision, recall and MCC of both predictions."""
    scores = [
        compute_score(y_true, predictions)
        for predictions in (y_model, y_baseline)
        for compute_score in (precision_score, recall_score, matthews_corrcoef)
    ]
    return [len(y_true), sum(y_true), *scores]


def print_scores(rows: dict[str, list[float]], groups: dict[str, list[str]]) -> None:
    """Print `rows` as a table, followed by the mean of the rows in each of `groups`."""
    print("| | Commits | Fixes | Precision | Recall | MCC | Keywords: precision | Recall | MCC |")
    mean_rows = {
        title: np.mean([rows[name] for name in names], axis=0) for title, names in groups.items()
    }
    for name, (commit_count, fix_count, *scores) in (rows | mean_rows).items():
        score_cells = (f"{score:.3f} |" for score in scores)
        print(f"| {name} | {commit_count:,.0f} | {fix_count:,.0f} |", *score_cells)


def main() -> None:
    """Run the benchmark that the command line selects."""
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers = parser.add_subparsers(required=True)
    for command, run_benchmark, path_names in [
        ("jira", score_against_jira, ["clones", "jira"]),
        ("stated", score_against_declarations, ["clones", "jira"]),
        ("judged", score_against_oracle, ["clones", "jira", "oracle"]),
        ("linked", count_linked_bugs, ["clone", "export"]),
    ]:
        subparser = subparsers.add_parser(command)
        subparser.set_defaults(run_benchmark=run_benchmark)
        for name in path_names:
            subparser.add_argument(name, type=Path)
        if command in ("jira", "stated"):
            subparser.add_argument(
                "--aside",
                dest="is_held_out",
                action="store_true",
                help="Score the held-out repositories.",
            )
    arguments = vars(parser.parse_args())
    logging.disable(logging.WARNING)
    arguments.pop("run_benchmark")(**arguments)


if __name__ == "__main__":
    main()
