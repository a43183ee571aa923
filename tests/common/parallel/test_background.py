"""Computing results ahead of time in background workers."""

import multiprocessing
import os
import signal
import time

import pytest

from dormant.common.parallel.background import run_in_background

PARENT_PID = os.getpid()


@pytest.fixture(autouse=True)
def one_background_worker(monkeypatch):
    monkeypatch.setenv("DORMANT_CORES", "2")


def wait_until(condition, timeout_seconds=30):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_completed_results_of_the_worker_are_used():
    with run_in_background(lambda job: (job, os.getpid()), "abc") as queue:
        wait_until(lambda: not multiprocessing.active_children())
        results = dict(queue.iter_results([2, 0]))
    assert results.keys() == {"a", "c"}
    assert PARENT_PID not in results.values()


@pytest.mark.parametrize(
    "fail",
    [lambda: time.sleep(600), lambda: os.kill(os.getpid(), signal.SIGKILL), lambda: 1 / 0],
    ids=["blocked", "killed", "exception"],
)
def test_caller_repeats_the_job_of_a_failed_worker(fail, tmp_path, capfd):
    def compute_square(job):
        if os.getpid() != PARENT_PID:
            (tmp_path / "started").touch()
            fail()
        return job * job

    with run_in_background(compute_square, range(4)) as queue:
        wait_until((tmp_path / "started").exists)
        assert sorted(queue.iter_results([0, 1])) == [0, 1]
        assert sorted(queue.iter_results([2, 3])) == [4, 9]
    assert not multiprocessing.active_children()
    assert capfd.readouterr() == ("", "")
