"""Read a snapshot, or a tracker's JSON, XML or CSV export. The content determines the format."""

import json
import logging
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from dormant.common.csv_files import parse_csv, read_text
from dormant.common.errors import DormantError
from dormant.trackers.bug import Bug
from dormant.trackers.issue import Issue
from dormant.trackers.records import (
    ColumnIndexes,
    Record,
    create_record,
    detect_columns,
    list_unassigned_columns,
    parse_json_issues,
    parse_records,
)
from dormant.trackers.stored_list import StoredListFormat

log = logging.getLogger(__name__)

SNAPSHOT_FORMAT = StoredListFormat("bugs", 1, Bug)

# An export with exactly one of these numbers of issues was probably truncated. For the `gh`
# program, they are its default limit and the values that users commonly pass to --limit.
JIRA_EXPORT_LIMITS = (1_000, 10_000)
GH_EXPORT_LIMITS = (30, 100, 500, 1_000, 5_000, 10_000)
MAX_SAMPLE_ROWS = 1_000  # The number of CSV rows from which unnamed columns are detected.
MAX_ISSUE_TYPE_COUNT = 12  # A column with more distinct values does not contain issue types.

_LIST_FIELDS = ("affected", "fix", "labels", "commits", "pulls")
_MISSING_VALUES = {"", "-", "na", "n/a", "nan", "none", "null"}
_JSON_START = r"\s*(\{|\[\s*[\[\]{])"  # A CSV file can start with a title such as "[Export]".
_WHITESPACE = re.compile(r"\s*")
_SPACE_SEPARATED_NUMBERS = r"[v#]?\d\S*( +[v#]?\d\S*)+"  # `v1.0 v1.1` or `#12 #13`
_REMAINING_ISSUES_HINT = "Export the remaining issues, and pass them as another source."


class SourceContent(NamedTuple):
    """The content of one source. At most one of the two lists is not empty."""

    issues: list[Issue]  # `BugRules` must still select the fixed bugs among these.
    snapshot_bugs: list[Bug]  # These were selected when the snapshot was saved.


def read_export(path: str) -> SourceContent:
    """Return the issues of an export file, or the bugs of a snapshot file."""
    text = read_text(path).lstrip("\ufeff")
    if re.match(r"\s*<", text):
        return SourceContent(_parse_xml_export(text.lstrip(), path), [])
    if not re.match(_JSON_START, text):
        return SourceContent(_parse_csv_export(text, path), [])
    try:
        documents = list(_iter_json_documents(text))
        if not all(map(SNAPSHOT_FORMAT.matches_document, documents)):
            return SourceContent(_parse_json_export(documents, path), [])
        bugs = [
            bug for document in documents for bug in SNAPSHOT_FORMAT.parse_records(document, path)
        ]
        return SourceContent([], bugs)
    except json.JSONDecodeError as error:
        raise _create_file_error(
            f"{path} is not valid JSON: {error}. Export it again.", path
        ) from error
    except (
        LookupError,
        TypeError,
        AttributeError,
        ValueError,
        RecursionError,
        OverflowError,
    ) as error:
        raise _create_file_error(
            f"{path} is JSON, but not a list of issues from Jira, GitHub or GitLab.", path
        ) from error


def _iter_json_documents(text: str) -> Iterator[Any]:
    """Yield each JSON document in `text`. A file of concatenated API pages has several."""
    decoder, offset = json.JSONDecoder(), 0
    while (whitespace := _WHITESPACE.match(text, offset)) and whitespace.end() < len(text):
        document, offset = decoder.raw_decode(text, whitespace.end())
        yield document


def _parse_json_export(documents: list[Any], path: str) -> list[Issue]:
    """Return the issues in `documents`: Jira search pages, issues, or nested lists of either."""
    raw_issues: list[dict[str, Any]] = []
    jira_pages: list[dict[str, Any]] = []

    def collect_issues(value: Any) -> None:
        if isinstance(value, list):
            for item in value:
                collect_issues(item)
        elif isinstance(value.get("issues"), list):
            jira_pages.append(value)
            raw_issues.extend(value["issues"])
        elif "pull_request" not in value:  # GitHub's REST API lists pull requests as issues.
            raw_issues.append(value)

    collect_issues(documents)
    if jira_pages:
        _warn_if_incomplete(path, len(raw_issues), int(jira_pages[-1].get("total") or 0))
        if jira_pages[-1].get("nextPageToken"):
            log.warning(
                "%s ends before the last page of its search. %s", path, _REMAINING_ISSUES_HINT
            )
    elif len(raw_issues) in GH_EXPORT_LIMITS and "number" in raw_issues[0]:
        log.warning(
            "%s contains exactly %d issues, so it may be truncated. Run gh with a higher --limit.",
            path,
            len(raw_issues),
        )
    return parse_json_issues(raw_issues, path)


