"""The inputs and the output directory of a study, through the public functions and the command."""

import json
import shutil
from hashlib import sha256
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest

from dormant import DormantError, build_corpus, mine, study_iac, study_snoring, write_table
from dormant.analysis.project_tables import read_projects
from dormant.datasets.roles import ColumnSelection
from dormant.reports import study_plots
from dormant.reports.study_plots import render_plot_files
from dormant.research.studies import command as study_command
from tests.research.corpus.helpers import STORED_FORMATS, create_role_repository
from tests.tables import generate_table

SMALL_SNORING_DESIGN = {"learners": ["oner", "naive-bayes"], "drop_last": 1, "permutations": 9}
SMALL_IAC_DESIGN = {"folds": 1, "tune": 0, "trees": 2}


@pytest.fixture(autouse=True)
def in_process_tasks(monkeypatch):
    """Run the tasks of a function call in this process. A command line still starts workers."""
    monkeypatch.setattr(
        study_command, "run_tasks", lambda function, tasks, **_: enumerate(map(function, tasks))
    )


@pytest.fixture(autouse=True)
def rendered_axis_titles(monkeypatch):
    """A set of label axis titles. Figures with any other title are written as empty files.

    Rendering takes most of a small study's time. The test of the command renders every figure.
    """
    titles = set()

    def render_selected_plots(panels):
        if panels[0].figure.label_axis_title in titles:
            return render_plot_files(panels)
        return [("svg", b""), ("pdf", b"")]

    monkeypatch.setattr(study_plots, "render_plot_files", render_selected_plots)
    return titles


def generate_mature_table(seed=0):
    """Return six releases that are old enough for every snoring threshold."""
    return generate_table(release_count=6, seed=seed, days_after=4000)


def write_split_tables(directory, name):
    """Write three files in the format in which the snoring paper's authors publish a project."""
    table = generate_mature_table().select(
        File="path", Release="release", LOC="lines_code", Actual="defective"
    )
    train, test = table[:160], table[160:]
    snoring_train = train.with_columns(pl.col("Actual") & (pl.int_range(160) < 90))
    directory.mkdir(exist_ok=True)
    train.write_csv(directory / f"{name}_train_star.csv")
    snoring_train.rename({"Actual": "Measured"}).write_csv(directory / f"{name}_train.csv")
    test.reverse().select(table.columns[::-1]).write_csv(directory / f"{name}_test.csv")


def read_inputs(inputs):
    """Return the projects by name, and the reason for each skipped one."""
    skip_reasons = {}
    projects = read_projects(inputs, None, ColumnSelection(), {}, skip_reasons)
    return {project.name: project for project in projects}, skip_reasons


def test_every_kind_of_input_is_read_once_under_a_unique_name(tmp_path):
    directory = tmp_path / "tables"
    write_split_tables(directory, "AVRO")
    write_table(generate_mature_table(), directory / "web.csv")
    write_table(generate_mature_table(1), tmp_path / "other" / "web.parquet")
    (directory / "broken.parquet").write_text("?")
    (directory / "README.md").write_text("Not a table")
    repo, corpus_repo = (create_role_repository(tmp_path / name) for name in ("shop", "blog"))
    (repo.path / "prices.csv").write_text("a,b\n1,2\n")
    build_corpus([corpus_repo.path], tmp_path / "corpus", filter=False, offline=True, jobs=1)
    duplicate_inputs = [*directory.glob("AVRO*"), directory / "web.csv"]
    other_inputs = [tmp_path / "other", repo.path, tmp_path / "corpus", generate_mature_table()]

    projects, skip_reasons = read_inputs([directory, *duplicate_inputs, *other_inputs])
    assert list(projects) == ["AVRO", "tables-web", "other-web", "shop", "blog", "table"]
    assert "not Parquet" in skip_reasons.pop("broken") and not skip_reasons
    avro = projects["AVRO"]
    assert avro.snoring_table["defective"].sum() < avro.table["defective"].sum()
    assert avro.test_table.height == 80
    assert projects["shop"].table["defective"].equals(mine(repo.path)["defective"])
    assert list(read_inputs({"custom": directory / "AVRO_test.csv"})[0]) == ["custom"]


def test_invalid_arguments_are_rejected_before_anything_is_written(tmp_path):
    tables_directory, output = tmp_path / "tables", tmp_path / "output"
    write_split_tables(tables_directory, "AVRO")
    repos = [create_role_repository(tmp_path / name).path for name in "ab"]
    for inputs, options, expected_message in [
        ([], {}, "nothing to study"),
        ([tables_directory, tmp_path / "typo.csv"], {}, "There is no"),
        (tables_directory, {"preset": "iac"}, "no input is a repository"),
        (repos, {"bugs": ["bugs.csv"]}, "same bugs to all 2 repositories"),
        (repos, {"jobs": 0}, "`jobs=` must be a number from 1"),
    ]:
        with pytest.raises(DormantError, match=expected_message):
            study_snoring(inputs, output, **options)
    assert not output.exists()
    with pytest.raises(DormantError, match="would mix"):
        study_snoring(tables_directory, tables_directory)


