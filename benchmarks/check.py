"""The whole `check` command: beside the article's runner, on the servers, and on many scenarios."""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

import tomli_w

from benchmarks.rows import Row, alone, beside
from benchmarks.timing import HARNESS, PEERS, ROOT, Stopwatch

SCENARIO_COUNTS = (100, 1000)


def article(watch: Stopwatch) -> Iterator[Row]:
    runner = sys.executable, PEERS / "article_runner.py", ROOT / "results" / "results.json"
    our_s, their_s = watch.medians(
        lambda: watch.run(HARNESS, "check").seconds, lambda: watch.run(*runner).seconds
    )
    yield beside("check, beside a fresh interpreter per worker", our_s, their_s, goal=2)


def servers(watch: Stopwatch) -> Iterator[Row]:
    for store in ("postgresql", "redis"):
        yield alone(f"check {store}, its server's start included", watch.command_s("check", store))


def many(watch: Stopwatch) -> Iterator[Row]:
    for count in SCENARIO_COUNTS:
        folder = watch.folder / f"scenarios-{count}"
        _write_scenarios(folder, count)
        watch.run(HARNESS, "check", "--scenarios", folder, "--update")
        seconds = watch.command_s("check", "--scenarios", folder, repeats=3)
        yield Row(
            f"check, {count:,} generated scenarios", f"{seconds:.2f} s, {count / seconds:,.0f} a second"
        )


def _write_scenarios(folder: Path, count: int) -> None:
    """Up to five calls' lives over three workers. One story in four has a crash."""
    folder.mkdir()
    dice = random.Random(0)
    for number in range(count):
        steps: list[dict[str, object]] = []
        for op in "abcde"[: dice.randint(1, 5)]:
            maximum = dice.randint(1, 60)
            life = [("reserve", maximum), ("claim", maximum), ("reconcile", dice.randint(0, maximum))]
            for call, amount in life[: dice.randint(1, 3)]:
                steps.append({"worker": dice.choice("ABC"), "call": call, "op": op, "amount": amount})
        if number % 4 == 0:
            # It goes first, where the cap cannot refuse it before it reaches its commit.
            point = dice.choice(["reserve_before_commit", "reserve_after_commit"])
            steps.insert(0, {"worker": "D", "call": "reserve", "op": "z", "amount": 10, "crash": point})
        scenario = {"story": f"Generated story {number}.", "cap": 100, "steps": steps}
        (folder / f"story_{number}.toml").write_text(tomli_w.dumps(scenario))
