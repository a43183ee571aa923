"""Collect a file's risk, passages, units and past bugs. The field names are the JSON keys."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from dormant.analysis.context import AnalysisContext, RankedFile
from dormant.analysis.explain.file_history import FileHistoryReader
from dormant.analysis.explain.past_bugs import PastBug
from dormant.analysis.explain.units import RankedUnit, rank_units
from dormant.analysis.plan.passage_details import describe_passages
from dormant.analysis.plan.passages import PassageTable
from dormant.analysis.plan.result import Passage
from dormant.common.dates import to_datetime


@dataclass(frozen=True)
class Explanation:
    """The result of `explain` for one file."""

    path: str
    commit: str  # The id of the analysed commit.
    history_start: datetime  # The date from which the history determines the risks.
    risk: float  # The probability that the file has a defect that a later commit will fix.
    flagged: bool  # Whether the file is predicted to be defective.
    rank: int  # The riskiest file has rank 1.
    files: int  # The number of ranked files.
    lines: int  # The number of lines of code.
    reasons: tuple[str, ...]
    former_paths: tuple[str, ...]
    units: tuple[RankedUnit, ...]  # Riskiest first.
    bugs: tuple[PastBug, ...]  # Newest first.
    passages: tuple[Passage, ...] = ()  # In the order of a plan.
    # If specific lines were requested, the line range of the passages around them. The units and
    # the bugs are then restricted to that range too.
    start: int | None = None
    end: int | None = None
    bugs_since: datetime | None = None  # In a shallow clone, the date from which bugs are listed.


def explain_file(
    context: AnalysisContext,
    reader: FileHistoryReader,
    file: RankedFile,
    line_range: range | None,
    top: int | None,
) -> Explanation:
    """Explain `file`, with at most `top` passages and `top` units.

    With `line_range`, which counts from 1, explain only the passages that overlap it, or else the
    nearest ones. `reader` must have been created for the file.
    """
    history, revision = context.history, file.revision
    file_index = context.get_file_indexes()[revision]
    table = PassageTable(history, context.score_code(), [file_index])
    order = table.rank_by_density()
    file_history = reader.load_histories()[revision]
    bugs = file_history.bugs

    explained_range = None
    if line_range is not None and len(order):
        start_lines, end_lines = table.start_lines, table.end_lines
        distances = np.maximum(start_lines - line_range[-1], line_range[0] - end_lines).clip(0)
        order = order[distances[order] == distances.min()]
        first_line, last_line = int(start_lines[order].min()), int(end_lines[order].max())
        explained_range = range(first_line, last_line + 1)
        bugs = reader.select_bugs_in_lines(revision, (first_line - 1, last_line))

    [units] = rank_units(
        context, [file], compute_ids=reader.load_unit_ids, top=top, line_range=explained_range
    )
    passages = describe_passages(history, context.load_line_origins(), table, order[:top].tolist())
    return Explanation(
        path=revision.path,
        commit=history.head_id,
        history_start=to_datetime(history.get_start_date()),
        risk=file.risk,
        flagged=file.flagged,
        rank=context.rank_files().index(file) + 1,
        files=len(context.rank_files()),
        lines=file.code_line_count,
        reasons=file.reasons,
        former_paths=file_history.former_paths,
        # `rank_units` orders by risk per line, which would put one-line stubs first.
        units=tuple(sorted(units, key=lambda unit: -unit.risk)),
        bugs=bugs,
        passages=tuple(passages),
        start=explained_range[0] if explained_range else None,
        end=explained_range[-1] if explained_range else None,
        bugs_since=file_history.bugs_since,
    )
