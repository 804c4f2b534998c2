"""Short ways to write a workload's actions."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from harness.scenario.format import Action, Scenario
from harness.targets.spec import Traits

CAP = 100
OPEN = Action(call="open")
EXPOSURE = Action(call="exposure")
SNAPSHOT = Action(call="snapshot")
RESTART = Action(call="restart")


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


def dispatched(op: str, amount: int) -> list[Action]:
    return [reserve(op, amount), claim(op, amount)]


def long_op(number: int) -> str:
    """A name that fills sectors and pages quickly."""
    return f"op-{number:03}-".ljust(100, "x")


def by(worker: str, *actions: Action) -> list[Action]:
    return [replace(action, worker=worker) for action in actions]


def offers(traits: Traits, actions: Iterable[Action]) -> bool:
    return all(action.call in (*traits.calls, "open", "restart", "wipe") for action in actions)


def story(traits: Traits, actions: Iterable[Action], cap: int = CAP, **more: Any) -> Scenario:
    """A scenario of those actions that the target has calls for."""
    return Scenario(
        kind=traits.kind,
        cap=cap,
        actions=[action for action in actions if offers(traits, action.calls)],
        **more,
    )
