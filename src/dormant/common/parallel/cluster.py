"""Run tasks on a dask.distributed cluster.

Each thread of a Dask worker passes its task to a process of a `WorkerPool`, so that timeouts and
crashes are handled in the same way as on the local machine.
"""

import logging
import pickle
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

from distributed import Client, Future, KilledWorker, as_completed

from dormant.common.errors import DormantError
from dormant.common.parallel.pool import PENDING_CALLS_PER_WORKER, WorkerPool
from dormant.common.parallel.worker import TaskOutcome
from dormant.common.source_hash import get_source_hash
from dormant.common.urls import strip_credentials

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_SECONDS = 10
_INSTALLATION_HINT = (
    "Install the same version of Dormant, with the cluster extra, on the scheduler and on every"
    " worker."
)
_worker_pool = WorkerPool()  # It is used only on a Dask worker, and its processes exit with that.


@dataclass(frozen=True)
class _RemoteCall:
    """The argument that is sent to a Dask worker for one task."""

    # Dask logs the repr of arguments, and a task can contain credentials.
    pickled_call: bytes = field(repr=False)
    timeout_seconds: float | None
    source_hash: str  # The hash of the client's code, which the worker's must equal.


def run_on_cluster(
    pickled_calls: Iterator[tuple[int, bytes]], address: str, timeout_seconds: float | None
) -> Generator[tuple[int, bytes]]:
    """Run `pickled_calls` through the scheduler at `address`, each with `timeout_seconds`.

    Each input is an index with a pickled (function, task) pair. Yield each index with the pickled
    `TaskOutcome`, in order of completion.
    """
    with _suppress_client_tracebacks(), _connect_to_scheduler(address) as client:
        if not client.nthreads():
            log.warning("The Dask cluster has no worker yet. Waiting for a worker to connect.")
        indexes_by_future: dict[Future[bytes], int] = {}
        completed_futures = as_completed(loop=client.loop)
        while True:
            max_pending_count = PENDING_CALLS_PER_WORKER * max(_count_threads(client), 1)
            free_slot_count = max(max_pending_count - len(indexes_by_future), 0)
            for index, pickled_call in islice(pickled_calls, free_slot_count):
                call = _RemoteCall(pickled_call, timeout_seconds, get_source_hash())
                future = _submit_call(client, call)
                indexes_by_future[future] = index
                completed_futures.add(future)
            if not indexes_by_future:
                return
            for future in completed_futures.next_batch():
                yield indexes_by_future.pop(future), _get_pickled_outcome(future)
                future.release()


@contextmanager
def _suppress_client_tracebacks() -> Iterator[None]:
    """Drop the tracebacks that Dask logs for a lost scheduler, which is reported as an error."""

    def has_no_traceback(record: logging.LogRecord) -> bool:
        return not record.exc_info

    client_logger = logging.getLogger("distributed.client")
    client_logger.addFilter(has_no_traceback)
    try:
        yield
    finally:
        client_logger.removeFilter(has_no_traceback)


def _connect_to_scheduler(address: str) -> Client:
    try:
        return Client(
            address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False, name="dormant"
        )
    except (OSError, ValueError, TypeError):
        raise DormantError(
            f"No Dask scheduler responds at {strip_credentials(address)}. Start one with"
            " `dask scheduler`, and pass the address that it prints, such as tcp://10.0.0.1:8786.",
            code="worker-failed",
        ) from None


def _count_threads(client: Client) -> int:
    """Return the total number of threads of the workers that are connected now."""
    try:
        return sum(client.nthreads().values())
    except (OSError, RuntimeError):
        raise _create_scheduler_lost_error() from None


def _submit_call(client: Client, call: _RemoteCall) -> "Future[bytes]":
    # Dask advises scattering large arguments, but scattered data is lost if its worker dies.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        future: Future[bytes] = client.submit(_run_remote_call, call, pure=False)
        return future


def _get_pickled_outcome(future: "Future[bytes]") -> bytes:
    """Return the result of a completed `future`. Raise if the cluster as a whole has failed."""
    try:
        return bytes(future.result())
    except KilledWorker:
        message = "Every Dask worker that ran this task died. See the workers' logs for the cause."
        return pickle.dumps(TaskOutcome(error_message=message))
    except (CancelledError, OSError):
        raise _create_scheduler_lost_error() from None
    except DormantError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise DormantError(
            f"The cluster cannot run Dormant's tasks ({cause}). {_INSTALLATION_HINT}",
            code="worker-failed",
        ) from None


def _create_scheduler_lost_error() -> DormantError:
    return DormantError(
        "The Dask scheduler was lost: its connection closed. Restart the scheduler, and run the"
        " command again.",
        code="worker-failed",
    )


def _run_remote_call(call: _RemoteCall) -> bytes:
    """Run `call` on a Dask worker, and return the pickled `TaskOutcome`."""
    if call.source_hash != get_source_hash():
        raise DormantError(
            f"Source hash mismatch: the client has {call.source_hash}, but a Dask worker has"
            f" {get_source_hash()}, so its results could differ. {_INSTALLATION_HINT}",
            code="worker-failed",
        )
    return _worker_pool.run_call(call.pickled_call, call.timeout_seconds)
