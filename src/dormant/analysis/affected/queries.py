"""The two queries of `affected`: which refs have one bug, and which fixes a branch still lacks."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from dormant.analysis.affected.evidence import EvidenceCollector
from dormant.analysis.affected.packages import MonorepoPackages
from dormant.analysis.affected.result import (
    OTHER_PACKAGE_EVIDENCE,
    Affected,
    BugImpact,
    RefStatus,
    Status,
)
from dormant.analysis.affected.status import BugStatusResolver
from dormant.analysis.affected.uncertainty import find_maintenance_reason, find_series_reason
from dormant.analysis.explain.past_bugs import describe_commit
from dormant.common.dates import SECONDS_PER_DAY, SECONDS_PER_YEAR, to_datetime
from dormant.common.text import abbreviate_id, format_count, format_list
from dormant.history.graph import Commit, get_chronological_key
from dormant.history.history import BRANCH_TAG_PREFIX, History
from dormant.history.releases import Release
from dormant.history.tags import parse_tag
from dormant.labels.fixes.search import Fix
from dormant.labels.ledger import Ledger

# A fix that no selected branch contains is added to the history as a branch with this name, so
# that it is read. That branch is not reported.
UNMERGED_FIX_BRANCH = "(requested fix)"
_MAX_IDLE_SECONDS = SECONDS_PER_YEAR  # A branch with no commit for longer is no longer maintained.


def report_bugs(
    history: History, ledger: Ledger, commits: Sequence[Commit], *, include_idle_branches: bool
) -> Affected:
    """Return the status of each release and branch, for the bug of each fix in `commits`.

    Unless `include_idle_branches` is true, a branch is omitted if its last commit is more than a
    year older than the fix.
    """
    collector = EvidenceCollector(history, ledger)
    fix_commits = set(commits)
    bugs = _group_fixes(collector, [fix for fix in ledger.fixes if fix.commit in fix_commits])
    releases = [*history.get_releases(), history.get_head_release()]
    collector.compare_code({commit: releases for bug in bugs for commit in bug.fix_commits})
    releases_by_tag = _get_releases_by_tag(history)
    packages = MonorepoPackages(history, releases_by_tag)
    impacts = []
    for bug in bugs:
        min_date = 0 if include_idle_branches else bug.fix.commit.date - _MAX_IDLE_SECONDS
        impact = _build_impact(history, bug, _get_releases_by_branch(history, min_date))
        tag_statuses = tuple(
            _build_tag_status(bug, packages, tag, release)
            for tag, release in releases_by_tag.items()
        )
        impacts.append(replace(impact, releases=tag_statuses))
    return Affected(_summarize_impacts(impacts), tuple(impacts), tuple(_iter_notes(impacts)))


def report_missing_fixes(
    history: History, ledger: Ledger, days: int, *, include_idle_branches: bool
) -> Affected:
    """Return the fixes of the last `days` days whose bug a branch still has, newest first.

    Unless `include_idle_branches` is true, a branch without a commit in the last year is omitted.
    """
    min_date = 0 if include_idle_branches else history.get_last_commit_date() - _MAX_IDLE_SECONDS
    branches = _get_releases_by_branch(history, min_date)
    collector = EvidenceCollector(history, ledger)
    bugs = _group_fixes(collector, _iter_recent_fixes(collector, ledger, days))
    releases = [*branches.values(), history.get_head_release()]
    collector.compare_code({commit: releases for bug in bugs for commit in bug.fix_commits})
    impacts = [
        _mark_uncertain_branches(collector, bug, _build_impact(history, bug, branches))
        for bug in bugs
        if any(map(bug.find_faulty_files, branches.values()))
    ]
    impacts.sort(key=lambda impact: (impact.fix.date, impact.fix.commit), reverse=True)

    missing_count = sum(bool(_select_names(impact.branches, "affected")) for impact in impacts)
    subject = format_count(missing_count, "fix is", "fixes are") if missing_count else "No fix is"
    headline = (
        f"{subject} missing from a branch that has the faulty code. Checked the fixes of the last"
        f" {format_count(days, 'day')} against {', '.join(branches) or 'no branch'}."
    )
    notes = list(_iter_notes(impacts))
    if uncertain_count := len(impacts) - missing_count:
        notes.append(
            f"For {format_count(uncertain_count, 'other fix', 'other fixes')}, a branch has the"
            " faulty code, but it is uncertain whether it has a bug."
        )
    if idle_names := sorted(_get_releases_by_branch(history, 0).keys() - branches.keys()):
        notes.append(
            f"Branches without a commit in the last year were skipped: {format_list(idle_names)}."
            " Select any of them with `branch=`."
        )
    return Affected(headline, tuple(impacts), tuple(notes))


def _summarize_impacts(impacts: Sequence[BugImpact]) -> str:
    """Return the headline that counts the affected and the uncertain releases and branches."""
    releases = [release for impact in impacts for release in impact.releases]
    branches = [branch for impact in impacts for branch in impact.branches]
    release_count = len(_select_names(releases, "affected"))
    branch_count = len(_select_names(branches, "affected"))
    headline = (
        f"The bug is in {format_count(release_count, 'release')}"
        f" and {format_count(branch_count, 'branch', 'branches')}."
    )
    if uncertain_names := _select_names(releases + branches, "uncertain"):
        headline += f" It is uncertain in {len(uncertain_names)} more."
    return headline


def _select_names(refs: Iterable[RefStatus], status: Status) -> set[str]:
    return {ref.name for ref in refs if ref.status == status}


def _mark_uncertain_branches(
    collector: EvidenceCollector, bug: BugStatusResolver, impact: BugImpact
) -> BugImpact:
    """Change "affected" to "uncertain" in each branch for which the fix may not be a bug fix.

    This applies only to detected fixes. A commit that the user names is trusted to be a fix.
    """
    is_merged = any(_is_on_main_line(collector.history, commit) for commit in bug.fix_commits)
    fixed_names = _select_names(impact.branches, "fixed")
    maintenance_reason = find_maintenance_reason(collector, bug.fix)

    def mark_branch(branch: RefStatus) -> RefStatus:
        series_reason = None if is_merged else find_series_reason(branch.name, fixed_names)
        if branch.status == "affected" and (reason := maintenance_reason or series_reason):
            return replace(branch, status="uncertain", evidence=f"{branch.evidence}; {reason}")
        return branch

    return replace(impact, branches=tuple(map(mark_branch, impact.branches)))


def _is_on_main_line(history: History, commit: Commit) -> bool:
    """Return whether `commit` is reachable from the main line."""
    return history.get_ancestry_index().is_merged(commit, history.get_last_commit_date())


def _iter_recent_fixes(collector: EvidenceCollector, ledger: Ledger, days: int) -> Iterator[Fix]:
    """Yield the fixes of the last `days` days, except a branch's revert of one of its commits."""
    min_date = collector.history.get_last_commit_date() - days * SECONDS_PER_DAY
    for fix in ledger.fixes:
        if _is_on_main_line(collector.history, fix.commit):
            if fix.known_at >= min_date:
                yield fix
        # A branch's commits land only with its tip, so `known_at` is too late for them.
        elif fix.commit.date >= min_date and not collector.references.is_revert(fix.commit):
            yield fix


