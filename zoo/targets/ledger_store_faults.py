"""Ledgers with the right rules, and one mistake in how they use SQLite."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

import apsw
from ledger_rules import Call
from ledgers import RollbackExtra, Wal


class ReserveOutsideATransaction(Wal):
    unprotected = "reserve"

    def transaction(self, step: str) -> AbstractContextManager[object]:
        return nullcontext() if step == self.unprotected else super().transaction(step)


class ClaimOutsideATransaction(ReserveOutsideATransaction):
    unprotected = "claim"


class BillOutsideATransaction(ReserveOutsideATransaction):
    unprotected = "settle"


class CancelOutsideATransaction(ReserveOutsideATransaction):
    unprotected = "cancel"


class DeletesThenInserts(Wal):
    def save(self, call: Call) -> None:
        self.rows("DELETE FROM calls WHERE op = ?", call.op)
        self.database.execute("COMMIT; BEGIN IMMEDIATE")
        super().save(call)


class WalNormal(Wal):
    pragmas = "PRAGMA synchronous = NORMAL"


class RollbackFull(RollbackExtra):
    pragmas = "PRAGMA synchronous = FULL"


class ClaimIsNotSynced(Wal):
    def transaction(self, step: str) -> AbstractContextManager[object]:
        self.database.pragma("synchronous", "NORMAL" if step == "claim" else "FULL")
        return super().transaction(step)


class IgnoresAFailedCommit(Wal):
    @contextmanager
    def transaction(self, step: str) -> Iterator[None]:
        with suppress(apsw.FullError, apsw.IOError), super().transaction(step):
            yield
