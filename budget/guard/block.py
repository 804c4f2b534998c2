"""`guarded`: one paid call as a `with` or `async with` block."""

from functools import partial
from typing import Self, Unpack

from budget.guard.attempt import Attempt, Terms
from budget.guard.threads import in_thread
from budget.ledger import Ledger


def guarded(ledger: Ledger, **terms: Unpack[Terms]) -> "GuardedCall":
    """Reserve `maximum` and claim `op` on entry, and record what `bill` was given on exit.

    A refusal raises a `Refused` before the block runs. Without a bill the maximum stays held, unless the
    block raises `NotSent`.
    """
    return GuardedCall(Attempt(ledger, **terms))


class GuardedCall:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt

    def bill(self, charged: int, evidence: str) -> None:
        """Give the call's one final bill. It is recorded when the block ends, however it ends."""
        self._attempt.bill((charged, evidence))

    def __enter__(self) -> Self:
        self._attempt.require_unused()
        try:
            self._attempt.begin()
        except BaseException as error:
            if self._attempt.must_withdraw_after(error):
                self._attempt.withdraw(error)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if last_step := self._attempt.end(error):
            last_step()

    async def __aenter__(self) -> Self:
        self._attempt.require_unused()
        try:
            await in_thread(self._attempt.begin, may_skip=True)
        except BaseException as error:
            if self._attempt.must_withdraw_after(error):
                await in_thread(partial(self._attempt.withdraw, error))
            raise
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, GeneratorExit):  # a coroutine that is being closed may not await
            self.__exit__(kind, error, traceback)
        elif last_step := self._attempt.end(error):
            await in_thread(last_step)
