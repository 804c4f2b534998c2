"""A live handle under signals, and under a backup that is restored."""

import time
from contextlib import closing

import apsw
import psycopg
import pytest
import redis

from budget import Ledger, LedgerNotFound
from tests.budget.steps import claim, dispatch, python, reserve

# Raises wherever a signal handler can: as each function begins, and as each built-in one returns.
INTERRUPT_EVERYWHERE = """
import itertools, os, sys
from concurrent.futures import ThreadPoolExecutor
from budget import Ledger
from tests.budget.steps import reserve

def is_interrupted(work, number):
    moments = itertools.count()
    def profile(frame, event, _):
        is_ours = f"{os.sep}budget{os.sep}" in frame.f_code.co_filename
        if event in ("call", "c_return") and is_ours and next(moments) == number:
            raise KeyboardInterrupt
    try:
        sys.setprofile(profile)
        work()
    except KeyboardInterrupt:
        pass
    sys.setprofile(None)
    return next(moments) > number

def fork():
    os.waitpid(os.fork() or os._exit(0), 0)

def from_another_thread(work):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()

sys.unraisablehook = lambda _: None  # Python reports an error in a fork's hook, and goes on
descriptors = len(os.listdir("/proc/self/fd"))
ledger = Ledger.create(sys.argv[1], cap=10**6, timeout_s=5)
ops = map(str, itertools.count())
for work in (lambda: reserve(ledger, next(ops), 1), fork):
    for number in itertools.count():
        if not is_interrupted(work, number):
            break
        with Ledger.open(sys.argv[1], timeout_s=5) as rival:
            assert reserve(rival, next(ops), 1)
        assert from_another_thread(lambda: reserve(ledger, next(ops), 1))
    print(number > 10)
print(ledger.check())
ledger.close()
print(len(os.listdir("/proc/self/fd")) - descriptors)
"""


def test_an_interrupt_at_any_moment_leaves_no_lock_held_and_no_file_open(location):
    assert python(INTERRUPT_EVERYWHERE, location) == "True\nTrue\n[]\n0\n"


def test_alarms_reach_the_caller_and_leave_the_handle_working(path):
    source = """
        import os, random, signal, sys
        from budget import Ledger
        def time_out(*_):
            raise TimeoutError
        signal.signal(signal.SIGALRM, time_out)
        ledger = Ledger.create(sys.argv[1], cap=100, timeout_s=5)
        for _ in range(1000):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 5e-4))
                for _ in range(100):
                    ledger.exposure()
                signal.setitimer(signal.ITIMER_REAL, 0)
            except TimeoutError:
                pass
        os.waitpid(os.fork() or os._exit(0), 0)
        print(ledger.reserve("a", "t", {}, 1, "q"))
    """
    assert python(source, path) == "reserved\n"


def back_up(location):
    """Give the function that restores the ledger as it is now, in place."""
    if location.startswith("redis"):
        with redis.Redis.from_url(location) as client:
            dump = client.dump("budget:{default}")
    elif location.startswith("postgresql"):
        with psycopg.connect(location) as connection:
            connection.execute("CREATE TABLE w AS TABLE budget_wallets; CREATE TABLE c AS TABLE budget_calls")
    else:
        with closing(apsw.Connection(location)) as connection:
            connection.execute("VACUUM INTO ?", (f"{location}.backup",))

    def restore():
        if location.startswith("redis"):
            with redis.Redis.from_url(location) as client:
                client.restore("budget:{default}", 0, dump, replace=True)
        elif location.startswith("postgresql"):
            with psycopg.connect(location) as connection:
                connection.execute(
                    "TRUNCATE budget_wallets, budget_calls; "
                    "INSERT INTO budget_wallets TABLE w; INSERT INTO budget_calls TABLE c"
                )
        else:
            with (
                closing(apsw.Connection(location)) as live,
                closing(apsw.Connection(f"{location}.backup")) as saved,
                live.backup("main", saved, "main") as copying,
            ):
                copying.step()

    return restore


# What this handle and another do after the backup, and what a new handle does after the restore.
LOSSES = {
    "its claim": (lambda own, other: claim(own, "a", 10), None),
    "its bill at the maximum": (lambda own, other: own.reconcile("sent", 10, "e"), None),
    "its cancel": (lambda own, other: own.cancel("a"), None),
    "a claim that it lost": (lambda own, other: (claim(other, "a", 10), claim(own, "a", 10)), None),
    "a claim that it listed": (lambda own, other: (claim(other, "a", 10), own.snapshot()), None),
    "a bill in its totals": (lambda own, other: (other.reconcile("sent", 3, "e"), own.exposure()), None),
    "a claim, made again": (lambda own, other: claim(own, "a", 10), lambda new: claim(new, "a", 10)),
    "its claim, behind a cancel that is made again": (
        lambda own, other: (claim(own, "a", 10), own.cancel("spare")),
        lambda new: new.cancel("spare"),
    ),
    "a cancel that it read": (
        lambda own, other: (other.cancel("a"), own.snapshot()),
        lambda new: reserve(new, "c", 1),
    ),
    "a reserve, caught up": (lambda own, other: reserve(own, "b", 1), lambda new: reserve(new, "c", 1)),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_handle_notices_a_restored_backup(location, ledger, loss):
    before_restore, after_restore = LOSSES[loss]
    reserve(ledger, "a", 10)
    reserve(ledger, "spare", 10)
    dispatch(ledger, "sent", 10)
    restore = back_up(location)
    with Ledger.open(location) as other:
        before_restore(ledger, other)
    restore()
    with Ledger.open(location) as new:
        assert new.check() == []
        if after_restore:
            assert after_restore(new)
    for attempt in (lambda: claim(ledger, "a", 10), ledger.exposure, ledger.snapshot):
        with pytest.raises(LedgerNotFound, match="earlier state"):
            attempt()


def test_a_call_from_a_fast_clock_does_not_hide_a_lost_claim(path, file_ledger, monkeypatch):
    reserve(file_ledger, "a", 10)
    with Ledger.open(path) as other:
        with monkeypatch.context() as patch:
            patch.setattr(time, "time_ns", lambda now=time.time_ns: now() + 86_400 * 10**9)
            reserve(other, "fast", 10)
        file_ledger.snapshot()
        restore = back_up(str(path))
        assert claim(other, "a", 10) and not claim(file_ledger, "a", 10)
    restore()
    with pytest.raises(LedgerNotFound, match="earlier state"):
        claim(file_ledger, "a", 10)
