"""Compute the `Edit` of each revision, and cache the edits of each commit.

Revisions are diffed file by file, because the lexed text of a revision can then be derived from
that of its parent. Lines that moved between files are detected afterwards, commit by commit.
"""

from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from math import inf
from zlib import crc32

from msgspec import Struct, msgpack

from dormant.common.errors import DormantError
from dormant.common.parallel.batches import get_worker_count, parallel_map, split_into_batches
from dormant.common.progress import track_progress
from dormant.git.objects import FETCH_BLOBS_HINT, ObjectStore
from dormant.history.cache import Cache, compute_digest
from dormant.history.formatting_changes import CodeComparison, compare_code
from dormant.history.lexed_lines import LexedLines
from dormant.history.moved_lines import (
    CHECKSUM_BYTES,
    HunkChecksums,
    compute_line_checksums,
    iter_moved_lines,
)
from dormant.history.patches import (
    SAME_FILE,
    Edit,
    Hunk,
    LineMapping,
    encode_record,
    group_carried_lines,
    parse_added_lines,
    parse_hunks,
)
from dormant.history.path_changes import MAX_FILE_BYTES
from dormant.history.revisions import RevisionDraft, TrackedFile
from dormant.languages.base import Language
from dormant.languages.registry import TEXT, get_language
from dormant.languages.selection.content_rules import convert_to_utf8

MAX_BATCH_BYTES = 150_000_000  # The total size of the blobs that one git process diffs.
MAX_BATCH_REVISIONS = 2500  # The number of revisions that one worker diffs at a time.
# Up to this many missing blobs do not indicate a blobless clone, however few files there are.
_MAX_TOLERATED_MISSING_BLOBS = 20

_BlobPair = tuple[str, str]  # The old and the new blob id.


class _FileDiff(Struct, array_like=True, gc=False):
    """The diff of one revision, before the commit's other files are searched for moved lines."""

    edit: Edit | None  # It is None if the revision's content is missing or too large.
    removed_checksums: bytes  # The packed `LineChecksums` of the removed lines.
    missing_blobs: list[str]  # The blobs of the revision and its parents that the clone lacks.


def attach_edits(
    objects: ObjectStore, cache: Cache, revisions_by_commit: Sequence[Sequence[RevisionDraft]]
) -> None:
    """Set the `edit` of each revision. The commits must be ordered parents first.

    Moved lines are detected among the revisions of each commit. Raise `DormantError` if the
    repository is a blobless clone.
    """
    keys = [_compute_commit_key(revisions) for revisions in revisions_by_commit]
    edits_by_key = cache.get_many("edits", keys, list[Edit | None])
    uncached_commits = {
        key: revisions
        for key, revisions in zip(keys, revisions_by_commit, strict=True)
        if key not in edits_by_key
    }
    if uncached_commits:
        revision_count = sum(map(len, revisions_by_commit))
        edits_by_key |= _compute_and_store_edits(objects, cache, uncached_commits, revision_count)
    for key, revisions in zip(keys, revisions_by_commit, strict=True):
        for revision, edit in zip(revisions, edits_by_key[key], strict=True):
            revision.edit = edit


def _compute_commit_key(revisions: Sequence[RevisionDraft]) -> str:
    """Return a digest of the paths and blobs that determine the edits of one commit."""
    return compute_digest(
        [
            (revision.path, revision.blob, [parent.blob for parent in revision.parents])
            for revision in revisions
        ]
    )


def _compute_and_store_edits(
    objects: ObjectStore,
    cache: Cache,
    revisions_by_key: Mapping[str, Sequence[RevisionDraft]],
    total_revision_count: int,
) -> dict[str, list[Edit | None]]:
    """Return the edits of each commit. `total_revision_count` includes the cached commits."""
    diffs = _diff_in_parallel(objects, list(chain(*revisions_by_key.values())))
    missing_blobs_by_key = {
        key: [blob for revision in revisions for blob in diffs[revision].missing_blobs]
        for key, revisions in revisions_by_key.items()
    }
    missing_blobs = list(chain(*missing_blobs_by_key.values()))
    _check_clone_has_blobs(objects, len(missing_blobs), total_revision_count)
    edits_by_key = {
        key: _add_moved_lines([diffs[revision] for revision in revisions])
        for key, revisions in revisions_by_key.items()
    }
    cache.record_missing_blobs(missing_blobs)
    # A commit with a missing blob is diffed again in each run, because the blob may be fetched.
    storable_edits = {
        key: edits_by_key[key]
        for key, revisions in revisions_by_key.items()
        if not missing_blobs_by_key[key]
        and objects.uncommitted_ids.isdisjoint(revision.blob for revision in revisions)
    }
    cache.put_many("edits", storable_edits)
    return edits_by_key


