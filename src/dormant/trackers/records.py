"""Convert the named fields of any tracker or export to issues.

Every format is first reduced to records, which use the field names of `_NAMES_BY_FIELD`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any
from unicodedata import normalize

from dormant.common.csv_files import normalize_name
from dormant.common.dates import is_day_first, parse_dates
from dormant.common.errors import DormantError
from dormant.trackers.bug import Bug
from dormant.trackers.issue import (
    BUG_TYPES,
    CLOSED_STATUSES,
    DECLINED_RESOLUTIONS,
    EMPTY_RESOLUTIONS,
    FIXED_RESOLUTIONS,
    LOCALIZED_COLUMN_NAMES,
    NON_BUG_TYPES,
    OPEN_STATUSES,
    UNRESOLVED,
    Issue,
    infer_resolution,
)

# The values of one issue by field. A field is absent if the source does not have it, and is empty
# if only this issue has no value for it.
Record = dict[str, list[str]]
# The indexes of each field's columns. Jira repeats a column for each value of a list.
ColumnIndexes = dict[str, list[int]]

# The English column names of each field in order of preference, in the form of `normalize_name`.
_NAMES_BY_FIELD = {
    "key": "issuekey key ticketkey jirakey bugkey iid number issuenumber ticket ticketid issue "
    "issueid bugid jiraid id",
    "type": "issuetype type worktype tickettype tracker",
    "labels": "labels label tags",
    "status": "status state",
    "resolution": "resolution statereason",
    "reported": "created createdat createdatutc createddate createdon creationdate datecreated "
    "reported reportedat reporteddate reportdate opened openedat openeddate opendate openingdate",
    "resolved": "resolutiondate resolved resolvedat resolveddate resolvedon dateresolved closedat "
    "closedatutc closeddate closedon closedate fixedat fixeddate fixdate closed",
    "affected": "affectsversions affectsversion affectedversions affectedversion versions "
    "version av",
    "fix": "fixversions fixversion fixedversions fixedversion fixedin fv",
    "commits": "commits commit fixcommits fixcommit fixingcommit commitid commithash sha",
    "pulls": "pullrequests pullrequest mergerequests mergerequest",
    "url": "htmlurl weburl url link",
}
_FIELDS_AND_RANKS_BY_NAME = {
    normalize_name(name): (field, rank)
    for field, english_names in _NAMES_BY_FIELD.items()
    for rank, name in enumerate(f"{english_names} {LOCALIZED_COLUMN_NAMES.get(field, '')}".split())
}
# These fields can also be detected from their values.
_KNOWN_VALUES_BY_FIELD = {
    "type": BUG_TYPES | NON_BUG_TYPES,
    "status": CLOSED_STATUSES | OPEN_STATUSES,
    "resolution": FIXED_RESOLUTIONS | DECLINED_RESOLUTIONS,
}
# This matches `#12`, `12`, a spreadsheet's `12.0`, and `ABC-12`.
_ISSUE_KEY = re.compile(r"#?(?P<number>\d{1,18})(?:[.,]0+)?|(?P<jira_key>[A-Z]\w*-\d+)")
_COMMIT_ID = re.compile(r"[0-9a-f]{4,64}")
_PULL_REQUEST_NUMBER = re.compile(r"\d{1,18}")
_MAX_QUOTED_LENGTH = 60  # The number of characters of an invalid value that an error shows.


def detect_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> ColumnIndexes:
    """Return the columns of each field, detected by their names or else by their values.

    A column with an unknown name belongs to a field if at least half of its non-empty cells in
    `rows` are known values of that field.
    """
    columns = dict(_match_field_names(tuple(header)))
    for field, known_values in _KNOWN_VALUES_BY_FIELD.items():
        if field in columns:
            continue
        for index in list_unassigned_columns(columns, len(header)):
            cells = [row[index] for row in rows if row[index]]
            known_count = sum(normalize_name(cell) in known_values for cell in cells)
            if cells and 2 * known_count >= len(cells):
                columns[field] = [index]
                break
    return columns


def list_unassigned_columns(columns: ColumnIndexes, column_count: int) -> list[int]:
    """Return the indexes below `column_count` that belong to no field, in ascending order."""
    assigned_indexes = {index for indexes in columns.values() for index in indexes}
    return [index for index in range(column_count) if index not in assigned_indexes]


def create_record(named_values: Sequence[tuple[str, object]]) -> Record:
    """Return the record of one issue's JSON or XML entries, ignoring those with unknown names."""
    indexes_by_field = _match_field_names(tuple(name for name, _ in named_values))
    return {
        field: [text for index in indexes for text in _extract_texts(named_values[index][1])]
        for field, indexes in indexes_by_field.items()
    }


