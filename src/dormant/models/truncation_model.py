"""The corrections that adapt the line, file and change models to a truncated history.

Those models are trained on complete histories. In a truncated one, their features count too few
commits and fixes, and all older code appears to come from one large commit. The corrections are
trained by tools/train/truncation_model.py, and are never applied to a complete history.
"""

from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from dormant.common.arrays import FloatArray
from dormant.metrics.history_span import HistorySpan

LogOdds = TypeVar("LogOdds", float, FloatArray)

TRUNCATION_MODEL_PATH = Path(__file__).with_name("truncation.json")
# A risk is corrected in proportion to the weight that is missing at each of these half-lives.
RISK_HALF_LIVES_YEARS = (0.1, 1)
LINE_HALF_LIFE_YEARS = 1  # The same for the coefficients of the line features.


class RiskCorrection(msgspec.Struct, frozen=True):
    """A linear map of log odds. Both fields have a value for each of `RISK_HALF_LIVES_YEARS`."""

    intercepts: list[float]
    slopes: list[float]

    def correct_log_odds(self, log_odds: LogOdds, span: HistorySpan) -> LogOdds:
        """Return the calibrated log odds for `log_odds` that were predicted from `span` alone."""
        intercept, slope = 0.0, 1.0
        for index, half_life_years in enumerate(RISK_HALF_LIVES_YEARS):
            missing_weight = span.compute_missing_weight(half_life_years)
            intercept += missing_weight * self.intercepts[index]
            slope += missing_weight * self.slopes[index]
        return intercept + slope * log_odds


class LineCorrection(msgspec.Struct, frozen=True):
    """What is added to the line model's coefficients, by the names in `LINE_FEATURES`."""

    # These apply to every line, times the weight that is missing at `LINE_HALF_LIFE_YEARS`.
    missing_coefficients: dict[str, float]
    # These two apply only to the lines that are older than the history.
    boundary_coefficients: dict[str, float]
    boundary_intercept: float


class TruncationModel(msgspec.Struct, frozen=True):
    """The corrections of all models."""

    line_scores: LineCorrection
    passage_risk: RiskCorrection
    file_risk: RiskCorrection
    change_risk: RiskCorrection


@cache
def load_pretrained_truncation_model() -> TruncationModel:
    """Return the corrections that ship with the package."""
    return msgspec.json.decode(TRUNCATION_MODEL_PATH.read_bytes(), type=TruncationModel)
