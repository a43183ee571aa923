"""Render a study's box plots as SVG and PDF files. Equal input gives byte-identical files."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from math import ceil, nan
from typing import Any
from warnings import catch_warnings

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dormant.common.escaping import escape_for_terminal
from dormant.common.text import truncate_text
from dormant.reports.charts import compute_box_plot
from dormant.reports.study_figures import Panel, StudyFigure

HIGHLIGHT_COLOUR = "#e07b3c"
REFERENCE_COLOUR = "#8f9bb3"
MAX_LABEL_LENGTH = 60  # In characters.

# All lengths are in inches. A panel consists of a plot and the margins around it.
PREFERRED_WIDTH = 7.0
MIN_PANEL_WIDTH = 1.8
MIN_PLOT_HEIGHT = 1.3
ROW_HEIGHT = 0.17
AXIS_TITLE_WIDTH = 0.4
CHARACTER_WIDTH = 0.06
RIGHT_MARGIN = 0.55  # For the table value beside each box.
BOTTOM_MARGIN = 0.45
TOP_MARGIN = 0.3

_MATPLOTLIB_SETTINGS: Any = {
    "font.size": 7,
    "pdf.fonttype": 42,  # TrueType, because publishers reject Type 3 fonts.
    "text.parse_math": False,  # A "$" in a project's name must not start a formula.
    "svg.hashsalt": "0",  # Otherwise the ids of the elements are random.
    "svg.fonttype": "none",  # Text is stored as text instead of paths.
}
# None omits the creation date, which would make every file differ.
_METADATA_BY_FORMAT = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def render_plot_files(panels: Sequence[Panel]) -> Iterator[tuple[str, bytes]]:
    """Yield the suffix and the content of one file per format, with `panels` in a grid."""
    # matplotlib warns about every character that its font lacks.
    with rc_context(_MATPLOTLIB_SETTINGS), catch_warnings(action="ignore"):
        canvas = _draw_panels(panels)
        for suffix, metadata in _METADATA_BY_FORMAT.items():
            buffer = BytesIO()
            canvas.savefig(buffer, format=suffix, metadata=metadata)
            yield suffix, buffer.getvalue()


def _draw_panels(panels: Sequence[Panel]) -> Figure:
    """Return a grid of plots with one row per box label. Only the first column shows the labels."""
    labels = list(dict.fromkeys(label for panel in panels for label in panel.figure.samples))
    label_texts = [truncate_text(escape_for_terminal(label), MAX_LABEL_LENGTH) for label in labels]
    column_count = min(len(panels), 2 if len(panels) == 4 else 3)
    row_count = ceil(len(panels) / column_count)
    label_width = AXIS_TITLE_WIDTH + CHARACTER_WIDTH * max(map(len, label_texts))
    available_width = (PREFERRED_WIDTH - label_width) / column_count
    panel_width = min(max(available_width, MIN_PANEL_WIDTH), PREFERRED_WIDTH / 2)
    plot_height = max(ROW_HEIGHT * len(labels), MIN_PLOT_HEIGHT)
    panel_height = BOTTOM_MARGIN + plot_height + TOP_MARGIN
    width, height = label_width + panel_width * column_count, panel_height * row_count

    canvas = Figure((width, height))
    for panel_index, panel in enumerate(panels):
        grid_row, grid_column = divmod(panel_index, column_count)
        left = label_width + grid_column * panel_width
        bottom = height - (grid_row + 1) * panel_height + BOTTOM_MARGIN
        plot_width = panel_width - RIGHT_MARGIN
        relative_bounds = left / width, bottom / height, plot_width / width, plot_height / height
        axes = canvas.add_axes(relative_bounds, ylim=(len(labels) - 0.5, -0.5), yticks=[])
        _draw_panel(axes, panel, labels)
        if grid_column == 0:
            # The labels are plain text, because tick labels take much longer to lay out.
            transform = axes.get_yaxis_transform()
            for row, text in enumerate(label_texts):
                axes.text(-0.03, row, text, transform=transform, ha="right", va="center")
    canvas.supylabel(panels[0].figure.label_axis_title, x=0.05 / width, fontsize="medium")
    return canvas


def _draw_panel(axes: Axes, panel: Panel, labels: list[str]) -> None:
    """Draw the boxes, the value axis and the table values. `labels` determines each box's row."""
    figure, ticks = panel.figure, panel.axis.ticks
    labels_by_row = {labels.index(label): label for label in figure.samples}
    _draw_boxes(axes, figure, labels_by_row)
    table_values = [
        nan if value is None else value
        for value in map(figure.table_values.get, labels_by_row.values())
    ]
    if figure.statistic == "mean":
        rows = list(labels_by_row)
        axes.plot(table_values, rows, "D", color="white", markeredgecolor="black", markersize=3)
    axes.set(xlim=(ticks[0], ticks[-1]), xlabel=figure.value_axis_title)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    title = "" if figure.caption == figure.value_axis_title else figure.caption
    axes.set_title(title, y=1, fontsize="medium")
    axes.grid(axis="x", color="gainsboro", linewidth=0.5)
    axes.set_axisbelow(True)
    transform = axes.get_yaxis_transform()
    for row, value in zip(labels_by_row, table_values, strict=True):
        axes.text(1.03, row, f"{value:.2f}".replace("nan", "-"), transform=transform, va="center")
    axes.text(1.03, 1.01, figure.statistic, transform=axes.transAxes, style="italic")


def _draw_boxes(axes: Axes, figure: StudyFigure, labels_by_row: dict[int, str]) -> None:
    """Draw the whiskers, box, median and outliers of each sample that has a defined value."""
    boxes_by_row = {
        row: box
        for row, label in labels_by_row.items()
        if (box := compute_box_plot(figure.samples[label]))
    }
    if not boxes_by_row:
        return
    rows = list(boxes_by_row)
    lower_whiskers, first_quartiles, medians, third_quartiles, upper_whiskers, _ = zip(
        *boxes_by_row.values(), strict=True
    )
    colours = [
        HIGHLIGHT_COLOUR if labels_by_row[row] in figure.highlighted_labels else REFERENCE_COLOUR
        for row in rows
    ]
    axes.hlines(rows, lower_whiskers, upper_whiskers, "dimgrey", linewidth=0.7)
    axes.hlines(rows, first_quartiles, third_quartiles, colours, linewidth=7)
    axes.plot(medians, rows, "k|", markersize=9)
    outliers = [(value, row) for row, box in boxes_by_row.items() for value in box.outliers]
    axes.scatter([value for value, _ in outliers], [row for _, row in outliers], s=1, c="dimgrey")
