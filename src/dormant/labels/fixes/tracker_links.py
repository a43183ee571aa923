"""Load the tracker's fixed bugs, and link them to the commits that name or closed them."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import inf

from dormant.common.dates import SECONDS_PER_DAY, SECONDS_PER_WEEK, Timestamp
from dormant.common.memoize import memoize_latest
from dormant.common.patterns import compile_lazily
from dormant.history.base import BaseHistory
from dormant.history.graph import Commit, get_chronological_key
from dormant.history.history import History
from dormant.labels.fixes.messages import find_closed_issues, is_revert
from dormant.trackers.bug import Bug, TrackerData

log = logging.getLogger(__name__)

MAX_REBASE_SECONDS = 60  # The commits of one rebase have committer dates within this interval.
# A "(#12)" suffix names a bug once this many suffixes are consistent with the dates of their bugs,
# and those outnumber the inconsistent ones by this ratio.
MIN_CONSISTENT_SUFFIXES = 5
MIN_CONSISTENCY_RATIO = 4

# The number of the pull request that a commit merges or squashes.
_PULL_REQUEST_MERGE_PATTERN = compile_lazily(
    r"\AMerge pull request #(\d+)|\A.*\(#(\d+)\)[ \t]*$|^See merge request \S*!(\d+)", re.MULTILINE
)
_ISSUE_NUMBER_PATTERN = compile_lazily(r"(?<![\w/&])#\d+\b")
# References to pull requests, as forges and merge bots write them.
_PULL_REQUEST_REFERENCE_PATTERN = compile_lazily(
    r"\b(?:pull(?: request)?|pr|mr|merged?(?: of)?|backport(?: of)?):? ?#\d+"
)
_NUMBER_SUFFIX_PATTERN = compile_lazily(r"(?: ?\(#\d+\))+(?=\.?(?: ?\[[^\]]*\])*$)")
_BUGZILLA_PREFIX_PATTERN = compile_lazily(r"\bbug:? (?=\d)")
_FORGE_ISSUE_URL_PATTERN = compile_lazily(r"https?://[^/]+/[^/]+/.+/issues/\d+")
_CROSS_REFERENCE_PATTERN = compile_lazily(
    r"\b(?:see|related(?: to)?|unlike|after|since|cf\.?):? #\d+"
)


def read_tracker(history: History) -> TrackerData:
    """Return the fixed bugs of the setting `bugs`, or empty data if there is no tracker.

    If `history.future_exclusion` covers bugs, those resolved after the last commit are excluded.
    A truncated history also excludes those resolved before its start, unless it has a fix of one.
    """
    settings = history.settings
    if not settings.bugs:
        if settings.preset == "snoring":
            _log_missing_tracker(history)
        return TrackerData()
    from dormant.trackers.issue import DALLA_PALMA_BUG_LABELS, BugRules
    from dormant.trackers.sources import load_tracker_data

    labels = settings.bug_labels or (DALLA_PALMA_BUG_LABELS if settings.fix_words == "iac" else ())
    tracker = load_tracker_data(settings.bugs, BugRules(labels, settings.resolutions))
    bugs = tracker.bugs
    if history.future_exclusion == "later tags and bugs":
        end_date = history.get_last_commit_date()
        bugs = [bug for bug in bugs if get_resolution_timestamp(bug) <= end_date]
    if history.get_window():
        start_date = history.get_start_date()
        older_bugs = [bug for bug in bugs if (get_resolution_timestamp(bug) or inf) < start_date]
        excluded_bugs = set(older_bugs).difference(*find_links(history, older_bugs).values())
        bugs = [bug for bug in bugs if bug not in excluded_bugs]
    return replace(tracker, bugs=bugs)


@memoize_latest
def _log_missing_tracker(_history: History) -> None:
    log.info(
        "The snoring paper takes its fixes from a tracker. Because `bugs=` is not set, fixes are"
        " detected from commit messages."
    )


def get_resolution_timestamp(bug: Bug) -> Timestamp:
    """Return when `bug` was resolved, or 0 if unknown, so that it is known when its fix lands."""
    return int(bug.resolved_at.timestamp()) if bug.resolved_at else 0


def find_links(history: BaseHistory, bugs: Sequence[Bug]) -> dict[Commit, dict[Bug, str]]:
    """Return the `bugs` that each commit or merge is linked to, with the evidence for each link."""
    if not bugs:
        return {}
    links: dict[Commit, dict[Bug, str]] = defaultdict(dict)

    # Link the commits whose messages name a bug.
    matcher = _BugReferenceMatcher(bugs)
    max_links = 1 if history.settings.links == "first" else None
    for commit in sorted(history.get_commits(), key=get_chronological_key):
        if (named_bugs := matcher.find_bugs(commit)) and not is_revert(commit.message):
            for bug in named_bugs[:max_links]:
                links[commit][bug] = f"tracker: names {bug.key}"

    # Link the commits that the tracker records as closing a bug.
    closing_commits = history.find_commits(commit_id for bug in bugs for commit_id in bug.commits)
    bugs_by_pull_request = defaultdict(list)
    for bug in bugs:
        commit_counts = dict(bug.commit_counts)
        for commit_id in filter(closing_commits.__contains__, bug.commits):
            commit_count = commit_counts.get(commit_id, 1)
            for commit in _list_pull_request_commits(closing_commits[commit_id], commit_count):
                links[commit][bug] = f"tracker: closed {bug.key}"
        for number in bug.pull_requests:
            bugs_by_pull_request[number].append(bug)

    # Link the commits that merge a pull request which closed a bug.
    for commit in history.get_commits() if bugs_by_pull_request else ():
        match = _PULL_REQUEST_MERGE_PATTERN.search(commit.message)
        if match and not is_revert(commit.message):
            digits = match[match.lastindex or 0][:20]  # int() rejects very long strings.
            for bug in bugs_by_pull_request.get(int(digits), ()):
                links[commit][bug] = f"tracker: closed {bug.key}"
    return dict(links)


class _BugReferenceMatcher:
    """Finds the bugs that commit messages name by key, number or URL."""

    def __init__(self, bugs: Sequence[Bug]) -> None:
        self._bugs_by_key = {bug.key.lower(): bug for bug in bugs}
        self._bugs_by_url = {bug.url.lower(): bug for bug in bugs if bug.url}
        self._has_numeric_keys = any(key.startswith("#") for key in self._bugs_by_key)
        key_prefixes = {key.rstrip("0123456789") for key in self._bugs_by_key} - {"#", ""}
        self._key_pattern = None
        if alternatives := "|".join(map(re.escape, sorted(key_prefixes))):
            # The lookarounds exclude XABC-1 for the project ABC, and versions such as storm-1.0.
            self._key_pattern = re.compile(rf"(?<![a-z0-9])(?:{alternatives})\d+(?!\d|\.[\dx]\b)")
        self._consistent_suffix_count = self._inconsistent_suffix_count = 0

    def find_bugs(self, commit: Commit) -> list[Bug]:
        """Return the bugs that `commit` names, in order. Commits must be passed oldest first."""
        text = commit.message.lower()
        references = self._key_pattern.findall(text) if self._key_pattern else []
        if self._has_numeric_keys:
            references += self._find_subject_numbers(commit)
            # A number in the body can be any kind of reference, so it needs a closing keyword.
            closed_issues = sorted(find_closed_issues(text), key=text.find)
            references += (issue.replace("gh-", "#") for issue in closed_issues)
        bugs = (
            self._bugs_by_key.get(reference) or self._bugs_by_url.get(reference)
            for reference in references
        )
        return list(dict.fromkeys(filter(None, bugs)))

    def _find_subject_numbers(self, commit: Commit) -> list[str]:
        """Return the numbers in the subject, such as "#12", that can refer to a fixed bug."""
        subject = _CROSS_REFERENCE_PATTERN.sub("", commit.subject.lower())
        subject = _PULL_REQUEST_REFERENCE_PATTERN.sub("", subject)
        subject = _BUGZILLA_PREFIX_PATTERN.sub("#", subject)
        numbers = _ISSUE_NUMBER_PATTERN.findall(_NUMBER_SUFFIX_PATTERN.sub("", subject))
        suffixes = _ISSUE_NUMBER_PATTERN.findall("".join(_NUMBER_SUFFIX_PATTERN.findall(subject)))
        return numbers + [number for number in suffixes if self._is_bug_suffix(number, commit)]

    def _is_bug_suffix(self, number: str, commit: Commit) -> bool:
        """Return whether the "(#12)" that ends a subject is a bug, and not a squashed pull request.

        On a forge, no pull request has the number of an issue. Other trackers have their own
        numbering, so enough commits must have used such a suffix while the matching bug was open.
        Each call adds to that count.
        """
        if not (bug := self._bugs_by_key.get(number)):
            return False
        if bug.commits or bug.pull_requests or _FORGE_ISSUE_URL_PATTERN.match(bug.url or ""):
            return True
        opened_at = bug.reported_at.timestamp() if bug.reported_at else inf
        closed_at = get_resolution_timestamp(bug) or inf
        is_consistent = opened_at - SECONDS_PER_DAY <= commit.date <= closed_at + SECONDS_PER_WEEK
        self._consistent_suffix_count += is_consistent
        self._inconsistent_suffix_count += not is_consistent
        required_count = max(
            MIN_CONSISTENT_SUFFIXES, MIN_CONSISTENCY_RATIO * self._inconsistent_suffix_count
        )
        return is_consistent and self._consistent_suffix_count >= required_count


def _list_pull_request_commits(head_commit: Commit, commit_count: int) -> list[Commit]:
    """Return the commits that represent a pull request of `commit_count` commits.

    That is `head_commit` alone for a merge or a squash. For a rebase it also includes the
    preceding commits that were committed at the same time.
    """
    commits = [head_commit]
    has_one_parent = len(head_commit.parents) == 1
    if has_one_parent and not _PULL_REQUEST_MERGE_PATTERN.search(head_commit.message):
        while len(commits) < commit_count:
            parent = commits[-1].parents[0]
            if len(parent.parents) != 1 or head_commit.date - parent.date > MAX_REBASE_SECONDS:
                break
            commits.append(parent)
    return commits
