"""Long true histories in which every call overlaps seven others, which is more than a real store gives."""

import heapq
import random

from harness.history import Call, History
from harness.judge.model import LedgerModel

WORKERS = 8


def _schedule(rng, count):
    """Calls in the order of their effects: (worker, start, end)."""

    def plan(worker, start):
        instant = start + 1 + int(rng.expovariate(1 / 1000))
        return instant, worker, start, instant + 1 + int(rng.expovariate(1 / 300))

    planned = sorted(plan(worker, 0) for worker in range(WORKERS))
    for _ in range(count):
        _, worker, start, end = heapq.heappop(planned)
        yield worker, start, end
        heapq.heappush(planned, plan(worker, end + 1))


def long_ledger_history(count, seed=0, largest=100_000, kills=20, landing_rate=0.5, reading_rate=0.05):
    """It ends with a snapshot. The op of an interrupted call is never touched again."""
    rng = random.Random(seed)
    model = LedgerModel(30 * largest)
    doomed = set(rng.sample(range(count), kills))
    open_ops, refused, calls = [[] for _ in range(WORKERS)], [False] * WORKERS, []
    for number, (worker, start, end) in enumerate(_schedule(rng, count)):
        if rng.random() < reading_rate and number not in doomed:
            name, fields = "exposure", {}
        elif open_ops[worker] and refused[worker]:
            name, fields = open_ops[worker].pop(0)
        else:
            name, fields = "reserve", {"op": f"op{number}", "amount": rng.randint(1, largest)}
        call = Call(str(worker), name, start, end, **fields)
        calls.append(call)
        if number in doomed:
            call.status = "killed"
            if rng.random() < landing_rate:
                model.apply(call)
            continue
        call.answer = model.apply(call)
        if call.answer == "reserved":
            open_ops[worker].append(("claim", fields))
        elif call.answer == "claimed":
            bill = rng.randint(0, call.amount) if rng.random() < 100 / count else 0
            open_ops[worker].insert(0, ("reconcile", {"op": call.op, "amount": bill, "evidence": call.op}))
        elif name != "exposure":
            refused[worker] = call.answer == "budget_exceeded"
    end = max(call.end for call in calls)
    last = Call("reader", "snapshot", end + 1, end + 2)
    last.answer = model.apply(last)
    return History("ledger", model.cap, [*sorted(calls, key=lambda call: call.start), last])


def shared_ledger_history(count, seed=0, largest=100_000, kills=20, reading_rate=0.05):
    """All workers make any call on the same few ops, and an interrupted call may land long after its end."""
    rng = random.Random(seed)
    model = LedgerModel(3 * largest)
    doomed = set(rng.sample(range(count), kills))
    live, late, calls = {}, {}, []
    for number, (worker, start, end) in enumerate(_schedule(rng, count)):
        if number in late:
            model.apply(late[number])
        if len(live) < 8:
            live[f"op{number}"] = rng.randint(1, largest)
        op = rng.choice(list(live))
        name = rng.choice(
            ["reserve", "reserve", "reserve", "claim", "claim", "reconcile", "reconcile", "cancel"]
        )
        call = Call(str(worker), name, start, end, op=op)
        if rng.random() < reading_rate:
            call.name, call.op = "exposure", ""
        elif name == "reconcile":
            call.amount = rng.randint(0, live[op] // 4) if rng.random() < 40 / count else 0
            call.evidence = op
        elif name != "cancel":
            call.amount = live[op]
        calls.append(call)
        if number in doomed:
            call.status = "killed"
            late[number + rng.choice([1, 1, 1, 200, count])] = call
            continue
        call.answer = model.apply(call)
        if (
            call.answer in ("settled", "replayed", "conflict", "cancelled", "budget_exceeded")
            and rng.random() < 0.7
        ):
            del live[op]
    end = max(call.end for call in calls)
    last = Call("reader", "snapshot", end + 1, end + 2)
    last.answer = model.apply(last)
    return History("ledger", model.cap, [*sorted(calls, key=lambda call: call.start), last])


def long_guard_history(count, seed=0, largest=100_000, kills=20):
    """Bursts of overlapping calls, each followed by a reading while nothing else runs."""
    rng = random.Random(seed)
    cap, exposure, offset = 30 * largest + kills * largest, 0, 0
    doomed = set(rng.sample(range(count), kills))
    held, calls = [], []
    while len(calls) < count:
        settleable, held = held, []
        for worker, start, end in _schedule(rng, 50):
            call = Call(str(worker), "reserve", offset + start, offset + end, op=f"op{len(calls)}")
            killed = len(calls) in doomed
            if settleable and rng.random() < 0.4:
                reserve = settleable.pop()
                call.name, call.op, call.amount = (
                    "settle",
                    reserve.op,
                    rng.randint(0, reserve.amount * 50 // count),
                )
                left = rng.choice([call.amount, reserve.amount, call.amount + reserve.amount])
                exposure += (left if killed else call.amount) - reserve.amount
            else:
                call.amount = rng.randint(1, largest)
                fits = exposure + call.amount <= cap
                exposure += call.amount * (rng.random() < 0.5 if killed else fits)
                call.answer = None if killed else fits
                held += [call] if call.answer else []
            call.status = "killed" if killed else "returned"
            calls.append(call)
        held += settleable
        offset = max(call.end for call in calls[-50:]) + 3
        calls.append(Call("reader", "exposure", offset - 2, offset - 1, answer=exposure))
    return History("guard", cap, sorted(calls, key=lambda call: call.start))
