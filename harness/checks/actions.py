"""Short ways to write a workload's actions."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from harness.scenario.format import CAP, Action, Scenario
from harness.targets.spec import Traits


def reserve(op: str, amount: int, **intent: Any) -> Action:
    return Action(call="reserve", op=op, amount=amount, **intent)


def claim(op: str, amount: int, **intent: Any) -> Action:
    return Action(call="claim", op=op, amount=amount, **intent)


def reconcile(op: str, charged: int, evidence: str | None = None) -> Action:
    return Action(call="reconcile", op=op, amount=charged, evidence=evidence)


def cancel(op: str) -> Action:
    return Action(call="cancel", op=op)


def settle(op: str, charged: int) -> Action:
    return Action(call="settle", op=op, amount=charged)


def release(op: str) -> Action:
    return Action(call="release", op=op)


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
