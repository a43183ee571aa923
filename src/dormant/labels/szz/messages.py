"""Find the origins that the message of a fix cites, as in "Regression from 0123abc"."""

import re
from collections.abc import Iterator, Sequence

from dormant.common.dates import Timestamp
from dormant.common.patterns import compile_lazily
from dormant.git.objects import RawCommit
from dormant.history.base import BaseHistory
from dormant.history.graph import Commit
from dormant.labels.szz.base import FixLike, Origin

_COMMIT_ID = r"(?:commit:?\s+)?(?:https?://\S{1,200}/commit/)?[`'\"(\[]?([0-9a-f]{7,64})(?![\w-])"
_PREFIXES_BY_EVIDENCE = {
    "message: revert": r"\breverts\s+",
    "message: trailer": r"^[ \t]*(?:fixes|(?:introduced|caused|broken|regressed)-(?:by|in)):[ \t]*",
    "message: named as the cause": (
        r"(?<!not )\b(?:(?:introduced|caused|broken?|regressed)\s+(?:in|by|since|with)"
        r"|regression\s+(?:in|from|since|of))\s+"
    ),
}
_PATTERNS_BY_EVIDENCE = {
    evidence: compile_lazily(prefix + _COMMIT_ID, re.IGNORECASE | re.MULTILINE)
    for evidence, prefix in _PREFIXES_BY_EVIDENCE.items()
}
# Every match contains one of these substrings, which are much faster to search for.
_KEYWORDS = ("reverts", "fixes:", "introduced", "caused", "broke", "regress")


def iter_cited_origin_ids(message: str) -> Iterator[tuple[str, str]]:
    """Yield each full or short commit id that `message` cites as a cause, with the evidence."""
    if any(map(message.lower().__contains__, _KEYWORDS)):
        for evidence, pattern in _PATTERNS_BY_EVIDENCE.items():
            yield from ((commit_id.lower(), evidence) for commit_id in pattern.findall(message))


def find_cited_origins(
    history: BaseHistory, fixes: Sequence[FixLike]
) -> dict[FixLike, list[Origin]]:
    """Return the origins that each of `fixes`, or its merge, cites and that precede the fix."""
    citations_by_fix = {
        fix: {
            cited_id: evidence
            for commit in (fix.commit, fix.evidence_commit)
            for cited_id, evidence in iter_cited_origin_ids(commit.message)
        }
        for fix in fixes
    }
    commits_by_cited_id = history.find_cited_commits(
        {cited_id for citations in citations_by_fix.values() for cited_id in citations}
    )
    origins_by_fix = {}
    for fix, citations in citations_by_fix.items():
        # Two abbreviations can denote the same commit, so the origins are keyed by full id.
        origins_by_id = {
            commit.id: Origin(commit, commit, evidence)
            for cited_id, evidence in citations.items()
            if (commit := commits_by_cited_id.get(cited_id)) and _is_before_fix(commit, fix)
        }
        origins_by_fix[fix] = list(origins_by_id.values())
    return origins_by_fix


def _is_before_fix(commit: Commit | RawCommit, fix: FixLike) -> bool:
    """Return whether `commit` is not part of `fix`, and was committed and landed no later."""
    file_fix_ids = (file_fix.revision.commit.id for file_fix in fix.uncorrected_file_fixes)
    return (
        commit.id not in {fix.commit.id, *file_fix_ids}
        and commit.date <= fix.commit.date
        and _get_landing_date(commit) <= _get_landing_date(fix.evidence_commit)
    )


def _get_landing_date(commit: Commit | RawCommit) -> Timestamp:
    return commit.landed_at if isinstance(commit, Commit) else commit.date