def _check_clone_has_blobs(objects: ObjectStore, missing_count: int, revision_count: int) -> None:
    """Raise `DormantError` for a blobless clone. One that lacks only large blobs is accepted."""
    if not missing_count:
        return
    has_too_few_blobs = missing_count > max(_MAX_TOLERATED_MISSING_BLOBS, revision_count)
    if "blob:none" in objects.repository.read_partial_clone_filters() or has_too_few_blobs:
        raise DormantError(
            f"{objects.repository.name} is a blobless clone: it lacks the earlier revisions of its"
            f" files. {FETCH_BLOBS_HINT}",
            code="incomplete-clone",
        )


def _diff_in_parallel(
    objects: ObjectStore, revisions: list[RevisionDraft]
) -> dict[RevisionDraft, _FileDiff]:
    """Return the diff of each of `revisions`. All revisions of one file go to the same worker.

    That worker lexes each revision incrementally, and git still has the parent in its delta cache.
    """
    objects.fetch_missing_blobs(
        member.blob
        for revision in revisions
        for member in (revision, *revision.parents)
        if member.blob
    )
    revisions_by_file: dict[TrackedFile, list[RevisionDraft]] = {}
    for revision in revisions:
        revisions_by_file.setdefault(revision.file, []).append(revision)
    files = sorted(revisions_by_file, key=lambda file: file.paths[:1])
    revision_counts = {file: len(revisions_by_file[file]) for file in files}
    batches = [
        [revision for file in file_batch for revision in revisions_by_file[file]]
        for file_batch in split_into_batches(
            revision_counts, MAX_BATCH_REVISIONS, get_worker_count()
        )
    ]
    batches.sort(key=len, reverse=True)  # Starting with the largest batches balances the workers.
    # The results cross the process boundary as msgpack, which is faster than pickle.
    results = parallel_map(lambda batch: msgpack.encode(list(_iter_diffs(objects, batch))), batches)
    diffs: dict[RevisionDraft, _FileDiff] = {}
    for batch_index, encoded_diffs in track_progress(results, "Reading changes", len(batches)):
        batch_diffs = msgpack.decode(encoded_diffs, type=list[_FileDiff])
        diffs.update(zip(batches[batch_index], batch_diffs, strict=True))
    return diffs


def _iter_diffs(objects: ObjectStore, revisions: list[RevisionDraft]) -> Iterator[_FileDiff]:
    """Yield the diff of each of `revisions`, in order.

    The *base* of a revision is its first readable parent. The text of a base stays in memory until
    its last child in `revisions` has been derived from it.
    """
    blobs_by_revision = {
        revision: [member.blob for member in (revision, *revision.parents) if member.blob]
        for revision in revisions
    }
    sizes = objects.read_sizes(set(chain(*blobs_by_revision.values())))
    readable_blobs = {blob for blob, size in sizes.items() if size <= MAX_FILE_BYTES}
    # A revision whose own content is unreadable has no entry, and a new file has the base None.
    bases: dict[RevisionDraft, RevisionDraft | None] = {
        revision: next(
            (parent for parent in revision.parents if parent.blob in readable_blobs), None
        )
        for revision in revisions
        if not revision.blob or revision.blob in readable_blobs
    }
    positions = {revision: position for position, revision in enumerate(revisions)}
    remaining_child_counts = Counter(bases.values())
    base_texts: dict[RevisionDraft, LexedLines] = {}
    byte_counts = {
        revision: sum(sizes[blob] for blob in blobs if blob in readable_blobs)
        for revision, blobs in blobs_by_revision.items()
    }
    for batch in split_into_batches(byte_counts, MAX_BATCH_BYTES):
        batch_bases = {revision: bases[revision] for revision in batch if revision in bases}
        contents = _read_initial_contents(objects, batch_bases, positions)
        patches = _read_patches(objects, _list_blob_pairs(batch_bases, readable_blobs))
        for revision in batch:
            missing_blobs = [blob for blob in blobs_by_revision[revision] if blob not in sizes]
            if revision not in batch_bases:
                yield _FileDiff(None, b"", missing_blobs)
                continue
            if base := batch_bases[revision]:
                old_text = base_texts.pop(base, None) or _lex_file(base, contents[base.blob or ""])
                remaining_child_counts[base] -= 1
                if remaining_child_counts[base]:
                    base_texts[base] = old_text
                new_text, edit, removed_checksums = _diff_changed_file(revision, old_text, patches)
            else:
                new_text = _lex_file(revision, contents.get(revision.blob or ""))
                edit, removed_checksums = _build_creation_edit(revision, new_text), b""
            if remaining_child_counts[revision]:
                base_texts[revision] = new_text
            yield _FileDiff(edit, removed_checksums, missing_blobs)


