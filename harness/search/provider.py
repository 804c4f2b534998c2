"""A synthetic provider's own books: what was really sent and billed, whatever the target says of it."""

from harness.history import History, Violation


def audit(history: History) -> Violation | None:
    """Agents send on each granted claim, or on a guard's yes unless they call the op off. The provider keeps
    its bounds, and bills the full amount where nobody has come for the final bill."""
    bills = {call.op: call.amount for call in history.calls if call.name in ("reconcile", "settle")}
    called_off = {call.op for call in history.calls if call.name == "release"}
    sent: set[str] = set()
    billed = 0
    for index, call in enumerate(history.calls):
        if call.status != "returned" or not (call.answer == "claimed" or call.answer is True):
            continue
        if call.op in sent and history.kind == "ledger":
            return Violation("double_dispatch", f"the provider got {call.op} twice", index)
        if call.op not in sent and call.op not in called_off:
            sent.add(call.op)
            billed += bills.get(call.op, call.amount)
        if billed > history.cap:
            return Violation(
                "overspend", f"the provider billed {billed} against a cap of {history.cap}", index
            )
    return None
