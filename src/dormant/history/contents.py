"""Read file contents in batches of bounded size, and classify files by their content."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from dormant.common.memoize import memoize
from dormant.common.parallel.batches import Job, split_into_batches
from dormant.git.objects import ObjectStore
from dormant.history.cache import compute_digest
from dormant.history.history import History
from dormant.history.path_changes import MAX_FILE_BYTES
from dormant.history.revisions import AnyRevision, RevisionDraft
from dormant.languages.base import extract_file_code_lines
from dormant.languages.registry import TEXT, get_language
from dormant.languages.selection.content_rules import convert_to_utf8

if TYPE_CHECKING:
    from dormant.history.prefetch import CacheEntry

# These exclusion reasons are keys of `skipped` in the JSON output, so their text must not change.
MISSING_BLOB_REASON = "absent from this clone"
TOO_LARGE_REASON = "over 5 MB"
EXCLUSION_REASONS_BY_MODE = {"120000": "links", "160000": "submodules"}

_MAX_READ_BYTES = 30_000_000  # The total size of the blobs that one git process reads.
_MIN_PREFETCHED_FILES = 30  # Fewer files take less time than starting a worker.


class FileClassification(NamedTuple):
    """Whether a revision is analysed and, if it is, how much code it has."""

    exclusion_reason: str | None = None  # It is None for a selected file.
    code_line_count: int = 0  # Blank lines and comments are not counted.
    code_character_count: int = 0  # White space and comments are not counted.


def classify_files(
    history: History, revisions: Iterable[AnyRevision]
) -> dict[AnyRevision, FileClassification]:
    """Return the classification of each of `revisions`, by its path and then by its content."""
    classifications = _get_known_classifications(history)
    distinct_revisions = dict.fromkeys(revisions)
    cache_keys = _apply_path_exclusions(history, distinct_revisions)
    # git reads the revisions of one path faster together, as they are deltas of each other.
    sorted_revisions = sorted(cache_keys, key=lambda revision: revision.path)
    revisions_by_key = {cache_keys[revision]: revision for revision in sorted_revisions}
    history.cache.complete_prefetch(revisions_by_key)
    classifications_by_key = history.cache.get_or_compute_many(
        _get_classification_kind(history),
        FileClassification,
        revisions_by_key,
        partial(_classify_contents, history),
        "Reading files",
        list_blobs=lambda revision: [revision.blob] if revision.blob else [],
        list_missing_blobs=_list_missing_blobs,
    )
    for revision, key in cache_keys.items():
        classifications[revision] = classifications_by_key[key]
    return {revision: classifications[revision] for revision in distinct_revisions}


def list_unclassified_files(
    history: History, revisions: Iterable[AnyRevision]
) -> list[AnyRevision]:
    """Return those of `revisions` whose content `classify_files` would have to read."""
    cache_keys = _apply_path_exclusions(history, revisions)
    kind = _get_classification_kind(history)
    cached = history.cache.get_many(kind, cache_keys.values(), FileClassification)
    _get_known_classifications(history).update(
        (revision, cached[key]) for revision, key in cache_keys.items() if key in cached
    )
    return [revision for revision, key in cache_keys.items() if key not in cached]


def prefetch_files(
    history: History,
    revision_groups: Iterable[Iterable[RevisionDraft]],
    analyze_file: Callable[[RevisionDraft, bytes], Iterable["CacheEntry"]],
    min_file_count: int | None = None,
) -> None:
    """Start to classify revisions, and to call `analyze_file` with each selected file's text.

    `classify_files` completes that work for the revisions that it receives, so a group that it
    never receives costs only idle time. Nothing is started for fewer than `min_file_count` files.
    """
    classification_kind = _get_classification_kind(history)

    def compute_entries(batch: list[RevisionDraft]) -> Iterator["CacheEntry"]:
        for revision, text in _iter_readable_texts(history.objects, batch):
            classification = _classify_text(history, revision.path, text)
            yield classification_kind, get_content_key(revision.blob, revision.path), classification
            if not classification.exclusion_reason:
                yield from analyze_file(revision, text)

    job_groups = [
        {
            get_content_key(revision.blob, revision.path): revision
            for revision in revisions
            if not history.get_exclusion_reason(revision.path)
        }
        for revisions in revision_groups
    ]
    file_count = sum(map(len, job_groups))
    if file_count >= (min_file_count or _MIN_PREFETCHED_FILES) and history.cache.can_prefetch():
        history.cache.start_prefetch(job_groups, compute_entries)


def get_content_key(blob: str | None, path: str) -> str:
    """Return the cache key for a value that depends on the content and the path of a file."""
    return f"{blob}{path}"


def iter_blob_texts(objects: ObjectStore, sizes: Mapping[str, int]) -> Iterator[tuple[str, bytes]]:
    """Yield each blob id in `sizes` with its content as UTF-8, keeping one batch in memory.

    `sizes` has the size of each blob in bytes. A blob over `MAX_FILE_BYTES` is skipped.
    """
    readable_sizes = {blob: size for blob, size in sizes.items() if size <= MAX_FILE_BYTES}
    for blobs in split_into_batches(readable_sizes, _MAX_READ_BYTES):
        for blob, content in zip(blobs, objects.read_blobs(blobs), strict=True):
            yield blob, convert_to_utf8(content or b"")


def iter_jobs_with_texts(
    objects: ObjectStore,
    blobs_by_job: Mapping[Job, Sequence[str | None]],
    max_batch_bytes: int = 10_000_000,
) -> Iterator[tuple[Job, list[bytes]]]:
    """Yield each job, in order, with the content of each of its blobs as UTF-8.

    The blob None is read as empty. All others must exist, and must not exceed `MAX_FILE_BYTES`.
    """
    sizes = objects.read_sizes({blob for blobs in blobs_by_job.values() for blob in blobs if blob})
    byte_counts = {
        job: sum(sizes[blob] for blob in blobs if blob) for job, blobs in blobs_by_job.items()
    }
    for jobs in split_into_batches(byte_counts, max_batch_bytes):
        batch_sizes = {blob: sizes[blob] for job in jobs for blob in blobs_by_job[job] if blob}
        texts_by_blob = dict(iter_blob_texts(objects, batch_sizes))
        for job in jobs:
            yield job, [texts_by_blob[blob] if blob else b"" for blob in blobs_by_job[job]]


def _apply_path_exclusions(
    history: History, revisions: Iterable[AnyRevision]
) -> dict[AnyRevision, str]:
    """Classify the `revisions` with an excluded path, and return the keys of the unknown rest."""
    classifications = _get_known_classifications(history)
    cache_keys = {}
    for revision in revisions:
        if revision in classifications:
            continue
        if reason := history.get_exclusion_reason(revision.path):
            classifications[revision] = FileClassification(reason)
        else:
            cache_keys[revision] = get_content_key(revision.blob, revision.path)
    return cache_keys


@memoize
def _get_known_classifications(history: History) -> dict[RevisionDraft, FileClassification]:
    """Return the dictionary in which `classify_files` accumulates its results for `history`."""
    return {}


@memoize
def _get_classification_kind(history: History) -> str:
    return f"contents-{compute_digest(history.get_file_selection())[:8]}"


def _list_missing_blobs(revision: RevisionDraft, classification: FileClassification) -> list[str]:
    is_missing = classification.exclusion_reason == MISSING_BLOB_REASON
    return [revision.blob or ""] if is_missing else []


def _classify_contents(
    history: History, revisions: Sequence[RevisionDraft]
) -> list[FileClassification]:
    """Read and classify `revisions`, whose paths are selected."""
    classifications = {
        revision: _classify_text(history, revision.path, text)
        for revision, text in _iter_readable_texts(history.objects, revisions)
    }
    unreadable_revisions = [revision for revision in revisions if revision not in classifications]
    sizes = history.objects.read_sizes([revision.blob or "" for revision in unreadable_revisions])
    for revision in unreadable_revisions:
        reason = TOO_LARGE_REASON if revision.blob in sizes else MISSING_BLOB_REASON
        classifications[revision] = FileClassification(reason)
    return [classifications[revision] for revision in revisions]


def _iter_readable_texts(
    objects: ObjectStore, revisions: Iterable[RevisionDraft]
) -> Iterator[tuple[RevisionDraft, bytes]]:
    """Yield each of `revisions` with its text, unless its blob is missing or too large.

    Each distinct blob is read once.
    """
    revisions_by_blob: dict[str, list[RevisionDraft]] = {}
    for revision in revisions:
        revisions_by_blob.setdefault(revision.blob or "", []).append(revision)
    for blob, text in iter_blob_texts(objects, objects.read_sizes(revisions_by_blob)):
        for revision in revisions_by_blob[blob]:
            yield revision, text


def _classify_text(history: History, path: str, text: bytes) -> FileClassification:
    if reason := history.get_file_selection().get_content_exclusion(path, text):
        return FileClassification(reason)
    code_lines = extract_file_code_lines(get_language(path, text) or TEXT, text)
    return FileClassification(
        code_line_count=len(code_lines) - code_lines.count(b""),
        code_character_count=sum(map(len, code_lines)),
    )
