"""A ledger in a SQLite file: WAL, a sync at every commit, and the write lock taken before reading."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import apsw

from budget.errors import LedgerError, StoreError, UnknownFormat
from budget.records import AuditEntry, Call, Change, View, Wallet
from budget.stores.base import APPLICATION_ID, FORMAT_VERSION, Scan, Settings, Store, pause_briefly

# A commit writes whole pages. With small ones the log is soon overwritten in place, which syncs sooner
# than appending does.
_PAGE_SIZE_BYTES = 1024
_SETTINGS = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE wallets (
    name TEXT PRIMARY KEY, identity TEXT NOT NULL, currency TEXT NOT NULL,
    initial_cap INTEGER NOT NULL, initial_calls_per_minute INTEGER,
    cap INTEGER NOT NULL, calls_per_minute INTEGER, frozen INTEGER NOT NULL,
    audit_count INTEGER NOT NULL, call_count INTEGER NOT NULL,
    exposure TEXT NOT NULL  -- decimal digits: enough breaches would overflow 64 bits
) STRICT, WITHOUT ROWID;
CREATE TABLE calls (
    wallet TEXT NOT NULL, op TEXT NOT NULL, state TEXT NOT NULL, maximum INTEGER NOT NULL,
    intent TEXT NOT NULL, intent_sha256 TEXT NOT NULL, reserved_at_us INTEGER NOT NULL,
    quote_expires_at_us INTEGER, turn INTEGER, claimed_at_us INTEGER, billed_at_us INTEGER,
    charged INTEGER, evidence TEXT, UNIQUE (wallet, op)
) STRICT;
CREATE UNIQUE INDEX calls_by_evidence ON calls (wallet, evidence) WHERE evidence IS NOT NULL;
CREATE UNIQUE INDEX calls_by_turn ON calls (wallet, turn) WHERE turn IS NOT NULL;
CREATE TABLE audit (
    wallet TEXT NOT NULL, number INTEGER NOT NULL, at_us INTEGER NOT NULL, action TEXT NOT NULL,
    old INTEGER, new INTEGER, reason TEXT NOT NULL, PRIMARY KEY (wallet, number)
) STRICT, WITHOUT ROWID;
"""


def _marks(count: int) -> str:
    return ", ".join("?" * count)


_CALL_COLUMNS = ", ".join(Call._fields)
_LOAD_WALLET = f"""
SELECT {", ".join(Wallet._fields)}, call_count > 0 AND NOT EXISTS (SELECT 1 FROM calls WHERE wallet = name)
FROM wallets WHERE name = ?"""
_LOCK_AND_LOAD_WALLET = "BEGIN IMMEDIATE;" + _LOAD_WALLET
_LOAD_CALL = f"SELECT {_CALL_COLUMNS} FROM calls WHERE wallet = ? AND op = ?"
_LOAD_EVIDENCE = "SELECT 1 FROM calls WHERE wallet = ? AND evidence = ?"
_LOAD_TURN = "SELECT reserved_at_us FROM calls WHERE wallet = ? AND turn = ?"
_LOAD_AUDIT = f"SELECT {', '.join(AuditEntry._fields)} FROM audit WHERE wallet = ? ORDER BY number"
_ADD_WALLET = f"INSERT INTO wallets VALUES (?, {_marks(len(Wallet._fields))}) ON CONFLICT DO NOTHING"
_ADD_CALL = f"INSERT INTO calls VALUES (?, {_marks(len(Call._fields))})"
_ADD_AUDIT = f"INSERT INTO audit VALUES (?, {_marks(len(AuditEntry._fields))})"
_SAVE_WALLET = """
UPDATE wallets SET cap = ?, calls_per_minute = ?, frozen = ?, audit_count = ?, call_count = ?, exposure = ?
WHERE name = ?"""
_SAVE_CALL = """
UPDATE calls SET state = ?, claimed_at_us = ?, billed_at_us = ?, charged = ?, evidence = ?
WHERE wallet = ? AND op = ?"""


