"""Scheduling Python's cycle collector around queries.

A history is millions of objects in reference cycles. The automatic collector would traverse them
repeatedly while they are in use, and too rarely to free them afterwards.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

HEAP_GROWTH_THRESHOLD = 1.25  # A ratio keeps the cost of collections linear in the allocations.

_baseline_block_count: int | None = None


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Collect the garbage of earlier queries, then disable the collector within the context."""
    if not gc.isenabled():
        yield
        return
    _collect_if_heap_grew()
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _collect_if_heap_grew() -> None:
    global _baseline_block_count
    if _baseline_block_count is None:
        _baseline_block_count = sys.getallocatedblocks()
    elif sys.getallocatedblocks() > HEAP_GROWTH_THRESHOLD * _baseline_block_count:
        gc.collect()
        _baseline_block_count = sys.getallocatedblocks()
