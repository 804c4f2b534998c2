"""What `guarded` and `guarded_call` raise, and the one exception that they listen for."""

from typing import Any


class NotSent(Exception):
    """Raise this from `send` or a block when the request provably never left. The hold is given back."""


class GuardError(Exception):
    """An error with figures as attributes. It can be pickled, so it can leave a process pool."""

    op: str
    maximum: int

    def __init__(self, message: str, **figures: object) -> None:
        super().__init__(message)
        self.__dict__.update(figures)


class Refused(GuardError):
    """`send` was not called, or the block did not run."""


class BreakerTripped(Refused):
    """Too many calls in a row have failed. The ledger was not asked."""

    failures: int


class LedgerRefused(Refused):
    """The ledger said no. The figures were read just after it did."""

    cap: int
    exposure: int
    remaining: int


class BudgetExceeded(LedgerRefused):
    """The maximum does not fit into what remains."""


class BudgetFrozen(LedgerRefused):
    """A bill broke its maximum, and nobody has unfrozen the ledger since."""


class RateLimited(LedgerRefused):
    """The ledger's calls per minute are used up."""

    retry_after_s: float


class QuoteExpired(LedgerRefused):
    """The quote ran out before the claim, so the op was cancelled."""


class OpConflict(LedgerRefused):
    """The op was reserved for something else."""


class OpCancelled(LedgerRefused):
    """The op was cancelled."""


class AlreadyDispatched(LedgerRefused):
    """The op was claimed before, here or elsewhere."""


class BoundBreached(GuardError):
    """The call succeeded and cost more than its maximum. The charge is recorded and the ledger frozen."""

    result: Any
    charged: int


class BillNotRecorded(GuardError):
    """The call succeeded, but its bill could not be worked out or stored. Reconcile it later."""

    result: Any
    bill: tuple[int, str] | None
