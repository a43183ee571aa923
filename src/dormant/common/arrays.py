"""Type aliases and helper functions for numpy arrays."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]
IntArray = NDArray[np.int64]
# Rows of a table as one array for each metric name. All the arrays have the same length.
MetricColumns = Mapping[str, FloatArray]
Scalar = TypeVar("Scalar", bound=np.generic)


def find_distinct_values(values: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return `np.unique(values)`, which without the counts would import all of `numpy.ma`."""
    distinct_values, _ = np.unique(values, return_counts=True)
    return distinct_values
