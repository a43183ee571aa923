"""Fill the cache with what a command will need from the contents of files that are new to it.

Without a prefetch, each stage reads and lexes the same blobs again, and none starts before the
history has been diffed. A prefetch computes the entries of all those stages in one pass, which
begins on the CPUs that diffing and labelling leave idle. The stages then find their entries in the
cache, and still compute any that are missing, so a prefetch cannot change a result.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from msgspec import Raw, msgpack

from dormant.common.parallel.background import JobQueue, run_in_background
from dormant.common.parallel.batches import Job, get_worker_count, split_into_batches
from dormant.common.progress import track_progress

_MAX_BATCH_JOBS = 300

CacheEntry = tuple[str, str, object]  # The kind and the key that a stage looks up, and the value.
EncodedEntries = dict[str, dict[str, Raw]]  # The msgpack of each value, by kind and then by key.


class Prefetch:
    """The batches of jobs whose entries have not been requested yet."""

    def __init__(
        self, key_batches: list[list[str]], queue: JobQueue[list[str], EncodedEntries]
    ) -> None:
        self._pending_batches = dict(enumerate(key_batches))
        self._queue = queue

    def iter_entries(self, keys: Iterable[str]) -> Iterator[EncodedEntries]:
        """Yield the entries of each pending batch that has a job with one of `keys`."""
        key_set = set(keys)
        batch_indexes = [
            index for index, batch in self._pending_batches.items() if not key_set.isdisjoint(batch)
        ]
        for index in batch_indexes:
            del self._pending_batches[index]
        if batch_indexes:
            results = self._queue.iter_results(batch_indexes)
            yield from track_progress(results, "Analysing files", len(batch_indexes))


@contextmanager
def run_prefetch(
    job_groups: Iterable[Mapping[str, Job]],
    compute_entries: Callable[[list[Job]], Iterable[CacheEntry]],
) -> Iterator[Prefetch]:
    """Apply `compute_entries` to batches of jobs in the background, until the context exits.

    Each of `job_groups` has, by key, jobs that are requested together. No batch spans two groups,
    and a key that an earlier group has is skipped.
    """
    jobs: dict[str, Job] = {}
    key_batches: list[list[str]] = []
    for group in job_groups:
        weights = {key: 1 for key in group if key not in jobs}
        key_batches += split_into_batches(weights, _MAX_BATCH_JOBS, get_worker_count())
        jobs |= group

    def compute_batch(keys: list[str]) -> EncodedEntries:
        entries: EncodedEntries = defaultdict(dict)
        for kind, key, value in compute_entries([jobs[key] for key in keys]):
            entries[kind][key] = Raw(msgpack.encode(value))
        return entries

    with run_in_background(compute_batch, key_batches) as queue:
        yield Prefetch(key_batches, queue)
