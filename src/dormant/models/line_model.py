"""The line model: which lines and passages the fixes of the next two years will change.

It is a Poisson regression that was pretrained on many repositories by tools/train/line_model.py.
It is never refitted. It adapts to a repository through its features, which count that repository's
own fixes by token, by file and by directory.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from dormant.common.arrays import FloatArray
from dormant.metrics.history_span import HistorySpan
from dormant.metrics.lines.code import tokenize_code
from dormant.metrics.lines.features import LINE_FEATURES
from dormant.metrics.lines.inputs import TOKEN_TABLE_SIZE, LineBatch, LineFeatureInputs
from dormant.metrics.lines.terms import LineFeature, WeightedFeature, sum_features
from dormant.models.logistic import compute_linear_score, compute_sigmoid
from dormant.models.truncation_model import LINE_HALF_LIFE_YEARS, load_pretrained_truncation_model

LINE_MODEL_PATH = Path(__file__).with_name("lines.json")
_CONSTANT_FEATURE = LineFeature(
    "1 for every line.", by_file=lambda lines: np.ones(len(lines.file_line_counts))
)


class LineModel(msgspec.Struct, frozen=True):
    """The weights of the line model. `name=` is a field's key in the weight file."""

    # The coefficient of each of `LINE_FEATURES`. These rank the lines within one release.
    coefficients: dict[str, float] = msgspec.field(name="slopes")
    # What a token adds to the score of its line in any repository, by the token's text.
    token_coefficients: dict[str, float] = msgspec.field(name="words")
    # The coefficients of `compute_line_calibration_features`, which give a passage's log odds.
    calibration_coefficients: dict[str, float] = msgspec.field(name="level")
    # The id of the first commit of each training repository, by its name.
    repositories: dict[str, str]

    def predict_fix_fractions(
        self, line_inputs: LineFeatureInputs, file_indexes: Iterable[int] | None = None
    ) -> FloatArray:
        """Return the predicted fraction of future fixes for each line. The values sum to 1.

        With `file_indexes`, which must have a line, these are fractions of those files' fixes.
        """
        if not len(line_inputs):
            return np.zeros(0)
        features = list(self._iter_weighted_features(line_inputs.file_inputs.history_span))
        features.append(WeightedFeature(self._create_token_feature(), 1, 1))
        return compute_softmax(sum_features(line_inputs, features, file_indexes))

    def score_tokens(self, line_inputs: LineFeatureInputs) -> FloatArray:
        """Return the part of each line's score that comes from `token_coefficients`."""
        return self._create_token_feature()(line_inputs)

    def predict_passage_risks(
        self,
        activity_features: Mapping[str, float],
        fix_fractions: FloatArray,
        span: HistorySpan | None,
    ) -> FloatArray:
        """Return, for each passage, the probability that a fix rewrites one of its lines.

        `fix_fractions` has the predicted fraction of future fixes for each passage, and
        `activity_features` is the release's result of `compute_activity_features`. `span` is None
        for a complete history.
        """
        features = compute_line_calibration_features(activity_features, fix_fractions)
        log_odds = compute_linear_score(self.calibration_coefficients, features)
        if span:
            correction = load_pretrained_truncation_model().passage_risk
            log_odds = correction.correct_log_odds(log_odds, span)
        return compute_sigmoid(log_odds)

    def _create_token_feature(self) -> LineFeature:
        _, token_hashes = tokenize_code(" ".join(self.token_coefficients).encode())
        coefficients_by_bucket = np.zeros(TOKEN_TABLE_SIZE, np.float32)
        coefficients_by_bucket[token_hashes % TOKEN_TABLE_SIZE] = list(
            self.token_coefficients.values()
        )

        def score_lines(batch: LineBatch) -> FloatArray:
            unigrams, tokens = batch.release_lines.unigrams, batch.tokens
            mean_coefficients = unigrams.average_by_line(coefficients_by_bucket, tokens)
            return np.asarray(mean_coefficients * np.sqrt(tokens.tokens_per_line))

        definition = "The sum of the tokens' coefficients, divided by the root of their number."
        return LineFeature(definition, by_line=score_lines)

    def _iter_weighted_features(self, span: HistorySpan | None) -> Iterator[WeightedFeature]:
        """Yield the features with their coefficients for `span`, or for a complete history."""
        if not span:
            for name, weight in self.coefficients.items():
                yield WeightedFeature(LINE_FEATURES[name], weight, weight)
            return
        correction = load_pretrained_truncation_model().line_scores
        missing_weight = span.compute_missing_weight(LINE_HALF_LIFE_YEARS)
        for name, coefficient in self.coefficients.items():
            weight = coefficient + missing_weight * correction.missing_coefficients[name]
            boundary_weight = weight + correction.boundary_coefficients[name]
            yield WeightedFeature(LINE_FEATURES[name], weight, boundary_weight)
        yield WeightedFeature(_CONSTANT_FEATURE, 0, correction.boundary_intercept)


def compute_softmax(scores: FloatArray) -> FloatArray:
    """Return values that are proportional to `exp(scores)` and sum to 1."""
    rates = np.exp(scores - scores.max())
    return np.asarray(rates / rates.sum())


def compute_line_calibration_features(
    activity_features: Mapping[str, float], fix_fractions: FloatArray
) -> dict[str, FloatArray | float]:
    """Return the features that convert the passages' `fix_fractions` into probabilities.

    A fraction alone is not enough, because an active repository has more fixes to distribute.
    """
    return {
        "constant": 1.0,
        "share": np.log(fix_fractions),
        **activity_features,
    }


@cache
def load_pretrained_line_model() -> LineModel:
    """Return the line model that ships with the package."""
    return msgspec.json.decode(LINE_MODEL_PATH.read_bytes(), type=LineModel)
