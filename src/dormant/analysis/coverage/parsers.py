"""Read coverage reports. The format is detected from the content."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from dormant.common.csv_files import read_text
from dormant.common.errors import DormantError
from dormant.common.files import StrPath

# This matches `shop/cart.go:3.30,5.2 1 0`: a range, a statement count and a hit count.
_GO_BLOCK = re.compile(r"(?P<name>.+):(?P<first>\d+)\.\d+,(?P<last>\d+)\.\d+ \d+ (?P<hits>\d+)")
_MAX_LINE_NUMBER = 2**31
_MAX_TIMESTAMP_SECONDS = 10**10  # A later date than this one, in the year 2286, is ignored.
_FORMAT_HINT = (
    "The supported formats are LCOV, Cobertura XML, JaCoCo XML, coverage.py JSON, SimpleCov JSON"
    " and Go cover profiles."
)


class CoverageSpan(NamedTuple):
    """A range of lines for which a report gives one hit count."""

    first: int  # Lines count from 1, and the range includes `last`.
    last: int
    is_executed: bool


class FileCoverage(NamedTuple):
    """The measured lines of one file. A report can have several entries for the same file."""

    name: str  # The file's path, as the report spells it.
    spans: list[CoverageSpan]


@dataclass(frozen=True)
class CoverageReport:
    """The content of one report, in a form that is independent of its format."""

    files: list[FileCoverage]
    timestamp: float | None = None  # The time of the measurement, in Unix seconds.
    source_roots: tuple[str, ...] = ()  # The directories that relative file names start from.
    directory: str = ""  # The absolute path of the directory that contains the report.


def read_coverage_report(path: StrPath) -> CoverageReport:
    """Read the report at `path`. If it has no timestamp, use the file's modification time."""
    text = read_text(path)
    try:
        report = parse_coverage_report(text)
    except ValueError as error:
        raise DormantError(
            f"{path} is not a readable coverage report: {error}. {_FORMAT_HINT}",
            "bad-file",
            path,
        ) from error
    file = Path(path).resolve()
    timestamp = report.timestamp or file.stat().st_mtime
    return CoverageReport(report.files, timestamp, report.source_roots, file.parent.as_posix())


def parse_coverage_report(text: str) -> CoverageReport:
    """Parse a report in any supported format, or raise a `ValueError` that names the cause."""
    try:
        report = _parse_by_content(text.strip())
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from error
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError("its structure matches no supported format") from error
    # Tools give line 0 to an empty module and to code that the compiler generated.
    files = [
        FileCoverage(name, [span for span in spans if span.first > 0])
        for name, spans in report.files
    ]
    if not (files := [file for file in files if file.spans]):
        raise ValueError("it lists no lines")
    for name, spans in files:
        if not all(span.first <= span.last < _MAX_LINE_NUMBER for span in spans):
            raise ValueError(f"{name[:80]} has an invalid line number")
    is_dated = report.timestamp and 0 < report.timestamp < _MAX_TIMESTAMP_SECONDS
    return CoverageReport(files, report.timestamp if is_dated else None, report.source_roots)


def _parse_by_content(text: str) -> CoverageReport:
    """Detect the format of `text` from its start, and call that format's parser."""
    if text.startswith("SQLite format"):
        raise ValueError(
            "coverage.py's data file does not list the missed lines, so run `coverage json`"
        )
    if "\0" in text[:200]:
        raise ValueError("it is not UTF-8 text")
    if text.startswith("<"):
        root = ElementTree.fromstring(text)
        return _parse_jacoco(root) if root.tag == "report" else _parse_cobertura(root)
    if text.startswith("{"):
        document = json.loads(text)
        return _parse_coverage_py(document) if "files" in document else _parse_simplecov(document)
    lines = [line.strip() for line in text.splitlines()]
    return CoverageReport(
        list(_parse_go(lines) if text.startswith("mode:") else _parse_lcov(lines))
    )


