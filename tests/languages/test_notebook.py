"""Jupyter notebooks with IPython syntax, cells in other languages, or truncated JSON."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.languages.registry import get_language

NOTEBOOK = get_language("analysis.ipynb")
FUNCTION_CELL = "def count_rows(rows):\n    total = len(rows)\n    return total"


def build_notebook(*sources):
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    return json.dumps({"cells": cells}, indent=1).encode()


def find_line_number(text, fragment):
    return text[: text.index(fragment)].count(b"\n") + 1


@pytest.mark.parametrize(
    "earlier_cell",
    [
        '%%bash\nfor file in data/*.csv; do\n  gzip "$file"\ndone',
        "\n%%sql\nSELECT count(*) FROM (\n  orders",
        "%%html\n<p>'''</p>",
        "%%writefile notes.txt\ndef not_a_function():\n    pass",
        "%matplotlib inline\n!for file in *; do echo $file; done",
        "if is_remote:\n    files = !ls (\n    %cd data",
        "len??",
        'text = """never closed',
    ],
)
def test_ipython_syntax_does_not_hide_later_functions(earlier_cell):
    text = build_notebook("import os", earlier_cell, FUNCTION_CELL)
    start = find_line_number(text, b"def count_rows")
    assert NOTEBOOK.find_units(text) == [("count_rows", "function", start, start + 2)]
    assert NOTEBOOK.extract_code_lines(text)[start] == b"total=len(rows)"


@pytest.mark.parametrize("magic", ["%%time", "%%capture output", "%%writefile rows.py"])
def test_cell_magic_that_runs_python_retains_its_functions(magic):
    units = NOTEBOOK.find_units(build_notebook(f"{magic}\n{FUNCTION_CELL}"))
    assert [unit.name for unit in units] == ["count_rows"]


def test_cell_in_another_language_counts_as_code():
    code_lines = NOTEBOOK.extract_code_lines(build_notebook("%%bash\ngzip data"))
    assert [line for line in code_lines if line] == [b"%%bash", b"gzip data"]


CELL_FRAGMENTS = ["%%bash", "%%time", "%cd", "!", "\n", "\r", "'''", '"', "#", "(", "def f():", " "]
cell_sources = st.lists(st.sampled_from(CELL_FRAGMENTS), max_size=8).map("".join)


@given(st.lists(cell_sources, max_size=4), st.integers(1, 400))
def test_any_cells_and_truncation_retain_line_numbers(sources, length):
    text = build_notebook(*sources, FUNCTION_CELL)
    assert (
        NOTEBOOK.extract_code_lines(text)[find_line_number(text, b"total = ") - 1]
        == b"total=len(rows)"
    )
    truncated_text = text[:length].rstrip()
    assert len(NOTEBOOK.extract_code_lines(truncated_text)) == truncated_text.count(b"\n") + 1
