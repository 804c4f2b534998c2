"""The ledger's rules: pure functions from a view to an answer and the change to save, if any."""

from collections.abc import Sequence
from hashlib import sha256

from budget.records import (
    CANCELLED,
    RESERVED,
    SETTLED,
    UNKNOWN,
    US_PER_S,
    AuditEntry,
    Bill,
    Call,
    Change,
    Outcome,
    View,
    Wallet,
)

RATE_WINDOW_US = 60 * US_PER_S
BILL_ACCEPTED = (Outcome.SETTLED, Outcome.BOUND_BREACHED, Outcome.REPLAYED)


def digest(intent: str) -> str:
    return sha256(intent.encode()).hexdigest()


def exposure_of(call: Call) -> int:
    if call.state == CANCELLED:
        return 0
    return call.maximum if call.charged is None else call.charged


def rate_wait_us(view: View) -> int:
    """How long until the rate limit admits another call.

    A time far in the future came from a wrong clock. That call was made no later than the one after it.
    """
    for reserved_at_us in view.window_us or ():
        if reserved_at_us <= view.now_us + RATE_WINDOW_US:
            return max(0, reserved_at_us + RATE_WINDOW_US - view.now_us)
    return 0


def quote_expired(view: View, call: Call) -> bool:
    return call.quote_expires_at_us is not None and view.now_us >= call.quote_expires_at_us


def reserve(
    view: View, op: str, intent: str, maximum: int, quote_expires_at_us: int | None
) -> tuple[Outcome, Change | None]:
    wallet = view.wallet
    if known := view.calls.get(op):
        return (Outcome.EXISTING if known.intent == intent else Outcome.CONFLICT), None
    if wallet.frozen:
        return Outcome.FROZEN, None
    if rate_wait_us(view):
        return Outcome.RATE_LIMITED, None
    exposure_at_most = wallet.cap - maximum
    if wallet.exposure > exposure_at_most:
        return Outcome.BUDGET_EXCEEDED, None
    turn = None if wallet.calls_per_minute is None else wallet.call_count
    call = Call(op, RESERVED, maximum, intent, digest(intent), view.now_us, quote_expires_at_us, turn)
    wallet = wallet._replace(exposure=wallet.exposure + maximum, call_count=wallet.call_count + 1)
    return Outcome.RESERVED, Change(wallet, (call,), (), exposure_at_most)


def claim(view: View, op: str, intent: str) -> tuple[bool, Change | None]:
    call = view.calls.get(op)
    if view.wallet.frozen or call is None or call.intent != intent or call.state != RESERVED:
        return False, None
    if quote_expired(view, call):
        return False, None
    return True, Change(view.wallet, (call._replace(state=UNKNOWN, claimed_at_us=view.now_us),))


def reconcile(view: View, bill: Bill) -> tuple[Outcome, Change | None]:
    call = view.calls.get(bill.op)
    if call is None:
        return Outcome.MISSING, None
    if call.state == SETTLED:
        same = call.charged == bill.charged and call.evidence == bill.evidence
        return (Outcome.REPLAYED if same else Outcome.CONFLICT), None
    if call.state != UNKNOWN:
        return Outcome.NOT_DISPATCHED, None
    if bill.evidence in view.used_evidence:
        return Outcome.EVIDENCE_CONFLICT, None
    settled = call._replace(
        state=SETTLED, charged=bill.charged, evidence=bill.evidence, billed_at_us=view.now_us
    )
    wallet = view.wallet._replace(exposure=view.wallet.exposure - call.maximum + bill.charged)
    if bill.charged <= call.maximum:
        return Outcome.SETTLED, Change(wallet, (settled,))
    reason = f"{bill.op} was billed above its maximum"
    freeze = _audited(wallet._replace(frozen=True), view.now_us, "freeze", call.maximum, bill.charged, reason)
    return Outcome.BOUND_BREACHED, freeze._replace(calls=(settled,))


def reconcile_all(view: View, bills: Sequence[Bill]) -> tuple[list[Outcome], Change | None]:
    """Judge each bill as if the ones before it were applied, and change nothing unless all are accepted."""
    calls, used_evidence = dict(view.calls), set(view.used_evidence)
    running = view._replace(calls=calls, used_evidence=used_evidence)
    outcomes = []
    settled: list[Call] = []
    audit: list[AuditEntry] = []
    for bill in bills:
        outcome, change = reconcile(running, bill)
        outcomes.append(outcome)
        if change is not None:
            (calls[bill.op],) = change.calls
            used_evidence.add(bill.evidence)
            settled += change.calls
            audit += change.audit
            running = running._replace(wallet=change.wallet)
    if settled and all(outcome in BILL_ACCEPTED for outcome in outcomes):
        return outcomes, Change(running.wallet, settled, audit)
    return outcomes, None


def cancel(view: View, op: str) -> tuple[Outcome, Change | None]:
    call = view.calls.get(op)
    if call is None:
        return Outcome.MISSING, None
    if call.state == CANCELLED:
        return Outcome.CANCELLED, None
    if call.state != RESERVED:
        return Outcome.DISPATCHED, None
    wallet = view.wallet._replace(exposure=view.wallet.exposure - call.maximum)
    return Outcome.CANCELLED, Change(wallet, (call._replace(state=CANCELLED),))


def set_cap(view: View, cap: int, reason: str) -> tuple[bool, Change | None]:
    old = view.wallet.cap
    if cap == old:
        return False, None
    return True, _audited(view.wallet._replace(cap=cap), view.now_us, "set_cap", old, cap, reason)


def set_calls_per_minute(view: View, limit: int | None, reason: str) -> tuple[bool, Change | None]:
    old = view.wallet.calls_per_minute
    if limit == old:
        return False, None
    wallet = view.wallet._replace(calls_per_minute=limit)
    return True, _audited(wallet, view.now_us, "set_calls_per_minute", old, limit, reason)


def unfreeze(view: View, reason: str) -> tuple[bool, Change | None]:
    if not view.wallet.frozen:
        return False, None
    return True, _audited(view.wallet._replace(frozen=False), view.now_us, "unfreeze", None, None, reason)


def _audited(
    wallet: Wallet, at_us: int, action: str, old: int | None, new: int | None, reason: str
) -> Change:
    entry = AuditEntry(wallet.audit_count + 1, at_us, action, old, new, reason)
    return Change(wallet._replace(audit_count=entry.number), audit=(entry,))
