"""The selection of metrics by name, and the reference page that is generated from the catalogue."""

from pathlib import Path

import pytest

from dormant.common.errors import DormantError
from dormant.metrics.catalogue import list_metric_ids, list_set_names, select_file_metric_ids
from dormant.metrics.reference import render_reference_page

REFERENCE_PAGE_PATH = Path(__file__).parents[2] / "docs" / "metrics.md"


def test_file_metric_ids_are_unique():
    metric_ids = list_metric_ids(list_set_names())
    assert len(metric_ids) == len(set(metric_ids))


@pytest.mark.parametrize(
    ("name", "expected_count"),
    [("ansible", 46), ("delta", 47), ("process", 17), ("snoring", 16), ("IaC", 108), ("age", 2)],
)
def test_name_selects_expected_number_of_metrics_including_lines_code(name, expected_count):
    metric_ids = select_file_metric_ids([name])
    assert len(metric_ids) == expected_count
    assert "lines_code" in metric_ids


@pytest.mark.parametrize(("name", "suggestion"), [("proces", "process"), ("num_task", "num_tasks")])
def test_misspelled_name_gets_suggestion(name, suggestion):
    with pytest.raises(DormantError, match=f"Did you mean '{suggestion}'"):
        select_file_metric_ids([f"text,{name}"])


def test_reference_page_matches_catalogue():
    assert REFERENCE_PAGE_PATH.read_text(encoding="utf-8") == render_reference_page(), (
        "Run: python -m dormant.metrics.reference > docs/metrics.md"
    )
