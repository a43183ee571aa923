"""The rows and the columns of the `bugs` command, for CSV and for a terminal."""

from collections.abc import Iterator, Sequence

from dormant.trackers.bug import Bug

_MAIN_COLUMNS = ("key", "reported_at", "resolved_at", "affected_versions", "fix_versions")
_LINK_COLUMNS = ("commits", "pull_requests")
CSV_COLUMNS = (*_MAIN_COLUMNS, *_LINK_COLUMNS, "resolution", "url")


def iter_csv_rows(bugs: Sequence[Bug]) -> Iterator[dict[str, object]]:
    """Yield a row with the `CSV_COLUMNS` for each of `bugs`."""
    for bug in bugs:
        # Without a resolution column, a bug that has no resolution date would be read back as open.
        yield vars(bug) | {"resolution": "Fixed"}


def select_table_columns(bugs: Sequence[Bug]) -> list[str]:
    """Return the columns of a terminal table, which omits a link column if it is empty."""
    link_columns = (name for name in _LINK_COLUMNS if any(getattr(bug, name) for bug in bugs))
    return [*_MAIN_COLUMNS, *link_columns]
