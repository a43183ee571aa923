"""Fit the line model, which `plan` and `review` use, and write its weight file.

A sample is one mature release. Each fix of the next two years has a weight of 1, which is divided
among the lines of the release that it changed. The fit has three stages: the coefficients of the
features, the coefficients of the tokens, and the calibration of the passages' risks.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_matrix

from dormant.analysis.context import get_analysis_context
from dormant.analysis.plan.backtest import get_line_fix_weights
from dormant.analysis.plan.passages import PassageTable, find_passage_starts
from dormant.analysis.plan.scored_code import ScoredCode
from dormant.common.arrays import BoolArray, FloatArray, IntArray
from dormant.history.history import History
from dormant.labels.line_labels import iter_fixed_lines
from dormant.metrics.lines.code import IMPORT_STATEMENT_LINE, tokenize_code
from dormant.metrics.lines.features import LINE_FEATURES
from dormant.metrics.lines.inputs import LineFeatureInputs
from dormant.metrics.risk.inputs import iter_file_inputs
from dormant.models.line_model import (
    LINE_MODEL_PATH,
    LineModel,
    compute_line_calibration_features,
    compute_softmax,
)
from tools.train.common import (
    MIN_TOKEN_COEFFICIENT,
    PinnedClone,
    add_output_argument,
    create_argument_parser,
    fit_calibration,
    locate_clones,
    map_clones,
    name_coefficients,
    read_repository_list,
    read_token_texts,
    select_mature_releases,
    stack_features,
    to_feature_scales,
    write_weight_file,
)

MAX_RELEASES = 6  # For each repository, not counting its first release, which has no history.
MAX_SAMPLED_LINES = 4000  # A random sample of this size represents all the lines of a release.
L2_PENALTY = 0.05  # On the coefficients of the standardised features.
TOKEN_TABLE_SIZE = 2**24  # The number of hash buckets for tokens, before the vocabulary is known.
MIN_TOKEN_REPOSITORIES = 8  # A token that fewer repositories use is not in the vocabulary.
TOKEN_SMOOTHING = 0.3  # Added to a token's observed and expected fixes. A repository weighs 1.
# A fix that changes an import statement has its bug elsewhere, so such a line is downweighted.
IMPORT_LINE_WEIGHT = 0.1
HALF_WEIGHT_FIX_COUNT = 10  # A release with this many fixes has half of the full weight.
CALIBRATION_INVERSE_PENALTY = 1000


class Segments(NamedTuple):
    """The runs of lines from which passages are merged, with one value for each in every array."""

    start_rows: IntArray  # The index of the segment's first line among all lines of the release.
    start_lines: IntArray  # The number of that line within its file.
    is_continuation: BoolArray  # Whether the segment may be merged with the previous one.
    character_counts: FloatArray


class PassageTotals(NamedTuple):
    """Sums over the lines of each passage."""

    line_counts: IntArray
    character_counts: FloatArray
    predicted_fractions: FloatArray
    fix_weights: FloatArray


@dataclass
class ReleaseSample:
    """The lines of one mature release. Both matrices have a row for each line."""

    release_weight: float  # The releases of one repository have a total weight of at most 1.
    features: NDArray[np.float32]  # It has a column for each of `LINE_FEATURES`.
    # Each token's count, divided by the square root of the line's token count. The columns are hash
    # buckets until `restrict_to_vocabulary` replaces them with the vocabulary's tokens.
    token_matrix: csr_matrix
    fix_weights: FloatArray  # The sum of the line's fractions of the later fixes.
    is_import: BoolArray
    segments: Segments
    # The calibration features. "share" is a placeholder, because it depends on the fitted model.
    calibration_features: dict[str, FloatArray | float]

    @property
    def fix_count(self) -> float:
        """Return the total weight of the later fixes."""
        return float(self.fix_weights.sum())

    @property
    def sample_weight(self) -> float:
        """Return the weight of the release in the fit, which is lower if it has few fixes."""
        return self.release_weight * self.fix_count / (self.fix_count + HALF_WEIGHT_FIX_COUNT)

    def compute_target_fractions(self) -> FloatArray:
        """Return the fraction of the fixes that the model should predict for each line."""
        weights = self.fix_weights * np.where(self.is_import, IMPORT_LINE_WEIGHT, 1)
        return np.asarray(weights / weights.sum())

    def predict_fractions(
        self, coefficients: FloatArray, token_coefficients: FloatArray
    ) -> FloatArray:
        """Return the fraction of the fixes that these coefficients predict for each line."""
        return compute_softmax(
            self.features @ coefficients + self.token_matrix @ token_coefficients
        )

    def get_calibration_features(self, passages: PassageTotals) -> dict[str, FloatArray | float]:
        """Return `calibration_features` with the predicted fractions of `passages`."""
        return self.calibration_features | {"share": np.log(passages.predicted_fractions)}

    def sum_by_passage(self, line_fractions: FloatArray) -> PassageTotals:
        """Return the totals of the passages that `plan` would form from `line_fractions`."""
        start_rows, start_lines, is_continuation, character_counts = self.segments
        densities = np.add.reduceat(line_fractions, start_rows) / character_counts
        starts_passage = find_passage_starts(densities, start_lines, is_continuation)
        passage_start_rows = start_rows[starts_passage]
        return PassageTotals(
            line_counts=np.diff(passage_start_rows, append=len(line_fractions)),
            character_counts=np.add.reduceat(character_counts, np.flatnonzero(starts_passage)),
            predicted_fractions=np.add.reduceat(line_fractions, passage_start_rows),
            fix_weights=np.add.reduceat(self.fix_weights, passage_start_rows),
        )


@dataclass(frozen=True)
class TrainingRepository:
    """The samples of one repository."""

    name: str
    first_commit_id: str
    token_texts: set[str]  # The tokens of its code at the pinned commit.
    samples: list[ReleaseSample]


def read_training_repository(clone: PinnedClone) -> TrainingRepository:
    """Return the samples of up to `MAX_RELEASES` mature releases of `clone`."""
    with clone.open_history() as history:
        context = get_analysis_context(history)
        releases = select_mature_releases(context, MAX_RELEASES + 1)[1:]
        samples = []
        for file_inputs, fixed_lines in zip(
            iter_file_inputs(history, context.ledger, releases),
            iter_fixed_lines(history, context.ledger, releases),
            strict=True,
        ):
            if len(line_inputs := LineFeatureInputs(history, file_inputs)):
                fix_weights = get_line_fix_weights(line_inputs, fixed_lines)
                samples.append(build_sample(history, line_inputs, fix_weights, 1 / len(releases)))
        blob_ids = {
            revision.blob for revision in context.load_file_inputs().revisions if revision.blob
        }
        token_texts = read_token_texts(history, blob_ids)
        return TrainingRepository(clone.name, history.get_commits()[0].id, token_texts, samples)


def restrict_to_vocabulary(repositories: Sequence[TrainingRepository]) -> list[str]:
    """Return the sorted tokens that enough repositories use, and make them the matrices' columns.

    This replaces the `token_matrix` of each sample in place, to save memory.
    """
    repository_counts = Counter(
        token for repository in repositories for token in repository.token_texts
    )
    vocabulary = sorted(
        token for token, count in repository_counts.items() if count >= MIN_TOKEN_REPOSITORIES
    )
    _, token_hashes = tokenize_code(" ".join(vocabulary).encode())
    bucket_to_token = csr_matrix(
        (np.ones(len(vocabulary)), (token_hashes % TOKEN_TABLE_SIZE, range(len(vocabulary)))),
        (TOKEN_TABLE_SIZE, len(vocabulary)),
    )
    for repository in repositories:
        for sample in repository.samples:
            sample.token_matrix = (sample.token_matrix @ bucket_to_token).astype(np.float32)
    return vocabulary


def fit_ranking(repositories: Sequence[TrainingRepository]) -> tuple[FloatArray, FloatArray]:
    """Return the coefficients of the features, and those of the vocabulary's tokens."""
    samples = [
        sample for repository in repositories for sample in repository.samples if sample.fix_count
    ]
    coefficients = _fit_feature_coefficients(samples)
    return coefficients, _fit_token_coefficients(samples, coefficients)


