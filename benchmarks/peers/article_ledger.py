"""A ledger of the article's design: stdlib SQLite on WAL, a connection per call, a sum over all rows."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

SCHEMA = """
    PRAGMA journal_mode = WAL;
    BEGIN;
    CREATE TABLE wallet (cap, frozen);
    CREATE TABLE call (op PRIMARY KEY, intent, digest, maximum, state, charged, evidence UNIQUE);
"""


class Ledger:
    def __init__(self, path: str, crash_at: str = "") -> None:
        self.path = path
        self._crash_at = crash_at

    def create(self, cap: int, settled_calls: int = 0) -> None:
        intent = _intent(60)
        rows = ((f"op-{n}", intent, _digest(intent), f"invoice-op-{n}") for n in range(settled_calls))
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript(SCHEMA)
            database.execute("INSERT INTO wallet VALUES (?, false)", (cap,))
            database.executemany("INSERT INTO call VALUES (?, ?, ?, 60, 'settled', 20, ?)", rows)
            database.commit()

    def reserve(self, op: str, maximum: int) -> str:
        intent = _intent(maximum)
        with self._transaction("reserve") as database:
            if known := database.execute("SELECT intent FROM call WHERE op = ?", (op,)).fetchone():
                return "existing" if known == (intent,) else "conflict"
            cap, frozen = database.execute("SELECT cap, frozen FROM wallet").fetchone()
            if frozen:
                return "frozen"
            if _exposure(database) + maximum > cap:
                return "budget_exceeded"
            row = op, intent, _digest(intent), maximum
            database.execute("INSERT INTO call VALUES (?, ?, ?, ?, 'reserved', NULL, NULL)", row)
        return "reserved"

    def claim(self, op: str, maximum: int) -> str:
        take = """
            UPDATE call SET state = 'unknown'
            WHERE op = ? AND intent = ? AND state = 'reserved' AND NOT (SELECT frozen FROM wallet)
        """
        with self._transaction("claim") as database:
            return "claimed" if database.execute(take, (op, _intent(maximum))).rowcount else "not_claimed"

    def reconcile(self, op: str, charged: int) -> str:
        evidence = f"invoice-{op}"
        with self._transaction("settle") as database:
            find = "SELECT state, maximum, charged, evidence FROM call WHERE op = ?"
            if not (row := database.execute(find, (op,)).fetchone()):
                return "missing"
            state, maximum, *bill = row
            if state == "settled":
                return "replayed" if bill == [charged, evidence] else "conflict"
            if state != "unknown":
                return "not_dispatched"
            book = "UPDATE call SET state = 'settled', charged = ?, evidence = ? WHERE op = ?"
            database.execute(book, (charged, evidence, op))
            if charged <= maximum:
                return "settled"
            database.execute("UPDATE wallet SET frozen = true")
            return "bound_breached"

    def exposure(self) -> int:
        with closing(sqlite3.connect(self.path)) as database:
            return _exposure(database)

    @contextmanager
    def _transaction(self, name: str) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.path, timeout=10, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = FULL")
            database.execute("BEGIN IMMEDIATE")
            yield database
            self._pass(f"{name}_before_commit")
            database.execute("COMMIT")
            self._pass(f"{name}_after_commit")

    def _pass(self, point: str) -> None:
        if point == self._crash_at:
            os._exit(73)


def _intent(maximum: int) -> str:
    return json.dumps(["USD", "search", {"q": "x"}, maximum, "price-v1"])


def _digest(intent: str) -> str:
    return hashlib.sha256(intent.encode()).hexdigest()


def _exposure(database: sqlite3.Connection) -> int:
    return sum(amount for (amount,) in database.execute("SELECT coalesce(charged, maximum) FROM call"))
