"""A ledger in PostgreSQL. A step is two round trips: lock and load, then save and commit.

The lock is an advisory one: waiters get it in order, and a step that changes nothing writes nothing.
The load is a statement of its own under READ COMMITTED, so it sees all that the last holder committed.
"""

import json
import math
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence

import psycopg
from psycopg import errors

from budget.errors import LedgerError, UnknownFormat
from budget.records import AuditEntry, Call, Change, View, Wallet
from budget.stores.base import APPLICATION_ID, FORMAT_VERSION, Scan, Settings
from budget.stores.postgresql_session import Session
from budget.stores.server import ServerStore, to_json

_STALLED_HOLDER_TIMEOUT_S = 30
_ROWS_PER_FETCH = 2000

_SCHEMA = f"""
CREATE TABLE budget_format (version integer NOT NULL);
INSERT INTO budget_format VALUES ({FORMAT_VERSION});
CREATE TABLE budget_wallets (
    name text COLLATE "C" PRIMARY KEY, identity text NOT NULL, currency text NOT NULL,
    initial_cap bigint NOT NULL, initial_calls_per_minute bigint,
    cap bigint NOT NULL, calls_per_minute bigint, frozen boolean NOT NULL,
    audit_count bigint NOT NULL, call_count bigint NOT NULL, exposure numeric NOT NULL
);
CREATE TABLE budget_calls (
    wallet text COLLATE "C", op text COLLATE "C", state text NOT NULL, maximum bigint NOT NULL,
    intent text NOT NULL, intent_sha256 text NOT NULL, reserved_at_us bigint NOT NULL,
    quote_expires_at_us bigint, turn bigint, claimed_at_us bigint, billed_at_us bigint,
    charged bigint, evidence text COLLATE "C", PRIMARY KEY (wallet, op)
);
CREATE UNIQUE INDEX budget_calls_by_evidence ON budget_calls (evidence, wallet) WHERE evidence IS NOT NULL;
CREATE UNIQUE INDEX budget_calls_by_turn ON budget_calls (turn, wallet) WHERE turn IS NOT NULL;
CREATE TABLE budget_audit (
    wallet text COLLATE "C", number bigint, at_us bigint NOT NULL, action text NOT NULL,
    old bigint, new bigint, reason text NOT NULL, PRIMARY KEY (wallet, number)
);
"""

# Plans are made once a session, perhaps while the tables are empty, and must stay good when they are not.
_SETTINGS = """
SET lock_timeout = {lock_timeout_ms}; SET idle_in_transaction_session_timeout = {stalled_timeout_ms};
SET default_transaction_isolation = 'read committed'; SET jit = off;
SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
SELECT set_config('synchronous_commit',
    CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false);
"""
_FACTS = """
SELECT json_build_array(current_setting('fsync'), current_setting('full_page_writes'),
    (SELECT max(version) FROM budget_format))"""
_FACTS_BEFORE_CREATE = """
SELECT json_build_array(current_setting('fsync'), current_setting('full_page_writes'),
    EXISTS (SELECT FROM pg_class WHERE relname = 'budget_format' AND pg_table_is_visible(oid)))"""

_CALL_ROW = f"json_build_array({', '.join(Call._fields)})"
# A subquery per key, and IS NOT DISTINCT FROM, keep the planner from walking all of a wallet's calls.
_PREPARE = f"""
PREPARE budget_lock (integer) AS SELECT pg_advisory_xact_lock({APPLICATION_ID}, $1);
PREPARE budget_load (text, text[], text[]) AS SELECT json_build_array(
    json_build_array({", ".join(Wallet._fields)}),
    call_count > 0 AND NOT EXISTS (SELECT FROM budget_calls WHERE wallet = name),
    (extract(epoch FROM clock_timestamp()) * 1000000)::bigint,
    CASE WHEN calls_per_minute IS NOT NULL THEN (SELECT reserved_at_us FROM budget_calls
        WHERE turn = call_count - calls_per_minute AND wallet IS NOT DISTINCT FROM name) END,
    ARRAY(SELECT (SELECT {_CALL_ROW} FROM budget_calls WHERE wallet = name AND op = asked)
        FROM unnest($2) AS asked),
    ARRAY(SELECT (SELECT evidence FROM budget_calls
        WHERE evidence = asked AND wallet IS NOT DISTINCT FROM name) FROM unnest($3) AS asked)
) FROM budget_wallets WHERE name = $1;
PREPARE budget_save_wallet AS UPDATE budget_wallets
    SET cap = $2, calls_per_minute = $3, frozen = $4, audit_count = $5, call_count = $6, exposure = $7
    WHERE name = $1;
PREPARE budget_save_calls (json) AS
    INSERT INTO budget_calls SELECT * FROM json_populate_recordset(NULL::budget_calls, $1)
    ON CONFLICT (wallet, op) DO UPDATE SET
        state = excluded.state, claimed_at_us = excluded.claimed_at_us, billed_at_us = excluded.billed_at_us,
        charged = excluded.charged, evidence = excluded.evidence;
"""


