"""Parsing of unusual and corrupted coverage reports."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.analysis.coverage.parsers import CoverageSpan, FileCoverage, parse_coverage_report

REPORT_PATHS = sorted(Path(__file__).parents[2].glob("fixtures/coverage/*/reports/*"))
COBERTURA_TEMPLATE = '<coverage><class filename="a.py">{}</class></coverage>'
JACOCO_TEMPLATE = (
    '<report><sessioninfo dump="{}"/><package name=""><sourcefile name="A.java">'
    '<line nr="2" ci="0"/></sourcefile></package></report>'
)


def test_cobertura_lines_listed_only_under_methods_are_read():
    methods = '<methods><method><lines><line number="2" hits="0"/></lines></method></methods>'
    report = parse_coverage_report(COBERTURA_TEMPLATE.format(f"{methods}<lines/>"))
    assert report.files == [FileCoverage("a.py", [CoverageSpan(2, 2, False)])]


def test_simplecov_skips_null_and_ignored_lines():
    text = json.dumps({"meta": {}, "coverage": {"a.rb": {"lines": [1, None, "ignored", 0]}}})
    assert parse_coverage_report(text).files == [
        FileCoverage("a.rb", [CoverageSpan(1, 1, True), CoverageSpan(4, 4, False)])
    ]


def test_line_numbers_below_one_are_ignored():
    report = parse_coverage_report("SF:a.py\nDA:-9,0\nDA:0,0\nDA:2,1,checksum\nend_of_record")
    assert report.files == [FileCoverage("a.py", [CoverageSpan(2, 2, True)])]


@pytest.mark.parametrize("timestamp", [-(10**18), 10**18])
def test_out_of_range_timestamp_is_ignored(timestamp):
    assert parse_coverage_report(JACOCO_TEMPLATE.format(timestamp)).timestamp is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param('{"files":' + "[" * 100_000, "no supported format", id="deeply nested JSON"),
        pytest.param(
            JACOCO_TEMPLATE.format("9" * 400), "no supported format", id="timestamp overflow"
        ),
        ("SF:a.py\nDA:1,0\nSF:b.py\nDA:1,0\nend_of_record", "a.py is truncated"),
        ("SF:a.py\nDA:1\nend_of_record", "not a line number and a hit count"),
        (f"SF:a.py\nDA:{2**70},0\nend_of_record", "invalid line number"),
        ("mode: set\na.go:9.1,2.1 1 0", "invalid line number"),
    ],
)
def test_corrupted_report_raises_error_with_cause(text, message):
    with pytest.raises(ValueError, match=message):
        parse_coverage_report(text)


@given(st.sampled_from(REPORT_PATHS), st.randoms(use_true_random=False))
def test_mutated_report_raises_error_or_has_valid_spans(path, random):
    text = path.read_text()
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(text) + 1)
        insertion = random.choice(["", "-", "9" * 30, "1e999", "null", "[]", '"', "\n", "\0"])
        text = text[:start] + insertion + text[start + random.choice([0, 1, 20]) :]
    try:
        report = parse_coverage_report(text)
    except ValueError:
        return
    spans = [span for file in report.files for span in file.spans]
    assert spans and all(0 < span.first <= span.last < 2**31 for span in spans)
