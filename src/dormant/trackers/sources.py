"""Load the fixed bugs of any combination of live trackers and files, as one merged list."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from math import inf
from pathlib import Path
from typing import TypeVar

from dormant.common.errors import DormantError
from dormant.common.text import format_count
from dormant.trackers.address import TrackerAddress, is_remote_source, parse_address
from dormant.trackers.bug import Bug, TrackerData
from dormant.trackers.exports import SourceContent, read_export
from dormant.trackers.issue import COMPLETED, BugRules, Issue
from dormant.trackers.records import sort_naturally
from dormant.trackers.services.interface import TrackerService

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_MAX_LISTED_NAMES = 8  # The number of resolutions or labels that a summary names.


def load_tracker_data(sources: Sequence[str], rules: BugRules) -> TrackerData:
    """Return the fixed bugs of all `sources`, merged and sorted by key.

    A summary of each source is logged, as a warning if the source has no fixed bug.
    """
    all_fixed_bugs: list[Bug] = []
    latest_timestamp = 0.0
    for source in dict.fromkeys(sources):
        if is_remote_source(source):
            address = parse_address(source)
            display_name = str(address)
            content = SourceContent(_create_service(address, rules).download_issues(), [])
            latest_timestamp = inf
        else:
            display_name, content = source, _read_file(source)
            latest_timestamp = max(latest_timestamp, _find_latest_timestamp(content))
        fixed_bugs = content.snapshot_bugs + [
            issue.bug for issue in content.issues if rules.is_bug(issue) and rules.is_fixed(issue)
        ]
        summary = _format_summary(display_name, len(fixed_bugs), content.issues, rules)
        log.log(logging.INFO if fixed_bugs else logging.WARNING, "%s", summary)
        all_fixed_bugs += fixed_bugs
    return TrackerData(_merge_duplicates(all_fixed_bugs), latest_timestamp)


def _create_service(address: TrackerAddress, rules: BugRules) -> TrackerService:
    """Return the implementation for `address.service`."""
    # The services are imported here, so that reading a file does not import httpx.
    from dormant.trackers.services.github import GitHubService
    from dormant.trackers.services.gitlab import GitLabService
    from dormant.trackers.services.jira import JiraService

    service_types: dict[str, type[TrackerService]] = {
        "github": GitHubService,
        "gitlab": GitLabService,
        "jira": JiraService,
    }
    return service_types[address.service](address, rules)


def _read_file(path: str) -> SourceContent:
    if not Path(path).exists():
        raise DormantError(
            f"There is no file {path}. To name a tracker, pass the project's URL, "
            "github:OWNER/NAME or gitlab:GROUP/NAME.",
            code="not-found",
            about=path,
        )
    return read_export(path)


def _find_latest_timestamp(content: SourceContent) -> float:
    """Return the latest date of any issue or bug in Unix seconds, or 0 if there is no date."""
    bugs = (*content.snapshot_bugs, *(issue.bug for issue in content.issues))
    dates = (date for bug in bugs for date in (bug.reported_at, bug.resolved_at) if date)
    return max((date.timestamp() for date in dates), default=0.0)


def _format_summary(
    display_name: str, fixed_count: int, issues: list[Issue], rules: BugRules
) -> str:
    """Describe which issues of a source count as fixed bugs, with a remedy if none does."""
    count_text = format_count(fixed_count, "fixed bug") if fixed_count else "no fixed bug"
    opening = f"{display_name} contains {count_text}"
    if not issues:
        return f"{opening}." if fixed_count else f"{opening}: it has no issues, or no closed ones."

    sentences = [f"{opening} among {format_count(len(issues), 'issue')}."]
    if all(issue.types is None and issue.labels is None for issue in issues):
        sentences.append("It has no types or labels, so every issue counts as a bug.")
    bug_issues = [issue for issue in issues if rules.is_bug(issue)]
    fixed_jira_resolutions = {
        issue.resolution
        for issue in bug_issues
        if rules.is_fixed(issue) and not issue.bug.key.startswith("#")
    }
    if fixed_jira_resolutions == {COMPLETED}:
        sentences.append("It has no resolutions, so every closed bug counts as fixed.")
    excluded_resolutions = [issue.resolution for issue in bug_issues if not rules.is_fixed(issue)]
    if excluded_resolutions:
        sentences.append(f"Excluded bugs: {_format_name_counts(excluded_resolutions)}.")
    if not bug_issues:
        names = [name for issue in issues for name in (issue.types or ()) + (issue.labels or ())]
        sentences.append(f"Types and labels: {_format_name_counts(names) or 'none'}.")
        sentences.append(
            "Name those that mark a bug with bug_labels in dormant.toml, or with `labels=` in the"
            " bugs command."
        )
    elif not fixed_count:
        sentences.append(
            "Include resolved bugs, or name the resolutions that count as fixed with resolutions"
            " in dormant.toml, or with `resolutions=` in the bugs command."
        )
    return " ".join(sentences)


def _format_name_counts(names: Sequence[str]) -> str:
    """Return text such as "12 Duplicate, 3 Invalid, 2 other", with the most frequent name first."""
    most_common = Counter(names).most_common(_MAX_LISTED_NAMES)
    parts = [f"{count:,} {name}" for name, count in most_common]
    if other_count := len(names) - sum(count for _, count in most_common):
        parts.append(f"{other_count:,} other")
    return ", ".join(parts)


def _merge_duplicates(bugs: list[Bug]) -> list[Bug]:
    """Return one record for each distinct bug, sorted by key."""
    bugs_by_key = defaultdict(list)
    for bug in bugs:
        bugs_by_key[bug.key].append(bug)
    merged_bugs: list[Bug] = []
    for key in sort_naturally(bugs_by_key):
        # Two repositories can use the same issue number, so different URLs mean different bugs.
        urls = {bug.url for bug in bugs_by_key[key] if bug.url}
        is_ambiguous = key.startswith("#") and len(urls) > 1
        duplicates_by_url = defaultdict(list)
        for bug in bugs_by_key[key]:
            duplicates_by_url[bug.url if is_ambiguous else None].append(bug)
        merged_bugs += map(_merge_records, duplicates_by_url.values())
    return merged_bugs


def _merge_records(duplicates: list[Bug]) -> Bug:
    """Return the union of several records of one bug."""
    if len(duplicates) == 1:
        return duplicates[0]
    return Bug(
        key=duplicates[0].key,
        reported_at=min((bug.reported_at for bug in duplicates if bug.reported_at), default=None),
        # The latest resolution date is used, so that no label is known too early.
        resolved_at=max((bug.resolved_at for bug in duplicates if bug.resolved_at), default=None),
        affected_versions=sort_naturally(_join_unique(bug.affected_versions for bug in duplicates)),
        fix_versions=sort_naturally(_join_unique(bug.fix_versions for bug in duplicates)),
        commits=_join_unique(bug.commits for bug in duplicates),
        pull_requests=_join_unique(bug.pull_requests for bug in duplicates),
        commit_counts=_join_unique(bug.commit_counts for bug in duplicates),
        url=min((bug.url for bug in duplicates if bug.url), default=None),
    )


def _join_unique(sequences: Iterable[Sequence[Item]]) -> tuple[Item, ...]:
    """Return the distinct items of `sequences` in the order of their first occurrence."""
    return tuple(dict.fromkeys(chain.from_iterable(sequences)))
