"""Run SZZ on a list of fixes: collect the candidates, select the origins and apply corrections."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from dormant.history.base import BaseHistory
from dormant.history.graph import Commit
from dormant.labels.corrections import CorrectionIndex, get_correction_index
from dormant.labels.file_fixes import FileFix
from dormant.labels.fixes.merges import list_merged_commits
from dormant.labels.szz.base import FixLike, Origin, SzzResult
from dormant.labels.szz.candidates import (
    CandidateFinder,
    Candidates,
    exclude_candidates,
    pool_candidates,
)
from dormant.labels.szz.corrections import correct_file_origins, correct_fix_origins
from dormant.labels.szz.messages import find_cited_origins
from dormant.labels.szz.variants import (
    load_commit_sizes,
    select_classic_origins,
    select_likeliest_origins,
)


def find_origins(history: BaseHistory, fixes: Sequence[FixLike]) -> dict[FileFix, list[Origin]]:
    """Return the origins of each file fix that no wrong-file correction excludes."""
    return {
        file_fix: origins
        for result in blame_fixes(history, fixes)
        for file_fix, origins in result.origins_by_file_fix.items()
    }


def blame_fixes(history: BaseHistory, fixes: Sequence[FixLike]) -> list[SzzResult]:
    """Return the result of SZZ for each of `fixes`, with the corrections applied afterwards.

    SZZ pools the evidence of a fix's files. It runs without the corrections, so that a correction
    for one path cannot change the origin of another.
    """
    variant = history.settings.szz
    all_candidates = CandidateFinder(history, fixes).find_candidates()
    uses_messages = variant == "default" and not history.settings.ignore_message
    cited_origins = find_cited_origins(history, fixes) if uses_messages else {}
    commit_sizes = load_commit_sizes(history, fixes, all_candidates) if variant == "largest" else {}
    corrections = get_correction_index(history)

    def select_origins(
        fix: FixLike, fix_origins: Sequence[Origin], candidates: Candidates
    ) -> list[Origin]:
        if variant == "default":
            return select_likeliest_origins(fix, candidates, fix_origins)
        return select_classic_origins(variant, candidates, commit_sizes)

    results = []
    for fix in fixes:
        candidates_by_file_fix = _exclude_fix_branch(fix, all_candidates)
        pooled_candidates = pool_candidates(list(candidates_by_file_fix.values()))
        fix_origins = cited_origins.get(fix) or select_origins(fix, (), pooled_candidates)
        select_file_origins = partial(select_origins, fix, fix_origins)
        szz_origins = {
            file_fix: cited_origins.get(fix) or select_file_origins(candidates)
            for file_fix, candidates in candidates_by_file_fix.items()
        }
        corrected_origins = _apply_corrections(
            szz_origins, corrections, candidates_by_file_fix, select_file_origins
        )
        if corrected_origins != szz_origins:
            fix_origins = correct_fix_origins(fix_origins, szz_origins, corrected_origins)
        blamed_commits = {
            commit
            for commit, candidate in pooled_candidates.items()
            if candidate.removed_line_count or candidate.adjacent_line_count
        }
        results.append(SzzResult(fix_origins, corrected_origins, blamed_commits))
    return results


def _exclude_fix_branch(
    fix: FixLike, all_candidates: Mapping[FileFix, Candidates]
) -> dict[FileFix, Candidates]:
    """Return the candidates of each file of `fix`, without the commits of the fix's own branch."""
    # If a fix consists of several commits that revise each other, none of them is its origin.
    fix_commits = {file_fix.revision.commit for file_fix in fix.uncorrected_file_fixes}
    branch_commits = _list_branch_commits(fix)
    candidates_by_file_fix = {}
    for file_fix in fix.uncorrected_file_fixes:
        candidates = exclude_candidates(all_candidates[file_fix], fix_commits)
        if branch_commits:
            candidates = exclude_candidates(candidates, branch_commits) or candidates
        candidates_by_file_fix[file_fix] = candidates
    return candidates_by_file_fix


def _list_branch_commits(fix: FixLike) -> set[Commit]:
    """Return the commits of the branch of `fix`, if only that branch's merge marks it as a fix.

    The merge describes a bug that is older than the branch, so these are unlikely origins.
    """
    merge = fix.evidence_commit
    if merge is fix.commit or not isinstance(merge, Commit) or len(merge.parents) < 2:
        return set()
    return set(list_merged_commits(merge, merge.index) or ())


def _apply_corrections(
    szz_origins: Mapping[FileFix, list[Origin]],
    corrections: CorrectionIndex,
    candidates_by_file_fix: Mapping[FileFix, Candidates],
    select_origins: Callable[[Candidates], list[Origin]],
) -> dict[FileFix, list[Origin]]:
    """Return `szz_origins` without the wrong files, and with the wrong origins replaced."""
    return {
        file_fix: correct_file_origins(
            origins,
            corrections.find_corrections(file_fix.revision, "wrong-origin"),
            candidates_by_file_fix[file_fix],
            select_origins,
        )
        for file_fix, origins in szz_origins.items()
        if not corrections.find_corrections(file_fix.revision, "wrong-file")
    }
