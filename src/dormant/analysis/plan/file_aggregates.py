"""Aggregate the line model's predictions by file, for `scan` and the report."""

from collections.abc import Collection

import numpy as np

from dormant.analysis.plan.passage_details import name_passages
from dormant.analysis.plan.passages import PassageTable, estimate_bug_count
from dormant.analysis.plan.result import PassageLocation
from dormant.analysis.plan.scored_code import ScoredCode
from dormant.common.arrays import FloatArray
from dormant.history.history import History

# The fixed cost of starting to read a file, which equals about 30 lines of code.
FILE_OVERHEAD_CHARACTERS = 1000


def estimate_bugs_by_file(history: History, code: ScoredCode) -> FloatArray:
    """Return the expected number of bugs by file index. It is comparable between repositories."""
    bug_count = estimate_bug_count(PassageTable(history, code))
    return code.sum_by_file(code.fix_fractions) * bug_count


def compute_file_densities(history: History, code: ScoredCode) -> dict[str, float]:
    """Return each file's expected bugs per character of reading cost, by path."""
    reading_costs = code.sum_by_file(code.rows["width"]) + FILE_OVERHEAD_CHARACTERS
    densities = estimate_bugs_by_file(history, code) / reading_costs
    paths = [file.path for file in code.files]
    return dict(zip(paths, densities.tolist(), strict=True))


def find_top_passages(
    history: History, code: ScoredCode, paths: Collection[str]
) -> dict[str, PassageLocation]:
    """Return the passage that a plan would list first, for each of `paths` that has code."""
    file_indexes = [index for index, file in enumerate(code.files) if file.path in paths]
    table = PassageTable(history, code, file_indexes)
    order = table.rank_by_density()
    _, first_ranks = np.unique(table.file_indexes[order], return_index=True)
    top_indexes = order[first_ranks].tolist()
    start_lines, end_lines = table.start_lines.tolist(), table.end_lines.tolist()
    return {
        code.files[file_index].path: PassageLocation(name, start_lines[index], end_lines[index])
        for file_index, names_by_index in name_passages(history, table, top_indexes)
        for index, name in names_by_index.items()
    }
