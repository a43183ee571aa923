"""A pool of worker processes, each of which can be killed together with its git subprocesses.

The pools of the standard library cannot terminate a single task, and cannot be started from
inside a Dask worker. `dormant.common.parallel.worker` has the code that runs in each process.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, cast

from dormant.common.parallel.worker import TaskOutcome, kill_process_group
from dormant.common.temporary import create_temporary_directory

# A second call is queued for each worker, so that none is idle while the caller handles a result.
PENDING_CALLS_PER_WORKER = 2
_MAX_ATTEMPTS = 2
_WORKER_CODE = (
    "import sys; from dormant.common.parallel.worker import serve_tasks; serve_tasks(sys.argv[1])"
)
# The pool already uses every CPU, so each worker has one thread unless the user sets otherwise.
_THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "DORMANT_CORES",
)
# These variables make git and ssh fail where they would otherwise wait for a password.
_NON_INTERACTIVE_ENV = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}


class _Worker:
    """The parent's handle on one worker process, which has its own temporary directory."""

    def __init__(self) -> None:
        self.has_timed_out = False
        self._resources = ExitStack()
        temporary_directory = str(self._resources.enter_context(create_temporary_directory()))
        env = dict.fromkeys(_THREAD_COUNT_VARIABLES, "1") | dict(os.environ) | _NON_INTERACTIVE_ENV
        env["TMPDIR"] = temporary_directory
        env["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER_CODE, temporary_directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=env,
            start_new_session=True,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)

    def run_call(self, pickled_call: bytes, timeout_seconds: float | None) -> bytes | None:
        """Return the pickled `TaskOutcome`, or None if the process died or timed out."""
        timer = threading.Timer(timeout_seconds or 0, self._handle_timeout)
        if timeout_seconds:
            timer.start()
        try:
            pickle.dump(pickled_call, self._requests)
            self._requests.flush()
            return bytes(pickle.load(self._replies))
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            return None
        finally:
            timer.cancel()

    def terminate(self) -> None:
        """Kill the process and its subprocesses, and delete its temporary directory."""
        self._kill_processes()
        self._process.wait()
        for pipe in self._requests, self._replies:
            with suppress(OSError):
                pipe.close()
        self._resources.close()

    def _handle_timeout(self) -> None:
        self.has_timed_out = True
        self._kill_processes()

    def _kill_processes(self) -> None:
        kill_process_group(self._process.pid)
        self._process.kill()


class WorkerPool:
    """Starts workers on demand: one for each thread that is in `run_call` at the same time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle_workers: list[_Worker] = []
        self._live_workers: set[_Worker] = set()  # Both the idle and the busy ones.
        self._is_closed = False

    def run_call(self, pickled_call: bytes, timeout_seconds: float | None) -> bytes:
        """Run a pickled (function, task) pair in a worker, and return the pickled `TaskOutcome`.

        If the worker dies, the call is retried once in another. A timeout is not retried.
        """
        for _ in range(_MAX_ATTEMPTS):
            if not (worker := self._acquire_worker()):
                break
            reply = worker.run_call(pickled_call, timeout_seconds)
            if reply and not worker.has_timed_out:
                self._idle_workers.append(worker)
                return reply
            self._terminate_worker(worker)
            if worker.has_timed_out:
                message = f"Timed out after {timeout_seconds:g} s. To allow more, raise `timeout=`."
                outcome = TaskOutcome(error_message=message, duration_seconds=timeout_seconds or 0)
                return pickle.dumps(outcome)
        message = (
            "The worker process died twice. If the system is out of memory, use fewer workers."
        )
        return pickle.dumps(TaskOutcome(error_message=message))

    def close(self) -> None:
        """Terminate all workers, including the busy ones, and start no new ones."""
        with self._lock:
            self._is_closed = True
        for worker in list(self._live_workers):
            self._terminate_worker(worker)

    def _acquire_worker(self) -> _Worker | None:
        """Return an idle or a new worker, or None if the pool is closed."""
        with self._lock:
            if self._is_closed:
                return None
            worker = self._idle_workers.pop() if self._idle_workers else _Worker()
            self._live_workers.add(worker)
            return worker

    def _terminate_worker(self, worker: _Worker) -> None:
        with self._lock:
            if worker not in self._live_workers:  # Another thread has terminated it.
                return
            self._live_workers.remove(worker)
        worker.terminate()