def _read_initial_contents(
    objects: ObjectStore,
    bases: Mapping[RevisionDraft, RevisionDraft | None],
    positions: Mapping[RevisionDraft, int],
) -> dict[str, bytes | None]:
    """Return, by blob id, the contents that cannot be derived from an earlier revision and a patch.

    These are the new files, and the bases that do not precede their child in `positions`, for
    example because an earlier run has diffed them.
    """
    initial_revisions = (
        base or revision
        for revision, base in bases.items()
        if not base or positions.get(base, inf) > positions[revision]
    )
    blobs = list(dict.fromkeys(revision.blob for revision in initial_revisions if revision.blob))
    return dict(zip(blobs, objects.read_blobs(blobs), strict=True))


def _list_blob_pairs(
    revisions: Collection[RevisionDraft], readable_blobs: Collection[str]
) -> list[_BlobPair]:
    """Return the distinct pairs of a readable parent's blob and a revision's blob."""
    pairs = (
        (parent.blob, revision.blob)
        for revision in revisions
        for parent in revision.parents
        if revision.blob and parent.blob and parent.blob in readable_blobs
    )
    return list(dict.fromkeys(pairs))


def _read_patches(objects: ObjectStore, pairs: list[_BlobPair]) -> dict[_BlobPair, bytes]:
    """Return the patch between each pair of blobs.

    git cannot split UTF-16 into lines. A patch with NUL bytes is therefore computed again, from
    copies of the blobs that are converted to UTF-8.
    """
    patches = dict(zip(pairs, objects.diff_blobs(pairs), strict=True))
    if utf16_pairs := [pair for pair, patch in patches.items() if b"\0" in patch]:
        blobs = list(set(chain(*utf16_pairs)))
        utf8_blobs = {
            blob: objects.write_object("blob", convert_to_utf8(content or b""))
            for blob, content in zip(blobs, objects.read_blobs(blobs), strict=True)
        }
        utf8_pairs = [
            (utf8_blobs[old_blob], utf8_blobs[new_blob]) for old_blob, new_blob in utf16_pairs
        ]
        patches |= zip(utf16_pairs, objects.diff_blobs(utf8_pairs), strict=True)
    return patches


def _lex_file(revision: RevisionDraft, content: bytes | None) -> LexedLines:
    content = convert_to_utf8(content or b"")
    lines = content.removesuffix(b"\n").split(b"\n") if content else []
    return LexedLines.from_lines(_get_lexing_language(revision, lines), lines)


def _get_lexing_language(revision: RevisionDraft, leading_lines: list[bytes]) -> Language:
    """Return the language that the path or, failing that, a shebang in the first line indicates."""
    return get_language(revision.path, leading_lines[0] if leading_lines else b"") or TEXT


def _build_creation_edit(revision: RevisionDraft, text: LexedLines) -> Edit:
    """Return the edit of a revision without a readable parent, in which all lines are added."""
    checksums = compute_line_checksums(text.code).tobytes()
    line_mapping = LineMapping((None,) * len(revision.parents), [], {}, [])
    return Edit(
        added_count=len(text.lines),
        deleted_count=0,
        fingerprint=_hash_checksums(checksums),
        added_checksums=checksums,
        packed_line_mapping=encode_record(line_mapping),
        packed_rewrites=encode_record([]),
    )


