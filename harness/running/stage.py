"""The live part of a run: its workers, their messages and held system calls, and the history so far."""

import select
import time
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from harness.errors import Inconclusive, UsageError
from harness.gate.access import Access
from harness.gate.decoding import Decoder
from harness.gate.kernel import Listener
from harness.gate.program import program, unavailable
from harness.history import Call, Snapshot, Status
from harness.running.handle import Handle
from harness.running.record import Event, Run
from harness.running.requests import to_request
from harness.scenario.format import Action
from harness.workers.pool import Pool

if TYPE_CHECKING:
    from harness.running.bench import Bench

# "quick" may copy a created store, use spotless workers again and skip a recovery time. "plain" does none of
# that. "traced" has new workers, which publish their source lines.
Mode = Literal["quick", "plain", "traced"]
_MAX_SPOILT = 10
_RESET_TIMEOUT_S = 1.0


class GateCameLate(Inconclusive):
    """The worker had already started a process, which the gate would miss."""


class Stage:
    def __init__(self, bench: "Bench", pool: Pool, run: Run, store: str, mode: Mode) -> None:
        self.bench, self.pool, self.run, self.store = bench, pool, run, store
        self.traits = pool.traits
        self.handles: dict[str, Handle] = {}
        self.patience_s = bench.call_timeout_s + self.traits.recovery_s
        self.recovers_at = 0.0  # on the virtual clock: until then the target may refuse or raise
        self.wiped = False
        self._traced = mode == "traced"
        self._uses_gate = run.scenario.is_scheduled
        # What chance decides cannot be confirmed by a second run, so it gets no shortcuts at all.
        self.shortcuts = (
            bench.shortcuts and mode == "quick" and not (run.scenario.runs_freely or run.scenario.stalls)
        )
        self.skips_time = not self.traits.recovery_s or (bench.shortcuts and mode != "plain")
        self._ticks = 0
        self._poller = select.poll()
        self._by_fd: dict[int, Handle] = {}

    def handle(self, name: str) -> Handle:
        """The live worker of that name, or a new one."""
        if name not in self.handles:
            worker, has_served = self.pool.take(may_be_used=self.shortcuts, may_be_gated=self._uses_gate)
            self.run.took_shortcut |= has_served
            handle = self.handles[name] = Handle(name, worker, after_mishap=self.recovers_at > 0)
            self._watch(worker.channel.fd, handle)
            self._listen(handle)
            if self._traced:
                self.bench.board.write_note(handle.worker.slot_index, "")
                handle.worker.channel.send("lines", self.bench.spec.folder)
        return self.handles[name]

    def gate(self, handle: Handle) -> None:
        if handle.listener:
            return
        channel = handle.worker.channel
        channel.send("gate", program().code)
        try:
            status, *details = channel.receive(self.patience_s)
        except TimeoutError:
            status, details = "gone", []
        if status == "has_children":
            raise GateCameLate(
                "the target starts a process at import, out of the gate's sight. Do it in __init__."
            )
        if status != "gated":
            raise unavailable(*details or ["an idle worker stopped answering"])
        handle.worker.listener_fd = channel.received_fds.pop()
        handle.has_threads = details[0] > 1
        self._listen(handle)

    def begin(self, handle: Handle, step: Action, *, at_barrier: bool = False, method: str = "") -> None:
        call, arguments = to_request(step, self.traits, self.store, self.run.history.cap)
        call.start = call.end = self._tick()
        call.faulted = handle.faulted or self.wiped
        call.reopened = handle.after_mishap
        call.recovering = self.now() < self.recovers_at
        handle.call = len(self.run.steps)
        self.run.history.calls.append(call)
        self.run.steps.append(step)
        self.log(handle, "begin")
        handle.worker.channel.send("call", method or call.name, arguments, step.crash, step.hold, at_barrier)

    def pump(self, timeout_s: float) -> bool:
        """Take in what the workers have sent or are about to do. False if there was nothing."""
        ready = self._poller.poll(max(timeout_s, 0) * 1000)
        for fd, flags in ready:
            handle = self._by_fd.get(fd)
            if handle is None:
                continue
            if fd == handle.worker.channel.fd:
                self._on_message(handle)
            elif flags & select.POLLIN:
                handle.receive_system_call()
            else:
                self._unwatch(fd)
        return bool(ready)

    def kill(self, *handles: Handle, status: Status = "killed", mishap: str = "") -> None:
        for handle in handles:
            self._forget(handle)
            handle.worker.kill()
        for handle in handles:
            exit_code = handle.worker.await_end()
            if mishap:
                self.log(handle, mishap, handle.held[0] if handle.held else None)
            if handle.busy:
                ending = f"its process ended with status {exit_code}" if status == "died" else ""
                if handle.reached_point:
                    self.run.exit_code = exit_code
                self._finish(handle, status, error=ending)
            handle.held.clear()
        if mishap:
            self.start_recovery()

    def clear(self) -> None:
        """Send every worker off: keep those with no trace of the run for the next, and kill the rest."""
        idle = [handle for handle in self.handles.values() if not handle.busy and not handle.has_threads]
        if self.shortcuts and self.pool.spoilt_in_a_row < _MAX_SPOILT:
            for handle in idle:
                handle.let_go()
                handle.waiting = True
                handle.worker.channel.send("reset")
            deadline = time.monotonic() + _RESET_TIMEOUT_S
            while any(handle.waiting and handle.alive for handle in idle) and time.monotonic() < deadline:
                self.pump(deadline - time.monotonic())
        self.kill(*self.handles.values())

    def take_back_answer(self, handle: Handle) -> None:
        """Treat the worker's last call as still running, to kill it in the moment before it returns."""
        last = max(
            n
            for n, event in enumerate(self.run.events)
            if event.worker == handle.name and event.what == "end"
        )
        handle.call = self.run.events.pop(last).call

    def give_up(self, *handles: Handle) -> None:
        self.run.timed_out = self.run.is_over = True
        self.kill(*handles, status="hung")

    def wipe(self) -> None:
        if self.traits.store == "directory":
            self.bench.storage.restore({})
        else:
            self.bench.server.wipe()
        self.wiped = True
        self.run.events.append(Event("", -1, "the store loses its data"))

    def start_recovery(self) -> None:
        self.recovers_at = self.now() + self.traits.recovery_s

    def now(self) -> float:
        return time.monotonic() + self.bench.board.skipped_s

    def log(self, handle: Handle, what: str, access: Access | None = None) -> None:
        line = self.bench.board.read_note(handle.worker.slot_index) if self._traced and access else ""
        self.run.events.append(Event(handle.name, handle.call, what, access, line))

    def _on_message(self, handle: Handle) -> None:
        match handle.worker.channel.receive():
            case ("returned", answer):
                self._finish(handle, "returned", _typed(answer))
            case ("raised", error):
                self._finish(handle, "raised", error=self.bench.without_password(error))
            case ("waiting", seen):
                handle.waiting = True
                self.run.seen_when_held += [] if seen is None else [seen]
            case ("reset", is_spotless):
                handle.waiting = False
                self.pool.spoilt_in_a_row = 0 if is_spotless else self.pool.spoilt_in_a_row + 1
                if is_spotless:
                    handle.worker.keep()
                    self._forget(handle)
            case ("reached", _):
                handle.reached_point = True
            case ("broken", cause):
                raise UsageError(f"{self.bench.spec.label}: {cause}")
            case _ if handle.reached_point:
                self.kill(handle, mishap="crashed")
            case _:
                self.run.is_over |= handle.busy
                self.kill(handle, status="died", mishap="died")

    def _finish(self, handle: Handle, status: Status, answer: Any = None, error: str = "") -> None:
        call: Call = self.run.history.calls[handle.call]
        call.status, call.answer, call.error, call.end = status, answer, error, self._tick()
        handle.opened |= call.name == "open" and status == "returned"
        self.log(handle, "end")
        handle.call = -1

    def _listen(self, handle: Handle) -> None:
        if (fd := handle.worker.listener_fd) is not None:
            server = self.bench.server_if_started
            handle.listener = Listener(fd)
            handle.decoder = Decoder(
                handle.worker.pid,
                self.bench.storage.folders.values(),
                server.port if server else None,
                self.run.blind_spots,
            )
            self._watch(fd, handle)

    def _forget(self, handle: Handle) -> None:
        handle.alive = False
        del self.handles[handle.name]
        self._unwatch(handle.worker.channel.fd)
        if handle.listener:
            self._unwatch(handle.listener.fd)

    def _watch(self, fd: int, handle: Handle) -> None:
        self._by_fd[fd] = handle
        self._poller.register(fd, select.POLLIN)

    def _unwatch(self, fd: int) -> None:
        if self._by_fd.pop(fd, None):
            self._poller.unregister(fd)

    def _tick(self) -> int:
        self._ticks += 1
        return self._ticks


def _typed(answer: object) -> object:
    if not isinstance(answer, dict):
        return answer
    try:
        return msgspec.convert(answer, Snapshot)
    except msgspec.ValidationError as error:
        return f"a malformed snapshot: {error}"
