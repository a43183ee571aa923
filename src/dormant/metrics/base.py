"""The types from which the catalogue is built: a metric, and a family of metrics."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from msgspec import Struct

Inputs = TypeVar("Inputs")  # The object from which the metrics of a family are computed.
MetricValues = dict[str, int | float | None]  # By metric id. None means "could not be computed".

IAC_PAPER = "Dalla Palma et al."
DORMANT_SOURCE = "Dormant"  # The source of a metric that this project defined.
DECIMAL_PLACES = 6  # A table stores fractional metrics rounded to this precision.


class Metric(Struct, Generic[Inputs], frozen=True):
    """One column of a table: its definition for users, and the function that computes it."""

    id: str
    definition: str  # Markdown, for the reference page.
    # It returns a number or None, or an array or series if `Inputs` describes many rows.
    compute: Callable[[Inputs], Any]
    source: str = ""  # The publication that defines it, if that differs from the family's.
    is_integer: bool = True


class MetricFamily(Struct, Generic[Inputs], frozen=True):
    """Metrics that are computed from the same inputs, and form a section of the reference page."""

    title: str
    description: str
    source: str  # The publication that defines the metrics.
    sets: tuple[str, ...]  # The values of `metrics=` that select it. The first is its own.
    metrics: tuple[Metric[Inputs], ...]

    def compute_values(self, inputs: Inputs | None) -> MetricValues:
        """Return each metric's value. Without `inputs`, as after a syntax error, all are None."""
        if inputs is None:
            return dict.fromkeys(metric.id for metric in self.metrics)
        return {metric.id: metric.compute(inputs) for metric in self.metrics}


# For collections that mix families with different inputs.
AnyMetric = Metric[Any]
AnyMetricFamily = MetricFamily[Any]


def compute_mean(values: list[int]) -> float:
    """Return the arithmetic mean, or 0 for no values, as in the published data sets."""
    return sum(values) / len(values) if values else 0.0
