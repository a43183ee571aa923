"""Determine which releases contain the code that a fix changed, by searching their own lines.

A release on another branch can contain a bug's origin and yet have rewritten the faulty code, or
have received the correction in a commit that is not recognised as a backport.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress
from typing import NamedTuple

from dormant.common.parallel.batches import get_worker_count, parallel_map, split_into_batches
from dormant.history.history import History
from dormant.history.line_history import iter_earlier_revisions, iter_line_checksums
from dormant.history.moved_lines import CHECKSUM_BYTES, LineChecksums
from dormant.history.releases import ReleaseMask
from dormant.history.revisions import FileRevision, TrackedFile
from dormant.labels.file_fixes import FileFix
from dormant.labels.signatures import LineSpan

# If a fix only adds lines, a release that has more than this fraction of them is clean.
MAX_CORRECTED_FRACTION = 0.5
MAX_CONTEXT_LINES = 3  # On each side of a line that occurs more than once.

_MAX_BATCH_FILE_FIXES = 1000


class PackedCode:
    """The checksums of a revision's code lines, concatenated so that searches run on bytes."""

    def __init__(self, line_checksums: LineChecksums) -> None:
        self._has_code = bytes(map(bool, line_checksums))
        self.checksums = array("I", compress(line_checksums, line_checksums)).tobytes()

    def find_unique_pattern(
        self, first_line: int, last_line: int, other_code: bytes = b""
    ) -> bytes:
        """Return the checksums from `first_line` to `last_line`, with context to make them unique.

        A pattern is unique if it occurs once in this code and not in `other_code`. Context is added
        one line at a time, alternately above and below. If no pattern within `MAX_CONTEXT_LINES` is
        unique, the longest is returned.
        """
        start = CHECKSUM_BYTES * self._has_code.count(1, 0, first_line)
        end = start + CHECKSUM_BYTES * self._has_code.count(1, first_line, last_line + 1)
        for context_lines in range(2 * MAX_CONTEXT_LINES + 1):
            bytes_above = (context_lines + 1) // 2 * CHECKSUM_BYTES
            bytes_below = context_lines // 2 * CHECKSUM_BYTES
            pattern = self.checksums[max(start - bytes_above, 0) : end + bytes_below]
            if pattern and self.checksums.count(pattern) == 1 and pattern not in other_code:
                break
        return pattern


class FaultyCodePresence(NamedTuple):
    """The result of the search for one fix's faulty code. Releases in neither mask removed it."""

    present_mask: ReleaseMask = 0  # The releases that contain the faulty code.
    unwritten_mask: ReleaseMask = 0  # Those that branched off before any line was at its location.


class _ForkPoint(NamedTuple):
    """The last ancestor of a fixed revision that a group of releases contains."""

    revision: FileRevision
    line_map: dict[int, int]  # Maps each faulty line to its index in `revision`, if it has one.
    release_masks: dict[FileRevision, ReleaseMask]  # The group, by each release's own revision.


def find_faulty_code(
    history: History, unverified_masks: Mapping[FileFix, ReleaseMask]
) -> dict[FileFix, FaultyCodePresence]:
    """Search the releases in each of `unverified_masks` for the faulty code of that file fix.

    The faulty lines also match in the form that they had where a release branched off.
    """
    masks_by_file: dict[TrackedFile, dict[FileFix, ReleaseMask]] = defaultdict(dict)
    for file_fix, unverified_mask in unverified_masks.items():
        if unverified_mask:
            masks_by_file[file_fix.revision.file][file_fix] = unverified_mask
    presences = dict.fromkeys(unverified_masks, FaultyCodePresence())
    if not masks_by_file:
        return presences
    release_masks_by_revision = history.load_release_masks_by_revision()
    release_masks_by_commit = history.get_release_masks_by_commit()

    def search_files(files: list[TrackedFile]) -> list[FaultyCodePresence]:
        results = []
        for file in files:
            released_revisions = {
                revision: release_mask
                for revision in file.revisions
                if revision.edit and (release_mask := release_masks_by_revision.get(revision))
            }
            results += _search_file(
                masks_by_file[file], released_revisions, release_masks_by_commit
            )
        return results

    weights = {file: len(masks) for file, masks in masks_by_file.items()}
    batches = list(split_into_batches(weights, _MAX_BATCH_FILE_FIXES, get_worker_count()))
    for batch_index, results in parallel_map(search_files, batches):
        file_fixes = chain.from_iterable(masks_by_file[file] for file in batches[batch_index])
        presences |= zip(file_fixes, results, strict=True)
    return presences


def _search_file(
    unverified_masks: Mapping[FileFix, ReleaseMask],
    released_revisions: Mapping[FileRevision, ReleaseMask],
    release_masks_by_commit: Sequence[ReleaseMask],
) -> list[FaultyCodePresence]:
    """Return the result for each of `unverified_masks`, whose fixes all changed the same file."""
    fork_points_by_fix = {
        file_fix: list(
            _iter_fork_points(file_fix, mask, released_revisions, release_masks_by_commit)
        )
        for file_fix, mask in unverified_masks.items()
    }
    revisions: set[FileRevision] = set()
    for file_fix, fork_points in fork_points_by_fix.items():
        revisions.update((file_fix.parent_revision, file_fix.revision))
        for fork_point in fork_points:
            revisions.update(fork_point.release_masks, [fork_point.revision])
    code_by_revision = {
        revision: PackedCode(checksums) for revision, checksums in iter_line_checksums(revisions)
    }
    return [
        _match_signature(file_fix, fork_points, code_by_revision)
        for file_fix, fork_points in fork_points_by_fix.items()
    ]