def train_line_model(repositories: Sequence[TrainingRepository]) -> LineModel:
    """Return the model fitted to `repositories`, whose samples this function modifies."""
    vocabulary = restrict_to_vocabulary(repositories)
    coefficients, token_coefficients = fit_ranking(repositories)
    samples = [sample for repository in repositories for sample in repository.samples]
    return LineModel(
        coefficients=name_coefficients(LINE_FEATURES, coefficients),
        token_coefficients={
            token: round(coefficient, 2)
            for token, coefficient in zip(vocabulary, token_coefficients.tolist(), strict=True)
            if coefficient
        },
        calibration_coefficients=_fit_passage_calibration(
            samples, coefficients, token_coefficients
        ),
        repositories={repository.name: repository.first_commit_id for repository in repositories},
    )


def build_sample(
    history: History, line_inputs: LineFeatureInputs, fix_weights: FloatArray, weight: float
) -> ReleaseSample:
    """Return the sample of one release, with hash buckets as the columns of its token matrix."""
    features = np.column_stack(
        [feature(line_inputs).astype(np.float32) for feature in LINE_FEATURES.values()]
    )
    tokens = line_inputs.tokens
    token_values = (1 / np.sqrt(tokens.tokens_per_line)).repeat(tokens.tokens_per_line)
    bucket_indexes = tokens.hashes % TOKEN_TABLE_SIZE
    row_offsets = [*tokens.line_offsets, len(token_values)]
    token_matrix = csr_matrix(
        (token_values, bucket_indexes, row_offsets),
        (len(line_inputs), TOKEN_TABLE_SIZE),
        np.float32,
    )
    # Without predicted fractions, the table keeps each segment as a passage of its own.
    code = ScoredCode.from_inputs(line_inputs, np.zeros(0))
    table = PassageTable(history, code)
    return ReleaseSample(
        release_weight=weight,
        features=features,
        token_matrix=token_matrix,
        fix_weights=fix_weights,
        is_import=line_inputs.rows["kind"] == IMPORT_STATEMENT_LINE,
        segments=Segments(
            table.start_rows, table.start_lines, table.is_continuation, table.character_counts
        ),
        calibration_features=compute_line_calibration_features(code.activity_features, np.ones(0)),
    )