def _parse_line_span(line_number: object, hit_count: object) -> CoverageSpan:
    """Return the span of one line from two values that are numbers or numeric strings."""
    try:
        first = int(str(line_number))
        return CoverageSpan(first, first, float(str(hit_count)) > 0)
    except ValueError:
        values = f"{line_number!r:.40} and {hit_count!r:.40}"
        raise ValueError(f"{values} are not a line number and a hit count") from None


def _parse_lcov(lines: list[str]) -> Iterator[FileCoverage]:
    """Yield each record from `SF:path` to `end_of_record`, with its `DA:line,hits` entries."""
    file = None
    for line in lines:
        key, _, value = line.partition(":")
        if key == "SF":
            if file:
                break
            file = FileCoverage(value, [])
        elif key == "DA" and file:
            line_number, _, remainder = value.partition(",")
            file.spans.append(_parse_line_span(line_number, remainder.partition(",")[0]))
        elif key == "end_of_record" and file:
            yield file
            file = None
    if file:
        raise ValueError(f"the record of {file.name[:80]} is truncated")


def _parse_go(lines: list[str]) -> Iterator[FileCoverage]:
    """Parse the output of `go test -coverprofile`, which has one block of code on each line."""
    spans_by_name = defaultdict(list)
    for line in lines:
        if block := _GO_BLOCK.fullmatch(line):
            span = CoverageSpan(int(block["first"]), int(block["last"]), int(block["hits"]) > 0)
            spans_by_name[block["name"]].append(span)
        elif line and not line.startswith("mode:"):
            raise ValueError(f"'{line[:80]}' is not a block of a Go profile")
    return (FileCoverage(name, spans) for name, spans in spans_by_name.items())


def _parse_coverage_py(document: dict[str, Any]) -> CoverageReport:
    """Parse the output of `coverage json`."""
    files = [
        FileCoverage(
            name,
            [_parse_line_span(line_number, 1) for line_number in file["executed_lines"]]
            + [_parse_line_span(line_number, 0) for line_number in file["missing_lines"]],
        )
        for name, file in document["files"].items()
    ]
    timestamp = document.get("meta", {}).get("timestamp")
    return CoverageReport(
        files, datetime.fromisoformat(timestamp).timestamp() if timestamp else None
    )


def _parse_simplecov(document: dict[str, Any]) -> CoverageReport:
    """Parse `coverage.json`, or `.resultset.json`, which has the same entry for each test suite."""
    files = [
        FileCoverage(
            name,
            [
                _parse_line_span(line_number, hit_count)
                for line_number, hit_count in enumerate(file["lines"], 1)
                if hit_count not in (None, "ignored")
            ],
        )
        for suite in ([document] if "coverage" in document else document.values())
        for name, file in suite["coverage"].items()
    ]
    return CoverageReport(files)


def _parse_jacoco(root: ElementTree.Element) -> CoverageReport:
    """Parse JaCoCo's XML, in which `nr` is a line number and `ci` its covered instructions."""
    files = [
        FileCoverage(
            f"{package.attrib['name']}/{file.attrib['name']}".lstrip("/"),
            [
                _parse_line_span(line.attrib["nr"], line.get("ci", 0))
                for line in file.iterfind("line")
            ],
        )
        for package in root.iter("package")
        for file in package.iterfind("sourcefile")
    ]
    timestamps = [int(session.attrib["dump"]) / 1000 for session in root.iter("sessioninfo")]
    return CoverageReport(files, max(timestamps, default=None))


def _parse_cobertura(root: ElementTree.Element) -> CoverageReport:
    """Parse Cobertura's XML, which has one entry for each class of a file."""
    files = [
        FileCoverage(
            element.attrib["filename"],
            [
                _parse_line_span(line.attrib["number"], line.attrib["hits"])
                # Some writers list lines only under the methods.
                for line in element.findall("lines/line") or element.findall("methods/*/lines/line")
            ],
        )
        for element in root.iter("class")
    ]
    # The timestamp is in seconds or in milliseconds, depending on the tool.
    timestamp = re.fullmatch(r"(\d{10})(?:\d{3})?", root.get("timestamp", ""))
    source_roots = dict.fromkeys((source.text or "").strip() for source in root.iter("source"))
    return CoverageReport(files, int(timestamp[1]) if timestamp else None, tuple(source_roots))
