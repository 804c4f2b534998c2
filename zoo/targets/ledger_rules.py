"""A ledger's rules, without a store. Refusals are tables, so that a variant can change one row."""

import json
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from amounts import check_amount

Refusals = dict[str, bool]
Arguments = dict[str, str]


class Call(NamedTuple):
    op: str
    intent: str
    maximum: int
    state: str = "reserved"
    charged: int | None = None
    evidence: str | None = None


NO_CALL = Call("", "", 0, "missing")


def first_of(refusals: Refusals) -> str | None:
    return next((outcome for outcome, applies in refusals.items() if applies), None)


def check_texts(*texts: object) -> None:
    for text in texts:
        if not isinstance(text, str) or not 1 <= len(text) <= 128 or "\0" in text:
            raise ValueError(f"bad text: {text!r}")


class Ledger(ABC):
    """Only the calls that a ledger must have."""

    cap: int

    @abstractmethod
    def transaction(self, step: str) -> AbstractContextManager[object]: ...

    @abstractmethod
    def find(self, op: str) -> Call: ...

    @abstractmethod
    def save(self, call: Call) -> None: ...

    @abstractmethod
    def calls(self) -> list[Call]: ...

    def total(self) -> int:
        return sum(map(self.held, self.calls()))

    def is_frozen(self) -> bool:
        return any(map(self.freezes, self.calls()))

    def is_used(self, evidence: str) -> bool:
        return any(call.evidence == evidence for call in self.calls())

    def held(self, call: Call) -> int:
        return call.maximum if call.state in ("reserved", "unknown") else call.charged or 0

    def freezes(self, call: Call) -> bool:
        return (call.charged or 0) > call.maximum

    def check(self, amount: int, least: int) -> None:
        check_amount(amount, least)

    def new_call(self, op: str, tool: str, arguments: Arguments, maximum: int, quote: str) -> Call:
        self.check(maximum, least=1)
        check_texts(op, tool, quote)
        intent = {"tool": tool, "arguments": arguments, "maximum": maximum, "quote": quote, "currency": "USD"}
        return Call(op, json.dumps(intent, sort_keys=True), maximum)

    def reserve_refusals(self, known: Call, new: Call) -> Refusals:
        return {
            "existing": known.intent == new.intent,
            "conflict": known.state != "missing",
            "frozen": self.is_frozen(),
            "budget_exceeded": self.total() + new.maximum > self.cap,
        }

    def reserve(self, op: str, tool: str, arguments: Arguments, maximum: int, quote: str) -> str:
        new = self.new_call(op, tool, arguments, maximum, quote)
        with self.transaction("reserve"):
            if refusal := first_of(self.reserve_refusals(self.find(op), new)):
                return refusal
            self.save(new)
        return "reserved"

    def claim_refusals(self, known: Call, new: Call) -> Refusals:
        return {
            "frozen": self.is_frozen(),
            "missing": known.state == "missing",
            "other_intent": known.state != "missing" and known.intent != new.intent,
            "cancelled": known.state == "cancelled",
            "dispatched": known.state in ("unknown", "settled"),
        }

    def claim(self, op: str, tool: str, arguments: Arguments, maximum: int, quote: str) -> Any:
        new = self.new_call(op, tool, arguments, maximum, quote)
        with self.transaction("claim"):
            if first_of(self.claim_refusals(self.find(op), new)):
                return None
            self.save(new._replace(state="unknown"))
        return json.loads(new.intent)

    def reconcile_refusals(self, known: Call, charged: int, evidence: str) -> Refusals:
        return {
            "missing": known.state == "missing",
            "replayed": (known.charged, known.evidence) == (charged, evidence),
            "conflict": known.state == "settled",
            "not_dispatched": known.state in ("reserved", "cancelled"),
            "evidence_conflict": known.evidence != evidence and self.is_used(evidence),
        }

    def reconcile(self, op: str, charged: int, evidence: str) -> str:
        self.check(charged, least=0)
        check_texts(op, evidence)
        with self.transaction("settle"):
            known = self.find(op)
            if refusal := first_of(self.reconcile_refusals(known, charged, evidence)):
                return refusal
            self.save(known._replace(op=op, state="settled", charged=charged, evidence=evidence))
        return "bound_breached" if charged > known.maximum else "settled"

    def exposure(self) -> int:
        with self.transaction("read"):
            return self.total()


class FullLedger(Ledger):
    """With `cancel` and `snapshot`."""

    def cancel_refusals(self, known: Call) -> Refusals:
        return {"missing": known.state == "missing", "dispatched": known.state in ("unknown", "settled")}

    def cancel(self, op: str) -> str:
        check_texts(op)
        with self.transaction("cancel"):
            known = self.find(op)
            if refusal := first_of(self.cancel_refusals(known)):
                return refusal
            if known.state not in ("cancelled", "missing"):
                self.save(known._replace(state="cancelled"))
        return "cancelled"

    def snapshot(self) -> dict[str, Any]:
        with self.transaction("read"):
            exposure, frozen, calls = self.total(), self.is_frozen(), sorted(self.calls())
        shown = ("op", "state", "maximum", "charged", "evidence")
        return {
            "cap": self.cap,
            "exposure": exposure,
            "remaining": self.cap - exposure,
            "frozen": frozen,
            "calls": [{field: getattr(call, field) for field in shown} for call in calls],
        }
