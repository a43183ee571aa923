"""Select the clones to report: those that probably need the edit, and those that are obvious.

`tools/train/clone_model.py` fits the coefficients to whether past clones were later edited. The
feature names are keys of model.json.
"""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from math import log, log1p
from pathlib import Path

import msgspec

from dormant.analysis.review.clones.edits import CodeLines, split_identifier_words, split_tokens
from dormant.analysis.review.clones.identifiers import renames_only_variables
from dormant.analysis.review.clones.search import CloneMatch
from dormant.history.blame import BlameArray
from dormant.history.history import History
from dormant.history.moved_lines import MIN_DISTINCTIVE_LINE_LENGTH
from dormant.history.patches import list_added_line_indexes, map_to_old_line
from dormant.history.revisions import FileRevision, RevisionDraft
from dormant.metrics.changes.ancestors import AncestorHistory

WEIGHTS_PATH = Path(__file__).with_name("model.json")

# The limits for an obvious clone, which is reported whatever its score is.
MIN_OBVIOUS_CONTEXT_LINES = 2
MIN_OBVIOUS_TOKENS = 20  # in the edited lines and their shared context
MAX_OBVIOUS_CANDIDATES = 2
MAX_SMALL_CHANGE_EDITS = 2

# The distances, in lines on each side of a clone, that the features consider.
NEIGHBOR_LINES = 3
VISIBLE_LINES = 5
VOCABULARY_LINES = 10

CloneFeatures = dict[str, float]


class CloneModel(msgspec.Struct, frozen=True):
    """A linear model of whether a clone needs the same edit as the original."""

    coefficients: dict[str, float] = msgspec.field(name="slopes")  # by feature name
    threshold: float  # the minimum score of a reported clone

    def score(self, features: CloneFeatures) -> float:
        """Return the weighted sum of `features`, raised to `threshold` for an obvious clone."""
        score = sum(coefficient * features[name] for name, coefficient in self.coefficients.items())
        return max(score, self.threshold) if features["plain_clone"] else score

    def select_clones(
        self, locations: Sequence[tuple[str, list[int]]], features: Sequence[CloneFeatures]
    ) -> list[int]:
        """Return the indexes of the clones that reach the threshold, by descending score.

        `locations` has the path and the line numbers of each clone. A clone that overlaps one with
        a higher score is omitted.
        """
        scores = list(map(self.score, features))
        ranking = sorted(range(len(scores)), key=lambda index: (-scores[index], locations[index]))
        selected_indexes = []
        selected_lines: set[tuple[str, int]] = set()
        for index in ranking:
            path, line_numbers = locations[index]
            lines = {(path, line_number) for line_number in line_numbers}
            if scores[index] >= self.threshold and selected_lines.isdisjoint(lines):
                selected_lines |= lines
                selected_indexes.append(index)
        return selected_indexes


@cache
def load_pretrained_clone_model() -> CloneModel:
    """Return the model that is distributed with the package."""
    return msgspec.json.decode(WEIGHTS_PATH.read_bytes(), type=CloneModel)


def compute_clone_features(
    history: History,
    ancestors: AncestorHistory,
    matches: Sequence[CloneMatch],
    edit_count: int,
    *,
    exhaustive: bool = False,
) -> Iterator[CloneFeatures]:
    """Yield the features of each of `matches`, for a change with `edit_count` edits.

    An exact clone counts as obvious in a small change, and with `exhaustive` in any change.
    """
    reports_exact_clones = exhaustive or edit_count <= MAX_SMALL_CHANGE_EDITS
    base_revisions = {
        _get_base_revision(code.revision)
        for match in matches
        for code in (match.code, match.pattern.before)
    }
    blames = dict(history.load_blame_tracker().iter_blame(base_revisions))
    for match in matches:
        pattern = match.pattern
        features = {
            **_compute_edit_features(match),
            **_compute_similarity_features(match),
            **_compute_file_features(ancestors, match),
            "copy_age": _compute_log_age(history, ancestors, blames, match.code, match.start),
            "line_age": _compute_log_age(history, ancestors, blames, pattern.before, pattern.start),
        }
        is_obvious = not features["only_fits_here"] and _is_obvious_clone(match, edit_count)
        features["plain_clone"] = is_obvious or (reports_exact_clones and _is_exact_clone(match))
        yield features


def _compute_edit_features(match: CloneMatch) -> CloneFeatures:
    pattern = match.pattern
    old_words = split_identifier_words(pattern.old_lines)
    new_words = split_identifier_words(pattern.new_lines)
    words_near_edit = _get_nearby_words(pattern.before, pattern.start, pattern.stop)
    words_near_clone = _get_nearby_words(match.code, match.start, match.stop)
    return {
        "inserts": pattern.is_insertion,
        "lines": log(len(pattern.old_lines)),
        "width": log(pattern.character_count),
        "words_changed": log1p(len(old_words ^ new_words)),
        # The edit adds a word that only its own surroundings use. This is typical when a pasted
        # line is adapted to its new location, and the line that it was copied from is correct.
        "only_fits_here": bool((new_words - old_words) & (words_near_edit - words_near_clone)),
        "made": log(match.edit_count),
        "mended_elsewhere": log1p(match.new_line_occurrences),
    }


