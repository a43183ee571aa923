"""Write a study's report: an HTML page, each table as LaTeX, and each figure as SVG and PDF."""

import logging
import re
from collections.abc import Iterator
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import polars as pl

from dormant.common.progress import track_progress
from dormant.formats.latex import format_latex_table
from dormant.reports.page import render_page
from dormant.reports.study_figures import (
    FigureGroup,
    Panel,
    apply_display_names,
    build_iac_figures,
    build_snoring_figures,
)
from dormant.research.studies.directory import PAGE_FILE, write_study
from dormant.research.studies.study import Study

log = logging.getLogger(__name__)

_TITLES = {"snoring": "The snoring study", "iac": "The IaC study"}
_INTRODUCTIONS = {
    "snoring": "Hindsight labels use every fix that is known today. Snoring labels use the fixes"
    " that were known at the last training release. In a snoring evaluation, both the training and"
    " the test labels use the fixes that were known at the last test release.",
    "iac": "Both protocols test the same releases. Under 'known', a model is trained on the labels"
    " that were known at the date of the tested release. Under 'hindsight', which is the paper's"
    " protocol, it is trained on today's labels, which were not available at that date.",
}
_QUESTIONS = {
    "snoring": {
        "rq1": "Does snoring make learners worse?",
        "rq2": "Does snoring mislead an evaluation?",
        "rq3": "Does it help to drop the last releases?",
    },
    "iac": {
        "rq1": "Which learner predicts best?",
        "rq2": "Which set of metrics predicts best?",
        "rq3": "Which metrics are selected?",
    },
}
_SUMMARY_TABLES = ("summary", "hindsight", "ranks")
# The report contains only the tables that have a caption.
_CAPTIONS = {
    "summary": "Means over the projects. A baseline flags as many files as the learners do"
    " (in the IaC study, as the forest does). Compare only rows with the same number of projects",
    "hindsight": "The gain of each learner from hindsight labels",
    "ranks": "Learners and baselines with snoring labels: means, and Scott-Knott ESD ranks",
    "rq1-ranks": "Learners and baselines: means, and Scott-Knott ESD ranks",
    "rq2-ranks": "Metric sets and baselines: means, and Scott-Knott ESD ranks",
    "rq1-loss": "The fraction of the hindsight score that is lost with snoring labels",
    "rq1-means": "Hindsight against snoring: means over all learners and projects",
    "rq1-projects": "Hindsight against snoring: each project's mean over the learners",
    "rq1-tests": "Hindsight against snoring: medians, rank-sum test and Cliff's delta",
    "rq2-bias": "The error of a snoring evaluation, as a fraction of the hindsight score",
    "rq2-means": "Hindsight against a snoring evaluation: means over all learners and projects",
    "rq2-projects": "Hindsight against a snoring evaluation: each project's mean over the learners",
    "rq2-selection": "Whether a snoring evaluation selects the best learner (in a tie, the"
    " fraction of the selected learners that are best)",
    "rq2-ranking": "Rank correlation of the learners' scores with hindsight and with snoring",
    "rq2-tests": "Hindsight against a snoring evaluation: medians, rank-sum test and Cliff's delta",
    "rq3-gain": "Means before and after dropping releases, and a signed-rank test over projects",
    "rq3-learners": "Each learner's mean before and after dropping the last release",
    "rq3-projects": "Each project's mean before and after dropping releases",
    "rq3-permutation": "Permutation test of dropping the last release",
    "rq1-best": "Projects where a learner has the best AUC-PR, or exceeds every baseline",
    "rq1-statistics": "Learners and baselines over the projects",
    "rq1-pairs": "Pairs of learners: signed-rank test and Cohen's d",
    "rq1-baselines": "The random forest against each baseline",
    "rq2-statistics": "Metric sets and baselines over the projects",
    "rq2-pairs": "Pairs of metric sets: signed-rank test and Cohen's d",
    "rq3-statistics": "The forest with the selected metrics, on the last tested release",
    "rq3-metrics": "The number of projects that select each metric",
    "rq3-combinations": "The most frequently selected combinations of metrics",
    "rq3-selected": "The metrics that each project selects",
    "projects": "The projects studied, and the releases tested in each",
}


