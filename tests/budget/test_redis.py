"""Redis as it is deployed: long readings beside other clients, and the state of its append-only file."""

import pytest
import redis

from benchmarks.ledger import fill
from budget import Ledger, StoreError, UnsafeServer, consistency
from budget.records import STATES
from budget.stores import Settings, redis_scripts, store_at
from tests.budget import programs
from tests.budget.steps import claim, reserve


def test_no_reading_asks_the_server_for_much_at_once(redis_server):
    """The number of requests stands in for time, which depends on the machine."""
    waiting = fill(url := redis_server.fresh_url(), 20_000, unknown_every=2)
    with Ledger.open(url) as ledger, redis.Redis.from_url(url) as admin:
        for op in range(100):
            ledger.reserve(str(op), "t", {"q": "x" * 60_000}, 1, "q")
        for reading in (
            ledger.check,
            lambda: ledger.calls(limit=5),
            lambda: ledger.reconcile_all([(op, 1, op) for op in waiting], dry_run=True),
        ):
            admin.config_resetstat()
            reading()
            assert admin.info("commandstats")["cmdstat_eval"]["calls"] >= 10


@pytest.fixture
def paused_reading(redis_server):
    """A reading that has had its first page, a handle, and the ops that wait for a bill or a claim."""
    waiting = fill(url := redis_server.fresh_url(), 3000, unknown_every=10)
    store = store_at(url, Settings("default", 30, False))
    with Ledger.open(url) as ledger:
        reserved = [str(op) for op in range(40) if reserve(ledger, str(op))]
        scan = store.scan(STATES)
        calls = iter(scan.calls)
        first = next(calls)
        yield lambda: (scan.wallet, scan.audit, [first, *calls]), ledger, waiting, reserved
    store.disconnect()


def test_a_reading_in_pages_is_one_moment(paused_reading):
    finish, ledger, waiting, reserved = paused_reading
    before = {call["op"]: call["state"] for call in ledger.calls()}
    ledger.reconcile_all([(op, 1, op) for op in waiting])
    for op in reserved[:20]:
        assert claim(ledger, op) and ledger.reconcile(op, 2, op) and reserve(ledger, f"new {op}")
    assert all(map(ledger.cancel, reserved[20:]))
    wallet, audit, calls = finish()
    assert ({call.op: call.state for call in calls}, consistency.problems(wallet, audit, calls)) == (
        before,
        [],
    )


def test_a_reading_that_fell_too_far_behind_raises(paused_reading, monkeypatch):
    finish, ledger, _, reserved = paused_reading
    monkeypatch.setattr(redis_scripts, "KEPT_CHANGES", 5)
    assert all(map(ledger.cancel, reserved))
    with pytest.raises(StoreError, match="try again"):
        finish()


@pytest.mark.parametrize("at_start", ["no", "yes"])
def test_the_first_append_only_file_must_be_complete_and_a_later_rewrite_is_fine(tmp_path, at_start):
    def while_rewriting(start, attempt):
        admin.config_set("rdb-key-save-delay", 600_000)
        start()
        attempt()
        assert admin.info("persistence")["aof_rewrite_in_progress"]
        programs.wait_until(lambda: not admin.info("persistence")["aof_rewrite_in_progress"])

    def is_refused():
        with pytest.raises(UnsafeServer, match="first append-only file"):
            Ledger.create(url, cap=100)

    with programs.redis_server(tmp_path, "--appendonly", at_start) as url, redis.Redis.from_url(url) as admin:
        admin.mset({"some": 1, "keys": 2})
        admin.config_set("appendonly", "no")
        while_rewriting(lambda: admin.config_set("appendonly", "yes"), is_refused)
        while_rewriting(admin.bgrewriteaof, lambda: Ledger.create(url, cap=100).close())


def test_a_replica_is_refused(tmp_path):
    (tmp_path / "primary").mkdir()
    with programs.redis_server(tmp_path / "primary") as primary:
        options = "--appendonly", "yes", "--replicaof", "127.0.0.1", primary.split(":")[2].removesuffix("/0")
        with programs.redis_server(tmp_path, *options) as url, pytest.raises(UnsafeServer, match="replica"):
            Ledger.open(url)
