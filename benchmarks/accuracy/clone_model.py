"""Score the code clones that `review` reports: how many were later fixed or edited the same way.

    python -m benchmarks.accuracy.clone_model CLONES [--list LIST]

With --list, the pretrained model is scored on those repositories, which must not be among its
training repositories. Without it, the training repositories are cross-validated.
"""

from collections.abc import Callable, Sequence
from math import log

import numpy as np

from benchmarks.accuracy.scoring import draw_bootstrap_indexes, fit_held_out_models
from dormant.analysis.review.clones.model import CloneModel, load_pretrained_clone_model
from tools.train.clone_model import (
    CloneSample,
    CommitSample,
    read_commit_samples,
    train_clone_model,
)
from tools.train.common import (
    REPOSITORY_LIST_PATH,
    create_argument_parser,
    locate_clones,
    map_clones,
    read_repository_list,
)

BOOTSTRAP_SAMPLE_COUNT = 2000

Selector = Callable[[CommitSample, CloneModel], list[CloneSample]]


def select_by_model(commit: CommitSample, model: CloneModel) -> list[CloneSample]:
    """Return the code clones that `review` reports for `commit`."""
    locations = [code_clone.location for code_clone in commit.code_clones]
    features = [code_clone.features for code_clone in commit.code_clones]
    return [commit.code_clones[index] for index in model.select_clones(locations, features)]


def select_by_simple_rule(commit: CommitSample, _: CloneModel) -> list[CloneSample]:
    """Return the exact copies of one line of 25 characters or more, if there are at most three."""
    # These features are logarithms, so 0 means no renamed identifier, and a single line.
    return [
        code_clone
        for code_clone in commit.code_clones
        if not (code_clone.features["renamed"] or code_clone.features["lines"])
        and code_clone.features["width"] >= log(25)
        and code_clone.features["others"] <= log(4)
    ]


def select_all(commit: CommitSample, _: CloneModel) -> list[CloneSample]:
    """Return every code clone that the search found for `commit`."""
    return commit.code_clones


def print_row(
    title: str,
    test_pairs: Sequence[tuple[list[CommitSample], CloneModel]],
    select: Selector,
    *,
    is_fix: bool,
) -> None:
    """Print the report rate and the precision of `select`, on fixes or on the other commits."""
    counts_by_repository = []
    for commits, model in test_pairs:
        selections = [select(commit, model) for commit in commits if commit.is_fix is is_fix]
        outcomes = [code_clone.outcome for selection in selections for code_clone in selection]
        counts_by_repository.append(
            [
                len(selections),
                sum(map(bool, selections)),
                len(outcomes),
                sum(outcome.is_positive for outcome in outcomes),
                sum(outcome.is_positive_at_any_time for outcome in outcomes),
            ]
        )
    counts = np.array(counts_by_repository)
    commit_count, reported_count, clone_count, positive_count, any_time_count = counts.sum(axis=0)
    indexes = draw_bootstrap_indexes(len(counts), BOOTSTRAP_SAMPLE_COUNT)
    _, _, resampled_clone_counts, resampled_positive_counts, _ = counts[indexes].sum(axis=1).T
    precisions = resampled_positive_counts / resampled_clone_counts
    lower_bound, upper_bound = np.percentile(precisions, [2.5, 97.5])
    print(
        f"| {title} | {reported_count / commit_count:.1%} of {commit_count:,} | {clone_count:,}"
        f" | {positive_count / clone_count:.1%} ({lower_bound:.0%} to {upper_bound:.0%})"
        f" | {any_time_count / clone_count:.1%} |"
    )


def main() -> None:
    """Read the listed repositories, and print the table."""
    arguments = create_argument_parser(__doc__, default_list_path=None).parse_args()
    rows = read_repository_list(arguments.list or REPOSITORY_LIST_PATH)
    clones = locate_clones(arguments.clones, rows, allow_unpinned=True)
    samples_by_repository = map_clones(read_commit_samples, clones, arguments.jobs)
    if arguments.list:
        test_pairs = [(commits, load_pretrained_clone_model()) for commits in samples_by_repository]
    else:
        test_pairs = fit_held_out_models(samples_by_repository, train_clone_model)
    print("| Selection | Changes with one | Clones | Changed later | With the edit at any time |")
    print_row("Dormant, in fixes", test_pairs, select_by_model, is_fix=True)
    print_row("A simple rule, in fixes", test_pairs, select_by_simple_rule, is_fix=True)
    print_row("Every match, in fixes", test_pairs, select_all, is_fix=True)
    print_row("Dormant, in other changes", test_pairs, select_by_model, is_fix=False)


if __name__ == "__main__":
    main()
