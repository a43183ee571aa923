"""Format the message that `report` prints after it has written a page."""

from collections.abc import Sequence
from pathlib import Path

from dormant.analysis.scan import Summary
from dormant.common.text import format_count


def format_report_summary(summaries: Sequence[Summary], output_path: Path) -> str:
    """Return one sentence with the number of flagged files in all repositories together."""
    flagged_count = sum(summary.flagged for summary in summaries)
    file_count = sum(summary.files for summary in summaries)
    return f"Wrote {output_path}: {flagged_count:,} of {format_count(file_count, 'file')} flagged."
