"""The columns and the notes of the `files` command."""

from collections import Counter
from collections.abc import Sequence

from dormant.analysis.files import FileInfo
from dormant.common.text import format_count

COLUMNS = ("selected", "reason", "language", "lines", "path")


def list_files_notes(files: Sequence[FileInfo]) -> list[str]:
    """Return the number of selected files, and the number of excluded files for each reason."""
    counts_by_reason = Counter(file.reason for file in files if not file.selected)
    selected_count = len(files) - counts_by_reason.total()
    notes = [f"Selected {selected_count:,} of {format_count(len(files), 'file')}."]
    if counts_by_reason:
        reasons = (f"{reason} ({count:,})" for reason, count in counts_by_reason.most_common())
        notes.append(f"Excluded: {', '.join(reasons)}. To select more files, use --add GLOB.")
    return notes
