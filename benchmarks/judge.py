"""How long the judge takes, and how much memory, on histories recorded from the reference ledger.

Run it as `python -m benchmarks.judge`. It exits 1 if a verdict is wrong or a goal is missed.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from benchmarks.judge_recording import INTERRUPTED_CALLS, WORKERS, record
from harness.errors import Inconclusive
from harness.history import Answer, Call, History, Snapshot
from harness.judge import judge
from harness.judge.files import load_history, save_history

SMALL_CALLS, LARGE_CALLS = 10_000, 100_000
GOAL_S, GOAL_MB = 5, 500
GOAL_GROWTH = 15  # "about ten", over all cases together
TINY_CALLS, TINY_ROUNDS = 12, 2_000
LATE_SHARE = 0.97


class Case(NamedTuple):
    form: str
    change: str = ""  # what is done to one late answer

    def build(self, recorded: History) -> History:
        history = FORMS[self.form](recorded)
        return _with_change(history, CHANGES[self.change]) if self.change else history


class Measurement(NamedTuple):
    verdict: str
    seconds: float
    peak_mb: float


def _as_guard(history: History) -> History:
    """The same run as a guard would have shown it, with the snapshot as its last reading."""
    calls = []
    for call in history.calls:
        if isinstance(call.answer, Snapshot):
            calls.append(replace(call, name="exposure", answer=call.answer.exposure))
        elif call.name == "reserve" and call.answer:
            calls.append(replace(call, answer=call.answer == "reserved"))
        elif call.name == "reconcile":
            calls.append(replace(call, name="settle", answer=None))
        elif call.name != "claim":
            calls.append(call)
    return History("guard", history.cap, calls)


FORMS: dict[str, Callable[[History], History]] = {
    "ledger, snapshot": lambda history: history,
    "ledger, no snapshot": lambda history: replace(history, calls=history.calls[:-1]),
    "guard": _as_guard,
}
# Each gives the changed answer, or None for a call that it leaves alone.
CHANGES: dict[str, Callable[[Call], Answer]] = {
    "first bill is `replayed`": lambda call: "replayed" if call.answer == "settled" else None,
    "refusal is `reserved`": lambda call: "reserved" if call.answer == "budget_exceeded" else None,
    "reading is 1 more": lambda call: call.answer + 1 if isinstance(call.answer, int) else None,
    "last reading is 0": lambda call: 0 if call.worker == "reader" else None,
}
CASES = [
    *(Case(form, change) for form in list(FORMS)[:2] for change in ["", *list(CHANGES)[:3]]),
    Case("guard"),
    Case("guard", "last reading is 0"),
]


def _with_change(history: History, change: Callable[[Call], Answer]) -> History:
    calls = list(history.calls)
    late = range(int(len(calls) * LATE_SHARE), len(calls))
    index = next(index for index in late if change(calls[index]) is not None)
    calls[index] = replace(calls[index], answer=change(calls[index]))
    return replace(history, calls=calls)


def _record(call_count: int, folder: Path) -> Path:
    folder.mkdir()
    save_history(record(call_count, folder), folder / "history.json")
    return folder / "history.json"


def _measure(case: Case, path: Path) -> Measurement:
    history = case.build(load_history(path))
    verdict: str
    began = time.perf_counter()
    try:
        violation = judge(history)
        verdict = violation.kind if violation else "pass"
    except Inconclusive:
        verdict = "inconclusive"
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes on macOS, KiB elsewhere
    return Measurement(verdict, seconds, peak / 1e6 * (1 if sys.platform == "darwin" else 1024))


def _tiny_microseconds(form: str, path: Path) -> float:
    history = FORMS[form](load_history(path))
    cut = history.calls[TINY_CALLS].start
    calls = [
        call if call.end < cut else replace(call, status="killed", answer=None) for call in history.calls
    ]
    tiny = replace(history, calls=calls[:TINY_CALLS])
    began = time.perf_counter()
    for _ in range(TINY_ROUNDS):
        judge(tiny)
    return (time.perf_counter() - began) / TINY_ROUNDS * 1e6


def _in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    """So that each peak is that of one case alone: the interpreter, the loaded history and the judge."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> int:
    misses = []
    small_s = large_s = 0.0
    print(f"{WORKERS} processes, {INTERRUPTED_CALLS} calls interrupted; goal {GOAL_S} s and {GOAL_MB} MB")
    print(f"{'':48}{SMALL_CALLS:>10,} calls{LARGE_CALLS:>12,} calls")
    with tempfile.TemporaryDirectory() as folder:
        paths = [_in_new_process(_record, n, Path(folder, str(n))) for n in (SMALL_CALLS, LARGE_CALLS)]
        for case in CASES:
            small, large = (_in_new_process(_measure, case, path) for path in paths)
            small_s, large_s = small_s + small.seconds, large_s + large.seconds
            title = f"{case.form}: {case.change or 'as recorded'}"
            figures = "".join(f"{m.seconds:7.2f} s{m.peak_mb:5.0f} MB " for m in (small, large))
            print(f"{title:47}{figures} {small.verdict}, {large.verdict}", flush=True)
            for measured in (small, large):
                if measured.verdict == "inconclusive" or (measured.verdict == "pass") == bool(case.change):
                    misses.append(f"{title} gave {measured.verdict}")
                if measured.seconds > GOAL_S or measured.peak_mb > GOAL_MB:
                    misses.append(f"{title} is over the goal")
        for form in ("ledger, no snapshot", "guard"):
            microseconds = _in_new_process(_tiny_microseconds, form, paths[0])
            print(f"{form}: the first {TINY_CALLS} calls in {microseconds:.0f} µs")
    print(f"ten times the calls cost {large_s / small_s:.1f} times as much")
    if large_s / small_s > GOAL_GROWTH:
        misses.append("the cost grows faster than the calls")
    for miss in misses:
        print(f"MISSED {miss}")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