def _fit_feature_coefficients(samples: Sequence[ReleaseSample]) -> FloatArray:
    """Return the coefficients of `LINE_FEATURES`, fitted without the tokens."""
    return fit_line_regression(
        (sample, sample.features, np.zeros(len(sample.features))) for sample in samples
    )


def fit_line_regression(
    releases: Iterable[tuple[ReleaseSample, NDArray[np.float32], FloatArray]],
    max_sampled_lines: int = MAX_SAMPLED_LINES,
) -> FloatArray:
    """Return the coefficients of a Poisson regression in which each release has its own intercept.

    Each of `releases` is a sample with a fix, a matrix with a row for each line, and the lines'
    offsets, which are added to their scores. The intercepts are profiled out, which leaves a
    softmax over the lines of each release. Its normalising sum is estimated from at most
    `max_sampled_lines` lines.
    """
    rng = np.random.default_rng(0)
    sampled_rows, sampled_offsets, raw_weights, fixed_line_means = [], [], [], []
    for sample, matrix, line_offsets in releases:
        row_indexes = rng.permutation(len(matrix))[:max_sampled_lines]
        sampled_rows.append(matrix[row_indexes])
        sampled_offsets.append(line_offsets[row_indexes])
        raw_weights.append(sample.sample_weight)
        fixed_line_means.append(sample.compute_target_fractions() @ matrix)
    offsets = np.concatenate(sampled_offsets).astype(np.float32)
    row_counts = np.array([len(rows) for rows in sampled_rows])
    means = np.array([rows.mean(axis=0) for rows in sampled_rows])
    mean_variances = np.mean([rows.var(axis=0) for rows in sampled_rows], axis=0)
    scales = to_feature_scales(np.sqrt(mean_variances))
    X = (np.concatenate(sampled_rows) - means.repeat(row_counts, axis=0)) / scales

    weights = np.array(raw_weights) / sum(raw_weights)
    observed_means = weights @ (fixed_line_means - means) / scales

    def compute_loss_and_gradient(coefficients: FloatArray) -> tuple[float, FloatArray]:
        rates = np.exp(offsets + X @ coefficients.astype(np.float32)).astype(float)
        release_totals = np.add.reduceat(rates, row_counts.cumsum() - row_counts)
        row_weights = rates * (weights / release_totals).repeat(row_counts)
        expected_means = row_weights.astype(np.float32) @ X
        penalty = L2_PENALTY * coefficients @ coefficients / 2
        loss = weights @ np.log(release_totals) - observed_means @ coefficients + penalty
        return loss, expected_means - observed_means + L2_PENALTY * coefficients

    initial_coefficients = np.zeros(X.shape[1])
    result = minimize(compute_loss_and_gradient, initial_coefficients, jac=True, method="L-BFGS-B")
    return np.asarray(result.x / scales)


