"""`race` beside frontrun, whole command against whole command, on the guards in peers/sqlite_guards.py."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.rows import Row, beside
from benchmarks.timing import PEERS, ROOT, Stopwatch, require

PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
GUARDS = PEERS / "sqlite_guards.py"
EVERY_OUTCOME = ["ab", "ac", "bc"]  # any two of three reservations of 40 fit under 100


def _explore(watch: Stopwatch, *arguments: str) -> tuple[float, dict[str, Any]]:
    require(PEER_PYTHON.exists(), f"{PEER_PYTHON} is missing. `make bench` installs the peers.")
    timed = watch.run(PEER_PYTHON, PEERS / "frontrun_race.py", *arguments)
    return timed.seconds, json.loads(timed.output.splitlines()[-1])


def counterexample(watch: Stopwatch) -> Iterator[Row]:
    def ours() -> float:
        timed, report = watch.verify(f"{GUARDS}:CheckThenInsert", "--only", "race", "-x", status=1)
        kinds = [finding.kind for finding in report.checks["race"].violations]
        require("overspend" in kinds, f"we missed the overspend:\n{timed.output}")
        return timed.seconds

    def theirs() -> float:
        seconds, found = _explore(watch, "CheckThenInsert", "2", "60")
        require(found["failure"] == "invariant", f"frontrun missed the overspend: {found}")
        return seconds

    our_s, their_s = watch.medians(ours, theirs)
    yield beside("check-then-insert to a counterexample, beside frontrun", our_s, their_s, goal=2)


def coverage(watch: Stopwatch) -> Iterator[Row]:
    """The guard is one conditional statement, since frontrun gives no verdict on `BEGIN IMMEDIATE`."""
    runs = {}

    def ours() -> float:
        # It exits 0 only for a search that reached its bound.
        timed, report = watch.verify(
            f"{GUARDS}:ConditionalInsert", "--only=race", "--workload=three reserves"
        )
        runs["ours"] = report.checks["race"].runs
        return timed.seconds

    def theirs(name: str, *bound: str) -> float:
        seconds, found = _explore(watch, "ConditionalInsert", "3", "40", *bound)
        finished = found["ok"] and not found["cut_short"] and (bound or found["exhausted"])
        require(finished and found["outcomes"] == EVERY_OUTCOME, f"frontrun did not finish: {found}")
        runs[name] = found["runs"]
        return seconds

    our_s, whole_s, bounded_s = watch.medians(
        ours, partial(theirs, "whole"), partial(theirs, "bounded", "1"), repeats=5
    )
    yield beside("three reservations, beside frontrun's whole search", our_s, whole_s, goal=2)
    yield beside("  beside frontrun held to 1 preemption, as we are", our_s, bounded_s)
    yield Row(
        "  runs: ours by system call, theirs by statement",
        "{ours} against {whole} and {bounded}".format(**runs),
    )
