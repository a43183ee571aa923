"""Measure the code that a change wrote in one file. Moved and reformatted lines do not count."""

from array import array
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from zlib import crc32

from msgspec import Struct

from dormant.common.arrays import find_distinct_values
from dormant.history.cache import compute_digest
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.history import History
from dormant.history.revisions import AnyRevision, RevisionDraft
from dormant.metrics.lines.code import (
    CONDITION_LINE,
    MAX_LINE_BYTES,
    PLAIN_LINE,
    classify_lines,
    tokenize_code,
)

MAX_TOKENIZED_LINES = 200  # For each file.
_MAX_FILES_PER_BATCH = 500


class WrittenCode(Struct, array_like=True, gc=False):
    """The size and the tokens of the new code in one file revision."""

    line_count: int
    statement_count: int  # The new lines that are not imports, captions or closing brackets.
    condition_count: int
    character_count: int  # Without white space.
    removed_line_count: int  # Lines of code only.
    file_line_count: int  # All lines of the file after the change.
    token_hashes: bytes  # An array of "<u4", with the hash of each distinct token.
    is_excluded: bool  # Whether the content excludes the file, as that of a generated file does.


def list_written_lines(revision: RevisionDraft) -> list[int]:
    """Return the indexes, from 0 and in order, of the lines of code that `revision` wrote."""
    edit = revision.edit
    if not edit or not revision.blob:
        return []
    if any(revision.iter_parent_hunks()):
        added_lines = sorted(line for rewrite in edit.rewrites for line in rewrite.added_lines)
    else:  # All lines are new. A line without code has the checksum 0.
        checksums = array("I", edit.added_checksums)
        added_lines = [line for line, checksum in enumerate(checksums) if checksum]
    carried_lines = {
        line
        for block in edit.line_mapping.carried_lines
        for line in range(block.new_start, block.new_start + block.line_count)
    }
    return [line for line in added_lines if line not in carried_lines]


def load_written_code(
    history: History, revisions: Sequence[AnyRevision]
) -> dict[AnyRevision, WrittenCode]:
    """Return the code that each revision wrote. Deleted and unreadable revisions are omitted."""
    keys_by_revision = {}
    for revision in sorted(revisions, key=attrgetter("path")):
        if revision.blob and (edit := revision.edit):
            edit_checksum = crc32(edit.packed_line_mapping + edit.packed_rewrites)
            keys_by_revision[revision] = f"{revision.blob}{edit_checksum:08x}{revision.path}"
    code_by_key = history.cache.get_or_compute_many(
        f"written-{compute_digest(history.get_file_selection())[:8]}",
        WrittenCode,
        {key: revision for revision, key in keys_by_revision.items()},
        partial(_measure_batch, history),
        "Reading changes",
        max_batch_weight=_MAX_FILES_PER_BATCH,
    )
    return {revision: code_by_key[key] for revision, key in keys_by_revision.items()}


def _measure_batch(history: History, revisions: Sequence[RevisionDraft]) -> list[WrittenCode]:
    selection = history.get_file_selection()
    blobs_by_revision = {revision: [revision.blob] for revision in revisions}
    return [
        _measure_written_code(revision, text, selection.get_content_exclusion(revision.path, text))
        for revision, [text] in iter_jobs_with_texts(history.objects, blobs_by_revision)
    ]


def _measure_written_code(
    revision: RevisionDraft, text: bytes, exclusion_reason: str | None
) -> WrittenCode:
    assert revision.edit
    file_lines = text.split(b"\n")
    raw_lines = [
        line
        for line_index in list_written_lines(revision)
        if (line := file_lines[line_index][:MAX_LINE_BYTES]).strip()
    ]
    code_lines = [b"".join(line.split()) for line in raw_lines]
    kinds = list(classify_lines(code_lines, raw_lines))
    _, token_hashes = tokenize_code(b" ".join(raw_lines[:MAX_TOKENIZED_LINES]))
    return WrittenCode(
        line_count=len(raw_lines),
        statement_count=kinds.count(PLAIN_LINE) + kinds.count(CONDITION_LINE),
        condition_count=kinds.count(CONDITION_LINE),
        character_count=sum(map(len, code_lines)),
        removed_line_count=sum(len(rewrite.removed_lines) for rewrite in revision.edit.rewrites),
        file_line_count=len(file_lines),
        token_hashes=find_distinct_values(token_hashes).astype("<u4").tobytes(),
        is_excluded=bool(exclusion_reason),
    )
