"""The plain data that passes between the rules and a store. Times are Unix microseconds."""

from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

RESERVED = "reserved"
UNKNOWN = "unknown"
SETTLED = "settled"
CANCELLED = "cancelled"
STATES = (RESERVED, UNKNOWN, SETTLED, CANCELLED)

US_PER_S = 1_000_000


class Outcome(StrEnum):
    """A ledger's answer. It equals its string, and is true only where the call did what was asked."""

    RESERVED = "reserved"
    EXISTING = "existing"
    CONFLICT = "conflict"
    FROZEN = "frozen"
    RATE_LIMITED = "rate_limited"
    BUDGET_EXCEEDED = "budget_exceeded"
    MISSING = "missing"
    REPLAYED = "replayed"
    NOT_DISPATCHED = "not_dispatched"
    EVIDENCE_CONFLICT = "evidence_conflict"
    BOUND_BREACHED = "bound_breached"
    SETTLED = "settled"
    CANCELLED = "cancelled"
    DISPATCHED = "dispatched"

    def __bool__(self) -> bool:
        return self in ("reserved", "settled", "replayed", "cancelled")

    def __repr__(self) -> str:
        return repr(self.value)


class Wallet(NamedTuple):
    """One budget's terms and running totals."""

    identity: str  # random, so that a live handle can tell its ledger from one created in its place
    currency: str
    initial_cap: int
    initial_calls_per_minute: int | None
    cap: int
    calls_per_minute: int | None
    frozen: bool = False
    audit_count: int = 0
    call_count: int = 0  # the two running totals come last: Redis keeps them apart
    exposure: int = 0


class Call(NamedTuple):
    """One op, from its reservation to its bill."""

    op: str
    state: str
    maximum: int
    intent: str  # canonical JSON
    intent_sha256: str
    reserved_at_us: int
    quote_expires_at_us: int | None = None
    turn: int | None = None  # how many calls came before it; kept only under a rate limit
    claimed_at_us: int | None = None
    billed_at_us: int | None = None
    charged: int | None = None
    evidence: str | None = None


class AuditEntry(NamedTuple):
    """One change to a wallet's terms."""

    number: int
    at_us: int
    action: str
    old: int | None
    new: int | None
    reason: str


class Bill(NamedTuple):
    """A provider's final charge for one op."""

    op: str
    charged: int
    evidence: str


class View(NamedTuple):
    """The part of a ledger that one step needs, as it stood at one moment."""

    wallet: Wallet
    now_us: int
    # When the call `calls_per_minute` turns back was reserved; if that is after now, the next ones too.
    window_us: Sequence[int] | None
    calls: Mapping[str, Call]  # those of the ops asked for that exist
    used_evidence: Collection[str]  # that of the evidence asked for that some call carries


class Change(NamedTuple):
    """What one step writes: all of it or none."""

    wallet: Wallet
    calls: Collection[Call] = ()
    audit: Collection[AuditEntry] = ()
    exposure_at_most: int | None = None  # the rule would decide the same up to this exposure; None: at any
