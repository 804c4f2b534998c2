"""Agents that run freely on shared ops, and are killed at random. A synthetic provider bills them."""

import random
import time
from collections.abc import Iterator
from itertools import islice

from harness.history import Call
from harness.running.etiquette import Etiquette
from harness.running.free import run_freely
from harness.running.lanes import Lane
from harness.running.stage import Stage
from harness.scenario.format import Action, Stress

MAX_AMOUNT = 40
_OPEN_TRIES = 3
_STEPS_ALONE = 10
_RECENT_OPS = 6  # agents work on the newest few, so that they meet


class Agents:
    def __init__(self, stage: Stage, stress: Stress) -> None:
        self._stage = stage
        self._dice = random.Random(stress.seed)
        self._shares_ops = stage.traits.kind == "ledger" or stage.traits.idempotent
        self._amounts: list[int] = []  # by op number
        self.calls_left = stress.calls

    def life(self, name: str, unanswered: Action | None = None) -> Iterator[Action]:
        """One process's calls. It starts by retrying the call in which the one before it was killed."""
        handle = self._stage.handle(name)
        for _ in range(_OPEN_TRIES):
            yield Action(name, "open")
        if unanswered and unanswered.op and self._shares_ops:
            yield unanswered
        while self.calls_left > 0 and handle.opened:
            for step in self._errand(name):
                self.calls_left -= 1
                yield step

    def _errand(self, name: str) -> Iterator[Action]:
        dice = self._dice
        if dice.random() < 0.1:
            yield Action(name, "exposure")
        if self._shares_ops and self._amounts and dice.random() < 0.5:
            number = dice.randrange(max(len(self._amounts) - _RECENT_OPS, 0), len(self._amounts))
        else:
            number = len(self._amounts)
            self._amounts.append(dice.randint(1, MAX_AMOUNT))
        op, amount = f"op-{number}", self._amounts[number]
        # Every agent that meets this op gets the same bill for it, and the same wish to call it off.
        bill, calls_off = number * 7 % (amount + 1) // 2, number % 5 == 0
        yield Action(name, "reserve", op, amount)
        if self._stage.traits.kind == "guard":
            yield Action(name, "release", op) if calls_off else Action(name, "settle", op, bill)
        elif calls_off and dice.random() < 0.5:
            yield Action(name, "cancel", op)
        else:
            yield Action(name, "claim", op, amount)
            yield Action(name, "reconcile", op, bill)


def run_stress(stage: Stage, etiquette: Etiquette, stress: Stress) -> None:
    agents = Agents(stage, stress)
    dice = random.Random(stress.seed + 1)
    kills_due = sorted(dice.randrange(stress.calls) for _ in range(stress.kills))
    names = [f"W{number}" for number in range(1, stress.workers + 1)]
    # With company a target may refuse or raise all it likes, so first it has to show that it works alone.
    run_freely(stage, [Lane(stage, etiquette, names[0], islice(agents.life(names[0]), _STEPS_ALONE))])
    lanes = [Lane(stage, etiquette, name, agents.life(name)) for name in names if not stage.run.is_over]
    calls: list[Call] = stage.run.history.calls
    calls_seen, deadline = -1, 0.0
    while busy := [lane for lane in lanes if lane.handle.busy or lane.begin_next()]:
        if calls_seen != (calls_seen := 2 * len(calls) - len(busy)):
            deadline = time.monotonic() + stage.patience_s
        if time.monotonic() > deadline:
            stage.give_up(*(lane.handle for lane in busy))
        elif kills_due and agents.calls_left <= kills_due[-1]:
            kills_due.pop()
            victim = dice.choice(busy)
            time.sleep(dice.random() / 2000)
            stage.kill(victim.handle, mishap="killed")
            name = victim.handle.name
            lanes[lanes.index(victim)] = Lane(stage, etiquette, name, agents.life(name, victim.step))
        else:
            stage.pump(deadline - time.monotonic())
