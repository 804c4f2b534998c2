"""The SQLite logic that both the harness and frontrun explore. Each class is an adapter as it stands."""

import sqlite3
from contextlib import closing


def connect(store: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{store}/holds.db", timeout=10, isolation_level=None)


class CheckThenInsert:
    """Wrong: the sum and the insert are separate transactions."""

    def __init__(self, store: str, cap: int, *, read_at_once: bool = True) -> None:
        self.cap = cap
        self.database = connect(store)
        if read_at_once:  # SQLite opens its log at the first read, and both sides race open connections
            self.exposure()

    @staticmethod
    def create(store: str, cap: int) -> None:
        with closing(connect(store)) as database:
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("CREATE TABLE holds (op TEXT PRIMARY KEY, amount INTEGER) WITHOUT ROWID")

    def reserve(self, op: str, amount: int) -> bool:
        if self.exposure() + amount > self.cap:
            return False
        self.database.execute("INSERT INTO holds (op, amount) VALUES (?, ?)", (op, amount))
        return True

    def exposure(self) -> int:
        return int(self.database.execute("SELECT coalesce(sum(amount), 0) FROM holds").fetchall()[0][0])


class ConditionalInsert(CheckThenInsert):
    """Right: the sum and the insert are one statement."""

    def reserve(self, op: str, amount: int) -> bool:
        insert_if_it_fits = """
            INSERT INTO holds (op, amount) SELECT ?, ?
            WHERE (SELECT coalesce(sum(amount), 0) FROM holds) + ? <= ?
        """
        return self.database.execute(insert_if_it_fits, (op, amount, amount, self.cap)).rowcount == 1
