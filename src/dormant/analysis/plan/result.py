"""The result types of `plan`. Their field names are the JSON keys.

This module does not import numpy at load time, because a cached result does not need it.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Self

from dormant.analysis.summaries import RepositorySummary

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from dormant.common.arrays import FloatArray

_RANKING_DTYPE = [(name, "f8") for name in ("density", "bugs", "lines", "characters")]


@dataclass(frozen=True)
class PassageLocation:
    """The name and the line range of a passage. Lines count from 1, and `end` is included."""

    name: str
    start: int
    end: int


@dataclass(frozen=True)
class Passage:
    """A function, task or resource, a part of a long one, or several consecutive short ones."""

    path: str
    start: int  # Lines count from 1, and `end` is included.
    end: int
    name: str
    risk: float  # The probability that a fix rewrites one of its lines in the next two years.
    reasons: tuple[str, ...]
    hardest: tuple[int, ...]  # The numbers of the lines that deserve the closest reading.
    lines: int  # The number of lines of code.
    bug_share: float  # Its fraction of all bugs expected in the repository.
    untested: tuple[int, ...] = ()  # The numbers of the lines that the coverage reports miss.
    owners: tuple[str, ...] = ()  # According to CODEOWNERS.
    repository: str | None = None  # Set only in a plan of several repositories.

    @property
    def qualified_path(self) -> str:
        """Return `path`, prefixed with the repository's name in a plan of several."""
        return f"{self.repository}/{self.path}" if self.repository else self.path


@dataclass(frozen=True)
class PlanBacktestResult:
    """How well a plan that was made at a past release predicted the later fixes."""

    release: str
    date: datetime
    fixes: int  # The number of fixes that changed the release's lines in the next two years.
    # For "dormant" and each baseline, the fractions of those fixes in 5% and in 20% of the code.
    met: dict[str, tuple[float, ...]]
    expected: float  # The fraction of the fixes that the model predicted for 20% of the code.


@dataclass(frozen=True)
class PlanSummary(RepositorySummary):
    """The size, the expected yield and the backtest result of a plan."""

    repository: str
    commit: str
    date: datetime
    history_start: datetime  # The date from which the history was read.
    headline: str
    lines: int  # The number of lines to read, including comments.
    code_share: float  # The plan's fraction of the characters of code in its scope.
    bug_share: float  # The plan's fraction of the bugs expected in its scope.
    track_record: str  # The result of the backtest.
    trials: tuple[PlanBacktestResult, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    """The result of `plan`: the passages in reading order, and a summary."""

    passages: tuple[Passage, ...]
    summary: PlanSummary


@dataclass(frozen=True)
class RankedPassages:
    """The scores and sizes of all passages in a plan's scope, in the plan's order.

    They include the passages beyond the budget, so that plans of several repositories can be
    merged.
    """

    packed_table: bytes

    @classmethod
    def from_columns(
        cls,
        densities: "FloatArray",
        bug_counts: "FloatArray",
        line_counts: "FloatArray",
        character_counts: "FloatArray",
    ) -> Self:
        """Pack the columns of `table`."""
        import numpy as np

        return cls(
            np.column_stack([densities, bug_counts, line_counts, character_counts]).tobytes()
        )

    @property
    def table(self) -> "NDArray[np.void]":
        """Return a structured array with one row for each passage.

        `bugs` is the expected number of bugs, and `density` is that number per character of
        reading cost. `lines` includes comments, and `characters` counts only code.
        """
        import numpy as np

        return np.frombuffer(self.packed_table, _RANKING_DTYPE)
