"""The main loop of a `WorkerPool` process, which runs tasks one at a time."""

import gc
import logging
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

import cloudpickle

from dormant.common.errors import DormantError
from dormant.common.log_messages import LogMessage, package_logger

# A task allocates millions of objects, so Python's default threshold would collect too often.
_GC_ALLOCATION_THRESHOLD = 200_000


@dataclass(frozen=True)
class TaskOutcome:
    """The return value of a task or, if `error_message` is not None, the reason that it failed."""

    value: Any = None
    error_message: str | None = None
    log_messages: tuple[LogMessage, ...] = ()
    duration_seconds: float = 0.0


def describe_error(error: BaseException) -> str:
    """Return a message for the user, with the file and line if `error` is unexpected."""
    if isinstance(error, DormantError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Reduce the number of workers with `jobs=`."
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (in {Path(frame.filename).name}, line {frame.lineno})"


def serve_tasks(temporary_directory: str) -> None:
    """Read pickled calls from standard input, and write their outcomes to standard output.

    When standard input closes, the process deletes `temporary_directory` and exits.
    """
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    package_logger.setLevel(logging.INFO)
    # The pipes move to new descriptors, so that a task cannot corrupt them by reading or printing.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for standard_descriptor in 0, 1:
        os.dup2(os.open(os.devnull, os.O_RDWR), standard_descriptor)
    call_queue = SimpleQueue[bytes]()
    threading.Thread(
        target=_receive_calls, args=(requests, call_queue, temporary_directory), daemon=True
    ).start()
    with suppress(BrokenPipeError):
        while True:
            pickle.dump(_run_call(call_queue.get()), replies)
            replies.flush()


def kill_process_group(pid: int) -> None:
    """Kill the worker process `pid` and every process that it started."""
    with suppress(OSError):  # The processes may have exited already.
        if hasattr(os, "killpg"):
            os.killpg(pid, signal.SIGKILL)
        else:
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)


def _run_call(pickled_call: bytes) -> bytes:
    """Run a pickled (function, task) pair, and return the pickled `TaskOutcome`."""
    log_handler = BufferingHandler(sys.maxsize)
    package_logger.handlers = [log_handler]
    start_time = time.monotonic()

    def pickle_outcome(value: object, error_message: str | None) -> bytes:
        messages = tuple(
            LogMessage(record.levelno, record.getMessage()) for record in log_handler.buffer
        )
        outcome = TaskOutcome(value, error_message, messages, time.monotonic() - start_time)
        return bytes(cloudpickle.dumps(outcome))

    try:
        function, task = pickle.loads(pickled_call)
        return pickle_outcome(function(task), None)
    except Exception as error:
        return pickle_outcome(None, describe_error(error))


def _receive_calls(
    requests: IO[bytes], call_queue: SimpleQueue[bytes], temporary_directory: str
) -> None:
    """Queue each call from `requests`. When that pipe closes, clean up and kill this worker.

    The pipe closes whenever the parent exits, even if it is killed. Because this function runs in
    its own thread, it also ends a worker that is in the middle of a task.
    """
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            call_queue.put(pickle.load(requests))
    shutil.rmtree(temporary_directory, ignore_errors=True)
    kill_process_group(os.getpid())
    os._exit(0)