class _Patience:
    """A busy handler. SQLite's own backs off to 100 ms, which starves whoever has waited longest."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._deadline = 0.0

    def __call__(self, earlier_tries: int) -> bool:
        if earlier_tries == 0:
            self._deadline = time.monotonic() + self._timeout_s
        elif time.monotonic() >= self._deadline:
            return False
        pause_briefly(earlier_tries)
        return True


class SqliteStore(Store):
    driver_errors = (apsw.Error, OSError)

    def __init__(self, location: str, settings: Settings) -> None:
        # Absolute, so that a later chdir changes nothing and ":memory:" is a file like any other.
        super().__init__(os.path.join(os.getcwd(), location), settings)
        self._name = settings.name
        self._cursor: apsw.Cursor | None = None
        self._inode = self._log_inode = 0
        self._log = ""
        self._log_is_synced = False
        self._step_repeats_a_write = False

    def create(self, wallet: Wallet) -> None:
        cursor = self._connect(may_create=True)
        cursor.execute("BEGIN IMMEDIATE")
        is_new = not self._holds_ledgers(cursor)
        if is_new:
            cursor.execute(_SCHEMA)
        cursor.execute(_ADD_WALLET, (self._name, *wallet))
        if is_new:  # SQLite syncs the folder too, but ignores a failure
            _sync(os.path.dirname(os.path.realpath(self.place)))
        elif not cursor.connection.changes():
            self._sync_log()
        cursor.execute("COMMIT")

    def load(self, ops: Sequence[str], evidence: Sequence[str], *, to_write: bool) -> View:
        cursor, name = self._cursor_on_file(), self._name
        wallet = self._begin(cursor, to_write)
        window_start_us = None
        if wallet.calls_per_minute is not None:
            turn = wallet.call_count - wallet.calls_per_minute
            window_start_us = cursor.execute(_LOAD_TURN, (name, turn)).get
        calls, used_evidence = {}, set()
        for op in ops:
            if row := cursor.execute(_LOAD_CALL, (name, op)).get:
                calls[op] = Call._make(row)
        for text in evidence:
            if cursor.execute(_LOAD_EVIDENCE, (name, text)).get:
                used_evidence.add(text)
        self._step_repeats_a_write = to_write and (bool(calls) or not ops)
        return View(wallet, time.time_ns() // 1000, window_start_us, calls, used_evidence)

    def save(self, view: View, change: Change, before_commit: Callable[[], None]) -> bool:
        cursor, name, wallet = self._cursor, self._name, change.wallet
        assert cursor is not None
        if wallet != view.wallet:
            terms = (wallet.cap, wallet.calls_per_minute, wallet.frozen)
            totals = (wallet.audit_count, wallet.call_count, str(wallet.exposure))
            cursor.execute(_SAVE_WALLET, (*terms, *totals, name))
        for call in change.calls:
            if call.op in view.calls:
                progress = (call.state, call.claimed_at_us, call.billed_at_us, call.charged, call.evidence)
                cursor.execute(_SAVE_CALL, (*progress, name, call.op))
            else:
                cursor.execute(_ADD_CALL, (name, *call))
        for entry in change.audit:
            cursor.execute(_ADD_AUDIT, (name, *entry))
        before_commit()
        cursor.execute("COMMIT")
        self._log_is_synced = True
        return True

    def scan(self, states: Sequence[str]) -> Scan:
        cursor = self._cursor_on_file()
        self._step_repeats_a_write = False
        wallet = self._begin(cursor, to_write=False)
        audit = [AuditEntry._make(row) for row in cursor.execute(_LOAD_AUDIT, (self._name,))]
        if not states:
            return Scan(wallet, audit, ())
        # The + keeps SQLite off the index: reading the table in its own order is several times faster.
        query = f"SELECT {_CALL_COLUMNS} FROM calls WHERE +wallet = ? AND state IN ({_marks(len(states))})"
        return Scan(wallet, audit, map(Call._make, cursor.execute(query, (self._name, *states))))

    def release(self) -> None:
        assert self._cursor is not None
        self._cursor.execute("ROLLBACK")
        if self._step_repeats_a_write:
            self._sync_log()

    def disconnect(self) -> None:
        cursor, self._cursor = self._cursor, None
        self._log_is_synced = False
        if cursor is not None:
            cursor.connection.close(force=True)

    def explain(self, error: Exception) -> LedgerError:
        if isinstance(error, apsw.BusyError):
            return self.timed_out()
        if isinstance(error, apsw.NotADBError):
            return self._not_a_ledger()
        if isinstance(error, FileNotFoundError):
            return self.not_found()
        return StoreError(f"the {self} failed: {error}")

    def _sync_log(self) -> None:
        """Make "done already" durable: opening recovers a commit whose writer died before its sync."""
        if not self._log_is_synced:
            _sync(self._log)  # SQLite holds no lock on the log for a close to drop
            self._log_is_synced = True

    def _cursor_on_file(self) -> apsw.Cursor:
        if self._cursor is None:
            os.stat(self.place)  # tells a missing file from one that cannot be opened
            return self._connect(may_create=False)
        # SQLite would go on acknowledging writes to a file or log that has been deleted or replaced.
        if not _is_file(self.place, self._inode):
            raise self.not_found()
        if not _is_file(self._log, self._log_inode):
            raise StoreError(f"the log {self._log} was removed while in use: calls may have been lost")
        return self._cursor

    def _begin(self, cursor: apsw.Cursor, to_write: bool) -> Wallet:
        query = _LOCK_AND_LOAD_WALLET if to_write else "BEGIN;" + _LOAD_WALLET
        row: Any = cursor.execute(query, (self._name,)).get
        if row is None:
            raise self.not_found()
        *terms, frozen, audit_count, call_count, exposure, calls_lost = row
        if calls_lost:
            raise self.calls_lost()
        return Wallet._make((*terms, bool(frozen), audit_count, call_count, int(exposure)))

    def _connect(self, *, may_create: bool) -> apsw.Cursor:
        flags = apsw.SQLITE_OPEN_READWRITE | (apsw.SQLITE_OPEN_CREATE if may_create else 0)
        connection = apsw.Connection(self.place, flags=flags)
        cursor = self._cursor = connection.cursor()
        file = os.stat(self.place)
        if file.st_size == 1:  # SQLite takes such a file for an empty one, and would overwrite it
            raise self._not_a_ledger()
        self._inode = file.st_ino
        connection.set_busy_handler(_Patience(self.settings.timeout_s))
        cursor.execute(f"PRAGMA page_size = {_PAGE_SIZE_BYTES}; BEGIN")  # the size holds for a new file only
        if not self._holds_ledgers(cursor) and not may_create:
            raise self.not_found()
        cursor.execute(f"COMMIT; {_SETTINGS}").fetchall()
        if cursor.execute("PRAGMA journal_mode").get != "wal":
            self._use_wal(cursor)
            cursor.execute("PRAGMA user_version").fetchall()  # the first read makes the log
        self._log = connection.filename_wal
        self._log_inode = os.stat(self._log).st_ino
        return cursor

    def _holds_ledgers(self, cursor: apsw.Cursor) -> bool:
        """True for our file and False for an empty one. Any other is refused as it is."""
        application_id, version, table_count = cursor.execute(
            "PRAGMA application_id; PRAGMA user_version; SELECT count(*) FROM sqlite_schema"
        ).get
        if (application_id, version) == (APPLICATION_ID, FORMAT_VERSION):
            return True
        if (application_id, version, table_count) == (0, 0, 0):
            return False
        log = cursor.connection.filename_wal
        if os.path.exists(log) and os.path.getsize(log):  # closing would fold this log into the file
            cursor.connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        if application_id == APPLICATION_ID:
            self.require_format(version)
        raise self._not_a_ledger()

    def _use_wal(self, cursor: apsw.Cursor) -> None:
        """Switching to WAL upgrades a read lock, so SQLite reports a rival without calling the handler."""
        deadline = time.monotonic() + self.settings.timeout_s
        while time.monotonic() < deadline:
            try:
                mode = cursor.execute("PRAGMA journal_mode = WAL").get
            except apsw.BusyError:
                pause_briefly()
                continue
            if mode != "wal":
                raise StoreError(f"the {self} cannot use a write-ahead log: move it to a local disk")
            return
        raise self.timed_out()

    def _not_a_ledger(self) -> UnknownFormat:
        return UnknownFormat(f"{self.place} is not a budget ledger, and was left as it is")


def _is_file(path: str, inode: int) -> bool:
    try:
        return os.stat(path).st_ino == inode
    except FileNotFoundError:
        return False


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


STORE = SqliteStore
