"""Format a trend for a terminal or a pipe."""

from dormant.analysis.trend.releases import ReleaseTrend, Trend
from dormant.formats.tables import format_table, wrap_text

MAX_BAR_CHARACTERS = 16
CSV_COLUMNS = ("name", "commit", "date", "lines", "fixes", "escaped", "asleep", "per_1000_lines")


def format_trend_table(trend: Trend, width: int) -> str:
    """Return the headline, the table of directories if any has a bug, and that of releases."""
    sections = [
        _format_paragraph(trend.headline, width),
        _format_directory_table(trend, width),
        _format_release_table(trend, width),
    ]
    return "\n".join(filter(None, sections))


def _format_directory_table(trend: Trend, width: int) -> str:
    rows = [
        (
            directory.folder,
            directory.change,
            directory.bugs_before,
            directory.bugs_after,
            directory.written_before,
            directory.written_after,
        )
        for directory in trend.folders
        if directory.bugs_before or directory.bugs_after
    ]
    periods = trend.periods
    if not periods or not rows:
        return ""
    header = ["directory", "change", "bugs before", "after", "lines written before", "after"]
    legend = (
        f"The table counts the bugs that were introduced and fixed from {periods.start:%Y-%m-%d} to"
        f" {periods.middle:%Y-%m-%d}, and from then to {periods.end:%Y-%m-%d}. The change refers to"
        " bugs per line written."
    )
    return format_table(header, rows, width) + _format_paragraph(legend, width)


def _format_release_table(trend: Trend, width: int) -> str:
    max_density = max(release.per_1000_lines for release in trend.releases)
    rows = [
        (
            release.name,
            release.date.date(),
            release.lines,
            release.fixes,
            release.escaped,
            round(release.asleep),
            f"{release.per_1000_lines:6.2f} {_format_bar(release, max_density)}",
        )
        for release in trend.releases
    ]
    header = ["release", "date", "lines", "fixes", "escaped", "asleep", "per 1,000 lines"]
    legend = (
        "Escaped (#) counts the release's bugs that have since been fixed. Asleep (.) estimates"
        " those that are still dormant."
    )
    return format_table(header, rows, width) + _format_paragraph(legend, width)


def _format_bar(release: ReleaseTrend, max_density: float) -> str:
    """Return a bar for the release's bug density, with # for known bugs and dots for the others."""
    length = MAX_BAR_CHARACTERS * release.per_1000_lines / max_density
    known_length = round(length * release.escaped / (release.escaped + release.asleep or 1))
    return ("#" * known_length).ljust(round(length), ".")


def _format_paragraph(text: str, width: int) -> str:
    return "".join(f"{line}\n" for line in wrap_text(text, width))
