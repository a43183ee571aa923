"""Signals of a bug's origin in the text of a fix, in addition to the lines that the fix removed."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from dormant.common.dates import Timestamp
from dormant.common.patterns import compile_lazily
from dormant.history.base import BaseHistory
from dormant.history.cache import compute_digest
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.graph import Commit
from dormant.history.line_history import iter_earlier_revisions, iter_line_checksums
from dormant.history.moved_lines import LineChecksums
from dormant.history.revisions import FileRevision
from dormant.labels.file_fixes import FileFix
from dormant.languages.base import extract_file_code_lines
from dormant.languages.lexer import LINE_FEED
from dormant.languages.registry import TEXT, get_language

MAX_LINE_DISTANCE = 10  # Lines within this distance of a change count as near it.
MAX_IDENTIFIER_OCCURRENCES = 100  # An identifier that is this common in a file is ignored.
MAX_IDENTIFIERS = 200  # Each identifier costs one search of the file.
MAX_REMOVAL_SEARCH_REVISIONS = 30

_MAX_BATCH_BYTES = 20_000_000
# The words of these documents are not identifiers.
_PROSE_SUFFIXES = (".adoc", ".html", ".md", ".rst", ".txt", ".xml")
_IDENTIFIER_PATTERN = compile_lazily(rb"[A-Za-z_]\w{2,}")
# Keywords are excluded explicitly, because in a small file they are as rare as identifiers.
_KEYWORD_PATTERN = compile_lazily(
    rb"and|break|const|continue|def|else|elif|false|for|func|function|int|len|let|new|nil|none|not"
    rb"|null|raise|return|self|this|throw|true|var|void|when|while|yes",
    re.IGNORECASE,
)
_WORD_BYTES = frozenset(re.sub(rb"\W", b"", bytes(range(256))))


class SzzSignals(NamedTuple):
    """The signals of one file fix. Lines are indexes of code lines in the file before the fix."""

    distances_by_line: dict[int, int]  # The distance in lines to the nearest change.
    # The lines that use an identifier which the fix adds or removes. Rare identifiers weigh more.
    identifier_weights_by_line: dict[int, float]
    # The fraction of the added code that an earlier commit had removed from the same location.
    restored_fraction: float


class _Removal(NamedTuple):
    """An earlier change that removed code from the location at which a fix adds code."""

    revision: FileRevision
    lines: range  # The removed lines, in the parent of `revision`.


class _SignalJob(NamedTuple):
    file_fix: FileFix
    removal: _Removal | None


def load_signals(
    history: BaseHistory, file_fixes: Sequence[FileFix]
) -> dict[FileFix, tuple[SzzSignals, Commit | None]]:
    """Return the signals of each of `file_fixes`, using the persistent cache.

    The second item is the commit that removed the code that `restored_fraction` refers to, if any.
    """
    keys_by_job = {}
    for file_fix in sorted(file_fixes, key=lambda file_fix: file_fix.revision.path):
        removal = _find_earlier_removal(file_fix)
        keys_by_job[_SignalJob(file_fix, removal)] = compute_digest(
            file_fix.revision.path,
            file_fix.parent_revision.blob,
            file_fix.revision.blob,
            file_fix.removed_lines,
            removal and (removal.revision.parents[0].blob, removal.lines),
        )
    signals_by_key = history.cache.get_or_compute_many(
        "szz-signals",
        SzzSignals,
        {key: job for job, key in keys_by_job.items()},
        partial(_read_signals, history),
        "Tracing fixes",
        max_batch_weight=500,
    )
    return {
        file_fix: (signals_by_key[key], removal and removal.revision.commit)
        for (file_fix, removal), key in keys_by_job.items()
    }


def map_removed_lines_to_date(
    file_fix: FileFix, date: Timestamp
) -> tuple[FileRevision, dict[int, int]]:
    """Return the file's revision at `date`, and the index there of each line that the fix removed.

    A line that was rewritten since `date` maps to the line that it replaced. The mapping is empty
    if the file did not exist at `date`.
    """
    ancestors = iter_earlier_revisions(file_fix.parent_revision, file_fix.removed_lines)
    for revision, line_map in ancestors:
        if revision.commit.date <= date:
            return revision, line_map
    return file_fix.parent_revision, {}


def find_wrapping_commits(file_fix: FileFix) -> dict[int, Commit]:
    """Map each line that the fix only moved out of a block to the commit that added the block."""
    commits_by_line: dict[int, Commit] = {}
    lines = [line for rewrite in file_fix.rewrites for line in rewrite.renested_lines]
    for revision, line_map in iter_earlier_revisions(file_fix.parent_revision, lines):
        if line_map.keys() <= commits_by_line.keys():
            break
        wrapped_lines = set(revision.edit.line_mapping.wrapped_lines if revision.edit else ())
        for line, earlier_line in line_map.items():
            if earlier_line in wrapped_lines:
                commits_by_line.setdefault(line, revision.commit)
    return commits_by_line


def _find_earlier_removal(file_fix: FileFix) -> _Removal | None:
    """Return the last change that removed lines at a location where `file_fix` only adds code."""
    if file_fix.removed_lines:
        return None
    ancestors = iter_earlier_revisions(file_fix.parent_revision, file_fix.adjacent_lines)
    for revision, line_map in islice(ancestors, MAX_REMOVAL_SEARCH_REVISIONS):
        if not (revision.edit and revision.parents):
            continue
        hunks = revision.edit.line_mapping.hunks_by_parent[0] or ()
        for old_start, removed_count, new_start, added_count in hunks:
            # The hunk must shrink the file within two lines of one of the adjacent lines.
            if removed_count > added_count and any(
                new_start - 2 <= line <= new_start + added_count + 1 for line in line_map.values()
            ):
                return _Removal(revision, range(old_start, old_start + removed_count))
    return None


def _read_signals(history: BaseHistory, jobs: list[_SignalJob]) -> list[SzzSignals]:
    blobs_by_job = {
        job: (
            job.file_fix.parent_revision.blob,
            job.file_fix.revision.blob,
            job.removal and job.removal.revision.parents[0].blob,
        )
        for job in jobs
    }
    checksums = dict(iter_line_checksums({job.file_fix.parent_revision for job in jobs}))
    return [
        _compute_signals(job, checksums[job.file_fix.parent_revision], *texts)
        for job, texts in iter_jobs_with_texts(history.objects, blobs_by_job, _MAX_BATCH_BYTES)
    ]


def _compute_signals(
    job: _SignalJob,
    old_checksums: LineChecksums,
    old_text: bytes,
    new_text: bytes,
    text_before_removal: bytes,
) -> SzzSignals:
    file_fix, removal = job
    path, added_lines = file_fix.revision.path, file_fix.added_lines
    language = get_language(path, old_text) or TEXT
    is_prose = language is TEXT and path.endswith(_PROSE_SUFFIXES)
    identifiers = [] if is_prose else _find_changed_identifiers(file_fix, old_text, new_text)

    restored_fraction = 0.0
    if removal and added_lines:
        new_code = extract_file_code_lines(language, new_text)
        earlier_code = extract_file_code_lines(language, text_before_removal)
        removed_code = set(earlier_code[removal.lines.start : removal.lines.stop])
        added_code = [new_code[line] for line in added_lines]
        restored_length = sum(len(code) for code in added_code if code in removed_code)
        restored_fraction = restored_length / sum(map(len, added_code))

    return SzzSignals(
        _compute_line_distances(file_fix, old_checksums),
        _compute_identifier_weights(identifiers, old_text, old_checksums),
        restored_fraction,
    )


def _find_changed_identifiers(file_fix: FileFix, old_text: bytes, new_text: bytes) -> list[bytes]:
    """Return the identifiers whose count differs between the removed and the added lines."""
    old_counts = _count_identifiers(old_text, file_fix.removed_lines)
    new_counts = _count_identifiers(new_text, file_fix.added_lines)
    return [
        identifier
        for identifier in old_counts | new_counts
        if old_counts[identifier] != new_counts[identifier]
        if not _KEYWORD_PATTERN.fullmatch(identifier)
    ]


def _count_identifiers(text: bytes, line_indexes: list[int]) -> Counter[bytes]:
    lines = text.split(b"\n", max(line_indexes, default=-1) + 1)
    return Counter(
        _IDENTIFIER_PATTERN.findall(b"\n".join([lines[index] for index in line_indexes]))
    )


def _compute_line_distances(file_fix: FileFix, checksums: LineChecksums) -> dict[int, int]:
    """Return the distance to the nearest change, for the code lines within `MAX_LINE_DISTANCE`."""
    changed_lines = {*file_fix.removed_lines, *file_fix.adjacent_lines}
    boundary_lines = [
        line
        for line in changed_lines
        if line - 1 not in changed_lines or line + 1 not in changed_lines
    ]
    # Distances are assigned in descending order, so that the smallest one remains.
    distances = {
        line: distance
        for distance in range(MAX_LINE_DISTANCE, 0, -1)
        for boundary_line in boundary_lines
        for line in (boundary_line - distance, boundary_line + distance)
        if 0 <= line < len(checksums) and checksums[line]
    }
    return distances | dict.fromkeys(changed_lines, 0)


def _compute_identifier_weights(
    identifiers: list[bytes], text: bytes, checksums: LineChecksums
) -> dict[int, float]:
    """Return the weight of each code line of `text` that uses one of `identifiers`.

    An identifier that is used on n lines has the weight 1/n, which is split among those lines.
    """
    text = b" %b " % text  # With padding, every occurrence has a byte on each side.
    occurrences = [
        (offset, identifier)
        for identifier in identifiers[:MAX_IDENTIFIERS]
        for offset in _find_word_offsets(identifier, text)
    ]
    lines_by_identifier = defaultdict(set)
    line = previous_offset = 0
    for offset, identifier in sorted(occurrences):
        line += text.count(LINE_FEED, previous_offset, offset)
        previous_offset = offset
        if checksums[line]:
            lines_by_identifier[identifier].add(line)
    weights: dict[int, float] = {}
    for lines in lines_by_identifier.values():
        for line in lines:
            weights[line] = weights.get(line, 0) + 1 / len(lines) ** 2
    return weights


def _find_word_offsets(word: bytes, text: bytes) -> list[int]:
    """Return the offsets of `word` as a whole word, or none if it is too common in `text`."""
    offsets = []
    offset = -1
    while (offset := text.find(word, offset + 1)) >= 0:
        offsets.append(offset)
        if len(offsets) == MAX_IDENTIFIER_OCCURRENCES:
            return []
    return [
        offset
        for offset in offsets
        if _WORD_BYTES.isdisjoint((text[offset - 1], text[offset + len(word)]))
    ]
