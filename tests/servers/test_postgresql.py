import socket
from contextlib import ExitStack

import psutil
import psycopg
import pytest

from harness.servers.waiting import wait_until


@pytest.fixture
def server(postgresql_server):
    return postgresql_server


@pytest.fixture
def connect(server):
    url = server.fresh_url()
    with ExitStack() as stack:

        def open_connection():
            connection = psycopg.connect(url, autocommit=True)
            stack.callback(connection.close)
            return connection

        yield open_connection


def value(connection, query):
    return connection.execute(query).fetchone()[0]


def client_port(connection):
    with socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as duplicate:
        return duplicate.getsockname()[1]


def blocked_pair(server, connect):
    holder, waiter = connect(), connect()
    holder.execute("SELECT pg_advisory_lock(1)")
    waiter.pgconn.send_query(b"SELECT pg_advisory_lock(1)")
    wait_until(lambda: server.is_blocked(waiter.info.backend_pid), "the waiter to block")
    return holder, waiter


def test_the_target_owns_a_durable_database_and_is_no_superuser(connect):
    connection = connect()
    for setting in ("fsync", "synchronous_commit", "full_page_writes"):
        assert value(connection, f"SHOW {setting}") == "on"
    assert value(connection, "SHOW is_superuser") == "off"
    owner = "SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = current_database()"
    assert value(connection, owner) == connection.info.user


@pytest.mark.parametrize("user", ["target", "harness"])
def test_a_wrong_password_is_refused(server, user):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(server.fresh_url(), user=user, password="wrong")


def test_fresh_url_undoes_what_a_target_changed(server, connect):
    old = connect()
    old.execute("""
        CREATE TABLE spent (amount int); CREATE SCHEMA other; CREATE TABLE other.spent (amount int);
        SELECT lo_create(0);
        ALTER SCHEMA public RENAME TO moved;
        ALTER ROLE target SET synchronous_commit = off;
        ALTER ROLE target IN DATABASE postgres SET work_mem = '77MB';
        ALTER ROLE target PASSWORD 'changed';
        ALTER DATABASE postgres SET default_transaction_read_only = on;
        ALTER DATABASE postgres CONNECTION LIMIT 0;
        REVOKE ALL ON DATABASE postgres FROM PUBLIC, target;
    """)
    server.crash()  # the harness's own new session must not take the target's settings either
    server.fresh_url()
    new = connect()
    assert value(new, "SELECT count(*) FROM pg_tables WHERE tablename = 'spent'") == 0
    assert value(new, "SELECT count(*) FROM pg_namespace WHERE nspname IN ('other', 'moved')") == 0
    assert value(new, "SELECT count(*) FROM pg_largeobject_metadata") == 0
    assert value(new, "SHOW synchronous_commit") == "on"
    assert value(new, "SHOW work_mem") != "77MB"
    new.execute("CREATE TABLE spent (amount int); CREATE SCHEMA other")


def test_many_resets_keep_the_catalog_small(server, connect, monkeypatch):
    monkeypatch.setattr("harness.servers.postgresql.RESETS_PER_VACUUM", 1)
    connect().execute("CREATE TABLE spent (amount int)")
    server.fresh_url()
    vacuums = "SELECT vacuum_count FROM pg_stat_sys_tables WHERE relname = 'pg_class'"
    assert value(connect(), vacuums) > 0


def test_wipe_drops_the_data_and_keeps_idle_clients(server, connect):
    idle, in_transaction = connect(), connect()
    idle.execute("CREATE TABLE spent (amount int)")
    in_transaction.execute("BEGIN; SELECT * FROM spent")
    server.wipe()
    with pytest.raises(psycopg.errors.UndefinedTable):
        idle.execute("SELECT * FROM spent")


@pytest.mark.parametrize("_attempt", range(3))
def test_a_crash_loses_exactly_the_unsynced_commits(server, connect, _attempt):
    connection = connect()
    connection.execute("SET synchronous_commit = off")
    connection.execute("CREATE TABLE spent (note text); INSERT INTO spent VALUES ('set-up')")
    server.hold_background_writes()
    connect().execute("INSERT INTO spent VALUES ('synced')")
    connection.execute("INSERT INTO spent VALUES ('unsynced')")
    connection.execute("SELECT pg_sleep(0.25)")  # longer than the WAL writer's delay
    server.crash()
    assert connect().execute("SELECT note FROM spent").fetchall() == [("set-up",), ("synced",)]


def test_a_session_is_its_backend_until_the_client_leaves(server, connect):
    connection = connect()
    port = client_port(connection)
    assert server.session(port) == connection.info.backend_pid
    assert not server.is_blocked(server.session(port))
    connection.close()
    wait_until(lambda: server.session(port) is None, "the session to end")


def test_a_paused_waiter_moves_only_after_resume(server, connect):
    holder, waiter = blocked_pair(server, connect)
    session = waiter.info.backend_pid
    server.pause(session)
    holder.execute("SELECT pg_advisory_unlock(1)")
    assert not server.is_blocked(session)
    assert psutil.Process(session).status() == psutil.STATUS_STOPPED
    server.resume(session)
    assert waiter.pgconn.get_result().status == psycopg.pq.ExecStatus.TUPLES_OK


@pytest.mark.parametrize("ending", ["fresh_url", "crash"])
def test_paused_sessions_end_like_any_other(server, connect, ending):
    _holder, waiter = blocked_pair(server, connect)
    port = client_port(waiter)
    server.pause(waiter.info.backend_pid)
    server.hold_background_writes()
    getattr(server, ending)()
    assert server.session(port) is None
    assert value(connect(), "SELECT pg_try_advisory_lock(1)")


def test_pause_leaves_other_processes_alone(server):
    with psutil.Popen(["sleep", "60"]) as stranger:
        server.pause(stranger.pid)
        status = stranger.status()
        stranger.kill()
    assert status != psutil.STATUS_STOPPED
