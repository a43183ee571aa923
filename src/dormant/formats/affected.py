"""Format the result of `affected` as terminal text or as CSV rows."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from dormant.analysis.affected.result import OTHER_PACKAGE_EVIDENCE, Affected, BugImpact, RefStatus
from dormant.common.escaping import escape_for_terminal
from dormant.common.text import abbreviate_id, format_percent
from dormant.formats.tables import format_table, wrap_text

CSV_COLUMNS = ("fix", "subject", "kind", "name", "status", "evidence")


def format_affected_table(result: Affected, width: int, *, is_single_fix: bool) -> str:
    """Return the tables, the headline and the notes of `result`, wrapped to `width` characters.

    If `is_single_fix` is true, each bug gets tables of its releases and branches. Otherwise one
    table has a row for each missing fix.
    """
    sections = []
    if is_single_fix:
        sections += [_format_bug(bug, width) for bug in result.bugs]
    elif result.bugs:
        sections.append(_format_missing_fixes(result.bugs, width))
    for paragraph in result.headline, *result.notes:
        sections += wrap_text(paragraph, width)
    return "\n".join([*sections, ""])


def iter_csv_rows(result: Affected) -> Iterator[dict[str, object]]:
    """Yield a row with the `CSV_COLUMNS` for each release and each branch of each bug."""
    for bug in result.bugs:
        for kind, refs in ("release", bug.releases), ("branch", bug.branches):
            for ref in refs:
                yield {"fix": bug.fix.commit, "subject": bug.fix.subject, "kind": kind} | vars(ref)


def _format_bug(bug: BugImpact, width: int) -> str:
    """Return the fix and the origins of `bug`, followed by its releases and its branches."""
    header_lines = [f"fix     {bug.fix}", *(f"origin  {origin}" for origin in bug.origins)]
    rows_by_heading: dict[str, list[tuple[str, str, str]]] = {
        "releases": list(_iter_release_ranges(bug.releases)),
        "branch": [(branch.name, branch.status, branch.evidence) for branch in bug.branches],
    }
    tables = [
        format_table([heading, "status", "evidence"], rows, width)
        for heading, rows in rows_by_heading.items()
        if rows
    ]
    return "\n".join([*map(escape_for_terminal, header_lines), "", *tables])


def _iter_release_ranges(releases: Sequence[RefStatus]) -> Iterator[tuple[str, str, str]]:
    """Yield (names, status, evidence) for each run of releases with equal series and status."""

    def get_group_key(release: RefStatus) -> tuple[str, str, str]:
        series_prefix = re.split(r"\d", release.name)[0]
        return series_prefix, release.status, release.evidence

    package_releases = (
        release for release in releases if release.evidence != OTHER_PACKAGE_EVIDENCE
    )
    for (_, status, evidence), group in groupby(package_releases, get_group_key):
        names = [release.name for release in group]
        yield f"{names[0]} to {names[-1]}" if len(names) > 1 else names[0], status, evidence


def _format_missing_fixes(bugs: Sequence[BugImpact], width: int) -> str:
    """Return a table with a row for each fix, and a column of branch names for each status."""
    headings_by_status = {"affected": "missing from", "uncertain": "uncertain", "fixed": "fixed in"}
    if not any(branch.status == "uncertain" for bug in bugs for branch in bug.branches):
        del headings_by_status["uncertain"]
    rows = []
    for bug in bugs:
        branch_names_by_column = [
            [branch.name for branch in bug.branches if branch.status == status]
            for status in headings_by_status
        ]
        subject = f"(reverted) {bug.fix.subject}" if bug.reverted_by else bug.fix.subject
        date, confidence = f"{bug.fix.date:%Y-%m-%d}", format_percent(bug.confidence)
        rows.append(
            (abbreviate_id(bug.fix.commit), date, confidence, *branch_names_by_column, subject)
        )
    header = ["fix", "date", "confidence", *headings_by_status.values(), "subject"]
    return format_table(header, rows, width)
