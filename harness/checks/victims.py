"""The calls that `crash`, `power` and `faults` strike, each with what comes before and after it."""

from typing import NamedTuple

from msgspec.structs import replace

from harness.checks.steps import (
    CAP,
    EXPOSURE,
    OPEN,
    SNAPSHOT,
    by,
    cancel,
    claim,
    dispatched,
    offers,
    reconcile,
    release,
    reserve,
    settle,
)
from harness.scenario.format import Fault, FaultKind, Step
from harness.targets.spec import Traits


class Victim(NamedTuple):
    before: list[Step]
    call: Step
    least: int  # the exposure once the call has been retried or given up
    most: int
    cap: int = CAP

    def struck(self, kind: FaultKind) -> list[Step]:
        return [*self.before, replace(self.call, fault=Fault(kind))]

    def retry(self, traits: Traits) -> list[Step]:
        return [self.call] if self.call.op and (traits.kind == "ledger" or traits.idempotent) else []

    def recovery(self, traits: Traits, extra: int = 0) -> list[Step]:
        """A new worker reads, retries, carries on, and feels for the cap from both sides."""
        carry_on = [reserve("next", 1), claim("next", 1), reconcile("next", 1), settle("next", 1)]
        at_cap = [
            reserve("over", self.cap - self.least + 1),
            reserve("fill", self.cap - self.most - 1 - extra),
        ]
        return by("C", EXPOSURE, SNAPSHOT, *self.retry(traits), *carry_on, *at_cap)


def victims(traits: Traits) -> dict[str, Victim]:
    old, held = [reserve("old", 10)], [reserve("old", 10), reserve("a", 30)]
    table = {
        "first open": Victim([], OPEN, 0, 0),
        "open": Victim(by("B", *old), OPEN, 10, 10),
        "first reserve": Victim([], reserve("a", 30), 0, 30),
        "reserve": Victim(old, reserve("a", 30), 10, 40),
        "refused reserve": Victim([reserve("old", 60)], reserve("a", 41), 60, 60),
        "exposure": Victim(old, EXPOSURE, 10, 10),
    }
    if traits.kind == "ledger":
        sent = [*old, *dispatched("a", 30)]
        table |= {
            "first reserve": table["first reserve"]._replace(least=30),
            "reserve": table["reserve"]._replace(least=40),
            "claim": Victim(held, claim("a", 30), 40, 40),
            "reconcile": Victim(sent, reconcile("a", 20), 30, 30),
            "breach": Victim(sent, reconcile("a", 35), 45, 45),
            "cancel": Victim(held, cancel("a"), 10, 10),
        }
    else:
        table |= {
            "settle": Victim(held, settle("a", 20), 30 if traits.refunds else 40, 70),
            "release": Victim(held, release("a"), 10, 40),
        }
    return {name: victim for name, victim in table.items() if offers(traits, [victim.call])}
