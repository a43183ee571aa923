"""Fit the change model, which `review` uses, and write its weight file.

A sample is a commit that changes code and is at least two years old. It is labelled bug-inducing
if a later fix is traced back to it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix, hstack
from sklearn.linear_model import LogisticRegression

from dormant.common.arrays import BoolArray, IntArray
from dormant.labels.ledger import build_ledger
from dormant.metrics.changes.features import (
    CHANGE_FEATURES,
    ChangeFeatureInputs,
    iter_commit_inputs,
)
from dormant.metrics.lines.code import tokenize_code
from dormant.models.change_model import CHANGE_MODEL_PATH, TOKEN_COUNT_SMOOTHING, ChangeModel
from tools.train.common import (
    MIN_TOKEN_COEFFICIENT,
    PinnedClone,
    add_output_argument,
    create_argument_parser,
    locate_clones,
    map_clones,
    name_coefficients,
    read_repository_list,
    read_token_texts,
    select_mature_commits,
    to_feature_scales,
    write_weight_file,
)

MAX_COMMITS = 2000  # for each repository
MIN_BUG_INDUCING_COMMITS = 10  # A repository with fewer is not used.
MIN_TOKEN_REPOSITORIES = 12  # A token must occur in the changes of this many repositories.
INVERSE_PENALTY = 0.15  # The parameter C of the logistic regression.
# A commit's weight is its repository's number of commits raised to this power. A large repository
# therefore has more total weight than a small one, but much less than in proportion to its size.
REPOSITORY_SIZE_EXPONENT = -0.7


@dataclass(frozen=True)
class TrainingRepository:
    """The sampled commits of one repository. Each array has one value for each of `changes`."""

    clone: PinnedClone
    first_commit_id: str
    token_texts: set[str]  # The tokens of its code at the pinned commit.
    changes: list[ChangeFeatureInputs]
    is_bug_inducing: BoolArray
    # The model does not use these two. They are the inputs of the benchmark's baselines.
    added_line_counts: IntArray
    deleted_line_counts: IntArray


def read_training_repositories(
    clones: Sequence[PinnedClone], jobs: int
) -> list[TrainingRepository]:
    """Return the samples of those `clones` that have enough bug-inducing commits."""
    return [
        repository
        for repository in map_clones(_read_repository, clones, jobs)
        if repository.is_bug_inducing.sum() >= MIN_BUG_INDUCING_COMMITS
    ]


def train_change_model(repositories: Sequence[TrainingRepository]) -> ChangeModel:
    """Return a logistic regression on the standardised features and on the changes' tokens."""
    vocabulary = _build_vocabulary(repositories)
    changes = [change for repository in repositories for change in repository.changes]
    features = np.array(
        [[feature(change) for feature in CHANGE_FEATURES.values()] for change in changes]
    )
    means, scales = features.mean(axis=0), to_feature_scales(features.std(axis=0))
    X = hstack([(features - means) / scales, _build_token_matrix(changes, vocabulary)], "csr")
    y = np.concatenate([repository.is_bug_inducing for repository in repositories])
    commit_counts = [len(repository.changes) for repository in repositories]
    weights = np.repeat([count**REPOSITORY_SIZE_EXPONENT for count in commit_counts], commit_counts)
    regression = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000, tol=1e-5)
    regression.fit(X, y, weights / weights.mean())

    # The weight file applies to the raw features, so the standardisation is undone here.
    coefficients = regression.coef_[0, : len(CHANGE_FEATURES)] / scales
    token_coefficients = regression.coef_[0, len(CHANGE_FEATURES) :].tolist()
    return ChangeModel(
        intercept=float(round(regression.intercept_[0] - coefficients @ means, 4)),
        coefficients=name_coefficients(CHANGE_FEATURES, coefficients),
        token_coefficients={
            token: round(coefficient, 2)
            for token, coefficient in zip(vocabulary.values(), token_coefficients, strict=True)
            if abs(coefficient) >= MIN_TOKEN_COEFFICIENT
        },
        repositories={
            repository.clone.name: repository.first_commit_id for repository in repositories
        },
    )


