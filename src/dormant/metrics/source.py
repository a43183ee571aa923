"""The product metrics of source code: functions, cyclomatic complexity, nesting and unit sizes."""

from dormant.languages.outline import Outline
from dormant.languages.units import Unit
from dormant.metrics.base import DORMANT_SOURCE, Metric, MetricFamily, compute_mean


def _list_complexities(outline: Outline) -> list[int]:
    """Return the cyclomatic complexity of each unit, excluding the units nested in it."""
    return [decision_count + 1 for decision_count in outline.decision_counts]


def _count_functions(outline: Outline) -> int:
    return sum(unit.kind == "function" for unit in outline.units)


def _list_line_counts(units: list[Unit]) -> list[int]:
    return [unit.end - unit.start + 1 for unit in units]


SOURCE_FAMILY: MetricFamily[Outline] = MetricFamily(
    title="Source code",
    description=(
        "These metrics apply to every language that has a [grammar](files.md#languages). A "
        "*decision* is an `if`, a loop, a `case`, a `catch`, a conditional expression, or a "
        "short-circuit `and` or `or`."
    ),
    source=DORMANT_SOURCE,
    sets=("source", "terraform"),
    metrics=(
        Metric(
            "num_functions",
            "The number of functions and methods that have a body, and of lambdas that are "
            "assigned to a variable.",
            _count_functions,
        ),
        Metric(
            "cyclomatic_complexity",
            "The number of decisions plus the number of functions, or plus one if there is no "
            "function.",
            lambda outline: outline.total_decision_count + max(1, _count_functions(outline)),
            source="McCabe",
        ),
        Metric(
            "max_complexity",
            "The maximum cyclomatic complexity of a [unit](#units), excluding the units nested in "
            "it.",
            lambda outline: max(_list_complexities(outline), default=0),
            source="McCabe",
        ),
        Metric(
            "avg_complexity",
            "The mean cyclomatic complexity of the units.",
            lambda outline: compute_mean(_list_complexities(outline)),
            source="McCabe",
            is_integer=False,
        ),
        Metric(
            "max_nesting",
            "The maximum nesting depth of blocks. The body of a unit is at depth 0.",
            lambda outline: outline.max_nesting_depth,
        ),
    ),
)
UNIT_FAMILY: MetricFamily[list[Unit]] = MetricFamily(
    title="Units",
    description=(
        "A *unit* is a function, an Ansible task or variable, or a Terraform or Puppet block. Its "
        "size is the number of lines that it spans."
    ),
    source=DORMANT_SOURCE,
    sets=("source", "terraform"),
    metrics=(
        Metric("num_units", "The number of units.", len),
        Metric(
            "max_unit_size",
            "The size of the largest unit.",
            lambda units: max(_list_line_counts(units), default=0),
        ),
        Metric(
            "avg_unit_size",
            "The mean size of the units.",
            lambda units: compute_mean(_list_line_counts(units)),
            is_integer=False,
        ),
    ),
)
