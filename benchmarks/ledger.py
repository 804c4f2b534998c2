"""The reference ledger beside its baselines, and every `budget` command on a small and a large ledger.

Run `python -m benchmarks.ledger`, optionally with some of: article, growth, bare, fairness, commands.
The two sides of a ratio take turns in short rounds and the median ratio counts, so a slow spell hits both.
Exits 1 if a goal is missed.
"""

import argparse
import csv
import multiprocessing
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import psutil

from benchmarks import ledger_baselines as baselines
from benchmarks.peers import article_ledger
from benchmarks.rows import Row, show
from budget import Ledger, rules, values
from budget.records import SETTLED, UNKNOWN, Call, Change
from budget.stores import store_at
from budget.stores.base import Settings
from harness import servers

CAP = 10**12
REQUEST = ("search", {"q": "x"}, 60, "price-v1")
ROUNDS = 9
WRITERS = 8
WRITING_S = 3.0
FILL_BATCH = 20_000
SPAWN = multiprocessing.get_context("spawn")


def new_op() -> str:
    """Random and as long as a UUID, so that each lands on a cold page of a large index."""
    return random.randbytes(18).hex()


def cycle(ledger: Ledger) -> None:
    op = new_op()
    assert ledger.reserve(op, *REQUEST) == "reserved"
    assert ledger.claim(op, *REQUEST) is not None
    assert ledger.reconcile(op, 20, new_op()) == "settled"


def article_cycle(ledger: article_ledger.Ledger) -> None:
    op = new_op()
    assert ledger.reserve(op, 60) == "reserved"
    assert ledger.claim(op, 60) == "claimed"
    assert ledger.reconcile(op, 20) == "settled"


def fill(location: str, count: int, unknown_every: int = 100) -> list[str]:
    """Create a ledger of `count` calls in large transactions, and give the ops left unknown."""
    Ledger.create(location, cap=CAP).close()
    intent = values.intent(*REQUEST, "USD").canonical()
    store = store_at(location, Settings("default", 60, False))
    waiting = []
    for first in range(0, count, FILL_BATCH):
        view = store.load((), (), to_write=True)
        claimed = Call("", UNKNOWN, 60, intent, rules.digest(intent), view.now_us, claimed_at_us=view.now_us)
        settled = claimed._replace(state=SETTLED, charged=20, billed_at_us=view.now_us)
        calls = [
            settled._replace(op=new_op(), evidence=new_op())
            if n % unknown_every
            else claimed._replace(op=new_op())
            for n in range(first, min(first + FILL_BATCH, count))
        ]
        waiting += [call.op for call in calls if call.state == UNKNOWN]
        exposure = view.wallet.exposure + sum(map(rules.exposure_of, calls))
        wallet = view.wallet._replace(exposure=exposure, call_count=first + len(calls))
        assert store.save(view, Change(wallet, calls), lambda: None)
    store.disconnect()
    return waiting


