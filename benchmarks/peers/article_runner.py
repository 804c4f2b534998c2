"""The twelve scenarios, run as the article runs them. Exits 1 unless they agree with the given golden file.

It starts a fresh interpreter only where the article does: for each of the eight racers and the six crashes.
Every other call and reading is made in this process, and the control is plain arithmetic.
"""

import json
import multiprocessing
import sys
import tempfile
from collections import Counter
from multiprocessing.queues import SimpleQueue
from multiprocessing.synchronize import Barrier
from pathlib import Path

from article_ledger import Ledger

Call = tuple[str, str, int]
Result = dict[str, object]

CAP = 100
RACERS = 8
TIMEOUT_S = 60
SPAWN = multiprocessing.get_context("spawn")
RESERVE, CLAIM, BILL = ("reserve", "a", 60), ("claim", "a", 60), ("reconcile", "a", 20)

STORIES: dict[str, list[Call]] = {
    "unknown_keeps_maximum": [RESERVE, CLAIM, ("reserve", "b", 60)],
    "final_bill_releases_difference": [RESERVE, CLAIM, BILL, ("reserve", "b", 80)],
    "verified_zero_bill": [RESERVE, CLAIM, ("reconcile", "a", 0)],
    "provider_bound_violation": [RESERVE, CLAIM, ("reconcile", "a", 120), ("reserve", "b", 1)],
}
# The calls before the crash, the one that crashes, and those after it.
CRASHES: dict[str, tuple[list[Call], Call, list[Call]]] = {
    "reserve_before_commit": ([], RESERVE, []),
    "reserve_after_commit": ([], RESERVE, []),
    "claim_before_commit": ([RESERVE], CLAIM, [CLAIM]),
    "claim_after_commit": ([RESERVE], CLAIM, [CLAIM]),
    "settle_before_commit": ([RESERVE, CLAIM], BILL, []),
    "settle_after_commit": ([RESERVE, CLAIM], BILL, [BILL]),
}


def play(ledger: Ledger, calls: list[Call]) -> Counter[str]:
    return Counter(getattr(ledger, name)(op, amount) for name, op, amount in calls)


def story(ledger: Ledger, name: str) -> Result:
    return {"outcomes": play(ledger, STORIES[name]), "exposure": ledger.exposure()}


def crash(ledger: Ledger, point: str) -> Result:
    before, fatal, after = CRASHES[point]
    outcomes = play(ledger, before)
    victim = SPAWN.Process(target=play, args=(Ledger(ledger.path, point), [fatal]), daemon=True)
    victim.start()
    victim.join(TIMEOUT_S)
    exposure = ledger.exposure()
    return {"outcomes": outcomes + play(ledger, after), "exposure": exposure, "exit_code": victim.exitcode}


def racer(ledger: Ledger, op: str, barrier: Barrier, answers: "SimpleQueue[str]") -> None:
    barrier.wait(TIMEOUT_S)
    answers.put(ledger.reserve(op, 30))


def race(ledger: Ledger) -> Result:
    barrier, answers = SPAWN.Barrier(RACERS), SPAWN.SimpleQueue()
    racers = [
        SPAWN.Process(target=racer, args=(ledger, f"op-{number}", barrier, answers), daemon=True)
        for number in range(RACERS)
    ]
    for process in racers:
        process.start()
    for process in racers:
        process.join(TIMEOUT_S)
    outcomes = Counter(answers.get() for process in racers if process.exitcode == 0)
    return {"outcomes": outcomes, "exposure": ledger.exposure()}


def control() -> Result:
    free_when_read = [CAP, CAP]
    return {"free_when_read": free_when_read, "admitted": sum(60 for free in free_when_read if free >= 60)}


def main() -> int:
    golden = json.loads(Path(sys.argv[1]).read_text())
    with tempfile.TemporaryDirectory() as folder:

        def new_ledger(name: str) -> Ledger:
            ledger = Ledger(f"{folder}/{name}.db")
            ledger.create(CAP)
            return ledger

        seen = {"concurrent_admission": race(new_ledger("race")), "unsafe_check_then_spend": control()}
        seen |= {point: crash(new_ledger(point), point) for point in CRASHES}
        seen |= {name: story(new_ledger(name), name) for name in STORIES}
    wrong = [name for name in golden if name not in seen or golden[name] | seen[name] != golden[name]]
    for name in wrong:
        print(f"{name}: expected {golden[name]}, saw {seen.get(name)}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
