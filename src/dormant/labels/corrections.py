"""The corrections in the settings, resolved against a history and indexed by fix and path."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from dormant.common.memoize import memoize_latest
from dormant.common.text import abbreviate_id, format_count
from dormant.config.corrections import Correction
from dormant.git.objects import RawCommit
from dormant.history.base import BaseHistory
from dormant.history.graph import Commit
from dormant.history.revisions import FileRevision

log = logging.getLogger(__name__)


class ResolvedCorrection(Struct, frozen=True):
    """A `Correction` whose origins are commits. An origin that is absent or invalid is None."""

    id: str
    kind: str
    path: str  # "" if the correction applies to every file of the fix.
    not_origin: Commit | RawCommit | None
    origin: Commit | RawCommit | None


class CorrectionIndex:
    """The usable corrections. Building the index logs a warning for each unusable part."""

    def __init__(self, history: BaseHistory) -> None:
        corrections = history.settings.corrections
        self._history = history
        self._corrections_by_fix_id: dict[str, list[ResolvedCorrection]] = defaultdict(list)
        self._origin_commits_by_id = history.find_cited_commits(_get_origin_ids(corrections))
        fix_ids = history.objects.expand_commit_ids({correction.fix for correction in corrections})
        # A fix that exists outside this history, for example after --rev, is skipped silently.
        fix_commits = history.find_commits(fix_ids)
        # Load the changed paths in one batch, instead of with one git process for each fix.
        history.load_path_changes([*fix_commits.values()])
        for correction in corrections:
            fix = fix_commits.get(correction.fix)
            if fix and (resolved_correction := self._resolve_correction(correction, fix)):
                self._corrections_by_fix_id[fix.id].append(resolved_correction)
        unknown_ids = [
            correction.fix for correction in corrections if correction.fix not in fix_ids
        ]
        if unknown_ids and not history.objects.shallow_ids:  # A shallow clone lacks old fixes.
            log.warning(
                "Not using %s, such as that for the fix %s: the repository has no such commit.",
                format_count(len(unknown_ids), "correction"),
                unknown_ids[0],
            )

    def find_corrections(self, revision: FileRevision, kind: str = "") -> list[ResolvedCorrection]:
        """Return the corrections for the commit and path of `revision`, in their original order.

        If `kind` is not empty, return only the corrections of that kind.
        """
        return [
            correction
            for correction in self._corrections_by_fix_id.get(revision.commit.id, ())
            if kind in ("", correction.kind) and correction.path in ("", revision.path)
        ]

    def _resolve_correction(self, correction: Correction, fix: Commit) -> ResolvedCorrection | None:
        """Return `correction` with its origins resolved, or None if it cannot be applied."""
        changed_paths = {change.path for change in self._history.load_path_changes([fix])[0]}
        if correction.path and correction.path not in changed_paths:
            log.warning(
                "Not using correction %s: %s does not change %s.",
                correction.id,
                abbreviate_id(fix.id),
                correction.path,
            )
            return None
        not_origin = self._resolve_origin(correction, "not_origin", fix)
        origin = self._resolve_origin(correction, "origin", fix)
        if correction.kind == "wrong-origin" and not (not_origin or origin):
            return None
        return ResolvedCorrection(
            correction.id, correction.kind, correction.path, not_origin, origin
        )

    def _resolve_origin(
        self, correction: Correction, key: str, fix: Commit
    ) -> Commit | RawCommit | None:
        """Return the commit that `key` names, if it precedes `fix`.

        Each key is validated separately, so a mistyped `origin` leaves `not_origin` in force.
        """
        if not (commit_id := getattr(correction, key)):
            return None
        if not (commit := self._origin_commits_by_id.get(commit_id)):
            reason = "is not the id of a commit in this history"
        elif _is_before_fix(commit, fix):
            return commit
        else:
            reason = f"did not land before the fix {abbreviate_id(fix.id)}"
        log.warning("Not using %s of correction %s: %s %s.", key, correction.id, commit_id, reason)
        return None


@memoize_latest
def get_correction_index(history: BaseHistory) -> CorrectionIndex:
    """Return the index of the corrections of `history`, which is built once."""
    return CorrectionIndex(history)


def _is_before_fix(commit: Commit | RawCommit, fix: Commit) -> bool:
    """Compare by landing order, or by date for a commit outside a path-limited history."""
    return commit.index < fix.index if isinstance(commit, Commit) else commit.date <= fix.date


def _get_origin_ids(corrections: Iterable[Correction]) -> set[str]:
    return {
        commit_id
        for correction in corrections
        for commit_id in (correction.not_origin, correction.origin)
    }