def _iter_fork_points(
    file_fix: FileFix,
    unverified_mask: ReleaseMask,
    released_revisions: Mapping[FileRevision, ReleaseMask],
    release_masks_by_commit: Sequence[ReleaseMask],
) -> Iterator[_ForkPoint]:
    """Partition the releases of `unverified_mask` by their fork points, newest fork point first."""
    relevant_revisions = _intersect_masks(released_revisions, unverified_mask)
    faulty_lines = {*chain(*file_fix.signature.faulty_spans)}
    remaining_mask = unverified_mask
    for revision, line_map in iter_earlier_revisions(file_fix.parent_revision, faulty_lines):
        if not (remaining_mask and line_map):
            break
        if forked_mask := remaining_mask & release_masks_by_commit[revision.commit.index]:
            remaining_mask &= ~forked_mask
            yield _ForkPoint(revision, line_map, _intersect_masks(relevant_revisions, forked_mask))
    # The other releases branched off before any of the faulty lines had a predecessor.
    if remaining_mask:
        release_masks = _intersect_masks(relevant_revisions, remaining_mask)
        yield _ForkPoint(file_fix.parent_revision, {}, release_masks)


def _intersect_masks(
    masks_by_revision: Mapping[FileRevision, ReleaseMask], selection_mask: ReleaseMask
) -> dict[FileRevision, ReleaseMask]:
    """Return `masks_by_revision` restricted to `selection_mask`, without the empty masks."""
    return {
        revision: intersection
        for revision, mask in masks_by_revision.items()
        if (intersection := mask & selection_mask)
    }


def _match_signature(
    file_fix: FileFix,
    fork_points: Iterable[_ForkPoint],
    code_by_revision: Mapping[FileRevision, PackedCode],
) -> FaultyCodePresence:
    """Return which releases of `fork_points` match the signature of `file_fix`.

    A release matches if it retains at least half of the faulty spans that it had, and if that
    fraction exceeds the fraction of the corrected lines that it contains.
    """
    old_code = code_by_revision[file_fix.parent_revision]
    new_code = code_by_revision[file_fix.revision]
    spans, corrected_lines = file_fix.signature
    faulty_patterns = [old_code.find_unique_pattern(*span, new_code.checksums) for span in spans]
    new_patterns = (
        new_code.find_unique_pattern(line, line, old_code.checksums) for line in corrected_lines
    )
    corrected_patterns = [pattern for pattern in new_patterns if pattern not in old_code.checksums]
    # The context of an addition also remains in a release that has the same addition elsewhere.
    max_corrected_fraction = MAX_CORRECTED_FRACTION if file_fix.is_addition_only else 1

    present_mask = unwritten_mask = 0
    for fork_point in fork_points:
        fork_code = code_by_revision[fork_point.revision]
        fork_patterns = _find_fork_patterns(spans, fork_point.line_map, fork_code)
        for revision, release_mask in fork_point.release_masks.items():
            code = code_by_revision[revision].checksums
            retained_count, removed_count = _count_faulty_spans(
                code, faulty_patterns, fork_patterns
            )
            corrected_count = sum(map(code.__contains__, corrected_patterns))
            corrected_fraction = corrected_count / (len(corrected_patterns) or 1)
            if (
                retained_count >= max(removed_count, 1)
                and retained_count / (retained_count + removed_count) > corrected_fraction
                and corrected_fraction <= max_corrected_fraction
            ):
                present_mask |= release_mask
            elif not (retained_count or removed_count or corrected_count):
                unwritten_mask |= release_mask
    return FaultyCodePresence(present_mask, unwritten_mask)


def _find_fork_patterns(
    spans: Iterable[LineSpan], line_map: Mapping[int, int], fork_code: PackedCode
) -> list[bytes]:
    """Return the pattern of each of `spans` at a fork point, or b"" if it did not exist there."""
    patterns = []
    for span in spans:
        lines = [line_map[line] for line in span if line in line_map]
        patterns.append(fork_code.find_unique_pattern(lines[0], lines[-1]) if lines else b"")
    return patterns


def _count_faulty_spans(
    code: bytes, faulty_patterns: Sequence[bytes], fork_patterns: Sequence[bytes]
) -> tuple[int, int]:
    """Return how many faulty spans a release's `code` retains, and how many it had but removed."""
    retained_count = removed_count = 0
    for faulty_pattern, fork_pattern in zip(faulty_patterns, fork_patterns, strict=True):
        if (faulty_pattern and faulty_pattern in code) or (fork_pattern and fork_pattern in code):
            retained_count += 1
        elif fork_pattern:
            removed_count += 1
    # Code that did not exist at the fork point was ported later, so the release had all of it.
    if retained_count and not any(fork_patterns):
        removed_count = len(faulty_patterns) - retained_count
    return retained_count, removed_count
