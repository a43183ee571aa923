"""Render a self-contained HTML page from a Jinja template, with every value escaped."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from dormant.common.escaping import escape_for_terminal
from dormant.common.text import format_count, format_percent
from dormant.formats.values import format_cell, format_duration, is_finite_number
from dormant.reports.charts import Axis, compute_box_plot

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


def render_page(template_name: str, **variables: object) -> str:
    """Return the HTML of the file `template_name` in `TEMPLATE_DIRECTORY`."""
    return _create_environment().get_template(template_name).render(variables)


@cache
def _create_environment() -> Environment:
    """Return the Jinja environment, with the filters and functions that all templates can use."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Control characters are escaped too. The exact type check leaves `Markup` unchanged.
        finalize=lambda value: escape_for_terminal(value) if type(value) is str else value,
    )
    environment.filters |= {
        "format_cell": format_cell,
        "format_count": format_count,
        "format_duration": format_duration,
        "format_percent": format_percent,
    }
    environment.tests["finite_number"] = is_finite_number
    environment.globals |= {
        "compute_box_plot": compute_box_plot,
        "create_axis": Axis.from_values,
        "inline_file": _inline_file,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _inline_file(name: str) -> Markup:
    """Return a script, style sheet or image of `TEMPLATE_DIRECTORY`, for embedding unescaped."""
    return Markup((TEMPLATE_DIRECTORY / name).read_text(encoding="utf-8"))