def _diff_changed_file(
    revision: RevisionDraft, old_text: LexedLines, patches: Mapping[_BlobPair, bytes]
) -> tuple[LexedLines, Edit, bytes]:
    """Return the text of `revision`, its edit, and the packed checksums of the removed lines.

    `old_text` is that of the first readable parent.
    """
    parent_patches = [
        patches.get((parent.blob or "", revision.blob or "")) for parent in revision.parents
    ]
    hunks_by_parent: list[list[Hunk] | None]
    if revision.blob:
        hunks_by_parent = [
            None if patch is None else parse_hunks(patch) for patch in parent_patches
        ]
    else:
        hunks_by_parent = [[Hunk(0, len(old_text.lines), 0, 0)] if old_text.lines else []]
    base_index = next(index for index, hunks in enumerate(hunks_by_parent) if hunks is not None)
    hunks = hunks_by_parent[base_index] or []
    added_lines = parse_added_lines(parent_patches[base_index] or b"")

    # A rename or a new shebang can change the language. Both texts must be lexed in the new one.
    has_new_first_line = hunks and hunks[0].new_start == 0 and hunks[0].added_count
    language = _get_lexing_language(revision, added_lines if has_new_first_line else old_text.lines)
    if language is not old_text.language:
        old_text = LexedLines.from_lines(language, old_text.lines)
    new_text, toggled_hunks = old_text.apply_hunks(hunks, added_lines)
    if revision.blob and base_index == 0:
        changed_hunks = sorted(hunks + toggled_hunks) if toggled_hunks else hunks
        comparison = compare_code(old_text, new_text, changed_hunks)
    else:
        comparison = CodeComparison()

    removed_code = chain(*(old_text.code[start : start + count] for start, count, _, _ in hunks))
    added_code = chain(*(new_text.code[start : start + count] for _, _, start, count in hunks))
    removed_checksums = compute_line_checksums(removed_code).tobytes()
    added_checksums = compute_line_checksums(added_code).tobytes()
    # Checksums ignore indentation, so indenting a line and undoing that would otherwise have the
    # same fingerprint.
    renested_text = b"".join(
        new_text.lines[line]
        for rewrite in comparison.rewrites
        if rewrite.renested_lines
        for line in rewrite.added_lines
    )
    removed_hash = _hash_checksums(removed_checksums)
    added_hash = _hash_checksums(added_checksums + renested_text)
    line_mapping = _build_line_mapping(hunks_by_parent, comparison, toggled_hunks, new_text)
    edit = Edit(
        added_count=len(added_lines),
        deleted_count=len(removed_checksums) // CHECKSUM_BYTES,
        fingerprint=removed_hash << 32 | added_hash,
        added_checksums=added_checksums,
        packed_line_mapping=encode_record(line_mapping),
        packed_rewrites=encode_record(comparison.rewrites),
    )
    return new_text, edit, removed_checksums


def _build_line_mapping(
    hunks_by_parent: Sequence[list[Hunk] | None],
    comparison: CodeComparison,
    toggled_hunks: Sequence[Hunk],
    new_text: LexedLines,
) -> LineMapping:
    sources_by_new_line = {
        new_line: (SAME_FILE, old_line)
        for new_line, old_line in comparison.old_lines_by_new_line.items()
    }
    toggled_checksums = {
        hunk.new_start: compute_line_checksums([new_text.code[hunk.new_start]])[0]
        for hunk in toggled_hunks
    }
    return LineMapping(
        tuple(hunks_by_parent),
        group_carried_lines(sources_by_new_line),
        toggled_checksums,
        comparison.wrapped_lines,
    )


def _hash_checksums(packed_checksums: bytes) -> int:
    """Return a 32-bit hash that ignores blank lines and comments, whose checksum is 0."""
    return crc32(packed_checksums.replace(b"\0", b""))


def _add_moved_lines(diffs: Sequence[_FileDiff]) -> list[Edit | None]:
    """Return the edits of one commit, with the lines that moved between its files as carried."""
    edits = [diff.edit for diff in diffs]
    if len(diffs) < 2:
        return edits
    sources_by_target: dict[int, dict[int, tuple[int, int]]] = {}
    moved_lines = iter_moved_lines([_get_hunk_checksums(diff) for diff in diffs])
    for target_index, new_line, source_index, old_line in moved_lines:
        sources_by_target.setdefault(target_index, {})[new_line] = source_index, old_line
    for target_index, sources_by_new_line in sources_by_target.items():
        if edit := edits[target_index]:
            line_mapping = edit.line_mapping
            # A source in the same file takes precedence over a source in another file.
            for new_start, source_index, old_start, line_count in line_mapping.carried_lines:
                for offset in range(line_count):
                    sources_by_new_line[new_start + offset] = source_index, old_start + offset
            line_mapping.carried_lines = group_carried_lines(sources_by_new_line)
            edit.packed_line_mapping = encode_record(line_mapping)
    return edits


def _get_hunk_checksums(diff: _FileDiff) -> HunkChecksums | None:
    """Return the change against the first parent, or None if either revision is unreadable."""
    if not (edit := diff.edit):
        return None
    hunks_by_parent = edit.line_mapping.hunks_by_parent
    hunks = hunks_by_parent[0] if hunks_by_parent else [Hunk(0, 0, 0, edit.added_count)]
    if hunks is None:
        return None
    return HunkChecksums(
        hunks, array("I", diff.removed_checksums), array("I", edit.added_checksums)
    )
