"""Product metrics, which depend only on a file's path and content, and their deltas."""

from collections.abc import Callable, Collection
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from dormant.languages.definitions.ansible import ANSIBLE
from dormant.languages.definitions.infrastructure import TERRAFORM
from dormant.languages.registry import get_language, is_script_candidate
from dormant.metrics.ansible import ANSIBLE_FAMILY, AnsibleInputs
from dormant.metrics.base import (
    IAC_PAPER,
    AnyMetric,
    AnyMetricFamily,
    Metric,
    MetricFamily,
    MetricValues,
)
from dormant.metrics.parsed_file import ParsedFile
from dormant.metrics.source import SOURCE_FAMILY, UNIT_FAMILY
from dormant.metrics.terraform import TERRAFORM_FAMILY, TerraformInputs
from dormant.metrics.text import TEXT_FAMILY


class _ProductFamily(NamedTuple):
    """A family of product metrics, and how to compute it for a file."""

    family: AnyMetricFamily
    is_applicable: Callable[[ParsedFile], bool]
    build_inputs: Callable[[ParsedFile], object]  # It returns None if the file cannot be parsed.


_PRODUCT_FAMILIES = (
    _ProductFamily(TEXT_FAMILY, is_applicable=lambda _file: True, build_inputs=lambda file: file),
    _ProductFamily(
        ANSIBLE_FAMILY,
        is_applicable=lambda file: file.is_ansible,
        build_inputs=lambda file: file.playbook and AnsibleInputs(file.playbook, file),
    ),
    _ProductFamily(
        SOURCE_FAMILY,
        is_applicable=lambda file: bool(file.language.grammar),
        build_inputs=lambda file: file.outline,
    ),
    _ProductFamily(
        UNIT_FAMILY,
        is_applicable=lambda file: file.is_ansible or bool(file.language.grammar),
        build_inputs=lambda file: file.units,
    ),
    _ProductFamily(
        TERRAFORM_FAMILY,
        is_applicable=lambda file: file.language is TERRAFORM,
        build_inputs=lambda file: file.outline and TerraformInputs(file.outline, file.lexed),
    ),
)
PRODUCT_FAMILIES = tuple(entry.family for entry in _PRODUCT_FAMILIES)

# By the id of a delta: the product metric whose change it measures.
DELTA_BASE_METRICS: dict[str, AnyMetric] = {
    f"delta_{metric.id}": metric
    for family in (TEXT_FAMILY, ANSIBLE_FAMILY)
    for metric in family.metrics
}


def _compute_delta(values: tuple[Any, Any]) -> Any:
    """Subtract a metric's previous value from its current one. Both may be whole columns."""
    current_value, previous_value = values
    return current_value - previous_value


DELTA_FAMILY: MetricFamily[tuple[Any, Any]] = MetricFamily(
    title="Deltas",
    description=(
        "`dormant mine` computes each delta against the same file in the release's "
        "[predecessor](datasets.md#windows), even if the file had another path there. A delta is "
        "missing if the predecessor has no such file, or if either value is missing."
    ),
    source=IAC_PAPER,
    sets=("delta",),
    metrics=tuple(
        Metric(
            delta_id,
            f"The change in `{base_metric.id}`.",
            _compute_delta,
            is_integer=base_metric.is_integer,
        )
        for delta_id, base_metric in DELTA_BASE_METRICS.items()
    ),
)


def measure_file(path: str, text: bytes, sets: Collection[str]) -> MetricValues:
    """Return the product metrics that are in any of `sets` and apply to the file's language."""
    file = ParsedFile(path, text)
    values: MetricValues = {}
    for family, is_applicable, build_inputs in _PRODUCT_FAMILIES:
        if any(set_name in sets for set_name in family.sets) and is_applicable(file):
            values |= family.compute_values(build_inputs(file))
    return values


def get_path_cache_key(path: str) -> str:
    """Return a key that is equal for two paths at which `measure_file` treats any content alike."""
    language = get_language(path)
    if language is ANSIBLE:
        return f"yaml {path}"  # The directories and the name tell which tool a YAML file is for.
    key = f"{language.name}{PurePosixPath(path).suffix}" if language else "text"
    return f"{key} or script" if is_script_candidate(path) else key


def add_base_metric_ids(metric_ids: Collection[str]) -> set[str]:
    """Return `metric_ids` and the ids of the product metrics that the deltas among them need."""
    base_ids = (
        DELTA_BASE_METRICS[metric_id].id
        for metric_id in metric_ids
        if metric_id in DELTA_BASE_METRICS
    )
    return {*metric_ids, *base_ids}
