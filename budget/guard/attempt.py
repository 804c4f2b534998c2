"""The ledger's side of one guarded call. Every step blocks; the async form runs each in a thread."""

import socket
import sys
from collections.abc import Callable, Mapping
from typing import Any

from budget import rules, values
from budget.guard import errors
from budget.guard.breaker import FailureBreaker
from budget.ledger import Ledger
from budget.records import CANCELLED, RESERVED, Outcome

_REFUSALS: dict[str, tuple[type[errors.LedgerRefused], str]] = {
    "budget_exceeded": (errors.BudgetExceeded, "it needs up to {maximum}, and {remaining} of {cap} remain"),
    "frozen": (errors.BudgetFrozen, "the ledger is frozen, because a bill broke its maximum"),
    "rate_limited": (errors.RateLimited, "the calls per minute are used up for {retry_after_s:.1f} s more"),
    "conflict": (errors.OpConflict, "it was reserved with another tool, arguments, maximum or quote"),
    "cancelled": (errors.OpCancelled, "it was cancelled"),
    "dispatched": (errors.AlreadyDispatched, "it was claimed before; a new try needs a new op"),
    "expired": (errors.QuoteExpired, "its quote has expired, so it was cancelled"),
}


class Attempt:
    def __init__(
        self,
        ledger: Ledger,
        *,
        op: str,
        tool: str,
        arguments: Mapping[str, str],
        maximum: int,
        quote: str,
        quote_expires_at: float | None = None,
        breaker: FailureBreaker | None = None,
        not_sent: Callable[[Exception], bool] | None = None,
    ) -> None:
        self._ledger = ledger
        self._op = op
        self._maximum = maximum
        self._request = op, tool, values.arguments(arguments), maximum, quote
        self._quote_expires_at = quote_expires_at
        self._breaker = breaker
        self._not_sent = not_sent
        self._callers_error = sys.exception()  # set where the caller is inside an `except` block

    def reserve(self) -> None:
        if self._breaker is not None and self._breaker.tripped:
            failures = self._breaker.failures
            raise errors.BreakerTripped(
                f"{self._op!r} was not sent: {failures} calls in a row have failed",
                op=self._op,
                maximum=self._maximum,
                failures=failures,
            )
        outcome = self._ledger.reserve(*self._request, quote_expires_at=self._quote_expires_at)
        if outcome not in (Outcome.RESERVED, Outcome.EXISTING):
            raise self._refusal(outcome, self._ledger.status())

    def claim(self) -> None:
        if self._ledger.claim(*self._request) is not None:
            return
        call, status = self._ledger.call(self._op), self._ledger.status()
        assert call is not None
        if call["state"] != RESERVED:
            raise self._refusal("cancelled" if call["state"] == CANCELLED else "dispatched", status)
        if call["quote_expires_at"] is None or status["now"] < call["quote_expires_at"]:
            raise self._refusal("frozen", status)
        cancelled = self._ledger.cancel(self._op)  # it can never be claimed, so its hold serves nothing
        raise self._refusal("expired" if cancelled else "dispatched", self._ledger.status())

    def count_failure(self) -> None:
        if self._breaker is not None:
            self._breaker.fail()

    def count_success(self) -> None:
        # A call that was under way when the breaker tripped does not reset it.
        if self._breaker is not None and not self._breaker.tripped:
            self._breaker.ok()

    def refund_if_never_left(self, error: Exception) -> None:
        """Trouble here leaves the hold in place and a note on the error, which is the one to raise."""
        try:
            if self._never_left(error):
                outcome = self._ledger.reconcile(self._op, 0, f"not-sent:{rules.digest(self._op)}")
                if not outcome:
                    error.add_note(f"The hold of {self._op!r} was not given back: {outcome}")
        except Exception as trouble:
            error.add_note(f"The hold of {self._op!r} may not have been given back: {trouble!r}")

    def record(self, result: object, bill: tuple[int, str] | None) -> None:
        if bill is None:
            return
        try:
            charged, evidence = bill
            outcome = self._ledger.reconcile(self._op, charged, evidence)
        except Exception as error:
            raise self.not_recorded(result, bill, repr(error)) from error
        if outcome not in rules.BILL_ACCEPTED:
            raise self.not_recorded(result, bill, f"the ledger answered {outcome}")
        if charged > self._maximum:
            raise errors.BoundBreached(
                f"{self._op!r} cost {charged}, above its maximum of {self._maximum}: the ledger is frozen",
                op=self._op,
                maximum=self._maximum,
                charged=charged,
                result=result,
            )

    def not_recorded(self, result: object, bill: object, why: str) -> errors.BillNotRecorded:
        message = f"{self._op!r} succeeded, but its bill was not recorded: {why}"
        return errors.BillNotRecorded(message, op=self._op, maximum=self._maximum, result=result, bill=bill)

    def _never_left(self, error: Exception) -> bool:
        if isinstance(error, errors.NotSent):
            return True
        # A refusal met while handling another error may be a retry's, after a first request that arrived.
        is_bare = error.__cause__ is None and error.__context__ in (None, self._callers_error)
        if is_bare and isinstance(error, ConnectionRefusedError | socket.gaierror):
            return True
        return self._not_sent is not None and self._not_sent(error) is True

    def _refusal(self, reason: str, status: dict[str, Any]) -> errors.LedgerRefused:
        kind, why = _REFUSALS[reason]
        figures = {name: status[name] for name in ("cap", "exposure", "remaining")}
        figures.update(op=self._op, maximum=self._maximum)
        if kind is errors.RateLimited:
            figures["retry_after_s"] = status["rate_wait_s"]
        return kind(f"{self._op!r} was not sent: {why.format(**figures)}", **figures)
