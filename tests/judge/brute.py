"""The rules once more, decided by trying every order. Shares nothing with the judge."""

from functools import cache
from itertools import product

from harness.history import Row, Snapshot


def exposure_of(rows):
    held = {"reserved": "maximum", "unknown": "maximum", "settled": "charged"}
    return sum(row[held[row["state"]]] for row in rows.values() if row["state"] in held)


def ledger_step(rows, cap, call):
    """The answer, and the rows afterwards."""
    frozen = any(row["state"] == "settled" and row["charged"] > row["maximum"] for row in rows.values())
    exposure = exposure_of(rows)
    row = rows.get(call.op)
    same = row and (row["maximum"], row["intent"]) == (call.amount, call.intent)

    def changed(**fields):
        return {**rows, call.op: {"charged": None, "evidence": None, **(row or {}), **fields}}

    match call.name:
        case "exposure":
            return exposure, rows
        case "snapshot":
            shown = [Row(op, r["state"], r["maximum"], r["charged"], r["evidence"]) for op, r in rows.items()]
            return Snapshot(cap, exposure, cap - exposure, frozen, sorted(shown, key=lambda r: r.op)), rows
        case "reserve" if row:
            return "existing" if same else "conflict", rows
        case "reserve" if frozen:
            return "frozen", rows
        case "reserve" if exposure + call.amount > cap:
            return "budget_exceeded", rows
        case "reserve":
            return "reserved", changed(state="reserved", maximum=call.amount, intent=call.intent)
        case "claim" if frozen or not same or row["state"] != "reserved":
            return "not_claimed", rows
        case "claim":
            return "claimed", changed(state="unknown")
        case "reconcile" | "cancel" if not row:
            return "missing", rows
        case "reconcile" if row["state"] == "settled":
            again = (row["charged"], row["evidence"]) == (call.amount, call.evidence)
            return "replayed" if again else "conflict", rows
        case "reconcile" if row["state"] != "unknown":
            return "not_dispatched", rows
        case "reconcile" if any(other["evidence"] == call.evidence for other in rows.values()):
            return "evidence_conflict", rows
        case "reconcile":
            answer = "bound_breached" if call.amount > row["maximum"] else "settled"
            return answer, changed(state="settled", charged=call.amount, evidence=call.evidence)
        case "cancel" if row["state"] in ("reserved", "cancelled"):
            return "cancelled", changed(state="cancelled")
        case "cancel":
            return "dispatched", rows
    return None, rows


def ledger_is_explainable(history):
    calls = history.calls

    @cache
    def goes_on(left, state):
        rows = {op: dict(fields) for op, fields in state}
        ends = [calls[index].end for index in left if calls[index].status == "returned"]
        if not ends:
            return True
        for index in left:
            call = calls[index]
            if call.start <= min(ends):
                answer, after = ledger_step(rows, history.cap, call)
                packed = frozenset((op, frozenset(row.items())) for op, row in after.items())
                if (call.status != "returned" or answer == call.answer) and goes_on(left - {index}, packed):
                    return True
        return False

    return goes_on(frozenset(range(len(calls))), frozenset())


def guard_is_explainable(history):
    return _admissions_fit(history) and all(_lone_answer_fits(history, call) for call in history.calls)


def _admissions_fit(history):
    """Is there an order in which every admission fits? Interrupted calls may come at any later time."""
    calls = [call for call in history.calls if call.answer is True or call.name in ("settle", "release")]

    @cache
    def goes_on(left, state):
        shares = dict(state)
        ends = [calls[index].end for index in left if calls[index].status == "returned"]
        if not ends:
            return True
        for index in left:
            call = calls[index]
            if call.start > min(ends) or (call.name != "reserve" and call.op not in shares):
                continue
            after = dict(shares)
            if call.name == "reserve":
                after.setdefault(call.op, call.amount)
            else:
                after[call.op] = call.amount if call.name == "settle" else 0
            if sum(after.values()) <= history.cap and goes_on(left - {index}, frozenset(after.items())):
                return True
        return False

    return goes_on(frozenset(range(len(calls))), frozenset())


def _lone_answer_fits(history, call):
    others = [other for other in history.calls if other is not call]
    if call.status != "returned" or any(o.start <= call.end and call.start <= o.end for o in others):
        return True
    earlier = [other for other in others if other.end < call.start]
    ops = {other.op for other in earlier if other.op}
    totals = {sum(shares) for shares in product(*(_shares([c for c in earlier if c.op == op]) for op in ops))}
    if call.name == "exposure":
        return call.answer in totals
    if call.answer is False and not (call.faulted or call.recovering or call.op in ops):
        return any(total + call.amount > history.cap for total in totals)
    return True


def _shares(life):
    amount = life[0].amount
    endings = [call for call in life if call.name != "reserve"]
    if endings:
        charge = endings[0].amount
        finished = any(call.status == "returned" for call in endings)
        return {charge} if finished else {amount, charge, amount + charge}
    if any(call.answer is True for call in life):
        return {amount}
    return {0, amount} if any(call.status != "returned" or call.faulted for call in life) else {0}
