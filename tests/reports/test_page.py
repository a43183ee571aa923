"""Tests for the chart geometry, the value formatting and the macros that all pages share."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dormant.formats.values import format_cell, format_duration
from dormant.reports.charts import Axis, compute_box_plot
from dormant.reports.page import _create_environment

SAMPLES = st.lists(st.floats(-1e6, 1e6).map(lambda value: round(value, 6)), min_size=1, max_size=30)


def render_macro(call, **variables):
    """Return the HTML of `call`, a Jinja expression that calls a macro of macros.html."""
    source = '{% import "macros.html" as macros %}{{ macros.' + call + " }}"
    return _create_environment().from_string(source).render(variables)


@settings(derandomize=True, deadline=None)
@given(SAMPLES)
def test_axis_covers_zero_and_every_value_with_few_ticks(values):
    axis = Axis.from_values([*values, None, float("nan")])
    assert 0 in axis.ticks and 2 <= len(axis.ticks) <= 8
    assert all(0 <= axis.to_percent(value) <= 100 for value in values)


@settings(derandomize=True, deadline=None)
@given(SAMPLES)
def test_box_plot_quartiles_match_numpy(values):
    box = compute_box_plot([None, *values])
    quartiles = (box.first_quartile, box.median, box.third_quartile)
    assert quartiles == pytest.approx(np.percentile(values, [25, 50, 75]), abs=1e-6)
    for value in values:
        assert box.lower_whisker <= value <= box.upper_whisker or value in box.outliers


def test_box_plot_separates_outliers_and_ignores_undefined_values():
    assert compute_box_plot([1, 2, 3, 4, 50]) == (1, 2, 3, 4, 4, [50])
    assert compute_box_plot([None, float("nan")]) is None


def test_format_cell_formats_each_type():
    values = [1234, 0.12345, 0.00002, True, ["a", "b"], float("nan")]
    expected = ["1,234", "0.123", "2.0e-05", "yes", "a, b", format_cell(None)]
    assert list(map(format_cell, values)) == expected


def test_format_duration_chooses_a_readable_unit():
    expected = ["under a day", "1 day", "2 months", "1 year", "1.5 years", "10 years"]
    assert list(map(format_duration, [0.5, 1, 60, 355, 548, 3652])) == expected


def test_bars_start_at_zero_for_positive_and_negative_values():
    values = {"positive": 1.0, "negative": -1.0, "undefined": None}
    html = render_macro("render_bar_chart(values)", values=values)
    rectangles = re.findall(r'<rect x="(.*?)%" width="(.*?)%"', html)
    assert rectangles == [("50.0", "50.0"), ("0.0", "50.0")]


@pytest.mark.parametrize(
    "call",
    [
        "render_table([label, 'n'], [[label, 1], [label, none]], label)",
        "render_bar_chart({label: 1}, label)",
    ],
)
def test_macros_escape_labels(call):
    html = render_macro(call, label='"><img src=x>\u202e')
    assert "<img" not in html and "\u202e" not in html
    assert "&#34;&gt;&lt;img src=x&gt;" in html
