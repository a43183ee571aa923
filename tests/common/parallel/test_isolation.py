"""Calls in a child process, which isolate the caller from crashes in native code."""

import os
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from dormant.common.errors import DormantError
from dormant.common.parallel import isolation
from dormant.common.parallel.isolation import IsolatedCallError, call_isolated, limit_cpu_time


@pytest.fixture(autouse=True, params=["fork", "spawn"])
def start_method(request, monkeypatch):
    monkeypatch.setattr(isolation, "can_fork", lambda: request.param == "fork")
    isolation.stop_idle_children()
    yield request.param
    isolation.stop_idle_children()


def run_endless_native_loop():
    with limit_cpu_time(0.05):
        sum(range(10**15))


def test_one_child_serves_consecutive_calls():
    child_pid = call_isolated(os.getpid)
    assert child_pid != os.getpid()
    assert call_isolated(os.getpid) == child_pid


def test_exception_is_raised_in_the_parent():
    with pytest.raises(ValueError, match="invalid literal"):
        call_isolated(partial(int, "x"))


@pytest.mark.parametrize(
    "function", [os.abort, partial(signal.raise_signal, signal.SIGSEGV), run_endless_native_loop]
)
def test_crash_or_timeout_fails_only_that_call(function):
    with pytest.raises(IsolatedCallError):
        call_isolated(function)
    assert call_isolated(partial(abs, -1)) == 1


def test_child_killed_while_idle_is_replaced():
    os.kill(call_isolated(os.getpid), signal.SIGKILL)
    assert call_isolated(partial(abs, -1)) == 1


def test_output_of_native_code_does_not_corrupt_the_reply():
    assert call_isolated(partial(os.write, 1, b"debug output")) == 12


def test_child_inherits_no_open_file(tmp_path):
    with (tmp_path / "lock").open("w"):
        assert psutil.Process(call_isolated(os.getpid)).open_files() == []


def test_concurrent_threads_do_not_receive_each_others_results(monkeypatch):
    monkeypatch.undo()
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda number: call_isolated(partial(str, number)), range(200))
    assert list(results) == [str(number) for number in range(200)]


def test_start_failure_is_an_error_and_not_a_failed_call(monkeypatch):
    monkeypatch.setattr(isolation, "can_fork", lambda: False)
    monkeypatch.setattr(isolation, "_SPAWN_CODE", "raise SystemExit(3)")
    with pytest.raises(DormantError, match="failed to start"):
        call_isolated(os.getpid)


def test_child_exits_when_its_parent_is_killed(start_method):
    program = f"""
import os
from dormant.common.parallel import isolation
isolation.can_fork = lambda: {start_method == "fork"}
print(isolation.call_isolated(os.getpid), flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        child_descriptor = os.pidfd_open(int(parent.stdout.readline()))
        parent.kill()
    assert select.select([child_descriptor], [], [], 30)[0] == [child_descriptor]
    os.close(child_descriptor)
