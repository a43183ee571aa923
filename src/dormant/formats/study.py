"""Format the result of `study` for a terminal."""

from math import nan
from pathlib import Path

from dormant.common.escaping import escape_for_terminal
from dormant.common.text import format_count
from dormant.formats.tables import format_table
from dormant.research.studies.study import Study


def format_study_table(study: Study, width: int) -> str:
    """Return the summary's rows in which no release is dropped, followed by the findings."""
    summary_rows = study.tables["summary"].to_dicts() if "summary" in study.tables else []
    blocks = []
    if rows := [row for row in summary_rows if not row.get("dropped")]:
        columns = [name for name in rows[0] if name != "dropped"]
        # A table displays NaN as "undefined", but None as a dash.
        cells = [[nan if row[name] is None else row[name] for name in columns] for row in rows]
        blocks.append(format_table(columns, cells, width))
    return "\n".join([*blocks, *map(escape_for_terminal, study.findings), ""])


def list_study_notes(study: Study, page_path: Path) -> list[str]:
    """Return the study's notes, the reason for each skipped project, and the path of the page."""
    return [
        *study.notes,
        *(f"Not studied: {name}. {reason}" for name, reason in study.skipped.items()),
        f"Studied {format_count(len(study.projects), 'project')}. Open {page_path}.",
    ]
