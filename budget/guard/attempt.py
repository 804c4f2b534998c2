"""The ledger's side of one guarded call. Its steps block; the async form runs each in a thread."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NotRequired, TypedDict

from budget import rules, values
from budget.access import despite_close
from budget.errors import HandleClosed, LedgerError
from budget.guard import errors, functions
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
_REQUEST = ("op", "tool", "arguments", "maximum", "quote")
_LEFT_A_BLOCK_AT = "_left_a_guarded_block_at"


class Terms(TypedDict):
    op: str
    tool: str
    arguments: Mapping[str, str]
    maximum: int
    quote: str
    quote_expires_at: NotRequired[float | None]
    breaker: NotRequired[FailureBreaker | None]
    not_sent: NotRequired[Callable[[Exception], bool] | None]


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
        if not_sent is not None and (not functions.takes(not_sent, 1) or functions.is_async(not_sent)):
            raise TypeError("not_sent must be a plain function from an exception to True or False")
        self._ledger = ledger
        self._op = op
        self._maximum = maximum
        self._request = op, tool, values.arguments(arguments), maximum, quote
        self._quote_expires_at = quote_expires_at
        self._breaker = breaker
        self._not_sent = not_sent
        self._is_used = False
        self._may_have_reserved = False
        self._claimed_at: int | None = None  # set while the block runs
        self._has_succeeded = False
        self._result: object = None
        self._bills: list[Any] = []

    def require_unused(self) -> None:
        if self._is_used:
            raise RuntimeError(f"the block of {self._op!r} was entered before: call `guarded` again")
        self._is_used = True

    def begin(self) -> None:
        self._reserve()
        self._claim()
        self._claimed_at = time.monotonic_ns()

    def must_withdraw_after(self, error: BaseException) -> bool:
        """Whether the error, which kept the block from running, may have left a hold of ours behind.

        After a failure of the ledger the op stays as it is, so that repeating the call can go on with it.
        """
        if isinstance(error, LedgerError | ValueError) and not isinstance(error, HandleClosed):
            return False
        return self._claimed_at is not None or self._may_have_reserved

    def withdraw(self, error: BaseException) -> None:
        """`gather` returns before its other tasks have ended, so its caller may have closed the handle."""
        self._try(partial(despite_close, self._cancel if self._claimed_at is None else self._refund), error)

    def succeed(self, result: object) -> None:
        """The request is over, so no later error is a failure of it or gives its hold back."""
        self._has_succeeded, self._result = True, result

    def bill(self, bill: object) -> None:
        if self._claimed_at is None:
            raise RuntimeError(f"the block of {self._op!r} is not running: give a late bill to `reconcile`")
        if bill is not None and bill not in self._bills[-1:]:
            self._bills.append(bill)

    def end(self, error: BaseException | None) -> Callable[[], None] | None:
        """Close the block, and give the step that is left to take on the ledger, if any."""
        claimed_at, self._claimed_at = self._claimed_at, None
        assert claimed_at is not None
        self._count(error)
        if error is None:
            return self._record if self._bills else None
        # What an inner block did not send proves nothing about this one.
        is_ours = vars(error).get(_LEFT_A_BLOCK_AT, 0) < claimed_at
        vars(error)[_LEFT_A_BLOCK_AT] = time.monotonic_ns()
        if self._bills:
            return partial(self._try, self._record, error)
        if is_ours and not self._has_succeeded and self._never_left(error):
            return partial(self._try, self._refund, error)
        return None

    def not_recorded(self, bill: object, why: str) -> errors.BillNotRecorded:
        message = f"{self._op!r} was sent, but its bill was not recorded: {why}"
        figures = {"op": self._op, "maximum": self._maximum, "result": self._result, "bill": bill}
        return errors.BillNotRecorded(message, **figures)

    def _reserve(self) -> None:
        if self._breaker is not None and self._breaker.tripped:
            failures = self._breaker.failures
            raise errors.BreakerTripped(
                f"{self._op!r} was not sent: {failures} calls in a row have failed",
                op=self._op,
                maximum=self._maximum,
                failures=failures,
            )
        self._may_have_reserved = True
        try:
            outcome = self._ledger.reserve(*self._request, quote_expires_at=self._quote_expires_at)
        except HandleClosed:
            self._may_have_reserved = False
            raise
        self._may_have_reserved = outcome == Outcome.RESERVED
        if outcome not in (Outcome.RESERVED, Outcome.EXISTING):
            raise self._refusal(outcome, self._ledger.status())

    def _claim(self) -> None:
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

    def _cancel(self) -> None:
        call = self._ledger.call(self._op)  # an interrupted reserve may have met somebody else's op
        if call is not None and tuple(call[term] for term in _REQUEST) == self._request:
            self._ledger.cancel(self._op)

    def _refund(self) -> None:
        outcome = self._ledger.reconcile(self._op, 0, f"not-sent:{rules.digest(self._op)}")
        if not outcome:
            raise LedgerError(f"the ledger answered {outcome}")

    def _record(self) -> None:
        bill = self._bills[-1]
        if len(self._bills) > 1:
            raise self.not_recorded(
                bill, f"it was given {len(self._bills)} bills, and a call has one final bill"
            )
        try:
            charged, evidence = bill
            outcome = self._ledger.reconcile(self._op, charged, evidence)
        except Exception as error:
            raise self.not_recorded(bill, repr(error)) from error
        if outcome not in rules.BILL_ACCEPTED:
            raise self.not_recorded(bill, f"the ledger answered {outcome}")
        if charged > self._maximum:
            raise errors.BoundBreached(
                f"{self._op!r} cost {charged}, above its maximum of {self._maximum}: the ledger is frozen",
                op=self._op,
                maximum=self._maximum,
                charged=charged,
                result=self._result,
            )

    def _try(self, step: Callable[[], None], error: BaseException) -> None:
        """Trouble with the step becomes a note on the error under way, which is the one to raise."""
        try:
            step()
        except errors.GuardError as trouble:
            error.add_note(str(trouble))
        except Exception as trouble:
            error.add_note(f"The hold of {self._op!r} may not have been given back: {trouble!r}")

    def _count(self, error: BaseException | None) -> None:
        if self._breaker is None or isinstance(error, GeneratorExit):  # a stream's reader had enough
            return
        if error is not None and not self._has_succeeded:
            self._breaker.fail()
        elif not self._breaker.tripped:  # a call that was under way when it tripped does not reset it
            self._breaker.ok()

    def _never_left(self, error: BaseException) -> bool:
        if isinstance(error, errors.NotSent):
            return True
        try:
            return (
                isinstance(error, Exception) and self._not_sent is not None and self._not_sent(error) is True
            )
        except Exception as trouble:
            error.add_note(f"The hold of {self._op!r} was not given back: not_sent raised {trouble!r}")
            return False

    def _refusal(self, reason: str, status: dict[str, Any]) -> errors.LedgerRefused:
        kind, why = _REFUSALS[reason]
        figures = {name: status[name] for name in ("cap", "exposure", "remaining")}
        figures.update(op=self._op, maximum=self._maximum)
        if kind is errors.RateLimited:
            figures["retry_after_s"] = status["rate_wait_s"]
        return kind(f"{self._op!r} was not sent: {why.format(**figures)}", **figures)
