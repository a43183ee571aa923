"""Combine coverage reports into line masks, using only the data that matches the current code."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dormant.analysis.coverage.parsers import CoverageReport, CoverageSpan
from dormant.analysis.coverage.path_matching import index_qualified_names, match_paths
from dormant.analysis.coverage.statements import LineStates, extend_to_statements
from dormant.common.arrays import BoolArray
from dormant.common.dates import SECONDS_PER_DAY, to_datetime
from dormant.common.errors import DormantError
from dormant.common.text import format_count
from dormant.git.objects import ObjectStore, PathChange
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.history import History
from dormant.history.revisions import FileRevision
from dormant.metrics.lines.inputs import LineFeatureInputs

# A report is stale if a larger fraction of a file's listed lines are blank or comments.
_MAX_MISPLACED_FRACTION = 0.02
# This matches `/* c8 ignore next */` and `/* node:coverage disable */`.
_V8_EXCLUSION = re.compile(rb"/\* (?:[cv]8 ignore|node:coverage) ")
# Coverlet, gocover-cobertura and llvm-cov list each line of a statement or block, even a blank one.
_BLOCK_LISTED_EXTENSIONS = (
    *(".cs", ".fs", ".vb", ".go", ".rs", ".swift"),
    *(".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".m", ".mm"),
)
_RERUN_HINT = "Run the tests again on this code, or select the commit that the report was made on."


@dataclass(frozen=True)
class LineCoverage:
    """Two masks over all code lines. A line that no report measures is in neither mask."""

    untested_mask: BoolArray
    executed_mask: BoolArray
    notes: list[str]  # These tell the user which parts of the reports were not used.


def compute_line_coverage(
    history: History,
    lines: LineFeatureInputs,
    reports: Mapping[str, CoverageReport],
    file_indexes: Collection[int],
    changes: Sequence[PathChange] = (),
) -> LineCoverage:
    """Return the coverage of the files at `file_indexes`. A line is tested if any report ran it.

    `reports` are keyed by display name, and describe the head with `changes` applied.
    """
    head_blobs = {entry.path: entry.id for entry in history.get_head_entries()}
    changed_blobs = {change.path: change.new_blob for change in changes}  # A deletion has no blob.
    blobs_by_path = {path: blob for path, blob in (head_blobs | changed_blobs).items() if blob}
    revisions = lines.file_inputs.revisions
    notes: list[str] = []
    spans_by_file: dict[int, list[CoverageSpan]] = defaultdict(list)
    for report_name, report in reports.items():
        report_spans, report_notes = _match_report(
            history.objects, revisions, blobs_by_path, report_name, report
        )
        notes += report_notes
        for index in report_spans.keys() & file_indexes:
            spans_by_file[index] += report_spans[index]
    untested_mask, executed_mask = np.zeros((2, len(lines)), bool)
    blobs_by_file = {index: [revisions[index].blob] for index in spans_by_file}
    for index, [text] in iter_jobs_with_texts(history.objects, blobs_by_file):
        states = _merge_spans(spans_by_file[index])
        # Only the review of a change needs the continuation lines of executed statements.
        if changes or not all(states.values()):
            states = extend_to_statements(revisions[index].path, text, states)
        rows = slice(*lines.file_offsets[index : index + 2])
        line_indexes = lines.rows["number"][rows].tolist()
        row_states = [states.get(line_index + 1) for line_index in line_indexes]
        untested_mask[rows] = [state is False for state in row_states]
        executed_mask[rows] = [state is True for state in row_states]
    return LineCoverage(untested_mask, executed_mask, notes)


def select_current_spans(
    path: str, text: bytes, spans: Sequence[CoverageSpan]
) -> list[CoverageSpan]:
    """Return the spans that lie in `text`, or none if they belong to another version of it.

    After an edit, some measured lines lie past the end of the file, or contain no code.
    """
    lines = text.splitlines()
    current_spans = [span for span in spans if span.last <= len(lines)]
    # Kotlin's compiler gives inlined code line numbers past the end of the file.
    if not current_spans or (len(current_spans) < len(spans) and not path.endswith(".kt")):
        return []
    listed_lines = {
        line_number for span in current_spans for line_number in (span.first, span.last)
    }
    is_current = _is_v8_listing(text, listed_lines) or _is_mostly_code(path, lines, listed_lines)
    return current_spans if is_current else []


def _is_v8_listing(text: bytes, listed_lines: set[int]) -> bool:
    """Return whether the report can be V8's, which lists each line that no comment excludes."""
    line_count = len(text.rstrip().splitlines())
    return listed_lines.issuperset(range(1, line_count + 1)) or bool(_V8_EXCLUSION.search(text))


