"""Agents that run freely on shared ops, and are killed at random."""

import random
import time
from collections.abc import Iterator
from itertools import islice

from harness.running.cluster import Client
from harness.running.execution import Execution
from harness.running.free import run_freely
from harness.running.task import Task
from harness.scenario.format import Action, Stress
from harness.targets.spec import Traits

MAX_AMOUNT = 40
_OPEN_TRIES = 3
_CALLS_ALONE = 10
_RECENT_OPS = 6  # agents work on the newest few, so that they meet


class Agents:
    def __init__(self, traits: Traits, stress: Stress) -> None:
        self._kind = traits.kind
        self._random = random.Random(stress.seed)
        self._shares_ops = traits.kind == "ledger" or traits.idempotent
        self._amounts: list[int] = []  # by op number
        self.calls_left = stress.calls

    def calls_of(self, client: Client, unanswered: Action | None = None) -> Iterator[Action]:
        """One process's calls. It starts by retrying the call in which the one before it was killed."""
        name = client.name
        for _ in range(_OPEN_TRIES):
            yield Action(name, "open")
        if unanswered and unanswered.op and self._shares_ops:
            yield unanswered
        while self.calls_left > 0 and client.opened:
            for action in self._paid_call(name):
                self.calls_left -= 1
                yield action

    def _paid_call(self, name: str) -> Iterator[Action]:
        rng = self._random
        if rng.random() < 0.1:
            yield Action(name, "exposure")
        if self._shares_ops and self._amounts and rng.random() < 0.5:
            number = rng.randrange(max(len(self._amounts) - _RECENT_OPS, 0), len(self._amounts))
        else:
            number = len(self._amounts)
            self._amounts.append(rng.randint(1, MAX_AMOUNT))
        op, amount = f"op-{number}", self._amounts[number]
        # Every agent that meets this op gets the same bill for it, and the same wish to call it off.
        bill, calls_off = number * 7 % (amount + 1) // 2, number % 5 == 0
        yield Action(name, "reserve", op, amount)
        if self._kind == "guard":
            yield Action(name, "release", op) if calls_off else Action(name, "settle", op, bill)
        elif calls_off and rng.random() < 0.5:
            yield Action(name, "cancel", op)
        else:
            yield Action(name, "claim", op, amount)
            yield Action(name, "reconcile", op, bill)


def run_stress(execution: Execution, stress: Stress) -> None:
    agents = Agents(execution.traits, stress)
    rng = random.Random(stress.seed + 1)
    kills_due = sorted(rng.randrange(stress.calls) for _ in range(stress.kills))
    names = [f"W{number}" for number in range(1, stress.workers + 1)]
    run = execution.run

    def agent(name: str, unanswered: Action | None = None, calls: int | None = None) -> Task:
        client = execution.clients.get(name) or execution.start_client(name, None)
        return Task(execution, client, islice(agents.calls_of(client, unanswered), calls))

    # With company a target may refuse or raise all it likes, so first it has to show that it works alone.
    run_freely(execution, [agent(names[0], calls=_CALLS_ALONE)])
    tasks = [agent(name) for name in names if not run.is_over]
    events_seen, deadline = -1, 0.0
    while busy := [task for task in tasks if task.busy or task.begin()]:
        if events_seen != (events_seen := len(run.events)):
            deadline = time.monotonic() + execution.timeout_s
        if time.monotonic() > deadline:
            execution.give_up()
        elif kills_due and agents.calls_left <= kills_due[-1]:
            kills_due.pop()
            killed = rng.choice(busy)
            time.sleep(rng.random() / 2000)
            execution.kill(killed.client, why="killed")
            tasks[tasks.index(killed)] = agent(killed.name, killed.action)
        else:
            execution.cluster.poll(deadline - time.monotonic())
