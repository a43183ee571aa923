"""The blame of a file, reduced to what the features need: which commits wrote which lines.

A summary is far smaller than the blame, so a run after new commits loads the blame of only the
files that changed.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise

import numpy as np
from msgspec import Struct

from dormant.common.arrays import FloatArray, IntArray
from dormant.common.memoize import memoize
from dormant.history.blame import ORIGIN_INDEX_MASK, BlameArray
from dormant.history.commit_store import MAX_CACHED_SETTINGS
from dormant.history.history import History
from dormant.history.revisions import AnyRevision, FileRevision

_CACHE_KIND = "blame-summaries"
_MAX_REVISIONS_PER_BATCH = 200
_PAIR_BYTES = 8


class BlameSummary(Struct, array_like=True, gc=False):
    """Both fields are packed pairs of 32-bit integers: a commit index and a number of lines."""

    runs: bytes  # One pair for each run of consecutive lines that one commit wrote.
    totals: bytes  # One pair for each commit that wrote a line.


def load_blame_summaries(
    history: History, revisions: Sequence[FileRevision]
) -> dict[FileRevision, BlameSummary]:
    """Return the summary of each of `revisions` that has a blame. The head's are cached on disk."""
    summaries = _get_known_summaries(history)
    cache_key, prefix_hashes = history.get_blame_cache_key(), history.get_prefix_hashes()
    head_tree = set(history.load_tree(history.get_head_release()))
    head_revisions = {
        f"{cache_key}{prefix_hashes[revision.commit.index].hex()}{revision.index}": revision
        for revision in revisions
        if revision in head_tree and revision not in summaries
    }
    stored_summaries = history.cache.get_many(_CACHE_KIND, head_revisions, BlameSummary)
    summaries |= {head_revisions[key]: summary for key, summary in stored_summaries.items()}
    if new_revisions := [revision for revision in revisions if revision not in summaries]:
        new_summaries = dict(
            summarize_blames(history.load_blame_tracker().iter_blame(new_revisions))
        )
        summaries |= new_summaries
        new_entries = {
            key: new_summaries[revision]
            for key, revision in head_revisions.items()
            if revision in new_summaries
        }
        history.cache.put_many(_CACHE_KIND, new_entries, max_digests=MAX_CACHED_SETTINGS)
    return {revision: summaries[revision] for revision in revisions if revision in summaries}


def summarize_blames(
    blames: Iterable[tuple[AnyRevision, BlameArray]],
) -> Iterator[tuple[AnyRevision, BlameSummary]]:
    """Yield each revision of `blames` with its summary, processing many revisions at a time."""
    remaining_blames = iter(blames)
    while batch := dict(islice(remaining_blames, _MAX_REVISIONS_PER_BATCH)):
        # A line's key has the revision's position in the batch above bit 32, and the commit below.
        line_keys = np.frombuffer(b"".join(batch.values()), np.int64) & ORIGIN_INDEX_MASK
        line_keys |= np.repeat(np.arange(len(batch)) << 32, list(map(len, batch.values())))
        # Runs of equal keys are far fewer than lines, so only the runs are sorted.
        run_starts = np.flatnonzero(np.diff(line_keys, prepend=-1))
        run_keys, run_lengths = line_keys[run_starts], np.diff(run_starts, append=len(line_keys))
        distinct_keys, key_indexes = np.unique(run_keys, return_inverse=True)
        summaries = map(
            BlameSummary,
            _pack_pairs(run_keys, run_lengths, len(batch)),
            _pack_pairs(distinct_keys, np.bincount(key_indexes, run_lengths), len(batch)),
        )
        yield from zip(batch, summaries, strict=True)


def unpack_pairs(packed_pairs: Sequence[bytes]) -> tuple[IntArray, IntArray, IntArray]:
    """Return three values for each pair: its index in `packed_pairs`, its commit and its lines."""
    pairs = np.frombuffer(b"".join(packed_pairs), np.int32).reshape(-1, 2)
    pair_counts = np.fromiter(map(len, packed_pairs), np.int64) // _PAIR_BYTES
    file_indexes = np.arange(len(packed_pairs)).repeat(pair_counts)
    return file_indexes, pairs[:, 0].astype(np.int64), pairs[:, 1].astype(np.int64)


def _pack_pairs(
    keys: IntArray, line_counts: IntArray | FloatArray, revision_count: int
) -> list[bytes]:
    """Return the packed pairs of each revision in a batch. `keys` are ordered by revision."""
    pairs = np.column_stack([keys & ORIGIN_INDEX_MASK, line_counts]).astype(np.int32).tobytes()
    byte_offsets = _PAIR_BYTES * np.searchsorted(keys >> 32, range(revision_count + 1))
    return [pairs[start:stop] for start, stop in pairwise(byte_offsets.tolist())]


@memoize
def _get_known_summaries(history: History) -> dict[FileRevision, BlameSummary]:
    """Return the dictionary in which `load_blame_summaries` accumulates its results."""
    return {}
