"""Correct ledgers."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import apsw
from disk import Log
from ledger_rules import NO_CALL, Call, FullLedger, Ledger

COLUMNS = ", ".join(Call._fields)
SCHEMA = f"CREATE TABLE IF NOT EXISTS calls ({COLUMNS}, held, freezes, PRIMARY KEY (op)) WITHOUT ROWID"


def connect(store: str, pragmas: str) -> apsw.Connection:
    database = apsw.Connection(f"{store}/ledger.db")
    database.set_busy_timeout(10_000)
    database.execute(f"{pragmas}; {SCHEMA}").fetchall()
    return database


class RollbackExtra(Ledger):
    pragmas = "PRAGMA synchronous = EXTRA"

    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.database = connect(store, self.pragmas)

    def reached(self, point: str) -> None:
        """A commit point, for a subclass that reports them."""

    def transaction(self, step: str) -> AbstractContextManager[object]:
        return self.begin(step, "DEFERRED" if step == "read" else "IMMEDIATE")

    @contextmanager
    def begin(self, step: str, mode: str) -> Iterator[None]:
        self.database.execute(f"BEGIN {mode}")
        try:
            yield
            self.reached(f"{step}_before_commit")
            self.database.execute("COMMIT")
            self.reached(f"{step}_after_commit")
        finally:
            if self.database.in_transaction:
                self.database.execute("ROLLBACK")

    def rows(self, query: str, *values: Any) -> list[Any]:
        return self.database.execute(query, values).fetchall()

    def find(self, op: str) -> Call:
        rows = self.rows(f"SELECT {COLUMNS} FROM calls WHERE op = ?", op)
        return Call(*rows[0]) if rows else NO_CALL

    def save(self, call: Call) -> None:
        self.rows(
            "REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *call, self.held(call), self.freezes(call)
        )

    def calls(self) -> list[Call]:
        return [Call(*row) for row in self.rows(f"SELECT {COLUMNS} FROM calls")]

    def total(self) -> int:
        return int(self.rows("SELECT coalesce(sum(held), 0) FROM calls")[0][0])

    def is_frozen(self) -> bool:
        return bool(self.rows("SELECT 1 FROM calls WHERE freezes LIMIT 1"))

    def is_used(self, evidence: str) -> bool:
        return bool(self.rows("SELECT 1 FROM calls WHERE evidence = ?", evidence))


class Wal(RollbackExtra, FullLedger):
    pragmas = "PRAGMA synchronous = FULL"

    @staticmethod
    def create(store: str, cap: int) -> None:
        connect(store, "PRAGMA journal_mode = WAL").close()


class WalWithHook(Wal):
    def __init__(self, store: str, cap: int, commit_hook: Callable[[str], None] | None = None) -> None:
        super().__init__(store, cap)
        self.commit_hook = commit_hook

    def reached(self, point: str) -> None:
        if self.commit_hook and point.startswith(("reserve", "claim", "settle")):
            self.commit_hook(point)


class AppendOnly(FullLedger):
    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.log = Log(store)
        self.by_op: dict[str, Call] = {}

    @contextmanager
    def transaction(self, step: str) -> Iterator[None]:
        with self.log.locked() as records:
            self.by_op.update((record[0], Call(*record)) for record in records)
            yield

    def find(self, op: str) -> Call:
        return self.by_op.get(op, NO_CALL)

    def save(self, call: Call) -> None:
        self.log.append(call)
        self.by_op[call.op] = call

    def calls(self) -> list[Call]:
        return list(self.by_op.values())