def _fit_token_coefficients(
    samples: Sequence[ReleaseSample], coefficients: FloatArray
) -> FloatArray:
    """Return each token's log ratio of observed fixes to the fixes that `coefficients` predict.

    A ratio whose magnitude is below `MIN_TOKEN_COEFFICIENT` is set to 0.
    """
    token_count = samples[0].token_matrix.shape[1]
    observed_fixes, expected_fixes = np.zeros((2, token_count))
    for sample in samples:
        target_fractions = sample.compute_target_fractions()
        predicted_fractions = sample.predict_fractions(coefficients, np.zeros(token_count))
        observed_fixes += sample.sample_weight * (target_fractions @ sample.token_matrix)
        expected_fixes += sample.sample_weight * (predicted_fractions @ sample.token_matrix)
    log_ratios = np.log((observed_fixes + TOKEN_SMOOTHING) / (expected_fixes + TOKEN_SMOOTHING))
    return np.asarray(log_ratios * (abs(log_ratios) >= MIN_TOKEN_COEFFICIENT))


def _fit_passage_calibration(
    samples: Sequence[ReleaseSample], coefficients: FloatArray, token_coefficients: FloatArray
) -> dict[str, float]:
    """Return the coefficients that predict whether a later fix changes a passage, by name."""
    matrices, labels, weights = [], [], []
    for sample in samples:
        passages = sample.sum_by_passage(sample.predict_fractions(coefficients, token_coefficients))
        features = sample.get_calibration_features(passages)
        passage_count = len(passages.fix_weights)
        matrices.append(stack_features(features))
        labels.append(passages.fix_weights > 0)
        weights.append(np.full(passage_count, sample.release_weight / passage_count))
    return name_coefficients(
        samples[0].calibration_features,
        fit_calibration(matrices, labels, weights, CALIBRATION_INVERSE_PENALTY),
    )


def main(argv: Sequence[str] | None = None) -> None:
    """Train on the listed repositories, and write the weight file."""
    parser = create_argument_parser(__doc__)
    add_output_argument(parser, LINE_MODEL_PATH)
    arguments = parser.parse_args(argv)
    clones = locate_clones(arguments.clones, read_repository_list(arguments.list))
    repositories = map_clones(read_training_repository, clones, arguments.jobs)
    write_weight_file(arguments.output, train_line_model(repositories), clones)


if __name__ == "__main__":
    main()
