"""The controller's side of the slots and their workers."""

import contextlib
import os
import signal
import sys

import msgspec

from harness.errors import Inconclusive, UsageError
from harness.workers import family, slot
from harness.workers.channel import Channel
from harness.workers.libraries import import_all
from harness.workers.slot import SlotPlan

IMPORT_TIMEOUTS = 3  # an import may take this many call timeouts
_SLOT_TIMEOUT_S = 30.0


class Slot:
    def __init__(self, plan: SlotPlan, *, own_interpreter: bool) -> None:
        self.plan = plan
        self.spare: Worker | None = None  # from an earlier run, which left no trace in it
        near, far = Channel.pair()
        self.pid = family.fork(lambda: _execute(far, plan) if own_interpreter else slot.serve(far, plan))
        os.close(far)
        self.channel = Channel(near)

    def await_import(self) -> SlotPlan:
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
        return msgspec.json.decode(details[0], type=SlotPlan)

    def expect(self, status: str) -> int:
        try:
            message = self.channel.receive(_SLOT_TIMEOUT_S)
        except TimeoutError:
            message = ("silent",)
        if message[0] != status:
            raise Inconclusive(
                "a worker's parent process was killed or stopped. The target must not signal it."
            )
        return int(message[1])

    def close(self) -> None:
        os.kill(self.pid, signal.SIGKILL)  # what it started falls to this process, which sweeps it up
        os.waitpid(self.pid, 0)
        self.channel.close()


class Worker:
    def __init__(self, parent: Slot) -> None:
        self._slot = parent
        self.slot_index = parent.plan.index
        self.pid = parent.expect("born")
        self.channel = Channel(parent.channel.received_fds.pop())
        self.listener_fd: int | None = None  # once it is gated

    def keep(self) -> None:
        """Hold it ready for the next run."""
        self._slot.spare = self

    def kill(self) -> None:
        """SIGKILL, for it and all that it started. Follow with `await_end`."""
        self._slot.channel.send("end")

    def await_end(self) -> int:
        try:
            return self._slot.expect("ended")
        finally:
            self.channel.close()
            if self.listener_fd is not None:
                os.close(self.listener_fd)


class Pool:
    """Slots for one target. They start before a run does, so that no import sees a run's files."""

    def __init__(self, plan: SlotPlan, *, own_interpreters: bool = False) -> None:
        self._own_interpreters = own_interpreters
        self._slots: list[Slot] = []
        self._taken = 0
        self.spoilt_in_a_row = 0  # workers that a run left unfit for another
        first = Slot(plan, own_interpreter=own_interpreters)
        self._slots.append(first)
        import_all(["psutil"])  # for the final sweep, while there is nothing else to do
        self._plan = first.await_import()
        assert self._plan.traits
        self.traits = self._plan.traits
        if self._plan.import_in_worker:
            with contextlib.suppress(TimeoutError):
                first.channel.receive(_SLOT_TIMEOUT_S)  # it ends what the import has started, then itself
            self._slots.pop().close()
        if not own_interpreters:
            import_all(self._plan.preload)  # the standard library and drivers, once for all later slots

    def begin_run(self, processes: int) -> None:
        self._taken = 0
        self._grow(processes)

    def _grow(self, processes: int) -> None:
        started = len(self._slots)
        for index in range(started, processes):
            plan = msgspec.structs.replace(self._plan, index=index)
            self._slots.append(Slot(plan, own_interpreter=self._own_interpreters))
        for new in self._slots[started:]:
            new.await_import()

    def take(self, *, may_be_used: bool, may_be_gated: bool) -> tuple[Worker, bool]:
        """A worker, and whether it has served before."""
        self._taken += 1
        self._grow(self._taken)  # more than planned, if a worker died by itself
        parent = self._slots[self._taken - 1]
        spare, parent.spare = parent.spare, None
        if spare and may_be_used and (may_be_gated or spare.listener_fd is None):
            return spare, True
        if spare:
            spare.kill()
            spare.await_end()
        return Worker(parent), False

    def give_back(self) -> None:
        """Let the last slot serve again: the creator is gone before any worker starts."""
        self._taken -= 1

    def close(self) -> None:
        for each in self._slots:
            os.kill(each.pid, signal.SIGKILL)  # all at once, so that they end side by side
        while self._slots:
            self._slots.pop().close()


def _execute(fd: int, plan: SlotPlan) -> None:
    os.set_inheritable(fd, True)
    argv = [sys.executable, "-P", "-m", slot.__name__, str(fd), msgspec.json.encode(plan).decode()]
    os.execve(sys.executable, argv, {**os.environ, "PYTHONHASHSEED": str(plan.index + 1)})
