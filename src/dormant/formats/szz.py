"""Format the result of `szz` as a terminal table or as CSV."""

from collections.abc import Callable, Iterator, Sequence

from dormant.analysis.szz import FixOrigins
from dormant.common.text import abbreviate_id
from dormant.formats.tables import format_csv, format_table

_COLUMNS = ("fix", "path", "origin", "date", "evidence", "subject")
_SUMMARY_ROW_PATH = "(whole fix)"  # The `path` of the rows for a fix as a whole.


def format_szz_table(fixes: Sequence[FixOrigins], width: int) -> str:
    """Return a table of at most `width` characters, with abbreviated commit ids."""
    return format_table(_COLUMNS, _iter_rows(fixes, abbreviate_id), width)


def format_szz_csv(fixes: Sequence[FixOrigins]) -> str:
    """Return CSV with one row for each origin of each file, and with full commit ids."""
    return format_csv(_COLUMNS, _iter_rows(fixes, format_id=str))


def _iter_rows(
    fixes: Sequence[FixOrigins], format_id: Callable[[str], str]
) -> Iterator[list[str | None]]:
    """Yield a row for each origin, or a row with empty cells for a path that has no origin.

    The rows for a whole fix are omitted if they would repeat those of its only file.
    """
    for fix in fixes:
        sections = [(file.path, file.details) for file in fix.files]
        if len(fix.files) != 1 or fix.files[0].details != fix.details:
            sections.insert(0, (_SUMMARY_ROW_PATH, fix.details))
        fix_id = format_id(fix.fix)
        for path, origins in sections:
            if not origins:
                yield [fix_id, path, None, None, None, None]
            for origin in origins:
                origin_id, date = format_id(origin.commit), origin.date.date().isoformat()
                yield [fix_id, path, origin_id, date, origin.evidence, origin.subject]
