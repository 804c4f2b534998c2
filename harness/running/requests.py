"""From a scenario's action to the arguments that a target gets, and the call that the history records."""

from harness.calls import positional_arguments
from harness.history import Call, Kind
from harness.scenario.format import Action


def to_request(action: Action, kind: Kind, store: str, cap: int) -> tuple[Call, tuple[object, ...]]:
    assert action.call is not None and action.call != "restart" and action.call != "wipe"
    call = Call(action.worker, action.call, 0, 0, op=action.op, amount=action.amount or 0)
    if action.bad_amount is not None:
        call.bad_amount = repr(action.bad_amount)
    if kind == "ledger" and call.name in ("reserve", "claim"):
        call.intent = repr((action.tool, sorted(action.arguments.items()), action.quote))
    if call.name == "reconcile":
        call.evidence = action.evidence or f"invoice-{action.op}"[:128]
    values = {
        "op": action.op,
        "amount": action.amount if action.bad_amount is None else action.bad_amount,
        "tool": action.tool,
        "arguments": action.arguments,
        "quote": action.quote,
        "evidence": call.evidence,
        "store": store,
        "cap": cap,
    }
    return call, positional_arguments(kind, call.name, values)
