"""A study's figures agree with its tables, and its LaTeX compiles."""

import os
import re
import shutil
import subprocess
from statistics import fmean, median
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from dormant.reports import study as study_report
from dormant.reports.charts import Axis
from dormant.reports.study_figures import (
    MAX_RELATIVE_CHANGE,
    Panel,
    build_iac_figures,
    build_snoring_figures,
    get_display_name,
)
from dormant.reports.study_plots import render_plot_files
from dormant.research.studies import iac_tables, snoring_tables
from dormant.research.studies.study import Study

PROJECTS = ["[a]_$x^2$ 100%", "*b&c#{d}", r"\input{e}~<|>", "Zoë\nsecond line"]
MEASURES = [*snoring_tables.MEASURES, "auc_pr"]


def generate_scores(rng, scale=1.0):
    """Return random scores, of which some are undefined."""
    scores = {measure: scale * rng.random() for measure in MEASURES}
    return scores | {measure: None for measure in ("precision", "mcc") if rng.random() < 0.25}


def generate_snoring_tables(seed):
    """The projects differ in their numbers of releases, and the last has no RQ2."""
    rng, rows = np.random.default_rng(seed), []
    for index, project in enumerate(PROJECTS):
        conditions = [("hindsight", 0), *(("snoring", dropped) for dropped in range(index + 2))]
        if project != PROJECTS[-1]:
            conditions.append(("snoring evaluation", 0))
        for labels, dropped in conditions:
            keys = {"project": project, "labels": labels, "dropped": dropped}
            baseline_scores = generate_scores(rng)
            for model in ("j48", "oner", "naive-bayes"):
                # Low hindsight scores put the median bias beyond the figure's clipping limit.
                scores = generate_scores(rng, 0.1 if labels == "hindsight" else 1)
                rows.append(keys | {"model": model, "ranking": model} | scores)
                rows.append(keys | {"model": model, "ranking": "largest-first"} | baseline_scores)
    scores = pl.DataFrame(rows, infer_schema_length=None)
    return snoring_tables.build_tables(scores, 9, seed) | {"scores": scores}


def generate_iac_tables(seed):
    """The projects differ in their numbers of folds, and in the questions that cover them."""
    rng = np.random.default_rng(seed)
    rankings = {
        1: ["random-forest", "svm", "hotspot"],
        2: ["ansible", "delta"],
        3: ["random-forest", "hotspot"],
    }
    rows = [
        {"project": project, "rq": question, "labels": labels, "model": name, "ranking": name}
        | generate_scores(rng)
        for question, names in rankings.items()
        for fold_count, project in enumerate(PROJECTS[question - 1 :], 1)
        for labels in ("known", "hindsight")
        for name in names * fold_count
    ]
    rows += [
        {"project": project, "labels": "known", "metric": metric, "rank": 1}
        for project in PROJECTS
        for metric in ("lines_code", "num_tasks")
    ]
    return iac_tables.build_tables(pl.DataFrame(rows, infer_schema_length=None))


STUDIES = {
    "snoring": (generate_snoring_tables, build_snoring_figures),
    "iac": (generate_iac_tables, build_iac_figures),
}


def find_table_cell(table, figure, label):
    """Find a box's table cell as a reader would: by the figure's titles and the box's label."""
    measure = label if figure.label_axis_title == "Measure" else figure.value_axis_title
    rows = [row for row in table.to_dicts() if get_display_name(row["measure"]) == measure]
    if figure.label_axis_title == "Measure":
        [row] = rows
        return row["median"]
    if "ranking" in table.columns:
        labels = figure.caption.partition("Labels: ")[2] or "snoring"
        [row] = [row for row in rows if (row["labels"], row["ranking"]) == (labels, label)]
        return row["mean"]
    key, _, side = label.rpartition(", ")
    if figure.label_axis_title.endswith("1 dropped"):
        rows = [row for row in rows if row["dropped"] == 1]
    [row] = [
        row for row in rows if not key or key in (*row.values(), f"{row.get('dropped')} dropped")
    ]
    return row[side.removesuffix(" evaluation")]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("study_name", "group_count"), [("snoring", 12), ("iac", 6)])
