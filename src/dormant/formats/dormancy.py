"""Format the result of `dormancy` for a terminal or a pipe."""

from dormant.analysis.dormancy import Dormancy
from dormant.common.escaping import escape_for_terminal
from dormant.common.text import format_count
from dormant.formats.tables import format_table

CSV_COLUMNS = (
    "name", "commit", "date", "files", "defective", "snoring_files", "snoring", "safe",
    "unobservable",
)  # fmt: skip


def format_dormancy_table(dormancy: Dormancy, width: int) -> str:
    """Return the table of releases, the dormancy curve and the conclusion."""
    curve_rows = [(point.days, f"{point.surfaced:4.0%}") for point in dormancy.curve]
    sections = [
        _format_release_table(dormancy, width),
        format_table(["days dormant", "bugs found by then"], curve_rows, width),
        _format_conclusion(dormancy),
    ]
    return "\n".join(sections)


def _format_release_table(dormancy: Dormancy, width: int) -> str:
    header = ["release", "date", "files", "defective", "snoring files", "snoring share", "safe"]
    # The two snoring columns are text, so they are right-aligned to their headers' width here.
    rows = [
        (
            release.name,
            release.date.date(),
            release.files,
            release.defective,
            f"{release.snoring_files:13.1f}",
            f"{dormancy.shown(release):>13}",
            release.format_verdict(),
        )
        for release in dormancy.releases
    ]
    legend = "A snoring file is labelled as clean, but has a bug that has not been found yet.\n"
    return format_table(header, rows, width) + legend


def _format_conclusion(dormancy: Dormancy) -> str:
    return (
        f"Half of all bugs stay dormant for more than {_format_days(dormancy.median_days)}, and one"
        f" in ten for more than {_format_days(dormancy.p90_days)}.\n"
        f"The median dormancy of the {format_count(dormancy.bugs, 'bug')} found so far is"
        f" {_format_days(dormancy.observed_median_days)}.\n"
        f"{escape_for_terminal(dormancy.conclusion)}\n"
    )


def _format_days(days: float) -> str:
    return format_count(round(days), "day")