def _parse_xml_export(text: str, path: str) -> list[Issue]:
    """Return the issues of Jira's XML export, which is an RSS feed."""
    try:
        channel = ElementTree.fromstring(text).find("channel")
    except (ElementTree.ParseError, ValueError) as error:
        raise _create_file_error(
            f"{path} is not valid XML: {error}. Save the source of the export, and not the page "
            "as the browser displays it.",
            path,
        ) from error
    if channel is None:
        raise _create_file_error(
            f"{path} is not an XML export from Jira, because it has no rss/channel element.", path
        )
    records_by_location = {
        f"Item {number} of {path}": create_record([(child.tag, child.text) for child in item])
        for number, item in enumerate(channel.iterfind("item"), 1)
    }
    for search_summary in channel.iterfind("issue"):
        total = search_summary.get("total", "")
        if re.fullmatch(r"\d{1,18}", total):
            _warn_if_incomplete(path, len(records_by_location), int(total))
    return parse_records(records_by_location)


def _parse_csv_export(text: str, path: str) -> list[Issue]:
    """Return one issue for each row, in a file that can be several concatenated exports."""
    table = parse_csv(text, path)
    numbered_rows = list(table.iter_rows())
    rows = [cells for _, cells in numbered_rows]
    columns = detect_columns(table.header, rows[:MAX_SAMPLE_ROWS])
    if "key" not in columns:
        raise _create_file_error(
            f"{path} has no column of issue keys. Name that column 'key', 'Issue key', 'ticket' or"
            " 'number'.",
            path,
        )
    records_by_location: dict[str, Record] = {}
    key_index = columns["key"][0]
    for line_number, cells in numbered_rows:
        is_repeated_header = cells[key_index] == table.header[key_index]
        if not is_repeated_header:
            records_by_location[f"Line {line_number} of {path}"] = {
                field: [value for index in indexes for value in _split_cell(field, cells[index])]
                for field, indexes in columns.items()
            }
        elif cells != table.header:
            raise _create_file_error(
                f"Line {line_number} of {path} starts an export with other columns. "
                "Pass each export as a separate file.",
                path,
            )
    if "type" not in columns and "labels" not in columns:
        _warn_about_possible_type_column(path, table.header, rows, columns)
    if len(records_by_location) in JIRA_EXPORT_LIMITS:
        log.warning(
            "%s has exactly %d rows, which is Jira's export limit, so it may be truncated. %s",
            path,
            len(records_by_location),
            _REMAINING_ISSUES_HINT,
        )
    return parse_records(records_by_location)


def _split_cell(field: str, cell: str) -> list[str]:
    """Return the values in a CSV `cell` of `field`, without placeholders for a missing value."""
    values = [cell]
    if field in ("affected", "fix") and re.fullmatch(r"\d+,\d+", cell):
        # A spreadsheet read the version 3.4 as a number, and saved it with a decimal comma.
        values = [cell.replace(",", ".")]
    elif field in _LIST_FIELDS:
        # Spaces separate ids and numbers, but can be part of a label or of a version's name.
        is_space_separated = field == "commits" or re.fullmatch(_SPACE_SEPARATED_NUMBERS, cell)
        parts = re.split(r"[;,|\s]" if is_space_separated else r"[;,|\r\n]", cell)
        values = [part.strip(" []'\"") for part in parts]  # pandas writes ['1.9', '1.10'].
    return [value for value in values if value.lower() not in _MISSING_VALUES]


def _warn_if_incomplete(path: str, issue_count: int, search_total: int) -> None:
    if issue_count < search_total:
        log.warning(
            "%s contains %d of its search's %d issues. %s",
            path,
            issue_count,
            search_total,
            _REMAINING_ISSUES_HINT,
        )


def _warn_about_possible_type_column(
    path: str, header: list[str], rows: list[list[str]], columns: ColumnIndexes
) -> None:
    """Log a warning about the first unassigned column that has a few repeated values."""
    for index in list_unassigned_columns(columns, len(header)):
        distinct_count = len({row[index] for row in rows})
        if 1 < distinct_count <= min(MAX_ISSUE_TYPE_COUNT, len(rows) - 1):
            log.warning(
                "Every row of %s counts as a bug. If the column '%s' contains the issue types,"
                " rename it to 'type'.",
                path,
                header[index],
            )
            return


def _create_file_error(message: str, path: str) -> DormantError:
    return DormantError(message, code="bad-file", about=path)
