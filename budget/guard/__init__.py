"""The wrapper for paid calls: reserve, claim, call once, and reconcile."""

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
    "NotSent",
    "OpCancelled",
    "OpConflict",
    "QuoteExpired",
    "RateLimited",
    "Refused",
    "guarded_call",
    "guarded_call_async",
]
