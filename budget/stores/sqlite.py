"""A ledger in a SQLite file: WAL, a sync at every commit, and the write lock taken before reading."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import apsw

from budget.errors import LedgerError, StoreError, UnknownFormat
from budget.records import AuditEntry, Call, Change, View, Wallet
from budget.stores.base import APPLICATION_ID, FORMAT_VERSION, LATER_TURNS, Scan, Settings, Store
from budget.stores.sqlite_file import SqliteFile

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
_LOAD_TURNS = "SELECT reserved_at_us FROM calls WHERE wallet = ? AND turn BETWEEN ? AND ? ORDER BY turn"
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


class SqliteStore(Store):
    driver_errors = (apsw.Error, OSError)

    def __init__(self, location: str, settings: Settings) -> None:
        super().__init__(os.path.join(os.getcwd(), location), settings)  # a later chdir changes nothing
        self._name = settings.name
        self._file: SqliteFile | None = None
        self._step_repeats_a_write = False

    def create(self, wallet: Wallet) -> None:
        file = self._connect(may_create=True)
        file.lock_for_step(to_write=True)
        cursor = file.cursor.execute("BEGIN IMMEDIATE")
        if not self._holds_ledgers(file):
            cursor.execute(_SCHEMA)
            file.sync_folder()  # SQLite does too, but ignores a failure
        cursor.execute(_ADD_WALLET, (self._name, *wallet))
        if cursor.connection.changes():
            file.commit()
        else:
            file.roll_back(confirms_a_write=True)

    def load(self, ops: Sequence[str], evidence: Sequence[str], *, to_write: bool) -> View:
        cursor, wallet = self._begin(to_write)
        name, now_us = self._name, time.time_ns() // 1000
        window_us: list[int] = []
        if wallet.calls_per_minute is not None:
            turn = wallet.call_count - wallet.calls_per_minute
            window_us = [at_us for (at_us,) in cursor.execute(_LOAD_TURN, (name, turn))]
            if window_us and window_us[0] > now_us:
                window_us = [
                    at_us for (at_us,) in cursor.execute(_LOAD_TURNS, (name, turn, turn + LATER_TURNS))
                ]
        calls, used_evidence = {}, set()
        for op in ops:
            if row := cursor.execute(_LOAD_CALL, (name, op)).get:
                calls[op] = Call._make(row)
        for text in evidence:
            if cursor.execute(_LOAD_EVIDENCE, (name, text)).get:
                used_evidence.add(text)
        # The step's own op comes first; those after it are only being checked for a restore.
        self._step_repeats_a_write = to_write and (not ops or ops[0] in calls)
        return View(wallet, now_us, window_us, calls, used_evidence)

    def save(self, view: View, change: Change, before_commit: Callable[[], None]) -> bool:
        assert self._file is not None
        cursor, name, wallet = self._file.cursor, self._name, change.wallet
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
        self._file.commit()
        return True

    def scan(self, states: Sequence[str]) -> Scan:
        cursor, wallet = self._begin(to_write=False)
        self._step_repeats_a_write = False
        audit = [AuditEntry._make(row) for row in cursor.execute(_LOAD_AUDIT, (self._name,))]
        if not states:
            return Scan(wallet, audit, ())
        # The + keeps SQLite off the index: reading the table in its own order is several times faster.
        query = f"SELECT {_CALL_COLUMNS} FROM calls WHERE +wallet = ? AND state IN ({_marks(len(states))})"
        return Scan(wallet, audit, map(Call._make, cursor.execute(query, (self._name, *states))))

    def release(self) -> None:
        assert self._file is not None
        self._file.roll_back(confirms_a_write=self._step_repeats_a_write)

    def disconnect(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def explain(self, error: Exception) -> LedgerError:
        if isinstance(error, apsw.BusyError):
            return self.timed_out()
        if isinstance(error, apsw.NotADBError):
            return self._not_a_ledger()
        if isinstance(error, FileNotFoundError):
            return self.not_found()
        if isinstance(error, apsw.CorruptError):
            return StoreError(
                f"the {self} is damaged, as a copy made while it was written can be ({error}): "
                "open the original, or restore a backup made with VACUUM INTO"
            )
        return StoreError(f"the {self} failed: {error}")

    def _begin(self, to_write: bool) -> tuple[apsw.Cursor, Wallet]:
        if file := self._file:
            file.require_in_place()
        else:
            file = self._connect(may_create=False)
        file.lock_for_step(to_write=to_write)
        cursor = file.cursor
        query = _LOCK_AND_LOAD_WALLET if to_write else "BEGIN;" + _LOAD_WALLET
        row: Any = cursor.execute(query, (self._name,)).get
        if row is None:
            raise self.not_found()
        *terms, frozen, audit_count, call_count, exposure, calls_lost = row
        if calls_lost:
            raise self.calls_lost()
        return cursor, Wallet._make((*terms, bool(frozen), audit_count, call_count, int(exposure)))

    def _connect(self, *, may_create: bool) -> SqliteFile:
        file = self._file = SqliteFile(self)
        file.open(may_create=may_create)
        if file.first_size_bytes == 1:  # SQLite takes such a file for an empty one, and would overwrite it
            raise self._not_a_ledger()
        file.cursor.execute("BEGIN")
        is_missing = not self._holds_ledgers(file) and not may_create
        file.cursor.execute("COMMIT")
        if not is_missing or file.uses_log():  # a young ledger is all in its log, which may be what is lost
            file.use_log()
        if is_missing:
            raise self.not_found()
        return file

    def _holds_ledgers(self, file: SqliteFile) -> bool:
        """True for our file and False for an empty one. Any other is refused as it is."""
        application_id, version, table_count = file.cursor.execute(
            "PRAGMA application_id; PRAGMA user_version; SELECT count(*) FROM sqlite_schema"
        ).get
        if (application_id, version) == (APPLICATION_ID, FORMAT_VERSION):
            return True
        if (application_id, version, table_count) == (0, 0, 0):
            return False
        file.leave_untouched()
        if application_id == APPLICATION_ID:
            self.require_format(version)
        raise self._not_a_ledger()

    def _not_a_ledger(self) -> UnknownFormat:
        return UnknownFormat(f"{self.place} is not a budget ledger, and was left as it is")


STORE = SqliteStore
