"""Select origins from the candidates, by the default variant of SZZ or by a classic variant."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from dormant.common.dates import SECONDS_PER_DAY
from dormant.git.objects import PathChange
from dormant.history.base import BaseHistory
from dormant.history.graph import Commit, get_chronological_key
from dormant.history.patches import parse_hunks
from dormant.history.path_changes import MAX_FILE_BYTES
from dormant.labels.file_fixes import FileFix
from dormant.labels.szz.base import FixLike, Origin
from dormant.labels.szz.candidates import Candidate, Candidates, list_blamed_commits

# The weights of the default variant (docs/szz.md). Writing every fixed line has the weight 1.
ADJACENT_LINE_WEIGHT = 0.25  # Relative to a removed line.
PROXIMITY_WEIGHT = 0.1
IDENTIFIER_WEIGHT = 0.9
RESTORATION_WEIGHT = 2
# Added to the total identifier weight, so that very common identifiers do not count in full.
IDENTIFIER_SMOOTHING = 0.3
# Added to every age, so that a difference of hours does not decide between recent commits.
AGE_OFFSET_SECONDS = 7 * SECONDS_PER_DAY
# The score of a commit that wrote none of the removed lines is multiplied by this factor if all
# those lines have the minimum age, and by 0 otherwise.
INDIRECT_CANDIDATE_FACTOR = 0.5
MIN_STABLE_LINE_AGE_SECONDS = 180 * SECONDS_PER_DAY


class _CommitSize(NamedTuple):
    line_count: int  # Added plus deleted lines.
    missing_blobs: list[str]  # The blobs that a partial clone lacks, which are not counted.


def select_likeliest_origins(
    fix: FixLike, candidates: Candidates, fix_origins: Sequence[Origin] = ()
) -> list[Origin]:
    """Return the candidate with the most evidence for its age, because most fixed bugs are recent.

    To select for one file, pass the origins of the whole fix as `fix_origins`. One bug has one
    origin, so the file shares them if it has the same kind of evidence for them.
    """
    if reported_at := fix.reported_at:
        earlier_candidates = {
            commit: candidate
            for commit, candidate in candidates.items()
            if commit.date <= reported_at
        }
        candidates = earlier_candidates or candidates
    file_origins = [
        _create_origin(origin.commit, candidates[origin.commit])
        for origin in fix_origins
        if isinstance(origin.commit, Commit) and origin.commit in candidates
    ]
    shared_origins = [
        origin for origin in file_origins if origin.evidence == fix_origins[0].evidence
    ]
    if shared_origins or not candidates:
        return shared_origins
    scores = _score_candidates(fix, candidates)
    best_commit = max(scores, key=lambda commit: (scores[commit], get_chronological_key(commit)))
    return [_create_origin(best_commit, candidates[best_commit])]


def select_classic_origins(
    variant: str, candidates: Candidates, commit_sizes: Mapping[Commit, int]
) -> list[Origin]:
    """Return the origins by the `variant` basic, oldest, most-recent or largest.

    `commit_sizes` is the result of `load_commit_sizes`, which only the variant largest needs.
    """
    commits = list_blamed_commits(candidates)
    if variant == "oldest":
        commits = commits[:1]
    elif variant == "largest":
        commits = sorted(commits, key=lambda commit: commit_sizes.get(commit, 0))[-1:]
    elif variant != "basic":
        commits = commits[-1:]
    return [_create_origin(commit, candidates[commit]) for commit in commits]


def load_commit_sizes(
    history: BaseHistory, fixes: Sequence[FixLike], candidates: Mapping[FileFix, Candidates]
) -> dict[Commit, int]:
    """Return the lines that each candidate added or deleted, in all its files.

    The only candidate of a fix is omitted, because it is never compared.
    """
    competing_commits: set[Commit] = set()
    for fix in fixes:
        fix_candidates = {
            commit for file_fix in fix.uncorrected_file_fixes for commit in candidates[file_fix]
        }
        if len(fix_candidates) > 1:
            competing_commits |= fix_candidates
    commits = list(competing_commits)
    changes_by_commit = zip(commits, history.load_path_changes(commits), strict=True)
    sizes_by_id = history.cache.get_or_compute_many(
        "sizes",
        _CommitSize,
        {commit.id: changes for commit, changes in changes_by_commit},
        partial(_count_changed_lines, history),
        "Sizing commits",
        get_weight=len,
        list_missing_blobs=lambda _, size: size.missing_blobs,
    )
    return {commit: sizes_by_id[commit.id].line_count for commit in commits}


def _score_candidates(fix: FixLike, candidates: Candidates) -> dict[Commit, float]:
    """Return each candidate's weighted evidence, divided by its age in seconds at `fix`."""
    line_weights = {
        commit: candidate.removed_line_count + ADJACENT_LINE_WEIGHT * candidate.adjacent_line_count
        for commit, candidate in candidates.items()
    }
    total_line_weight = sum(line_weights.values()) or 1
    total_identifier_weight = sum(candidate.identifier_weight for candidate in candidates.values())
    total_identifier_weight += IDENTIFIER_SMOOTHING
    ages = {commit: max(fix.commit.date - commit.date, 0) for commit in candidates}
    min_removed_line_age = min(
        (ages[commit] for commit, candidate in candidates.items() if candidate.removed_line_count),
        default=inf,
    )
    has_removed_lines = min_removed_line_age < inf
    has_stable_lines = min_removed_line_age >= MIN_STABLE_LINE_AGE_SECONDS

    scores = {}
    for commit, candidate in candidates.items():
        line_score = line_weights[commit] / total_line_weight
        restoration_score = RESTORATION_WEIGHT * candidate.restored_fraction
        proximity_score = PROXIMITY_WEIGHT * candidate.proximity
        identifier_score = IDENTIFIER_WEIGHT * candidate.identifier_weight / total_identifier_weight
        evidence = (line_score + restoration_score) + (proximity_score + identifier_score)
        if has_removed_lines and not candidate.removed_line_count:
            evidence *= INDIRECT_CANDIDATE_FACTOR if has_stable_lines else 0
        scores[commit] = evidence / (ages[commit] + AGE_OFFSET_SECONDS)
    return scores