def test_project_names_are_escaped_and_a_rerun_deletes_obsolete_files(tmp_path):
    output, name = tmp_path / "output", "=1+1<script>"
    tables = {name: generate_mature_table(), f"{name}!": generate_mature_table()[:40]}
    study = study_snoring(tables, output, **SMALL_SNORING_DESIGN)
    assert study.projects == [name]
    assert pl.read_csv(output / "rq2-selection.csv")["project"][0] == f"'{name}"
    assert pl.read_csv(output / "skipped.csv")["project"][0] == f"'{name}!"
    page = (output / "index.html").read_text()
    assert "1<script>" not in page and "=1+1&lt;script&gt;" in page
    assert all(f'href="{table}.csv"' in page for table in study.tables)

    (output / "user.csv").write_text("The study did not write this file.")
    write_split_tables(tmp_path / "tables", "AVRO")
    study_snoring(tmp_path / "tables", output, **SMALL_SNORING_DESIGN)
    table_files = json.loads((output / "study.json").read_text())["tables"]
    assert {path.name for path in output.glob("*.csv")} == {*table_files, "user.csv"}
    assert not list(output.rglob("rq2*")) and 'id="rq2"' not in (output / "index.html").read_text()


@pytest.mark.parametrize("question", [1, 2, 3])
def test_single_iac_question_produces_a_page(tmp_path, rendered_axis_titles, question):
    rendered_axis_titles.add("Metric set, or baseline (grey)")
    table = generate_table(release_count=3).rename({"noise": "delta_lines_code"})
    study = study_iac(table, tmp_path, questions=[question], **SMALL_IAC_DESIGN)
    page = (tmp_path / "index.html").read_text()
    assert f'id="rq{question}"' in page and "largest-first" in page
    assert all(f'href="{table}.csv"' in page for table in study.tables)


def test_study_replaces_only_files_of_the_same_study(tmp_path):
    table = generate_mature_table()
    (tmp_path / "index.html").write_text("user's page")
    with pytest.raises(DormantError, match="would replace"):
        study_snoring(table, tmp_path, **SMALL_SNORING_DESIGN)
    shutil.copy(STORED_FORMATS / "study-1.json", tmp_path / "study.json")
    with pytest.raises(DormantError, match="another study"):
        study_iac(table, tmp_path)
    assert (tmp_path / "index.html").read_text() == "user's page"
    assert study_snoring(table, tmp_path, **SMALL_SNORING_DESIGN).projects == ["table"]
    (tmp_path / "study.json").write_text('{"format_version": 2}')
    with pytest.raises(DormantError, match="Upgrade"):
        study_snoring(table, tmp_path, **SMALL_SNORING_DESIGN)


def test_resumed_command_with_a_worker_equals_an_uninterrupted_function_call(tmp_path, cli):
    table_path, learners = tmp_path / "project.parquet", ["oner", "random-tree"]
    write_table(generate_mature_table(), table_path)
    expected_directory, resumed_directory = tmp_path / "expected", tmp_path / "resumed"
    study_snoring(table_path, expected_directory, learners=learners, drop_last=2, permutations=99)
    study_snoring(table_path, resumed_directory, learners=learners, drop_last=1, permutations=99)
    flags = ["--learner", ",".join(learners), "--drop-last", 2, "--permutations", 99]
    flags += ["--max-snoring", "1%", "-j", 1, "--format", "json"]
    process = cli("study", "snoring", "project.parquet", "-o", "resumed", *flags, cwd=tmp_path)
    assert "Resuming: 4 of 5 tasks" in process.stderr
    assert json.loads(process.stdout) == json.loads((expected_directory / "study.json").read_text())
    for path in [*expected_directory.glob("*.csv"), expected_directory / "index.html"]:
        assert path.read_bytes() == (resumed_directory / path.name).read_bytes()


def test_table_without_a_size_metric_gets_a_note_on_the_baselines(tmp_path):
    table = generate_mature_table().drop("lines_code", "commits_count", "fixes_count")
    for study in (
        study_snoring(table, tmp_path / "snoring", **SMALL_SNORING_DESIGN),
        study_iac(table, tmp_path / "iac", **SMALL_IAC_DESIGN),
    ):
        assert any("lines_code or LOC" in note for note in study.notes)


def test_latex_figures_and_printed_page_show_the_results(tmp_path, rendered_axis_titles, visit):
    rendered_axis_titles |= {"Learner, or baseline (grey)", "Project, 1 dropped"}
    name, output, table_path = "a_$x^2$ 100%", tmp_path / "output", tmp_path / "b.csv"
    write_table(generate_mature_table(), table_path)
    tables = {name: generate_mature_table(1), "b": table_path}
    study = study_snoring(tables, output, **SMALL_SNORING_DESIGN)
    manifest = json.loads((output / "study.json").read_text())
    assert manifest["inputs"][1]["sha256"] == sha256(table_path.read_bytes()).hexdigest()
    assert manifest["dormant"] in (Path(__file__).parents[2] / "CITATION.cff").read_text()
    assert r"a\_\$x\textasciicircum{}2\$ 100\% & " in (output / "latex/projects.tex").read_text()

    def read_svg_texts(path):
        return {element.text for element in ElementTree.parse(path).iterfind(".//{*}text")}

    summary_path = output / "figures/summary-learners-and-baselines-with-snoring.svg"
    means = {f"{mean:.2f}" for mean in study.tables["ranks"]["mean"]}
    assert {"AUC-PR", "mean", "Learner, or baseline (grey)", *means} <= read_svg_texts(summary_path)
    assert summary_path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert f"{name}, after" in read_svg_texts(output / "figures/rq3-by-project.svg")

    page = visit(output / "index.html", width=700, media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert means <= set(page.locator("#summary figure b").all_inner_texts())
    precision_figures = page.locator("#rq1 figure:has(figcaption:text-matches('^Precision'))")
    assert precision_figures.first.locator("text").first.text_content() == "0"
    assert study.tables["projects"]["tested"][0] in page.inner_text("#projects")
    assert page.evaluate(
        "[...document.querySelectorAll('table')].every((table) => table.offsetWidth <= 700)"
    )
