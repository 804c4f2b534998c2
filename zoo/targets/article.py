"""The two guards of the article "Two of my AI agents shared one budget file and a charge vanished"."""

import json
import sqlite3
from pathlib import Path


class JsonFile:
    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.file = Path(store, "spent.json")

    @staticmethod
    def create(store: str, cap: int) -> None:
        Path(store, "spent.json").write_text("0")

    def reserve(self, op: str, amount: int) -> bool:
        total = self.exposure() + amount
        if total > self.cap:
            return False
        self.file.write_text(json.dumps(total))
        return True

    def exposure(self) -> float:
        return float(json.loads(self.file.read_text()))


class SqliteFix:
    pragmas = ""

    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.estimates: dict[str, int] = {}
        self.database = sqlite3.connect(Path(store, "spent.db"), timeout=10)
        self.database.executescript(self.pragmas)
        self.change("CREATE TABLE IF NOT EXISTS account (name TEXT PRIMARY KEY, total REAL NOT NULL)")
        self.change("INSERT INTO account VALUES ('main', 0) ON CONFLICT DO NOTHING")

    def change(self, statement: str, **values: float) -> int:
        changed_rows = self.database.execute(statement, values).rowcount
        self.database.commit()
        return changed_rows

    def reserve(self, op: str, amount: int) -> bool:
        self.estimates[op] = amount
        add_if_it_fits = "UPDATE account SET total = total + :amount WHERE total + :amount <= :cap"
        return self.change(add_if_it_fits, amount=amount, cap=self.cap) > 0

    def release(self, op: str) -> None:
        self.change("UPDATE account SET total = max(0, total - :amount)", amount=self.estimates[op])

    def exposure(self) -> float:
        return float(self.database.execute("SELECT total FROM account").fetchall()[0][0])


class SqliteFixOnWal(SqliteFix):
    pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"


class SqliteFixOnExtra(SqliteFix):
    pragmas = "PRAGMA synchronous = EXTRA"
