"""What is particular to a ledger on a server: lost replies, restarts, lost data, settings and secrets."""

import socket
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import redis

from budget import Ledger, LedgerNotFound, LockTimeout, StoreError, UnknownFormat, UnsafeServer
from budget.stores import Settings, store_at
from tests.budget.steps import breach, change_store, claim, dispatch, reserve


class Link:
    """A relay in front of our server. After `lose_next_reply` it swallows a reply, and may hang up."""

    def __init__(self, server):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._fate = None
        self.url = server.fresh_url().replace(f":{server.port}/", f":{self._listener.getsockname()[1]}/")
        threading.Thread(target=self._accept, args=(server.port,), daemon=True).start()

    def lose_next_reply(self, fate):
        self._fate = fate

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self, port):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                upstream = socket.create_connection(("127.0.0.1", port))
                for ends in ((client, upstream, False), (upstream, client, True)):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, sink, is_reply):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if is_reply and (fate := self._fate):
                    self._fate = None
                    if fate == "hang up":
                        break
                else:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("fate", ["hang up", "silence"])
def test_a_claim_whose_reply_is_lost_raises_and_is_not_granted_again(server, fate):
    def hook(point):
        if point == "claim_before_commit":
            link.lose_next_reply(fate)

    timeout_s = 30 if fate == "hang up" else 1
    with closing(Link(server)) as link:
        with Ledger.create(link.url, cap=100) as patient:
            reserve(patient, "a")
        with Ledger.open(link.url, commit_hook=hook, timeout_s=timeout_s) as ledger:
            with pytest.raises(StoreError):
                claim(ledger, "a")
            assert (claim(ledger, "a"), ledger.call("a")["state"]) == (None, "unknown")


def test_a_handle_reconnects_after_a_restart(server):
    with Ledger.create(server.fresh_url(), cap=100) as ledger:
        reserve(ledger, "a")
        server.crash()
        assert claim(ledger, "a") is not None
        assert reserve(ledger, "b") == "budget_exceeded"


def test_a_wiped_ledger_never_reads_as_unspent(server):
    url = server.fresh_url()
    with Ledger.create(url, cap=100) as ledger:
        reserve(ledger, "a")
        server.wipe()
        for attempt in (
            lambda: reserve(ledger, "b"),
            ledger.exposure,
            ledger.snapshot,
            lambda: Ledger.open(url),
        ):
            with pytest.raises(LedgerNotFound):
                attempt()
        Ledger.create(url, cap=100).close()
        with pytest.raises(LedgerNotFound, match="created anew"):
            reserve(ledger, "b")


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (("DELETE FROM budget_wallets", "DEL", "budget:{default}"), LedgerNotFound),
        (("TRUNCATE budget_calls", "HDEL", "budget:{default}", "exposure"), LedgerNotFound),
        (("UPDATE budget_format SET version = 2", "HSET", "budget:{default}", "format", 2), UnknownFormat),
        (("ALTER TABLE budget_wallets DROP cap", "SET", "budget:{default}", "other"), UnknownFormat),
    ],
)
def test_a_damaged_foreign_or_newer_ledger_does_not_open(server, change, error):
    url = server.fresh_url()
    with Ledger.create(url, cap=100) as ledger:
        reserve(ledger, "a")
    change_store(url, *change)
    with pytest.raises(error):
        Ledger.open(url)


def test_sums_beyond_64_bits_stay_exact(server):
    url = server.fresh_url()
    with Ledger.create(url, cap=100) as ledger:
        dispatch(ledger, "a")
        change_store(
            url,
            f"UPDATE budget_wallets SET exposure = {2**63}",
            "HSET",
            "budget:{default}",
            "exposure",
            2**63,
        )
        ledger.reconcile("a", 61, "e")
        assert ledger.exposure() == 2**63 + 1


@pytest.mark.parametrize(
    ("rival", "outcome", "exposure"),
    [
        (lambda ledger: reserve(ledger, "b", 40), "reserved", 100),
        (lambda ledger: reserve(ledger, "b", 41), "budget_exceeded", 41),
        (lambda ledger: reserve(ledger, "a", 1), "conflict", 1),
        (lambda ledger: ledger.set_cap(59, "less"), "budget_exceeded", 0),
        (breach, "frozen", 2),
    ],
)
def test_redis_decides_again_when_a_rival_got_in_between(redis_server, rival, outcome, exposure):
    url, rivals = redis_server.fresh_url(), [rival]
    with (
        Ledger.create(url, cap=100) as other,
        Ledger.open(url, commit_hook=lambda point: rivals and rivals.pop()(other)) as ledger,
    ):
        assert (reserve(ledger, "a"), ledger.exposure(), ledger.check()) == (outcome, exposure, [])


