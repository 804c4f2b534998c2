"""The ledger's public face. Each call checks its input, loads a view, applies one rule and saves."""

import os
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, Self, TypeVar

from budget import consistency, readings, rules, values
from budget.access import Access
from budget.errors import TermsMismatch
from budget.records import STATES, Change, Outcome, View, Wallet
from budget.seen import Seen
from budget.stores import store_at
from budget.stores.base import Scan, Settings, Store, pause_briefly

DEFAULT_TIMEOUT_S = 10.0

Answer = TypeVar("Answer")
CommitHook = Callable[[str], object]
Location = str | os.PathLike[str]


class Ledger:
    """A handle on one budget, from `create` or `open`. Threads may share it, and it survives `fork`."""

    def __init__(self, store: Store, commit_hook: CommitHook | None, new: Wallet | None = None) -> None:
        def connect(store: Store) -> Wallet:
            if new is not None:
                store.create(new)
            wallet = store.load((), (), to_write=False).wallet
            store.release()
            if new is not None:
                _require_same_terms(store, wallet, new)
            return wallet

        self._access = Access(store)
        self._commit_hook = commit_hook
        self._if_never_closed = weakref.finalize(self, self._access.disconnect)
        wallet = self._access.run(connect)
        self._seen = Seen(wallet)
        self.name = store.settings.name
        self.currency = wallet.currency

    @classmethod
    def create(
        cls,
        location: Location,
        cap: int,
        *,
        name: str = "default",
        currency: str = "USD",
        calls_per_minute: int | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
        accept_data_loss: bool = False,
        commit_hook: CommitHook | None = None,
    ) -> Self:
        """Create the ledger, unless it was created on the same terms before, and open it."""
        limits = values.amount("cap", cap), values.calls_per_minute(calls_per_minute)
        wallet = Wallet(os.urandom(8).hex(), values.label("currency", currency), *limits, *limits)
        return cls(_store(location, name, timeout_s, accept_data_loss), commit_hook, wallet)

    @classmethod
    def open(
        cls,
        location: Location,
        *,
        name: str = "default",
        timeout_s: float = DEFAULT_TIMEOUT_S,
        accept_data_loss: bool = False,
        commit_hook: CommitHook | None = None,
    ) -> Self:
        """Open a ledger that exists. This never creates one, so a wrong path cannot refill a budget."""
        return cls(_store(location, name, timeout_s, accept_data_loss), commit_hook)

    def close(self) -> None:
        self._access.close()
        self._if_never_closed.detach()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # The life of a call

    def reserve(
        self,
        op: str,
        tool: str,
        arguments: Mapping[str, str],
        maximum: int,
        quote: str,
        *,
        quote_expires_at: float | None = None,
    ) -> Outcome:
        """Hold `maximum` for the op. From `quote_expires_at`, in Unix seconds, it cannot be claimed."""
        op = values.label("op", op)
        intent = values.intent(tool, arguments, maximum, quote, self.currency)
        request = op, intent.canonical(), intent.maximum, values.expiry_us(quote_expires_at)
        return self._step(lambda view: rules.reserve(view, *request), (op,), point="reserve")

    def claim(
        self, op: str, tool: str, arguments: Mapping[str, str], maximum: int, quote: str
    ) -> dict[str, Any] | None:
        """Take the op's one permission to send. Gives a copy of the intent, or None: do not send."""
        op = values.label("op", op)
        intent = values.intent(tool, arguments, maximum, quote, self.currency)
        canonical = intent.canonical()
        granted = self._step(lambda view: rules.claim(view, op, canonical), (op,), point="claim")
        return intent._asdict() if granted else None

    def reconcile(self, op: str, charged: int, evidence: str) -> Outcome:
        """Replace a claimed op's hold with its final charge."""
        bill = values.bill(op, charged, evidence)
        return self._step(lambda view: rules.reconcile(view, bill), (bill.op,), (bill.evidence,), "settle")

    def cancel(self, op: str) -> Outcome:
        """Give back the hold of an op that was never claimed."""
        op = values.label("op", op)
        return self._step(lambda view: rules.cancel(view, op), (op,))

    # The operator's calls

    def reconcile_all(self, bills: Iterable[tuple[str, int, str]], *, dry_run: bool = False) -> list[Outcome]:
        """Apply (op, charged, evidence) bills in one step, and give the outcome of each.

        Nothing is applied unless every outcome is `settled`, `replayed` or `bound_breached`.
        """
        checked = [values.bill(*bill) for bill in bills]
        ops = list({bill.op for bill in checked})
        evidence = list({bill.evidence for bill in checked})
        if dry_run:
            return rules.reconcile_all(self._view(ops, evidence), checked)[0]
        return self._step(lambda view: rules.reconcile_all(view, checked), ops, evidence, "settle")

    def set_cap(self, cap: int, reason: str) -> bool:
        """Change the cap and note why in the audit trail. False: it was that already."""
        cap, reason = values.amount("cap", cap), values.reason(reason)
        return self._step(lambda view: rules.set_cap(view, cap, reason))

    def set_calls_per_minute(self, limit: int | None, reason: str) -> bool:
        """Change the rate limit, or lift it with None, and note why. False: it was that already."""
        limit, reason = values.calls_per_minute(limit), values.reason(reason)
        return self._step(lambda view: rules.set_calls_per_minute(view, limit, reason))

    def unfreeze(self, reason: str) -> bool:
        """Admit calls again after a breach, and note why. False: the ledger was not frozen."""
        reason = values.reason(reason)
        return self._step(lambda view: rules.unfreeze(view, reason))

    # Readings

    def exposure(self) -> int:
        """Final charges plus the maxima of reserved and unknown calls."""
        return self._view().wallet.exposure

    def status(self) -> dict[str, Any]:
        """The totals and limits, at a cost that does not grow with the ledger."""
        return readings.status(self.name, self._view())

    def call(self, op: str) -> dict[str, Any] | None:
        """All that is stored about one op."""
        op = values.label("op", op)
        call = self._view((op,)).calls.get(op)
        return None if call is None else readings.call_details(call)

    def calls(self, *states: str, limit: int | None = None) -> list[dict[str, Any]]:
        """The calls in these states (by default, all), oldest first."""
        if not set(states) <= set(STATES):
            raise ValueError(f"a state is one of {', '.join(STATES)}")
        limit = None if limit is None else values.amount("limit", limit)
        return self._scan(states or STATES, lambda scan: readings.oldest_calls(scan.calls, limit))

    def snapshot(self) -> dict[str, Any]:
        """The totals and every call, ordered by op, in one consistent reading."""
        snapshot = self._scan(STATES, lambda scan: readings.snapshot(scan.wallet, scan.calls))
        snapshot["calls"].sort(key=itemgetter("op"))
        return snapshot

    def audit_trail(self) -> list[dict[str, Any]]:
        """Every freeze, unfreeze and change of a limit, oldest first."""
        return self._scan((), lambda scan: [readings.audit_entry(entry) for entry in scan.audit])

    def check(self) -> list[str]:
        """Recompute the totals from the rows and list what disagrees. Empty means consistent."""
        return self._scan(STATES, lambda scan: consistency.problems(*scan))

    # Steps on the store

    def _step(
        self,
        rule: Callable[[View], tuple[Answer, Change | None]],
        ops: Sequence[str] = (),
        evidence: Sequence[str] = (),
        point: str | None = None,
    ) -> Answer:
        def step(store: Store) -> tuple[Answer, Change | None]:
            deadline = time.monotonic() + store.settings.timeout_s
            while True:
                view = self._seen.load(store, ops, evidence, to_write=True)
                answer, change = rule(view)
                if change is None:
                    self._release(store, view)
                    return answer, None
                if store.save(view, change, lambda: self._reach(point, "before_commit")):
                    self._seen.wrote(change)
                    return answer, change
                if time.monotonic() >= deadline:
                    raise store.timed_out()
                pause_briefly()

        answer, change = self._access.run(step)
        if change is not None:
            self._reach(point, "after_commit")
        return answer

    def _view(self, ops: Sequence[str] = (), evidence: Sequence[str] = ()) -> View:
        return self._access.run(lambda store: self._read(store, ops, evidence))

    def _scan(self, states: Sequence[str], read: Callable[[Scan], Answer]) -> Answer:
        def step(store: Store) -> Answer:
            self._read(store, (), ())  # notices a ledger that went back
            scan = store.scan(states)
            answer = read(scan._replace(calls=map(self._seen.read, scan.calls)))
            store.release()
            return answer

        return self._access.run(step)

    def _read(self, store: Store, ops: Sequence[str], evidence: Sequence[str]) -> View:
        view = self._seen.load(store, ops, evidence, to_write=False)
        self._release(store, view)
        return view

    def _release(self, store: Store, view: View) -> None:
        store.release()
        for call in view.calls.values():
            self._seen.read(call)

    def _reach(self, point: str | None, moment: str) -> None:
        if self._commit_hook is not None and point is not None:
            self._commit_hook(f"{point}_{moment}")


def _store(location: Location, name: str, timeout_s: float, accept_data_loss: bool) -> Store:
    timeout_s = values.seconds("timeout_s", timeout_s, values.MAX_TIMEOUT_S)
    return store_at(location, Settings(values.label("name", name), timeout_s, accept_data_loss))


def _require_same_terms(store: Store, stored: Wallet, asked: Wallet) -> None:
    for term, was, wanted in (
        ("cap", stored.initial_cap, asked.cap),
        ("currency", stored.currency, asked.currency),
        ("calls_per_minute", stored.initial_calls_per_minute, asked.calls_per_minute),
    ):
        if wanted is not None and was != wanted:
            raise TermsMismatch(f"the {store} was created with {term} {was!r}, not {wanted!r}")
