"""What a handle has seen of its ledger, by which it notices one that was replaced or restored.

A restored ledger lacks everything after some moment, so the latest things seen stand for all before them.
Two kinds of call cannot stand for others, and are kept beside them: a cancelled one, because a cancel has no
time and so looks the same when it is made again, and one that a wrong clock dated in the future.
"""

from collections.abc import Sequence

from budget.errors import LedgerNotFound
from budget.records import CANCELLED, Call, Change, View, Wallet
from budget.stores.base import Store


class Seen:
    def __init__(self, wallet: Wallet) -> None:
        self._wallet = wallet
        self._now_us = 0
        self._latest: dict[str, Call] = {}  # the last one of each kind that the handle wrote or read

    def load(self, store: Store, ops: Sequence[str], evidence: Sequence[str], *, to_write: bool) -> View:
        """Load a view, and refuse it if anything seen before is missing: it would allow spending again."""
        known = self._latest.values()
        for call in known:
            if call.op not in ops:
                ops = (*ops, call.op)
        view = store.load(ops, evidence, to_write=to_write)
        went_back = view.wallet != self._wallet and _totals_went_back(self._wallet, view.wallet)
        for call in known:
            if call != (now := view.calls.get(call.op)):
                went_back = went_back or _call_went_back(call, now)
        if view.wallet.identity != self._wallet.identity:
            raise LedgerNotFound(f"the {store} was lost and created anew since this handle was opened")
        if went_back:
            raise LedgerNotFound(
                f"the {store} has gone back to an earlier state, and lost recorded calls, claims or bills"
            )
        self._wallet, self._now_us = view.wallet, view.now_us
        return view

    def wrote(self, change: Change) -> None:
        self._wallet = change.wallet
        for call in change.calls:
            if call.state == CANCELLED:
                self._latest["own cancel"] = call
            else:
                self._latest = {"own": call}

    def read(self, call: Call) -> Call:
        at_us = _changed_at(call)
        kind = "future" if at_us > self._now_us else "cancel" if call.state == CANCELLED else "past"
        if at_us >= _changed_at(self._latest.get(kind, call)):
            self._latest[kind] = call
        return call


def _changed_at(call: Call) -> int:
    return call.billed_at_us or call.claimed_at_us or call.reserved_at_us


def _totals_went_back(old: Wallet, new: Wallet) -> bool:
    if new.call_count == old.call_count and new.audit_count == old.audit_count:
        # Only a new call or an audited breach raises the exposure. Beyond the cap it is damage, for `check`.
        return old.exposure < new.exposure <= new.cap
    return new.call_count < old.call_count or new.audit_count < old.audit_count


def _call_went_back(old: Call, new: Call | None) -> bool:
    """Times are compared, so a step that was lost and then taken again by another handle shows too."""
    return (
        new is None
        or old.reserved_at_us != new.reserved_at_us
        or old.claimed_at_us not in (None, new.claimed_at_us)
        or old.billed_at_us not in (None, new.billed_at_us)
        or (old.state == CANCELLED and new.state != CANCELLED)
    )