def _read_repository(clone: PinnedClone) -> TrainingRepository:
    """Return those of up to `MAX_COMMITS` random mature commits that change selected code."""
    with clone.open_history() as history:
        ledger = build_ledger(history)
        origin_commits = {origin for defect in ledger.load_defects() for origin in defect.origins}
        commits = select_mature_commits(history)[:MAX_COMMITS]
        changes_by_commit = {
            commit: change
            for commit, change in iter_commit_inputs(history, ledger.fixes, commits)
            if change.files
        }
        edited_revisions = history.load_edited_revisions()
        edits_by_commit = [
            [
                revision.edit
                for revision in edited_revisions[commit.index]
                if revision.edit and not history.get_exclusion_reason(revision.path)
            ]
            for commit in changes_by_commit
        ]
        head_blob_ids = {
            revision.blob
            for revision in history.load_tree(history.get_head_release())
            if revision.blob and not history.get_exclusion_reason(revision.path)
        }
        return TrainingRepository(
            clone=clone,
            first_commit_id=history.get_commits()[0].id,
            token_texts=read_token_texts(history, head_blob_ids),
            changes=list(changes_by_commit.values()),
            is_bug_inducing=np.array([commit in origin_commits for commit in changes_by_commit]),
            added_line_counts=np.array(
                [sum(edit.added_count for edit in edits) for edits in edits_by_commit]
            ),
            deleted_line_counts=np.array(
                [sum(edit.deleted_count for edit in edits) for edits in edits_by_commit]
            ),
        )


def _build_vocabulary(repositories: Sequence[TrainingRepository]) -> dict[int, str]:
    """Return the text of each token that enough repositories use, by hash and sorted by text."""
    texts = sorted({text for repository in repositories for text in repository.token_texts})
    _, token_hashes = tokenize_code(" ".join(texts).encode())
    texts_by_hash = dict(zip(token_hashes.tolist(), texts, strict=True))
    repository_counts: Counter[int] = Counter()
    for repository in repositories:
        repository_counts.update(
            {token_hash for change in repository.changes for token_hash in change.token_hashes}
        )
    return {
        token_hash: texts_by_hash[token_hash]
        for token_hash in sorted(texts_by_hash, key=texts_by_hash.__getitem__)
        if repository_counts[token_hash] >= MIN_TOKEN_REPOSITORIES
    }


def _build_token_matrix(
    changes: Sequence[ChangeFeatureInputs], vocabulary: dict[int, str]
) -> csr_matrix:
    """Return each change's token indicators, normalised in the same way as in `ChangeModel`."""
    columns_by_hash = {token_hash: column for column, token_hash in enumerate(vocabulary)}
    values, row_indexes, column_indexes = [], [], []
    for row_index, change in enumerate(changes):
        value = (len(change.token_hashes) + TOKEN_COUNT_SMOOTHING) ** -0.5
        for token_hash in change.token_hashes & columns_by_hash.keys():
            values.append(value)
            row_indexes.append(row_index)
            column_indexes.append(columns_by_hash[token_hash])
    return csr_matrix((values, (row_indexes, column_indexes)), (len(changes), len(vocabulary)))


def main(argv: Sequence[str] | None = None) -> None:
    """Train on the listed repositories, and write the weight file."""
    parser = create_argument_parser(__doc__)
    add_output_argument(parser, CHANGE_MODEL_PATH)
    arguments = parser.parse_args(argv)
    clones = locate_clones(arguments.clones, read_repository_list(arguments.list))
    repositories = read_training_repositories(clones, arguments.jobs)
    used_clones = [repository.clone for repository in repositories]
    write_weight_file(arguments.output, train_change_model(repositories), used_clones)


if __name__ == "__main__":
    main()
