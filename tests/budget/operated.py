"""Adapters that put the optional limits and the operator's calls on the harness's workers.

The harness knows only a ledger's usual calls, so the others travel as the op of a `cancel`.
"""

import time

from budget import Ledger
from harness.targets.reference import OnSqlite

EXPIRY_S = {"expired": -60, "fresh": 3600}  # by the name of the quote


class sqlite(OnSqlite):
    def reserve(self, op, tool, arguments, maximum, quote):
        expires_at = time.time() + EXPIRY_S[quote] if quote in EXPIRY_S else None
        outcome = self.ledger.reserve(op, tool, arguments, maximum, quote, quote_expires_at=expires_at)
        return Said(outcome)

    def cancel(self, op):
        match op.split():
            case ["cap", cap]:
                return self.ledger.set_cap(int(cap), "a test")
            case ["rate", limit]:
                return self.ledger.set_calls_per_minute(int(limit), "a test")
            case ["unfreeze"]:
                return self.ledger.unfreeze("a test")
            case ["bills", *ops]:
                return Said(" ".join(self.ledger.reconcile_all([(op, 5, f"invoice-{op}") for op in ops])))
            case ["status"]:
                return Said(status(self.ledger))

    snapshot = None


class postgresql(sqlite):
    store = "postgresql"


class redis(sqlite):
    store = "redis"


class Said:
    """The history keeps the repr of an answer that it does not know."""

    def __init__(self, text):
        self.text = str(text)

    def __repr__(self):
        return self.text


def status(ledger: Ledger):
    assert ledger.check() == []
    now = ledger.status()
    return f"cap {now['cap']}, {'frozen' if now['frozen'] else 'open'}, {len(ledger.audit_trail())} audited"
