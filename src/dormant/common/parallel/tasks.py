"""Run independent tasks in worker processes, on the local machine or on a Dask cluster.

Functions, tasks and results are pickled. The workers need not share a file system with the caller.
"""

import logging
import pickle
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import islice
from typing import TypeVar

import cloudpickle

from dormant.common.errors import DormantError, require_extra
from dormant.common.parallel.cpu_count import count_available_cpus
from dormant.common.parallel.pool import PENDING_CALLS_PER_WORKER, WorkerPool
from dormant.common.parallel.worker import TaskOutcome

log = logging.getLogger(__name__)
Task = TypeVar("Task")
Result = TypeVar("Result")


def run_tasks(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield the index of each of `tasks` with `function(task)`, in order of completion.

    The first task that fails cancels the others and raises `DormantError`. Each distinct message
    that the tasks log is logged once in this process. `try_tasks` explains the options.
    """
    logged_messages = set()
    with closing(try_tasks(function, tasks, jobs=jobs, scheduler=scheduler)) as outcomes:
        for index, outcome in outcomes:
            for level, message in outcome.log_messages:
                if message not in logged_messages:
                    logged_messages.add(message)
                    log.log(level, "%s", message)
            if outcome.error_message is not None:
                raise DormantError(outcome.error_message, code="worker-failed")
            yield index, outcome.value


def try_tasks(
    function: Callable[[Task], object],
    tasks: Iterable[Task],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout_seconds: float | None = None,
) -> Generator[tuple[int, TaskOutcome]]:
    """Yield the index of each of `tasks` with its outcome, in order of completion.

    A task that fails or exceeds `timeout_seconds` does not affect the others. `tasks` is consumed
    lazily, as workers become available. `scheduler` is the address of a Dask scheduler. Without
    one, `jobs` local processes are used, and by default one for each available CPU.
    """
    if jobs is not None and jobs < 1:
        raise DormantError(f"jobs must be at least 1, got {jobs}. Omit it to use every CPU.")
    pickled_calls = enumerate(cloudpickle.dumps((function, task)) for task in tasks)
    if scheduler:
        require_extra("distributed", "cluster")
        from dormant.common.parallel.cluster import run_on_cluster

        replies = run_on_cluster(pickled_calls, scheduler, timeout_seconds)
    else:
        replies = _run_locally(pickled_calls, jobs or count_available_cpus(), timeout_seconds)
    with closing(replies):
        for index, pickled_outcome in replies:
            yield index, pickle.loads(pickled_outcome)


def _run_locally(
    pickled_calls: Iterator[tuple[int, bytes]], worker_count: int, timeout_seconds: float | None
) -> Generator[tuple[int, bytes]]:
    """Yield the index of each call with its pickled `TaskOutcome`, in order of completion."""
    indexes_by_future: dict[Future[bytes], int] = {}
    with ThreadPoolExecutor(worker_count) as executor, closing(WorkerPool()) as pool:
        while True:
            free_slot_count = PENDING_CALLS_PER_WORKER * worker_count - len(indexes_by_future)
            for index, pickled_call in islice(pickled_calls, free_slot_count):
                future = executor.submit(pool.run_call, pickled_call, timeout_seconds)
                indexes_by_future[future] = index
            if not indexes_by_future:
                return
            for future in wait(indexes_by_future, return_when=FIRST_COMPLETED).done:
                yield indexes_by_future.pop(future), future.result()
