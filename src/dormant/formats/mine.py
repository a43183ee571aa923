"""Format the message that `mine` prints after it has written a table."""

from pathlib import Path

from dormant.analysis.mine import MiningSummary
from dormant.common.text import format_count


def format_mining_summary(summary: MiningSummary, output_path: Path) -> str:
    """Return one sentence with the dimensions of the table at `output_path`."""
    counts = [f"{format_count(summary.rows, 'row')} ({summary.defective:,} defective)"]
    if summary.releases:
        counts.append(format_count(summary.releases, "release"))
    counts.append(format_count(summary.metrics, "metric"))
    return f"Wrote {output_path}: {', '.join(counts)}."
