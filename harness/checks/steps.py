"""Short ways to write a workload's steps."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from harness.scenario.format import Scenario, Step
from harness.targets.spec import Traits

CAP = 100
OPEN = Step(call="open")
EXPOSURE = Step(call="exposure")
SNAPSHOT = Step(call="snapshot")
RESTART = Step(call="restart")


def reserve(op: str, amount: int, **intent: Any) -> Step:
    return Step(call="reserve", op=op, amount=amount, **intent)


def claim(op: str, amount: int, **intent: Any) -> Step:
    return Step(call="claim", op=op, amount=amount, **intent)


def reconcile(op: str, charged: int, evidence: str | None = None) -> Step:
    return Step(call="reconcile", op=op, amount=charged, evidence=evidence)


def cancel(op: str) -> Step:
    return Step(call="cancel", op=op)


def settle(op: str, charged: int) -> Step:
    return Step(call="settle", op=op, amount=charged)


def release(op: str) -> Step:
    return Step(call="release", op=op)


def dispatched(op: str, amount: int) -> list[Step]:
    return [reserve(op, amount), claim(op, amount)]


def long_op(number: int) -> str:
    """A name that fills sectors and pages quickly."""
    return f"op-{number:03}-".ljust(100, "x")


def by(worker: str, *steps: Step) -> list[Step]:
    return [replace(step, worker=worker) for step in steps]


def offers(traits: Traits, steps: Iterable[Step]) -> bool:
    return all(step.call in (*traits.calls, "open", "restart", "wipe") for step in steps)


def story(traits: Traits, steps: Iterable[Step], cap: int = CAP, **more: Any) -> Scenario:
    """A scenario of those steps that the target has calls for."""
    return Scenario(
        kind=traits.kind, cap=cap, steps=[step for step in steps if offers(traits, step.calls)], **more
    )
