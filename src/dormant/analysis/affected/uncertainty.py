"""Find reasons why a branch that has the faulty code may not have a bug.

Any such reason changes the status from "affected" to "uncertain", and is added to the evidence.
"""

import re
from collections.abc import Collection

from dormant.analysis.affected.branches import is_newer_series
from dormant.analysis.affected.evidence import EvidenceCollector
from dormant.history.graph import Commit
from dormant.history.releases import Release, contains_release
from dormant.labels.fixes.search import Fix

MAX_HUNK_COUNT = 40  # A commit with more hunks is usually a migration or a cleanup.
MIN_FIX_CONFIDENCE = 0.55
_MAINTENANCE_SUBJECT = re.compile(
    r"(?i)\b(?:\w*lint|linters?|linting|ruff|clippy|rubocop|optimi[sz]e|speed up)\b"
    r'|^(?:revert ")?deprecate\b'
    r"|^(?:remove|drop|delete)\b.*\b(?:unused|leftovers?|legacy|obsolete|dead|deprecated)\b"
)


def find_maintenance_reason(collector: EvidenceCollector, fix: Fix) -> str | None:
    """Return the reason to suspect that `fix` is maintenance and not a bug fix, if there is one."""
    if _MAINTENANCE_SUBJECT.search(fix.commit.subject):
        return "the subject describes maintenance"
    if fix.confidence < MIN_FIX_CONFIDENCE:
        return f"the confidence that the commit is a fix is below {MIN_FIX_CONFIDENCE:.0%}"
    file_fixes = {defect.file_fix for defect in collector.defects_by_commit[fix.commit]}
    if sum(len(file_fix.rewrites) for file_fix in file_fixes) > MAX_HUNK_COUNT:
        return f"the commit has more than {MAX_HUNK_COUNT} hunks"
    return None


def find_missing_cause_reason(
    collector: EvidenceCollector, fix_commit: Commit, release: Release
) -> str | None:
    """Return a reason if `release` lacks every pull request that the fix names as its cause."""
    commits_by_pull_request = collector.references.find_causes(fix_commit)
    cause_commits = (commit for commits in commits_by_pull_request.values() for commit in commits)
    cause_mask = collector.get_release_mask(cause_commits)
    if commits_by_pull_request and not contains_release(cause_mask, release):
        return f"it lacks #{min(commits_by_pull_request)}, which the fix names as the cause"
    return None


def find_series_reason(branch_name: str, fixed_names: Collection[str]) -> str | None:
    """Return a reason if `branch_name` is a newer series than all branches that have the fix."""
    if fixed_names and all(is_newer_series(branch_name, name) for name in fixed_names):
        return "only older branches have the fix"
    return None
