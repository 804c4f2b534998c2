"""The calls that `crash`, `power` and `faults` inject their faults in, and what comes before and after."""

from typing import NamedTuple

from msgspec.structs import replace

from harness.checks.actions import by, cancel, claim, dispatched, reconcile, release, reserve, settle
from harness.scenario.format import CAP, EXPOSURE, OPEN, SNAPSHOT, Action, Fault, FaultKind
from harness.targets.spec import Traits


class Case(NamedTuple):
    before: list[Action]
    call: Action
    least: int  # the exposure once the call has been retried or given up
    most: int
    cap: int = CAP

    def faulted(self, kind: FaultKind) -> list[Action]:
        return [*self.before, replace(self.call, fault=Fault(kind))]

    def retry(self, traits: Traits) -> list[Action]:
        return [self.call] if self.call.op and (traits.kind == "ledger" or traits.idempotent) else []

    def recovery(self, traits: Traits, extra: int = 0) -> list[Action]:
        """A new worker reads, retries, carries on, and tests the cap from both sides."""
        carry_on = [reserve("next", 1), claim("next", 1), reconcile("next", 1), settle("next", 1)]
        at_cap = [
            reserve("over", self.cap - self.least + 1),
            reserve("fill", self.cap - self.most - 1 - extra),
        ]
        return by("C", EXPOSURE, SNAPSHOT, *self.retry(traits), *carry_on, *at_cap)


def cases(traits: Traits) -> dict[str, Case]:
    old, held = [reserve("old", 10)], [reserve("old", 10), reserve("a", 30)]
    table = {
        "first open": Case([], OPEN, 0, 0),
        "open": Case(by("B", *old), OPEN, 10, 10),
        "first reserve": Case([], reserve("a", 30), 0, 30),
        "reserve": Case(old, reserve("a", 30), 10, 40),
        "refused reserve": Case([reserve("old", 60)], reserve("a", 41), 60, 60),
        "exposure": Case(old, EXPOSURE, 10, 10),
    }
    if traits.kind == "ledger":
        sent = [*old, *dispatched("a", 30)]
        table |= {
            "first reserve": table["first reserve"]._replace(least=30),
            "reserve": table["reserve"]._replace(least=40),
            "claim": Case(held, claim("a", 30), 40, 40),
            "reconcile": Case(sent, reconcile("a", 20), 30, 30),
            "breach": Case(sent, reconcile("a", 35), 45, 45),
            "cancel": Case(held, cancel("a"), 10, 10),
        }
    else:
        table |= {
            "settle": Case(held, settle("a", 20), 30 if traits.refunds else 40, 70),
            "release": Case(held, release("a"), 10, 40),
        }
    return {name: case for name, case in table.items() if traits.offers(case.call.call)}
