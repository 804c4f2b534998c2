"""Races reservations on a class of sqlite_guards.py under frontrun, and prints what it found as JSON.

Usage: frontrun_race.py GUARD WORKERS AMOUNT [PREEMPTIONS]. Without a bound the search is exhaustive.
This is its fastest process mode: `explore_processes` with DPOR and reused workers, which keep their
connections, on one database that is emptied between runs.
"""

import json
import os
import sys
import tempfile
from functools import cache

import sqlite_guards

CAP = 100
MEMORY_FOLDER = "/dev/shm"  # the harness skips a race's syncs, so frontrun must not pay for them either


@cache
def handle(guard: str, store: str) -> sqlite_guards.CheckThenInsert:
    """Kept from run to run, so it needs no first read, which would be one more step to explore."""
    opened: sqlite_guards.CheckThenInsert = getattr(sqlite_guards, guard)(store, CAP, read_at_once=False)
    return opened


def reserve(guard: str, store: str, op: str, amount: int) -> None:
    handle(guard, store).reserve(op, amount)


def main(guard: str, workers: int, amount: int, preemptions: int | None = None) -> None:
    import frontrun  # type: ignore[import-not-found]

    os.environ["PYTHONPATH"] = os.path.dirname(os.path.abspath(__file__))  # its workers import this module
    outcomes = set()
    with tempfile.TemporaryDirectory(dir=MEMORY_FOLDER) as store:
        sqlite_guards.CheckThenInsert.create(store, CAP)
        reader = handle(guard, store)

        def within_cap(_: object) -> bool:
            outcomes.add("".join(op for (op,) in reader.database.execute("SELECT op FROM holds ORDER BY op")))
            return reader.exposure() <= CAP

        result = frontrun.explore_processes(
            [
                frontrun.Subprocess("frontrun_race:reserve", (guard, store, op, amount))
                for op in "abc"[:workers]
            ],
            setup=lambda: reader.database.execute("DELETE FROM holds"),
            invariant=within_cap,
            preemption_bound=preemptions,
            reuse_workers=True,
        )
    found = {
        "ok": result.ok,
        "failure": result.failure_kind,
        "cut_short": result.truncation,
        "exhausted": result.exhausted,
        "runs": result.iterations,
        "outcomes": sorted(outcomes),
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
