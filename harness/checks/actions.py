"""Short ways to write a workload's actions."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from msgspec.structs import replace

from harness.scenario.format import CAP, Action, Scenario
from harness.targets.spec import Traits

# Each takes an op, then an amount if the call has one. Worker A makes it, unless `by` names another.
reserve = partial(Action, "A", "reserve")
claim = partial(Action, "A", "claim")
cancel = partial(Action, "A", "cancel")
settle = partial(Action, "A", "settle")
release = partial(Action, "A", "release")


def reconcile(op: str, charged: int, evidence: str | None = None) -> Action:
    return Action(call="reconcile", op=op, amount=charged, evidence=evidence)


def dispatched(op: str, amount: int, **intent: Any) -> list[Action]:
    return [reserve(op, amount, **intent), claim(op, amount, **intent)]


def long_op(number: int) -> str:
    """A name that fills sectors and pages quickly."""
    return f"op-{number:03}-".ljust(100, "x")


def by(worker: str, *actions: Action) -> list[Action]:
    return [replace(action, worker=worker) for action in actions]


def story(traits: Traits, actions: Iterable[Action], cap: int = CAP, **more: Any) -> Scenario:
    """A scenario of those actions that the target has calls for."""
    possible = [action for action in actions if all(traits.offers(call.call) for call in action.calls)]
    return Scenario(kind=traits.kind, cap=cap, actions=possible, **more)
