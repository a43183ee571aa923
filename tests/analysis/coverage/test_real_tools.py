"""Reports that real coverage tools wrote for the programs in `tests/fixtures/coverage`."""

import re
from pathlib import Path

import pytest

import dormant
from dormant.analysis.coverage.line_coverage import select_current_spans
from dormant.analysis.coverage.parsers import read_coverage_report
from tests.repos import Repo

FIXTURE_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "coverage"
SOURCE_PATHS = {
    "c": "src/total.c",
    "csharp": "Total.cs",
    "go": "total.go",
    "java": "src/main/java/org/example/shop/Total.java",
    "javascript": "src/total.js",
    "kotlin": "src/main/kotlin/Total.kt",
    "php": "src/total.php",
    "python": "shop/total.py",
    "ruby": "lib/total.rb",
    "rust": "src/main.rs",
}

parametrize_reports = pytest.mark.parametrize(
    ("language", "report_path"),
    [
        pytest.param(language, path, id=f"{language}/{path.name}")
        for language in SOURCE_PATHS
        for path in sorted((FIXTURE_DIRECTORY / language / "reports").iterdir())
    ],
)


def read_source(language):
    return (FIXTURE_DIRECTORY / language / SOURCE_PATHS[language]).read_text()


def find_marked_lines(source, marker):
    lines = enumerate(source.splitlines(), 1)
    return {number for number, line in lines if re.search(rf"(#|//) {marker}$", line)}


@pytest.fixture(scope="module")
def monorepo(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("coverage") / "shop")
    files = {f"{language}/{path}": read_source(language) for language, path in SOURCE_PATHS.items()}
    repo.commit("Start", files | {"go/go.mod": (FIXTURE_DIRECTORY / "go/go.mod").read_text()})
    return repo


@parametrize_reports
def test_plan_finds_the_lines_that_the_program_did_not_run(monorepo, language, report_path):
    passages = dormant.plan(monorepo, budget="100%", coverage=report_path).passages
    untested_paths = {passage.path for passage in passages if passage.untested}
    untested_lines = {number for passage in passages for number in passage.untested}
    assert untested_paths == {f"{language}/{SOURCE_PATHS[language]}"}
    assert find_marked_lines(read_source(language), "missed") - untested_lines == set()
    # This tool reports 0 hits for an `if` line whose body did not run.
    misreported_lines = {7} if report_path.name == "gocover-cobertura.xml" else set()
    assert find_marked_lines(read_source(language), "run") & untested_lines == misreported_lines


@parametrize_reports
@pytest.mark.parametrize("edit", ["insert header", "delete lines"])
def test_report_is_stale_after_source_is_edited(language, report_path, edit):
    lines = read_source(language).splitlines(keepends=True)
    edited_lines = ["// Header\n", "\n", *lines] if edit == "insert header" else lines[12:]
    spans = [span for file in read_coverage_report(report_path).files for span in file.spans]
    assert not select_current_spans(SOURCE_PATHS[language], "".join(edited_lines).encode(), spans)
