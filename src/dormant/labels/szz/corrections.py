"""Apply the user's wrong-origin corrections to the origins that SZZ selected."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from dormant.config.corrections import EVIDENCE_PREFIX
from dormant.labels.corrections import ResolvedCorrection
from dormant.labels.file_fixes import FileFix
from dormant.labels.szz.base import Origin
from dormant.labels.szz.candidates import Candidates, exclude_candidates


def correct_file_origins(
    origins: list[Origin],
    corrections: Sequence[ResolvedCorrection],
    candidates: Candidates,
    select_origins: Callable[[Candidates], list[Origin]],
) -> list[Origin]:
    """Apply `corrections` to the `origins` of one file. Of two that conflict, the later one wins.

    Return the origins that the corrections name, or else the result of `select_origins` for the
    `candidates` that they do not reject. If none remains, return `origins` with `is_rejected` set.
    """
    named_origins: dict[str, Origin] = {}  # By commit id.
    rejecting_correction_ids: dict[str, str] = {}  # By the id of the rejected commit.
    for correction in corrections:
        if commit := correction.not_origin:
            rejecting_correction_ids[commit.id] = correction.id
            named_origins.pop(commit.id, None)
        if commit := correction.origin:
            named_origins[commit.id] = Origin(commit, commit, f"{EVIDENCE_PREFIX} {correction.id}")
    if named_origins:
        return [*named_origins.values()]

    accepted_origins = [
        origin for origin in origins if origin.commit.id not in rejecting_correction_ids
    ]
    if accepted_origins == origins:
        return origins
    if not accepted_origins:
        rejected_commits = {
            commit for commit in candidates if commit.id in rejecting_correction_ids
        }
        accepted_origins = select_origins(exclude_candidates(candidates, rejected_commits))
    citation = f", after {EVIDENCE_PREFIX} {[*rejecting_correction_ids.values()][-1]}"
    if accepted_origins:
        return [replace(origin, evidence=origin.evidence + citation) for origin in accepted_origins]
    evidence = f"origin unknown{citation}"
    return [replace(origin, evidence=evidence, is_rejected=True) for origin in origins]


def correct_fix_origins(
    fix_origins: list[Origin],
    szz_origins: Mapping[FileFix, list[Origin]],
    corrected_origins: Mapping[FileFix, list[Origin]],
) -> list[Origin]:
    """Return the origins of a whole fix after corrections changed `szz_origins`.

    These are the origins of the corrected files, and those of `fix_origins` that an uncorrected
    file has. If there are none, they are the origins of the uncorrected files.
    """
    changed_origins: list[Origin] = []
    unchanged_origins: list[Origin] = []
    for file_fix, origins in corrected_origins.items():
        group = unchanged_origins if origins == szz_origins[file_fix] else changed_origins
        group.extend(origin for origin in origins if not origin.is_rejected)
    unchanged_ids = {origin.commit.id for origin in unchanged_origins}
    retained_origins = [origin for origin in fix_origins if origin.commit.id in unchanged_ids]
    return (changed_origins + retained_origins) or unchanged_origins
