"""Write to standard error: notes, warnings and the progress bar."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from dormant.cli.flags import convert_options_to_flags
from dormant.common.escaping import escape_for_terminal
from dormant.common.progress import current_display

if TYPE_CHECKING:
    from rich.progress import Progress

INITIAL_DELAY_SECONDS = 0.4  # A shorter run shows no bar, and so does not import rich.
REFRESH_INTERVAL_SECONDS = 0.1


class _ProgressBar:
    """A `ProgressDisplay` that draws on standard error."""

    def __init__(self) -> None:
        self._next_refresh_time = time.monotonic() + INITIAL_DELAY_SECONDS
        self._progress: Progress | None = None

    def __call__(self, step: str, completed_count: int, total: int | None) -> None:
        is_new_visible_step = completed_count == 0 and self._progress is not None
        if time.monotonic() < self._next_refresh_time and not is_new_visible_step:
            return
        self._next_refresh_time = time.monotonic() + REFRESH_INTERVAL_SECONDS
        if self._progress is None:
            self._progress = _start_progress(step)
        task = self._progress.tasks[0]
        task.total = total
        self._progress.update(
            task.id, description=escape_for_terminal(step), completed=completed_count, refresh=True
        )

    def clear(self) -> None:
        """Erase the bar. The next update draws it again."""
        if self._progress is not None:
            self._progress.stop()
            self._progress = None


def _start_progress(step: str) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,  # Its thread would make it unsafe to fork workers.
        redirect_stdout=False,
    )
    progress.add_task(step)
    progress.start()
    return progress


@contextmanager
def show_progress_bar() -> Iterator[None]:
    """Display the progress of long steps within the context, if standard error is a terminal."""
    token = current_display.set(_ProgressBar() if sys.stderr.isatty() else None)
    try:
        yield
    finally:
        clear_progress_bar()
        current_display.reset(token)


def clear_progress_bar() -> None:
    """Erase the progress bar, if one is visible, so that other output can take its line."""
    if isinstance(display := current_display.get(), _ProgressBar):
        display.clear()


def print_notes(*messages: str) -> None:
    """Print each message on one line of standard error, escaped and with options as flags."""
    clear_progress_bar()
    lines = [escape_for_terminal(convert_options_to_flags(message)) for message in messages]
    try:
        print(*lines, sep="\n", file=sys.stderr, flush=True)
    except OSError:  # A broken standard error must not prevent the result from being written.
        discard_stream(sys.stderr)


def discard_stream(stream: TextIO) -> None:
    """Redirect a broken `stream` to the null device, so that the flush at exit does not fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class StandardErrorHandler(logging.Handler):
    """Prints the library's log records, with the prefix "Warning: " for warnings."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print_notes(prefix + record.getMessage())
