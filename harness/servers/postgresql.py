"""A private PostgreSQL server. `Server` says what each method promises."""

import secrets
import signal
from contextlib import suppress
from typing import Any

import psutil
import psycopg

from harness.errors import Inconclusive
from harness.servers import postgresql_cluster as cluster
from harness.servers.postgresql_cluster import ADMIN, DATABASE, TARGET, password_verifier
from harness.servers.server import HOST, Server
from harness.servers.waiting import TIMEOUT_S, wait_until

# Every reset leaves dead catalog rows and WAL behind, which slow down new sessions and restarts.
RESETS_PER_VACUUM = 100

# These outrank whatever the target sets with ALTER DATABASE.
ADMIN_OPTIONS = (
    r"-c default_transaction_isolation=read\ committed -c default_transaction_read_only=off -c role=none "
    f"-c search_path=pg_catalog -c synchronous_commit=on -c lock_timeout=0 -c statement_timeout={TIMEOUT_S}s"
)

EMPTY_DATABASE = f"""
    DROP SCHEMA IF EXISTS public CASCADE;
    DROP OWNED BY {TARGET} CASCADE;
    CREATE SCHEMA public AUTHORIZATION {TARGET};
"""
RESTORE_SETTINGS = f"""
    DELETE FROM pg_db_role_setting;
    UPDATE pg_database SET datconnlimit = -1, datacl = NULL
        WHERE datname = '{DATABASE}' AND (datconnlimit <> -1 OR datacl IS NOT NULL);
    UPDATE pg_authid SET rolpassword = '{{verifier}}'
        WHERE rolname = '{TARGET}' AND rolpassword IS DISTINCT FROM '{{verifier}}';
"""
END_SESSIONS = """
    SELECT count(pg_terminate_backend(pid)) FROM pg_stat_get_activity(NULL)
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
"""
HOLDS_A_TABLE = " AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'relation')"
IS_BLOCKED = "SELECT cardinality(pg_blocking_pids(%(pid)s) || pg_safe_snapshot_blocking_pids(%(pid)s)) > 0"
# The kinds of wait during which a process holds none of the server's short internal locks.
IDLE_WAITS = {"Activity", "Client", "IPC", "Lock", "Timeout"}


class PostgreSQL(Server):
    stop_signal = signal.SIGQUIT  # only then does it give its shared memory back

    def __init__(self) -> None:
        self._programs = cluster.find_programs()
        self._admin_password = secrets.token_hex(16)
        self._paused: dict[int, psutil.Process] = {}
        self._resets = 0
        super().__init__(cluster.unprivileged_owner(self._programs))

    def _set_up(self) -> None:
        password = secrets.token_hex(16)
        verifier = password_verifier(password)
        self._url = f"postgresql://{TARGET}:{password}@{HOST}:{self.port}/{DATABASE}?sslmode=disable"
        self._reset = EMPTY_DATABASE + RESTORE_SETTINGS.format(verifier=verifier)
        password_file = self._write("password", password_verifier(self._admin_password))
        initdb = [
            str(self._programs / "initdb"),
            "--pgdata=data",
            f"--username={ADMIN}",
            f"--pwfile={password_file}",
        ]
        self._run([*initdb, *cluster.INITDB_OPTIONS], serves=False)
        self._write("data/postgresql.conf", f"port = {self.port}\n{cluster.SETTINGS}")
        self._write("data/pg_hba.conf", f"host {DATABASE} {ADMIN},{TARGET} {HOST}/32 password\n")
        self._serve()
        self._ask(
            f"CREATE ROLE {TARGET} LOGIN PASSWORD '{verifier}'; ALTER DATABASE {DATABASE} OWNER TO {TARGET}"
        )

    def fresh_url(self) -> str:
        for pid in list(self._paused):
            self.resume(pid)
        wait_until(lambda: not self._ask(END_SESSIONS), "PostgreSQL's sessions to end")
        self._ask(self._reset)
        self._resets += 1
        if self._resets % RESETS_PER_VACUUM == 0:
            self._ask("VACUUM")
            self._ask("CHECKPOINT")
        return self._url

    def wipe(self) -> None:
        # An open transaction would keep its tables from being dropped for ever.
        wait_until(lambda: not self._ask(END_SESSIONS + HOLDS_A_TABLE), "PostgreSQL's transactions to end")
        self._ask(EMPTY_DATABASE)

    def hold_background_writes(self) -> None:
        # A synchronous commit that wrote to the WAL flushes all before it, so the set-up is durable.
        self._ask(f"COMMENT ON DATABASE {DATABASE} IS 'budget-harness'")
        find_wal_writer = "SELECT pid FROM pg_stat_get_activity(NULL) WHERE backend_type = 'walwriter'"
        self.pause(wait_until(lambda: self._ask(find_wal_writer), "PostgreSQL's WAL writer to start"))

    def crash(self) -> None:
        self._kill()
        self._paused.clear()
        self._admin.close()
        self._serve()

    def session(self, client_port: int) -> int | None:
        query = "SELECT pid FROM pg_stat_get_activity(NULL) WHERE client_port = %(port)s"
        pid: int | None = self._ask(query, port=client_port)
        return pid

    def is_blocked(self, session: int) -> bool:
        return bool(self._ask(IS_BLOCKED, pid=session))

    def pause(self, session: int) -> None:
        if session not in self._paused:
            with suppress(psutil.NoSuchProcess):
                wait_until(lambda: self._stop_if_resting(session), "a PostgreSQL process to come to rest")

    def resume(self, session: int) -> None:
        if process := self._paused.pop(session, None):
            with suppress(psutil.NoSuchProcess):
                process.resume()

    def close(self) -> None:
        for pid in list(self._paused):
            self.resume(pid)
        if hasattr(self, "_admin"):
            self._admin.close()
        super().close()

    def _stop_if_resting(self, pid: int) -> bool:
        """Stop one of our server's processes, unless it may hold a lock that would halt the whole server."""
        query = "SELECT coalesce(wait_event_type, 'running') FROM pg_stat_get_activity(%(pid)s)"
        wait = self._ask(query, pid=pid)
        if wait not in IDLE_WAITS:
            return wait is None  # gone, or never ours: there is nothing to stop
        process = self._paused[pid] = psutil.Process(pid)
        process.suspend()
        wait_until(lambda: process.status() == psutil.STATUS_STOPPED, "a PostgreSQL process to stop")
        if self._ask(query, pid=pid) in IDLE_WAITS:
            return True
        self.resume(pid)
        return False

    def _serve(self) -> None:
        self._run([str(self._programs / "postgres"), "-D", str(self.folder / "data")], serves=True)
        try:
            # Spelt out in full, because libpq fills any gap from the PG* environment variables.
            self._admin = psycopg.connect(
                host=HOST,
                hostaddr=HOST,
                port=self.port,
                dbname=DATABASE,
                user=ADMIN,
                password=self._admin_password,
                options=ADMIN_OPTIONS,
                sslmode="disable",
                gssencmode="disable",
                channel_binding="disable",
                target_session_attrs="any",
                connect_timeout=TIMEOUT_S,
                autocommit=True,
            )
        except psycopg.Error as error:
            raise Inconclusive(f"The private PostgreSQL server cannot be reached: {error}") from error

    def _ask(self, query: str, **parameters: int) -> Any:
        """Run SQL as the superuser and give the first value of its result, or None."""
        try:
            cursor = self._admin.execute(query, parameters or None, prepare=bool(parameters))
            row = cursor.fetchone() if cursor.description else None
        except psycopg.Error as error:
            raise Inconclusive(f"The private PostgreSQL server failed: {error}") from error
        return row[0] if row else None
