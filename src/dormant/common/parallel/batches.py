"""Split one computation into batches, and process them on several CPUs."""

import os
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from dormant.common.errors import DormantError
from dormant.common.parallel.cpu_count import count_available_cpus
from dormant.common.parallel.isolation import can_fork, stop_idle_children

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_WORKERS = 8
MIN_JOBS_TO_SPAWN = 8  # Fewer jobs finish in less time than new interpreters need to start.
_BATCHES_PER_WORKER = 4  # Several batches for each worker balance the load.
_MAX_BATCH_SHRINK_FACTOR = 10  # Each batch has a fixed cost, such as starting git.


def get_worker_count() -> int:
    """Return `DORMANT_CORES` if it is set, and else the available CPUs up to `MAX_WORKERS`.

    In the processes of a `WorkerPool`, the variable defaults to 1, so that pools do not nest.
    """
    configured_count = os.environ.get("DORMANT_CORES", "")
    if configured_count.isdigit():
        return max(int(configured_count), 1)
    return min(count_available_cpus(), MAX_WORKERS)


def can_fork_workers() -> bool:
    """Return whether forking is safe, and multiprocessing allows this process to have children."""
    import multiprocessing

    return can_fork() and not multiprocessing.current_process().daemon


def split_into_batches(
    weights: Mapping[Job, int], max_weight: int, worker_count: int = 1
) -> Iterator[list[Job]]:
    """Yield the keys of `weights` in order, ending a batch when its weight reaches `max_weight`.

    With a `worker_count` above 1, the batches are made smaller if that is needed to give each
    worker several.
    """
    if worker_count > 1:
        balanced_weight = sum(weights.values()) // (_BATCHES_PER_WORKER * worker_count) + 1
        max_weight = min(max_weight, max(balanced_weight, max_weight // _MAX_BATCH_SHRINK_FACTOR))
    batch, batch_weight = [], 0
    for job, weight in weights.items():
        batch.append(job)
        batch_weight += weight
        if batch_weight >= max_weight:
            yield batch
            batch, batch_weight = [], 0
    if batch:
        yield batch


def parallel_map(
    function: Callable[[Job], Result], jobs: Sequence[Job], is_picklable: bool = False
) -> Iterator[tuple[int, Result]]:
    """Yield the index of each of `jobs` with `function(job)`, in no fixed order.

    Forked processes are preferred, because they can read the whole history without copying it.
    Forking is safe only on Linux and with one thread. Otherwise, new interpreters are used if
    `is_picklable` says that `function` and `jobs` are cheap to pickle, and threads if not.
    """
    worker_count = min(get_worker_count(), len(jobs))
    if worker_count < 2:
        return enumerate(map(function, jobs))
    if can_fork_workers():
        return _map_in_forks(function, jobs, worker_count)
    if is_picklable and len(jobs) >= MIN_JOBS_TO_SPAWN:
        from dormant.common.parallel.tasks import run_tasks

        return run_tasks(function, jobs, jobs=worker_count)
    return _map_in_threads(function, jobs, worker_count)


def _map_in_threads(
    function: Callable[[Job], Result], jobs: Sequence[Job], worker_count: int
) -> Iterator[tuple[int, Result]]:
    from concurrent.futures import ThreadPoolExecutor

    # The extra thread keeps a git process running on each CPU while another thread parses output.
    executor = ThreadPoolExecutor(worker_count + 1)
    try:
        yield from enumerate(executor.map(function, jobs))
    finally:
        executor.shutdown(cancel_futures=True)


def _map_in_forks(
    function: Callable[[Job], Result], jobs: Sequence[Job], worker_count: int
) -> Iterator[tuple[int, Result]]:
    """Send job indexes to forked workers over pipes, and yield the results as they arrive.

    A standard process pool is not used, because its workers block forever if the parent is killed.
    """
    from multiprocessing import get_context
    from multiprocessing.connection import wait

    def serve_jobs(connection: "Connection") -> None:
        """Reply to each job index with (index, result, exception), until None is received."""
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        # The inherited copies of the parent's ends would keep the pipes open after it has died.
        for inherited_end in parent_ends:
            inherited_end.close()
        try:
            while (job_index := connection.recv()) is not None:
                try:
                    connection.send((job_index, function(jobs[job_index]), None))
                except Exception as error:
                    connection.send((job_index, None, error))
        except (EOFError, ConnectionError):
            return
        finally:
            stop_idle_children()

    fork_context = get_context("fork")
    pending_indexes = iter(range(len(jobs)))
    parent_ends: list[Connection] = []
    processes = []
    try:
        for _ in range(worker_count):
            parent_end, child_end = fork_context.Pipe()
            parent_ends.append(parent_end)
            processes.append(fork_context.Process(target=serve_jobs, args=(child_end,)))
            processes[-1].start()
            child_end.close()
            parent_end.send(next(pending_indexes))
        busy_ends = parent_ends.copy()
        while busy_ends:
            ready_ends = wait(busy_ends)
            for parent_end in [end for end in busy_ends if end in ready_ends]:
                job_index, result, error = parent_end.recv()
                if error:
                    raise error
                next_index = next(pending_indexes, None)
                parent_end.send(next_index)
                if next_index is None:
                    busy_ends.remove(parent_end)
                yield job_index, result
        for process in processes:
            process.join()  # Each worker reaps its own children before it exits.
    except (EOFError, ConnectionError):
        raise DormantError(
            "A worker process was killed, probably because the system ran out of memory."
            " Set DORMANT_CORES=1, or select fewer files with `include=`.",
            code="worker-failed",
        ) from None
    finally:
        for process in processes:
            process.kill()
            process.join()
