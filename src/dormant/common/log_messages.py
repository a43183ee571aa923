"""Recording the warnings and notes that a computation logs, so that its cached result has them."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

package_logger = logging.getLogger("dormant")
# The `extra=` of a message about the current run, such as a disk failure, and not about a result.
TRANSIENT = {"is_transient": True}


class LogMessage(NamedTuple):
    """A formatted message with its `logging` level, in a form that can be cached or pickled."""

    level: int
    text: str


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.recordings: list[list[LogMessage]] = []  # outermost first


class _RecordingHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not getattr(record, "is_transient", False):
            _append_to_recordings(LogMessage(record.levelno, record.getMessage()))
        # logging uses `lastResort` only if it finds no handler, and this one must not count.
        has_other_handlers = package_logger.handlers != [self] or (
            package_logger.propagate and logging.root.handlers
        )
        fallback = logging.lastResort
        if not has_other_handlers and fallback and record.levelno >= fallback.level:
            fallback.handle(record)


_state = _ThreadState()
_handler = _RecordingHandler()


@contextmanager
def record_messages() -> Iterator[list[LogMessage]]:
    """Yield a list that receives each distinct message that this thread logs or replays."""
    package_logger.addHandler(_handler)
    recordings, messages = _state.recordings, list[LogMessage]()
    recordings.append(messages)
    try:
        yield messages
    finally:
        recordings[:] = (recording for recording in recordings if recording is not messages)


def replay_messages(messages: Iterable[LogMessage]) -> None:
    """Log each of `messages` again, unless an active recording shows that it has been logged."""
    for message in messages:
        if any(message in recording for recording in _state.recordings):
            _append_to_recordings(message)
        else:
            package_logger.log(message.level, "%s", message.text)


def _append_to_recordings(message: LogMessage) -> None:
    for recording in _state.recordings:
        if message not in recording:
            recording.append(message)
