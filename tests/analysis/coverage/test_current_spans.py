"""Detection of reports that were measured on another version of a file."""

import pytest

from dormant.analysis.coverage.line_coverage import select_current_spans
from dormant.analysis.coverage.parsers import CoverageSpan

SOURCE = b"start()\n\ncall(\n  a,\n\n  b)\n// comment\n# comment\nstop()\n"


@pytest.mark.parametrize(
    ("path", "listed_lines", "expected_lines"),
    [
        ("a.py", [1, 3, 9], [1, 3, 9]),
        ("a.py", [3, 4, 5, 6], []),
        ("a.py", [1, 3, 8], []),
        ("a.cs", [3, 4, 5, 6], [3, 4, 5, 6]),
        ("a.cs", [2, 3, 4, 5], []),
        ("a.cs", [4, 5, 6, 7], []),
        ("a.js", range(1, 10), range(1, 10)),
        ("a.js", range(1, 8), []),
        ("a.kt", [1, 3, 11, 12], [1, 3]),
        ("a.kt", [2, 3, 11, 12], []),
        ("a.kt", [11, 12], []),
        ("a.java", [1, 3, 11, 12], []),
    ],
)
def test_spans_are_retained_only_if_lines_match_code(path, listed_lines, expected_lines):
    spans = select_current_spans(
        path, SOURCE, [CoverageSpan(line, line, True) for line in listed_lines]
    )
    assert [span.first for span in spans] == list(expected_lines)


def test_v8_report_may_omit_excluded_lines():
    spans = [CoverageSpan(line, line, True) for line in range(1, 11)]
    source = SOURCE + b"/* node:coverage ignore next */\nexit()\n"
    assert select_current_spans("a.js", source, spans) == spans
