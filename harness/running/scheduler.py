"""Moves a group of tasks one step at a time, and tells those that can move from those that wait."""

import time
from collections.abc import Callable

from harness.running.choices import Chooser
from harness.running.execution import Execution
from harness.running.free import run_for
from harness.running.interruptions import interrupt, stall
from harness.running.record import Decision
from harness.running.task import SILENCE_S, Task
from harness.scenario.schedule import KEEP_TRYING
from harness.steps import probes
from harness.steps.conflicts import conflict
from harness.steps.step import ONLY_LOOKS, Step

MAX_TRIES = 400  # rounds of a call's retry loops that are hurried through
MAX_OVERSLEEP_S = 300.0  # virtual time that is added to a call's sleeps
_FEW_TRIES = 8
_MIN_OVERSLEEP_S = 0.01
_MAX_SPINNING_S = 0.5  # real time, for a loop whose pauses cannot be skipped


class Scheduler:
    def __init__(self, execution: Execution, tasks: list[Task], chooser: Chooser) -> None:
        self._execution, self._run, self._tasks, self._chooser = execution, execution.run, tasks, chooser
        self._current: Task | None = None
        self._keeps_trying: Task | None = None  # it was chosen to, although it waits for another
        self._spins_until = 0.0
        self._has_kept_trying = False
        self._is_alone = len(tasks) == 1  # nothing but time can help the current task
        self._ended_at = self._progressed_at = time.monotonic()

    def run(self) -> None:
        if len(self._tasks) > 1:
            self._run.decisions.clear()  # a search varies the last group of a scenario
        for task in self._tasks:
            task.client.inbox.is_holding = True
        while not all(task.is_done for task in self._tasks):
            if self._is_overdue():
                self._finish_freely()
            elif mover := self._choose() or self._end_standstill():
                self._move(mover)
        self._run.diverged |= not self._chooser.has_followed

    def _choose(self) -> Task | None:
        current = self._current
        step = current.next_step if current and current.busy else None
        goes_on = current is not None and current.can_move()
        if current and goes_on and step and current.loop.is_retry(step) and not self._may_be_work(current):
            return current
        ready = {each.name: each for each in self._tasks if (goes_on if each is current else each.can_move())}
        options = tuple(ready)
        if ready and current and current.is_waiting and not self._has_kept_trying:
            options += (current.name + KEEP_TRYING,)
        if len(options) < 2:
            return ready[options[0]] if ready else None
        name = current.name if current and goes_on else ""
        chosen = self._chooser.choose(options, name)
        awaited = [
            step
            for task in self._tasks
            if task.busy and task.name not in ready
            for step in (*task.loop.body, *task.client.inbox.steps)
        ]
        self._run.decisions.append(Decision(options, chosen, name, len(self._run.events), step, awaited))
        self._is_alone = False
        return self._keep_trying(current) if current and chosen.endswith(KEEP_TRYING) else ready[chosen]

    def _move(self, task: Task) -> None:
        if task is not self._current:
            self._current, self._keeps_trying = task, None
            task.refresh()
        step = task.next_step
        if step and task.is_done:  # a helper thread goes on after the last answer
            self._make_step(task, step)
            return
        if step is None or not task.busy:
            if not task.begin():
                return
            task.settle()
        elif task.fault and (task.fault.kind, task.fault.at) == ("stall", task.steps_made):
            stall(self._execution, task, [other for other in self._tasks if other is not task])
            self._ended_at = self._progressed_at = time.monotonic()
        elif not interrupt(self._execution, task, at_end=False):
            self._make_step(task, step)
        if not task.busy:
            self._after_call(task)
        elif step := task.next_step:
            self._look_at_next_step(task, step)

    def _make_step(self, task: Task, step: Step) -> None:
        is_progress = task.loop.is_progress(step) and step.kind != "resume"
        blocks = step.blocking in ("flock", "fcntl") and self._is_alone and task.is_blocked
        task.release(step, skip_sleep=step.kind == "sleep" and self._skips_time(task, step))
        task.settle(0 if blocks else SILENCE_S)
        if is_progress and step.kind != "sleep":
            self._progressed_at = time.monotonic()
        if step.kind not in ONLY_LOOKS:
            self._wake_others(task, lambda own: is_progress and conflict(step, own))

    def _look_at_next_step(self, task: Task, step: Step) -> None:
        if task.is_blocked:
            self._execution.log(task.client, "wait", step, is_retry=task.tries > 0)
        elif task.loop.starts_over(step):
            if task is self._keeps_trying:
                task.is_waiting = step.kind != "sleep" and time.monotonic() > self._spins_until
            else:
                task.is_waiting = self._waits_for_another(task)
                self._is_alone |= not task.is_waiting
            task.is_waiting |= task.tries >= MAX_TRIES
            if not task.is_waiting:
                self._try_again(task, step)

    def _waits_for_another(self, task: Task) -> bool:
        rivals = [other for other in self._tasks if other is not task and not other.is_done]
        return any(conflict(step, own) for other in rivals for step in other.made for own in task.loop.body)

    def _may_be_work(self, task: Task) -> bool:
        """A few rounds that nobody caused are the call's own code, such as one check for each limit."""
        return task.tries <= _FEW_TRIES and not (self._run.faults_injected or self._waits_for_another(task))

    def _after_call(self, task: Task) -> None:
        interrupt(self._execution, task, at_end=True)
        self._ended_at = self._progressed_at = time.monotonic()
        if len(self._tasks) > 1:
            self._is_alone = False
            task.end_if_raised()
        self._wake_others(task, lambda _: True)

    def _wake_others(self, mover: Task, affects: Callable[[Step], bool]) -> None:
        for task in self._tasks:
            if task is mover or not task.busy:
                continue
            task.is_waiting = task.is_waiting and not any(map(affects, task.loop.body))
            if not task.next_step:  # it is silent, and may have waited for just that
                task.await_rest()

    def _keep_trying(self, task: Task) -> Task:
        step = task.next_step
        assert step
        if self._execution.store.is_server or not self._is_on_our_clock(task, step):
            time.sleep(self._execution.traits.recovery_s)  # so that a lease runs out
            self._ended_at = self._progressed_at = time.monotonic()
        self._keeps_trying, self._has_kept_trying = task, True
        self._spins_until = time.monotonic() + _MAX_SPINNING_S
        self._try_again(task, step)
        return task

    def _try_again(self, task: Task, step: Step) -> None:
        """The sleep before each round grows: oversleeping is something that every sleeper must bear."""
        task.is_waiting = False
        task.tries += 1
        limit_s = MAX_OVERSLEEP_S + self._execution.traits.recovery_s
        if task.overslept_s < limit_s and self._skips_time(task, step):
            extra_s = max(task.overslept_s / 4, _MIN_OVERSLEEP_S)
            task.overslept_s += extra_s
            self._execution.clock.skipped_s += extra_s

    def _skips_time(self, task: Task, step: Step) -> bool:
        """Beside a rival that stands still, any time may pass. Alone, the wait must really be over."""
        if not self._is_alone:
            return True
        skips = task.tries < MAX_TRIES and self._execution.may_skip_recovery()
        skips = skips and self._is_on_our_clock(task, step)
        self._run.took_shortcut |= skips and self._execution.traits.recovery_s > 0
        return skips

    def _is_on_our_clock(self, task: Task, step: Step) -> bool:
        """The programs that a worker starts are not."""
        return probes.is_thread_of(task.client.inbox.pid, step.thread)

    def _end_standstill(self) -> Task | None:
        """Nobody can move. Give each waiter a round in turn, and then let the blocked ones block."""
        self._is_alone, self._keeps_trying = True, None
        holders = [task for task in self._tasks if task.next_step]
        if not holders:
            busy = [task for task in self._tasks if task.busy]
            self._execution.cluster.poll(SILENCE_S / 10)
            for task in busy:
                if task.next_step or not task.busy:
                    task.settle()
                if not task.busy:
                    self._after_call(task)
            return None
        task = min(holders, key=lambda each: (each.is_blocked, each.tries))
        assert task.next_step
        task.loop.shift()
        self._try_again(task, task.next_step)
        return task

    def _is_overdue(self) -> bool:
        execution, now = self._execution, time.monotonic()
        waited_s = now - self._progressed_at + execution.call_timeout_s / 2
        return max(waited_s, now - self._ended_at) > execution.timeout_s

    def _finish_freely(self) -> None:
        """A call is stuck only if it cannot finish under the kernel's own, fair scheduler either."""
        execution = self._execution
        had_choices = sum(not task.is_done for task in self._tasks) > 1
        left_s = self._progressed_at + execution.timeout_s - time.monotonic()
        if run_for(execution, self._tasks, max(left_s, execution.call_timeout_s / 2)):
            self._run.diverged |= had_choices
        else:
            execution.give_up()
        self._ended_at = self._progressed_at = time.monotonic()