def _is_mostly_code(path: str, lines: Sequence[bytes], listed_lines: set[int]) -> bool:
    """Return whether `listed_lines` contain code, except for `_MAX_MISPLACED_FRACTION`."""
    comment_prefixes: tuple[bytes, ...] = (b"#",) if path.endswith((".py", ".rb")) else ()
    if path.endswith(_BLOCK_LISTED_EXTENSIONS):
        # Only the first and the last line of a block must contain code.
        listed_lines = listed_lines - {
            line_number
            for line_number in listed_lines
            if {line_number - 1, line_number + 1} <= listed_lines
        }
        comment_prefixes = (b"//",)
    listed_texts = [lines[line_number - 1].strip() for line_number in listed_lines]
    misplaced_count = sum(not line or line.startswith(comment_prefixes) for line in listed_texts)
    return misplaced_count <= _MAX_MISPLACED_FRACTION * len(listed_lines)


def _merge_spans(spans: Sequence[CoverageSpan]) -> LineStates:
    """Return the state of each line in `spans`. It is executed if any span around it is."""
    states = {}
    for is_executed in (False, True):
        next_line = 1
        for first, last, _ in sorted(span for span in spans if span.is_executed == is_executed):
            for line_number in range(max(first, next_line), last + 1):
                states[line_number] = is_executed
            next_line = max(next_line, last + 1)
    return states


def _match_report(
    objects: ObjectStore,
    revisions: Sequence[FileRevision],
    blobs_by_path: Mapping[str, str],
    report_name: str,
    report: CoverageReport,
) -> tuple[dict[int, list[CoverageSpan]], list[str]]:
    """Return the usable spans of `report` by index into `revisions`, and notes about the others."""
    paths_by_qualified_name = index_qualified_names(objects, blobs_by_path, report)
    spans_by_path, unmatched_names = match_paths(report, blobs_by_path, paths_by_qualified_name)
    blobs_by_file = {
        index: [revision.blob]
        for index, revision in enumerate(revisions)
        if revision.path in spans_by_path
    }
    if not blobs_by_file:
        example = (
            f", whereas the repository has paths such as {revisions[0].path}" if revisions else ""
        )
        raise DormantError(
            f"{report_name} covers none of the ranked files. It has paths such as"
            f" {report.files[0].name}{example}. Check that the report belongs to this"
            " repository, or generate it with paths relative to the repository root.",
            "bad-file",
            report_name,
        )
    spans_by_file, stale_paths = {}, []
    for index, [text] in iter_jobs_with_texts(objects, blobs_by_file):
        path = revisions[index].path
        if spans := select_current_spans(path, text, spans_by_path[path]):
            spans_by_file[index] = spans
        else:
            stale_paths.append(path)
    if len(stale_paths) > len(spans_by_file):
        raise DormantError(
            f"{report_name} is from another commit: its lines do not match"
            f" {_format_files(stale_paths)}. {_RERUN_HINT}",
            "bad-file",
            report_name,
        )
    notes = [
        f"{report_name} gives the coverage of {len(spans_by_file):,} of"
        f" {format_count(len(revisions), 'ranked file')}."
    ]
    if len(spans_by_file) < len(revisions):
        notes[0] += " The others count as neither tested nor untested."
    if stale_paths:
        notes.append(
            f"{report_name} was not used for {_format_files(stale_paths)}, because its lines do not"
            f" match the code. {_RERUN_HINT}"
        )
    if unmatched_names:
        notes.append(
            f"{report_name} has {format_count(len(unmatched_names), 'path')}, such as"
            f" {unmatched_names[0]}, with no unique match among the files of this commit. A path"
            " relative to the repository root always matches."
        )
    notes += _describe_age(report_name, report, [revisions[index] for index in spans_by_file])
    return spans_by_file, notes


def _describe_age(
    report_name: str, report: CoverageReport, revisions: Sequence[FileRevision]
) -> list[str]:
    """Return a note if any of `revisions` was committed over a day after `report` was written."""
    if not report.timestamp:
        return []
    # Tests are often run before their change is committed, so a day's difference proves nothing.
    # In a review, the changed files are drafts, which have no commit.
    newer_paths = [
        revision.path
        for revision in revisions
        if isinstance(revision, FileRevision)
        and revision.commit.date > report.timestamp + SECONDS_PER_DAY
    ]
    if not newer_paths:
        return []
    return [
        f"{report_name} is from {to_datetime(report.timestamp):%Y-%m-%d}, before the last change to"
        f" {_format_files(newer_paths)}. {_RERUN_HINT}"
    ]


def _format_files(paths: Sequence[str]) -> str:
    """Return text such as "3 files, such as a.py"."""
    return f"{format_count(len(paths), 'file')}, such as {paths[0]}"
