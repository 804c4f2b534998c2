"""From a scenario's step to the arguments that a target gets, and the call that the history records."""

from harness.history import Call
from harness.scenario.format import Action
from harness.targets.spec import Traits


def to_request(step: Action, traits: Traits, store: str, cap: int) -> tuple[Call, tuple[object, ...]]:
    assert step.call is not None and step.call != "restart" and step.call != "wipe"
    call = Call(step.worker, step.call, 0, 0, op=step.op, amount=step.amount or 0)
    amount = step.amount if step.bad_amount is None else step.bad_amount
    if step.bad_amount is not None:
        call.bad_amount = repr(step.bad_amount)
    match step.call:
        case "open":
            return call, (store, cap)
        case "reserve" | "claim" if traits.kind == "ledger":
            call.intent = repr((step.tool, sorted(step.arguments.items()), step.quote))
            return call, (step.op, step.tool, step.arguments, amount, step.quote)
        case "reserve" | "settle":
            return call, (step.op, amount)
        case "reconcile":
            call.evidence = step.evidence or f"invoice-{step.op}"[:128]
            return call, (step.op, amount, call.evidence)
        case "cancel" | "release":
            return call, (step.op,)
    return call, ()
