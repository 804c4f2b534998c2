"""Records a long history from the reference ledger in real processes, some of which are killed mid-call."""

import multiprocessing
import os
import random
import signal
import time
from collections.abc import Iterator
from multiprocessing.connection import wait
from pathlib import Path

import msgspec

from budget import Ledger
from harness.history import Answer, Call, History, Snapshot

WORKERS = 8
INTERRUPTED_CALLS = 20
CAP = 3_000_000
LARGEST_HOLD = 100_000
READING_RATE = 0.05
DEADLINE_S = 900


class Shift(msgspec.Struct):
    """One process's turn in a worker's place."""

    name: str
    call_count: int
    ends_in_kill: bool
    open_ops: list[Call]  # the next call of each op that holds money, oldest first
    calls: list[Call] = []


def record(call_count: int, folder: Path) -> History:
    """The history ends with a snapshot that a new handle takes after all the workers."""
    store = str(folder / "budget.db")
    Ledger.create(store, cap=CAP).close()
    context = multiprocessing.get_context("fork")
    plans = [_shifts(worker, call_count) for worker in range(WORKERS)]
    running = {}
    calls: list[Call] = []

    def start(worker: int, open_ops: list[Call]) -> None:
        if shift := next(plans[worker], None):
            shift.open_ops = open_ops
            process = context.Process(target=_work, args=(store, shift, call_count, folder), daemon=True)
            process.start()
            running[process.sentinel] = (worker, process, shift.name)

    for worker in range(WORKERS):
        start(worker, [])
    while running:
        ended = wait(list(running), DEADLINE_S)
        if not ended:
            raise TimeoutError(f"no worker finished in {DEADLINE_S} s")
        for sentinel in ended:
            assert isinstance(sentinel, int)
            worker, process, name = running.pop(sentinel)
            process.join()
            shift = msgspec.json.decode((folder / name).read_bytes(), type=Shift)
            if shift.ends_in_kill:
                shift.calls[-1].end = time.monotonic_ns()
            calls += shift.calls
            start(worker, shift.open_ops)
    with Ledger.open(store) as ledger:
        calls.append(Call("reader", "snapshot", 0, 0))
        _make(ledger, calls[-1])
    return History("ledger", CAP, sorted(calls, key=lambda call: call.start))


def _shifts(worker: int, call_count: int) -> Iterator[Shift]:
    kills = len(range(worker, INTERRUPTED_CALLS, WORKERS))
    own_calls = call_count // WORKERS
    cuts = [0, *sorted(random.Random(worker).sample(range(1, own_calls), kills)), own_calls]
    for number in range(kills + 1):
        yield Shift(f"{worker}.{number}", cuts[number + 1] - cuts[number], number < kills, [])


def _work(store: str, shift: Shift, total_calls: int, folder: Path) -> None:
    """Reserves until it is refused, then pays for its oldest op, so that the cap binds from start to end."""
    rng = random.Random(shift.name)
    ledger = Ledger.open(store)
    refused = False
    for number in range(shift.call_count):
        doomed = shift.ends_in_kill and number == shift.call_count - 1
        if rng.random() < READING_RATE and not doomed:
            call = Call(shift.name, "exposure", 0, 0)
        elif shift.open_ops and refused:
            call = msgspec.structs.replace(shift.open_ops.pop(0), worker=shift.name)
        else:
            amount = rng.randint(1, LARGEST_HOLD)
            call = Call(shift.name, "reserve", 0, 0, op=f"{shift.name}-{number}", amount=amount)
        shift.calls.append(call)
        if doomed:
            _die_during(ledger, shift, folder, rng)
        _make(ledger, call)
        if call.answer == "reserved":
            shift.open_ops.append(Call("", "claim", 0, 0, op=call.op, amount=call.amount))
        elif call.answer == "claimed":
            bill = rng.randint(0, min(call.amount, 2 * CAP // total_calls))
            shift.open_ops.insert(0, Call("", "reconcile", 0, 0, op=call.op, amount=bill, evidence=call.op))
        elif call.name != "exposure":
            refused = call.answer == "budget_exceeded"
    (folder / shift.name).write_bytes(msgspec.json.encode(shift))


def _die_during(ledger: Ledger, shift: Shift, folder: Path, rng: random.Random) -> None:
    """Dies while it waits, while it writes or just after. Nobody touches that op again."""
    call = shift.calls[-1]
    call.status, call.start = "killed", time.monotonic_ns()
    (folder / shift.name).write_bytes(msgspec.json.encode(shift))
    signal.setitimer(signal.ITIMER_REAL, rng.uniform(0.00001, 0.002))  # by default its signal kills
    _make(ledger, call)
    os.kill(os.getpid(), signal.SIGKILL)


def _make(ledger: Ledger, call: Call) -> None:
    answer: Answer
    call.start = time.monotonic_ns()
    if call.name == "reserve":
        answer = str(ledger.reserve(call.op, "tool", {}, call.amount, "quote"))
    elif call.name == "claim":
        granted = ledger.claim(call.op, "tool", {}, call.amount, "quote") is not None
        answer = "claimed" if granted else "not_claimed"
    elif call.name == "reconcile":
        answer = str(ledger.reconcile(call.op, call.amount, call.evidence))
    elif call.name == "exposure":
        answer = ledger.exposure()
    else:
        answer = msgspec.convert(ledger.snapshot(), Snapshot)
    call.end, call.answer = time.monotonic_ns(), answer
