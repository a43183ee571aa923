"""The interface through which a backtest uses a fitted model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from dormant.common.arrays import BoolArray, FloatArray

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Prediction:
    """The output of a model, with one value for each row in both arrays."""

    risk: FloatArray
    flagged: BoolArray  # The predicted labels.
    is_probability: bool = True  # False if `risk` is useful only for ranking.


class Predictor(Protocol):
    """A fitted model that predicts the rows of a table."""

    @property
    def columns(self) -> list[str]:
        """Return the names of the metrics that `predict` reads."""

    def predict(self, table: "pl.DataFrame") -> Prediction:
        """Return the risk and the predicted label of each row of `table`, in row order."""