def rate(work: Callable[[], object], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return repeats / (time.perf_counter() - start)


def compare(what: str, ours: Callable[[], float], theirs: Callable[[], float], unit: str, goal: float) -> Row:
    pairs = [(ours(), theirs()) for _ in range(ROUNDS)]
    our_rate, their_rate = (statistics.median(side) for side in zip(*pairs, strict=True))
    ratio = statistics.median(a / b for a, b in pairs)
    return Row(what, f"{our_rate:,.0f} against {their_rate:,.0f} {unit}", ratio, goal)


@contextmanager
def empty_store(kind: str, folder: Path) -> Iterator[str]:
    if kind == "sqlite":
        yield str(folder / f"{new_op()}.db")
    else:
        with closing(servers.start(kind)) as server:
            yield server.fresh_url()


def article(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    for count in (100, 10_000):

        def ours(count: int = count) -> float:
            fill(path := str(folder / f"{new_op()}.db"), count - 100)
            with Ledger.open(path) as ledger:
                rate(partial(cycle, ledger), 100)  # the last calls come through the handle, as an agent's do
                return rate(partial(cycle, ledger), 100)  # long enough to include a checkpoint

        def theirs(count: int = count) -> float:
            ledger = article_ledger.Ledger(str(folder / f"{new_op()}.db"))
            ledger.create(CAP, settled_calls=count)
            return rate(partial(article_cycle, ledger), 30)

        yield compare(f"{count:,} stored calls, beside the article's design", ours, theirs, "cycles/s", 10)


def resident_mb_after_cycles(path: str) -> float:
    with Ledger.open(path) as ledger:
        rate(partial(cycle, ledger), 1000)
        return psutil.Process().memory_info().rss / 1e6


def growth(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    small, large = str(folder / "small.db"), str(folder / "large.db")
    fill(small, 100)
    fill(large, options.large)
    what = f"{options.large:,} stored calls, beside 100"
    with Ledger.open(small) as few, Ledger.open(large) as many:
        # Rounds long enough to include their share of checkpoints.
        ours, theirs = (partial(rate, partial(cycle, ledger), 280) for ledger in (many, few))
        yield compare(what, ours, theirs, "cycles/s", 0.8)
    with ProcessPoolExecutor(1, SPAWN, max_tasks_per_child=1) as pool:
        small_mb, large_mb = pool.map(resident_mb_after_cycles, (small, large))
    yield Row(f"{what}: memory", f"{large_mb:.0f} against {small_mb:.0f} MB", small_mb / large_mb, 0.9)


def bare(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    for kind, goal in (("sqlite", 0.6), ("postgresql", 0.4), ("redis", 0.4)):
        with (
            empty_store(kind, folder) as location,
            Ledger.create(location, cap=CAP) as ledger,
            baselines.bare_update(kind, location) as update,
        ):
            rate(update, 1100)  # until SQLite's log has its full size, on both sides
            rate(partial(cycle, ledger), 200)
            yield compare(
                f"one call on {kind}, beside a bare durable update",
                lambda: 3 * rate(partial(cycle, ledger), 140),
                partial(rate, update, 420),
                "calls/s",
                goal,
            )


def worst_wait_s(path: str, stock_handler: bool, start_at: float) -> float:
    if stock_handler:
        baselines.use_stock_busy_handler()
    with Ledger.open(path, timeout_s=60) as ledger:
        time.sleep(max(0, start_at - time.time()))
        worst_s = 0.0
        while time.time() < start_at + WRITING_S:
            start = time.perf_counter()
            assert ledger.reserve(new_op(), *REQUEST) == "reserved"
            worst_s = max(worst_s, time.perf_counter() - start)
    return worst_s


def fairness(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    worst_ms = {}
    for stock_handler in (False, True):
        with ProcessPoolExecutor(WRITERS, SPAWN) as pool:
            list(pool.map(time.sleep, [0.5] * WRITERS))  # so that all have started
            rounds = []
            for _ in range(3):
                fill(path := str(folder / f"{new_op()}.db"), 0)
                job = worst_wait_s, path, stock_handler, time.time() + 1
                rounds.append(max(done.result() for done in [pool.submit(*job) for _ in range(WRITERS)]))
            worst_ms[stock_handler] = 1000 * statistics.median(rounds)
    figures = f"{worst_ms[False]:,.0f} against {worst_ms[True]:,.0f} ms"
    yield Row(
        f"worst wait of {WRITERS} writers, beside the stock handler",
        figures,
        worst_ms[True] / worst_ms[False],
        10,
    )


def time_commands(location: str, count: int, bills: Path) -> dict[str, float]:
    waiting = fill(location, count, unknown_every=10)
    with bills.open("w", newline="") as file:
        csv.writer(file).writerows([("op", "charged", "evidence"), *((op, 5, op) for op in waiting[1:])])
    with Ledger.open(location) as ledger:
        ledger.reserve("spare", *REQUEST)
    lines = {
        "create": ["--cap", str(CAP)],
        "status": [],
        "calls --state unknown": [],
        "calls --limit 20": [],
        "calls": [],
        "calls --json": [],
        "reconcile": [waiting[0], "5", "one"],
        "reconcile-file": [str(bills)],
        "cancel": ["spare"],
        "set-cap": [str(CAP - 1), "--reason", "timing"],
        "set-rate": ["1000", "--reason", "timing"],
        "unfreeze": ["--reason", "timing"],
        "audit": [],
        "check": [],
    }
    seconds = {}
    for name, rest in lines.items():
        command = [sys.executable, "-m", "budget", *name.split(), location, *rest]
        seconds[name] = 1 / rate(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL), 1)
    return seconds


def commands(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    columns = {}
    for kind in ("sqlite", "postgresql", "redis"):
        for count in (100, options.large // 10):
            with empty_store(kind, folder) as location:
                columns[f"{kind} {count:,}"] = time_commands(location, count, folder / "bills.csv")
    print(
        "\nSeconds per whole command, by stored calls. A tenth are unknown, and the bill file settles them."
    )
    print(f"{'':22}", *(f"{title:>19}" for title in columns))
    for name in next(iter(columns.values())):
        print(f"{name:22}", *(f"{seconds[name]:19.2f}" for seconds in columns.values()))
    return iter(())


PARTS = {part.__name__: part for part in (article, growth, bare, fairness, commands)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--large", type=int, default=1_000_000, help="stored calls; commands get a tenth")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    all_met = True
    for name in options.parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="budget-bench-") as folder:
            all_met &= show(PARTS[name](Path(folder), options))
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
