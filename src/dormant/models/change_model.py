"""The change model: the probability that a later fix is traced back to a change.

It is a logistic regression that was pretrained on many repositories by tools/train/change_model.py.
It is never refitted. It adapts to a repository through its features, which count that repository's
own fixes.
"""

from functools import cache, cached_property
from math import exp, fsum, sqrt
from pathlib import Path

import msgspec

from dormant.common.text import format_count
from dormant.metrics.changes.features import CHANGE_FEATURES, ChangeFeatureInputs, compute_exposure
from dormant.metrics.history_span import format_since
from dormant.metrics.lines.code import tokenize_code
from dormant.models.truncation_model import load_pretrained_truncation_model

CHANGE_MODEL_PATH = Path(__file__).with_name("changes.json")
# This is added to a change's number of distinct tokens before its token score is normalised, so
# that one token cannot dominate a very small change.
TOKEN_COUNT_SMOOTHING = 3


class ChangeModel(msgspec.Struct, frozen=True, dict=True):
    """The weights of the change model. `name=` is a field's key in the weight file."""

    intercept: float = msgspec.field(name="bias")
    # The log odds for each unit of a feature, by its name in `CHANGE_FEATURES`.
    coefficients: dict[str, float] = msgspec.field(name="slopes")
    # The log odds that a token of the new code adds, by the token's text.
    token_coefficients: dict[str, float] = msgspec.field(name="words")
    # The id of the first commit of each training repository, by its name.
    repositories: dict[str, str]

    def predict(self, change: ChangeFeatureInputs) -> float:
        """Return the risk of `change`, rounded to four decimals, or 0 if it changes no code."""
        if not change.files:
            return 0.0
        log_odds = self.compute_log_odds(change)
        if span := change.history_span:
            correction = load_pretrained_truncation_model().change_risk
            log_odds = correction.correct_log_odds(log_odds, span)
        return round(1 / (1 + exp(-log_odds)), 4)

    def compute_log_odds(self, change: ChangeFeatureInputs) -> float:
        """Return the log odds of a change to code, without the correction for truncation."""
        coefficients_by_hash = self._token_coefficients_by_hash
        known_hashes = change.token_hashes & coefficients_by_hash.keys()
        token_sum = fsum([coefficients_by_hash[token_hash] for token_hash in known_hashes])
        token_score = token_sum / sqrt(len(change.token_hashes) + TOKEN_COUNT_SMOOTHING)
        feature_score = sum(
            coefficient * CHANGE_FEATURES[name](change)
            for name, coefficient in self.coefficients.items()
        )
        return self.intercept + token_score + feature_score

    def describe_reasons(self, change: ChangeFeatureInputs) -> tuple[str, ...]:
        """Return phrases about the size, the conditions and the fix history of `change`."""
        if not change.files:
            return ()
        files_text = format_count(len(change.files), "file")
        if not change.written_line_count:
            return (f"only removes code, in {files_text}",)
        reasons = [f"{format_count(change.written_line_count, 'new line')} of code in {files_text}"]
        condition_count = change.sum_over_files(lambda file: file.written_code.condition_count)
        if condition_count > 1:
            reasons.append(f"{condition_count:,} conditions")
        riskiest_file = max(change.files, key=compute_exposure)
        if riskiest_file.fix_count > 1:
            times = f"{riskiest_file.fix_count:,} times{format_since(change.history_span)}"
            reasons.append(f"{riskiest_file.path} was fixed {times}")
        return tuple(reasons)

    @cached_property
    def _token_coefficients_by_hash(self) -> dict[int, float]:
        _, token_hashes = tokenize_code(" ".join(self.token_coefficients).encode())
        return dict(zip(token_hashes.tolist(), self.token_coefficients.values(), strict=True))


@cache
def load_pretrained_change_model() -> ChangeModel:
    """Return the change model that ships with the package."""
    return msgspec.json.decode(CHANGE_MODEL_PATH.read_bytes(), type=ChangeModel)
