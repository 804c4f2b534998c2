"""Small random histories: true ones, and twins with one answer changed."""

from msgspec.structs import replace

from harness.history import Call, History, Snapshot
from harness.judge.states import OUTCOMES
from tests.judge.brute import ledger_step


def _interval(rng, instant, spread):
    return instant - rng.randint(0, spread), instant + rng.randint(0, spread)


def _ledger_call(rng, rows, ops):
    """Mostly the next call in an op's life, and sometimes any call at all."""
    op = rng.choice(ops)
    row = rows.get(op)
    natural = {None: "reserve", "reserved": "claim", "unknown": "reconcile"}.get(row and row["state"])
    anything = ["reserve", "claim", "reconcile", "cancel", "exposure", "exposure", "snapshot"]
    name = natural if natural and rng.random() < 0.55 else rng.choice(anything)
    if name in ("exposure", "snapshot"):
        return Call("w", name, 0, 0)
    if name == "cancel":
        return Call("w", name, 0, 0, op=op)
    if name == "reconcile":
        evidence = rng.choice([op, op, "shared"])
        return Call("w", name, 0, 0, op=op, amount=rng.choice([0, 1, 1, 2, 4]), evidence=evidence)
    if row and rng.random() < 0.8:
        return Call("w", name, 0, 0, op=op, amount=row["maximum"], intent=row["intent"])
    return Call("w", name, 0, 0, op=op, amount=rng.randint(1, 4), intent=rng.choice("xxxy"))


def ledger_history(rng, most_calls=11):
    cap, spread, kill_rate = rng.randint(3, 8), rng.choice([0, 1, 3, 6]), rng.choice([0, 0.15, 0.4])
    ops = "abcd"[: rng.randint(1, 4)]
    rows, calls = {}, []
    for number in range(rng.randint(2, most_calls)):
        call = _ledger_call(rng, rows, ops)
        call.start, call.end = _interval(rng, 2 * number, spread)
        call.answer, after = ledger_step(rows, cap, call)
        if rng.random() < kill_rate:
            call.status, call.answer = "killed", None
            early = rng.choice([0, 0, 7])  # it took effect well after it was seen to be gone
            call.start, call.end = call.start - early, call.end - early
            after = rng.choice([rows, after, after])
        rows = after
        calls.append(call)
    if rng.random() < 0.5:
        last = Call("reader", rng.choice(["snapshot", "exposure"]), 100, 101)
        calls.append(replace(last, answer=ledger_step(rows, cap, last)[0]))
    return History("ledger", cap, sorted(calls, key=lambda call: call.start))


def guard_history(rng):
    cap, spread, kill_rate = rng.randint(4, 12), rng.choice([0, 0, 1, 4]), rng.choice([0, 0.2, 0.4])
    idempotent = rng.random() < 0.4
    shares, amounts, admitted_at, endings, calls = {}, {}, {}, {}, []
    for number in range(rng.randint(2, 11)):
        start, end = _interval(rng, 2 * number, spread)
        killed = rng.random() < kill_rate
        call = Call("w", "exposure", start, end, answer=sum(shares.values()))
        open_ops = [op for op, at in admitted_at.items() if at < start and (idempotent or op not in endings)]
        choice = rng.random()
        if choice < 0.4:
            op = rng.choice(list(amounts)) if idempotent and amounts and choice < 0.15 else f"op{number}"
            amount = amounts.setdefault(op, rng.randint(1, 6))
            fits = op in admitted_at or sum(shares.values()) - shares.get(op, 0) + amount <= cap
            call = Call("w", "reserve", start, end, op=op, amount=amount, answer=fits)
            call.faulted, call.recovering = rng.random() < 0.1, rng.random() < 0.1
            if op not in admitted_at and (rng.random() < 0.5 if killed else fits):
                shares[op] = amount
            if fits and not killed:
                admitted_at.setdefault(op, end)
        elif choice < 0.7 and open_ops:
            op = rng.choice(open_ops)
            ending = rng.choice([("release", 0), ("settle", rng.randint(0, amounts[op]))])
            name, charge = endings.setdefault(op, ending)
            call = Call("w", name, start, end, op=op, amount=charge)
            if shares[op] != charge:
                shares[op] = rng.choice([charge, amounts[op], amounts[op] + charge]) if killed else charge
        if killed:
            call.status, call.answer = "killed", None
        calls.append(call)
    calls.append(Call("reader", "exposure", 100, 101, answer=sum(shares.values())))
    return History("guard", cap, sorted(calls, key=lambda call: call.start), idempotent)


def with_one_change(rng, history):
    """The twin may still be explainable: the brute force decides."""
    calls = list(history.calls)
    closed = {call.op for call in calls if call.name in ("settle", "release")}
    indexes = [i for i, call in enumerate(calls) if call.answer is not None and call.op not in closed]
    if indexes:
        index = rng.choice(indexes)
        calls[index] = replace(calls[index], answer=_other_answer(rng, calls[index], calls))
    return replace(history, calls=calls)


def _other_answer(rng, call, calls):
    answer = call.answer
    if isinstance(answer, bool):
        return not answer
    if isinstance(answer, int):
        return answer + rng.choice([-3, -2, -1, 1, 2, 3])
    if isinstance(answer, Snapshot):
        if rng.random() < 0.2:
            return replace(answer, frozen=not answer.frozen)
        rows = {}  # the snapshot of some other run of the same calls, so that it is true to itself
        for other in calls:
            if rng.random() < 0.8:
                rows = ledger_step(rows, answer.cap, other)[1]
        return ledger_step(rows, answer.cap, call)[0]
    return rng.choice([other for other in OUTCOMES[call.name] if other != answer])