def test_redis_waits_out_another_clients_long_script(redis_server):
    url = redis_server.fresh_url()
    with (
        Ledger.create(url, cap=100, timeout_s=60) as patient,
        Ledger.open(url, timeout_s=1) as impatient,
        redis.Redis.from_url(url) as admin,
        closing(redis.ConnectionPool.from_url(url)) as pool,
        ThreadPoolExecutor(1) as threads,
    ):
        admin.config_set("busy-reply-threshold", 1)
        pool.get_connection().send_command("EVAL", "while true do end", 0)
        try:
            with pytest.raises(redis.ResponseError, match="BUSY"):
                for _ in range(10_000):
                    admin.ping()
            waiting = threads.submit(reserve, patient, "a")
            with pytest.raises(LockTimeout):
                reserve(impatient, "b")
        finally:
            admin.script_kill()
        assert (waiting.result(), impatient.exposure()) == ("reserved", 60)


def test_listings_longer_than_a_page_are_whole(server):
    from benchmarks.ledger import fill

    waiting = fill(url := server.fresh_url(), 6000)
    with Ledger.open(url) as ledger:
        assert {call["op"] for call in ledger.calls("unknown")} == set(waiting)
        assert (len(ledger.snapshot()["calls"]), ledger.check()) == (6000, [])


def test_postgresql_times_out_on_a_held_lock(postgresql_server):
    url = postgresql_server.fresh_url()
    Ledger.create(url, cap=100).close()
    holder = store_at(url, Settings("default", 30, False))
    with Ledger.open(url, timeout_s=1) as ledger:
        holder.load((), (), to_write=True)
        with pytest.raises(LockTimeout):
            reserve(ledger, "a")
        holder.disconnect()
        assert reserve(ledger, "a") == "reserved"


def test_postgresql_overrides_a_databases_lax_defaults(postgresql_server):
    url = postgresql_server.fresh_url()
    change_store(url, "ALTER ROLE CURRENT_USER SET synchronous_commit = off")
    change_store(url, "ALTER ROLE CURRENT_USER SET default_transaction_isolation = 'repeatable read'")
    with Ledger.create(url, cap=100) as ledger:
        postgresql_server.hold_background_writes()
        reserve(ledger, "a")
        postgresql_server.crash()
        assert ledger.exposure() == 60


@pytest.mark.parametrize(
    ("setting", "lax", "mend"),
    [
        ("appendonly", "no", "yes"),
        ("appendfsync", "everysec", "always"),
        ("no-appendfsync-on-rewrite", "yes", "no"),
        ("maxmemory-policy", "allkeys-lru", "noeviction"),
    ],
)
def test_a_redis_that_can_lose_writes_is_refused(redis_server, setting, lax, mend):
    url = redis_server.fresh_url()
    change_store(url, None, "CONFIG", "SET", setting, lax)
    with pytest.raises(UnsafeServer, match=f"set {setting} {mend}"):
        Ledger.create(url, cap=100)
    with Ledger.create(url, cap=100, accept_data_loss=True) as ledger:
        assert reserve(ledger, "a") == "reserved"


@pytest.mark.parametrize(
    "form",
    [
        "{scheme}://me:{secret}@127.0.0.1:{port}/0",
        "{scheme}://me:{secret}%40x@127.0.0.1:{port}/0",
        "{scheme}://me@127.0.0.1:{port}/0?password={secret}",
        "{scheme}://me:x@{secret}@127.0.0.1:{port}/0",
        "{scheme}://me:{secret}/x@127.0.0.1:{port}/0",
        "{scheme}://me:{secret}%zz@127.0.0.1:{port}/0",
        "{scheme}://me:{secret}@[127.0.0.1:{port}/0",
        "{scheme}://me:{secret}@127.0.0.1:{port}/0?no_such_option=1",
        "{scheme}x://me:{secret}@127.0.0.1:{port}/0",
        "{scheme}:/me:{secret}@127.0.0.1:{port}/0",
        "{scheme}:/me:{secret}/x@127.0.0.1:{port}/0",
        "me:{secret}@127.0.0.1:{port}/0",
        "{scheme}://me:{secret}password=x@127.0.0.1:{port}/0",
        "host=127.0.0.1 port={port} password={secret}",
    ],
)
def test_no_error_shows_a_password(server, form):
    url = form.format(scheme=type(server).__name__.lower(), port=server.port, secret="hunter2")
    with pytest.raises((StoreError, ValueError)) as caught:
        Ledger.open(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_postgresql_reads_a_few_rows_per_call_however_many_are_stored(postgresql_server):
    url = postgresql_server.fresh_url()
    Ledger.create(url, cap=10**6, calls_per_minute=1000).close()
    store = store_at(url, Settings("default", 30, False))
    store.load(["a"], ["a"], to_write=False)  # planned while the tables are empty
    with Ledger.open(url) as ledger:
        for op in map(str, range(40)):
            dispatch(ledger, op)
            ledger.reconcile(op, 1, op)
    plan = store._session.run("EXPLAIN ANALYZE EXECUTE budget_load('default', '{7,new}', '{7,new}')")
    store.disconnect()
    assert not [line for line in plan if b"Rows Removed" in line or b"Seq Scan" in line]
    assert any(b"Index" in line for line in plan)