def parse_json_issues(raw_issues: Sequence[dict[str, Any]], source_name: str) -> list[Issue]:
    """Convert issues in the JSON of Jira, GitHub, GitLab or the `gh` program, in the same order."""
    pull_request_counts_by_project = Counter(
        _get_project_url(pull_request.get("url", ""))
        for raw_issue in raw_issues
        for pull_request in raw_issue.get("closedByPullRequestsReferences") or ()
    )
    records_by_location = {}
    for number, raw_issue in enumerate(raw_issues, 1):
        record = create_record([*raw_issue.items(), *(raw_issue.get("fields") or {}).items()])
        if pull_requests := raw_issue.get("closedByPullRequestsReferences"):
            # A pull request of another repository is ignored. If the issue has no URL, its
            # repository is assumed to be the one with the most pull requests.
            if raw_issue.get("url"):
                project_url = _get_project_url(raw_issue["url"])
            else:
                [(project_url, _)] = pull_request_counts_by_project.most_common(1)
            record["pulls"] = [
                str(pull_request["number"])
                for pull_request in pull_requests
                if _get_project_url(pull_request.get("url", "")) in (project_url, "")
            ]
        if isinstance(raw_issue.get("closed"), bool):
            record.setdefault("status", ["closed" if raw_issue["closed"] else "open"])
        # GitLab has no resolution field, but it links to a duplicate or to a moved issue.
        if (raw_issue.get("_links") or {}).get("closed_as_duplicate_of"):
            record["resolution"] = ["Duplicate"]
        elif raw_issue.get("moved_to_id"):
            record["resolution"] = ["Moved"]
        records_by_location[f"Issue {number} of {source_name}"] = record
    return parse_records(records_by_location)


def parse_records(records_by_location: Mapping[str, Record]) -> list[Issue]:
    """Convert the records of one source. A location, such as "Line 3 of a.csv", is for errors."""
    records = records_by_location.values()
    reported_texts = [_get_first_value(record, "reported") for record in records]
    resolved_texts = [_get_first_value(record, "resolved") for record in records]
    # The order of day and month is determined once, from all dates of the source.
    day_first = is_day_first(reported_texts + resolved_texts, "created or resolved")
    reported_dates = parse_dates(reported_texts, "created", day_first=day_first)
    resolved_dates = parse_dates(resolved_texts, "resolved", day_first=day_first)
    has_resolution_dates = any(resolved_texts)
    issues = []
    for (location, record), reported_at, resolved_at in zip(
        records_by_location.items(), reported_dates, resolved_dates, strict=True
    ):
        bug = _create_bug(record, location, reported_at, resolved_at)
        issues.append(_create_issue(record, bug, has_resolution_dates))
    return issues


