"""List the first parents of a commit, asking git only for those that are not in the cache."""

from collections.abc import Iterator
from functools import partial

from dormant.git.objects import DatedCommitId, ObjectStore
from dormant.history.cache import Cache, compute_digest

COMMITS_PER_BATCH = 3000
MAX_NEW_COMMITS = 100  # A cached batch is found if it starts at most this far below the tip.
_CACHE_KIND = "first-parents"
_MAX_CACHED_BATCHES = 20


def iter_first_parents(objects: ObjectStore, cache: Cache, tip_id: str) -> Iterator[DatedCommitId]:
    """Yield `tip_id` and its first parents, newest first. They are loaded a batch at a time."""
    # The parents of a commit change only when a shallow clone is deepened.
    compute_key = partial(compute_digest, compute_digest(sorted(objects.shallow_ids)))
    if cached_keys := set(cache.list_keys(_CACHE_KIND)):
        recent_commits = objects.read_first_parents(tip_id, MAX_NEW_COMMITS + 1)
        for index, commit in enumerate(recent_commits):
            if compute_key(commit.id) in cached_keys:
                yield from recent_commits[:index]
                tip_id = commit.id
                break
    while True:
        commits = cache.get_or_compute(
            _CACHE_KIND,
            compute_key(tip_id),
            list[DatedCommitId],
            partial(objects.read_first_parents, tip_id, COMMITS_PER_BATCH + 1),
            max_digests=_MAX_CACHED_BATCHES,
        )
        yield from commits[:COMMITS_PER_BATCH]
        if len(commits) <= COMMITS_PER_BATCH:
            return
        tip_id = commits[-1].id
