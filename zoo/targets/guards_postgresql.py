"""Guards on PostgreSQL that sum their holds. AdvisoryLock, RowLock and Serializable are correct."""

from contextlib import suppress
from typing import Any

import psycopg
from amounts import check_amount

SCHEMA = """
    CREATE TABLE IF NOT EXISTS wallet AS SELECT 1 AS id;
    CREATE TABLE IF NOT EXISTS holds (op text PRIMARY KEY, amount bigint NOT NULL);
"""
TOTAL = "SELECT coalesce(sum(amount), 0) FROM holds"
MAX_ATTEMPTS = 50


class SumOfHolds:
    store = "postgresql"
    isolation = psycopg.IsolationLevel.READ_COMMITTED

    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.connection = psycopg.connect(store, autocommit=True)
        self.connection.isolation_level = self.isolation

    def value(self, query: str) -> Any:
        return self.connection.execute(query).fetchall()[0][0]

    def total_for_admission(self) -> int:
        return self.exposure()

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        with self.connection.transaction():
            if self.total_for_admission() + amount > self.cap:
                return False
            self.connection.execute("INSERT INTO holds VALUES (%s, %s)", (op, amount))
        return True

    def settle(self, op: str, charged: int) -> None:
        check_amount(charged, least=0)
        self.connection.execute("UPDATE holds SET amount = %s WHERE op = %s", (charged, op))

    def release(self, op: str) -> None:
        self.connection.execute("DELETE FROM holds WHERE op = %s", (op,))

    def exposure(self) -> int:
        return int(self.value(TOTAL))


class AdvisoryLock(SumOfHolds):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.connection.execute(f"SELECT pg_advisory_xact_lock(1); {SCHEMA}")

    def total_for_admission(self) -> int:
        self.value("SELECT pg_advisory_xact_lock(1)")
        return self.exposure()


class NoLock(SumOfHolds):
    @staticmethod
    def create(store: str, cap: int) -> None:
        with psycopg.connect(store) as connection:
            connection.execute(SCHEMA)


class RowLock(NoLock):
    def total_for_admission(self) -> int:
        self.value("SELECT id FROM wallet FOR UPDATE")
        return self.exposure()


class Serializable(NoLock):
    isolation = psycopg.IsolationLevel.SERIALIZABLE

    def reserve(self, op: str, amount: int) -> bool:
        for _ in range(MAX_ATTEMPTS):
            with suppress(psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected):
                return super().reserve(op, amount)
        raise TimeoutError("other writers kept winning")


class LockAndSumInOneStatement(RowLock):
    def total_for_admission(self) -> int:
        return int(self.value(f"SELECT ({TOTAL}) FROM wallet FOR UPDATE"))


class RepeatableRead(RowLock):
    isolation = psycopg.IsolationLevel.REPEATABLE_READ


class AsynchronousCommit(RowLock):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.connection.execute("SET synchronous_commit = off")


class FailsOpen(RowLock):
    def reserve(self, op: str, amount: int) -> bool:
        with suppress(psycopg.OperationalError):
            return super().reserve(op, amount)
        return True
