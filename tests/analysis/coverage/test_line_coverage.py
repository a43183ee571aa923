"""The effect of coverage reports on a plan."""

import json

import pytest

import dormant
from tests.analysis.helpers import make_function_source

PATH = "src/shop/a.py"
HITS_BY_LINE = dict.fromkeys([*range(1, 7), 9, 10, 11, 14], 1) | {12: 0, 13: 0}


def make_lcov_report(path=f"/ci/work/{PATH}", hits_by_line=HITS_BY_LINE):
    return (
        f"TN:\nSF:{path}\n"
        + "".join(
            f"DA:{line_number},{hit_count}\n" for line_number, hit_count in hits_by_line.items()
        )
        + "end_of_record\n"
    )


def make_cobertura_report(timestamp=""):
    lines = "".join(
        f'<line number="{line_number}" hits="{hit_count}"/>'
        for line_number, hit_count in HITS_BY_LINE.items()
    )
    return (
        f'<?xml version="1.0" ?><coverage timestamp="{timestamp}">'
        "<sources><source>C:\\ci\\src\\shop</source></sources>"
        '<packages><package><classes><class filename="a.py"><methods/>'
        f"<lines>{lines}</lines></class></classes></package></packages></coverage>"
    )


def make_jacoco_report():
    lines = "".join(
        f'<line nr="{line_number}" mi="1" ci="{hit_count}"/>'
        for line_number, hit_count in HITS_BY_LINE.items()
    )
    return (
        '<?xml version="1.0"?><!DOCTYPE report PUBLIC "-//JACOCO//DTD Report 1.1//EN" "report.dtd">'
        f'<report><group><package name="shop"><sourcefile name="a.py">{lines}</sourcefile>'
        "</package></group></report>"
    )


def make_coverage_py_report():
    file_entry = {
        "executed_lines": [
            line_number for line_number in HITS_BY_LINE if HITS_BY_LINE[line_number]
        ],
        "missing_lines": [12, 13],
    }
    return json.dumps({"meta": {}, "files": {PATH.replace("/", "\\"): file_entry}})


def make_go_profile():
    blocks = "1.1,6.2 6 1", "9.1,11.9 3 4", "11.9,13.2 2 0", "14.1,14.9 1 1"
    return "mode: count\n" + "".join(f"example.org/mod/{PATH}:{block}\n" for block in blocks)


@pytest.fixture
def plan_with_reports(repo, tmp_path):
    """Return a function that plans a repository of three files with the given report texts."""
    other_files = {
        f"{directory}/a.py": make_function_source(directory) for directory in ("lib", "app")
    }
    repo.commit(
        "Start", {PATH: make_function_source("alpha") + make_function_source("beta"), **other_files}
    )
    repo.edit("Fix crash", PATH, "(alpha, 2)", "(alpha, 22)", days=300)

    def create_plan(*reports):
        paths = [tmp_path / f"report{index}" for index in range(len(reports))]
        for path, text in zip(paths, reports, strict=True):
            path.write_text(text, newline="")
        return dormant.plan(repo, coverage=paths)

    return create_plan


@pytest.mark.parametrize("convert_text", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    "report",
    [
        make_lcov_report,
        make_cobertura_report,
        make_jacoco_report,
        make_coverage_py_report,
        make_go_profile,
    ],
)
def test_untested_passage_ranks_first_with_reason(plan_with_reports, report, convert_text):
    baseline_plan, plan = plan_with_reports(), plan_with_reports(convert_text(report()))
    first_passage, *other_passages = plan.passages
    assert baseline_plan.passages[0].name == "alpha"
    assert (first_passage.name, first_passage.untested, first_passage.hardest) == (
        "beta",
        (12, 13),
        (12, 13),
    )
    assert first_passage.reasons[0] == "no test runs lines 12-13"
    assert other_passages == [
        passage for passage in baseline_plan.passages if passage.name != "beta"
    ]
    assert "no test runs come first, in 1 passage" in plan.summary.headline
    assert "1 of 3 ranked files" in plan.summary.notes[0]


def test_relative_names_resolve_from_report_directory(plan_with_reports, repo):
    repo.write({"lib/coverage/lcov.info": make_lcov_report("a.py", {2: 0})})
    first_passage = dormant.plan(repo, coverage=repo.path / "lib/coverage/lcov.info").passages[0]
    assert (first_passage.path, first_passage.untested) == ("lib/a.py", (2,))


def test_line_executed_in_any_report_counts_as_tested(plan_with_reports):
    plan = plan_with_reports(make_lcov_report(), make_lcov_report(hits_by_line={12: 1, 13: 3}))
    assert plan.passages == plan_with_reports().passages
    assert "does not affect the order" in plan.summary.headline


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (make_lcov_report("other/b.py"), "covers none of the ranked files.*other/b.py"),
        (make_lcov_report("a.py"), "covers none"),  # The name matches three files.
        (make_lcov_report(hits_by_line={1: 1, 99: 0}), "from another commit"),
        (
            make_lcov_report(
                hits_by_line={
                    line_number + 1: hit_count
                    for line_number, hit_count in HITS_BY_LINE.items()
                    if line_number < 14
                }
            ),
            "from another commit",
        ),
        (make_lcov_report().removesuffix("end_of_record\n"), "is truncated"),
        (make_cobertura_report()[:-20], "not a readable coverage report"),
        (make_go_profile() + "example.org/mod/src", "not a block"),
        ('{"src/a.js": {"statementMap": {}}}', "no supported format"),
        ("SQLite format 3\0", "coverage json"),
        ("", "lists no lines"),
    ],
)
def test_unusable_report_raises_error_with_cause(plan_with_reports, report, message):
    with pytest.raises(dormant.DormantError, match=message):
        plan_with_reports(report)


def test_stale_and_unmatched_files_are_skipped_with_notes(plan_with_reports):
    plan = plan_with_reports(
        make_lcov_report()
        + make_lcov_report("lib/a.py", {1: 0, 50: 0})
        + make_lcov_report("deleted.py")
    )
    assert [passage.path for passage in plan.passages if passage.untested] == [PATH]
    assert "not used for 1 file, such as lib/a.py" in plan.summary.notes[1]
    assert "such as deleted.py, with no unique match" in plan.summary.notes[2]


def test_report_older_than_code_adds_note(plan_with_reports, repo):
    now = int(repo.now.timestamp())
    assert (
        "before the last change"
        in plan_with_reports(make_cobertura_report((now - 10**6) * 1000)).summary.notes[1]
    )
    assert "before the last change" not in "".join(
        plan_with_reports(make_cobertura_report(now)).summary.notes
    )
