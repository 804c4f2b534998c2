"""Recompute a ledger's running totals from its rows, and say where the two disagree."""

from collections.abc import Iterable, Sequence

from budget import rules
from budget.records import SETTLED, STATES, UNKNOWN, AuditEntry, Call, Wallet


def problems(wallet: Wallet, audit: Sequence[AuditEntry], calls: Iterable[Call]) -> list[str]:
    found = []
    exposure = call_count = 0
    for call in calls:
        exposure += rules.exposure_of(call)
        call_count += 1
        if problem := _call_problem(call):
            found.append(f"call {call.op!r}: {problem}")

    cap, calls_per_minute, frozen = _replay(wallet, audit)
    for field, stored, recomputed in (
        ("exposure", wallet.exposure, exposure),
        ("number of calls", wallet.call_count, call_count),
        ("number of audit entries", wallet.audit_count, len(audit)),
        ("cap", wallet.cap, cap),
        ("calls per minute", wallet.calls_per_minute, calls_per_minute),
        ("frozen", wallet.frozen, frozen),
    ):
        if stored != recomputed:
            found.append(f"{field}: the ledger says {stored}, its rows give {recomputed}")
    return found


def _call_problem(call: Call) -> str | None:
    if call.state not in STATES:
        return f"{call.state!r} is not a state"
    if rules.digest(call.intent) != call.intent_sha256:
        return "the intent does not match its SHA-256"
    # Quotes inside JSON strings are escaped and arguments hold no numbers, so only the real key matches.
    if f'"maximum":{call.maximum},' not in call.intent:
        return f"the maximum {call.maximum} is not the intent's"
    if (call.claimed_at_us is not None) != (call.state in (UNKNOWN, SETTLED)):
        return f"the claim does not fit the state {call.state}"
    bill = (call.charged, call.evidence, call.billed_at_us)
    if bill.count(None) != (0 if call.state == SETTLED else len(bill)):
        return f"the bill does not fit the state {call.state}"
    return None


def _replay(wallet: Wallet, audit: Sequence[AuditEntry]) -> tuple[int | None, int | None, bool]:
    """The cap, rate limit and freeze that the audit trail leads to."""
    cap: int | None = wallet.initial_cap
    calls_per_minute, frozen = wallet.initial_calls_per_minute, False
    for entry in audit:
        if entry.action == "set_cap":
            cap = entry.new
        elif entry.action == "set_calls_per_minute":
            calls_per_minute = entry.new
        else:
            frozen = entry.action == "freeze"
    return cap, calls_per_minute, frozen
