"""A budget that many processes share and cannot overspend: reserve, claim, then reconcile."""

from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from budget.guard.block import guarded
    from budget.guard.breaker import FailureBreaker
    from budget.guard.call import guarded_call, guarded_call_async
    from budget.guard.errors import (
        AlreadyDispatched,
        BillNotRecorded,
        BoundBreached,
        BreakerTripped,
        BudgetExceeded,
        BudgetFrozen,
        NotSent,
        OpCancelled,
        OpConflict,
        QuoteExpired,
        RateLimited,
        Refused,
    )

__all__ = [
    "AlreadyDispatched",
    "BillNotRecorded",
    "BoundBreached",
    "BreakerTripped",
    "BudgetExceeded",
    "BudgetFrozen",
    "FailureBreaker",
    "Ledger",
    "LedgerError",
    "LedgerNotFound",
    "LockTimeout",
    "NotSent",
    "OpCancelled",
    "OpConflict",
    "Outcome",
    "QuoteExpired",
    "RateLimited",
    "Refused",
    "StoreError",
    "TermsMismatch",
    "UnknownFormat",
    "UnsafeServer",
    "guarded",
    "guarded_call",
    "guarded_call_async",
]


def __getattr__(name: str) -> object:
    """Load the guard on first use: it needs asyncio, which takes longer to import than all the rest."""
    if name not in __all__:
        raise AttributeError(f"module 'budget' has no attribute {name!r}")
    from budget.guard import block, breaker, call, errors

    return next(getattr(module, name) for module in (errors, breaker, block, call) if hasattr(module, name))
