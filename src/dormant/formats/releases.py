"""Format the result of `releases` for a terminal."""

from collections.abc import Sequence

from dormant.analysis.releases import ReleaseInfo
from dormant.common.text import abbreviate_id
from dormant.formats.tables import format_table

COLUMNS = ("name", "commit", "date")


def format_releases_table(releases: Sequence[ReleaseInfo], width: int) -> str:
    """Return a table with abbreviated commit ids, and with the tags if a release has several."""
    has_multiple_tags = any(len(release.tags) > 1 for release in releases)
    rows = [
        [release.name, abbreviate_id(release.commit), release.date.date(), list(release.tags)]
        for release in releases
    ]
    columns = (*COLUMNS, "tags") if has_multiple_tags else COLUMNS
    return format_table(columns, [row[: len(columns)] for row in rows], width)
