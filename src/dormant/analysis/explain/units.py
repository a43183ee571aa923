"""Divide a file's risk among its units: its functions, tasks and resources."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dormant.analysis.context import AnalysisContext, RankedFile
from dormant.analysis.plan.reasons import ReasonBuilder
from dormant.analysis.plan.segments import find_unit_rows
from dormant.common.arrays import FloatArray, IntArray
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.revisions import FileRevision
from dormant.languages.registry import extract_units
from dormant.languages.units import Unit
from dormant.metrics.unit_ids import find_name_line

MAX_FILE_RISK = 0.999  # A file risk of 1 would give every unit a risk of 1.


@dataclass(frozen=True)
class RankedUnit:
    """A function, task or resource, with its part of the file's risk."""

    name: str
    kind: str
    start: int  # Lines count from 1, and `end` is included.
    end: int
    lines: int  # The number of lines of code, without those of nested units.
    risk: float  # The probability that the unit has a defect, derived from the file's risk.
    density: float  # The expected fixes per line, where the repository's average is 1.
    reasons: tuple[str, ...]
    id: str = ""  # It is stable under edits, moves and renames.


def rank_units(
    context: AnalysisContext,
    files: Sequence[RankedFile],
    *,
    compute_ids: Callable[[FileRevision, list[int]], list[str]] | None = None,
    top: int | None = None,
    line_range: range | None = None,
) -> Iterator[list[RankedUnit]]:
    """Yield the units of each of `files`, by descending density.

    Only the `top` riskiest of the units that overlap `line_range` are included. Their ids need the
    file's history, so they are set only with `compute_ids`, which receives their name lines.
    """
    blobs_by_file = {file: [file.revision.blob] for file in files}
    for file, [text] in iter_jobs_with_texts(context.history.objects, blobs_by_file):
        units = extract_units(file.revision.path, text)
        unit_ids = [""] * len(units)
        if compute_ids:
            text_lines = text.split(b"\n")
            name_lines = [find_name_line(unit, text_lines) for unit in units]
            unit_ids = compute_ids(file.revision, name_lines)
        ranked_units = _score_units(context, file, units, unit_ids, top, line_range)
        yield sorted(ranked_units, key=lambda unit: -unit.density)


def _score_units(
    context: AnalysisContext,
    file: RankedFile,
    units: Sequence[Unit],
    unit_ids: Sequence[str],
    top: int | None,
    line_range: range | None,
) -> Iterator[RankedUnit]:
    """Yield the selected units of one file, in the order of `units`."""
    code, file_index = context.score_code(), context.get_file_indexes()[file.revision]
    file_start, file_stop = code.file_offsets[file_index : file_index + 2].tolist()
    unit_rows = find_unit_rows(code.rows[file_start:file_stop], units)
    line_fix_fractions = code.fix_fractions[file_start:file_stop]
    line_counts, fix_fractions = _sum_by_unit(unit_rows, line_fix_fractions)
    # risk = 1 - (1 - file risk) ** (the unit's fraction of the file's fixes), so that the risks
    # of independent parts combine to the file's risk.
    fractions_of_file = fix_fractions / (line_fix_fractions.sum() or 1)
    risks = -np.expm1(fractions_of_file * np.log1p(-min(file.risk, MAX_FILE_RISK)))

    candidate_indexes = [
        index
        for index, (start, stop) in enumerate(unit_rows)
        if start < stop and _is_overlapping(units[index], line_range)
    ]
    selected_indexes = sorted(sorted(candidate_indexes, key=lambda index: -risks[index])[:top])
    row_slices = [
        slice(file_start + unit_rows[index][0], file_start + unit_rows[index][1])
        for index in selected_indexes
    ]
    reason_builder = ReasonBuilder(code, context.load_line_origins(), file_index, row_slices)
    for slice_index, index in enumerate(selected_indexes):
        line_count = int(line_counts[index])
        if line_count:
            reasons = reason_builder.list_reasons(slice_index, include_file_fixes=False)
        else:
            reasons = ("it shares its lines with another unit",)
        density = fix_fractions[index] / max(line_count, 1) * len(code.rows)
        yield RankedUnit(
            *units[index],
            lines=line_count,
            risk=round(float(risks[index]), 6),
            density=round(float(density), 6),
            reasons=reasons,
            id=unit_ids[index],
        )


def _sum_by_unit(
    unit_rows: Sequence[tuple[int, int]], line_fix_fractions: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Return each unit's line count and fix fraction. A line counts for its innermost unit."""
    unit_count = len(unit_rows)
    unit_indexes = np.full(len(line_fix_fractions), unit_count)  # An extra bin for top-level code.
    for index, (start, stop) in enumerate(unit_rows):
        unit_indexes[start:stop] = index  # A nested unit follows its parent, and overwrites it.
    line_counts = np.bincount(unit_indexes, minlength=unit_count + 1)
    fix_fractions = np.bincount(unit_indexes, line_fix_fractions, unit_count + 1)
    return line_counts, fix_fractions.astype(float)


def _is_overlapping(unit: Unit, line_range: range | None) -> bool:
    """Return whether `unit` has a line in `line_range`. None stands for the whole file."""
    return not line_range or (line_range[0] <= unit.end and unit.start <= line_range[-1])
