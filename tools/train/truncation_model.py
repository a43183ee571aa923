"""Fit the corrections of the line, file and change models for truncated histories.

A sample is a mature release or commit, with the features of its truncated history and the labels
of the complete one. The pretrained models stay fixed, so run this script after refitting any of
them. It skips the repositories of the set `aside`, and the largest ones.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from dormant.analysis.context import AnalysisContext, get_analysis_context
from dormant.common.arrays import BoolArray, FloatArray
from dormant.metrics.history_span import HistorySpan
from dormant.metrics.lines.features import LINE_FEATURES
from dormant.metrics.risk.features import compute_risk_columns
from dormant.models.change_model import load_pretrained_change_model
from dormant.models.line_model import compute_softmax, load_pretrained_line_model
from dormant.models.logistic import compute_linear_score, compute_sigmoid
from dormant.models.truncation_model import (
    LINE_HALF_LIFE_YEARS,
    RISK_HALF_LIVES_YEARS,
    TRUNCATION_MODEL_PATH,
    LineCorrection,
    RiskCorrection,
    TruncationModel,
)
from tools.train.common import (
    PinnedClone,
    add_output_argument,
    create_argument_parser,
    locate_clones,
    map_clones,
    name_coefficients,
    read_repository_list,
    select_mature_releases,
    write_weight_file,
)
from tools.train.file_model import MIN_RELEASE_FILES
from tools.train.line_model import ReleaseSample, build_sample, fit_line_regression
from tools.train.truncated_histories import (
    TRUNCATED_EXTENTS,
    ReleaseLabels,
    create_scratch_clone,
    iter_release_contexts,
    read_change_samples,
    read_release_labels,
)

# Each release is read once for each extent, so the longer histories would take most of the time.
MAX_HISTORY_COMMITS = 4000
MAX_RELEASES = 3  # For each repository, not counting its first release, which has no history.
MAX_COMMITS = 600  # for each repository
MAX_SAMPLED_LINES = 1000  # for each release and extent
RISK_L2_PENALTY = 1e-4  # In a loss in which all samples have a total weight of 1.


class RiskSample(NamedTuple):
    """Uncorrected predictions from one truncated history, and their labels."""

    log_odds: FloatArray
    labels: BoolArray
    span: HistorySpan


class LineSample(NamedTuple):
    """The lines of one release, as a truncated history shows them."""

    release: ReleaseSample
    scores: FloatArray  # Those of the line model, without the correction.
    is_boundary: BoolArray
    span: HistorySpan

    def build_matrix(self) -> NDArray[np.float32]:
        """Return a row for each line, with the columns in the order of `LineCorrection`."""
        features, is_boundary = self.release.features, self.is_boundary[:, np.newaxis]
        missing_weight = self.span.compute_missing_weight(LINE_HALF_LIFE_YEARS)
        columns = [missing_weight * features, is_boundary * features, is_boundary]
        return np.hstack(columns, dtype=np.float32)


@dataclass(frozen=True)
class TrainingRepository:
    """The samples of one repository, for all extents."""

    lines: list[LineSample] = field(default_factory=list)
    files: list[RiskSample] = field(default_factory=list)
    changes: list[RiskSample] = field(default_factory=list)  # Each has one commit.


def read_training_repository(clone: PinnedClone) -> TrainingRepository:
    """Return the samples of up to `MAX_RELEASES` releases and `MAX_COMMITS` commits of `clone`."""
    repository, change_model = TrainingRepository(), load_pretrained_change_model()
    with create_scratch_clone(clone) as scratch_clone:
        with scratch_clone.open_history() as history:
            context = get_analysis_context(history)
            releases = select_mature_releases(context, MAX_RELEASES + 1)[1:]
            all_labels = read_release_labels(context, releases)
            for is_bug_inducing, inputs_by_extent in read_change_samples(history, MAX_COMMITS):
                for inputs in inputs_by_extent.values():
                    if span := inputs.history_span:
                        log_odds = np.array([change_model.compute_log_odds(inputs)])
                        sample = RiskSample(log_odds, np.array([is_bug_inducing]), span)
                        repository.changes.append(sample)
        for labels in all_labels:
            for _, context in iter_release_contexts(
                scratch_clone, labels.release, TRUNCATED_EXTENTS
            ):
                _add_release_samples(repository, context, labels)
    return repository


def train_truncation_model(repositories: Sequence[TrainingRepository]) -> TruncationModel:
    """Return the corrections. That of the passages' risks depends on that of the lines' scores."""
    coefficients = fit_line_regression(
        (
            (sample.release, sample.build_matrix(), sample.scores)
            for repository in repositories
            for sample in repository.lines
            if sample.release.fix_count
        ),
        MAX_SAMPLED_LINES,
    )
    missing_coefficients, boundary_coefficients = coefficients[:-1].reshape(2, -1)
    return TruncationModel(
        line_scores=LineCorrection(
            missing_coefficients=name_coefficients(LINE_FEATURES, missing_coefficients),
            boundary_coefficients=name_coefficients(LINE_FEATURES, boundary_coefficients),
            boundary_intercept=round(float(coefficients[-1]), 4),
        ),
        passage_risk=fit_risk_correction(
            list(_iter_passage_samples(repository, coefficients)) for repository in repositories
        ),
        file_risk=fit_risk_correction(repository.files for repository in repositories),
        change_risk=fit_risk_correction(repository.changes for repository in repositories),
    )


def fit_risk_correction(samples_by_repository: Iterable[Sequence[RiskSample]]) -> RiskCorrection:
    """Return a logistic regression with the uncorrected log odds as its offset.

    All repositories have equal weight, and so do the samples of one repository.
    """
    samples: list[RiskSample] = []
    sample_weights: list[float] = []
    for repository_samples in samples_by_repository:
        samples += repository_samples
        sample_weights += [1 / len(repository_samples) for _ in repository_samples]
    row_counts = np.array([len(sample.labels) for sample in samples])
    weights = (np.array(sample_weights) / sum(sample_weights) / row_counts).repeat(row_counts)
    missing_weights = np.array(
        [list(map(sample.span.compute_missing_weight, RISK_HALF_LIVES_YEARS)) for sample in samples]
    ).repeat(row_counts, axis=0)
    offsets = np.concatenate([sample.log_odds for sample in samples])
    X = np.hstack([missing_weights, missing_weights * offsets[:, np.newaxis]])
    y = np.concatenate([sample.labels for sample in samples])

    def compute_loss_and_gradient(coefficients: FloatArray) -> tuple[float, FloatArray]:
        log_odds = offsets + X @ coefficients
        loss = weights @ (np.logaddexp(0, log_odds) - y * log_odds)
        gradient = (weights * (compute_sigmoid(log_odds) - y)) @ X
        penalty = RISK_L2_PENALTY * coefficients @ coefficients / 2
        return loss + penalty, gradient + RISK_L2_PENALTY * coefficients

    result = minimize(compute_loss_and_gradient, np.zeros(X.shape[1]), jac=True, method="L-BFGS-B")
    intercepts, slopes = result.x.round(4).reshape(2, -1).tolist()
    return RiskCorrection(intercepts, slopes)


def _add_release_samples(
    repository: TrainingRepository, context: AnalysisContext, labels: ReleaseLabels
) -> None:
    """Append the samples of the release that `context` analyses to `repository`."""
    file_inputs, line_inputs = context.load_file_inputs(), context.load_line_inputs()
    span = file_inputs.history_span
    assert span
    if len(file_inputs.revisions) >= MIN_RELEASE_FILES:
        file_model = context.fit_model_as_of(context.ledger.observed_until)
        log_odds = file_model.compute_log_odds(compute_risk_columns(file_inputs))
        repository.files.append(RiskSample(log_odds, labels.get_file_labels(context), span))
    if len(line_inputs):
        line_model = load_pretrained_line_model()
        fix_weights = labels.get_line_fix_weights(context)
        release = build_sample(context.history, line_inputs, fix_weights, weight=1)
        scores = line_model.score_tokens(line_inputs)
        scores += release.features @ [line_model.coefficients[name] for name in LINE_FEATURES]
        repository.lines.append(LineSample(release, scores, line_inputs.is_boundary, span))


def _iter_passage_samples(
    repository: TrainingRepository, line_coefficients: FloatArray
) -> Iterator[RiskSample]:
    """Yield the passages of each release, after `line_coefficients` correct the lines' scores."""
    calibration_coefficients = load_pretrained_line_model().calibration_coefficients
    for sample in repository.lines:
        scores = sample.scores + sample.build_matrix() @ line_coefficients
        passages = sample.release.sum_by_passage(compute_softmax(scores))
        features = sample.release.get_calibration_features(passages)
        log_odds = compute_linear_score(calibration_coefficients, features)
        yield RiskSample(log_odds, passages.fix_weights > 0, sample.span)


def _count_commits(clone: PinnedClone) -> int:
    with clone.open_history() as history:
        return len(history.objects.read_log([clone.commit_id]))


def main(argv: Sequence[str] | None = None) -> None:
    """Train on the listed repositories, and write the weight file."""
    parser = create_argument_parser(__doc__)
    add_output_argument(parser, TRUNCATION_MODEL_PATH)
    arguments = parser.parse_args(argv)
    rows = [row for row in read_repository_list(arguments.list) if row["set"] != "aside"]
    clones = [
        clone
        for clone in locate_clones(arguments.clones, rows)
        if _count_commits(clone) <= MAX_HISTORY_COMMITS
    ]
    repositories = map_clones(read_training_repository, clones, arguments.jobs)
    write_weight_file(arguments.output, train_truncation_model(repositories), clones)


if __name__ == "__main__":
    main()
