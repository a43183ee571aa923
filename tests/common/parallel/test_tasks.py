"""Running tasks in local worker processes."""

import logging
import os
import signal
import subprocess
import time
from operator import length_hint

import psutil
import pytest

from dormant.common.errors import DormantError
from dormant.common.parallel.tasks import run_tasks, try_tasks
from tests.research.corpus.helpers import wait_until


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_tasks_run_concurrently_and_results_arrive_in_completion_order(tmp_path):
    release_marker = tmp_path / "released"

    def get_worker_pid(should_block):
        while should_block and not release_marker.exists():
            time.sleep(0.01)
        return os.getpid()

    results = run_tasks(get_worker_pid, [True, False], jobs=2)
    first_index, first_pid = next(results)
    release_marker.touch()
    [(second_index, second_pid)] = results
    assert (first_index, second_index) == (1, 0)
    assert len({first_pid, second_pid, os.getpid()}) == 3
    assert has_exited(first_pid) and has_exited(second_pid)


def test_tasks_are_consumed_lazily_and_duplicate_log_messages_are_dropped(caplog):
    def negate_with_output(number):
        print("This must not corrupt the worker's response.")
        logging.getLogger("dormant.test").warning("Few rows")
        return -number

    numbers = iter(range(50))
    results = run_tasks(negate_with_output, numbers, jobs=1)
    first_result = next(results)
    assert length_hint(numbers) == 48
    assert dict([first_result, *results]) == {number: -number for number in range(50)}
    assert caplog.messages == ["Few rows"]


def test_failing_task_stops_the_run_with_its_exception_and_line():
    with pytest.raises(DormantError, match=r"ZeroDivisionError.* line"):
        list(run_tasks(lambda divisor: 1 / divisor, [1, 0], jobs=1))


def test_task_that_kills_its_worker_is_retried_once(tmp_path):
    crash_marker = tmp_path / "crashed"

    def kill_worker(frequency):
        if frequency == "always" or (frequency == "once" and not crash_marker.exists()):
            crash_marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return frequency

    outcomes = dict(try_tasks(kill_worker, ["once", "always", "never"], jobs=1))
    assert [outcomes[index].value for index in range(3)] == ["once", None, "never"]
    assert "died twice" in outcomes[1].error_message


def test_closing_early_kills_a_child_process_that_ignores_sigterm(tmp_path):
    pid_file = tmp_path / "pid"

    def run_child(should_start):
        if should_start:
            script = f"trap '' TERM; echo $$ >{pid_file}; exec sleep 600"
            subprocess.Popen(["sh", "-c", script]).wait()

    outcomes = try_tasks(run_child, [True, False], jobs=2)
    next(outcomes)
    child_pid = int(wait_until(lambda: pid_file.exists() and pid_file.read_text()))
    outcomes.close()
    wait_until(lambda: has_exited(child_pid))
