"""Counts of fixes, rejections and tracker links, which indicate how reliable the labels are."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from msgspec import Struct, field

from dormant.common.dates import Timestamp, to_datetime
from dormant.common.text import format_count
from dormant.history.history import History
from dormant.labels.affected_versions import AffectedVersionResolver
from dormant.labels.fixes.search import Fix, FixSearchResult
from dormant.trackers.bug import Bug

MAX_LISTED_VERSIONS = 10


class LabelStatistics(Struct, frozen=True):
    """The summary of one search for fixes."""

    fix_count: int = 0
    addition_only_fix_count: int = 0  # Fixes that removed no code.
    no_code_fix_count: int = 0  # Fixes by the tracker or the settings that label no file.
    rejection_counts: dict[str, int] = field(default_factory=dict)  # By reason, largest first.
    bug_count: int | None = None  # The tracker's fixed bugs, or None without a tracker.
    linked_bug_count: int = 0
    link_rate: float | None = None  # The fraction of the fixed bugs that are linked to a commit.
    unmatched_versions: tuple[str, ...] = ()  # Affected versions that match no release.
    inconsistent_bug_count: int = 0  # Bugs whose affected versions are all later than the fix.
    tracker_ends_at: Timestamp | None = None  # Set if the export ends well before the history.

    def format_notes(self) -> list[str]:
        """Return the statistics as sentences for the user, omitting counts that are zero."""
        summary = f"Found {format_count(self.fix_count, 'fix', 'fixes')}"
        if self.addition_only_fix_count:
            summary += f"; {self.addition_only_fix_count:,} of them only added lines"
        if self.no_code_fix_count:
            summary += f"; {self.no_code_fix_count:,} changed no selected code"
        notes = [f"{summary}."]
        if self.rejection_counts:
            reasons = [f"{reason} ({count:,})" for reason, count in self.rejection_counts.items()]
            notes.append(f"Not counted as fixes: {', '.join(reasons)}.")
        if self.bug_count:
            notes.append(
                f"Linked {self.linked_bug_count:,} of {format_count(self.bug_count, 'fixed bug')}"
                f" to commits (link rate {self.link_rate:.0%})."
            )
        if self.tracker_ends_at:
            notes.append(
                f"The tracker's issues end on {to_datetime(self.tracker_ends_at):%Y-%m-%d}, before"
                " the last commit. No later fix is known, so releases count as observed only until"
                " that date. Use a newer export, or set keywords = true in dormant.toml to also"
                " detect fixes from commit messages."
            )
        if versions := self.unmatched_versions:
            version_list = ", ".join(versions[:MAX_LISTED_VERSIONS])
            if len(versions) > MAX_LISTED_VERSIONS:
                version_list += ", …"
            version_count = format_count(len(versions), "affected version")
            notes.append(f"{version_count} matched no release: {version_list}.")
        if self.inconsistent_bug_count:
            notes.append(
                f"{format_count(self.inconsistent_bug_count, 'bug')} had inconsistent affected"
                " versions (none is older than the fix), which were not used."
            )
        return notes


def compute_label_statistics(history: History, search: FixSearchResult) -> LabelStatistics:
    """Return the statistics of `search`, the result of `search_fixes` for `history`."""
    code_fixes = [fix for fix in search.fixes if fix.file_fixes]
    fixes_by_bug: dict[Bug, list[Fix]] = defaultdict(list)
    if search.bugs:
        for fix in search.fixes:
            for bug in fix.get_bugs():
                fixes_by_bug[bug].append(fix)
    unmatched_versions, inconsistent_bug_count = _check_affected_versions(history, fixes_by_bug)
    is_tracker_outdated = search.observed_until < history.get_last_commit_date()
    return LabelStatistics(
        fix_count=len(search.fixes),
        addition_only_fix_count=sum(
            all(file_fix.is_addition_only for file_fix in fix.file_fixes) for fix in code_fixes
        ),
        no_code_fix_count=len(search.fixes) - len(code_fixes),
        # Sorting first orders reasons with equal counts alphabetically.
        rejection_counts=dict(Counter(sorted(search.rejection_reasons.values())).most_common()),
        bug_count=len(search.bugs) if history.settings.bugs else None,
        linked_bug_count=len(fixes_by_bug),
        link_rate=len(fixes_by_bug) / len(search.bugs) if search.bugs else None,
        unmatched_versions=tuple(sorted(unmatched_versions)),
        inconsistent_bug_count=inconsistent_bug_count,
        tracker_ends_at=search.observed_until if is_tracker_outdated else None,
    )


def _check_affected_versions(
    history: History, fixes_by_bug: Mapping[Bug, list[Fix]]
) -> tuple[set[str], int]:
    """Return the affected versions that match no release, and the number of inconsistent bugs.

    A bug is inconsistent if each of its affected releases contains its fix or is later than it.
    """
    # A truncated history lacks the older releases that a bug may name.
    if not fixes_by_bug or not history.settings.affected_versions or history.get_window():
        return set(), 0
    resolver = AffectedVersionResolver(history)
    versions = {version for bug in fixes_by_bug for version in bug.affected_versions}
    unmatched_versions = {version for version in versions if not resolver.find_release(version)}
    inconsistent_bug_count = sum(
        not any(resolver.list_affected_releases([bug], {fix.commit}, fix.known_at) for fix in fixes)
        for bug, fixes in fixes_by_bug.items()
        if not unmatched_versions.issuperset(bug.affected_versions)
    )
    return unmatched_versions, inconsistent_bug_count
