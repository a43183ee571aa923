"""The product metrics of many file revisions, computed once for each distinct blob and cached.

This is separate from `product` so that measuring files on disk does not import the history.
"""

from collections.abc import Collection, Iterable
from functools import partial
from operator import attrgetter

from dormant.git.objects import ObjectStore
from dormant.history.cache import compute_digest
from dormant.history.contents import iter_jobs_with_texts, prefetch_files
from dormant.history.history import History
from dormant.history.prefetch import CacheEntry
from dormant.history.releases import Release, create_release_mask
from dormant.history.revisions import FileRevision, RevisionDraft
from dormant.metrics.base import MetricValues
from dormant.metrics.product import PRODUCT_FAMILIES, get_path_cache_key, measure_file

_MAX_FILES_PER_BATCH = 500
_MAX_BATCH_BYTES = 10_000_000


def measure_revisions(
    history: History, revisions: Iterable[FileRevision], metric_ids: Collection[str]
) -> dict[FileRevision, MetricValues]:
    """Return for each revision at least those of `metric_ids` that apply to its language.

    The blobs of all `revisions` must be present in the repository.
    """
    set_names = _list_set_names(metric_ids)
    # In path order, the delta base of each blob is usually still in git's cache.
    keys_by_revision = {
        revision: _get_cache_key(revision) for revision in sorted(revisions, key=attrgetter("path"))
    }
    values_by_key = history.cache.get_or_compute_many(
        _get_cache_kind(set_names),
        MetricValues,
        {key: (revision.path, revision.blob) for revision, key in keys_by_revision.items()},
        partial(_measure_batch, history.objects, set_names),
        "Measuring files",
        max_batch_weight=_MAX_FILES_PER_BATCH,
        is_picklable=True,
    )
    return {revision: values_by_key[key] for revision, key in keys_by_revision.items()}


def prefetch_product_metrics(
    history: History, releases: Iterable[Release], metric_ids: Collection[str]
) -> None:
    """Start to measure the files of `releases` in the background, if none is cached yet."""
    set_names = _list_set_names(metric_ids)
    kind = _get_cache_kind(set_names)
    if history.cache.has_entries(kind):
        return
    release_mask = create_release_mask(releases)
    revisions_by_key = {
        _get_cache_key(revision): revision
        for revision, mask in history.load_release_masks_by_revision().items()
        if mask & release_mask and not history.get_exclusion_reason(revision.path)
    }

    def measure_revision(revision: RevisionDraft, text: bytes) -> list[CacheEntry]:
        return [(kind, _get_cache_key(revision), measure_file(revision.path, text, set_names))]

    prefetch_files(history, [revisions_by_key.values()], measure_revision)


def _list_set_names(metric_ids: Collection[str]) -> list[str]:
    """Return the own set of each product family that has one of `metric_ids`, sorted."""
    return sorted(
        {
            family.sets[0]
            for family in PRODUCT_FAMILIES
            if any(metric.id in metric_ids for metric in family.metrics)
        }
    )


def _get_cache_kind(set_names: list[str]) -> str:
    return f"product-{compute_digest(set_names)[:8]}"


def _get_cache_key(revision: RevisionDraft) -> str:
    return f"{revision.blob}{get_path_cache_key(revision.path)}"


def _measure_batch(
    objects: ObjectStore, set_names: Collection[str], files: list[tuple[str, str | None]]
) -> list[MetricValues]:
    """Measure `files`, each of which is a path and a blob id."""
    blobs_by_file = {(path, blob): [blob] for path, blob in files}
    file_texts = iter_jobs_with_texts(objects, blobs_by_file, _MAX_BATCH_BYTES)
    return [measure_file(path, text, set_names) for (path, _), [text] in file_texts]
