"""A ledger in PostgreSQL. A step is two round trips: lock and load, then save and commit.

The lock is an advisory one: waiters get it in order, and a step that changes nothing writes nothing.
The load is a statement of its own under READ COMMITTED, so it sees all that the last holder committed.
"""

import json
import math
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import psycopg
from psycopg import errors

from budget.errors import LedgerError, LedgerNotFound, TermsMismatch, UnknownFormat, UnsafeServer
from budget.records import AuditEntry, Call, Change, View, Wallet
from budget.stores import postgresql_sql as sql
from budget.stores.base import Scan, Settings
from budget.stores.postgresql_session import Session
from budget.stores.server import ServerStore, to_json

_STALLED_HOLDER_TIMEOUT_S = 30
_ROWS_PER_FETCH = 2000


class _Schema(NamedTuple):
    """One that holds ledgers."""

    name: str
    is_on_path: bool
    is_readable: bool


class PostgresqlStore(ServerStore):
    driver_errors = (psycopg.Error, OSError, UnicodeError)

    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(url, settings)
        self._session: Session | None = None
        self._name_literal = ""
        self._in_transaction = False
        self._name_checksum = zlib.crc32(settings.name.encode()) >> 1
        self._schema: str | None = None  # where search_path led at the last connect
        self._other_schemas: list[_Schema] = []

    def create(self, wallet: Wallet) -> None:
        session, has_tables = self._connect()
        if not (has_tables and self._holds_budget(session, self._schema)):
            self._add_budget(session, wallet)
        session.prepare(sql.STATEMENTS)

    def load(self, ops: Sequence[str], evidence: Sequence[str], *, to_write: bool) -> View:
        def request() -> View:
            session = self._connected()
            self._in_transaction = to_write or session.is_pooled
            if to_write:
                return self._load(self._lock(session), ops, evidence)
            return self._load(session.begin() if session.is_pooled else "", ops, evidence)

        return self.read(request)

    def save(self, view: View, change: Change, before_commit: Callable[[], None]) -> bool:
        session, wallet = self._connected(), change.wallet
        statements = ""
        if wallet != view.wallet:
            terms = (wallet.cap, wallet.calls_per_minute or "NULL", wallet.frozen)
            totals = (wallet.audit_count, wallet.call_count, wallet.exposure)
            statements += session.execute("budget_save_wallet", self._name_literal, *terms, *totals)
        if change.calls:
            statements += session.execute("budget_save_calls", self._rows(change.calls))
        if change.audit:
            entries = f"json_populate_recordset(NULL::budget_audit, {self._rows(change.audit)})"
            statements += f"INSERT INTO budget_audit SELECT * FROM {entries};"
        before_commit()
        session.run(statements + "COMMIT")
        self._in_transaction = False
        return True

    def scan(self, states: Sequence[str]) -> Scan:
        wallet = self.read(lambda: self._load(self._connected().begin("REPEATABLE READ"), (), ())).wallet
        self._in_transaction = True
        rows = self._connected().run(
            f"SELECT json_build_array({', '.join(AuditEntry._fields)}) FROM budget_audit "
            f"WHERE wallet = {self._name_literal} ORDER BY number"
        )
        audit = [AuditEntry._make(json.loads(row)) for row in rows]
        return Scan(wallet, audit, self._calls(states) if states else ())

    def release(self) -> None:
        if self._in_transaction:
            self._connected().run("ROLLBACK")
            self._in_transaction = False

    def disconnect(self) -> None:
        if self._session is not None:
            self._session.close()
            self._session = None

    def has_connected(self) -> bool:
        return self._session is not None

    def is_hang_up(self, error: Exception) -> bool:
        # libpq's own errors carry no SQLSTATE. 57P is a shutdown or an ended session, 08 a broken link.
        return isinstance(error, psycopg.Error) and (error.sqlstate or "08").startswith(("57P", "08"))

    def explain(self, error: Exception) -> LedgerError:
        if isinstance(error, errors.LockNotAvailable):
            return self.timed_out()
        if isinstance(error, errors.UndefinedTable):
            return self.not_found()
        if isinstance(error, errors.DuplicateTable | errors.UndefinedColumn):
            return UnknownFormat(f"the budget_* tables at {self.place} are not a ledger's: {error}")
        return self.failed(error)

    def not_found(self) -> LedgerNotFound:
        error = super().not_found()
        if not self._other_schemas:
            return error
        names = ", ".join(repr(schema.name) for schema in self._other_schemas)
        return LedgerNotFound(
            f"{error}. There are ledgers in the schema {names}, where search_path does not lead"
        )

    def _connected(self) -> Session:
        if self._session is not None:
            return self._session
        session, has_tables = self._connect()
        if not has_tables:
            raise self.not_found()
        session.prepare(sql.STATEMENTS)
        return session

    def _connect(self) -> tuple[Session, bool]:
        """Refuse a server that is not durable, apply our settings, and say whether the tables are there."""
        session = self._session = Session(self.url, self.settings.timeout_s)
        self._name_literal = session.literal(self.settings.name)
        pid, is_standby, commit, switched_off, first_schema, found = json.loads(session.run(sql.FACTS)[0])
        if is_standby:
            raise UnsafeServer(
                f"the server at {self.place} is a standby, which cannot take calls and may lack the latest: "
                "connect to the primary, or list every host with target_session_attrs=read-write"
            )
        self.require_durable([f"set {name} = on" for name in switched_off])
        schemas = list(map(_Schema._make, found))
        self._schema = next((schema.name for schema in schemas if schema.is_on_path), first_schema)
        self._other_schemas = [schema for schema in schemas if schema.name != self._schema]
        settings = {
            "search_path": session.literal(self._schema or ""),
            "lock_timeout": math.ceil(self.settings.timeout_s * 1000),
            "idle_in_transaction_session_timeout": _STALLED_HOLDER_TIMEOUT_S * 1000,
            "default_transaction_isolation": "'read committed'",
            "synchronous_commit": "remote_apply" if commit == "remote_apply" else "on",
        }
        session.configure(pid, settings | sql.PLANNER_SETTINGS)
        has_tables = len(schemas) > len(self._other_schemas)
        if has_tables:
            self._require_known_tables(session, session.begin(), "COMMIT")
        return session, has_tables

    def _require_known_tables(self, session: Session, begin: str = "", end: str = "") -> None:
        (version,) = session.run(f"{begin} SELECT max(version) FROM budget_format; {end}")
        if not version:
            raise self.not_found()
        self.require_format(int(version))

    def _holds_budget(self, session: Session, schema: str | None) -> bool:
        table = f"{session.identifier(schema or '')}.budget_wallets"
        return bool(session.run(f"SELECT 1 FROM {table} WHERE name = {self._name_literal}"))

    def _add_budget(self, session: Session, wallet: Wallet) -> None:
        """A name is one budget in a whole database, wherever each client's search_path leads."""
        found = session.run(session.begin() + sql.LOCK_FOR_NEW_BUDGET + sql.SCHEMAS)
        tables = sql.SCHEMA
        for schema in (_Schema._make(json.loads(row)) for row in found):
            if schema.name == self._schema:
                self._require_known_tables(session)
                tables = ""
            elif not schema.is_readable or self._holds_budget(session, schema.name):
                raise TermsMismatch(
                    f"the {self} {'is' if schema.is_readable else 'may be'} in the schema {schema.name!r}, "
                    "where this connection's search_path does not lead. To share that budget, give this role "
                    "access and put the schema first in search_path. For a budget of its own, "
                    f"use another {'name' if schema.is_readable else 'database'}"
                )
        row = session.literal(to_json({"name": self.settings.name, **wallet._asdict()}))
        session.run(
            f"{tables} INSERT INTO budget_wallets "
            f"SELECT * FROM json_populate_record(NULL::budget_wallets, {row}) ON CONFLICT DO NOTHING; COMMIT"
        )

    def _lock(self, session: Session) -> str:
        """Take the budget's lock, or give the statements that wait for it."""
        key = self._name_literal, self._name_checksum
        if not session.is_pooled:
            return session.begin() + session.execute("budget_lock", *key)

        # Waiting on the server would use up the pool, and so stall every other budget.
        def try_lock() -> bool:
            is_busy = session.run(session.begin() + session.execute("budget_try_lock", *key)) == [b"f"]
            if is_busy:
                session.run("ROLLBACK")
            return not is_busy

        if not try_lock():
            self.wait_for(try_lock)
        return ""

    def _load(self, begin: str, ops: Sequence[str], evidence: Sequence[str]) -> View:
        session = self._connected()
        asked = self._name_literal, self._array(ops), self._array(evidence)
        rows = session.run(begin + session.execute("budget_load", *asked))
        if not rows:
            raise self.not_found()
        wallet, calls_lost, now_us, window_us, found, used_evidence = json.loads(rows[0])
        if calls_lost:
            raise self.calls_lost()
        calls = {row[0]: Call._make(row) for row in found if row}
        window_us = window_us and list(filter(None, window_us))
        return View(Wallet._make(wallet), now_us, window_us, calls, set(filter(None, used_evidence)))

    def _calls(self, states: Sequence[str]) -> Iterator[Call]:
        session = self._connected()
        session.run(
            "SET LOCAL enable_seqscan = on; SET LOCAL cursor_tuple_fraction = 1; "
            f"DECLARE budget_scan NO SCROLL CURSOR FOR SELECT {sql.CALL_ROW} FROM budget_calls "
            f"WHERE wallet = {self._name_literal} AND state = ANY ({self._array(states)})"
        )
        while rows := session.run(f"FETCH {_ROWS_PER_FETCH} FROM budget_scan"):
            yield from map(Call._make, json.loads(b"[" + b",".join(rows) + b"]"))

    def _array(self, texts: Sequence[str]) -> str:
        return f"ARRAY[{','.join(map(self._connected().literal, texts))}]::text[]"

    def _rows(self, records: Collection[Call] | Collection[AuditEntry]) -> str:
        rows = [{"wallet": self.settings.name, **record._asdict()} for record in records]
        return self._connected().literal(to_json(rows))


STORE = PostgresqlStore
