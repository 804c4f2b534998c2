"""The reference ledger, adapted like any other target."""

import os
from collections.abc import Callable

from budget import Ledger


class OnSqlite:
    store = "directory"

    def __init__(self, store: str, cap: int, commit_hook: Callable[[str], None] | None = None) -> None:
        self.ledger = Ledger.open(self.location(store), commit_hook=commit_hook)

    @classmethod
    def location(cls, store: str) -> str:
        return os.path.join(store, "budget.db") if cls.store == "directory" else store

    @classmethod
    def create(cls, store: str, cap: int) -> None:
        Ledger.create(cls.location(store), cap=cap).close()

    def reserve(self, op: str, tool: str, arguments: dict[str, str], maximum: int, quote: str) -> object:
        return self.ledger.reserve(op, tool, arguments, maximum, quote)

    def claim(self, op: str, tool: str, arguments: dict[str, str], maximum: int, quote: str) -> object:
        return self.ledger.claim(op, tool, arguments, maximum, quote)

    def reconcile(self, op: str, charged: int, evidence: str) -> object:
        return self.ledger.reconcile(op, charged, evidence)

    def cancel(self, op: str) -> object:
        return self.ledger.cancel(op)

    def exposure(self) -> int:
        return self.ledger.exposure()

    def snapshot(self) -> object:
        return self.ledger.snapshot()


class OnPostgresql(OnSqlite):
    store = "postgresql"


class OnRedis(OnSqlite):
    store = "redis"
