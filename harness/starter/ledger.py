"""A budget ledger, and its adapter for budget-harness.

Run `budget-harness verify` on this file: it passes as it stands. Then make each method call your own
ledger. This file may import the files beside it.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

# A call goes from reserved to unknown (claimed, perhaps sent) to settled, or from reserved to cancelled.
SCHEMA = """CREATE TABLE calls (
    op TEXT PRIMARY KEY, intent TEXT, state TEXT, maximum INTEGER, charged INTEGER, evidence TEXT
) WITHOUT ROWID"""
EXPOSURE = "SELECT coalesce(sum(coalesce(charged, maximum)), 0) FROM calls WHERE state != 'cancelled'"
FROZEN = "SELECT count(*) > 0 FROM calls WHERE charged > maximum"


class Target:
    store = "directory"  # each run gets an empty folder; "postgresql" or "redis" gets a URL instead

    @staticmethod
    def create(store: str, cap: int) -> None:
        """Optional. Runs once, before any worker starts. Without it, first opens race too."""
        with closing(Target(store, cap).db) as db:
            db.execute(SCHEMA)

    def __init__(self, store: str, cap: int) -> None:
        """Runs in every worker process."""
        self.cap = cap
        self.db = sqlite3.connect(Path(store) / "ledger.db", timeout=30, isolation_level=None)
        self.db.row_factory = sqlite3.Row
        # With less than EXTRA, a power cut can undo the last commit.
        self.db.execute("PRAGMA synchronous = EXTRA")

    def reserve(self, op: str, tool: str, arguments: dict[str, str], maximum: int, quote: str) -> str:
        """Hold the most that a call can cost."""
        intent = intent_of(op, tool, arguments, maximum, quote)
        with self.transaction():
            if call := self.find(op):
                return "existing" if call["intent"] == intent else "conflict"
            if self.value(FROZEN):
                return "frozen"
            if self.exposure() + maximum > self.cap:
                return "budget_exceeded"
            self.db.execute(
                "INSERT INTO calls VALUES (?, ?, 'reserved', ?, NULL, NULL)", (op, intent, maximum)
            )
            return "reserved"

    def claim(self, op: str, tool: str, arguments: dict[str, str], maximum: int, quote: str) -> Any:
        """Permit one send: the first claim gets the intent, every other gets None."""
        intent = intent_of(op, tool, arguments, maximum, quote)
        with self.transaction():
            call = self.find(op)
            if not call or call["intent"] != intent or call["state"] != "reserved" or self.value(FROZEN):
                return None
            self.db.execute("UPDATE calls SET state = 'unknown' WHERE op = ?", (op,))
            return json.loads(intent)

    def reconcile(self, op: str, charged: int, evidence: str) -> str:
        """Record the final bill. One above the maximum freezes the ledger."""
        require(is_name(op), is_name(evidence), is_amount(charged, least=0))
        with self.transaction():
            if not (call := self.find(op)):
                return "missing"
            if call["state"] == "settled":
                return (
                    "replayed" if (call["charged"], call["evidence"]) == (charged, evidence) else "conflict"
                )
            if call["state"] != "unknown":
                return "not_dispatched"
            if self.value("SELECT count(*) FROM calls WHERE evidence = ?", evidence):
                return "evidence_conflict"
            self.db.execute(
                "UPDATE calls SET state = 'settled', charged = ?, evidence = ? WHERE op = ?",
                (charged, evidence, op),
            )
            return "bound_breached" if charged > call["maximum"] else "settled"

    def exposure(self) -> int:
        """Final charges, plus the maxima of the calls that have no bill yet."""
        return self.value(EXPOSURE)

    def cancel(self, op: str) -> str:
        """Optional. Give back the hold of a call that was never claimed."""
        require(is_name(op))
        with self.transaction():
            if not (call := self.find(op)):
                return "missing"
            if call["state"] not in ("reserved", "cancelled"):
                return "dispatched"
            self.db.execute("UPDATE calls SET state = 'cancelled' WHERE op = ?", (op,))
            return "cancelled"

    def snapshot(self) -> dict[str, Any]:
        """Optional. One consistent reading of everything."""
        with self.transaction():
            calls = self.db.execute("SELECT op, state, maximum, charged, evidence FROM calls ORDER BY op")
            return {
                "calls": [dict(call) for call in calls],
                "cap": self.cap,
                "exposure": self.exposure(),
                "remaining": self.cap - self.exposure(),
                "frozen": bool(self.value(FROZEN)),
            }

    @contextmanager
    def transaction(self) -> Iterator[None]:
        # IMMEDIATE takes the write lock before the first read, so what was read stays true.
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:  # commits, or rolls back on an error
            yield

    def find(self, op: str) -> Any:
        return self.db.execute("SELECT * FROM calls WHERE op = ?", (op,)).fetchone()

    def value(self, query: str, *parameters: str) -> int:
        return int(self.db.execute(query, parameters).fetchone()[0])


def intent_of(op: str, tool: str, arguments: dict[str, str], maximum: int, quote: str) -> str:
    """What a call means to do, as text that is equal for equal calls."""
    require(is_name(op), is_name(tool), is_name(quote), is_amount(maximum, least=1), type(arguments) is dict)
    require(*(isinstance(text, str) for pair in arguments.items() for text in pair))
    require(sum(len(text.encode()) for pair in arguments.items() for text in pair) <= 64 * 1024)
    intent = {"tool": tool, "arguments": arguments, "maximum": maximum, "quote": quote, "currency": "USD"}
    return json.dumps(intent, sort_keys=True)


def is_amount(value: object, least: int) -> bool:
    return type(value) is int and least <= value <= 10**12


def is_name(value: object) -> bool:
    return isinstance(value, str) and 1 <= len(value) <= 128 and "\0" not in value


def require(*conditions: bool) -> None:
    if not all(conditions):
        raise ValueError("an amount, a name or the arguments are out of range")