def sort_naturally(names: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct `names`, sorted so that numbers compare by value: 1.9 before 1.10."""

    def get_sort_key(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name

    return tuple(sorted(set(names), key=get_sort_key))


@cache
def _match_field_names(names: tuple[str, ...]) -> ColumnIndexes:
    """Return for each field the indexes at which `names` has its most preferred name."""
    matches_by_index = {}
    for index, name in enumerate(names):
        # Redmine names its id column "#", and pandas appends a number to a repeated column name.
        normalized_name = normalize_name("id" if name.strip() == "#" else name).rstrip("0123456789")
        if normalized_name in _FIELDS_AND_RANKS_BY_NAME:
            matches_by_index[index] = _FIELDS_AND_RANKS_BY_NAME[normalized_name]
    # In descending order, the lowest rank of each field is the last to be assigned.
    best_ranks_by_field = dict(sorted(matches_by_index.values(), reverse=True))
    return {
        field: [index for index, match in matches_by_index.items() if match == (field, rank)]
        for field, rank in best_ranks_by_field.items()
    }


def _create_bug(
    record: Record, location: str, reported_at: datetime | None, resolved_at: datetime | None
) -> Bug:
    """Return the `Bug` of `record`, or raise an error if its key or one of its links is invalid."""
    raw_key = _get_first_value(record, "key")
    key_match = _ISSUE_KEY.fullmatch(normalize("NFKC", raw_key).upper())
    if not key_match:
        problem = "no key or number"
        if raw_key:
            problem = f"the invalid key '{raw_key[:_MAX_QUOTED_LENGTH]}'"
        raise DormantError(
            f"{location} has {problem}. Each issue needs a key such as ABC-12 or #12.",
            code="bad-file",
        )
    commits = [commit.lower() for commit in record.get("commits", ())]
    pull_requests = [number.lstrip("#!") for number in record.get("pulls", ())]
    for commit in commits:
        if not _COMMIT_ID.fullmatch(commit):
            raise DormantError(
                f"{location} has the invalid commit '{commit[:_MAX_QUOTED_LENGTH]}'. "
                "Use the commit's hexadecimal id.",
                code="bad-file",
            )
    for number in pull_requests:
        if not _PULL_REQUEST_NUMBER.fullmatch(number):
            raise DormantError(
                f"{location} has the invalid pull request '{number[:_MAX_QUOTED_LENGTH]}'. "
                "Use the pull request's number.",
                code="bad-file",
            )
    return Bug(
        key=key_match["jira_key"] or f"#{int(key_match['number'])}",
        reported_at=reported_at,
        resolved_at=resolved_at,
        affected_versions=sort_naturally(record.get("affected", ())),
        fix_versions=sort_naturally(record.get("fix", ())),
        commits=tuple(commits),
        pull_requests=tuple(map(int, pull_requests)),
        url=_get_first_value(record, "url") or None,
    )


def _create_issue(record: Record, bug: Bug, has_resolution_dates: bool) -> Issue:
    """Add the types, labels and resolution of `record` to `bug`.

    `has_resolution_dates` is whether any record of the same source has a resolution date.
    """
    has_numeric_key = bug.key.startswith("#")  # This is true on GitHub and GitLab, but not in Jira.
    types = tuple(dict.fromkeys(record["type"])) if "type" in record else None
    # In Jira, the type classifies an issue, and labels are free text that must not override it.
    uses_labels = "labels" in record and (has_numeric_key or not types)
    labels = tuple(record["labels"]) if uses_labels else None

    status, resolution = _get_first_value(record, "status"), _get_first_value(record, "resolution")
    if normalize_name(resolution) in EMPTY_RESOLUTIONS:
        resolution = ""
    if status:
        is_closed = normalize_name(status) in CLOSED_STATUSES
    else:
        # If no field could show that an issue is closed, every issue counts as closed.
        can_show_closure = "resolution" in record or (
            "resolved" in record and (has_resolution_dates or has_numeric_key)
        )
        is_closed = bool(resolution or bug.resolved_at) or not can_show_closure

    if normalize_name(status) in OPEN_STATUSES:
        resolution = UNRESOLVED
    elif not is_closed:
        resolution = resolution or status  # A status such as Done or Won't Fix is a resolution.
    elif has_numeric_key or "resolution" not in record:
        resolution = infer_resolution(resolution, labels or (), bug)
    return Issue(bug, resolution or UNRESOLVED, types, labels)


def _extract_texts(value: object) -> list[str]:
    """Return the strings in a scalar, an object with a name, or a list or connection of those."""
    if isinstance(value, dict):
        names = [value.get("untranslatedName"), value.get("name", value.get("nodes"))]
        return _extract_texts(names)
    if isinstance(value, list):
        return [text for item in value for text in _extract_texts(item)]
    text = "" if value is None or isinstance(value, bool) else str(value).strip()
    return [text] if text else []


def _get_first_value(record: Record, field: str) -> str:
    return next(iter(record.get(field, ())), "")


def _get_project_url(url: str) -> str:
    """Return `url` in lower case without its last two components, such as `/pull/12`."""
    return url.rsplit("/", 2)[0].lower()