def _group_fixes(collector: EvidenceCollector, fixes: Iterable[Fix]) -> list[BugStatusResolver]:
    """Return one bug for each fix that has defects, together with the backports of that fix."""
    bugs = []
    grouped_commits = set[Commit]()
    for fix in sorted(fixes, key=lambda fix: get_chronological_key(fix.commit)):
        if fix.commit not in grouped_commits and collector.defects_by_commit[fix.commit]:
            bug = BugStatusResolver(collector, fix)
            bugs.append(bug)
            grouped_commits.update(bug.fix_commits)
    return bugs


def _build_impact(
    history: History, bug: BugStatusResolver, branches: Mapping[str, Release]
) -> BugImpact:
    """Return the description of `bug` with the status of `branches`, but without releases."""
    origins = dict.fromkeys(origin for defect in bug.defects for origin in defect.origins)
    head_release = history.get_head_release()
    revert = bug.find_revert(head_release)
    if revert and bug.determine_status(head_release)[0] == "fixed":
        revert = None  # The fix was applied again after the revert.
    return BugImpact(
        fix=describe_commit(bug.fix.commit),
        confidence=bug.fix.confidence,
        issues=bug.fix.issues,
        files=tuple(dict.fromkeys(defect.file_fix.revision.path for defect in bug.defects)),
        origins=tuple(map(describe_commit, origins)),
        branches=tuple(_build_ref_status(bug, name, release) for name, release in branches.items()),
        reverted_by=describe_commit(revert) if revert else None,
    )


