"""Compute results ahead of time, on the CPUs that the rest of the program leaves idle."""

import os
import pickle
import signal
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Generic

from dormant.common.parallel.batches import Job, Result, get_worker_count
from dormant.common.parallel.isolation import stop_idle_children
from dormant.common.temporary import create_temporary_directory

# With a still lower priority, a worker on a busy machine would take seconds to exit.
_NICENESS = 10


class JobQueue(Generic[Job, Result]):
    """Jobs that the caller and the background workers share through the files in `directory`.

    A process claims a job by creating a file. The caller never waits for a worker, but repeats its
    job if necessary, so a worker that is slow or has failed cannot delay or change a result.
    """

    def __init__(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], directory: Path
    ) -> None:
        self._function = function
        self._jobs = jobs
        self._directory = directory
        self._unvisited_indexes = iter(range(len(jobs)))  # Each process has its own copy.

    def iter_results(self, job_indexes: Collection[int]) -> Iterator[Result]:
        """Yield the result of each of `job_indexes`, in no fixed order."""
        claimed_indexes = []
        for index in job_indexes:
            if self._claim_job(index):
                yield self._function(self._jobs[index])
            else:
                claimed_indexes.append(index)
        if not all(self._get_result_path(index).exists() for index in claimed_indexes):
            self._serve_next_job()  # The workers will probably finish meanwhile.
        for index in claimed_indexes:
            result_path = self._get_result_path(index)
            if result_path.exists():
                yield pickle.loads(result_path.read_bytes())
            else:
                yield self._function(self._jobs[index])

    def serve_jobs(self, parent_pid: int) -> None:
        """Run in a worker: store the result of each unclaimed job, while the parent is alive."""
        while os.getppid() == parent_pid and self._serve_next_job():
            pass

    def _serve_next_job(self) -> bool:
        """Store the result of the first unclaimed job, and return whether there was one."""
        index = next(filter(self._claim_job, self._unvisited_indexes), None)
        if index is None:
            return False
        partial_path = self._directory / f"{index}.partial"
        partial_path.write_bytes(pickle.dumps(self._function(self._jobs[index])))
        partial_path.rename(self._get_result_path(index))
        return True

    def _claim_job(self, index: int) -> bool:
        """Return whether this process is the first to claim the job."""
        try:
            (self._directory / f"{index}.claim").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def _get_result_path(self, index: int) -> Path:
        return self._directory / f"{index}.result"


@contextmanager
def run_in_background(
    function: Callable[[Job], Result], jobs: Sequence[Job]
) -> Iterator[JobQueue[Job, Result]]:
    """Apply `function` to `jobs` in order, in forked workers, until the context exits.

    The workers have a low priority, and leave one CPU to the caller. `can_fork_workers` must hold.
    """
    from multiprocessing import get_context

    with create_temporary_directory() as directory, ExitStack() as stack:
        queue = JobQueue(function, jobs, directory)
        for _ in range(min(get_worker_count() - 1, len(jobs))):
            worker = get_context("fork").Process(
                target=_run_worker, args=(partial(queue.serve_jobs, os.getpid()),)
            )
            worker.start()
            stack.callback(worker.join)
            stack.callback(worker.terminate)
        yield queue


def _run_worker(serve_jobs: Callable[[], None]) -> None:
    """Call `serve_jobs`, and exit silently on any error, which the parent will meet itself."""
    with suppress(BaseException):
        # The resulting KeyboardInterrupt also terminates a git or parser process that is running.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        os.nice(_NICENESS)
        try:
            serve_jobs()
        finally:
            stop_idle_children()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
