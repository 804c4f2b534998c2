"""What `benchmarks.ledger` measures the reference ledger against."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import apsw

from budget.stores import file_locks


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
    file_locks.HAS_LOCKS = False  # or writers would wait for the ledger's own lock instead
