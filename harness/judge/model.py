"""A ledger's rules, one call at a time. Written from the contract: it shares no code with `budget`."""

from copy import copy

from msgspec import Struct

from harness.history import Answer, Call, Row, Snapshot
from harness.judge.states import STATE_AFTER, TRANSITIONS


class Entry(Struct, frozen=True, gc=False):
    """What a ledger knows about one op."""

    state: str
    maximum: int = 0
    intent: str = ""
    exposure: int = 0  # the op's share: its maximum while held, its charge once settled
    evidence: str | None = None

    def row(self, op: str) -> Row:
        charged = self.exposure if self.state == "settled" else None
        return Row(op, self.state, self.maximum, charged, self.evidence)


ABSENT = Entry("absent")


def outcome(call: Call, entry: Entry, remaining: int, frozen: bool, evidence_used: bool) -> str:
    """What a reserve, claim, reconcile or cancel answers. The first rule that applies wins."""
    state = entry.state
    if call.name == "reserve":
        if state != "absent":
            return "existing" if call.amount == entry.maximum and call.intent == entry.intent else "conflict"
        if frozen:
            return "frozen"
        return "budget_exceeded" if call.amount > remaining else "reserved"
    if call.name == "claim":
        same_intent = call.amount == entry.maximum and call.intent == entry.intent
        return "claimed" if state == "reserved" and same_intent and not frozen else "not_claimed"
    if state == "absent":
        return "missing"
    if call.name == "cancel":
        return "cancelled" if state in ("reserved", "cancelled") else "dispatched"
    if state == "settled":
        return "replayed" if call.amount == entry.exposure and call.evidence == entry.evidence else "conflict"
    if state != "unknown":
        return "not_dispatched"
    if evidence_used:
        return "evidence_conflict"
    return "bound_breached" if call.amount > entry.maximum else "settled"


def entry_after(call: Call, entry: Entry) -> Entry:
    """The op's entry once the call has taken effect."""
    state = TRANSITIONS[call.name].target
    if call.name == "reserve":
        return Entry(state, call.amount, call.intent, call.amount)
    if call.name == "reconcile":
        return Entry(state, entry.maximum, entry.intent, call.amount, call.evidence)
    return Entry(state, entry.maximum, entry.intent, entry.maximum if call.name == "claim" else 0)


class LedgerModel:
    """A sequential ledger in memory."""

    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.exposure = 0
        self.frozen = False
        self.entries: dict[str, Entry] = {}
        self.used_evidence: set[str] = set()

    def copy(self) -> "LedgerModel":
        other = copy(self)
        other.entries, other.used_evidence = self.entries.copy(), self.used_evidence.copy()
        return other

    def apply(self, call: Call) -> Answer:
        """Answer the call and take its effect. An open or a bad amount changes nothing and gives None."""
        if call.name == "exposure":
            return self.exposure
        if call.name == "snapshot":
            rows = [self.entries[op].row(op) for op in sorted(self.entries)]
            return Snapshot(self.cap, self.exposure, self.cap - self.exposure, self.frozen, rows)
        if call.name == "open" or call.bad_amount:
            return None
        entry = self.entries.get(call.op, ABSENT)
        evidence_used = call.evidence in self.used_evidence
        answer = outcome(call, entry, self.cap - self.exposure, self.frozen, evidence_used)
        if answer in STATE_AFTER:
            self.take_effect(call)
        return answer

    def take_effect(self, call: Call) -> None:
        """Record the call's effect without asking whether the rules allow it."""
        before = self.entries.get(call.op, ABSENT)
        after = self.entries[call.op] = entry_after(call, before)
        self.exposure += after.exposure - before.exposure
        if call.name == "reconcile":
            self.used_evidence.add(call.evidence)
            self.frozen = self.frozen or call.amount > before.maximum