def _compute_similarity_features(match: CloneMatch) -> CloneFeatures:
    pattern = match.pattern
    keys_near_edit = _get_neighbor_keys(pattern.before, pattern.start, pattern.stop)
    keys_near_clone = _get_neighbor_keys(match.code, match.start, match.stop)
    original_words = split_identifier_words(match.renamed_identifiers.keys())
    clone_words = split_identifier_words(match.renamed_identifiers.values())
    return {
        "others": log1p(match.candidate_count),
        "renamed": log1p(len(original_words - clone_words)),
        "same_neighbours": len(keys_near_edit & keys_near_clone) / max(len(keys_near_edit), 1),
        "clone": log1p(len(match.shared_context.lines)),
    }


def _compute_file_features(ancestors: AncestorHistory, match: CloneMatch) -> CloneFeatures:
    """Return the features of the file that contains the clone."""
    edited_file, clone_file = match.pattern.after.revision, match.code.revision
    # The weight of a past change halves every six months.
    decayed_change_count = sum(
        0.25 ** ancestors.compute_age_years(revision.commit)
        for revision in ancestors.list_revisions(clone_file.file)
    )
    added_line_numbers: Sequence[int] = ()
    if not isinstance(clone_file, FileRevision):  # The change edits this file too.
        _, hunks = next(clone_file.iter_parent_hunks())
        added_line_numbers = list_added_line_indexes(hunks)
    has_same_name = posixpath.basename(edited_file.path) == posixpath.basename(clone_file.path)
    clone_start = match.line_numbers[0]
    return {
        "file_lines": log(len(match.code.lines)),
        "file_changes": log(decayed_change_count + 0.1),
        "touched": bool(added_line_numbers),
        "same_name": has_same_name and clone_file is not edited_file,
        # The author probably saw a clone that is this close to a line of the change.
        "in_sight": any(abs(line - clone_start) <= VISIBLE_LINES for line in added_line_numbers),
    }


def _compute_log_age(
    history: History,
    ancestors: AncestorHistory,
    blames: Mapping[FileRevision, BlameArray],
    code: CodeLines,
    index: int,
) -> float:
    """Return the logarithm of the age in years of `code.lines[index]`, or 0 if it is unknown."""
    revision, line_number = code.revision, int(code.rows["number"][index])
    if not (blame := blames.get(_get_base_revision(revision))):
        return 0.0
    if not isinstance(revision, FileRevision):
        _, hunks = next(revision.iter_parent_hunks())
        line_number = map_to_old_line(hunks, line_number) or 0
    origin_commit = history.load_blame_tracker().get_origin_commit(blame[line_number])
    return log(ancestors.compute_age_years(origin_commit) + 0.02)  # 0.02 years are about a week.


def _is_obvious_clone(match: CloneMatch, edit_count: int) -> bool:
    """Return whether the clone is long enough, and the change small enough, to always report it.

    The model gives a low score to a clone in a rarely changed file, although that is where a bug
    stays dormant the longest.
    """
    pattern = match.pattern
    context_lines, identifier_map = match.shared_context
    is_long = (
        len(context_lines) >= MIN_OBVIOUS_CONTEXT_LINES
        and len(split_tokens([*context_lines, *pattern.old_lines])) >= MIN_OBVIOUS_TOKENS
    )
    is_only_edit_in_long_context = (
        edit_count == 1 and len(context_lines) >= 2 * MIN_OBVIOUS_CONTEXT_LINES
    )
    is_rare_in_small_change = (
        match.candidate_count <= MAX_OBVIOUS_CANDIDATES
        and edit_count <= MAX_SMALL_CHANGE_EDITS
        and bool(pattern.added_indexes)
    )
    return (
        is_long
        and (is_rare_in_small_change or is_only_edit_in_long_context)
        and renames_only_variables(pattern.old_lines, identifier_map)
    )


def _is_exact_clone(match: CloneMatch) -> bool:
    """Return whether the clone has the same identifiers, and is too long to be a coincidence."""
    is_distinctive = match.pattern.character_count >= MIN_DISTINCTIVE_LINE_LENGTH
    return is_distinctive and not match.renamed_identifiers


def _get_neighbor_keys(code: CodeLines, start: int, stop: int) -> set[int]:
    return code.get_line_keys(code.get_context_indexes(start, stop, NEIGHBOR_LINES))


def _get_nearby_words(code: CodeLines, start: int, stop: int) -> set[bytes]:
    """Return the words in the file's path and in the lines around `code.lines[start:stop]`."""
    lines = (code.lines[index] for index in code.get_context_indexes(start, stop, VOCABULARY_LINES))
    return split_identifier_words([*lines, code.revision.path.encode(errors="replace")])


def _get_base_revision(revision: RevisionDraft) -> FileRevision:
    """Return `revision` if it is committed, or else its parent at the base of the change."""
    return revision if isinstance(revision, FileRevision) else revision.parents[0]
