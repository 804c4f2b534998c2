"""`verify` against its speed goals, each check on other targets, and the smaller commands."""

import shlex
import statistics
from collections.abc import Iterator

from benchmarks.judge_recording import record
from benchmarks.rows import Row, alone, within
from benchmarks.timing import HARNESS, ROOT, Stopwatch, Timed
from harness.judge.files import save_history
from harness.results import Report

ZOO = ROOT / "zoo" / "targets"
JSON_GUARD = f"{ZOO}/article.py:JsonFile"
FIRST_COUNTEREXAMPLE_S = 0.5
SCHEDULES_PER_S = 250
REFERENCE_LIMITS_S = {"sqlite": 30, "postgresql": 90, "redis": 90}
LARGE_HISTORY_CALLS = 100_000
# Correct targets, so that every search runs to its end.
OTHER_TARGETS = {
    "a counter under lockf": [f"{ZOO}/guards.py:LockfCounter"],
    "a guard on flock and rename": [f"{ZOO}/guards.py:FlockRename"],
    "a guard on SQLite's rollback journal": [f"{ZOO}/guards_sqlite.py:Idempotent"],
    "a ledger on an append-only log": [f"{ZOO}/ledgers.py:AppendOnly"],
    "a guard in Node": ["--command", shlex.join(["node", f"{ROOT}/examples/node/guard.js"])],
}


def counterexample(watch: Stopwatch) -> Iterator[Row]:
    def until_printed_s() -> float:
        timed = watch.run(HARNESS, "verify", JSON_GUARD, "--only", "race", "-x", status=1)
        return timed.seconds_until("replay: ")  # a counterexample's last line

    (seconds,) = watch.medians(until_printed_s)
    yield within("first counterexample for the JSON guard", seconds, FIRST_COUNTEREXAMPLE_S)


def reference(watch: Stopwatch) -> Iterator[Row]:
    rounds = [[watch.verify(store) for store in REFERENCE_LIMITS_S] for _ in range(watch.repeats or 3)]
    for (store, limit_s), runs in zip(REFERENCE_LIMITS_S.items(), zip(*rounds, strict=True), strict=True):
        yield within(f"verify {store}", statistics.median(timed.seconds for timed, _ in runs), limit_s)
        yield from _each_check(list(runs))
        if store == "sqlite":
            races = [report.checks["race"] for _, report in runs]
            rate = statistics.median(race.runs / race.seconds for race in races)
            figures = f"{rate:,.0f} a second, at least {SCHEDULES_PER_S}"
            yield Row("schedules of `race` on sqlite", figures, rate / SCHEDULES_PER_S, 1)


def others(watch: Stopwatch) -> Iterator[Row]:
    for name, arguments in OTHER_TARGETS.items():
        runs = [watch.verify(*arguments) for _ in range(watch.repeats or 3)]
        yield alone(f"verify {name}", statistics.median(timed.seconds for timed, _ in runs))
        yield from _each_check(runs)


def _each_check(runs: list[tuple[Timed, Report]]) -> Iterator[Row]:
    """One check's last workloads overlap the next one's first, so these add up to more than the whole."""
    for check, first in runs[0][1].checks.items():
        if first.verdict != "not_applicable":
            seconds = statistics.median(report.checks[check].seconds for _, report in runs)
            yield Row(f"  {check}", f"{seconds:.2f} s, {first.runs:,} runs")


def commands(watch: Stopwatch) -> Iterator[Row]:
    _, report = watch.verify(JSON_GUARD, "--only", "race", "-x", status=1)
    finding = report.checks["race"].violations[0]
    yield alone("replay the JSON guard's counterexample", watch.command_s("replay", finding.replay, status=1))
    yield alone("judge its history", watch.command_s("judge", finding.history, status=1))

    history = watch.folder / "large.history.json"
    save_history(record(LARGE_HISTORY_CALLS, watch.folder), history)
    yield alone(f"judge a history of {LARGE_HISTORY_CALLS:,} calls", watch.command_s("judge", history))

    def init_s() -> float:
        (watch.folder / "guard.py").unlink(missing_ok=True)
        return watch.run(HARNESS, "init").seconds

    yield alone("init", *watch.medians(init_s))
