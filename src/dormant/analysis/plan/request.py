"""The options of a plan, and its reading budget."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from dormant.common.errors import DormantError
from dormant.common.text import format_count
from dormant.config.options import RepositoryOptions

if TYPE_CHECKING:
    from dormant.common.arrays import FloatArray

# About an hour of reading. Reviewers are known to find fewer defects beyond that.
DEFAULT_BUDGET_LINES = 400

_PERCENTAGE = re.compile(r"(\d{1,3}(?:[.,]\d+)?|\.\d+) *%")
# A positive integer, with optional thousands separators and an optional unit.
_LINE_COUNT = re.compile(r"([1-9]\d{0,11}|[1-9]\d{0,2}(?:[,_ ]\d{3}){1,3})(?: *lines?)?")


@dataclass(frozen=True)
class Budget:
    """The amount of code that a plan may list."""

    amount: float
    is_fraction: bool  # Whether `amount` is a fraction of all characters of code, instead of lines.

    @classmethod
    def parse(cls, raw_value: int | str | None) -> Self:
        """Parse a line count such as "1,200 lines" or a percentage. None gives the default."""
        if raw_value is None:
            return cls(DEFAULT_BUDGET_LINES, is_fraction=False)
        text = str(raw_value).strip().lower()
        if match := _PERCENTAGE.fullmatch(text):
            percent = float(match[1].replace(",", "."))
            if 0 < percent <= 100:
                return cls(percent / 100, is_fraction=True)
        elif match := _LINE_COUNT.fullmatch(text):
            return cls(int(re.sub(r"\D", "", match[1])), is_fraction=False)
        raise DormantError(
            "`budget=` must be a number of lines, such as 600, or a percentage of the code up to"
            f" 100%, such as 5%, got '{raw_value}'.",
            about=raw_value,
        )

    def count_within_budget(self, line_counts: "FloatArray", character_counts: "FloatArray") -> int:
        """Return how many leading passages of these sizes fit. It is an error if none does.

        The count stops at the first passage that does not fit, even if a later one would. A larger
        budget therefore only appends passages to a plan.
        """
        cumulative_costs = (character_counts if self.is_fraction else line_counts).cumsum()
        if not len(cumulative_costs):
            return 0
        max_cost = self.amount * cumulative_costs[-1] if self.is_fraction else self.amount
        if cumulative_costs[0] > max_cost:
            first_line_count = int(line_counts[0])
            raise DormantError(
                "The budget is smaller than the first passage, which has"
                f" {format_count(first_line_count, 'line')}. Pass `budget={first_line_count}` or"
                " more.",
            )
        return int((cumulative_costs <= max_cost).sum())


@dataclass(frozen=True, kw_only=True)
class PlanRequest:
    """The options of a plan. `since`, `under` and `owners` restrict it, but change no risk."""

    budget: Budget = field(default_factory=lambda: Budget.parse(None))
    since: str | None = None  # Select only the lines that were written after this revision.
    # Directories or files. None selects the subdirectory by which the repository was named, if any.
    under: Sequence[str] | None = None
    owners: Sequence[str] = ()  # Select only the files that CODEOWNERS assigns to any of these.
    coverage_paths: Sequence[str] = ()  # With coverage reports, untested lines come first.
    options: RepositoryOptions = field(default_factory=RepositoryOptions)
