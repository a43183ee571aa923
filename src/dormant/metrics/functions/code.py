"""Find the functions of file revisions, and measure their code.

Each blob is parsed once for each path, and the result is cached.
"""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter

import numpy as np
from msgspec import Struct

from dormant.git.objects import ObjectStore
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.history import History
from dormant.history.revisions import FileRevision
from dormant.languages.registry import detect_language
from dormant.metrics.base import DORMANT_SOURCE, Metric, MetricFamily
from dormant.metrics.lines.code import CONDITION_LINE, LINE_DTYPE, encode_code
from dormant.metrics.unit_ids import find_name_line

_MAX_FILES_PER_BATCH = 500


class MeasuredFunction(Struct, array_like=True, gc=False):
    """The position and the code metrics of a function, task or resource."""

    name: str
    kind: str
    start: int  # Line numbers count from 1, and `end` is inclusive.
    end: int
    name_line_index: int  # The line that has its name, counted from 0.
    indent: int  # The indentation of its first line of code, in columns.
    code_line_count: int
    character_count: int
    token_count: int
    condition_count: int
    indent_level_count: int  # The number of distinct indentations among its lines.
    complexity: int | None  # None if the file has no syntax tree.


def load_functions(
    history: History, revisions: Sequence[FileRevision]
) -> dict[FileRevision, list[MeasuredFunction]]:
    """Return the functions of each of `revisions`. The result is ordered by path."""
    keys_by_revision = {
        revision: f"{revision.blob}{revision.path}"
        for revision in sorted(revisions, key=attrgetter("path"))
    }
    functions_by_key = history.cache.get_or_compute_many(
        "functions",
        list[MeasuredFunction],
        {key: (revision.path, revision.blob) for revision, key in keys_by_revision.items()},
        partial(_measure_batch, history.objects),
        "Parsing files",
        max_batch_weight=_MAX_FILES_PER_BATCH,
        is_picklable=True,
    )
    return {revision: functions_by_key[key] for revision, key in keys_by_revision.items()}


def _measure_batch(
    objects: ObjectStore, files: list[tuple[str, str | None]]
) -> list[list[MeasuredFunction]]:
    """Measure the functions of `files`, each of which is a path and a blob id."""
    file_texts = iter_jobs_with_texts(objects, {(path, blob): [blob] for path, blob in files})
    return [_measure_functions(path, text) for (path, _), [text] in file_texts]


def _measure_functions(path: str, text: bytes) -> list[MeasuredFunction]:
    """Return the units of a file that contain code. Plain groups of lines are omitted."""
    language = detect_language(path, text)
    grammar = language.grammar
    outline = grammar.parse_outline(language.lexer.tokenize(text)) if grammar else None
    units = outline.units if outline else language.find_units(text)
    raw_lines = text.split(b"\n")
    rows = np.frombuffer(encode_code(path, text).rows, LINE_DTYPE)
    line_ranges = [(unit.start - 1, unit.end) for unit in units]
    row_ranges = np.searchsorted(rows["number"], line_ranges).tolist()
    # Python lists are faster than numpy arrays for many small slices.
    widths, token_counts, indents, kinds = (
        rows[field].tolist() for field in ("width", "tokens", "indent", "kind")
    )
    functions = []
    for unit_index, (unit, (start, stop)) in enumerate(zip(units, row_ranges, strict=True)):
        code_line_count = stop - start
        if unit.kind == "lines" or code_line_count <= 0:
            continue
        function = MeasuredFunction(
            name=unit.name,
            kind=unit.kind,
            start=unit.start,
            end=unit.end,
            name_line_index=find_name_line(unit, raw_lines),
            indent=indents[start],
            code_line_count=code_line_count,
            character_count=sum(widths[start:stop]),
            # The token count of each line includes its newline.
            token_count=sum(token_counts[start:stop]) - code_line_count,
            condition_count=kinds[start:stop].count(CONDITION_LINE),
            indent_level_count=len(set(indents[start:stop])),
            complexity=outline.decision_counts[unit_index] + 1 if outline else None,
        )
        functions.append(function)
    return functions


FUNCTION_CODE_FAMILY: MetricFamily[MeasuredFunction] = MetricFamily(
    title="Functions: code",
    description=(
        "These are columns of [a table of functions](datasets.md#commits-functions-and-lines). The "
        "lines of a function include those of any function nested in it."
    ),
    source=DORMANT_SOURCE,
    sets=("code",),
    metrics=(
        Metric("lines_code", "The number of lines of code.", attrgetter("code_line_count")),
        Metric(
            "lines_other",
            "The number of blank lines and comment lines.",
            lambda function: function.end - function.start + 1 - function.code_line_count,
        ),
        Metric(
            "characters",
            "The number of characters of code, without white space.",
            attrgetter("character_count"),
        ),
        Metric(
            "num_tokens",
            "The number of words, numeric literals and symbols.",
            attrgetter("token_count"),
        ),
        Metric(
            "num_conditions",
            "The number of lines that start a condition or a loop.",
            attrgetter("condition_count"),
        ),
        Metric(
            "num_indents",
            "The number of distinct indentation depths.",
            attrgetter("indent_level_count"),
        ),
        Metric(
            "cyclomatic_complexity",
            "The number of decisions outside nested functions, plus one. It is missing in a "
            "language that has no grammar.",
            attrgetter("complexity"),
            source="McCabe",
        ),
    ),
)
