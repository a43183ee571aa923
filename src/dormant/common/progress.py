"""Report the progress of long steps. Nothing is shown unless the caller installs a display."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
# Receives the description of the step, the count of completed items, and the total if known.
ProgressDisplay = Callable[[str, int, int | None], None]

current_display: ContextVar[ProgressDisplay | None] = ContextVar("current_display", default=None)


def track_progress(items: Iterable[T], step: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, and report to the current display how many of `total` are completed."""
    update_display = current_display.get()
    if update_display is None:
        yield from items
        return
    update_display(step, 0, total)
    for completed_count, item in enumerate(items, 1):
        yield item
        update_display(step, completed_count, total)