class _PlotGroup(NamedTuple):
    """A `FigureGroup` with its axes and its file name."""

    section_id: str
    title: str
    table_name: str
    panels: list[Panel]
    file_stem: str  # The path relative to the study's directory, without the suffix.


class _CaptionedTable(NamedTuple):
    name: str
    caption: str
    frame: pl.DataFrame  # The table with display names.


class _Section(NamedTuple):
    """A section of the page, with the figures and tables of the summary or of one question."""

    id: str
    link_text: str
    heading: str
    introduction: str
    plot_groups: list[_PlotGroup]
    tables: list[_CaptionedTable]


def write_study_report(study: Study, directory: Path) -> None:
    """Write the manifest, the CSV tables and the report of `study` to `directory`."""
    write_study(study, directory, render_study_files(study))


def render_study_files(study: Study) -> dict[str, bytes]:
    """Return the content of each file of the report, by its path in the study's directory.

    The SVG and PDF files are omitted if matplotlib is not installed.
    """
    build_figures = build_snoring_figures if study.name == "snoring" else build_iac_figures
    plot_groups = list(map(_create_plot_group, build_figures(study.tables)))
    tables = [
        _CaptionedTable(name, _CAPTIONS[name], apply_display_names(table))
        for name, table in study.tables.items()
        if name in _CAPTIONS
    ]
    files = {
        f"latex/{name}.tex": format_latex_table(frame.columns, frame.rows(), caption).encode()
        for name, caption, frame in tables
    }
    if has_matplotlib := bool(find_spec("matplotlib")):
        from dormant.reports.study_plots import render_plot_files

        for group in track_progress(plot_groups, "Drawing", len(plot_groups)):
            for suffix, content in render_plot_files(group.panels):
                files[f"{group.file_stem}.{suffix}"] = content
    else:
        log.info(
            "The figures are not saved as SVG and PDF, because matplotlib is missing. In a clone"
            " of Dormant, run: pip install '.[study]'"
        )
    page_sections = list(_iter_sections(study.name, plot_groups, tables))
    page = render_page(
        "study.html",
        study=study,
        title=_TITLES[study.name],
        version=version("dormant"),
        has_plot_files=has_matplotlib,
        page_sections=page_sections,
        sections=[(section.id, section.link_text) for section in page_sections],
    )
    return files | {PAGE_FILE: page.encode()}


def _create_plot_group(group: FigureGroup) -> _PlotGroup:
    words = re.findall(r"[a-z\d]+", f"{group.section_id} {group.title}".lower())
    file_stem = f"figures/{'-'.join(words)}"
    return _PlotGroup(
        group.section_id, group.title, group.table_name, group.build_panels(), file_stem
    )


def _iter_sections(
    study_name: str, plot_groups: list[_PlotGroup], tables: list[_CaptionedTable]
) -> Iterator[_Section]:
    """Yield the sections that have at least one table, in the order of the page."""
    questions = _QUESTIONS[study_name]
    for section_id in ("summary", *questions, "projects"):
        section_tables = [table for table in tables if _get_section_id(table.name) == section_id]
        if not section_tables:
            continue
        question = questions.get(section_id)
        link_text = section_id.upper() if question else section_id.capitalize()
        yield _Section(
            id=section_id,
            link_text=link_text,
            heading=f"{link_text}. {question}" if question else link_text,
            introduction=_INTRODUCTIONS[study_name] if section_id == "summary" else "",
            plot_groups=[group for group in plot_groups if group.section_id == section_id],
            tables=section_tables,
        )


def _get_section_id(table_name: str) -> str:
    return "summary" if table_name in _SUMMARY_TABLES else table_name.partition("-")[0]
