"""Moves gated workers one storage step at a time, in the order that a list of choices gives.

Where the list ends, the worker that moved last goes on until it finishes or has to wait.
"""

import random
import time
from collections import deque

from harness.gate.access import Access
from harness.running.actor import Actor
from harness.running.disk import Disk
from harness.running.lanes import Lane
from harness.running.power import Power
from harness.running.record import Decision
from harness.running.stage import Stage
from harness.scenario.format import Fault
from harness.scenario.schedule import PRESS_ON

MAX_WAITS = 400  # retries of one call that are hurried through
MAX_HURRY_S = 300.0  # virtual time that one call may wait
STALL_S = 6.0  # real time: a little over the commonest timeout
_MIN_HURRY_S = 0.01
_MAX_PRESSING_S = 0.5  # real time, for loops whose sleeps the gate cannot skip
_LAST_CHANCE_S = 1.0  # real time that a call still gets after all its virtual waiting
_SWITCH_CHANCE = 0.15
_INERT = frozenset({"open", "read", "stat", "list", "sleep", "sync"})


class Scheduler:
    def __init__(
        self,
        stage: Stage,
        lanes: list[Lane],
        choices: list[str],
        dice: random.Random | None,
        disk: Disk | None,
        power: Power | None,
    ) -> None:
        self._stage = stage
        self._actors = [Actor(stage, lane, disk) for lane in lanes]
        self._choices = deque(choices)
        self._power = power
        self._dice = dice
        self._current: Actor | None = None
        self._pressing: Actor | None = None
        self._pressing_until = 0.0
        self._has_pressed = self._has_stalled = False
        self._deadline = 0.0

    def run(self) -> None:
        self._extend_deadline()
        if len(self._actors) > 1:
            self._stage.run.decisions.clear()  # a search varies the last group of a scenario
        for actor in self._actors:
            self._stage.gate(actor.handle)
            actor.handle.controlled = True
        while not all(actor.done for actor in self._actors):
            if time.monotonic() > self._deadline:
                self._stage.give_up(*(actor.handle for actor in self._actors if actor.handle.busy))
            elif mover := self._choose():
                self._move(mover)
            else:
                self._break_standstill()
        self._stage.run.diverged |= bool(self._choices)
        for actor in self._actors:
            if not self._power:  # the disk model has to see every step of a helper thread, later
                actor.handle.let_go()

    def _choose(self) -> Actor | None:
        current = self._current
        if current and current.waiting and current is self._pressing and self._may_press_on(current):
            return self._hurry(current)
        goes_on = current is not None and current.can_move()
        if current and goes_on and (access := current.pending) and current.retries.is_repeat(access):
            return current
        movers = {
            each.name: each for each in self._actors if (goes_on if each is current else each.can_move())
        }
        if not movers:
            return None
        options = tuple(movers)
        if current and current.waiting and not self._has_pressed and not self._is_at_lock(current):
            options += (current.name + PRESS_ON,)
        if len(options) == 1:
            return movers[options[0]]
        chosen = self._decide(options, current.name if current and goes_on else "")
        if current and chosen.endswith(PRESS_ON):
            return self._press_on(current)
        return movers[chosen]

    def _decide(self, options: tuple[str, ...], current: str) -> str:
        chosen = current or options[0]
        if self._choices:
            wanted = self._choices.popleft()
            self._stage.run.diverged |= wanted not in options
            chosen = wanted if wanted in options else chosen
        elif self._dice and (not current or self._dice.random() < _SWITCH_CHANCE):
            chosen = self._dice.choice([option for option in options if option != current])
        self._stage.run.decisions.append(Decision(options, chosen, current, len(self._stage.run.events)))
        return chosen

    def _move(self, actor: Actor, *, forced: bool = False) -> None:
        if actor is not self._current:
            self._current, self._pressing = actor, None
            actor.take_turn()
        access = actor.pending
        if not actor.handle.busy and not forced:
            if not actor.begin_call():
                return
            access = None
        elif access is None:
            actor.resume_session()
            actor.settle()
        elif self._strikes(actor, at_end=False):
            return
        elif (fault := actor.fault) and fault == Fault("stall", actor.steps_made) and not self._has_stalled:
            self._stall(actor)
            return
        elif not forced and actor.is_locked_out(access):
            actor.waiting = actor.has_waited = True
            return
        else:
            actor.finish_step()
            actor.make_step(access, really_sleep=forced)
        self._after_move(actor, access)

    def _after_move(self, actor: Actor, made: Access | None) -> None:
        if not actor.handle.busy:
            self._extend_deadline()
            self._strikes(actor, at_end=True)
            if len(self._actors) > 1 and actor.has_raised:
                # An agent ends on an exception. Left idle, its half-done transaction would block the rest.
                self._stage.kill(actor.handle, mishap="exits")
                actor.await_session_end()
            self._wake_others(actor)
            return
        # Two retry loops would wake each other for ever, so a worker that has waited wakes nobody.
        if made and made.action not in _INERT and not actor.has_waited:
            self._wake_others(actor)
        if (access := actor.pending) and actor.retries.is_waiting(access):
            actor.waiting = actor.has_waited = True

    def _wake_others(self, mover: Actor) -> None:
        for actor in self._actors:
            if actor is not mover:
                actor.waiting = False
                if actor.handle.busy and not actor.handle.held and actor.blocked_session is None:
                    actor.await_rest()

    def _strikes(self, actor: Actor, *, at_end: bool) -> bool:
        """Kill the worker or cut the power, if the call's fault is due."""
        fault, step = actor.fault, actor.lane.step
        if not fault or fault.kind not in ("kill", "power_cut") or not actor.handle.alive:
            return False
        if self._power and self._power.surveyed is step:
            self._power.survey(None if at_end else actor.steps_made)
            return False
        if not at_end and fault.at != actor.steps_made:
            return False
        self._stage.run.struck += 1
        if self._power and fault.kind == "power_cut":
            self._power.cut(fault.keep)
        else:
            if at_end:
                self._stage.take_back_answer(actor.handle)
            self._stage.kill(actor.handle, mishap="killed")
            actor.await_session_end()
        self._extend_deadline()
        self._wake_others(actor)
        return True

    def _stall(self, staller: Actor) -> None:
        """The others run freely, on the real clock, until they finish or the time is up."""
        stage, others = self._stage, [actor for actor in self._actors if actor is not staller]
        stage.run.struck += 1
        stage.log(staller.handle, "stalls", staller.pending)
        self._has_stalled = True
        until = time.monotonic() + max(STALL_S, stage.traits.recovery_s + 1)
        for actor in others:
            actor.handle.let_go()
        while (left_s := until - time.monotonic()) > 0 and [
            each for each in others if each.handle.busy or each.lane.begin_next()
        ]:
            stage.pump(left_s)
        for actor in others:
            actor.handle.controlled = True
            if actor.has_raised:
                stage.kill(actor.handle, mishap="exits")
        self._extend_deadline()

    def _press_on(self, actor: Actor) -> Actor:
        if not self._owns_clock(actor):
            time.sleep(self._stage.traits.recovery_s)  # a lease on a clock that is not ours
            self._extend_deadline()
        self._pressing, self._has_pressed = actor, True
        self._pressing_until = time.monotonic() + _MAX_PRESSING_S
        return self._hurry(actor)

    def _may_press_on(self, actor: Actor) -> bool:
        is_skippable = actor.pending is not None and actor.pending.action == "sleep"
        has_time = is_skippable or time.monotonic() < self._pressing_until
        return actor.waits < MAX_WAITS and has_time and not self._is_at_lock(actor)

    def _hurry(self, actor: Actor) -> Actor:
        """Let it try again, after a sleep that grows: oversleeping is something every sleeper must bear."""
        if actor.hurried_s < MAX_HURRY_S + self._stage.traits.recovery_s:
            extra_s = max(actor.hurried_s / 4, _MIN_HURRY_S)
            actor.hurried_s += extra_s
            self._stage.bench.board.skipped_s += extra_s
        actor.waits += 1
        actor.waiting = False
        return actor

    def _break_standstill(self) -> None:
        """Nobody can move, so only time, or a helper thread of a worker that has answered, can help."""
        holders = [actor for actor in self._actors if actor.handle.held]
        if not holders:
            for actor in self._actors:
                actor.resume_session()  # so that the server can find a deadlock
            busy = [actor for actor in self._actors if actor.handle.busy]
            self._stage.pump(self._deadline - time.monotonic())
            for actor in busy:
                if not actor.handle.busy:
                    actor.finish_step()
                    self._after_move(actor, None)
            return
        actor = min(holders, key=lambda each: (self._is_at_lock(each), each.waits))
        if actor.waits < MAX_WAITS and self._may_skip_time(actor) and not self._is_at_lock(actor):
            self._stage.run.took_shortcut |= self._stage.traits.recovery_s > 0
            self._move(self._hurry(actor))
            return
        if actor.waits == MAX_WAITS and self._may_skip_time(actor):
            self._deadline = min(
                self._deadline, time.monotonic() + _LAST_CHANCE_S + self._stage.traits.recovery_s
            )
        actor.waits += 1
        actor.waiting = False
        self._move(actor, forced=True)

    def _is_at_lock(self, actor: Actor) -> bool:
        return bool(actor.pending and actor.pending.blocking)

    def _owns_clock(self, actor: Actor) -> bool:
        return self._stage.traits.store == "directory" and not actor.handle.has_threads

    def _may_skip_time(self, actor: Actor) -> bool:
        return self._owns_clock(actor) and actor.handle.busy and self._stage.skips_time

    def _extend_deadline(self) -> None:
        self._deadline = time.monotonic() + self._stage.patience_s
