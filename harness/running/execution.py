"""A run in progress: it starts calls, takes in their answers, and writes the history."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from harness.errors import UsageError
from harness.history import Snapshot, Status
from harness.running.cluster import Client, Cluster
from harness.running.preconditions import Preconditions
from harness.running.record import Event, Options, Run
from harness.running.requests import to_request
from harness.scenario.format import Action
from harness.steps.filter import Scope
from harness.steps.step import ON_SERVER, Step
from harness.stores import Store, Unsynced
from harness.targets.spec import TargetSpec, Traits
from harness.workers.shared_page import SharedPage


class Target(NamedTuple):
    spec: TargetSpec
    traits: Traits
    location: str  # its `store`
    call_timeout_s: float


class Execution:
    def __init__(
        self, run: Run, target: Target, options: Options, cluster: Cluster, store: Store, page: SharedPage
    ) -> None:
        self.run, self.options, self.store = run, options, store
        self.traits, self.clock, self.clients = target.traits, page.clock, cluster.clients
        self.call_timeout_s = target.call_timeout_s
        self.timeout_s = target.call_timeout_s + self.traits.recovery_s
        self.recovers_at = 0.0  # on the virtual clock: until then the target may refuse or raise
        self.unsynced: Unsynced | None = None  # while that is needed, it has to see every step
        self.barrier = page.barrier
        self.is_command = bool(target.spec.command)
        self._target, self.cluster, self._page = target, cluster, page
        self._preconditions = Preconditions(self.traits, run.history.calls)
        self._is_wiped = False
        self._ticks = 0

    def start_client(self, name: str, scope: Scope | None) -> Client:
        client = self.cluster.start(name, scope, self._on_message)
        client.after_fault = self.recovers_at > 0
        return client

    def begin(self, client: Client, action: Action, *, at_barrier: bool = False, method: str = "") -> bool:
        """False if the client may not make that call."""
        if (action.call == "open") == client.opened:  # a second open, or a handle that failed to open
            return False
        if not (permitted := self._preconditions.permit(action, client)):
            return False
        call, arguments = to_request(permitted, self.traits.kind, self._target.location, self.run.history.cap)
        call.start = call.end = self._tick()
        call.faulted = client.faulted or self._is_wiped
        call.reopened = client.after_fault
        call.recovering = self.clock.now() < self.recovers_at
        client.call = len(self.run.actions)
        client.inbox.is_in_call, client.inbox.active_threads = True, {client.inbox.pid}
        self.run.history.calls.append(call)
        self.run.actions.append(action)
        self.log(client, "begin")
        client.worker.channel.send(
            "call", method or call.name, arguments, action.crash, action.hold, at_barrier
        )
        return True

    def wait_until(self, is_done: Callable[[], bool]) -> None:
        """If the workers do not get there in time, every running call has hung."""
        deadline = time.monotonic() + self.timeout_s
        while not is_done():
            if (left_s := deadline - time.monotonic()) <= 0:
                self.give_up()
                return
            self.cluster.poll(left_s)

    def accept_answer(self, client: Client) -> None:
        """A worker may answer without waiting for its last request. Its call ends when that is let go."""
        if client.answer and not any(step.kind in ON_SERVER for step in client.inbox.steps):
            (status, result), client.answer = client.answer, None
            if status == "returned":
                self._finish(client, status, _typed(result))
            else:
                password = self.store.password
                self._finish(client, status, error=result.replace(password, "***") if password else result)

    def take_back_answer(self, client: Client) -> None:
        """Treat the worker's last call as still running, to kill it in the moment before it returns."""
        events = self.run.events
        last = next(n for n in reversed(range(len(events))) if events[n].worker == client.name)
        client.call = events.pop(last).call

    def kill(self, *clients: Client, status: Status = "killed", why: str = "") -> None:
        held = [next(iter(client.inbox.steps), None) for client in clients]
        for client, step, exit_code in zip(clients, held, self.cluster.kill(*clients), strict=True):
            if why:
                self.log(client, why, step)
            if client.busy:
                if client.reached_point:
                    self.run.exit_code = exit_code
                ending = f"its process ended with status {exit_code}" if status == "died" else ""
                self._finish(client, status, error=ending)
            client.inbox.steps.clear()
        if why:
            self.start_recovery()

    def kill_all(self, why: str) -> None:
        self.run.events.append(Event("", -1, why))
        self.kill(*self.clients.values())

    def give_up(self) -> None:
        self.run.timed_out = self.run.is_over = True
        self.kill(*(client for client in self.clients.values() if client.busy), status="hung")

    def wipe(self) -> None:
        self.store.wipe()
        self._is_wiped = True
        self.run.events.append(Event("", -1, "the store loses its data"))

    def note_failure(self, client: Client, fault: str, step: Step) -> None:
        client.faulted = self.run.history.calls[client.call].faulted = True
        self.log(client, fault.replace("_", " "), step)
        self.start_recovery()
        if self.unsynced:
            self.unsynced.record(step, failed=True)

    def track_unsynced(self, *, on: bool) -> None:
        if self.unsynced:
            self.unsynced.close()
        self.unsynced = self.store.sync() if on else None

    def start_recovery(self) -> None:
        self.recovers_at = self.clock.now() + self.traits.recovery_s

    def may_skip_recovery(self) -> bool:
        """Whether a wait for a dead worker's lock may pass on the virtual clock alone."""
        return not self.store.is_server and not (self.options.exact and self.traits.recovery_s)

    def log(self, client: Client, what: str, step: Step | None = None, *, is_retry: bool = False) -> None:
        line = self._page.read_line(client.worker.index) if self.options.traced and step else ""
        self.run.events.append(Event(client.name, client.call, what, step, line, is_retry))

    def _on_message(self, client: Client) -> None:
        match message := client.worker.channel.receive():
            case ("returned" | "raised", _):
                client.answer = message
                self.cluster.take_in_requests()
                self.accept_answer(client)
            case ("waiting", seen):
                client.is_paused = True
                self.run.seen_when_held += [] if seen is None else [seen]
            case ("reached", _):
                client.reached_point = True
            case ("broken", cause):
                raise UsageError(f"{self._target.spec.label}: {cause}")
            case _ if client.reached_point:
                self.kill(client, why="crashed")
            case _:
                self.run.is_over |= client.busy
                self.kill(client, status="died", why="died")

    def _finish(self, client: Client, status: Status, answer: Any = None, error: str = "") -> None:
        call = self.run.history.calls[client.call]
        call.status, call.answer, call.error, call.end = status, answer, error, self._tick()
        client.opened |= call.name == "open" and status == "returned"
        self.log(client, "end")
        client.call, client.inbox.is_in_call = -1, False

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
