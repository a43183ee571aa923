"""The list of all metric families, and the selection of metrics by the names that users pass.

To add a metric, add it to its family. To add a family, list it here. A *set* is a name that selects
one or more families, and a *bundle* is a name that selects several sets.
"""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from dormant.common.errors import create_unknown_name_error
from dormant.config.options import GRAINS
from dormant.metrics.ansible import ANSIBLE_FAMILY
from dormant.metrics.base import AnyMetricFamily
from dormant.metrics.process import PROCESS_FAMILIES
from dormant.metrics.product import DELTA_FAMILY, PRODUCT_FAMILIES

if TYPE_CHECKING:  # Measuring files on disk reads no settings, so it must not pay for the import.
    from dormant.config.settings import Settings

# The file metrics that need no numpy, whose import would take a sixth of a small preset's time.
FAMILIES_WITHOUT_RISK: tuple[AnyMetricFamily, ...] = (
    *PRODUCT_FAMILIES,
    DELTA_FAMILY,
    *PROCESS_FAMILIES,
)
SET_BUNDLES = {"iac": ("ansible", "delta", "process")}
# The baselines and the effort measures need these, so every table that can have them does.
_SIZE_METRIC_IDS = ("la", "ld", "lines_code", "characters")


def list_file_families() -> tuple[AnyMetricFamily, ...]:
    """Return the families of the file grain, in the order of a table's columns."""
    from dormant.metrics.risk.features import RISK_FAMILY

    return (*FAMILIES_WITHOUT_RISK, RISK_FAMILY)


def list_grain_families(grain: str) -> tuple[AnyMetricFamily, ...]:
    """Return the families of the "commit", "function" or "line" grain, which all import numpy."""
    from dormant.metrics.changes.kamei import KAMEI_FAMILY
    from dormant.metrics.functions.code import FUNCTION_CODE_FAMILY
    from dormant.metrics.functions.history import FUNCTION_HISTORY_FAMILY
    from dormant.metrics.lines.features import LINE_FAMILY

    families_by_grain: dict[str, tuple[AnyMetricFamily, ...]] = {
        "commit": (KAMEI_FAMILY,),
        "function": (FUNCTION_CODE_FAMILY, FUNCTION_HISTORY_FAMILY),
        "line": (LINE_FAMILY,),
    }
    return families_by_grain[grain]


def list_set_names(families: Iterable[AnyMetricFamily] = ()) -> list[str]:
    """Return the distinct sets of `families`, or by default of all file families."""
    return list(
        dict.fromkeys(name for family in families or list_file_families() for name in family.sets)
    )


def list_metric_ids(set_names: Iterable[str]) -> list[str]:
    """Return the ids of the file metrics that are in any of the sets, in column order."""
    requested_sets = set(set_names)
    families = list_file_families() if "risk" in requested_sets else FAMILIES_WITHOUT_RISK
    return [
        metric.id
        for family in families
        if not requested_sets.isdisjoint(family.sets)
        for metric in family.metrics
    ]


def parse_set_names(values: Iterable[str], families: Iterable[AnyMetricFamily]) -> list[str]:
    """Return the set names in the user's `values`. Raise if one is not a set of `families`."""
    valid_names = list_set_names(families)
    names = _split_names(values)
    for name in names:
        if name not in valid_names:
            raise create_unknown_name_error("metric set", name, valid_names)
    return names


def validate_grain(grain: str) -> None:
    """Raise an error unless `grain` is one of `GRAINS`."""
    if grain not in GRAINS:
        raise create_unknown_name_error("grain", str(grain), GRAINS)


def select_metric_ids(grain: str, settings: "Settings") -> list[str]:
    """Return the ids of the metrics that `settings.metrics` selects for a table of `grain`.

    For the file grain, the result is empty if the settings name none, because the default then
    depends on the files; see `select_default_metric_ids`.
    """
    from dormant.config.settings import PRESETS

    validate_grain(grain)
    if grain == "file":
        return select_file_metric_ids(settings.metrics) if settings.metrics else []
    # The metrics of a preset are those of files, so they do not apply to another grain.
    is_from_preset = settings.metrics == PRESETS.get(settings.preset, {}).get("metrics")
    return _select_grain_metric_ids(grain, () if is_from_preset else settings.metrics)


def select_file_metric_ids(values: Iterable[str]) -> list[str]:
    """Return `lines_code` and the file metrics that `values` name, in column order.

    Each name is a set, a bundle, a metric id or "all". An empty list means "all".
    """
    names = _split_names(values) or ["all"]
    set_names = list_set_names(FAMILIES_WITHOUT_RISK)
    if not set(names) <= {*set_names, *SET_BUNDLES, *list_metric_ids(set_names)}:
        set_names = list_set_names()  # Only now is the risk family imported.
    all_ids = list_metric_ids(set_names)
    bundles = {**SET_BUNDLES, "all": set_names}
    selected_ids = {"lines_code"}
    for name in names:
        matching_ids = [name] if name in all_ids else list_metric_ids(bundles.get(name, [name]))
        if not matching_ids:
            if "_" in name:  # No set has an underscore in its name.
                raise create_unknown_name_error("metric", name, all_ids)
            raise create_unknown_name_error("metric set", name, [*set_names, *bundles])
        selected_ids.update(matching_ids)
    return [metric_id for metric_id in all_ids if metric_id in selected_ids]


def select_default_metric_ids(product_metric_ids: Collection[str]) -> list[str]:
    """Return the default columns of a table of files.

    These are `product_metric_ids`, which are the product metrics that at least one file has, the
    deltas if any file is Ansible, and all process and risk metrics.
    """
    has_ansible = ANSIBLE_FAMILY.metrics[0].id in product_metric_ids
    delta_sets = ["delta"] if has_ansible else []
    process_sets = [family.sets[0] for family in PROCESS_FAMILIES]
    return select_file_metric_ids([*product_metric_ids, *delta_sets, "risk", *process_sets])


def _select_grain_metric_ids(grain: str, values: Iterable[str]) -> list[str]:
    """Return the size metrics of `grain` and those that `values` name. An empty list means all."""
    ids_by_name = {
        family.sets[0]: [metric.id for metric in family.metrics]
        for family in list_grain_families(grain)
    }
    all_ids = [metric_id for family_ids in ids_by_name.values() for metric_id in family_ids]
    ids_by_name |= {"all": all_ids} | {metric_id: [metric_id] for metric_id in all_ids}
    selected_ids = set(_SIZE_METRIC_IDS)
    for name in _split_names(values) or ["all"]:
        if name not in ids_by_name:
            raise create_unknown_name_error(f"metric of a {grain}", name, ids_by_name)
        selected_ids.update(ids_by_name[name])
    return [metric_id for metric_id in all_ids if metric_id in selected_ids]


def _split_names(values: Iterable[str]) -> list[str]:
    """Return the lower-case names in `values`, each of which may list several with commas."""
    return " ".join(values).lower().replace(",", " ").split()
