"""Convert rows of a `PassageTable` to `Passage` results, with names, reasons and hardest lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import ceil

import numpy as np

from dormant.analysis.plan.line_origins import LineOrigins
from dormant.analysis.plan.passages import PassageTable
from dormant.analysis.plan.reasons import MAX_REASONS, ReasonBuilder
from dormant.analysis.plan.result import Passage
from dormant.analysis.plan.scored_code import CodeLineArray
from dormant.analysis.plan.segments import FileSegments
from dormant.common.arrays import BoolArray, FloatArray, IntArray
from dormant.common.text import format_line_ranges
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.history import History
from dormant.languages.registry import detect_language
from dormant.languages.unit_names import TOP_LEVEL_CODE, name_statements
from dormant.metrics.lines.code import IMPORT_STATEMENT_LINE

MAX_HARDEST_LINES = 3
MAX_UNIT_NAMES = 2  # In the name of one passage. Further units are only counted.
# A unit that extends beyond a passage is named only if the passage has this many of its lines.
MIN_PARTIAL_UNIT_LINES = 3
PARTIAL_UNIT_SUFFIX = " (part)"
_NO_UNIT = -1


def describe_passages(
    history: History,
    line_origins: LineOrigins,
    table: PassageTable,
    passage_indexes: Sequence[int],
    line_weights: FloatArray | None = None,
    untested_mask: BoolArray | None = None,
) -> list[Passage]:
    """Return the passages with `passage_indexes`, in that order and without their owners.

    A passage's hardest lines are those with the largest `line_weights`, which default to the
    predicted fix fractions. `untested_mask` marks the lines of code that no test runs.
    """
    code, fix_fractions = table.code, table.fix_fractions
    if line_weights is None:
        line_weights = code.fix_fractions
    risks = code.predict_passage_risks(fix_fractions[passage_indexes])
    risks_by_index = dict(zip(passage_indexes, risks.tolist(), strict=True))

    passages_by_index = {}
    for file_index, names_by_index in name_passages(history, table, passage_indexes):
        row_slices = [table.get_row_slice(index) for index in names_by_index]
        reason_builder = ReasonBuilder(code, line_origins, file_index, row_slices)
        for slice_index, (index, name) in enumerate(names_by_index.items()):
            rows = row_slices[slice_index]
            line_numbers = code.rows["number"][rows] + 1
            untested_lines = (
                [] if untested_mask is None else line_numbers[untested_mask[rows]].tolist()
            )
            reasons = (
                [f"no test runs {format_line_ranges(untested_lines)}"] if untested_lines else []
            )
            reasons += reason_builder.list_reasons(slice_index, MAX_REASONS - len(reasons))
            passages_by_index[index] = Passage(
                path=code.files[file_index].path,
                start=int(line_numbers[0]),
                end=int(line_numbers[-1]),
                name=name,
                risk=round(risks_by_index[index], 6),
                reasons=tuple(reasons),
                hardest=_find_hardest_lines(line_numbers, line_weights[rows]),
                lines=len(line_numbers),
                bug_share=round_bug_fraction(fix_fractions[index]),
                untested=tuple(untested_lines),
            )
    return [passages_by_index[index] for index in passage_indexes]


def round_bug_fraction(fraction: float) -> float:
    """Round a `Passage.bug_share` to four significant digits, which suits very small values."""
    return float(f"{fraction:.4g}")


def name_passages(
    history: History, table: PassageTable, passage_indexes: Sequence[int]
) -> Iterator[tuple[int, dict[int, str]]]:
    """Yield the index of each file that has any of the passages, and their names by index."""
    code = table.code
    passage_indexes_by_file = defaultdict(list)
    for passage_index in passage_indexes:
        passage_indexes_by_file[int(table.file_indexes[passage_index])].append(passage_index)

    blobs_by_file = {index: [code.files[index].blob] for index in passage_indexes_by_file}
    for file_index, [text] in iter_jobs_with_texts(history.objects, blobs_by_file):
        file_start, file_rows = int(code.file_offsets[file_index]), code.get_file_rows(file_index)
        segments = table.segments_by_file[file_index]
        namer = _PassageNamer(segments, file_rows, code.files[file_index].path, text)
        names_by_index = {}
        for passage_index in passage_indexes_by_file[file_index]:
            rows = table.get_row_slice(passage_index)
            names_by_index[passage_index] = namer.name_rows(
                rows.start - file_start, rows.stop - file_start
            )
        yield file_index, names_by_index


class _PassageNamer:
    """Names ranges of one file's lines of code. Rows count from the start of the file."""

    def __init__(self, segments: FileSegments, rows: CodeLineArray, path: str, text: bytes) -> None:
        self._units = segments.decode_units()
        self._rows = rows
        self._path = path
        self._text = text
        # A nested unit follows the unit that contains it, so each row gets its innermost unit.
        self._unit_indexes_by_row = [_NO_UNIT] * len(rows)
        for unit_index, (_, start, stop) in enumerate(self._units):
            self._unit_indexes_by_row[start:stop] = [unit_index] * (stop - start)

    def name_rows(self, start: int, stop: int) -> str:
        """Return the names of the units that overlap the rows from `start` to before `stop`."""
        row_units = self._unit_indexes_by_row[start:stop]
        unit_indexes = [index for index in dict.fromkeys(row_units) if index != _NO_UNIT]
        if not unit_indexes:
            return self._name_top_level_code(start, stop)

        names = []
        for index in unit_indexes:
            unit = self._units[index]
            if start <= unit.start_row and unit.stop_row <= stop:
                names.append(unit.name)
            elif row_units.count(index) >= MIN_PARTIAL_UNIT_LINES:
                names.append(unit.name + PARTIAL_UNIT_SUFFIX)
        if not names:
            return self._units[unit_indexes[0]].name + PARTIAL_UNIT_SUFFIX

        names = list(dict.fromkeys(names))
        text = ", ".join(names[:MAX_UNIT_NAMES])
        omitted_count = len(names) - MAX_UNIT_NAMES
        return f"{text} and {omitted_count} more" if omitted_count > 0 else text

    def _name_top_level_code(self, start: int, stop: int) -> str:
        """Return the name of the statement that opens the enclosing block, or else of the first."""
        rows, masked_lines = self._rows, self._masked_lines
        is_import = rows["kind"][start:stop] == IMPORT_STATEMENT_LINE
        if is_import.all():
            return "imports"
        start += int(is_import.argmin())
        less_indented_rows = np.flatnonzero(rows["indent"][:start] < rows["indent"][start])
        if len(less_indented_rows):
            opening_row = int(less_indented_rows[-1])
            if opening_row and masked_lines[rows["number"][opening_row]].strip() == b"{":
                opening_row -= 1
            name = name_statements([masked_lines[rows["number"][opening_row]]])
            if name != TOP_LEVEL_CODE:
                return name + PARTIAL_UNIT_SUFFIX
        return name_statements(masked_lines[index] for index in rows["number"][start:stop])

    @cached_property
    def _masked_lines(self) -> list[bytes]:
        """Return the file's lines with strings and comments masked, so that no name reveals one."""
        lexer = detect_language(self._path, self._text).lexer
        return lexer.tokenize(self._text).mask_tokens().split(b"\n")


def _find_hardest_lines(line_numbers: IntArray, weights: FloatArray) -> tuple[int, ...]:
    """Return the numbers of the lines with the largest `weights`, in ascending order.

    They are at most a third of the lines, and each has at least half of the largest weight.
    """
    max_count = min(MAX_HARDEST_LINES, ceil(len(weights) / 3))
    indexes = np.argsort(-weights, kind="stable")[:max_count]
    indexes = indexes[weights[indexes] >= weights.max() / 2]
    return tuple(sorted(line_numbers[indexes].tolist()))