def _create_origin(commit: Commit, candidate: Candidate) -> Origin:
    """Return `commit` as an origin, described by its most direct kind of evidence."""
    if candidate.removed_line_count:
        evidence = "szz: wrote the fixed lines"
    elif candidate.restored_fraction:
        evidence = "szz: removed what the fix puts back"
    elif candidate.adjacent_line_count:
        evidence = "szz: beside added lines"
    elif candidate.identifier_weight:
        evidence = "szz: uses a name that the fix changes"
    else:
        evidence = "szz: near the fixed lines"
    return Origin(commit, candidate.arrival_commit, evidence)


def _count_changed_lines(
    history: BaseHistory, changes_by_commit: list[list[PathChange]]
) -> list[_CommitSize]:
    """Return the added plus deleted lines of each commit. Missing or oversized files count as 0."""
    blob_pairs = [
        (change.old_blob, change.new_blob) for changes in changes_by_commit for change in changes
    ]
    sizes = history.objects.read_sizes({blob for pair in blob_pairs for blob in pair if blob})
    # None is the absent side of an added or deleted file.
    readable_blobs = {None, *(blob for blob, size in sizes.items() if size <= MAX_FILE_BYTES)}
    readable_pairs = [pair for pair in blob_pairs if readable_blobs.issuperset(pair)]
    line_counts = {
        pair: sum(hunk.removed_count + hunk.added_count for hunk in parse_hunks(patch))
        for pair, patch in zip(
            readable_pairs, history.objects.diff_blobs(readable_pairs), strict=True
        )
    }
    return [
        _CommitSize(
            sum(line_counts.get((change.old_blob, change.new_blob), 0) for change in changes),
            [blob for _, *blobs in changes for blob in blobs if blob and blob not in sizes],
        )
        for changes in changes_by_commit
    ]
