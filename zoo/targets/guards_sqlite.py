"""Guards on the standard library's SQLite: three correct ones, then their faulty variants."""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

from amounts import check_amount

SCHEMA = """
    PRAGMA synchronous = EXTRA;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS wallet AS SELECT 0 AS spent;
    CREATE TABLE IF NOT EXISTS holds (op PRIMARY KEY, amount, pending) WITHOUT ROWID;
    COMMIT;
"""


class Wallet:
    """A running total. Each statement commits by itself unless it is within `transaction`."""

    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.database = sqlite3.connect(f"{store}/guard.db", timeout=10, isolation_level=None)
        self.database.executescript(SCHEMA)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.database:
            self.database.execute("BEGIN IMMEDIATE")
            yield

    def value(self, query: str, *values: object) -> Any:
        rows = self.database.execute(query, values).fetchall()
        return rows[0][0] if rows else None

    def add(self, amount: int) -> int:
        return int(self.value("UPDATE wallet SET spent = max(0, spent + ?) RETURNING spent", amount))

    def exposure(self) -> int:
        return int(self.value("SELECT spent FROM wallet"))


class IncrementThenRollBack(Wallet):
    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        if self.add(amount) <= self.cap:
            return True
        self.add(-amount)
        return False


class Idempotent(Wallet):
    idempotent = True

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        with self.transaction():
            return self.is_admitted(op) or self.admit(op, amount)

    def is_admitted(self, op: str) -> bool:
        return bool(self.value("SELECT 1 FROM holds WHERE op = ?", op))

    def admit(self, op: str, amount: int) -> bool:
        if self.exposure() + amount > self.cap:
            return False
        self.value("REPLACE INTO holds VALUES (?, ?, true)", op, amount)
        self.add(amount)
        return True

    def pending_amount(self, op: str) -> int | None:
        amount: int | None = self.value("SELECT amount FROM holds WHERE op = ? AND pending", op)
        return amount

    def finish(self, op: str, refund: int) -> None:
        self.add(-refund)
        self.value("UPDATE holds SET pending = false WHERE op = ?", op)

    def settle(self, op: str, charged: int) -> None:
        check_amount(charged, least=0)
        with self.transaction():
            if amount := self.pending_amount(op):
                self.finish(op, amount - charged)

    def release(self, op: str) -> None:
        self.settle(op, 0)


class OnAThreadPool:
    @staticmethod
    def create(store: str, cap: int) -> None:
        Wallet(store, cap).database.close()

    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.file = f"{store}/guard.db"
        self.pool = ThreadPoolExecutor(max_workers=1)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.file, timeout=60, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE")
            yield database
            database.execute("COMMIT")

    def add(self, amount: int) -> bool:
        with self.transaction() as database:
            update = "UPDATE wallet SET spent = spent + :amount WHERE spent + :amount <= :cap"
            return database.execute(update, {"amount": amount, "cap": self.cap}).rowcount == 1

    def read(self) -> int:
        with self.transaction() as database:
            return int(database.execute("SELECT spent FROM wallet").fetchall()[0][0])

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        return self.pool.submit(self.add, amount).result()

    def exposure(self) -> int:
        return self.pool.submit(self.read).result()


class CheckThenInsert(Idempotent):
    idempotent = False

    def admit(self, op: str, amount: int) -> bool:
        fits = self.exposure() + amount <= self.cap
        if fits:
            with self.transaction():
                self.value("INSERT INTO holds VALUES (?, ?, true)", op, amount)
                self.add(amount)
        return fits

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        return self.admit(op, amount)


class RepeatHoldsTwice(Idempotent):
    def is_admitted(self, op: str) -> bool:
        return False


class ClampHidesADoubleRelease(Idempotent):
    def release(self, op: str) -> None:
        with self.transaction():
            self.finish(op, self.value("SELECT amount FROM holds WHERE op = ?", op) or 0)


class DoubleSettlement(Idempotent):
    def settle(self, op: str, charged: int) -> None:
        check_amount(charged, least=0)
        if amount := self.pending_amount(op):
            with self.transaction():
                self.finish(op, amount - charged)


class RepeatedRefund(Idempotent):
    def add(self, amount: int) -> int:
        spent = super().add(amount)
        if amount < 0:
            self.database.execute("COMMIT")
            self.database.execute("BEGIN IMMEDIATE")
        return spent


class JournalInMemory(Wallet):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.database.execute("PRAGMA journal_mode = MEMORY")

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        with self.transaction():
            if fits := self.exposure() + amount <= self.cap:
                self.value("INSERT INTO holds VALUES (?, ?, 0)", op, amount)
        return fits

    def exposure(self) -> int:
        return int(self.value("SELECT total(amount) FROM holds"))
