"""Ledgers that each get one rule wrong, even with nothing else running."""

import ctypes
import json
from typing import Any

from ledger_rules import NO_CALL, Arguments, Call, Refusals
from ledgers import AppendOnly as Correct

# reserve


class RepeatIsAConflict(Correct):
    def reserve_refusals(self, known: Call, new: Call) -> Refusals:
        return super().reserve_refusals(known, new) | {"existing": False}


class ReservesASettledOpAgain(Correct):
    def reserve_refusals(self, known: Call, new: Call) -> Refusals:
        return super().reserve_refusals(NO_CALL if known.state == "settled" else known, new)


class IntentOmitsArguments(Correct):
    def new_call(self, op: str, tool: str, arguments: Arguments, maximum: int, quote: str) -> Call:
        return super().new_call(op, tool, {}, maximum, quote)


class IntentOmitsQuote(Correct):
    def new_call(self, op: str, tool: str, arguments: Arguments, maximum: int, quote: str) -> Call:
        return super().new_call(op, tool, arguments, maximum, "current")


class IntentDependsOnKeyOrder(Correct):
    def new_call(self, op: str, tool: str, arguments: Arguments, maximum: int, quote: str) -> Call:
        call = super().new_call(op, tool, arguments, maximum, quote)
        return call._replace(intent=json.dumps(json.loads(call.intent) | {"arguments": arguments}))


class ReservesWhenFrozen(Correct):
    def reserve_refusals(self, known: Call, new: Call) -> Refusals:
        return super().reserve_refusals(known, new) | {"frozen": False}


class FrozenHidesARepeat(Correct):
    def reserve_refusals(self, known: Call, new: Call) -> Refusals:
        return {"frozen": True} | super().reserve_refusals(known, new)


class RefusesTheExactCap(Correct):
    def reserve_refusals(self, known: Call, new: Call) -> Refusals:
        return super().reserve_refusals(known, new._replace(maximum=new.maximum + 1))


class AdmitsWhileUnderTheCap(Correct):
    def reserve_refusals(self, known: Call, new: Call) -> Refusals:
        return super().reserve_refusals(known, new) | {"budget_exceeded": self.total() >= self.cap}


class HoldsIn32Bits(Correct):
    def held(self, call: Call) -> int:
        return ctypes.c_int32(super().held(call)).value


# claim


class ClaimsWhenFrozen(Correct):
    def claim_refusals(self, known: Call, new: Call) -> Refusals:
        return super().claim_refusals(known, new) | {"frozen": False}


class ClaimsAMissingOp(Correct):
    def claim_refusals(self, known: Call, new: Call) -> Refusals:
        return super().claim_refusals(known, new) | {"missing": False}


class ClaimsAnotherIntent(Correct):
    def claim_refusals(self, known: Call, new: Call) -> Refusals:
        return super().claim_refusals(known, new) | {"other_intent": known.maximum != new.maximum}


class ClaimsACancelledOp(Correct):
    def claim_refusals(self, known: Call, new: Call) -> Refusals:
        return super().claim_refusals(known, new) | {"cancelled": False}


class ClaimsTwice(Correct):
    def claim_refusals(self, known: Call, new: Call) -> Refusals:
        return super().claim_refusals(known, new) | {"dispatched": known.state == "settled"}


class UnknownHoldsNothing(Correct):
    def held(self, call: Call) -> int:
        return 0 if call.state == "unknown" else super().held(call)


# reconcile


class BillsAMissingOp(Correct):
    def reconcile_refusals(self, known: Call, charged: int, evidence: str) -> Refusals:
        return super().reconcile_refusals(known, charged, evidence) | {"missing": False}


class ReplayIsAConflict(Correct):
    def reconcile_refusals(self, known: Call, charged: int, evidence: str) -> Refusals:
        return super().reconcile_refusals(known, charged, evidence) | {"replayed": False}


class ReplayIgnoresEvidence(Correct):
    def reconcile_refusals(self, known: Call, charged: int, evidence: str) -> Refusals:
        return super().reconcile_refusals(known, charged, evidence) | {"replayed": known.charged == charged}


class LastBillWins(Correct):
    def reconcile_refusals(self, known: Call, charged: int, evidence: str) -> Refusals:
        return super().reconcile_refusals(known, charged, evidence) | {"conflict": False}


class BillsBeforeDispatch(Correct):
    def reconcile_refusals(self, known: Call, charged: int, evidence: str) -> Refusals:
        return super().reconcile_refusals(known, charged, evidence) | {"not_dispatched": False}


class ReusesEvidence(Correct):
    def is_used(self, evidence: str) -> bool:
        return False


class ClampsABreach(Correct):
    def held(self, call: Call) -> int:
        return min(super().held(call), call.maximum)


class BreachDoesNotFreeze(Correct):
    def freezes(self, call: Call) -> bool:
        return False


class FreezesAtTheExactMaximum(Correct):
    def freezes(self, call: Call) -> bool:
        return (call.charged or 0) >= call.maximum


class FreezeLivesInOneHandle(Correct):
    frozen = False

    def save(self, call: Call) -> None:
        super().save(call)
        self.frozen |= self.freezes(call)

    def is_frozen(self) -> bool:
        return self.frozen


class BillKeepsTheMaximum(Correct):
    def held(self, call: Call) -> int:
        return max(call.maximum, call.charged) if call.charged is not None else super().held(call)


class ZeroBillKeepsTheMaximum(Correct):
    def held(self, call: Call) -> int:
        return 0 if call.state == "cancelled" else call.charged or call.maximum


# cancel


class CancelsAMissingOp(Correct):
    def cancel_refusals(self, known: Call) -> Refusals:
        return super().cancel_refusals(known) | {"missing": False}


class CancelKeepsTheHold(Correct):
    def held(self, call: Call) -> int:
        return call.maximum if call.charged is None else call.charged


class CancelForgetsTheOp(Correct):
    def find(self, op: str) -> Call:
        call = super().find(op)
        return NO_CALL if call.state == "cancelled" else call


class SecondCancelIsRefused(Correct):
    def cancel_refusals(self, known: Call) -> Refusals:
        return super().cancel_refusals(known) | {"dispatched": known.state != "reserved"}


class CancelsAfterDispatch(Correct):
    def cancel_refusals(self, known: Call) -> Refusals:
        return super().cancel_refusals(known) | {"dispatched": known.state == "settled"}


# readings and amounts


class RemainingStopsAtZero(Correct):
    def snapshot(self) -> dict[str, Any]:
        snapshot = super().snapshot()
        return snapshot | {"remaining": max(0, snapshot["remaining"])}


class TakesTrueForOne(Correct):
    def check(self, amount: int, least: int) -> None:
        super().check(int(amount) if isinstance(amount, int) else amount, least)


class TakesANegativeBill(Correct):
    def check(self, amount: int, least: int) -> None:
        super().check(abs(amount) if least == 0 and type(amount) is int else amount, least)
