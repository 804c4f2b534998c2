"""Ledgers that earlier releases wrote. The fixtures beside this file are frozen: never edit one."""

import json
from contextlib import closing
from pathlib import Path

import apsw
import psycopg
import redis

from budget import Ledger
from tests.budget.steps import claim, reserve

FOLDER = Path(__file__).parent


def store_format_1(location):
    if location.startswith("redis"):
        with redis.Redis.from_url(location) as client:
            for key, fields in json.loads((FOLDER / "format_1_redis.json").read_text()).items():
                client.hset(key, mapping=fields)
    elif location.startswith("postgresql"):
        with psycopg.connect(location) as connection:
            connection.execute((FOLDER / "format_1_postgresql.sql").read_text())
    else:
        with closing(apsw.Connection(location)) as connection:
            connection.execute("PRAGMA page_size = 1024; PRAGMA journal_mode = WAL").fetchall()
            connection.execute((FOLDER / "format_1.sql").read_text())


def test_a_ledger_of_format_1_opens_whole_and_goes_on(location):
    store_format_1(location)
    with Ledger.open(location) as ledger:
        calls = [(call["op"], call["state"], call["charged"], call["arguments"]) for call in ledger.calls()]
        assert calls == [("a", "settled", 20, {"q": "x"}), ("b", "unknown", None, {"q": "x"})]
        status = ledger.status()
        assert (status["cap"], status["exposure"], status["calls_per_minute"]) == (200, 80, 10)
        assert ([entry["reason"] for entry in ledger.audit_trail()], ledger.check()) == (["more"], [])
        assert (reserve(ledger, "a"), claim(ledger, "b")) == ("existing", None)
        assert ledger.reconcile("b", 5, "invoice") == "evidence_conflict"
        assert (ledger.reconcile("b", 5, "second"), reserve(ledger, "c")) == ("settled", "reserved")
    with Ledger.create(location, cap=100, calls_per_minute=10) as ledger:
        assert (ledger.exposure(), ledger.check()) == (85, [])
