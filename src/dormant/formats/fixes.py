"""Format the results of `fixes` as a terminal table or as CSV."""

from collections.abc import Sequence

from dormant.analysis.fixes import FixInfo, Rejection
from dormant.common.text import abbreviate_id, to_json_value
from dormant.formats.tables import format_csv, format_table

_FIX_CSV_COLUMNS = ("commit", "known_at", "issues", "evidence", "files", "subject", "confidence")
_REJECTION_COLUMNS = ("commit", "reason", "subject")


def format_fixes_table(fixes: Sequence[FixInfo], width: int) -> str:
    """Return a table of at most `width` characters, with issues only if a fix is linked to any."""
    columns = ["commit", "known_at", "issues", "confidence", "evidence", "subject"]
    if not any(fix.issues for fix in fixes):
        columns.remove("issues")
    records = to_json_value(list(fixes), date_only=True)
    for record in records:
        record["commit"] = abbreviate_id(record["commit"])
        record["confidence"] = f"{record['confidence']:.0%}"
    rows = [[record[column] for column in columns] for record in records]
    return format_table(columns, rows, width)


def format_fixes_csv(fixes: Sequence[FixInfo]) -> str:
    """Return CSV with one row for each fix, and with full commit ids and timestamps."""
    records = to_json_value(list(fixes))
    rows = [[record[column] for column in _FIX_CSV_COLUMNS] for record in records]
    return format_csv(_FIX_CSV_COLUMNS, rows)


def format_rejections_table(rejections: Sequence[Rejection], width: int) -> str:
    """Return a table of at most `width` characters, with abbreviated commit ids."""
    rows = [
        (abbreviate_id(rejection.commit), rejection.reason, rejection.subject)
        for rejection in rejections
    ]
    return format_table(_REJECTION_COLUMNS, rows, width)


def format_rejections_csv(rejections: Sequence[Rejection]) -> str:
    """Return CSV with one row for each rejected commit, and with full commit ids."""
    rows = [(rejection.commit, rejection.reason, rejection.subject) for rejection in rejections]
    return format_csv(_REJECTION_COLUMNS, rows)
