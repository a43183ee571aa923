"""Fit the model that selects the code clones which `review` reports, and write its weight file.

A sample is a code clone: a duplicate of some code that a past commit edited, which that commit left
unchanged. It is labelled positive if, within two years, a commit makes the suggested edit to it or
a fix rewrites one of its lines.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from dormant.analysis.review.clones.edits import split_tokens
from dormant.analysis.review.clones.model import WEIGHTS_PATH, CloneModel, compute_clone_features
from dormant.analysis.review.clones.search import CloneMatch, find_clone_matches
from dormant.history.blame import ORIGIN_INDEX_MASK, BlameArray, LineIdTracker
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.patches import Rewrite
from dormant.history.revisions import FileRevision
from dormant.labels.ledger import Ledger, build_ledger
from dormant.labels.line_labels import FIX_HORIZON_SECONDS
from tools.train.common import (
    PinnedClone,
    add_output_argument,
    create_argument_parser,
    locate_clones,
    map_clones,
    name_coefficients,
    read_repository_list,
    select_mature_commits,
    to_feature_scales,
    write_weight_file,
)
from tools.train.replay import replay_commits

MAX_FIX_COMMITS = 400  # for each repository
MAX_OTHER_COMMITS = 150
REPORTED_FIX_FRACTION = 0.036  # The threshold reports a code clone in this fraction of the fixes.
INVERSE_PENALTY = 0.03  # The parameter C of the logistic regression.
# A sample's weight is its commit's number of samples raised to this power, so that a commit with
# many code clones does not dominate the fit.
MATCH_COUNT_EXPONENT = -0.35
MAX_EXTRA_DELETED_LINES = 2  # A deletion that is at most this much longer counts as the same edit.
_EXTREME_SCORE = 99  # Its magnitude exceeds that of any weighted sum of features.

LineId = int  # It identifies a line across the revisions of its file.


class Outcome(NamedTuple):
    """What later happened to a code clone."""

    is_positive: bool  # Whether it was fixed or received the suggested edit within two years.
    is_positive_at_any_time: bool  # The same, without a time limit for the suggested edit.


class CloneSample(NamedTuple):
    """One code clone that a commit left unchanged."""

    features: dict[str, float]
    location: tuple[str, list[int]]  # The path and the line numbers.
    outcome: Outcome


@dataclass(frozen=True)
class CommitSample:
    """A past commit that changes code, with all the code clones that the search found for it."""

    is_fix: bool
    code_clones: list[CloneSample]


def read_commit_samples(clone: PinnedClone) -> list[CommitSample]:
    """Return random mature commits of `clone`: fixes first, and then other commits."""
    with clone.open_history() as history:
        ledger = build_ledger(history)
        fix_commits = {fix.commit for fix in ledger.fixes if fix.file_fixes}
        mature_commits = select_mature_commits(history)
        sampled_commits = [
            *[commit for commit in mature_commits if commit in fix_commits][:MAX_FIX_COMMITS],
            *[commit for commit in mature_commits if commit not in fix_commits][:MAX_OTHER_COMMITS],
        ]
        features_by_commit: dict[Commit, dict[CloneMatch, dict[str, float]]] = {}
        for commit, change, ancestors in replay_commits(history, ledger.fixes, sampled_commits):
            matches = list(find_clone_matches(history, change))
            features = compute_clone_features(history, ancestors, matches, change.edit_count)
            features_by_commit[commit] = dict(zip(matches, features, strict=True))
        commits_by_match = {
            match: commit for commit in features_by_commit for match in features_by_commit[commit]
        }
        outcomes = _find_outcomes(history, ledger, commits_by_match)
        return [
            CommitSample(
                is_fix=commit in fix_commits,
                code_clones=[
                    CloneSample(
                        features, (match.code.revision.path, match.line_numbers), outcomes[match]
                    )
                    for match, features in features_by_match.items()
                ],
            )
            for commit, features_by_match in features_by_commit.items()
        ]


def train_clone_model(samples_by_repository: Sequence[list[CommitSample]]) -> CloneModel:
    """Return a logistic regression, with the threshold for `REPORTED_FIX_FRACTION`."""
    commits = [commit for samples in samples_by_repository for commit in samples]
    code_clones = [code_clone for commit in commits for code_clone in commit.code_clones]
    weights = [
        len(commit.code_clones) ** MATCH_COUNT_EXPONENT
        for commit in commits
        for _ in commit.code_clones
    ]
    X = np.array([list(code_clone.features.values()) for code_clone in code_clones])
    y = [code_clone.outcome.is_positive for code_clone in code_clones]
    scales = to_feature_scales(X.std(axis=0))
    regression = LogisticRegression(C=INVERSE_PENALTY, solver="newton-cholesky")
    regression.fit(X / scales, y, weights)
    coefficients = name_coefficients(code_clones[0].features, regression.coef_[0] / scales)

    # An obvious clone is always reported, and scores the threshold. With an extreme threshold, the
    # fixes that have one use up their part of `REPORTED_FIX_FRACTION` first.
    scorer = CloneModel(coefficients, _EXTREME_SCORE)
    best_scores = [
        max(
            (scorer.score(code_clone.features) for code_clone in commit.code_clones),
            default=-_EXTREME_SCORE,
        )
        for commit in commits
        if commit.is_fix
    ]
    threshold = float(np.quantile(best_scores, 1 - REPORTED_FIX_FRACTION))
    return CloneModel(coefficients, round(threshold, 4))


def _find_outcomes(
    history: History, ledger: Ledger, commits_by_match: Mapping[CloneMatch, Commit]
) -> dict[CloneMatch, Outcome]:
    """Return what happened to each match after the commit for which it was found."""
    revisions_by_match = {
        match: _find_revision_after(history, commit, match)
        for match, commit in commits_by_match.items()
    }
    editing_revisions = _list_editing_revisions(history, revisions_by_match.values())
    tracker = LineIdTracker(
        history.get_commits(),
        history.load_edited_revisions(),
        ignored_commits=history.get_ignored_commits(),
    )
    parent_revisions = (revision.parents[0] for revision in editing_revisions)
    blames = dict(tracker.iter_blame({*revisions_by_match.values(), *parent_revisions}))
    line_ids_by_match = {
        match: _get_line_ids(blames[revision], match.line_numbers) if revision in blames else []
        for match, revision in revisions_by_match.items()
    }
    clone_line_ids = {line_id for line_ids in line_ids_by_match.values() for line_id in line_ids}
    rewrites_by_line = _index_rewrites(editing_revisions, blames, clone_line_ids)
    blob_ids_by_revision = {
        revision: [revision.blob]
        for rewrites in rewrites_by_line.values()
        for revision, _ in rewrites
    }
    lines_by_revision = {
        revision: text.split(b"\n")
        for revision, [text] in iter_jobs_with_texts(history.objects, blob_ids_by_revision)
    }
    fix_revisions = {file_fix.revision for fix in ledger.fixes for file_fix in fix.file_fixes}

    def find_outcome(match: CloneMatch, commit: Commit) -> Outcome:
        is_positive = has_same_edit = False
        for line_id in line_ids_by_match[match]:
            for revision, rewrite in rewrites_by_line.get(line_id, ()):
                if revision.commit.index <= commit.index:
                    continue
                is_fix = revision in fix_revisions and bool(rewrite.removed_lines)
                is_same_edit = _is_suggested_edit(match, rewrite, lines_by_revision[revision])
                has_same_edit |= is_same_edit
                if revision.commit.date - commit.date <= FIX_HORIZON_SECONDS:
                    is_positive |= is_fix or is_same_edit
        return Outcome(is_positive, is_positive or has_same_edit)

    return {match: find_outcome(match, commit) for match, commit in commits_by_match.items()}


def _find_revision_after(history: History, commit: Commit, match: CloneMatch) -> FileRevision:
    """Return the revision of the file of `match` as `commit` left it."""
    matched_revision = match.code.revision
    for revision in history.load_revisions().revisions_by_commit[commit.index]:
        if revision.path == matched_revision.path:
            return revision
    # Only a file that the commit changed is represented by a draft.
    assert isinstance(matched_revision, FileRevision)
    return matched_revision


def _list_editing_revisions(
    history: History, revisions: Collection[FileRevision]
) -> list[FileRevision]:
    """Return every edit to the files of `revisions` by a non-merge commit that was merged."""
    ancestry_index, last_date = history.get_ancestry_index(), history.get_last_commit_date()
    return [
        revision
        for file in {revision.file for revision in revisions}
        for revision in file.revisions
        if revision.edit and revision.blob and revision.parents
        if len(revision.commit.parents) == 1
        and ancestry_index.is_merged(revision.commit, last_date)
    ]


def _index_rewrites(
    revisions: Sequence[FileRevision],
    blames: Mapping[FileRevision, BlameArray],
    line_ids: set[LineId],
) -> dict[LineId, list[tuple[FileRevision, Rewrite]]]:
    """Return, for each of `line_ids`, the rewrites that remove that line or insert beside it."""
    rewrites_by_line = defaultdict(list)
    for revision in revisions:
        if not revision.edit or revision.parents[0] not in blames:
            continue
        for rewrite in revision.edit.rewrites:
            line_numbers = rewrite.removed_lines or rewrite.adjacent_lines
            rewritten_ids = _get_line_ids(blames[revision.parents[0]], line_numbers)
            for line_id in line_ids.intersection(rewritten_ids):
                rewrites_by_line[line_id].append((revision, rewrite))
    return rewrites_by_line


def _get_line_ids(blame: BlameArray, line_numbers: Sequence[int]) -> list[LineId]:
    return [blame[line_number] & ORIGIN_INDEX_MASK for line_number in line_numbers]


def _is_suggested_edit(match: CloneMatch, rewrite: Rewrite, new_file_lines: list[bytes]) -> bool:
    """Return whether `rewrite` makes the edit that `review` suggests for `match`."""
    # An insertion is shown with one line of context on each side.
    suggested_lines = match.new_lines[1:-1] if match.pattern.is_insertion else match.new_lines
    added_tokens = [split_tokens([new_file_lines[index]]) for index in rewrite.added_lines]
    if suggested_lines:
        return all(split_tokens([line]) in added_tokens for line in suggested_lines)
    max_deleted_count = len(match.lines) + MAX_EXTRA_DELETED_LINES
    return not added_tokens and 0 < len(rewrite.removed_lines) <= max_deleted_count


def main(argv: Sequence[str] | None = None) -> None:
    """Train on the listed repositories, and write the weight file."""
    parser = create_argument_parser(__doc__)
    add_output_argument(parser, WEIGHTS_PATH)
    arguments = parser.parse_args(argv)
    clones = locate_clones(arguments.clones, read_repository_list(arguments.list))
    samples_by_repository = map_clones(read_commit_samples, clones, arguments.jobs)
    write_weight_file(arguments.output, train_clone_model(samples_by_repository), clones)


if __name__ == "__main__":
    main()
