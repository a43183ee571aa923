"""Format the result of `audit score` for a terminal or as CSV."""

from dormant.common.text import abbreviate_id
from dormant.formats.tables import format_csv, format_table
from dormant.research.audit.score import Audit


def format_audit_table(audit: Audit, width: int) -> str:
    """Return the precision, followed by tables of the agreements and the disagreements."""
    blocks = [_format_precision(audit)]
    if audit.agreements:
        agreement_rows = [
            (" and ".join(agreement.raters), agreement.items, agreement.agreed, agreement.kappa)
            for agreement in audit.agreements
        ]
        header = ["raters", "both judged", "agreed", "kappa"]
        blocks.append(format_table(header, agreement_rows, width))
    else:
        blocks.append("Cohen's kappa requires a second rater who judges some of the same items.\n")
    if audit.disagreements:
        disagreement_rows = [
            (abbreviate_id(item.fix), item.path or None, item.decided, item.format_verdicts())
            for item in audit.disagreements
        ]
        header = ["disputed", "file", "decided", "verdicts"]
        blocks.append(format_table(header, disagreement_rows, width))
    return "\n".join(blocks)


def format_audit_csv(audit: Audit) -> str:
    """Return CSV with one row for each item on which the raters disagree."""
    rows = [
        (item.fix, item.path, item.origin, item.decided, item.format_verdicts())
        for item in audit.disagreements
    ]
    return format_csv(["fix", "path", "origin", "decided", "verdicts"], rows)


def _format_precision(audit: Audit) -> str:
    text = f"{audit.right:,} of {audit.decided:,} {audit.of} are correct"
    if audit.decided:
        lower_bound, upper_bound = audit.interval
        text += (
            f": a precision of {audit.precision:.1%}"
            f" ({audit.confidence:.0%} interval {lower_bound:.1%} to {upper_bound:.1%})"
        )
    if undecided_count := audit.judged - audit.decided:
        text += f". Excluded as unsure or tied: {undecided_count:,}"
    return f"{text}.\n"