def _build_ref_status(bug: BugStatusResolver, name: str, release: Release) -> RefStatus:
    status, evidence = bug.determine_status(release)
    return RefStatus(name, release.commit.id, to_datetime(release.date), status, evidence)


def _build_tag_status(
    bug: BugStatusResolver, packages: MonorepoPackages, tag: str, release: Release
) -> RefStatus:
    """Return the status of `tag`, which is not affected if its package lacks the fixed files."""
    ref_status = _build_ref_status(bug, tag, release)
    files = bug.find_faulty_files(release) or bug.collect_evidence(release)
    if any(packages.can_publish_file(tag, file.path) for file in files):
        return ref_status
    return replace(ref_status, status="not affected", evidence=OTHER_PACKAGE_EVIDENCE)


def _iter_notes(impacts: Sequence[BugImpact]) -> Iterator[str]:
    """Yield notes on reverted fixes, and on releases that belong to another package."""
    for impact in impacts:
        if impact.reverted_by:
            yield (
                f"The fix {abbreviate_id(impact.fix.commit)} was reverted by"
                f" {abbreviate_id(impact.reverted_by.commit)}. Check the reason for the revert"
                " before you backport the fix."
            )
    other_package_tags = {
        release.name
        for impact in impacts
        for release in impact.releases
        if release.evidence == OTHER_PACKAGE_EVIDENCE
    }
    if other_package_tags:
        yield (
            "The fixed files are outside the packages of"
            f" {format_count(len(other_package_tags), 'release')}, such as"
            f" {min(other_package_tags)}. If one of those packages bundles the files, select its"
            " tags with `tags=`."
        )


def _get_releases_by_branch(history: History, min_date: float) -> dict[str, Release]:
    """Return the branches with a commit since `min_date`, with numbers in names sorted by value."""
    branches = {
        tag.removeprefix(BRANCH_TAG_PREFIX): release
        for release in history.get_releases()
        for tag in release.tags
        if tag.startswith(BRANCH_TAG_PREFIX) and release.date >= min_date
    }
    branches.pop(UNMERGED_FIX_BRANCH, None)

    def get_sort_key(name: str) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(10), name)

    return {name: branches[name] for name in sorted(branches, key=get_sort_key)}


def _get_releases_by_tag(history: History) -> dict[str, Release]:
    """Return the release of each tag, ordered by series and version."""
    releases = {
        name: release
        for release in history.get_releases()
        for name in release.tags
        if not name.startswith(BRANCH_TAG_PREFIX)
    }

    def get_sort_key(name: str) -> tuple[str, tuple[int, ...], int]:
        tag, index = parse_tag(name), releases[name].index
        return (tag.series, tag.version, index) if tag else ("", (), index)

    return {name: releases[name] for name in sorted(releases, key=get_sort_key)}
