"""What a ledger raises. A refusal is an outcome, never one of these."""


class LedgerError(Exception):
    """The ledger could not answer."""


class StoreError(LedgerError):
    """The store failed. The call may or may not have taken effect; repeating it is safe."""


class LockTimeout(StoreError):
    """Other writers kept the ledger busy for too long. The call had no effect."""


class LedgerNotFound(LedgerError):
    """The ledger was never created here, or the store has lost it."""


class UnknownFormat(LedgerError):
    """The store holds something else, or a ledger of a newer release."""


class UnsafeServer(LedgerError):
    """The server is set up so that it can lose acknowledged writes."""


class TermsMismatch(LedgerError, ValueError):
    """`create` found a ledger that was created on other terms."""


class HandleClosed(LedgerError):
    """The handle was closed, so the call had no effect."""
