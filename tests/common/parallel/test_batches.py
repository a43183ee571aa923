"""Splitting jobs into batches, and running them in forks or threads."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from dormant.common.errors import DormantError
from dormant.common.parallel.batches import _map_in_forks, parallel_map, split_into_batches


@pytest.fixture(autouse=True)
def two_workers(monkeypatch):
    monkeypatch.setenv("DORMANT_CORES", "2")


def test_batches_contain_every_job_in_order():
    batches = split_into_batches({"a": 5, "b": 1, "c": 9, "d": 1}, max_weight=6)
    assert list(batches) == [["a", "b"], ["c"], ["d"]]


def test_forks_return_the_result_of_every_job():
    results = dict(_map_in_forks(lambda job: (job * job, os.getpid()), range(20), worker_count=2))
    squares = {index: square for index, (square, _) in results.items()}
    assert squares == {job: job * job for job in range(20)}
    assert len({pid for _, pid in results.values()} - {os.getpid()}) == 2


def test_process_with_several_threads_is_not_forked():
    def collect_worker_pids():
        return dict(parallel_map(lambda _: os.getpid(), range(5)))

    with ThreadPoolExecutor() as executor:
        worker_pids = executor.submit(collect_worker_pids).result()
    assert worker_pids == dict.fromkeys(range(5), os.getpid())


def test_exception_in_a_fork_is_raised_in_the_parent():
    def raise_error(job):
        raise DormantError(f"Job {job} failed.")

    with pytest.raises(DormantError, match="failed"):
        list(_map_in_forks(raise_error, range(4), worker_count=2))


def test_killed_fork_raises_an_error_instead_of_blocking():
    with pytest.raises(DormantError, match="worker process was killed"):
        list(
            _map_in_forks(lambda _: os.kill(os.getpid(), signal.SIGKILL), range(4), worker_count=2)
        )
