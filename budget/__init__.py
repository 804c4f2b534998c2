"""A budget that many processes share and cannot overspend: reserve, claim, then reconcile."""

from budget.errors import (
    LedgerError,
    LedgerNotFound,
    LockTimeout,
    StoreError,
    TermsMismatch,
    UnknownFormat,
    UnsafeServer,
)
from budget.ledger import Ledger
from budget.records import Outcome

__all__ = [
    "Ledger",
    "LedgerError",
    "LedgerNotFound",
    "LockTimeout",
    "Outcome",
    "StoreError",
    "TermsMismatch",
    "UnknownFormat",
    "UnsafeServer",
]
