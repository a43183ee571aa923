"""Compute the axes and box plots of charts.

Positions are percentages, so that a page can draw a chart at any width.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import quantiles
from typing import NamedTuple, Self

from dormant.formats.values import is_finite_number

MAX_TICK_INTERVALS = 5  # Rounding the two ends outwards can add an interval.
WHISKER_IQR_FACTOR = 1.5  # the maximum length of a whisker, in interquartile ranges


@dataclass(frozen=True)
class Axis:
    """A linear axis that runs from its first tick to its last."""

    ticks: tuple[float, ...]  # ascending and evenly spaced

    @classmethod
    def from_values(cls, values: Iterable[float | None]) -> Self:
        """Return an axis that covers zero and every finite number in `values`.

        The tick interval is 1, 2 or 5 times a power of ten.
        """
        finite_values = [0.0, *(value for value in values if value and is_finite_number(value))]
        minimum = min(finite_values)
        maximum = max(finite_values) if any(finite_values) else 1.0
        value_range = maximum - minimum
        magnitude = 10.0 ** math.floor(math.log10(value_range / MAX_TICK_INTERVALS))
        interval = next(
            magnitude * factor
            for factor in (1, 2, 5, 10, 20)
            if magnitude * factor * MAX_TICK_INTERVALS >= value_range
        )
        # Rounding to nine digits removes floating-point errors such as 0.30000000000000004.
        first_index = math.floor(round(minimum / interval, 9))
        last_index = math.ceil(round(maximum / interval, 9))
        indexes = range(first_index, last_index + 1)
        return cls(tuple(float(f"{index * interval:.9g}") for index in indexes))

    def to_percent(self, value: float) -> float:
        """Return the position of `value`, from 0 at the first tick to 100 at the last."""
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


class BoxPlotStatistics(NamedTuple):
    """The values that Tukey's box plot of one sample shows."""

    lower_whisker: float
    first_quartile: float
    median: float
    third_quartile: float
    upper_whisker: float
    outliers: list[float]  # the values beyond the whiskers


def compute_box_plot(values: Iterable[float | None]) -> BoxPlotStatistics | None:
    """Return the box plot of the finite numbers in `values`, or None if there are none.

    Each whisker ends at the most extreme value within 1.5 interquartile ranges of the box.
    """
    sample = sorted(value for value in values if value is not None and is_finite_number(value))
    if not sample:
        return None
    quartiles = quantiles(sample, method="inclusive") if len(sample) > 1 else sample * 3
    first_quartile, median, third_quartile = quartiles
    max_whisker_length = WHISKER_IQR_FACTOR * (third_quartile - first_quartile)
    lower_fence = first_quartile - max_whisker_length
    upper_fence = third_quartile + max_whisker_length
    inliers = [value for value in sample if lower_fence <= value <= upper_fence]
    return BoxPlotStatistics(
        lower_whisker=min(inliers[0], first_quartile),
        first_quartile=first_quartile,
        median=median,
        third_quartile=third_quartile,
        upper_whisker=max(inliers[-1], third_quartile),
        outliers=[value for value in sample if not inliers[0] <= value <= inliers[-1]],
    )
