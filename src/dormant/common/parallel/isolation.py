"""Run native code in a child process, so that a crash or an infinite loop costs only one call.

A child serves many calls, one at a time. It exits when its parent closes the request pipe.
"""

import atexit
import faulthandler
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn, TypeVar, cast

from dormant.common.errors import DormantError

Result = TypeVar("Result")

_SPAWN_CODE = (
    "import sys; sys.path[:] = sys.argv[1:];"
    " from dormant.common.parallel.isolation import serve_calls; serve_calls(0, 1)"
)
_READY = b"ready"


class IsolatedCallError(Exception):
    """The child process crashed or exceeded its CPU time limit during a call."""


def call_isolated(function: Callable[[], Result]) -> Result:
    """Return `function()`, evaluated in a child process. Both must be picklable.

    An exception of `function` is raised here. If the child dies, `IsolatedCallError` is raised.
    """
    request = pickle.dumps(function)
    idle_children = _idle_children_by_pid[os.getpid()]
    try:
        child = idle_children.pop()
    except IndexError:
        child = _Child()
    try:
        result, error = child.run_call(request)
    except IsolatedCallError:
        if child.has_timed_out:
            raise
        # The child may have been killed while idle, or corrupted by an earlier call.
        child = _Child()
        result, error = child.run_call(request)
    idle_children.append(child)
    if error:
        raise error
    return cast(Result, result)


@contextmanager
def limit_cpu_time(seconds: float) -> Iterator[None]:
    """Terminate this process if the block exceeds `seconds`. Use only under `call_isolated`.

    Neither timer needs the interpreter, so both also end a loop in native code.
    """
    if sys.platform == "win32":  # It has no CPU timer, so wall time is counted.
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
    else:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


def can_fork() -> bool:
    """Return whether forking is safe, which it is only on Linux and with one thread."""
    return sys.platform == "linux" and threading.active_count() == 1


@atexit.register
def stop_idle_children() -> None:
    """Terminate and reap the children of this process that are not serving a call."""
    for child in _idle_children_by_pid.pop(os.getpid(), ()):
        child.terminate()


def serve_calls(request_descriptor: int, reply_descriptor: int) -> NoReturn:
    """Reply to each pickled function with its (result, exception), until the pipe closes."""
    requests = os.fdopen(os.dup(request_descriptor), "rb")
    replies = os.fdopen(os.dup(reply_descriptor), "wb")
    _detach_from_parent()
    with suppress(EOFError, OSError):
        reply: object = _READY
        while True:
            pickle.dump(reply, replies)
            replies.flush()
            function = pickle.load(requests)
            try:
                reply = function(), None
            except Exception as error:
                reply = None, error
    os._exit(0)


def _detach_from_parent() -> None:
    """Discard what native code prints, and let every signal end the process without a trace."""
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for standard_descriptor in 0, 1, 2:
        os.dup2(null_descriptor, standard_descriptor)
    faulthandler.disable()
    for signal_number in signal.valid_signals():
        if callable(signal.getsignal(signal_number)):
            signal.signal(signal_number, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    with suppress(ImportError):  # Only Unix has this module.
        import resource

        # A core dump would write source code into the working directory.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


class _Fork:
    """A forked child, with the part of `Popen`'s interface that `_Child` uses.

    It starts in about a millisecond, where a new interpreter takes fifty.
    """

    def __init__(self, stdin: int, stdout: int) -> None:
        self._pid = os.fork()
        if self._pid:
            return
        try:
            gc.freeze()  # The parent's garbage must not be finalized twice.
            import fcntl

            # The parent may run without standard streams, so the pipes can have any descriptors.
            stdin, stdout = (fcntl.fcntl(pipe, fcntl.F_DUPFD, 3) for pipe in (stdin, stdout))
            for descriptor, standard_descriptor in (stdin, 0), (stdout, 1), (stdout, 2):
                os.dup2(descriptor, standard_descriptor)
            # An inherited descriptor would keep the parent's locks held and its pipes open.
            os.closerange(3, os.sysconf("SC_OPEN_MAX"))
            serve_calls(0, 1)
        finally:
            os._exit(1)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGKILL)

    def wait(self) -> int:
        """Return the exit code, or the negated number of the signal that ended the process."""
        try:
            return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        except ChildProcessError:  # The program ignores SIGCHLD, so the system has reaped it.
            return 0


class _Child:
    """The parent's end of one child process."""

    def __init__(self) -> None:
        self.has_timed_out = False
        child_input, request_descriptor = os.pipe()
        reply_descriptor, child_output = os.pipe()
        self._requests = os.fdopen(request_descriptor, "wb")
        self._replies = os.fdopen(reply_descriptor, "rb")
        try:
            self._process = _start_process(child_input, child_output)
        finally:
            os.close(child_input)
            os.close(child_output)
        try:
            pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            raise DormantError(
                f"The parser process failed to start (exit code {self.terminate()})."
                f" Check that {sys.executable} can import dormant, and that memory is free.",
                code="worker-failed",
            ) from None

    def run_call(self, request: bytes) -> tuple[object, Exception | None]:
        """Return the reply to a pickled function. On any failure the child is stopped."""
        try:
            self._requests.write(request)
            self._requests.flush()
            return cast(tuple[object, Exception | None], pickle.load(self._replies))
        except (EOFError, OSError, pickle.UnpicklingError):
            exit_code = self.terminate()
            self.has_timed_out = exit_code == (1 if sys.platform == "win32" else -signal.SIGPROF)
            raise IsolatedCallError(f"The child process ended with code {exit_code}.") from None
        except BaseException:
            self.terminate()
            raise

    def terminate(self) -> int:
        """Terminate the process, and return its exit code."""
        self._process.kill()
        for pipe in self._requests, self._replies:
            with suppress(OSError):
                pipe.close()
        return self._process.wait()


def _start_process(stdin: int, stdout: int) -> "_Fork | subprocess.Popen[bytes]":
    if can_fork():
        return _Fork(stdin, stdout)
    command = [sys.executable, "-P", "-c", _SPAWN_CODE, *sys.path]
    return subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=subprocess.DEVNULL)


# Keyed by process, because a fork inherits this mapping but must not use its parent's children.
_idle_children_by_pid: defaultdict[int, list[_Child]] = defaultdict(list)
