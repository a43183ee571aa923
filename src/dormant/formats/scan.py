"""Format a scan as a terminal table or as CSV."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from dormant.analysis.scan import FileRisk, Scan, Summary
from dormant.analysis.summaries import JointSummary
from dormant.common.escaping import escape_for_terminal
from dormant.common.text import format_count, format_line_ranges, format_list, to_json_value
from dormant.formats.tables import UNWRAPPED_WIDTH, format_csv, format_table, wrap_text

if TYPE_CHECKING:
    from dormant.analysis.batch.scan import JointScan

RISK_COLUMN_WIDTH = 8  # Characters, including the gap before the path.
REASON_INDENT = " " * (RISK_COLUMN_WIDTH + 2)
FILE_COLUMNS = ("path", "risk", "flagged", "lines", "reasons")
PASSAGE_COLUMNS = ("start", "end", "name")


def format_scan_table(scan: "Scan | JointScan", width: int, top: int | None) -> str:
    """Return the ranking and its summary. `top` is the limit with which `scan` was made.

    In a terminal, the reasons are printed below each path. In a pipe, each file has one line.
    """
    if width == UNWRAPPED_WIDTH:
        rows = [
            (_format_risk(file), file.qualified_path, "; ".join(_list_details(file)))
            for file in scan.files
        ]
        table = format_table(["risk", "file", "reasons"], rows, width)
    else:
        table = "".join(f"{line}\n" for line in _iter_wrapped_lines(scan.files, width))

    paragraphs = list_summary_lines(scan.summary)
    ranked_count = sum(summary.files for summary in scan.summary.list_repository_summaries())
    if len(scan.files) < ranked_count:
        hint = " (pass --top N for more)" if len(scan.files) == top else ""
        paragraphs[0] = (
            f"The table lists {format_count(len(scan.files), 'file')}{hint}. {paragraphs[0]}"
        )
    paragraphs.append("`dormant plan` lists the passages to read first, across all files.")
    footer = "".join(f"{line}\n" for text in paragraphs for line in wrap_text(text, width))
    return f"{escape_for_terminal(scan.summary.format_title())}\n\n{table}\n{footer}"


def format_scan_csv(scan: "Scan | JointScan") -> str:
    """Return one row for each file. A joint scan starts with the column `repository`."""
    file_columns = FILE_COLUMNS if isinstance(scan, Scan) else ("repository", *FILE_COLUMNS)
    rows = []
    for record in to_json_value(scan.files):
        passage = record["passage"] or {}
        file_cells = [record[column] for column in file_columns]
        rows.append(file_cells + [passage.get(column) for column in PASSAGE_COLUMNS])
    return format_csv([*file_columns, *PASSAGE_COLUMNS], rows)


def list_summary_lines(summary: Summary | JointSummary[Summary]) -> list[str]:
    """Return the paragraphs that follow the ranking: its statistics and its footnotes."""
    statistics = _list_statistics(summary) if isinstance(summary, Summary) else [summary.headline]
    return [*statistics, *summary.list_footnotes()]


def _list_statistics(summary: Summary) -> list[str]:
    counts_by_noun = {
        "commit": summary.commits,
        "release": summary.releases - summary.snapshots,
        "snapshot": summary.snapshots,
    }
    counts = [format_count(count, noun) for noun, count in counts_by_noun.items() if count]
    counts.append(format_count(summary.fixes, "fix", "fixes"))
    if summary.fixes_that_only_add:
        counts[-1] += f" ({summary.fixes_that_only_add:,} of which only added lines)"
    sentences = [
        f"The scan flagged {summary.flagged:,} of {format_count(summary.files, 'file')} (*).",
        f"It read {format_list(counts, len(counts))}.",
    ]
    if summary.skipped:
        skipped = ", ".join(f"{reason} {count:,}" for reason, count in summary.skipped.items())
        sentences.append(f"It skipped these files: {skipped}.")
    return sentences


def _iter_wrapped_lines(files: Sequence[FileRisk], width: int) -> Iterator[str]:
    """Yield a header, then each file's risk and path with its reasons wrapped below them."""
    yield "risk".ljust(RISK_COLUMN_WIDTH) + "file and reasons"
    for file in files:
        path = _shorten_path(escape_for_terminal(file.qualified_path), width - RISK_COLUMN_WIDTH)
        yield _format_risk(file).ljust(RISK_COLUMN_WIDTH) + path
        for detail in _list_details(file):
            yield from wrap_text(detail, width, REASON_INDENT)


def _format_risk(file: FileRisk) -> str:
    return f"{file.risk:4.0%} {'*' if file.flagged else ' '}"


def _list_details(file: FileRisk) -> list[str]:
    """Return the file's reasons as one text, followed by its first passage if it has one."""
    details = ["; ".join(file.reasons)]
    if passage := file.passage:
        line_ranges = format_line_ranges(range(passage.start, passage.end + 1))
        details.append(f"start at {line_ranges}: {passage.name}")
    return details


def _shorten_path(path: str, max_length: int) -> str:
    """Omit directories from the middle: the first directory and the file name identify it best."""
    components = path.split("/")
    for omitted_count in range(1, len(components) - 1):
        if len(path) <= max_length:
            break
        path = "/".join([components[0], "…", *components[1 + omitted_count :]])
    return path
