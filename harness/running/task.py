"""A task is what gets scheduled: one call in flight at a time, moved a step at a time."""

import os
import time
from collections.abc import Iterable

from harness.running.cluster import Client
from harness.running.execution import Execution
from harness.running.loops import RetryLoop
from harness.scenario.format import Action, Fault, FaultKind
from harness.steps import probes
from harness.steps.step import ON_SERVER, Step, can_fail

_FIRST_LOOK_S = 0.001
_LONGEST_LOOK_S = 0.1
# A worker that rests outside any step mostly waits for a timer. After this long it may wait for a rival.
SILENCE_S = 1.3
_RESTLESS_S = 0.25  # a helper thread that never rests is not waited for
# How many steps of the call fail. Even the lasting faults end, so that a target may wait them out.
_FAILURES: dict[FaultKind, int] = {"disk_full": 200, "store_down": 200}


class Task:
    def __init__(self, execution: Execution, client: Client, actions: Iterable[Action]) -> None:
        self.name, self.client = client.name, client
        self.action: Action | None = None  # behind its latest call
        self.made: list[Step] = []  # in all its calls
        self._execution = execution
        self._inbox = client.inbox
        self._actions = iter(actions)
        self._coming: Action | None = None
        self._call: int | None = None
        self._last_thread = 0
        self._unfinished: Step | None = None
        self._reset()

    def _reset(self) -> None:
        self.fault: Fault | None = self.action.fault if self.action else None  # the next that is due
        self.loop = RetryLoop()
        self.is_waiting = False  # in its loop, until another task gets somewhere
        self.steps_made = self.tries = 0
        self.overslept_s = 0.0
        self._failing: FaultKind | None = None
        self._failures_left = 0

    @property
    def busy(self) -> bool:
        return self.client.busy

    @property
    def has_more(self) -> bool:
        """Ask only between calls: the next one may depend on the last answer."""
        if self.client.alive and self._coming is None:
            self._coming = next(self._actions, None)
        return self.client.alive and self._coming is not None

    @property
    def is_done(self) -> bool:
        return not self.busy and not self.has_more

    @property
    def next_step(self) -> Step | None:
        """In a fixed order: requests as they were sent, then the thread that moved last, then sleepers.
        Those take turns, or a heartbeat would starve the call."""
        steps = self._inbox.steps
        if len(steps) < 2:
            return steps[0] if steps else None
        last, awake = self._last_thread, [step for step in steps if step.kind != "sleep"]
        if not awake:
            return min(steps, key=lambda s: (s.thread <= last, s.thread))
        return min(awake, key=lambda s: (s.kind not in ON_SERVER, s.thread != last, s.thread))

    @property
    def is_blocked(self) -> bool:
        step = self.next_step
        return step is not None and bool(step.blocking) and step.source.is_blocked(step)

    def can_move(self) -> bool:
        if not self.busy:
            return self.has_more
        return bool(self._inbox.steps) and not self.is_waiting and not self.is_blocked

    def begin(self, *, at_barrier: bool = False) -> bool:
        """Start the next call that the worker may make. False if none is left."""
        while self.has_more:
            action, self._coming = self._coming, None
            if action and self._execution.begin(self.client, action, at_barrier=at_barrier):
                self.action, self._call = action, self.client.call
                self._reset()
                return True
        return False

    def end_if_raised(self) -> None:
        """An agent ends on an exception. Left idle, its half-done transaction would block the rest."""
        calls = self._execution.run.history.calls
        if self.client.alive and self._call is not None and calls[self._call].status == "raised":
            self._execution.kill(self.client, why="exits")

    def refresh(self) -> None:
        self._inbox.steps[:] = [step.source.refresh(step) for step in self._inbox.steps]

    def release(self, step: Step, *, skip_sleep: bool = False) -> None:
        """Let the step happen, or fail it if the call's fault is due. Follow with `settle`."""
        execution, fault = self._execution, self.fault
        self._finish_step()
        self._inbox.steps.remove(step)
        if step.kind == "resume":  # the request is counted already
            execution.log(self.client, "resume", step)
            step.source.release(step)
            return
        execution.log(self.client, "step", step, is_retry=self.loop.is_retry(step))
        self.loop.record(step)
        self.made.append(step)
        self._last_thread = step.thread
        if fault and fault.at == self.steps_made and can_fail(step, fault.kind):
            self._failing, self._failures_left = fault.kind, _FAILURES.get(fault.kind, 1)
            execution.run.faults_injected += 1
        self.steps_made += 1
        if self._failing and self._failures_left and self.busy and can_fail(step, self._failing):
            self._failures_left -= 1
            execution.note_failure(self.client, self._failing, step)
            step.source.fail(step, self._failing)
        else:
            self._unfinished = step
            step.source.release(step, skip_sleep=skip_sleep)

    def settle(self, silence_s: float = SILENCE_S) -> None:
        """Wait until the worker is at its next step, has answered, or has fallen silent."""
        execution, inbox = self._execution, self._inbox
        execution.accept_answer(self.client)
        started, look_s = time.monotonic(), _FIRST_LOOK_S
        while self.busy and not inbox.steps:
            if not execution.cluster.poll(look_s):
                look_s = min(2 * look_s, _LONGEST_LOOK_S)
            waited_s = time.monotonic() - started
            is_silent = waited_s > silence_s and self.busy and not inbox.steps
            # It may be asleep in a step, or after an answer, that has just come.
            if is_silent and (
                waited_s > execution.timeout_s or (self._is_at_rest() and not execution.cluster.poll(0))
            ):
                return
        if inbox.may_have_threads and self.client.worker.listener_fd is not None:
            self.await_rest()
        self._finish_step()

    def await_rest(self) -> None:
        deadline = time.monotonic() + _RESTLESS_S
        while self.client.alive and time.monotonic() < deadline:
            at_rest = self._is_at_rest()
            if not self._execution.cluster.poll(0):
                if at_rest:
                    return
                os.sched_yield()

    def _finish_step(self) -> None:
        step, self._unfinished = self._unfinished, None
        if step:
            step.source.finish(step)
            if self._execution.unsynced:
                self._execution.unsynced.record(step)

    def _is_at_rest(self) -> bool:
        return probes.at_rest(self._inbox.threads, [step.thread for step in self._inbox.steps])