def test_every_box_matches_its_table_cell(study_name, group_count, seed):
    generate_tables, build_figures = STUDIES[study_name]
    tables = generate_tables(seed)
    groups = build_figures(tables)
    assert len(groups) == group_count
    figures = [(tables[group.table_name], figure) for group in groups for figure in group.figures]
    for table, figure in figures:
        assert figure.samples
        for label, sample in figure.samples.items():
            expected = find_table_cell(table, figure, label)
            assert figure.table_values[label] == expected
            defined_values = [value for value in sample if value is not None]
            statistic = {"mean": fmean, "median": median}[figure.statistic]
            if expected is None:
                assert not defined_values
            elif MAX_RELATIVE_CHANGE not in map(abs, defined_values):
                assert statistic(defined_values) == pytest.approx(expected)


def test_rq3_figure_rises_where_dropping_helps_only_the_long_projects():
    precisions = {"short": [0.9, 0.9], "long": [0.2, 0.3, 0.4]}
    rows = [
        {"project": project, "labels": labels, "dropped": dropped, "model": "a", "ranking": "a"}
        | dict.fromkeys(MEASURES, precision)
        for project, by_drop_count in precisions.items()
        for dropped, precision in enumerate(by_drop_count)
        for labels in ("snoring", "hindsight")[: 1 if dropped else 2]
    ]
    scores = pl.DataFrame(rows)
    groups = build_snoring_figures(snoring_tables.build_tables(scores, 9, 0) | {"scores": scores})
    [group] = [group for group in groups if group.table_name == "rq3-gain"]
    assert group.figures[0].table_values == pytest.approx(
        {
            "1 dropped, before": 0.55,
            "1 dropped, after": 0.6,
            "2 dropped, before": 0.2,
            "2 dropped, after": 0.4,
        }
    )
    panel = Panel(group.figures[0], Axis.from_values([1]))
    svg = ElementTree.fromstring(dict(render_plot_files([panel]))["svg"])
    texts = [element.text for element in svg.iterfind(".//{*}text")]
    assert [text for text in texts if re.fullmatch(r"0\.\d\d", text)] == [
        "0.55",
        "0.60",
        "0.20",
        "0.40",
    ]


@pytest.fixture(scope="module", params=STUDIES)
def study_files(request):
    """The text of the page and the LaTeX files of each study, by file name."""
    generate_tables, _ = STUDIES[request.param]
    tables = generate_tables(0)
    study = Study(request.param, {}, PROJECTS, {}, [], [], tables, [])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(study_report, "find_spec", lambda _: None)  # Skips the slow plots.
        return {
            name: content.decode()
            for name, content in study_report.render_study_files(study).items()
        }


def test_latex_and_html_tables_use_the_display_names_of_the_figures(study_files):
    assert all(name in study_files["latex/summary.tex"] for name in ("AUC-PR", "MCC", "Precision"))
    for name, text in study_files.items():
        assert not re.search(r"auc\W*_?(pr|roc)\b|\bmcc\b|cohens|cliffs", text), name


def test_latex_tables_compile(study_files, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("There is no pdflatex on PATH.")
    (tmp_path / "latex").mkdir()
    lines = [r"\documentclass{article}", r"\usepackage{booktabs}", r"\begin{document}"]
    for name, text in study_files.items():
        if name.endswith(".tex"):
            (tmp_path / name).write_text(text)
            lines.append(rf"\input{{{name}}}\clearpage")
    (tmp_path / "paper.tex").write_text("\n".join([*lines, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    env = os.environ | {"TEXMFVAR": str(tmp_path)}  # The directory for generated fonts.
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stdout[-1000:]
    assert "latex/summary.tex" in result.stdout
    assert "Missing character" not in (tmp_path / "paper.log").read_text(errors="replace")
    assert (tmp_path / "paper.pdf").read_bytes().startswith(b"%PDF")
