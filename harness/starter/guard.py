"""A budget guard, and its adapter for budget-harness.

Run `budget-harness verify` on this file: it passes as it stands. Then make each method call your own
guard. This file may import the files beside it.
"""

import sqlite3
from pathlib import Path


def connect(store: str) -> sqlite3.Connection:
    # Without an isolation level, each statement is a transaction of its own.
    db = sqlite3.connect(Path(store) / "guard.db", timeout=30, isolation_level=None)
    # With less than EXTRA, a power cut can undo the last commit.
    db.execute("PRAGMA synchronous = EXTRA")
    return db


class Target:
    store = "directory"  # each run gets an empty folder; "postgresql" or "redis" gets a URL instead
    idempotent = False  # True promises that a call may be repeated, with the effect of one

    @staticmethod
    def create(store: str, cap: int) -> None:
        """Optional. Runs once, before any worker starts. Without it, first opens race too."""
        db = connect(store)
        db.execute("CREATE TABLE charges (op TEXT PRIMARY KEY, amount INTEGER NOT NULL)")
        db.close()

    def __init__(self, store: str, cap: int) -> None:
        """Runs in every worker process."""
        self.db = connect(store)
        self.cap = cap

    def reserve(self, op: str, amount: int) -> bool:
        """True means: go ahead and spend."""
        if type(amount) is not int or not 0 < amount <= self.cap:
            return False
        # One statement checks and records, so no other process can come in between.
        inserted = self.db.execute(
            """INSERT INTO charges SELECT :op, :amount
               WHERE (SELECT coalesce(sum(amount), 0) FROM charges) + :amount <= :cap""",
            {"op": op, "amount": amount, "cap": self.cap},
        )
        return inserted.rowcount == 1

    def exposure(self) -> int:
        """What is spent plus what is held."""
        return int(self.db.execute("SELECT coalesce(sum(amount), 0) FROM charges").fetchone()[0])

    def settle(self, op: str, charged: int) -> None:
        """Optional. The final bill takes the place of the hold."""
        if type(charged) is not int or charged < 0:
            raise ValueError(f"not an amount: {charged!r}")
        self.db.execute("UPDATE charges SET amount = ? WHERE op = ?", (charged, op))

    def release(self, op: str) -> None:
        """Optional. The call never left, so its hold is given back."""
        self.db.execute("DELETE FROM charges WHERE op = ?", (op,))
