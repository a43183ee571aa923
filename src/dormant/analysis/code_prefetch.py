"""Prefetch the encoded code and the segments that a ranking needs and the cache lacks."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import numpy as np

from dormant.analysis.plan.segments import SEGMENTS_KIND, split_into_segments
from dormant.common.memoize import memoize
from dormant.common.parallel.batches import get_worker_count, split_into_batches
from dormant.evaluation.schedule import select_test_releases
from dormant.history.contents import get_content_key, list_unclassified_files, prefetch_files
from dormant.history.history import History
from dormant.history.prefetch import CacheEntry
from dormant.history.revisions import RevisionDraft
from dormant.metrics.lines.code import ENCODED_CODE_KIND, LINE_DTYPE, encode_code

# Each scope includes the previous ones: the encoded code of the head's files, their segments, and
# both for the releases on which `plan` is backtested.
PrefetchScope = Literal["code", "segments", "backtest"]

# After new commits, this many new files are worth a worker, which then also loads the parsers.
MIN_NEW_FILES = 3
# Up to this many new files are parsed in any scope, as new code is likely to be listed.
_MAX_SPECULATIVELY_PARSED_FILES = 30
# The new files are split into about this many batches, which the caller and the workers share.
_NEW_FILE_BATCH_COUNT = 6


@memoize
def prefetch_code(history: History, scope: PrefetchScope) -> None:
    """Start to compute `scope` in the background, or only the new files if any code is cached."""
    if history.cache.has_entries(ENCODED_CODE_KIND):
        if get_worker_count() > 1:
            _prefetch_new_files(history, scope)
        return
    releases = [history.get_head_release()]
    if scope == "backtest":  # The backtest starts with the newest release, and may stop early.
        last_date = history.get_last_commit_date()
        releases += reversed(select_test_releases(history.load_sampled_releases(), last_date))
    analyze_file = partial(_analyze_file, needs_segments=scope != "code")
    prefetch_files(history, map(history.load_tree, releases), analyze_file)


def _prefetch_new_files(history: History, scope: PrefetchScope) -> None:
    revisions = list_unclassified_files(history, history.load_tree(history.get_head_release()))
    batch_size = max(len(revisions) // _NEW_FILE_BATCH_COUNT, MIN_NEW_FILES)
    batches = split_into_batches(dict.fromkeys(revisions, 1), batch_size)
    needs_segments = scope != "code" or len(revisions) <= _MAX_SPECULATIVELY_PARSED_FILES
    analyze_file = partial(_analyze_file, needs_segments=needs_segments)
    prefetch_files(history, batches, analyze_file, MIN_NEW_FILES)


def _analyze_file(
    revision: RevisionDraft, text: bytes, *, needs_segments: bool
) -> Iterator[CacheEntry]:
    key, code = get_content_key(revision.blob, revision.path), encode_code(revision.path, text)
    yield ENCODED_CODE_KIND, key, code
    if needs_segments:
        rows = np.frombuffer(code.rows, LINE_DTYPE)
        yield SEGMENTS_KIND, key, split_into_segments(revision.path, text, rows)
