"""Spreads work over job processes. Each job has a runner, and cleans up after all that ran on it."""

import os
import pickle
import select
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any, NoReturn, Self, TypeVar

from harness.errors import Inconclusive, UsageError
from harness.running.runner import Runner
from harness.targets.spec import TargetSpec, Traits
from harness.workers import processes
from harness.workers.channel import Channel

T = TypeVar("T")
MAX_DEFAULT_JOBS = 8
_STOP_TIMEOUT_S = 30
_MEMORY_FOLDER = "/dev/shm"
_MIN_FREE_BYTES = 2**30


class Jobs:
    """Processes start when there is work for them. Functions and their results are pickled."""

    def __init__(self, spec: TargetSpec, count: int | None, call_timeout_s: float) -> None:
        self._spec = spec
        self._count = count or min(_usable_cpus(), MAX_DEFAULT_JOBS)
        self._call_timeout_s = call_timeout_s
        self._pids: dict[Channel, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, processes.STOP_SIGNALS)
        try:
            for pid in self._pids.values():
                os.kill(pid, signal.SIGTERM)
            for channel, pid in self._pids.items():
                _await_exit(channel, pid)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def traits(self) -> Traits:
        traits: Traits = self.call(attrgetter("traits"))
        return traits

    def call(self, function: Callable[[Runner], T]) -> T:
        return next(self.map([function]))

    def map(self, functions: Iterable[Callable[[Runner], T]]) -> Iterator[T]:
        """Results come in the order of the functions. One is drawn only when a job is free for it."""
        numbered = enumerate(functions)
        running: dict[Channel, int] = {}
        finished: dict[int, Any] = {}
        next_due = 0
        while True:
            while len(running) < self._count and (drawn := next(numbered, None)):
                channel = next((each for each in self._pids if each not in running), None) or self._start()
                channel.send("call", pickle.dumps(drawn[1]))
                running[channel] = drawn[0]
            if not running:
                return
            for channel in select.select(list(running), [], [])[0]:
                finished[running.pop(channel)] = _result(channel)
            while next_due in finished:
                yield finished.pop(next_due)
                next_due += 1

    def _start(self) -> Channel:
        near, far = Channel.pair()
        channel = Channel(near)

        def serve() -> None:
            for other in (channel, *self._pids):
                other.close()
            _serve(Channel(far), self._spec, self._call_timeout_s)

        self._pids[channel] = processes.fork(serve)
        os.close(far)
        return channel


class _Stop(BaseException):
    pass


def _raise_stop() -> NoReturn:
    raise _Stop


def _report_unless_stop(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops a stop that lands in a finalizer or a callback. The command then repeats it."""
    if unraisable.exc_type is not _Stop:
        sys.__unraisablehook__(unraisable)


def _serve(channel: Channel, spec: TargetSpec, call_timeout_s: float) -> None:
    os.setpgid(0, 0)  # Ctrl-C reaches the command alone, which then stops its jobs in good order
    folder = os.path.realpath(tempfile.mkdtemp(prefix="budget-harness-", dir=_memory_folder()))
    runner = None
    try:
        sys.unraisablehook = _report_unless_stop
        processes.adopt_orphans(_raise_stop)
        runner = Runner(spec, folder, call_timeout_s)
        while (request := channel.receive())[0] == "call":
            try:
                result = pickle.loads(request[1])(runner)
            except (UsageError, Inconclusive) as error:
                result = error
            channel.send("result", pickle.dumps(result))
    finally:
        processes.ignore_stop_signals()
        try:
            if runner:
                runner.close()
        finally:
            processes.kill_descendants()
            shutil.rmtree(folder, ignore_errors=True)


def _memory_folder() -> str | None:
    """No check rests on the real disk, since power cuts are modelled, and memory is a quarter faster."""
    if "TMPDIR" in os.environ or not os.access(_MEMORY_FOLDER, os.W_OK):
        return None
    return _MEMORY_FOLDER if shutil.disk_usage(_MEMORY_FOLDER).free > _MIN_FREE_BYTES else None


def _result(channel: Channel) -> Any:
    status, *body = channel.receive()
    if status == "gone":
        raise Inconclusive("a job process of the harness ended early.")
    if isinstance(result := pickle.loads(body[0]), Exception):
        raise result
    return result


def _await_exit(channel: Channel, pid: int) -> None:
    deadline = time.monotonic() + _STOP_TIMEOUT_S
    while time.monotonic() < deadline:
        try:
            if channel.receive(timeout_s=2.0) == ("gone",):
                break
        except TimeoutError:
            os.kill(pid, signal.SIGTERM)  # again, in case a library swallowed the first
    else:
        os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    channel.close()


def _usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
