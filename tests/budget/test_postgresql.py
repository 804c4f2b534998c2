"""PostgreSQL as it is deployed: behind a pooler, with a standby, with several schemas and budgets."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from budget import Ledger, LedgerNotFound, LockTimeout, TermsMismatch, UnsafeServer
from budget.stores import Settings, store_at
from tests.budget.programs import pgbouncer, postgresql_cluster
from tests.budget.steps import claim, dispatch, reserve

SESSION = """
SELECT name, setting FROM pg_settings UNION ALL SELECT name, statement FROM pg_prepared_statements
UNION ALL SELECT locktype, mode FROM pg_locks WHERE locktype = 'advisory'"""


@pytest.fixture
def url(postgresql_server):
    return postgresql_server.fresh_url()


def run_sql(url, statements):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statements)
        return cursor.fetchall() if cursor.description else None


def test_nothing_reaches_a_poolers_other_clients_and_their_settings_do_no_harm(
    url, tmp_path, postgresql_server
):
    with pgbouncer(url, tmp_path, pool_size=1) as pooled:
        before = run_sql(pooled, SESSION)
        with Ledger.create(pooled, cap=100, calls_per_minute=9) as first, Ledger.open(pooled) as second:
            dispatch(first, "$1 '\\", 10)
            assert second.reconcile("$1 '\\", 5, "$2") == "settled"
            assert (first.set_cap(90, "less"), second.check()) == (True, [])
            assert run_sql(pooled, SESSION) == before
            run_sql(pooled, "SET synchronous_commit = off; SET search_path = nowhere")
            postgresql_server.hold_background_writes()
            assert reserve(first, "b") == "reserved"
            postgresql_server.crash()
    with Ledger.open(url) as ledger:
        assert ledger.exposure() == 65


def test_racing_clients_of_a_pooler_share_one_budget(url, tmp_path):
    def work(number):
        with Ledger.create(pooled, cap=100, timeout_s=60) as ledger:
            return sum(bool(reserve(ledger, str(op), 7) and claim(ledger, str(op), 7)) for op in range(20))

    with pgbouncer(url, tmp_path, pool_size=3) as pooled, ThreadPoolExecutor(6) as threads:
        assert sum(threads.map(work, range(6))) == 14


def test_a_busy_budgets_waiters_do_not_use_up_a_pool(url, tmp_path):
    with (
        pgbouncer(url, tmp_path, pool_size=1) as pooled,
        ThreadPoolExecutor(1) as thread,
        Ledger.create(pooled, cap=100, name="busy", timeout_s=60) as busy,
    ):
        holder = store_at(url, Settings("busy", 30, False))
        holder.load((), (), to_write=True)
        waiting = thread.submit(reserve, busy, "a")
        with Ledger.create(pooled, cap=100, name="quiet", timeout_s=5) as quiet:
            assert all(reserve(quiet, str(op), 1) for op in range(10))
        assert not waiting.done()
        holder.disconnect()
        assert waiting.result() == "reserved"


def test_a_held_budget_does_not_stall_one_whose_name_has_the_same_checksum(url):
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    Ledger.create(url, cap=100, name="plumless").close()
    holder = store_at(url, Settings("plumless", 30, False))
    holder.load((), (), to_write=True)
    with Ledger.create(url, cap=100, name="buckeroo", timeout_s=2) as ledger:
        assert reserve(ledger, "a") == "reserved"
    holder.disconnect()


def test_a_writer_of_the_first_release_is_waited_for(url):
    with Ledger.create(url, cap=100, timeout_s=0.3) as ledger, psycopg.connect(url) as old:
        old.execute(f"SELECT pg_advisory_xact_lock({int.from_bytes(b'BDGT')}, {zlib.crc32(b'default') >> 1})")
        with pytest.raises(LockTimeout):
            reserve(ledger, "a")


def test_another_search_path_makes_no_second_budget(url):
    run_sql(url, 'CREATE SCHEMA "Team B"')
    elsewhere = f"{url}&options=-csearch_path%3D%22Team%5C%20B%22"
    with Ledger.create(url, cap=100) as ledger:
        reserve(ledger, "a")
    with pytest.raises(TermsMismatch, match=r"schema 'public'.*search_path"):
        Ledger.create(elsewhere, cap=100)
    with pytest.raises(LedgerNotFound, match="schema 'public'"):
        Ledger.open(elsewhere)
    with Ledger.create(f"{elsewhere},public", cap=100) as ledger:
        assert ledger.exposure() == 60
    with Ledger.create(elsewhere, cap=100, name="own") as ledger:
        assert reserve(ledger, "a") == "reserved"
    with pytest.raises(TermsMismatch, match="schema 'Team B'"):
        Ledger.create(url, cap=100, name="own")


@pytest.fixture(scope="module")
def cluster(postgresql_programs):
    with postgresql_cluster(postgresql_programs) as cluster:
        yield cluster


def test_a_server_without_fsync_gets_advice_that_a_hosted_ones_user_can_follow(cluster):
    _, url, serve = cluster
    with serve("-c", "fsync=off"):
        with pytest.raises(UnsafeServer, match=r"set fsync = on.*hosted.*accept_data_loss=True"):
            Ledger.create(url, cap=100)
        with Ledger.create(url, cap=100, name="hosted", accept_data_loss=True) as ledger:
            assert reserve(ledger, "a") == "reserved"


def test_a_server_whose_commits_wait_for_neons_log_servers_needs_no_fsync(cluster):
    _, url, serve = cluster
    with serve("-c", "fsync=off"):
        Ledger.create(url, cap=100, name="neon", accept_data_loss=True).close()
    with serve("-c", "fsync=off", "-c", "synchronous_standby_names=walproposer"):
        Ledger.open(url, name="neon").close()
    with (
        serve("-c", "full_page_writes=off", "-c", "synchronous_standby_names=replica"),
        pytest.raises(UnsafeServer, match="set full_page_writes = on"),
    ):
        Ledger.open(url, name="neon")


def test_a_standby_is_refused(cluster):
    folder, url, serve = cluster
    with serve("-c", "fsync=off"):
        ledger = Ledger.create(url, cap=100, accept_data_loss=True)
    (folder / "standby.signal").touch()
    with ledger, serve():
        (folder / "standby.signal").unlink()
        for attempt in (ledger.exposure, lambda: Ledger.open(url)):
            with pytest.raises(UnsafeServer, match=r"standby.*primary"):
                attempt()
