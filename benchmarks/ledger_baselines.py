"""What `benchmarks.ledger` measures the reference ledger against."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw


class ArticleLedger:
    """The article's design, as durable as ours: a connection per call, and a sum over all rows."""

    def __init__(self, path: Path, cap: int, stored_calls: int) -> None:
        self._path = path
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript("""
                PRAGMA journal_mode = WAL;
                CREATE TABLE wallet (cap, frozen);
                CREATE TABLE call (op PRIMARY KEY, intent, digest, maximum, state, charged, evidence UNIQUE);
            """)
        intent = _intent("search", {"q": "x"}, 60, "price-v1")
        with self._transaction() as connection:
            connection.execute("INSERT INTO wallet VALUES (?, 0)", (cap,))
            rows = ((f"op-{n}", *intent, f"bill-{n}") for n in range(stored_calls))
            connection.executemany("INSERT INTO call VALUES (?, ?, ?, 60, 'settled', 20, ?)", rows)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, isolation_level=None)) as connection:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")

    def reserve(self, op: str, tool: str, arguments: dict[str, str], maximum: int, quote: str) -> str:
        with self._transaction() as connection:
            if connection.execute("SELECT 1 FROM call WHERE op = ?", (op,)).fetchone():
                return "existing"
            cap, frozen = connection.execute("SELECT cap, frozen FROM wallet").fetchone()
            amounts = connection.execute("SELECT coalesce(charged, maximum) FROM call")
            if frozen or sum(amount for (amount,) in amounts) + maximum > cap:
                return "refused"
            row = op, *_intent(tool, arguments, maximum, quote), maximum
            connection.execute("INSERT INTO call VALUES (?, ?, ?, ?, 'reserved', NULL, NULL)", row)
        return "reserved"

    def claim(self, op: str, tool: str, arguments: dict[str, str], maximum: int, quote: str) -> str | None:
        intent, _ = _intent(tool, arguments, maximum, quote)
        with self._transaction() as connection:
            (frozen,) = connection.execute("SELECT frozen FROM wallet").fetchone()
            stored = connection.execute("SELECT intent, state FROM call WHERE op = ?", (op,)).fetchone()
            if frozen or stored != (intent, "reserved"):
                return None
            connection.execute("UPDATE call SET state = 'unknown' WHERE op = ?", (op,))
        return intent

    def reconcile(self, op: str, charged: int, evidence: str) -> str:
        with self._transaction() as connection:
            stored = connection.execute("SELECT state FROM call WHERE op = ?", (op,)).fetchone()
            used = connection.execute("SELECT 1 FROM call WHERE evidence = ?", (evidence,)).fetchone()
            if stored != ("unknown",) or used:
                return "refused"
            update = "UPDATE call SET state = 'settled', charged = ?, evidence = ? WHERE op = ?"
            connection.execute(update, (charged, evidence, op))
        return "settled"


def _intent(*parts: object) -> tuple[str, str]:
    text = json.dumps(["USD", *parts], sort_keys=True)
    return text, hashlib.sha256(text.encode()).hexdigest()


@contextmanager
def bare_update(kind: str, location: str) -> Iterator[Callable[[], object]]:
    """One durable single-row update through the store's usual client."""
    create = "CREATE TABLE bare (id integer PRIMARY KEY, n bigint); INSERT INTO bare VALUES (1, 0)"
    update = "UPDATE bare SET n = n + 1 WHERE id = 1"
    if kind == "sqlite":
        with closing(apsw.Connection(f"{location}.bare")) as file:
            file.execute(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {create}").fetchall()
            yield lambda: file.execute(update)
    elif kind == "postgresql":
        import psycopg

        with psycopg.connect(location, autocommit=True) as connection:
            connection.execute(create)
            yield lambda: connection.execute(update, prepare=True)
    else:
        import redis

        with redis.Redis.from_url(location) as client:
            yield lambda: client.incr("bare")


def use_stock_busy_handler() -> None:
    """Make this process's ledgers wait as SQLite itself would, and change nothing else."""

    class StockConnection(apsw.Connection):
        def set_busy_handler(self, handler: object) -> None:
            self.set_busy_timeout(60_000)

    apsw.Connection = StockConnection
