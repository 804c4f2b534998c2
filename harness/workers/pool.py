"""A job's side of the fork servers and their workers."""

import contextlib
import os
import signal
import sys

import msgspec

from harness.errors import Inconclusive, UsageError
from harness.workers import fork_server, processes
from harness.workers.channel import Channel
from harness.workers.fork_server import ImportPlan
from harness.workers.libraries import import_all

IMPORT_TIMEOUTS = 3  # an import may take this many call timeouts
_REPLY_TIMEOUT_S = 30.0


class ForkServer:
    def __init__(self, plan: ImportPlan, *, own_interpreter: bool) -> None:
        self.plan = plan
        near, far = Channel.pair()
        self.pid = processes.fork(lambda: (_execute if own_interpreter else fork_server.serve)(far, plan))
        os.close(far)
        self.channel = Channel(near)

    def await_import(self) -> ImportPlan:
        timeout_s = IMPORT_TIMEOUTS * self.plan.timeout_s
        label = self.plan.spec.label
        try:
            status, *details = self.channel.receive(timeout_s)
        except TimeoutError:
            raise UsageError(
                f"{label}: the import did not finish in {timeout_s:g} s. Mend it, or raise --call-timeout."
            ) from None
        if status == "gone":
            raise UsageError(
                f"{label}: importing it ended the process. Mend it so that Python can import it."
            )
        if status != "loaded":
            raise (UsageError if status == "UsageError" else Inconclusive)(details[0])
        return msgspec.json.decode(details[0], type=ImportPlan)

    def close(self) -> None:
        os.kill(self.pid, signal.SIGKILL)  # what it started falls to this process, which kills that in turn
        os.waitpid(self.pid, 0)
        self.channel.close()


class Worker:
    def __init__(self, parent: ForkServer, program: bytes | None, *, traced: bool) -> None:
        """`program` is the system-call filter. A `traced` worker publishes its source lines."""
        self._parent = parent.channel
        self.index = parent.plan.index
        (self.pid,) = _expect(self._parent, "born")
        self.channel = Channel(self._parent.received_fds.pop())
        self.channel.send("start", parent.plan.folder, program, parent.plan.spec.folder if traced else None)
        if program:
            _expect(self.channel, "filtered")
        self.listener_fd = self.channel.received_fds[0] if program else None

    def kill(self) -> None:
        """SIGKILL, for it and all that it started. Follow with `await_end`."""
        self._parent.send("end")

    def await_end(self) -> int:
        try:
            return _expect(self._parent, "ended")[0]
        finally:
            self.channel.close()


class Pool:
    """Fork servers for one target. They start before a run does, so that no import sees a run's files."""

    def __init__(self, plan: ImportPlan, *, own_interpreters: bool = False) -> None:
        self._own_interpreters = own_interpreters
        self._taken = 0
        self._servers = [first := ForkServer(plan, own_interpreter=own_interpreters)]
        self._plan = first.await_import()
        assert self._plan.traits
        self.traits = self._plan.traits
        if self._plan.import_in_worker:
            with contextlib.suppress(TimeoutError):
                first.channel.receive(_REPLY_TIMEOUT_S)  # it ends what the import has started, then itself
            self._servers.pop().close()
        if not own_interpreters:
            import_all(self._plan.preload)  # the standard library and drivers, once for all later servers

    def begin_run(self, processes: int) -> None:
        self._taken = 0
        self._grow(processes)

    def take(self, program: bytes | None, *, traced: bool) -> Worker:
        self._taken += 1
        self._grow(self._taken)  # more than planned, if a worker died by itself
        return Worker(self._servers[self._taken - 1], program, traced=traced)

    def close(self) -> None:
        for each in self._servers:
            os.kill(each.pid, signal.SIGKILL)  # all at once, so that they end side by side
        while self._servers:
            self._servers.pop().close()

    def _grow(self, processes: int) -> None:
        started = len(self._servers)
        for index in range(started, processes):
            plan = msgspec.structs.replace(self._plan, index=index)
            self._servers.append(ForkServer(plan, own_interpreter=self._own_interpreters))
        for new in self._servers[started:]:
            new.await_import()


def _expect(channel: Channel, status: str) -> list[int]:
    with contextlib.suppress(TimeoutError):
        got, *details = channel.receive(_REPLY_TIMEOUT_S)
        if got == status:
            return details
    raise Inconclusive(
        "a worker or its parent process was killed or stopped. The target must not signal them."
    )


def _execute(fd: int, plan: ImportPlan) -> None:
    os.set_inheritable(fd, True)
    argv = [sys.executable, "-P", "-m", fork_server.__name__, str(fd), msgspec.json.encode(plan).decode()]
    os.execve(sys.executable, argv, {**os.environ, "PYTHONHASHSEED": str(plan.index + 1)})