class PostgresqlStore(ServerStore):
    driver_errors = (psycopg.Error, OSError, UnicodeError)

    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(url, settings)
        self._session: Session | None = None
        self._name_literal = ""
        self._in_transaction = False
        lock_key = zlib.crc32(settings.name.encode()) >> 1  # names that collide only share a queue
        self._begin_locked = f"BEGIN; EXECUTE budget_lock({lock_key});"

    def create(self, wallet: Wallet) -> None:
        session = self._session = Session(self.url, self.settings.timeout_s)
        lock_schema = f"SELECT pg_advisory_xact_lock({APPLICATION_ID});"
        begin = "BEGIN ISOLATION LEVEL READ COMMITTED;"
        has_schema = self._set_up(session, begin, lock_schema + _FACTS_BEFORE_CREATE)
        if has_schema:
            self.require_format(self._set_up(session, "", _FACTS))
        row = session.literal(to_json({"name": self.settings.name, **wallet._asdict()}))
        session.run(
            f"{'' if has_schema else _SCHEMA} INSERT INTO budget_wallets "
            f"SELECT * FROM json_populate_record(NULL::budget_wallets, {row}) ON CONFLICT DO NOTHING; "
            f"COMMIT; {_PREPARE}"
        )

    def load(self, ops: Sequence[str], evidence: Sequence[str], *, to_write: bool) -> View:
        return self.read(lambda: self._load(self._begin_locked if to_write else "", ops, evidence))

    def save(self, view: View, change: Change, before_commit: Callable[[], None]) -> bool:
        session, wallet = self._connected(), change.wallet
        statements = ""
        if wallet != view.wallet:
            statements += (
                f"EXECUTE budget_save_wallet({self._name_literal}, {wallet.cap}, "
                f"{wallet.calls_per_minute or 'NULL'}, {wallet.frozen}, "
                f"{wallet.audit_count}, {wallet.call_count}, {wallet.exposure});"
            )
        if change.calls:
            statements += f"EXECUTE budget_save_calls({self._rows(change.calls)});"
        if change.audit:
            entries = f"json_populate_recordset(NULL::budget_audit, {self._rows(change.audit)})"
            statements += f"INSERT INTO budget_audit SELECT * FROM {entries};"
        before_commit()
        session.run(statements + "COMMIT")
        self._in_transaction = False
        return True

    def scan(self, states: Sequence[str]) -> Scan:
        wallet = self.read(lambda: self._load("BEGIN ISOLATION LEVEL REPEATABLE READ;", (), ())).wallet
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
        session, self._session = self._session, None
        if session is not None:
            session.close()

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

    def _connected(self) -> Session:
        if self._session is None:
            self._session = Session(self.url, self.settings.timeout_s)
            self.require_format(self._set_up(self._session, "", _FACTS))
            self._session.run(_PREPARE)
        return self._session

    def _set_up(self, session: Session, begin: str, facts: str) -> int:
        """Apply our settings, refuse a server that is not durable, and give the last of the facts."""
        self._name_literal = session.literal(self.settings.name)
        settings = _SETTINGS.format(
            lock_timeout_ms=math.ceil(self.settings.timeout_s * 1000),
            stalled_timeout_ms=_STALLED_HOLDER_TIMEOUT_S * 1000,
        )
        fsync, full_page_writes, last = json.loads(session.run(begin + settings + facts)[0])
        switches = {"fsync": fsync, "full_page_writes": full_page_writes}
        self.require_durable([f"set {name} = on" for name, value in switches.items() if value != "on"])
        if last is None:
            raise self.not_found()
        return int(last)

    def _load(self, begin: str, ops: Sequence[str], evidence: Sequence[str]) -> View:
        session = self._connected()
        self._in_transaction = bool(begin)
        rows = session.run(
            f"{begin} EXECUTE budget_load({self._name_literal}, {self._array(ops)}, {self._array(evidence)})"
        )
        if not rows:
            raise self.not_found()
        wallet, calls_lost, now_us, window_start_us, found, used_evidence = json.loads(rows[0])
        if calls_lost:
            raise self.calls_lost()
        calls = {row[0]: Call._make(row) for row in found if row}
        return View(Wallet._make(wallet), now_us, window_start_us, calls, set(filter(None, used_evidence)))

    def _calls(self, states: Sequence[str]) -> Iterator[Call]:
        session = self._connected()
        session.run(
            "SET LOCAL enable_seqscan = on; SET LOCAL cursor_tuple_fraction = 1; "
            f"DECLARE budget_scan NO SCROLL CURSOR FOR SELECT {_CALL_ROW} FROM budget_calls "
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
